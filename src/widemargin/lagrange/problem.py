"""A problem in standard form: minimise f with cᵢ ≤ 0 and hⱼ = 0, where L = f + Σαc + Σβh."""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import sympy as sp

from widemargin.lagrange.arithmetic import Point, value
from widemargin.lagrange.grammar import Reader

MAX_VARIABLES = 12
MAX_CONSTRAINTS = 30

COMPARE: dict[str, Any] = {
    "==": operator.eq,
    "<=": operator.le,
    "<": operator.lt,
    "!=": lambda a, b: abs(a) > b,
}
_ASSUMPTIONS = {"positive": ">", "negative": "<", "nonnegative": ">=", "nonpositive": "<="}


class Condition(NamedTuple):
    """`function relation 0`, the relation being ==, <=, < or !=."""

    function: sp.Expr
    relation: str

    def holds(self, point: Point) -> bool:
        return bool(COMPARE[self.relation](value(self.function, point), 0))


@dataclass(frozen=True)
class Problem:
    objective: sp.Expr  # negated already if the user maximises
    constraints: tuple[Condition, ...]  # == and <=, which have multipliers
    domain: tuple[Condition, ...]  # strict inequalities, and where the formulas are defined
    variables: tuple[sp.Symbol, ...]
    maximize: bool = False

    @property
    def sense(self) -> int:
        return -1 if self.maximize else 1

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.domain + self.constraints

    @cached_property
    def multipliers(self) -> tuple[sp.Symbol, ...]:
        """One for each constraint: alpha_i for inequalities and beta_j for equalities."""
        counts, taken, names = {"<=": 0, "==": 0}, {x.name for x in self.variables}, []
        for _, relation in self.constraints:
            counts[relation] += 1
            name = f"{'alpha' if relation == '<=' else 'beta'}_{counts[relation]}"
            while name in taken:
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
    def core(self) -> sp.Expr:
        """The objective without what keeps its order: constants, and an outer exp, log or root."""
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

    def gradient(self, function: sp.Expr) -> list[sp.Expr]:
        return [function.diff(x) for x in self.variables]

    def is_feasible(self, point: Point) -> bool:
        return all(condition.holds(point) for condition in self.conditions)

    def kkt_system(self) -> list[tuple[sp.Expr, str]]:
        """Stationarity, feasibility, α ≥ 0 and αc = 0."""
        pairs = zip(self.multipliers, self.constraints, strict=True)
        inequalities = [(m, c.function) for m, c in pairs if c.relation == "<="]
        return [
            *((slope, "==") for slope in self.gradient(self.lagrangian)),
            *self.constraints,
            *((m, ">=") for m, _ in inequalities),
            *((m * c, "==") for m, c in inequalities),
        ]


def is_affine(function: sp.Expr) -> bool:
    return all(sp.expand(function.diff(x)).is_number for x in function.free_symbols)


def domain_of(parts: Iterable[sp.Expr]) -> list[Condition]:
    """Where the logarithms, roots and quotients in some formulas are real and finite."""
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


def is_obvious(condition: Condition) -> bool:
    """Whether a condition holds for all real values by its form alone, as −x² ≤ 0 does."""
    function, relation = condition
    real = function.xreplace({x: sp.Dummy(real=True) for x in function.free_symbols})
    fact = {"==": "is_zero", "<=": "is_nonpositive", "<": "is_negative", "!=": "is_nonzero"}
    return bool(getattr(real, fact[relation]))


def as_text(formula: Any) -> str:
    """SymPy input takes the road of typed input, so one grammar and its limits hold for both."""
    if isinstance(formula, bool | sp.logic.boolalg.BooleanAtom):
        raise ValueError(
            f"got {formula} in place of a formula: write an equality as sympy.Eq(a, b) or as "
            "text, and leave out what a symbol's assumptions already decide"
        )
    if isinstance(formula, sp.Rel):
        return f"{as_text(formula.lhs)} {formula.rel_op} {as_text(formula.rhs)}"
    if isinstance(formula, sp.Expr):
        if formula.has(sp.I, sp.zoo):  # as text, each would read as a variable
            raise ValueError(f"{formula} is not real")
        for x in formula.free_symbols:
            if not x.is_Symbol or x.is_integer or Reader(str(x)).expression() != sp.Symbol(str(x)):
                raise ValueError(f"{x} cannot be a variable: use a real symbol with a plain name")
        return str(sp.sstr(formula.xreplace({sp.E: sp.Symbol("exp(1)")}), full_prec=False))
    if isinstance(formula, str | Real):
        return str(formula)
    raise ValueError(f"expected text, a number or a SymPy expression, not {formula!r}")


def as_texts(objective: Any, constraints: Any) -> tuple[str, list[str], set[sp.Symbol]]:
    """The problem as text, and its symbols. A positive one, say, brings that constraint along."""
    if isinstance(constraints, str) or not isinstance(constraints, Iterable):
        constraints = [] if constraints is None else [constraints]
    given = [p for c in constraints for p in (c.args if isinstance(c, sp.And) else [c])]
    texts = [as_text(constraint) for constraint in given]
    formulas = sp.Tuple(*(f for f in (objective, *given) if isinstance(f, sp.Basic)))
    for x in sp.ordered(formulas.free_symbols):
        signs = [sign for fact, sign in _ASSUMPTIONS.items() if getattr(x, f"is_{fact}")]
        texts += [f"{x} {sign} 0" for sign in signs[:1]]
    return as_text(objective), texts, formulas.free_symbols


def read_number(text: str) -> sp.Expr:
    number = Reader(text).expression()
    if not number.is_number:
        raise ValueError(f"expected a number, not {text!r}")
    return number


def read_problem(objective: str, constraints: Sequence[str], maximize: bool = False) -> Problem:
    readers = [Reader(text) for text in (objective, *constraints)]
    function = readers[0].expression()
    conditions = []
    for reader in readers[1:]:
        for left, relation, right in reader.relations():
            difference = right - left if ">" in relation else left - right
            conditions.append(Condition(difference, relation.replace(">", "<")))
        if len(conditions) > MAX_CONSTRAINTS:
            raise ValueError(f"a problem may have at most {MAX_CONSTRAINTS} constraints")
    parts = [function, *(c.function for c in conditions), *(p for r in readers for p in r.parts)]
    variables = sorted(sp.Tuple(*parts).free_symbols, key=_natural_order)
    if not 0 < len(variables) <= MAX_VARIABLES:
        raise ValueError(f"a problem needs 1 to {MAX_VARIABLES} variables, not {len(variables)}")
    names = {x.name for x in variables}
    for name in sorted(names):
        if len(name) > 1 and set(name) <= names:
            raise ValueError(f"{name} is ambiguous: write {'*'.join(name)}, or rename the variable")
    domain = dict.fromkeys([*(c for c in conditions if c.relation == "<"), *domain_of(parts)])
    return Problem(
        objective=-function if maximize else function,
        constraints=tuple(c for c in conditions if c.relation != "<"),
        domain=tuple(c for c in domain if not is_obvious(c)),
        variables=tuple(variables),
        maximize=maximize,
    )


def _natural_order(x: sp.Symbol) -> list[str]:
    return [part.zfill(9) if part.isdigit() else part for part in re.split(r"(\d+)", x.name)]
