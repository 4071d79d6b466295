"""Whether a user's kernel can be seen not to be positive semi-definite."""

import numpy as np
from scipy.linalg import lapack

from widemargin.kernels.points import Points
from widemargin.runtime.arrays import Indices
from widemargin.runtime.threads import single_threaded_blas

#: Factoring this many rows takes under a millisecond. All of them would take longer than the fit.
_SAMPLE = 256
#: A smaller negative eigenvalue, as a share of ‖K‖, could come from float32 arithmetic.
_ROUNDING_SIZED = 1e-6


def shows_negative_curvature(points: Points, support: Indices, rows: Indices) -> bool:
    """Whether vᵀKv < 0 for some v that sums to zero, on a sample of support vectors and other rows.

    Only such directions keep the dual's constraint, so a constant added to K does not matter.
    """
    sample = _evenly(np.sort(support), _SAMPLE)
    sample = np.append(sample, _evenly(np.setdiff1d(rows, support), _SAMPLE - len(sample)))
    K = points.tile(sample, sample, np.float64, 1)[:, : len(sample)]
    K = (K + K.T) / (2 * np.abs(K).max() or 1.0)
    allowance = _ROUNDING_SIZED * np.sqrt(np.square(K).sum()) + 1e-300
    K -= K.mean(axis=0)
    K -= K.mean(axis=1, keepdims=True)
    K.flat[:: len(K) + 1] += allowance
    with single_threaded_blas():
        return bool(lapack.dpotrf(K.T, overwrite_a=True, clean=False)[1])


def _evenly(rows: Indices, most: int) -> Indices:
    count = min(most, len(rows))
    return rows[np.arange(count) * len(rows) // max(count, 1)]
