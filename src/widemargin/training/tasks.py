"""A training set as binary problems: one for each pair of classes, or a single one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from widemargin.models.model import KernelModel, class_pairs
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.problem import Problem


class Task(NamedTuple):
    #: The rows that take part, in increasing order.
    rows: Indices
    #: +1 for the pair's first class and −1 for its second, or the targets.
    y: Floats
    #: What multiplies each row's bounds.
    weights: Floats

    def problem(self, machine: Machine) -> Problem:
        return machine.pose(self.y, self.weights)

    def fold(self, machine: Machine, trains: Array) -> Problem | None:
        """The problem in which the other rows are pinned at zero, or None if a class is missing.

        Pinned rows cannot affect the solution, yet its final check yields their decision values.
        """
        weights = self.weights * trains
        if machine.classifies:
            smaller = min(weights[self.y > 0].sum(), weights[self.y < 0].sum())
            if smaller == 0:
                return None
            machine = replace(machine, nu=min(machine.nu, 2 * smaller / weights.sum()))
        return machine.pose(self.y, weights)


@dataclass(frozen=True)
class Targets:
    """What is known of each row besides its features."""

    #: Class numbers from 0, regression targets, or anything for one class.
    y: Array
    #: Sample weights. Rows of weight 0 take no part.
    weights: Floats
    #: The factor on the bounds of each class. Empty if there are no classes.
    class_weights: Floats
    #: Marks rows that stay in the problem even at weight 0, to have their decision values computed.
    carried: Array | None = None


class Tasks:
    """Made on demand: with many classes, all of them together would dwarf the data."""

    def __init__(self, targets: Targets) -> None:
        self.targets = targets
        self.pairs = class_pairs(len(targets.class_weights))
        kept = np.flatnonzero(targets.weights if targets.carried is None else targets.carried)
        labels = targets.y[kept]
        self.members = [kept[labels == c] for c in range(len(targets.class_weights))] or [kept]
        sizes = [len(rows) for rows in self.members]
        self.sizes = [sizes[first] + sizes[second] for first, second in self.pairs] or sizes

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, number: int) -> Task:
        y, weights = self.targets.y, self.targets.weights
        if not self.pairs:
            rows = self.members[number]
            return Task(rows, y[rows].astype(np.float64), weights[rows])
        first, second = self.pairs[number]
        rows = np.sort(np.concatenate([self.members[first], self.members[second]]), kind="stable")
        labels = y[rows]
        factors = self.targets.class_weights[labels]
        return Task(rows, np.where(labels == first, 1.0, -1.0), weights[rows] * factors)


class SparseRow(NamedTuple):
    """The non-zero entries of a vector."""

    places: Indices
    values: Floats

    @classmethod
    def of(cls, vector: Floats, names: Indices | None = None) -> "SparseRow":
        places = np.flatnonzero(vector)
        return cls(places if names is None else names[places], vector[places])

    def at(self, places: Indices) -> Floats:
        """The entries at these increasing places."""
        found = np.minimum(np.searchsorted(places, self.places), len(places) - 1)
        present = places[found] == self.places
        vector = np.zeros(len(places))
        vector[found[present]] = self.values[present]
        return vector


def coefficients_by_row(model: KernelModel) -> list[SparseRow]:
    """Each decision function's coefficients, by training row."""
    matrix = model.pair_coefficients()
    return [
        SparseRow(model.support[matrix.indices[start:stop]], matrix.data[start:stop])
        for start, stop in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True)
    ]


#: Returns where the task of this number starts. None is a cold start.
Start = Callable[[int, Task, Problem], Floats | None]


def warm_start(machine: Machine, previous: KernelModel | None, tasks: Tasks) -> Start:
    """Start from a model's multipliers, matched by row number and scaled to the new bounds."""
    if previous is None or len(previous.intercepts) != len(tasks):
        return lambda *_: None
    known = coefficients_by_row(previous)

    def start(number: int, task: Task, problem: Problem) -> Floats | None:
        coefficients = known[number].at(task.rows)
        mass = float(np.abs(coefficients).sum())
        if mass == 0:
            return None
        if any(problem.totals):
            scale = sum(map(abs, problem.totals)) / mass
        else:
            scale = machine.C / previous.machine.C
        return problem.variables(coefficients * (scale if 0 < scale < math.inf else 1.0))

    return start
