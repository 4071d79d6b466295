"""What rounding typically does to a gradient, which steers the solver. A check uses bounds."""

import math

from widemargin.runtime.arrays import Floats
from widemargin.runtime.loops import helper

#: An error of this share of `tol` cannot change a verdict enough to matter.
NEGLIGIBLE = 100
#: A coefficient that has changed by a smaller share of the largest has come back to its old value.
RESIDUE = 1e-13


@helper
def rounding(in_float32: bool, magnitude: float, distance: float) -> float:
    """The typical error of K @ change, where ‖change‖ = `distance`: the roundings add at random.

    `magnitude` is the error of one kernel value, in units of the precision's epsilon.
    """
    return (2.0**-24 if in_float32 else 2.0**-53) * magnitude * distance


@helper(reorder=True)
def norm(values: Floats) -> float:
    for scale in 1.0, 2.0**-600, 2.0**600:  # The squares may overflow or underflow.
        squares = 0.0
        for v in range(len(values)):
            squares += _times(scale, values[v]) ** 2
        if 1e-200 < squares < math.inf:
            return math.sqrt(squares) / scale
    return squares


@helper(inline=True)
def _times(scale: float, value: float) -> float:
    return scale * value
