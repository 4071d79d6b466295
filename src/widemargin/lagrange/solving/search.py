"""Numeric search for stationary points, where algebra cannot list them all.

Starts in floating point only suggest points. Each is refined by Newton's method to the digits
that the exact checks use, and replaced by a closed form if one fits.
"""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp

from widemargin.lagrange import arithmetic
from widemargin.lagrange.arithmetic import DIGITS, FINE, Point, evaluate, fraction_near, value
from widemargin.lagrange.limits import attempt
from widemargin.lagrange.problem import Condition, Problem, affine_solution, meets


def local_minima(
    objective: sp.Expr, conditions: Sequence[Condition], variables: Sequence[sp.Symbol], starts: int
) -> Iterator[Any]:
    """Yield the points at which SLSQP ends, from seeded random starts of several scales."""
    from scipy.optimize import minimize  # slow to load, and most problems never need it

    def numeric(function: sp.Expr) -> dict[str, Any]:
        f = arithmetic.vectorised(variables, function)
        slope = arithmetic.vectorised(variables, [function.diff(x) for x in variables])
        return {
            "fun": lambda x: _finite(float(f(*x)), 1e30),
            "jac": lambda x: _finite(np.array(slope(*x), dtype=float), 0),
        }

    goal = numeric(objective)
    constraints = [
        {"type": "eq" if relation == "==" else "ineq"} | numeric(-f - 1e-9 * (relation == "<"))
        for f, relation in conditions
        if relation != "!="
    ]
    random, options = np.random.default_rng(0), {"ftol": 1e-14, "maxiter": 200}
    for index in range(starts):
        start = random.normal(size=len(variables)) * (0.3, 1, 3, 20)[index // 2 % 4]
        x0 = start if index % 2 else abs(start)
        with warnings.catch_warnings(action="ignore"):
            end = minimize(x0=x0, method="SLSQP", constraints=constraints, options=options, **goal)
        if np.all(abs(end.x) < 1e12):
            yield end.x


def _finite(numbers: Any, nan: float) -> Any:
    # nan_to_num costs more than most formulas do.
    return numbers if np.isfinite(numbers).all() else np.nan_to_num(numbers, nan=nan)


def stationary_points(problem: Problem) -> Iterator[Point]:
    """Yield local minima first, then maxima. Other stationary points may be missed."""
    seen: list[Any] = []
    for objective in (problem.objective, -problem.objective):
        for end in local_minima(objective, problem.conditions, problem.variables, starts=24):
            if not any(np.allclose(end, other, rtol=1e-4, atol=1e-6) for other in seen):
                seen.append(end)
                if point := attempt(0.5, _refine, problem, end):
                    yield point


def guess_point(conditions: Sequence[Condition], variables: Sequence[sp.Symbol]) -> Point | None:
    """Return a simple point that meets the conditions, if one is found far from their edges."""
    slack, solved = sp.Dummy(), affine_solution(conditions)
    loose = [Condition(f + slack, "<=") if "<" in r else Condition(f, r) for f, r in conditions]
    for end in local_minima(-slack, [*loose, Condition(slack - 1, "<=")], [*variables, slack], 4):
        for denominator in (1, 10**4, 10**6):
            point = rounded(variables, end[:-1], denominator)
            point |= {x: formula.xreplace(point) for x, formula in solved.items()}
            if meets(point, conditions):
                return point
    return None


def rounded(variables: Sequence[sp.Symbol], numbers: Any, denominator: int) -> Point:
    pairs = zip(variables, numbers, strict=True)
    return {x: sp.Rational(float(n)).limit_denominator(denominator) for x, n in pairs}


def _refine(problem: Problem, end: Any) -> Point | None:
    """Return the point near `end` that solves the KKT equations of its active constraints."""
    start = {x: sp.Rational(float(n)) for x, n in zip(problem.variables, end, strict=True)}
    if any(FINE.isnan(value(c.function, start)) for c in problem.constraints):
        return None
    active = [
        function
        for function, relation in sorted(problem.constraints, key=lambda c: c.relation != "==")
        if relation == "=="
        or value(function, start) >= -1e-6 * max(1, *map(abs, problem.slopes(function, start)))
    ]
    gradients = list(zip(*map(problem.gradient, active), strict=True))
    active = [active[j] for j in arithmetic.row_reduce(gradients, start)]  # the independent ones
    weights = [sp.Dummy() for _ in active]
    lagrangian = problem.objective + sum(w * c for w, c in zip(weights, active, strict=True))
    equations, unknowns = [*problem.gradient(lagrangian), *active], [*problem.variables, *weights]
    normals = np.reshape([problem.slopes(c, start) for c in active], (-1, len(end))).T
    guess = -np.linalg.pinv(np.nan_to_num(normals)) @ problem.slopes(problem.objective, start)
    root = _newton(equations, unknowns, [*end, *guess])
    if root is None:  # a flat or kinked optimum, where Newton's method crawls
        return rounded(problem.variables, end, 100)
    point = {x: recognise(root[x]) for x in problem.variables}
    if any(v.is_Float for v in point.values()):
        return attempt(0.15, _exact_root, equations, unknowns, point) or point
    return point


def _newton(equations: list[sp.Expr], unknowns: list[sp.Symbol], guess: list[float]) -> Any:
    jacobian = sp.Matrix(equations).jacobian(unknowns).tolist()
    x = FINE.matrix([float(number) for number in guess])
    tiny = FINE.mpf(10) ** (20 - DIGITS)
    for _ in range(14):
        values = dict(zip(unknowns, x, strict=True))
        try:
            residual = FINE.matrix([evaluate(e, values, FINE) for e in equations])
            slopes = FINE.matrix([[evaluate(e, values, FINE) for e in row] for row in jacobian])
            if not FINE.isfinite(FINE.mnorm(slopes, 1) + FINE.norm(residual)):
                return None
            # Slight damping picks one point of a continuum, where the Jacobian is singular.
            normal = slopes.H * slopes
            damping = FINE.eye(len(x)) * FINE.mnorm(normal, 1) * FINE.sqrt(tiny)
            step = FINE.lu_solve(normal + damping, slopes.H * residual)
        except (ArithmeticError, TypeError):  # mpmath's TypeError: no pivot in a zero matrix
            return None
        x -= step
        if FINE.norm(step) <= tiny * (1 + FINE.norm(x)) and not any(n.imag for n in x):
            return {u: n.real * (abs(n) > tiny) for u, n in zip(unknowns, x, strict=True)}
    return None


def recognise(number: Any, digits: int = DIGITS * 3 // 4, denominator: int = 10**12) -> sp.Expr:
    """Return a form such as 3/7, √2, π/4, log 2 or 1/e that matches to `digits`, or a Float."""
    x, size = FINE.mpf(number), abs(FINE.mpf(number))
    side = 1 if x > 0 else -1
    forms: list[tuple[Any, Any]] = [(x, lambda r: r), (x / FINE.pi, lambda r: r * sp.pi)]
    forms += [(size**k, lambda r, k=k: side * sp.root(r, k)) for k in (2, 3)]
    if 1e-40 < size < 100:
        forms += [(FINE.exp(x), sp.log), (FINE.log(size), lambda r: side * sp.exp(r))]
    for inner, outer in forms:
        form = outer(fraction_near(inner, denominator))
        if abs(value(form) - x) <= size * FINE.mpf(10) ** -digits:
            return form
    return sp.Float(x, DIGITS)


def _exact_root(equations: list[sp.Expr], unknowns: list[sp.Symbol], point: Point) -> Point | None:
    for solution in sp.solve(equations, unknowns, dict=True, check=False, simplify=False):
        exact = {x: solution.get(x, x) for x in point}
        is_real = all(v.is_number and not v.has(sp.I) for v in exact.values())
        if is_real and all(value(v - x, point) == 0 for x, v in exact.items()):
            return exact
    return None
