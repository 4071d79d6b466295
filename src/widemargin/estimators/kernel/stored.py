"""The model in a stored state, checked once, since compiled loops trust its shapes and indices."""

import math
from dataclasses import astuple, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.formats.sparse import checked_sparse
from widemargin.kernels.kernel import Kernel, check_rows, row_count
from widemargin.kernels.kinds import KINDS
from widemargin.models.model import KernelModel, model_from_plain


def stored_model(attributes: dict[str, Any], formulation: str) -> KernelModel:
    """Return the model of an estimator's plain attributes, if it is sound and agrees with them."""
    model = model_from_plain(attributes["_model"])
    kernel, vectors, count = model.kernel, checked_sparse(model.vectors), np.size(model.support)
    name, *numbers = astuple(model.machine)
    require(name == formulation and all(isinstance(n, Real) for n in numbers), "formulation")
    require(_is_kernel(kernel), "kernel")
    n_classes = 1
    if model.machine.classifies:
        classes = attributes["classes_"]
        require(_is_array(classes) and classes.ndim == 1 and len(classes) > 1, "list of classes")
        n_classes = len(classes)
    # A model from LIBSVM does not know its training rows, and numbers its vectors from 0.
    n_rows = max(count, attributes["shape_fit_"][0]) if "shape_fit_" in attributes else math.inf
    require(_are_counts(model.support, count, n_rows - 1), "list of support indices")
    is_counted = _are_counts(model.n_support, n_classes, count) and model.n_support.sum() == count
    require(is_counted, "count of support vectors")
    require(_are_vectors(kernel, vectors, count), "matrix of support vectors")
    require(fits_width(model, attributes.get("n_features_in_")), "number of features")
    n_pairs = max(1, math.comb(n_classes, 2))
    require(are_floats(model.coefficients, (max(1, n_classes - 1), count)), "coefficient matrix")
    require(are_floats(model.intercepts, (n_pairs,)), "list of intercepts")
    require(model.sigmoids is None or are_floats(model.sigmoids, (2, n_pairs)), "calibration")
    if kernel.has_features:
        check_rows(kernel, vectors)
        vectors = vectors if sparse.issparse(vectors) else np.ascontiguousarray(vectors)
    return replace(
        model,
        support=np.ascontiguousarray(model.support, np.intp),
        n_support=np.ascontiguousarray(model.n_support, np.intp),
        vectors=vectors,
    )


def fits_width(model: KernelModel, width: Any) -> bool:
    """Whether the model can predict from rows with this many columns."""
    if model.kernel.kind.is_callable:
        return True
    if not isinstance(width, int | np.integer):
        return False
    if model.vectors is None:  # A precomputed kernel's support indices are columns of the rows.
        return bool(model.support.max(initial=0) < width)
    return bool(0 < width == model.vectors.shape[1])


def _is_kernel(kernel: Kernel) -> bool:
    return (
        isinstance(kernel.name, str)
        and kernel.name in KINDS
        and (callable(kernel.function) if kernel.kind.is_callable else kernel.function is None)
        and all(isinstance(number, Real) for number in (kernel.gamma, kernel.coef0))
        and 0 <= kernel.gamma < math.inf
        and math.isfinite(kernel.coef0)
        and isinstance(kernel.degree, int)
        and 0 <= kernel.degree < 2**31
    )


def _are_vectors(kernel: Kernel, vectors: Any, count: int) -> bool:
    if kernel.kind.is_precomputed:
        return vectors is None
    if kernel.kind.is_callable:
        return vectors is not None and row_count(vectors) == count
    shape: Any = getattr(vectors, "shape", ())
    return len(shape) == 2 and are_floats(vectors, (count, shape[1]), may_be_sparse=True)


def _is_array(array: Any) -> bool:
    return type(array) in (np.ndarray, np.memmap)  # joblib can load a pickle's arrays as maps.


def _are_counts(array: Any, length: int, most: float) -> bool:
    return (
        _is_array(array)
        and array.dtype.kind == "i"
        and array.shape == (length,)
        and bool(((array >= 0) & (array <= most)).all())
    )


def are_floats(array: Any, shape: tuple[int, ...], *, may_be_sparse: bool = False) -> bool:
    """Whether these are finite float64 values of this shape."""
    values = array.data if may_be_sparse and sparse.issparse(array) else array
    return (
        _is_array(values)
        and values.dtype == np.float64
        and array.shape == shape
        and bool(np.isfinite(values).all())
    )


def require(holds: Any, part: str) -> None:
    if not holds:
        raise ValueError(f"its {part} is not valid, or does not fit the rest")
