"""The one dual problem that every kernel machine solves. `formulations.py` poses it for each.

    maximise    p·a − ½ aᵀKa
    subject to  low ≤ a ≤ high,  and a fixed sum of a within each group.

a = y·α is signed, so labels stay out of K, and weights only move the bounds. The gradient is
g = p − Ka. At the optimum each group has a *level*, the multiplier of its sum: g is at most the
level where a can rise, and at least the level where a can fall. The intercept is the levels' mean.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices

#: A problem with no more variables is one working set.
SMALL = 512

INSEPARABLE = (
    "A hard margin (C=inf) needs data that this kernel can separate, or fit within epsilon, and "
    "this data cannot be separated to float64 precision. Use a finite C, remove contradictory "
    "duplicates, or scale the features."
)


class Levels(Enum):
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
    totals: tuple[float, ...]

    @property
    def is_small(self) -> bool:
        return len(self.p) <= SMALL

    @property
    def is_hard(self) -> bool:
        """Whether C = ∞."""
        return bool(np.isinf(self.high).any())

    @property
    def is_regression(self) -> bool:
        return len(self.p) > self.n_rows

    def coefficients(self, a: Floats) -> Floats:
        """Each row's weight in the decision function."""
        return a[: self.n_rows] + a[self.n_rows :] if self.is_regression else a.copy()

    def variables(self, coefficients: Floats) -> Floats:
        """The smallest a that has these coefficients."""
        if not self.is_regression:
            return coefficients
        return np.concatenate([np.maximum(coefficients, 0), np.minimum(coefficients, 0)])

    def change_by_row(self, variables: Indices, change: Floats) -> tuple[Indices, Floats]:
        """The rows of these variables, and the change in each row's coefficient."""
        if not self.is_regression:
            return variables, change
        rows, places = np.unique(variables % self.n_rows, return_inverse=True)
        return rows, np.asarray(np.bincount(places, change, len(rows)), np.float64)

    def snapped(self, a: Floats) -> Floats:
        """`a` within its bounds, and exactly on any that it misses only by rounding."""
        a = np.where(a >= self.high * (1 - 1e-12), self.high, a)
        return np.where(a <= self.low * (1 - 1e-12), self.low, a)

    def snap_residues(self, a: Floats, harmless: float) -> None:
        """Put on its bound any variable that holds only the rounding of its group's sum.

        It would count as free, and so set the intercept. None moves by more than `harmless`.
        """
        most = min(harmless, 1e-14 * float(np.abs(a).sum()))
        residue = np.minimum(most, 1e-9 * (self.high - self.low))
        np.copyto(a, self.low, where=a - self.low <= residue)
        np.copyto(a, self.high, where=self.high - a <= residue)

    def starting_point(self, start: Floats | None) -> Floats:
        """A feasible point near `start`, or near zero."""
        if start is None and not any(self.totals):
            return np.zeros(len(self.p))
        return self.feasible(np.zeros(len(self.p)) if start is None else start)

    def feasible(self, a: Floats) -> Floats:
        """A feasible point near `a`: clip it, then mend each sum by moving few variables."""
        a = self.snapped(a)
        for group, total in enumerate(self.totals):
            members = np.flatnonzero(self.group == group)
            values = a[members]
            excess = float(values.sum()) - total
            if abs(excess) <= 1e-14 * np.abs(values).sum():
                continue
            bounds = (self.low if excess > 0 else self.high)[members]
            room = np.minimum(np.abs(bounds - values), abs(excess))
            # Support vectors give way first, so that no new ones are made needlessly.
            order = np.argsort(values * excess <= 0, kind="stable")
            members, values = members[order], values[order]
            bounds, room = bounds[order], room[order]
            shift = np.clip(abs(excess) - (np.cumsum(room) - room), 0, room)
            shift[shift < 1e-13 * abs(excess)] = 0
            reaches_bound = shift >= np.abs(bounds - values) * (1 - 1e-13)
            a[members] = np.where(reaches_bound, bounds, values - np.sign(excess) * shift)
        return a
