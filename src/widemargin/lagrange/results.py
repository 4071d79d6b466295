"""What `solve`, `check_kkt` and `minimax` return, and how it prints."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import sympy as sp

from widemargin.lagrange.arithmetic import value
from widemargin.lagrange.problem import Problem

Status = Literal["optimal", "unproved", "not_attained", "unbounded", "infeasible", "unknown"]

_HEADLINES = {
    "optimal": "Global {optimum}: {value}",
    "unproved": "Best value found, not proved global: {value}",
    "not_attained": "No {optimum}: the {bound} {value} is not attained",
    "unbounded": "Unbounded",
    "infeasible": "Infeasible",
    "unknown": "No {optimum} found",
}
_ANSWERS = {True: "yes", False: "no", None: "unknown"}


def format_number(number: sp.Expr) -> str:
    """Return an exact form with its decimals, or the decimals alone after ~ if it is long."""
    if number.is_Rational or number.is_infinite:
        return str(number)
    decimals = f"{float(value(number)):.10g}"
    if number.has(sp.Float, sp.CRootOf) or len(str(number)) > 60:
        return f"~{decimals}"
    return f"{number} (~{decimals})"


def format_point(point: Mapping[Any, sp.Expr]) -> str:
    return ", ".join(f"{name} = {format_number(number)}" for name, number in point.items())


def format_formula(formula: sp.Expr) -> str:
    if isinstance(formula, sp.Rel):
        left, relation = formula.lhs, formula.rel_op
        if relation != "==" and all(t.could_extract_minus_sign() for t in sp.Add.make_args(left)):
            left, relation = -left, relation.translate(str.maketrans("<>", "><"))
        return f"{format_formula(left)} {relation} 0"
    kinks = {
        root: sp.Function("abs")(root.base.base)
        for root in formula.atoms(sp.Pow)
        if root.exp == sp.S.Half and root.base.is_Pow and root.base.exp == 2
    }
    return str(formula.xreplace(kinks))


@dataclass(frozen=True)
class Candidate:
    """A KKT point, or a point that the KKT conditions cannot rule out.

    `multipliers` is None where there are none: a function has a kink there, or the gradients
    of the active constraints are degenerate. `active` indexes `Solution.constraints`.
    """

    point: dict[str, sp.Expr]
    value: sp.Expr
    multipliers: dict[str, sp.Expr] | None
    active: tuple[int, ...]
    kind: str
    exact: bool

    def __str__(self) -> str:
        lines = [
            f"{format_point(self.point)}: {self.kind}{'' if self.exact else ' (numeric)'}",
            f"value {format_number(self.value)}",
        ]
        if self.multipliers is None:
            lines.append("no multipliers exist: a gradient is undefined or degenerate here")
        elif self.multipliers:
            lines.append(format_point(self.multipliers))
        if self.active:
            lines.append("active: " + ", ".join(f"[{index}]" for index in self.active))
        return "\n    ".join(lines)


@dataclass(frozen=True, repr=False)
class Solution:
    """The answer of `solve`; print it for the whole working.

    `status` says what is proved of `value`, and `reason` how. `convex`, `slater` and the
    `dual_` fields are None where unknown.
    """

    status: Status
    reason: str
    value: sp.Expr | None
    point: dict[str, sp.Expr] | None
    exact: bool
    candidates: tuple[Candidate, ...]
    convex: bool | None
    slater: bool | None
    dual_function: sp.Expr | None
    dual_conditions: tuple[sp.Rel, ...]
    dual_value: sp.Expr | None
    gap: sp.Expr | None
    _problem: Problem
    _complete: bool
    _optima: tuple[Candidate, ...]
    _symbols: dict[sp.Symbol, sp.Symbol] = field(default_factory=dict)  # to the caller's own

    @property
    def lagrangian(self) -> sp.Expr:
        """L = f + Σαc + Σβh, with −f in place of f when maximising."""
        return self._problem.lagrangian.xreplace(self._symbols)

    @property
    def constraints(self) -> tuple[sp.Rel, ...]:
        """The constraints that have multipliers, in the order given, as c ≤ 0 and h = 0."""
        return self._relations(self._problem.constraints)

    @property
    def kkt_system(self) -> tuple[sp.Rel, ...]:
        """Stationarity, feasibility, α ≥ 0 and αc = 0."""
        return self._relations(self._problem.kkt_system())

    def _relations(self, rows: Any) -> tuple[sp.Rel, ...]:
        return tuple(sp.Rel(f.xreplace(self._symbols), 0, r, evaluate=False) for f, r in rows)

    def __repr__(self) -> str:
        return f"Solution(status={self.status!r}, value={self.value}, point={self.point})"

    def __str__(self) -> str:
        problem = self._problem
        goal = "Maximise" if problem.maximize else "Minimise"
        pairs = enumerate(zip(problem.constraints, problem.multipliers, strict=True))
        given = [f"[{i}] {format_formula(f)} {r} 0   ({m})" for i, ((f, r), m) in pairs]
        given += [f"where {format_formula(c)}" for c in self._relations(problem.domain)]
        doubt = "" if self._complete else " (a search found these; there may be more)"
        sections = {
            f"{goal} {format_formula(problem.sense * problem.objective)}": given,
            "Lagrangian" + problem.maximize * " (of minus the objective)": [
                format_formula(problem.lagrangian)
            ],
            "KKT system": [format_formula(row) for row in self.kkt_system],
            f"Candidates{doubt}": [*map(str, self.candidates)] or ["none found"],
            "Duality": self._duality(),
            self._headline(): [
                *(f"at {format_point(candidate.point)}" for candidate in self._optima),
                self.reason,
            ],
        }
        return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items())

    def _headline(self) -> str:
        words = ("maximum", "supremum") if self._problem.maximize else ("minimum", "infimum")
        number = "" if self.value is None else format_number(self.value)
        headline = _HEADLINES[self.status].format(optimum=words[0], bound=words[1], value=number)
        return headline + (" (numeric)" if self.point and not self.exact else "")

    def _duality(self) -> list[str]:
        lines = [f"convex: {_ANSWERS[self.convex]}"]
        if not self._problem.constraints:
            return lines
        lines.append(f"Slater's condition: {_ANSWERS[self.slater]}")
        if self.dual_function is not None:
            lines.append(f"dual function: {format_formula(self.dual_function)}")
        if self.dual_conditions:
            lines.append("  where " + ", ".join(map(format_formula, self.dual_conditions)))
        for name, number in (("d*", self.dual_value), ("gap", self.gap)):
            lines.append(f"{name}: {'unknown' if number is None else format_number(number)}")
        return lines


@dataclass(frozen=True)
class KKTCheck:
    """The answer of `check_kkt`: by how much each of the four conditions fails. True if none."""

    satisfied: bool
    stationarity: float
    feasibility: float
    dual_feasibility: float
    complementarity: float
    multipliers: dict[str, sp.Expr]
    active: tuple[int, ...]

    def __bool__(self) -> bool:
        return self.satisfied

    def __str__(self) -> str:
        names = ("stationarity", "feasibility", "dual_feasibility", "complementarity")
        lines = [f"{name.replace('_', ' ')}: off by {getattr(self, name):.3g}" for name in names]
        lines += [format_point(self.multipliers)] if self.multipliers else []
        return "\n  ".join([f"The KKT conditions {'hold' if self else 'do not hold'}", *lines])


@dataclass(frozen=True)
class Minimax:
    """The answer of `minimax`. Unless `exact`, the values come from a grid search."""

    min_max: sp.Expr
    max_min: sp.Expr
    saddle: dict[str, sp.Expr] | None
    exact: bool

    def __str__(self) -> str:
        mark = "" if self.exact else " (numeric)"
        lines = [
            f"min-max = {format_number(self.min_max)}{mark}",
            f"max-min = {format_number(self.max_min)}{mark}",
        ]
        return "\n".join(
            lines + ([f"saddle at {format_point(self.saddle)}"] if self.saddle else [])
        )
