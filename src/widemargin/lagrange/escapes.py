"""Feasible curves x(t) along which f tends to −∞, or to a value that no candidate reaches.

Simple curves are guessed and screened at one large t. Only exact limits then count as proof.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice, product
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from widemargin.lagrange.arithmetic import FINE, Point, value
from widemargin.lagrange.convexity import affine_solution, bounds
from widemargin.lagrange.limits import attempt
from widemargin.lagrange.problem import COMPARE, Problem, is_affine
from widemargin.lagrange.search import rounded

T = sp.Dummy("t", positive=True)
_FAR = {T: sp.Integer(10**15)}
_MOST_GUESSES = 750


class Escape(NamedTuple):
    curve: Point
    limit: sp.Expr

    def __str__(self) -> str:
        name = "t"
        while name in map(str, self.curve):
            name += "'"
        path = ", ".join(f"{x} = {v.subs(T, sp.Symbol(name))}" for x, v in self.curve.items())
        return f"{path} as {name} grows"


def escapes(problem: Problem, start: Point | None, ceiling: Any) -> Iterator[Escape]:
    """Curves with ever lower limits, all under `ceiling`. `start` is a feasible point."""
    for family in _families(problem, start):
        heights = []
        for curve in family:
            far = {x: v.xreplace(_FAR) for x, v in curve.items()}
            height = value(problem.objective, far)
            if height < ceiling and problem.is_feasible(far):
                heights.append((height, curve))
        heights.sort(key=lambda pair: pair[0])
        lowest = [c for h, c in heights if h < max(-1e9, heights[0][0] + 1e-9)]
        plain = sorted(lowest, key=lambda c: len(str(c)))
        for curve in [*plain[:2], *(curve for _, curve in heights[:4])]:
            limit = attempt(0.2, _limit_along, problem, curve)
            if limit is not None and (limit == -sp.oo or value(limit) - ceiling < -_slack(ceiling)):
                yield Escape(curve, limit)
                if limit == -sp.oo:
                    return
                ceiling = value(limit)


def _slack(ceiling: Any) -> Any:
    return abs(ceiling) * 1e-150 if FINE.isfinite(ceiling) else 0


def _limit_along(problem: Problem, curve: Point) -> sp.Expr | None:
    for function, relation in problem.conditions:
        sign = _final_sign(function.xreplace(curve))
        if sign is None or not COMPARE[relation](sign, 0):
            return None
    return _limit(problem.objective.xreplace(curve))


def _limit(function: sp.Expr) -> sp.Expr | None:
    # SymPy's limits are only dependable without oscillation, so a wave is bounded by hand.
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
    """The sign that a function keeps for all large t."""
    if sp.simplify(function) == 0:
        return 0
    limit = _limit(function)
    if limit == 0:
        limit = _limit(1 / function)
    if limit is None or limit == 0 or (limit.is_finite and value(limit) == 0):
        return None
    return 1 if limit > 0 else -1


def _families(problem: Problem, start: Point | None) -> Iterator[Iterator[Point]]:
    """Rays first, then curves on the equalities, then on the edge of each inequality too."""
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
    known = (sp.exp, sp.log)
    return [
        solved
        for solved in found
        for formulas in [sp.Tuple(*solved.values())]
        if not formulas.has(sp.I) and all(isinstance(f, known) for f in formulas.atoms(sp.Function))
    ]


def _curves(problem: Problem, solved: Point) -> Iterator[Point]:
    free = [x for x in problem.variables if x not in solved]
    box, menus = bounds(problem.conditions), []
    poles = [c.function for c in problem.domain if len(c.function.free_symbols) == 1]
    for x in free:
        low, high = box.get(x, (-sp.oo, sp.oo))
        spots = [0, *(r for p in poles if p.has(x) and is_affine(p) for r in sp.solve(p, x))]
        menu = [0, T, -T, 1, low, high, T**2, -(T**2), low + 1 / T, high - 1 / T]
        menu += [spot + side / T for spot in spots for side in (1, -1)]
        inside = (v for v in map(sp.sympify, menu) if low <= v.xreplace(_FAR) <= high)
        menus.append([v for v in dict.fromkeys(inside) if v.is_finite])
    # With many variables the full product is too long, so move one at a time first.
    singles = (
        [v if i == j else other[0] for j, other in enumerate(menus)]
        for i, menu in enumerate(menus)
        for v in menu
    )
    for choice in islice(chain(singles, product(*menus)) if all(menus) else (), _MOST_GUESSES):
        curve = dict(zip(free, choice, strict=True))
        if sp.Tuple(*choice).has(T):
            curve |= {x: formula.xreplace(curve) for x, formula in solved.items()}
            if not sp.Tuple(*curve.values()).has(sp.zoo, sp.nan):
                yield {x: curve[x] for x in problem.variables}


def _rays(problem: Problem, start: Point) -> Iterator[Point]:
    solved, random = affine_solution(problem), np.random.default_rng(0)
    guesses = random.integers(-5, 6, size=(40, len(start)))
    for numbers in chain(_steepest_ray(problem), guesses):
        direction = rounded(problem.variables, numbers, 10**6)
        ray = {x: start[x] + T * direction[x] for x in problem.variables}
        yield ray | {x: formula.xreplace(ray) for x, formula in solved.items()}


def _steepest_ray(problem: Problem) -> Iterator[Any]:
    """For a linear or convex quadratic program: the best d with Ad ≤ 0 and Hd = 0."""
    from scipy.optimize import linprog

    slopes = problem.gradient(problem.objective)
    if not all(is_affine(f) for f in (*slopes, *(c.function for c in problem.conditions))):
        return
    origin = dict.fromkeys(problem.variables, sp.S.One)
    level = [*slopes, *(f for f, relation in problem.constraints if relation == "==")]
    walls = [*level, *(-f for f in level), *(f for f, r in problem.conditions if "<" in r)]
    cost, *rows = (
        np.nan_to_num([float(value(s, origin)) for s in problem.gradient(f)])
        for f in (problem.objective, *walls)
    )
    result = linprog(cost, rows, np.zeros(len(rows)), bounds=(-1, 1))
    if result.success:
        yield result.x
