"""CSV that a spreadsheet can open safely."""

import csv
import unicodedata
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

from widemargin.tables.numbers import read_number


def csv_bytes(rows: Iterable[Sequence[Any]]) -> bytes:
    """Return the rows as UTF-8 lines. Floats are written in full."""
    lines: list[str] = []
    # The writer quotes only the line breaks that are in its terminator, and a lone CR is one too.
    csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n").writerows(rows)
    return "".join(f"{line[:-2]}\n" for line in lines).encode()


def escape_formulas(cells: Iterable[Any]) -> list[Any]:
    """Return the cells, with an apostrophe before text that a spreadsheet would evaluate."""
    return [f"'{cell}" if isinstance(cell, str) and _is_formula(cell) else cell for cell in cells]


def _is_formula(text: str) -> bool:
    if text in ("+", "-"):  # Common labels, which a spreadsheet leaves as text.
        return False
    first = unicodedata.normalize("NFKC", text.lstrip()[:1])
    return first in ("=", "@", "+", "-") and all(read_number(text, mark) is None for mark in ".,")
