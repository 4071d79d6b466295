"""Rows as a kernel sees them. Kinds of kernel and storage differ only in how they make a tile."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from widemargin.kernels.kernel import Kernel, take_rows
from widemargin.kernels.rows import read_only
from widemargin.runtime import simd
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.compiler import compiled, unsigned
from widemargin.runtime.threads import parallel_map, single_threaded_blas

#: Columns that are prepared at one time.
COLUMNS_AT_ONCE = 1024
# In multiply-adds: less is not worth waking a thread for, and more would delay Ctrl-C.
_SMALLEST_TASK, _LARGEST_TASK = 4e6, 4e8


class TileBuffer:
    """Memory for one tile at a time. Fresh pages would cost as much as the values put in them."""

    def __init__(self) -> None:
        self._memory = np.empty(0)

    def tile(self, height: int, width: int, dtype: Any) -> Array:
        width = simd.padded(width, dtype)
        size = height * width // (2 if dtype is np.float32 else 1)
        if size > len(self._memory):
            self._memory = simd.aligned_empty((size + size // 8,), np.float64)
        return np.ndarray((height, width), dtype, self._memory)


class Points(ABC):
    """A set of rows, any of which can serve as the rows or the columns of a tile of K."""

    #: The work of one kernel value, in multiply-adds.
    cost: float
    #: The memory that `columns` takes for each row.
    column_bytes = 0
    #: Whether several threads may ask for tiles at once.
    thread_safe = True
    #: Whether `sums` makes the kernel values that it adds up.
    gains_from_cache = True

    @abstractmethod
    def alike(self, X: Any) -> "Points":
        """Other rows, prepared so that they can meet these in a tile."""

    @abstractmethod
    def columns(self, chosen: Indices, dtype: Any) -> Any:
        """The chosen rows, made ready to be the columns of many tiles."""

    @abstractmethod
    def fill(self, chosen: Indices, columns: Any, tile: Array) -> None:
        """Write K(chosen, columns) to a tile whose width is padded to whole vectors."""

    @abstractmethod
    def magnitude(self, chosen: Indices) -> float:
        """Rounding changes a kernel value among these rows by about this many epsilons."""

    def allows_float32(self, chosen: Indices) -> bool:
        return False

    def computing(self) -> AbstractContextManager[None]:
        """Hold this while asking for tiles."""
        return single_threaded_blas()

    def add_products(self, chosen: Indices, columns: Any, weights: Array, sums: Floats) -> None:
        """sums += K(chosen, columns) @ weights, where the weights are padded to whole vectors."""
        for start in range(0, len(chosen), 512):
            part = slice(start, start + 512)
            tile = np.zeros((len(chosen[part]), len(weights)))
            self.fill(chosen[part], columns, tile)
            sums[part] += tile @ weights

    def tile(
        self,
        chosen: Indices,
        others: Indices,
        dtype: Any,
        threads: int,
        buffer: TileBuffer | None = None,
    ) -> Array:
        """K(chosen, others), padded on the right to whole vectors."""
        columns = self.columns(others, dtype)
        tile = (buffer or TileBuffer()).tile(len(chosen), len(others), dtype)
        shape = len(chosen), len(others)
        self.by_parts(lambda part: self.fill(chosen[part], columns, tile[part]), *shape, threads)
        return tile

    def sums(
        self,
        chosen: Indices,
        source: "Points",
        others: Indices,
        weights: Floats,
        dtype: Any,
        threads: int,
    ) -> Floats:
        """K(chosen, the rows `others` of `source`) @ weights, without storing K."""
        sums = np.zeros(len(chosen))

        def add(columns: Any, weights: Array, part: slice) -> None:
            self.add_products(chosen[part], columns, weights, sums[part])

        for start in range(0, len(others), COLUMNS_AT_ONCE):
            batch = slice(start, start + COLUMNS_AT_ONCE)
            columns, padded = source.columns(others[batch], dtype), pad(weights[batch], dtype)
            self.by_parts(partial(add, columns, padded), len(chosen), len(padded), threads)
        return sums

    def by_parts(
        self, work: Callable[[slice], None], height: int, width: int, threads: int
    ) -> None:
        """Share the rows of a height × width tile among threads, in short tasks."""
        row_cost = max(width, 1) * self.cost
        task = min(max(height * row_cost / (4 * threads), _SMALLEST_TASK), _LARGEST_TASK)
        if height * row_cost <= (task if threads > 1 else _LARGEST_TASK):
            work(slice(0, height))
            return
        step = self.rows_per_task(task / row_cost)
        parts = [slice(start, start + step) for start in range(0, height, step)]
        parallel_map(work, parts, threads if self.thread_safe else 1)

    def rows_per_task(self, wanted: float) -> int:
        return 1 + int(wanted)


def pad(weights: Floats, dtype: Any) -> Array:
    padded = np.zeros(simd.padded(len(weights), dtype), dtype)
    padded[: len(weights)] = weights
    return padded


class PlainPoints(Points):
    """Tiles from `Kernel.values`: for a callable, and for an RBF kernel on extreme scales."""

    cost = 1000.0

    def __init__(self, kernel: Kernel, X: Any) -> None:
        self.kernel, self.X = kernel, X
        self.thread_safe = kernel.function is None  # A user's function may not be.

    def alike(self, X: Any) -> "PlainPoints":
        return PlainPoints(self.kernel, X)

    def columns(self, chosen: Indices, dtype: Any) -> Any:
        return take_rows(self.X, chosen)

    def fill(self, chosen: Indices, columns: Any, tile: Array) -> None:
        values = self.kernel.values(take_rows(self.X, chosen), columns)
        tile[:, : values.shape[1]] = values
        tile[:, values.shape[1] :] = 0

    def magnitude(self, chosen: Indices) -> float:
        sample = chosen[:: 1 + len(chosen) // 64]
        return float(np.abs(self.tile(sample, sample, np.float64, 1)).max())

    def computing(self) -> AbstractContextManager[None]:
        return single_threaded_blas() if self.thread_safe else nullcontext()

    def rows_per_task(self, wanted: float) -> int:
        return max(64, int(wanted))


class StoredPoints(Points):
    """Rows of a precomputed kernel matrix. Its columns stand for the training rows."""

    cost = 16.0

    def __init__(self, matrix: Floats) -> None:
        self.matrix = read_only(matrix, np.float64)

    def alike(self, X: Any) -> "StoredPoints":
        return StoredPoints(X)

    def columns(self, chosen: Indices, dtype: Any) -> Indices:
        return chosen

    def fill(self, chosen: Indices, columns: Any, tile: Array) -> None:
        copy_entries(self.matrix, chosen, columns, tile)

    def magnitude(self, chosen: Indices) -> float:
        return float(np.abs(self.matrix[chosen, chosen]).max())

    def allows_float32(self, chosen: Indices) -> bool:
        return 1e-10 < self.magnitude(chosen) < 1e3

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
        add = partial(add_stored_rows, self.matrix, others, weights)  # K is symmetric.
        self.by_parts(lambda part: add(chosen[part], sums[part]), len(chosen), len(others), threads)
        return sums


@compiled
def copy_entries(matrix: Floats, rows: Indices, columns: Indices, tile: Array) -> None:
    for position, row in enumerate(rows):
        for k in range(tile.shape[1]):
            tile[position, k] = matrix[row, columns[k]] if k < len(columns) else 0.0


@compiled
def add_stored_rows(
    matrix: Floats, rows: Indices, weights: Floats, columns: Indices, sums: Floats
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
