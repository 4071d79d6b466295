"""Proofs that a candidate is a global minimum. Each returns its reason in words, or None."""

from collections.abc import Sequence

import sympy as sp

from widemargin.lagrange.arithmetic import curvatures, value
from widemargin.lagrange.candidates import Found
from widemargin.lagrange.convexity import (
    affine_solution,
    bounds,
    convex_region,
    is_convex_on,
    is_log_concave_on,
)
from widemargin.lagrange.lifting import is_empty
from widemargin.lagrange.problem import Condition, Problem, is_affine


def _pressing(problem: Problem, best: Found) -> list[sp.Expr]:
    """The constraints whose multipliers are not 0, each signed as it enters L."""
    weights = (best.multipliers or {}).values()
    pairs = zip(weights, problem.constraints, strict=False)
    return [c.function if value(w) > 0 else -c.function for w, c in pairs if w != 0]


def minimises_quadratic(problem: Problem, best: Found) -> bool:
    """Whether, at these multipliers, L is a convex quadratic. Then d* = p*."""
    if best.multipliers is None or not problem.lagrangian.is_polynomial():
        return False
    hessian = problem.hessian.xreplace({m: w for m, w in best.multipliers.items() if w == 0})
    return not hessian.has(*problem.variables) and -1 not in curvatures(hessian, best.multipliers)


def by_convexity(problem: Problem, best: Found) -> str | None:
    """A stationary point of a convex L minimises it, and L ≤ f at every feasible point."""
    if best.multipliers is None:
        return None
    reason = "the KKT conditions suffice, for at these multipliers the Lagrangian is convex"
    if minimises_quadratic(problem, best):
        return reason
    for solved in ({}, *filter(None, [affine_solution(problem)])):
        region = convex_region([Condition(f.xreplace(solved), r) for f, r in problem.conditions])
        objective = problem.objective.xreplace(solved)
        if all(is_convex_on(c.xreplace(solved), region) for c in _pressing(problem, best)):
            if is_convex_on(objective, region):
                return reason + " along the linear equalities" * bool(solved)
            if value(best.value) < 0 and is_log_concave_on(-objective, region):
                return "the KKT conditions suffice, for the objective is log-concave"
    return None


def by_logarithms(problem: Problem, best: Found) -> str | None:
    """Geometric programming: (sum of monomials) ≤ (one monomial) is convex in log x.

    Where a variable is 0 the argument holds by continuity, if no right-hand side vanishes.
    """
    box = bounds(problem.conditions)
    if best.multipliers is None or not all(
        x in box and box[x][0] >= 0 and value(best.point[x]) > 0 for x in problem.variables
    ):
        return None
    nonzero = {x for x in box if box[x][0] > 0 or Condition(-x, "<") in problem.domain}
    nonzero |= {c.function for c in problem.domain if c.relation == "!="}
    positive = {x: sp.Dummy(positive=True) for x in problem.variables}
    nonzero, divisors = {positive.get(x) for x in nonzero}, set[sp.Symbol]()
    for index, function in enumerate([problem.objective, *_pressing(problem, best)]):
        terms = sp.expand(function.xreplace(positive)).as_coefficients_dict(*positive.values())
        terms[sp.S.One] -= 0 if index else best.value
        below = [monomial for monomial, weight in terms.items() if value(weight) < 0]
        factors = (f.as_base_exp() for m in terms if m != 1 for f in sp.Mul.make_args(m))
        if len(below) != 1 or not all(b.is_Symbol and p.is_number for b, p in factors):
            return None
        # The right-hand side is positive if it must beat f's best value or a positive constant.
        must_be_positive = index == 0 or value(terms[sp.S.One]) > 0
        (nonzero if must_be_positive else divisors).update(below[0].free_symbols)
    if divisors <= nonzero:
        return "the problem is convex in the logarithms of its variables (a geometric program)"
    return None


def by_compactness(problem: Problem) -> str | None:
    """Weierstrass, for a complete list of candidates: some point must be the minimum.

    A set that runs to infinity does so in a direction d that the leading terms allow.
    """
    if any(c.relation != "<=" for c in problem.domain):
        return None
    cone = [
        Condition(_leading_terms(function, problem.variables), relation)
        for function, relation in (Condition(problem.core, "<="), *problem.conditions)
        if function.is_polynomial(*problem.variables)
    ]
    for index, x in enumerate(problem.variables):
        for side in (1, -1):
            d = dict.fromkeys(problem.variables[:index], sp.S.Zero) | {x: sp.Integer(side)}
            if not is_empty([Condition(f.xreplace(d), r) for f, r in cone]):
                return None
    return "the points at least as good form a compact set, and no other candidate is better"


def _leading_terms(function: sp.Expr, variables: Sequence[sp.Symbol]) -> sp.Expr:
    if is_affine(function) and not sp.expand(function).free_symbols:
        return sp.S.Zero
    polynomial = sp.Poly(function, *variables)
    top = {m: c for m, c in polynomial.terms() if sum(m) == polynomial.total_degree()}
    return sp.Poly.from_dict(top, *variables).as_expr()
