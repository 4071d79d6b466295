"""An active-set method for a working set on which pair steps crawl.

Each group has a *reference* variable r, which absorbs changes so that the group's sum holds. The
*basis* is a set of free variables on which the reduced Hessian

    M[u, v] = K[u, v] − K[u, r(v)] − K[r(u), v] + K[r(u), r(v)]

is positive definite, and its Cholesky factor is kept up to date. A pivot moves the basis along the
Newton direction M⁻¹(g − g[r]) until the optimum of that face, where the worst violator joins,
or until a variable meets its bound exactly and leaves. Conditioning does not change the number of
pivots, and all other multipliers stay where they are, so support vectors stay sparse.
"""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
from scipy.linalg import lapack

from widemargin.runtime.arrays import (
    Array,
    Floats,
    Groups,
    Indices,
    TwoD,
    Written,
)
from widemargin.runtime.loops import entry_point, helper
from widemargin.runtime.threads import single_threaded_blas
from widemargin.solvers.dual.pair_steps import OUT_OF_STEPS, SNAP, SOLVED, UNBOUNDED, Subproblem

_LOST_REFERENCE = -1
#: A smaller share of a variable's curvature, left after the basis explains the rest, is rounding.
_INDEPENDENT = 1e-10
#: Multiply-adds in one compiled call, which Ctrl-C cannot interrupt.
_WORK_PER_CALL = 2e8
_EPSILON = 2.0**-52
#: A `Subproblem` whose tile is float64.
Exact = tuple[TwoD[Floats], Written[Floats], Written[Floats], Floats, Floats, Groups]


class Basis(NamedTuple):
    """The method's state, but for the number of variables in the basis, its *rank*."""

    references: Indices
    variables: Indices
    factor: TwoD[Floats]
    scratch: TwoD[Floats]

    @classmethod
    def of(cls, size: int) -> "Basis":
        """Memory for a problem of up to this many variables."""
        indices = np.zeros(2, np.intp), np.empty(size, np.intp)
        return cls(*indices, np.empty((size, size)), np.empty((3, size)))


def pivot(
    part: Subproblem, n_groups: int, target: float, max_steps: int
) -> Iterator[tuple[int, int]]:
    """Pivot until the violation is at most `target`, yielding (outcome, pivots) in short bursts."""
    size, exact = len(part.a), cast(Exact, part)
    basis, outcome, rank = Basis.of(size), _LOST_REFERENCE, 0
    while outcome not in (SOLVED, UNBOUNDED) and max_steps > 0:
        if outcome == _LOST_REFERENCE:
            _choose_references(exact, basis.references, n_groups)
            rank = _factor_free_variables(part, basis.references[:n_groups], *basis[1:3])
        burst = min(max_steps, 1 + int(_WORK_PER_CALL / (size * (rank + 100))))
        outcome, steps, rank = _pivot(exact, basis, rank, target, burst)
        max_steps -= steps
        yield (OUT_OF_STEPS if outcome == _LOST_REFERENCE else outcome), steps


@helper(reorder=True)
def polish(
    part: Exact, basis: Basis, n_groups: int, target: float, max_steps: int
) -> tuple[int, int]:
    """As `pivot`, in one compiled call, for a small problem. It joins free variables one by one."""
    K, _, a, low, high, group = part
    outcome, steps = _LOST_REFERENCE, 0
    max_steps = min(max_steps, 100 + int(_WORK_PER_CALL / len(a) ** 2))
    while outcome == _LOST_REFERENCE:
        _choose_references(part, basis.references, n_groups)
        rank = 0
        for v in range(len(a)):
            r = basis.references[group[v]]
            if low[v] < a[v] < high[v] and v != r:
                _join(K, group, basis.references, basis.variables, basis.factor, rank, v)
                rank += basis.factor[rank, rank] ** 2 > _INDEPENDENT * (abs(K[v, v]) + abs(K[r, r]))
        outcome, taken, _ = _pivot(part, basis, rank, target, max_steps - steps)
        steps += taken
    return outcome, steps


@entry_point
def _choose_references(part: Exact, references: Written[Indices], n_groups: int) -> None:
    """In each group, the variable furthest from its bounds, or else the largest g that can rise."""
    _, g, a, low, high, group = part
    for number in range(n_groups):
        most_room, largest = -1.0, -np.inf
        for v in range(len(a)):
            room, rising = min(high[v] - a[v], a[v] - low[v]), g[v] if a[v] < high[v] else -np.inf
            is_better = room > most_room or (room == most_room == 0 and rising > largest)
            if group[v] == number and is_better:
                most_room, largest, references[number] = room, rising, v


def _factor_free_variables(
    part: Subproblem, references: Indices, basis: Indices, factor: Floats
) -> int:
    """Make a basis of as many free variables as are independent, and return its rank."""
    room = np.minimum(part.high - part.a, part.a - part.low)
    room[references] = 0
    free = np.flatnonzero(room > 0)
    if len(free) == 0:
        return 0
    K, partners = part.tile, references[part.group[free]]
    differences = K[free] - K[partners]
    reduced = differences[:, free]
    reduced -= differences[:, partners]
    del differences
    noise = 100 * _EPSILON * float(np.abs(K.diagonal()[np.append(free, references)]).max())
    if not reduced.diagonal().max() > noise:
        return 0
    with single_threaded_blas():
        upper, order, rank, _ = lapack.dpstrf(reduced.T, tol=noise, overwrite_a=True)
    basis[:rank], factor[:rank, :rank] = free[order[:rank] - 1], upper[:rank, :rank].T
    return int(rank)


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
    K: Floats, group: Array, references: Indices, basis: Indices, factor: Floats, rank: int, v: int
) -> None:
    """Give the factor a row for v."""
    basis[rank], row, r = v, factor[rank], references[group[v]]
    for k in range(rank + 1):
        u, s = basis[k], references[group[basis[k]]]
        row[k] = (K[v, u] - K[r, u]) - (K[v, s] - K[r, s])
    _solve_lower(factor, row, rank)
    # If v depends on the basis, a tiny pivot sends the next step along the flat direction.
    least = _EPSILON * (abs(K[v, v]) + abs(K[r, r])) + 1e-100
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


@entry_point(reorder=True)
def _pivot(
    part: Exact, state: Written[Basis], rank: int, target: float, max_steps: int
) -> tuple[int, int, int]:
    K, g, a, low, high, group = part
    references, basis, factor, scratch = state
    size, newton, direction, effect = len(a), scratch[0], scratch[1], scratch[2]
    on_face_optimum = False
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
                _add(effect, direction[v], K[v], size)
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
                return _LOST_REFERENCE, steps + 1, rank
            for k in range(rank):
                if basis[k] == blocker:
                    _leave(basis, factor, rank, k, scratch)
                    rank -= 1
                    break
    return OUT_OF_STEPS, max_steps, rank
