"""A proof of global optimality by interval arithmetic, for functions such as exp and sin.

The feasible set's box is halved until each piece is infeasible, worse than the best candidate,
or so near a best candidate that the derivatives of L decide.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import sympy as sp
from mpmath import iv

from widemargin.lagrange.arithmetic import evaluate, value
from widemargin.lagrange.limits import attempt
from widemargin.lagrange.problem import Condition, Problem, bounds, domain_of
from widemargin.lagrange.solving.algebra import is_empty
from widemargin.lagrange.solving.candidates import CriticalPoint

_MOST_PIECES = 5000

Box = dict[sp.Symbol, Any]


def by_intervals(problem: Problem, optima: Sequence[CriticalPoint]) -> str | None:
    limits = _bounding_box(problem, optima[0])
    if limits is None or any(best.multipliers is None for best in optima):
        return None
    target = _enclosure(optima[0].value).b
    lagrangians = [_Lagrangian(problem, best, limits) for best in optima]
    pieces = [{x: _hull(*map(_enclosure, ends)) for x, ends in limits.items()}]
    for _ in range(_MOST_PIECES):
        box = pieces.pop()
        if not (
            _is_infeasible(problem, box)
            or _range(problem.objective, box).a >= target
            or any(L.lower_bound(box) >= target or L.is_least_at_centre(box) for L in lagrangians)
        ):
            x = max(box, key=lambda x: box[x].delta.b)
            middle = box[x].mid.a
            if middle in (box[x].a, box[x].b):
                return None
            pieces += [box | {x: _hull(end, middle)} for end in (box[x].a, box[x].b)]
        if not pieces:
            return "interval arithmetic rules out every better point"
    return None


class _Lagrangian:
    """L at a candidate's multipliers, without the terms of simple bounds. L ≤ f where feasible."""

    def __init__(self, problem: Problem, best: CriticalPoint, limits: dict[sp.Symbol, Any]) -> None:
        self.centre = {x: _enclosure(v) for x, v in best.point.items()}
        self.weights: Box = {}
        self.inward: dict[sp.Symbol, int] = {}  # for variables at a binding bound
        self.function = problem.objective
        for (m, w), c in zip((best.multipliers or {}).items(), problem.constraints, strict=True):
            if w != 0 and (bound := bounds([c])):
                ((x, (low, _)),) = bound.items()
                self.inward[x] = 1 if low.is_finite else -1
            elif w != 0:
                self.function += m * c.function
                self.weights[m] = _enclosure(w)
        self.slopes = {x: self.function.diff(x) for x in limits}
        free = [x for x in limits if x not in self.inward]
        self.hessian = [[self.slopes[x].diff(y) for y in free] for x in free]
        self.edges = [c.function for c in (*problem.domain, *domain_of([self.function]))]

    def _is_smooth(self, box: Box) -> bool:
        return all(0 not in _range(edge, box) for edge in self.edges)

    def lower_bound(self, box: Box) -> Any:
        """Return the mean value form of L, whose error falls with the square of the width."""
        if not self._is_smooth(box):
            return -iv.inf
        middle = {x: side.mid for x, side in box.items()}
        slopes = {x: _range(slope, box | self.weights) for x, slope in self.slopes.items()}
        change = sum(slopes[x] * (box[x] - middle[x]) for x in box)
        return (_range(self.function, middle | self.weights) + change).a

    def is_least_at_centre(self, box: Box) -> bool:
        """Return whether, from box to candidate, L falls to the bounds and is convex on them."""
        hull = {x: _hull(side, self.centre[x]) for x, side in box.items()} | self.weights
        if not self._is_smooth(hull) or not all(
            (side * _range(self.slopes[x], hull)).a >= 0 for x, side in self.inward.items()
        ):
            return False
        rows = [[_range(entry, hull) for entry in row] for row in self.hessian]
        while rows:  # Gaussian elimination: positive pivots mean positive definite
            (pivot, *top), *rest = rows
            if not pivot.a > 0:
                return False
            rows = [[a - r[0] * b / pivot for a, b in zip(r[1:], top, strict=True)] for r in rest]
        return True


def _bounding_box(problem: Problem, best: CriticalPoint) -> dict[sp.Symbol, Any] | None:
    """Return a finite box around the feasible points that are at least as good as the candidate."""
    good = [*problem.conditions, Condition(problem.objective - int(value(best.value) + 2), "<=")]
    given = bounds(problem.conditions)
    limits = {x: list(given.get(x, (-sp.oo, sp.oo))) for x in problem.variables}
    for x, (index, side) in product(problem.variables, enumerate((-1, 1))):
        for reach, conditions in product((4, 32, 1024), (problem.conditions, good)):
            beyond = [*conditions, Condition(reach - side * x, "<=")]
            if limits[x][index].is_infinite and attempt(0.25, is_empty, beyond):
                limits[x][index] = sp.Integer(side * reach)
        if limits[x][index].is_infinite:
            return None
    return limits


def _is_infeasible(problem: Problem, box: Box) -> bool:
    spans = ((_range(f, box), relation) for f, relation in problem.conditions if relation != "!=")
    return any(span.a > 0 or (relation == "==" and span.b < 0) for span, relation in spans)


def _range(function: sp.Expr, box: Box) -> Any:
    try:
        span = evaluate(function, dict(box), iv)
    except (ValueError, ArithmeticError):  # the box reaches outside the function's domain
        span = None
    return span if isinstance(span, iv.mpf) else iv.mpf([-iv.inf, iv.inf])


def _enclosure(number: sp.Expr) -> Any:
    if number.is_Rational:
        return _range(number, {})
    return iv.mpf(str(value(number))) * iv.mpf([1 - 1e-15, 1 + 1e-15])


def _hull(a: Any, b: Any) -> Any:
    return iv.mpf([min(a.a, b.a), max(a.b, b.b)])
