"""Telling the copies of a row from rows that are equal by chance.

A copy in a fold's training rows gives away the answer for a held-out row. But in a table of a few
discrete columns, new rows will equal training rows too, and a test without such rows is too hard.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Array, Floats, Indices, Matrix

#: Columns are seldom independent, so chance explains up to this many times the equal rows that
#: independent columns give. It explains far more if they differ in their targets, as copies cannot.
_SLACK, _SLACK_IF_TARGETS_DIFFER = 3.0, 100.0
#: A column of more values than this is a measurement, which two rows do not share by chance.
_MOST_LEVELS = 24
#: How many rows are enough to tell.
_SAMPLE = 2000


def equal_by_chance(X: Matrix | None, y: Array, sets: Indices) -> Array:
    """Mark the rows whose `sets` of equal rows chance explains. X is None if it has no columns."""
    sizes = np.bincount(sets)
    if X is None:
        return np.full(len(sets), len(sizes) <= min(_MOST_LEVELS, len(sets) / 10))
    repeated = np.flatnonzero(sizes[sets] > 1)
    some_target = np.empty(len(sizes), y.dtype)
    some_target[sets] = y
    targets_differ = np.mean(y[repeated] != some_target[sets[repeated]]) > 0.05
    slack = _SLACK_IF_TARGETS_DIFFER if targets_differ else _SLACK

    # A sample soon shows that a wide table is not of that kind.
    for rows in np.random.default_rng(0).permutation(repeated)[:_SAMPLE], np.arange(len(sets)):
        others = sizes[sets[rows]] - 1
        # A row expects n·∏ⱼ pⱼ equal rows, where a share pⱼ of rows has its value in column j.
        expected = np.full(len(rows), float(len(sets)))
        for shares in _shares(X[rows], np.unique(sets[rows], return_inverse=True)[1]):
            expected *= shares
            if (others > slack * expected).sum() > np.count_nonzero(others) / 2:
                return np.zeros(len(sets), bool)
    return expected > 0


def _shares(X: Matrix, sets: Indices) -> Iterator[Floats]:
    """Yield pⱼ of each row, for each column that says something new."""
    n_sets, known = sets.max() + 1, np.zeros(len(sets), np.intp)
    for codes, is_category in _columns(X):
        counts = np.bincount(codes)
        shares = counts[codes] / len(codes)
        if len(counts) > _MOST_LEVELS and not is_category:
            is_rare = (counts[codes] == np.bincount(sets)[sets]) & (shares < 1 / _MOST_LEVELS)
            shares[is_rare] = 0.0  # No other set has this value.
        refined = np.unique(known * len(counts) + codes, return_inverse=True)[1]
        # A country adds nothing to a city. But once rows are all told apart, no column can refine.
        if not known.max() == refined.max() < n_sets - 1:
            yield shares
        known = refined


def _columns(X: Matrix) -> Iterator[tuple[Indices, bool]]:
    """Yield each column's values as codes. A run of indicators that exclude each other is one."""
    X = sparse.csc_array(X)
    category = np.zeros(X.shape[0], np.intp)
    for number in np.flatnonzero(np.diff(X.indptr)):
        own, column = slice(*X.indptr[number : number + 2]), np.zeros(X.shape[0])
        column[X.indices[own]] = X.data[own]
        levels, codes = np.unique(column, return_inverse=True)
        if len(levels) > 2 or category[codes > 0].any():
            if category.any():
                yield category, True
            category = np.zeros_like(category)
        if len(levels) > 2:
            yield codes, False
        else:
            category += codes * (category.max() + 1)
    yield category, True
