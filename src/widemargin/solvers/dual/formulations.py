"""The table of the five kernel machines, and the `Problem` that each poses.

In each `pose`, w holds the rows' weights, and y is ±1 for a classifier or the regression targets.
The last axis is that of the rows, so that one call can pose a whole batch of problems. Only the
bounds and totals depend on w, which may have more axes than y.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from widemargin.runtime.arrays import Array, Floats
from widemargin.solvers.dual.problem import Levels, Problem


@dataclass(frozen=True)
class Formulation:
    task: Literal["classification", "regression", "novelty"]
    #: Which of C, nu, epsilon and quantile affect it.
    parameters: tuple[str, ...]
    pose: Callable[["Machine", Floats, Floats], Problem]


@dataclass(frozen=True)
class Machine:
    """An entry of `FORMULATIONS`, with values for its parameters."""

    formulation: str
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1
    quantile: float = 0.5

    @property
    def classifies(self) -> bool:
        return FORMULATIONS[self.formulation].task == "classification"

    @property
    def regresses(self) -> bool:
        return FORMULATIONS[self.formulation].task == "regression"

    @property
    def detects_novelty(self) -> bool:
        return FORMULATIONS[self.formulation].task == "novelty"

    @property
    def is_shiftable(self) -> bool:
        """Whether the multipliers sum to zero, so that a constant added to K changes nothing."""
        return not self.detects_novelty

    def price(self, coefficients: Floats) -> Floats:
        """C for a coefficient of each sign: a quantile τ makes it 2Cτ or 2C(1 − τ)."""
        return 2 * self.C * np.where(coefficients > 0, self.quantile, 1 - self.quantile)

    def uses(self, parameter: str) -> bool:
        return parameter in FORMULATIONS[self.formulation].parameters

    def pose(self, y: Floats, w: Floats) -> Problem:
        return FORMULATIONS[self.formulation].pose(self, y, w)


def _c_svc(machine: Machine, y: Floats, w: Floats) -> Problem:
    """0 ≤ α ≤ C·w, and Σyα = 0."""
    low, high = _signed_box(y, _costs(machine.C, w))
    return Problem(Levels.INTERCEPT, w.shape[-1], y, low, high, _one_group(y), _zero_total(w))


def _nu_svc(machine: Machine, y: Floats, w: Floats) -> Problem:
    """0 ≤ α ≤ w, and each class has Σα = ν·Σw/2, or the smaller class's Σw if that is less."""
    w, unit = _normalised(w)
    low, high = _signed_box(y, w)
    half = np.minimum(machine.nu * w.sum(-1) / 2, np.minimum(high.sum(-1), -low.sum(-1)))
    group, totals = (y < 0).astype(np.int8), np.stack([half, -half], -1)
    return Problem(Levels.MARGIN, w.shape[-1], np.zeros(y.shape), low, high, group, totals, unit)


def _one_class(machine: Machine, y: Floats, w: Floats) -> Problem:
    """0 ≤ α ≤ w, and Σα = ν·Σw."""
    (w, unit), p, low = _normalised(w), np.zeros(y.shape), np.zeros(w.shape)
    totals = machine.nu * w.sum(-1, keepdims=True)
    return Problem(Levels.OFFSET, w.shape[-1], p, low, w, _one_group(y), totals, unit)


def _epsilon_svr(machine: Machine, y: Floats, w: Floats) -> Problem:
    """The first half of a pulls f up to y − ε, and the second pulls it down to y + ε. Σa = 0.

    For the quantile τ, a unit of error costs 2Cτ where f is too low, and 2C(1 − τ) where too high.
    """
    p = np.concatenate([y - machine.epsilon, y + machine.epsilon], -1)
    low, high = _two_sided_box(_costs(machine.C, w))
    low, high = 2 * (1 - machine.quantile) * low, 2 * machine.quantile * high
    return Problem(Levels.INTERCEPT, w.shape[-1], p, low, high, _one_group(p), _zero_total(w))


def _nu_svr(machine: Machine, y: Floats, w: Floats) -> Problem:
    """As `_epsilon_svr`, but ε is the multiplier of a further constraint, Σ|a| = C·ν·Σw."""
    half = machine.C * machine.nu * w.sum(-1) / 2
    low, high = _two_sided_box(_costs(machine.C, w))
    p, totals = np.concatenate([y, y], -1), np.stack([half, -half], -1)
    group = np.concatenate([_one_group(y), _one_group(y) + 1], -1)
    return Problem(Levels.TUBE, w.shape[-1], p, low, high, group, totals)


def _costs(C: float, w: Floats) -> Floats:
    """C·w, where a weight of 0 gives 0 even for C = ∞."""
    return C * w if np.inf > C else np.where(w > 0, np.inf, 0.0)


def _normalised(w: Floats) -> tuple[Floats, Floats]:
    """Weights whose largest is near 1, and the power of two that they were divided by."""
    unit = np.ldexp(0.5, np.frexp(w.max(-1, keepdims=True))[1])
    return w / unit, unit[..., 0]


def _signed_box(y: Floats, limit: Floats) -> tuple[Floats, Floats]:
    """The bounds on a = y·α."""
    signed = np.copysign(limit, y)
    return np.minimum(signed, 0.0), np.maximum(signed, 0.0)


def _two_sided_box(limit: Floats) -> tuple[Floats, Floats]:
    zeros = np.zeros(limit.shape)
    return np.concatenate([zeros, -limit], -1), np.concatenate([limit, zeros], -1)


def _one_group(like: Floats) -> Array:
    return np.zeros(like.shape, np.int8)


def _zero_total(w: Floats) -> Floats:
    return np.zeros((*w.shape[:-1], 1))


#: Under LIBSVM's names, and in its order.
FORMULATIONS = {
    "c_svc": Formulation("classification", ("C",), _c_svc),
    "nu_svc": Formulation("classification", ("nu",), _nu_svc),
    "one_class": Formulation("novelty", ("nu",), _one_class),
    "epsilon_svr": Formulation("regression", ("C", "epsilon", "quantile"), _epsilon_svr),
    "nu_svr": Formulation("regression", ("C", "nu"), _nu_svr),
}
