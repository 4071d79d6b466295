"""The table of the five kernel machines, and the `Problem` that each poses.

In each `pose`, w holds the rows' weights, and y is ±1 for a classifier or the regression targets.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.solvers.dual.problem import Levels, Problem


@dataclass(frozen=True)
class Formulation:
    task: Literal["classification", "regression", "novelty"]
    #: Which of C, nu and epsilon affect it.
    parameters: tuple[str, ...]
    pose: Callable[["Machine", Floats, Floats], Problem]


@dataclass(frozen=True)
class Machine:
    """An entry of `FORMULATIONS`, with values for its parameters."""

    formulation: str
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1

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

    def uses(self, parameter: str) -> bool:
        return parameter in FORMULATIONS[self.formulation].parameters

    def pose(self, y: Floats, w: Floats) -> Problem:
        return FORMULATIONS[self.formulation].pose(self, y, w)


def _c_svc(machine: Machine, y: Floats, w: Floats) -> Problem:
    """0 ≤ α ≤ C·w, and Σyα = 0."""
    low, high = _signed_box(y, _costs(machine.C, w))
    return Problem(Levels.INTERCEPT, len(w), y, low, high, np.zeros(len(w), np.int8), (0.0,))


def _nu_svc(machine: Machine, y: Floats, w: Floats) -> Problem:
    """0 ≤ α ≤ w, and each class has Σα = ν·Σw/2."""
    mass, negative = float(w.sum()), ~(y > 0)
    half, smaller = machine.nu * mass / 2, min(float(w[y > 0].sum()), float(w[negative].sum()))
    if half > smaller * (1 + 1e-12):
        raise ValueError(
            f"The specified nu is infeasible: with these class sizes and weights it can be at "
            f"most {2 * smaller / mass:.4g}, twice the smaller class's share."
        )
    p, group = np.zeros(len(w)), negative.astype(np.int8)
    return Problem(Levels.MARGIN, len(w), p, *_signed_box(y, w), group, (half, -half))


def _one_class(machine: Machine, y: Floats, w: Floats) -> Problem:
    """0 ≤ α ≤ w, and Σα = ν·Σw."""
    zeros, total = np.zeros(len(w)), machine.nu * float(w.sum())
    return Problem(Levels.OFFSET, len(w), zeros, zeros, w, np.zeros(len(w), np.int8), (total,))


def _epsilon_svr(machine: Machine, y: Floats, w: Floats) -> Problem:
    """The first half of a pulls f up to y − ε, and the second pulls it down to y + ε. Σa = 0."""
    p = np.concatenate([y - machine.epsilon, y + machine.epsilon])
    low, high = _two_sided_box(_costs(machine.C, w))
    return Problem(Levels.INTERCEPT, len(w), p, low, high, np.zeros(len(p), np.int8), (0.0,))


def _nu_svr(machine: Machine, y: Floats, w: Floats) -> Problem:
    """As `_epsilon_svr`, but ε is the multiplier of a further constraint, Σ|a| = C·ν·Σw."""
    half = machine.C * machine.nu * float(w.sum()) / 2
    low, high = _two_sided_box(_costs(machine.C, w))
    group = np.repeat(np.int8([0, 1]), len(w))  # type: ignore[arg-type]
    return Problem(Levels.TUBE, len(w), np.tile(y, 2), low, high, group, (half, -half))


def _costs(C: float, w: Floats) -> Floats:
    """C·w, where a weight of 0 gives 0 even for C = ∞."""
    return np.multiply(C, w, out=np.zeros(len(w)), where=w > 0)


def _signed_box(y: Floats, limit: Floats) -> tuple[Floats, Floats]:
    """The bounds on a = y·α."""
    return np.where(y > 0, 0.0, -limit), np.where(y > 0, limit, 0.0)


def _two_sided_box(limit: Floats) -> tuple[Floats, Floats]:
    zeros = np.zeros(len(limit))
    return np.concatenate([zeros, -limit]), np.concatenate([limit, zeros])


#: Under LIBSVM's names, and in its order.
FORMULATIONS = {
    "c_svc": Formulation("classification", ("C",), _c_svc),
    "nu_svc": Formulation("classification", ("nu",), _nu_svc),
    "one_class": Formulation("novelty", ("nu",), _one_class),
    "epsilon_svr": Formulation("regression", ("C", "epsilon"), _epsilon_svr),
    "nu_svr": Formulation("regression", ("C", "nu"), _nu_svr),
}
