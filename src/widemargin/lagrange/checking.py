"""How far one point is from the KKT conditions."""

import math
from collections.abc import Sequence

import numpy as np
import sympy as sp

from widemargin.lagrange.arithmetic import FINE, Point, by_name, substitute, value
from widemargin.lagrange.problem import Problem
from widemargin.lagrange.reading.inputs import read_number, read_problem
from widemargin.lagrange.results import KKTCheck
from widemargin.lagrange.solving.candidates import find_multipliers, is_smooth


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
    named = by_name(multipliers)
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
