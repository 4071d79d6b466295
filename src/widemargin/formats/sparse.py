"""Sparse matrices from outside. SciPy's loops trust their indices as blindly as ours do."""

from typing import Any

import numpy as np
from scipy import sparse


def checked_sparse(X: Any) -> Any:
    """Return a sparse X as CSR with sorted indices and no repeats, and any other X as it is.

    SciPy builds most matrices without a look at their indices, and anyone can change them later.
    X is never changed, and shares its arrays with the result unless they need work.
    """
    if not sparse.issparse(X):
        return X
    if X.ndim != 2:
        raise ValueError(f"Expected 2D input, got a sparse array of shape {X.shape}.")
    if X.format != "csr":
        _check_convertible(X)
        X = X.tocsr()
    check_compressed(X.shape, X.data, X.indices, X.indptr)
    # A new matrix, since the old one may remember an order that it no longer has.
    arrays = tuple(map(np.ascontiguousarray, (X.data, X.indices, X.indptr)))
    X = type(X)(arrays, shape=X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def check_compressed(
    shape: Any, data: Any, indices: Any, starts: Any, axis: str = "column"
) -> None:
    """Check the arrays of a CSR matrix. SciPy's own full check skips an empty matrix's rows."""
    height, width = shape
    _check_indices(indices, data, width, axis)
    _require(
        _are_integers(starts)
        and len(starts) == height + 1
        and starts[0] == 0
        and starts[-1] == len(indices)
        and (starts[:-1] <= starts[1:]).all(),
        f"its indptr must be {height + 1} integers that rise from 0 to {len(indices)}",
    )


def _check_convertible(X: Any) -> None:
    """Check what SciPy relies on when it converts this format to CSR."""
    height, width = X.shape
    match X.format:
        case "csc":
            check_compressed((width, height), X.data, X.indices, X.indptr, "row")
        case "bsr":
            _require(np.ndim(X.data) == 3 and 0 not in X.blocksize, "its blocks are not matrices")
            (rows, spare_rows), (columns, spare_columns) = map(divmod, X.shape, X.blocksize)
            _require(spare_rows == spare_columns == 0, "its blocks do not tile it")
            check_compressed((rows, columns), X.data[:, 0, 0], X.indices, X.indptr, "block")
        case "coo":
            _check_indices(X.row, X.data, height, "row")
            _check_indices(X.col, X.data, width, "column")
        case "lil":
            lengths = list(map(len, X.rows))
            is_whole = len(lengths) == height and lengths == list(map(len, X.data))
            _require(is_whole, "its rows and its data differ in length")
        case "dia":
            is_whole = _are_integers(X.offsets) and np.shape(X.data)[:-1] == X.offsets.shape
            _require(is_whole, "it needs one offset for each diagonal")


def _check_indices(indices: Any, data: Any, limit: int, axis: str) -> None:
    _require(
        _are_integers(indices) and isinstance(data, np.ndarray) and data.shape == indices.shape,
        f"it needs one integer {axis} index for each value",
    )
    if len(indices) and not 0 <= indices.min() <= indices.max() < limit:
        raise _malformed(
            f"its {axis} indices run from {indices.min()} to {indices.max()}, but its shape "
            f"allows 0 to {limit - 1}"
        )


def _are_integers(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype.kind in "iu"


def _require(holds: Any, cause: str) -> None:
    if not holds:
        raise _malformed(cause)


def _malformed(cause: str) -> ValueError:
    return ValueError(f"The sparse matrix is malformed: {cause}.")
