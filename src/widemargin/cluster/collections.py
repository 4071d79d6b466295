"""Dask's arrays and data frames as blocks of rows. Dask is imported only once one has arrived."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Array, Matrix


def is_dask(data: Any) -> bool:
    """An xarray has these methods too, but no blocks of its own."""
    return hasattr(data, "__dask_graph__") and hasattr(data, "to_delayed")


def is_on_cluster(data: Any) -> bool:
    """Whether this is a Dask collection, and there is a client to work on it."""
    distributed = sys.modules.get("distributed")
    if not (distributed and is_dask(data)):
        return False
    try:
        return distributed.get_client() is not None
    except ValueError:
        return False


def gathered(data: Any) -> Any:
    """A Dask collection computed in this process, or anything else as it is."""
    return data.compute() if is_dask(data) else data


def sample_row(X: Any) -> Any:
    """A row of zeros with the width and the column names of X, for checks that need no data."""
    if X.ndim != 2 or not X.shape[1] > 0:
        raise ValueError(f"X must have rows and a known number of columns, not shape {X.shape}.")
    if hasattr(X, "columns"):
        import pandas as pd

        return pd.DataFrame(np.zeros((1, len(X.columns))), columns=X.columns)
    return np.zeros((1, X.shape[1]))


def row_blocks(X: Any, *, counted: bool) -> Any:
    """X as a Dask array whose chunks are whole rows, of known heights if `counted`."""
    if hasattr(X, "columns"):
        return X.to_dask_array(lengths=True if counted else None)
    if np.isnan(X.shape[0]) and (counted or X.numblocks[1] > 1):
        raise ValueError(
            "The chunks of X have unknown sizes. Call X.compute_chunk_sizes() first, or make the "
            "array with to_dask_array(lengths=True)."
        )
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def checked_block(block: Any) -> Matrix:
    if sparse.issparse(block):
        block = sparse.csr_matrix(block, dtype=np.float64, copy=True)
        block.sum_duplicates()
    elif np.iscomplexobj(block):
        raise ValueError("Complex data is not supported.")
    else:
        try:
            block = np.ascontiguousarray(block, dtype=np.float64)
        except (ValueError, TypeError, RuntimeError) as error:
            raise ValueError(
                f"The chunks of X must be NumPy arrays or SciPy sparse matrices of numbers: {error}"
            ) from None
    if not np.isfinite(block.data if sparse.issparse(block) else block).all():
        raise ValueError("Input X contains NaN or infinity.")
    return block


def stacked(blocks: list[Matrix]) -> Matrix:
    if len(blocks) == 1:
        return blocks[0]
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack([sparse.csr_matrix(block) for block in blocks], format="csr")
    return np.concatenate(blocks)


def map_rows(X: Any, function: Callable[[Matrix], Array]) -> Any:
    """Lazily apply a function that gives a value, or a row of values, for each row."""
    import dask

    X = row_blocks(X, counted=False)
    nothing = function(np.zeros((1, X.shape[1])))[:0]
    shared = dask.delayed(function, traverse=False)  # One copy in the graph serves every block.
    # Values pass as a column: to drop an axis, older Dask concatenates, which fails if sparse.
    meta = nothing if nothing.ndim == 2 else nothing[:, None]
    chunks = X.chunks[0], meta.shape[1:]
    rows = X.map_blocks(_apply, shared, meta, dtype=meta.dtype, meta=meta, chunks=chunks)
    return rows if nothing.ndim == 2 else rows[:, 0]


def _apply(block: Any, function: Callable[[Matrix], Array], nothing: Array) -> Array:
    count = block.shape[0]
    return function(checked_block(block)).reshape(count, -1) if count else nothing


def each_block(X: Any, function: Callable[[Matrix], Any]) -> list[Any]:
    """The function's result on each block of rows. A local matrix is one block."""
    if not is_dask(X):
        return [function(X)]
    import dask

    blocks = X.to_delayed().ravel()
    return list(
        dask.compute(*(dask.delayed(function)(dask.delayed(checked_block)(b)) for b in blocks))
    )
