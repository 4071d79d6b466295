"""Conversion of a fitted model to an ONNX graph, which is checked by running it in onnxruntime."""

import json
import warnings
from typing import Any

import numpy as np
import onnxruntime
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from widemargin import __version__
from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.estimators.wrappers import unwrap
from widemargin.exchange import trials
from widemargin.exchange.libsvm import linear_functions
from widemargin.exchange.onnx.inputs import features
from widemargin.exchange.preprocessing import Parts, check_columns, take_apart
from widemargin.formats.limits import check_sparse_width
from widemargin.formats.onnx import steps
from widemargin.formats.onnx.graph import Graph
from widemargin.kernels.kernel import dense
from widemargin.runtime.arrays import Array
from widemargin.tables.encoder import Encoder

#: The graph's outputs, and the method that each stands for.
_METHODS = {
    "prediction": "predict",
    "scores": "decision_function",
    "probabilities": "predict_proba",
}


def checked_graph(model: Any) -> bytes:
    parts = encoder, operations, estimator = take_apart(model, "An ONNX graph")
    check_columns(encoder, "An ONNX graph")
    _check_width(estimator)
    graph = Graph()
    X = features(graph, encoder, operations)
    # A table model's classes may have another type than its estimator's. One class has ±1.
    labels = _as_tensor(model.classes_) if is_classifier(estimator) else np.array([1, -1])
    add = _add_kernel_machine if isinstance(estimator, KernelEstimator) else _add_linear_machine
    add(graph, X, estimator, labels)
    metadata = {f"{name}_columns": names for name, names in _input_columns(encoder).items()}
    if is_classifier(estimator):
        metadata["classes"] = labels.tolist()
    content = graph.serialised(__version__, {key: json.dumps(row) for key, row in metadata.items()})
    with warnings.catch_warnings(action="ignore"):  # They would be about the trial rows.
        _compare(content, model, parts)
    return content


def _check_width(estimator: Any) -> None:
    rows = estimator._fitted.vectors if isinstance(estimator, KernelEstimator) else estimator.coef_
    if sparse.issparse(rows) or isinstance(rows, np.ndarray):
        used = rows.nnz if sparse.issparse(rows) else int(np.count_nonzero(rows))
        remedy = "convert it to LIBSVM's format, which is sparse"
        check_sparse_width(rows.shape[-1], used, "ONNX, whose input is dense", remedy)


def _add_kernel_machine(graph: Graph, X: str, estimator: Any, labels: Array) -> None:
    model = estimator._fitted
    values, n_classes = steps.decision_values(graph, X, model), len(model.n_support)
    if is_regressor(estimator):
        graph.output("prediction", graph.take(values, 0), np.float64)
        return
    if not is_classifier(estimator):
        scores = graph.take(values, 0)
        _add_labels(graph, labels, graph.cast(graph("Less", scores, 0.0), np.int64))
        graph.output("scores", scores, np.float64)
        return

    deciding, class_scores = steps.votes_and_scores(graph, values, n_classes)
    if estimator.break_ties and n_classes > 2:
        deciding = class_scores
    p = None
    if model.sigmoids is not None and hasattr(estimator, "predict_proba"):
        p = steps.probabilities(graph, values, model.sigmoids, n_classes)
        deciding = p if estimator.predict_by_probability else deciding
    _add_labels(graph, labels, graph("ArgMax", deciding, axis=1, keepdims=0))
    if n_classes == 2:
        graph.output("scores", graph("Neg", graph.take(values, 0)), np.float64)
    elif estimator.decision_function_shape == "ovr":
        graph.output("scores", class_scores, np.float64, n_classes)
    else:
        graph.output("scores", values, np.float64, len(model.intercepts))
    if p is not None:
        graph.output("probabilities", p, np.float64, n_classes)


def _add_linear_machine(graph: Graph, X: str, estimator: Any, labels: Array) -> None:
    weights, intercepts = linear_functions(estimator)
    scores = steps.affine(graph, X, weights, intercepts)
    if is_regressor(estimator):
        graph.output("prediction", graph.take(scores, 0), np.float64)
    elif len(intercepts) == 1:
        scores = graph.take(scores, 0)
        _add_labels(graph, labels, graph.cast(graph("Greater", scores, 0.0), np.int64))
        graph.output("scores", scores, np.float64)
    else:
        _add_labels(graph, labels, graph("ArgMax", scores, axis=1, keepdims=0))
        graph.output("scores", scores, np.float64, len(intercepts))


def _add_labels(graph: Graph, labels: Array, winners: str) -> None:
    graph.output("prediction", graph("Gather", labels, winners), labels.dtype)


def _as_tensor(labels: Array) -> Array:
    return labels if labels.dtype.kind in "biuf" else labels.astype(str).astype(object)


def _input_columns(encoder: Encoder) -> dict[str, list[str]]:
    inputs: dict[str, list[str]] = {}
    for column in encoder.columns:
        inputs.setdefault("X" if column.categories is None else "text", []).append(column.name)
    return inputs


def _compare(content: bytes, model: Any, parts: Parts) -> None:
    encoder, operations, estimator = parts
    rows = trials.raw_rows(dense(trials.features(estimator)), encoder, operations)
    feeds = {name: rows[names].to_numpy() for name, names in _input_columns(encoder).items()}
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    results = session.run(None, feeds or {"X": rows})
    kept: Any = slice(None)
    if not is_regressor(estimator):  # A scaler with copy=False overwrites its input.
        kept = trials.untied(estimator, unwrap(model).transform(rows.copy()))
    for output, found in zip(session.get_outputs(), results, strict=True):
        wanted = _as_tensor(getattr(model, _METHODS[output.name])(rows.copy()))
        are_labels = output.name == "prediction" and not is_regressor(estimator)
        if not (np.array_equal if are_labels else trials.agree)(wanted[kept], found[kept]):
            raise ValueError(
                f"In onnxruntime the graph does not reproduce the model's {output.name}, so "
                f"nothing was written. {trials.CAUSES}."
            )
