"""Keeping multipliers within their bounds and their sums, against rounding and changed bounds."""

from widemargin.runtime.arrays import (
    Floats,
    Groups,
    Written,
)
from widemargin.runtime.loops import entry_point, helper


@helper
def make_feasible(a: Floats, low: Floats, high: Floats, group: Groups, totals: Floats) -> None:
    """Clip `a`, then mend each group's sum by moving few variables."""
    for v in range(len(a)):  # A bound that is missed only by rounding counts as met.
        a[v] = high[v] if a[v] >= high[v] * (1 - 1e-12) else a[v]
        a[v] = low[v] if a[v] <= low[v] * (1 - 1e-12) else a[v]
    for number in range(len(totals)):
        excess, size = -totals[number], 0.0
        for v in range(len(a)):
            if group[v] == number:
                excess, size = excess + a[v], size + abs(a[v])
        rounding, sign = max(1e-14 * size, 1e-13 * abs(excess)), 1.0 if excess > 0 else -1.0
        bounds = low if excess > 0 else high
        # Support vectors give way in the first pass, so that no new ones are made needlessly.
        for place in range(2 * len(a)):
            v = place % len(a)
            if not sign * excess > rounding:
                break
            if group[v] == number and (place >= len(a) or sign * a[v] > 0):
                arrives = abs(excess) >= abs(a[v] - bounds[v]) * (1 - 1e-13)
                moved = bounds[v] if arrives else a[v] - excess
                excess, a[v] = excess - (a[v] - moved) if arrives else 0.0, moved


@helper
def snap_residues(a: Floats, low: Floats, high: Floats, totals: Floats, harmless: float) -> None:
    """Put on its bound any variable that holds only the rounding of its group's sum.

    It would count as free, and so set the intercept. None moves by more than `harmless`. Then
    `balance` restores the sum.
    """
    size = 0.0
    for v in range(len(a)):
        size += abs(a[v])
    for v in range(len(a)):
        residue = min(harmless, 1e-14 * size, 1e-9 * (high[v] - low[v]))
        a[v] = low[v] if a[v] - low[v] <= residue else a[v]
        a[v] = high[v] if high[v] - a[v] <= residue else a[v]
    balance(a, low, high, totals[0] + totals[1] if len(totals) > 1 else totals[0])


@entry_point
def balance(values: Written[Floats], low: Floats, high: Floats, total: float) -> None:
    """Restore the sum of multipliers or coefficients, by moving the one furthest from its bounds.

    Steps let the sum drift, and a ν-regression's two variables for a row may cancel and leave
    their rounding. No check sees the excess, but a linear model's w holds it times the centre.
    """
    excess, lost, sizes, most_room, roomiest = -total, 0.0, 0.0, 0.0, 0
    for v in range(len(values)):
        before, size = excess, abs(values[v])
        excess, sizes = before + values[v], sizes + size
        added = excess - before
        lost += (before - (excess - added)) + (values[v] - added)  # Knuth's exact TwoSum.
        room = min(size, high[v] - low[v] - size)
        if room > most_room:
            most_room, roomiest = room, v
    excess += lost
    if most_room > abs(excess) > 2.0**-53 * sizes:  # `sum_error` allows for less.
        values[roomiest] -= excess
