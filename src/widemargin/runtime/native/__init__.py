"""Finding, loading and calling the machine code of entry points. Nothing here needs Numba."""
