"""Copies of a row are solved as one row of their total weight, and then share its multiplier.

That is exact: copies have the same gradient, so any share of it within their bounds is optimal.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widemargin.kernels.rows import random_projection
from widemargin.runtime.arrays import Array, Floats, Indices, Matrix
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.pair_steps import SNAP
from widemargin.training.tasks import Targets

#: With fewer rows, or a smaller share of copies, the search would cost more than it saves.
_MANY_ROWS, _ENOUGH_COPIES = 4096, 0.03


class Copies(NamedTuple):
    """Sets of rows that have the same features, target and weight."""

    #: The targets with each set's whole weight on its first row.
    merged: Targets
    #: Each row that has a weight, its set's first row, and its place in the set.
    rows: Indices
    firsts: Indices
    ranks: Indices

    def share_out(self, machine: Machine, targets: Targets, coefficients: Floats) -> None:
        """Fill each set's rows to their bounds in turn, which gives the fewest support vectors.

        `coefficients` has a line for each opposing class, as in `Solutions`.
        """
        labels = targets.y if machine.classifies else np.zeros(len(targets.y), np.intp)
        bounds, merged_bounds = targets.bounds, self.merged.bounds
        for line in coefficients:
            used = line[self.firsts] != 0
            rows, firsts = self.rows[used], self.firsts[used]
            if machine.uses("C"):
                limits = machine.price(line[firsts])
            else:  # The fullest row of its class is at or within the bound.
                fullest = np.zeros(labels.max() + 1)
                np.maximum.at(fullest, labels[firsts], np.abs(line[firsts]) / merged_bounds[firsts])
                limits = fullest[labels[rows]]
            full = np.copysign(limits * bounds[rows], line[firsts])
            filled = line[firsts] / full
            filled = np.where(abs(filled - filled.round()) < SNAP * filled, filled.round(), filled)
            line[rows] = full * np.clip(filled - self.ranks[used], 0, 1)


def find_copies(X: Matrix, targets: Targets, folds: Indices | None = None) -> Copies | None:
    """The copies among these rows, or None if too few. Rows of different `folds` stay apart."""
    rows = np.flatnonzero(targets.weights)
    if len(rows) < _MANY_ROWS:
        return None
    keys = random_projection(X)[rows]
    if np.count_nonzero(np.diff(np.sort(keys)) == 0) < _ENOUGH_COPIES * len(rows):
        return None
    # The sine mixes the target and the weight into the key, at the key's own scale. Rows that
    # differ may still share one, and come between two copies. That only splits their set.
    folds = np.zeros(len(targets.y), np.intp) if folds is None else folds
    keys += keys.std() * np.sin(targets.y[rows] + np.sqrt(targets.weights[rows]) + folds[rows] / 8)
    order = np.argsort(keys)
    rows, keys = rows[order], keys[order]
    is_copy = np.append(False, (keys[1:] == keys[:-1]) & (np.diff(folds[rows]) == 0))
    places = np.flatnonzero(is_copy)
    is_copy[places] = _are_equal(X, targets, rows[places], rows[places - 1])

    starts = np.flatnonzero(~is_copy)
    counts = np.diff(starts, append=len(rows))
    weights = np.zeros_like(targets.weights)
    weights[rows[starts]] = counts * targets.weights[rows[starts]]
    ranks = np.arange(len(rows)) - starts.repeat(counts)
    return Copies(replace(targets, weights=weights), rows, rows[starts].repeat(counts), ranks)


def _are_equal(X: Matrix, targets: Targets, rows: Indices, others: Indices) -> Array:
    y, weights = targets.y, targets.weights
    equal: Array = (y[rows] == y[others]) & (weights[rows] == weights[others])
    for part in np.array_split(np.arange(len(rows)), 1 + len(rows) // _MANY_ROWS):
        differs = _take(X, rows[part]) != _take(X, others[part])
        equal[part[differs.nonzero()[0]]] = False
    return equal


def _take(X: Matrix, rows: Indices) -> Matrix:
    """`take` is several times as fast as indexing, but would first copy all of a strided array."""
    return X.take(rows, axis=0) if isinstance(X, np.ndarray) and X.flags.c_contiguous else X[rows]
