"""The one dual problem that every kernel machine solves. `formulations.py` poses it for each.

    maximise    p·a − ½ aᵀKa
    subject to  low ≤ a ≤ high,  and a fixed sum of a within each group.

a = y·α is signed, so labels stay out of K, and weights only move the bounds. The gradient is
g = p − Ka. At the optimum each group has a *level*, the multiplier of its sum: g is at most the
level where a can rise, and at least the level where a can fall. The intercept is the levels' mean.
"""

from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np

from widemargin.runtime.arrays import Array, Floats
from widemargin.solvers.dual.feasibility import balance

INSEPARABLE = (
    "A hard margin (C=inf) needs data that this kernel can separate, or fit within epsilon, and "
    "this data cannot be separated to float64 precision. Use a finite C, remove contradictory "
    "duplicates, or scale the features."
)


class Levels(IntEnum):
    """What the levels mean in the model, which decides how they and `tol` are read."""

    INTERCEPT = auto()  # One level: b.
    OFFSET = auto()  # One level: b, on a boundary that the free rows must lie inside.
    MARGIN = auto()  # Two levels, b ∓ ρ. The model is divided by ρ, to put its margin at ±1.
    TUBE = auto()  # Two levels, b ± ε.


@dataclass(frozen=True)
class Problem:
    """Variable v belongs to row v mod `n_rows`: regression has two variables for each row."""

    levels: Levels
    n_rows: int
    p: Floats
    low: Floats
    high: Floats
    group: Array
    #: The sum of a in each group.
    totals: Floats
    #: What the weights were divided by, where their scale does not change the solution.
    unit: Floats | float = 1.0

    @property
    def is_regression(self) -> bool:
        return bool(self.p.shape[-1] > self.n_rows)

    def coefficients(self, a: Floats) -> Floats:
        """Each row's weight in the decision function."""
        if not self.is_regression:
            return a.copy()
        coefficients = a[..., : self.n_rows] + a[..., self.n_rows :]
        if self.levels is Levels.TUBE:
            for each in np.ndindex(a.shape[:-1]):
                balance(coefficients[each], self.low[each], self.high[each], 0.0)
        return coefficients

    def variables(self, coefficients: Floats) -> Floats:
        """The smallest a that has these coefficients."""
        if not self.is_regression:
            return coefficients
        return np.concatenate([np.maximum(coefficients, 0), np.minimum(coefficients, 0)])
