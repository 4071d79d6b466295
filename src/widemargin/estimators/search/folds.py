"""The folds of a search, each with the rows as its own fits see them."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from widemargin.estimators.kernel.inputs import training_rows
from widemargin.kernels.kernel import row_count
from widemargin.kernels.kinds import kind_of
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.training.folds import Fold, Grouping, calibration_of
from widemargin.training.search import Rows, Split
from widemargin.training.tasks import Targets


class Examples(NamedTuple):
    """What is known of every row, besides its features."""

    y: Array
    weights: Floats
    grouping: Grouping | None
    targets: Targets


class Preprocessing(NamedTuple):
    """Raw rows, and the transformer of which each fold fits a clone."""

    X: Any
    transformer: Any

    def fitted_on(self, rows: Indices, y: Array) -> tuple[Any, Any]:
        """Return the clone and its features of these rows, as a `Pipeline` would fit them."""
        fitted, X = clone(self.transformer), self.take(rows)
        if hasattr(fitted, "fit_transform"):
            features = fitted.fit_transform(X, y[rows])
        else:
            features = fitted.fit(X, y[rows]).transform(X)
        if row_count(features) != len(rows):
            raise ValueError(f"The transformer made {row_count(features)} rows of {len(rows)}.")
        return fitted, features

    def take(self, rows: Indices) -> Any:
        return _safe_indexing(self.X.tocsr() if sparse.issparse(self.X) else self.X, rows)


class SearchFold(NamedTuple):
    rows: Rows
    split: Split
    #: Of `rows`. Only the training rows have weight, and their classes are numbered from 0.
    targets: Targets
    #: The numbers of its held-out rows among all.
    test: Indices
    #: Unfitted, but knowing the fold's classes and number of features.
    estimator: Any


def search_folds(
    template: Any,
    X: Any,
    examples: Examples,
    folds: list[Fold],
    preprocessing: Preprocessing | None,
    probability_seed: int | None,
) -> list[SearchFold]:
    """Without preprocessing, the folds share X, and so their kernel values."""
    y, weights, _, targets = examples
    shared, found = Rows(X, replace(targets, carried=weights > 0)), []
    for train, test in folds:
        if not len(train := train[weights[train] > 0]):
            raise ValueError("A fold has no training row of positive weight.")
        if not len(test := test[weights[test] > 0]):
            continue
        estimator, rows, numbers, held_out = copy.copy(template), shared, np.arange(len(y)), test
        if preprocessing:
            fitted, known = preprocessing.fitted_on(train, y)
            features = stacked(known, fitted.transform(preprocessing.take(test)))
            numbers = np.append(train, test)
            own = replace(targets, y=targets.y[numbers], weights=targets.weights[numbers])
            carried = np.ones(len(numbers), bool)
            rows = Rows(checked_features(estimator, features), replace(own, carried=carried))
            train, held_out = np.arange(len(train)), np.arange(len(train), len(numbers))
        # A row that a splitter repeats counts that many times.
        counts = np.bincount(train, minlength=len(numbers))
        own, inner = estimator._targets(y[numbers], weights[numbers] * counts), None
        if probability_seed is not None:
            grouping = examples.grouping and examples.grouping.take(numbers)
            inner = calibration_of(
                rows.X, own, probability_seed, kind_of(template.kernel), grouping
            )
        classes = np.isin(getattr(template, "classes_", [0]), getattr(estimator, "classes_", [0]))
        split = Split(own.bounds, classes, held_out, inner)
        found.append(SearchFold(rows, split, own, test, estimator))
    if not found:
        raise ValueError(
            f"cv can hold out no rows: n_samples={len(y)} is too few, or their groups."
        )
    return found


def checked_features(estimator: Any, X: Any) -> Any:
    """The estimator forgets the columns' names, since scorers get the checked rows."""
    X = training_rows(estimator, X)
    vars(estimator).pop("feature_names_in_", None)
    return X


def stacked(*parts: Any) -> Any:
    if any(map(sparse.issparse, parts)):
        return sparse.vstack(parts, "csr")
    if isinstance(parts[0], pd.DataFrame):
        return pd.concat(parts)
    return [*parts[0], *parts[1]] if isinstance(parts[0], list) else np.concatenate(parts)
