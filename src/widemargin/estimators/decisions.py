"""What held-out rows say of a decision: the best threshold, and intervals for a regression."""

import math
import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names

from widemargin.runtime.arrays import Array, Floats
from widemargin.training.folds import N_FOLDS

#: The most thresholds that are tried.
_CANDIDATES = 100


class _Decided(ClassifierMixin, BaseEstimator):
    """Hands decisions that are already made to a scorer."""

    classes_ = np.array([0, 1])

    def predict(self, decisions: Array) -> Array:
        return decisions


def label_scorer(name: str) -> Any:
    """Return scikit-learn's scorer of this name, if it judges labels, as a threshold needs."""
    scorer = get_scorer(name) if name in get_scorer_names() else None
    if scorer is None or scorer._response_method != "predict" or name.endswith("_samples"):
        raise ValueError(
            f"{name!r} is no number, and no scorer of labels. Try f1, balanced_accuracy or "
            "matthews_corrcoef."
        )
    return scorer


def best_threshold(scores: Floats, is_positive: Array, scorer: Any) -> float:
    """Return the threshold on `scores` that the scorer rates best, midway between two of them."""
    if is_positive.all() or not is_positive.any():
        raise ValueError("A threshold needs held-out rows of both classes.")
    # The best threshold lies just below the score of a positive row.
    shares, values = np.linspace(0, 1, _CANDIDATES), np.unique(scores)
    tops = np.unique(np.quantile(scores[is_positive], shares, method="nearest"))
    candidates = (tops + values[np.maximum(values.searchsorted(tops) - 1, 0)]) / 2
    truth, decided = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])

    def merit(threshold: float) -> float:
        counts = np.bincount(2 * is_positive + (scores >= threshold), minlength=4)
        rows = np.repeat(np.arange(4), counts)
        return float(np.nan_to_num(scorer(_Decided(), decided[rows], truth[rows]), nan=-np.inf))

    with warnings.catch_warnings(action="ignore"):  # Some scores are undefined at the extremes.
        return float(max(candidates, key=merit))


def held_out_decisions(scores: Floats, is_positive: Array, scorer: Any) -> Array:
    """Decide each row by a threshold that other rows chose, so that its score does not flatter."""
    parts = np.argsort(is_positive, kind="stable").argsort() % N_FOLDS
    decisions = np.empty(len(scores), bool)
    for own in (parts == part for part in range(N_FOLDS)):
        decisions[own] = scores[own] >= best_threshold(scores[~own], is_positive[~own], scorer)
    return decisions


def interval_offsets(errors: Floats, coverage: float) -> tuple[float, float]:
    """Return what to add to a prediction for the ends of its conformal interval.

    A new error is as likely to take any rank among n sorted held-out errors. So it lies below the
    k-th with probability k/(n + 1), and as often above the k-th from the end.
    """
    rank = math.floor((len(errors) + 1) * (1 - coverage) / 2 + 1e-9)
    if rank < 1:
        least = math.ceil(2 / (1 - coverage) - 1.001)
        raise ValueError(
            f"An interval of {coverage:g} needs the errors of {least} "
            f"held-out rows, and the model has {len(errors)}. Train on more rows, or ask for less."
        )
    return float(errors[rank - 1]), float(errors[-rank])
