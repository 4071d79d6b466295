"""Random polynomial problems, judged by dense sampling and SciPy's local solver.

WIDEMARGIN_RANDOM_PROBLEMS=300 runs that many; 100:200 runs a part of them.
"""

import os
import re
import warnings

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import minimize

SEEDS = range(*map(int, os.environ.get("WIDEMARGIN_RANDOM_PROBLEMS", "12").split(":")))


def random_polynomial(random, symbols, degree):
    """Every symbol may occur, in terms of at most `degree`."""
    return sum(
        int(random.choice([-3, -2, -1, 1, 2, 3])) * sp.prod(random.choice(symbols, size))
        for size in random.integers(1, degree + 1, random.integers(1, 4))
    ) + int(random.integers(-3, 4))


def random_problem(random):
    """An objective, and constraints as (function, relation to 0)."""
    symbols = sp.symbols("x y z")[: random.choice([1, 2, 2, 2, 3])]
    objective = random_polynomial(random, symbols, 4 if len(symbols) < 3 else 3)
    relations = random.choice(["<=", "<=", "<=", "=", "=", "<"], random.integers(1, 3))
    constraints = [(random_polynomial(random, symbols, 3), r) for r in relations]
    extra = random.integers(5)
    if extra == 0:
        constraints.append((sum(x**2 for x in symbols) - int(random.integers(1, 10)), "<="))
    elif extra == 1:
        constraints += [(side * x - 2, "<=") for x in symbols for side in (1, -1)]
    elif extra == 2:  # a squared slack, which a careless solver makes imaginary
        constraints[0] = (constraints[0][0] + sp.Symbol("s") ** 2, "=")
    return objective, constraints


def feasible_values(objective, constraints, symbols, random):
    """The objective at the feasible points that sampling and SLSQP find."""
    f, *functions = (sp.lambdify(symbols, g) for g in (objective, *(g for g, _ in constraints)))
    rows = [(g, relation) for g, (_, relation) in zip(functions, constraints, strict=True)]
    points = random.normal(size=(40_000, len(symbols))) * random.choice([0.5, 2, 30], (40_000, 1))
    given = [{"type": "eq" if r == "=" else "ineq", "fun": lambda x, g=g: -g(*x)} for g, r in rows]
    with warnings.catch_warnings(action="ignore"):
        ends = [
            minimize(lambda x: f(*x), x0, method="SLSQP", constraints=given, tol=1e-14).x
            for x0 in points[:12]
        ]
    points = np.vstack([points, *(end for end in ends if abs(end).max() < 1e3)]).T
    feasible = np.ones(points.shape[1], dtype=bool)
    for g, relation in rows:
        level = abs(g(*points)) if relation == "=" else g(*points)
        feasible &= level <= (-1e-9 if relation == "<" else 1e-14)
    return np.broadcast_to(f(*points), feasible.shape)[feasible].astype(float)


def value_if_feasible(objective, constraints, point):
    point = {sp.Symbol(name): sp.N(number, 300) for name, number in point.items()}
    assert all(number.is_real for number in point.values())
    for function, relation in constraints:
        level = sp.sympify(function).xreplace(point)
        assert {"=": abs(level) < 1e-9, "<=": level < 1e-9, "<": level < 0}[relation]
    return sp.sympify(objective).xreplace(point)


def far_along_the_curve(reason):
    path = re.search("along (.*) as t grows", reason)[1]
    pairs = (item.split(" = ") for item in path.split(", "))
    return {name: sp.sympify(formula).subs("t", 10**30) for name, formula in pairs}


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_no_false_verdict(solved, record_property, seed):
    random, symbols = np.random.default_rng(seed), []
    while not symbols:
        objective, constraints = random_problem(random)
        symbols = sorted(sp.Tuple(objective, *(g for g, _ in constraints)).free_symbols, key=str)
    line = "; ".join([str(objective), *(f"{g} {relation} 0" for g, relation in constraints)])
    solution = solved(line, max_time=8)
    record_property("status", solution.status)
    least = feasible_values(objective, constraints, symbols, random).min(initial=np.inf)
    # Where a constraint's gradient vanishes, a breach of 1e-14 can gain its cube root.
    least += 1e-3 * (1 + abs(least))

    if solution.status in ("optimal", "not_attained", "infeasible"):
        assert float(solution.value) <= least, line
    if solution.dual_value is not None:
        assert float(solution.dual_value) <= least, line
    for candidate in solution.candidates:
        reached = value_if_feasible(objective, constraints, candidate.point)
        assert float(reached) == pytest.approx(float(candidate.value)), line
    if solution.status in ("optimal", "unproved"):
        reached = value_if_feasible(objective, constraints, solution.point)
        assert float(reached) == pytest.approx(float(solution.value)), line
    if solution.status in ("unbounded", "not_attained"):
        reached = value_if_feasible(objective, constraints, far_along_the_curve(solution.reason))
        assert reached < (-1e5 if solution.status == "unbounded" else solution.value + 1e-5), line
