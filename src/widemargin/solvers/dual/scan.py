"""Compiled passes over the variables: who violates the KKT conditions, and by how much.

The *extremes* are two numbers for each group: the largest g that can rise, and the largest −g that
can fall. LIBSVM's papers call them m(α) and −M(α). Their sum is the group's KKT violation.
"""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import (
    Floats,
    Groups,
    Indices,
)
from widemargin.runtime.loops import entry_point, helper, unsigned

#: Indexed by whether a variable can move. Subtracting it spares an unpredictable branch.
_BLOCKED = np.array([np.inf, 0.0])


class Variables(NamedTuple):
    """A `Problem`'s arrays, a point a, and Ka for each row."""

    p: Floats
    low: Floats
    high: Floats
    group: Groups
    a: Floats
    sums: Floats


@helper(inline=True)
def _replace_least(keys: Floats, items: Indices, side: int, key: float, item: int) -> None:
    """Put an item in the place of the root of the min-heap keys[side]."""
    place, size = 0, keys.shape[1]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += keys[side, min(child + 1, size - 1)] < keys[side, child]
        if keys[side, child] >= key:
            break
        keys[side, place], items[side, place] = keys[side, child], items[side, child]
        place = child
    keys[side, place], items[side, place] = key, item


@helper
def shrink(
    variables: Variables,
    active: Indices,
    shrink_below: Floats,
    extremes: Floats,
    worst: Indices,
    staying: Indices,
) -> int:
    """Find the extremes of each group, and list the active rows that are not settled.

    A variable's *key* on side 2·group is g if it can rise, and on side 2·group + 1 is −g if it can
    fall. `extremes` receives the largest keys, and `worst` their variables. A row is settled when
    none of its variables is free and each key lies below shrink_below[side]. Returns the number
    of rows written to `staying`.
    """
    p, low, high, group, a, sums = variables
    for side in range(len(extremes)):
        extremes[side], worst[side] = -np.inf, -1
    count = 0
    for row in active:
        stays = False
        v = unsigned(row)
        while v < len(p):
            g = p[v] - sums[unsigned(row)]
            side = unsigned(2 * group[v])
            other = side + unsigned(1)
            rises, falls = a[v] < high[v], a[v] > low[v]
            rising, falling = g - _BLOCKED[unsigned(rises)], -g - _BLOCKED[unsigned(falls)]
            if rising > extremes[side]:
                extremes[side], worst[side] = rising, v
            if falling > extremes[other]:
                extremes[other], worst[other] = falling, v
            stays |= (rising > shrink_below[side]) | (falling > shrink_below[other])
            stays |= rises & falls
            v += unsigned(len(sums))
        staying[unsigned(count)] = row
        count += stays
    return count


@helper
def find_violators(
    variables: Variables,
    rows: Indices,
    extremes: Floats,
    keys: Floats,
    items: Indices,
) -> None:
    """Among these rows, find the largest keys that violate with the other side's extreme.

    Unused places keep the item −1.
    """
    p, low, high, group, a, sums = variables
    for side in range(len(keys)):
        for place in range(keys.shape[1]):
            keys[side, place], items[side, place] = -extremes[side ^ 1], -1
    for row in rows:
        v = unsigned(row)
        while v < len(p):
            g, side = p[v] - sums[unsigned(row)], unsigned(2 * group[v])
            other = side + unsigned(1)
            if g - _BLOCKED[unsigned(a[v] < high[v])] > keys[side, 0]:
                _replace_least(keys, items, side, g, v)
            if -g - _BLOCKED[unsigned(a[v] > low[v])] > keys[other, 0]:
                _replace_least(keys, items, other, -g, v)
            v += unsigned(len(sums))


@helper
def find_extremes(variables: Variables, extremes: Floats) -> None:
    """As `shrink` does, among all variables."""
    p, low, high, group, a, sums = variables
    for side in range(0, len(extremes), 2):
        top = negated = -np.inf
        for v in range(len(p)):
            g = p[v] - sums[unsigned(v - len(sums) if v >= len(sums) else v)]
            top = max(top, g - _BLOCKED[unsigned((a[v] < high[v]) & (2 * group[v] == side))])
            negated = max(
                negated, -g - _BLOCKED[unsigned((a[v] > low[v]) & (2 * group[v] == side))]
            )
        extremes[side], extremes[side + 1] = top, negated


@entry_point
def slackness(
    variables: Variables, errors: Floats, levels: tuple[float, float]
) -> tuple[float, float]:
    """The duality gap at these levels, and the worst breach of a hard constraint.

    With e = g − level, primal − dual = Σ (high − a)·max(e, 0) + (a − low)·max(−e, 0): complementary
    slackness, summed without cancellation. An infinite bound counts as the current a instead.
    Each term is convex in e, so it is largest at one end of the row's rounding error.
    """
    p, low, high, group, a, sums = variables
    gap = breach = 0.0
    for v in range(len(p)):
        row = v - len(sums) if v >= len(sums) else v
        computed, term = p[v] - sums[row] - levels[group[v]], 0.0
        if np.isnan(computed + errors[row]):  # An overflow, which `max` would pass over.
            return np.inf, np.inf
        for excess in (computed - errors[row], computed + errors[row]):
            bound = high[v] if excess > 0 else low[v]
            if abs(bound) == np.inf:
                breach = max(breach, abs(excess))
            elif bound != a[v]:  # The error may be infinite.
                term = max(term, (bound - a[v]) * excess)
        gap += term
    return gap, breach
