"""The compiled loops of the linear solvers."""

import numpy as np

from widemargin.kernels.rows import Rows
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.compiler import compiled, compiled_sums, inlined, unsigned


@compiled_sums
def _row_dot(X: Rows, start: int, stop: int, w: Floats) -> float:
    total, first = 0.0, unsigned(start)
    for entry in range(first, unsigned(stop)):
        column = unsigned(X.features[entry]) if len(X.features) else entry - first
        total += X.values[entry] * w[column]
    return total


@inlined
def _row_add(X: Rows, start: int, stop: int, factor: float, w: Floats) -> None:
    first = unsigned(start)
    for entry in range(first, unsigned(stop)):
        column = unsigned(X.features[entry]) if len(X.features) else entry - first
        w[column] += factor * X.values[entry]


@inlined
def _interval_prox(
    centre: float, to_low: float, to_high: float, rho: float, ridge: float, bound: float
) -> float:
    """Maximise min(a·to_low, a·to_high) − ½·ridge·a² − ½·rho·(a − centre)² over |a| ≤ bound."""
    scaled = rho * centre
    a = (max(scaled + to_low, 0.0) + min(scaled + to_high, 0.0)) / (rho + ridge)
    return min(max(a, -bound), bound)


@compiled
def interval_proxes(
    centre: Floats, slack: Floats, rho: Floats, ridge: Floats, bound: Floats
) -> Floats:
    a = np.empty(len(centre))
    for i in range(len(a)):
        a[i] = _interval_prox(centre[i], slack[0, i], slack[1, i], rho[i], ridge[i], bound[i])
    return a


@compiled
def interval_sweep(
    X: Rows,
    order: Indices,
    rho: Floats,
    ends: Floats,
    ridge: Floats,
    bound: Floats,
    a: Floats,
    w: Floats,
) -> None:
    """Give each multiplier in turn its best value, keeping w = Σ aᵢxᵢ."""
    for i in order:
        score = _row_dot(X, X.starts[i], X.starts[i + 1], w)
        new = _interval_prox(
            a[i], ends[0, i] - score, ends[1, i] - score, rho[i], ridge[i], bound[i]
        )
        if new != a[i]:
            _row_add(X, X.starts[i], X.starts[i + 1], new - a[i], w)
            a[i] = new


@inlined
def _project(a: Floats, label: int, cost: float) -> None:
    """Project onto {Σa = 0, a ≤ cost at the label, a ≤ 0 elsewhere}.

    The answer is min(a − level, cap). Michelot's iteration lowers the level until it is right.
    """
    least = np.inf
    for m in range(len(a)):
        least = min(least, a[m])
    for m in range(len(a)):
        a[m] -= least  # A shift changes nothing, but saves the digits of a small cost.
    level, was_free = min(a[label], cost), 0
    for _ in range(len(a)):
        total, free = 0.0, 0
        for m in range(len(a)):
            cap = cost if m == label else 0.0
            is_free = a[m] - cap <= level
            total += a[m] if is_free else cap
            free += is_free
        level = total / free
        if free == 1 or free == was_free:
            break
        was_free = free
    for m in range(len(a)):
        a[m] = min(a[m] - level, cost if m == label else 0.0)


@compiled
def simplex_proxes(
    centre: Floats, slack: Floats, rho: Floats, labels: Indices, costs: Floats
) -> Floats:
    a, new = np.empty(centre.shape), np.empty(centre.shape[1])
    for i in range(len(a)):
        for m in range(len(new)):
            new[m] = centre[i, m] + slack[i, m] / rho[i]
        _project(new, labels[i], costs[i])
        for m in range(len(new)):
            a[i, m] = new[m]
    return a


@compiled
def simplex_sweep(
    X: Rows, order: Indices, rho: Floats, labels: Indices, costs: Floats, a: Floats, w: Floats
) -> None:
    """Give each row's multipliers in turn their best values, keeping wₘ = Σ aᵢₘxᵢ."""
    new = np.empty(len(w))
    for i in order:
        for m in range(len(w)):
            score = _row_dot(X, X.starts[i], X.starts[i + 1], w[m])
            new[m] = a[i, m] - (score + (m != labels[i])) / rho[i]
        _project(new, labels[i], costs[i])
        for m in range(len(w)):
            if new[m] != a[i, m]:
                _row_add(X, X.starts[i], X.starts[i + 1], new[m] - a[i, m], w[m])
                a[i, m] = new[m]


@compiled
def add_half_gram(X: Rows, factors: Floats, half: Floats) -> None:
    """Add Σ factorᵢ·xᵢxᵢᵀ, with each pair of columns on one side of the diagonal only."""
    for i in range(len(factors)):
        for entry in range(X.starts[i], X.starts[i + 1]):
            factor = factors[i] * X.values[entry]
            _row_add(X, entry, X.starts[i + 1], factor, half[X.features[entry]])


@compiled
def lasso_sweeps(hessian: Floats, gradient: Floats, w: Floats, sweeps: int) -> None:
    """Coordinate descent on a quadratic plus ‖w‖₁, keeping the quadratic's gradient up to date."""
    for _ in range(sweeps):
        for j in range(len(w)):
            target = hessian[j, j] * w[j] - gradient[j]
            new = (max(target - 1.0, 0.0) + min(target + 1.0, 0.0)) / hessian[j, j]
            change = new - w[j]
            if change != 0.0:
                w[j] = new
                for k in range(len(w)):
                    gradient[k] += change * hessian[j, k]
