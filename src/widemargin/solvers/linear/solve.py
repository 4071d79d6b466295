"""The loop over a method's iterates, and the rules for when it stops."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.runtime.threads import stop_if_abandoned
from widemargin.solvers.certificate import Certificate, Status
from widemargin.solvers.linear import l1, l2
from widemargin.solvers.linear.problem import Point, Problem

#: A fit has stalled after this many iterations in a row that improve on no earlier one. One that
#: does not even change the objective counts five times.
_PATIENCE = 100
#: A smaller relative change in an objective may be rounding.
_NOISE = 1e-13

Report = Callable[[int, Point], None]


class Solution(NamedTuple):
    w: Floats
    a: Floats
    certificate: Certificate
    iterations: int


def solve(
    problem: Problem, tol: float, max_iter: int, seed: int = 0, report: Report | None = None
) -> Solution:
    """Iterate until `tol`, `max_iter` or a stall, and return the best point."""
    random = np.random.default_rng(seed)
    iterates = l1.iterates(problem) if problem.l1 else l2.iterates(problem, random)
    ending: Status = "iteration_limit"
    iterations = idle = 0
    with np.errstate(all="ignore"):  # Overflow shows as an infinite violation.
        nearest = lowest = highest = last = problem.origin()
        for point in islice(iterates, max_iter if nearest.gap else 0):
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
            if _good_enough(problem, point, tol):
                return Solution(point.w, point.a, point.certificate(tol, ending), iterations)
            if idle >= _PATIENCE or point.violation == np.inf:
                ending = "stalled"
                break
        if nearest.violation > tol:
            # No method lowers the gap at every step, so join the best of each side.
            nearest = problem.measure(lowest.w, highest.a)
    return Solution(nearest.w, nearest.a, nearest.certificate(tol, ending), iterations)


def _good_enough(problem: Problem, point: Point, tol: float) -> bool:
    """Return whether to stop. This is stricter than `tol` where that leaves the weights loose.

    That is so where the objective has corners, and where a loss that no weights can lower, such as
    an outlier's, dwarfs the penalty: all that is certain is ½‖w − the best w‖² ≤ gap.
    """
    aim = tol if problem.smooth else max(tol / 100, min(tol, _NOISE))
    return point.violation <= aim and point.gap <= max(tol * point.penalty, _NOISE * point.primal)


def certify_weights(problem: Problem, w: Floats, tol: float, otherwise: Status) -> Certificate:
    """Return the certificate of weights that come without multipliers.

    Any feasible multipliers give a true bound. A squared loss implies its own, which often suffice;
    the tightest come from solving the problem.
    """
    if problem.loss.squared:
        implied = problem.implied(problem.loss.slack(problem.scores(w)))
        if (point := problem.measure(w, implied)).violation <= tol:
            return point.certificate(tol, otherwise)
    best = solve(problem, min(tol, 1e-4) / 100, max_iter=2000)
    return problem.measure(w, best.a).certificate(tol, otherwise)
