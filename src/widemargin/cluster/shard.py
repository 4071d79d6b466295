"""One worker's share of the rows. This code runs on the worker."""

from typing import Any

import numpy as np

from widemargin.cluster.collections import checked_block, stacked
from widemargin.kernels.features import plan_points
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.rows import ColumnSummary, Spread, spread, summarise
from widemargin.runtime.arrays import Floats, Indices, Matrix


class Shard:
    """Rows are numbered within the shard."""

    def __init__(self, blocks: list[Any], shapes: list[tuple[int, int]], threads: int) -> None:
        for block, shape in zip(blocks, shapes, strict=True):
            if np.shape(block) != shape:
                raise ValueError(
                    f"A chunk of X has shape {np.shape(block)}, but the array says {shape}. "
                    "Call X.compute_chunk_sizes() first."
                )
        self._X, self._threads = stacked([checked_block(block) for block in blocks]), threads

    def describe(self, weights: Floats) -> tuple[ColumnSummary, Spread]:
        entries = spread(self._X, weights) if weights.any() else Spread(0.0, 0.0, 0.0, 0.0)
        return summarise(self._X, np.flatnonzero(weights)), entries

    def prepare(self, kernel: Kernel, columns: ColumnSummary, shiftable: bool) -> None:
        self._points = plan_points(kernel, columns, self._X, shiftable=shiftable)

    def rows(self, rows: Indices) -> Matrix:
        return self._X[rows]

    def precision(self, rows: Indices) -> tuple[float, bool]:
        return self._points.magnitude(rows), self._points.allows_float32(rows)

    def sums(self, rows: Indices, block: Matrix, weights: Floats, dtype: Any) -> Floats:
        """K(rows, block) @ weights and, for float64, a second line that bounds their errors."""
        points, others = self._points, np.arange(len(weights))
        with points.computing():
            source = points.alike(block)
            lines = [points.sums(rows, source, others, weights, dtype, self._threads)]
        if dtype is np.float64:
            lines.append(points.sum_errors(rows, source, others, weights))
        return np.array(lines)
