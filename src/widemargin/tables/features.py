"""The unscaled features that each kind of column makes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, assert_never

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.tables.dates import CALENDAR, read_dates
from widemargin.tables.numbers import NO_NUMBER, number_text, read_number
from widemargin.tables.table import Table, cell_text, listed, loosely, spelling_key, warn

_PLAIN_TYPES = int, float, bool, str, type(None)


@dataclass(frozen=True)
class Column:
    """What a model has learnt of one column. With only a name, it is a column of numbers."""

    name: str
    #: Each makes a 0/1 feature. An empty cell is the category "".
    categories: tuple[str, ...] | None = None
    #: The number or date for an empty cell. If None, such a cell is an error.
    fill: float | None = None
    #: How many cells of the training rows got `fill`.
    n_filled: int = 0
    #: The words of free text, and the inverse document frequency of each.
    terms: tuple[str, ...] = field(default=(), repr=False)
    idf: Floats | None = field(default=None, compare=False, repr=False)
    #: Which of the `CALENDAR` features a date makes.
    calendar: tuple[str, ...] = ()
    #: How the training rows wrote a date such as 01/02/2024; None if they had none.
    day_first: bool | None = None

    @property
    def kind(self) -> Literal["number", "category", "text", "date"]:
        if self.categories is not None:
            return "category"
        return "text" if self.terms else "date" if self.calendar else "number"

    @property
    def n_features(self) -> int:
        return len(self.categories or self.terms or self.calendar) or 1

    @property
    def feature_names(self) -> list[str]:
        if self.categories is not None:
            return [f"{self.name}={category}" for category in self.categories]
        return [f"{self.name}:{part}" for part in self.terms or self.calendar] or [self.name]

    @cached_property
    def codes(self) -> dict[str, int]:
        return {category: code for code, category in enumerate(self.categories or ())}

    @cached_property
    def vectorizer(self) -> Any:
        vectorizer = new_vectorizer(vocabulary=self.terms)
        vectorizer.idf_ = self.idf
        return vectorizer


def new_vectorizer(**parameters: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer  # Slow, and seldom needed.

    return TfidfVectorizer(**parameters)


def typed_columns(columns: tuple[Column, ...], table: Table) -> list[Any]:
    """Return each column's values: floats, a `pd.Categorical`, texts, or dates as seconds."""
    positions = table.find([column.name for column in columns])
    return [_typed(column, table, p) for column, p in zip(columns, positions, strict=True)]


def _typed(column: Column, table: Table, position: int) -> Any:
    match column.kind:
        case "number":
            return table.numbers(position)
        case "date":
            return read_dates(table, position, column.day_first)[0]
        case "text":
            return documents(table, position)
        case "category":
            # The known categories come first, so that their codes are the column's own.
            texts, rows = table.texts(position)
            known = match_texts(texts, column.codes)
            unseen = [text for text, code in zip(texts, known, strict=True) if code < 0]
            known[known < 0] = len(column.codes) + np.arange(len(unseen))
            return pd.Categorical.from_codes(known[rows], [*column.codes, *unseen])
        case _:
            assert_never(column.kind)


def documents(table: Table, position: int) -> Any:
    """Return a column of free text. Cells such as "n/a" are empty, as they are for pandas."""
    texts, rows = table.texts(position)
    return np.array(["" if text.casefold() in NO_NUMBER else text for text in texts], object)[rows]


def raw_features(columns: tuple[Column, ...], table: Table) -> Matrix:
    """Return the unscaled features: CSR if there are categories or text, and otherwise dense."""
    blocks, filled = [], []
    for column, values in zip(columns, typed_columns(columns, table), strict=True):
        if column.kind in ("number", "date") and (empty := np.isnan(values)).any():
            if column.fill is None:
                place = table.place(table.find([column.name])[0], int(empty.argmax()))
                raise ValueError(
                    f"{place}: the cell is empty, and this model has no value to fill it with."
                )
            values = np.where(empty, column.fill, values)
            filled.append(column)
        blocks.append(_features(column, values))
    if filled:
        _warn_of_filling(filled)
    if not any(map(sparse.issparse, blocks)):
        return np.hstack(blocks)
    return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr")


def _features(column: Column, values: Any) -> Matrix:
    match column.kind:
        case "number":
            return values[:, None]
        case "date":
            return np.column_stack([CALENDAR[part](values) for part in column.calendar])
        case "text":
            return column.vectorizer.transform(values)
        case "category":
            if unseen := values.categories[column.n_features :].tolist():
                warn(
                    f"Column {column.name!r} has values that the training rows did not have, "
                    f"which count as none of its categories: {listed(unseen, 3)}."
                )
            is_known = values.codes < column.n_features
            starts = np.append(0, np.cumsum(is_known)).astype(np.int32)
            entries = np.ones(starts[-1]), values.codes[is_known].astype(np.int32), starts
            return sparse.csr_array(entries, (len(values), column.n_features))
        case _:
            assert_never(column.kind)


def raw_features_of_records(
    columns: tuple[Column, ...], rows: list[dict[Any, Any]]
) -> Floats | None:
    """Return `raw_features` if each cell is a number, a known category or NaN, and else None.

    This is a short cut: for a few rows, making a `Table` costs far more than the prediction.
    """
    if any(column.terms or column.calendar for column in columns):
        return None
    raw, start, filled = np.zeros((len(rows), sum(c.n_features for c in columns))), 0, []
    for column in columns:
        for number, row in enumerate(rows):
            cell = row.get(column.name, ...)
            if type(cell) not in _PLAIN_TYPES:
                return None
            if column.kind == "category":
                if (code := column.codes.get(cell_text(cell))) is None:
                    return None
                raw[number, start + code] = 1.0
            elif type(cell) in (int, float) and abs(cell) < 1e308:
                raw[number, start] = cell
            elif cell_text(cell) == "" and column.fill is not None:
                raw[number, start] = column.fill
                filled.append(column)
            else:
                return None
        start += column.n_features
    if filled:
        _warn_of_filling(list(dict.fromkeys(filled)))
    return raw


def _warn_of_filling(columns: list[Column]) -> None:
    value = f"{columns[0].fill:.6g}, " * (len(columns) == 1 and columns[0].kind == "number")
    warn(
        f"Empty cells of column{'s' * (len(columns) > 1)} {listed([c.name for c in columns])} are "
        f"filled with {value}the median of the training rows."
    )


def has_values(columns: tuple[Column, ...], table: Table) -> Any:
    """Return a mask of the rows in which at least one of the columns is not empty."""
    found = np.zeros(len(table), bool)
    for column, position in zip(columns, table.find([c.name for c in columns]), strict=True):
        if found.all():
            break
        texts, rows = table.texts(position)
        is_value = [t.casefold() not in NO_NUMBER or (t != "" and t in column.codes) for t in texts]
        found |= np.array(is_value)[rows]
    return found


def match_texts(texts: list[str], known: dict[str, int]) -> Indices:
    """Return the code of each text among the known ones, or −1.

    A text that is not spelled as any of them matches by looser keys, if only one of them fits.
    """
    codes = [known.get(text, -1) for text in texts]
    key: Callable[[str], str]
    for key in spelling_key, _value_key:
        if -1 in codes:
            alike: dict[str, int] = {}
            for text, code in known.items():
                alike[key(text)] = -1 if key(text) in alike else code
            pairs = zip(texts, codes, strict=True)
            codes = [alike.get(key(text), -1) if code < 0 else code for text, code in pairs]
    return np.array(codes, np.intp)


def _value_key(text: str) -> str:
    """Return a key that survives a spreadsheet or pandas, which may write 1 as 1.0, or NA as ""."""
    key = loosely(text)
    if key in NO_NUMBER:
        return ""
    number = read_number(key, ".")
    # Past 2⁵³, different codes would round to one number.
    return key if number is None or abs(number) > 2**53 else number_text(number)
