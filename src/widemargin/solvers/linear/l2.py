"""The penalty ½‖w‖²: coordinate descent on the dual while it is quick, then Newton's method."""

from collections import deque
from collections.abc import Generator, Iterator

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.solvers.linear.matrices import batches, row_arrays, row_lengths, squares
from widemargin.solvers.linear.problem import Point, Problem
from widemargin.solvers.linear.steps import NewtonSystem, step_length

#: The first rounds are single sweeps, because most rows drop out after them.
_FIRST_SWEEPS = (1, 1)
#: The work of a full round of coordinate descent, in passes over all rows.
_ROUND_PASSES = 4
#: Newton's method starts where no row is stiffer than about this many times the penalty.
_FIRST_STIFFNESS = 300
#: Each move of the anchor leaves this share of the smoothing.
_SHARPENING = 0.3
#: The anchor moves once ‖gradient‖² is within this multiple of inertia·‖a − anchor‖².
_SETTLED = 30


def iterates(problem: Problem, random: np.random.Generator) -> Iterator[Point]:
    norms = squares(problem.X) @ np.ones(problem.X.shape[1])
    point = yield from _descend(problem, norms, random)
    yield from _newton(problem, norms, point)


def _descend(
    problem: Problem, norms: Floats, random: np.random.Generator
) -> Generator[Point, None, Point]:
    """Rounds of sweeps, each over the rows that were free or in breach when it began."""
    loss, rows = problem.loss, row_arrays(problem.X)
    work = (row_lengths(problem.X) + 20) * np.prod(loss.shape)
    # A row of zeros needs some inertia, and more than ‖x‖² only shortens a step.
    inertia = np.maximum(norms, 1e-8 / loss.costs)
    point, sweeps = problem.origin(), iter(_FIRST_SWEEPS)
    # Corners make Newton's method dear on large systems, so there the gap gets longer to halve.
    grace = 0 if loss.squared else min(min(point.a.size, point.w.size) // 500, 8)
    gaps: deque[float] = deque(maxlen=2 + grace)
    while True:
        moved = loss.step(point.a, point.slack, inertia) != point.a
        active = np.flatnonzero(loss.free(point.a) | moved.reshape(len(norms), -1).any(axis=1))
        a, w = point.a.copy(), point.pull.copy()
        few = next(sweeps, None)
        for _ in range(few or _ROUND_PASSES * min(len(norms) // max(len(active), 1), 8)):
            order = random.permutation(active)
            for batch in batches(work[order]):
                loss.sweep(rows, order[batch], inertia, a, w)
        point = problem.measure(w, a)
        yield point
        gaps.append(point.gap)
        if not few and len(gaps) == gaps.maxlen and not gaps[-1] < gaps[0] / 2:
            return point


def _newton(problem: Problem, norms: Floats, point: Point) -> Iterator[Point]:
    """The augmented Lagrangian method, with Newton's method inside.

    Charging the multipliers ½·inertia·‖a − anchor‖² rounds off the corners of the loss. The primal
    is then piecewise quadratic with gradient w − Xᵀ·loss.step(anchor, slack, inertia), and Newton's
    method minimises it. The anchor then moves to those multipliers, and the inertia falls. Being
    smooth already, a squared loss ends with no inertia at all.
    """
    loss, system = problem.loss, NewtonSystem()
    smoothing = float(np.mean(loss.costs * norms)) / _FIRST_STIFFNESS
    sharpest = 0.0
    if not loss.squared:  # Round the corners over the distance that a typical row is out by.
        typical = min(point.primal, problem.origin().primal) / loss.costs.sum()
        smoothing, sharpest = max(smoothing, typical), 1e-10 * typical
    while True:
        if loss.squared and smoothing < 0.5:  # The inertia is below the loss's own ridge.
            smoothing = 0.0
        inertia = smoothing / loss.costs
        # The slack is carried along, not recomputed: 1/inertia would magnify its rounding errors.
        anchor, slack = point.a, point.slack
        point = problem.measure(point.w, loss.step(anchor, slack, inertia))
        while True:
            point, slack, gain = _newton_step(problem, system, point, slack, anchor, inertia)
            yield point
            travel = np.sum(inertia * np.square(point.a - anchor).T)
            if np.square(point.pull - point.w).sum() <= _SETTLED * travel:
                break
            if smoothing and not gain > 1e-15 * point.primal:  # Rounding allows no better.
                break
        smoothing = max(smoothing * _SHARPENING, sharpest)


def _newton_step(
    problem: Problem,
    system: NewtonSystem,
    point: Point,
    slack: Floats,
    anchor: Floats,
    inertia: Floats,
) -> tuple[Point, Floats, float]:
    """The next point, its slack, and roughly what the rounded objective gained."""
    loss, downhill = problem.loss, point.pull - point.w
    B, stiffness = loss.curvature(problem.X, point.a, inertia)
    direction = system.solve(B, stiffness, downhill.ravel()).reshape(downhill.shape)
    shift = problem.scores(direction)
    fall, bend = float(np.vdot(downhill, direction)), float(np.vdot(direction, direction))

    def slope(t: float) -> float:
        change = loss.step(anchor, slack - t * shift, inertia) - point.a
        return t * bend - fall - float(np.vdot(change, shift))

    length = step_length(slope, -fall, longest=64)
    moved = slack - length * shift
    a = loss.step(anchor, moved, inertia)
    return problem.measure(point.w + length * direction, a), moved, length * fall
