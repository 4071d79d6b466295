"""What `load` asks of an estimator, beyond the checks that every stored state gets."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from widemargin.estimators.base import STATE_VERSION
from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.estimators.kernel.stored import are_floats, require
from widemargin.estimators.parameters import check_parameters
from widemargin.estimators.wrappers import unwrap
from widemargin.exchange.preprocessing import SCALERS, Affine, operations_of
from widemargin.exchange.scikit_learn import internals
from widemargin.models.model import KernelModel, model_to_plain
from widemargin.solvers.certificate import Certificate

_CONTAINERS = "default", "pandas", "polars"


def with_kernel_model(estimator: Any, model: KernelModel) -> Any:
    """Give an estimator a model that was fitted elsewhere, and so has no certificate."""
    attributes = {**vars(estimator), "_model": model_to_plain(model), "certificate_": None}
    estimator.__setstate__({"version": STATE_VERSION, "attributes": attributes})
    return estimator


def check_estimator(estimator: Any) -> None:
    width = estimator.n_features_in_
    require(isinstance(width, int | np.integer) and 0 < width < 2**31, "number of features")
    # An attribute must not hide a method or a rule of the class.
    own = vars(estimator).keys() - estimator.get_params(deep=False).keys()
    require(not any(hasattr(type(estimator), name) for name in own), "list of attributes")
    check_parameters(type(estimator).__name__, vars(estimator), estimator._rules)
    if hasattr(estimator, "best_estimator_"):
        require(estimator.best_estimator_.n_features_in_ == width, "number of features")
        check_estimator(unwrap(estimator).estimator)
        return
    # A model that was converted has no certificate.
    require(isinstance(estimator.certificate_, Certificate | None), "certificate")
    if hasattr(estimator, "feature_names_in_"):
        require(estimator.feature_names_in_.shape == (width,), "list of feature names")
    if isinstance(estimator, KernelEstimator):
        require(not estimator._fitted.kernel.kind.is_callable, "kernel")
    else:
        _check_weights(estimator, int(width))


def _check_weights(estimator: Any, width: int) -> None:
    n_classes = 1
    if is_classifier(estimator):
        n_classes = len(estimator.classes_)
        require(estimator.classes_.ndim == 1 and n_classes > 1, "list of classes")
    n_functions = n_classes if n_classes > 2 else 1
    shape = (n_functions, width) if n_classes > 1 else (width,)
    require(are_floats(estimator.coef_, shape, may_be_sparse=True), "coefficient matrix")
    intercept = np.asarray(estimator.intercept_)
    require(are_floats(intercept, (n_functions,) if intercept.ndim else ()), "list of intercepts")


def check_scaler(scaler: Any, width: int) -> None:
    internals.check_parameters(scaler)
    require(getattr(scaler, "n_features_in_", width) == width, "scaler's number of features")
    if hasattr(scaler, "feature_names_in_"):
        require(scaler.feature_names_in_.shape == (width,), "list of feature names")
    for name in SCALERS[type(scaler)]:
        value = getattr(scaler, name)
        is_numeric = value is None or np.asarray(value).dtype.kind in "iuf"
        require(is_numeric and not isinstance(value, list | tuple), "scaling")
    require(internals.output_container(scaler) in (None, *_CONTAINERS), "scaler's output")
    with np.errstate(all="ignore"):
        first = operations_of(scaler, "A model file")[0]
    for part in map(np.asarray, first if isinstance(first, Affine) else ()):
        require(are_floats(part, (width,) if part.ndim else ()), "scaling")
