"""Folds, and the evaluation of a model on rows that it was not fitted on."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import model_selection as selection

from widemargin.estimators.evaluation import Evaluation, evaluate
from widemargin.runtime.arrays import Array, Indices
from widemargin.tables.table import TableWarning

#: A fold's training rows and its held-out rows.
Fold = tuple[Indices, Indices]
#: Past this many rows, one held-out fifth is a precise enough test.
MANY_ROWS = 10_000


def make_folds(
    y: Array, count: int, classifies: bool, groups: Array | None = None, times: Array | None = None
) -> list[Fold]:
    """Return up to `count` folds, or none if there are too few rows to train on each.

    Rows are shuffled, and classes keep their shares. A group is never split. With `times`, each
    fold is tested on a period and trained on all that came before.
    """
    labels = np.unique(y, return_inverse=True)[1] if classifies else np.zeros(len(y), np.intp)
    if times is not None:
        return _folds_in_time(labels, count, classifies, times)
    count = min(count, np.bincount(labels).max(), len(y) if groups is None else len(set(groups)))
    if count < 2:
        return []
    if groups is not None:
        splitter = (selection.StratifiedGroupKFold if classifies else selection.GroupKFold)(count)
    else:
        kind = selection.StratifiedKFold if classifies else selection.KFold
        splitter = kind(count, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # A rare class need not be in every fold.
        folds = [fold for fold in splitter.split(labels, labels, groups) if len(fold[1])]
    return folds if all(len(set(labels[train])) > classifies for train, _ in folds) else []


def _folds_in_time(labels: Indices, count: int, classifies: bool, times: Array) -> list[Fold]:
    """Rows of one time stay together. A fold whose past has only one class is left out."""
    moments, order = np.unique(times, return_inverse=True)
    if len(moments) < 3:
        return []
    periods = selection.TimeSeriesSplit(min(count, len(moments) - 1)).split(moments)
    folds = [[np.flatnonzero(np.isin(order, part)) for part in parts] for parts in periods]
    return [(train, test) for train, test in folds if len(set(labels[train])) > classifies]


def cross_evaluate(
    model: Any,
    X: Any,
    y: Any,
    folds: list[Fold],
    on_fit: Callable[[Any], object] = lambda _: None,
    **params: Any,
) -> Evaluation:
    """Return one evaluation of all the held-out rows, each predicted by a copy of `model`.

    `on_fit` is called with each fitted copy. `params` go to `fit`.
    """
    parts: list[Evaluation] = []

    def scorer(fitted: Any, X: Any, y: Any) -> float:
        parts.append(evaluate(fitted, X, y))
        on_fit(fitted)
        return 0.0

    # What a table's columns call for has been said of the whole table.
    with warnings.catch_warnings(action="ignore", category=TableWarning):
        selection.cross_validate(
            model, X, y, cv=folds, scoring=scorer, n_jobs=1, error_score="raise", params=params
        )
    classes = sorted({label for part in parts for label in part.classes})

    def joined(name: str, needs_same_classes: bool = False) -> Any:
        values = [getattr(part, name) for part in parts]
        if needs_same_classes and (values[0] is None or any(p.classes != classes for p in parts)):
            return None
        return np.concatenate(values)

    return Evaluation(
        joined("truth"),
        joined("predicted"),
        classes,
        joined("decision", needs_same_classes=True),
        joined("probabilities", needs_same_classes=True),
        np.concatenate([test for _, test in folds]),
        parts[0].is_balanced,
    )
