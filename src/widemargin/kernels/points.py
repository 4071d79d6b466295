"""Rows as a kernel sees them. Kinds of kernel and storage differ only in how they make a tile."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.kernels.float32 import Float32Bound
from widemargin.runtime import simd
from widemargin.runtime.arrays import (
    Array,
    Floats,
    Indices,
)
from widemargin.runtime.loops import entry_point
from widemargin.runtime.threads import parallel_map, single_threaded_blas

#: Columns that are prepared at one time.
COLUMNS_AT_ONCE = 1024
# In multiply-adds: less is not worth waking a thread for, and more would delay Ctrl-C.
_SMALLEST_TASK, _LARGEST_TASK = 4e6, 4e8


@entry_point
def sum_error(terms: Floats, share: float) -> float:
    """A bound on the error of a float64 sum of terms t of these sizes and signs.

    It allows every term one rounding of the same sign, and six more whose signs are random. Each
    addition also rounds the running sum. Those errors add at random, except that a term which
    repeats is rounded the same way each time: it is charged as if the sum had reached half of
    share·Σ|t|. For `share`, see `Points.value_share`.
    """
    repeats, net, total, squares, before = 0, 0.0, 0.0, 0.0, 0.0
    for term in terms:
        size = abs(term)
        repeats, before = repeats + (size == before), size
        net, total, squares = net + term, total + size, squares + size * size
    at_random = 6 * math.sqrt(squares) + 2 * math.sqrt(len(terms)) * abs(net)
    return 2.0**-53 * ((1 + share * repeats / 2) * total + at_random)


class Points(ABC):
    """A set of rows, any of which can serve as the rows or the columns of a tile of K."""

    #: The work of one kernel value, in multiply-adds.
    cost: float
    #: A number s for each row, such that rounding changes K(x, z) by about s·s epsilons.
    sensitivities: Floats
    #: K(x, x) for each row.
    diagonal: Floats
    #: The memory that `columns` takes for each row.
    column_bytes = 0
    #: Whether several threads may ask for tiles at once.
    thread_safe = True
    #: Whether `sums` makes the kernel values that it adds up.
    gains_from_cache = True
    #: Whether K(x, z), once made, may stand for K(z, x).
    mirrors_values = False

    @abstractmethod
    def alike(self, X: Any) -> "Points":
        """Other rows, prepared so that they can meet these in a tile."""

    @abstractmethod
    def columns(self, chosen: Indices, dtype: Any) -> Any:
        """The chosen rows, made ready to be the columns of many tiles."""

    @abstractmethod
    def fill(self, chosen: Indices, columns: Any, tile: Array) -> None:
        """Write K(chosen, columns) to a tile whose width is padded to whole vectors."""

    def sensitivity(self, chosen: Indices) -> Floats:
        return self.sensitivities[chosen]

    def magnitude(self, chosen: Indices) -> Any:
        """Rounding changes a typical sum over these rows by about this many epsilons a term.

        It gives a number for each line of `chosen`, if that has two axes.
        """
        with np.errstate(over="ignore"):
            return np.square(self.sensitivity(chosen).max(-1))

    @cached_property
    def value_share(self) -> float:
        """The largest |K| as a share of its sensitivity, which also counts its formula's errors."""
        with np.errstate(all="ignore"):
            shares = np.abs(self.diagonal) / np.square(self.sensitivities)
        return float(np.fmin(shares, 1.0).max(initial=0.0))

    def sum_errors(
        self, chosen: Indices, source: "Points", others: Indices, weights: Floats
    ) -> Floats:
        """A bound on what rounding does to the float64 `sums` of the same arguments."""
        with np.errstate(over="ignore", invalid="ignore"):
            error = sum_error(weights * source.sensitivity(others), source.value_share)
            return error * self.sensitivity(chosen)

    @cached_property
    def float32_bound(self) -> Float32Bound:
        return Float32Bound()

    def allows_float32(self, chosen: Indices) -> bool:
        return False

    def computing(self) -> AbstractContextManager[None]:
        """Hold this while asking for tiles."""
        return single_threaded_blas()

    def add_products(self, chosen: Indices, columns: Any, weights: Array, sums: Floats) -> None:
        """sums += K(chosen, columns) @ weights, where the weights are padded to whole vectors."""
        for start in range(0, len(chosen), 512):
            part = slice(start, start + 512)
            tile = np.zeros((len(chosen[part]), len(weights)), weights.dtype)
            self.fill(chosen[part], columns, tile)
            sums[part] += tile @ weights

    def tile(
        self,
        chosen: Indices,
        others: Indices,
        dtype: Any,
        threads: int,
        out: Array | None = None,
    ) -> Array:
        """K(chosen, others), padded on the right to whole vectors."""
        shape = len(chosen), simd.padded(len(others), dtype)
        tile: Array = simd.aligned_empty(shape, dtype) if out is None else out
        self.fill_by_parts(chosen, self.columns(others, dtype), tile, threads)
        return tile

    def fill_by_parts(self, chosen: Indices, columns: Any, tile: Array, threads: int) -> None:
        height, width = tile.shape
        self.by_parts(
            lambda part: self.fill(chosen[part], columns, tile[part]), height, width, threads
        )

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
        for start in range(0, len(others), COLUMNS_AT_ONCE):
            batch = slice(start, start + COLUMNS_AT_ONCE)
            columns = source.columns(others[batch], dtype)
            self._add_sums(chosen, columns, pad(weights[batch], dtype), sums, threads)
        return sums

    def _add_sums(
        self, chosen: Indices, columns: Any, weights: Array, sums: Floats, threads: int
    ) -> None:
        self.by_parts(
            lambda part: self.add_products(chosen[part], columns, weights, sums[part]),
            len(chosen),
            len(weights),
            threads,
        )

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
