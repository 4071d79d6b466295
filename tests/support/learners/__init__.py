"""SMO as learners write it, and their usual bugs. None of it shares code with ours."""
