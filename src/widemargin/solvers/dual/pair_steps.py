"""SMO on one working set, whose tile of K is at hand.

A step raises aᵢ and lowers aⱼ by the same t, which keeps their sum. With
η = Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ the dual gains t·(gᵢ − gⱼ) − ½ηt², so the best t is (gᵢ − gⱼ)/η, clipped to the
bounds. i has the largest g that can rise, and j promises the largest gain, (gᵢ − gⱼ)²/η.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.runtime import simd
from widemargin.runtime.arrays import (
    Array,
    Floats,
    Groups,
    Indices,
)
from widemargin.runtime.loops import helper

#: Why work on a working set stopped.
SOLVED, OUT_OF_STEPS, UNBOUNDED, NEEDS_ROW = range(4)
#: A multiplier this near its bound, relative to the numbers that made it, is on the bound.
SNAP = 1e-14


class Subproblem(NamedTuple):
    """A small instance of `Problem`. Its solvers change `a` and `gradient` in place."""

    gradient: Floats
    a: Floats
    low: Floats
    high: Floats
    group: Groups


@helper
def count_free(part: Subproblem) -> int:
    count = 0
    for v in range(len(part.a)):
        count += part.low[v] < part.a[v] < part.high[v]
    return count


@helper(inline=True)
def _first_largest(best: Any, found_at: Any, lane: Any) -> tuple[float, int]:
    """Finish a search in which each lane kept its best value, and the offset of its vector."""
    top = simd.largest(best)
    return top, int(-simd.largest(simd.where(top > best, -np.inf, 0 - found_at - lane)))


@helper(inline=True)
def _mark_directions(blocked: Array, side: int, v: int, a: float, low: float, high: float) -> None:
    blocked[side, v] = 0 if a < high else np.inf
    blocked[side + 1, v] = 0 if a > low else np.inf


@helper
def load(part: Subproblem, scratch: Array) -> None:
    """Fill the rows of `scratch`, but for the second, in which the caller puts K's diagonal.

    The first is g. Then, for each group, a row is 0 where a variable can rise and ∞ elsewhere, and
    the next is the same for falling. Subtracting one hides variables from a search, with no branch.
    """
    gradient, a, low, high, group = part
    blocked = scratch[2:]
    for v in range(scratch.shape[1]):
        # Only differences of g matter. Measured from a common origin, they survive float32.
        scratch[0, v] = gradient[v] - gradient[0] if v < len(a) else 0
        for side in range(len(blocked)):
            blocked[side, v] = np.inf
        if v < len(a):
            _mark_directions(blocked, 2 * group[v], v, a[v], low[v], high[v])


@helper
def run(
    part: Subproblem, tile: Array, slots: Indices, scratch: Array, target: float, max_steps: int
) -> tuple[int, int, int]:
    """Take steps, after `load`. Variable v's row of K is row slots[v] of the tile.

    Returns the outcome, the steps taken, and for NEEDS_ROW the variable whose slot is −1.
    """
    gradient, a, low, high, group = part
    width, lanes = tile.shape[1], simd.lanes_of(tile)
    epsilon = 2.0**-23 if tile.itemsize == 4 else 2.0**-52
    g, diagonal, blocked = scratch[0], scratch[1], scratch[2:]
    lane = simd.counting(g)
    zero = lane * 0
    outcome, steps, row_i, row_j, t = OUT_OF_STEPS, 0, 0, 0, 0.0
    while True:
        # Apply the last step to g, and find the group with the worst violation and its i.
        violation, i = -np.inf, 0
        for side in range(0, len(blocked), 2):
            top, bottom, found_at = zero - np.inf, zero - np.inf, zero
            for v in range(0, width, lanes):
                column = simd.load(tile, row_j + v) - simd.load(tile, row_i + v)
                values = simd.multiply_add(column, t, simd.load(g, v))
                simd.store(g, v, values)
                rising = values - simd.load(blocked, side * width + v)
                found_at = simd.where(rising > top, zero + v, found_at)
                top = simd.maximum(rising, top)
                bottom = simd.maximum(
                    0 - values - simd.load(blocked, (side + 1) * width + v), bottom
                )
            t = 0.0
            highest, position = _first_largest(top, found_at, lane)
            if highest + simd.largest(bottom) > violation:
                violation, i = highest + simd.largest(bottom), position
        if not violation > target:
            outcome = SOLVED
            break
        if steps >= max_steps:
            break

        if slots[i] < 0:
            return NEEDS_ROW, steps, i
        row_i, side = slots[i] * width, 2 * group[i]
        # Below this, η is rounding or the kernel is indefinite: the step goes to a bound.
        least_eta = epsilon * abs(diagonal[i]) + 1e-30
        best, found_at = zero - np.inf, zero
        for v in range(0, width, lanes):
            rise = g[i] - simd.load(g, v) - simd.load(blocked, (side + 1) * width + v)
            row = simd.load(tile, row_i + v)
            etas = simd.multiply_add(row, -2, simd.load(diagonal, v) + diagonal[i])
            # Division would take most of this loop's time, and only a good j is needed.
            gain = rise * rise * simd.rough_reciprocal(simd.maximum(etas, least_eta))
            gain = simd.where(rise > 0, gain, -np.inf)
            found_at = simd.where(gain > best, zero + v, found_at)
            best = simd.maximum(gain, best)
        j = _first_largest(best, found_at, lane)[1]
        if slots[j] < 0:
            return NEEDS_ROW, steps, j
        row_j = slots[j] * width

        eta = np.float64(diagonal[i]) + diagonal[j] - 2.0 * tile[slots[i], j]
        t = min(high[i] - a[i], a[j] - low[j])
        if t == np.inf and eta <= least_eta:
            outcome = UNBOUNDED
            break
        t = min(t, (g[i] - g[j]) / max(eta, least_eta))
        near = SNAP * max(abs(a[i]), abs(a[j]), t)
        a[i] = high[i] if high[i] - a[i] - t <= near else a[i] + t
        a[j] = low[j] if a[j] - low[j] - t <= near else a[j] - t
        _mark_directions(blocked, side, i, a[i], low[i], high[i])
        _mark_directions(blocked, side, j, a[j], low[j], high[j])
        steps += 1

    origin = gradient[0]
    for v in range(len(a)):
        gradient[v] = g[v] + origin
    return outcome, steps, 0
