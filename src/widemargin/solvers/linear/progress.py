"""The best points that a method has found, and the rules for when it stops."""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Array, Floats
from widemargin.runtime.compiler import subroutine
from widemargin.solvers.linear.problem import Point

RUNNING, CONVERGED, STALLED, AT_LIMIT = range(4)
#: A fit has stalled after this many iterations in a row that improve on no earlier one. One that
#: does not even change the objective counts five times.
_PATIENCE = 100
#: A smaller relative change in an objective may be rounding.
_NOISE = 1e-13

_STATE = np.dtype(
    [(name, np.intp) for name in ("status", "iterations", "idle", "max_iter")]
    + [(name, np.float64) for name in ("tol", "aim", "violation", "lowest", "highest", "last")]
)


class Progress(NamedTuple):
    #: One record of `_STATE`, which has the least violation and the best and the last objectives.
    state: Array
    #: The point with the least violation.
    w: Floats
    a: Floats
    #: The weights with the lowest primal, and the multipliers with the highest dual.
    lowest_w: Floats
    highest_a: Floats
    #: The primal, the gap and the violation after each iteration, as far as there is room.
    history: Floats
    #: Another thread sets its one entry to end the method early.
    cancelled: Array


def start(
    n_weights: int,
    n_multipliers: int,
    tol: float,
    is_smooth: bool,
    max_iter: int,
    history: Floats,
    cancelled: Array,
) -> Progress:
    # Where the objective has corners, a gap of `tol` would leave the weights loose.
    aim = tol if is_smooth else max(tol / 100, min(tol, _NOISE))
    status = RUNNING if max_iter else AT_LIMIT
    state = np.array([(status, 0, 0, max_iter, tol, aim, np.inf, np.inf, 0.0, np.inf)], _STATE)
    w, a = np.zeros((2, n_weights)), np.zeros((2, n_multipliers))
    return Progress(state, w[0], a[0], w[1], a[1], history, cancelled)


@subroutine
def record(progress: Progress, point: Point) -> bool:
    """Count an iteration that ended at this point, and return whether to go on."""
    state, dual = progress.state[0], point.primal - point.gap
    if state.iterations < len(progress.history):
        row = progress.history[state.iterations]
        row[0], row[1], row[2] = point.primal, point.gap, point.violation
    state.iterations += 1
    if (
        point.violation < 0.9 * state.violation
        or point.primal < (1 - _NOISE) * state.lowest
        or dual > (1 + _NOISE) * state.highest
    ):
        state.idle = 0
    else:
        state.idle += 1 if abs(point.primal - state.last) > _NOISE * point.primal else 5
    state.last = point.primal
    # A loss that no weights can lower, such as an outlier's, may dwarf the penalty. All that is
    # certain is ½‖w − the best w‖² ≤ gap, so the gap must be small beside the penalty too.
    if point.violation <= state.aim and (
        point.gap <= max(state.tol * point.penalty, _NOISE * point.primal)
    ):
        state.status = CONVERGED
    elif state.idle >= _PATIENCE or point.violation == np.inf or progress.cancelled[0]:
        state.status = STALLED
    elif state.iterations >= state.max_iter:
        state.status = AT_LIMIT
    if point.violation < state.violation or state.status == CONVERGED:
        state.violation = point.violation
        _copy(point.w, progress.w)
        _copy(point.a, progress.a)
    if point.primal < state.lowest:
        state.lowest = point.primal
        _copy(point.w, progress.lowest_w)
    if dual > state.highest:
        state.highest = dual
        _copy(point.a, progress.highest_a)
    return bool(state.status == RUNNING)


@subroutine
def _copy(source: Floats, target: Floats) -> None:
    for j in range(len(source)):  # Assigning to a slice takes seconds to compile.
        target[j] = source[j]
