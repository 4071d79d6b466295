"""How columns are arranged so that x·z is cheap and loses no precision.

Columns that are often non-zero form the *head*, which `fused.evaluate` multiplies in registers.
Rare ones form the *tail*, matched through inverted lists. Wide, dense data goes to BLAS whole.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from widemargin.kernels.rows import ColumnSummary, Rows, SlotRows, compacted
from widemargin.runtime.arrays import (
    Array,
    Floats,
    Indices,
    Int32s,
    Matrix,
    TwoD,
    Written,
)
from widemargin.runtime.loops import entry_point, summed

#: A head this narrow keeps a panel in the first-level cache, and needs no tail.
_NARROW = 128
#: The widest head whose panels stay in the second-level cache.
_WIDEST_HEAD = 2048
# Measured costs, in multiply-adds of one lane.
_SLOW_PANEL = 2.2  # For each head entry, once a panel has left the first-level cache.
_TAIL_MATCH = 20.0  # For each pair of tail entries in the same column.
_TAIL_TILE = 80.0  # For sending a value through memory, as any tail does.
_SLOW_PAIRING = 3.0  # For each entry, if the kernel does more than multiply it.
_FINISH = 16.0  # For exp and the weighted sum.


@dataclass(frozen=True)
class Layout:
    #: Subtracted from every row. Non-zero only in columns that are mostly non-zero.
    centre: Floats
    #: Each column's new number: those of `shifts` first, then the rest of the head, then the tail.
    #: −1 for a column that takes no part in these products.
    slots: Array
    #: The entries of `centre` for the centred and the full columns, in the order of their slots.
    shifts: Floats
    head_width: int
    tail_width: int
    uses_blas: bool
    #: The work of one kernel value, in multiply-adds.
    cost: float
    #: Whether the kernel multiplies features, so that a row's norm is the sum of their squares.
    multiplies: bool
    #: See `ColumnSummary`.
    used: Indices | None

    def compact(self, X: Matrix) -> Matrix:
        """X in the columns that `centre` and `slots` describe."""
        return compacted(X, self.used)


def plan_layout(columns: ColumnSummary, multiplies: bool, *, centred: bool) -> Layout:
    density = columns.filled / max(columns.n_rows, 1)
    centre = _round_centre(columns) * (density > 0.5) if centred else np.zeros(len(density))
    is_shifted = (centre != 0) | (density == 1)  # Such a column is stored for every row.
    shifted = np.flatnonzero(is_shifted)
    density[shifted] = 1.0
    order = np.flatnonzero((density > 0) & ~is_shifted)
    order = np.concatenate([shifted, order[np.argsort(-density[order], kind="stable")]])
    density = density[order]

    head_width, cost = len(order), float(density.sum())
    if head_width > _NARROW:
        # A column of density ρ costs ρ·_SLOW_PANEL in the head and ρ²·_TAIL_MATCH in the tail.
        frequent = int((density * _TAIL_MATCH > _SLOW_PANEL).sum())
        frequent = max(min(frequent, _WIDEST_HEAD), int((density > 0.5).sum()))
        head_width = max(frequent, len(shifted))
        head, tail = density[:head_width], density[head_width:]
        cost = float(head.sum()) * (_SLOW_PANEL if head_width > _NARROW else 1.0)
        cost += float(tail @ tail) * _TAIL_MATCH + float(tail.sum()) * 0.1
    tail_width = len(order) - head_width

    uses_blas = multiplies and len(centre) > 64 and cost > 0.9 * len(centre)
    if uses_blas:
        order, head_width, tail_width, cost = shifted, 0, 0, len(centre)
    slots = np.full(len(centre), -1, dtype=np.int32)
    slots[order] = np.arange(len(order))
    widths, cost = (head_width, tail_width), cost * (1 if multiplies else _SLOW_PAIRING) + _FINISH
    cost += _TAIL_TILE * (tail_width > 0)
    return Layout(
        centre, slots, centre[shifted], *widths, uses_blas, cost, multiplies, columns.used
    )


def _round_centre(columns: ColumnSummary) -> Floats:
    """Typical values, rounded to few bits so that subtracting them is exact."""
    with np.errstate(over="ignore", invalid="ignore"):
        reach = np.minimum(columns.high - columns.typical, columns.typical - columns.low)
        unit = np.ldexp(1.0, np.maximum(np.frexp(reach)[1] - 5, -1000))
        return np.where(reach > 0, np.rint(columns.typical / unit) * unit, columns.typical)


class SplitRows(NamedTuple):
    head: SlotRows
    tail: SlotRows
    norms: Floats


def split_rows(rows: Rows, layout: Layout) -> SplitRows:
    count = len(rows.starts) - 1

    def room(size: int) -> SlotRows:  # Pages that are never written take no memory.
        return SlotRows(np.zeros(count + 1, np.intp), np.empty(size, np.uint32), np.empty(size))

    stored = len(rows.values)
    head = room(min(count * layout.head_width, stored + count * len(layout.shifts)))
    tail = room(stored if layout.tail_width else 0)
    norms = np.empty(count)
    if layout.uses_blas and len(rows.values) == count * len(layout.centre) > len(rows.features):
        _squared_distances(rows.values.reshape(count, -1), layout.centre, norms)
        return SplitRows(_trimmed(head), _trimmed(tail), norms)
    shifted = np.empty_like(layout.shifts)
    plan = layout.slots, layout.shifts, layout.head_width, layout.multiplies
    _split(rows, *plan, shifted, head, tail, norms)
    return SplitRows(_trimmed(head), _trimmed(tail), norms)


def _trimmed(rows: SlotRows) -> SlotRows:
    return SlotRows(rows.starts, rows.features[: rows.starts[-1]], rows.values[: rows.starts[-1]])


@entry_point
def _squared_distances(X: TwoD[Floats], centre: Floats, norms: Written[Floats]) -> None:
    """All that BLAS needs of dense rows, many times as fast as `_split`."""
    for row in range(len(X)):
        norm = 0.0
        for column in range(len(centre)):
            norm = summed(norm, (X[row, column] - centre[column]) ** 2)
        norms[row] = norm


@entry_point
def _split(
    rows: Rows,
    slots: Int32s,
    shifts: Floats,
    head_width: int,
    squares: bool,
    shifted: Written[Floats],
    head: Written[SlotRows],
    tail: Written[SlotRows],
    norms: Written[Floats],
) -> None:
    tail_starts, tail_features, tail_values = tail
    head_starts, head_features, head_values = head
    starts, features, values = rows
    in_head = in_tail = 0
    for row in range(len(norms)):
        norm = 0.0
        for slot in range(len(shifts)):
            shifted[slot] = -shifts[slot]
        for entry in range(starts[row], starts[row + 1]):
            value = values[entry]
            if value == 0:
                continue
            slot = slots[features[entry] if len(features) else entry - starts[row]]
            if 0 <= slot < len(shifts):
                shifted[slot] += value
                continue
            norm += value * value if squares else abs(value)
            if slot >= head_width:
                tail_features[in_tail], tail_values[in_tail] = slot - head_width, value
                in_tail += 1
            elif slot >= 0:
                head_features[in_head], head_values[in_head] = slot, value
                in_head += 1
        for slot in range(len(shifts)):
            norm += shifted[slot] * shifted[slot] if squares else abs(shifted[slot])
            if head_width:
                head_features[in_head], head_values[in_head] = slot, shifted[slot]
                in_head += 1
        head_starts[row + 1], tail_starts[row + 1], norms[row] = in_head, in_tail, norm
