"""A kernel as the user describes it, before gamma is worked out from the data."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from widemargin.kernels.kernel import OVERFLOW, SMALLEST, Kernel
from widemargin.kernels.kinds import Kind, Measure, kind_of
from widemargin.kernels.rows import Spread, spread
from widemargin.runtime.arrays import Floats


class KernelParameters(NamedTuple):
    kernel: str | Callable[[Any, Any], Any]
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0

    @property
    def kind(self) -> Kind:
        return kind_of(self.kernel)

    def resolved(self, X: Any, weights: Floats, entries: Spread | None = None) -> Kernel:
        """The kernel for these rows. `entries` describes an X that is not in this process."""
        if callable(self.kernel):
            return Kernel("callable", function=self.kernel)
        if not self.kind.parameters:
            return Kernel(self.kernel)
        gamma = self.gamma
        if gamma == "scale":
            gamma = _scaled_gamma(self.kind, X.shape[1], entries or spread(X, weights))
        elif gamma == "auto":
            gamma = 1 / X.shape[1]
        return Kernel(self.kernel, float(gamma), int(self.degree), float(self.coef0))


def _scaled_gamma(kind: Kind, n_features: int, entries: Spread) -> float:
    """1 / (n_features · what a typical feature adds to the measure). Rows count by their weight."""
    typical = entries.variance
    if kind.of is Measure.MANHATTAN_DISTANCE:  # The second is the smaller for sparse features.
        typical = min(math.sqrt(entries.variance), 2 * entries.size)
    elif kind.of is Measure.CHI2_DISTANCE:
        typical = entries.size
    if not math.isfinite(typical):
        raise ValueError(OVERFLOW)
    if 0 < entries.size < SMALLEST:
        raise ValueError(
            f"The features are so small (about {entries.size:.1g}) that their squares underflow "
            "float64. Scale them, for example with MaxAbsScaler."
        )
    return 1 / (int(n_features) * typical) if typical else 1.0
