"""What a kernel is, and its values by the plain definition."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, assert_never

import numpy as np
from scipy import sparse

from widemargin.kernels.kinds import KINDS, Function, Kind, Measure
from widemargin.runtime.arrays import Floats, Indices, Matrix

OVERFLOW = (
    "The dual coefficients or intercepts are not finite, because kernel values overflow float64 "
    "or their multipliers do. Scale the features, for example with StandardScaler, or lower C or "
    "the weights."
)
#: Squares of smaller numbers are near the end of float64's range.
SMALLEST = 1e-145


@dataclass(frozen=True)
class Kernel:
    """An entry of `KINDS`, with values for its parameters."""

    name: str
    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Any, Any], Any] | None = None

    @property
    def kind(self) -> Kind:
        return KINDS[self.name]

    @property
    def has_features(self) -> bool:
        return self.kind.has_features

    @property
    def is_definite(self) -> bool | None:
        """Whether K is positive semi-definite on any rows, but for a constant. None if unknown."""
        if self.kind.function is Function.POWER and self.degree > 1:
            return self.coef0 >= 0
        return self.kind.positive_definite

    def values(self, left: Any, right: Any) -> Floats:
        """K(left, right) in plain float64 NumPy, by the definition."""
        if self.function is not None:
            return _checked_block(self.function(left, right), row_count(left), row_count(right))
        for rows in left, right:
            check_rows(self, rows)
        with np.errstate(over="ignore", invalid="ignore"):  # Callers check that it is finite.
            return self.of_measure(self.measure(left, right))

    def measure(self, left: Matrix, right: Matrix) -> Floats:
        match self.kind.of:
            case Measure.PRODUCT:
                return dense(left @ right.T)
            case Measure.SQUARED_DISTANCE:
                return _squared_distances(left, right, self.gamma)
            case Measure.MANHATTAN_DISTANCE:
                return _summed_over_features(lambda x, z: np.abs(x - z), left, right)
            case Measure.CHI2_DISTANCE:
                return _summed_over_features(lambda x, z: _ratio((x - z) ** 2, x + z), left, right)
            case Measure.COSINE:
                lengths = np.outer(_squared_norms(left) ** 0.5, _squared_norms(right) ** 0.5)
                return _ratio(dense(left @ right.T), lengths)
            case Measure.TANIMOTO:
                products = dense(left @ right.T)
                norms = _squared_norms(left)[:, None] + _squared_norms(right)
                return _ratio(products, norms - products)
            case None:
                raise ValueError(f"A {self.name} kernel has no formula.")
            case unknown:
                assert_never(unknown)

    def of_measure(self, m: Floats) -> Floats:
        match self.kind.function:
            case Function.IDENTITY:
                return m
            case Function.POWER:
                return (self.gamma * m + self.coef0) ** self.degree
            case Function.TANH:
                return np.tanh(self.gamma * m + self.coef0)
            case Function.DECAY:
                return np.exp(-self.gamma * m)
            case unknown:
                assert_never(unknown)


def check_rows(kernel: Kernel, X: Matrix) -> None:
    if kernel.kind.of is Measure.CHI2_DISTANCE and X.size and X.min() < 0:
        raise ValueError(
            f"The chi2 kernel needs features of at least 0, but X holds {X.min():g}. Scale them "
            "with MinMaxScaler(clip=True), or use the laplacian kernel."
        )
    if kernel.kind.of in (Measure.COSINE, Measure.TANIMOTO):  # These divide by a row's length.
        with np.errstate(over="ignore"):
            norms = _squared_norms(X)
        extreme = X[np.flatnonzero((norms < SMALLEST**2) | (norms > SMALLEST**-2))]
        if extreme.size and (size := abs(extreme).max()):
            raise ValueError(
                f"The {kernel.name} kernel divides by the length of each row, but the squares of "
                f"features near {size:.1g} {'overflow' if size > 1 else 'underflow'} float64. "
                "Scale the rows."
            )


def dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype=np.float64)


def row_count(rows: Any) -> int:
    return int(rows.shape[0]) if hasattr(rows, "shape") else len(rows)


def take_rows(rows: Any, positions: Indices | slice) -> Any:
    """Rows of a matrix, of a data frame, or of the sequence of objects that a callable compares."""
    if hasattr(rows, "iloc"):
        return rows.iloc[positions]
    if hasattr(rows, "shape") or isinstance(positions, slice):
        return rows[positions]
    return [rows[i] for i in positions]


def _checked_block(block: Any, height: int, width: int) -> Floats:
    values = dense(block)
    if values.shape != (height, width):
        raise ValueError(
            f"The kernel function was given {height} and {width} rows, so it must return a matrix "
            f"of shape {(height, width)}, but it returned shape {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel function returned NaN or infinity.")
    return values


def _squared_norms(rows: Matrix) -> Floats:
    if sparse.issparse(rows):
        return np.asarray(rows.power(2).sum(axis=1)).ravel()
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)


def _summed_over_features(term: Callable[[Any, Any], Any], left: Matrix, right: Matrix) -> Floats:
    """Σⱼ term(xⱼ, zⱼ) for each pair of rows, for a term that is |z| where x is 0."""
    total = np.empty((left.shape[0], right.shape[0]))
    if sparse.issparse(left) or sparse.issparse(right):
        left, right = sparse.csr_array(left), sparse.csr_array(right)
        rows_of_entries = np.repeat(np.arange(right.shape[0]), np.diff(right.indptr))
        for i, (start, stop) in enumerate(pairwise(left.indptr)):
            features = left.indices[start:stop]
            others = np.abs(right.data) * ~np.isin(right.indices, features)
            total[i] = term(left.data[start:stop], dense(right[:, features])).sum(axis=1)
            total[i] += np.bincount(rows_of_entries, others, right.shape[0])
    else:
        for i, x in enumerate(left):
            total[i] = term(x, right).sum(axis=1)
    return total


def _squared_distances(left: Matrix, right: Matrix, gamma: float) -> Floats:
    """‖x‖² + ‖z‖² − 2x·z, but by subtraction wherever cancellation would show in the kernel."""
    if sparse.issparse(left) or sparse.issparse(right):
        x, z = left, right = sparse.csr_array(left), sparse.csr_array(right)
    else:  # Centring rounds the rows far from the origin, so the subtraction uses those given.
        origin = np.median(right[:: 1 + len(right) // 16], axis=0)
        x, z = left - origin, right - origin
    norms = _squared_norms(x)[:, None] + _squared_norms(z)
    distances: Floats = norms - 2 * dense(x @ z.T)
    if gamma * norms.max(initial=0.0) > 1e3:
        vanishing = gamma * (distances - 1e-14 * norms) > 750
        i, j = np.nonzero((gamma * norms > 1e3) & ~vanishing)
        width = left.nnz // left.shape[0] if sparse.issparse(left) else left.shape[1]
        step = 1 + 2**20 // (1 + width)
        for start in range(0, len(i), step):
            pairs = i[start : start + step], j[start : start + step]
            distances[pairs] = _squared_norms(left[pairs[0]] - right[pairs[1]])
    return np.maximum(distances, 0.0)
