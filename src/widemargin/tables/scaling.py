"""The offset and the factor that bring each feature to a common range."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.runtime.arrays import Floats, Indices, Matrix

#: To mean 0 and deviation 1; to [0, 1]; to [−1, 1]; not at all.
SCALES = "standard", "unit", "symmetric", "none"


class Scaling(NamedTuple):
    """Each listed feature becomes (raw − offset) · factor. The others, often millions, stay raw."""

    features: Indices = np.empty(0, np.intp)
    offset: Floats = np.empty(0)
    factor: Floats = np.empty(0)

    @classmethod
    def of(cls, offset: Floats, factor: Floats, features: Indices | None = None) -> "Scaling":
        """Return the scaling of these features, by default all, without those that it leaves."""
        kept = np.flatnonzero((offset != 0) | (factor != 1))
        return cls(kept if features is None else features[kept], offset[kept], factor[kept])

    def of_sparse_rows(self, raw: Matrix) -> Matrix:
        """Return the scaled rows as CSR, in memory that follows their non-zeros."""
        X = sparse.csr_array(raw, copy=True)
        if (moved := self.offset != 0).any():
            entries = self.offset[moved], self.features[moved], [0, moved.sum()]
            X = X - sparse.csr_array(entries, (1, X.shape[1]))[np.zeros(X.shape[0], np.intp)]
        X.data *= np.append(self.factor, 1.0)[pd.Index(self.features).get_indexer(X.indices)]
        X.sort_indices()
        return X


def learn_scaling(
    raw: Matrix, scale: str, stays_sparse: bool, exempt: list[slice], *, from_zero: bool
) -> Scaling:
    """Return the scaling of all but the `exempt` features. A factor is NaN where none will do."""
    entries = sparse.csr_array(raw)
    if scale == "none" or not entries.nnz:
        return Scaling()
    # Features that are always zero are left out, so that memory follows the non-zeros.
    features, used = pd.factorize(entries.indices, sort=True)
    values, height, width = entries.data, raw.shape[0], len(used)
    entries = sparse.csr_array((values, features, entries.indptr), (height, width))
    zeros, factor = height - np.bincount(features), np.ones(width)
    low, high = (extreme(axis=0).toarray().ravel() for extreme in (entries.min, entries.max))
    low = np.minimum(low, 0) if from_zero else low
    with np.errstate(all="ignore"):
        if scale == "standard":
            offset = np.bincount(features, values) / height
            squares = np.bincount(features, (values - offset[features]) ** 2)
            span = np.sqrt((squares + zeros * offset**2) / height)
            indicator = np.bincount(features, (values != 0) & (values != 1)) == 0
            offset[indicator], span[indicator] = 0.0, 1.0
        elif scale == "unit":
            offset, span = low, high - low
        else:
            offset, span = (low + high) / 2, (high - low) / 2
        np.divide(1, span, out=factor, where=high > low)
    factor[~(np.isfinite(offset) & np.isfinite(span) & np.isfinite(factor))] = np.nan
    if stays_sparse:  # Centring a column of zeros would fill it.
        offset[2 * zeros > height] = 0.0
    for part in exempt:
        inside = (part.start <= used) & (used < part.stop)
        offset[inside], factor[inside] = 0.0, 1.0
    return Scaling.of(offset, factor, used)
