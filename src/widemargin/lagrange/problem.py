"""A problem in standard form: minimise f with cᵢ ≤ 0 and hⱼ = 0, where L = f + Σαc + Σβh."""

import operator
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import sympy as sp

from widemargin.lagrange.arithmetic import FINE, Point, value

Box = dict[sp.Symbol, tuple[sp.Expr, sp.Expr]]

COMPARE: dict[str, Any] = {
    "==": operator.eq,
    "<=": operator.le,
    "<": operator.lt,
    "!=": lambda a, b: abs(a) > b,
}

# Every candidate asks for the same gradients.
_derivative = lru_cache(maxsize=4096)(sp.diff)


class Condition(NamedTuple):
    """`function relation 0`, the relation being ==, <=, < or !=."""

    function: sp.Expr
    relation: str

    def holds(self, point: Point) -> bool:
        return bool(COMPARE[self.relation](value(self.function, point), 0))

    def negated(self) -> "Condition":
        opposite = {"<": "<=", "<=": "<", "==": "!=", "!=": "=="}[self.relation]
        return Condition(-self.function, opposite)

    def is_obvious(self) -> bool:
        """Return whether it holds for all real values by its form alone, as −x² ≤ 0 does."""
        real = {x: sp.Dummy(real=True) for x in self.function.free_symbols}
        fact = {"==": "is_zero", "<=": "is_nonpositive", "<": "is_negative", "!=": "is_nonzero"}
        return bool(getattr(self.function.xreplace(real), fact[self.relation]))


@dataclass(frozen=True)
class Problem:
    objective: sp.Expr  # negated already if the user maximises
    constraints: tuple[Condition, ...]  # == and <=, which have multipliers
    domain: tuple[Condition, ...]  # strict inequalities, and where the formulas are defined
    variables: tuple[sp.Symbol, ...]
    maximize: bool = False
    parameters: tuple[sp.Symbol, ...] = ()  # symbols that stay free; the domain has their limits

    @property
    def sense(self) -> int:
        return -1 if self.maximize else 1

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.domain + self.constraints

    @property
    def assumptions(self) -> tuple[Condition, ...]:
        """The conditions on the parameters alone."""
        return tuple(
            c for c in self.domain if self.parameters and not c.function.has(*self.variables)
        )

    @cached_property
    def multipliers(self) -> tuple[sp.Symbol, ...]:
        """One for each constraint: alpha_i for inequalities and beta_j for equalities."""
        counts, names = {"<=": 0, "==": 0}, []
        for _, relation in self.constraints:
            counts[relation] += 1
            name = f"{'alpha' if relation == '<=' else 'beta'}_{counts[relation]}"
            while sp.Symbol(name) in self.variables + self.parameters:
                name += "_"
            names.append(sp.Symbol(name))
        return tuple(names)

    @cached_property
    def lagrangian(self) -> sp.Expr:
        pairs = zip(self.multipliers, self.constraints, strict=True)
        return sp.Add(self.objective, *(m * c.function for m, c in pairs))

    @cached_property
    def hessian(self) -> sp.Matrix:
        return sp.hessian(self.lagrangian, self.variables)

    @cached_property
    def ranking(self) -> sp.Expr:
        """A function that orders points as f does: f without an outer exp, log or root."""
        function, sign = self.objective, 1
        while function.free_symbols:
            varying = function.as_independent(*self.variables, as_Add=True)[1]
            factor, rest = sp.factor_terms(varying).as_independent(*self.variables, as_Add=False)
            sign *= sp.sign(factor)
            base, power = rest.as_base_exp()
            if base.is_number and base > 0:
                function = power * sp.log(base)
            elif isinstance(rest, sp.log | sp.atan) or (
                power.is_Rational and power.q > 1 and power > 0
            ):
                function = rest.args[0]
            else:
                return sign * rest
        return sp.S.Zero

    def slopes(self, function: sp.Expr, point: Point) -> list[float]:
        return [float(value(slope, point)) for slope in self.gradient(function)]

    def gradient(self, function: sp.Expr) -> list[sp.Expr]:
        return [_derivative(function, x) for x in self.variables]

    def kkt_system(self) -> list[tuple[sp.Expr, str]]:
        """Return stationarity, feasibility, α ≥ 0 and αc = 0, as (function, relation)."""
        pairs = zip(self.multipliers, self.constraints, strict=True)
        inequalities = [(m, c.function) for m, c in pairs if c.relation == "<="]
        return [
            *((slope, "==") for slope in self.gradient(self.lagrangian)),
            *self.constraints,
            *((m, ">=") for m, _ in inequalities),
            *((m * c, "==") for m, c in inequalities),
        ]


def meets(point: Point, conditions: Iterable[Condition]) -> bool:
    """Return whether a point is real and, by substitution, satisfies the conditions."""
    is_real = (number.is_Rational or not FINE.isnan(value(number)) for number in point.values())
    return all(condition.holds(point) for condition in conditions) and all(is_real)


def is_affine(function: sp.Expr, parameters: Collection[sp.Symbol] = ()) -> bool:
    variables = symbols_in(function, parameters=parameters)
    return not any(sp.expand(function.diff(x)).has(*variables) for x in variables)


def domain_of(parts: Iterable[sp.Expr]) -> list[Condition]:
    """Return the conditions for logarithms, roots and quotients to be real and finite."""
    found = []
    for part in parts:
        for atom in sp.ordered(part.atoms(sp.log, sp.Pow)):
            base = atom.args[0]
            if base.is_number:
                continue
            if isinstance(atom, sp.log) or not atom.exp.is_number:
                found.append(Condition(-base, "<"))
            elif not atom.exp.is_Integer:
                found.append(Condition(-base, "<=" if atom.exp > 0 else "<"))
            elif atom.exp < 0:
                found.append(Condition(base, "!="))
    return list(dict.fromkeys(found))


def symbols_in(*formulas: sp.Expr, parameters: Collection[sp.Symbol] = ()) -> list[sp.Symbol]:
    """Return the symbols of some formulas, other than the parameters, in a fixed order."""
    return list(sp.ordered(sp.Tuple(*formulas).free_symbols.difference(parameters)))


def interior(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """Return the conditions with each inequality made strict."""
    return tuple(Condition(f, "<" if r == "<=" else r) for f, r in conditions)


def affine_solution(
    conditions: Iterable[Condition], parameters: Collection[sp.Symbol] = ()
) -> Point:
    """Return the affine equalities, solved for some of their variables."""
    flat = [sp.expand(h) for h, r in conditions if r == "==" and is_affine(h, parameters)]
    variables = symbols_in(*flat, parameters=parameters)
    return next(iter(sp.solve(flat, variables, dict=True)), {}) if variables else {}


def bounds(conditions: Sequence[Condition]) -> Box:
    """Return (low, high) for each variable that has an affine inequality to itself."""
    box: Box = {}
    for function, relation in conditions:
        if relation in ("<", "<=") and len(function.free_symbols) == 1 and is_affine(function):
            (x,) = function.free_symbols
            if slope := sp.expand(function.diff(x)):
                low, high = box.get(x, (-sp.oo, sp.oo))
                limit = -function.subs(x, 0) / slope
                box[x] = (low, min(high, limit)) if slope > 0 else (max(low, limit), high)
    return box
