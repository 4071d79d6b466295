"""Points for kernels that the user supplies: as a function, or as a matrix."""

from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from widemargin.kernels.kernel import Kernel, take_rows
from widemargin.kernels.points import Points
from widemargin.runtime.arrays import (
    Array,
    Floats,
    Indices,
    Reals,
    TwoD,
    Written,
)
from widemargin.runtime.loops import entry_point, unsigned
from widemargin.runtime.threads import parallel_map

#: K[i, j] and K[j, i] may differ by this share of K's largest value, as after float32 arithmetic.
_ROUNDING_SIZED = 1e-4
#: The side of the blocks in which K meets its transpose, so that both stay in cache.
_BLOCK = 32
_ALL_BUT_SIGN = 2**63 - 1
#: As `Reals`, but a loop that has both is built for each pair of precisions.
Stored = Annotated[Floats, ("written", False)] | NDArray[np.float32]


class FunctionPoints(Points):
    """Tiles from the user's function."""

    cost = 1000.0
    thread_safe = False
    value_share = 1.0

    def __init__(self, kernel: Kernel, X: Any) -> None:
        self.kernel, self.X, self._largest = kernel, X, 0.0

    def alike(self, X: Any) -> "FunctionPoints":
        return FunctionPoints(self.kernel, X)

    def columns(self, chosen: Indices, dtype: Any) -> Any:
        return take_rows(self.X, chosen)

    def fill(self, chosen: Indices, columns: Any, tile: Array) -> None:
        values = self.kernel.values(take_rows(self.X, chosen), columns)
        self._largest = max(self._largest, values.max(initial=0.0), -values.min(initial=0.0))
        tile[:, : values.shape[1]], tile[:, values.shape[1] :] = values, 0

    def tile(
        self,
        chosen: Indices,
        others: Indices,
        dtype: Any,
        threads: int,
        out: Array | None = None,
    ) -> Array:
        tile = super().tile(chosen, others, dtype, threads, out)
        _, here, there = np.intersect1d(chosen, others, return_indices=True)
        _check_symmetry(tile[np.ix_(here, there)], self._largest, 1)
        return tile

    def sensitivity(self, chosen: Indices) -> Floats:
        """From the largest value so far, which covers all that a sum has been made of."""
        if not self._largest:
            sample = chosen[:: 1 + len(chosen) // 64]
            self.tile(sample, sample, np.float64, 1)
        return np.full(len(chosen), self._largest**0.5)

    def computing(self) -> AbstractContextManager[None]:
        return nullcontext()

    def rows_per_task(self, wanted: float) -> int:
        return max(64, int(wanted))


class StoredPoints(Points):
    """Rows of a kernel matrix, whose columns stand for the training rows."""

    cost = 16.0

    def __init__(self, matrix: Floats, sensitivities: Floats | None = None) -> None:
        """Only a training set has `sensitivities`."""
        self.matrix = np.ascontiguousarray(matrix, np.float64)
        if sensitivities is not None:
            self.sensitivities, self.diagonal = sensitivities, self.matrix.diagonal().copy()

    @classmethod
    def for_training(cls, K: Floats, threads: int) -> "StoredPoints":
        """The solver reads a row of its matrix as a column of K, so it may need the transpose."""
        largest, asymmetry = _check_symmetry(K, 0.0, threads)
        is_symmetric = asymmetry <= 2 * np.finfo(float).eps * largest.min(initial=0.0)
        return cls(K if is_symmetric else K.T, np.sqrt(largest))

    def alike(self, X: Any) -> "StoredPoints":
        return StoredPoints(X)

    def columns(self, chosen: Indices, dtype: Any) -> Indices:
        return chosen

    def fill(self, chosen: Indices, columns: Any, tile: Array) -> None:
        copy_entries(self.matrix, chosen, columns, tile)

    def allows_float32(self, chosen: Indices) -> bool:
        return bool(1e-10 < self.magnitude(chosen) < 1e3)

    def sums(
        self,
        chosen: Indices,
        source: Points,
        others: Indices,
        weights: Floats,
        dtype: Any,
        threads: int,
    ) -> Floats:
        if source is not self:
            return super().sums(chosen, source, others, weights, dtype, threads)
        sums = np.zeros(len(chosen))
        self.by_parts(
            lambda part: add_stored_rows(self.matrix, others, weights, chosen[part], sums[part]),
            len(chosen),
            len(others),
            threads,
        )
        return sums


def _check_symmetry(K: Floats, scale: float, threads: int) -> tuple[Floats, float]:
    """Bounds on each row's and column's values, and on those of K less its transpose."""
    K, largest = np.ascontiguousarray(K, np.float64), np.zeros(len(K))

    def compare(start: int) -> float:
        rows = slice(start, start + _BLOCK)
        return _compare_strip(K[rows], np.ascontiguousarray(K[start:, rows]), largest[rows])

    asymmetry = max(parallel_map(compare, range(0, len(K), _BLOCK), threads), default=0.0)
    if asymmetry > _ROUNDING_SIZED * max(scale, largest.max(initial=0.0)):
        raise ValueError(
            f"A kernel matrix must be symmetric, but K[i, j] and K[j, i] differ by up to "
            f"{asymmetry:.3g}. Use (K + K.T) / 2."
        )
    return largest + asymmetry, asymmetry


@entry_point
def _compare_strip(rows: TwoD[Floats], columns: TwoD[Floats], largest: Written[Floats]) -> float:
    """`columns` mirrors the rows from the diagonal on. Sizes compare quickest by their bits."""
    bits, most = rows.view(np.int64), largest.view(np.int64)
    for i in range(len(rows)):
        size = 0
        for j in range(rows.shape[1]):
            size = max(size, bits[i, j] & _ALL_BUT_SIGN)
        most[i] = size
    asymmetry, start = 0.0, rows.shape[1] - len(columns)
    for j in range(len(columns)):
        own = 0.0
        for i in range(len(rows)):
            own = max(own, abs(columns[j, i] - rows[i, unsigned(start + j)]))
        asymmetry = max(asymmetry, own)
    return asymmetry


@entry_point
def copy_entries(
    matrix: TwoD[Stored], rows: Indices, columns: Indices, tile: Written[TwoD[Reals]]
) -> None:
    for position, row in enumerate(rows):
        values, copy = matrix[row], tile[position]
        for k in range(len(columns)):
            copy[k] = values[unsigned(columns[k])]
        for k in range(len(columns), len(copy)):
            copy[k] = 0


@entry_point
def add_stored_rows(
    matrix: TwoD[Reals], rows: Indices, weights: Floats, columns: Indices, sums: Written[Floats]
) -> None:
    """sums += weights @ matrix[rows][:, columns], for increasing `columns`."""
    if len(columns) == 0:
        return
    unbroken = columns[-1] - columns[0] == len(columns) - 1
    for position, row in enumerate(rows):
        values, weight = matrix[row], weights[position]
        if unbroken:
            run = values[columns[0] :]
            for k in range(len(sums)):
                sums[k] += weight * run[k]
        else:
            for k in range(len(sums)):
                sums[k] += weight * values[unsigned(columns[k])]
