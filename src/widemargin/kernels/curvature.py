"""Whether a user's kernel can be seen not to be positive semi-definite.

Only directions v that sum to zero keep the dual's constraint, so only vᵀKv < 0 along those counts,
and a constant added to K does not matter.
"""

import numpy as np
from scipy.linalg import lapack

from widemargin.kernels.points import Points
from widemargin.kernels.supplied import StoredPoints
from widemargin.runtime.arrays import (
    Floats,
    Indices,
    TwoD,
)
from widemargin.runtime.loops import entry_point, unsigned
from widemargin.runtime.threads import single_threaded_blas, stop_if_abandoned

#: Factoring the fewest rows takes under a millisecond, and the most take 32 MB.
_FEWEST_FACTORED, _MOST_FACTORED = 256, 2048
#: A smaller breach, as a share of K's size, could come from float32 arithmetic.
_ROUNDING_SIZED = 1e-6
_ROWS_AT_ONCE = 64


def shows_negative_curvature(points: Points, support: Indices, rows: Indices) -> bool:
    """Test each value that the fit relied on, and factor as many rows as its cost allows."""
    size = int(np.cbrt(3 * points.cost * len(rows) * len(support)))  # Cholesky takes size³/3.
    size = min(max(size, _FEWEST_FACTORED), _MOST_FACTORED)
    sample = _evenly(np.sort(support), size)
    sample = np.append(
        sample, _evenly(rows[~np.isin(rows, support, kind="table")], size - len(sample))
    )
    if not _has_cholesky_factor(_values(points, sample, sample)):
        return True
    return len(sample) < len(rows) and _breaks_cauchy_schwarz(points, support, np.sort(rows))


def _has_cholesky_factor(K: Floats) -> bool:
    K = (K + K.T) / (2 * np.abs(K).max() or 1.0)
    allowance = _ROUNDING_SIZED * np.sqrt(np.square(K).sum()) + 1e-300
    K -= K.mean(axis=0)
    K -= K.mean(axis=1, keepdims=True)
    K.flat[:: len(K) + 1] += allowance
    with single_threaded_blas():
        return not lapack.dpotrf(K.T, overwrite_a=True, clean=False)[1]


def _breaks_cauchy_schwarz(points: Points, support: Indices, rows: Indices) -> bool:
    """With the first row o as origin, |⟨x − o, z − o⟩| ≤ ‖x − o‖·‖z − o‖ in any feature space.

    A matrix is tested whole, and a function between each row and each support vector.
    """
    blocks = np.array_split(rows, 1 + len(rows) // _ROWS_AT_ONCE)
    matrix = points.matrix if isinstance(points, StoredPoints) else None
    if matrix is None:
        diagonal = np.concatenate([_values(points, block, block).diagonal() for block in blocks])
    else:
        diagonal = matrix.diagonal()[rows]
    to_origin = _values(points, rows, rows[:1])[:, 0]
    allowance = 100 * _ROUNDING_SIZED * max(np.abs(diagonal).max(), np.abs(to_origin).max())
    # ⟨x − o, z − o⟩ = K(x, z) − shift(x) − shift(z). Rows without weight are infinitely far.
    shifts, radii = np.zeros(rows[-1] + 1), np.full(rows[-1] + 1, np.inf)
    shifts[rows] = to_origin - diagonal[0] / 2
    radii[rows] = np.sqrt(np.maximum(diagonal - 2 * shifts[rows], 0) + allowance)
    if matrix is not None:
        return _exceeds(matrix, shifts, radii, shifts, radii, True)
    for block in blocks if len(support) else []:
        stop_if_abandoned()
        tile = points.tile(block, support, np.float64, 1)
        if _exceeds(tile, shifts[block], radii[block], shifts[support], radii[support], False):
            return True
    return False


@entry_point
def _exceeds(
    K: TwoD[Floats],
    shifts: Floats,
    radii: Floats,
    column_shifts: Floats,
    column_radii: Floats,
    is_square: bool,
) -> bool:
    """If K is a whole matrix, which is symmetric, its upper half is enough."""
    breaches = 0
    for i in range(len(shifts)):
        values, shift, radius = K[i], shifts[i], radii[i]
        for j in range(unsigned(i * is_square), unsigned(len(column_shifts))):
            breaches += abs(values[j] - shift - column_shifts[j]) > radius * column_radii[j]
    return breaches > 0


def _values(points: Points, rows: Indices, columns: Indices) -> Floats:
    return points.tile(rows, columns, np.float64, 1)[:, : len(columns)]


def _evenly(rows: Indices, most: int) -> Indices:
    count = min(most, len(rows))
    return rows[np.arange(count) * len(rows) // max(count, 1)]
