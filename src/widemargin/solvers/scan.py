"""Compiled passes over the variables: who violates the KKT conditions, and by how much."""

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.compiler import compiled, inlined


@inlined
def _replace_least(keys: Floats, items: Indices, key: float, item: int) -> None:
    """Put an item in the place of the root of a min-heap."""
    place = 0
    while 2 * place + 1 < len(keys):
        child = 2 * place + 1
        child += child + 1 < len(keys) and keys[child + 1] < keys[child]
        if keys[child] >= key:
            break
        keys[place], items[place] = keys[child], items[child]
        place = child
    keys[place], items[place] = key, item


@compiled
def nominate(
    p: Floats,
    low: Floats,
    high: Floats,
    group: Array,
    a: Floats,
    sums: Floats,
    active: Indices,
    freeze_beyond: Floats,
    keys: Floats,
    items: Indices,
) -> int:
    """Find the worst violators at both ends of each group, and drop settled rows from `active`.

    End 2·group holds the largest g that can rise, and end 2·group + 1 the largest −g that can
    fall; keys[end] and items[end] are its heap. A row is settled when no variable of it is free
    and each key lies below freeze_beyond[end]. Returns the number of rows that stay.
    """
    for end in range(len(keys)):
        for place in range(keys.shape[1]):
            keys[end, place], items[end, place] = -np.inf, -1
    staying = 0
    for row in active:
        stays = False
        v = np.uintp(row)
        while v < len(p):
            g = p[v] - sums[np.uintp(row)]
            end = np.uintp(2 * group[v])
            other = end + np.uintp(1)
            rising = g if a[v] < high[v] else -np.inf
            falling = -g if a[v] > low[v] else -np.inf
            if rising > keys[end, 0]:
                _replace_least(keys[end], items[end], rising, v)
            if falling > keys[other, 0]:
                _replace_least(keys[other], items[other], falling, v)
            stays |= (rising > freeze_beyond[end]) | (falling > freeze_beyond[other])
            stays |= (a[v] < high[v]) & (a[v] > low[v])
            v += np.uintp(len(sums))
        active[staying] = row
        staying += stays
    return staying


@compiled
def choose(
    keys: Floats, items: Indices, kept: Indices, marks: Array, ends: Floats, chosen: Indices
) -> int:
    """Write `kept`, then each nominee that has a partner to violate with, to `chosen`.

    `ends` receives the extreme key of each end. `marks` is all False, before and after.
    """
    for end in range(len(keys)):
        ends[end] = -np.inf
        for key in keys[end]:
            ends[end] = max(ends[end], key)
    count = 0
    for v in kept:
        chosen[count], marks[v] = v, True
        count += 1
    for end in range(len(keys)):
        for place in range(keys.shape[1]):
            v = items[end, place]
            if keys[end, place] + ends[end ^ 1] > 0 and not marks[v]:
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
    """Fill in the extremes (as in `nominate`) and the free variables' g. Returns p·a and aᵀKa."""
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
