"""The dual function g(α, β) = inf over x of L, and its supremum d*."""

from typing import NamedTuple

import sympy as sp

from widemargin.lagrange.arithmetic import eigenvalue_signs
from widemargin.lagrange.limits import attempt
from widemargin.lagrange.problem import Condition, Problem, domain_of
from widemargin.lagrange.proving.convexity import follows
from widemargin.lagrange.proving.verdict import decide
from widemargin.lagrange.solving.algebra import is_empty


class Dual(NamedTuple):
    function: sp.Expr
    conditions: tuple[Condition, ...] = ()  # on the multipliers: where the formula holds
    is_total: bool = True  # whether g is no higher elsewhere, so that this gives d*


def dual_function(problem: Problem, convex: bool | None) -> Dual | None:
    if not problem.constraints:
        return None
    pairs = zip(problem.multipliers, problem.constraints, strict=True)
    signs = [Condition(-m, "<=") for m, c in pairs if c.relation == "<="]
    polynomial = not problem.domain and problem.lagrangian.is_polynomial(*problem.variables)
    dual = _of_polynomial(problem) if polynomial else None
    dual = dual or (_of_convex(problem) if convex else None)
    if dual is None or dual.function == -sp.oo:
        return None if problem.parameters else dual  # g may be finite at special parameters
    conditions = [c for c in dict.fromkeys([*dual.conditions, *signs]) if not c.is_obvious()]
    if any(c.function.is_number and not c.holds({}) for c in conditions):
        return Dual(-sp.oo) if all(c.relation != "<" for c in conditions) else None
    if not dual.is_total and attempt(0.2, is_empty, conditions):
        return None
    if problem.parameters:
        conditions = _without_slacks(dual.function, conditions, signs)
        conditions = [c for c in conditions if not follows(c, problem.assumptions)]
    return dual._replace(conditions=tuple(conditions))


def _without_slacks(
    function: sp.Expr, conditions: list[Condition], signs: list[Condition]
) -> list[Condition]:
    """Return the conditions without each multiplier that is only the slack of one equation.

    So C − α − μ = 0 and μ ≥ 0 become α ≤ C.
    """
    for sign in reversed(signs):
        m = -sign.function
        uses = [c for c in conditions if c.function.has(m) and c != sign]
        if not function.has(m) and [c.relation for c in uses] == ["=="]:
            slope = uses[0].function.diff(m)
            if slope.is_number:
                bound = Condition(sp.expand(uses[0].function / slope - m), "<=")
                conditions = [bound if c in uses else c for c in conditions if c != sign]
    return conditions


def dual_optimum(problem: Problem, dual: Dual) -> sp.Expr | None:
    if not dual.is_total:
        return None
    formulas = sp.Tuple(dual.function, *(c.function for c in dual.conditions))
    variables = tuple(m for m in problem.multipliers if formulas.has(m))
    if not variables:
        return dual.function
    strict = tuple(c for c in dual.conditions if c.relation == "<")
    others = tuple(c for c in dual.conditions if c not in strict)
    verdict = decide(Problem(-dual.function, others, strict, variables))
    # If the Hessian is never definite it may still be semi-definite, where g can be finite.
    if verdict.status in ("unproved", "unknown") or (strict and verdict.status == "infeasible"):
        return None
    return -sp.sympify(verdict.value)


def _of_polynomial(problem: Problem) -> Dual | None:
    """Return g if L is quadratic once its odd leading terms vanish, as they must for g > −∞."""
    lagrangian, equations = sp.expand(problem.lagrangian), list[sp.Expr]()
    while True:
        polynomial = sp.Poly(lagrangian, *problem.variables)
        hessian = sp.hessian(lagrangian, problem.variables)
        varies = hessian.has(*problem.variables, *problem.multipliers)
        if not varies or not (odd := _odd_leading_coefficients(polynomial)):
            break
        equations += odd
        solutions = sp.solve(equations, problem.multipliers, dict=True)
        if not solutions or any(e.is_number for e in odd):
            return Dual(-sp.oo)
        lagrangian = sp.expand(problem.lagrangian.xreplace(solutions[0]))
    if polynomial.total_degree() > 2:
        return None
    # L = c + bᵀx + ½xᵀHx has the infimum c − ½bᵀH⁺b, if H ⪰ 0 and b lies in the range of H.
    present = [x for x in problem.variables if lagrangian.diff(x).has(*problem.variables)]
    constant = polynomial.coeff_monomial(1)
    slopes = [polynomial.coeff_monomial(x) for x in problem.variables if x not in present]
    conditions = [Condition(e, "==") for e in (*equations, *slopes)]
    if not present:
        return Dual(constant, tuple(conditions))
    hessian = sp.hessian(lagrangian, present)
    b = sp.Matrix([polynomial.coeff_monomial(x) for x in present])
    if hessian.free_symbols:
        minors = [sp.factor(hessian[:k, :k].det()) for k in range(1, len(present) + 1)]
        if 0 in minors:
            return None
        conditions += [Condition(-minor, "<") for minor in minors]
        function = constant - sp.factor(b.dot(hessian.adjugate() * b) / minors[-1] / 2)
    elif -1 in eigenvalue_signs(hessian, {}):
        return Dual(-sp.oo)
    else:
        conditions += [Condition(sp.expand(b.dot(flat)), "==") for flat in hessian.nullspace()]
        function = sp.expand(constant - b.dot(hessian.pinv() * b) / 2)
    return Dual(function, tuple(conditions))


def _odd_leading_coefficients(polynomial: sp.Poly) -> list[sp.Expr]:
    """Return the coefficients of the highest power, in all variables or one, if it is odd."""
    degrees = {powers: (sum(powers), *powers) for powers in polynomial.monoms()}
    tops = [(i, max(d)) for i, d in enumerate(zip(*degrees.values(), strict=True)) if max(d) % 2]
    return [c for m, c in polynomial.terms() if any(degrees[m][i] == top for i, top in tops)]


def _of_convex(problem: Problem) -> Dual | None:
    """Return g for a convex L, which is least wherever its gradient vanishes."""
    slopes = {x: problem.lagrangian.diff(x) for x in problem.variables}
    curved = [x for x in slopes if slopes[x].has(*problem.variables)]
    conditions = [Condition(slopes[x], "==") for x in slopes if x not in curved]
    solutions = sp.solve([slopes[x] for x in curved], curved, dict=True)
    if len(solutions) != 1 or set(solutions[0]) != set(curved):
        return None
    least = dict.fromkeys(problem.variables, sp.S.Zero) | solutions[0]
    real = {m: sp.Dummy(m.name, real=True) for m in problem.multipliers}
    real |= {p: sp.Dummy(p.name, positive=True) for p in problem.parameters}
    back = {dummy: m for m, dummy in real.items()}
    function = sp.simplify(problem.lagrangian.xreplace(least).xreplace(real))
    function = min(sp.powsimp(sp.expand(function)), function, key=sp.count_ops)
    conditions += [Condition(f.xreplace(least), r) for f, r in problem.domain]
    conditions += domain_of(least.values())
    # SymPy may square an equation to solve it: the root must satisfy the original.
    for x in curved:
        if slope := sp.simplify(slopes[x].xreplace(least).xreplace(real)):
            conditions.append(Condition(slope.xreplace(back), "=="))
    if function.has(sp.I, sp.nan, sp.zoo, sp.LambertW, *problem.variables):
        return None
    return Dual(function.xreplace(back), tuple(conditions), is_total=False)
