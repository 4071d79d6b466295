"""Which precision the rounds use, and what rounding does to a gradient."""

from typing import Any

import numpy as np
from scipy.linalg import blas

from widemargin.runtime.arrays import Floats


class Precision:
    """Rounds start in float32, which is twice as fast, and stay in float64 once it has failed."""

    def __init__(self, float32_is_safe: bool) -> None:
        self.dtype: Any = np.float32 if float32_is_safe else np.float64

    def escalate(self) -> None:
        self.dtype = np.float64


def rounding(dtype: Any, magnitude: float, distance: float) -> float:
    """The typical error of K @ change, where ‖change‖ = `distance`: the roundings add at random.

    `magnitude` is the error of one kernel value, in units of the precision's epsilon.
    """
    return (2.0**-24 if dtype is np.float32 else 2.0**-53) * magnitude * distance


def norm(values: Floats) -> float:
    return float(blas.dnrm2(values)) if len(values) else 0.0  # NumPy's squares could overflow.
