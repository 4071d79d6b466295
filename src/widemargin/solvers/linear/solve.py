"""Running a method to its end, and saying how it ended."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.runtime.threads import stop_if_abandoned
from widemargin.solvers.certificate import Certificate, Status
from widemargin.solvers.linear import l1, l2
from widemargin.solvers.linear.problem import Point, Problem

#: A fit has stalled after this many iterations in a row that set no record. One that does not even
#: change the objective counts five times.
_PATIENCE = 100
#: A smaller relative change in an objective may be rounding.
_NOISE = 1e-13
#: Where the objective has corners, a small gap pins the weights less well, so aim this far inside.
_SPARE = 0.01

Report = Callable[[int, Point], None]


class Solution(NamedTuple):
    w: Floats
    certificate: Certificate
    iterations: int


def solve(
    problem: Problem,
    tol: float,
    max_iter: int,
    seed: int,
    report: Report | None,
) -> Solution:
    point, ending, iterations = _run(problem, tol, max_iter, seed, report)
    return Solution(point.w, point.certificate(tol, ending), iterations)


def _run(
    problem: Problem, tol: float, max_iter: int, seed: int = 0, report: Report | None = None
) -> tuple[Point, Status, int]:
    """The best point, its status should it not be within `tol`, and the number of iterations."""
    aim = tol if problem.smooth else max(_SPARE * tol, min(tol, 1e-14))
    random = np.random.default_rng(seed)
    iterates = l1.iterates(problem) if problem.l1 else l2.iterates(problem, random)
    ending: Status = "iteration_limit"
    iterations = idle = 0
    with np.errstate(all="ignore"):  # Overflow shows as an infinite violation.
        nearest = lowest = highest = last = problem.origin()
        for point in islice(iterates, max_iter if nearest.violation > aim else 0):
            stop_if_abandoned()
            iterations += 1
            if report:
                report(iterations, point)
            if (
                point.violation < 0.9 * nearest.violation
                or point.primal < (1 - _NOISE) * lowest.primal
                or point.dual > (1 + _NOISE) * highest.dual
            ):
                idle = 0
            else:
                idle += 1 if abs(point.primal - last.primal) > _NOISE * point.primal else 5
            last = point
            nearest = min(nearest, point, key=lambda p: p.violation)
            lowest = min(lowest, point, key=lambda p: p.primal) if iterations > 1 else point
            highest = max(highest, point, key=lambda p: p.dual)
            if point.violation <= aim or idle >= _PATIENCE or point.violation == np.inf:
                ending = "stalled"
                break
        if nearest.violation > tol:
            # No method lowers the gap at every step, so join the best of each side.
            nearest = problem.measure(lowest.w, highest.a)
    return nearest, ending, iterations


def judge(problem: Problem, w: Floats, tol: float, otherwise: Status) -> Certificate:
    """The certificate of weights that come without multipliers.

    Any allowed multipliers give a true bound. A squared loss implies its own, which often suffice;
    the tightest come from solving the problem.
    """
    if problem.loss.squared:
        implied = problem.implied(problem.loss.slack(problem.scores(w)))
        if (point := problem.measure(w, implied)).violation <= tol:
            return point.certificate(tol, otherwise)
    best, _, _ = _run(problem, min(tol, 1e-4) / 100, max_iter=2000)
    return problem.measure(w, best.a).certificate(tol, otherwise)
