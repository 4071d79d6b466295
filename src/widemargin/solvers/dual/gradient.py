"""The gradient g = p − Ka of some rows, and what the solver asks of it. It knows no kernel.

The *extremes* are two numbers for each group: the largest g that can rise, and the largest −g that
can fall. LIBSVM's papers call them m(α) and −M(α). Their sum is the group's KKT violation.
"""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.dual import scan
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.summary import Summary, summarise


class Request(NamedTuple):
    """How to select a working set."""

    #: Variables that are in it in any case.
    kept: Indices
    #: The most violators to add.
    newcomers: int
    #: See `scan.shrink`.
    shrink_below: Floats
    #: Besides the extremes, only every stride-th active row competes, starting from `turn`.
    stride: int
    turn: int


class WorkingSet(NamedTuple):
    variables: Indices
    gradient: Floats
    #: Of all the active rows, which are those that shrinking has not set aside.
    extremes: Floats
    active: int

    @property
    def violation(self) -> float:
        values = self.extremes.tolist()
        return float(max(0.0, values[0] + values[1], values[-2] + values[-1]))


class Gradient:
    """Starts from the multipliers `a` and their `sums` Ka, with every row active."""

    def __init__(self, problem: Problem, a: Floats, sums: Floats) -> None:
        self._p, self._a, self._sums = problem.p, a.copy(), sums.copy()
        box = problem.low, problem.high, problem.group
        self._variables = scan.Variables(problem.p, *box, self._a, self._sums)
        self._n_groups = len(problem.totals)
        self.active = np.arange(problem.n_rows)

    def select(self, request: Request, other_extremes: Floats | None = None) -> WorkingSet:
        """Shrink, and add the worst violators to the kept variables.

        A variable may also violate with the extremes of rows that are held elsewhere.
        """
        sides = 2 * self._n_groups
        places = max(1, request.newcomers // sides - 1)
        extremes, violators = np.empty(sides), np.empty(sides * (places + 1), np.intp)
        worst, others = violators[:sides], violators[sides:].reshape(sides, places)
        staying = scan.shrink(self._variables, self.active, request.shrink_below, extremes, worst)
        rows = self.active = self.active[:staying]
        if request.stride > 1:
            rows = rows[request.turn % request.stride :: request.stride].copy()
        overall = extremes if other_extremes is None else np.maximum(extremes, other_extremes)
        scan.find_violators(self._variables, rows, overall, np.empty(others.shape), others)
        variables = np.empty(len(request.kept) + len(violators), np.intp)
        seen = np.zeros(len(self._p), bool)
        variables = variables[: scan.unite(request.kept, violators, seen, variables)]
        gradient = self._p[variables] - self._sums.take(variables, mode="wrap")
        return WorkingSet(variables, gradient, extremes, staying)

    def update(self, variables: Indices, a: Floats, effect: Floats) -> None:
        """Give these variables new values, which adds `effect` to the active rows' sums."""
        self._a[variables] = a
        self._sums[self.active] += effect

    def summary(self, errors: Floats) -> Summary:
        return summarise(self._variables, errors, self._n_groups)

    def slackness(self, levels: tuple[float, float]) -> tuple[float, float]:
        return scan.slackness(self._variables, levels)
