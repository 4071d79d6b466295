"""Trial rows, on which a conversion checks that its result predicts as the model does."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.estimators.wrappers import Threshold
from widemargin.exchange.preprocessing import Affine, Operation, Select
from widemargin.kernels.kernel import take_rows
from widemargin.runtime.arrays import Array, Floats
from widemargin.tables.encoder import Encoder

#: What makes a model's values depend on the order of its sums.
CAUSES = "Features on extreme scales cause this, as does a nu too small for the classes' overlap"
_N_ROWS = 64
#: Wide rows are fewer, so that they take about this many numbers in all.
_N_VALUES = 2**21


def _tolerance(values: Floats) -> float:
    return 1e-6 * max(1.0, float(np.abs(values).max(initial=0)))


def agree(wanted: Floats, found: Floats) -> bool:
    return wanted.shape == found.shape and bool((abs(found - wanted) <= _tolerance(wanted)).all())


def pair_values(estimator: Any, X: Any) -> Any:
    if hasattr(estimator, "decision_function_shape"):
        estimator = copy.copy(estimator).set_params(decision_function_shape="ovo")
    return estimator.decision_function(X)


def untied(estimator: Any, X: Any) -> Array:
    """Return which rows have a label that rounding cannot change."""
    margins = np.abs(pair_values(estimator, X))
    if getattr(estimator, "predict_by_probability", False):
        margins = np.column_stack([margins, np.diff(np.sort(estimator.predict_proba(X))[:, -2:])])
    return np.asarray((margins > _tolerance(margins)).reshape(len(margins), -1).all(axis=1))


def clear_of_ties(model: Any, X: Any, threshold: Threshold | None) -> Array:
    """Return the rows whose label rounding cannot change, under a threshold or a calibration."""
    if threshold is None:
        return np.asarray(np.diff(np.sort(model.predict_proba(X))[:, -2:])[:, 0] > 1e-6)
    scores = getattr(model, threshold.method)(X)
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    return np.asarray(np.abs(scores[:, threshold.positive] - threshold.value) > _tolerance(scores))


def normal_rows(width: int) -> Floats:
    return np.random.default_rng(0).normal(size=(_height(width), width))


def features(estimator: Any) -> Any:
    """Return rows for an estimator: near its support vectors, where the kernel's values matter."""
    model = estimator._fitted if isinstance(estimator, KernelEstimator) else None
    if model and model.kernel.kind.is_callable:
        return take_rows(model.vectors, slice(_N_ROWS))
    if model is None or model.vectors is None or not len(model.support):
        return normal_rows(estimator.n_features_in_)
    random, height = np.random.default_rng(0), _height(estimator.n_features_in_)
    near, far = random.integers(len(model.support), size=(2, height))
    shares = sparse.diags_array(random.random(height) ** 4, format="csr")
    rows = model.vectors[near] + shares @ (model.vectors[far] - model.vectors[near])
    if sparse.issparse(rows):  # scikit-learn takes only 32-bit indices.
        rows = sparse.csr_matrix((rows.data, rows.indices, rows.indptr), shape=rows.shape)
    return rows


def _height(width: int) -> int:
    return min(_N_ROWS, 2 + _N_VALUES // width)


def raw_rows(X: Floats, encoder: Encoder, operations: Sequence[Operation] = ()) -> Any:
    """Return an array, or a data frame if the encoder has columns, whose features are near X."""
    for operation in reversed([Affine(encoder.offset, encoder.factor), *operations]):
        if isinstance(operation, Affine):
            X = X / np.where(operation.factor, operation.factor, 1) + operation.offset
        elif isinstance(operation, Select):
            X, kept = np.zeros((len(X), operation.width)), X
            X[:, operation.kept] = kept
    if not encoder.columns:
        return X
    cells = {}
    for column, span in zip(encoder.columns, encoder.spans, strict=True):
        block = X[:, span]
        if column.categories is not None:
            cells[column.name] = np.array(column.categories, object)[block.argmax(axis=1)]
        else:
            cells[column.name] = block[:, 0].copy()
            if column.fill is not None:
                cells[column.name][0] = np.nan
    return pd.DataFrame(cells)
