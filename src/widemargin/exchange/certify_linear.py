"""The certificate of any fitted LinearSVC or LinearSVR, from its public attributes."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators import inputs
from widemargin.exchange.ending import ending
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.solvers.certificate import Certificate, combine
from widemargin.solvers.linear.solve import certify_weights
from widemargin.training.linear import Classification, Problems, Regression


def certify_linear(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Certificate:
    """Return the certificate of `coef_` and `intercept_`. This can take as long as a fit."""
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
    w, tol, status = problems.weights_of(coef, model.intercept_), float(model.tol), ending(model)

    def certify_one(index: int) -> Certificate:
        return certify_weights(problems.problem(index), w[index], tol, status)

    return combine(problems.map(certify_one))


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
