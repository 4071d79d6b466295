"""The rows with which a table model compares a row when it explains a prediction.

They are stored with the model, so each is a mean of several different training rows. Those are
neighbours: means of rows drawn at random would all lie near the centre, unlike any real row.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import manhattan_distances

from widemargin.runtime.arrays import Floats, Indices, Matrix

#: About how many means there are, and the fewest rows in one, if the table has that many.
_MEANS, _ROWS_IN_A_MEAN = 50, 5


def background_of(features: Matrix, sample_weight: Any = None) -> Matrix:
    """Return means of neighbouring rows, from a seeded sample of those that have any weight."""
    kept = np.arange(features.shape[0]) if sample_weight is None else np.flatnonzero(sample_weight)
    drawn = np.random.default_rng(0).permutation(kept)[: _MEANS * _ROWS_IN_A_MEAN]
    sample = features[np.sort(drawn)]
    distances = manhattan_distances(_narrowed(sample))
    # A mean of copies would be the row itself, so a row joins one group with all its copies.
    distinct, copies = np.unique((distances == 0).argmax(axis=1), return_counts=True)
    shares = []
    for group in _neighbourhoods(distances[np.ix_(distinct, distinct)]):
        share, size = np.zeros(len(drawn)), copies[group].sum()
        share[distinct[group]] = copies[group] / size
        # A mean is repeated as often as keeps common rows common.
        shares += [share] * max(1, round(size / _ROWS_IN_A_MEAN))
    means = sparse.csr_array(np.array(shares)) @ sample
    return means.sorted_indices() if sparse.issparse(means) else means


def _narrowed(rows: Matrix) -> Matrix:
    """Return sparse rows with 32-bit indices, the only kind that scikit-learn's distances take."""
    if not sparse.issparse(rows):
        return rows
    indices, starts = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return sparse.csr_array((rows.data.copy(), indices, starts), rows.shape)


def _neighbourhoods(distances: Floats) -> list[Indices]:
    """Group the most remote row with its nearest neighbours, and so on with those that are left."""
    left, groups = np.arange(len(distances)), []
    while len(left) >= 2 * _ROWS_IN_A_MEAN:
        among = distances[np.ix_(left, left)]
        by_distance = left[np.argsort(among[among.sum(axis=1).argmax()], kind="stable")]
        group, left = np.split(by_distance, [_ROWS_IN_A_MEAN])
        groups.append(group)
    return [*groups, left]
