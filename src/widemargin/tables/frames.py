"""From data frames, arrays and lists of rows to tables."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.dtypes import StringDType

from widemargin.runtime.arrays import Array
from widemargin.tables.table import DATA_FRAME, Table, cell_text, name_key, tidy

#: Up to this many rows are quicker to encode cell by cell than column by column.
_FEW_ROWS = 64


def as_frame(X: Any, *layouts: Sequence[str]) -> Any:
    """Return the rows as a pandas data frame.

    Columns that have no names get those of the first of `layouts` that is as wide as they are.
    """
    if isinstance(X, pd.DataFrame):
        return X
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


def few_records(X: Any) -> list[dict[Any, Any]] | None:
    """Return each row's cells by name, if X is a short data frame or list of dictionaries."""
    if isinstance(X, pd.DataFrame) and len(X) <= _FEW_ROWS and X.columns.is_unique:
        names = X.columns.tolist()
        return [dict(zip(names, row, strict=True)) for row in X.to_numpy(object).tolist()]
    is_short = isinstance(X, list) and len(X) <= _FEW_ROWS
    return X if is_short and all(isinstance(row, dict) for row in X) else None


def table_of_frame(
    frame: Any, wanted: Iterable[str] | None = None, source: str = DATA_FRAME
) -> Table:
    """Return a data frame as a table. If only some names are wanted, other columns stay empty."""
    names, keys = [tidy(str(name)) for name in frame.columns], set(map(name_key, wanted or ()))
    columns, categorical = [], set()
    for position, (name, (_, series)) in enumerate(zip(names, frame.items(), strict=True)):
        is_wanted = wanted is None or name_key(name) in keys
        columns.append(_cells(series) if is_wanted else np.broadcast_to(np.nan, len(frame)))
        if isinstance(series.dtype, pd.CategoricalDtype):
            categorical.add(position)
    return Table(source, names, columns, frame.index, categorical=frozenset(categorical))


def _cells(series: Any) -> Array:
    if series.dtype == object:
        series = series.infer_objects()
    if series.dtype.kind == "M":  # A time zone is dropped, which leaves the local time.
        return np.asarray(series.dt.tz_localize(None).to_numpy("datetime64[us]"))
    if series.dtype.kind in "iu" and not series.hasnans:  # float64 would round a long identifier.
        return np.asarray(series.to_numpy(f"{series.dtype.kind}8"))
    if series.dtype.kind == "f":
        return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
    try:
        codes, values = pd.factorize(series)
    except TypeError:  # Cells such as lists cannot be hashed.
        codes, values = pd.factorize(series.map(str, na_action="ignore"))
    # A missing value has the code −1.
    return np.asarray(np.array([*map(cell_text, values.tolist()), ""], StringDType())[codes])
