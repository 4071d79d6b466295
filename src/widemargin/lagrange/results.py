"""What `solve`, `check_kkt` and `minimax` return, and how it prints."""

from dataclasses import dataclass, field
from typing import Any, Literal

import sympy as sp

from widemargin.lagrange.notation import PLAIN, TYPESET, Plain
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


class _Shown:
    """A result that prints as text, and that a notebook shows as typeset mathematics."""

    def _write(self, notation: Plain) -> str:
        raise NotImplementedError

    def __str__(self) -> str:
        return self._write(PLAIN)

    def _repr_markdown_(self) -> str:
        return self._write(TYPESET)


@dataclass(frozen=True)
class Candidate(_Shown):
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
    _conditions: tuple[sp.Rel, ...] = field(default=(), repr=False)  # on the parameters

    def _place(self, notation: Plain) -> str:
        case = " and ".join(map(notation.formula, self._conditions))
        return notation.point(self.point) + (case and f", if {case}")

    def _write(self, notation: Plain) -> str:
        lines = [
            f"{self._place(notation)}: {self.kind}{'' if self.exact else ' (numeric)'}",
            f"value {notation.number(self.value)}",
        ]
        if self.multipliers is None:
            lines.append("no multipliers exist: a gradient is undefined or degenerate here")
        elif self.multipliers:
            lines.append(notation.point(self.multipliers))
        if self.active:
            lines.append("active: " + ", ".join(f"[{index}]" for index in self.active))
        return "\n    ".join(lines)


@dataclass(frozen=True, repr=False)
class Solution(_Shown):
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

    def _write(self, notation: Plain) -> str:
        problem, formula = self._problem, notation.formula
        goal = "Maximise" if problem.maximize else "Minimise"
        rows = [sp.Rel(f, 0, r, evaluate=False) for f, r in problem.constraints]
        pairs = enumerate(zip(rows, problem.multipliers, strict=True))
        given = [f"[{i}] {formula(c)}   ({formula(m)})" for i, (c, m) in pairs]
        assumed = {c: notation.relation(*c) for c in problem.assumptions}
        given += [f"where {notation.relation(*c)}" for c in problem.domain if c not in assumed]
        given += ["for parameters " + ", ".join(assumed.values())] if assumed else []
        variables = ", ".join(map(formula, problem.variables))
        searched = not (self._complete or problem.parameters)
        sections = {
            f"{goal} {formula(problem.sense * problem.objective)} over {variables}": given,
            "Lagrangian" + problem.maximize * " (of minus the objective)": [
                formula(problem.lagrangian)
            ],
            "KKT system": [notation.relation(*row) for row in problem.kkt_system()],
            "Candidates" + searched * " (a search found these; there may be more)": [
                candidate._write(notation) for candidate in self.candidates
            ]
            or ["none found"],
            "Duality": self._duality(notation),
            self._headline(notation): [
                *(self._optimum(candidate, notation) for candidate in self._optima),
                notation.text(self.reason),
            ],
        }
        return notation.sections(sections)

    def _optimum(self, candidate: Candidate, notation: Plain) -> str:
        own_value = f"{notation.number(candidate.value)} " if candidate._conditions else ""
        return f"{own_value}at {candidate._place(notation)}"

    def _headline(self, notation: Plain) -> str:
        words = ("maximum", "supremum") if self._problem.maximize else ("minimum", "infimum")
        number = _summary(self.value, notation)
        headline = _HEADLINES[self.status].format(optimum=words[0], bound=words[1], value=number)
        return headline + (" (numeric)" if self.point and not self.exact else "")

    def _duality(self, notation: Plain) -> list[str]:
        lines = [f"convex: {_ANSWERS[self.convex]}"]
        if not self._problem.constraints:
            return lines
        if not self._problem.parameters:
            lines.append(f"Slater's condition: {_ANSWERS[self.slater]}")
        if self.dual_function is not None:
            lines.append(f"dual function: {notation.formula(self.dual_function)}")
        if self.dual_conditions:
            lines.append("  where " + ", ".join(notation.relations(self.dual_conditions)))
        for name, number in (("d*", self.dual_value), ("gap", self.gap)):
            lines.append(f"{notation.text(name)}: {_summary(number, notation)}")
        return lines


def _summary(number: sp.Expr | None, notation: Plain) -> str:
    if number is None:
        return "unknown"
    return "by cases" if isinstance(number, sp.Piecewise) else notation.number(number)


@dataclass(frozen=True)
class KKTCheck(_Shown):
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

    def _write(self, notation: Plain) -> str:
        names = ("stationarity", "feasibility", "dual_feasibility", "complementarity")
        lines = [f"{name.replace('_', ' ')}: off by {getattr(self, name):.3g}" for name in names]
        lines += [notation.point(self.multipliers)] if self.multipliers else []
        return notation.sections({f"The KKT conditions {'hold' if self else 'do not hold'}": lines})


@dataclass(frozen=True)
class Minimax(_Shown):
    """The answer of `minimax`. Unless `exact`, the values come from a grid search."""

    min_max: sp.Expr
    max_min: sp.Expr
    saddle: dict[str, sp.Expr] | None
    exact: bool
    _cut_short: bool = field(default=False, repr=False)

    def _write(self, notation: Plain) -> str:
        mark = "" if self.exact else " (numeric)"
        lines = [
            f"min-max = {notation.number(self.min_max)}{mark}",
            f"max-min = {notation.number(self.max_min)}{mark}",
        ]
        lines += [f"saddle at {notation.point(self.saddle)}"] if self.saddle else []
        lines += [notation.text("max_time cut the proof short")] * self._cut_short
        return notation.line_break.join(lines)
