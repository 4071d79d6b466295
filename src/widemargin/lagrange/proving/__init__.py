"""Proving that a problem has its optimum at a candidate, or that it has none."""
