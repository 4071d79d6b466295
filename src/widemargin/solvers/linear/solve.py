"""Running the method that suits a problem, and certifying where it ended."""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.runtime.room import borrowed
from widemargin.solvers.certificate import Certificate, Status
from widemargin.solvers.linear import l1, l2
from widemargin.solvers.linear.problem import Problem, implied, verify
from widemargin.solvers.linear.progress import AT_LIMIT, RUNNING, Progress, State, Watch, start
from widemargin.solvers.linear.steps import LARGEST_FACTOR


class Solution(NamedTuple):
    w: Floats
    a: Floats
    certificate: Certificate
    iterations: int


def solve(
    problem: Problem,
    tol: float,
    max_iter: int,
    seed: int = 0,
    watch: Watch | None = None,
    warm: Solution | None = None,
) -> Solution:
    """Iterate until `tol`, `max_iter` or a stall, and return the best point.

    With the penalty ½‖w‖², it can start from a `warm` solution whose multipliers are feasible.
    """
    count = _room_needed(problem)
    while True:
        try:
            with borrowed(count) as room:
                return _solve(problem, start(problem, tol, max_iter, watch), seed, warm, room)
        except BufferError:  # A joint Hessian grows with the classes that contend for each row.
            count *= 4


def _solve(
    problem: Problem, progress: Progress, seed: int, warm: Solution | None, room: Floats
) -> Solution:
    state, tol = State(AT_LIMIT), progress.tol
    if progress.max_iter and problem.l1:
        state = l1.proximal_newton(problem, progress, State(RUNNING), LARGEST_FACTOR, room)
    elif progress.max_iter:
        first = (warm or progress).w, (warm or progress).a
        state = l2.minimise(problem, progress, seed, LARGEST_FACTOR, room, first)
    ending: Status = "iteration_limit" if state.status == AT_LIMIT else "stalled"
    w, a = progress.w, progress.a
    certificate = _certificate(problem, w, a, tol, ending, room)
    if certificate.status != "optimal":
        # No method lowers the gap at every step, so the best of each side may do better.
        joined = _certificate(problem, progress.lowest_w, progress.highest_a, tol, ending, room)
        if joined.kkt_violation < certificate.kkt_violation:
            w, a, certificate = progress.lowest_w, progress.highest_a, joined
    return Solution(w, a, certificate, state.iterations)


def _room_needed(problem: Problem) -> int:
    """Return floats for the vectors, the Hessian's rows in each form, and three dense matrices."""
    X, k = problem.X, problem.loss.n_scores
    vectors = 20 * k * (len(X.starts) + problem.width + 20)
    entries = len(X.values) + (len(X.features) // 2 if k == 1 else 2 * min(k, 4) * len(X.values))
    side = min(k * problem.width, LARGEST_FACTOR)
    return int(vectors + (2 + problem.l1) * entries + side * (3 * side + 256))


def _certificate(
    problem: Problem, w: Floats, a: Floats, tol: float, ending: Status, room: Floats
) -> Certificate:
    primal, gap, violation = verify(problem, w, a, room)
    gap = gap if violation < np.inf else np.inf
    status = "optimal" if violation <= tol else ending
    return Certificate(status, primal, primal - gap if gap < np.inf else -np.inf, gap, violation)


def certify_weights(problem: Problem, w: Floats, tol: float, ending: Status) -> Certificate:
    """Return the certificate of weights that come without multipliers.

    Any feasible multipliers give a true bound. A squared loss implies its own, which often suffice;
    the tightest come from solving the problem.
    """
    room = np.empty(_room_needed(problem))
    if problem.loss.squared:
        implied(problem, w, a := np.empty(len(problem.norms)), room)
        certificate = _certificate(problem, w, a, tol, ending, room)
        if certificate.status == "optimal":
            return certificate
    best = solve(problem, min(tol, 1e-4) / 100, 2000)
    return _certificate(problem, w, best.a, tol, ending, room)
