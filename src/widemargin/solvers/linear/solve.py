"""Running the method that suits a problem, and certifying where it ended."""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Array, Floats
from widemargin.runtime.threads import stop_if_abandoned
from widemargin.solvers.certificate import Certificate, Status
from widemargin.solvers.linear import l1, l2
from widemargin.solvers.linear.problem import Problem, implied, verify
from widemargin.solvers.linear.progress import AT_LIMIT, start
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
) -> Solution:
    """Iterate until `tol`, `max_iter` or a stall, and return the best point."""
    k, is_smooth = problem.loss.n_scores, problem.loss.squared and not problem.l1
    sizes = k * problem.width, k * len(problem.norms)
    progress = start(*sizes, tol, is_smooth, max_iter, history, cancelled)
    if max_iter and problem.l1:
        l1.proximal_newton(problem, progress, LARGEST_FACTOR)
    elif max_iter:
        l2.minimise(problem, progress, seed, LARGEST_FACTOR)
    stop_if_abandoned()
    ending: Status = "iteration_limit" if progress.state["status"][0] == AT_LIMIT else "stalled"
    w, a = progress.w, progress.a
    certificate = _certificate(problem, w, a, tol, ending)
    if certificate.status != "optimal":
        # No method lowers the gap at every step, so the best of each side may do better.
        joined = _certificate(problem, progress.lowest_w, progress.highest_a, tol, ending)
        if joined.kkt_violation < certificate.kkt_violation:
            w, a, certificate = progress.lowest_w, progress.highest_a, joined
    return Solution(w, a, certificate, int(progress.state["iterations"][0]))


def _certificate(problem: Problem, w: Floats, a: Floats, tol: float, ending: Status) -> Certificate:
    primal, gap, violation = verify(problem, w, a)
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
    if problem.loss.squared:
        certificate = _certificate(problem, w, implied(problem, w), tol, ending)
        if certificate.status == "optimal":
            return certificate
    best = solve(problem, min(tol, 1e-4) / 100, 2000, cancelled)
    return _certificate(problem, w, best.a, tol, ending)
