"""The hottest loop: products, the kernel function and the weighted sum, without leaving registers.

Every built-in kernel is φ(t) with t = scale·x·z + row term + column term. The z's are packed into
*panels*: for each feature, one vector that holds it for as many z's as a vector has lanes. A row x
then needs one multiply-add for each of its non-zero features, whether it came dense or sparse.
"""

import math
from typing import Any

import numpy as np

from widemargin.kernels.rows import Rows
from widemargin.runtime import simd
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.compiler import compiled, inlined, unsigned

POWER_OF_TWO, POWER, TANH = range(3)
LOG2_E = math.log2(math.e)
#: Rows that pass over one panel while it is in the first-level cache.
_ROWS_PER_PANEL = 256


@compiled
def pack(rows: Rows, terms: Floats, chosen: Indices, scale: float, panels: Array) -> None:
    """Fill panels[panel, feature, lane] with scale·z. The last "feature" is the column term."""
    starts, features, values = rows
    lanes, flat = panels.shape[2], simd.counting(panels) * 0
    for offset in range(0, panels.size, lanes):
        simd.store(panels, offset, flat)
    for position, row in enumerate(chosen):
        panel, lane = position // lanes, position % lanes
        for entry in range(starts[row], starts[row + 1]):
            panels[panel, features[entry], lane] = scale * values[entry]
        panels[panel, -1, lane] = terms[row]


@inlined
def _apply(function: int, degree: int, t: Any) -> Any:
    if function == POWER_OF_TWO:
        return simd.exp2(t)
    if function == TANH:  # tanh|t| = (1 − e)/(1 + e) with e = exp(−2|t|).
        decay = simd.exp2(simd.maximum(t, 0 - t) * (-2 * LOG2_E))
        size = (1 - decay) / (1 + decay)
        return simd.where(t > 0, size, 0 - size)
    power = t * 0 + 1
    while degree:
        if degree & 1:
            power *= t
        t *= t
        degree >>= 1
    return power


@compiled
def evaluate(
    rows: Rows,
    terms: Floats,
    chosen: Indices,
    panels: Array,
    function: int,
    degree: int,
    tile: Array,
    tile_holds_products: bool,
    weights: Array,
    sums: Floats,
) -> None:
    """Add Σⱼ weights[j]·K(row, zⱼ) to `sums` or, given no weights, write K to `tile`.

    `tile` may bring the part of scale·x·z that the head does not cover.
    """
    starts, features, values = rows
    n_panels, height, lanes = panels.shape
    for first in range(0, len(chosen), _ROWS_PER_PANEL):
        for panel in range(n_panels):
            base, column = panel * height * lanes, panel * lanes
            for k in range(first, min(first + _ROWS_PER_PANEL, len(chosen))):
                position = unsigned(k)
                row = unsigned(chosen[position])
                t = simd.load(panels, base + (height - 1) * lanes) + terms[row]
                if tile_holds_products:
                    t += simd.load(tile, k * tile.shape[1] + column)
                for entry in range(unsigned(starts[row]), unsigned(starts[row + unsigned(1)])):
                    z = simd.load(panels, base + features[entry] * (simd.WIDTH // panels.itemsize))
                    t = simd.multiply_add(z, values[entry], t)
                if function == POWER_OF_TWO and len(weights):
                    # On its own, the commonest case holds too few values at once to spill any.
                    sums[position] += simd.total(simd.exp2(t) * simd.load(weights, column))
                    continue
                kernel = _apply(function, degree, t)
                if len(weights):
                    sums[position] += simd.total(kernel * simd.load(weights, column))
                else:
                    simd.store(tile, k * tile.shape[1] + column, kernel)


@compiled
def invert(rows: Rows, chosen: Indices, scale: float, lists: Rows) -> None:
    """For each feature, list the chosen rows that have it. `list_starts` arrives as zeros."""
    list_starts, list_columns, list_values = lists
    starts, features, values = rows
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


@compiled
def match(rows: Rows, chosen: Indices, lists: Rows, tile: Array) -> None:
    """Write the products of the chosen rows with inverted columns to `tile`."""
    list_starts, list_columns, list_values = lists
    starts, features, values = rows
    for position, row in enumerate(chosen):
        products = tile[position]
        for column in range(len(products)):
            products[column] = 0
        for entry in range(unsigned(starts[row]), unsigned(starts[row + 1])):
            feature, value = features[entry], values[entry]
            for place in range(list_starts[feature], list_starts[feature + np.uint32(1)]):
                products[list_columns[place]] += value * list_values[place]
