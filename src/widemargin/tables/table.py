"""Named columns of cells, from a file or a data frame, read as numbers or as text on demand."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.dtypes import StringDType

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.tables.numbers import (
    AMBIGUOUS,
    CURRENCY,
    DECIMAL_MARKS,
    number_text,
    read_number,
)

_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\0\u200b\ufeff")


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    names: list[str]
    #: For each name, an array of float64 or of text with no surrounding spaces.
    columns: list[Array]
    #: Each row's line in the file, or its label in the data frame.
    lines: Any
    #: Between the fields of a file; empty for a data frame.
    separator: str = ""
    #: The decimal mark, if the user has named it.
    decimal: str | None = None
    #: Whether the model that reads it was trained on decimal commas.
    expects_comma: bool = False

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Array) -> "Table":
        columns = [column[rows] for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])

    def place(self, position: int, row: int) -> str:
        unit = "line" if self.separator else "row"
        return f"{self.source}, {unit} {self.lines[row]}, column {self.names[position]!r}"

    def find(self, wanted: Sequence[str]) -> list[int]:
        """Return each name's position. Letter case counts only where it tells columns apart."""
        exact, loose = _positions(self.names), _positions(map(loosely, self.names))
        found = [exact.get(name) or loose.get(loosely(name), []) for name in wanted]
        if missing := [name for name, places in zip(wanted, found, strict=True) if not places]:
            raise ValueError(
                f"{self.source} has no column named {listed(missing)}. Its columns are "
                f"{listed(self.names, 20)}."
            )
        for name, places in zip(wanted, found, strict=True):
            if len(places) > 1:
                raise ValueError(f"{self.source} has {len(places)} columns named {name!r}.")
        return [places[0] for places in found]

    def texts(self, position: int) -> tuple[list[str], Indices]:
        """Return a column's different texts, and which of them each row holds."""
        column = self.columns[position]
        codes, values = pd.factorize(column.astype(object), use_na_sentinel=False)
        if column.dtype.kind == "f":
            return ["" if math.isnan(value) else number_text(value) for value in values], codes
        merged, texts = pd.factorize(np.array([tidy(value) for value in values], object))
        return list(texts), merged[codes]

    def numbers(self, position: int, remedy: str = "") -> Floats:
        """Return a column as numbers, with NaN in its empty cells. Any other cell is an error."""
        numbers, not_numbers = self.scan(position)
        if not_numbers.any():
            row, others = int(not_numbers.argmax()), int(not_numbers.sum()) - 1
            more = f", nor are {others} more cells" if others else ""
            raise ValueError(
                f"{self.place(position, row)}: {listed([str(self.columns[position][row])])} is not "
                f"a finite number{more}. Correct it or leave it empty{remedy}."
            )
        return numbers

    def scan(self, position: int) -> tuple[Floats, Array]:
        """Return a column's numbers, and a mask of the cells that are neither numbers nor empty."""
        if (numbers := self._plain_numbers(position)) is not None:
            return numbers, np.isinf(numbers)
        texts, codes = self.texts(position)
        marks = self.decimal or DECIMAL_MARKS
        readings = {mark: [read_number(text, mark) for text in texts] for mark in marks}
        reading = readings[self._choose_mark(position, readings, codes)]
        not_numbers = np.array([number is None for number in reading], bool)
        if not not_numbers.all():
            not_numbers |= _in_another_currency(texts)
        return np.array(reading, np.float64)[codes], not_numbers[codes]

    @property
    def has_decimal_commas(self) -> bool:
        return self.decimal == "," or (not self.decimal and self._marks_in_use == [","])

    def _plain_numbers(self, position: int) -> Floats | None:
        """Return the numbers quickly if they are unambiguous and in Python's form, or else None."""
        column = self.columns[position]
        if column.dtype.kind == "f":
            return column
        try:
            numbers = np.where(column == "", "nan", column).astype(np.float64)
        except ValueError:
            return None
        pointed = column[np.strings.find(column, ".") >= 0]
        if len(pointed) and (self.decimal == "," or all(map(AMBIGUOUS.fullmatch, pointed))):
            return None
        # Python would read a code such as 12_3 as 123.
        return None if (np.strings.find(column, "_") >= 0).any() else numbers

    def _choose_mark(self, position: int, readings: dict[str, list[Any]], codes: Indices) -> str:
        """Return the decimal mark that reads the most cells, or in a tie the table's own."""
        failures = {mark: reading.count(None) for mark, reading in readings.items()}
        if len(set(failures.values())) == len(failures):
            return min(failures, key=failures.__getitem__)
        differs = np.abs(np.subtract(*np.array(list(readings.values()), np.float64)))[codes] > 0
        if not differs.any():
            return "."
        if len(self._marks_in_use) == 1:
            return self._marks_in_use[0]
        row = int(differs.argmax())
        text = str(self.columns[position][row])
        if self.expects_comma and "," in text:
            return ","
        is_usual = self.separator in ("", ",") or ("." in text and self.separator != ";")
        if is_usual and not self.expects_comma:
            return "."
        raise ValueError(
            f"{self.place(position, row)}: the mark in {text!r} may start the decimals or group "
            "the thousands. Pass --decimal . or --decimal , to name the decimal mark."
        )

    @cached_property
    def _marks_in_use(self) -> list[str]:
        sample = {text for cells in self.columns if cells.dtype.kind != "f" for text in cells[:200]}
        readers = ([m for m in DECIMAL_MARKS if read_number(t, m) is not None] for t in sample)
        return list({marks[0] for marks in readers if len(marks) == 1})


def table_of_frame(frame: Any, wanted: Iterable[str]) -> Table:
    """Return a data frame as a table. Only the columns that may be wanted are converted."""
    names, keys = [tidy(str(name)) for name in frame.columns], set(map(loosely, wanted))
    columns = [
        _cells(frame.iloc[:, position]) if loosely(name) in keys else np.empty(0)
        for position, name in enumerate(names)
    ]
    return Table("The data frame", names, columns, frame.index)


def _cells(series: Any) -> Array:
    if pd.api.types.is_any_real_numeric_dtype(series.dtype):
        return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
    values = series.astype(object).where(series.notna(), "")
    return np.array([str(value).strip() for value in values], StringDType())


def _in_another_currency(texts: list[str]) -> Array:
    signs = [found[0] if (found := CURRENCY.search(text)) else "" for text in texts]
    usual = Counter(filter(None, signs)).most_common(1)
    return np.array([bool(sign) and sign != usual[0][0] for sign in signs], bool)


def _positions(keys: Iterable[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, key in enumerate(keys):
        positions.setdefault(key, []).append(position)
    return positions


def tidy(text: str) -> str:
    """Return the text with its accents and spaces in one standard form."""
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE).strip())


def loosely(text: str) -> str:
    """Return a key that ignores case, character width, spacing and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def listed(texts: Sequence[str], most: int = 8) -> str:
    """Return the first texts, for a message. Quoting them escapes any control characters."""
    shown = ", ".join(repr(text if len(text) <= 60 else text[:59] + "…") for text in texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"
