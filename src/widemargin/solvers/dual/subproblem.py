"""How a working set is solved: by pair steps, and by Newton's method once those crawl."""

import numpy as np

from widemargin.kernels import tile as tiles
from widemargin.kernels.tile import Tile
from widemargin.runtime.arrays import Array, Floats
from widemargin.runtime.loops import call_python, helper
from widemargin.runtime.room import take
from widemargin.solvers.dual import limits, newton, pair_steps
from widemargin.solvers.dual.pair_steps import (
    NEEDS_ROW,
    OUT_OF_STEPS,
    SOLVED,
    UNBOUNDED,
    Subproblem,
)
from widemargin.solvers.dual.rounding import norm, rounding
from widemargin.solvers.dual.state import State

#: Steps for each variable. A well-conditioned working set needs fewer than the first number. By
#: the second, Newton's method is the cheaper, however many variables are free.
_USUAL_STEPS, _MOST_STEPS = 10, 200
#: A polished problem is solved to this share of its gradient's size.
_POLISHED = 1e-11
#: BLAS starts threads of its own to factor more free variables than this.
_SMALL_FACTOR = 64
#: A larger working set uses most of its rows, which are quicker to make together, on all threads.
_MOST_LAZY_ROWS = 520


@helper
def solve(state: State, depth: float, target: float) -> tuple[bool, bool]:
    """Take pair steps down to the violation `depth`, or else Newton's down to `target`.

    Returns whether any variable moved, and whether Newton's method was used.
    """
    now, (p, _, _, _, a, sums) = state.now, state.variables
    part, room = _gather(state)
    if now.in_float32:
        tile32, rest32 = _tile(state, state.tile_room.view(np.float32), state.source.singles)
        # Float32 is too coarse for Newton's method, so steps that crawl call for float64.
        now.in_float32, is_newton = not _take_pair_steps(state, part, tile32, rest32, depth), False
    else:
        tile, rest = float64_tile(state)
        crawls = _take_pair_steps(state, part, tile, rest, depth)
        polishes = state.settings.polishes and now.variant == 0 and depth <= target
        if is_newton := (crawls or polishes) and not limits.is_reached(state):
            largest = 1.0
            for g in part.gradient:
                largest = max(largest, abs(g))
            target = min(target, _POLISHED * largest) if polishes else target
            target = max(target, rounding(False, state.units.magnitude, norm(part.a)))
            _pivot(state, part, tile, target, room)

    has_moved = False
    for k, v in enumerate(state.working_set.variables[: now.count]):
        change = state.working_set.change[k] = part.a[k] - a[v]
        # The dual is quadratic, so it gains the mean gradient times the change.
        now.dual += change * (p[v] - sums[v % len(sums)] + part.gradient[k]) / 2
        a[v], has_moved = part.a[k], has_moved or change != 0
    return has_moved, is_newton


@helper
def _gather(state: State) -> tuple[Subproblem, Floats]:
    """The problem in the working set, with all other variables held still."""
    (p, low, high, group, a, sums), chosen, count = (
        state.variables,
        state.working_set,
        state.now.count,
    )
    lows, room = take(state.room, count)
    highs, room = take(room, count)
    words, room = take(room, count)
    groups = words.view(np.int8)[:count]
    part = Subproblem(chosen.gradient[:count], chosen.a[:count], lows, highs, groups)
    for k, v in enumerate(chosen.variables[:count]):
        part.gradient[k], part.a[k] = p[v] - sums[v - len(sums) if v >= len(sums) else v], a[v]
        lows[k], highs[k], groups[k] = low[v], high[v], group[v]
    state.now.has_tile &= state.settings.is_whole  # All of K serves every round and variant.
    return part, room


@helper
def _is_lazy(state: State) -> bool:
    source, is_few = state.source, state.settings.is_whole or state.now.count <= _MOST_LAZY_ROWS
    return len(source.diagonal) > 0 and bool(is_few or len(source.matrix))


@helper
def float64_tile(state: State) -> tuple[Tile, Array]:
    return _tile(state, state.tile_room, state.source.head.values)


@helper
def _tile(state: State, room: Array, entries: Array) -> tuple[Tile, Array]:
    """K among the working set. Its rows are made as they are needed, or all at once by `Gram`."""
    now, chosen, n = state.now, state.working_set, len(state.rows)
    count = len(chosen.variables) if state.settings.is_whole else now.count
    is_lazy = _is_lazy(state)
    rows = chosen.rows[: n if state.settings.is_whole and is_lazy else count]
    tile, rest = tiles.tile_in(room, state.source, entries, chosen.slots[: count + 1], rows)
    if not now.has_tile:
        for k in range(len(rows)):
            row = chosen.variables[k] % n
            rows[k], tile.slots[k] = state.rows[row] if is_lazy else row, k
        if is_lazy:
            tiles.begin(state.source, tile)
        else:
            call_python(state.host.fill, now.task, tile.values, rows, now.in_float32)
            now.work += limits.WORK_PER_LOOK
        now.has_tile = True
    return tile, rest


@helper
def slot_of(state: State, tile: Tile, v: int) -> int:
    """Where variable v's row of K is in the tile, having made it if need be."""
    if tile.slots[v] < 0:
        tiles.add_row(state.source, tile, v)
        state.now.work += 4 * len(tile.rows)
    return int(tile.slots[v])


@helper
def _take_pair_steps(state: State, part: Subproblem, tile: Tile, room: Array, depth: float) -> bool:
    """Returns whether they stopped short, having cost as much as Newton's method would."""
    now, size, width, first = state.now, len(part.a), tile.values.shape[1], state.now.steps
    lines, is_lazy = 2 + 2 * len(state.totals), _is_lazy(state)
    scratch, diagonal = take(room, lines * width)[0].reshape((lines, width)), state.source.diagonal
    for v in range(width):
        if v >= size:
            scratch[1, v] = 0
        else:
            scratch[1, v] = (
                diagonal[tile.rows[v % len(tile.rows)]] if is_lazy else tile.values[v, v]
            )
    while size:
        last = min(now.steps + _USUAL_STEPS * max(size, 100), state.settings.max_steps)
        outcome, before = NEEDS_ROW, now.steps
        pair_steps.load(part, scratch)
        while outcome == NEEDS_ROW:
            outcome, steps, wanted = pair_steps.run(
                part, tile.values, tile.slots, scratch, depth, last - now.steps
            )
            now.steps += steps
            if outcome == NEEDS_ROW:
                slot_of(state, tile, wanted)
        now.work += (now.steps - before) * width
        if outcome == UNBOUNDED:
            call_python(state.host.refuse)
        if outcome != OUT_OF_STEPS or limits.is_reached(state):
            break
        # A pivot costs as much as a step for each free variable, and each needs one.
        if now.steps - first >= min(pair_steps.count_free(part) ** 2, _MOST_STEPS * size):
            return True
    return False


@helper
def _pivot(state: State, part: Subproblem, tile: Tile, target: float, room: Floats) -> None:
    now, size, outcome, rank = state.now, len(part.a), newton.NEEDS_BASIS, 0
    last = min(now.steps + _USUAL_STEPS * (size + _USUAL_STEPS), state.settings.max_steps)
    for v in range(size):
        slot_of(state, tile, v)
    basis, room = newton.new_basis(room, size)
    while outcome != SOLVED and now.steps < last and not limits.is_reached(state):
        if outcome == newton.NEEDS_BASIS:
            if pair_steps.count_free(part) > _SMALL_FACTOR:
                call_python(state.host.limit_blas)
            rank = newton.choose_basis(part, tile, basis, len(state.totals), room)
        cost = size * (rank + 100)
        burst = min(last - now.steps, 1 + int(limits.WORK_PER_LOOK / cost))
        outcome, steps, rank = newton.pivot(part, tile, basis, rank, target, burst, outcome)
        now.steps, now.work = now.steps + steps, now.work + steps * cost
        if outcome == UNBOUNDED:
            call_python(state.host.refuse)
