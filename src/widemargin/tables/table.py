"""Named columns of cells, from a file or a data frame, as the source spells them."""

import math
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from inspect import currentframe
from itertools import count, takewhile
from traceback import walk_stack
from typing import Any

import numpy as np
import pandas as pd

from widemargin.runtime.arrays import Array, Indices

#: What a cell says when its value is not known.
UNKNOWN = frozenset({"", "?", "n/a", "#n/a", "nan", "null"})
DASHES = frozenset("-–—")
#: These may be real labels, but are no number and no date.
NO_NUMBER = UNKNOWN | DASHES | {"na", "none", "."}
#: A thousand times larger if its mark groups digits than if it is a decimal mark.
AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
#: The apostrophe that keeps a spreadsheet from taking a cell of a text file for a formula.
GUARD = re.compile(r"\A'(?='*\s*[-+=@＝＋－＠])")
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
    #: The names as the source spells them.
    headings: list[Any]
    #: For each, an array of numbers, of datetime64, or of text.
    columns: list[Array]
    #: Each row's line or row number in the file, or its label in the data frame.
    lines: Any
    #: Between the fields of a text file; otherwise empty.
    separator: str = ""
    #: The decimal mark and the pattern of dates, if the user has named them.
    decimal: str | None = None
    date_format: str | None = None
    #: The positions of the columns that the source itself declares to be categories.
    categorical: frozenset[int] = frozenset()
    _texts: dict[int, tuple[list[str], Indices]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def names(self) -> list[str]:
        return [tidy(str(heading)) for heading in self.headings]

    @cached_property
    def some_texts(self) -> set[str]:
        """The texts of the first rows, which show how the whole table writes its numbers."""
        return {
            text for column in self.columns if column.dtype.kind == "T" for text in column[:200]
        }

    def take(self, rows: Array) -> "Table":
        columns = [column[rows] for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])

    def line(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.lines[row]}"

    def place(self, position: int, row: int) -> str:
        return f"{self.source}, {self.line(row)}, column {self.names[position]!r}"

    def option(self, option: str, value: str) -> str:
        """Return how the user gives an option: as a flag, or in Python."""
        if self.source != DATA_FRAME:
            return f"--{option.replace('_', '-')} {value!r}"
        return f"{option}={value if option == 'date_format' else [value]!r}"

    def find(self, wanted: Sequence[str], *, may_repeat: bool = False) -> list[int]:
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
            if len(places) > 1 and not may_repeat:
                raise ValueError(f"{self.source} has {len(places)} columns named {name!r}.")
        return [place for places in found for place in places]

    def spellings(self, position: int) -> tuple[list[str], Indices]:
        """Return a column's different cells as text, and which of them each row holds."""
        column = self.columns[position]
        if column.dtype.kind != "T":
            codes, values = pd.factorize(column, use_na_sentinel=False)
            return [cell_text(value) for value in values.tolist()], codes
        return _numbered(column.tolist())

    def texts(self, position: int) -> tuple[list[str], Indices]:
        """As `spellings`, but tidy."""
        if position not in self._texts:
            spellings, codes = self.spellings(position)
            texts = [GUARD.sub("", t) if self.separator else t for t in map(tidy, spellings)]
            if texts != spellings:
                texts, merged = _numbered(texts)
                codes = merged[codes]
            self._texts[position] = texts, codes
        return self._texts[position]

    def cells(self, position: int) -> Array:
        """Return a column to copy: its numbers or dates, or its text without spaces around it."""
        if (column := self.columns[position]).dtype.kind != "T":
            return column
        cells = np.strings.strip(column).tolist()
        return np.array(
            [GUARD.sub("", cell) for cell in cells] if self.separator else cells, object
        )


def _numbered(texts: Iterable[str]) -> tuple[list[str], Indices]:
    numbers: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(numbers.__getitem__, texts), np.intp)
    return list(numbers), codes


def _positions(keys: Iterable[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, key in enumerate(keys):
        positions.setdefault(key, []).append(position)
    return positions


def number_text(number: float) -> str:
    """Return the shortest text that reads back as this number; a whole one has no point."""
    return repr(float(number)).removesuffix(".0")


def cell_text(value: Any) -> str:
    """Return a typed cell as a CSV file would hold it."""
    if isinstance(value, float):
        return "" if math.isnan(value) else number_text(value)
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value).strip()


def mixed_cell(value: Any, decimal: str | None = None) -> str:
    """Return a typed cell for a column of text, where a decimal mark must not be in doubt."""
    value = value.total_seconds() if isinstance(value, timedelta) else value
    text = value if isinstance(value, str) else cell_text(value)
    if not isinstance(value, float):
        return text
    return (f"{text}0" if AMBIGUOUS.fullmatch(text) else text).replace(".", decimal or ".")


def tidy(text: str) -> str:
    """Return the text with its accents and spaces in one standard form."""
    if text.isascii() and "\0" not in text:
        return text.strip()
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
