"""The kernel matrix of one problem's rows, which is never formed unless that pays."""

from typing import Any

import numpy as np

from widemargin.kernels.points import (
    COLUMNS_AT_ONCE,
    Points,
    TileBuffer,
    add_stored_rows,
    copy_entries,
)
from widemargin.kernels.rows import read_only
from widemargin.runtime import simd
from widemargin.runtime.arrays import Array, Floats, Indices

#: From this cost of a kernel value, computing it once in float64 beats recomputing it in float32.
_WORTH_KEEPING = 150.0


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
    if points.cost < _WORTH_KEEPING or capacity < 64 or not points.gains_from_cache:
        return Gram(points, rows, threads)
    return CachedGram(points, rows, threads, capacity)
