"""A graph's inputs, and the steps that turn them into the estimator's features."""

import math
from typing import assert_never

import numpy as np

from widemargin.exchange.preprocessing import Affine, Clip, Operation, UnitNorm
from widemargin.formats.onnx.graph import ML_DOMAIN, Graph
from widemargin.formats.onnx.steps import row_norms
from widemargin.tables.encoder import Encoder

#: scikit-learn leaves a row with a smaller norm as it is.
_LEAST_NORM = 10 * float(np.finfo(np.float64).eps)


def features(graph: Graph, encoder: Encoder, operations: list[Operation]) -> str:
    """Declare the inputs, `X` for numbers and `text` for categories; encode and scale them."""
    columns = encoder.columns
    numeric = [column for column in columns if column.categories is None]
    textual = [column.categories for column in columns if column.categories is not None]
    parts = []
    if numeric or not columns:
        X = graph.input("X", np.float64, len(numeric) or encoder.n_features)
        if any(column.fill is not None for column in numeric):
            fills = np.array([math.nan if c.fill is None else c.fill for c in numeric], np.float64)
            X = graph("Where", graph("Equal", X, X), X, fills)
        parts.append(X)
    if textual:
        text = graph.input("text", object, len(textual))
        parts += [_one_hot(graph, graph.take(text, [n]), names) for n, names in enumerate(textual)]
        is_text = [
            column.categories is not None for column in columns for _ in column.feature_names
        ]
        places = np.argsort(np.argsort(is_text, kind="stable"))
        X = graph.take(graph("Concat", *parts, axis=1), places)
    scaling = [Affine(encoder.offset, encoder.factor)] if encoder.scales else []
    for operation in *scaling, *operations:
        X = _apply(graph, X, operation)
    return X


def _apply(graph: Graph, X: str, operation: Operation) -> str:
    match operation:
        case Affine(offset, factor):
            return graph("Mul", graph("Sub", X, offset), factor)
        case Clip(low, high):
            return graph("Clip", X, low, high)
        case UnitNorm(norm):
            norms = row_norms(graph, X, norm)
            return graph("Div", X, graph("Where", graph("Less", norms, _LEAST_NORM), 1.0, norms))
        case unknown:
            assert_never(unknown)


def _one_hot(graph: Graph, column: str, categories: tuple[str, ...]) -> str:
    numbers = np.arange(len(categories), dtype=np.int64)
    codes = graph(
        "LabelEncoder",
        column,
        domain=ML_DOMAIN,
        keys_strings=categories,
        values_int64s=numbers.tolist(),
        default_int64=-1,
    )
    return graph.cast(graph("Equal", codes, numbers), np.float64)
