"""Work arrays for loops, cut from one array that the caller provides.

Each function here returns a piece and the *room* that is left. A loop's pieces are thereby free
again when it returns, and pages that no piece reaches take no memory.
"""

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.loops import helper


@helper(inline=True)
def take(room: Array, count: int) -> tuple[Array, Array]:
    if count > len(room):
        raise BufferError
    return room[:count], room[count + -count % 8 :]  # Each piece starts on a cache line.


@helper
def zeros(room: Floats, count: int) -> tuple[Floats, Floats]:
    piece, room = take(room, count)
    fill(piece, 0.0)
    return piece, room


@helper
def copy_of(room: Floats, source: Floats) -> tuple[Floats, Floats]:
    piece, room = take(room, len(source))
    copy(source, piece)
    return piece, room


@helper
def indices(room: Floats, count: int) -> tuple[Indices, Floats]:
    """The piece holds 0, 1, 2, …"""
    piece, room = take(room, count)
    numbers = piece.view(np.int64)
    for j in range(count):
        numbers[j] = j
    return numbers, room


@helper
def fill(target: Floats, value: float) -> None:
    for j in range(len(target)):
        target[j] = value


@helper
def copy(source: Floats, target: Floats) -> None:
    for j in range(len(source)):  # Assigning to a slice would allocate, in case they overlap.
        target[j] = source[j]
