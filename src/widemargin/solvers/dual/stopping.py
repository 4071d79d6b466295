"""When a fit stops (`StoppingRule`), and when its rounds stop for a check (`RoundRule`)."""

import math
import time
from dataclasses import dataclass

import numpy as np

from widemargin.kernels.kernel import OVERFLOW
from widemargin.runtime.arrays import (
    Floats,
)
from widemargin.runtime.loops import helper
from widemargin.runtime.threads import stop_if_abandoned
from widemargin.solvers.certificate import Status
from widemargin.solvers.dual.gradient import WorkingSet
from widemargin.solvers.dual.optimality import Units, level_of, midpoint, tolerance_unit
from widemargin.solvers.dual.precision import Precision, norm, rounding
from widemargin.solvers.dual.problem import INSEPARABLE, Problem
from widemargin.solvers.dual.summary import Summary, kkt_violation, sure_violation

#: An error of this share of `tol` cannot change a verdict enough to matter.
NEGLIGIBLE = 100
#: If rounding could hide more than `tol`, the fit still goes down to this share of it.
_UNPROVABLE = 1 / 8
#: Seconds past `max_time` in which a check may still end, so that the model has a certificate.
_GRACE = 0.25
#: The first failure only turns the rounds to float64. A few more mean that float64 has failed too.
_MOST_FAILURES = 3
#: A smaller relative gain in the dual is no progress.
_LEAST_GAIN = 1e-9
#: An estimated violation of this many times the goal is not float32's doing.
_FAR_FROM_GOAL = 2
#: Rounds aim at this share of `tol`, so that their float32 errors seldom fail the check.
_UNDERSHOOT = 0.9
#: Finding the rounding takes a pass over the multipliers, so it is done every so many rounds.
_ROUNDS_PER_FLOOR = 4
#: The violation may fail to halve for this many rounds, plus the time for this many working sets
#: to visit each active row.
_PATIENCE_ROUNDS, _PATIENCE_VISITS = 20, 8
#: A violation this many times the rounding error is slow, not stuck, and gets that much more time.
_FAR_FROM_ROUNDING = 100
#: A hard margin whose gradient is noisier than this has multipliers that grow without end.
_DIVERGED = 1e-3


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

    @property
    def negligible(self) -> float:
        """An error in the gradient that is too small to matter."""
        return self.tol / NEGLIGIBLE

    @property
    def last_moment(self) -> float:
        return self.deadline + _GRACE

    def reached(self, steps: int) -> Status | None:
        """The limit that forbids another step, if any. An interrupted fit raises here."""
        stop_if_abandoned()
        if steps >= self.max_steps:
            return "iteration_limit"
        return "time_limit" if time.monotonic() >= self.deadline else None


@helper
def goal_of(units: Units, summary: Summary, tol: float) -> float:
    """`tol`, in the units of the gradient."""
    first, last = summary.first, summary.last
    levels = level_of(units, first), level_of(units, last)
    return tol * tolerance_unit(units, levels[0], levels[1])


@helper
def _provable(summary: Summary, goal: float) -> float:
    """The violation that would be within the goal even if rounding hid all that it could."""
    hidden = sure_violation(summary) - kkt_violation(summary)
    return max(_UNPROVABLE * goal, goal - hidden)


@helper
def is_finished(summary: Summary, goal: float) -> bool:
    return kkt_violation(summary) <= _provable(summary, goal)


@helper
def aim_of(summary: Summary, goal: float) -> float:
    """The violation at which steps should pause for the next check."""
    return _UNDERSHOOT * _provable(summary, goal)


class StoppingRule:
    """A fit ends at the first check that passes, meets a limit, or follows too many failures."""

    def __init__(self, problem: Problem, limits: Limits, magnitude: float) -> None:
        """`magnitude` is the rounding error of a kernel value, in epsilons."""
        if not math.isfinite(magnitude):
            raise ValueError(OVERFLOW)
        self.limits, self.units, self._is_hard = (
            limits,
            Units.of(problem, magnitude),
            problem.is_hard,
        )
        self._best_violation, self._best_dual, self._failures = math.inf, -math.inf, 0

    def record(self, summary: Summary, a: Floats) -> bool:
        """Returns whether this check or estimate is better than all before it."""
        self.summary, self.noise = summary, self.noise_at(a)
        self.goal = goal_of(self.units, summary, self.limits.tol)
        violation, dual = kkt_violation(summary), summary.dual
        gained = dual - self._best_dual > self.noise * norm(a) + _LEAST_GAIN * abs(dual)
        improved = gained or violation < self._best_violation / 2
        self._failures += not improved
        self._best_violation = min(self._best_violation, violation)
        self._best_dual = max(self._best_dual, dual)
        return improved

    def is_far(self, estimate: Summary) -> bool:
        """Whether the violation is too large to be an artefact of float32."""
        goal = goal_of(self.units, estimate, self.limits.tol)
        return _FAR_FROM_GOAL * goal < kkt_violation(estimate) < math.inf

    def record_stall(self) -> None:
        self._failures += 1

    def should_stop(self, steps: int) -> bool:
        if self.limits.reached(steps) or is_finished(self.summary, self.goal):
            return True
        if self._failures <= _MOST_FAILURES and math.isfinite(self.summary.dual):
            return False
        if self._is_hard and self.noise > self.goal / NEGLIGIBLE:
            raise ValueError(INSEPARABLE)
        return True

    def aim_at(self, extremes: Floats) -> float:
        """`aim_of` the last check, for the margin that a ν-classifier has reached since."""
        first, last = (midpoint(top, -negated) for top, negated in (extremes[:2], extremes[-2:]))
        return aim_of(self.summary, self.limits.tol * tolerance_unit(self.units, first, last))

    def noise_at(self, a: Floats) -> float:
        """What rounding does to a float64 gradient. No smaller violation can be seen."""
        noise = rounding(np.float64, self.units.magnitude, norm(a))
        if self._is_hard and noise > max(self.limits.tol, _DIVERGED):
            raise ValueError(INSEPARABLE)
        return noise

    @property
    def harmless_change(self) -> float:
        """How far a multiplier may move with a negligible effect on the gradient."""
        return self.goal / NEGLIGIBLE / (self.units.magnitude or 1.0)


class RoundRule:
    """Follows the rounds between two checks, from the multipliers `a` of the first."""

    def __init__(self, stopping: StoppingRule, a: Floats) -> None:
        self._stopping, self._checked = stopping, a.copy()
        #: The rounding in the gradient that these rounds maintain.
        self._floor = stopping.noise
        self._best_violation, self._rounds, self._idle_rounds = math.inf, 0, 0

    def _enough(self, working_set: WorkingSet) -> float:
        return max(self._stopping.aim_at(working_set.extremes), self._floor)

    def looks_solved(self, working_set: WorkingSet) -> bool:
        """Never before the first round, since the check has just failed."""
        return self._rounds > 0 and not working_set.violation > self._enough(working_set)

    def target(self, working_set: WorkingSet) -> float:
        """The violation below which a working set need not go."""
        return min(self._enough(working_set), working_set.violation / 2)

    def record_round(self, working_set: WorkingSet, a: Floats, precision: Precision) -> None:
        self._rounds, self._idle_rounds = self._rounds + 1, self._idle_rounds + 1
        if working_set.violation < self._best_violation / 2:
            self._best_violation, self._idle_rounds = working_set.violation, 0
        if self._rounds % _ROUNDS_PER_FLOOR == 0:
            drift = rounding(
                precision.dtype, self._stopping.units.magnitude, norm(a - self._checked)
            )
            self._floor = max(self._stopping.noise_at(a), drift)

    def has_stalled(self, working_set: WorkingSet, size: int) -> bool:
        patience = _PATIENCE_ROUNDS + _PATIENCE_VISITS * working_set.active // size
        if working_set.violation >= _FAR_FROM_ROUNDING * self._floor:
            patience *= _FAR_FROM_ROUNDING
        return self._idle_rounds > patience
