"""Proofs of convexity, counterexamples to it, and Slater's condition."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np
import sympy as sp

from widemargin.lagrange.arithmetic import Point, curvatures, row_reduce, value
from widemargin.lagrange.lifting import find_point, is_empty
from widemargin.lagrange.limits import attempt
from widemargin.lagrange.problem import Condition, Problem, domain_of, is_affine
from widemargin.lagrange.search import descents, rounded


def bounds(conditions: Sequence[Condition]) -> dict[sp.Symbol, tuple[sp.Expr, sp.Expr]]:
    """The lower and upper limit of each variable that has an inequality to itself."""
    box: dict[sp.Symbol, tuple[sp.Expr, sp.Expr]] = {}
    for function, relation in conditions:
        if relation in ("<", "<=") and len(function.free_symbols) == 1 and is_affine(function):
            (x,) = function.free_symbols
            if slope := sp.expand(function.diff(x)):
                low, high = box.get(x, (-sp.oo, sp.oo))
                limit = -function.subs(x, 0) / slope
                box[x] = (low, min(high, limit)) if slope > 0 else (max(low, limit), high)
    return box


def is_convex_on(function: sp.Expr, region: Sequence[Condition]) -> bool:
    """Whether the function is provably convex on a convex region."""
    if is_affine(function):
        return True
    factor, rest = function.as_independent(*function.free_symbols, as_Add=False)
    if rest.is_Pow and rest.exp.is_Rational and rest.exp >= sp.S.Half and _is_square(rest.base):
        return bool(value(factor) > 0)  # a power of a norm
    terms = [factor * term for term in sp.Add.make_args(rest)]
    curved = [term for term in terms if not term.is_polynomial()]
    polynomial = sp.Add(*(term for term in terms if term not in curved))
    for groups in ([*curved, polynomial], terms):
        if (
            len(terms) > 1
            and function not in groups
            and all(is_convex_on(group, region) for group in groups)
        ):
            return True
    inside = [Condition(c.function, "<") for c in region]
    edges = domain_of([function])
    hessian = sp.hessian(function, list(sp.ordered(function.free_symbols))).expand()
    if not edges and not hessian.free_symbols:
        return -1 not in curvatures(hessian, {})
    if any(-1 in curvatures(hessian, point) for point in _samples(function, inside)):
        return False
    if not _has_room(tuple(region)):
        return False
    # The Hessian says nothing of a kink or a pole, so there must be none inside.
    for edge, _ in edges:
        if not (_is_positive(edge, inside, "<") or _is_positive(-edge, inside, "<")):
            return False
    return all(
        _is_positive(hessian.extract(rows, rows).det(method="berkowitz"), inside, "<=")
        for size in range(1, hessian.rows + 1)
        for rows in map(list, combinations(range(hessian.rows), size))
    )


def is_log_concave_on(function: sp.Expr, region: Sequence[Condition]) -> bool:
    """Whether the function is positive just on a convex set, with a concave logarithm there."""
    inside, signed = [Condition(c.function, "<") for c in region], 0
    for factor in sp.Mul.make_args(function):
        base, power = factor.as_base_exp()
        if factor.is_number:
            if factor < 0:
                return False
        elif base is sp.E:
            if not is_convex_on(-power, region):
                return False
        elif not (power.is_number and power > 0 and is_convex_on(-base, region)):
            return False
        elif power.is_Integer and not _is_positive(base, inside, "<="):
            signed += 1 if power.is_odd else 2  # two negative factors make a positive product
    return signed <= 1 and _has_room(tuple(region))


@lru_cache
def _has_room(region: tuple[Condition, ...]) -> bool:
    """Whether a region has an interior; if not, whatever is shown of its inside is idle."""
    walls = tuple(Condition(c.function, "<=") for c in region)
    formulas = sp.Tuple(*(c.function for c in region))
    problem = Problem(sp.S.Zero, walls, (), tuple(sp.ordered(formulas.free_symbols)))
    return bool(attempt(0.3, has_interior, problem, list(_samples(sp.S.Zero, walls))))


def _is_square(function: sp.Expr) -> bool:
    """Whether the function is |Ax + b|²."""
    variables = list(function.free_symbols)
    if not function.is_polynomial() or sp.total_degree(function, *variables) != 2:
        return False
    form = sp.Poly(function, *variables).homogenize(sp.Dummy())
    return -1 not in curvatures(sp.hessian(form.as_expr(), form.gens), {})


def _is_positive(function: sp.Expr, inside: Sequence[Condition], relation: str) -> bool:
    """Whether provably −function < 0, or ≤ 0, throughout an open region."""
    if Condition(-function, "<") in inside:
        return True
    shifts = {
        x: low + sp.Dummy(positive=True) if low.is_finite else high - sp.Dummy(positive=True)
        for x, (low, high) in bounds(inside).items()
    }
    real = {x: shifts.get(x, sp.Dummy(real=True)) for x in function.free_symbols}
    shifted = sp.factor(function.xreplace(real))
    if shifted.is_positive or (relation == "<=" and shifted.is_nonnegative):
        return True
    if any(value(function, point) < 0 for point in _samples(function, inside)):
        return False
    relevant = [c for c in inside if c.function.free_symbols & function.free_symbols]
    opposite = Condition(sp.factor(function), "<=" if relation == "<" else "<")
    return bool(attempt(0.3, is_empty, [opposite, *relevant]))


def _samples(function: sp.Expr, inside: Sequence[Condition]) -> Iterator[Point]:
    """Seeded points of a region at which the function is smooth."""
    edges = [Condition(e, "!=" if r == "!=" else "<") for e, r in domain_of([function])]
    formulas = sp.Tuple(function, *(c.function for c in inside))
    variables, random = list(sp.ordered(formulas.free_symbols)), np.random.default_rng(0)
    for index in range(18):
        numbers = random.normal(size=len(variables)) * (0.2, 1, 5)[index % 3]
        point = rounded(variables, numbers if index % 2 else abs(numbers), 1000)
        if all(condition.holds(point) for condition in (*inside, *edges)):
            yield point


def convex_region(conditions: Sequence[Condition]) -> list[Condition]:
    """Those inequalities that provably describe a convex set."""
    walls = [c for c in conditions if c.relation in ("<", "<=") and c.function.free_symbols]
    region = [c for c in walls if is_affine(c.function)]
    return region + [c for c in walls if c not in region and is_convex_on(c.function, region)]


def is_convex(problem: Problem) -> bool | None:
    """Whether f and each c are convex on a convex domain, and each h is affine."""
    functions = [problem.objective]
    for function, relation in problem.constraints:
        functions += [function, -function] if relation == "==" else [function]
    region = convex_region(problem.domain)
    inside = [Condition(c.function, "<") for c in region]
    if all(
        c in region or (c.relation == "!=" and Condition(-c.function, "<") in region)
        for c in problem.domain
    ) and all(is_convex_on(function, region) for function in functions):
        return True
    for function in functions:
        if function.free_symbols:
            hessian = sp.hessian(function, problem.variables)
            points = _samples(function, [*inside, *problem.domain])
            if any(-1 in curvatures(hessian, point) for point in points):
                return False
    return None


def affine_solution(problem: Problem) -> Point:
    """The affine equalities, solved for some of the variables."""
    origin = dict.fromkeys(problem.variables, sp.S.Zero)
    flat = [sp.expand(h) for h, r in problem.constraints if r == "==" and is_affine(h)]
    rows = row_reduce([[*problem.gradient(h), h.xreplace(origin)] for h in flat], {})
    x = [*problem.variables, sp.S.One]
    return {
        x[j]: sp.expand(x[j] - sum(a * b for a, b in zip(row, x, strict=True)))
        for j, row in rows.items()
        if j < len(problem.variables)
    }


def has_interior(problem: Problem, known: Sequence[Point]) -> bool:
    """Whether a feasible point meets every inequality strictly."""
    strict = [Condition(f, "<" if r == "<=" else r) for f, r in problem.constraints]
    strict += problem.domain
    if any(all(c.holds(point) for c in strict) for point in known):
        return True
    room = sp.Dummy()
    roomy = [Condition(f + room if r == "<=" else f, r) for f, r in problem.constraints]
    search = Problem(
        -room, (*roomy, Condition(room - 1, "<=")), problem.domain, (*problem.variables, room)
    )
    solved = affine_solution(problem)
    for end in descents(search, search.objective, starts=4):
        point = rounded(search.variables, end, 10**6)
        point |= {x: formula.xreplace(point) for x, formula in solved.items()}
        if all(c.holds(point) for c in strict):
            return True
    return find_point([*roomy, *problem.domain, Condition(-room, "<")]) is not None
