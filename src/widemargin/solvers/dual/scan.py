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
#: `keep_largest` takes the rest as tied once it is sure of this share, or after so many halvings.
_NEARLY, _BISECTIONS = 0.9, 24


class Variables(NamedTuple):
    """A `Problem`'s arrays, a point a, and Ka for each row."""

    p: Floats
    low: Floats
    high: Floats
    group: Groups
    a: Floats
    sums: Floats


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
    variables: Variables, rows: Indices, side: int, level: float, keys: Floats, items: Indices
) -> int:
    """List the variables of these rows whose keys on this side exceed `level`, and count them."""
    p, low, high, group, a, sums = variables
    sign, bound = (-1.0, low) if side % 2 else (1.0, high)
    count = 0
    for offset in range(0, len(p), len(sums)):
        for row in rows:
            v = unsigned(offset + row)
            key = sign * (p[v] - sums[unsigned(row)])
            keys[unsigned(count)], items[unsigned(count)] = key, v
            count += (key > level) & (a[v] != bound[v]) & (group[v] == side // 2)
    return count


@helper
def keep_largest(keys: Floats, items: Indices, low: float, high: float, places: int) -> int:
    """Move to the front, and count, the `places` items with the largest keys.

    The keys lie in (low, high]. Counts vectorise, so bisection is several times as quick as a heap.
    """
    if len(keys) <= places:
        return len(keys)
    above = 0  # Keys above `high`. Too many are above `low`.
    for _ in range(_BISECTIONS):
        middle, count = (low + high) / 2, 0
        for k in range(len(keys)):
            count += keys[k] > middle
        low, high, above = (middle, high, above) if count > places else (low, middle, count)
        if above >= _NEARLY * places:
            break
    spare, count = places - above, 0
    for k in range(len(keys)):
        is_tied = (keys[k] > low) & (keys[k] <= high) & (spare > 0)
        items[unsigned(count)] = items[k]
        spare, count = spare - is_tied, count + (is_tied | (keys[k] > high))
    return count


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
