"""SMO on one working set, whose tile of K is at hand.

A step raises aᵢ and lowers aⱼ by the same t, which keeps their sum. With
η = Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ the dual gains t·(gᵢ − gⱼ) − ½ηt², so the best t is (gᵢ − gⱼ)/η, clipped to the
bounds. i has the largest g that can rise, and j promises the largest gain, (gᵢ − gⱼ)²/η.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.runtime import simd
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.compiler import compiled, inlined
from widemargin.solvers.dual.problem import Problem

#: Why work on a working set stopped.
SOLVED, OUT_OF_STEPS, UNBOUNDED = range(3)
#: A multiplier this near its bound, relative to the numbers that made it, is on the bound.
SNAP = 1e-14


class Subproblem(NamedTuple):
    """A small instance of `Problem`. Its solvers change `a` and `gradient` in place."""

    tile: Array
    gradient: Floats
    a: Floats
    low: Floats
    high: Floats
    group: Array

    @classmethod
    def of(
        cls, problem: Problem, a: Floats, variables: Indices, gradient: Floats, tile: Array
    ) -> "Subproblem":
        """The problem in these variables, with all others held still."""
        arrays = a, problem.low, problem.high, problem.group
        return cls(tile, gradient.copy(), *(array[variables] for array in arrays))

    @property
    def free(self) -> Array:
        return (self.low < self.a) & (self.a < self.high)


def take_pair_steps(
    part: Subproblem, n_groups: int, target: float, max_steps: int
) -> tuple[int, int]:
    """Step until the violation is at most `target`. Returns why it stopped, and the steps taken."""
    tile = part.tile
    scratch = simd.aligned_empty((2 + 2 * n_groups, tile.shape[1]), tile.dtype)
    epsilon = 2.0**-23 if tile.itemsize == 4 else 2.0**-52
    return _take_pair_steps(part, scratch, epsilon, target, max_steps)


@inlined
def _first_largest(best: Any, found_at: Any, lane: Any) -> tuple[float, int]:
    """Finish a search in which each lane kept its best value, and the offset of its vector."""
    top = simd.largest(best)
    return top, int(-simd.largest(simd.where(top > best, -np.inf, 0 - found_at - lane)))


@inlined
def _mark_directions(blocked: Array, side: int, v: int, a: float, low: float, high: float) -> None:
    blocked[side, v] = 0 if a < high else np.inf
    blocked[side + 1, v] = 0 if a > low else np.inf


@compiled
def _take_pair_steps(
    part: Subproblem, scratch: Array, epsilon: float, target: float, max_steps: int
) -> tuple[int, int]:
    tile, gradient, a, low, high, group = part
    width, lanes = tile.shape[1], simd.WIDTH // tile.itemsize
    # blocked[2·group] is 0 where a variable of that group can rise and ∞ elsewhere; the next row
    # is the same for falling. Subtracting it hides a variable from a search without a branch.
    g, diagonal, blocked = scratch[0], scratch[1], scratch[2:]
    lane = simd.counting(g)
    zero = lane * 0
    # Only differences of g matter. Measured from a common origin, they survive float32.
    origin = gradient[0]
    for v in range(width):
        g[v] = gradient[v] - origin if v < len(a) else 0
        diagonal[v] = tile[v, v] if v < len(a) else 0
        for side in range(len(blocked)):
            blocked[side, v] = np.inf
        if v < len(a):
            _mark_directions(blocked, 2 * group[v], v, a[v], low[v], high[v])

    outcome, steps, i, j, t = OUT_OF_STEPS, 0, 0, 0, 0.0
    while True:
        # Apply the last step to g, and find the group with the worst violation and its i.
        violation, next_i = -np.inf, 0
        for side in range(0, len(blocked), 2):
            top, bottom, found_at = zero - np.inf, zero - np.inf, zero
            for v in range(0, width, lanes):
                column = simd.load(tile, j * width + v) - simd.load(tile, i * width + v)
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
                violation, next_i = highest + simd.largest(bottom), position
        if not violation > target:
            outcome = SOLVED
            break
        if steps == max_steps:
            break

        i, side = next_i, 2 * group[next_i]
        # Below this, η is rounding or the kernel is indefinite: the step goes to a bound.
        least_eta = epsilon * abs(diagonal[i]) + 1e-30
        best, found_at = zero - np.inf, zero
        for v in range(0, width, lanes):
            rise = g[i] - simd.load(g, v) - simd.load(blocked, (side + 1) * width + v)
            row = simd.load(tile, i * width + v)
            etas = simd.multiply_add(row, -2, simd.load(diagonal, v) + diagonal[i])
            gain = simd.where(rise > 0, rise * rise / simd.maximum(etas, least_eta), -np.inf)
            found_at = simd.where(gain > best, zero + v, found_at)
            best = simd.maximum(gain, best)
        j = _first_largest(best, found_at, lane)[1]

        eta = np.float64(diagonal[i]) + diagonal[j] - 2.0 * tile[i, j]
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

    for v in range(len(a)):
        gradient[v] = g[v] + origin
    return outcome, steps
