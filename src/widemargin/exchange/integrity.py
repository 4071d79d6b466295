"""Checks that a loaded model's parts agree, since compiled loops trust shapes and indices."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from widemargin.estimators.base import STATE_VERSION
from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.estimators.parameters import check_parameters
from widemargin.exchange.preprocessing import SCALERS, Affine, operations_of
from widemargin.exchange.scikit_learn import internals
from widemargin.kernels.kernel import check_rows
from widemargin.kernels.kinds import NAMES
from widemargin.models.model import KernelModel, model_to_plain
from widemargin.models.prediction import check_shapes
from widemargin.solvers.certificate import Certificate

_CONTAINERS = "default", "pandas", "polars"


def with_kernel_model(estimator: Any, model: KernelModel) -> Any:
    """Give an estimator a model that was fitted elsewhere, and so has no certificate."""
    attributes = {**vars(estimator), "_model": model_to_plain(model), "certificate_": None}
    estimator.__setstate__({"version": STATE_VERSION, "attributes": attributes})
    return estimator


def check_estimator(estimator: Any) -> None:
    width = estimator.n_features_in_
    _require(isinstance(width, int | np.integer) and 0 < width < 2**31, "number of features")
    # An attribute must not hide a method or a rule of the class.
    own = vars(estimator).keys() - estimator.get_params(deep=False).keys()
    _require(not any(hasattr(type(estimator), name) for name in own), "list of attributes")
    check_parameters(type(estimator).__name__, vars(estimator), estimator._rules)
    if hasattr(estimator, "best_estimator_"):
        _require(estimator.best_estimator_.n_features_in_ == width, "number of features")
        check_estimator(estimator.best_estimator_)
        return
    # A model that was converted has no certificate.
    _require(isinstance(estimator.certificate_, Certificate | None), "certificate")
    if hasattr(estimator, "feature_names_in_"):
        _require(estimator.feature_names_in_.shape == (width,), "list of feature names")
    n_classes = 1
    if is_classifier(estimator):
        n_classes = len(estimator.classes_)
        _require(estimator.classes_.ndim == 1 and n_classes > 1, "list of classes")
    check = _check_kernel_model if isinstance(estimator, KernelEstimator) else _check_weights
    check(estimator, int(width), n_classes)


def _check_kernel_model(estimator: Any, width: int, n_classes: int) -> None:
    model = estimator._model
    kernel, count = model.kernel, len(model.support)
    _require(model.machine.formulation == estimator._formulation, "formulation")
    _require(
        kernel.name in NAMES
        and kernel.function is None
        and all(isinstance(number, Real) for number in (kernel.gamma, kernel.coef0))
        and 0 <= kernel.gamma < math.inf
        and math.isfinite(kernel.coef0)
        and isinstance(kernel.degree, int)
        and 0 <= kernel.degree < 2**31,
        "kernel",
    )
    _require(_are_counts(model.n_support, n_classes, count), "count of support vectors")
    # A precomputed kernel's support indices are read as columns of the query.
    last_row = math.inf if kernel.has_features else width - 1
    _require(_are_counts(model.support, count, last_row), "list of support indices")
    _require(
        _are_floats(model.vectors, (count, width), True)
        if kernel.has_features
        else model.vectors is None,
        "matrix of support vectors",
    )
    check_rows(kernel, model.vectors)
    n_pairs = max(1, n_classes * (n_classes - 1) // 2)
    _require(_are_floats(model.coefficients, (max(1, n_classes - 1), count)), "coefficient matrix")
    _require(_are_floats(model.intercepts, (n_pairs,)), "list of intercepts")
    _require(model.sigmoids is None or _are_floats(model.sigmoids, (2, n_pairs)), "calibration")
    check_shapes(model)


def _check_weights(estimator: Any, width: int, n_classes: int) -> None:
    n_functions = n_classes if n_classes > 2 else 1
    shape = (n_functions, width) if n_classes > 1 else (width,)
    _require(_are_floats(estimator.coef_, shape, True), "coefficient matrix")
    intercept = np.asarray(estimator.intercept_)
    _require(_are_floats(intercept, (n_functions,) if intercept.ndim else ()), "list of intercepts")


def check_scaler(scaler: Any, width: int) -> None:
    internals.check_parameters(scaler)
    _require(getattr(scaler, "n_features_in_", width) == width, "scaler's number of features")
    if hasattr(scaler, "feature_names_in_"):
        _require(scaler.feature_names_in_.shape == (width,), "list of feature names")
    for name in SCALERS[type(scaler)]:
        value = getattr(scaler, name)
        is_numeric = value is None or np.asarray(value).dtype.kind in "iuf"
        _require(is_numeric and not isinstance(value, list | tuple), "scaling")
    _require(internals.output_container(scaler) in (None, *_CONTAINERS), "scaler's output")
    with np.errstate(all="ignore"):
        first = operations_of(scaler, "A model file")[0]
    for part in map(np.asarray, first if isinstance(first, Affine) else ()):
        _require(_are_floats(part, (width,) if part.ndim else ()), "scaling")


def _are_counts(array: Any, length: int, most: float) -> bool:
    return (
        type(array) is np.ndarray
        and array.dtype.kind == "i"
        and array.shape == (length,)
        and bool(((array >= 0) & (array <= most)).all())
    )


def _are_floats(array: Any, shape: tuple[int, ...], may_be_sparse: bool = False) -> bool:
    is_sparse = may_be_sparse and sparse.issparse(array) and array.has_canonical_format
    values = array.data if is_sparse else array
    return (
        type(values) is np.ndarray
        and values.dtype == np.float64
        and array.shape == shape
        and bool(np.isfinite(values).all())
    )


def _require(holds: Any, part: str) -> None:
    if not holds:
        raise ValueError(f"its {part} is not valid, or does not fit the rest")
