"""Running the method that suits a problem, and certifying where it ended."""

from typing import NamedTuple

import numpy as np

from widemargin.runtime import simd
from widemargin.runtime.arrays import Array, Floats
from widemargin.runtime.threads import stop_if_abandoned
from widemargin.solvers.certificate import Certificate, Status
from widemargin.solvers.linear import l1, l2
from widemargin.solvers.linear.problem import Problem, implied, verify
from widemargin.solvers.linear.progress import AT_LIMIT, RUNNING, State, start
from widemargin.solvers.linear.steps import LARGEST_FACTOR

NO_HISTORY = np.empty((0, 3))


class Solution(NamedTuple):
    w: Floats
    a: Floats
    certificate: Certificate
    iterations: int


def solve(
    problem: Problem,
    tol: float,
    max_iter: int,
    cancelled: Array,
    seed: int = 0,
    history: Floats = NO_HISTORY,
    warm: Solution | None = None,
) -> Solution:
    """Iterate until `tol`, `max_iter` or a stall, and return the best point.

    With the penalty ½‖w‖², it can start from a `warm` solution whose multipliers are feasible.
    """
    k, is_smooth = problem.loss.n_scores, problem.loss.squared and not problem.l1
    sizes = k * problem.width, k * len(problem.norms)
    room, state = _room(problem), State(AT_LIMIT)
    while True:
        progress = start(*sizes, tol, is_smooth, max_iter, history, cancelled)
        try:
            if max_iter and problem.l1:
                state = l1.proximal_newton(problem, progress, State(RUNNING), LARGEST_FACTOR, room)
            elif max_iter:
                first = (warm or progress).w, (warm or progress).a
                state = l2.minimise(problem, progress, seed, LARGEST_FACTOR, room, first)
            break
        except BufferError:  # A joint Hessian grows with the classes that contend for each row.
            room = simd.aligned_empty((4 * len(room),), np.float64)
    stop_if_abandoned()
    ending: Status = "iteration_limit" if state.status == AT_LIMIT else "stalled"
    w, a = progress.w, progress.a
    certificate = _certificate(problem, w, a, tol, ending, room)
    if certificate.status != "optimal":
        # No method lowers the gap at every step, so the best of each side may do better.
        joined = _certificate(problem, progress.lowest_w, progress.highest_a, tol, ending, room)
        if joined.kkt_violation < certificate.kkt_violation:
            w, a, certificate = progress.lowest_w, progress.highest_a, joined
    return Solution(w, a, certificate, state.iterations)


def _room(problem: Problem) -> Floats:
    """Return memory for the vectors, the Hessian's rows in each form, and three dense matrices."""
    X, k = problem.X, problem.loss.n_scores
    vectors = 20 * k * (len(X.starts) + problem.width + 20)
    entries = len(X.values) + (len(X.features) // 2 if k == 1 else 2 * min(k, 4) * len(X.values))
    side = min(k * problem.width, LARGEST_FACTOR)
    count = vectors + (2 + problem.l1) * entries + side * (3 * side + 256)
    room: Floats = simd.aligned_empty((count,), np.float64)
    return room


def _certificate(
    problem: Problem, w: Floats, a: Floats, tol: float, ending: Status, room: Floats
) -> Certificate:
    primal, gap, violation = verify(problem, w, a, room)
    gap = gap if violation < np.inf else np.inf
    status = "optimal" if violation <= tol else ending
    return Certificate(status, primal, primal - gap if gap < np.inf else -np.inf, gap, violation)


def certify_weights(
    problem: Problem, w: Floats, tol: float, ending: Status, cancelled: Array
) -> Certificate:
    """Return the certificate of weights that come without multipliers.

    Any feasible multipliers give a true bound. A squared loss implies its own, which often suffice;
    the tightest come from solving the problem.
    """
    room = _room(problem)
    if problem.loss.squared:
        implied(problem, w, a := np.empty(len(problem.norms)), room)
        certificate = _certificate(problem, w, a, tol, ending, room)
        if certificate.status == "optimal":
            return certificate
    best = solve(problem, min(tol, 1e-4) / 100, 2000, cancelled)
    return _certificate(problem, w, best.a, tol, ending, room)
