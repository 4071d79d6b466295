"""The one way in which hot loops are compiled."""

import zlib
from collections.abc import Callable
from importlib import resources
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

#: An unsigned index spares Numba's check for a negative one.
unsigned = cast(Callable[[Any], int], np.uintp)

# Numba's cache notices edits to a function's own file only. Naming each entry after the vector
# operations too keeps an upgrade from running stale ones.
_SIMD_VERSION = zlib.crc32(resources.files(__package__).joinpath("simd.py").read_bytes())


def _compile(function: Function, **options: Any) -> Function:
    function.__qualname__ += f"_{_SIMD_VERSION:x}"
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No cache folder is writable: compile in each process instead.
        return cast(Function, numba.njit(**options)(function))


def compiled(function: Function) -> Function:
    """Compile on first call, keep the result on disk, and run without the GIL."""
    return _compile(function)


def compiled_sums(function: Function) -> Function:
    """As `compiled`, but sums may be reordered so that they vectorise. NaN and ∞ survive."""
    return _compile(function, fastmath={"reassoc", "contract"})


def inlined(function: Function) -> Function:
    """Compile a helper into each of its compiled callers."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, **options)(function))
