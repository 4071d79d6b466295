"""Feasible curves x(t) along which f tends to −∞, or to a value that no candidate reaches.

Simple curves are guessed and screened at one large t. Only exact limits then count as proof,
and each is checked by substitution.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice, product
from typing import Any

import numpy as np
import sympy as sp

from widemargin.lagrange.arithmetic import Point, compare, value
from widemargin.lagrange.limits import attempt
from widemargin.lagrange.problem import (
    COMPARE,
    Problem,
    affine_solution,
    bounds,
    domain_of,
    is_affine,
    meets,
)
from widemargin.lagrange.solving.search import rounded

T = sp.Dummy("t", positive=True)
_FAR, _FARTHER = {T: sp.Integer(10**15)}, {T: sp.Integer(10**20)}
_MOST_GUESSES = 750


def descending_curves(
    problem: Problem, start: Point | None, ceiling: sp.Expr
) -> Iterator[tuple[Point, sp.Expr]]:
    """Yield (curve, limit of f) with ever lower limits under `ceiling`. `start` is feasible."""
    for family in _families(problem, start):
        heights, top = [], float("inf") if ceiling == sp.oo else value(ceiling)
        for curve in family:
            far = {x: v.xreplace(_FAR) for x, v in curve.items()}
            if (height := value(problem.objective, far)) < top and meets(far, problem.conditions):
                heights.append((height, curve))
        heights.sort(key=lambda pair: pair[0])
        lowest = [c for h, c in heights if h < max(-1e9, heights[0][0] + 1e-9)]
        plain = sorted(lowest, key=lambda c: len(str(c)))
        for curve in [*plain[:2], *(curve for _, curve in heights[:4])]:
            limit = attempt(0.2, _limit_along, problem, curve)
            if limit is not None and compare(limit, ceiling) < 0:
                yield curve, (ceiling := limit)
                if limit == -sp.oo:
                    return


def format_curve(curve: Point) -> str:
    name = "t'" if sp.Symbol("t") in curve else "t"
    path = ", ".join(f"{x} = {v.subs(T, sp.Symbol(name))}" for x, v in curve.items())
    return f"{path} as {name} grows"


def _limit_along(problem: Problem, curve: Point) -> sp.Expr | None:
    """Return the limit of f along a curve, if the curve is real and feasible for all large t."""
    for function, relation in (*domain_of(curve.values()), *problem.conditions):
        sign = _final_sign(function.xreplace(curve))
        if sign is None or not COMPARE[relation](sign, 0):
            return None
    limit = _limit(problem.objective.xreplace(curve))
    points = [{x: v.xreplace(t) for x, v in curve.items()} for t in (_FAR, _FARTHER)]
    if limit is None or not all(meets(point, problem.conditions) for point in points):
        return None
    distance = problem.objective if limit.is_infinite else (problem.objective - limit) ** 2
    return limit if value(distance, points[1]) <= value(distance, points[0]) else None


def _limit(function: sp.Expr) -> sp.Expr | None:
    # SymPy's limits are only dependable without oscillation, so sin and cos are bounded apart.
    waves = [w for w in function.atoms(sp.sin, sp.cos) if w.has(T)]
    if waves:
        steady = function.xreplace(dict.fromkeys(waves, sp.S.Zero))
        ripple = sp.expand(function - steady).xreplace({w: sp.Dummy() for w in waves})
        limit = _limit(steady) if ripple.is_polynomial() and not ripple.has(T) else None
        return limit if limit in (sp.oo, -sp.oo) else None
    try:
        limit = sp.limit(function, T, sp.oo)
    except (ValueError, sp.PoleError):
        return None
    return limit if limit.is_comparable else None


def _final_sign(function: sp.Expr) -> int | None:
    """Return the sign that a function keeps for all large t, or None if it is unknown."""
    if sp.simplify(function) == 0:
        return 0
    limit = _limit(function)
    if limit == 0:
        limit = _limit(1 / function)
    if limit is None or limit == 0 or (limit.is_finite and value(limit) == 0):
        return None
    return 1 if limit > 0 else -1


def _families(problem: Problem, start: Point | None) -> Iterator[Iterator[Point]]:
    """Yield rays, then curves on the equalities, then on the edge of each inequality too."""
    if start is not None and not any(v.has(sp.Float, sp.CRootOf) for v in start.values()):
        yield _rays(problem, start)
    equalities = [f for f, relation in problem.constraints if relation == "=="]
    edges = [[f] for f, r in problem.conditions if r != "==" and len(f.free_symbols) > 1]
    for edge in ([], *edges):
        for solved in attempt(0.2, _solutions, problem, equalities + edge) or []:
            yield _curves(problem, solved)


def _solutions(problem: Problem, equations: Sequence[sp.Expr]) -> list[Point]:
    if not equations:
        return [{}]
    if all(map(is_affine, equations)):
        return list(sp.solve(equations, problem.variables[::-1], dict=True))
    choices = islice(combinations(problem.variables[::-1], len(equations)), 4)
    found = (s for unknowns in choices for s in sp.solve(equations, unknowns, dict=True))
    return [solved for solved in found if _is_elementary(sp.Tuple(*solved.values()))]


def _is_elementary(formula: sp.Basic) -> bool:
    return not formula.has(sp.I) and formula.atoms(sp.Function) <= formula.atoms(sp.exp, sp.log)


def _curves(problem: Problem, solved: Point) -> Iterator[Point]:
    free = [x for x in problem.variables if x not in solved]
    box, options = bounds(problem.conditions), []
    poles = [c.function for c in problem.domain if len(c.function.free_symbols) == 1]
    for x in free:
        low, high = box.get(x, (-sp.oo, sp.oo))
        ends = [0, *(r for p in poles if p.has(x) and is_affine(p) for r in sp.solve(p, x))]
        paths = [0, T, -T, 1, low, high, T**2, -(T**2), low + 1 / T, high - 1 / T]
        paths += [end + side / T for end in ends for side in (1, -1)]
        inside = (v for v in map(sp.sympify, paths) if low <= v.xreplace(_FAR) <= high)
        options.append([v for v in dict.fromkeys(inside) if v.is_finite])
    # With many variables the full product is too long, so move one at a time first.
    singles = (
        [v if i == j else other[0] for j, other in enumerate(options)]
        for i, paths in enumerate(options)
        for v in paths
    )
    for choice in islice(chain(singles, product(*options)) if all(options) else (), _MOST_GUESSES):
        curve = dict(zip(free, choice, strict=True))
        if sp.Tuple(*choice).has(T):
            curve |= {x: formula.xreplace(curve) for x, formula in solved.items()}
            if not sp.Tuple(*curve.values()).has(sp.zoo, sp.nan):
                yield {x: curve[x] for x in problem.variables}


def _rays(problem: Problem, start: Point) -> Iterator[Point]:
    solved, random = affine_solution(problem.constraints), np.random.default_rng(0)
    guesses = random.integers(-5, 6, size=(40, len(start)))
    for numbers in chain(_steepest_ray(problem), guesses):
        direction = rounded(problem.variables, numbers, 10**6)
        ray = {x: start[x] + T * direction[x] for x in problem.variables}
        yield ray | {x: formula.xreplace(ray) for x, formula in solved.items()}


def _steepest_ray(problem: Problem) -> Iterator[Any]:
    """Yield the best d with Ad ≤ 0 and Hd = 0, for a linear or convex quadratic program."""
    from scipy.optimize import linprog

    slopes = problem.gradient(problem.objective)
    if not all(is_affine(f) for f in (*slopes, *(c.function for c in problem.conditions))):
        return
    origin = dict.fromkeys(problem.variables, sp.S.One)
    level = [*slopes, *(f for f, relation in problem.constraints if relation == "==")]
    normals = [*level, *(-f for f in level), *(f for f, r in problem.conditions if "<" in r)]
    cost, *rows = (np.nan_to_num(problem.slopes(f, origin)) for f in (problem.objective, *normals))
    if (result := linprog(cost, rows, np.zeros(len(rows)), bounds=(-1, 1))).success:
        yield result.x
