"""The gradient g = p − Ka of some rows, and what the solver asks of it. It knows no kernel.

The *extremes* are two numbers for each group: the largest g that can rise, and the largest −g that
can fall. LIBSVM's papers call them m(α) and −M(α). Their sum is the group's KKT violation.
"""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.solvers.dual import scan
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.summary import Summary, summarise

#: Rows are set aside only when at most this share of the active ones would stay.
_WORTH_SHRINKING = 0.85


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
        return _violation(self.extremes)


def _violation(extremes: Floats) -> float:
    values = extremes.tolist()
    return float(max(0.0, values[0] + values[1], values[-2] + values[-1]))


def out_of_reach(extremes: Floats) -> Floats:
    """Below these keys, a variable is a whole violation away from violating with any other."""
    return -extremes.reshape(-1, 2)[:, ::-1].ravel() - _violation(extremes)


class Gradient:
    """Starts from the multipliers `a`, with every row active. It updates `sums`, Ka, in place."""

    def __init__(self, problem: Problem, a: Floats, sums: Floats) -> None:
        self._p, self._a, self._sums = problem.p, a.copy(), sums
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
        extremes, worst, staying = self._scan(request.shrink_below)
        if len(staying) <= _WORTH_SHRINKING * len(self.active):
            self.active = self.union(staying, worst[worst >= 0] % len(self._sums))
        rows, others = self.active, np.empty((sides, places), np.intp)
        if request.stride > 1:
            rows = rows[request.turn % request.stride :: request.stride].copy()
        overall = extremes if other_extremes is None else np.maximum(extremes, other_extremes)
        scan.find_violators(self._variables, rows, overall, np.empty(others.shape), others)
        violators = np.append(worst, others)
        variables = np.empty(len(request.kept) + len(violators), np.intp)
        seen = np.zeros(len(self._p), bool)
        variables = variables[: scan.unite(request.kept, violators, seen, variables)]
        gradient = self._p[variables] - self._sums.take(variables, mode="wrap")
        return WorkingSet(variables, gradient, extremes, len(self.active))

    def union(self, rows: Indices, others: Indices) -> Indices:
        """`np.union1d` of row numbers, with no sort."""
        is_chosen = np.zeros(len(self._sums), bool)
        is_chosen[rows] = is_chosen[others] = True
        return np.flatnonzero(is_chosen)

    def within_reach(self) -> Indices:
        """The active rows that cautious shrinking would keep."""
        extremes = self._scan(np.full(2 * self._n_groups, -np.inf))[0]
        return self._scan(out_of_reach(extremes))[2]

    def _scan(self, shrink_below: Floats) -> tuple[Floats, Indices, Indices]:
        extremes, worst = np.empty_like(shrink_below), np.empty(len(shrink_below), np.intp)
        staying = np.empty_like(self.active)
        count = scan.shrink(self._variables, self.active, shrink_below, extremes, worst, staying)
        return extremes, worst, staying[:count]

    def update(self, variables: Indices, a: Floats, effect: Floats) -> None:
        """Give these variables new values, which adds `effect` to the active rows' sums."""
        self._a[variables] = a
        self._sums[self.active] += effect

    def summary(self, errors: Floats) -> Summary:
        return summarise(self._variables, errors, self._n_groups)

    def doubtful_rows(self, errors: Floats) -> Array:
        """Marks the support vectors, and each row that an error in its sum could put on the margin.

        No other row can affect the objectives, the intercept or the violation. It also marks the
        rows that a fold holds out, whose bounds meet, since their sums are scored.
        """
        p, low, high, group, a, sums = self._variables
        groups = self.summary(np.zeros(len(sums)))[:2]
        lowest, highest = np.sort([(each.top, each.bottom) for each in groups]).T
        shape = -1, len(sums)
        g, rises, falls = p.reshape(shape) - sums, a < high, a > low
        with np.errstate(invalid="ignore"):
            could_rise = ~((g + errors).ravel() < lowest[group])
            could_fall = ~((g - errors).ravel() > highest[group])
        is_doubtful = (a != 0) | (low == high) | (rises & could_rise) | (falls & could_fall)
        return np.asarray(is_doubtful.reshape(shape).any(axis=0) | ~(errors < np.inf))

    def slackness(self, errors: Floats, levels: tuple[float, float]) -> tuple[float, float]:
        return scan.slackness(self._variables, errors, levels)
