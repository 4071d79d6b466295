"""Defaults that suit a table's target, and a score from rows that the model has not seen."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import r2_score

from widemargin.runtime.arrays import Array, Floats, Indices, Matrix

#: Past this many rows, one held-out fifth is a precise enough test.
_MANY_ROWS = 10_000


class Validation(NamedTuple):
    folds: int
    #: The rows that were predicted: all of them, or only the first fold.
    rows: int
    scores: dict[str, float]


def regression_defaults(y: Floats) -> dict[str, float]:
    """C, epsilon and tol are in the target's units, so each is a multiple of its spread.

    That is the same as fitting a standardised target, but leaves nothing to undo afterwards.
    """
    spread = float(np.std(y)) or 1.0
    multiples = {"C": 3.0, "epsilon": 0.1, "tol": 1e-3}
    return {name: float(f"{multiple * spread:.2g}") for name, multiple in multiples.items()}


def deal_folds(y: Array, count: int, classifies: bool) -> list[tuple[Indices, Indices]]:
    """Training and test rows of each fold. Rows are shuffled, and each class is dealt in turn."""
    order = np.random.default_rng(0).permutation(len(y))
    if classifies:
        order = order[np.argsort(y[order], kind="stable")]
    fold = np.argsort(order) % count
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def can_fit_each(folds: list[tuple[Indices, Indices]], y: Array, classifies: bool) -> bool:
    return all(len(set(y[train].tolist())) > classifies for train, _ in folds)


def validate(
    estimator: Any,
    X: Matrix,
    y: Array,
    count: int | None,
    progress: Callable[[list[Any]], Iterable[Any]] = iter,
    placed: Callable[[Matrix], Any] = lambda X: X,
) -> Validation | None:
    """Cross-validate a copy of `estimator`. None if too few rows would be left to train on."""
    classifies = is_classifier(estimator)
    folds = deal_folds(y, count or 5, classifies)
    if not can_fit_each(folds, y, classifies):
        return None
    used = folds[:1] if count is None and len(y) > _MANY_ROWS else folds
    predicted = np.concatenate(
        [
            clone(estimator).fit(placed(X[train]), y[train]).predict(X[test])
            for train, test in progress(used)
        ]
    )
    truth = y[np.concatenate([test for _, test in used])]
    return Validation(len(folds), len(truth), _scores(truth, predicted, classifies))


def _scores(truth: Array, predicted: Array, classifies: bool) -> dict[str, float]:
    if not classifies:
        error = float(np.abs(truth - predicted).mean())
        return {"r2": float(r2_score(truth, predicted)), "mean_absolute_error": error}
    _, labels, counts = np.unique(truth, return_inverse=True, return_counts=True)
    right = truth == predicted
    return {
        "accuracy": float(right.mean()),
        "balanced_accuracy": float((np.bincount(labels, right) / counts).mean()),
        "largest_class_share": float(counts.max() / len(truth)),
    }
