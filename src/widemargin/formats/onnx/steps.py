"""Each step of a prediction in ONNX's ordinary operators, since its SVM operators are float32."""

import math
from typing import Any, assert_never

import numpy as np
from scipy import sparse

from widemargin.formats.onnx.graph import Graph, check_size
from widemargin.kernels.kernel import Kernel, dense
from widemargin.kernels.kinds import Function, Measure
from widemargin.models.model import KernelModel, pair_numbers
from widemargin.models.probability import LEAST_PROBABILITY
from widemargin.runtime.arrays import Floats, Indices


def affine(graph: Graph, X: str, weights: Any, intercepts: Any) -> str:
    """Return X·wᵀ + b, where `weights` has a row for each function."""
    used = _used_features(weights)
    X = _take_features(graph, X, used, weights.shape[1])
    return graph("Add", graph("MatMul", X, _dense_block(weights, used).T), intercepts)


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
            m = affine(graph, X, vectors, 0.0)
        case Measure.SQUARED_DISTANCE:
            m = _squared_distances(graph, X, vectors)
        case Measure.COSINE:
            lengths = graph("Mul", row_norms(graph, X, "l2"), _squared_norms(vectors) ** 0.5)
            m = _ratio(graph, affine(graph, X, vectors, 0.0), lengths)
        case Measure.TANIMOTO:
            products = affine(graph, X, vectors, 0.0)
            norms = graph("Add", graph("ReduceSumSquare", X, axes=[1]), _squared_norms(vectors))
            m = _ratio(graph, products, graph("Sub", norms, products))
        # These two are no matrix product: they would need a tensor of rows × vectors × features.
        case Measure.MANHATTAN_DISTANCE | Measure.CHI2_DISTANCE | None:
            raise ValueError(f"A model with a {kernel.name} kernel cannot be converted to ONNX.")
        case measure:
            assert_never(measure)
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


def _squared_distances(graph: Graph, X: str, vectors: Any) -> str:
    """Return ‖x‖² + ‖z‖² − 2x·z, about an origin in the data so that few digits cancel."""
    used = _used_features(vectors)
    block, origin = _dense_block(vectors, used), np.zeros(vectors.shape[1])
    origin[used] = np.median(block, axis=0) if len(block) else 0.0
    X, block = graph("Sub", X, origin), block - origin[used]
    products = graph("MatMul", _take_features(graph, X, used, len(origin)), -2 * block.T)
    norms = graph("Add", graph("ReduceSumSquare", X, axes=[1]), (block**2).sum(axis=1))
    return graph("Add", products, norms)


def _squared_norms(vectors: Any) -> Floats:
    return np.asarray((_dense_block(vectors, _used_features(vectors)) ** 2).sum(axis=1))


def _ratio(graph: Graph, products: str, sizes: str) -> str:
    """Return products / sizes, which is 0 for a row of zeros."""
    return graph("Div", products, graph("Where", graph("Greater", sizes, 0.0), sizes, 1.0))


def row_norms(graph: Graph, X: str, norm: str) -> str:
    """Return a column of "l1", "l2" or "max" norms. Many runtimes lack ReduceL2 in float64."""
    if norm == "l2":
        return graph("Sqrt", graph("ReduceSumSquare", X, axes=[1]))
    sizes = graph("Abs", X)
    return (
        graph.sum(sizes, 1, keepdims=True) if norm == "l1" else graph("ReduceMax", sizes, axes=[1])
    )


def _used_features(matrix: Any) -> Indices:
    """Return the columns that the graph stores: of a sparse matrix, those that are not empty."""
    if not sparse.issparse(matrix):
        return np.arange(matrix.shape[1])
    return np.union1d(matrix.tocsr().indices, [0])  # An operand with no columns is not portable.


def _take_features(graph: Graph, X: str, used: Indices, width: int) -> str:
    return X if len(used) == width else graph.take(X, used)


def _dense_block(matrix: Any, used: Indices) -> Floats:
    matrix = matrix if len(used) == matrix.shape[1] else matrix.tocsr()[:, used]
    check_size(8 * math.prod(matrix.shape))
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


def calibrated(graph: Graph, scores: str, method: str, curves: list[Floats], n_classes: int) -> str:
    """Return the probabilities of scikit-learn's `CalibratedClassifierCV`."""
    if method == "temperature":
        logits = graph("Mul", scores, np.array([-1.0, 1.0])) if n_classes == 2 else scores
        return graph("Softmax", graph("Mul", logits, curves[0]), axis=1)
    columns = []
    for number, curve in enumerate(curves):
        score = graph.take(scores, [number])
        if method == "sigmoid":
            columns.append(graph("Sigmoid", graph("Sub", graph("Mul", score, -curve[0]), curve[1])))
            continue
        # A broken line is its first height plus a ramp for each segment.
        x, y = np.column_stack([curve, curve[:, -1] + (1, 0)])
        ramps = graph("Clip", graph("Div", graph("Sub", score, x[:-1]), np.diff(x)), 0.0, 1.0)
        columns.append(graph("Add", graph("MatMul", ramps, np.diff(y)[:, None]), y[0]))
    if n_classes == 2:
        return graph("Concat", graph("Sub", 1.0, columns[0]), columns[0], axis=1)
    p = graph("Add", graph("Concat", *columns, axis=1), 1e-300)  # Zeros become equal shares.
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
