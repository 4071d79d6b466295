"""When a fit stops (`StoppingRule`), and when its rounds stop for a check (`RoundRule`)."""

import math
import time
from dataclasses import dataclass

import numpy as np

from widemargin.kernels.kernel import OVERFLOW
from widemargin.runtime.arrays import Floats
from widemargin.runtime.threads import stop_if_abandoned
from widemargin.solvers.certificate import Status
from widemargin.solvers.dual.gradient import Summary, WorkingSet, kkt_violation
from widemargin.solvers.dual.optimality import tolerance_unit
from widemargin.solvers.dual.precision import Precision, norm, rounding
from widemargin.solvers.dual.problem import INSEPARABLE, Problem

#: An error of this share of `tol` cannot change a verdict enough to matter.
_NEGLIGIBLE = 100
#: Another float64 computation of the gradient differs by up to this many typical roundings. The
#: fit stops that far below `tol`, so that `certify` agrees.
_ROUNDINGS_OF_MARGIN = 4
#: The first failure only turns the rounds to float64. A few more mean that float64 has failed too.
_MOST_FAILURES = 3
#: A smaller relative gain in the dual is no progress.
_LEAST_GAIN = 1e-9
#: Rounds aim at this share of `tol`, so that their float32 errors seldom fail the check.
_UNDERSHOOT = 0.9
#: Estimating the rounding takes a pass over the multipliers, so it is done every so many rounds.
_ROUNDS_PER_ESTIMATE = 4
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
        return self.tol / _NEGLIGIBLE

    def reached(self, steps: int) -> Status | None:
        """The limit that forbids another step, if any. An interrupted fit raises here."""
        stop_if_abandoned()
        if steps >= self.max_steps:
            return "iteration_limit"
        return "time_limit" if time.monotonic() >= self.deadline else None


class StoppingRule:
    """A fit ends at the first check that passes, meets a limit, or follows too many failures."""

    def __init__(self, problem: Problem, limits: Limits, magnitude: float) -> None:
        if not math.isfinite(magnitude):
            raise ValueError(OVERFLOW)
        self.problem, self.limits, self.magnitude = problem, limits, magnitude
        self._is_hard = problem.is_hard
        self._best_violation, self._best_dual, self._failures = math.inf, -math.inf, 0

    def record_check(self, summary: Summary, a: Floats) -> bool:
        """Returns whether this check is better than all before it."""
        self.violation, self.dual = kkt_violation(summary.extremes), summary.dual
        self.goal, self.noise = self.goal_at(summary.extremes), self.noise_at(a)
        gained = self.dual - self._best_dual > self.noise * norm(a) + _LEAST_GAIN * abs(self.dual)
        improved = gained or self.violation < self._best_violation / 2
        self._failures += not improved
        self._best_violation = min(self._best_violation, self.violation)
        self._best_dual = max(self._best_dual, self.dual)
        return improved

    def record_stall(self) -> None:
        self._failures += 1

    def ending(self, steps: int) -> Status | None:
        """None to go on. Else the fit ends, with this status unless the check certifies it."""
        limit = self.limits.reached(steps)
        if limit or self.violation <= self.goal - safety_margin(self.goal, self.noise):
            return limit or "stalled"
        if self._failures <= _MOST_FAILURES and math.isfinite(self.dual):
            return None
        if self._is_hard and self.noise > self.goal / _NEGLIGIBLE:
            raise ValueError(INSEPARABLE)
        return "stalled"

    def goal_at(self, extremes: Floats) -> float:
        """`tol`, in the units of the gradient."""
        return self.limits.tol * tolerance_unit(self.problem, extremes, self.magnitude)

    def noise_at(self, a: Floats) -> float:
        """What rounding does to a float64 gradient. No smaller violation can be seen."""
        noise = rounding(np.float64, self.magnitude, norm(a))
        if self._is_hard and noise > max(self.limits.tol, _DIVERGED):
            raise ValueError(INSEPARABLE)
        return noise

    @property
    def harmless_change(self) -> float:
        """How far a multiplier may move with a negligible effect on the gradient."""
        return self.goal / _NEGLIGIBLE / (self.magnitude or 1.0)


def safety_margin(goal: float, noise: float) -> float:
    return min(_ROUNDINGS_OF_MARGIN * noise, goal / 2)


class RoundRule:
    """Follows the rounds between two checks, from the multipliers `a` of the first."""

    def __init__(self, stopping: StoppingRule, a: Floats) -> None:
        self._stopping, self._checked = stopping, a.copy()
        #: The rounding of a float64 gradient, and of the one that these rounds maintain.
        self._noise = self._floor = stopping.noise
        self._best_violation, self._rounds, self._idle_rounds = math.inf, 0, 0

    def _enough(self, working_set: WorkingSet) -> float:
        goal = self._stopping.goal_at(working_set.extremes)
        return max(_UNDERSHOOT * goal - safety_margin(goal, self._noise), self._floor)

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
        if self._rounds % _ROUNDS_PER_ESTIMATE == 0:
            self._noise = self._stopping.noise_at(a)
            drift = rounding(precision.dtype, self._stopping.magnitude, norm(a - self._checked))
            self._floor = max(self._noise, drift)

    def has_stalled(self, working_set: WorkingSet, size: int) -> bool:
        patience = _PATIENCE_ROUNDS + _PATIENCE_VISITS * working_set.active // size
        if working_set.violation >= _FAR_FROM_ROUNDING * self._floor:
            patience *= _FAR_FROM_ROUNDING
        return self._idle_rounds > patience
