"""Conversion of a fitted model to an ONNX graph, which is checked by running it in onnxruntime."""

import json
import warnings
from typing import Any, NamedTuple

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
from widemargin.exchange.scikit_learn.internals import read_calibration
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
    parts = take_apart(model, "An ONNX graph")
    encoder, estimator = parts.encoder, parts.estimator
    check_columns(encoder, "An ONNX graph")
    _check_width(estimator)
    graph = Graph()
    X, flaws = features(graph, encoder, parts.operations)
    machine = _kernel_machine if isinstance(estimator, KernelEstimator) else _linear_machine
    outputs = machine(graph, X, estimator)
    if is_regressor(estimator):
        graph.output("prediction", graph.take(graph("Add", outputs.scores, flaws), 0), np.float64)
    else:
        # A table model's classes may have another type than its estimator's. One class has ±1.
        labels = _as_tensor(model.classes_) if is_classifier(estimator) else np.array([-1, 1])
        _add_outputs(graph, _decided(graph, outputs, parts), labels, flaws)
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


class _Outputs(NamedTuple):
    """Tensors, of which the first two have columns."""

    scores: Any
    n_scores: int = 1
    #: Each row's class, by its position.
    winners: Any = None
    probabilities: Any = None


def _kernel_machine(graph: Graph, X: str, estimator: Any) -> _Outputs:
    model = estimator._fitted
    values, n_classes = steps.decision_values(graph, X, model), len(model.n_support)
    if not is_classifier(estimator):
        is_usual = graph("GreaterOrEqual", graph.take(values, 0), 0.0)
        return _Outputs(values, 1, graph.cast(is_usual, np.int64))
    deciding, class_scores = steps.votes_and_scores(graph, values, n_classes)
    if estimator.break_ties and n_classes > 2:
        deciding = class_scores
    p = None
    if model.sigmoids is not None and hasattr(estimator, "predict_proba"):
        p = steps.probabilities(graph, values, model.sigmoids, n_classes)
        deciding = p if estimator.predict_by_probability else deciding
    if n_classes == 2:
        return _Outputs(graph("Neg", values), 1, _largest(graph, deciding), p)
    if estimator.decision_function_shape == "ovr":
        return _Outputs(class_scores, n_classes, _largest(graph, deciding), p)
    return _Outputs(values, len(model.intercepts), _largest(graph, deciding), p)


def _linear_machine(graph: Graph, X: str, estimator: Any) -> _Outputs:
    weights, intercepts = linear_functions(estimator)
    scores = steps.affine(graph, X, weights, intercepts)
    if len(intercepts) > 1:
        return _Outputs(scores, len(intercepts), _largest(graph, scores))
    return _Outputs(scores, 1, graph.cast(graph("Greater", graph.take(scores, 0), 0.0), np.int64))


def _largest(graph: Graph, scores: str) -> str:
    return graph("ArgMax", scores, axis=1, keepdims=0)


def _decided(graph: Graph, outputs: _Outputs, parts: Parts) -> _Outputs:
    """Apply the model's calibration and its threshold."""
    if calibration := parts.calibration:
        curves, n_classes = read_calibration(calibration), len(calibration.classes_)
        p = steps.calibrated(graph, outputs.scores, calibration.method, curves, n_classes)
        outputs = _Outputs(None, 0, _largest(graph, p), p)
    if not parts.threshold:
        return outputs
    positive, value, method = parts.threshold
    if method == "predict_proba":
        score = graph.take(outputs.probabilities, positive)
    else:
        score = graph("Mul", graph.take(outputs.scores, 0), 1.0 if positive else -1.0)
    is_second = graph("GreaterOrEqual" if positive else "Less", score, value)
    return outputs._replace(winners=graph.cast(is_second, np.int64))


def _add_outputs(graph: Graph, outputs: _Outputs, labels: Array, flaws: str) -> None:
    """A row with a flaw gets NaN for every number, and the first label."""
    is_sound = graph.cast(graph("Equal", graph.take(flaws, 0), 0.0), np.int64)
    winners = graph("Mul", outputs.winners, is_sound)
    graph.output("prediction", graph("Gather", labels, winners), labels.dtype)
    if outputs.n_scores == 1:
        graph.output("scores", graph.take(graph("Add", outputs.scores, flaws), 0), np.float64)
    elif outputs.scores:
        graph.output("scores", graph("Add", outputs.scores, flaws), np.float64, outputs.n_scores)
    if outputs.probabilities:
        p = graph("Add", outputs.probabilities, flaws)
        graph.output("probabilities", p, np.float64, len(labels))


def _as_tensor(labels: Array) -> Array:
    return labels if labels.dtype.kind in "biuf" else labels.astype(str).astype(object)


def _input_columns(encoder: Encoder) -> dict[str, list[str]]:
    inputs: dict[str, list[str]] = {}
    for column in encoder.columns:
        inputs.setdefault("X" if column.categories is None else "text", []).append(column.name)
    return inputs


def _compare(content: bytes, model: Any, parts: Parts) -> None:
    encoder, operations, estimator, *_ = parts
    rows = trials.raw_rows(dense(trials.features(estimator)), encoder, operations)
    feeds = {name: rows[names].to_numpy() for name, names in _input_columns(encoder).items()}
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    results = session.run(None, feeds or {"X": rows})
    kept: Any = slice(None)
    if not is_regressor(estimator):  # A scaler with copy=False overwrites its input.
        kept = trials.untied(estimator, unwrap(model).transform(rows.copy()))
        if parts.calibration or parts.threshold:
            kept &= trials.clear_of_ties(model, rows.copy(), parts.threshold)
    for output, found in zip(session.get_outputs(), results, strict=True):
        wanted = _as_tensor(getattr(model, _METHODS[output.name])(rows.copy())).reshape(found.shape)
        are_labels = output.name == "prediction" and not is_regressor(estimator)
        if not (np.array_equal if are_labels else trials.agree)(wanted[kept], found[kept]):
            raise ValueError(
                f"In onnxruntime the graph does not reproduce the model's {output.name}, so "
                f"nothing was written. {trials.CAUSES}."
            )
