"""The solver's view of rows that live on Dask workers."""

import copy
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from widemargin.cluster.collections import stacked
from widemargin.cluster.shard import Change
from widemargin.cluster.shards import Shards
from widemargin.kernels.features import centring_of, plan_points
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.points import Points, TileBuffer
from widemargin.kernels.rows import ColumnSummary
from widemargin.runtime.arrays import Array, Floats, Indices, Matrix
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.gradient import Request, WorkingSet
from widemargin.solvers.dual.owner import Owner
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.summary import Summary

Result = TypeVar("Result")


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

    def owner(self, rows: Indices, threads: int, cache_bytes: float) -> Owner:
        return ClusterOwner(self._shards, self._points, rows, threads)

    def vectors(self, rows: Indices) -> Matrix:
        shards = self._shards
        parts = np.array_split(rows, 1 + len(rows) // shards.rows_at_once)
        return shards.with_recovery(lambda: stacked([shards.rows(part) for part in parts]))


class ClusterOwner(Owner):
    """A round is one call to each shard: changed rows go out, and new violators come back.

    This process keeps the multipliers and the working set's rows. That is enough to rebuild any
    shard's gradient, so a lost worker costs one pass.
    """

    least_working_set = 2048

    def __init__(self, shards: Shards, points: Points, rows: Indices, threads: int) -> None:
        super().__init__(len(rows))
        self._shards, self._points, self._rows, self._threads = shards, points, rows, threads
        magnitudes, allowances = zip(*shards.with_recovery(self._precision), strict=True)
        self.magnitude, self.allows_float32 = max(magnitudes), all(allowances)

    def _precision(self) -> list[tuple[float, bool]]:
        return list(self._shards.call("precision", self._own_rows()).values())

    def _own_rows(self) -> dict[int, tuple[Any, ...]]:
        shards, rows = self._shards, self._rows
        return {s: (shards.place[rows[part]],) for s, part in shards.split(rows).items()}

    def _reconstruct(
        self,
        problem: Problem,
        a: Floats,
        rows: Indices,
        change: Floats,
        afresh: bool,
        deadline: float,
    ) -> Summary:
        self._problem, self._a, self._deadline = problem, a.copy(), deadline
        if afresh and self._shards.current_owner is self:
            self._shards.current_owner = None

        def reconstruct() -> None:
            if self._shards.current_owner is self:
                self._add_to_check(rows, change)
            else:
                self._load_problem()

        self._shards.with_recovery(reconstruct)
        return self._summary

    def _load_problem(self) -> None:
        """Give the shards this problem, and build its gradient from the multipliers alone."""
        shards, problem = self._shards, self._problem
        shards.current_owner = None
        firsts = np.arange(0, len(problem.p), problem.n_rows)[:, None]
        #: Each shard's variables, in its own order.
        self._variables = {
            s: (firsts + rows).ravel() for s, rows in shards.split(self._rows).items()
        }
        self._home, self._place = np.empty((2, len(self._a)), np.intp)
        for shard, variables in self._variables.items():
            self._home[variables], self._place[variables] = shard, np.arange(len(variables))
        shards.call("begin", self._own_rows())
        self.checked = problem.coefficients(self._a)
        support = np.flatnonzero(self.checked)
        self._add_to_check(support, self.checked[support])
        shards.current_owner = self

    def _add_to_check(self, rows: Indices, change: Floats) -> None:
        shards, problem = self._shards, self._problem
        for start in range(0, len(rows), shards.rows_at_once):
            if start and time.monotonic() > self._deadline:
                shards.current_owner = None
                raise TimeoutError
            part = slice(start, start + shards.rows_at_once)
            batch = Change(shards.rows(self._rows[rows[part]]), change[part], np.float64)
            shards.call("add_to_check", dict.fromkeys(self._variables, (batch,)))

        def share(v: Indices) -> tuple[Problem, Floats]:
            arrays = {name: getattr(problem, name)[v] for name in ("p", "low", "high", "group")}
            n_rows = len(v) * problem.n_rows // len(problem.p)
            return replace(problem, n_rows=n_rows, **arrays), self._a[v]

        replies = shards.call("owner.restart", {s: share(v) for s, v in self._variables.items()})
        self._unsent: tuple[Indices, Change] | None = None
        self._summary: Summary = reduce(Summary.joined, replies.values())
        groups = self._summary[: len(problem.totals)]
        self._extremes = np.ravel([(group.top, -group.bottom) for group in groups])

    def _ask_all(self, method: str, *arguments: Any) -> list[Any]:
        return list(self._shards.call(method, dict.fromkeys(self._variables, arguments)).values())

    def _with_recovery(self, work: Callable[[], Result]) -> Result:
        def attempt() -> Result:
            if self._shards.current_owner is not self:
                self._load_problem()
            return work()

        return self._shards.with_recovery(attempt)

    def _own(self, shard: int, variables: Indices) -> Indices:
        return np.extract(self._home[variables] == shard, variables)

    def select(self, request: Request) -> WorkingSet:
        def arguments(shard: int) -> tuple[Any, ...]:
            update = None
            if self._unsent:
                moved = self._own(shard, self._unsent[0])
                update = self._place[moved], self._a[moved], self._unsent[1]
            kept = self._place[self._own(shard, request.kept)]
            count = request.newcomers * len(self._variables[shard]) // len(self._a)
            return update, request._replace(kept=kept, newcomers=count), self._extremes

        replies = self._with_recovery(
            lambda: self._shards.call("take_round", {s: arguments(s) for s in self._variables})
        )
        parts, blocks = zip(*replies.values(), strict=True)
        variables = np.concatenate(
            [self._variables[s][o.variables] for s, (o, _) in replies.items()]
        )
        # The kept variables come first and in their order, as `Selector.adapt` expects.
        order = _places(request.kept, variables)
        order = np.concatenate([order, np.setdiff1d(np.arange(len(variables)), order)])
        self._unsent, self._extremes = None, np.max([part.extremes for part in parts], axis=0)
        self._selected, self._block = variables[order], stacked(list(blocks))[order]
        gradient = np.concatenate([part.gradient for part in parts])[order]
        return WorkingSet(
            self._selected, gradient, self._extremes, sum(part.active for part in parts)
        )

    def tile(self, variables: Indices, dtype: Any, buffer: TileBuffer) -> Array:
        chosen = np.arange(len(variables))
        return self._points.alike(self._block).tile(chosen, chosen, dtype, self._threads, buffer)

    def update(
        self, variables: Indices, a: Floats, rows: Indices, change: Floats, dtype: Any
    ) -> None:
        self._a[variables] = a
        block = self._block[_places(rows, self._selected % len(self._rows))]
        self._unsent = variables, Change(block, change, dtype)

    def slackness(self, levels: tuple[float, float]) -> tuple[float, float]:
        gaps, breaches = zip(
            *self._with_recovery(lambda: self._ask_all("owner.slackness", levels)), strict=True
        )
        return sum(gaps), max(breaches)

    def sums_at(self, rows: Indices) -> Floats:
        def ask() -> Floats:
            sums, own = np.empty(len(self._rows)), {s: self._own(s, rows) for s in self._variables}
            replies = self._shards.call(
                "owner.sums_at", {s: (self._place[r],) for s, r in own.items()}
            )
            for shard, values in replies.items():
                sums[own[shard]] = values
            return sums[rows]

        return self._with_recovery(ask)

    def fork(self, scale: float = 1.0) -> "ClusterOwner":
        return copy.copy(self)  # The shards do not hold its problem, so it builds its own gradient.


def _places(wanted: Indices, among: Indices) -> Indices:
    order = np.argsort(among)
    return order[np.searchsorted(among, wanted, sorter=order)]
