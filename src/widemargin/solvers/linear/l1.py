"""The penalty ‖w‖₁ on a squared loss: the proximal Newton method, on a working set of columns."""

from collections.abc import Iterator

import numpy as np

from widemargin.kernels.rows import rows_of
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.threads import stop_if_abandoned
from widemargin.solvers.linear.loops import interval_sweep, lasso_sweeps
from widemargin.solvers.linear.matrices import (
    batches,
    gram,
    row_lengths,
    scaled_rows,
    squares,
    transposed,
)
from widemargin.solvers.linear.problem import Point, Problem
from widemargin.solvers.linear.steps import (
    LARGEST_FACTOR,
    MOST_STEPS,
    affordable_steps,
    inverse,
    step_length,
)

_FEWEST_NEW_COLUMNS = 32
#: Once ‖Xᵀa‖∞ is within _NEAR times the penalty's strength, the strength falls by _DECAY.
_NEAR, _DECAY = 2.0, 0.2
#: A step's model is solved until this share of its violations is left.
_ACCURACY = 0.05
_SWEEPS = 30
_ROUNDS = 4
#: This share of a column's full curvature keeps the model definite when columns repeat.
_DAMPING = 1e-12


def iterates(problem: Problem) -> Iterator[Point]:
    """Continuation: follow the optimum of loss + strength·‖w‖₁ as the strength falls to 1."""
    point = problem.origin()
    point, slack = problem.measure(point.w, problem.implied(point.slack)), point.slack
    full_curvature = np.maximum(squares(problem.X).T @ (2 * problem.loss.costs), 1e-100)
    strength = np.inf
    while True:
        steepest = np.abs(point.dual_w).max()
        if steepest <= _NEAR * strength:
            strength = max(1.0, _DECAY * min(strength, steepest))
        point, slack = _step(problem, point, slack, strength, full_curvature)
        yield point


def _step(
    problem: Problem, point: Point, slack: Floats, strength: float, full_curvature: Floats
) -> tuple[Point, Floats]:
    """Step on loss/strength + ‖w‖₁. The slack is updated, because recomputing it adds rounding."""
    columns = _working_set(point.w, -point.dual_w / strength, full_curvature)
    w, gradient = point.w[columns], -point.dual_w[columns] / strength
    B, s = problem.loss.hessian(problem.X, point.a, np.zeros_like(point.a))
    A = scaled_rows(B[:, columns], np.sqrt(s / strength))
    damping = _DAMPING / strength * full_curvature[columns]
    direction = np.zeros_like(point.w)
    direction[columns] = move = _minimise_model(A, damping, gradient, w) - w
    shift = problem.scores(direction)

    def slope(t: float) -> float:
        """Return the derivative: from the right at 0 and the left at 1, where |w| has corners."""
        signs = np.sign(w + min(max(t, 1e-100), 1 - 1e-12) * move)
        change = problem.implied(slack - t * shift) - point.a
        return float((signs + gradient) @ move - change @ shift / strength)

    length = step_length(slope, slope(0.0), longest=1)
    moved = slack - length * shift
    return problem.measure(point.w + length * direction, problem.implied(moved)), moved


def _violations(w: Floats, gradient: Floats) -> Floats:
    """Return how far each entry of minus the gradient is from a subgradient of |w|."""
    return np.where(w == 0, np.maximum(np.abs(gradient) - 1, 0), np.abs(gradient + np.sign(w)))


def _working_set(w: Floats, gradient: Floats, curvature: Floats) -> Indices:
    """Return the columns in use, and those of the others that violate KKT most."""
    scores = _violations(w, gradient) / np.sqrt(curvature)
    used = np.flatnonzero(w)
    new = np.flatnonzero((w == 0) & (scores > 0))
    new = new[np.argsort(-scores[new])[: max(len(used) // 2, _FEWEST_NEW_COLUMNS)]]
    return np.sort(np.concatenate([used, new]))


def _minimise_model(A: Matrix, damping: Floats, gradient: Floats, w: Floats) -> Floats:
    """Minimise ‖w + d‖₁ + gradient·d + ½‖Ad‖², and return w + d."""
    enough = _ACCURACY * float(np.linalg.norm(_violations(w, gradient)))
    too_large = len(w) > LARGEST_FACTOR
    if sweeps := MOST_STEPS if too_large else affordable_steps(A):
        w, gradient = _by_columns(A, damping, gradient, w, sweeps, enough)
        if too_large or np.linalg.norm(_violations(w, gradient)) <= enough:
            return w
    hessian = gram(A, np.ones(A.shape[0])) + np.diag(damping)
    return _by_hessian(hessian, gradient, w, enough / 5)  # Accuracy is cheap once this is paid for.


def _by_columns(
    A: Matrix, damping: Floats, gradient: Floats, w: Floats, sweeps: int, enough: float
) -> tuple[Floats, Floats]:
    """Coordinate descent: the model is the dual of an interval loss on Aᵀ, with w for a."""
    At, w, Ad = transposed(A), w.copy(), np.zeros(A.shape[0])
    rows, work = rows_of(At), row_lengths(At) + 20
    rho = squares(At) @ np.ones(A.shape[0]) + damping
    ends = np.stack([-gradient - 1, -gradient + 1])
    ridge, bound = np.zeros(len(w)), np.full(len(w), np.inf)
    random = np.random.default_rng(0)
    for sweep in range(1, sweeps + 1):
        order = random.permutation(len(w))
        for batch in batches(work[order]):
            interval_sweep(rows, order[batch], rho, ends, ridge, bound, w, Ad)
        if sweep % 5 == 0 and np.linalg.norm(_violations(w, gradient + At @ Ad)) <= enough:
            break
    return w, gradient + At @ Ad


def _by_hessian(hessian: Floats, gradient: Floats, w: Floats, enough: float) -> Floats:
    """Alternate sweeps, which find the weights' signs, with direct solves for their sizes."""
    w, gradient = w.copy(), gradient.copy()
    for _ in range(_ROUNDS):
        stop_if_abandoned()
        lasso_sweeps(hessian, gradient, w, _SWEEPS)
        used = np.flatnonzero(w)
        if len(used):
            before = w.copy()
            w[used] = _keeping_signs(hessian[np.ix_(used, used)], gradient[used], w[used])
            gradient += hessian @ (w - before)
        if np.linalg.norm(_violations(w, gradient)) <= enough:
            break
    return w


def _keeping_signs(hessian: Floats, gradient: Floats, w: Floats) -> Floats:
    """Return the minimum with these signs, fixing at zero each weight that reaches it."""
    solve = inverse(hessian)
    move = -solve(gradient + np.sign(w))
    # Fixing weights takes downdatesᵀ·downdates from the inverse Hessian.
    downdates = np.empty_like(hessian)
    for count in range(len(w)):
        stop_if_abandoned()
        reach = np.divide(-w, move, out=np.full(len(w), np.inf), where=w * move < 0)
        first = int(reach.argmin())
        if reach[first] >= 1:
            return w + move
        w = w + reach[first] * move
        w[first] = 0.0
        column = solve(np.eye(1, len(w), first)[0]) - downdates[:count, first] @ downdates[:count]
        if not column[first] > 0:
            break
        downdates[count] = column / np.sqrt(column[first])
        move = (1 - reach[first]) * (move - move[first] / column[first] * column)
        move[w == 0] = 0.0
    return w
