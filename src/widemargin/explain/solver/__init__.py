"""What the solver did: traces and their steps."""
