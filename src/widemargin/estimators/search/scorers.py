"""What a search must know of a scorer."""

import inspect
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from widemargin.estimators.evaluation import Evaluation
from widemargin.runtime.arrays import Array


def takes_weights(scorer: Any, scoring: Any) -> bool:
    """Whether the sample weights go to the scorer, as they would in `GridSearchCV`."""
    if scorer is None:
        return True
    # A scorer that is given by its name has no way to make a request.
    if get_config()["enable_metadata_routing"] and not isinstance(scoring, str):
        mapping = MethodMapping().add(caller="fit", callee="score")
        router = MetadataRouter("the search").add(scorer=scorer, method_mapping=mapping)
        return bool(router.route_params(caller="fit", params={"sample_weight": 1}).scorer.score)
    if "sample_weight" in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters:
        return True
    warnings.warn(
        f"The scoring {scoring} does not support sample_weight, so the fits are weighted and "
        "their scores are not.",
        stacklevel=5,
    )
    return False


def checked_scorer(estimator: Any, scoring: Any, y: Array) -> Any:
    """Return the scorer, or None for the estimator's own. Refuse one that cannot score this y."""
    if scoring is None:
        return None
    scorer = check_scoring(estimator, scoring)
    try:
        inspect.signature(scorer).bind(estimator, y, y)
    except TypeError:
        raise ValueError(f"scoring={scoring!r} must take an estimator, X and y.") from None
    methods = response_methods(scorer)
    if methods and not any(hasattr(estimator, method) for method in methods):
        remedy = "probability=True" if is_classifier(estimator) else "a classifier"
        raise ValueError(f"scoring={scoring!r} needs {remedy}.")
    if getattr(getattr(scorer, "_score_func", None), "__module__", "").startswith("sklearn."):
        try:
            with warnings.catch_warnings(action="ignore"):
                scorer(_Replay(estimator, _perfect(estimator, y)), y, y)
        except ValueError as error:
            raise ValueError(f"scoring={scoring!r} does not suit y. {error}") from error
    return scorer


def response_methods(scorer: Any) -> list[str]:
    """The methods of which a scorer calls one. There are none if it does not say."""
    return list(np.ravel(getattr(scorer, "_response_method", ())))


def score_of_evaluation(scoring: str, estimator: Any, evaluation: Evaluation) -> dict[str, float]:
    """Return a scorer's value on all held-out rows, by its name. Some need every class in them."""
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        model, truth = _Replay(estimator, evaluation), evaluation.truth
        return {scoring: float(get_scorer(scoring)(model, truth, truth))}
    return {}


def _perfect(estimator: Any, y: Array) -> Evaluation:
    classes = getattr(estimator, "classes_", np.empty(0))
    shares = (y[:, None] == classes) + 1.0
    shares /= len(classes) + 1
    decision = shares[:, 1] if len(classes) == 2 else shares
    return Evaluation(y, y, classes.tolist(), decision, shares, np.arange(len(y)))


class _Replay:
    """A model of the estimator's kind, which gives a scorer the answers in an evaluation."""

    def __init__(self, estimator: Any, evaluation: Evaluation) -> None:
        self.__sklearn_tags__ = estimator.__sklearn_tags__
        self.classes_, self._evaluation = np.array(evaluation.classes), evaluation

    def predict(self, X: Any) -> Array:
        return self._evaluation.predicted

    def predict_proba(self, X: Any) -> Array:
        return self._known(self._evaluation.probabilities)

    def decision_function(self, X: Any) -> Array:
        return self._known(self._evaluation.decision)

    def _known(self, values: Array | None) -> Array:
        if values is None:
            raise ValueError("The evaluation has no such values.")
        return values
