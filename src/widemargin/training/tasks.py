"""A training set as binary problems: one for each pair of classes, or a single one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from widemargin.models.model import KernelModel, class_pairs
from widemargin.runtime.arrays import Array, Floats, Indices, TwoD, Written
from widemargin.runtime.loops import entry_point, unsigned
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.problem import Problem


class Task(NamedTuple):
    """One binary problem's rows, or with a first axis of tasks those of several."""

    #: The rows that take part, in increasing order.
    rows: Indices
    #: +1 for the pair's first class and −1 for its second, or the targets.
    y: Floats
    #: What multiplies each row's bounds.
    weights: Floats

    def problem(self, machine: Machine) -> Problem:
        return machine.pose(self.y, self.weights)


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

    @property
    def bounds(self) -> Floats:
        """What multiplies each row's bounds."""
        has_classes = len(self.class_weights)
        return self.weights * self.class_weights[self.y] if has_classes else self.weights


class Tasks:
    """Made on demand: with many classes, all of them together would dwarf the data."""

    def __init__(self, targets: Targets) -> None:
        self.targets, self.n_classes = targets, len(targets.class_weights)
        self.pairs = class_pairs(self.n_classes)
        kept = np.flatnonzero(targets.weights if targets.carried is None else targets.carried)
        labels = targets.y[kept] if self.pairs else np.zeros(len(kept), np.intp)
        #: The rows that take part, class by class.
        self.by_class = kept[labels.argsort(kind="stable")]
        counts = np.bincount(labels, minlength=max(2, self.n_classes))
        self._starts = np.concatenate([[0], counts.cumsum()])
        #: Each task's two classes. If there are none, the second is an empty one.
        self.first, self.second = np.nonzero(~np.tri(len(counts), dtype=bool))
        self.sizes: Indices = counts[self.first] + counts[self.second]
        self._bounds = np.ascontiguousarray(targets.bounds, np.float64)

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, number: int) -> Task:
        return Task(*(array[0] for array in self.padded(np.array([number]))))

    def padded(self, numbers: Indices) -> Task:
        """These tasks, each padded at its end with a row at weight 0."""
        shape = len(numbers), self.sizes[numbers].max()
        task = Task(np.empty(shape, np.intp), np.empty(shape), np.empty(shape))
        first, second = self.first[numbers], self.second[numbers]
        _merge_classes(self.by_class, self._starts, first, second, self._bounds, *task)
        return task if self.pairs else task._replace(y=self.targets.y[task.rows].astype(np.float64))

    def check_nu(self, nu: float) -> None:
        """Refuse a ν for which the least even pair of classes has no solution."""
        masses = np.bincount(self.targets.y, self._bounds / self._bounds.max())
        largest = 2 * masses.min() / (masses.min() + masses.max())
        if nu > largest * (1 + 1e-12):
            raise ValueError(
                f"The specified nu is infeasible: with these class sizes and weights it can be at "
                f"most {largest:.4g}, twice the smaller class's share."
            )


@entry_point
def _merge_classes(
    by_class: Indices,
    starts: Indices,
    firsts: Indices,
    seconds: Indices,
    bounds: Floats,
    rows: Written[TwoD[Indices]],
    signs: Written[TwoD[Floats]],
    weights: Written[TwoD[Floats]],
) -> None:
    """For each pair of classes, merge their increasing rows."""
    n = len(bounds)
    for task in range(len(rows)):
        i, j = starts[firsts[task]], starts[seconds[task]]
        i_end, j_end = starts[firsts[task] + 1], starts[seconds[task] + 1]
        for place in range(rows.shape[1]):
            one = by_class[unsigned(i)] if i < i_end else n
            other = by_class[unsigned(j)] if j < j_end else n
            i, j, row = i + (one < other), j + (other < one), min(one, other)
            rows[task, place], signs[task, place] = min(row, n - 1), 2.0 * (one < other) - 1
            weights[task, place] = bounds[unsigned(row)] if row < n else 0.0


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
    return [_by_row(model, matrix, number) for number in range(len(model.intercepts))]


def _by_row(model: KernelModel, pair_coefficients: Any, number: int) -> SparseRow:
    own = slice(*pair_coefficients.indptr[number : number + 2])
    return SparseRow(model.support[pair_coefficients.indices[own]], pair_coefficients.data[own])


#: Returns where the task of this number starts. None is a cold start.
Start = Callable[[int, Task, Problem], Floats | None]


def warm_start(machine: Machine, previous: KernelModel | None, tasks: Tasks) -> Start | None:
    """Start from a model's multipliers, matched by row number and scaled to the new bounds."""
    if previous is None or len(previous.intercepts) != len(tasks):
        return None
    known = previous.pair_coefficients()

    def start(number: int, task: Task, problem: Problem) -> Floats | None:
        coefficients = _by_row(previous, known, number).at(task.rows)
        mass = float(np.abs(coefficients).sum())
        if mass == 0:
            return None
        if problem.totals.any():
            scale = float(np.abs(problem.totals).sum()) / mass
        else:
            scale = machine.C / previous.machine.C
        return problem.variables(coefficients * (scale if 0 < scale < math.inf else 1.0))

    return start
