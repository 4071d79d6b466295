"""A graph's inputs, and the steps that turn them into the estimator's features."""

import math
from typing import assert_never

import numpy as np

from widemargin.exchange.preprocessing import Affine, Clip, Operation, Select, UnitNorm
from widemargin.formats.onnx.graph import ML_DOMAIN, Graph
from widemargin.formats.onnx.steps import row_norms
from widemargin.tables.encoder import Encoder
from widemargin.tables.features import Column

#: scikit-learn leaves a row with a smaller norm as it is.
_LEAST_NORM = 10 * float(np.finfo(np.float64).eps)


def features(graph: Graph, encoder: Encoder, operations: list[Operation]) -> tuple[str, str]:
    """Declare the inputs, `X` for numbers and `text` for categories; encode and scale them.

    Also return a column that is NaN for a row with NaN or infinity, and 0 for any other.
    """
    columns = encoder.columns
    numeric = [column for column in columns if column.categories is None]
    textual = [column for column in columns if column.categories is not None]
    parts = []
    if numeric or not columns:
        parts.append(X := graph.input("X", np.float64, len(numeric) or encoder.n_features))
    if any(column.fill is not None for column in numeric):
        fills = np.array([math.nan if c.fill is None else c.fill for c in numeric], np.float64)
        is_known = graph("Equal", X, X)
        parts = [X := graph("Where", is_known, X, fills)]
    if marked := [place for place, column in enumerate(numeric) if column.marks_empty]:
        parts.append(graph.cast(graph("Not", graph.take(is_known, marked)), np.float64))
    if textual:
        text = graph.input("text", object, len(textual))
        parts += [_one_hot(graph, graph.take(text, [n]), own) for n, own in enumerate(textual)]
    if textual or marked:  # The parts hold the numbers, the marks of empty cells, and categories.
        kinds = [2 if c.categories else place for c in columns for place in range(c.n_features)]
        places = np.argsort(np.argsort(kinds, kind="stable"))
        X = graph.take(graph("Concat", *parts, axis=1), places)
    # 0·x is 0 for a finite x, and otherwise NaN.
    flaws = graph.sum(graph("Mul", X, 0.0), 1, keepdims=True)
    scaling = [Affine(encoder.offset, encoder.factor)] if encoder.scales else []
    for operation in *scaling, *operations:
        X = _apply(graph, X, operation)
    return X, flaws


def _apply(graph: Graph, X: str, operation: Operation) -> str:
    match operation:
        case Affine(offset, factor):
            return graph("Mul", graph("Sub", X, offset), factor)
        case Clip(low, high):
            return graph("Clip", X, low, high)
        case UnitNorm(norm):
            norms = row_norms(graph, X, norm)
            return graph("Div", X, graph("Where", graph("Less", norms, _LEAST_NORM), 1.0, norms))
        case Select(kept, _):
            return graph.take(X, kept)
        case unknown:
            assert_never(unknown)


def _one_hot(graph: Graph, cells: str, column: Column) -> str:
    known, numbers = column.codes_of_spellings(), np.arange(column.n_features, dtype=np.int64)
    codes = graph(
        "LabelEncoder",
        cells,
        domain=ML_DOMAIN,
        keys_strings=list(known),
        values_int64s=list(known.values()),
        default_int64=-1,
    )
    return graph.cast(graph("Equal", codes, numbers), np.float64)
