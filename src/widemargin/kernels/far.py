"""A decaying kernel between rows so far from the centre that only subtraction keeps its digits."""

import math

from widemargin.kernels import fused
from widemargin.kernels.rows import Rows
from widemargin.runtime.arrays import Indices, Reals, TwoD, Written
from widemargin.runtime.loops import entry_point, helper, summed, unsigned

#: What one such value costs, in the multiply-adds of `fused`: for each entry, and besides.
COST_PER_ENTRY, COST = 20.0, 200.0
#: From here on exp(−t) counts as 0, as it does in `fused`. Subnormal numbers are very slow.
_VANISHES = 690.0


@helper(inline=True)
def _term(pairing: int, x: float, z: float) -> float:
    if pairing == fused.OVERLAP:
        return abs(x - z)
    return (x - z) ** 2 if pairing == fused.PRODUCT else (x - z) ** 2 / max(x + z, 1e-300)


@helper(inline=True)
def _distance(pairing: int, left: Rows, i: int, right: Rows, j: int) -> float:
    """Each row's features must be in increasing order."""
    k, m, total = left.starts[i], right.starts[j], 0.0
    stops, sparse = (
        (left.starts[i + 1], right.starts[j + 1]),
        (len(left.features), len(right.features)),
    )
    if not (sparse[0] or sparse[1]) and stops[0] - k == stops[1] - m:
        for column in range(stops[0] - k):
            x, z = left.values[unsigned(k + column)], right.values[unsigned(m + column)]
            total = summed(total, _term(pairing, x, z))
        return total
    while k < stops[0] or m < stops[1]:
        f = 2**62 if k == stops[0] else left.features[k] if sparse[0] else k - left.starts[i]
        g = 2**62 if m == stops[1] else right.features[m] if sparse[1] else m - right.starts[j]
        total += _term(
            pairing, left.values[k] if f <= g else 0.0, right.values[m] if g <= f else 0.0
        )
        k, m = k + (f <= g), m + (g <= f)
    return total


@entry_point
def overwrite(
    tile: Written[TwoD[Reals]],
    pairing: int,
    gamma: float,
    left: tuple[Rows, Indices, Indices],
    right: tuple[Rows, Indices, Indices],
) -> None:
    """Each side has its matrix, some rows of that, and their places in the tile."""
    for i, row in enumerate(left[1]):
        values = tile[left[2][i]]
        for j, other in enumerate(right[1]):
            if pairing == fused.PRODUCT:  # As a constant, it spares this case a division.
                t = gamma * _distance(fused.PRODUCT, left[0], row, right[0], other)
            else:
                t = gamma * _distance(pairing, left[0], row, right[0], other)
            values[unsigned(right[2][j])] = 0.0 if t > _VANISHES else math.exp(-t)
