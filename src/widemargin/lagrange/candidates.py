"""The points that can be optimal, with their multipliers and their kind."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby, islice
from typing import Any

import sympy as sp

from widemargin.lagrange.arithmetic import (
    FINE,
    Point,
    curvatures,
    null_space,
    row_reduce,
    substitute,
    value,
)
from widemargin.lagrange.lifting import Lifting
from widemargin.lagrange.limits import attempt
from widemargin.lagrange.problem import Problem, domain_of, is_affine
from widemargin.lagrange.search import stationary_points

_MOST_TIES = 4


@dataclass(frozen=True)
class Found:
    point: Point
    value: sp.Expr
    active: tuple[int, ...]
    multipliers: Point | None
    kind: str


def find_candidates(problem: Problem) -> tuple[list[Found], bool]:
    """The candidates, best first, and whether they include a minimiser if there is one."""
    found: list[Found] = []
    visited: list[Point] = []

    def collect(points: Iterator[Point]) -> bool:
        for point in points:
            if not any(_coincide(point, other) for other in visited):
                if problem.is_feasible(point) and (candidate := examine(problem, point)):
                    found.append(candidate)
                visited.append(point)
        return True

    lifting = attempt(0.1, Lifting, problem.core, problem.conditions)
    complete = (
        lifting and lifting.exact and attempt(0.15, collect, lifting.points(problem.variables))
    )
    if not complete:
        attempt(0.4, collect, stationary_points(problem))
    found.sort(key=_order)
    if not complete:  # a search may land anywhere on a continuum, or in any period of a wave
        levels = groupby(found, key=lambda c: float(value(c.value)))
        found = [c for _, level in levels for c in islice(level, _MOST_TIES)]
    for index in range(1, len(found)):  # floats cannot order values that are very close
        if value(found[index].value - found[0].value) < -_noise(found[index], found[0]):
            found.insert(0, found.pop(index))
    return found, bool(complete)


def _order(candidate: Found) -> tuple[Any, ...]:
    """By value; among equals exact, near the origin and positive come first."""
    x = [float(value(number)) for number in candidate.point.values()]
    inexact = sp.Tuple(*candidate.point.values()).has(sp.Float)
    return float(value(candidate.value)), inexact, math.hypot(*x), [-number for number in x]


def _noise(a: Found, b: Found) -> Any:
    return abs(value(a.value)) * 1e-150 if sp.Tuple(a.value, b.value).has(sp.Float) else 0


def tie(a: Found, b: Found) -> bool:
    return bool(abs(value(a.value - b.value)) <= _noise(a, b))


def _coincide(a: Point, b: Point) -> bool:
    return all(a[x] == b[x] or FINE.almosteq(value(a[x]), value(b[x]), 1e-100, 0) for x in a)


def examine(problem: Problem, point: Point) -> Found | None:
    """A feasible point as a candidate, or None if a first-order test rules it out."""
    active = [i for i, c in enumerate(problem.constraints) if value(c.function, point) == 0]
    functions = [problem.constraints[i].function for i in active]
    multipliers, kind = None, "undetermined"
    if is_smooth(problem, functions, point):
        weights = balance(problem, problem.objective, active, point)
        if weights is not None:
            multipliers = {
                m: substitute(weights.get(i, sp.S.Zero), point)
                for i, m in enumerate(problem.multipliers)
            }
            kind = _kind(problem, active, point | multipliers)
        elif all(map(is_affine, functions)) or _is_regular(problem, active, point):
            return None
    return Found(point, substitute(problem.objective, point), tuple(active), multipliers, kind)


def is_smooth(problem: Problem, functions: Sequence[sp.Expr], point: Point) -> bool:
    """Whether the point avoids the kinks of the functions and the edge of the domain."""
    edges = [*problem.domain, *domain_of([problem.objective, *functions])]
    return all(value(edge.function, point) != 0 for edge in edges)


def balance(
    problem: Problem, function: sp.Expr, active: Sequence[int], point: Point
) -> dict[int, sp.Expr] | None:
    """Weights with ∇function + Σ weight·∇constraint = 0 and no negative α, if there are any.

    If there are, some use independent gradients alone (Carathéodory).
    """
    equalities = [i for i in active if problem.constraints[i].relation == "=="]
    inequalities = [i for i in active if i not in equalities]

    def reduce(indices: list[int]) -> dict[int, list[sp.Expr]]:
        columns = [*(problem.constraints[i].function for i in indices), -function]
        return row_reduce(list(zip(*map(problem.gradient, columns), strict=True)), point)

    pivots = reduce(equalities + inequalities)
    if len(active) in pivots:
        return None
    for chosen in combinations(inequalities, sum(j >= len(equalities) for j in pivots)):
        indices = [*equalities, *chosen]
        reduced = reduce(indices)
        if len(indices) not in reduced:
            weights = {indices[j]: row[-1] for j, row in reduced.items()}
            if all(value(weights[i], point) >= 0 for i in chosen if i in weights):
                return weights
    return None


def _is_regular(problem: Problem, active: Sequence[int], point: Point) -> bool:
    """Mangasarian and Fromovitz's condition, under which a minimum must have multipliers."""
    return all(
        balance(problem, problem.constraints[i].function, [j for j in active if j != i], point)
        is None
        for i in active
    )


def _kind(problem: Problem, active: Sequence[int], point: Point) -> str:
    """The second-order test: the curvature of L along the constraints that press."""
    inequalities = [i for i in active if problem.constraints[i].relation == "<="]
    idle = [i for i in inequalities if point[problem.multipliers[i]] == 0]
    normals = [problem.gradient(problem.constraints[i].function) for i in active if i not in idle]
    size = len(problem.variables)
    tangents = null_space(normals, size, point)
    signs = curvatures(tangents.T * problem.hessian * tangents, point)
    pressed = len(inequalities) > len(idle)
    if signs <= {1}:
        return "local minimum"
    if signs == {-1} and not pressed:
        return "local maximum"
    regular = not idle and tangents.cols == size - len(active)
    return "saddle" if regular and -1 in signs and (pressed or 1 in signs) else "undetermined"
