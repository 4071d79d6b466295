"""Finitely many real points of a polynomial system, among them a minimiser if there is one.

Rank the points of a closed set by f, break ties by |x|², then by x₁, x₂ and so on. If f has a
minimum, one point comes first. Near it, the set contains the variety of its active constraints.
There the point is singular, or critical for the first of those functions that is not constant.
Both cases are equations (minors of a Jacobian), which cut the variety down until it is finite.
No constraint qualification is needed, and a continuum of minimisers does no harm.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, count, product
from typing import Any

import sympy as sp
from sympy.polys.groebnertools import groebner
from sympy.polys.matrices import DomainMatrix

from widemargin.lagrange.arithmetic import Point, value

Polynomial = Any  # an element of a SymPy polynomial ring over the rationals


def extreme_points(
    objective: sp.Expr,
    equalities: Sequence[sp.Expr],
    inequalities: Sequence[sp.Expr],
    variables: Sequence[sp.Symbol],
) -> Iterator[Point]:
    """Points with h = 0 and c ≤ 0. There are none only if the set is empty."""
    ring = sp.ring(variables, sp.QQ, sp.grevlex)[0]
    ranking = [ring(objective), sum(x**2 for x in ring.gens), *ring.gens]
    walls = [ring(c) for c in inequalities]
    seen: set[Any] = set()

    def visit(equations: list[Polynomial], first: int) -> Iterator[Point]:
        basis = groebner([p for p in equations if p], ring)
        for point in _cut_down(basis, ranking, seen):
            if all(value(c, point) <= 0 for c in inequalities):
                yield point
        if not _is_finite(basis, ring):
            for index in range(first, len(walls)):
                if wall := walls[index].rem(basis):
                    yield from visit([*basis, wall], index + 1)

    return visit([ring(h) for h in equalities], 0)


def _is_finite(basis: list[Polynomial], ring: Any) -> bool:
    return all(any(p.LM[i] == sum(p.LM) for p in basis) for i in range(ring.ngens))


def _cut_down(
    basis: list[Polynomial], ranking: list[Polynomial], seen: set[Any]
) -> Iterator[Point]:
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
                yield from _cut_down(groebner([*basis, factor], ring), ranking, seen)
            return
    # A linear member of the basis fixes its leading variable, which no other member contains.
    free = [x for x in ring.gens if all(p.LM != x.LM for p in basis)]
    jacobian = [[p.diff(x) for x in free] for p in curved]
    rank = min(len(curved), len(free))
    while rank and not _minors([], jacobian, rank, basis):
        rank -= 1
    if rank == len(free):  # isolated points beside a curve: take them where a minor is not 0
        cuts = _minors([], jacobian, rank, basis)[:1]
        wider = sp.ring([sp.Dummy(), *ring.symbols], sp.QQ, sp.grevlex)[0]
        nonzero = wider.gens[0] * cuts[0].set_ring(wider) - 1
        for point in _real_points(groebner([*(p.set_ring(wider) for p in basis), nonzero], wider)):
            yield {x: point[x] for x in ring.symbols}
    else:
        slopes = ([g.diff(x) for x in free] for g in (g.rem(basis) for g in ranking))
        cuts = next(filter(None, (_minors([slope], jacobian, rank, basis) for slope in slopes)))
    yield from _cut_down(groebner([*basis, *cuts], ring), ranking, seen)


def _minors(
    top: list[list[Polynomial]], rows: list[list[Polynomial]], rank: int, basis: list[Polynomial]
) -> list[Polynomial]:
    """The minors of `top` and any `rank` of the rows, but for those that the basis implies."""
    first, size = (top or rows)[0], rank + len(top)
    domain, found = first[0].ring.to_domain(), []
    for chosen in combinations(rows, rank):
        for columns in combinations(range(len(first)), size):
            entries = [[row[j] for j in columns] for row in (*top, *chosen)]
            if minor := DomainMatrix(entries, (size, size), domain).det().rem(basis):
                found.append(minor.monic())
    return list(dict.fromkeys(found))


def _real_points(basis: list[Polynomial]) -> Iterator[Point]:
    """The real solutions of a system that has finitely many complex ones."""
    ring = basis[0].ring
    if basis == [ring.one]:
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
    for coordinates in product(*choices):
        point = dict(zip(ring.symbols, coordinates, strict=True))
        if all(value(equation, point) == 0 for equation in equations):
            yield point


def _real_roots(polynomial: sp.Poly) -> list[sp.Expr]:
    """In radicals for a quadratic in xᵏ, and as CRootOf otherwise."""
    (step,), inner = polynomial.deflate()
    if step == 1 or inner.degree() > 2:
        return list(polynomial.real_roots())
    powers = inner.real_roots()
    if step % 2:
        return [sp.sign(p) * sp.root(abs(p), step) for p in powers]
    return [side * sp.root(p, step) for p in powers if p > 0 for side in (-1, 1)]


def _eliminant(x: Polynomial, basis: list[Polynomial]) -> sp.Poly:
    """The least polynomial in x alone that the basis implies: 1, x, x², … become dependent."""
    echelon: list[tuple[Polynomial, Polynomial]] = []
    power = x.ring.one
    for degree in count():
        rest, recipe = power, x**degree
        for row, row_recipe in echelon:
            if weight := rest.get(row.LM):
                rest, recipe = rest - weight * row, recipe - weight * row_recipe
        if not rest:
            break
        echelon.append((rest / rest.LC, recipe / rest.LC))
        power = (power * x).rem(basis)
    return sp.Poly(recipe.as_expr().xreplace({x.as_expr(): sp.Symbol("t")}))
