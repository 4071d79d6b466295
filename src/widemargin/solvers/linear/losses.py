"""The two kinds of loss, each with its multipliers a.

A loss sees the model only through its *slack*: what the scores f = Xw lack, so that moving the
scores by z turns `slack` into `slack − z`.
"""

from functools import cache

import numpy as np
from scipy import linalg, sparse

from widemargin.kernels.rows import Rows
from widemargin.runtime.arrays import Array, Floats, Indices, Matrix
from widemargin.solvers.linear import loops


class IntervalLoss:
    """Σ cᵢ·(the distance from fᵢ to the interval [lowᵢ, highᵢ]), or that distance squared.

    The interval is [1, ∞) or (−∞, −1] for a classifier, and yᵢ ± ε for a regressor. The dual term
    is min(aᵢ·lowᵢ, aᵢ·highᵢ), with |aᵢ| ≤ cᵢ for the distance, or less aᵢ²/4cᵢ for its square.
    """

    #: The shape of one row's scores.
    shape: tuple[int, ...] = ()

    def __init__(self, low: Floats, high: Floats, costs: Floats, squared: bool) -> None:
        self.ends = np.stack([low, high])
        self.costs = costs
        self.squared = squared
        self.ridge = 0.5 / costs if squared else np.zeros(len(costs))
        self.bound = np.full(len(costs), np.inf) if squared else costs

    def slack(self, scores: Floats) -> Floats:
        return self.ends - scores

    def terms(self, slack: Floats, a: Floats) -> tuple[float, float]:
        """Return the loss, and its part of the gap, which is 0 only if −a is a subgradient."""
        excess = np.maximum(slack[0], 0.0) + np.minimum(slack[1], 0.0)
        to_end = np.where(a > 0, slack[0], np.where(a < 0, slack[1], 0.0))
        if self.squared:
            loss = self.costs * excess**2
            gap = self.costs * (excess - self.ridge * a) ** 2 + a * (excess - to_end)
        else:
            loss = self.costs * np.abs(excess)
            gap = loss - a * to_end
        return float(loss.sum()), float(gap.sum())

    def prox(self, centre: Floats, slack: Floats, rho: Floats) -> Floats:
        """Return the multipliers that maximise the dual terms less ½·rho·‖a − centre‖²."""
        return loops.interval_proxes(centre, slack, rho, self.ridge, self.bound)

    def sweep(self, rows: Rows, order: Indices, rho: Floats, a: Floats, w: Floats) -> None:
        loops.interval_sweep(rows, order, rho, self.ends, self.ridge, self.bound, a, w)

    def free(self, a: Floats) -> Array:
        """Return a mask of the rows whose multipliers are not at a bound."""
        return np.asarray((a != 0) & (np.abs(a) < self.bound))

    def hessian(self, X: Matrix, a: Floats, rho: Floats) -> tuple[Matrix, Floats]:
        """Return B and s such that Bᵀ·diag(s)·B is the Hessian in w of the smoothed loss."""
        rows = np.flatnonzero(self.free(a))
        return X[rows], 1 / (rho[rows] + self.ridge[rows])


class CrammerSingerLoss:
    """Crammer and Singer's loss: Σ cᵢ·(maxₘ(fᵢₘ + [m ≠ yᵢ]) − fᵢ at yᵢ), for a score fᵢₘ per class.

    A row's multipliers sum to 0, and are at most cᵢ for its class and at most 0 for the others.
    The dual term is the multiplier of its class. The methods are those of `IntervalLoss`.
    """

    squared = False

    def __init__(self, labels: Indices, n_classes: int, costs: Floats) -> None:
        self.labels = labels
        self.costs = costs
        self.shape: tuple[int, ...] = (n_classes,)
        self.own = labels[:, None] == np.arange(n_classes)
        self.bound = self.own * costs[:, None]

    def slack(self, scores: Floats) -> Floats:
        demands = scores + ~self.own
        return np.asarray(demands.max(axis=1, keepdims=True) - demands)

    def terms(self, slack: Floats, a: Floats) -> tuple[float, float]:
        return float(self.costs @ slack[self.own]), float(np.vdot(self.bound - a, slack))

    def prox(self, centre: Floats, slack: Floats, rho: Floats) -> Floats:
        return loops.simplex_proxes(centre, slack, rho, self.labels, self.costs)

    def sweep(self, rows: Rows, order: Indices, rho: Floats, a: Floats, w: Floats) -> None:
        loops.simplex_sweep(rows, order, rho, self.labels, self.costs, a, w)

    def free(self, a: Floats) -> Array:
        return np.asarray((a < self.bound).sum(axis=1) > 1)

    def hessian(self, X: Matrix, a: Floats, rho: Floats) -> tuple[Matrix, Floats]:
        """A row's uncapped multipliers keep their sum, so B holds (contrast of classes) ⊗ xᵢ."""
        uncapped = a < self.bound
        counts = uncapped.sum(axis=1)
        width = X.shape[1]
        shape = (0, a.shape[1] * width)
        blocks, factors = [sparse.csr_array(shape)], [np.zeros(0)]
        for count in np.unique(counts[counts > 1]):
            rows = np.flatnonzero(counts == count)
            contrasts = sparse.kron(sparse.eye_array(len(rows)), _contrasts(count), format="csr")
            contrasts.eliminate_zeros()
            positions, classes = (part[contrasts.indices] for part in np.nonzero(uncapped[rows]))
            pieces = sparse.csr_array(X[rows])[positions]
            lengths = np.diff(pieces.indptr)
            values = pieces.data * np.repeat(contrasts.data, lengths)
            columns = pieces.indices + np.repeat(classes * width, lengths)
            arrays = (values, columns, pieces.indptr[contrasts.indptr])
            blocks.append(sparse.csr_array(arrays, shape=(contrasts.shape[0], shape[1])))
            factors.append(np.repeat(1 / rho[rows], count - 1))
        return sparse.vstack(blocks, format="csr"), np.concatenate(factors)


@cache
def _contrasts(size: int) -> Floats:
    """Return an orthonormal basis of the vectors that sum to 0. Halving keeps it sparse."""
    if size == 1:
        return np.zeros((0, 1))
    left, right = size // 2, size - size // 2
    first = np.repeat([right, -left], [left, right]) / np.sqrt(left * right * size)
    return np.vstack([first, linalg.block_diag(_contrasts(left), _contrasts(right))])


Loss = IntervalLoss | CrammerSingerLoss
