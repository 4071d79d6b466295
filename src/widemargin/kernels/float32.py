"""The most that float32 can do to a sum Σw·K(x, z), for the kernels where that is proved.

Below, u = 2⁻²⁴, and n is six more than the products in each of x's values. The weighted sum itself,
with the kernel's last operation, changes each term by at most 48u of its size.
"""

import math
from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.runtime.loops import helper

#: The first-order bounds hold up to this share, and the factor covers errors of errors.
_SMALL_SHARE, _SAFETY = 0.01, 1.05


class Float32Bound(NamedTuple):
    """Its arrays have an entry for each row, or are empty if there is no bound."""

    entries: Floats = np.empty(0)
    #: The rows' terms for an RBF kernel, and their sensitivities for a polynomial.
    scales: Floats = np.empty(0)
    #: That of the polynomial, or 0 for RBF.
    degree: int = 0

    @helper
    def exists(self) -> bool:
        return len(self.scales) > 0

    @helper
    def reach(self, row: int) -> float:
        """|K(x, z)| ≤ reach(x)·reach(z)."""
        return float(self.scales[row]) if self.degree else 1.0

    @helper
    def error(self, row: int, size: float, total: float) -> float:
        """Given Σ|w| ≤ `total`, and Σ|w|·reach(z) ≤ `size`. For RBF, Σ|w|·K ≤ `size` is enough."""
        n, scale = self.entries[row] + 6, self.scales[row]
        if self.degree:
            # K = t^d, and no partial sum of t exceeds m = √(t(x, x)·t(z, z)) if coef0 is taken as
            # positive. So t is off by at most n·u·m, and K by n·u·d·m^d, which is n·u·s(x)·s(z).
            share = 2.0**-24 * (48 + n)
            error = share * scale * size + 2.0**-80 * total  # The last covers underflow.
            return float(_SAFETY * error) if self.degree * share < _SMALL_SHARE else math.inf
        # K = 2^t, where t adds up −X, −Z (the rows' terms) and the products. No partial sum exceeds
        # X + Z + |t|/2 in size, and Z ≤ 2X + 2|t| by the triangle inequality. So t is off by at
        # most n·u·(3X + 2.5|t|), and K by ln 2 times that share. By Jensen's inequality, |t|
        # averages at most log₂(total / size) over the terms.
        size = max(size, 2.0**-60 * total + 1e-300)  # Covers values that underflow to 0.
        exponent = math.log2(max(total / size, 2.0))
        share = 2.0**-24 * (48 + n * (2.5 * exponent - 3 * scale) * math.log(2))
        return float(_SAFETY * share * size) if share < _SMALL_SHARE else math.inf
