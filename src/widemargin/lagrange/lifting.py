"""Conditions as polynomials, with a new variable for each part that is not one.

Roots, quotients and strict inequalities lift exactly. For exp, log, sin and the like, the new
variable is only confined by inequalities that the function obeys. That set is larger than the
true one, which still serves to prove it empty.
"""

from collections.abc import Iterable, Iterator, Sequence

import sympy as sp

from widemargin.lagrange.arithmetic import Point, value
from widemargin.lagrange.problem import Condition, is_obvious
from widemargin.lagrange.varieties import extreme_points


class Lifting:
    def __init__(self, objective: sp.Expr, conditions: Iterable[Condition]) -> None:
        self.exact = True
        self._equalities: list[sp.Expr] = []
        self._inequalities: list[sp.Expr] = []
        self._names: dict[sp.Expr, sp.Symbol] = {}
        self._objective = self._lift(objective)
        for function, relation in conditions:
            self._require(self._lift(function), relation)

    def points(self, variables: Sequence[sp.Symbol]) -> Iterator[Point]:
        """See `extreme_points`."""
        inequalities = list(dict.fromkeys(self._inequalities))
        everything = [*reversed(self._names.values()), *variables] or [sp.Dummy()]
        for point in extreme_points(self._objective, self._equalities, inequalities, everything):
            yield {x: point[x] for x in variables}

    def _require(self, polynomial: sp.Expr, relation: str) -> None:
        if relation in ("<", "!="):  # whatever has a reciprocal is not 0
            self._name(sp.Pow(polynomial, -1, evaluate=False))
        if relation != "!=":
            (self._equalities if relation == "==" else self._inequalities).append(polynomial)

    def _lift(self, part: sp.Expr) -> sp.Expr:
        if part.is_Rational or part.is_Symbol:
            return part
        if part.is_Add or part.is_Mul:
            return part.func(*map(self._lift, part.args))
        if part.is_Pow and part.exp.is_Rational:
            base, (p, q) = self._lift(part.base), (part.exp.p, part.exp.q)
            if q > 1:
                base = self._name(sp.Pow(base, sp.Rational(1, q), evaluate=False))
            return (base if p > 0 else self._name(sp.Pow(base, -1, evaluate=False))) ** abs(p)
        return self._name(part)

    def _name(self, part: sp.Expr) -> sp.Symbol:
        if part in self._names:
            return self._names[part]
        u = self._names[part] = sp.Dummy()
        if part.is_Pow and part.exp == -1:
            self._equalities.append(u * part.base - 1)
        elif part.is_Pow and part.exp.is_Rational:
            self._equalities.append(u**part.exp.q - part.base)
            self._inequalities.append(-u)
        elif isinstance(part, sp.CRootOf):
            self._equalities.append(part.poly.as_expr(u))
            self._confine(part, u)
        else:
            self._confine(part, u)
        return u

    def _confine(self, part: sp.Expr, u: sp.Symbol) -> None:
        self.exact = False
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


def find_point(conditions: Sequence[Condition]) -> Point | None:
    """A point that meets the conditions, or None if provably none does.

    Raises NotImplementedError when neither can be shown.
    """
    for function, relation in conditions:
        if relation in ("<", "<=", "==") and any(
            is_obvious(Condition(side * function, "<=" if relation == "<" else "<"))
            for side in ((-1, 1) if relation == "==" else (-1,))
        ):
            return None
    variables = list(sp.ordered(sp.Tuple(*(c.function for c in conditions)).free_symbols))
    undecided = False
    for point in Lifting(sp.S.Zero, conditions).points(variables):
        if all(condition.holds(point) for condition in conditions):
            return point
        undecided = True
    if undecided:
        raise NotImplementedError
    return None


def is_empty(conditions: Sequence[Condition]) -> bool:
    return find_point(conditions) is None
