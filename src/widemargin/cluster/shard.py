"""One worker's share of the rows, and of the gradient. This code runs on the worker."""

from typing import Any, NamedTuple

import numpy as np

from widemargin.cluster.collections import checked_block, stacked
from widemargin.kernels.features import plan_points
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.rows import ColumnSummary, Spread, spread, summarise
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.solvers.dual.owner import Ledger, Offer, Request, Tally, unite
from widemargin.solvers.dual.problem import Problem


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
        entries = spread(self._X, weights) if weights.any() else Spread(0.0, 0.0, 0.0)
        return summarise(self._X, np.flatnonzero(weights)), entries

    def prepare(self, kernel: Kernel, columns: ColumnSummary, shiftable: bool) -> None:
        self._points = plan_points(kernel, columns, self._X, shiftable=shiftable)

    def rows(self, rows: Indices) -> Matrix:
        return self._X[rows]

    def precision(self, rows: Indices) -> tuple[float, bool]:
        return self._points.magnitude(rows), self._points.allows_float32(rows)

    def begin(self, rows: Indices) -> None:
        """Anchor a problem on these rows at zero."""
        self._rows, self._anchor_sums = rows, np.zeros(len(rows))
        self._marks = np.zeros(2 * len(rows), bool)

    def move_anchor(self, change: Change) -> None:
        self._anchor_sums += self._effect(self._rows, change)

    def return_to_anchor(self, problem: Problem, a: Floats) -> None:
        self._ledger = Ledger(problem, a, self._anchor_sums)

    def move_and_offer(
        self, move: tuple[Indices, Floats, Change] | None, request: Request, ends: Floats
    ) -> tuple[Offer, Matrix]:
        """A whole round in one call. `ends` are the last known extremes among all the shards."""
        ledger = self._ledger
        if move:
            variables, a, change = move
            ledger.a[variables] = a
            ledger.sums[ledger.active] += self._effect(self._rows[ledger.active], change)
        nominees, own_ends = ledger.nominate(request, ends)
        variables = unite(request.kept, nominees, self._marks)
        offer = Offer(variables, ledger.gradient(variables), own_ends, len(ledger.active))
        return offer, self._X[self._rows[variables % len(self._rows)]]

    def tally(self) -> Tally:
        return self._ledger.tally()

    def slackness(self, levels: Floats) -> tuple[float, float]:
        return self._ledger.slackness(levels)

    def sums_at(self, rows: Indices) -> Floats:
        return self._anchor_sums[rows]

    def _effect(self, rows: Indices, change: Change) -> Floats:
        points, others = self._points, np.arange(len(change.change))
        with points.computing():
            source = points.alike(change.rows)
            return points.sums(rows, source, others, change.change, change.dtype, self._threads)
