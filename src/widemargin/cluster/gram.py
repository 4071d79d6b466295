"""The kernel matrix of rows that live on Dask workers."""

import time
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from widemargin.cluster.collections import stacked
from widemargin.cluster.shards import Shards
from widemargin.kernels.features import centring_of, plan_points
from widemargin.kernels.gram import Gram
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.points import Points
from widemargin.kernels.rows import ColumnSummary
from widemargin.runtime.arrays import Array, Floats, Indices, Matrix
from widemargin.solvers.dual.formulations import Machine


class ClusterSource:
    points: Points | None = None

    def __init__(
        self, machine: Machine, kernel: Kernel, shards: Shards, columns: ColumnSummary, threads: int
    ) -> None:
        self.kernel, self._shards, self.threads = kernel, shards, threads
        blank = np.zeros((1, len(columns.filled)))
        self._points = plan_points(kernel, columns, blank, shiftable=machine.is_shiftable)
        self.centring = centring_of(self._points)
        shards.prepare(kernel, columns, machine.is_shiftable)

    def working(self) -> AbstractContextManager[None]:
        return self._points.computing()

    def gram(self, rows: Indices, threads: int, cache_bytes: float) -> Gram:
        return ClusterGram(self._shards, self._points, rows, threads)

    def vectors(self, rows: Indices) -> Matrix:
        shards = self._shards
        parts = np.array_split(rows, 1 + len(rows) // shards.rows_at_once)
        return shards.with_recovery(lambda: stacked([shards.rows(part) for part in parts]))


class ClusterGram(Gram):
    """A few rows go out to every shard, and each sends back their effect on its own rows.

    The shards keep nothing but their rows, so a lost worker costs only the call that it was in.
    """

    least_working_set = 2048

    def __init__(self, shards: Shards, points: Points, rows: Indices, threads: int) -> None:
        super().__init__(points, rows, threads)
        self._shards, self.is_local = shards, False
        replies = shards.with_recovery(lambda: self._ask("precision", rows)[1].values())
        magnitudes, allowances = zip(*replies, strict=True)
        self.magnitude, self.allows_float32 = max(magnitudes), all(allowances)
        #: The last working set, whose rows are wanted again for the update.
        self._chosen, self._block = rows[:0], None

    def _ask(self, method: str, rows: Indices, *more: Any) -> tuple[dict[int, Indices], Any]:
        """Call each shard that has any of these rows. Returns their places, and its reply."""
        shards, parts = self._shards, self._shards.split(rows)
        arguments = {s: (shards.place[rows[part]], *more) for s, part in parts.items()}
        return parts, shards.call(method, arguments)

    def _fetch(self, chosen: Indices) -> Matrix:
        if self._block is not None and np.isin(chosen, self._chosen).all():
            order = np.argsort(self._chosen)
            return self._block[order[np.searchsorted(self._chosen, chosen, sorter=order)]]
        return self._shards.with_recovery(lambda: self._shards.rows(self.rows[chosen]))

    def fill(self, chosen: Indices, tile: Array) -> None:
        self._block, self._chosen = self._fetch(chosen), chosen.copy()
        every = np.arange(len(chosen))
        self.points.alike(self._block).tile(every, every, tile.dtype.type, self.threads, tile)

    def _sums(
        self, chosen: Indices, others: Indices, weights: Floats, dtype: Any, deadline: float
    ) -> Floats:
        """The sums and, for float64, a bound on their errors."""
        found, step = np.zeros((2, len(chosen))), self._shards.rows_at_once
        for start in range(0, len(others), step):
            if start and time.monotonic() > deadline:
                raise TimeoutError
            terms = self._fetch(others[start : start + step]), weights[start : start + step].copy()
            ask = partial(self._ask, "sums", self.rows[chosen], *terms, dtype)
            parts, replies = self._shards.with_recovery(ask)
            for shard, part in parts.items():
                found[: len(replies[shard]), part] += replies[shard]
        return found

    def sums_in_time(
        self, chosen: Indices, others: Indices, weights: Floats, dtype: Any, deadline: float
    ) -> Floats:
        return np.asarray(self._sums(chosen, others, weights, dtype, deadline)[0])

    def checked_sums(
        self, chosen: Indices, others: Indices, weights: Floats, deadline: float
    ) -> tuple[Floats, Floats]:
        sums, errors = self._sums(chosen, others, weights, np.float64, deadline)
        return sums, errors
