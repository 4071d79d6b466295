"""Every private name of scikit-learn that the conversions and the model file rely on.

Its kernel machines keep LIBSVM's arrays in private attributes, in the arrangement and with the
signs of `KernelModel`. A release may change them, so each conversion checks its own result.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import calibration
from sklearn.isotonic import IsotonicRegression
from sklearn.svm import _classes

from widemargin.kernels.kernel import Kernel, dense, row_count, take_rows
from widemargin.models.model import KernelModel, pair_sign
from widemargin.runtime.arrays import Floats
from widemargin.solvers.dual.formulations import Machine

#: scikit-learn's own classes by name, even while `sklearn.svm` is patched.
ORIGINALS: dict[str, Any] = {
    name: getattr(_classes, name)
    for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")
}


def read_kernel_model(estimator: Any) -> KernelModel:
    """Return a copy of what one of scikit-learn's kernel machines has fitted."""
    numbers = float(estimator.C), float(estimator.nu), float(estimator.epsilon)
    machine, support = Machine(estimator._impl, *numbers), estimator.support_.astype(np.intp)
    if callable(estimator.kernel):
        kernel = Kernel("callable", function=estimator.kernel)
        rows = estimator._BaseLibSVM__Xfit
        vectors = take_rows(rows.tocsr() if sparse.issparse(rows) else rows, support)
    else:
        parameters = float(estimator._gamma), int(estimator.degree), float(estimator.coef0)
        kernel = Kernel(estimator.kernel, *parameters)
        vectors = estimator.support_vectors_.copy() if kernel.has_features else None
        if vectors is not None and estimator._sparse:
            vectors.sum_duplicates()
    n_support = np.array(estimator._n_support if machine.classifies else [len(support)], np.intp)
    coefficients = np.array(dense(estimator._dual_coef_), order="C")
    sigmoids = np.stack([estimator._probA, estimator._probB]) if len(estimator._probA) else None
    intercepts = estimator._intercept_.copy()
    return KernelModel(
        machine, kernel, support, vectors, n_support, coefficients, intercepts, sigmoids
    )


def write_kernel_model(estimator: Any, model: KernelModel) -> None:
    """Make one of scikit-learn's kernel machines predict as `model` does."""
    kind, count = model.kernel.kind, len(model.support)
    support, vectors, coefficients = model.support, np.empty((0, 0)), model.coefficients.copy()
    estimator._sparse = kind.has_features and sparse.issparse(model.vectors)
    if estimator._sparse:
        vectors = _csr(model.vectors, model.vectors.data)
        # Its sparse code reads `data` as the whole matrix, so zeros must be stored too.
        coefficients = _csr(sparse.csr_array(np.ones_like(coefficients)), coefficients.ravel())
    elif kind.has_features:
        vectors = np.array(model.vectors, order="C")
    elif kind.is_callable:  # It calls the kernel on all its training rows, so these become them.
        estimator._BaseLibSVM__Xfit, support = model.vectors, np.arange(count)
        estimator.shape_fit_ = getattr(model.vectors, "shape", (row_count(model.vectors),))
    estimator.support_, estimator.support_vectors_ = support.astype(np.int32), vectors
    # Without classes, LIBSVM still counts two.
    estimator._n_support = np.resize(model.n_support, max(2, len(model.n_support))).astype(np.int32)
    estimator._dual_coef_, estimator._intercept_ = coefficients, model.intercepts.copy()
    sign = pair_sign(len(model.n_support))
    estimator.dual_coef_, estimator.intercept_ = sign * coefficients, sign * model.intercepts
    if model.machine.detects_novelty:
        estimator.offset_ = -model.intercepts
    sigmoids = np.empty((2, 0)) if model.sigmoids is None else model.sigmoids
    estimator._probA, estimator._probB = (row.copy() for row in sigmoids)
    estimator._effective_probability = model.sigmoids is not None
    estimator._gamma = model.kernel.gamma


def _csr(pattern: Any, values: Any) -> Any:
    """Return a CSR matrix with these values and 32-bit indices, the only kind that LIBSVM reads."""
    indices, starts = pattern.indices.astype(np.int32), pattern.indptr.astype(np.int32)
    return sparse.csr_matrix((values.copy(), indices, starts), shape=pattern.shape)


def read_calibration(calibrated: Any) -> list[Floats]:
    """Return the numbers of each curve of a `CalibratedClassifierCV` that holds one model.

    They are a sigmoid's A and B, the inverse temperature, or a row of scores over a row of their
    probabilities.
    """
    names = {
        "sigmoid": ("a_", "b_"),
        "temperature": ("beta_",),
        "isotonic": ("X_thresholds_", "y_thresholds_"),
    }[calibrated.method]
    curves = calibrated.calibrated_classifiers_[0].calibrators
    return [np.array([getattr(curve, name) for name in names], np.float64) for curve in curves]


def write_calibration(calibrated: Any, curves: list[Floats]) -> None:
    """Make a `CalibratedClassifierCV` with `classes_` apply these curves to its `estimator`."""
    calibrators = []
    for numbers in curves:
        if calibrated.method == "sigmoid":
            curve = calibration._SigmoidCalibration()
            curve.a_, curve.b_ = numbers
        elif calibrated.method == "temperature":
            curve = calibration._TemperatureScaling()
            curve.beta_ = numbers[0]
        else:
            curve = IsotonicRegression(out_of_bounds="clip")
            curve.X_thresholds_, curve.y_thresholds_ = numbers
            curve.X_min_, curve.X_max_ = numbers[0, [0, -1]]
            curve._build_f(*numbers)
        calibrators.append(curve)
    member = calibration._CalibratedClassifier(
        calibrated.estimator, calibrators, classes=calibrated.classes_, method=calibrated.method
    )
    calibrated.calibrated_classifiers_ = [member]


def set_positive_label(tuned: Any, label: Any) -> None:
    """Tell a `TunedThresholdClassifierCV` which class its threshold is for."""
    tuned._curve_scorer = tuned._get_curve_scorer()
    tuned._curve_scorer._kwargs = {"pos_label": label}


def target_dimensions(regressor: Any) -> int:
    """Return 2 if a `TransformedTargetRegressor` was given y as a column, and otherwise 1."""
    return int(regressor._training_dim)


def set_target_dimensions(regressor: Any, count: int) -> None:
    regressor._training_dim = count


def output_container(transformer: Any) -> str | None:
    """Return what `set_output(transform=...)` was last given, or None if it was never called."""
    container: str | None = getattr(transformer, "_sklearn_output_config", {}).get("transform")
    return container


def check_parameters(estimator: Any) -> None:
    """Raise a `ValueError` if one of scikit-learn's estimators has a parameter that is invalid."""
    estimator._validate_params()
