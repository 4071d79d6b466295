"""Finding a text file's header and separator. The column names that the caller wants show both."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from widemargin.formats.files import FilePath
from widemargin.tables.table import listed, loosely, tidy

_SEPARATORS = ",", "\t", ";", "|"
_LIBSVM_LINE = re.compile(r"\s*([+-]?[\d.][\d.e+-]*\s*(#|$)|(\S+\s+)?(\d+|qid):\S)")


class Header(NamedTuple):
    separator: str
    #: The line on which the header ends.
    line: int
    names: list[str]


def is_libsvm(lines: Iterable[str]) -> bool:
    first = next((line for line in lines if line.partition("#")[0].strip()), "0")
    return bool(_LIBSVM_LINE.match(first))


def find_header(path: FilePath, head: list[str], wanted: Sequence[str]) -> Header:
    """Return the first row that has the most wanted names, and is as wide as the other rows."""
    if not "".join(head).strip():
        raise ValueError(f"{path} is empty.")
    keys, candidates = set(map(loosely, wanted)), []
    for separator in _SEPARATORS:
        reader = csv_reader(head, separator, strict=False)
        try:
            rows = [(reader.line_num, _trimmed(row)) for row in reader if "".join(row).strip()]
        except csv.Error:
            continue
        for width, count in Counter(len(row) for _, row in rows).most_common(1):
            for line, row in rows:
                known = len(keys.intersection(map(loosely, row)))
                rank = known, len(row) >= width, count * (width > 1), width, -line
                candidates.append((rank, Header(separator, line, row)))
    if not candidates:
        raise ValueError(f"{path} has no header: a line of column names, above the rows.")
    (known, *_), header = max(candidates, key=lambda candidate: candidate[0])
    if not known and is_libsvm(head):
        raise ValueError(f"{path} is LIBSVM text, which has no column named {listed(wanted, 3)}.")
    numeric = [name for name in header.names if re.match(r"[+-]?\.?\d", name)]
    if not known and 2 * len(numeric) > len(header.names):
        raise ValueError(
            f"{path}, line {header.line}: expected column names, but found "
            f"{listed(header.names, 4)}. Add a line of names above the rows."
        )
    return header


def csv_reader(lines: Iterable[str], separator: str, strict: bool) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _trimmed(row: list[str]) -> list[str]:
    cells = [tidy(cell) for cell in row]
    while not cells[-1]:
        cells.pop()
    return cells
