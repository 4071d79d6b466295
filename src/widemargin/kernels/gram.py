"""The kernel matrix of one problem's rows, which is never formed unless that pays."""

import time
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from widemargin.kernels.float32 import Float32Bound
from widemargin.kernels.kernel import take_rows
from widemargin.kernels.points import Points
from widemargin.kernels.supplied import FunctionPoints, StoredPoints, add_stored_rows, copy_entries
from widemargin.runtime import simd
from widemargin.runtime.arrays import (
    Array,
    Floats,
    Indices,
    TwoD,
    Written,
)
from widemargin.runtime.loops import entry_point
from widemargin.runtime.room import copy
from widemargin.runtime.threads import parallel_map, stop_if_abandoned

#: From this cost, a kernel value is quicker to fetch from memory than to compute again.
WORTH_KEEPING = 120.0
#: A cache of fewer rows would be full after one round.
_FEWEST_CACHED = 512

#: Multiply-adds between two looks at the clock (about 0.1 s), and so few that they need none.
_WORK_AT_ONCE, _NO_TIME = 3e9, 1e7
#: The side of a tile that stays in the second-level cache, and the strips of such held at one time.
_SIDE, _STRIPS_AT_ONCE = 256, 32


def in_time(count: int, cost_of_each: float, deadline: float) -> Iterator[slice]:
    """Cut `count` items into batches. A batch that would start late raises `TimeoutError`."""
    step = max(64, 64 * int(_WORK_AT_ONCE / max(cost_of_each, 1.0) / 64))
    for start in range(0, count, step):
        if count * cost_of_each > _NO_TIME and time.monotonic() > deadline:
            raise TimeoutError
        yield slice(start, start + step)


class Gram:
    """K among some rows of `points`, which are numbered 0, 1, … here.

    This is all that the solver knows of the rows, so other rows need only another `Gram`.
    """

    #: The working set that suits the cost of one round.
    least_working_set = 0
    #: Whether `points` holds the rows themselves.
    is_local = True

    def __init__(self, points: Points, rows: Indices, threads: int) -> None:
        self.points, self.rows, self.threads = points, rows, threads
        self._mirrors_values = points.mirrors_values

    @property
    def float32_bound(self) -> Float32Bound:
        return self.points.float32_bound if self.is_local else Float32Bound()

    @cached_property
    def magnitude(self) -> float:
        return float(self.points.magnitude(self.rows))

    @cached_property
    def allows_float32(self) -> bool:
        return self.points.allows_float32(self.rows)

    def fill(self, chosen: Indices, tile: Array) -> None:
        """Write K(chosen, chosen) to a tile that is padded on the right to whole vectors."""
        rows = self.rows[chosen]
        self.points.tile(rows, rows, tile.dtype.type, self.threads, tile)

    def sums(self, chosen: Indices, others: Indices, weights: Floats, dtype: Any) -> Floats:
        """K(chosen, others) @ weights, for increasing `chosen`."""
        rows = self.rows
        return self.points.sums(
            rows[chosen], self.points, rows[others], weights, dtype, self.threads
        )

    def checked_sums(
        self, chosen: Indices, others: Indices, weights: Floats, deadline: float
    ) -> tuple[Floats, Floats]:
        """`sums` in float64, for increasing `others`, and a bound on the error of each."""
        sums, points = np.zeros(len(chosen)), self.points
        if len(chosen) == 0:
            return sums, sums
        is_plain = np.ones(len(chosen), bool)
        if self._mirrors_values and len(others) > 2 * _SIDE:
            _, here, there = np.intersect1d(chosen, others, assume_unique=True, return_indices=True)
            rest = np.delete(others, there), np.delete(weights, there)
            sums[here] = self._symmetric_sums(chosen[here], weights[there], deadline)
            sums[here] += self.sums_in_time(chosen[here], *rest, np.float64, deadline)
            is_plain[here] = False
        sums[is_plain] = self.sums_in_time(chosen[is_plain], others, weights, np.float64, deadline)
        return sums, points.sum_errors(self.rows[chosen], points, self.rows[others], weights)

    def sums_in_time(
        self, chosen: Indices, others: Indices, weights: Floats, dtype: Any, deadline: float
    ) -> Floats:
        sums, cost = np.zeros(len(chosen)), self.points.cost * self.points.gains_from_cache
        for part in in_time(len(others) if len(chosen) else 0, len(chosen) * cost, deadline):
            sums += self.sums(chosen, others[part], weights[part], dtype)
        return sums

    def _symmetric_sums(self, chosen: Indices, weights: Floats, deadline: float) -> Floats:
        """K(chosen, chosen) @ weights from half of K: a tile serves its rows and its columns."""
        rows, points = self.rows[chosen], self.points

        def strip(start: int) -> Floats:
            """The effect of one strip of columns, from the diagonal down."""
            effect, own = np.zeros(len(rows)), slice(start, start + _SIDE)
            columns = points.columns(rows[own], np.float64)
            room = simd.aligned_empty((_SIDE, simd.padded(len(rows[own]), np.float64)), np.float64)
            for top in range(start, len(rows), _SIDE):
                stop_if_abandoned()
                if time.monotonic() > deadline:
                    raise TimeoutError
                down = slice(top, top + _SIDE)
                tile = room[: len(rows[down])]
                points.fill(rows[down], columns, tile)
                _add_both_ways(
                    tile, weights[down], weights[own], effect[down], effect[own], top > start
                )
            return effect

        sums, starts = np.zeros(len(rows)), range(0, len(rows), _SIDE)
        for first in range(0, len(starts), _STRIPS_AT_ONCE):
            for effect in parallel_map(
                strip, starts[first : first + _STRIPS_AT_ONCE], self.threads
            ):
                sums += effect
        return sums


@entry_point(reorder=True)
def _add_both_ways(
    tile: TwoD[Floats],
    down: Floats,
    across: Floats,
    rows: Written[Floats],
    columns: Written[Floats],
    mirror: bool,
) -> None:
    """rows += tile @ across and, if `mirror`, columns += down @ tile."""
    for i in range(len(down)):
        values, weight, total = tile[i], down[i] * mirror, 0.0
        for j in range(len(across)):
            total += values[j] * across[j]
            columns[j] += values[j] * weight
        rows[i] += total


class CachedGram(Gram):
    """Keeps whole rows of K until the budget is spent, and recomputes the others.

    Nothing is evicted: a fit returns to all of its support vectors in turn, and under such a
    cycle, replacing the least recently used row would never hit.
    """

    def __init__(self, points: Points, rows: Indices, threads: int, budget: float) -> None:
        super().__init__(points, rows, threads)
        self._budget = budget
        self._dtype: Any = None
        self._slots = np.full(len(rows), -1)

    def fill(self, chosen: Indices, tile: Array) -> None:
        # Float32 rows are of no use to a check, so they pay only if it can spare most rows.
        self._store_as(tile.dtype.type if self.float32_bound.exists() else np.float64)
        self._admit(chosen)
        slots = self._slots[chosen]
        if (slots < 0).any():
            super().fill(chosen, tile)
        else:
            copy_entries(self._store, slots, chosen, tile)

    def sums(self, chosen: Indices, others: Indices, weights: Floats, dtype: Any) -> Floats:
        if self._dtype not in (dtype, np.float64):
            return super().sums(chosen, others, weights, dtype)
        slots = self._slots[others]
        kept = slots >= 0
        sums = super().sums(chosen, others[~kept], weights[~kept], dtype)
        add_stored_rows(self._store, slots[kept], weights[kept], chosen, sums)
        return sums

    def _store_as(self, dtype: Any) -> None:
        if dtype is not self._dtype:
            width = simd.padded(len(self.rows), dtype)
            capacity = min(len(self.rows), int(self._budget / width / np.dtype(dtype).itemsize))
            self._store = simd.aligned_empty((capacity, width), dtype)
            self._columns = self.points.columns(self.rows, dtype)
            self._dtype, self._slots[:], self._used = dtype, -1, 0
            self._mirrors_values = self.points.mirrors_values and dtype is np.float32

    def _admit(self, wanted: Indices) -> None:
        new = np.unique(wanted[self._slots[wanted] < 0])[: len(self._store) - self._used]
        points, rows, places = self.points, self.rows[new], self._store[self._used :][: len(new)]
        if not points.mirrors_values:  # A kept row is read as a column, so it must be made as one.
            for part in (slice(start, start + _SIDE) for start in range(0, len(new), _SIDE)):
                tile = points.tile(self.rows, rows[part], self._dtype, self.threads)
                places[part, : len(tile)] = tile.T[: len(rows[part])]
        elif len(new):
            points.fill_by_parts(rows, self._columns, places, self.threads)
        self._slots[new] = self._used + np.arange(len(new))
        self._used += len(new)


def gram_of(points: Points, rows: Indices, threads: int, cache_bytes: float) -> Gram:
    budget = cache_bytes - points.column_bytes * len(rows)
    is_costly = points.cost >= WORTH_KEEPING and points.gains_from_cache
    if is_costly and budget >= 8 * len(rows) * min(len(rows), _FEWEST_CACHED):
        return CachedGram(points, rows, threads, budget)
    return Gram(points, rows, threads)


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
        return StoredPoints.for_training(_spread(matrix, rows, n_rows), threads)
    matrix, side = np.empty((len(rows), len(rows))), min(max(128, (len(rows) + 1) // 2), 480)

    def fill(blocks: tuple[slice, slice]) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError
        down, across = blocks
        tile = points.tile(rows[down], rows[across], np.float64, 1)
        _place_both_ways(tile, down.start, across.start, len(rows[across]), matrix)

    parts = [slice(start, start + side) for start in range(0, len(rows), side)]
    with points.computing():
        parallel_map(fill, list(combinations_with_replacement(parts, 2)), threads)
    return StoredPoints(_spread(matrix, rows, n_rows), points.sensitivities)


@entry_point
def _place_both_ways(
    tile: TwoD[Floats], top: int, left: int, width: int, matrix: Written[TwoD[Floats]]
) -> None:
    """Copy a tile into a symmetric matrix, first mirrored and then as it is."""
    for j in range(width):
        line = matrix[left + j, top:]
        for i in range(len(tile)):
            line[i] = tile[i, j]
    for i in range(len(tile)):
        copy(tile[i, :width], matrix[top + i, left:])


def _spread(matrix: Floats, rows: Indices, n_rows: int) -> Floats:
    if len(rows) == n_rows:
        return matrix
    whole = np.zeros((n_rows, n_rows))
    whole[np.ix_(rows, rows)] = matrix
    return whole
