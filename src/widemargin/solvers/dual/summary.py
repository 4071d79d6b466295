"""What the optimality conditions need to know of a gradient."""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import (
    Floats,
)
from widemargin.runtime.loops import entry_point, helper
from widemargin.solvers.dual.scan import Variables


class Group(NamedTuple):
    #: The largest g that can rise, and the smallest g that can fall.
    top: float
    bottom: float
    #: The same, if every row's rounding error were at its bound and on the worse side.
    sure_top: float
    sure_bottom: float
    #: The sum of g over the free variables, and their number.
    free_sum: float
    free_count: int


class Summary(NamedTuple):
    #: If there is one group, it is both of these.
    first: Group
    last: Group
    #: p·a − ½ aᵀKa, and aᵀKa.
    dual: float
    quadratic: float
    #: A bound on the rounding in `dual`.
    error: float


@helper
def kkt_violation(summary: Summary) -> float:
    """The largest g that can rise minus the smallest g that can fall, in the worse group."""
    first, last = summary.first, summary.last
    return max(0.0, first.top - first.bottom, last.top - last.bottom)


@helper
def sure_violation(summary: Summary) -> float:
    """The largest KKT violation that rounding could hide."""
    first, last = summary.first, summary.last
    return max(0.0, first.sure_top - first.sure_bottom, last.sure_top - last.sure_bottom)


@entry_point
def summarise(variables: Variables, errors: Floats, n_groups: int) -> Summary:
    """`errors` bounds the rounding in each row's Ka."""
    p, low, high, group, a, sums = variables
    first = last = Group(0.0, 0.0, 0.0, 0.0, 0.0, 0)
    linear = quadratic = rounded = net_error = square_error = 0.0
    for number in range(n_groups):
        top, bottom, sure_top, sure_bottom = -np.inf, np.inf, -np.inf, np.inf
        free_sum, free_count = 0.0, 0
        for v in range(len(p)):
            if group[v] == number:
                row = v - len(sums) if v >= len(sums) else v
                g, error = p[v] - sums[row], errors[row] + 2.0**-51 * abs(p[v])
                rises, falls = a[v] < high[v], a[v] > low[v]
                rising, falling = g if rises else -np.inf, g if falls else np.inf
                top, sure_top = max(top, rising), max(sure_top, rising + error)
                bottom, sure_bottom = min(bottom, falling), min(sure_bottom, falling - error)
                free_sum += g if rises & falls else 0.0
                free_count += rises & falls
                linear += p[v] * a[v]
                quadratic += sums[row] * a[v]
                if a[v] != 0:  # Each product and addition rounds, perhaps all the same way.
                    rounded += abs(linear) + abs(quadratic) + abs(p[v] * a[v])
                    inherited = a[v] * errors[row]
                    net_error += inherited
                    square_error += inherited * inherited
        last = Group(top, bottom, sure_top, sure_bottom, free_sum, free_count)
        if number == 0:
            first = last
    # The errors of different rows are the same, or else independent.
    dual_error = 2.0**-52 * rounded + max(abs(net_error), np.sqrt(square_error)) / 2
    return Summary(first, last, linear - quadratic / 2, quadratic, dual_error)
