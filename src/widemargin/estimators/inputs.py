"""Checks that turn users' rows, labels and weights into the arrays that the core expects."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from widemargin.formats.sparse import checked_sparse
from widemargin.runtime.arrays import Array, Floats, Indices, Matrix


def checked_rows(estimator: Any, X: Any, *, fitting: bool) -> Matrix:
    """X as a finite `Matrix`. A fit records its width and column names; later calls must match."""
    if _is_ready(X) and not hasattr(estimator, "feature_names_in_"):
        # scikit-learn's checks cost more than a whole prediction for one row.
        if fitting:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == getattr(estimator, "n_features_in_", None):
            return X
    with np.errstate(invalid="ignore"):  # It adds X up, and huge entries may give ∞ − ∞.
        options = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}
        return validate_data(estimator, checked_sparse(X), reset=fitting, **options)


def _is_ready(X: Any) -> bool:
    return (
        type(X) is np.ndarray
        and X.dtype == np.float64
        and X.ndim == 2
        and 0 < X.size < 100_000
        and X.flags.c_contiguous
        and bool(np.isfinite(X).all())
    )


def _checked_column(estimator: Any, y: Any, n_rows: int) -> Array:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    column: Array = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
    if len(column) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {n_rows} and y has {len(column)}."
        )
    return column


def checked_targets(estimator: Any, y: Any, n_rows: int) -> Floats:
    column = _checked_column(estimator, y, n_rows)
    targets: Floats = check_array(column, ensure_2d=False, dtype=np.float64, input_name="y")
    return targets


def checked_labels(estimator: Any, y: Any, n_rows: int) -> tuple[Array, Indices]:
    """The sorted classes, and each row's position among them."""
    column = _checked_column(estimator, y, n_rows)
    if column.dtype.kind not in "biuf" or not _are_whole(column):
        check_array(column, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(column)
    classes = np.unique(column)
    if len(classes) < 2:
        raise ValueError("The number of classes has to be greater than one; got 1 class.")
    return classes, classes.searchsorted(column)


def _are_whole(numbers: Array) -> bool:
    return numbers.dtype.kind != "f" or bool(
        np.isfinite(numbers).all() and (numbers == np.floor(numbers)).all()
    )


def checked_weights(sample_weight: Any, n_rows: int, depth: int = 1) -> Floats:
    """One weight for each row. As in scikit-learn, a negative weight drops its row like a zero.

    The caller is `depth` calls below the user's code, at which a warning points.
    """
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must hold one number for each of the {n_rows} rows of X, "
            f"but has shape {weights.shape}."
        )
    if not (weights > 0).any():
        raise ValueError(
            "Invalid input - all samples have zero or negative weights. "
            "At least one sample weight must be above zero."
        )
    if (weights < 0).any():
        warnings.warn("Rows with a negative sample_weight are dropped.", stacklevel=depth + 2)
    return np.maximum(weights, 0.0)


def class_weights(class_weight: Any, classes: Array, labels: Indices, weights: Floats) -> Floats:
    """The factor on C for each class. "balanced" counts a row of weight k as k rows."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        totals = np.bincount(labels, weights, len(classes))
        present = totals > 0
        return np.asarray(totals.sum() / present.sum() / np.where(present, totals, np.inf))
    names = classes.tolist()
    by_text = {str(name): name for name in names if isinstance(name, str)}  # 1 also names "1".
    class_weight = {by_text.get(str(key), key): value for key, value in class_weight.items()}
    unknown = [key for key in class_weight if key not in names]
    # A fold may lack a class. Only a stray key beside an unnamed class suggests a misspelling.
    if unknown and any(name not in class_weight for name in names):
        raise ValueError(f"class_weight names {unknown}, which are not among the classes {names}.")
    factors = np.array([class_weight.get(name, 1.0) for name in names], dtype=np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must hold finite numbers of at least 0: {class_weight}.")
    return factors


def weighted_classes(
    classes: Array, labels: Indices, weights: Floats
) -> tuple[Array, Indices, Array]:
    """Drop the classes that have no weight.

    Returns the remaining classes, each row's position among them (0 for a dropped row), and a mask
    of the classes that remain.
    """
    present = np.bincount(labels, weights, len(classes)) > 0
    if present.sum() < 2:
        raise ValueError(
            "Invalid input - all samples with positive weights belong to the same class. "
            "A classifier needs more than one class."
        )
    return classes[present], np.where(present, np.cumsum(present) - 1, 0)[labels], present
