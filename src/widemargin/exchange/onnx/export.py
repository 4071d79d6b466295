"""Conversion of a fitted model to an ONNX graph, which is checked by running it in onnxruntime."""

import json
import warnings
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from widemargin import __version__
from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.estimators.table_model import assemble
from widemargin.estimators.wrappers import as_table_model, unwrap
from widemargin.exchange.libsvm import linear_functions
from widemargin.exchange.onnx.inputs import features
from widemargin.formats.onnx import steps
from widemargin.formats.onnx.graph import Graph
from widemargin.kernels.kernel import dense
from widemargin.runtime.arrays import Array, Floats
from widemargin.tables.encoder import Encoder

#: The graph's outputs, and the method that each stands for.
_METHODS = {
    "prediction": "predict",
    "scores": "decision_function",
    "probabilities": "predict_proba",
}
_N_TRIAL_ROWS = 64
_TOLERANCE = 1e-6


def to_onnx(model: Any) -> bytes:
    estimator, encoder = unwrap(model).estimator, as_table_model(model).encoder
    graph = Graph()
    X = features(graph, encoder)
    if isinstance(estimator, KernelEstimator):
        _add_kernel_machine(graph, X, estimator)
    else:
        _add_linear_machine(graph, X, estimator)
    metadata = {f"{name}_columns": names for name, names in _input_columns(encoder).items()}
    if is_classifier(estimator):
        metadata["classes"] = _as_tensor(estimator.classes_).tolist()
    content = graph.serialised(__version__, {key: json.dumps(row) for key, row in metadata.items()})
    _compare(content, estimator, encoder)
    return content


def _add_kernel_machine(graph: Graph, X: str, estimator: Any) -> None:
    model = estimator._fitted
    values, n_classes = steps.decision_values(graph, X, model), len(model.n_support)
    if is_regressor(estimator):
        graph.output("prediction", graph.take(values, 0), np.float64)
        return
    if not is_classifier(estimator):
        scores = graph.take(values, 0)
        _add_labels(graph, np.array([1, -1]), graph.cast(graph("Less", scores, 0.0), np.int64))
        graph.output("scores", scores, np.float64)
        return

    deciding, class_scores = steps.votes_and_scores(graph, values, n_classes)
    if estimator.break_ties and n_classes > 2:
        deciding = class_scores
    p = None
    if model.sigmoids is not None and hasattr(estimator, "predict_proba"):
        p = steps.probabilities(graph, values, model.sigmoids, n_classes)
        deciding = p if estimator.predict_by_probability else deciding
    _add_labels(graph, estimator.classes_, graph("ArgMax", deciding, axis=1, keepdims=0))
    if n_classes == 2:
        graph.output("scores", graph("Neg", graph.take(values, 0)), np.float64)
    elif estimator.decision_function_shape == "ovr":
        graph.output("scores", class_scores, np.float64, n_classes)
    else:
        graph.output("scores", values, np.float64, len(model.intercepts))
    if p is not None:
        graph.output("probabilities", p, np.float64, n_classes)


def _add_linear_machine(graph: Graph, X: str, estimator: Any) -> None:
    weights, intercepts = linear_functions(estimator)
    scores = steps.affine(graph, X, weights, intercepts)
    if is_regressor(estimator):
        graph.output("prediction", graph.take(scores, 0), np.float64)
    elif len(intercepts) == 1:
        scores = graph.take(scores, 0)
        _add_labels(graph, estimator.classes_, graph.cast(graph("Greater", scores, 0.0), np.int64))
        graph.output("scores", scores, np.float64)
    else:
        _add_labels(graph, estimator.classes_, graph("ArgMax", scores, axis=1, keepdims=0))
        graph.output("scores", scores, np.float64, len(intercepts))


def _add_labels(graph: Graph, labels: Array, winners: str) -> None:
    labels = _as_tensor(labels)
    graph.output("prediction", graph("Gather", labels, winners), labels.dtype)


def _as_tensor(labels: Array) -> Array:
    return labels if labels.dtype.kind in "biuf" else labels.astype(str).astype(object)


def _input_columns(encoder: Encoder) -> dict[str, list[str]]:
    inputs: dict[str, list[str]] = {}
    for column in encoder.columns:
        inputs.setdefault("X" if column.categories is None else "text", []).append(column.name)
    return inputs


def _compare(content: bytes, estimator: Any, encoder: Encoder) -> None:
    raw = _trial_features(estimator) / np.where(encoder.factor, encoder.factor, 1) + encoder.offset
    rows, feeds = raw, {"X": raw}
    if encoder.columns:
        rows = frame = _trial_table(encoder, raw)
        feeds = {name: frame[names].to_numpy() for name, names in _input_columns(encoder).items()}
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    for output, found in zip(session.get_outputs(), session.run(None, feeds), strict=True):
        with warnings.catch_warnings(action="ignore"):  # They would be about the trial rows.
            wanted = getattr(assemble(estimator, encoder), _METHODS[output.name])(rows)
        if output.name == "prediction" and not is_regressor(estimator):
            agrees = np.array_equal(found, _as_tensor(wanted))
        else:
            agrees = np.abs(found - wanted).max() <= _TOLERANCE * max(1.0, np.abs(wanted).max())
        if not agrees:
            raise ValueError(
                f"In onnxruntime the graph does not reproduce the model's {output.name}, so "
                "nothing was written. Features on extreme scales cause this: scale them."
            )


def _trial_features(estimator: Any) -> Floats:
    """Return rows near the support vectors, where the kernel's values matter."""
    random, width = np.random.default_rng(0), estimator.n_features_in_
    height = min(_N_TRIAL_ROWS, 2 + 2**22 // width)
    if not len(getattr(estimator, "support_", ())):
        return random.normal(size=(height, width))
    near, far = random.integers(len(estimator.support_), size=(2, height))
    vectors, shares = estimator.support_vectors_, random.random((height, 1)) ** 4
    return (1 - shares) * dense(vectors[near]) + shares * dense(vectors[far])


def _trial_table(encoder: Encoder, raw: Floats) -> Any:
    cells, start = {}, 0
    for column in encoder.columns:
        block = raw[:, start : start + len(column.feature_names)]
        start += block.shape[1]
        if column.categories is not None:
            cells[column.name] = np.array(column.categories, object)[block.argmax(axis=1)]
        else:
            cells[column.name] = block[:, 0].copy()
            if column.fill is not None:
                cells[column.name][0] = np.nan
    return pd.DataFrame(cells)
