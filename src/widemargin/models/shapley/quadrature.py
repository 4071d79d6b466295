"""Gauss–Legendre rules on [0, 1], and how many nodes a product of linear factors needs."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import roots_legendre

from widemargin.runtime.arrays import Floats, Indices

#: The error allowed in an integral whose integrand lies in [0, 1]: no more than its rounding.
_ERROR = 1e-16


class Rules(NamedTuple):
    """Rules with ever more nodes. Rule r has those from `starts[r]` to `starts[r + 1]`."""

    starts: Indices
    nodes: Floats
    weights: Floats
    #: The largest sum of slopes that each rule integrates to within `_ERROR`.
    reach: Floats


def rules_for_factors(count: int) -> Rules:
    """Return rules of which the last integrates any product of `count` factors."""
    sizes = [1]
    while 2 * sizes[-1] < count and _reach(sizes[-1]) < count:
        sizes.append(sizes[-1] + 1 + sizes[-1] // 12)
    return rules_of(*sizes)


@cache
def rules_of(*sizes: int) -> Rules:
    """Return the rules with these numbers of nodes. Q nodes are exact up to degree 2Q − 1."""
    nodes, weights = np.hstack([roots_legendre(size) for size in sizes])
    reach = np.array([_reach(size) for size in sizes])
    return Rules(np.cumsum([0, *sizes]), (nodes + 1) / 2, weights / 2, reach)


@cache
def _reach(size: int) -> float:
    """Return the largest W for which `size` nodes are enough, whatever the number of factors.

    Each factor is linear with a largest value of 1 on [0, 1], and W is the sum of their |slopes|.
    On the Bernstein ellipse of parameter ρ their product is at most M = exp(W·(R − 1)/2), where
    R = (ρ + 1/ρ)/2. The error of Q nodes is then at most (32/15)·M·ρ^(−2Q)/(1 − ρ^(−2)).
    """
    rho = 1 + np.geomspace(1e-3, 1e4, 200)
    log_M = np.log(_ERROR * 15 / 32 * (1 - rho**-2)) + 2 * size * np.log(rho)
    return float((2 * log_M / ((rho + 1 / rho) / 2 - 1)).max())
