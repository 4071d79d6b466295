"""A Dask array, dealt out to the workers as shards that can be made again if one is lost."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from widemargin.cluster.collections import stacked
from widemargin.cluster.shard import Shard
from widemargin.cluster.workers import LostWorkerError, Residents, current_client, worker_threads
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.rows import ColumnSummary, Spread
from widemargin.runtime.arrays import Floats, Indices, Matrix

Result = TypeVar("Result")

#: Workers that may be lost in a row with nothing achieved, as when they lack the memory.
_MOST_LOSSES = 5
#: Stored entries of X in one message.
_ENTRIES_AT_ONCE = 2**20


class Shards:
    def __init__(self, X: Any, n_jobs: int | None) -> None:
        self._X, self._client = X, current_client()
        self._most_threads = n_jobs if n_jobs and n_jobs > 0 else np.inf
        self._residents: Residents | None = None
        self._preparation: tuple[Any, ...] | None = None
        self.rows_at_once = max(256, min(8192, _ENTRIES_AT_ONCE // X.shape[1]))

    @contextmanager
    def held(self) -> Iterator["Shards"]:
        """However the block ends, the workers' memory is freed."""
        try:
            yield self
        finally:
            self._release()

    def with_recovery(self, work: Callable[[], Result]) -> Result:
        """Do work that calls the shards. If a worker is lost, deal again and do it again."""
        for _ in range(_MOST_LOSSES):
            try:
                if self._residents is None:
                    self._deal()
                return work()
            except LostWorkerError:
                self._release()
        raise RuntimeError(
            f"Dask lost a worker {_MOST_LOSSES} times in a row. Each needs memory for about four "
            "times its share of X: see the workers' logs."
        )

    def call(self, method: str, arguments: dict[int, tuple[Any, ...]]) -> dict[int, Any]:
        assert self._residents is not None
        return self._residents.call(method, arguments)

    def split(self, rows: Indices) -> dict[int, Indices]:
        """For each shard that holds any of these rows, their places in `rows`."""
        homes = self.home[rows]
        return {int(shard): np.flatnonzero(homes == shard) for shard in np.unique(homes)}

    def describe(self, weights: Floats) -> tuple[ColumnSummary, Spread]:
        def ask() -> list[Any]:
            parts = self.split(np.arange(len(weights)))
            return list(
                self.call("describe", {s: (weights[p],) for s, p in parts.items()}).values()
            )

        columns, entries = zip(
            *(part for part in self.with_recovery(ask) if part[0].n_rows), strict=True
        )
        return reduce(ColumnSummary.joined, columns), reduce(Spread.joined, entries)

    def prepare(self, kernel: Kernel, columns: ColumnSummary, shiftable: bool) -> None:
        self._preparation = kernel, columns, shiftable
        self.with_recovery(self._prepare)

    def rows(self, rows: Indices) -> Matrix:
        parts = self.split(rows) or {0: np.arange(0)}
        blocks = self.call("rows", {s: (self.place[rows[p]],) for s, p in parts.items()})
        return stacked(list(blocks.values()))[np.argsort(np.concatenate(list(parts.values())))]

    def _deal(self) -> None:
        """Each chunk goes to the worker with the fewest rows for each of its threads."""
        threads = {
            address: int(min(count, self._most_threads))
            for address, count in worker_threads(self._client).items()
        }
        heights, width = self._X.chunks[0], self._X.shape[1]
        load, dealt = dict.fromkeys(threads, 0), dict[str, list[int]]()
        for chunk in np.flatnonzero(heights):
            address = min(load, key=lambda a: (load[a] + heights[chunk]) / threads[a])
            load[address] += heights[chunk]
            dealt.setdefault(address, []).append(int(chunk))

        #: Each row's shard, and its number there.
        self.home, self.place = np.empty((2, self._X.shape[0]), np.intp)
        starts, blocks, arguments = np.cumsum([0, *heights]), self._X.to_delayed().ravel(), {}
        for shard, (address, chunks) in enumerate(dealt.items()):
            rows = np.concatenate([np.arange(starts[c], starts[c + 1]) for c in chunks])
            self.home[rows], self.place[rows] = shard, np.arange(len(rows))
            own = self._client.compute(
                list(blocks[chunks]), workers=[address], allow_other_workers=True
            )
            arguments[address] = own, [(heights[c], width) for c in chunks], threads[address]
        self._count = len(dealt)
        self._residents = Residents(self._client, Shard, arguments)
        self._prepare()

    def _prepare(self) -> None:
        if self._preparation:
            self.call("prepare", dict.fromkeys(range(self._count), self._preparation))

    def _release(self) -> None:
        if self._residents is not None:
            self._residents.release()
        self._residents = None
