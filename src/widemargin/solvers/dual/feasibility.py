"""Keeping multipliers within their bounds and their sums, against rounding and changed bounds."""

from widemargin.runtime.arrays import Array, Floats
from widemargin.runtime.compiler import in_place


@in_place
def make_feasible(a: Floats, low: Floats, high: Floats, group: Array, totals: Floats) -> None:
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


@in_place
def snap_residues(a: Floats, low: Floats, high: Floats, harmless: float) -> None:
    """Put on its bound any variable that holds only the rounding of its group's sum.

    It would count as free, and so set the intercept. None moves by more than `harmless`.
    """
    size = 0.0
    for v in range(len(a)):
        size += abs(a[v])
    for v in range(len(a)):
        residue = min(harmless, 1e-14 * size, 1e-9 * (high[v] - low[v]))
        a[v] = low[v] if a[v] - low[v] <= residue else a[v]
        a[v] = high[v] if high[v] - a[v] <= residue else a[v]


@in_place
def balance(coefficients: Floats, high: Floats) -> None:
    """Make a ν-regression's coefficients sum to zero, by moving the one furthest from its bounds.

    A row's two variables may cancel, and leave their rounding.
    """
    excess, most_room, roomiest = 0.0, 0.0, 0
    for row in range(len(coefficients)):
        size, excess = abs(coefficients[row]), excess + coefficients[row]
        room = min(size, high[row] - size)
        if room > most_room:
            most_room, roomiest = room, row
    if most_room > abs(excess):
        coefficients[roomiest] -= excess
