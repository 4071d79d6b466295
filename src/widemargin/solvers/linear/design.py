"""The working copy of X that the linear solvers read."""

from typing import NamedTuple

import numpy as np

from widemargin.kernels.rows import Rows, rows_of
from widemargin.runtime.arrays import (
    Floats,
    Indices,
    Int32s,
    Matrix,
    Written,
)
from widemargin.runtime.loops import entry_point, unsigned
from widemargin.solvers.linear.matrices import is_dense


class Design(NamedTuple):
    rows: Rows
    width: int
    #: The columns of X that it has.
    columns: Indices
    #: Each row's ‖x‖², and the median of those above 0.
    norms: Floats
    typical_norm: float


def design(X: Matrix, chosen: Indices, constant: float | None, wanted: Indices) -> Design:
    """Return the chosen rows of X, with a last column of `constant` if there is one.

    Sparse rows lose the columns that they do not use, except those `wanted`.
    """
    source, position = rows_of(X), np.empty(X.shape[1], np.int32)
    if isinstance(X, np.ndarray):
        columns = np.arange(X.shape[1])
    else:
        used = np.zeros(X.shape[1], dtype=bool)
        used[source.features] = used[wanted] = used[0] = True
        columns = used.nonzero()[0]
        position[columns] = np.arange(len(columns))
    starts = np.zeros(len(chosen) + 1, np.intp)
    np.cumsum(np.diff(source.starts)[chosen] + (constant is not None), out=starts[1:])
    features = np.empty(0 if is_dense(source) else starts[-1], np.int32)
    rows, norms = Rows(starts, features, np.empty(starts[-1])), np.empty(len(chosen))
    _copy_rows(source, chosen, position, len(columns), constant or 0.0, rows, norms)
    positive = norms[norms > 0]
    middle = (len(positive) - 1) // 2
    typical = float(np.partition(positive, middle)[middle]) if len(positive) else 1.0
    return Design(rows, len(columns) + (constant is not None), columns, norms, typical)


@entry_point(reorder=True)
def _copy_rows(
    X: Rows,
    chosen: Indices,
    position: Int32s,
    last_column: int,
    constant: float,
    rows: Written[Rows],
    norms: Written[Floats],
) -> None:
    for row, i in enumerate(chosen):
        start, to, length = X.starts[i], rows.starts[row], X.starts[i + 1] - X.starts[i]
        norm = constant * constant
        for j in range(length):
            rows.values[unsigned(to + j)] = value = X.values[unsigned(start + j)]
            norm += value * value
        for j in range(0 if is_dense(X) else length):
            rows.features[unsigned(to + j)] = position[unsigned(X.features[unsigned(start + j)])]
        if constant > 0:
            rows.values[to + length] = constant
            if not is_dense(X):
                rows.features[to + length] = last_column
        norms[row] = norm
