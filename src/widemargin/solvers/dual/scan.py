"""Compiled passes over the variables: who violates the KKT conditions, and by how much."""

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.compiler import compiled, inlined, unsigned

#: Indexed by whether a variable can move. Subtracting it spares an unpredictable branch.
_BLOCKED = np.array([np.inf, 0.0])


@inlined
def _replace_least(keys: Floats, items: Indices, end: int, key: float, item: int) -> None:
    """Put an item in the place of the root of the min-heap keys[end]."""
    place, size = 0, keys.shape[1]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += keys[end, min(child + 1, size - 1)] < keys[end, child]
        if keys[end, child] >= key:
            break
        keys[end, place], items[end, place] = keys[end, child], items[end, child]
        place = child
    keys[end, place], items[end, place] = key, item


@compiled
def shrink(
    p: Floats,
    low: Floats,
    high: Floats,
    group: Array,
    a: Floats,
    sums: Floats,
    active: Indices,
    freeze_beyond: Floats,
    ends: Floats,
    extremes: Indices,
) -> int:
    """Find the extremes of each group, and drop settled rows from `active`.

    A variable's *key* at end 2·group is g if it can rise, and at end 2·group + 1 is −g if it can
    fall. `ends` receives the largest keys, and `extremes` their variables. A row is settled when
    none of its variables is free and each key lies below freeze_beyond[end]. Returns the number
    of rows that stay.
    """
    for end in range(len(ends)):
        ends[end], extremes[end] = -np.inf, -1
    staying = 0
    for row in active:
        stays = False
        v = unsigned(row)
        while v < len(p):
            g = p[v] - sums[unsigned(row)]
            end = unsigned(2 * group[v])
            other = end + unsigned(1)
            rises, falls = a[v] < high[v], a[v] > low[v]
            rising, falling = g - _BLOCKED[unsigned(rises)], -g - _BLOCKED[unsigned(falls)]
            if rising > ends[end]:
                ends[end], extremes[end] = rising, v
            if falling > ends[other]:
                ends[other], extremes[other] = falling, v
            stays |= (rising > freeze_beyond[end]) | (falling > freeze_beyond[other])
            stays |= rises & falls
            v += unsigned(len(sums))
        active[unsigned(staying)] = row
        staying += stays
    return staying


@compiled
def nominate(
    p: Floats,
    low: Floats,
    high: Floats,
    group: Array,
    a: Floats,
    sums: Floats,
    rows: Indices,
    ends: Floats,
    keys: Floats,
    items: Indices,
) -> None:
    """Among these rows, find the largest keys that violate with the far end's extreme.

    Unused places keep the item −1.
    """
    for end in range(len(keys)):
        for place in range(keys.shape[1]):
            keys[end, place], items[end, place] = -ends[end ^ 1], -1
    for row in rows:
        v = unsigned(row)
        while v < len(p):
            g, end = p[v] - sums[unsigned(row)], unsigned(2 * group[v])
            other = end + unsigned(1)
            if g - _BLOCKED[unsigned(a[v] < high[v])] > keys[end, 0]:
                _replace_least(keys, items, end, g, v)
            if -g - _BLOCKED[unsigned(a[v] > low[v])] > keys[other, 0]:
                _replace_least(keys, items, other, -g, v)
            v += unsigned(len(sums))


@compiled
def unite(kept: Indices, nominees: Indices, marks: Array, chosen: Indices) -> int:
    """Write `kept`, then each new nominee, to `chosen`. `marks` is all False, before and after."""
    count = 0
    for variables in kept, nominees:
        for v in variables:
            if v >= 0 and not marks[v]:
                chosen[count], marks[v] = v, True
                count += 1
    for place in range(count):
        marks[chosen[place]] = False
    return count


@compiled
def tally(
    p: Floats,
    low: Floats,
    high: Floats,
    group: Array,
    a: Floats,
    sums: Floats,
    ends: Floats,
    free_sum: Floats,
    free_count: Floats,
) -> tuple[float, float]:
    """Fill in the extremes (as in `shrink`) and the free variables' g. Returns p·a and aᵀKa."""
    linear = quadratic = 0.0
    for v in range(len(p)):
        row_sum = sums[v - len(sums) if v >= len(sums) else v]
        g, end = p[v] - row_sum, 2 * group[v]
        rises, falls = a[v] < high[v], a[v] > low[v]
        ends[end] = max(ends[end], g if rises else -np.inf)
        ends[end + 1] = max(ends[end + 1], -g if falls else -np.inf)
        if rises and falls:
            free_sum[group[v]] += g
            free_count[group[v]] += 1
        linear += p[v] * a[v]
        quadratic += row_sum * a[v]
    return linear, quadratic


@compiled
def slackness(
    p: Floats, low: Floats, high: Floats, group: Array, a: Floats, sums: Floats, levels: Floats
) -> tuple[float, float]:
    """The duality gap at these levels, and the worst breach of a hard constraint.

    With e = g − level, primal − dual = Σ (high − a)·max(e, 0) + (a − low)·max(−e, 0): complementary
    slackness, summed without cancellation. An infinite bound counts as the current a instead.
    """
    gap = breach = 0.0
    for v in range(len(p)):
        excess = p[v] - sums[v - len(sums) if v >= len(sums) else v] - levels[group[v]]
        bound = high[v] if excess > 0 else low[v]
        if abs(bound) == np.inf:
            breach = max(breach, abs(excess))
        else:
            gap += (bound - a[v]) * excess
    return gap, breach
