"""From a float64 gradient to the intercept and the certificate."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from widemargin.kernels.kernel import OVERFLOW
from widemargin.runtime.arrays import Floats
from widemargin.solvers.certificate import Certificate, Status
from widemargin.solvers.dual.owner import Tally
from widemargin.solvers.dual.problem import Levels, Problem


class Gradient(Protocol):
    def tally(self) -> Tally: ...
    def slackness(self, levels: Floats) -> tuple[float, float]: ...


class Verdict(NamedTuple):
    """The decision function is scale·Σ aᵢK(xᵢ, x) + intercept."""

    scale: float
    intercept: float
    certificate: Certificate


def kkt_violation(ends: Floats) -> float:
    """The largest g that can rise minus the smallest g that can fall, in the worst group."""
    values = ends.tolist()
    return float(max(0.0, values[0] + values[1], values[-2] + values[-1]))


def _least_margin(problem: Problem, magnitude: float) -> float:
    """A ν-classifier whose margin ρ is smaller has in effect w = 0. ρ scales with K and weights."""
    return 1e-9 * (min(1.0, magnitude * problem.totals[0]) or 1.0)


def tolerance_unit(problem: Problem, ends: Floats, magnitude: float) -> float:
    """What to multiply `tol` by: the size of the decision values, where that is below 1."""
    if problem.levels is Levels.OFFSET:
        return min(1.0, problem.totals[0])
    if problem.levels is Levels.MARGIN:
        return min(1.0, max(_margin(_midpoints(ends)), _least_margin(problem, magnitude)))
    # Where ν-regression finds ε = 0, its two groups merge, and their violations add up.
    return 0.5 if problem.levels is Levels.TUBE else 1.0


def _midpoints(ends: Floats) -> Floats:
    """The middle of each level's interval, or its one finite end."""
    top, bottom = ends[::2], -ends[1::2]
    top = np.where(np.isfinite(top), top, bottom)
    return np.nan_to_num((top + np.where(np.isfinite(bottom), bottom, top)) / 2, posinf=0.0)


def _margin(levels: Floats) -> float:
    """ρ of a ν-classifier, whose free rows have f = ±ρ."""
    return float(levels[1] - levels[0]) / 2


def levels_of(problem: Problem, tally: Tally, noise: float) -> Floats:
    """The mean g of each group's free variables, or else the middle of what the others allow."""
    if problem.levels is Levels.OFFSET and np.isfinite(tally.ends[0]):
        # Keep every row that is not at its upper bound inside, so at most ν of them are flagged.
        lowest = tally.ends[0] if tally.free_count[0] else _midpoints(tally.ends)[0]
        return np.array([max(lowest, tally.ends[0]) + noise])
    if tally.free_count.all():
        return tally.free_sum / tally.free_count
    means = tally.free_sum / np.maximum(tally.free_count, 1)
    return np.where(tally.free_count > 0, means, _midpoints(tally.ends))


def judge(
    problem: Problem,
    gradient: Gradient,
    tally: Tally,
    levels: Floats,
    tol: float,
    ending: Status,
    magnitude: float = 1.0,
) -> Verdict:
    """Certify a point. `ending` is its status if the KKT violation is not within `tol`."""
    if not math.isfinite(tally.dual):
        raise ValueError(OVERFLOW)
    gap, breach = gradient.slackness(levels)
    if 0 < breach < 1 and problem.n_rows == len(problem.p):
        # Dividing w and b by the least y·f makes a hard-margin classifier feasible.
        gap = tally.quadratic / 2 / (1 - breach) ** 2 - tally.dual
    elif breach > 1e-9:  # Nothing so simple repairs a hard tube.
        gap = math.inf
    scale, violation = 1.0, kkt_violation(tally.ends)
    if problem.levels is Levels.MARGIN:  # Report the model whose margin lies at f = ±1.
        margin, least = _margin(levels), _least_margin(problem, magnitude)
        scale = 1 / max(margin, least)
        if margin < least:  # There is no such model: its support vectors stop short of ±1.
            violation = max(violation, 2 * (least - margin))
    dual, gap, violation = tally.dual * scale**2, max(gap, 0.0) * scale**2, violation * scale
    status = "optimal" if violation <= tol else ending
    certificate = Certificate(status, dual + gap, dual, gap, violation)
    return Verdict(scale, scale * float(levels.sum()) / len(levels), certificate)
