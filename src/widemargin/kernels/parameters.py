"""A kernel as the user describes it, before gamma is worked out from the data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from widemargin.kernels.kernel import OVERFLOW, Kernel
from widemargin.kernels.kinds import Kind, kind_of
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
            gamma = _scaled_gamma(X.shape[1], entries or spread(X, weights))
        elif gamma == "auto":
            gamma = 1 / X.shape[1]
        return Kernel(self.kernel, float(gamma), int(self.degree), float(self.coef0))


def _scaled_gamma(n_features: int, entries: Spread) -> float:
    """1 / (n_features · the variance of all entries), where a row of weight k counts k times."""
    if not np.isfinite(entries.variance):
        raise ValueError(OVERFLOW)
    return 1 / (int(n_features) * entries.variance) if entries.variance else 1.0
