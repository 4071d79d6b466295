"""Block SMO: solve a few hundred variables at a time, and tell the rows' owner what changed."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from widemargin.kernels.kernel import OVERFLOW
from widemargin.kernels.points import Room
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.threads import stop_if_abandoned
from widemargin.solvers.certificate import Certificate, Status
from widemargin.solvers.dual.newton import pivot
from widemargin.solvers.dual.optimality import judge, kkt_violation, levels_of, tolerance_unit
from widemargin.solvers.dual.owner import Offer, Owner, Tally, norm, rounding
from widemargin.solvers.dual.pair_steps import OUT_OF_STEPS, UNBOUNDED, WorkingSet, take_pair_steps
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.selection import Chooser

#: A problem with no more variables is one working set.
_SMALL = 512
#: A round ends when its working set's violation has fallen to this share of the whole problem's.
_ROUND_REDUCTION = 0.15
#: A variable is set aside when it lies beyond the far end's extreme by this many violations.
_SHRINKING_MARGIN = 1.0

INSEPARABLE = (
    "A hard margin (C=inf) needs data that this kernel can separate, or fit within epsilon, and "
    "this data cannot be separated to float64 precision. Use a finite C, remove contradictory "
    "duplicates, or scale the features."
)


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


@dataclass(frozen=True)
class Limits:
    tol: float = 1e-3
    max_steps: float = math.inf
    #: On the clock of `time.monotonic`.
    deadline: float = math.inf
    shrinking: bool = True
    cache_bytes: float = 200 * 2**20
    #: Whether a small problem goes on past `tol`, to rounding error.
    polish: bool = True


class Solution(NamedTuple):
    """The decision function is scale·Σ aᵢK(xᵢ, x) + intercept."""

    a: Floats
    scale: float
    intercept: float
    certificate: Certificate
    steps: int


def solve(
    problem: Problem,
    owner: Owner,
    limits: Limits,
    start: Floats | None = None,
    watch: Callable[[Round], None] | None = None,
) -> Solution:
    """Solve from the feasible point nearest `start`. The owner is left anchored at the solution."""
    if not math.isfinite(owner.magnitude):
        raise ValueError(OVERFLOW)
    return _BlockSolver(problem, owner, limits, start, watch).run()


def conclude(
    problem: Problem, owner: Owner, tally: Tally, a: Floats, steps: int, tol: float, ending: Status
) -> Solution:
    """The solution at `a`, where the owner has just been synchronised."""
    # Prediction adds the same terms in another order; this bounds the difference.
    noise = rounding(np.float64, owner.magnitude, 16 * float(np.abs(a).sum()))
    levels = levels_of(problem, tally, noise)
    verdict = judge(problem, owner, tally, levels, tol, ending, owner.magnitude)
    return Solution(a, *verdict, steps)


class _BlockSolver:
    def __init__(
        self,
        problem: Problem,
        owner: Owner,
        limits: Limits,
        start: Floats | None,
        watch: Callable[[Round], None] | None,
    ) -> None:
        self.problem, self.owner, self.limits, self.watch = problem, owner, limits, watch
        count = len(problem.p)
        cold = start is None and not any(problem.totals)
        self.a = np.zeros(count) if start is None else start
        self.a = self.a if cold else problem.feasible(self.a)
        self.steps, self.dual, self.room = 0, 0.0, Room()
        self.small = count <= _SMALL
        self.polished = self.small and limits.polish
        self.nearly_solved = start is not None and count <= 4 * _SMALL
        self.hard = bool(np.isinf(problem.high).any())
        rough = owner.allows_float32 and not self.polished and not self.hard
        self.dtype: Any = np.float32 if rough else np.float64
        self.chooser = Chooser(problem, owner.least_working_set, limits.cache_bytes, self.small)

    def run(self) -> Solution:
        """Alternate descents with float64 checks of every row, until a check passes."""
        best_violation, best_dual, idle = math.inf, -math.inf, 0
        while True:
            self.owner.synchronise(self.problem, self.a, self.limits.tol / 100)
            tally = self.owner.tally()
            violation, goal = kkt_violation(tally.ends), self._goal(tally.ends)
            noise = self._noise()
            gained = tally.dual - best_dual > noise * norm(self.a) + 1e-9 * abs(tally.dual)
            if not (gained or violation < best_violation / 2):
                idle, self.dtype = idle + 1, np.float64
            best_violation, best_dual = min(best_violation, violation), max(best_dual, tally.dual)
            self.dual = tally.dual
            # The margin below the goal lets any other float64 computation agree.
            done = violation <= goal - min(4 * noise, goal / 2)
            ending = self._limit_reached()
            if done or ending or idle > 3 or not math.isfinite(tally.dual):
                break
            if self._descend(noise):
                idle += 1
            self.problem.sweep(self.a, goal / 100 / (self.owner.magnitude or 1.0))
        if self.hard and not done and not ending and noise > goal / 100:
            raise ValueError(INSEPARABLE)
        return conclude(
            self.problem,
            self.owner,
            tally,
            self.a,
            self.steps,
            self.limits.tol,
            ending or "stalled",
        )

    def _goal(self, ends: Floats) -> float:
        return self.limits.tol * tolerance_unit(self.problem, ends, self.owner.magnitude)

    def _noise(self) -> float:
        """What rounding does to a float64 gradient. No smaller violation can be seen."""
        noise = rounding(np.float64, self.owner.magnitude, norm(self.a))
        if self.hard and noise > max(self.limits.tol, 1e-3):
            raise ValueError(INSEPARABLE)
        return noise

    def _limit_reached(self) -> Status | None:
        stop_if_abandoned()
        if self.steps >= self.limits.max_steps:
            return "iteration_limit"
        return "time_limit" if time.monotonic() >= self.limits.deadline else None

    def _descend(self, noise: float) -> bool:
        """Take rounds until the active rows look solved. Returns whether it gave up instead."""
        origin = self.a.copy()
        freeze_beyond, floor = np.full(2 * len(self.problem.totals), -np.inf), noise
        record, idle_rounds, rounds = math.inf, 0, 0
        while not self._limit_reached():
            offer = self.owner.offer(self.chooser.request(freeze_beyond))
            violation, goal = kkt_violation(offer.ends), self._goal(offer.ends)
            target = max(0.9 * goal - min(4 * noise, goal / 2), floor)
            if rounds and not violation > target:
                return False
            if self.limits.shrinking:
                far_ends = -offer.ends.reshape(-1, 2)[:, ::-1].ravel()
                freeze_beyond = far_ends - _SHRINKING_MARGIN * violation

            dtype = self.dtype
            if not self._take_round(offer, violation, min(target, violation / 2)):
                self.dtype = np.float64
                return True
            if self.small or dtype is not self.dtype:
                return False
            rounds += 1
            if rounds % 4 == 0:
                noise = self._noise()
                floor = max(noise, rounding(dtype, self.owner.magnitude, norm(self.a - origin)))

            idle_rounds += 1
            if violation < record / 2:
                record, idle_rounds = violation, 0
            patience = 20 + 8 * offer.active // self.chooser.size
            if idle_rounds > patience * (1 if violation < 100 * floor else 100):
                self.dtype = np.float64
                return True
        return False

    def _take_round(self, offer: Offer, violation: float, target: float) -> bool:
        """Improve one working set. Returns whether anything moved."""
        problem, variables = self.problem, offer.variables
        if len(variables) == 0:
            return False
        dtype, before = self.dtype, self.a[variables]
        work = WorkingSet(
            self.owner.tile(variables, dtype, self.room),
            offer.gradient.copy(),
            before.copy(),
            problem.low[variables],
            problem.high[variables],
            problem.group[variables],
        )
        # Going deep is wasted only if there are many active rows outside the set to undo it.
        goes_deep = self.small or self.nearly_solved or offer.active <= self.chooser.size
        aim = target if goes_deep else max(target, _ROUND_REDUCTION * violation)
        method = self._optimise(work, aim, target)
        change = work.a - before
        self.a[variables] = work.a
        moved = np.flatnonzero(change)
        if not self.small:
            self._report_changes(variables[moved], work.a[moved], change[moved], dtype)
            free = (work.low < work.a) & (work.a < work.high)
            self.chooser.learn(offer, change != 0, free)
        if self.watch:
            self.dual += float((change * (offer.gradient + work.gradient)).sum()) / 2
            self.watch(
                Round(self.steps, violation, self.dual, self.a, variables, offer.active, method)
            )
        return len(moved) > 0

    def _report_changes(self, variables: Indices, a: Floats, change: Floats, dtype: Any) -> None:
        rows = variables
        if len(self.a) > self.problem.n_rows:
            rows, places = np.unique(variables % self.problem.n_rows, return_inverse=True)
            change = np.asarray(np.bincount(places, change, len(rows)), np.float64)
        self.owner.move(variables, a, rows, change, dtype)

    def _optimise(self, work: WorkingSet, aim: float, target: float) -> str:
        """Pair steps to `aim`; once they have cost as much as Newton would, that to `target`."""
        size, n_groups = len(work.a), len(self.problem.totals)
        outcome, spent, budget = OUT_OF_STEPS, 0, 10 * size
        while outcome == OUT_OF_STEPS and spent < budget:
            outcome, steps = take_pair_steps(work, n_groups, aim, self._allowed(10 * size))
            self.steps, spent = self.steps + steps, spent + steps
            if outcome == OUT_OF_STEPS:
                if self._limit_reached():
                    return "pair steps"
                free = int(((work.low < work.a) & (work.a < work.high)).sum())
                budget = min(free * free, 200 * size)
        if outcome == UNBOUNDED:
            raise ValueError(INSEPARABLE)
        if outcome != OUT_OF_STEPS and not self.polished:
            return "pair steps"
        if self.dtype is np.float32:  # Crawling needs float64, from the next check on.
            self.dtype = np.float64
            return "pair steps"

        if self.polished:
            target = min(target, 1e-11 * max(1.0, float(np.abs(work.gradient).max())))
        target = max(target, rounding(np.float64, self.owner.magnitude, norm(work.a)))
        for outcome, steps in pivot(work, n_groups, target, self._allowed(10 * size + 100)):
            self.steps += steps
            if outcome == UNBOUNDED:
                raise ValueError(INSEPARABLE)
            if self._limit_reached():
                break
        return "Newton"

    def _allowed(self, steps: int) -> int:
        return int(min(steps, self.limits.max_steps - self.steps))
