"""From text and SymPy input to a problem in standard form."""
