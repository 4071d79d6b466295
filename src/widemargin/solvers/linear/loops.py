"""The compiled loops of the linear solvers.

A matrix arrives as `(values, columns, starts)`, the three arrays of CSR. A dense matrix has None
for `columns`, and the compiler removes the test for it.
"""

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.compiler import compiled, compiled_sums, inlined


@compiled_sums
def _row_dot(values: Floats, columns: Array | None, start: int, stop: int, w: Floats) -> float:
    total = 0.0
    for entry in range(np.uint64(start), np.uint64(stop)):
        column = entry - np.uint64(start) if columns is None else columns[entry]
        total += values[entry] * w[column]
    return total


@inlined
def _row_add(
    values: Floats, columns: Array | None, start: int, stop: int, factor: float, w: Floats
) -> None:
    for entry in range(np.uint64(start), np.uint64(stop)):
        column = entry - np.uint64(start) if columns is None else columns[entry]
        w[column] += factor * values[entry]


@inlined
def _band_step(
    anchor: float, to_low: float, to_high: float, inertia: float, ridge: float, bound: float
) -> float:
    """Maximise min(a·to_low, a·to_high) − ½·ridge·a² − ½·inertia·(a − anchor)² over |a| ≤ bound."""
    held = inertia * anchor
    a = (max(held + to_low, 0.0) + min(held + to_high, 0.0)) / (inertia + ridge)
    return min(max(a, -bound), bound)


@compiled
def band_steps(
    anchor: Floats, slack: Floats, inertia: Floats, ridge: Floats, bound: Floats
) -> Floats:
    a = np.empty(len(anchor))
    for i in range(len(a)):
        a[i] = _band_step(anchor[i], slack[0, i], slack[1, i], inertia[i], ridge[i], bound[i])
    return a


@compiled
def band_sweep(
    values: Floats,
    columns: Array | None,
    starts: Indices,
    order: Indices,
    inertia: Floats,
    edges: Floats,
    ridge: Floats,
    bound: Floats,
    a: Floats,
    w: Floats,
) -> None:
    """Give each multiplier in turn its best value, keeping w = Σ aᵢxᵢ."""
    for i in order:
        score = _row_dot(values, columns, starts[i], starts[i + 1], w)
        new = _band_step(
            a[i], edges[0, i] - score, edges[1, i] - score, inertia[i], ridge[i], bound[i]
        )
        if new != a[i]:
            _row_add(values, columns, starts[i], starts[i + 1], new - a[i], w)
            a[i] = new


@inlined
def _joint_step(a: Floats, label: int, cost: float) -> None:
    """Project onto {Σa = 0, a ≤ cost at the label, a ≤ 0 elsewhere}.

    The answer is min(a − level, cap). Each guess at the level is lower, and nearer.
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
def joint_steps(
    anchor: Floats, slack: Floats, inertia: Floats, labels: Indices, costs: Floats
) -> Floats:
    a, new = np.empty(anchor.shape), np.empty(anchor.shape[1])
    for i in range(len(a)):
        for m in range(len(new)):
            new[m] = anchor[i, m] + slack[i, m] / inertia[i]
        _joint_step(new, labels[i], costs[i])
        for m in range(len(new)):
            a[i, m] = new[m]
    return a


@compiled
def joint_sweep(
    values: Floats,
    columns: Array | None,
    starts: Indices,
    order: Indices,
    inertia: Floats,
    labels: Indices,
    costs: Floats,
    a: Floats,
    w: Floats,
) -> None:
    """Give each row's multipliers in turn their best values, keeping wₘ = Σ aᵢₘxᵢ."""
    new = np.empty(len(w))
    for i in order:
        for m in range(len(w)):
            score = _row_dot(values, columns, starts[i], starts[i + 1], w[m])
            new[m] = a[i, m] - (score + (m != labels[i])) / inertia[i]
        _joint_step(new, labels[i], costs[i])
        for m in range(len(w)):
            if new[m] != a[i, m]:
                _row_add(values, columns, starts[i], starts[i + 1], new[m] - a[i, m], w[m])
                a[i, m] = new[m]


@compiled
def add_half_gram(
    values: Floats, columns: Array, starts: Indices, factors: Floats, half: Floats
) -> None:
    """Add Σ factorᵢ·xᵢxᵢᵀ, with each pair of columns on one side of the diagonal only."""
    for i in range(len(factors)):
        for entry in range(starts[i], starts[i + 1]):
            factor = factors[i] * values[entry]
            _row_add(values, columns, entry, starts[i + 1], factor, half[columns[entry]])


@compiled
def lasso_sweeps(hessian: Floats, gradient: Floats, w: Floats, sweeps: int) -> None:
    """Coordinate descent on a quadratic plus ‖w‖₁, keeping the quadratic's gradient up to date."""
    for _ in range(sweeps):
        for j in range(len(w)):
            pull = hessian[j, j] * w[j] - gradient[j]
            new = (max(pull - 1.0, 0.0) + min(pull + 1.0, 0.0)) / hessian[j, j]
            change = new - w[j]
            if change != 0.0:
                w[j] = new
                for k in range(len(w)):
                    gradient[k] += change * hessian[j, k]
