"""From a float64 gradient to the intercept and the certificate."""

import math
from typing import NamedTuple

import numpy as np

from widemargin.kernels.kernel import OVERFLOW
from widemargin.runtime.arrays import Floats
from widemargin.solvers.certificate import Certificate, Status
from widemargin.solvers.dual.gradient import Gradient, Summary, kkt_violation
from widemargin.solvers.dual.owner import Owner
from widemargin.solvers.dual.precision import rounding
from widemargin.solvers.dual.problem import Levels, Problem


class Solution(NamedTuple):
    """The decision function is scale·Σ aᵢK(xᵢ, x) + intercept."""

    a: Floats
    scale: float
    intercept: float
    certificate: Certificate
    steps: int


def conclude(
    problem: Problem,
    owner: Owner,
    summary: Summary,
    a: Floats,
    steps: int,
    tol: float,
    ending: Status,
) -> Solution:
    """The solution at `a`, where the owner's last check gave `summary`."""
    # Prediction adds the same terms in another order; this bounds the difference.
    noise = rounding(np.float64, owner.magnitude, 16 * float(np.abs(a).sum()))
    levels = levels_of(problem, summary, noise)
    scale, certificate = judge(problem, owner, summary, levels, tol, ending, owner.magnitude)
    return Solution(a, scale, scale * float(levels.sum()) / len(levels), certificate, steps)


def _least_margin(problem: Problem, magnitude: float) -> float:
    """A ν-classifier whose margin ρ is smaller has in effect w = 0. ρ scales with K and weights."""
    return 1e-9 * (min(1.0, magnitude * problem.totals[0]) or 1.0)


def tolerance_unit(problem: Problem, extremes: Floats, magnitude: float) -> float:
    """What to multiply `tol` by: the size of the decision values, where that is below 1."""
    if problem.levels is Levels.OFFSET:
        return min(1.0, problem.totals[0])
    if problem.levels is Levels.MARGIN:
        return min(1.0, max(_margin(_midpoints(extremes)), _least_margin(problem, magnitude)))
    # Where ν-regression finds ε = 0, its two groups merge, and their violations add up.
    return 0.5 if problem.levels is Levels.TUBE else 1.0


def _midpoints(extremes: Floats) -> Floats:
    """The middle of each level's interval, or its one finite end."""
    top, bottom = extremes[::2], -extremes[1::2]
    top = np.where(np.isfinite(top), top, bottom)
    return np.nan_to_num((top + np.where(np.isfinite(bottom), bottom, top)) / 2, posinf=0.0)


def _margin(levels: Floats) -> float:
    """ρ of a ν-classifier, whose free rows have f = ±ρ."""
    return float(levels[1] - levels[0]) / 2


def levels_of(problem: Problem, summary: Summary, noise: float) -> Floats:
    """The mean g of each group's free variables, or else the middle of what the others allow."""
    if problem.levels is Levels.OFFSET and np.isfinite(summary.extremes[0]):
        # Keep every row that is not at its upper bound inside, so at most ν of them are flagged.
        lowest = summary.extremes[0] if summary.free_count[0] else _midpoints(summary.extremes)[0]
        return np.array([max(lowest, summary.extremes[0]) + noise])
    if summary.free_count.all():
        return summary.free_sum / summary.free_count
    means = summary.free_sum / np.maximum(summary.free_count, 1)
    return np.where(summary.free_count > 0, means, _midpoints(summary.extremes))


def judge(
    problem: Problem,
    gradient: Gradient | Owner,
    summary: Summary,
    levels: Floats,
    tol: float,
    ending: Status,
    magnitude: float = 1.0,
) -> tuple[float, Certificate]:
    """A point's scale and certificate. `ending` is its status unless it is within `tol`."""
    if not math.isfinite(summary.dual):
        raise ValueError(OVERFLOW)
    gap, breach = gradient.slackness(levels)
    if 0 < breach < 1 and not problem.is_regression:
        # Dividing w and b by the least y·f makes a hard-margin classifier feasible.
        gap = summary.quadratic / 2 / (1 - breach) ** 2 - summary.dual
    elif breach > 1e-9:  # Nothing so simple repairs a hard tube.
        gap = math.inf
    scale, violation = 1.0, kkt_violation(summary.extremes)
    if problem.levels is Levels.MARGIN:  # Report the model whose margin lies at f = ±1.
        margin, least = _margin(levels), _least_margin(problem, magnitude)
        scale = 1 / max(margin, least)
        if margin < least:  # There is no such model: its support vectors stop short of ±1.
            violation = max(violation, 2 * (least - margin))
    dual, gap, violation = summary.dual * scale**2, max(gap, 0.0) * scale**2, violation * scale
    status = "optimal" if violation <= tol else ending
    return scale, Certificate(status, dual + gap, dual, gap, violation)
