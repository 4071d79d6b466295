"""Turning loops into machine code, with Numba and LLVM. An installed wheel never imports this."""
