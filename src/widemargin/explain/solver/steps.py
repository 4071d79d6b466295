"""The entries of a trace, and how they print."""

from dataclasses import dataclass
from typing import Any

from widemargin.solvers.textbook.step import Working


@dataclass(frozen=True, repr=False)
class Step(Working):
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
        What the step adds to the dual.
    dual, primal, violation : float
        After the step. The primal is taken at the running b.
    """

    number: int
    pair: tuple[Any, Any]
    dual: float
    primal: float
    violation: float

    def __repr__(self) -> str:
        y_i, y_j, C_i, C_j = map(_term, (self.y_i, self.y_j, self.C_i, self.C_j))
        K_ii, K_jj, K_ij = map(_term, (self.K_ii, self.K_jj, self.K_ij))
        a_i, a_j, b = map(_term, (self.old_alpha_i, self.old_alpha_j, self.old_b))
        E_i, E_j, eta = map(_term, (self.error_i, self.error_j, self.eta))
        d_i, d_j = _term(self.alpha_i - self.old_alpha_i), _term(self.alpha_j - self.old_alpha_j)
        if self.y_i != self.y_j:
            low = f"max(0, αⱼ − αᵢ) = max(0, {a_j} − {a_i})"
            high = f"min(Cⱼ, Cᵢ + αⱼ − αᵢ) = min({C_j}, {C_i} + {a_j} − {a_i})"
        else:
            low = f"max(0, αᵢ + αⱼ − Cᵢ) = max(0, {a_i} + {a_j} − {C_i})"
            high = f"min(Cⱼ, αᵢ + αⱼ) = min({C_j}, {a_i} + {a_j})"
        if self.eta > 0:
            move = f"αⱼ + yⱼ(Eᵢ − Eⱼ)/η = {a_j} + {y_j}·({E_i} − {E_j})/{eta} = "
            move += _number(self.unclipped)
            if not self.low <= self.unclipped <= self.high:
                move += f", clipped to {'L' if self.unclipped < self.low else 'H'}"
                move += f" = {_number(self.alpha_j)}"
        else:
            move = f"{_number(self.alpha_j)}, the end of [L, H] that gains more, as η ≤ 0"
        if 0 < self.alpha_i < self.C_i:
            choice = f"bᵢ = {_number(self.b)}, as αᵢ is free"
        elif 0 < self.alpha_j < self.C_j:
            choice = f"bⱼ = {_number(self.b)}, as αⱼ is free"
        else:
            choice = f"(bᵢ + bⱼ)/2 = {_number(self.b)}, as neither multiplier is free"
        lines = [
            f"Step {self.number}: i = {self.i}, j = {self.j}",
            f"why: {self.reason}",
            f"yᵢ = {_number(self.y_i)}, αᵢ = {a_i}, Eᵢ = {_number(self.error_i)};  "
            f"yⱼ = {_number(self.y_j)}, αⱼ = {a_j}, Eⱼ = {_number(self.error_j)}",
            f"η  = Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ = {K_ii} + {K_jj} − 2·{K_ij} = {_number(self.eta)}",
            f"L  = {low} = {_number(self.low)}",
            f"H  = {high} = {_number(self.high)}",
            f"αⱼ ← {move}",
            f"αᵢ ← αᵢ − yᵢyⱼΔαⱼ = {a_i} − {y_i}·{y_j}·{d_j} = {_number(self.alpha_i)}",
            f"bᵢ = b − Eᵢ − yᵢKᵢᵢΔαᵢ − yⱼKᵢⱼΔαⱼ = {b} − {E_i} − {y_i}·{K_ii}·{d_i} − "
            f"{y_j}·{K_ij}·{d_j} = {_number(self.b_i)}",
            f"bⱼ = b − Eⱼ − yᵢKᵢⱼΔαᵢ − yⱼKⱼⱼΔαⱼ = {b} − {E_j} − {y_i}·{K_ij}·{d_i} − "
            f"{y_j}·{K_jj}·{d_j} = {_number(self.b_j)}",
            f"b  ← {choice}",
            f"W  = {self.dual:.6g}, up by {_number(self.gain)}; "
            f"the KKT violation is {_number(self.violation)}",
        ]
        return "\n  ".join(lines)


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


def _number(value: float) -> str:
    return f"{value + 0.0:.4g}".replace("inf", "∞").replace("-", "−", value < 0)


def _term(value: float) -> str:
    return f"({_number(value)})" if value < 0 else _number(value)
