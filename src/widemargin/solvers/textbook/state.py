"""The variables of SMO, and its stopping rule.

f(x) = Σ αᵢyᵢK(xᵢ, x) + b,    Eᵢ = f(xᵢ) − yᵢ,
maximise W = Σα − ½ ΣΣ αᵢαⱼyᵢyⱼKᵢⱼ    over    0 ≤ αᵢ ≤ Cᵢ,  Σαy = 0.
"""

import math

import numpy as np

from widemargin.runtime.arrays import Array, Floats


class State:
    """The multipliers α, the running intercept b, and the cache of every row's error E."""

    def __init__(
        self, K: Floats, y: Floats, C: Floats, alpha: Floats, tol: float, b: float | None = None
    ) -> None:
        self.K, self.y, self.C, self.tol = K, y, C, tol
        #: UP and LOW: the rows whose y·α can still rise, and those whose y·α can still fall.
        self.up, self.low = np.empty((2, len(y)), bool)
        self.alpha = np.empty(len(y))
        for k, value in enumerate(alpha):
            self.set_alpha(k, value)
        self.b = b or 0.0
        self.rebuild_errors()
        if b is None and alpha.any():  # A warm start needs a b to go with its α.
            self.b = -float(self.errors[self.up].min() + self.errors[self.low].max()) / 2
            self.rebuild_errors()

    def set_alpha(self, k: int, value: float) -> None:
        self.alpha[k] = value
        can_grow, can_shrink = value < self.C[k], value > 0
        self.up[k] = can_grow if self.y[k] > 0 else can_shrink
        self.low[k] = can_shrink if self.y[k] > 0 else can_grow

    def rebuild_errors(self) -> None:
        self.errors: Floats = self.K @ (self.alpha * self.y) + self.b - self.y

    @property
    def free(self) -> Array:
        """The rows with 0 < α < C."""
        return self.up & self.low

    def violation(self) -> float:
        """The stopping rule: max over UP of r minus min over LOW of r. As r = b − E, b cancels."""
        highest = self.errors[self.low].max(initial=-math.inf)
        return float(highest - self.errors[self.up].min(initial=math.inf))

    def breaches(self) -> Floats:
        """Return each row's distance from its KKT condition: E ≥ 0 in UP, and E ≤ 0 in LOW."""
        return np.abs(self.errors) * np.where(self.errors < 0, self.up, self.low)

    def breaks_kkt(self, i: int) -> bool:
        """Whether y·f(xᵢ) is under 1 though αᵢ could grow, or over 1 though αᵢ could shrink.

        Half of `tol` on each side: if no row breaks this, the violation is within `tol`.
        """
        error = self.errors[i]
        return bool(self.up[i] if error < 0 else self.low[i]) and bool(abs(error) > self.tol / 2)

    def useful_partners(self, i: int) -> Array:
        """Return a mask of the rows that form a violating pair with i, by over half of `tol`."""
        slope, least = self.errors - self.errors[i], self.tol / 2
        partners: Array = (self.low & (slope > least)) if self.up[i] else np.zeros_like(self.low)
        return partners | (self.up & (slope < -least)) if self.low[i] else partners

    def objectives(self) -> tuple[float, float]:
        """The primal ½‖w‖² + ΣCξ at the running b, and the dual W = Σα − ½‖w‖²."""
        half_square = float((self.alpha * self.y) @ (self.errors + self.y - self.b)) / 2
        dual = float(self.alpha.sum()) - half_square
        slack = np.maximum(-self.y * self.errors, 0.0)
        if math.isfinite(self.C[0]):
            return half_square + float(self.C @ slack), dual
        # A hard margin allows no slack, so w and b must first be divided by the least y·f.
        least = 1 - float(slack.max())
        return (half_square / least**2 if least > 0 else math.inf), dual
