"""Convexity: proofs of it, counterexamples to it, and the optima that it proves global.

Where there are parameters, a proof holds for all their values in the region.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np
import sympy as sp

from widemargin.lagrange.arithmetic import Point, compare, eigenvalue_signs, value
from widemargin.lagrange.limits import attempt
from widemargin.lagrange.problem import (
    Condition,
    Problem,
    affine_solution,
    bounds,
    domain_of,
    interior,
    is_affine,
    meets,
    symbols_in,
)
from widemargin.lagrange.solving.algebra import is_empty
from widemargin.lagrange.solving.candidates import CriticalPoint
from widemargin.lagrange.solving.search import guess_point, rounded

Symbols = Sequence[sp.Symbol]


def minimises_quadratic(problem: Problem, best: CriticalPoint) -> bool:
    """Return whether, at these multipliers, L is a convex quadratic. Then d* = p*."""
    if best.multipliers is None or problem.parameters or not problem.lagrangian.is_polynomial():
        return False
    matrix = problem.hessian.xreplace({m: w for m, w in best.multipliers.items() if w == 0})
    return not matrix.has(*problem.variables) and _is_semidefinite(matrix, best.multipliers)


def by_convexity(problem: Problem, best: CriticalPoint) -> str | None:
    """Return why `best` is optimal if it minimises a convex L, since L ≤ f where feasible."""
    if best.multipliers is None:
        return None
    reason = "the KKT conditions suffice, for at these multipliers the Lagrangian is convex"
    if minimises_quadratic(problem, best):
        return reason
    fixed = problem.parameters
    for solved in ({}, *filter(None, [affine_solution(problem.constraints, fixed)])):
        conditions = [Condition(f.xreplace(solved), r) for f, r in problem.conditions]
        region, objective = convex_region(conditions, fixed), problem.objective.xreplace(solved)
        if all(is_convex_on(c.xreplace(solved), region, fixed) for c in _binding(problem, best)):
            if is_convex_on(objective, region, fixed):
                return reason + " along the linear equalities" * bool(solved)
            negative = follows(Condition(best.value, "<"), problem.assumptions)
            if negative and is_log_concave_on(-objective, region, fixed):
                return "the KKT conditions suffice, for the objective is log-concave"
    return None


def by_logarithms(problem: Problem, best: CriticalPoint) -> str | None:
    """Return why `best` is optimal if the problem is a geometric program.

    (sum of monomials) ≤ (one monomial) is convex in log x. Where a variable is 0 the argument
    holds by continuity, if no right-hand side vanishes.
    """
    box = bounds(problem.conditions)

    def exceeds_zero(number: sp.Expr, relation: str = "<") -> bool:
        return follows(Condition(-number, relation), problem.assumptions)

    if best.multipliers is None or not all(
        x in box and box[x][0] >= 0 and exceeds_zero(best.point[x]) for x in problem.variables
    ):
        return None
    nonzero = {
        x for x in problem.variables if box[x][0] > 0 or Condition(-x, "<") in problem.domain
    }
    nonzero |= {c.function for c in problem.domain if c.relation == "!="}
    positive = {x: sp.Dummy(positive=True) for x in problem.variables}
    nonzero, divisors = {positive.get(x) for x in nonzero}, set[sp.Symbol]()
    for index, function in enumerate([problem.objective, *_binding(problem, best)]):
        terms = sp.expand(function.xreplace(positive)).as_coefficients_dict(*positive.values())
        terms[sp.S.One] -= sp.S.Zero if index else best.value
        below = [monomial for monomial, weight in terms.items() if not exceeds_zero(weight, "<=")]
        factors = (f.as_base_exp() for m in terms if m != 1 for f in sp.Mul.make_args(m))
        if len(below) != 1 or any(not b.is_Dummy or p.has(*positive.values()) for b, p in factors):
            return None
        # The right-hand side is positive if it must beat f's best value or a positive constant.
        must_be_positive = index == 0 or exceeds_zero(terms[sp.S.One])
        (nonzero if must_be_positive else divisors).update(below[0].free_symbols)
    if divisors <= nonzero:
        return "the problem is convex in the logarithms of its variables (a geometric program)"
    return None


def _binding(problem: Problem, best: CriticalPoint) -> list[sp.Expr]:
    """Return the constraints whose multipliers are not 0, each signed as it enters L."""
    weights = (best.multipliers or {}).values()
    pairs = zip(weights, problem.constraints, strict=False)
    return [
        c if relation == "<=" else c * (w if w.free_symbols else compare(w, sp.S.Zero))
        for w, (c, relation) in pairs
        if w != 0
    ]


def is_convex_on(function: sp.Expr, region: Sequence[Condition], fixed: Symbols = ()) -> bool:
    """Return whether the function is provably convex on a convex region, in all but `fixed`."""
    if is_affine(function, fixed):
        return True
    factor, rest = function.as_independent(*function.free_symbols, as_Add=False)
    if rest.is_Pow and rest.exp.is_Rational and rest.exp >= sp.S.Half and _is_square(rest.base):
        return bool(value(factor) > 0)  # a power of a norm
    terms = [factor * term for term in sp.Add.make_args(rest)]
    curved = [term for term in terms if not term.is_polynomial()]
    polynomial = sp.Add(*(term for term in terms if term not in curved))
    for groups in ([*curved, polynomial], terms):
        splits = len(terms) > 1 and function not in groups
        if splits and all(is_convex_on(group, region, fixed) for group in groups):
            return True
    inside = interior(region)
    edges = domain_of([function])
    hessian = sp.hessian(function, symbols_in(function, parameters=fixed)).expand()
    if not edges and not hessian.free_symbols:
        return _is_semidefinite(hessian, {})
    if not all(_is_semidefinite(hessian, point) for point in sample_points(function, inside)):
        return False
    if not attempt(0.3, has_point, inside):  # anything is true of an empty interior
        return False
    # The Hessian says nothing of a kink or a pole, so there must be none inside.
    for edge, _ in edges:
        if not (is_positive(edge, inside) or is_positive(-edge, inside)):
            return False
    return all(
        is_positive(hessian.extract(rows, rows).det(method="berkowitz"), inside, or_zero=True)
        for size in range(1, hessian.rows + 1)
        for rows in map(list, combinations(range(hessian.rows), size))
    )


def is_log_concave_on(function: sp.Expr, region: Sequence[Condition], fixed: Symbols = ()) -> bool:
    """Return whether the function is positive on just a convex set, and log-concave there."""
    inside, signed = interior(region), 0
    for factor in sp.Mul.make_args(function):
        base, power = factor.as_base_exp()
        if not symbols_in(factor, parameters=fixed):
            if not is_positive(factor, inside):
                return False
        elif base is sp.E:
            if not is_convex_on(-power, region, fixed):
                return False
        elif symbols_in(power, parameters=fixed) or not (
            is_positive(power, inside) and is_convex_on(-base, region, fixed)
        ):
            return False
        elif power.is_Integer and not is_positive(base, inside, or_zero=True):
            signed += 1 if power.is_odd else 2  # two negative factors make a positive product
    return signed <= 1 and bool(attempt(0.3, has_point, inside))


def _is_semidefinite(matrix: sp.Matrix, point: Point) -> bool:
    return -1 not in eigenvalue_signs(matrix, point)


def _is_square(function: sp.Expr) -> bool:
    """Return whether the function is |Ax + b|²."""
    variables = list(function.free_symbols)
    if not function.is_polynomial() or sp.total_degree(function, *variables) != 2:
        return False
    form = sp.Poly(function, *variables).homogenize(sp.Dummy())
    return _is_semidefinite(sp.hessian(form.as_expr(), form.gens), {})


def is_positive(function: sp.Expr, inside: Sequence[Condition], or_zero: bool = False) -> bool:
    """Return whether a function is provably positive throughout an open region."""
    if function.is_number:
        return bool(value(function) > 0 or (or_zero and value(function) == 0))
    if Condition(-function, "<") in inside:
        return True
    real = {x: sp.Dummy(real=True) for x in function.free_symbols}
    for x, (low, high) in bounds(inside).items():  # x covers its range as d covers d > 0
        d = sp.Dummy(positive=True)
        one_sided = low + d if low.is_finite else high - d
        real[x] = (low + high * d) / (1 + d) if (high - low).is_finite else one_sided
    shifted = sp.factor(function.xreplace(real), deep=True)
    if shifted.is_positive or (or_zero and shifted.is_nonnegative):
        return True
    if any(value(function, point) < 0 for point in sample_points(function, inside)):
        return False
    relevant = [c for c in inside if c.function.free_symbols & function.free_symbols]
    opposite = Condition(sp.factor(function), "<" if or_zero else "<=")
    return bool(attempt(0.3, is_empty, [opposite, *relevant]))


def follows(condition: Condition, assumptions: Sequence[Condition]) -> bool:
    """Return whether an inequality provably holds wherever the assumptions do."""
    function, relation = condition
    strict = [c for c in assumptions if c.relation == "<"]
    sides = {"==": (), "!=": (1, -1)}.get(relation, (-1,))
    return condition in assumptions or any(
        is_positive(side * function, strict, or_zero=relation == "<=") for side in sides
    )


def sample_points(function: sp.Expr, inside: Sequence[Condition]) -> Iterator[Point]:
    """Yield seeded points of a region at which the function is smooth."""
    conditions, random = (*inside, *interior(domain_of([function]))), np.random.default_rng(0)
    variables = symbols_in(function, *(c.function for c in inside))
    for index in range(18):
        numbers = random.normal(size=len(variables)) * (0.2, 1, 5)[index % 3]
        point = rounded(variables, numbers if index % 2 else abs(numbers), 1000)
        if meets(point, conditions):
            yield point


def convex_region(conditions: Sequence[Condition], fixed: Symbols = ()) -> list[Condition]:
    """Return those inequalities that provably describe a convex set."""
    inequalities = [c for c in conditions if "<" in c.relation and c.function.free_symbols]
    # p·x ≤ m is left out: a closed curved set can be flat for some values of the parameters.
    flat = [c for c in inequalities if is_affine(c.function, fixed if c.relation == "<" else ())]
    curved = [c for c in inequalities if c not in flat and not c.function.has(*fixed)]
    return flat + [c for c in curved if is_convex_on(c.function, flat)]


def is_convex(problem: Problem) -> bool | None:
    """Return whether f and each c are convex on a convex domain, and each h is affine."""
    functions = [problem.objective]
    for function, relation in problem.constraints:
        functions += [function, -function] if relation == "==" else [function]
    region = convex_region(problem.domain, problem.parameters)
    inside = interior(region)
    if all(
        c in (*region, *problem.assumptions)
        or (c.relation == "!=" and Condition(-c.function, "<") in region)
        for c in problem.domain
    ) and all(is_convex_on(function, region, problem.parameters) for function in functions):
        return True
    for function in functions:
        if function.free_symbols:
            hessian = sp.hessian(function, problem.variables)
            points = sample_points(function, [*inside, *problem.domain])
            if not all(_is_semidefinite(hessian, point) for point in points):
                return False
    return None


@lru_cache
def has_point(conditions: tuple[Condition, ...]) -> bool:
    """Return whether some point meets the conditions. It is quick for strict inequalities."""
    variables = symbols_in(*(c.function for c in conditions))
    if any(low > high for low, high in bounds(conditions).values()):
        return False
    if any(sample_points(sp.S.Zero, conditions)) or guess_point(conditions, variables):
        return True
    slack = sp.Dummy()  # one strict inequality costs the algebra far less than many
    loose = [Condition(f + slack, "<=") if r == "<" else Condition(f, r) for f, r in conditions]
    return not is_empty([*loose, Condition(-slack, "<")])
