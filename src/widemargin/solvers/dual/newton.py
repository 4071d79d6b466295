"""An active-set method for a working set on which pair steps crawl.

Each group has a *reference* variable r, which absorbs changes so that the group's sum holds. The
*basis* is a set of free variables on which the reduced Hessian

    M[u, v] = K[u, v] − K[u, r(v)] − K[r(u), v] + K[r(u), r(v)]

is positive definite, and its Cholesky factor is kept up to date. A pivot moves the basis along the
Newton direction M⁻¹(g − g[r]) until the optimum of that face, where the worst violator joins,
or until a variable meets its bound exactly and leaves. Conditioning does not change the number of
pivots, and all other multipliers stay where they are, so support vectors stay sparse.
"""

from typing import NamedTuple

import numpy as np

from widemargin.kernels.tile import Tile
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.blas import UPPER, dpstrf
from widemargin.runtime.loops import helper
from widemargin.runtime.room import indices, take
from widemargin.solvers.dual.pair_steps import OUT_OF_STEPS, SNAP, SOLVED, UNBOUNDED, Subproblem

#: More outcomes of `pivot`: a reference has met its bound, or it paused at the optimum of a face.
NEEDS_BASIS, ON_FACE_OPTIMUM = -1, -2
_EPSILON = 2.0**-52


class Basis(NamedTuple):
    """The method's state, but for the number of variables in the basis, its *rank*."""

    references: Indices
    variables: Indices
    factor: Floats
    scratch: Floats


@helper
def new_basis(room: Floats, size: int) -> tuple[Basis, Floats]:
    references, room = indices(room, 2)
    variables, room = indices(room, size)
    factor, room = take(room, size * size)
    scratch, room = take(room, 3 * size)
    return Basis(
        references, variables, factor.reshape((size, size)), scratch.reshape((3, size))
    ), room


@helper
def _choose_references(part: Subproblem, references: Indices, n_groups: int) -> None:
    """In each group, the variable furthest from its bounds, or else the largest g that can rise."""
    g, a, low, high, group = part
    for number in range(n_groups):
        most_room, largest = -1.0, -np.inf
        for v in range(len(a)):
            room, rising = min(high[v] - a[v], a[v] - low[v]), g[v] if a[v] < high[v] else -np.inf
            is_better = room > most_room or (room == most_room == 0 and rising > largest)
            if group[v] == number and is_better:
                most_room, largest, references[number] = room, rising, v


@helper
def choose_basis(part: Subproblem, K: Tile, basis: Basis, n_groups: int, room: Floats) -> int:
    """Make a basis of as many free variables as are independent, and return its rank."""
    (_, a, low, high, group), (references, variables, factor, scratch) = part, basis
    _choose_references(part, references, n_groups)
    free, room = indices(room, len(a))
    count, largest, curvature = 0, 0.0, 0.0
    for v in range(len(a)):
        is_reference = v == references[group[v]]
        if is_reference or low[v] < a[v] < high[v]:
            largest = max(largest, abs(K.values[K.slots[v], v]))
            free[count], count = v, count + (not is_reference)
    for k in range(count):
        _set_reduced_row(K, group, references, free[: k + 1], factor[k])
        curvature = max(curvature, factor[k, k])
    noise = 100 * _EPSILON * largest
    if not curvature > noise:
        return 0
    order = take(room, count + 1)[0].view(np.int32)  # Its last entry receives the rank.
    dpstrf(UPPER, count, factor, len(a), order, order[-1:], noise, scratch, 0)
    for k in range(order[-1]):
        variables[k] = free[order[k] - 1]
    return int(order[-1])


@helper(inline=True)
def _set_reduced_row(
    K: Tile, group: Array, references: Indices, basis: Indices, row: Floats
) -> None:
    """Write M[the last of `basis`, basis] to `row`."""
    own, of_reference = (
        K.values[K.slots[basis[-1]]],
        K.values[K.slots[references[group[basis[-1]]]]],
    )
    for k, u in enumerate(basis):
        s = references[group[u]]
        row[k] = (own[u] - of_reference[u]) - (own[s] - of_reference[s])


@helper(inline=True, reorder=True)
def _solve_lower(factor: Floats, x: Floats, rank: int) -> None:
    for k in range(rank):
        x[k] = (x[k] - _dot(factor[k], x, k)) / factor[k, k]


@helper(inline=True, reorder=True)
def _solve_upper(factor: Floats, x: Floats, rank: int) -> None:
    for k in range(rank - 1, -1, -1):
        x[k] /= factor[k, k]
        _add(x, -x[k], factor[k], k)


@helper(reorder=True)
def _dot(x: Floats, y: Floats, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += x[k] * y[k]
    return total


@helper(inline=True, reorder=True)
def _add(x: Floats, scale: float, y: Floats, count: int) -> None:
    for k in range(count):
        x[k] += scale * y[k]


@helper(inline=True, reorder=True)
def _join(
    K: Tile, group: Array, references: Indices, basis: Indices, factor: Floats, rank: int, v: int
) -> None:
    """Give the factor a row for v."""
    basis[rank], row, r = v, factor[rank], references[group[v]]
    _set_reduced_row(K, group, references, basis[: rank + 1], row)
    _solve_lower(factor, row, rank)
    # If v depends on the basis, a tiny pivot sends the next step along the flat direction.
    least = _EPSILON * (abs(K.values[K.slots[v], v]) + abs(K.values[K.slots[r], r])) + 1e-100
    row[rank] = np.sqrt(max(row[rank] - _dot(row, row, rank), least))


@helper(inline=True, reorder=True)
def _leave(basis: Indices, factor: Floats, rank: int, place: int, turns: Floats) -> None:
    """Delete a row of the factor, and make the rest triangular again by Givens rotations."""
    cosine, sine = turns[0], turns[1]
    for k in range(place, rank - 1):
        basis[k], old, new = basis[k + 1], factor[k + 1], factor[k]
        for column in range(place):
            new[column] = old[column]
        carried = old[place]
        for column in range(place, k):
            new[column] = cosine[column] * carried + sine[column] * old[column + 1]
            carried = cosine[column] * old[column + 1] - sine[column] * carried
        new[k] = np.sqrt(carried * carried + old[k + 1] * old[k + 1])
        cosine[k], sine[k] = carried / new[k], old[k + 1] / new[k]


@helper(inline=True)
def _worst_violator(
    g: Floats, a: Floats, low: Floats, high: Floats, group: Array, references: Indices
) -> tuple[int, float]:
    worst, violation = 0, 0.0
    for v in range(len(a)):
        excess = g[v] - g[references[group[v]]]
        if abs(excess) > violation and (a[v] < high[v] if excess > 0 else a[v] > low[v]):
            worst, violation = v, abs(excess)
    return worst, violation


@helper(reorder=True)
def pivot(
    part: Subproblem, K: Tile, state: Basis, rank: int, target: float, max_steps: int, last: int
) -> tuple[int, int, int]:
    """Go on from the `last` outcome until the violation is at most `target`.

    Returns the outcome, the pivots taken and the rank.
    """
    g, a, low, high, group = part
    references, basis, factor, scratch = state
    size, newton, direction, effect = len(a), scratch[0], scratch[1], scratch[2]
    on_face_optimum = last == ON_FACE_OPTIMUM
    for steps in range(max_steps):
        worst, violation = _worst_violator(g, a, low, high, group, references)
        if violation <= target / 2:  # Each end of a violating pair is within half of it.
            return SOLVED, steps, rank
        is_new = True
        for k in range(rank):
            is_new &= basis[k] != worst
        if is_new and (on_face_optimum or rank == 0):
            _join(K, group, references, basis, factor, rank, worst)
            rank += 1

        for k in range(rank):
            newton[k] = g[basis[k]] - g[references[group[basis[k]]]]
        _solve_lower(factor, newton, rank)
        _solve_upper(factor, newton, rank)
        for v in range(size):
            direction[v] = effect[v] = 0.0
        slope = 0.0
        for k in range(rank):
            v, r = basis[k], references[group[basis[k]]]
            direction[v] = newton[k]
            direction[r] -= newton[k]
            slope += newton[k] * (g[v] - g[r])

        # An exact line search on the true curvature makes up for any error in the factor.
        reach, blocker = np.inf, -1
        for v in range(size):
            if direction[v] != 0:
                _add(effect, direction[v], K.values[K.slots[v]], size)
                room = ((high[v] if direction[v] > 0 else low[v]) - a[v]) / direction[v]
                if room < reach:
                    reach, blocker = room, v
        curvature = _dot(direction, effect, size)
        best = slope / curvature if curvature > 0 else (np.inf if slope > 0 else 0.0)
        on_face_optimum = best < reach
        t = min(best, reach)
        if t == np.inf:
            return UNBOUNDED, steps, rank
        for v in range(size):
            g[v] -= t * effect[v]
            if direction[v] != 0:
                bound, shift = high[v] if direction[v] > 0 else low[v], t * direction[v]
                arrives = abs(bound - a[v]) - abs(shift) <= SNAP * max(abs(a[v]), abs(shift))
                a[v] = bound if arrives else a[v] + shift

        if not on_face_optimum:
            if blocker == references[group[blocker]]:
                return NEEDS_BASIS, steps + 1, rank
            for k in range(rank):
                if basis[k] == blocker:
                    _leave(basis, factor, rank, k, scratch)
                    rank -= 1
                    break
    return ON_FACE_OPTIMUM if on_face_optimum else OUT_OF_STEPS, max_steps, rank
