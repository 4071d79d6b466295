"""Float64 rows of K among one small problem's rows, made inside compiled code when first needed."""

from typing import NamedTuple

import numpy as np

from widemargin.kernels import fused
from widemargin.kernels.features import FeaturePoints
from widemargin.kernels.points import Points
from widemargin.kernels.rows import SlotRows
from widemargin.kernels.supplied import StoredPoints
from widemargin.runtime import simd
from widemargin.runtime.arrays import (
    Floats,
    Indices,
    ThreeD,
    TwoD,
    Written,
)
from widemargin.runtime.loops import helper, unsigned

_LANES = simd.lanes(np.float64)
_NO_ROWS = SlotRows(np.zeros(1, np.intp), np.empty(0, np.uint32), np.empty(0))
_NO_MATRIX = np.empty((0, 0))


class RowStore(NamedTuple):
    """Where rows come from, and the memory to keep them in. One thread uses it at a time."""

    #: K among all rows. If it is empty, rows are computed from the next four, by `fused`.
    matrix: TwoD[Floats]
    head: SlotRows
    tail: SlotRows
    terms: Floats
    formula: fused.Formula
    panels: Written[ThreeD[Floats]]
    lists: Written[fused.Lists]


def can_store_rows(points: Points) -> bool:
    if isinstance(points, FeaturePoints):
        return not points.layout.uses_blas and points.far is None
    return isinstance(points, StoredPoints)


def row_store(points: Points, most_rows: int) -> RowStore:
    """For problems of up to `most_rows` rows."""
    if isinstance(points, StoredPoints):
        lists = fused.Lists(np.empty(0, np.uint32), *_NO_ROWS[1:])
        source = _NO_ROWS, _NO_ROWS, _NO_ROWS.values, fused.Formula(0, 0, 0, 0.0)
        return RowStore(points.matrix, *source, np.empty((0, 1, _LANES)), lists)
    assert isinstance(points, FeaturePoints)
    shape = simd.padded(most_rows, np.float64) // _LANES, points.layout.head_width + 1, _LANES
    source = points.head, points.tail, points.terms, points.formula
    memory = simd.aligned_empty(shape, np.float64), points.room_for_lists(len(points.tail.values))
    return RowStore(_NO_MATRIX, *source, *memory)


@helper(inline=True)
def choose_columns(store: RowStore, rows: Indices) -> None:
    """Prepare to compute K against these rows."""
    if len(store.matrix) == 0:
        panels = store.panels[: (len(rows) + _LANES - 1) // _LANES]
        fused.pack(store.head, store.terms, rows, store.formula.scale, panels)
        if len(store.tail.values):
            fused.invert(store.tail, rows, store.formula.scale, store.lists)


@helper(inline=True)
def compute_rows(store: RowStore, chosen: Indices, rows: Indices, tile: Floats) -> None:
    """Write K(chosen, rows) to the left of `tile`, after `choose_columns` for these rows."""
    if len(store.matrix):
        for k in range(len(chosen)):
            values, target = store.matrix[chosen[k]], tile[k]
            for column in range(len(rows)):
                target[column] = values[unsigned(rows[column])]
        return
    has_tail, nothing = len(store.tail.values) > 0, tile[0, :0]
    if has_tail:
        fused.match(store.tail, chosen, store.lists, store.formula, tile)
    panels = store.panels[: (len(rows) + _LANES - 1) // _LANES]
    head, terms, formula = store.head, store.terms, store.formula
    fused.evaluate(head, terms, chosen, panels, formula, tile, has_tail, nothing, nothing)
