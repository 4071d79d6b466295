"""A training set as binary problems: one for each pair of classes, or a single one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from widemargin.models.model import KernelModel, class_pairs
from widemargin.runtime.arrays import Array, Floats, Indices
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
        self._counts = np.bincount(labels, minlength=max(2, self.n_classes))
        self._starts = self._counts.cumsum() - self._counts
        #: Each task's two classes. If there are none, the second is an empty one.
        self.first, self.second = np.nonzero(~np.tri(len(self._counts), dtype=bool))
        self.sizes: Indices = self._counts[self.first] + self._counts[self.second]
        self._bounds = targets.bounds

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, number: int) -> Task:
        return Task(*(array[0] for array in self.padded(np.array([number]))))

    def padded(self, numbers: Indices) -> Task:
        """These tasks, each padded at its end with a row at weight 0."""
        first, second = self.first[numbers, None], self.second[numbers, None]
        sizes, y = self.sizes[numbers, None], self.targets.y
        places = np.arange(sizes.max())
        beyond = places - self._counts[first]
        starts = self._starts
        places, is_real = (
            np.where(beyond < 0, starts[first] + places, starts[second] + beyond),
            places < sizes,
        )
        rows = np.where(is_real, self.by_class.take(places, mode="clip"), len(y) - 1)
        rows.sort(kind="stable")
        signs = np.where(y[rows] == first, 1.0, -1.0) if self.pairs else y[rows].astype(np.float64)
        return Task(rows, signs, self._bounds[rows] * is_real)

    def check_nu(self, nu: float) -> None:
        """Refuse a ν for which the least even pair of classes has no solution."""
        masses = np.bincount(self.targets.y, self._bounds / self._bounds.max())
        largest = 2 * masses.min() / (masses.min() + masses.max())
        if nu > largest * (1 + 1e-12):
            raise ValueError(
                f"The specified nu is infeasible: with these class sizes and weights it can be at "
                f"most {largest:.4g}, twice the smaller class's share."
            )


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
