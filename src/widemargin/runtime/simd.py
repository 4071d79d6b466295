"""Vectors for compiled loops.

Numba vectorises neither `exp` nor a search for the largest value, and keeps no block of sums in
registers. A vector is WIDTH bytes of float32 or float64; LLVM spreads it over whatever registers
the processor has. The operators + − * / < > work lane by lane, and a number stands for a vector
full of it. `codegen/vectors.py` has the code of each operation.
"""

import ctypes
import math
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from widemargin.runtime.arrays import Array
from widemargin.runtime.loops import only_in_loops
from widemargin.runtime.native.levels import current_level

Vector: TypeAlias = Any

WIDTH = current_level().vector_bytes


@cache
def lanes(dtype: Any) -> int:
    return WIDTH // int(np.dtype(dtype).itemsize)


def padded(count: int, dtype: Any) -> int:
    """`count`, rounded up to whole vectors."""
    return count + -count % lanes(dtype)


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> Any:
    """An array of floats that starts on a cache line, so that no vector load straddles two."""
    buffer: Any = np.empty(math.prod(shape) + 16, dtype)
    address = ctypes.addressof(ctypes.c_char.from_buffer(buffer))  # Quicker than `buffer.ctypes`.
    return np.ndarray(shape, dtype, buffer, -address % 64)


def lanes_of(array: Array) -> int:
    """The `lanes` of an array's elements. A constant in a loop, which `itemsize` is not."""
    return lanes(array.dtype)


def load(array: Array, offset: int) -> Vector:
    """The vector that starts `offset` elements into a C-ordered array. Bounds are not checked."""
    only_in_loops()


def store(array: Array, offset: int, vector: Vector) -> None:
    only_in_loops()


def counting(array: Array) -> Vector:
    """The vector 0, 1, 2, … with the element type of `array`."""
    only_in_loops()


def multiply_add(a: Vector, b: Vector, c: Vector) -> Vector:
    only_in_loops()


def maximum(a: Vector, b: Vector) -> Vector:
    """Of vectors or of two numbers, so that one formula can serve both."""
    only_in_loops()


def minimum(a: Vector, b: Vector) -> Vector:
    only_in_loops()


def where(mask: Vector, a: Vector, b: Vector) -> Vector:
    only_in_loops()


def rough_reciprocal(vector: Vector) -> Vector:
    """1/x to within an eighth, for x > 0."""
    only_in_loops()


def exp2(vector: Vector) -> Vector:
    """2^x to about two units in the last place, for x below the overflow; 0 near the underflow."""
    only_in_loops()


def total(vector: Vector) -> float:
    only_in_loops()


def largest(vector: Vector) -> float:
    only_in_loops()
