"""The formats that a library reads: Excel's workbooks, Parquet and ARFF."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, BinaryIO

import pandas as pd

from widemargin.formats.files import FilePath, open_input
from widemargin.tables.numbers import AMBIGUOUS
from widemargin.tables.reading.header import Row
from widemargin.tables.table import cell_text, listed, loosely, warn


@contextmanager
def _opened(path: FilePath, kind: str) -> Iterator[BinaryIO]:
    """Yield the file. These libraries raise errors of every class for a damaged one."""
    with open_input(path) as file, warnings.catch_warnings(action="ignore"):
        try:
            yield file
        except (MemoryError, UnicodeError):
            raise
        except Exception as error:
            cause = str(error).strip().rstrip(".")[:200] or "it ends too soon"
            raise ValueError(f"{path} cannot be read as {kind}: {cause}.") from error


def _require(module: str, extra: str, path: FilePath) -> None:
    if not find_spec(module):
        raise ImportError(f"{path} needs the extra {extra!r}: pip install 'widemargin[{extra}]'")


def read_worksheet(path: FilePath, sheet: str | None, decimal: str | None) -> tuple[str, list[Row]]:
    """Return a name for the sheet, by default the first visible one, and its cells as text."""
    _require("openpyxl", "excel", path)
    import openpyxl

    with _opened(path, "an Excel workbook") as file:
        book = openpyxl.load_workbook(io.BytesIO(file.read()), read_only=True, data_only=True)
        titles = [each.title for each in book.worksheets]
        visible = [each.title for each in book.worksheets if each.sheet_state == "visible"]
        named = [title for title in titles if loosely(title) == loosely(sheet or "")]
        if chosen := (visible if sheet is None else named)[:1]:
            worksheet = book[chosen[0]]
            worksheet.reset_dimensions()  # Some programs state them wrongly.
            rows = [
                (number, [_text(value, decimal) for value in values])
                for number, values in enumerate(worksheet.iter_rows(values_only=True), 1)
                if values
            ]
    if not chosen:
        raise ValueError(f"{path} has no sheet named {sheet!r}. Its sheets are {listed(titles)}.")
    if sheet is None and len(visible) > 1:
        warn(f"{path} has the sheets {listed(visible)}. The first is read; --sheet names another.")
    return f"{path}, sheet {chosen[0]!r}" if len(titles) > 1 else str(path), rows


def _text(value: Any, decimal: str | None) -> str:
    """Return a cell as text. A number is written so that its decimal mark is never in doubt."""
    text = cell_text(value)
    if not isinstance(value, float):
        return text
    return (f"{text}0" if AMBIGUOUS.fullmatch(text) else text).replace(".", decimal or ".")


def read_parquet(path: FilePath) -> Any:
    _require("pyarrow", "parquet", path)
    with _opened(path, "Parquet") as file:
        frame = pd.read_parquet(io.BytesIO(file.read()), dtype_backend="numpy_nullable")
        return frame.reset_index(drop=not any(frame.index.names))


def read_arff(path: FilePath, encoding: str) -> Any:
    from scipy.io import arff

    with _opened(path, "ARFF") as file:
        text = io.TextIOWrapper(file, encoding)
        try:
            rows, attributes = arff.loadarff(text)
        except (NotImplementedError, UnicodeEncodeError):
            raise ValueError(
                "it has string attributes or non-ASCII values. Save it as CSV"
            ) from None
        frame = pd.DataFrame(rows)
        for name in frame:
            if attributes[name][0] == "nominal":
                frame[name] = pd.Categorical([value.decode() for value in frame[name]])
        return frame
