"""The kernel values that a loop makes by itself: rows of a working set's tile, and small sums."""

from typing import NamedTuple

import numpy as np

from widemargin.kernels import fused
from widemargin.kernels.features import FeaturePoints, LinearPoints
from widemargin.kernels.points import COLUMNS_AT_ONCE, Points
from widemargin.kernels.rows import Rows, SlotRows, dot_rows, weigh_rows
from widemargin.kernels.supplied import StoredPoints
from widemargin.runtime import simd
from widemargin.runtime.arrays import Array, Floats, Indices, Singles, TwoD, Written
from widemargin.runtime.loops import helper, unsigned
from widemargin.runtime.room import take

_NOTHING, _NO_ROWS = (
    np.empty(0),
    SlotRows(np.zeros(1, np.intp), np.empty(0, np.uint32), np.empty(0)),
)
#: In multiply-adds. Less takes too little time to share among threads.
_LITTLE_WORK = 2e7


class RowSource(NamedTuple):
    """What a loop needs to make rows of K. With no `diagonal`, it can make none."""

    diagonal: Floats = _NOTHING
    sensitivities: Floats = _NOTHING
    value_share: float = 1.0
    #: The most values in a sum that a loop makes by itself. More are worth a call to `Gram`.
    most_summed: int = 0
    #: K among all rows. If it is empty, `fused` computes rows from the rest.
    matrix: TwoD[Floats] = _NOTHING.reshape(0, 0)
    head: SlotRows = _NO_ROWS
    head_width: int = 0
    #: `head.values` in float32.
    singles: Singles = np.empty(0, np.float32)
    tail: SlotRows = _NO_ROWS
    terms: Floats = _NOTHING
    formula: fused.Formula = fused.Formula(0, 0, 0, 0.0)
    lists: Written[fused.Lists] = fused.Lists(_NO_ROWS.features, _NO_ROWS.features, _NOTHING)
    #: Given only for a linear kernel, whose sums go through w as in `LinearPoints`.
    rows: Rows = Rows(_NO_ROWS.starts, np.empty(0, np.int32), _NOTHING)
    centre: Floats = _NOTHING


def loops_can_compute(points: Points | None) -> bool:
    if isinstance(points, FeaturePoints):
        return not points.layout.uses_blas and points.far is None
    return isinstance(points, StoredPoints)


def row_source(points: Points, with_float32: bool) -> RowSource:
    """For points that `loops_can_compute`. One thread uses it at a time."""
    is_plain = type(points) is FeaturePoints and not points.layout.tail_width
    most = int(_LITTLE_WORK / points.cost) if is_plain else 0
    rounding = points.diagonal, points.sensitivities, points.value_share, most
    if isinstance(points, StoredPoints):
        return RowSource(*rounding, points.matrix)
    assert isinstance(points, FeaturePoints)
    singles: Array = points.float32_head[2] if with_float32 else RowSource().singles
    lists = points.room_for_lists(2 * len(points.tail.values))  # Regression has each row twice.
    head, matrix = (points.head, points.layout.head_width, singles), RowSource().matrix
    source = RowSource(*rounding, matrix, *head, points.tail, points.terms, points.formula, lists)
    if isinstance(points, LinearPoints):  # A round's few hundred columns cost as much as ten.
        most = int(30 * _LITTLE_WORK / points.cost)
        return source._replace(most_summed=most, rows=points.rows, centre=points.layout.centre)
    return source


class Tile(NamedTuple):
    """Its floats are all float32 or all float64."""

    #: Rows of K in the order in which they were made, padded to whole vectors.
    values: Array
    #: Each variable's place among them, or −1. The last entry counts the rows.
    slots: Indices
    #: The rows of the data. If there are half as many as variables, each serves two.
    rows: Indices
    #: Those rows packed for `fused`, and the entries of `head`.
    panels: Array
    entries: Array


@helper
def tile_in(
    room: Array, source: RowSource, entries: Array, slots: Indices, rows: Indices
) -> tuple[Tile, Array]:
    """The same room gives the same tile again, with the rows that it has made."""
    lanes, height = simd.lanes_of(room), source.head_width + 1
    width, count = -((1 - len(slots)) // lanes) * lanes, -(-len(rows) // lanes)
    panels, room = take(room, count * height * lanes)
    values, room = take(room, len(rows) * width)
    shaped = values.reshape((len(rows), width)), panels.reshape((count, height, lanes))
    return Tile(shaped[0], slots, rows, shaped[1], entries), room


@helper
def begin(source: RowSource, tile: Tile) -> None:
    """Forget all rows, and prepare to make them."""
    for v in range(len(tile.slots)):
        tile.slots[v] = -1
    tile.slots[-1] = 0
    for column in range(tile.values.shape[1]):
        tile.values[0, column] = 0  # Pair steps read the first row before they have asked for any.
    if len(source.matrix) == 0:
        fused.pack(source.head, source.terms, tile.rows, source.formula.scale, tile.panels)
        if len(source.tail.values):
            fused.invert(source.tail, tile.rows, source.formula.scale, source.lists)


@helper
def add_row(source: RowSource, tile: Tile, v: int) -> None:
    """Make variable v's row of K."""
    rows, slots, n, size = tile.rows, tile.slots, len(tile.rows), len(tile.slots) - 1
    place, slot = v % n, slots[-1]
    chosen, line, values = rows[place : place + 1], tile.values[slot : slot + 1], tile.values[slot]
    if len(source.matrix):
        stored = source.matrix[rows[place]]
        for column in range(n):
            values[column] = stored[unsigned(rows[column])]
    else:
        has_tail, formula = len(source.tail.values) > 0, source.formula
        if has_tail:
            fused.match(source.tail, chosen, source.lists, formula, line)
        head, no_sums = (
            (source.head.starts, source.head.features, tile.entries),
            source.lists.values,
        )
        fused.evaluate(
            head, source.terms, chosen, tile.panels, formula, line, has_tail, values[:0], no_sums
        )
    for column in range(n, size):
        values[column] = values[column - n]
    for column in range(size, len(values)):
        values[column] = 0
    slots[size - n + place] = slots[place] = slot
    slots[-1] += 1


@helper
def linear_sums(
    source: RowSource, chosen: Indices, others: Indices, weights: Floats, sums: Floats, room: Floats
) -> None:
    w, _ = take(room, len(source.centre))
    weigh_rows(source.rows, source.centre, others, weights, w)
    dot_rows(source.rows, source.centre, chosen, w, sums)


@helper
def add_sums(
    source: RowSource,
    entries: Array,
    chosen: Indices,
    others: Indices,
    weights: Floats,
    sums: Floats,
    room: Array,
) -> None:
    """sums += K(chosen, others) @ weights, in the precision of `entries` and `room`."""
    lanes, height = simd.lanes_of(room), source.head_width + 1
    head, no_tile = (source.head.starts, source.head.features, entries), room[:0].reshape((0, 0))
    for start in range(0, len(others), COLUMNS_AT_ONCE):
        columns = others[start : start + COLUMNS_AT_ONCE]
        count = -(-len(columns) // lanes)
        memory, rest = take(room, count * height * lanes)
        padded, panels = take(rest, count * lanes)[0], memory.reshape((count, height, lanes))
        for k in range(len(padded)):
            padded[k] = weights[start + k] if k < len(columns) else 0
        fused.pack(source.head, source.terms, columns, source.formula.scale, panels)
        fused.evaluate(
            head, source.terms, chosen, panels, source.formula, no_tile, False, padded, sums
        )
