"""One worker's share of the rows, and of the gradient. This code runs on the worker."""

from typing import Any, NamedTuple

import numpy as np

from widemargin.cluster.collections import checked_block, stacked
from widemargin.kernels.features import plan_points
from widemargin.kernels.gram import Gram
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.rows import ColumnSummary, Spread, spread, summarise
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.solvers.dual.gradient import Request, WorkingSet
from widemargin.solvers.dual.owner import LocalOwner


class Change(NamedTuple):
    """Rows from any worker, and how their coefficients have changed."""

    rows: Matrix
    change: Floats
    dtype: Any


class Shard:
    """Rows and variables are numbered within the shard. It serves one problem at a time."""

    def __init__(self, blocks: list[Any], shapes: list[tuple[int, int]], threads: int) -> None:
        for block, shape in zip(blocks, shapes, strict=True):
            if np.shape(block) != shape:
                raise ValueError(
                    f"A chunk of X has shape {np.shape(block)}, but the array says {shape}. "
                    "Call X.compute_chunk_sizes() first."
                )
        self._X, self._threads = stacked([checked_block(block) for block in blocks]), threads

    def describe(self, weights: Floats) -> tuple[ColumnSummary, Spread]:
        entries = spread(self._X, weights) if weights.any() else Spread(0.0, 0.0, 0.0, 0.0)
        return summarise(self._X, np.flatnonzero(weights)), entries

    def prepare(self, kernel: Kernel, columns: ColumnSummary, shiftable: bool) -> None:
        self._points = plan_points(kernel, columns, self._X, shiftable=shiftable)

    def rows(self, rows: Indices) -> Matrix:
        return self._X[rows]

    def precision(self, rows: Indices) -> tuple[float, bool]:
        return self._points.magnitude(rows), self._points.allows_float32(rows)

    def begin(self, rows: Indices) -> None:
        """Start a problem on these rows, checked at zero. Calls to "owner.…" go to this owner."""
        self.owner = LocalOwner(Gram(self._points, rows, self._threads))

    def add_to_check(self, change: Change) -> None:
        rows, source = self.owner.gram.rows, self._points.alike(change.rows)
        others = np.arange(len(change.change))
        self.owner.checked_sums += self._effect(rows, change)
        self.owner.errors += self._points.sum_errors(rows, source, others, change.change)

    def take_round(
        self, update: tuple[Indices, Floats, Change] | None, request: Request, extremes: Floats
    ) -> tuple[WorkingSet, Matrix]:
        """Update, then select. `extremes` are the last known among all the shards."""
        gradient, rows = self.owner.gradient, self.owner.gram.rows
        if update:
            variables, a, change = update
            gradient.update(variables, a, self._effect(rows[gradient.active], change))
        working_set = gradient.select(request, extremes)
        return working_set, self._X[rows[working_set.variables % len(rows)]]

    def _effect(self, rows: Indices, change: Change) -> Floats:
        points, others = self._points, np.arange(len(change.change))
        with points.computing():
            source = points.alike(change.rows)
            return points.sums(rows, source, others, change.change, change.dtype, self._threads)
