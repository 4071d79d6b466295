"""A run of fits on the same rows, each of which starts from what the earlier ones found."""

import copy
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.dual.block import Limits, Round, Solution
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.owner import Owner
from widemargin.solvers.dual.problem import Problem
from widemargin.training.fit import Fit, Settings, train
from widemargin.training.source import LocalSource
from widemargin.training.tasks import Targets, Task


class _Memory(NamedTuple):
    owner: Owner
    #: Each row's coefficient in the last fit that trained on it.
    coefficients: Floats
    C: float


class Values(NamedTuple):
    """One decision function on the rows of its task, whether they trained it or were carried."""

    task: Task
    values: Floats


class Trail:
    """The `Source`, `Start` and `Observer` of its fits.

    Folds carry their held-out rows at weight 0, so all folds and values of C have the same rows.
    One gradient then serves them all, and only the effect of changed multipliers is computed.
    """

    def __init__(self, source: LocalSource) -> None:
        self.source, self.concurrent = source, source.concurrent
        self.kernel, self.origin, self.vectors = source.kernel, source.origin, source.vectors
        self._memories: dict[bytes, _Memory] = {}
        self._C = 1.0
        self._values: dict[int, Values] = {}

    def branch(self) -> "Trail":
        """A trail that goes on from here on its own."""
        twin = copy.copy(self)
        twin._memories = dict(self._memories)
        return twin

    def fit(
        self, machine: Machine, targets: Targets, limits: Limits, fold_keys: Floats | None = None
    ) -> tuple[Fit, list[Values]]:
        self._C, self._values = machine.C, {}
        limits = replace(limits, polish=False)
        settings = Settings(limits, observers=[self], start=self._start, fold_keys=fold_keys)
        fit = train(machine, self, targets, settings)
        return fit, [self._values[number] for number in range(targets.n_tasks)]

    def working(self) -> AbstractContextManager[None]:
        return self.source.working()

    def owner(self, rows: Indices, threads: int, cache_bytes: float) -> Owner:
        key = rows.tobytes()
        if last := self._memories.get(key):  # Bounds, and so most multipliers, grow with C.
            scale = self._C / last.C
            self._memories[key] = _Memory(
                last.owner.fork(scale), scale * last.coefficients, self._C
            )
        else:  # Branches share this owner's kernel matrix across threads, so it has no cache.
            owner = self.source.owner(rows, threads, 0)
            self._memories[key] = _Memory(owner, np.zeros(len(rows)), self._C)
        return self._memories[key].owner

    def _start(self, number: int, task: Task, problem: Problem) -> Floats:
        return problem.variables(self._memories[task.rows.tobytes()].coefficients.copy())

    def round_taken(self, number: int, task: Task, state: Round) -> None:
        """Only endings matter here."""

    def task_solved(self, number: int, task: Task, solution: Solution) -> None:
        owner, coefficients, _ = self._memories[task.rows.tobytes()]
        np.copyto(coefficients, owner.anchor, where=task.weights > 0)
        sums = owner.sums_at(np.arange(len(task.rows)))
        self._values[number] = Values(task, sums + solution.intercept)
