"""How good a fitted model is, when nothing but its training rows is at hand."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_outlier_detector
from sklearn.pipeline import make_pipeline

from widemargin.estimators.evaluation import Evaluation, evaluate
from widemargin.estimators.held_out import (
    MANY_ROWS,
    cross_evaluate,
    folds_of,
    grouping_of,
    method_of,
)
from widemargin.estimators.search.nested import choosing_search, inner_choice
from widemargin.estimators.table_model import TableModel
from widemargin.estimators.wrappers import unwrap
from widemargin.explain.diagnosis.diagnose import convergence
from widemargin.explain.fitted import Fitted
from widemargin.kernels.kernel import take_rows
from widemargin.runtime.arrays import Indices
from widemargin.training.folds import Fold

#: A model of more rows than this is not fitted again.
_MOST_REFITTED = 50_000
#: Above all, a copy must not resume the user's checkpoint, or write where a model file says.
_PLAIN = {"checkpoint": None, "verbose": False, "solver": "auto", "warm_start": False}


class Score(NamedTuple):
    evaluation: Evaluation
    #: Which rows it was measured on, in words.
    method: str
    is_held_out: bool = True


def score_of(model: Any, X: Any, fitted: Fitted) -> Score | None:
    """Return a held-out score if copies can stand for the model, and else the training score.

    A copy of a fit that did not converge would be another model, and might take any time.
    """
    if is_outlier_detector(fitted.estimator):
        return None
    kept = fitted.kept
    if len(kept) <= _MOST_REFITTED and not any(convergence(fitted)):
        with suppress(ValueError):  # A fold may not suit the parameters, as with a large nu.
            if folds := folds_of(model, fitted.X, fitted.y, fitted.targets.weights):
                return _held_out(model, X, fitted, folds[-1:] if len(kept) > MANY_ROWS else folds)
    return training_score(fitted)


def _held_out(model: Any, X: Any, fitted: Fitted, folds: list[Fold]) -> Score:
    """Copies learn their own preprocessing, except a table model's, which never sees y.

    A search chooses anew in each fold.
    """
    unwrapped, weights, grouping = unwrap(model), fitted.targets.weights, grouping_of(model)
    steps = unwrapped.steps
    while any(isinstance(step, TableModel) for step in steps):
        X = steps.pop(0).transform(X)
    machine = plain_copy(fitted.estimator)
    copy = make_pipeline(*steps, unwrapped.unfitted_around(machine))
    name = f"{copy.steps[-1][0]}__sample_weight"
    params: dict[str, Any] = {} if (weights == 1).all() else {name: weights}
    search = choosing_search(model)

    def choose(known: Any, rows: Indices) -> dict[str, Any]:
        assert search is not None
        y, own = np.ravel(fitted.y)[rows], grouping and grouping.take(rows)
        for step in steps[: len(steps) - len(unwrap(search).steps)]:
            known = clone(step).fit_transform(known, y)
        y, given = np.asarray(unwrapped.targets(y)), weights[rows] if params else None
        chosen = inner_choice(search, lambda s: s.fit(known, y, given, own), known, y, own, given)
        prefix = next(n for n, part in copy.get_params().items() if part is machine)
        return {f"{prefix}__{name}": value for name, value in chosen.items()}

    # The model's own fit has given any warning.
    with warnings.catch_warnings(action="ignore"), config_context(enable_metadata_routing=False):
        y = np.ravel(fitted.y)
        evaluation = cross_evaluate(copy, X, y, folds, choose=choose if search else None, **params)
    return Score(evaluation, method_of(folds, len(fitted.kept), grouping, bool(search)))


def training_score(fitted: Fitted) -> Score | None:
    if is_outlier_detector(fitted.estimator):
        return None
    rows = fitted.kept
    evaluation = evaluate(fitted.decider, take_rows(fitted.given, rows), np.ravel(fitted.y)[rows])
    return Score(replace(evaluation, rows=rows), "the training rows", is_held_out=False)


def plain_copy(estimator: Any) -> Any:
    """Return an unfitted copy that predicts as `estimator` would, and does no other work."""
    own = estimator.get_params()
    plain = {name: value for name, value in _PLAIN.items() if name in own}
    if own.get("probability") is True and not own.get("predict_by_probability"):
        plain["probability"] = False
    return clone(estimator).set_params(**plain)
