"""A linear problem, and the measure of how well weights and multipliers solve it.

    primal   penalty(w) + loss(Xw)
    dual     (the loss's dual terms) − ½‖Xᵀa‖²      for the penalty ½‖w‖²
             (the loss's dual terms), ‖Xᵀa‖∞ ≤ 1    for the penalty ‖w‖₁

Their difference is a sum of terms, none negative, one for each KKT condition: the penalty's term
is 0 when Xᵀa is a subgradient of the penalty at w, and a row's term is 0 when −aᵢ is a subgradient
of its loss. Summing these terms gives the gap without cancellation.
"""

import math
from typing import NamedTuple

import numpy as np

from widemargin.kernels.rows import Rows
from widemargin.runtime.arrays import Floats, Written
from widemargin.runtime.loops import entry_point, helper, summed, unsigned
from widemargin.runtime.room import take, zeros
from widemargin.solvers.linear.losses import Loss
from widemargin.solvers.linear.matrices import (
    add,
    dot,
    is_dense,
    product,
    squared_distance,
    transposed_product,
)

#: The relative error of one operation in float64.
_ROUNDING = 2.0**-53


class Problem(NamedTuple):
    X: Rows
    width: int
    #: Each row's ‖x‖², and the median of those above 0.
    norms: Floats
    typical_norm: float
    loss: Loss
    l1: bool


#: To a loop, arrays that may be written are another type. One type builds each helper only once.
Posed = Written[Problem]


class Point(NamedTuple):
    """Weights w and multipliers a, with the objective and the gap computed from the data."""

    w: Floats
    a: Floats
    slack: Floats
    #: Xᵀa, the weights that the multipliers stand for.
    dual_w: Floats
    penalty: float
    primal: float
    gap: float
    violation: float


@helper
def point_at(problem: Problem, w: Floats, a: Floats, room: Floats) -> tuple[Point, Floats]:
    """Return the point that holds these arrays, measured."""
    slack, room = take(room, problem.loss.slack_size())
    dual_w, room = take(room, len(w))
    return measure(problem, Point(w, a, slack, dual_w, 0.0, 0.0, 0.0, 0.0), room), room


@helper
def measure(problem: Problem, point: Point, room: Floats) -> Point:
    """Bring a point up to date with its weights and its multipliers, which must be feasible."""
    w, a, slack, dual_w = point.w, point.a, point.slack, point.dual_w
    scores, _ = take(room, len(a))
    product(problem.X, problem.width, w, scores)
    problem.loss.slack_at(scores, slack)
    transposed_product(problem.X, problem.width, a, dual_w)
    penalty, penalty_gap, feasible = _penalty_terms(w, dual_w, a, 0.0, problem.l1, room)
    loss, loss_gap = problem.loss.terms(slack, feasible)
    primal, gap = penalty + loss, penalty_gap + loss_gap
    violation = _violation(primal, gap, problem.loss.squared and not problem.l1)
    return Point(w, a, slack, dual_w, penalty, primal, gap, violation)


@helper
def _penalty_terms(
    w: Floats, dual_w: Floats, a: Floats, error: float, l1: bool, room: Floats
) -> tuple[float, float, Floats]:
    """Return the penalty, its part of the gap if `dual_w` has that error, and a made feasible."""
    if not l1:
        return dot(w, w) / 2, (math.sqrt(squared_distance(w, dual_w)) + error) ** 2 / 2, a
    largest, penalty, gap = 1.0, 0.0, 0.0
    for value in dual_w:
        largest = max(largest, abs(value) + error)
    for j in range(len(w)):
        penalty += abs(w[j])
        gap += abs(w[j]) - (dual_w[j] * w[j] - error * abs(w[j])) / largest
    feasible, _ = zeros(room, len(a))
    add(feasible, 1 / largest, a)
    return penalty, gap, feasible


@helper
def _violation(primal: float, gap: float, is_smooth: bool) -> float:
    """Return the gap as a share of the primal, or the root of that share if the primal is smooth.

    A smooth objective's gap is quadratic in the KKT violations, where the others' is linear.
    """
    if not primal + gap < np.inf:
        return np.inf
    share = max(gap, 0.0) / primal if primal > 0 else 0.0
    return math.sqrt(share) if is_smooth else share


@entry_point
def verify(
    problem: Posed, w: Written[Floats], a: Written[Floats], room: Written[Floats]
) -> tuple[float, float, float]:
    """Return the primal, and the gap and the violation with all that rounding could hide."""
    X, k, dual_error = problem.X, problem.loss.n_scores, 0.0
    point, room = point_at(problem, w, a, room)
    sizes, room = zeros(room, problem.width)
    errors, room = take(room, len(problem.norms))
    for m in range(k):
        for j in range(problem.width):
            sizes[j] = max(sizes[j], abs(w[m * problem.width + j]))
    # A sum is off by a few roundings of its terms' sizes. For a score, so are the intercept that is
    # returned, and an end of the interval that it is near.
    for i in range(len(errors)):
        start, size = X.starts[i], 0.0
        for j in range(X.starts[i + 1] - start):
            column = j if is_dense(X) else X.features[unsigned(start + j)]
            size = summed(size, abs(X.values[unsigned(start + j)]) * sizes[unsigned(column)])
        errors[i] = 4 * _ROUNDING * size
        for m in range(k):
            dual_error += _ROUNDING * abs(a[i * k + m]) * math.sqrt(problem.norms[i])
    _, gap, feasible = _penalty_terms(w, point.dual_w, a, dual_error, problem.l1, room)
    gap += problem.loss.largest_gap(point.slack, feasible, errors)
    is_smooth = problem.loss.squared and not problem.l1
    if not is_smooth:  # Then a term of the gap is a difference.
        gap += 4 * _ROUNDING * point.primal
    return point.primal, gap, _violation(point.primal, gap, is_smooth)


@entry_point
def implied(problem: Posed, w: Written[Floats], a: Written[Floats], room: Written[Floats]) -> None:
    """Set `a` to a squared loss's multipliers at these weights: minus its derivatives."""
    nothing, room = zeros(room, len(a))
    slack, _ = take(room, problem.loss.slack_size())
    product(problem.X, problem.width, w, a)
    problem.loss.slack_at(a, slack)
    problem.loss.prox(nothing, slack, nothing, a)
