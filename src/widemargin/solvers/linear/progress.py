"""The best points that a method has found, and the rules for when it stops."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.runtime.loops import Callback, call_python, helper
from widemargin.runtime.room import copy
from widemargin.solvers.linear.matrices import pass_work
from widemargin.solvers.linear.problem import Point, Problem
from widemargin.solvers.linear.pulse import Pulse

Watch = Callable[[int, float, float, float], None]

RUNNING, CONVERGED, STALLED, AT_LIMIT = range(4)
#: A fit has stalled after this many iterations in a row that improve on no earlier one. One that
#: does not even change the objective counts five times.
_PATIENCE = 100
#: A smaller relative change in an objective may be rounding.
_NOISE = 1e-13


class State(NamedTuple):
    status: int
    iterations: int = 0
    idle: int = 0
    #: The least violation, the best primal and dual objectives, and the last primal.
    violation: float = np.inf
    lowest: float = np.inf
    highest: float = 0.0
    last: float = np.inf


class Progress(NamedTuple):
    tol: float
    #: The violation at which to stop.
    aim: float
    max_iter: int
    #: The point with the least violation.
    w: Floats
    a: Floats
    #: The weights with the lowest primal, and the multipliers with the highest dual.
    lowest_w: Floats
    highest_a: Floats
    #: Gets each iteration's number, primal, gap and violation, if it `is_watched`.
    watch: Callback
    is_watched: bool
    pulse: Pulse


def start(problem: Problem, tol: float, max_iter: int, watch: Watch | None) -> Progress:
    k, is_smooth = problem.loss.n_scores, problem.loss.squared and not problem.l1
    # Where the objective has corners, a gap of `tol` would leave the weights loose.
    aim = tol if is_smooth else max(tol / 100, min(tol, _NOISE))
    w, a = np.zeros((2, k * problem.width)), np.zeros((2, k * len(problem.norms)))
    return Progress(tol, aim, max_iter, w[0], a[0], w[1], a[1], watch, bool(watch), Pulse.new())


@helper
def record(problem: Problem, progress: Progress, state: State, point: Point) -> State:
    """Count an iteration that ended at this point."""
    status, iterations, idle, violation, lowest, highest, last = state
    dual = point.primal - point.gap
    progress.pulse.spend(4 * problem.loss.n_scores * pass_work(problem.X))
    if progress.is_watched:
        call_python(progress.watch, iterations + 1, point.primal, point.gap, point.violation)
    if (
        point.violation < 0.9 * violation
        or point.primal < (1 - _NOISE) * lowest
        or dual > (1 + _NOISE) * highest
    ):
        idle = 0
    else:
        idle += 1 if abs(point.primal - last) > _NOISE * point.primal else 5
    # A loss that no weights can lower, such as an outlier's, may dwarf the penalty. All that is
    # certain is ½‖w − the best w‖² ≤ gap, so the gap must be small beside the penalty too.
    if point.violation <= progress.aim and (
        point.gap <= max(progress.tol * point.penalty, _NOISE * point.primal)
    ):
        status = CONVERGED
    elif idle >= _PATIENCE or point.violation == np.inf:
        status = STALLED
    elif iterations + 1 >= progress.max_iter:
        status = AT_LIMIT
    if point.violation < violation or status == CONVERGED:
        violation = point.violation
        copy(point.w, progress.w)
        copy(point.a, progress.a)
    if point.primal < lowest:
        lowest = point.primal
        copy(point.w, progress.lowest_w)
    if dual > highest:
        highest = dual
        copy(point.a, progress.highest_a)
    return State(status, iterations + 1, idle, violation, lowest, highest, point.primal)
