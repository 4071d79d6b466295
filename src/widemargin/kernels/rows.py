"""Compiled passes over rows of features, dense or sparse alike."""

from typing import Any, NamedTuple

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices, Matrix
from widemargin.runtime.compiler import compiled, compiled_sums


class Rows(NamedTuple):
    """CSR arrays. A dense matrix leaves `features` empty: entry k of a row is then column k."""

    starts: Array
    features: Array
    values: Floats


def read_only(array: Array, dtype: Any) -> Array:
    """Writable and read-only input must look the same to Numba, or it compiles for each."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


_NO_FEATURES = read_only(np.empty(0), np.int32)


def rows_of(X: Matrix) -> Rows:
    if isinstance(X, np.ndarray):
        starts = np.arange(X.shape[0] + 1) * X.shape[1]
        return Rows(starts, _NO_FEATURES, read_only(X, np.float64).reshape(-1))
    starts = X.indptr.astype(np.intp)
    return Rows(starts, read_only(X.indices, np.int32), read_only(X.data, np.float64))


class ColumnSummary(NamedTuple):
    """Each column's non-zero count, sum and range, over `n_rows` rows."""

    n_rows: int
    filled: Floats
    total: Floats
    low: Floats
    high: Floats

    def joined(self, other: "ColumnSummary") -> "ColumnSummary":
        return ColumnSummary(
            self.n_rows + other.n_rows,
            self.filled + other.filled,
            self.total + other.total,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )


def summarise(X: Matrix, chosen: Indices) -> ColumnSummary:
    width = X.shape[1]
    filled, total = np.zeros(width), np.zeros(width)
    low, high = np.full(width, np.inf), np.full(width, -np.inf)
    _summarise(rows_of(X), chosen, filled, total, low, high)
    has_zeros = filled < max(len(chosen), 1)
    np.minimum(low, 0.0, out=low, where=has_zeros)
    np.maximum(high, 0.0, out=high, where=has_zeros)
    return ColumnSummary(len(chosen), filled, total, low, high)


@compiled
def _summarise(
    rows: Rows, chosen: Indices, filled: Floats, total: Floats, low: Floats, high: Floats
) -> None:
    starts, features, values = rows
    for row in chosen:
        entries = values[starts[row] : starts[row + 1]]
        for k in range(len(entries)):
            column = features[starts[row] + k] if len(features) else k
            value = entries[k]
            filled[column] += value != 0
            total[column] += value
            low[column] = value if value < low[column] else low[column]
            high[column] = value if value > high[column] else high[column]


class Spread(NamedTuple):
    """The weighted count, mean and variance of all the entries of a matrix, zeros included."""

    weight: float
    mean: float
    variance: float

    def joined(self, other: "Spread") -> "Spread":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        variance = (1 - share) * (self.variance + share * gap * gap) + share * other.variance
        return Spread(weight, self.mean + share * gap, variance)


def spread(X: Matrix, weights: Floats) -> Spread:
    starts, _, values = rows_of(X)
    weight = float(weights.sum()) * X.shape[1]
    weights = read_only(weights, np.float64)
    mean = _moments(starts, values, X.shape[1], weights, 0.0)[0] / weight
    offset, squares = _moments(starts, values, X.shape[1], weights, mean)
    # The second term removes the rounding of the mean, so that constant data has no variance.
    variance = squares / weight - (offset / weight) * (offset / weight)
    return Spread(weight, mean, variance if not variance <= 1e-30 * mean * mean else 0.0)


@compiled_sums
def _moments(
    starts: Array, values: Floats, width: int, weights: Floats, origin: float
) -> tuple[float, float]:
    first = second = 0.0
    for row in range(len(weights)):
        if weights[row] > 0:
            entries = values[starts[row] : starts[row + 1]]
            zeros = width - len(entries)
            linear, square = -zeros * origin, zeros * origin * origin
            for k in range(len(entries)):
                linear += entries[k] - origin
                square += (entries[k] - origin) * (entries[k] - origin)
            first += weights[row] * linear
            second += weights[row] * square
    return first, second


@compiled
def gather(rows: Rows, chosen: Indices, centre: Floats, out: Array) -> None:
    """out[k] = row chosen[k] − centre, dense, in the precision of `out`."""
    starts, features, values = rows
    for k, row in enumerate(chosen):
        entries, target = values[starts[row] : starts[row + 1]], out[k]
        if len(entries) == len(centre):
            for column in range(len(centre)):
                target[column] = entries[column] - centre[column]
        else:
            for column in range(len(centre)):
                target[column] = -centre[column]
            for entry in range(starts[row], starts[row + 1]):
                target[features[entry]] = values[entry] - centre[features[entry]]


@compiled
def add_rows(rows: Rows, chosen: Indices, weights: Floats, w: Floats) -> None:
    """w += Σ weights[k] · row chosen[k]."""
    starts, features, values = rows
    for position, row in enumerate(chosen):
        entries, weight = values[starts[row] : starts[row + 1]], weights[position]
        for k in range(len(entries)):
            w[features[starts[row] + k] if len(features) else k] += weight * entries[k]


def random_projection(X: Matrix, seed: int = 0) -> Floats:
    """A number for each row, which is the same for copies of a row, and otherwise differs."""
    keys, direction = np.zeros(X.shape[0]), np.random.default_rng(seed).normal(size=X.shape[1])
    dot_rows(rows_of(X), np.arange(len(keys)), direction, keys)
    return keys


@compiled_sums
def dot_rows(rows: Rows, chosen: Indices, w: Floats, out: Floats) -> None:
    """out[k] += w · row chosen[k]."""
    starts, features, values = rows
    for position, row in enumerate(chosen):
        entries, product = values[starts[row] : starts[row + 1]], 0.0
        for k in range(len(entries)):
            product += entries[k] * w[features[starts[row] + k] if len(features) else k]
        out[position] += product
