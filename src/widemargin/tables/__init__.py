"""Tables: reading them, choosing and encoding their columns, and writing predictions."""
