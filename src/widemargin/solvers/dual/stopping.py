"""When a fit stops (`is_met`), and when its rounds pause for a look at every row.

A fit that is overdue gets no check. It then keeps the status "time_limit", and the empty claims,
that `Results` starts with.
"""

import math

from widemargin.runtime.loops import call_python, helper
from widemargin.runtime.room import take
from widemargin.solvers.certificate import STATUSES
from widemargin.solvers.dual import gradient, limits
from widemargin.solvers.dual.optimality import Verdict, level_of, midpoint, tolerance_unit
from widemargin.solvers.dual.problem import Levels
from widemargin.solvers.dual.rounding import NEGLIGIBLE, norm, rounding
from widemargin.solvers.dual.state import State
from widemargin.solvers.dual.summary import Summary, kkt_violation, sure_violation

OPTIMAL, OUT_OF_STEPS, OUT_OF_TIME, STALLED = (
    STATUSES.index(name) for name in ("optimal", "iteration_limit", "time_limit", "stalled")
)
#: If rounding could hide more than `tol`, the fit still goes down to this share of it.
_UNPROVABLE = 1 / 8
#: The first failure only turns the rounds to float64. A few more mean that float64 has failed too.
_MOST_FAILURES = 3
#: A smaller relative gain in the dual is no progress.
_LEAST_GAIN = 1e-9
#: An estimated violation of this many times the goal is not float32's doing.
_FAR_FROM_GOAL = 2
#: A hard margin whose gradient is noisier than this has multipliers that grow without end.
_DIVERGED = 1e-3

#: Rounds aim at this share of `tol`, so that their float32 errors seldom fail the check.
_UNDERSHOOT = 0.9
#: A round ends when its working set's violation has fallen to this share of the whole problem's.
_ROUND_REDUCTION = 0.2
#: A ν-classifier's goal depends on its margin, which is known only near the solution. So even a
#: round of every variable lowers the violation only to this share.
_STAGE = 0.02
#: A warm start with up to this many variables is about one deep round from its solution.
_NEARLY_SOLVED = 2048
#: Rows that left early are called back when the violation has fallen to this share.
_UNSHRINK_AT = 0.1
#: Finding the rounding takes a pass over the multipliers, so it is done every so many rounds.
_ROUNDS_PER_FLOOR = 4
#: The violation may fail to halve for this many rounds, plus the time for this many working sets
#: to visit each active row.
_PATIENCE_ROUNDS, _PATIENCE_VISITS = 20, 8
#: A violation this many times the rounding error is slow, not stuck, and gets that much more time.
_FAR_FROM_ROUNDING = 100


@helper
def begin(state: State) -> None:
    state.now.best_violation, state.now.best_dual, state.now.failures = math.inf, -math.inf, 0


@helper
def is_met(state: State, summary: Summary) -> bool:
    """A fit ends at the first check that passes, meets a limit, or follows too many failures."""
    now = state.now
    _record(state, summary)
    if limits.is_reached(state) or kkt_violation(summary) <= provable(now.goal, now.hidden):
        return True
    if now.failures <= _MOST_FAILURES and math.isfinite(summary.dual):
        return False
    if now.is_hard and now.noise > now.goal / NEGLIGIBLE:
        call_python(state.host.refuse)
    return True


@helper
def status(state: State, verdict: Verdict) -> int:
    if verdict.violation <= state.settings.tol:
        return OPTIMAL
    if state.now.steps >= state.settings.max_steps:
        return OUT_OF_STEPS
    return STALLED if state.now.lateness == limits.ON_TIME else OUT_OF_TIME


@helper
def is_far_from_optimal(state: State) -> bool:
    """Whether float32 alone shows that a check would be wasted."""
    if not state.now.in_float32 or limits.is_reached(state):
        return False
    summary = gradient.estimate(state)
    if is_far := _FAR_FROM_GOAL * _goal(state, summary) < kkt_violation(summary) < math.inf:
        _record(state, summary)
    return is_far


@helper
def _goal(state: State, summary: Summary) -> float:
    """`tol`, in the units of the gradient."""
    levels = level_of(state.units, summary.first), level_of(state.units, summary.last)
    return state.settings.tol * tolerance_unit(state.units, levels[0], levels[1])


@helper
def provable(goal: float, hidden: float) -> float:
    """The violation that would be within the goal even if rounding hid all that it could."""
    return max(_UNPROVABLE * goal, goal - hidden)


@helper
def aim(goal: float, hidden: float) -> float:
    """The violation at which steps should pause for the next check."""
    return _UNDERSHOOT * provable(goal, hidden)


@helper
def _record(state: State, summary: Summary) -> None:
    """A check or estimate that is no better than an earlier one is a failure."""
    now, violation, dual = state.now, kkt_violation(summary), summary.dual
    now.goal, now.hidden = _goal(state, summary), sure_violation(summary) - violation
    now.noise, now.dual = _noise(state), dual
    now.work += 20 * len(state.variables.a)
    gained = dual - now.best_dual > now.noise * norm(state.variables.a) + _LEAST_GAIN * abs(dual)
    if not (gained or violation < now.best_violation / 2):
        _fail(state)
    now.best_violation, now.best_dual = min(now.best_violation, violation), max(now.best_dual, dual)


@helper
def _fail(state: State) -> None:
    state.now.failures, state.now.in_float32 = state.now.failures + 1, False


@helper
def _noise(state: State) -> float:
    """What rounding does to a float64 gradient. No smaller violation can be seen."""
    noise = rounding(False, state.units.magnitude, norm(state.variables.a))
    if state.now.is_hard and noise > max(state.settings.tol, _DIVERGED):
        call_python(state.host.refuse)
    return noise


@helper
def harmless_change(state: State) -> float:
    """How far a multiplier may move with a negligible effect on the gradient."""
    return float(state.now.goal / NEGLIGIBLE / (state.units.magnitude or 1.0))


@helper
def begin_rounds(state: State) -> None:
    now, start = state.now, state.gradient.at_last_look
    now.floor, now.record, now.rounds, now.idle_rounds = now.noise, math.inf, 0, 0
    now.rounds_in_float32 = now.in_float32
    for row in range(len(start)):
        start[row] = state.gradient.current[row]


@helper
def allows_a_round(state: State) -> bool:
    return not (limits.is_reached(state) or gradient.is_log_full(state))


@helper
def _enough(state: State) -> float:
    """The aim, for the margin that a ν-classifier has reached since the last look."""
    extremes, now = state.working_set.extremes, state.now
    first, last = midpoint(extremes[0], -extremes[1]), midpoint(extremes[-2], -extremes[-1])
    goal = state.settings.tol * tolerance_unit(state.units, first, last)
    return float(max(aim(goal, now.hidden), now.floor))


@helper
def looks_solved(state: State) -> bool:
    """Never before the first round, since the look at every row has just failed."""
    return bool(state.now.rounds > 0 and not state.now.violation > _enough(state))


@helper
def time_to_unshrink(state: State) -> float:
    now = state.now
    return (
        _UNSHRINK_AT * now.peak if now.rounds_in_float32 and now.n_active < now.most_active else 0.0
    )


@helper
def target(state: State) -> tuple[float, float]:
    """The violation at which a round's pair steps end, and that at which Newton's method would.

    Depth is wasted while many other rows will move.
    """
    now = state.now
    least = min(_enough(state), now.violation / 2)
    if state.settings.is_whole:
        depth = _STAGE * now.violation if state.units.levels == Levels.MARGIN else 0.0
    elif now.is_warm and len(state.variables.a) <= _NEARLY_SOLVED:
        depth = 0.0
    elif now.n_active <= now.size:
        depth = time_to_unshrink(state) / 2
    else:
        depth = _ROUND_REDUCTION * now.violation
    return max(depth, least), least


@helper
def ends_the_rounds(state: State, has_moved: bool) -> bool:
    """After a round: whether it has stalled, has given up float32, or was of every variable."""
    now = state.now
    if has_moved and (state.settings.is_whole or now.rounds_in_float32 != now.in_float32):
        return True
    now.rounds, now.idle_rounds = now.rounds + 1, now.idle_rounds + 1
    now.work += 20 * (now.n_active + now.size)
    if now.violation < now.record / 2:
        now.record, now.idle_rounds = now.violation, 0
    if now.rounds % _ROUNDS_PER_FLOOR == 0:  # The rounding in the gradient that these rounds keep.
        kept, (moved, _) = state.gradient, take(state.room, len(state.rows))
        for row in range(len(moved)):
            moved[row] = kept.current[row] - kept.at_last_look[row]
        now.floor = max(_noise(state), rounding(now.in_float32, state.units.magnitude, norm(moved)))
    patience = _PATIENCE_ROUNDS + _PATIENCE_VISITS * now.n_active // now.size
    if now.violation >= _FAR_FROM_ROUNDING * now.floor:
        patience *= _FAR_FROM_ROUNDING
    if has_stalled := not has_moved or now.idle_rounds > patience:
        _fail(state)
    return bool(has_stalled)
