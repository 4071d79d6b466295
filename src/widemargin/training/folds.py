"""Problems on the same rows that differ only in their bounds: folds, and values of C.

A fold pins its held-out rows at zero. They cannot then affect the solution, yet its final check
yields their decision values, and the next fold can start where this one ended.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from widemargin.cluster.collections import is_dask, map_rows
from widemargin.kernels.kernel import row_count
from widemargin.kernels.kinds import Kind
from widemargin.kernels.rows import random_projection
from widemargin.runtime.arrays import Floats, Indices
from widemargin.training.tasks import Targets

N_FOLDS = 5


class InnerFolds(NamedTuple):
    """The folds whose held-out values calibrate a fit's probabilities."""

    #: Each row's fold, or −1 if it has no weight.
    numbers: Indices
    #: How many observations each row counts as.
    counts: Floats


class Variants(NamedTuple):
    """Each starts from its variables' last values in those before it, times its growth."""

    #: For each variant, what multiplies each row's bounds.
    bounds: Floats
    growth: Floats
    #: If there are any, each variant that is a model is followed by its inner folds.
    inner: Sequence[InnerFolds] = ()

    @property
    def stride(self) -> int:
        """The distance from one model to the next."""
        return 1 + N_FOLDS * bool(self.inner)

    def calibrated(self, inner: Sequence[InnerFolds]) -> "Variants":
        """These variants, each followed by its own of these folds."""
        numbers = np.array([folds.numbers for folds in inner])
        bounds = self.bounds[:, None] * (numbers[:, None] != np.arange(-1, N_FOLDS)[:, None])
        growth = np.ones(bounds.shape[:2])
        growth[:, 0] = self.growth
        return Variants(bounds.reshape(growth.size, -1), growth.ravel(), inner)


def fold_keys(X: Any, seed: int, kind: Kind) -> Floats:
    """A number for each row, by which it is dealt into a fold."""
    if not kind.has_features:
        return np.random.default_rng(seed).random(row_count(X))
    project = partial(random_projection, seed=seed)  # Copies of a row then share a fold.
    return np.asarray(map_rows(X, project) if is_dask(X) else project(X))


def inner_folds(keys: Floats, targets: Targets) -> InnerFolds:
    """Deal each class round the folds in the order of its keys. Equal keys stay together.

    A typical row, with its copies, counts as one observation. So the weights' unit does not matter.
    """
    rows = np.flatnonzero(targets.weights)
    rows = rows[np.lexsort((keys[rows], targets.y[rows]))]
    labels, keys = targets.y[rows], keys[rows]
    is_first = np.append(True, labels[1:] != labels[:-1])
    distinct = np.cumsum(is_first | np.append(True, keys[1:] != keys[:-1])) - 1
    numbers = np.full(len(targets.y), -1)
    numbers[rows] = (distinct - np.maximum.accumulate(distinct * is_first)) % N_FOLDS
    weights = targets.weights / targets.weights.max()
    return InnerFolds(numbers, weights / np.median(np.bincount(distinct, weights[rows])))
