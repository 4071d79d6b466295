"""The penalty ½‖w‖²: coordinate descent on the dual while it is quick, then Newton's method."""

from collections import deque
from collections.abc import Generator, Iterator

import numpy as np

from widemargin.kernels.rows import rows_of
from widemargin.runtime.arrays import Floats
from widemargin.solvers.linear.matrices import batches, row_lengths, squares
from widemargin.solvers.linear.problem import Point, Problem
from widemargin.solvers.linear.steps import NewtonSystem, step_length

#: The first rounds are single sweeps, because most rows drop out after them.
_FIRST_SWEEPS = (1, 1)
#: The work of a full round of coordinate descent, in passes over all rows.
_ROUND_PASSES = 4
#: Newton's method starts where a row's curvature is about this many times the penalty's.
_FIRST_CURVATURE = 300
#: Each outer iteration multiplies the smoothing by this.
_SMOOTHING_DECAY = 0.3
#: An outer iteration ends once ‖gradient‖² is within this multiple of rho·‖a − centre‖².
_INNER_TOLERANCE = 30


def iterates(problem: Problem, random: np.random.Generator) -> Iterator[Point]:
    norms = squares(problem.X) @ np.ones(problem.X.shape[1])
    point = yield from _descend(problem, norms, random)
    yield from _newton(problem, norms, point)


def _descend(
    problem: Problem, norms: Floats, random: np.random.Generator
) -> Generator[Point, None, Point]:
    """Yield a point after each round of sweeps over the rows that are free or violate KKT."""
    loss, rows = problem.loss, rows_of(problem.X)
    work = (row_lengths(problem.X) + 20) * np.prod(loss.shape)
    # A row of zeros needs a rho above 0, and more than ‖x‖² only shortens a step.
    rho = np.maximum(norms, 1e-8 / loss.costs)
    point, sweeps = problem.origin(), iter(_FIRST_SWEEPS)
    # Corners make Newton's method dear on large systems, so there the gap gets longer to halve.
    grace = 0 if loss.squared else min(min(point.a.size, point.w.size) // 500, 8)
    gaps: deque[float] = deque(maxlen=2 + grace)
    while True:
        moved = loss.prox(point.a, point.slack, rho) != point.a
        active = np.flatnonzero(loss.free(point.a) | moved.reshape(len(norms), -1).any(axis=1))
        a, w = point.a.copy(), point.dual_w.copy()
        few = next(sweeps, None)
        for _ in range(few or _ROUND_PASSES * min(len(norms) // max(len(active), 1), 8)):
            order = random.permutation(active)
            for batch in batches(work[order]):
                loss.sweep(rows, order[batch], rho, a, w)
        point = problem.measure(w, a)
        yield point
        gaps.append(point.gap)
        if not few and len(gaps) == gaps.maxlen and not gaps[-1] < gaps[0] / 2:
            return point


def _newton(problem: Problem, norms: Floats, point: Point) -> Iterator[Point]:
    """The augmented Lagrangian method, with Newton's method inside.

    A proximal term ½·rho·‖a − centre‖² in the dual smooths the corners of the loss. The
    primal is then piecewise quadratic with gradient w − Xᵀ·loss.prox(centre, slack, rho), and
    Newton's method minimises it. The centre then moves to those multipliers, and rho falls. A
    squared loss is smooth already, so it ends with rho = 0.
    """
    loss, system = problem.loss, NewtonSystem()
    smoothing = float(np.mean(loss.costs * norms)) / _FIRST_CURVATURE
    least = 0.0
    if not loss.squared:  # Round the corners over the distance that a typical row is out by.
        typical = min(point.primal, problem.origin().primal) / loss.costs.sum()
        smoothing, least = max(smoothing, typical), 1e-10 * typical
    while True:
        if loss.squared and smoothing < 0.5:  # rho is below the loss's own ridge.
            smoothing = 0.0
        rho = smoothing / loss.costs
        # The slack is carried along, not recomputed: 1/rho would magnify its rounding errors.
        centre, slack = point.a, point.slack
        point = problem.measure(point.w, loss.prox(centre, slack, rho))
        while True:
            point, slack, gain = _newton_step(problem, system, point, slack, centre, rho)
            yield point
            proximal_term = np.sum(rho * np.square(point.a - centre).T)
            if np.square(point.dual_w - point.w).sum() <= _INNER_TOLERANCE * proximal_term:
                break
            if smoothing and not gain > 1e-15 * point.primal:  # Rounding allows no better.
                break
        smoothing = max(smoothing * _SMOOTHING_DECAY, least)


def _newton_step(
    problem: Problem,
    system: NewtonSystem,
    point: Point,
    slack: Floats,
    centre: Floats,
    rho: Floats,
) -> tuple[Point, Floats, float]:
    """Return the next point, its slack, and roughly how far the smoothed objective fell."""
    loss, descent = problem.loss, point.dual_w - point.w
    B, s = loss.hessian(problem.X, point.a, rho)
    direction = system.solve(B, s, descent.ravel()).reshape(descent.shape)
    shift = problem.scores(direction)
    decrease, curvature = float(np.vdot(descent, direction)), float(np.vdot(direction, direction))

    def slope(t: float) -> float:
        change = loss.prox(centre, slack - t * shift, rho) - point.a
        return t * curvature - decrease - float(np.vdot(change, shift))

    length = step_length(slope, -decrease, longest=64)
    moved = slack - length * shift
    a = loss.prox(centre, moved, rho)
    return problem.measure(point.w + length * direction, a), moved, length * decrease
