"""Points for the built-in kernels, on rows of features."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from widemargin.kernels import far, formulas, fused
from widemargin.kernels.float32 import Float32Bound
from widemargin.kernels.kernel import OVERFLOW, Kernel, check_rows, dense
from widemargin.kernels.layout import Layout, plan_layout, split_rows
from widemargin.kernels.points import Points
from widemargin.kernels.rows import ColumnSummary, Rows, dot_rows, gather, rows_of, weigh_rows
from widemargin.runtime import simd
from widemargin.runtime.arrays import Array, Floats, Indices, Matrix
from widemargin.runtime.threads import single_threaded_blas

#: Rows whose products outside the head are made at one time, so that they stay in cache.
_ROWS_AT_ONCE, _BLOCK_BYTES = 256, 2**19
#: A decaying kernel's exponent is a difference of two rows' terms. Terms past the first size would
#: spoil float32, and past the second they would cost float64 six of its digits.
_FAR, _VERY_FAR = 1e3, 1e6
#: The share of rows that can be computed by subtraction at little cost.
_FEW = 1 / 16
_NO_SUMS = np.empty(0)
_NO_TILE = {np.dtype(kind): np.empty((0, 0), kind) for kind in (np.float32, np.float64)}
_NO_WEIGHTS = {kind: np.empty(0, kind) for kind in _NO_TILE}


class Columns(NamedTuple):
    panels: Array
    #: The other features: a dense matrix for BLAS, inverted lists for a tail, or None.
    rest: Any
    #: Any far rows among these columns, as `far.overwrite` takes them.
    far: tuple[Rows, Indices, Indices] | None


class FeaturePoints(Points):
    """Values between two rows that are both *far* from the centre are made by subtraction."""

    mirrors_values = True

    def __init__(self, kernel: Kernel, layout: Layout, X: Matrix) -> None:
        check_rows(kernel, X)
        self.X, self.layout = X, layout
        self.column_bytes = 8 * (len(layout.centre) if layout.uses_blas else layout.head_width)
        self.rows = rows_of(layout.compact(X))
        self.head, self.tail, self.norms = split_rows(self.rows, layout)
        self._use(kernel)

    def _use(self, kernel: Kernel) -> None:
        self.kernel, self.far, self.cost = kernel, None, self.layout.cost
        with np.errstate(over="ignore", invalid="ignore"):
            self.formula, self.terms, self.sensitivities = formulas.tune(kernel, self.norms)
            self.diagonal = formulas.diagonal(kernel, self.norms)
        if kernel.kind.decays and not self.terms.min(initial=0.0) >= -_FAR:
            is_far, very_far = (~(self.terms >= -size) for size in (_FAR, _VERY_FAR))
            if is_far.mean() > _FEW >= very_far.mean():  # Many far rows are quicker in float64.
                is_far = very_far
            self.far = is_far if is_far.any() else None
            self.sensitivities[is_far] = self.sensitivities[~is_far].max(initial=_FAR**0.5)
            entries = len(self.rows.values) / len(is_far)
            self.cost += is_far.mean() ** 2 * (far.COST + far.COST_PER_ENTRY * entries)

    def _far_among(self, chosen: Indices) -> tuple[Rows, Indices, Indices] | None:
        if self.far is None or not len(places := np.flatnonzero(self.far[chosen])):
            return None
        return self._far_rows, chosen[places], places

    @cached_property
    def _far_rows(self) -> Rows:
        """Sparse rows that are half full are several times as quick to subtract when dense."""
        is_full = 2 * len(self.rows.values) >= self.X.shape[0] * self.X.shape[1]
        return rows_of(dense(self.X) if is_full else self.X)

    def alike(self, X: Matrix) -> "FeaturePoints":
        return type(self)(self.kernel, self.layout, X)

    def with_kernel(self, kernel: Kernel) -> "FeaturePoints":
        """The same rows, not copied, under another kernel of the same kind."""
        twin = copy.copy(self)
        for name in "value_share", "float32_bound":
            vars(twin).pop(name, None)
        twin._use(kernel)
        return twin

    def computing(self) -> AbstractContextManager[None]:
        return single_threaded_blas() if self.layout.uses_blas else nullcontext()

    def magnitude(self, chosen: Indices) -> Any:
        if not self.kernel.kind.decays:
            return super().magnitude(chosen)
        return np.square(self.sensitivities[chosen]).mean(-1)  # A far row has few neighbours.

    def allows_float32(self, chosen: Indices) -> bool:
        if self.far is not None:
            chosen = chosen[~self.far[chosen]]
        norms = self.norms[chosen]
        if self._is_ratio and ((norms > 0) & (norms < 1e-20)).any():
            return False  # These kernels divide by even the smallest.
        norm = norms.max(initial=0.0)
        in_range = 1e-20 < norm < 1e20 and (self.formula.scale * norm < 1e4 or self._is_ratio)
        return bool(in_range and 1e-10 < self.magnitude(chosen) < 1e3)

    @cached_property
    def float32_bound(self) -> Float32Bound:
        pairing, function, degree, _ = self.formula
        if pairing != fused.PRODUCT or function > fused.POWER or degree == 0:
            return Float32Bound()
        by_blas = float(len(self.layout.centre) * self.layout.uses_blas)
        entries = np.diff(self.head.starts + self.tail.starts) + by_blas
        if function == fused.POWER:
            return Float32Bound(entries, self.sensitivities, degree)
        return Float32Bound(entries, self.terms)

    @property
    def _is_ratio(self) -> bool:
        return self.formula.function >= fused.COSINE

    def rows_per_task(self, wanted: float) -> int:
        # BLAS rounds by the shape of its operands: fixed blocks give every thread count one result.
        step = _ROWS_AT_ONCE if self.layout.uses_blas else _ROWS_AT_ONCE // 8
        return step * (1 + int(wanted) // step)

    def columns(self, chosen: Indices, dtype: Any) -> Columns:
        lanes, scale = simd.lanes(dtype), self.formula.scale
        shape = simd.padded(len(chosen), dtype) // lanes, self.layout.head_width + 1, lanes
        panels = simd.aligned_empty(shape, dtype)
        fused.pack(self.head, self.terms, chosen, scale, panels)
        rest: Any = None
        if self.layout.uses_blas:
            rest = self._centred(chosen, dtype, scale)
        elif self.layout.tail_width:
            rest = self.room_for_lists(int(np.diff(self.tail.starts)[chosen].sum()))
            fused.invert(self.tail, chosen, scale, rest)
        return Columns(panels, rest, self._far_among(chosen))

    def room_for_lists(self, entries: int) -> fused.Lists:
        starts = np.empty(self.layout.tail_width + 1, np.uint32)
        return fused.Lists(starts, np.empty(entries, np.uint32), np.empty(entries))

    def fill(self, chosen: Indices, columns: Columns, tile: Array) -> None:
        for part in self._blocks(len(chosen), columns):
            self._evaluate(chosen[part], columns, tile[part], _NO_WEIGHTS[tile.dtype], _NO_SUMS)
        if columns.far and (rows := self._far_among(chosen)):
            far.overwrite(tile, self.formula.pairing, self.kernel.gamma, rows, columns.far)

    def add_products(self, chosen: Indices, columns: Columns, weights: Array, sums: Floats) -> None:
        if columns.far and self.far is not None and (is_far := self.far[chosen]).any():
            for rows, add in (is_far, super().add_products), (~is_far, self.add_products):
                own = sums[rows]
                add(chosen[rows], columns, weights, own)
                sums[rows] = own
        elif columns.rest is None:
            self._evaluate(chosen, columns, _NO_TILE[weights.dtype], weights, sums)
        else:
            shape = min(len(chosen), _ROWS_AT_ONCE), len(weights)
            tile = simd.aligned_empty(shape, weights.dtype)
            for part in self._blocks(len(chosen), columns):
                self._evaluate(chosen[part], columns, tile[: len(sums[part])], weights, sums[part])

    def _blocks(self, height: int, columns: Columns) -> Iterator[slice]:
        step = max(height, 1) if columns.rest is None else _ROWS_AT_ONCE
        if self.layout.tail_width:  # But each block reads all the panels, so it must outweigh them.
            in_cache = _BLOCK_BYTES // max(1, columns.panels[:, 0].nbytes)
            step = min(step, max(in_cache, self.layout.head_width, 1))
        return (slice(start, start + step) for start in range(0, height, step))

    def _evaluate(
        self, chosen: Indices, columns: Columns, tile: Array, weights: Array, sums: Floats
    ) -> None:
        if self.layout.uses_blas:
            width = len(columns.rest)
            with np.errstate(over="ignore", invalid="ignore"):  # Far rows' values are replaced.
                np.matmul(self._centred(chosen, tile.dtype, 1.0), columns.rest.T, tile[:, :width])
            tile[:, width:] = 0
        elif columns.rest is not None:
            fused.match(self.tail, chosen, columns.rest, self.formula, tile)
        head = self.float32_head if tile.dtype == np.float32 else self.head
        operands = head, self.terms, chosen, columns.panels
        fused.evaluate(*operands, self.formula, tile, columns.rest is not None, weights, sums)

    @cached_property
    def float32_head(self) -> fused.RealRows:
        with np.errstate(over="ignore"):  # Only in far rows.
            return self.head.starts, self.head.features, self.head.values.astype(np.float32)

    def _centred(self, chosen: Indices, dtype: Any, scale: float) -> Array:
        rows = np.empty((len(chosen), len(self.layout.centre)), dtype)
        gather(self.rows, chosen, self.layout.centre, scale, rows)
        return rows


class LinearPoints(FeaturePoints):
    """K @ a = X(Xᵀa): going through w costs one pass over the rows, however many have changed."""

    gains_from_cache = mirrors_values = False

    def _use(self, kernel: Kernel) -> None:
        super()._use(kernel)
        if self.layout.shifts.any() and len(lengths := self.sensitivities):
            # The model's w is a sum of the rows as given, so their distance from zero adds error.
            sample = np.sort(lengths[:: 1 + len(lengths) // 32])
            with np.errstate(over="ignore"):
                distance = np.sqrt(np.square(self.layout.shifts).sum())
                lengths = np.maximum(lengths, max(sample[len(sample) // 2], 2.0**-53 * distance))
                self.sensitivities = np.sqrt(lengths * (lengths + distance))

    def magnitude(self, chosen: Indices) -> Any:
        return self.norms[chosen].max(-1)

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
        w, sums = np.empty(len(centre)), np.empty(len(chosen))
        weigh_rows(source.rows, centre, others, weights, w)

        def dot(part: slice) -> None:
            dot_rows(self.rows, centre, chosen[part], w, sums[part])

        self.by_parts(dot, len(chosen), 8, threads)
        return sums


def centring_of(points: Points) -> Layout | None:
    """The layout of a linear kernel that has centred its rows, which moves the intercept."""
    return (
        points.layout if isinstance(points, LinearPoints) and points.layout.shifts.any() else None
    )


def plan_points(
    kernel: Kernel, columns: ColumnSummary, X: Matrix, *, shiftable: bool
) -> FeaturePoints:
    """Prepare X as part of a data set whose columns are summarised.

    Moving the origin into the data keeps products small. An RBF kernel does not notice. A linear
    kernel does, but if the multipliers sum to zero (`shiftable`), only its intercept changes.
    """
    centred = kernel.kind.shift_invariant or (kernel.kind.is_linear and shiftable)
    layout = plan_layout(columns, formulas.pairing_of(kernel) == fused.PRODUCT, centred=centred)
    points = (LinearPoints if kernel.kind.is_linear else FeaturePoints)(kernel, layout, X)
    if not np.isfinite(points.norms.max(initial=0.0)):
        raise ValueError(OVERFLOW)
    return points
