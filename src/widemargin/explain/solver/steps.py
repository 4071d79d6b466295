"""The entries of a trace, and how they print."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import isclose, prod
from typing import Any

from widemargin.formats.terminal import rounded_text
from widemargin.runtime.notebook import html_table
from widemargin.solvers.textbook.step import StepValues


@dataclass(frozen=True, repr=False)
class Step(StepValues):
    """One step of a textbook solver. It prints as its formulas, with the numbers filled in.

    Attributes
    ----------
    number : int
        Counted from 1 in each binary problem.
    pair : tuple
        The two classes. y is +1 for the second if the model has no others, and else for the first.
    i, j : int
        The two rows of X.
    reason : str
        Why these two were chosen.
    y_i, y_j, C_i, C_j, K_ii, K_jj, K_ij : float
        Their labels as ±1, their upper bounds and their kernel values.
    old_alpha_i, old_alpha_j, old_b, error_i, error_j : float
        Before the step. An error is E = f(x) − y.
    eta : float
        Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ.
    low, high : float
        L and H, the bounds on αⱼ.
    unclipped : float
        αⱼ at the top of the parabola; NaN if η ≤ 0, when it has none.
    alpha_i, alpha_j, b : float
        After the step.
    b_i, b_j : float
        The values of b that would make Eᵢ and Eⱼ zero: Platt's b₁ and b₂.
    gain : float
        What the step adds to the dual. It is 0 for a pair that `step` found unable to move.
    dual, primal, violation : float
        After the step. The primal is taken at the running b, and bounds the optimum only if the
        kernel is positive semi-definite.
    """

    number: int
    pair: tuple[Any, Any]
    dual: float
    primal: float
    violation: float

    def __repr__(self) -> str:
        return "\n  ".join([self._title(), *map(" ".join, self._lines())])

    def _repr_html_(self) -> str:
        return html_table(self._lines(), caption=self._title())

    def _title(self) -> str:
        return f"Step {self.number}: i = {self.i}, j = {self.j}"

    def _lines(self) -> list[tuple[str, str]]:
        """Return each line of the working, as what it finds and how."""
        y_i, y_j, a_i, a_j = self.y_i, self.y_j, self.old_alpha_i, self.old_alpha_j
        E_i, E_j = _zeroed(self.error_i), _zeroed(self.error_j)
        curvature = _worked(
            "{} + {} − 2·{}", lambda K_ii, K_jj, K_ij: K_ii + K_jj - 2 * K_ij,
            (self.K_ii, self.K_jj, self.K_ij), self.eta,
        )  # fmt: skip
        before = (
            f"{_number(y_i)}, αᵢ = {_number(a_i)}, Eᵢ = {_number(E_i)};  "
            f"yⱼ = {_number(y_j)}, αⱼ = {_number(a_j)}, Eⱼ = {_number(E_j)}"
        )
        lines = [
            ("why:", self.reason),
            ("yᵢ =", before),
            ("η  =", f"Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ = {curvature}"),
            *zip(("L  =", "H  ="), self._bounds(), strict=True),
            ("αⱼ ←", self._move()),
        ]
        progress = f"the KKT violation is {_number(_zeroed(self.violation))}"
        if not self.gain:
            cause = "L = H" if self.low >= self.high else "no point of [L, H] gains"
            return [*lines, ("W  =", f"{self.dual:.6g}, unchanged, as {cause}; {progress}")]
        partner = _worked(
            "{} − {}·{}·{}", lambda a_i, y_i, y_j, d_j: a_i - y_i * y_j * d_j,
            (a_i, y_i, y_j, self.alpha_j - a_j), self.alpha_i,
        )  # fmt: skip
        b_i = self._intercept(E_i, self.K_ii, self.K_ij, self.b_i)
        b_j = self._intercept(E_j, self.K_ij, self.K_jj, self.b_j)
        return [
            *lines,
            ("αᵢ ←", f"αᵢ − yᵢyⱼΔαⱼ = {partner}"),
            ("bᵢ =", f"b − Eᵢ − yᵢKᵢᵢΔαᵢ − yⱼKᵢⱼΔαⱼ = {b_i}"),
            ("bⱼ =", f"b − Eⱼ − yᵢKᵢⱼΔαᵢ − yⱼKⱼⱼΔαⱼ = {b_j}"),
            ("b  ←", self._choice_of_b()),
            ("W  =", f"{self.dual:.6g}, up by {_number(self.gain)}; {progress}"),
        ]

    def _bounds(self) -> tuple[str, str]:
        a_i, a_j, C_i, C_j = self.old_alpha_i, self.old_alpha_j, self.C_i, self.C_j
        if self.y_i != self.y_j:
            low = _worked("max(0, {} − {})", lambda p, q: max(0, p - q), (a_j, a_i), self.low)
            terms = C_j, C_i, a_j, a_i
            high = _worked(
                "min({}, {} + {} − {})", lambda c, p, q, r: min(c, p + q - r), terms, self.high
            )
            return f"max(0, αⱼ − αᵢ) = {low}", f"min(Cⱼ, Cᵢ + αⱼ − αᵢ) = {high}"
        low = _worked(
            "max(0, {} + {} − {})", lambda p, q, r: max(0, p + q - r), (a_i, a_j, C_i), self.low
        )
        high = _worked(
            "min({}, {} + {})", lambda c, p, q: min(c, p + q), (C_j, a_i, a_j), self.high
        )
        return f"max(0, αᵢ + αⱼ − Cᵢ) = {low}", f"min(Cⱼ, αᵢ + αⱼ) = {high}"

    def _move(self) -> str:
        if not self.eta > 0:
            end = "the end of [L, H] that gains more" if self.gain else "as neither end gains"
            return f"{_number(self.alpha_j)}, {end}, {'as' if self.gain else 'and'} η ≤ 0"
        terms = self.old_alpha_j, self.y_j, _zeroed(self.error_i), _zeroed(self.error_j), self.eta
        move = "αⱼ + yⱼ(Eᵢ − Eⱼ)/η = " + _worked(
            "{} + {}·({} − {})/{}", lambda a_j, y_j, E_i, E_j, eta: a_j + y_j * (E_i - E_j) / eta,
            terms, self.unclipped,
        )  # fmt: skip
        if self.low <= self.unclipped <= self.high:
            return move
        end = "L" if self.unclipped < self.low else "H"
        return f"{move}, clipped to {end} = {_number(self.alpha_j)}"

    def _intercept(self, error: float, K_i: float, K_j: float, result: float) -> str:
        d_i, d_j = self.alpha_i - self.old_alpha_i, self.alpha_j - self.old_alpha_j
        return _worked(
            "{} − {} − {}·{}·{} − {}·{}·{}",
            lambda b, E, *factors: b - E - prod(factors[:3]) - prod(factors[3:]),
            (_zeroed(self.old_b), error, self.y_i, K_i, d_i, self.y_j, K_j, d_j),
            _zeroed(result),
        )

    def _choice_of_b(self) -> str:
        b = _number(_zeroed(self.b))
        if 0 < self.alpha_i < self.C_i:
            return f"bᵢ = {b}, as αᵢ is free"
        if 0 < self.alpha_j < self.C_j:
            return f"bⱼ = {b}, as αⱼ is free"
        return f"(bᵢ + bⱼ)/2 = {b}, as neither multiplier is free"


@dataclass(frozen=True, repr=False, slots=True)
class BlockRound:
    """One round of the fast solver, in which it takes many steps on one working set.

    Attributes
    ----------
    number, pair, reason
        As for a step, but `reason` says how it was solved. Without classes, `pair` is None.
    size, active : int
        The variables in the working set, and the rows that shrinking has not set aside.
    steps, support, dual
        After the round: the steps so far, the multipliers above zero, and the dual.
    violation : float
        Among the active rows, before the round.
    """

    number: int
    pair: tuple[Any, Any] | None
    steps: int
    size: int
    active: int
    reason: str
    support: int
    dual: float
    violation: float

    def __repr__(self) -> str:
        return (
            f"Round {self.number}: {self.size:,} variables of {self.active:,} active rows, "
            f"solved by {self.reason}\n  the KKT violation was {_number(self.violation)}\n"
            f"  W = {self.dual:.6g} after {self.steps:,} steps, "
            f"with {self.support:,} support vectors"
        )


def _worked(
    template: str, formula: Callable[..., float], terms: Sequence[float], result: float
) -> str:
    """Return "1 + 2 = 3", with enough digits in the terms to give the result's first three."""

    def follows(digits: int) -> bool:
        found = formula(*(float(f"{term:.{digits}g}") for term in terms))
        return isclose(found, result, rel_tol=1e-3, abs_tol=0 if result else 1e-4)

    digits = next(filter(follows, range(4, 16)), 4)
    shown = (f"({_number(t, digits)})" if t < 0 else _number(t, digits) for t in terms)
    return f"{template.format(*shown)} = {_number(result)}"


def _zeroed(value: float) -> float:
    """Return 0 for what is only rounding in E or b, which are measured against a margin of 1."""
    return 0.0 if abs(value) < 1e-12 else value


def _number(value: float, digits: int = 4) -> str:
    # A comma separates the terms of min and max, so it cannot also group digits.
    text = rounded_text(value + 0.0, digits).replace(",", "")
    return text.replace("inf", "∞").replace("-", "−", int(value < 0))
