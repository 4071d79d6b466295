"""From data frames, arrays and lists of rows to tables."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.dtypes import StringDType

from widemargin.runtime.arrays import Array, Floats
from widemargin.tables.features import Column, plain_features
from widemargin.tables.table import DATA_FRAME, Table, mixed_cell, name_key, tidy

#: Up to this many rows are quicker to read cell by cell than through pandas.
_FEW_ROWS = 64


def as_frame(X: Any, *layouts: Sequence[str]) -> Any:
    """Return the rows as a pandas data frame.

    Columns that have no names get those of the first of `layouts` that is as wide as they are.
    """
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "column_names"):  # Arrow's table.
        return X.to_pandas()
    if hasattr(X, "columns"):  # Another library's data frame.
        return pd.DataFrame({name: np.asarray(X[name]) for name in X.columns})
    frame = pd.DataFrame(X)
    if not layouts or not isinstance(frame.columns, pd.RangeIndex):  # Dictionaries have names.
        return frame
    for names in layouts:
        if len(names) == frame.shape[1]:
            return frame.set_axis(names, axis=1)
    raise ValueError(
        f"The rows have {frame.shape[1]} columns, but the model needs {len(layouts[0])}."
    )


def table_of_rows(
    X: Any, wanted: Sequence[str], inputs: Sequence[str], columns: tuple[Column, ...] = ()
) -> Table | Floats:
    """Return rows to predict as a table, or as the `plain_features` of these `columns`.

    One row may be a dictionary or a `Series`.
    """
    is_row = isinstance(X, dict) and not any(map(pd.api.types.is_list_like, X.values()))
    if is_row or (isinstance(X, pd.Series) and X.index.inferred_type == "string"):
        X = [dict(X.items())]
    if isinstance(X, pd.DataFrame) and 0 < len(X) <= _FEW_ROWS:
        names, cells, lines = X.columns.tolist(), X.to_numpy(object).T.tolist(), X.index
    elif isinstance(X, list) and 0 < len(X) <= _FEW_ROWS and all(type(row) is dict for row in X):
        names, lines = list(dict.fromkeys(name for row in X for name in row)), range(len(X))
        cells = list(zip(*(map(row.get, names) for row in X), strict=True))
    else:
        return table_of_frame(as_frame(X, wanted, inputs), wanted)
    by_name = dict(zip(names, cells, strict=True))
    raw = plain_features(columns, by_name, len(X)) if len(by_name) == len(names) else None
    return Table(DATA_FRAME, names, list(map(_short_column, cells)), lines) if raw is None else raw


def _short_column(cells: Sequence[Any]) -> Array:
    if all(type(cell) is float or (type(cell) is int and abs(cell) < 2**53) for cell in cells):
        return np.array(cells, np.float64)
    return _texts(None if pd.isna(cell) is True else cell for cell in cells)


def table_of_frame(
    frame: Any, wanted: Iterable[str] | None = None, source: str = DATA_FRAME
) -> Table:
    """Return a data frame as a table. If only some names are wanted, other columns stay empty."""
    keys, columns, categorical = set(map(name_key, wanted or ())), [], set()
    for position, (name, series) in enumerate(frame.items()):
        is_wanted = wanted is None or name_key(tidy(str(name))) in keys
        columns.append(_cells(series) if is_wanted else np.broadcast_to(np.nan, len(frame)))
        if isinstance(series.dtype, pd.CategoricalDtype):
            categorical.add(position)
    headings = frame.columns.tolist()
    return Table(source, headings, columns, frame.index, categorical=frozenset(categorical))


def _cells(series: Any) -> Array:
    if isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind not in "iuf":
        series = pd.Series(series.to_numpy(object, na_value=None), dtype=object)
    if series.dtype == object:
        series = series.infer_objects()
    if series.dtype.kind == "M" and series.dt.tz is None:
        return np.asarray(series.to_numpy("datetime64[us]"))
    if series.dtype.kind == "m":
        series = series.dt.total_seconds()
    if series.dtype.kind in "iu" and not series.hasnans:  # float64 would round a long identifier.
        return np.asarray(series.to_numpy(f"{series.dtype.kind}8"))
    if series.dtype.kind == "f":
        return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
    try:
        codes, values = pd.factorize(series)
    except TypeError:  # Cells such as lists cannot be hashed.
        codes, values = pd.factorize(series.map(str, na_action="ignore"))
    return np.asarray(_texts([*values.tolist(), None])[codes])  # A missing value has the code −1.


def _texts(cells: Iterable[Any]) -> Array:
    return np.array(list(map(mixed_cell, cells)), StringDType())
