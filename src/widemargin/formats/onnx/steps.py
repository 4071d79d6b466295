"""Each step of a prediction in ONNX's ordinary operators, since its SVM operators are float32."""

import math
from typing import Any, assert_never

import numpy as np

from widemargin.formats.onnx.graph import Graph
from widemargin.kernels.kernel import Kernel, dense
from widemargin.kernels.kinds import Function, Measure
from widemargin.models.model import KernelModel, pair_numbers
from widemargin.models.probability import LEAST_PROBABILITY
from widemargin.runtime.arrays import Floats

#: An ONNX file holds at most 2 GiB. This leaves room for the rest of it.
_LARGEST_MATRIX = 1.5 * 2**30


def affine(graph: Graph, X: str, weights: Any, intercepts: Any) -> str:
    """Return X·wᵀ + b, where `weights` has a row for each function."""
    return graph("Add", graph("MatMul", X, _stored(weights).T), intercepts)


def decision_values(graph: Graph, X: str, model: KernelModel) -> str:
    """Return a tensor with a column for each decision function."""
    if model.kernel.kind.is_linear:
        return affine(graph, X, model.linear_weights(), model.intercepts)
    K = _kernel_values(graph, X, model.kernel, model.vectors)
    n_classes = len(model.n_support)
    if n_classes <= 2:
        return affine(graph, K, model.coefficients, model.intercepts)
    # A pair's value is the sum over its first class's support vectors plus that over its second's.
    members = np.split(np.arange(len(model.support)), np.cumsum(model.n_support)[:-1])
    shares = [graph("MatMul", graph.take(K, own), model.coefficients[:, own].T) for own in members]
    places = np.argsort(pair_numbers(n_classes), axis=None).reshape(-1, 2)
    values = graph.sum(graph.take(graph("Concat", *shares, axis=1), places), 2)
    return graph("Add", values, model.intercepts)


def _kernel_values(graph: Graph, X: str, kernel: Kernel, vectors: Any) -> str:
    """Return K(X, vectors), in the same two steps as `Kernel.values`."""
    match kernel.kind.of:
        case Measure.PRODUCT:
            m = graph("MatMul", X, _stored(vectors).T)
        case Measure.SQUARED_DISTANCE:
            m = _squared_distances(graph, X, _stored(vectors))
        case _:
            raise ValueError(f"A model with a {kernel.name} kernel cannot be converted to ONNX.")
    gamma, coef0 = float(kernel.gamma), float(kernel.coef0)
    match kernel.kind.function:
        case Function.IDENTITY:
            return m
        case Function.POWER:
            return graph("Pow", graph("Add", graph("Mul", m, gamma), coef0), float(kernel.degree))
        case Function.TANH:
            return graph("Tanh", graph("Add", graph("Mul", m, gamma), coef0))
        case Function.DECAY:
            return graph("Exp", graph("Mul", m, -gamma))
        case unknown:
            assert_never(unknown)


def _squared_distances(graph: Graph, X: str, vectors: Floats) -> str:
    """Return ‖x‖² + ‖z‖² − 2x·z, about an origin in the data so that few digits cancel."""
    origin = np.median(vectors, axis=0) if len(vectors) else 0.0
    X, vectors = graph("Sub", X, origin), vectors - origin
    norms = graph.sum(graph("Mul", X, X), 1, keepdims=True)
    return graph("Add", affine(graph, X, -2 * vectors, (vectors**2).sum(axis=1)), norms)


def _stored(matrix: Any) -> Floats:
    if (size := 8 * math.prod(matrix.shape)) > _LARGEST_MATRIX:
        raise ValueError(
            f"The model is too large for ONNX: its {matrix.shape[0]:,} vectors of "
            f"{matrix.shape[1]:,} features take {size / 2**30:.1f} GiB as a dense matrix, and the "
            f"limit is {_LARGEST_MATRIX / 2**30} GiB."
        )
    return dense(matrix)


def votes_and_scores(graph: Graph, values: str, n_classes: int) -> tuple[str, str]:
    """Return each class's votes, and its votes plus a confidence in (−⅓, ⅓) that breaks ties."""
    own = graph.take(values, pair_numbers(n_classes))
    is_second = np.tri(n_classes, n_classes - 1, -1, dtype=bool)
    wins = graph("Xor", graph("Greater", own, 0.0), is_second)
    votes = graph.sum(graph.cast(wins, np.float64), 2)
    confidence = graph.sum(graph("Mul", own, np.where(is_second, -1.0, 1.0)), 2)
    bound = graph("Mul", graph("Add", graph("Abs", confidence), 1.0), 3.0)
    return votes, graph("Add", votes, graph("Div", confidence, bound))


def probabilities(graph: Graph, values: str, sigmoids: Floats, n_classes: int) -> str:
    """Return the graph of `models.probability.class_probabilities`."""
    logits = graph("Sub", graph("Mul", values, -sigmoids[0]), sigmoids[1])
    first_wins = graph("Clip", graph("Sigmoid", logits), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    both = graph("Concat", first_wins, graph("Sub", 1.0, first_wins), axis=1)
    if n_classes == 2:
        return both
    first, second = np.triu_indices(n_classes, 1)
    places, identity = np.zeros((n_classes, n_classes), np.int64), np.eye(n_classes)
    places[first, second], places[second, first] = np.arange(2 * len(first)).reshape(2, -1)
    r = graph("Mul", graph.take(both, places), 1 - identity)
    diagonal = graph("Mul", graph.sum(graph("Mul", r, r), 1, keepdims=True), identity)
    products = graph("Mul", r, graph("Transpose", r, perm=[0, 2, 1]))
    p = _solve_for_ones(graph, graph("Add", graph("Sub", 1.0, products), diagonal), n_classes)
    p = graph("Max", p, 1e-300)
    return graph("Div", p, graph.sum(p, 1, keepdims=True))


def _solve_for_ones(graph: Graph, systems: str, size: int) -> str:
    """Solve A·p = 1 by Gauss–Jordan elimination. A is positive definite, so needs no pivoting."""
    augmented = graph("Pad", systems, np.array([0, 0, 0, 0, 0, 1], np.int64), 1.0)
    for step, unit in enumerate(np.eye(size)):
        row = graph.take(augmented, [step], axis=1)
        row = graph("Div", row, graph.take(row, [step], axis=2))
        multiples = graph("Sub", graph.take(augmented, [step], axis=2), unit[:, None])
        augmented = graph("Sub", augmented, graph("Mul", multiples, row))
    return graph.take(augmented, size, axis=2)
