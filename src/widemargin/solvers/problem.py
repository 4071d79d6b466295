"""The one dual problem, and the five machines that are instances of it.

    maximise    p·a − ½ aᵀKa
    subject to  low ≤ a ≤ high,  and a fixed sum of a within each group.

a = y·α is signed, so labels stay out of K, and weights only move the bounds. The gradient is
g = p − Ka. At the optimum each group has a *level*, the multiplier of its sum: g is at most the
level where a can rise, and at least the level where a can fall. The intercept is the levels' mean.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices

Formulation = Literal["c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"]


@dataclass(frozen=True)
class Machine:
    formulation: Formulation
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1

    @property
    def classifies(self) -> bool:
        return self.formulation in ("c_svc", "nu_svc")

    @property
    def is_shiftable(self) -> bool:
        """Whether the multipliers sum to zero."""
        return self.formulation != "one_class"


@dataclass(frozen=True)
class Problem:
    """Variable v belongs to row v mod `n_rows`: regression has two variables for each row."""

    formulation: Formulation
    n_rows: int
    p: Floats
    low: Floats
    high: Floats
    group: Array
    #: The sum of a in each group.
    totals: tuple[float, ...]

    def coefficients(self, a: Floats) -> Floats:
        """Each row's weight in the decision function."""
        return a[: self.n_rows] + a[self.n_rows :] if len(a) > self.n_rows else a.copy()

    def variables(self, coefficients: Floats) -> Floats:
        """The smallest a that has these coefficients."""
        if len(self.p) == self.n_rows:
            return coefficients
        return np.concatenate([np.maximum(coefficients, 0), np.minimum(coefficients, 0)])

    def variables_of_rows(self, rows: Indices) -> Indices:
        return (np.arange(0, len(self.p), self.n_rows)[:, None] + rows).ravel()

    def snapped(self, a: Floats) -> Floats:
        """`a` within its bounds, and exactly on any that it misses only by rounding."""
        a = np.where(a >= self.high * (1 - 1e-12), self.high, a)
        return np.where(a <= self.low * (1 - 1e-12), self.low, a)

    def sweep(self, a: Floats, harmless: float) -> None:
        """Put on its bound any variable that holds only the rounding of its group's sum.

        It would count as free, and so set the intercept. None moves by more than `harmless`.
        """
        most = min(harmless, 1e-14 * float(np.abs(a).sum()))
        dust = np.minimum(most, 1e-9 * (self.high - self.low))
        np.copyto(a, self.low, where=a - self.low <= dust)
        np.copyto(a, self.high, where=self.high - a <= dust)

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


def formulate(machine: Machine, y: Floats, weights: Floats) -> Problem:
    """`y` is ±1 for a classifier, the targets for regression, and unused for one class."""
    name, count, mass = machine.formulation, len(weights), float(weights.sum())
    zeros, one_group = np.zeros(count), np.zeros(count, np.int8)
    if name == "one_class":  # 0 ≤ α ≤ w, Σα = ν·Σw.
        return Problem(name, count, zeros, zeros, weights, one_group, (machine.nu * mass,))

    positive = y > 0
    if name == "nu_svc":  # 0 ≤ α ≤ w, and each class has Σα = ν·Σw/2.
        half = machine.nu * mass / 2
        smaller = min(float(weights[positive].sum()), float(weights[~positive].sum()))
        if half > smaller * (1 + 1e-12):
            raise ValueError(
                f"The specified nu is infeasible: with these class sizes and weights it can be at "
                f"most {2 * smaller / mass:.4g}, twice the smaller class's share."
            )
        low, high = np.where(positive, 0.0, -weights), np.where(positive, weights, 0.0)
        return Problem(name, count, zeros, low, high, (~positive).astype(np.int8), (half, -half))

    limit = np.multiply(machine.C, weights, out=np.zeros(count), where=weights > 0)
    if name == "c_svc":  # 0 ≤ α ≤ C·w, Σyα = 0.
        low, high = np.where(positive, 0.0, -limit), np.where(positive, limit, 0.0)
        return Problem(name, count, y, low, high, one_group, (0.0,))

    # The first half of a pulls f up to y − ε, the second pulls it down to y + ε.
    low, high = np.concatenate([zeros, -limit]), np.concatenate([limit, zeros])
    if name == "epsilon_svr":
        p = np.concatenate([y - machine.epsilon, y + machine.epsilon])
        return Problem(name, count, p, low, high, np.tile(one_group, 2), (0.0,))
    half = machine.C * machine.nu * mass / 2  # ε is the multiplier of Σ|a| = C·ν·Σw.
    group = np.concatenate([one_group, one_group + 1])
    return Problem(name, count, np.tile(y, 2), low, high, group, (half, -half))
