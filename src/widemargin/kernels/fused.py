"""The hottest loop: a kernel's sum over features, its function and the weighted sum, in registers.

Every built-in kernel is a function of t = scale·Σⱼ ψ(xⱼ, zⱼ), a term for x and a term for z, where
the *pairing* ψ is 0 if either of its arguments is. The z's are packed into *panels*: for each
feature, one vector that holds it for as many z's as a vector has lanes. A row x then needs one
vector operation for each of its non-zero features, whether it came dense or sparse.
"""

import math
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
    t: Any, u: Any, rows: RealRows, pair: tuple[int, int], panel: Array, formula: Formula
) -> tuple[Any, Any]:
    """Add scale·Σⱼψ(xⱼ, zⱼ) to t and to u, for a pair of rows x and one panel of z's.

    With two rows, no multiply-add waits for the last. If both are full, their features are in
    one order, and they share their loads.
    """
    (starts, features, values), lanes, one = rows, simd.lanes_of(panel), unsigned(1)
    first, second = unsigned(starts[pair[0]]), unsigned(starts[pair[1]])
    lengths = unsigned(starts[pair[0] + one]) - first, unsigned(starts[pair[1] + one]) - second
    both = min(lengths[0], lengths[1]) if formula.pairing == PRODUCT else unsigned(0)
    if both == len(panel) - 1:
        for k in range(both):
            z = simd.load(panel, features[first + k] * lanes)
            t = simd.multiply_add(z, values[first + k], t)
            u = simd.multiply_add(z, values[second + k], u)
        return t, u
    for k in range(both):
        t = simd.multiply_add(simd.load(panel, features[first + k] * lanes), values[first + k], t)
        u = simd.multiply_add(simd.load(panel, features[second + k] * lanes), values[second + k], u)
    t = _add_entries(t, rows, first + both, first + lengths[0], panel, formula)
    if pair[1] != pair[0]:
        u = _add_entries(u, rows, second + both, second + lengths[1], panel, formula)
    return t, u


@helper(inline=True)
def _add_entries(
    t: Any, rows: RealRows, start: int, stop: int, panel: Array, formula: Formula
) -> Any:
    _, features, values = rows
    for entry in range(start, stop):
        z = simd.load(panel, features[entry] * simd.lanes_of(panel))
        if formula.pairing == PRODUCT:
            t = simd.multiply_add(z, values[entry], t)
        else:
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
    operands = rows, terms, chosen, panels, tile, tile_holds_t, weights, sums
    if formula.pairing == PRODUCT and formula.function == POWER_OF_TWO:
        # With constants for its formula, the RBF kernel gets a copy that has no branches.
        _evaluate(Formula(PRODUCT, POWER_OF_TWO, 1, formula.scale), operands)
    else:
        _evaluate(formula, operands)


@helper(inline=True)
def _evaluate(formula: Formula, operands: tuple[Any, ...]) -> None:
    rows, terms, chosen, panels, tile, tile_holds_t, weights, sums = operands
    lanes, height, zero = simd.lanes_of(panels), panels.shape[1], simd.counting(panels) * 0
    tiny, group = 1e-37 if panels.itemsize == 4 else 1e-307, _GROUP_BYTES // (height * simd.WIDTH)
    for first in range(0, len(chosen), _ROWS_PER_GROUP):
        for start in range(0, len(panels), max(group, 1)):
            for k in range(first, min(first + _ROWS_PER_GROUP, len(chosen)), 2):
                is_pair = k + 1 < len(chosen)
                x, y = unsigned(chosen[unsigned(k)]), unsigned(chosen[unsigned(k + is_pair)])
                total = other_total = zero
                for number in range(start, min(start + max(group, 1), len(panels))):
                    panel, column = panels[unsigned(number)], number * lanes
                    here, below = k * tile.shape[1] + column, (k + is_pair) * tile.shape[1] + column
                    t = u = zero
                    if formula.function < COSINE:
                        z_terms = simd.load(panel, (height - 1) * lanes)
                        t, u = z_terms + terms[x], z_terms + terms[y]
                    if tile_holds_t:
                        t, u = t + simd.load(tile, here), u + simd.load(tile, below)
                    t, u = _add_pairings(t, u, rows, (x, y), panel, formula)
                    t = _apply(formula, t, terms[x], simd.load(panel, (height - 1) * lanes), tiny)
                    if len(weights):
                        total = simd.multiply_add(t, simd.load(weights, column), total)
                    else:
                        simd.store(tile, here, t)
                    if not is_pair:
                        continue
                    u = _apply(formula, u, terms[y], simd.load(panel, (height - 1) * lanes), tiny)
                    if len(weights):
                        other_total = simd.multiply_add(u, simd.load(weights, column), other_total)
                    else:
                        simd.store(tile, below, u)
                if len(weights):
                    sums[unsigned(k)] += simd.total(total)
                    sums[unsigned(k + is_pair)] += simd.total(other_total)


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
