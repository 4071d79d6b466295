"""Estimators to and from LIBSVM's models, and their scaling to and from its ranges."""

import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.estimators.kernel.classifiers import SVC, NuSVC
from widemargin.estimators.kernel.one_class import OneClassSVM
from widemargin.estimators.kernel.regressors import SVR, NuSVR
from widemargin.estimators.table_model import assemble
from widemargin.estimators.wrappers import is_compressed, unwrap
from widemargin.exchange.integrity import with_kernel_model
from widemargin.formats.libsvm.range import Ranges, Span
from widemargin.formats.limits import check_sparse_width
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.kinds import Measure
from widemargin.models.libsvm import LibsvmModel, are_labels, widened
from widemargin.models.model import KernelModel, pair_numbers
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.solvers.dual.formulations import Machine
from widemargin.tables.encoder import Encoder
from widemargin.tables.scaling import Scaling
from widemargin.tables.table import warn

_ESTIMATORS: dict[str, Any] = {
    kind._formulation: kind for kind in (SVC, NuSVC, OneClassSVM, SVR, NuSVR)
}


def linear_functions(estimator: Any) -> tuple[Matrix, Floats]:
    """Return the weights and the intercept of each function of a `LinearSVC` or `LinearSVR`."""
    weights = estimator.coef_.reshape(-1, estimator.n_features_in_)
    return weights, np.zeros(weights.shape[0]) + estimator.intercept_


def has_whole_labels(estimator: Any) -> bool:
    classes = getattr(estimator, "classes_", np.empty(0))
    return classes.dtype.kind in "biuf" and bool(are_labels(classes.astype(np.float64)).all())


def to_libsvm(estimator: Any, first_index: int) -> LibsvmModel:
    """Return the estimator as LIBSVM's model. Labels that are not whole numbers become 0, 1, …."""
    model = estimator._fitted if isinstance(estimator, KernelEstimator) else _as_kernel(estimator)
    if model.vectors is not None:
        rows = sparse.csr_array(model.vectors)
        shape = rows.shape[0], rows.shape[1] + first_index
        vectors = sparse.csr_array(
            (rows.data, rows.indices + first_index, rows.indptr), shape=shape
        )
        model = replace(model, vectors=vectors)
    classes = getattr(estimator, "classes_", np.empty(0))
    if getattr(estimator, "predict_by_probability", False):
        warnings.warn("Labels follow the probabilities only with svm-predict -b 1.", stacklevel=2)
    elif getattr(estimator, "break_ties", False) and len(classes) > 2:
        warnings.warn(
            "LIBSVM has no break_ties: a tied vote goes to the first class.", stacklevel=2
        )
    labels = classes if has_whole_labels(estimator) else np.arange(len(classes))
    return LibsvmModel(model, labels.astype(np.float64))


def _as_kernel(estimator: Any) -> KernelModel:
    """Return a linear-kernel model whose support vectors are a linear machine's weights.

    Each pair's function is the difference of its classes' scores. The class with the highest score
    wins all its pairs, so the vote gives the same label as one class against the rest.
    """
    weights, intercepts = linear_functions(estimator)
    vectors, coefficients = sparse.csr_array(weights), np.ones((1, 1))
    machine = Machine("epsilon_svr")
    if is_classifier(estimator):
        if len(intercepts) == 1:  # The first class scores 0.
            vectors = sparse.vstack([sparse.csr_array(vectors.shape), vectors], format="csr")
            intercepts = np.append(0.0, intercepts)
        count, machine = len(intercepts), Machine("c_svc")
        first, second = np.triu_indices(count, 1)
        coefficients = 2 * np.tri(count - 1, count) - 1
        intercepts = intercepts[first] - intercepts[second]
    support = np.arange(vectors.shape[0])
    return KernelModel(
        machine, Kernel("linear"), support, vectors, np.ones_like(support), coefficients, intercepts
    )


def ranges_of(encoder: Encoder) -> Ranges:
    """Return the ranges that scale as the encoder does: [offset, offset + 1/factor] to [0, 1]."""
    where, remedy = "a range file, which lists every feature", "train it without scaling"
    check_sparse_width(encoder.n_features, len(encoder.scaling.features), where, remedy)
    used = np.flatnonzero(encoder.factor)
    low = encoder.offset[used]
    return Ranges(used + encoder.first_index, Span(0.0, 1.0, low, low + 1 / encoder.factor[used]))


def from_libsvm(fitted: LibsvmModel, ranges: Ranges | None, n_features: int | None) -> Any:
    """Return an estimator, or with `ranges` a `TableModel`. C, ν and ε keep their defaults."""
    model, width = fitted.model, _width(fitted.model, ranges, n_features)
    if len(fitted.labels) == 1:
        raise ValueError("The model has only one class, and an estimator needs two.")
    if fitted.noise_scale is not None or fitted.density_marks is not None:
        warnings.warn(
            "The model of probabilities is left out, because only classifiers have one here.",
            stacklevel=2,
        )
    if model.vectors is not None:
        vectors = widened(model.vectors, width + 1)[:, 1:]
        is_full = 4 * vectors.nnz >= vectors.shape[0] * width
        model = replace(model, vectors=vectors.toarray() if is_full else vectors)
    if ranges and ranges.target:
        if not fitted.regresses:
            raise ValueError("The range file scales the targets, but the model is no regression.")
        lower, upper, low, high = ranges.target
        stretch = (high - low) / (upper - lower)
        intercepts = low + stretch * (model.intercepts - lower)
        model = replace(model, coefficients=stretch * model.coefficients, intercepts=intercepts)

    kernel = model.kernel
    estimator = _ESTIMATORS[model.machine.formulation](kernel=kernel.name)
    if kernel.kind.parameters:
        estimator.set_params(gamma=kernel.gamma, degree=kernel.degree, coef0=kernel.coef0)
    if model.machine.classifies:
        model = _with_classes_in(np.argsort(fitted.labels), model)
        estimator.classes_ = np.sort(fitted.labels).astype(np.int64)
        estimator.class_weight_ = np.ones(len(fitted.labels))
        estimator.probability = model.sigmoids is not None
    estimator.n_features_in_, estimator.fit_status_ = width, 0
    estimator = with_kernel_model(estimator, model)
    return assemble(estimator, _encoder(ranges, width)) if ranges else estimator


def _width(model: KernelModel, ranges: Ranges | None, n_features: int | None) -> int:
    if model.vectors is not None:
        indices = np.append(model.vectors.indices, ranges.indices if ranges else model.support[:0])
    elif ranges:
        raise ValueError("A precomputed kernel has no features for a range file to scale.")
    else:
        indices = model.support + 1
    if (indices == 0).any():
        raise ValueError("The model uses index 0, but features are numbered from 1.")
    least = int(indices.max(initial=1))
    if n_features is not None and n_features < least:
        raise ValueError(
            f"The model uses index {least}, so it has more than {n_features} features."
        )
    return n_features or least


def _with_classes_in(order: Indices, model: KernelModel) -> KernelModel:
    """Return the model with its classes rearranged, so that class c is the old class order[c]."""
    count = len(order)
    if count > 2 and (np.diff(order) < 0).any():
        warnings.warn(
            "An estimator's classes are sorted, so a tied vote now goes to the smallest label, not "
            "to the one that the model file lists first.",
            stacklevel=3,
        )
    first, second = (order[places] for places in np.triu_indices(count, 1))
    numbers = pair_numbers(count)
    pairs = numbers[first, second - (second > first)]
    signs = np.where(first < second, 1.0, -1.0)  # A pair whose classes swap changes its sign.
    members = np.split(np.arange(len(model.support)), np.cumsum(model.n_support)[:-1])
    blocks = []
    for own, old in enumerate(order):
        others = np.delete(order, own)
        block = model.coefficients[np.ix_(others - (others > old), members[old])]
        blocks.append(block * signs[numbers[own], None])
    places = np.concatenate([members[old] for old in order])
    if (sigmoids := model.sigmoids) is not None:
        sigmoids = np.stack([sigmoids[0, pairs], signs * sigmoids[1, pairs]])
    return replace(
        model,
        support=model.support[places] if model.vectors is None else model.support,
        vectors=None if model.vectors is None else model.vectors[places],
        n_support=model.n_support[order],
        coefficients=np.hstack(blocks),
        intercepts=signs * model.intercepts[pairs],
        sigmoids=sigmoids,
    )


def _encoder(ranges: Ranges, width: int) -> Encoder:
    lower, upper, low, high = ranges.features
    offset, factor, used = np.zeros(width), np.zeros(width), ranges.indices - 1
    factor[used] = (upper - lower) / (high - low)
    offset[used] = low - lower / factor[used]
    is_sparse = bool(4 * np.count_nonzero(offset) < width)
    return Encoder((), width, Scaling.of(offset, factor), is_sparse)


def as_wide_as(rows: Any, model: Any) -> tuple[Any, Any]:
    """Return LIBSVM text's rows and a table model, of one width.

    A feature past the model's last was 0 in every training row, and counts in the kernel.
    """
    width = model.encoder_.n_features
    if not sparse.issparse(rows) or rows.shape[1] == width:
        return rows, model
    unwrapped = unwrap(model)
    machine, last = unwrapped.estimator, width - 1 + model.encoder_.first_index
    kind = machine._fitted.kernel.kind if isinstance(machine, KernelEstimator) else None
    # svm-scale drops a feature that its range file lacks.
    has_ranges = model.encoder_.scales and not (machine.certificate_ or is_compressed(machine))
    if kind is None or kind.of in (Measure.PRODUCT, None) or has_ranges:
        warn(f"Features past index {last} are ignored: the model has none.")
        return rows[:, :width], model
    if len(unwrapped.steps) > 1:
        raise ValueError(f"The rows have features past index {last}, which the model cannot scale.")
    machine, width = copy.copy(machine), rows.shape[1]
    vectors = widened(sparse.csr_array(machine._model.vectors), width)
    machine._model, machine._prepared = replace(machine._model, vectors=vectors), []
    machine.n_features_in_ = width
    model = unwrapped.around(machine)
    model.encoder_ = replace(model.encoder_, n_features=width, is_sparse=True)
    if model.background_ is not None:
        model.background_ = widened(sparse.csr_array(model.background_), width)
    return rows, model
