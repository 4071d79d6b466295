"""The points that can be optimal, with their multipliers and their kind."""

import math
from collections.abc import Iterator, Sequence
from functools import cmp_to_key
from itertools import combinations, groupby, islice
from typing import NamedTuple

import sympy as sp

from widemargin.lagrange import arithmetic
from widemargin.lagrange.arithmetic import FINE, Point, compare, row_reduce, substitute, value
from widemargin.lagrange.limits import attempt
from widemargin.lagrange.problem import Condition, Problem, domain_of, is_affine, meets
from widemargin.lagrange.solving.algebra import PolynomialSystem
from widemargin.lagrange.solving.search import stationary_points

_MOST_TIES = 4


class CriticalPoint(NamedTuple):
    """A candidate in the standard form's terms: by symbol, in the sign of f, with all digits."""

    point: Point
    value: sp.Expr
    active: tuple[int, ...]
    multipliers: Point | None
    kind: str
    conditions: tuple[Condition, ...] = ()  # on the parameters: where it is a KKT point


def find_candidates(problem: Problem) -> tuple[list[CriticalPoint], bool]:
    """Return the candidates, best first, and whether they include a minimiser if there is one."""
    found: list[CriticalPoint] = []
    seen: dict[tuple[float, ...], list[Point]] = {}  # by their floats, to spare most comparisons

    def collect(points: Iterator[Point]) -> bool:
        for point in points:
            near = seen.setdefault(tuple(float(value(point[x])) for x in problem.variables), [])
            if not any(_coincide(point, other) for other in near):
                found.extend(filter(None, [examine(problem, point)]))
                near.append(point)
        return True

    system = attempt(0.1, PolynomialSystem, problem.ranking, problem.conditions)
    complete = system and system.exact and attempt(0.5, collect, system.points(problem.variables))
    if not complete:
        attempt(0.4, collect, stationary_points(problem))
    found.sort(key=_simplest_first)
    found.sort(key=lambda c: cmp_to_key(compare)(c.value))
    if not complete:  # a search may land anywhere on a continuum, or in any period of a wave
        levels = groupby(found, key=lambda c: float(value(c.value)))
        found = [c for _, level in levels for c in islice(level, _MOST_TIES)]
    return found, bool(complete)


def _simplest_first(candidate: CriticalPoint) -> tuple[bool, float, list[float]]:
    """Return a key that puts exact points first, then those near the origin, then positive ones."""
    x = [float(value(number)) for number in candidate.point.values()]
    return sp.Tuple(*candidate.point.values()).has(sp.Float), math.hypot(*x), [-n for n in x]


def _coincide(a: Point, b: Point) -> bool:
    return all(a[x] == b[x] or FINE.almosteq(value(a[x]), value(b[x]), 1e-100, 0) for x in a)


def examine(problem: Problem, point: Point) -> CriticalPoint | None:
    """Return a point as a candidate, or None if it is infeasible or fails a first-order test."""
    if not meets(point, problem.conditions) or FINE.isnan(value(problem.objective, point)):
        return None
    active = tuple(i for i, c in enumerate(problem.constraints) if value(c.function, point) == 0)
    functions = [problem.constraints[i].function for i in active]
    multipliers, kind = None, "undetermined"
    if is_smooth(problem, functions, point):
        multipliers = find_multipliers(problem, problem.objective, active, point)
        if multipliers is not None:
            multipliers = {m: substitute(weight, point) for m, weight in multipliers.items()}
            kind = _kind(problem, active, point | multipliers)
        elif all(map(is_affine, functions)) or _is_regular(problem, active, point):
            return None
    return CriticalPoint(point, substitute(problem.objective, point), active, multipliers, kind)


def is_smooth(problem: Problem, functions: Sequence[sp.Expr], point: Point) -> bool:
    """Return whether the point avoids the kinks of the functions and the edge of the domain."""
    edges = [*problem.domain, *domain_of([problem.objective, *functions])]
    return all(value(edge.function, point) != 0 for edge in edges)


def find_multipliers(
    problem: Problem, function: sp.Expr, active: Sequence[int], point: Point
) -> Point | None:
    """Return multipliers with ∇function + Σα∇c + Σβ∇h = 0 and α ≥ 0, or None if there are none.

    If there are any, some use independent gradients alone (Carathéodory).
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
                return {m: weights.get(i, sp.S.Zero) for i, m in enumerate(problem.multipliers)}
    return None


def _is_regular(problem: Problem, active: Sequence[int], point: Point) -> bool:
    """Return whether Mangasarian and Fromovitz's condition holds, so a minimum has multipliers."""
    others = {problem.constraints[i].function: [j for j in active if j != i] for i in active}
    return not any(find_multipliers(problem, c, rest, point) for c, rest in others.items())


def _kind(problem: Problem, active: Sequence[int], point: Point) -> str:
    """Return the result of the second-order test: the curvature of L along the constraints."""
    inequalities = [i for i in active if problem.constraints[i].relation == "<="]
    weak = [i for i in inequalities if point[problem.multipliers[i]] == 0]
    normals = [problem.gradient(problem.constraints[i].function) for i in active if i not in weak]
    size, rows = len(problem.variables), row_reduce(normals, point)
    free = [j for j in range(size) if j not in rows]
    tangents = sp.Matrix(
        size, len(free), lambda i, k: -rows[i][free[k]] if i in rows else int(i == free[k])
    )
    signs = arithmetic.eigenvalue_signs(tangents.T * problem.hessian * tangents, point)
    binding = len(inequalities) > len(weak)
    if signs <= {1}:
        return "local minimum"
    if signs == {-1} and not binding:
        return "local maximum"
    regular = not weak and len(rows) == len(active)
    return "saddle" if regular and -1 in signs and (binding or 1 in signs) else "undetermined"
