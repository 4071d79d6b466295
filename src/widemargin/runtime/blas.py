"""SciPy's BLAS and LAPACK routines, for compiled loops.

They take Fortran's arguments. Fortran reads a C-ordered array as its transpose, so its lower
triangle is our upper one.
"""

from typing import Any

import numpy as np

from widemargin.runtime.loops import only_in_loops

PLAIN, TRANSPOSED, LOWER, UPPER = np.frombuffer(b"NTLU", np.uint8)


def dgemm(*arguments: Any) -> None:
    only_in_loops()


def dgemv(*arguments: Any) -> None:
    only_in_loops()


def dsyrk(*arguments: Any) -> None:
    only_in_loops()


def dpotrf(*arguments: Any) -> None:
    only_in_loops()


def dpotrs(*arguments: Any) -> None:
    only_in_loops()


def dpstrf(*arguments: Any) -> None:
    only_in_loops()
