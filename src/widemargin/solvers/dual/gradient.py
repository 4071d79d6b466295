"""Keeping Ka, and so the gradient g = p − Ka, up to date.

Between two checks only the *active* rows are updated, and perhaps in float32. A row that shrinking
has set aside catches up by the net change since, which involves far fewer columns than all the
rounds that it has missed.

A check goes back to the float64 sums of the last, and adds the float64 effect of all that has
changed. It may leave in float32 a row that, even if wrong by its whole error bound, lies outside
the margin. So neither shrinking nor float32 can leave a trace in a certificate.
"""

import math

import numpy as np

from widemargin.kernels.points import sum_error
from widemargin.kernels.tile import add_sums, linear_sums
from widemargin.runtime.arrays import Flags, Floats, Indices
from widemargin.runtime.loops import call_python, helper, unsigned
from widemargin.runtime.room import copy, fill, indices, take, zeros
from widemargin.solvers.dual import scan
from widemargin.solvers.dual.feasibility import balance
from widemargin.solvers.dual.limits import WORK_PER_LOOK
from widemargin.solvers.dual.problem import Levels
from widemargin.solvers.dual.rounding import NEGLIGIBLE, RESIDUE, norm, rounding
from widemargin.solvers.dual.state import State, flags
from widemargin.solvers.dual.subproblem import float64_tile, slot_of
from widemargin.solvers.dual.summary import Summary, summarise

ACTIVE = -1
_WORTH_TWO_PASSES = 250_000


@helper
def begin(state: State, growth: float) -> None:
    """Start from the last variant's check, scaled as its multipliers were."""
    kept = state.gradient
    for row in range(len(kept.checked)):
        kept.checked[row] *= growth
        kept.checked_sums[row] *= growth
        kept.errors[row] *= growth
        kept.errors[row] += 2.0**-52 * abs(kept.checked_sums[row]) if growth != 1 else 0.0
    state.now.checked_path *= growth
    _go_on_from_check(state)


@helper
def _go_on_from_check(state: State) -> None:
    kept, now = state.gradient, state.now
    copy(kept.checked_sums, state.variables.sums)
    copy(kept.checked, kept.current)
    for row in range(len(kept.active)):
        kept.active[row], kept.since[row], kept.sizes[row] = row, ACTIVE, 0.0
    now.n_active, now.log_length, now.path, now.skipped = len(kept.active), 0, 0.0, 0.0


@helper
def _coefficients(state: State, room: Floats) -> tuple[Floats, Floats]:
    """As `Problem.coefficients`."""
    (_, low, high, _, a, _), n = state.variables, len(state.rows)
    coefficients, room = take(room, n)
    for row in range(n):
        coefficients[row] = a[row] + (a[n + row] if len(a) > n else 0.0)
    if state.units.levels == Levels.TUBE:
        balance(coefficients, low, high, 0.0)
    return coefficients, room


@helper
def _entries(vector: Floats, above: float, room: Floats) -> tuple[Indices, Floats, Floats]:
    """The places and values of the entries that are larger than `above`, and the room left."""
    count = 0
    for value in vector:
        count += abs(value) > above
    words, room = take(room, count + 1)
    values, room = take(room, count + 1)
    places, count = words.view(np.int64), 0
    for place in range(len(vector)):
        places[unsigned(count)], values[unsigned(count)] = place, vector[place]
        count += abs(vector[place]) > above
    return places[:count], values[:count], room


@helper
def _add_effect(
    state: State, chosen: Indices, rows: Indices, change: Floats, in_float32: bool, room: Floats
) -> None:
    """Add K[chosen, rows] @ change to the sums.

    `Float32Bound` needs the size of that. For RBF it comes from summing rises and falls apart,
    unless two passes would cost too much more than one.
    """
    effect, room = take(room, len(chosen))
    words, room = take(room, len(rows) + 1)
    weights, room = take(room, len(rows) + 1)
    others, sums, sizes = words.view(np.int64), state.variables.sums, state.gradient.sizes
    bound, is_large = state.settings.float32_bound, len(chosen) * len(rows) > _WORTH_TWO_PASSES
    is_apart = is_large and _is_bounded(state) and bound.degree == 0
    total = 0.0
    for k in range(len(rows)):
        total += abs(change[k]) * bound.reach(state.rows[rows[k]])
    for sign in 1.0, -1.0:
        count = 0
        for k in range(len(rows)):
            others[count], weights[count] = rows[k], change[k]
            count += sign * change[k] > 0 if is_apart else sign > 0
        if count:
            _sums(state, chosen, others[:count], weights[:count], in_float32, effect, room)
            for k in range(len(chosen)):
                sums[unsigned(chosen[k])] += effect[k]
                sizes[unsigned(chosen[k])] += sign * effect[k] if is_apart else total


@helper
def _is_bounded(state: State) -> bool:
    return bool(state.now.began_in_float32 and state.settings.float32_bound.exists())


@helper
def _sums(
    state: State,
    chosen: Indices,
    others: Indices,
    weights: Floats,
    in_float32: bool,
    sums: Floats,
    room: Floats,
) -> None:
    """sums = K[chosen, others] @ weights."""
    source = state.source
    if len(chosen) * len(others) >= source.most_summed:
        call_python(state.host.sums, state.now.task, sums, chosen, others, weights, in_float32)
        state.now.work += WORK_PER_LOOK
        return
    state.now.work += len(chosen) * len(others) + len(source.centre)
    rows, room = _in_the_data(state, chosen, room)
    columns, room = _in_the_data(state, others, room)
    fill(sums, 0.0)
    if len(source.centre):
        linear_sums(source, rows, columns, weights, sums, room)
    elif in_float32:
        add_sums(source, source.singles, rows, columns, weights, sums, room.view(np.float32))
    else:
        add_sums(source, source.head.values, rows, columns, weights, sums, room)


@helper
def _in_the_data(state: State, rows: Indices, room: Floats) -> tuple[Indices, Floats]:
    found, room = indices(room, len(rows))
    for k, row in enumerate(rows):
        found[k] = state.rows[unsigned(row)]
    return found, room


@helper
def update(state: State) -> None:
    """Add the effect of the last round to the active rows."""
    kept, now, working_set = state.gradient, state.now, state.working_set
    if state.settings.is_whole:  # A check follows.
        return
    rows, change, room = _entries(working_set.change[: now.count], 0.0, state.room)
    for k in range(len(rows)):
        rows[k] = working_set.variables[rows[k]] % len(state.rows)
        kept.current[rows[k]] += change[k]
        now.path += abs(change[k])
        if now.began_in_float32:
            kept.log_rows[now.log_length], kept.log_changes[now.log_length] = rows[k], change[k]
            now.log_length += 1
    _add_effect(state, kept.active[: now.n_active], rows, change, now.in_float32, room)


@helper
def is_log_full(state: State) -> bool:
    needed = state.now.log_length + state.now.size + 8
    return bool(state.now.began_in_float32 and needed > len(state.gradient.log_rows))


@helper
def shrink_to(state: State, staying: Indices, worst: Indices) -> None:
    """Set aside the active rows but for these, and those of the `worst` variables."""
    kept, now = state.gradient, state.now
    for row in kept.active[: now.n_active]:
        kept.since[row] = now.log_length
    for row in staying:
        kept.since[row] = ACTIVE
    for v in worst:
        if v >= 0:
            kept.since[v % len(state.rows)] = ACTIVE
    now.n_active = _rows_since(state, ACTIVE, kept.active[: now.n_active], kept.active)


@helper
def _rows_since(state: State, moment: int, among: Indices, found: Indices) -> int:
    count = 0
    for row in among:
        found[unsigned(count)] = row
        count += state.gradient.since[unsigned(row)] == moment
    return count


@helper
def unshrink(state: State, every_row: bool) -> None:
    """Activate, in float32, every row or those that were near to violating when last active."""
    kept, now, n = state.gradient, state.now, len(state.rows)
    net, room = zeros(state.room, n)
    if every_row:  # Then it also takes in what has changed outside of rounds.
        coefficients, _ = _coefficients(state, room)
        for row in range(n):
            net[row], kept.current[row] = coefficients[row] - kept.current[row], coefficients[row]
            now.path += abs(net[row])
    words, room = take(room, 2 * n)
    pool, chosen, count, largest = words.view(np.int64)[:n], words.view(np.int64)[n:], 0, 0.0
    for row in range(n):
        is_active = kept.since[row] == ACTIVE
        kept.since[row] = now.log_length if is_active else kept.since[row]
        pool[unsigned(count)], largest = row, max(largest, abs(kept.current[row]))
        count += every_row | is_active | kept.is_near[row]
    pool, residue, moment = pool[:count], RESIDUE * largest, now.log_length
    now.skipped += residue * n + 2.0**-52 * now.path

    while moment != ACTIVE:  # The rows that left last catch up first, as `net` grows backwards.
        count = _rows_since(state, moment, pool, chosen)
        rows, change, rest = _entries(net, residue, room)
        _add_effect(state, chosen[:count], rows, change, True, rest)
        earlier = ACTIVE
        for row in pool:
            since = kept.since[unsigned(row)]
            earlier = max(earlier, since if since < moment else ACTIVE)
        for k in range(earlier, moment if earlier != ACTIVE else ACTIVE):
            net[kept.log_rows[k]] += kept.log_changes[k]
        moment = earlier
    for k, row in enumerate(pool):
        kept.active[k], kept.since[row] = row, ACTIVE
    now.n_active, now.log_length = len(pool), 0 if every_row else now.log_length


@helper
def estimate(state: State) -> Summary:
    """Make every row active, in float32. The summary proves nothing."""
    unshrink(state, True)
    return summarise(state.variables, zeros(state.room, len(state.rows))[0], len(state.totals))


@helper
def check(state: State) -> Summary:
    """Reconstruct the gradient, to within a negligible share of `tol` if float64 can."""
    kept, now, sums, n = state.gradient, state.now, state.variables.sums, len(state.rows)
    may_keep_float32 = _is_bounded(state)
    if may_keep_float32:
        unshrink(state, True)
    errors, room = take(state.room, n)
    fill(errors, np.inf)
    if may_keep_float32:
        bound, skipped = state.settings.float32_bound, now.skipped * max(1.0, state.units.magnitude)
        for row in range(n):
            error = bound.error(state.rows[row], kept.sizes[row], now.path)
            errors[row] = error + kept.errors[row] + skipped

    coefficients, room = _coefficients(state, room)
    change, dropped = kept.current, 0.0  # It is set again at the end.
    for row in range(n):
        change[row], kept.checked[row] = coefficients[row] - kept.checked[row], coefficients[row]
        if abs(change[row]) < 4e-16 * abs(coefficients[row]):  # A rescaled bound's last bit.
            change[row], dropped = 0.0, dropped + abs(change[row]) * state.units.magnitude
    support, weights, room = _entries(coefficients, 0.0, room)
    changed, change, room = _entries(change, 0.0, room)
    # Each check that adds to the sums leaves its rounding in them.
    now.checked_path += norm(change)
    drift = rounding(False, state.units.magnitude, now.checked_path)
    is_afresh = state.settings.is_whole or len(changed) >= len(support)
    if is_afresh := is_afresh or drift > state.settings.tol / NEGLIGIBLE:
        now.checked_path = norm(weights)

    in_doubt, room = flags(room, n)
    is_done, room = flags(room, n)
    words, room = take(room, n + 1)
    chosen = words.view(np.int64)
    # Better sums move the margin a little, which can put further rows in doubt.
    while _find_doubtful(state, errors, is_done, in_doubt, may_keep_float32):
        for from_zero in False, True:  # A row that kept float32 has no float64 sum to add to.
            count = 0
            for row in range(n):
                chosen[unsigned(count)] = row
                count += in_doubt[row] & ((kept.is_float32[row] | is_afresh) == from_zero)
            added, rest = take(room, count)
            bounds, rest = take(rest, count)
            terms = (support, weights) if from_zero else (changed, change)
            _float64_sums(state, chosen[:count], terms[0], terms[1], added, bounds, rest)
            for k, row in enumerate(chosen[:count]):
                sums[row] = added[k] + (0.0 if from_zero else kept.checked_sums[row])
                errors[row] = bounds[k] + (0.0 if from_zero else kept.errors[row] + dropped)
                is_done[row] = True
    for row in range(n):
        kept.checked_sums[row], kept.errors[row] = sums[row], errors[row]
        kept.is_float32[row] = not is_done[row]
    _go_on_from_check(state)
    return summarise(state.variables, kept.errors, len(state.totals))


@helper
def _find_doubtful(
    state: State, errors: Floats, is_done: Flags, in_doubt: Flags, has_bounds: bool
) -> bool:
    """Mark the rows that still need float64, and return whether there are any.

    They are the support vectors, and each row that an error in its sum could put on the margin. No
    other can affect the objectives, the intercept or the violation. They are also the rows that a
    fold holds out, whose bounds meet, since their sums are scored.
    """
    (p, low, high, group, a, sums), n = state.variables, len(state.rows)
    for row in range(n):
        in_doubt[row] = not errors[row] < math.inf
    if has_bounds:
        extremes = state.working_set.extremes
        scan.find_extremes(state.variables, extremes)
        for v in range(len(p)):
            row, side = v - n if v >= n else v, 2 * group[v]
            top, bottom, g = extremes[side], -extremes[side + 1], p[v] - sums[row]
            could_rise = (a[v] < high[v]) & (not g + errors[row] < min(top, bottom))
            could_fall = (a[v] > low[v]) & (not g - errors[row] > max(top, bottom))
            in_doubt[row] |= (a[v] != 0) | (low[v] == high[v]) | could_rise | could_fall
    any_left = False
    for row in range(n):
        in_doubt[row] &= not is_done[row]
        any_left |= in_doubt[row]
    return any_left


@helper
def _float64_sums(
    state: State,
    chosen: Indices,
    others: Indices,
    weights: Floats,
    sums: Floats,
    errors: Floats,
    room: Floats,
) -> None:
    """K[chosen, others] @ weights, and a bound on the error of each."""
    fill(sums, 0.0)
    fill(errors, 0.0)
    if len(chosen) == 0 or len(others) == 0:
        return
    source, is_whole = state.source, state.settings.is_whole and len(state.source.diagonal) > 0
    if is_whole:  # The tile is all of K, and every row is chosen.
        tile = float64_tile(state)[0]
        for k, other in enumerate(others):
            values, weight = tile.values[slot_of(state, tile, other)], weights[k]
            for row in range(len(sums)):
                sums[row] += weight * values[row]
    elif len(chosen) * len(others) < source.most_summed:
        _sums(state, chosen, others, weights, False, sums, room)
    else:
        call_python(state.host.checked_sums, state.now.task, sums, errors, chosen, others, weights)
        return
    terms, _ = take(room, len(others))
    for k, other in enumerate(others):
        terms[k] = weights[k] * source.sensitivities[state.rows[other]]
    error = sum_error(terms, source.value_share)
    for k, row in enumerate(chosen):
        errors[k] = error * source.sensitivities[state.rows[row]]
