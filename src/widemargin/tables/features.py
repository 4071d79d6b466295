"""The unscaled features that each kind of column makes."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, assert_never

import numpy as np
import pandas as pd
import regex
from scipy import sparse

from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.tables.dates import CALENDAR, DateForm, read_dates
from widemargin.tables.numbers import NumberForm, read_number, read_numbers
from widemargin.tables.table import (
    DASHES,
    GUARD,
    NO_NUMBER,
    Table,
    listed,
    loosely,
    number_text,
    spelling_key,
    tidy,
    warn,
)

#: Two or more letters, digits, or the marks that many scripts write their vowels with.
_WORD = regex.compile(r"\w\w+")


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
    #: How cells are read, in a column of that kind.
    numbers: NumberForm = field(default_factory=NumberForm)
    dates: DateForm = field(default_factory=DateForm)
    words_keep_marks: bool = True
    #: Whether a last, 0/1 feature marks the cells that got `fill`.
    marks_empty: bool = False
    #: For exports, whose callers do not tidy their rows: the name as training saw it, if that
    #: differs; the other spellings of categories or of an empty cell; and whether a data frame
    #: held the numbers as text that Python cannot read.
    heading: str | int | None = None
    spellings: tuple[str, ...] = ()
    is_formatted: bool = False

    @cached_property
    def kind(self) -> Literal["number", "category", "text", "date"]:
        if self.categories is not None:
            return "category"
        return "text" if self.terms else "date" if self.calendar else "number"

    @cached_property
    def n_features(self) -> int:
        return (len(self.categories or self.terms or self.calendar) or 1) + self.marks_empty

    @property
    def feature_names(self) -> list[str]:
        if self.categories is not None:
            return [f"{self.name}={category}" for category in self.categories]
        names = [f"{self.name}:{part}" for part in self.terms or self.calendar] or [self.name]
        return names + [f"{self.name}:empty"] * self.marks_empty

    @cached_property
    def codes(self) -> dict[str, int]:
        return {category: code for code, category in enumerate(self.categories or ())}

    def codes_of_spellings(self) -> dict[str, int]:
        """Return the category of each text that training saw, and of what pandas makes of those."""
        texts = [*self.codes, *self.spellings, ""]
        texts += [text.title() for text in texts if text.casefold() in ("true", "false")]
        numbers = [n for text in texts if (n := read_number(text, ".")) is not None and n == n]
        texts += [spell(number) for number in numbers for spell in (str, number_text)]
        codes = match_texts(list(map(tidy, texts)), self.codes).tolist()
        return {text: code for text, code in zip(texts, codes, strict=True) if code >= 0}

    @cached_property
    def vectorizer(self) -> Any:
        vectorizer = new_vectorizer(self.words_keep_marks, vocabulary=self.terms)
        vectorizer.idf_ = self.idf
        return vectorizer


def new_vectorizer(words_keep_marks: bool = True, **parameters: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer  # Slow, and seldom needed.

    words = {"tokenizer": _WORD.findall, "token_pattern": None} if words_keep_marks else {}
    return TfidfVectorizer(**words, **parameters)


def typed_columns(columns: tuple[Column, ...], table: Table) -> list[Any]:
    """Return each column's values: floats, dates as seconds, texts, or codes and their texts."""
    positions = table.find([column.name for column in columns])
    return [_typed(column, table, p) for column, p in zip(columns, positions, strict=True)]


def _typed(column: Column, table: Table, position: int) -> Any:
    match column.kind:
        case "number":
            return read_numbers(table, position, column.numbers)
        case "date":
            return read_dates(table, position, column.dates, column.fill)[0]
        case "text":
            return documents(table, position)
        case "category":
            # The known categories come first, so that their codes are the column's own.
            texts, rows = table.texts(position)
            known = match_texts(texts, column.codes)
            unseen = [text for text, code in zip(texts, known, strict=True) if code < 0]
            if unseen:
                known[known < 0] = len(column.codes) + np.arange(len(unseen))
            return known[rows], [*column.codes, *unseen]
        case _:
            assert_never(column.kind)


def documents(table: Table, position: int) -> Any:
    """Return a column of free text. Cells such as "n/a" are empty, as they are for pandas."""
    texts, rows = table.texts(position)
    return np.array(["" if text.casefold() in NO_NUMBER else text for text in texts], object)[rows]


def raw_features(columns: tuple[Column, ...], table: Table, *, dense: bool = False) -> Matrix:
    """Return the unscaled features: CSR if there are categories or text, unless `dense`."""
    blocks, filled = [], []
    for column, values in zip(columns, typed_columns(columns, table), strict=True):
        if column.categories is not None:
            blocks.append(_one_hot(column, values[0], values[1], dense))
        elif column.terms:
            terms = column.vectorizer.transform(values)
            blocks.append(terms.toarray() if dense else terms)
        else:
            if np.count_nonzero(empty := np.isnan(values)):
                if column.fill is None:
                    place = table.place(table.find([column.name])[0], int(empty.argmax()))
                    raise ValueError(f"{place}: the cell is empty, and this model cannot fill it.")
                values = np.where(empty, column.fill, values)
                filled.append(column)
            parts = [CALENDAR[part](values) for part in column.calendar] or [values]
            blocks += [part[:, None] for part in parts + [empty] * column.marks_empty]
    _warn_of_filling(filled)
    if dense or not any(map(sparse.issparse, blocks)):
        return np.concatenate(blocks, axis=1, dtype=np.float64)
    return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr", np.float64)


def _warn_of_filling(filled: list[Column]) -> None:
    if filled:
        value = f"{filled[0].fill:.6g}, " * (len(filled) == 1 and filled[0].kind == "number")
        names = f"column{'s' * (len(filled) > 1)} {listed([column.name for column in filled])}"
        warn(f"Empty cells of {names} are filled with {value}the median of the training rows.")


def plain_features(columns: tuple[Column, ...], cells: dict[Any, Any], n: int) -> Floats | None:
    """Return `raw_features` if each cell is a number, NaN or a known category, and else None.

    For a few rows, a `Table` costs several times as much as the prediction.
    """
    raw, start, filled = np.zeros((n, sum(column.n_features for column in columns))), 0, []
    for column in columns:
        for row, cell in enumerate(cells.get(column.name, [None])):
            if column.kind == "number" and type(cell) in (int, float) and abs(cell) < 1e308:
                raw[row, start] = cell
            elif type(cell) in (str, bool, int) and str(cell) in column.codes:
                raw[row, start + column.codes[str(cell)]] = 1.0
            elif column.kind == "number" and type(cell) is float and cell != cell and column.fill:
                raw[row, start : start + column.n_features] = (column.fill, 1)[: column.n_features]
                filled += [column] * (column not in filled)
            else:
                return None
        start += column.n_features
    _warn_of_filling(filled)
    return raw if columns else None


def _one_hot(column: Column, codes: Indices, texts: list[str], dense: bool) -> Matrix:
    if unseen := texts[column.n_features :]:
        warn(
            f"Column {column.name!r} has values that the training rows did not have, "
            f"which count as none of its categories: {listed(unseen, 3)}."
        )
    if dense:
        return codes[:, None] == np.arange(column.n_features)
    is_known = codes < column.n_features
    starts = np.append(0, np.cumsum(is_known)).astype(np.int32)
    entries = np.ones(starts[-1]), codes[is_known].astype(np.int32), starts
    return sparse.csr_array(entries, (len(codes), column.n_features))


def has_values(columns: tuple[Column, ...], table: Table) -> Any:
    """Return a mask of the rows in which at least one of the columns is not empty."""
    found = np.zeros(len(table), bool)
    for column, position in zip(columns, table.find([c.name for c in columns]), strict=True):
        if found.all():
            break
        texts, rows = table.texts(position)
        values = {*column.codes, *(DASHES if column.numbers.dash == "zero" else ())} - {""}
        is_value = [text.casefold() not in NO_NUMBER or text in values for text in texts]
        found |= np.array(is_value)[rows]
    return found


def match_texts(texts: list[str], known: dict[str, int]) -> Indices:
    """Return the code of each text among the known ones, or −1.

    A text that is not spelled as any of them matches by looser keys, if only one of them fits.
    """
    codes = [known.get(text, -1) for text in texts]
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
    key = loosely(GUARD.sub("", text))
    if re.fullmatch(r"-?\d{1,5} days \+?\d\d:\d\d:\d\d", key):  # A category of version 2.
        return number_text(pd.Timedelta(key).total_seconds())
    if key in NO_NUMBER:
        return ""
    number = read_number(key, ".")
    # Past 2⁵³, different codes would round to one number.
    return key if number is None or abs(number) > 2**53 else number_text(number)
