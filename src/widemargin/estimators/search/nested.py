"""Nested cross-validation: a fitted search, made again on the training rows of an outer fold."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from widemargin.estimators.held_out import make_folds
from widemargin.estimators.search.base import AXES, Search
from widemargin.estimators.search.folds import checked_features
from widemargin.estimators.search.grid import is_list
from widemargin.estimators.wrappers import unwrap
from widemargin.kernels.kinds import kind_of
from widemargin.runtime.arrays import Array, Floats
from widemargin.training.folds import Fold, Grouping


def choosing_search(model: Any) -> Search | None:
    """Return the fitted search in a model, if it had a choice. Its own best score then flatters."""
    searches = (wrapper for wrapper in unwrap(model).wrappers if isinstance(wrapper, Search))
    return next((search for search in searches if len(search.cv_results_["params"]) > 1), None)


def inner_choice(
    search: Search,
    fit: Callable[[Search], Any],
    X: Any,
    y: Array,
    grouping: Grouping | None,
    weights: Floats | None = None,
) -> dict[str, Any]:
    """Return `best_params_` of a copy of the search, which `fit` fits on these rows alone."""
    template = search._estimator()
    X, kind = checked_features(template, unwrap(search).transform(X)), kind_of(template.kernel)
    told = max(search.n_splits_, 2), is_classifier(search), grouping
    copy = clone(search).set_params(cv=make_folds(X, y, *told, weights=weights, kind=kind))
    with warnings.catch_warnings(action="ignore"):  # The search of all rows has given its own.
        with suppress(ValueError):
            return dict(fit(copy.set_params(verbose=False)).best_params_)
        # The rows are too few for folds, or for the scorer, so each axis gets its middle value.
        axes = {name: values for name, values in copy.get_params().items() if name in AXES}
        middles = {n: [sorted(v)[len(v) // 2]] if is_list(v) else 1 for n, v in axes.items()}
        everything = Fold(np.arange(len(y)), np.arange(len(y)))
        return dict(fit(copy.set_params(cv=[everything], scoring=None, **middles)).best_params_)
