"""Defaults that suit a table's target, and a score from rows that the model has not seen."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.model_selection import PredefinedSplit, cross_validate
from tqdm import tqdm

from widemargin.runtime.arrays import Array, Floats, Indices, Matrix

#: Past this many rows, one held-out fifth is a precise enough test.
_MANY_ROWS = 10_000


class Validation(NamedTuple):
    folds: int
    #: The rows that were predicted: all of them, or only the first fold.
    rows: int
    scores: dict[str, float]
    machines: list[Any]


def regression_defaults(y: Floats) -> dict[str, float]:
    """Return C, epsilon and tol as multiples of the target's spread, since they are in its units.

    That is the same as fitting a standardised target, but leaves nothing to undo afterwards.
    """
    spread = float(np.std(y)) or 1.0
    multiples = {"C": 3.0, "epsilon": 0.1, "tol": 1e-3}
    return {name: float(f"{multiple * spread:.2g}") for name, multiple in multiples.items()}


def deal_folds(y: Array, count: int, classifies: bool) -> list[tuple[Indices, Indices]]:
    """Return each fold's training and test rows, or no folds if one could not be trained on."""
    order = np.random.default_rng(0).permutation(len(y))
    if classifies:  # Each class is dealt round the folds in turn, however few rows it has.
        order = order[np.argsort(y[order], kind="stable")]
    folds = list(PredefinedSplit(np.argsort(order) % count).split())
    return folds if all(len(set(y[train].tolist())) > classifies for train, _ in folds) else []


def validate(model: Any, X: Matrix, y: Array, count: int | None) -> Validation | None:
    """Cross-validate a Pipeline. Return None if too few rows would be left to train on."""
    if not (folds := deal_folds(y, count or 5, is_classifier(model))):
        return None
    used = folds[:1] if count is None and len(y) > _MANY_ROWS else folds
    with tqdm(used, "Scoring", unit="fold", leave=False, disable=None) as bar:
        options = {"scoring": lambda *_: bar.update() or 0, "error_score": "raise"}
        fits = cross_validate(model, X, y, cv=used, return_estimator=True, **options)["estimator"]
    machines, tests = [fit[-1] for fit in fits], [test for _, test in used]
    predicted = np.concatenate([m.predict(X[t]) for m, t in zip(machines, tests, strict=True)])
    scores = _scores(y[np.concatenate(tests)], predicted, is_classifier(model))
    return Validation(len(folds), len(predicted), scores, machines)


def _scores(truth: Array, predicted: Array, classifies: bool) -> dict[str, float]:
    if not classifies:
        error = metrics.mean_absolute_error(truth, predicted)
        return {"r2": metrics.r2_score(truth, predicted), "mean_absolute_error": error}
    return {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "largest_class_share": np.unique(truth, return_counts=True)[1].max() / len(truth),
    }
