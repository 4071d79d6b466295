"""The caller's arguments as text, and that text as a problem."""

import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import sympy as sp

from widemargin.lagrange.problem import Condition, Problem, domain_of
from widemargin.lagrange.reading.grammar import Reader

MAX_VARIABLES = 12
MAX_CONSTRAINTS = 30

_ASSUMPTIONS = {"positive": ">", "negative": "<", "nonnegative": ">=", "nonpositive": "<="}


def as_text(formula: Any) -> str:
    """Return a formula as text, so that one grammar and its limits hold for SymPy input too."""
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
    """Return the problem as text, and its symbols. A signed symbol adds that constraint."""
    if isinstance(constraints, str) or not isinstance(constraints, Iterable):
        constraints = [] if constraints is None else [constraints]
    given = [p for c in constraints for p in (c.args if isinstance(c, sp.And) else [c])]
    texts = [as_text(constraint) for constraint in given]
    formulas = sp.Tuple(*(f for f in (objective, *given) if isinstance(f, sp.Basic)))
    for x in sp.ordered(formulas.free_symbols):
        signs = [sign for fact, sign in _ASSUMPTIONS.items() if getattr(x, f"is_{fact}")]
        texts += [f"{x} {sign} 0" for sign in signs[:1]]
    return as_text(objective), texts, formulas.free_symbols


def as_names(symbols: Any) -> list[str]:
    """Return the names in "p, q", in ["p", "q"], or of SymPy symbols."""
    if isinstance(symbols, str):
        return symbols.replace(",", " ").split()
    if not isinstance(symbols, Iterable):
        symbols = [] if symbols is None else [symbols]
    return [as_text(symbol) for symbol in symbols]


def as_named_texts(values: Any) -> dict[str, str]:
    if not isinstance(values, Mapping):
        raise ValueError(f"expected a dictionary from names to numbers, not {values!r}")
    return {str(name): as_text(number) for name, number in values.items()}


def read_number(text: str) -> sp.Expr:
    number = Reader(text).expression()
    if not number.is_number:
        raise ValueError(f"expected a number, not {text!r}")
    return number


def read_problem(
    objective: str,
    constraints: Sequence[str],
    maximize: bool = False,
    parameters: Sequence[str] = (),
) -> Problem:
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
    symbols = sorted(sp.Tuple(*parts).free_symbols, key=_natural_order)
    fixed = tuple(dict.fromkeys(Reader(name).expression() for name in parameters))
    if strays := [p for p in fixed if p not in symbols]:
        raise ValueError(f"the parameter {strays[0]} is not one of the problem's symbols {symbols}")
    variables = [x for x in symbols if x not in fixed]
    if not 0 < len(variables) <= MAX_VARIABLES:
        raise ValueError(f"a problem needs 1 to {MAX_VARIABLES} variables, not {len(variables)}")
    if len(fixed) > MAX_VARIABLES:
        raise ValueError(f"a problem may have at most {MAX_VARIABLES} parameters")
    names = {x.name for x in symbols}
    for name in sorted(names):
        if len(name) > 1 and set(name) <= names:
            raise ValueError(f"{name} is ambiguous: write {'*'.join(name)}, or rename the variable")
    # A strict inequality, or a condition on the parameters alone, has no multiplier.
    limits = [
        c
        for c in conditions
        if c.relation == "<" or (c.function.has(*fixed) and not c.function.has(*variables))
    ]
    domain = dict.fromkeys([*(Condition(-p, "<") for p in fixed), *limits, *domain_of(parts)])
    return Problem(
        objective=-function if maximize else function,
        constraints=tuple(c for c in conditions if c not in limits),
        domain=tuple(c for c in domain if not c.is_obvious()),
        variables=tuple(variables),
        maximize=maximize,
        parameters=fixed,
    )


def _natural_order(x: sp.Symbol) -> list[str]:
    return [part.zfill(9) if part.isdigit() else part for part in re.split(r"(\d+)", x.name)]
