"""Working set selection: the worst violators, beside the free variables of the last round.

Shrinking is *early* while the rounds use float32, in which rows can be called back cheaply.
"""

import numpy as np

from widemargin.runtime.arrays import Flags, Floats, Indices
from widemargin.runtime.loops import helper
from widemargin.runtime.room import fill, indices, take
from widemargin.solvers.dual import gradient, scan, stopping
from widemargin.solvers.dual.state import State, flags

#: The share of a working set that the last round's free variables may keep.
_KEPT_SHARE = 0.6
#: If a smaller share of the newcomers move, they are too alike. If a larger, sampling only costs.
_FEW_MOVED, _MOST_MOVED = 0.6, 0.8
#: Rows are set aside only when at most this share of the active ones would stay.
_WORTH_SHRINKING = 0.85
#: Early shrinking sets aside a variable whose g is this share of the violation from the level.
_EARLY_DISTANCE = 0.15


@helper
def begin(state: State) -> None:
    now = state.now
    now.size, now.kept, now.stride, now.turn, now.full_rounds = (
        state.settings.least_size,
        0,
        1,
        0,
        0,
    )


@helper
def begin_rounds(state: State) -> None:
    """Every row that is active now competes, and the near ones are marked for `unshrink`."""
    now, kept, working_set = state.now, state.gradient, state.working_set
    fill(working_set.shrink_below, -np.inf)
    now.most_active, now.peak = 0, 0.0
    if now.rounds_in_float32:
        below, _ = take(state.room, len(working_set.extremes))
        _scan(state, working_set.shrink_below)
        _set_out_of_reach(state, below)
        for row in range(len(kept.is_near)):
            kept.is_near[row] = False
        for row in _scan(state, below)[0]:
            kept.is_near[row] = True


@helper
def _scan(state: State, shrink_below: Floats) -> tuple[Indices, Indices, Floats]:
    """Set the extremes. Returns the active rows that would stay, the worst variables, and room."""
    now, extremes = state.now, state.working_set.extremes
    worst, room = indices(state.room[8:], len(extremes))  # `shrink_below` may lie before it.
    words, room = take(room, now.n_active + 1)
    staying, active = words.view(np.int64), state.gradient.active[: now.n_active]
    count = scan.shrink(state.variables, active, shrink_below, extremes, worst, staying)
    now.violation = max(0.0, extremes[0] + extremes[1], extremes[-2] + extremes[-1])
    return staying[:count], worst, room


@helper
def _set_out_of_reach(state: State, below: Floats) -> None:
    """Below these keys, a variable is a whole violation away from violating with any other."""
    for side in range(len(below)):
        below[side] = -state.working_set.extremes[side ^ 1] - state.now.violation


@helper
def select(state: State) -> None:
    now, working_set = state.now, state.working_set
    staying, worst, room = _scan(state, working_set.shrink_below)
    if state.settings.is_whole:
        now.count = len(working_set.variables)
        return
    now.most_active, now.peak = max(now.most_active, now.n_active), max(now.peak, now.violation)
    if len(staying) <= _WORTH_SHRINKING * now.n_active:
        gradient.shrink_to(state, staying, worst)
    if now.violation < stopping.time_to_unshrink(state) and not stopping.looks_solved(state):
        gradient.unshrink(state, False)
        begin_rounds(state)
        staying, worst, room = _scan(state, working_set.shrink_below)
        now.most_active, now.peak = now.n_active, now.violation

    sides, now.turn = len(worst), now.turn + 1
    places = max(1, (now.size - now.kept) // sides - 1)
    is_chosen, room = flags(room, len(state.variables.a))
    keys, room = take(room, len(is_chosen) + 1)
    items, extremes = take(room, len(keys))[0].view(np.int64), working_set.extremes
    now.count = 0
    _admit(state, working_set.variables[: now.kept], is_chosen)
    _admit(state, worst, is_chosen)
    # Besides the extremes, only every stride-th active row competes.
    rows = state.gradient.active[now.turn % now.stride : now.n_active : now.stride]
    for side in range(sides):
        level = -extremes[side ^ 1]
        count = scan.find_violators(state.variables, rows, side, level, keys, items)
        count = scan.keep_largest(keys[:count], items, level, extremes[side], places)
        _admit(state, items[:count], is_chosen)


@helper
def _admit(state: State, candidates: Indices, is_chosen: Flags) -> None:
    now = state.now
    for v in candidates:
        if v >= 0 and not is_chosen[v]:
            state.working_set.variables[now.count], is_chosen[v] = v, True
            now.count += 1


@helper
def adapt(state: State) -> None:
    """Decide, from how the round went, whom the next one sets aside, samples and keeps."""
    (_, low, high, group, a, _), now, working_set = state.variables, state.now, state.working_set
    variables, below = working_set.variables[: now.count], working_set.shrink_below
    if state.settings.shrinks and now.rounds_in_float32:
        # The level, which the free variables share, moves far less than the extremes do.
        for side in range(0, len(below), 2):
            total, count, distance = 0.0, 0, _EARLY_DISTANCE * now.violation
            for k, v in enumerate(variables):
                if low[v] < a[v] < high[v] and 2 * group[v] == side:
                    total, count = total + working_set.gradient[k], count + 1
            if count:
                below[side], below[side + 1] = total / count - distance, -total / count - distance
    elif state.settings.shrinks:
        _set_out_of_reach(state, below)

    # The very worst violators crowd into one region, where moving a few satisfies the rest. If
    # few newcomers moved, let only a sample of the rows compete, which spreads them out.
    moved = 0
    for change in working_set.change[now.kept : now.count]:
        moved += change != 0
    share = moved / max(1, now.count - now.kept)
    if share > _MOST_MOVED or now.full_rounds:
        now.stride //= 2
    elif share < _FEW_MOVED:
        now.stride *= 2
    now.stride = max(1, min(now.stride, now.n_active // (2 * now.size)))

    # The newest free variables stay, or successive rounds would undo each other's work.
    places, free = int(now.size * _KEPT_SHARE), 0
    for v in variables:
        variables[free] = v
        free += low[v] < a[v] < high[v]
    now.kept = min(free, places)
    for k in range(now.kept):
        variables[k] = variables[free - now.kept + k]
    # Rounds zigzag when the free variables do not fit in one. Make room, if memory allows.
    now.full_rounds = now.full_rounds + 1 if now.kept == places else 0
    if now.full_rounds > 1 and now.size < state.settings.largest_size:
        now.size, now.full_rounds = min(now.size * 3 // 2, state.settings.largest_size), 0
