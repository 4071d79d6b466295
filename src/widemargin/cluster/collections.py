"""Dask's arrays and data frames as blocks of rows. Dask is imported only once one has arrived."""

import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.formats.sparse import checked_sparse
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


def computed(*data: Any) -> tuple[Any, ...]:
    """The data in this process. Dask's collections among it come from one computation.

    Computed apart, X and y could come out in different orders, as after a shuffle.
    """
    if not (lazy := [part for part in data if is_dask(part)]):
        return data
    module = import_module("widemargin.cluster.workers" if is_on_cluster(lazy[0]) else "dask")
    return _with_results(data, module.compute(*lazy))


@contextmanager
def together(X: Any, *columns: Any) -> Iterator[tuple[Any, ...]]:
    """X and its columns from one computation: held by the workers if X is on a cluster."""
    data = X, *columns
    if not is_on_cluster(X):
        yield computed(*data)
        return
    from widemargin.cluster.workers import persisted

    with persisted(*filter(is_dask, data)) as results:
        yield _with_results(data, results)


def _with_results(data: Sequence[Any], results: Sequence[Any]) -> tuple[Any, ...]:
    remaining = iter(results)
    return tuple(next(remaining) if is_dask(part) else part for part in data)


@contextmanager
def on_workers(X: Any, *columns: Any) -> Iterator[tuple[Any, ...]]:
    """X as a Dask array of checked blocks of known heights, and its columns in this process."""
    import dask

    with together(X, *columns) as (X, *rest):
        X = row_blocks(X)
        each = [dask.delayed(_fingerprint)(block) for block in X.to_delayed().ravel()]
        fingerprints, *rest = computed(dask.delayed(each), *rest)
        chunks = tuple(height for height, _ in fingerprints), X.shape[1:]
        unchanged = partial(_unchanged, fingerprints)
        yield X.map_blocks(unchanged, chunks=chunks, meta=np.empty((0, 0))), *rest


def _fingerprint(block: Any) -> tuple[int, int]:
    """The height of a block, and a checksum of its values."""
    block, checksum = checked_block(block), 0
    for part in (block.indptr, block.indices, block.data) if sparse.issparse(block) else (block,):
        checksum = zlib.crc32(part.ravel().view(np.uint8), checksum)
    return block.shape[0], checksum


def _unchanged(fingerprints: list[tuple[int, int]], block: Any, block_id: Any = None) -> Any:
    if _fingerprint(block) != fingerprints[block_id[0]]:
        raise ValueError(
            "A chunk of X was lost with its worker, and came out differently when it was computed "
            "again, as after a shuffle. It no longer matches y. Write the rows to files first, and "
            "fit on those."
        )
    return block


def sample_row(X: Any) -> Any:
    """A row of zeros with the width and the column names of X, for checks that need no data."""
    if X.ndim != 2 or not X.shape[1] > 0:
        raise ValueError(f"X must have rows and a known number of columns, not shape {X.shape}.")
    if hasattr(X, "columns"):
        import pandas as pd

        return pd.DataFrame(np.zeros((1, len(X.columns))), columns=X.columns)
    return np.zeros((1, X.shape[1]))


def row_blocks(X: Any) -> Any:
    """X as a Dask array whose chunks are whole rows."""
    if hasattr(X, "columns"):
        return X.to_dask_array()
    if np.isnan(X.shape[0]) and X.numblocks[1] > 1:
        raise ValueError(
            "The chunks of X have unknown sizes. Call X.compute_chunk_sizes() first, or make the "
            "array with to_dask_array(lengths=True)."
        )
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def checked_block(block: Any) -> Matrix:
    if np.iscomplexobj(block):
        raise ValueError("Complex data is not supported.")
    if sparse.issparse(block):
        block = sparse.csr_matrix(checked_sparse(block), dtype=np.float64)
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

    X = row_blocks(X)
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
    return list(computed(*(dask.delayed(function)(dask.delayed(checked_block)(b)) for b in blocks)))
