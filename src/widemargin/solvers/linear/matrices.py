"""All that differs between dense and sparse rows."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from widemargin.kernels.rows import rows_of
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.threads import stop_if_abandoned
from widemargin.solvers.linear.loops import add_half_gram

#: Work is counted in sparse multiply-adds. BLAS does about this many in the time of one.
BLAS_SPEED = 16
#: The most work in one compiled call, so that Ctrl-C is heard.
_CALL_WORK = 3e7


def design(
    X: Matrix, rows: Indices, constant: float | None, wanted: Indices
) -> tuple[Matrix, Indices]:
    """Return these rows of X with a last column of `constant`, and the columns of X kept.

    Sparse rows lose the columns that they do not use, except those `wanted`.
    """
    if len(rows) < X.shape[0]:
        X = X[rows]
    columns = np.arange(X.shape[1])
    last = np.full((len(rows), 0 if constant is None else 1), constant, dtype=np.float64)
    if not sparse.issparse(X):
        return np.ascontiguousarray(np.hstack([X, last])), columns
    used = np.zeros(X.shape[1], dtype=bool)
    used[X.indices] = used[wanted] = used[0] = True
    if not used.all():
        columns = columns[used]
        X = X[:, columns]
    return sparse.hstack([sparse.csr_array(X), sparse.csr_array(last)], format="csr"), columns


def row_lengths(X: Matrix) -> Floats:
    lengths = np.diff(X.indptr) if sparse.issparse(X) else np.full(len(X), X.shape[1])
    return lengths.astype(np.float64)


def squares(X: Matrix) -> Matrix:
    if sparse.issparse(X):
        return type(X)((X.data**2, X.indices, X.indptr), shape=X.shape)
    return X**2


def scaled_rows(X: Matrix, factors: Floats) -> Matrix:
    if sparse.issparse(X):
        return type(X)((X.data * factors.repeat(np.diff(X.indptr)), X.indices, X.indptr), X.shape)
    return X * factors[:, None]


def transposed(X: Matrix) -> Matrix:
    return X.T.tocsr() if sparse.issparse(X) else np.ascontiguousarray(X.T)


def batches(work: Floats) -> Iterator[slice]:
    """Cut a run of items into slices that each make one short compiled call."""
    total = np.cumsum(work)
    cuts = np.searchsorted(total, np.arange(_CALL_WORK, total[-1] if len(work) else 0, _CALL_WORK))
    for start, stop in pairwise([0, *cuts, len(work)]):
        stop_if_abandoned()
        if start < stop:
            yield slice(start, stop)


def gram_work(X: Matrix) -> float:
    return float(min((row_lengths(X) ** 2).sum(), X.shape[0] * X.shape[1] ** 2 / BLAS_SPEED)) / 2


def gram(X: Matrix, factors: Floats) -> Floats:
    """Return Xᵀ·diag(factors)·X as a dense array, for factors of at least 0."""
    width = X.shape[1]
    total = np.zeros((width, width))
    if sparse.issparse(X) and gram_work(X) == (row_lengths(X) ** 2).sum() / 2:
        rows = rows_of(X)
        for batch in batches(row_lengths(X) ** 2 / 2):
            add_half_gram(rows._replace(starts=rows.starts[batch.start :]), factors[batch], total)
        total = total + total.T
        total[np.diag_indices(width)] /= 2
        return total
    for batch in batches(np.full(X.shape[0], width * (width / BLAS_SPEED / 4 + 16))):
        block = X[batch].toarray() if sparse.issparse(X) else X[batch]
        block = block * np.sqrt(factors[batch, None])
        total += block.T @ block
    return total
