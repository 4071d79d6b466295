"""The hottest loop: a kernel's sum over features, its function and the weighted sum, in registers.

Every built-in kernel is a function of t = scale·Σⱼ ψ(xⱼ, zⱼ), a term for x and a term for z, where
the *pairing* ψ is 0 if either of its arguments is. The z's are packed into *panels*: for each
feature, one vector that holds it for as many z's as a vector has lanes. A row x then needs one
vector operation for each of its non-zero features, whether it came dense or sparse.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from widemargin.kernels.rows import SlotRows
from widemargin.runtime import simd
from widemargin.runtime.arrays import (
    Array,
    Floats,
    Indices,
    Reals,
    ThreeD,
    TwoD,
    Uint32s,
    Written,
)
from widemargin.runtime.loops import entry_point, helper, unsigned

#: Pairings. (x − z)² = x² + z² − 2·PRODUCT, |x − z| = |x| + |z| − 2·OVERLAP, and
#: (x − z)²/(x + z) = x + z − 4·HARMONIC.
PRODUCT, OVERLAP, HARMONIC = range(3)
#: Functions. The first three are of t plus both terms; the last two are t over a denominator.
POWER_OF_TWO, POWER, TANH, COSINE, TANIMOTO = range(5)
LOG2_E = math.log2(math.e)
#: So many rows pass over so many bytes of panels, while those are in the first-level cache.
_ROWS_PER_GROUP, _GROUP_BYTES = 256, 16 * 1024
#: With fewer, an odd panel that is worked out twice costs more than pairs save.
_MANY_PANELS = 4


class Formula(NamedTuple):
    pairing: int
    function: int
    degree: int
    scale: float


class Lists(NamedTuple):
    """For each feature, the columns of a tile that have it, and their scaled values."""

    starts: Uint32s
    columns: Uint32s
    values: Floats


#: `SlotRows` whose values are in the precision of the panels.
RealRows = tuple[Indices, Uint32s, Reals]


@entry_point
def pack(
    rows: SlotRows, terms: Floats, chosen: Indices, scale: float, panels: Written[ThreeD[Reals]]
) -> None:
    """Fill panels[panel, feature, lane] with scale·z. The last "feature" is the term of z."""
    starts, features, values = rows
    lanes, zero = simd.lanes_of(panels), simd.counting(panels) * 0
    for offset in range(0, panels.size, lanes):
        simd.store(panels, offset, zero)
    for position in range(len(chosen)):
        row, panel = chosen[position], panels[position // lanes]
        lane = unsigned(position % lanes)
        for entry in range(unsigned(starts[row]), unsigned(starts[row + 1])):
            panel[features[entry], lane] = scale * values[entry]
        panel[-1, lane] = terms[row]


@helper(inline=True)
def _pair(pairing: int, x: float, z: Any) -> Any:
    """OVERLAP or HARMONIC of a number x and a number or vector z. Both grow with their scale."""
    if pairing == OVERLAP:
        return simd.minimum(simd.maximum(z, min(x, 0.0)), max(x, 0.0)) * math.copysign(1.0, x)
    return z * x / (z + (x + 1e-30))


@helper(inline=True)
def _apply(formula: Formula, t: Any, x_term: float, z_term: Any, tiny: float) -> Any:
    function, degree = formula.function, formula.degree
    if function == POWER_OF_TWO:
        return simd.exp2(t)
    if function == COSINE:  # The terms are the rows' lengths.
        return t / simd.maximum(z_term * x_term, tiny)
    if function == TANIMOTO:  # The terms are their squared lengths.
        return t / simd.maximum(z_term + x_term - t, tiny)
    if function == POWER:
        power = t * 0 + 1
        while degree:
            if degree & 1:
                power *= t
            t *= t
            degree >>= 1
        return power
    decay = simd.exp2(simd.maximum(t, 0 - t) * (-2 * LOG2_E))
    size = (1 - decay) / (1 + decay)  # tanh|t| = (1 − e)/(1 + e) with e = exp(−2|t|).
    return simd.where(t > 0, size, 0 - size)


@helper(inline=True)
def _add_pairings(
    t: Any, rows: RealRows, row: int, panels: Array, base: int, formula: Formula
) -> Any:
    """t + scale·Σⱼψ(xⱼ, zⱼ), for one row x and the panel of z's that starts at `base`."""
    starts, features, values = rows
    entries = range(unsigned(starts[row]), unsigned(starts[row + unsigned(1)]))
    if formula.pairing == PRODUCT:
        for entry in entries:
            z = simd.load(panels, base + features[entry] * simd.lanes_of(panels))
            t = simd.multiply_add(z, values[entry], t)
    else:
        for entry in entries:
            z = simd.load(panels, base + features[entry] * simd.lanes_of(panels))
            t += _pair(formula.pairing, formula.scale * values[entry], z)
    return t


@entry_point
def evaluate(
    rows: RealRows,
    terms: Floats,
    chosen: Indices,
    panels: ThreeD[Reals],
    formula: Formula,
    tile: Written[TwoD[Reals]],
    tile_holds_t: bool,
    weights: Reals,
    sums: Written[Floats],
) -> None:
    """Add Σⱼ weights[j]·K(row, zⱼ) to `sums` or, given no weights, write K to `tile`.

    `tile` may bring the part of t that the head does not cover.
    """
    lanes, height = simd.lanes_of(panels), panels.shape[1]
    tiny = 1e-37 if panels.itemsize == 4 else 1e-307
    group, zero = max(1, _GROUP_BYTES // (height * simd.WIDTH)), simd.counting(panels) * 0
    for first in range(0, len(chosen), _ROWS_PER_GROUP):
        for start in range(0, len(panels), group):
            for k in range(first, min(first + _ROWS_PER_GROUP, len(chosen))):
                row, total = unsigned(chosen[unsigned(k)]), zero
                for panel in range(start, min(start + group, len(panels))):
                    base, column = panel * height * lanes, panel * lanes
                    z_terms = base + (height - 1) * lanes
                    t = (
                        simd.load(panels, z_terms) + terms[row]
                        if formula.function < COSINE
                        else zero
                    )
                    if tile_holds_t:
                        t += simd.load(tile, k * tile.shape[1] + column)
                    t = _add_pairings(t, rows, row, panels, base, formula)
                    kernel = _apply(formula, t, terms[row], simd.load(panels, z_terms), tiny)
                    if len(weights):
                        total = simd.multiply_add(kernel, simd.load(weights, column), total)
                    else:
                        simd.store(tile, k * tile.shape[1] + column, kernel)
                if len(weights):
                    sums[unsigned(k)] += simd.total(total)


@entry_point
def evaluate_rbf(
    rows: RealRows,
    terms: Floats,
    chosen: Indices,
    panels: ThreeD[Reals],
    formula: Formula,
    tile: Written[TwoD[Reals]],
    tile_holds_t: bool,
    weights: Reals,
    sums: Written[Floats],
) -> None:
    """`evaluate` for PRODUCT and POWER_OF_TWO, and a quarter faster if there are many panels.

    It takes two panels at once, so that their multiply-adds need not wait for each other.
    """
    starts, features, values = rows
    lanes, height, last = simd.lanes_of(panels), panels.shape[1], len(panels) - 1
    group, zero = 2 * max(1, _GROUP_BYTES // (height * simd.WIDTH)), simd.counting(panels) * 0
    for first in range(0, len(chosen), _ROWS_PER_GROUP):
        for start in range(0, len(panels), group):
            for k in range(first, min(first + _ROWS_PER_GROUP, len(chosen))):
                row, total, line = unsigned(chosen[unsigned(k)]), zero, k * tile.shape[1]
                for panel in range(start, min(start + group, len(panels)), 2):
                    left, right = panel * lanes, min(panel + 1, last) * lanes
                    t = simd.load(panels, (left + lanes) * height - lanes) + terms[row]
                    u = simd.load(panels, (right + lanes) * height - lanes) + terms[row]
                    if tile_holds_t:
                        t, u = t + simd.load(tile, line + left), u + simd.load(tile, line + right)
                    for entry in range(unsigned(starts[row]), unsigned(starts[row + unsigned(1)])):
                        x, offset = values[entry], features[entry] * lanes
                        t = simd.multiply_add(simd.load(panels, left * height + offset), x, t)
                        u = simd.multiply_add(simd.load(panels, right * height + offset), x, u)
                    t, u = simd.exp2(t), simd.exp2(u)
                    if len(weights):
                        total = simd.multiply_add(t, simd.load(weights, left), total)
                        if panel < last:
                            total = simd.multiply_add(u, simd.load(weights, right), total)
                    else:
                        simd.store(tile, line + left, t)
                        simd.store(tile, line + right, u)
                if len(weights):
                    sums[unsigned(k)] += simd.total(total)


def evaluator(formula: Formula, panels: Array) -> Callable[..., None]:
    """Returns the faster of the two for these panels. They differ only in how they order a sum."""
    count, height, _ = panels.shape
    # Two panels must fit in the cache, and their vectors in the registers.
    fits = height * simd.WIDTH <= 2 * _GROUP_BYTES and (
        simd.register_bytes() == 64 or panels.itemsize == 4
    )
    is_rbf = formula[:2] == (PRODUCT, POWER_OF_TWO)
    return evaluate_rbf if is_rbf and count >= _MANY_PANELS and fits else evaluate


@entry_point
def invert(rows: SlotRows, chosen: Indices, scale: float, lists: Written[Lists]) -> None:
    """For each feature, list the chosen rows that have it, with scale·z."""
    starts, features, values = rows
    list_starts, list_columns, list_values = lists
    for feature in range(len(list_starts)):
        list_starts[feature] = 0
    for row in chosen:
        for entry in range(starts[row], starts[row + 1]):
            list_starts[features[entry]] += 1
    for feature in range(1, len(list_starts)):
        list_starts[feature] += list_starts[feature - 1]
    for position, row in enumerate(chosen):
        for entry in range(starts[row], starts[row + 1]):
            list_starts[features[entry]] -= 1
            place = list_starts[features[entry]]
            list_columns[place], list_values[place] = position, scale * values[entry]


@entry_point
def match(
    rows: SlotRows, chosen: Indices, lists: Lists, formula: Formula, tile: Written[TwoD[Reals]]
) -> None:
    """Write to `tile` the part of t that comes from the inverted columns."""
    starts, features, values = rows
    list_starts, list_columns, list_values = lists
    for position, row in enumerate(chosen):
        t = tile[position]
        for column in range(len(t)):
            t[column] = 0
        for entry in range(unsigned(starts[row]), unsigned(starts[row + 1])):
            feature, x = features[entry], values[entry]
            places = range(list_starts[feature], list_starts[feature + np.uint32(1)])
            if formula.pairing == PRODUCT:
                for place in places:
                    t[list_columns[place]] += x * list_values[place]
            else:
                for place in places:
                    t[list_columns[place]] += _pair(
                        formula.pairing, formula.scale * x, list_values[place]
                    )
