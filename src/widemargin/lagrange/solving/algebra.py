"""Finitely many real points of a polynomial system, among them a minimiser if there is one.

Rank the points of a closed set by f, break ties by |x|², then by x₁, x₂ and so on. If f has a
minimum, one point comes first. Near it, the set contains the variety of its active constraints.
There the point is singular, or critical for the first of those functions that is not constant.
Both cases are equations (minors of a Jacobian), which cut the variety down until it is finite.
No constraint qualification is needed, and a continuum of minimisers does no harm.

Other systems are first lifted to polynomials, with a new variable for each part that is not one.
"""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import combinations, count, product
from math import prod
from typing import Any

import sympy as sp
from sympy.polys.groebnertools import groebner
from sympy.polys.matrices import DomainMatrix

from widemargin.lagrange.arithmetic import Point, value
from widemargin.lagrange.problem import Condition, meets, symbols_in

Polynomial = Any  # an element of a SymPy polynomial ring over the rationals
Polynomials = list[Polynomial]
Rows = list[Polynomials]

# SymPy ranks a polynomial's monomials again each time that it needs the leading one.
_GREVLEX = lru_cache(maxsize=2**16)(sp.grevlex)


def find_point(conditions: Sequence[Condition]) -> Point | None:
    """Return a point that meets the conditions, or None if provably none does.

    Raises NotImplementedError when neither can be shown.
    """
    inequalities = [c for c in conditions if "<" in c.relation]
    inequalities += [Condition(s * h, "<=") for h, r in conditions if r == "==" for s in (1, -1)]
    if any(c.negated().is_obvious() for c in inequalities):
        return None
    variables = symbols_in(*(c.function for c in conditions))
    conditions_left, slacks = _without_squared_slacks(conditions)
    undecided = False
    for found in PolynomialSystem(sp.S.Zero, conditions_left).points(
        [x for x in variables if x not in slacks]
    ):
        point = {x: slacks.get(x, x).xreplace(found) for x in variables}
        if meets(point, conditions):
            return point
        undecided = True
    if undecided:
        raise NotImplementedError
    return None


def is_empty(conditions: Sequence[Condition]) -> bool:
    return find_point(conditions) is None


def _without_squared_slacks(conditions: Sequence[Condition]) -> tuple[list[Condition], Point]:
    """Return the conditions with g ≤ 0 for g + s² = 0, if s occurs only there, and each s."""
    rest, slacks = list(conditions), {}
    for index, (h, relation) in enumerate(conditions):
        for s in symbols_in(h) if relation == "==" and h.is_polynomial() else ():
            weight = h.coeff(s, 2)
            if weight.is_Rational and weight and sum(c.function.has(s) for c in conditions) == 1:
                g = (h - weight * s**2) / weight
                if not g.has(s):
                    rest[index], slacks[s] = Condition(g, "<="), sp.sqrt(-g)
                    break
    return rest, slacks


class PolynomialSystem:
    """An objective and conditions as polynomials.

    Roots, quotients and strict inequalities lift exactly. For exp, log, sin and the like, the
    new variable only obeys inequalities that the function does, and `exact` is false. That set
    is larger than the true one, which still serves to prove it empty.
    """

    def __init__(self, objective: sp.Expr, conditions: Iterable[Condition]) -> None:
        self.exact = True
        self._equalities: list[sp.Expr] = []
        self._inequalities: list[sp.Expr] = []
        self._names: dict[sp.Expr, sp.Symbol] = {}
        self._objective = self._lift(objective)
        for function, relation in conditions:
            self._require(self._lift(function), relation)

    def points(self, variables: Sequence[sp.Symbol]) -> Iterator[Point]:
        """Yield the points that can come first. There are none only if the set is empty."""
        everything = [*reversed(self._names.values()), *variables] or [sp.Dummy()]
        ring = sp.ring(everything, sp.QQ, _GREVLEX)[0]
        ranking = [ring(self._objective), sum(x**2 for x in ring.gens), *ring.gens]
        inequalities = list(dict.fromkeys(self._inequalities))
        polynomials, seen = [ring(c) for c in inequalities], set[Any]()

        def visit(equations: Polynomials, first: int) -> Iterator[Point]:
            basis = groebner([p for p in equations if p], ring)
            for point in _critical_points(basis, ranking, seen):
                if not any(value(c, point) > 0 for c in inequalities):  # a doubtful point stays
                    yield {x: point[x] for x in variables}
            if not _is_finite(basis, ring):  # make each later inequality active in turn
                for index in range(first, len(polynomials)):
                    if active := polynomials[index].rem(basis):
                        yield from visit([*basis, active], index + 1)

        return visit([ring(h) for h in self._equalities], 0)

    def _require(self, polynomial: sp.Expr, relation: str) -> None:
        if relation in ("<", "!="):  # whatever has a reciprocal is not 0
            self._variable_for(sp.Pow(polynomial, -1, evaluate=False))
        if relation != "!=":
            (self._equalities if relation == "==" else self._inequalities).append(polynomial)

    def _lift(self, part: sp.Expr) -> sp.Expr:
        if part.is_Rational or part.is_Symbol:
            return part
        if part.is_Add or part.is_Mul:
            return part.func(*map(self._lift, part.args))
        if part.is_Pow and part.exp.is_Rational:
            base, (p, q) = self._lift(part.base), (part.exp.p, part.exp.q)
            for power in [sp.Rational(1, q)] * (q > 1) + [-1] * (p < 0):  # root, then reciprocal
                base = self._variable_for(sp.Pow(base, power, evaluate=False))
            return base ** abs(p)
        return self._variable_for(part)

    def _variable_for(self, part: sp.Expr) -> sp.Symbol:
        if part in self._names:
            return self._names[part]
        u = self._names[part] = sp.Dummy()
        if part.is_Pow and part.exp == -1:
            self._equalities.append(u * part.base - 1)
        elif part.is_Pow and part.exp.is_Rational:
            self._equalities.append(u**part.exp.q - part.base)
            self._inequalities.append(-u)
        else:
            self._relax(part, u)
        return u

    def _relax(self, part: sp.Expr, u: sp.Symbol) -> None:
        self.exact = False
        if isinstance(part, sp.CRootOf):
            self._equalities.append(part.poly.as_expr(u))
        if part.is_number:
            if not 1e-100 < abs(value(part)) < 1e100:
                raise OverflowError
            middle = sp.Rational(str(sp.Float(value(part), 12)))
            self._inequalities += [side * (u - middle) - abs(middle) / 10**10 for side in (1, -1)]
        elif isinstance(part, sp.exp):
            self._require(-u, "<")
            self._require(1 + self._lift(part.exp) - u, "<=")
        elif isinstance(part, sp.log):
            self._require(u + 1 - self._lift(part.args[0]), "<=")
        elif isinstance(part, sp.sin | sp.cos):
            partner = (sp.cos if isinstance(part, sp.sin) else sp.sin)(*part.args)
            other = self._names.get(partner)
            self._require(u**2 + (other or 0) ** 2 - 1, "==" if other else "<=")
        elif part.is_Pow:
            self._require(-u, "<=")


def _is_finite(basis: Polynomials, ring: Any) -> bool:
    return all(any(p.LM[i] == sum(p.LM) for p in basis) for i in range(ring.ngens))


def _critical_points(basis: Polynomials, ranking: Polynomials, seen: set[Any]) -> Iterator[Point]:
    """Yield the singular and the critical points of the variety of a Gröbner basis."""
    ring = ranking[0].ring
    if basis == [ring.one] or tuple(basis) in seen:
        return
    seen.add(tuple(basis))
    if _is_finite(basis, ring):
        yield from _real_points(basis)
        return
    curved = [p for p in basis if sum(p.LM) > 1]
    for polynomial in curved:
        factors = polynomial.factor_list()[1]
        if sum(power for _, power in factors) > 1:
            for factor, _ in factors:
                yield from _critical_points(groebner([*basis, factor], ring), ranking, seen)
            return
    # A linear member of the basis fixes its leading variable, which no other member contains.
    free = [x for x in ring.gens if all(p.LM != x.LM for p in basis)]
    jacobian = [[p.diff(x) for x in free] for p in curved]
    rank = min(len(curved), len(free))
    while rank and not _minors([], jacobian, rank, basis):
        rank -= 1
    if rank == len(free):  # isolated points beside a curve: take them where a minor is not 0
        cuts = _minors([], jacobian, rank, basis)[:1]
        wider = sp.ring([sp.Dummy(), *ring.symbols], sp.QQ, _GREVLEX)[0]
        nonzero = wider.gens[0] * cuts[0].set_ring(wider) - 1
        for point in _real_points(groebner([*(p.set_ring(wider) for p in basis), nonzero], wider)):
            yield {x: point[x] for x in ring.symbols}
    else:
        slopes = ([g.diff(x) for x in free] for g in (g.rem(basis) for g in ranking))
        cuts = next(filter(None, (_minors([slope], jacobian, rank, basis) for slope in slopes)))
    yield from _critical_points(groebner([*basis, *cuts], ring), ranking, seen)


def _minors(top: Rows, rows: Rows, rank: int, basis: Polynomials) -> Polynomials:
    """Return the minors of `top` and any `rank` rows, except those that the basis implies."""
    first, size = (top or rows)[0], rank + len(top)
    domain, found = first[0].ring.to_domain(), []
    for chosen in combinations(rows, rank):
        for columns in combinations(range(len(first)), size):
            entries = [[row[j] for j in columns] for row in (*top, *chosen)]
            if minor := DomainMatrix(entries, (size, size), domain).det().rem(basis):
                found.append(minor.monic())
    return list(dict.fromkeys(found))


def _real_points(basis: Polynomials) -> Iterator[Point]:
    """Yield the real solutions of a system that has finitely many complex ones."""
    ring = basis[0].ring
    if basis == [ring.one]:
        return
    if all(p.is_linear for p in basis):  # the basis is reduced, so each member is x − a
        yield {ring.symbols[p.LM.index(1)]: -sp.QQ.to_sympy(p.coeff(1)) for p in basis}
        return
    choices = []
    for x in ring.gens:
        eliminant = _eliminant(x, basis)
        factors = eliminant.factor_list()[1]
        if sum(power for _, power in factors) > 1:
            for factor, _ in factors:
                if factor.count_roots():
                    equation = ring(factor.as_expr(x.as_expr()))
                    yield from _real_points(groebner([*basis, equation], ring))
            return
        choices.append(_real_roots(eliminant))
        if not choices[-1]:
            return
    equations = [p.as_expr() for p in reversed(basis)]
    decimals = [[Decimal(str(value(root))) for root in roots] for roots in choices]
    for coordinates, nearby in zip(product(*choices), product(*decimals), strict=True):
        if all(_may_vanish(p, nearby) for p in reversed(basis)):
            point = dict(zip(ring.symbols, coordinates, strict=True))
            if not any(abs(value(equation, point)) > 0 for equation in equations):
                yield point


def _may_vanish(polynomial: Polynomial, point: Sequence[Decimal]) -> bool:
    """Return whether the terms cancel to 15 of their 28 digits. Floats could overflow."""
    terms = [
        prod([x**k for x, k in zip(point, powers, strict=True) if k])
        * (Decimal(int(weight.numerator)) / int(weight.denominator))
        for powers, weight in polynomial.items()
    ]
    return bool(abs(sum(terms)) * 10**15 <= sum(map(abs, terms)))


def _real_roots(polynomial: sp.Poly) -> list[sp.Expr]:
    """Return the real roots: in radicals for a quadratic in xᵏ, and as CRootOf otherwise."""
    (step,), inner = polynomial.deflate()
    if step == 1 or inner.degree() > 2:
        return list(polynomial.real_roots())
    powers = inner.real_roots()
    if step % 2:
        return [sp.sign(p) * sp.root(abs(p), step) for p in powers]
    return [side * sp.root(p, step) for p in powers if p > 0 for side in (-1, 1)]


def _eliminant(x: Polynomial, basis: Polynomials) -> sp.Poly:
    """Return the least polynomial in x alone that the basis implies, by Gaussian elimination."""
    echelon: list[tuple[Polynomial, Polynomial]] = []
    power = x.ring.one
    for degree in count():
        rest, terms = power, x**degree
        for row, row_terms in echelon:
            if weight := rest.get(row.LM):
                rest, terms = rest - weight * row, terms - weight * row_terms
        if not rest:
            break
        echelon.append((rest / rest.LC, terms / rest.LC))
        power = (power * x).rem(basis)
    return sp.Poly(terms.as_expr().xreplace({x.as_expr(): sp.Symbol("t")}))
