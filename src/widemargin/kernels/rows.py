"""Compiled passes over rows of features, dense or sparse alike."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import (
    Floats,
    Indices,
    Int32s,
    Matrix,
    Reals,
    TwoD,
    Uint32s,
    Written,
)
from widemargin.runtime.loops import entry_point, helper

#: With more columns than this, an array that has a number for each is no longer small.
_WIDE = 2**14


class Rows(NamedTuple):
    """CSR arrays. A dense matrix leaves `features` empty: entry k of a row is then column k."""

    starts: Indices
    features: Int32s
    values: Floats


class SlotRows(NamedTuple):
    """CSR arrays in the columns of a `Layout`. Unsigned indices make the quickest loops."""

    starts: Indices
    features: Uint32s
    values: Floats


_NO_FEATURES = np.empty(0, np.int32)


def rows_of(X: Matrix) -> Rows:
    if isinstance(X, np.ndarray):
        starts = np.arange(X.shape[0] + 1) * X.shape[1]
        return Rows(starts, _NO_FEATURES, np.ascontiguousarray(X, np.float64).reshape(-1))
    starts = X.indptr.astype(np.intp)
    return Rows(
        starts, np.ascontiguousarray(X.indices, np.int32), np.ascontiguousarray(X.data, np.float64)
    )


def used_columns(X: Matrix) -> Indices | None:
    """The columns that are not empty, if X is so wide that an array for each would dwarf it."""
    is_wide = not isinstance(X, np.ndarray) and X.shape[1] > max(_WIDE, X.nnz)
    return np.unique(X.indices).astype(np.intp) if is_wide else None


def compacted(X: Matrix, used: Indices | None) -> Matrix:
    """X with only these columns, and then one that holds the entries of all others, unsummed."""
    if used is None:
        return X
    X = sparse.csr_array(X)
    places = np.searchsorted(used, X.indices)
    places[np.append(used, -1)[places] != X.indices] = len(used)
    return sparse.csr_array((X.data, places, X.indptr), shape=(X.shape[0], len(used) + 1))


class ColumnSummary(NamedTuple):
    """Each column's non-zero count, range and typical value, over `n_rows` rows."""

    n_rows: int
    filled: Floats
    low: Floats
    high: Floats
    #: A mean that a few outlying rows do not move.
    typical: Floats
    #: If not None, the arrays above are of `compacted(X, used)`.
    used: Indices | None = None

    def joined(self, other: "ColumnSummary") -> "ColumnSummary":
        larger = self if self.n_rows >= other.n_rows else other
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        filled = self.filled + other.filled
        return ColumnSummary(self.n_rows + other.n_rows, filled, low, high, larger.typical)


def summarise(X: Matrix, chosen: Indices, used: Indices | None = None) -> ColumnSummary:
    X = compacted(X, used)
    filled, low, high, typical = np.empty((4, X.shape[1]))
    rows = rows_of(X)
    _summarise(rows, chosen, filled, low, high, typical)
    if len(chosen) > 2 and X.shape[1] <= _WIDE:  # Keep each mean within a sample's quartiles.
        sample = chosen[:: 1 + len(chosen) // 16].copy()
        block = np.empty((len(sample), X.shape[1]))
        gather(rows, sample, np.zeros(X.shape[1]), 1.0, block)
        block.sort(axis=0)
        lowest, highest = block[len(block) // 4], block[-1 - len(block) // 4]
        typical = np.minimum(np.maximum(typical, lowest), highest)
    return ColumnSummary(len(chosen), filled, low, high, typical, used)


@entry_point
def _summarise(
    rows: Rows,
    chosen: Indices,
    filled: Written[Floats],
    low: Written[Floats],
    high: Written[Floats],
    mean: Written[Floats],
) -> None:
    starts, features, values = rows
    for column in range(len(filled)):
        filled[column], low[column], high[column], mean[column] = 0, np.inf, -np.inf, 0
    share, columns = 1 / max(len(chosen), 1), (filled, low, high, mean)
    for row in chosen:
        entries = values[starts[row] : starts[row + 1]]
        if len(features):
            for k in range(len(entries)):
                _count(columns, features[starts[row] + k], entries[k], share)
        else:  # A loop of its own, so that it vectorises.
            for k in range(len(entries)):
                _count(columns, k, entries[k], share)
    for column in range(len(filled)):
        if filled[column] < max(len(chosen), 1):
            low[column], high[column] = min(low[column], 0.0), max(high[column], 0.0)


@helper(inline=True)
def _count(columns: tuple[Floats, ...], column: int, value: float, share: float) -> None:
    filled, low, high, mean = columns
    filled[column] += value != 0
    mean[column] += share * value
    low[column] = value if value < low[column] else low[column]
    high[column] = value if value > high[column] else high[column]


class Spread(NamedTuple):
    """The weighted count, mean, variance and mean size of a matrix's entries, zeros included."""

    weight: float
    mean: float
    variance: float
    size: float

    def joined(self, other: "Spread") -> "Spread":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        variance = (1 - share) * (self.variance + share * gap * gap) + share * other.variance
        size = self.size + share * (other.size - self.size)
        return Spread(weight, self.mean + share * gap, variance, size)


def spread(X: Matrix, weights: Floats) -> Spread:
    starts, _, values = rows_of(X)
    total = float(weights.sum())
    shares = weights / total / X.shape[1]
    mean, _, size = _moments(starts, values, X.shape[1], shares, 0.0)
    offset, squares, _ = _moments(starts, values, X.shape[1], shares, mean)
    # The second term removes the rounding of the mean, so that constant data has no variance.
    variance = squares - offset * offset
    return Spread(total, mean, variance if not variance <= 1e-30 * mean * mean else 0.0, size)


@entry_point(reorder=True)
def _moments(
    starts: Indices, values: Floats, width: int, weights: Floats, origin: float
) -> tuple[float, float, float]:
    first = second = third = 0.0
    for row in range(len(weights)):
        if weights[row] > 0:
            entries = values[starts[row] : starts[row + 1]]
            zeros = width - len(entries)
            linear, square, size = -zeros * origin, zeros * origin * origin, 0.0
            for k in range(len(entries)):
                linear += entries[k] - origin
                square += (entries[k] - origin) * (entries[k] - origin)
                size += abs(entries[k])
            third += weights[row] * size
            first += weights[row] * linear
            second += weights[row] * square
    return first, second, third


@entry_point
def gather(
    rows: Rows, chosen: Indices, centre: Floats, scale: float, out: Written[TwoD[Reals]]
) -> None:
    """out[k] = scale·(row chosen[k] − centre), dense, in the precision of `out`."""
    starts, features, values = rows
    for k, row in enumerate(chosen):
        entries, target = values[starts[row] : starts[row + 1]], out[k]
        if len(entries) and not len(features):
            for column in range(len(centre)):
                target[column] = scale * (entries[column] - centre[column])
        else:
            for column in range(len(centre)):
                target[column] = -scale * centre[column]
            for entry in range(starts[row], starts[row + 1]):
                target[features[entry]] = scale * (values[entry] - centre[features[entry]])


@entry_point
def weigh_rows(
    rows: Rows, centre: Floats, chosen: Indices, weights: Floats, w: Written[Floats]
) -> None:
    """w = Σ weights[k] · (row chosen[k] − centre)."""
    starts, features, values = rows
    total = 0.0
    for weight in weights:
        total += weight
    for column in range(len(w)):
        w[column] = -total * centre[column]
    for position, row in enumerate(chosen):
        entries, weight = values[starts[row] : starts[row + 1]], weights[position]
        for k in range(len(entries)):
            w[features[starts[row] + k] if len(features) else k] += weight * entries[k]


def random_projection(X: Matrix, seed: int = 0) -> Floats:
    """A number for each row, which is the same for copies of a row, and otherwise differs."""
    X = compacted(X, used_columns(X))
    keys, direction = np.empty(X.shape[0]), np.random.default_rng(seed).normal(size=X.shape[1])
    dot_rows(rows_of(X), direction[:0], np.arange(len(keys)), direction, keys)
    return keys


@entry_point(reorder=True)
def dot_rows(rows: Rows, centre: Floats, chosen: Indices, w: Floats, out: Written[Floats]) -> None:
    """out[k] = w · (row chosen[k] − centre)."""
    starts, features, values = rows
    offset = 0.0
    for column in range(len(centre)):
        offset += w[column] * centre[column]
    for position, row in enumerate(chosen):
        entries, product = values[starts[row] : starts[row + 1]], 0.0
        for k in range(len(entries)):
            product += entries[k] * w[features[starts[row] + k] if len(features) else k]
        out[position] = product - offset
