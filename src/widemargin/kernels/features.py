"""Points for the built-in kernels, on rows of features."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, assert_never

import numpy as np

from widemargin.kernels import fused
from widemargin.kernels.kernel import OVERFLOW, Kernel
from widemargin.kernels.kinds import Function
from widemargin.kernels.layout import Layout, plan_layout, split_rows
from widemargin.kernels.points import PlainPoints, Points, StoredPoints
from widemargin.kernels.rows import (
    ColumnSummary,
    Rows,
    add_rows,
    dot_rows,
    gather,
    rows_of,
    summarise,
)
from widemargin.runtime import simd
from widemargin.runtime.arrays import Array, Floats, Indices, Matrix
from widemargin.runtime.threads import single_threaded_blas

#: Rows whose products outside the head are made at one time, so that they stay in cache.
_ROWS_AT_ONCE = 256
#: Past this γ‖x‖², the form ‖x‖² + ‖z‖² − 2x·z costs an RBF value more than six of its digits.
_LARGEST_EXPONENT = 1e6
_NO_SUMS = np.empty(0)
_NO_TILE = {np.dtype(kind): np.empty((0, 0), kind) for kind in (np.float32, np.float64)}
_NO_WEIGHTS = {kind: np.empty(0, kind) for kind in _NO_TILE}


class Columns(NamedTuple):
    panels: Array
    #: The other features: a dense matrix for BLAS, inverted lists for a tail, or None.
    rest: Any


class FeaturePoints(Points):
    def __init__(self, kernel: Kernel, layout: Layout, X: Matrix) -> None:
        self.layout, self.cost = layout, layout.cost
        self.column_bytes = 8 * (len(layout.centre) if layout.uses_blas else layout.head_width)
        self.rows = rows_of(X)
        self.head, self.tail, self.squared_norms = split_rows(X, layout)
        self._use(kernel)

    def _use(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.scale, self.degree, constant = kernel.gamma, 1, kernel.coef0
        match kernel.kind.function:
            case Function.IDENTITY:
                self.function, self.scale, constant = fused.POWER, 1.0, 0.0
            case Function.POWER:
                self.function, self.degree = fused.POWER, kernel.degree
            case Function.TANH:
                self.function = fused.TANH
            case Function.DECAY:  # exp(−γ‖x − z‖²) = 2^(g·(2x·z − ‖x‖² − ‖z‖²)), g = γ·log₂e.
                rate = kernel.gamma * fused.LOG2_E
                self.function, self.scale = fused.POWER_OF_TWO, 2 * rate
                self.terms = -rate * self.squared_norms
                return
            case unknown:
                assert_never(unknown)
        self.terms = np.full(len(self.squared_norms), constant / 2)

    def alike(self, X: Matrix) -> "FeaturePoints":
        return type(self)(self.kernel, self.layout, X)

    def with_kernel(self, kernel: Kernel) -> "FeaturePoints":
        """The same rows, not copied, under a kernel of the same kind with no larger gamma."""
        twin = copy.copy(self)
        twin._use(kernel)
        return twin

    def computing(self) -> AbstractContextManager[None]:
        return single_threaded_blas() if self.layout.uses_blas else nullcontext()

    def magnitude(self, chosen: Indices) -> float:
        if self.kernel.kind.decays:
            return 1.0 - float(self.terms[chosen].mean())
        largest = self.scale * self.squared_norms[chosen].max() + 2 * abs(self.terms[0])
        with np.errstate(over="ignore"):
            return float(largest**self.degree * max(self.degree, 1))

    def allows_float32(self, chosen: Indices) -> bool:
        norm = self.squared_norms[chosen].max()
        in_range = 1e-20 < norm < 1e20 and self.scale * norm < 1e4
        return bool(in_range and 1e-10 < self.magnitude(chosen) < 1e3)

    def rows_per_task(self, wanted: float) -> int:
        # BLAS rounds by the shape of its operands: fixed blocks give every thread count one result.
        return _ROWS_AT_ONCE * (1 + int(wanted) // _ROWS_AT_ONCE)

    def columns(self, chosen: Indices, dtype: Any) -> Columns:
        width, lanes = simd.padded(len(chosen), dtype), simd.lanes(dtype)
        panels = simd.aligned_empty((width // lanes, self.layout.head_width + 1, lanes), dtype)
        fused.pack(self.head, self.terms, chosen, self.scale, panels)
        rest: Any = None
        if self.layout.uses_blas:
            rest = self._centred(chosen, width, dtype)
            rest *= self.scale
        elif self.layout.tail_width:
            size = int((self.tail.starts[chosen + 1] - self.tail.starts[chosen]).sum())
            starts = np.zeros(self.layout.tail_width + 1, np.uint32)
            rest = Rows(starts, np.empty(size, np.uint32), np.empty(size))
            fused.invert(self.tail, chosen, self.scale, rest)
        return Columns(panels, rest)

    def fill(self, chosen: Indices, columns: Columns, tile: Array) -> None:
        for part in self._blocks(len(chosen), columns):
            self._evaluate(chosen[part], columns, tile[part], _NO_WEIGHTS[tile.dtype], _NO_SUMS)

    def add_products(self, chosen: Indices, columns: Columns, weights: Array, sums: Floats) -> None:
        if columns.rest is None:
            self._evaluate(chosen, columns, _NO_TILE[weights.dtype], weights, sums)
            return
        tile = simd.aligned_empty((min(len(chosen), _ROWS_AT_ONCE), len(weights)), weights.dtype)
        for part in self._blocks(len(chosen), columns):
            self._evaluate(chosen[part], columns, tile[: len(sums[part])], weights, sums[part])

    @staticmethod
    def _blocks(height: int, columns: Columns) -> Iterator[slice]:
        step = max(height, 1) if columns.rest is None else _ROWS_AT_ONCE
        return (slice(start, start + step) for start in range(0, height, step))

    def _evaluate(
        self, chosen: Indices, columns: Columns, tile: Array, weights: Array, sums: Floats
    ) -> None:
        if self.layout.uses_blas:
            np.matmul(self._centred(chosen, len(chosen), tile.dtype), columns.rest.T, out=tile)
        elif columns.rest is not None:
            fused.match(self.tail, chosen, columns.rest, tile)
        operands = self.head, self.terms, chosen, columns.panels, self.function, self.degree
        fused.evaluate(*operands, tile, columns.rest is not None, weights, sums)

    def _centred(self, chosen: Indices, height: int, dtype: Any) -> Array:
        rows = np.empty((height, len(self.layout.centre)), dtype)
        rows[len(chosen) :] = 0
        gather(self.rows, chosen, self.layout.centre, rows)
        return rows


class LinearPoints(FeaturePoints):
    """K @ a = X(Xᵀa): going through w costs one pass over the rows, however many have changed."""

    gains_from_cache = False

    def allows_float32(self, chosen: Indices) -> bool:
        return False

    def sums(
        self,
        chosen: Indices,
        source: Points,
        others: Indices,
        weights: Floats,
        dtype: Any,
        threads: int,
    ) -> Floats:
        assert isinstance(source, LinearPoints)
        centre = self.layout.centre
        w = -weights.sum() * centre
        add_rows(source.rows, others, weights, w)
        sums = np.full(len(chosen), -(w * centre).sum())
        self.by_parts(
            lambda part: dot_rows(self.rows, chosen[part], w, sums[part]), len(chosen), 8, threads
        )
        return sums


def origin_of(points: Points) -> Floats | None:
    """What a linear kernel subtracts from every row."""
    return points.layout.centre if isinstance(points, LinearPoints) else None


def points_of(kernel: Kernel, X: Any, chosen: Indices, *, shiftable: bool = False) -> Points:
    """Prepare X for work on its chosen rows. For `shiftable`, see `plan_points`."""
    if kernel.kind.is_precomputed:
        return StoredPoints(X)
    if kernel.kind.is_callable:
        return PlainPoints(kernel, X)
    return plan_points(kernel, summarise(X, chosen), X, shiftable=shiftable)


def plan_points(kernel: Kernel, columns: ColumnSummary, X: Matrix, *, shiftable: bool) -> Points:
    """Prepare X as part of a data set whose columns are summarised.

    Moving the origin into the data keeps products small. An RBF kernel does not notice. A linear
    kernel does, but if the multipliers sum to zero (`shiftable`), only its intercept changes.
    """
    if not np.isfinite(columns.total).all():
        raise ValueError(OVERFLOW)
    centred = kernel.kind.shift_invariant or (kernel.kind.is_linear and shiftable)
    layout = plan_layout(columns, centred=centred)
    with np.errstate(over="ignore", invalid="ignore"):
        reach = np.maximum(columns.high - layout.centre, layout.centre - columns.low)
        extent = float((reach * reach).max(initial=0.0))
    if not np.isfinite(extent):
        raise ValueError(OVERFLOW)
    if kernel.kind.decays and kernel.gamma * extent > _LARGEST_EXPONENT:
        return PlainPoints(kernel, X)
    return (LinearPoints if kernel.kind.is_linear else FeaturePoints)(kernel, layout, X)
