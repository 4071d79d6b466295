"""Named columns of cells, from a file or a data frame, read as numbers or as text on demand."""

import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack
from typing import Any

import numpy as np
import pandas as pd

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.tables.numbers import (
    AMBIGUOUS,
    CURRENCY,
    DECIMAL_MARKS,
    UNKNOWN,
    number_text,
    read_number,
)

#: The `source` of a table that comes from Python.
DATA_FRAME = "The data frame"
#: What parts the words of a name. Between two digits it is kept, so that a1_1 is not a11.
_WORD_BREAK = re.compile(r"(?<=[^\W\d_])[ _.-]+|(?<![ _.-])[ _.-]++(?=[^\W\d_])")
_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\0\u200b\ufeff")


class TableWarning(UserWarning):
    """A row or a column was left out, filled or read in a way that the user should know of."""


def warn(message: str) -> None:
    """Issue a `TableWarning` that points at the first caller outside this package."""
    modules = (frame.f_globals.get("__package__") or "" for frame, _ in walk_stack(currentframe()))
    depth = len(list(takewhile(lambda name: name.startswith("widemargin"), modules)))
    warnings.warn(message, TableWarning, stacklevel=depth + 1)


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    names: list[str]
    #: For each name, an array of numbers, of datetime64, or of text with no surrounding spaces.
    columns: list[Array]
    #: Each row's line or row number in the file, or its label in the data frame.
    lines: Any
    #: Between the fields of a text file; otherwise empty.
    separator: str = ""
    #: The decimal mark, if the user has named it.
    decimal: str | None = None
    #: Whether the model that reads it was trained on decimal commas.
    expects_comma: bool = False
    #: The positions of the columns that the source itself declares to be categories.
    categorical: frozenset[int] = frozenset()

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Array) -> "Table":
        columns = [column[rows] for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])

    def line(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.lines[row]}"

    def place(self, position: int, row: int) -> str:
        return f"{self.source}, {self.line(row)}, column {self.names[position]!r}"

    def option(self, option: str, name: str) -> str:
        """Return how the user names a column in an option: as a flag, or in Python."""
        return f"{option}=[{name!r}]" if self.source == DATA_FRAME else f"--{option} {name!r}"

    def find(self, wanted: Sequence[str]) -> list[int]:
        """Return each name's position. Its spelling counts only where it tells columns apart."""
        exact = _positions(self.names)
        found = [exact.get(name, []) for name in wanted]
        if not all(found):
            taken = set(wanted)
            loose = _positions("" if name in taken else name_key(name) for name in self.names)
            found = [exact.get(name) or loose.get(name_key(name) or " ", []) for name in wanted]
        if missing := [name for name, places in zip(wanted, found, strict=True) if not places]:
            raise ValueError(
                f"{self.source} has no column named {listed(missing)}. Its columns are "
                f"{listed(self.names, 20)}."
            )
        for name, places in zip(wanted, found, strict=True):
            if len(places) > 1:
                raise ValueError(f"{self.source} has {len(places)} columns named {name!r}.")
        return [places[0] for places in found]

    def cells(self, position: int) -> Array:
        """Return a column's cells as text."""
        if self.columns[position].dtype.kind == "T":
            return self.columns[position]
        texts, codes = self.texts(position)
        return np.array(texts, object)[codes]

    def texts(self, position: int) -> tuple[list[str], Indices]:
        """Return a column's different texts, and which of them each row holds."""
        column = self.columns[position]
        if column.dtype.kind != "T":
            codes, values = pd.factorize(column, use_na_sentinel=False)
            return [cell_text(value) for value in values.tolist()], codes
        codes, values = pd.factorize(column.astype(object))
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
        readings = {mark: [read_number(text, mark) for text in texts] for mark in self._marks}
        reading = readings[self._choose_mark(position, readings, codes)]
        not_numbers = np.array([number is None for number in reading], bool)
        if not not_numbers.all():
            not_numbers |= _in_another_currency(texts)
        return np.array(reading, np.float64)[codes], not_numbers[codes]

    @property
    def has_decimal_commas(self) -> bool:
        return self.decimal == "," or (not self.decimal and self._marks_in_use == [","])

    @property
    def _marks(self) -> Sequence[str]:
        return self.decimal or DECIMAL_MARKS

    def _plain_numbers(self, position: int) -> Floats | None:
        """Return the numbers quickly if they are unambiguous and in Python's form, or else None."""
        column = self.columns[position]
        if column.dtype.kind != "T":
            return None if column.dtype.kind == "M" else column.astype(np.float64, copy=False)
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
        remedy = "Pass --decimal . or --decimal , to name the decimal mark"
        remedy = "Convert the column to numbers" if self.source == DATA_FRAME else remedy
        raise ValueError(
            f"{self.place(position, row)}: the mark in {text!r} may start the decimals or group "
            f"the thousands. {remedy}."
        )

    @cached_property
    def _marks_in_use(self) -> list[str]:
        sample = {
            text for column in self.columns if column.dtype.kind == "T" for text in column[:200]
        }
        readers = (
            [mark for mark in DECIMAL_MARKS if read_number(text, mark) is not None]
            for text in sample
        )
        return list({marks[0] for marks in readers if len(marks) == 1})


def _in_another_currency(texts: list[str]) -> Array:
    signs = [found[0] if (found := CURRENCY.search(text)) else "" for text in texts]
    usual = Counter(filter(None, signs)).most_common(1)
    return np.array([bool(sign) and sign != usual[0][0] for sign in signs], bool)


def _positions(keys: Iterable[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, key in enumerate(keys):
        positions.setdefault(key, []).append(position)
    return positions


def cell_text(value: Any) -> str:
    """Return a typed cell as a CSV file would hold it."""
    if isinstance(value, float):
        return "" if math.isnan(value) else number_text(value)
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value).strip()


def tidy(text: str) -> str:
    """Return the text with its accents and spaces in one standard form."""
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE).strip())


def loosely(text: str) -> str:
    """Return a key that ignores case, character width, spacing and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def name_key(name: str) -> str:
    """Return a key that is equal for spellings such as Monthly Fee, monthly_fee and MonthlyFee."""
    return _WORD_BREAK.sub("", loosely(name))


def spelling_key(text: str) -> str:
    """Return a key that is equal for BASIC and basic, and for the ways to write "unknown"."""
    return "" if text.casefold() in UNKNOWN else loosely(text) or text


def listed(texts: Sequence[str], most: int = 8) -> str:
    """Return the first texts, for a message. Quoting them escapes any control characters."""
    shown = ", ".join(repr(text if len(text) <= 60 else text[:59] + "…") for text in texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"
