"""The certificate of any fitted LinearSVC or LinearSVR, from its public attributes."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators import inputs
from widemargin.estimators.linear.problems import Classification, Problems, Regression
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.solvers.certificate import Certificate, Status, combine
from widemargin.solvers.linear.solve import judge


def certify_linear(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Certificate:
    """Judge `coef_` and `intercept_` on the training data. This can take as long as a fit."""
    check_is_fitted(model)
    X = inputs.checked_rows(model, X, fitting=False)
    weights = inputs.checked_weights(sample_weight, X.shape[0])
    coef = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
    coef = np.atleast_2d(np.asarray(coef, dtype=np.float64))
    if not model.fit_intercept and np.any(model.intercept_):
        raise ValueError("The model has fit_intercept=False, but its intercept_ is not 0.")
    used = np.flatnonzero(coef.any(axis=0))
    problems: Problems
    if hasattr(model, "classes_"):
        if len(coef) != (1 if len(model.classes_) == 2 else len(model.classes_)):
            raise ValueError(f"coef_ has {len(coef)} rows, for {len(model.classes_)} classes.")
        problems = _classification(model, X, y, weights, used)
    else:
        problems = Regression(model, X, inputs.checked_targets(model, y, X.shape[0]), weights, used)
    given, ending = problems.weights(coef, model.intercept_), _ending(model)
    return combine(problems.map(lambda i: judge(problems.problem(i), given[i], model.tol, ending)))


def _classification(model: Any, X: Matrix, y: Any, weights: Floats, used: Indices) -> Problems:
    classes, labels = inputs.checked_labels(model, y, X.shape[0])
    factors = inputs.class_weights(model.class_weight, classes, labels, weights)
    weighed = classes[np.bincount(labels, weights) * factors > 0]
    known = np.isin(classes, model.classes_)
    if known.sum() != len(model.classes_) or not np.isin(weighed, model.classes_).all():
        raise ValueError(
            f"y has the classes {weighed.tolist()}, but the model was fitted on "
            f"{np.asarray(model.classes_).tolist()}. Pass the training data."
        )
    # scikit-learn keeps a class whose class_weight is 0, and a cost must be above 0.
    factors = np.maximum(factors[known], 1e-100)
    positions = (np.cumsum(known) - 1)[labels]
    return Classification(model, X, positions, weights * known[labels], factors, used)


def _ending(model: Any) -> Status:
    """Why the model is not optimal, if it proves not to be."""
    own: Certificate | None = getattr(model, "certificate_", None)
    if own is not None and own.status != "optimal":
        return own.status
    return "iteration_limit" if getattr(model, "n_iter_", -1) >= model.max_iter else "stalled"
