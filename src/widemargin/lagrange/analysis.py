"""The whole answer to one problem, and the check of one point."""

import math
from collections.abc import Sequence

import numpy as np
import sympy as sp

from widemargin.lagrange.arithmetic import FINE, Point, substitute, value
from widemargin.lagrange.limits import attempt
from widemargin.lagrange.problem import Problem, interior
from widemargin.lagrange.proving.convexity import has_point, is_convex, minimises_quadratic
from widemargin.lagrange.proving.duality import dual_function, dual_optimum
from widemargin.lagrange.proving.verdict import Verdict, another_optimum, judge
from widemargin.lagrange.reading.inputs import read_number, read_problem
from widemargin.lagrange.results import Candidate, KKTCheck, Solution, format_point
from widemargin.lagrange.solving.candidates import (
    CriticalPoint,
    find_candidates,
    find_multipliers,
    is_smooth,
)

_MIRRORED = {"minimum": "maximum", "maximum": "minimum"}


def analyse(objective: str, constraints: Sequence[str], maximize: bool) -> Solution:
    problem = read_problem(objective, constraints, maximize)
    found, complete = find_candidates(problem)
    verdict = judge(problem, found, complete)
    optima = verdict.optima
    proved = optima if verdict.status == "optimal" else []
    candidates = tuple(_as_candidate(problem, each, each in proved) for each in found)
    reason = verdict.reason
    if proved and (other := attempt(0.05, another_optimum, problem, proved)):
        reason += f"; not every optimum is listed: {format_point(other)} is another"
    convex = attempt(0.25, is_convex, problem)
    slater = convex and verdict.status != "infeasible"
    if slater:
        slater = attempt(0.25, has_point, problem.domain + interior(problem.constraints))
    dual = attempt(0.15, dual_function, problem, convex) if problem.constraints else None
    if verdict.status in ("optimal", "not_attained", "unbounded") and (
        slater
        or verdict.status == "unbounded"
        or not problem.constraints
        or any((convex and c.multipliers) or minimises_quadratic(problem, c) for c in optima)
    ):  # strong duality
        dual_value, gap = verdict.value, sp.S.Zero
    else:
        dual_value = attempt(0.3, dual_optimum, problem, dual) if dual else None
        gap = _gap(verdict, dual_value)

    def signed(number: sp.Expr | None) -> sp.Expr | None:
        return None if number is None else _rounded(problem.sense * number)

    return Solution(
        status=verdict.status,
        reason=reason,
        value=signed(verdict.value),
        point=candidates[0].point if optima else None,
        exact=candidates[0].exact if optima else verdict.value is not None,
        candidates=candidates,
        convex=convex,
        slater=slater,
        dual_function=problem.sense * dual.function if dual else None,
        dual_conditions=tuple(sp.Rel(f, 0, r) for f, r in dual.conditions) if dual else (),
        dual_value=signed(dual_value),
        gap=gap,
        _problem=problem,
        _complete=complete,
        _optima=candidates[: len(optima)],
    )


def _gap(verdict: Verdict, dual_value: sp.Expr | None) -> sp.Expr | None:
    if dual_value is None or verdict.value is None or verdict.status == "unproved":
        return None
    if dual_value == verdict.value:
        return sp.S.Zero
    gap = verdict.value - dual_value
    return gap if gap.is_infinite else _rounded(substitute(gap, {}))


def _rounded(number: sp.Expr) -> sp.Expr:
    return sp.Float(value(number), 15) if number.has(sp.Float) else number


def _named(point: Point) -> dict[str, sp.Expr]:
    return {x.name: _rounded(number) for x, number in point.items()}


def _as_candidate(problem: Problem, found: CriticalPoint, is_global: bool) -> Candidate:
    kind = "global minimum" if is_global else found.kind
    if problem.maximize:
        kind = " ".join(_MIRRORED.get(word, word) for word in kind.split())
    return Candidate(
        point=_named(found.point),
        value=_rounded(problem.sense * found.value),
        multipliers=None if found.multipliers is None else _named(found.multipliers),
        active=found.active,
        kind=kind,
        exact=not sp.Tuple(*found.point.values()).has(sp.Float),
    )


def check(
    objective: str,
    constraints: Sequence[str],
    maximize: bool,
    coordinates: dict[str, str],
    given: dict[str, str] | None,
    tol: float,
) -> KKTCheck:
    problem = read_problem(objective, constraints, maximize)
    point = _read_values(coordinates, problem.variables, "the point")
    if not all(condition.holds(point) for condition in problem.domain):
        raise ValueError("the point breaks a strict inequality, or a formula is undefined there")
    levels = [value(c.function, point) for c in problem.constraints]
    signed = [c.relation == "<=" for c in problem.constraints]
    active = [i for i, level in enumerate(levels) if abs(level) <= tol or not signed[i]]
    smooth = is_smooth(problem, [problem.constraints[i].function for i in active], point)
    if given is not None:
        multipliers = _read_values(given, problem.multipliers, "the multipliers")
    elif smooth:
        multipliers = _best_multipliers(problem, active, point)
    else:
        multipliers = dict.fromkeys(problem.multipliers, sp.S.Zero)
    slopes = problem.gradient(problem.lagrangian.xreplace(multipliers))
    rows = list(zip(levels, map(value, multipliers.values()), signed, strict=True))
    misses = [
        [abs(value(slope, point)) for slope in slopes] if smooth else [math.inf],
        [level if is_signed else abs(level) for level, _, is_signed in rows],
        [-weight for _, weight, is_signed in rows if is_signed],
        [abs(weight * level) for level, weight, is_signed in rows if is_signed],
    ]
    worst = [max([0.0, *(math.inf if FINE.isnan(m) else float(m) for m in row)]) for row in misses]
    stationary, primal, dual, slack = worst
    named = _named(multipliers)
    return KKTCheck(max(worst) <= tol, stationary, primal, dual, slack, named, tuple(active))


def _read_values(texts: dict[str, str], symbols: Sequence[sp.Symbol], what: str) -> Point:
    names = [x.name for x in symbols]
    if set(texts) != set(names):
        raise ValueError(f"{what} must give values for {names}, not {list(texts)}")
    return {x: read_number(texts[x.name]) for x in symbols}


def _best_multipliers(problem: Problem, active: list[int], point: Point) -> Point:
    """Return exact multipliers if there are any, else those with α ≥ 0 that make ∇L shortest."""
    from scipy.optimize import lsq_linear

    zeros = dict.fromkeys(problem.multipliers, sp.S.Zero)
    exact = find_multipliers(problem, problem.objective, active, point)
    if exact is not None or not active:
        return {m: substitute(weight, point) for m, weight in (exact or zeros).items()}
    functions = [problem.objective, *(problem.constraints[i].function for i in active)]
    slopes = np.array([problem.slopes(f, point) for f in functions])
    lowest = [0 if problem.constraints[i].relation == "<=" else -np.inf for i in active]
    weights = lsq_linear(slopes[1:].T, -slopes[0], (lowest, np.inf), method="bvls").x
    return zeros | {
        problem.multipliers[i]: sp.Float(w) for i, w in zip(active, weights, strict=True)
    }
