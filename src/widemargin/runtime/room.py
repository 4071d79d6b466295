"""Work arrays for loops, cut from one array that the caller provides.

Each function here returns a piece and the *room* that is left. A loop's pieces are thereby free
again when it returns, and pages that no piece reaches take no memory.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.loops import helper
from widemargin.runtime.simd import aligned_empty

#: The most memory that is kept from one fit for the next.
_KEPT_BYTES = 2**25
_spare: deque[Floats] = deque()


@contextmanager
def borrowed(count: int) -> Iterator[Floats]:
    """Room that an earlier solve has used, if any. Fresh pages cost a short one a fifth more."""
    try:
        room = _spare.pop()
    except IndexError:
        room = np.empty(0)
    if len(room) < count:
        room = aligned_empty((count,), np.float64)
    yield room[:count]
    _spare.append(room)


@contextmanager
def rooms_reused() -> Iterator[None]:
    """Hold this around a series of solves. Afterwards only a little of their room is kept."""
    try:
        yield
    finally:
        with suppress(IndexError):  # Another thread has taken the last.
            while sum(room.nbytes for room in _spare.copy()) > _KEPT_BYTES:
                _spare.popleft()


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
