"""From a float64 gradient to the intercept and the certificate, for the solver and `certify`."""

import math
from typing import NamedTuple

from widemargin.kernels.kernel import OVERFLOW
from widemargin.runtime.arrays import (
    Floats,
)
from widemargin.runtime.loops import helper
from widemargin.solvers.certificate import Certificate, Status
from widemargin.solvers.dual.problem import Levels, Problem
from widemargin.solvers.dual.summary import Group, Summary, kkt_violation, sure_violation

#: With more, the coefficients are mostly rounding and need not sum to zero, so they bound nothing.
_MOST_CANCELLATION = 1e-5


class Units(NamedTuple):
    """What relates a problem's gradient to the model's decision values."""

    #: One of `Levels`.
    levels: int
    is_regression: bool
    #: The sum of a in the first group, and `Problem.unit`.
    total: float
    unit: float
    #: See `Points.magnitude`.
    magnitude: float

    @classmethod
    def of(cls, problem: Problem, magnitude: float) -> "Units":
        numbers = float(problem.totals[0]), float(problem.unit), magnitude
        return cls(int(problem.levels), problem.is_regression, *numbers)


class Verdict(NamedTuple):
    """The model at a point, f = scale·Σ aᵢK(xᵢ, x) + intercept, and how near it is to optimal."""

    scale: float
    intercept: float
    dual: float
    gap: float
    #: As computed, unless only the intercept or rounding takes it past `tol`.
    violation: float


@helper
def midpoint(top: float, bottom: float) -> float:
    """The middle of a level's interval, or its one finite end."""
    if top == -math.inf:
        return bottom if bottom < math.inf else 0.0
    return (top + bottom) / 2 if bottom < math.inf else top


@helper
def _least_margin(units: Units) -> float:
    """A ν-classifier whose margin ρ is smaller has in effect w = 0. ρ scales with K and weights."""
    size = min(1.0, units.magnitude * units.total)
    return 1e-9 * (size if size > 0 else 1.0)


@helper
def tolerance_unit(units: Units, first_level: float, last_level: float) -> float:
    """What to multiply `tol` by to have it in the units of the gradient."""
    if units.levels == Levels.OFFSET:  # Decision values below 1 need a finer tolerance.
        return min(1 / units.unit, units.total)
    if units.levels == Levels.MARGIN:
        return min(1.0, max((last_level - first_level) / 2, _least_margin(units)))
    # Where ν-regression finds ε = 0, its two groups merge, and their violations add up.
    return 0.5 if units.levels == Levels.TUBE else 1.0


@helper
def level_of(units: Units, group: Group) -> float:
    """The mean g of the group's free variables, or else the middle of what the others allow."""
    middle = midpoint(group.top, group.bottom)
    if not math.isfinite(group.top - group.bottom):  # With one end, stay clear of its rounding.
        middle += 4 * (midpoint(group.sure_top, group.sure_bottom) - middle)
    if units.levels == Levels.OFFSET and math.isfinite(group.sure_top):
        # Keep every row that is not at its upper bound inside, so at most ν of them are flagged.
        return group.sure_top if group.free_count else max(middle, group.sure_top)
    return group.free_sum / group.free_count if group.free_count else middle


@helper
def _cancellation(units: Units, summary: Summary, levels: tuple[float, float]) -> float:
    """The error in f of a ν-regression with ε = 0, whose rows' two variables nearly cancel."""
    error = 2.0**-51 * units.total * units.magnitude
    has_tube = levels[0] - levels[1] > 2 * (sure_violation(summary) + error)
    return error if units.levels == Levels.TUBE and not has_tube else 0.0


@helper
def levels_for_gap(
    units: Units, summary: Summary, levels: tuple[float, float]
) -> tuple[float, float]:
    """A tube narrowed by that error charges each row as much as the error could."""
    error = _cancellation(units, summary, levels)
    return levels[0] - error, levels[1] + error


@helper
def judge(
    units: Units,
    summary: Summary,
    levels: tuple[float, float],
    slackness: tuple[float, float],
    tol: float,
) -> Verdict:
    """`slackness` is what `scan.slackness` returns for `levels_for_gap`."""
    gap, breach = slackness
    cancellation = _cancellation(units, summary, levels)
    gap += 4 * units.total * cancellation  # For the narrower tube, and for the error in aᵀKa.
    if 0 < breach < 1 and not units.is_regression:
        # Dividing w and b by the least y·f makes a hard-margin classifier feasible.
        gap = summary.quadratic / 2 / ((1 - breach) * (1 - breach)) - summary.dual
    elif breach > 1e-9:  # Nothing so simple repairs a hard tube.
        gap = math.inf
    first, last = summary.first, summary.last
    too_low = max(first.sure_top - levels[0], last.sure_top - levels[1])
    too_high = max(levels[0] - first.sure_bottom, levels[1] - last.sure_bottom)
    scale, violation = units.unit, kkt_violation(summary)
    is_lost = cancellation > _MOST_CANCELLATION
    if units.levels == Levels.MARGIN:  # Report the model whose margin lies at f = ±1.
        margin, least = (levels[1] - levels[0]) / 2, _least_margin(units)
        scale = 1 / max(margin, least)
        if margin < least:  # There is no such model: its support vectors stop short of ±1.
            violation, is_lost = max(violation, 2 * (least - margin)), True
    sure = max(violation, sure_violation(summary), too_low, too_high, cancellation)
    error = math.inf if math.isnan(summary.error) else summary.error
    # The slackness has charged each row its whole error, so the primal is not charged twice.
    dual, gap = summary.dual - error, max(gap, error) + error
    dual, gap = dual * scale * scale, gap * scale * scale
    # NaN is an overflow. If `scale` caused it, the model is sound.
    if is_lost or not math.isfinite(dual):
        dual, gap = -math.inf if math.isfinite(summary.dual) else math.nan, math.inf
    intercept = scale * (levels[0] + levels[1]) / 2
    is_hidden = scale * violation <= tol < scale * sure
    return Verdict(scale, intercept, dual, gap, scale * (sure if is_hidden else violation))


@helper
def unchecked(units: Units, extremes: Floats) -> Verdict:
    """The model when there is no time for a check. It claims nothing."""
    first, last = midpoint(extremes[0], -extremes[1]), midpoint(extremes[-2], -extremes[-1])
    scale = 2 / (last - first) if units.levels == Levels.MARGIN and last > first else units.unit
    return Verdict(scale, scale * (first + last) / 2, -math.inf, math.inf, math.inf)


def certificate_of(verdict: Verdict, status: Status) -> Certificate:
    if math.isnan(verdict.dual):
        raise ValueError(OVERFLOW)
    primal = verdict.dual + verdict.gap if verdict.gap < math.inf else math.inf
    return Certificate(status, primal, verdict.dual, verdict.gap, verdict.violation)
