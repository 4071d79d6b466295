"""Block SMO, the main loop of a fit. It solves the problem stated in `problem.py`:

    maximise    p·a − ½ aᵀKa
    subject to  low ≤ a ≤ high,  and a fixed sum of a within each group.

A *round* selects a working set of 512 variables or more, solves the problem in those alone, and
updates the gradient of the active rows. Rounds may use float32 and shrinking, so they prove
nothing. An *estimate* brings every row's gradient up to date, still in float32. A *check*
reconstructs the gradient in float64, wherever float32 could have misjudged a row. Only a check
gives a certificate.

    selection.py    what to ask for as the next working set, and when to shrink and unshrink
    subproblem.py   how a working set is solved: pair steps, and when to go to Newton
    precision.py    float32 or float64
    stopping.py     when the rounds stop for a check, and when the fit stops
    owner.py        all the work that grows with the number of rows
"""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

import numpy as np

from widemargin.kernels.points import TileBuffer
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.dual.feasibility import snap_residues
from widemargin.solvers.dual.gradient import WorkingSet
from widemargin.solvers.dual.optimality import Solution, conclude, unchecked
from widemargin.solvers.dual.owner import Owner
from widemargin.solvers.dual.pair_steps import Subproblem
from widemargin.solvers.dual.precision import Precision
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.selection import Selector
from widemargin.solvers.dual.stopping import Limits, RoundRule, StoppingRule
from widemargin.solvers.dual.subproblem import Method, SubproblemSolver
from widemargin.solvers.dual.summary import Summary


class Round(NamedTuple):
    """The state after one round. `a` is the solver's own array: copy it to keep it."""

    steps: int
    #: Among the active rows, before the round.
    violation: float
    dual: float
    a: Floats
    working_set: Indices
    active: int
    method: str


Watch = Callable[[Round], None] | None


def solve(
    problem: Problem, owner: Owner, limits: Limits, start: Floats | None = None, watch: Watch = None
) -> Solution:
    """Solve from the feasible point nearest `start`. The owner's last check is at the solution."""
    return _BlockSMO(problem, owner, limits, start, watch).run()


#: Why the rounds have paused.
_Pause = Enum("_Pause", "LOOKS_SOLVED STALLED NEW_PRECISION LIMIT")


class _BlockSMO:
    def __init__(
        self, problem: Problem, owner: Owner, limits: Limits, start: Floats | None, watch: Watch
    ) -> None:
        self.problem, self.owner, self.limits, self.watch = problem, owner, limits, watch
        self.a, self.dual, self.buffer = problem.starting_point(start), 0.0, TileBuffer()
        #: See `gradient.py`. They give an intercept if there is no time for a check.
        self.extremes = np.zeros(2)
        self.stopping = StoppingRule(problem, limits, owner.magnitude)
        self.selector = Selector(problem, limits, owner.least_working_set, warm=start is not None)
        self.subproblems = SubproblemSolver(problem, limits, owner.magnitude)
        self.precision = Precision(owner.allows_float32 and not self.subproblems.needs_float64)

    def run(self) -> Solution:
        """Alternate a look at every row with rounds on the active ones, until a check says stop."""
        problem, owner, limits, a = self.problem, self.owner, self.limits, self.a
        while True:
            steps = self.subproblems.steps
            estimate = owner.estimate(problem, a, limits.deadline) if self.may_estimate else None
            if estimate and self.stopping.is_far(estimate):  # A check would be wasted.
                self.record(estimate)
            elif summary := owner.check(problem, a, limits.negligible, limits.last_moment):
                self.record(summary)
                if self.stopping.should_stop(steps):
                    otherwise = limits.reached(steps) or "stalled"
                    return conclude(problem, owner, summary, a, steps, limits.tol, otherwise)
            else:  # The time ran out during the check.
                return unchecked(problem, a, steps, self.extremes)

            if self.take_rounds() is _Pause.STALLED:
                self.stopping.record_stall()
                self.precision.escalate()
            # Rounding leaves some multipliers a hair off their bounds, where they count as free.
            harmless = self.stopping.harmless_change
            snap_residues(a, problem.low, problem.high, problem.totals, harmless)

    @property
    def may_estimate(self) -> bool:
        is_float32 = self.owner.can_estimate and self.precision.dtype is np.float32
        return is_float32 and not self.limits.reached(self.subproblems.steps)

    def record(self, summary: Summary) -> None:
        self.dual = summary.dual
        if not self.stopping.record(summary, self.a):
            self.precision.escalate()

    def take_rounds(self) -> _Pause:
        rule = RoundRule(self.stopping, self.a)
        self.selector.unshrink(boldly=self.may_estimate)
        while not self.limits.reached(self.subproblems.steps):
            working_set = self.owner.select(self.selector.request())
            self.extremes = working_set.extremes
            if rule.looks_solved(working_set):
                return _Pause.LOOKS_SOLVED
            if self.selector.has_shrunk_too_long(working_set):
                self.owner.unshrink(self.problem, self.a, self.limits.deadline)
                self.selector.unshrink(boldly=True)
                continue
            method, moved = self.take_round(working_set, rule.target(working_set))
            if not moved:
                return _Pause.STALLED
            if method is Method.NEEDS_FLOAT64:
                self.precision.escalate()
                return _Pause.NEW_PRECISION
            if self.selector.takes_every_variable:
                return _Pause.LOOKS_SOLVED
            rule.record_round(working_set, self.a, self.precision)
            if rule.has_stalled(working_set, self.selector.size):
                return _Pause.STALLED
        return _Pause.LIMIT

    def take_round(self, working_set: WorkingSet, target: float) -> tuple[Method, bool]:
        """Solve one working set and update the gradient. Returns how, and if anything moved."""
        variables, dtype = working_set.variables, self.precision.dtype
        if len(variables) == 0:
            return Method.PAIR_STEPS, False
        tile = self.owner.tile(variables, dtype, self.buffer)
        part = Subproblem.of(self.problem, self.a, variables, working_set.gradient, tile)
        method = self.subproblems.solve(part, self.selector.depth(working_set, target), target)

        change = part.a - self.a[variables]
        self.a[variables] = part.a
        moved = change != 0
        if not self.selector.takes_every_variable:  # Else the check that follows does the update.
            rows, row_change = self.problem.change_by_row(variables[moved], change[moved])
            self.owner.update(variables[moved], part.a[moved], rows, row_change, dtype)
            self.selector.shrink(working_set, part)
            self.selector.adapt(working_set, moved, part.free)

        if self.watch:  # The dual is quadratic, so it gains the mean gradient times the change.
            self.dual += float((change * (working_set.gradient + part.gradient)).sum()) / 2
            state = self.subproblems.steps, working_set.violation, self.dual, self.a, variables
            self.watch(Round(*state, working_set.active, method.label))
        return method, bool(moved.any())
