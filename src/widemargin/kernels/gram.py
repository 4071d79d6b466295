"""The kernel matrix of one problem's rows, which is never formed unless that pays."""

import time
from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from widemargin.kernels.kernel import take_rows
from widemargin.kernels.points import (
    COLUMNS_AT_ONCE,
    Points,
    TileBuffer,
)
from widemargin.kernels.rows import read_only
from widemargin.kernels.supplied import FunctionPoints, StoredPoints, add_stored_rows, copy_entries
from widemargin.runtime import simd
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.threads import parallel_map

#: From this cost of a kernel value, computing it once in float64 beats recomputing it in float32.
WORTH_KEEPING = 150.0

#: Multiply-adds between two looks at the clock (about 0.1 s), and so few that they need none.
_WORK_AT_ONCE, _NO_TIME = 3e9, 1e7


def in_time(count: int, cost_of_each: float, deadline: float) -> Iterator[slice]:
    """Cut `count` items into batches. A batch that would start late raises `TimeoutError`."""
    step = max(64, 64 * int(_WORK_AT_ONCE / max(cost_of_each, 1.0) / 64))
    for start in range(0, count, step):
        if count * cost_of_each > _NO_TIME and time.monotonic() > deadline:
            raise TimeoutError
        yield slice(start, start + step)


class Gram:
    """K among some rows of `points`, which are numbered 0, 1, … here."""

    def __init__(self, points: Points, rows: Indices, threads: int) -> None:
        self.points, self.rows, self.threads = points, rows, threads
        self.magnitude = points.magnitude(rows)
        self.allows_float32 = points.allows_float32(rows)

    def tile(self, chosen: Indices, dtype: Any, buffer: TileBuffer) -> Array:
        """K(chosen, chosen), padded on the right to whole vectors."""
        rows = self.rows[chosen]
        return self.points.tile(rows, rows, dtype, self.threads, buffer)

    def sums(self, chosen: Indices, others: Indices, weights: Floats, dtype: Any) -> Floats:
        """K(chosen, others) @ weights, for increasing `chosen`."""
        rows = self.rows
        return self.points.sums(
            rows[chosen], self.points, rows[others], weights, dtype, self.threads
        )

    def checked_sums(
        self, chosen: Indices, others: Indices, weights: Floats, deadline: float
    ) -> tuple[Floats, Floats]:
        """`sums` in float64, and a bound on the error of each."""
        sums, points = np.zeros(len(chosen)), self.points
        for part in in_time(
            len(others), len(chosen) * points.cost * points.gains_from_cache, deadline
        ):
            sums += self.sums(chosen, others[part], weights[part], np.float64)
        return sums, points.sum_errors(self.rows[chosen], points, self.rows[others], weights)


class CachedGram(Gram):
    """Keeps whole float64 rows of K until the budget is spent, and recomputes the others.

    Nothing is evicted: a fit returns to all of its support vectors in turn, and under such a
    cycle, replacing the least recently used row would never hit.
    """

    def __init__(self, points: Points, rows: Indices, threads: int, capacity: int) -> None:
        super().__init__(points, rows, threads)
        self._store = simd.aligned_empty((capacity, simd.padded(len(rows), np.float64)), np.float64)
        self._stored = read_only(self._store, np.float64)
        self._slots = np.full(len(rows), -1)
        self._used = 0

    def tile(self, chosen: Indices, dtype: Any, buffer: TileBuffer) -> Array:
        if not self.allows_float32:  # Without a cheaper precision, the rows are the cheaper way.
            self._admit(np.unique(chosen))
        slots = self._slots[chosen]
        if (slots < 0).any():
            return super().tile(chosen, dtype, buffer)
        tile = buffer.tile(len(chosen), len(chosen), dtype)
        copy_entries(self._stored, slots, chosen, tile)
        return tile

    def sums(self, chosen: Indices, others: Indices, weights: Floats, dtype: Any) -> Floats:
        if 3 * len(chosen) > len(self.rows):  # Else a whole row costs too much more than its use.
            self._admit(others)
        slots = self._slots[others]
        kept = slots >= 0
        sums = super().sums(chosen, others[~kept], weights[~kept], dtype)
        add_stored_rows(self._stored, slots[kept], weights[kept], chosen, sums)
        return sums

    def _admit(self, wanted: Indices) -> None:
        new = wanted[self._slots[wanted] < 0][: len(self._store) - self._used]
        for start in range(0, len(new), COLUMNS_AT_ONCE):
            batch = new[start : start + COLUMNS_AT_ONCE]
            tile = self.points.tile(self.rows, self.rows[batch], np.float64, self.threads)
            self._store[self._used : self._used + len(batch), : len(tile)] = tile.T[: len(batch)]
            self._slots[batch] = self._used + np.arange(len(batch))
            self._used += len(batch)


def gram_of(points: Points, rows: Indices, threads: int, cache_bytes: float) -> Gram:
    # Half of the budget is for the tile through which new rows arrive.
    capacity = min(len(rows), int(cache_bytes / 2 / 8 / len(rows)))
    if points.cost < WORTH_KEEPING or capacity < 64 or not points.gains_from_cache:
        return Gram(points, rows, threads)
    return CachedGram(points, rows, threads, capacity)


def whole_matrix(
    points: Points, rows: Indices, n_rows: int, threads: int, deadline: float
) -> StoredPoints:
    """K among `n_rows` rows, computed once for those given, and 0 for the others."""
    if isinstance(points, FunctionPoints):
        X = points.X if len(rows) == n_rows else take_rows(points.X, rows)
        if deadline == np.inf:
            matrix = points.kernel.values(X, X)
        else:  # One call could outlast the deadline by any amount.
            matrix = np.empty((len(rows), len(rows)))
            for part in in_time(len(rows), _WORK_AT_ONCE * (len(rows) > 64), deadline):
                matrix[part] = points.kernel.values(take_rows(X, part), X)
        return StoredPoints.for_training(_spread(matrix, rows, n_rows))
    matrix, side = np.empty((len(rows), len(rows))), min(max(128, (len(rows) + 1) // 2), 512)

    def fill(blocks: tuple[slice, slice]) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError
        down, across = blocks
        tile = points.tile(rows[down], rows[across], np.float64, 1)[:, : len(rows[across])]
        matrix[across, down], matrix[down, across] = tile.T, tile  # K is symmetric.

    parts = [slice(start, start + side) for start in range(0, len(rows), side)]
    with points.computing():
        parallel_map(fill, list(combinations_with_replacement(parts, 2)), threads)
    return StoredPoints(_spread(matrix, rows, n_rows), points.sensitivities)


def _spread(matrix: Floats, rows: Indices, n_rows: int) -> Floats:
    if len(rows) == n_rows:
        return matrix
    whole = np.zeros((n_rows, n_rows))
    whole[np.ix_(rows, rows)] = matrix
    return whole
