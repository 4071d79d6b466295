"""The folds of scores, searches, probabilities and thresholds.

A held-out row must be as new to its fold's model as a later row will be to the whole model. So the
copies of a row stay together, as do the rows of a group, and in time a fold trains on the past.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin.cluster.collections import is_dask, map_rows
from widemargin.kernels.kernel import row_count
from widemargin.kernels.kinds import Kind
from widemargin.kernels.rows import random_projection
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.training.coincidence import equal_by_chance
from widemargin.training.tasks import Targets

N_FOLDS = 5


class Fold(NamedTuple):
    train: Indices
    test: Indices


@dataclass(frozen=True, eq=False)
class Grouping:
    """What a user has said of the rows: the group of each, or its time."""

    #: Each row's group, or its rank in time, from 0.
    numbers: Indices
    in_time: bool = False
    #: The column that said so, if any.
    name: str | None = None

    @classmethod
    def of(cls, values: Any, in_time: bool = False, name: str | None = None) -> "Grouping | None":
        """Number these labels or times. None, or a `Grouping`, is returned as it is."""
        if values is None or isinstance(values, cls):
            return values
        values = np.ravel(values)
        values = values.astype(str) if values.dtype == object else values  # They may be mixed.
        return cls(_ranks(values), in_time, name)

    def take(self, rows: Indices) -> "Grouping":
        return replace(self, numbers=_ranks(self.numbers[rows]))


def grouping_to_plain(grouping: Grouping | None) -> dict[str, Any] | None:
    return vars(grouping) | {"numbers": grouping.numbers.astype(np.int32)} if grouping else None


def grouping_from_plain(plain: dict[str, Any] | None) -> Grouping | None:
    return Grouping.of(plain["numbers"], bool(plain["in_time"]), plain["name"]) if plain else None


class Calibration(NamedTuple):
    """The folds whose held-out values calibrate a fit's probabilities."""

    #: `N_FOLDS` of them. With few rows some hold none out, and in time none holds out the earliest.
    folds: list[Fold]
    #: How many observations each row counts as.
    counts: Floats

    @property
    def numbers(self) -> Indices:
        """The fold that holds out each row, or −1."""
        numbers = np.full(len(self.counts), -1)
        for number, fold in enumerate(self.folds):
            numbers[fold.test] = number
        return numbers


class Variants(NamedTuple):
    """Problems on the same rows that differ only in their bounds: folds, and values of C.

    A fold pins its held-out rows at zero, and its final check yields their decision values. Each
    variant starts from its variables' last values in those before it, times its growth.
    """

    #: For each variant, what multiplies each row's bounds.
    bounds: Floats
    growth: Floats
    #: If there are any, each variant that is a model is followed by its inner folds.
    inner: Sequence[Calibration] = ()

    @property
    def stride(self) -> int:
        """The distance from one model to the next."""
        return 1 + N_FOLDS * bool(self.inner)

    def calibrated(self, inner: Sequence[Calibration]) -> "Variants":
        """These variants, each followed by its own of these folds."""
        bounds = np.zeros((len(inner), 1 + N_FOLDS, self.bounds.shape[1]))
        bounds[:, 0] = self.bounds
        for model, calibration in enumerate(inner):
            for number, (train, _) in enumerate(calibration.folds):
                bounds[model, 1 + number, train] = self.bounds[model, train]
        growth = np.ones(bounds.shape[:2])
        growth[:, 0] = self.growth
        return Variants(bounds.reshape(growth.size, -1), growth.ravel(), inner)


def calibration_of(
    X: Any, targets: Targets, seed: int, kind: Kind, grouping: Grouping | None = None
) -> Calibration:
    """A typical row, with its copies, counts as one observation, whatever the weights' unit."""
    weights = targets.weights / targets.weights.max()
    copies = copies_among(X, targets.y, weights, kind, seed)
    folds = split(copies, targets.y, weights, N_FOLDS, grouping)
    folds += [Fold(np.flatnonzero(weights), np.empty(0, np.intp))] * (N_FOLDS - len(folds))
    totals = np.bincount(copies, weights)
    return Calibration(folds, weights / np.median(totals[totals > 0]))


def copies_among(
    X: Any, y: Array, weights: Floats, kind: Kind | None = None, seed: int = 0
) -> Indices:
    """Return a number for each row, which only its copies share, in an order that `seed` draws.

    That order depends on the rows' values alone, so that a weight acts as copies would.
    """
    rows, keys = np.flatnonzero(weights), _keys(X, kind, seed)
    sets = _ranks(keys[rows])
    sizes = np.bincount(sets)
    if len(sizes) < len(rows):
        is_matrix = isinstance(X, np.ndarray) or sparse.issparse(X)
        has_columns = is_matrix and (kind is None or kind.has_features)
        is_chance = equal_by_chance(X[rows] if has_columns else None, y[rows], sets)
        # Rows such as the empty texts may be more than a fold can hold.
        is_apart = is_chance | (sizes[sets] > max(len(rows) / N_FOLDS, 10))
        order = np.random.default_rng(seed).permutation(len(rows))
        sets = _ranks(sets * len(rows) + order * is_apart)
    numbers = np.zeros(len(weights), np.intp)
    numbers[rows] = sets
    return numbers


def _keys(X: Any, kind: Kind | None, seed: int) -> Array:
    """A random number for each row, which equal rows share."""
    project = partial(random_projection, seed=seed)
    if kind is None or kind.has_features:
        return np.asarray(map_rows(X, project) if is_dask(X) else project(X))
    if kind.is_precomputed:  # The kernel values of two copies may differ by rounding.
        keys = project(X)
        order = keys.argsort()
        is_new = np.diff(keys[order], prepend=-np.inf) > 1e-11 * np.abs(keys).max()
        return np.cumsum(is_new)[order.argsort()]
    seen: dict[Hashable, int] = {}
    rows = X.to_numpy() if hasattr(X, "iloc") else X
    firsts = [seen.setdefault(_content(rows[n], n), n) for n in range(row_count(X))]
    return np.random.default_rng(seed).random(len(firsts))[firsts]


def _content(row: Any, number: int) -> Hashable:
    """What makes two rows equal, of those that a callable kernel compares."""
    if sparse.issparse(row):
        return row.nonzero()[-1].tobytes(), row.data.tobytes()
    row = row.tolist() if isinstance(row, np.ndarray) else row
    try:
        return hash(tuple(row) if isinstance(row, list) else row), repr(row)
    except TypeError:
        return number


def split(
    copies: Indices, labels: Array, weights: Floats, count: int, grouping: Grouping | None = None
) -> list[Fold]:
    """Return up to `count` folds of the rows that have weight. `labels` number the classes."""
    rows = np.flatnonzero(weights)
    if grouping is not None and len(grouping.numbers) != len(weights):
        raise ValueError(f"There are {len(weights)} rows, but groups for {len(grouping.numbers)}.")
    if grouping is not None and grouping.in_time:
        periods = _periods(_ranks(grouping.numbers[rows]), count)
        return [Fold(rows[periods < n], rows[periods == n]) for n in range(1, periods.max() + 1)]
    units = _ranks(copies[rows])
    if grouping is not None:
        units = _joined(_ranks(grouping.numbers[rows]), units, count)
    numbers = _deal(units, labels[rows], weights[rows], count)
    return [Fold(rows[numbers != n], rows[numbers == n]) for n in range(numbers.max() + 1)]


def _periods(moments: Indices, count: int) -> Indices:
    """Cut time into up to `count` equal periods, after a first one that takes what is left over."""
    total = moments.max() + 1
    count = min(count, total - 1)
    return np.asarray(np.maximum(count - (total - 1 - moments) // (total // (count + 1)), 0))


def _joined(groups: Indices, copies: Indices, count: int) -> Indices:
    """Join the groups that share a copy, unless that chains a fold's worth of rows together."""
    from scipy.sparse.csgraph import connected_components

    size = len(groups)
    links = sparse.coo_array((np.ones(size), (groups, size + copies)), (2 * size, 2 * size))
    joined = _ranks(connected_components(links, directed=False)[1][groups])
    most = max(size / count, np.bincount(groups).max())
    return joined if np.bincount(joined).max() <= most else groups


def _deal(units: Indices, labels: Array, weights: Floats, count: int) -> Indices:
    """Deal the units round the folds, class by class and heaviest first. Return each row's fold."""
    totals = np.bincount(units, weights)
    mean_labels = np.bincount(units, labels * weights) / totals
    # Rounding must not decide the order of units that are alike.
    order = np.lexsort((-(totals / totals.max()).round(9), mean_labels.round(9)))
    return np.asarray(order.argsort()[units] % count)


def _ranks(values: Array) -> Indices:
    return np.unique(values, return_inverse=True)[1]
