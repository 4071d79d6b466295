"""CSV and TSV files. The names that the caller wants show where the header and the fields are."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.dtypes import StringDType

from widemargin.formats.files import FilePath, open_input
from widemargin.tables.table import Table, listed, loosely, tidy

_SEPARATORS = ",", "\t", ";", "|"
#: The header must be among this many first lines.
_HEAD_LINES = 100
_CELLS_AT_ONCE = 2**18
_LIBSVM_LINE = re.compile(r"\s*([+-]?[\d.][\d.e+-]*\s*(#|$)|(\S+\s+)?(\d+|qid):\S)")
_TOTALS = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|average:?", re.IGNORECASE)


class Dialect(NamedTuple):
    """What the user has said about a file."""

    encoding: str = "utf-8"
    decimal: str | None = None


class _Header(NamedTuple):
    separator: str
    #: The line on which the header ends.
    line: int
    names: list[str]


def read_table(path: FilePath, wanted: Sequence[str], dialect: Dialect) -> Table:
    parts = list(iter_table(path, wanted, dialect))
    columns = [np.concatenate(pieces) for pieces in zip(*(p.columns for p in parts), strict=True)]
    return replace(parts[0], columns=columns, lines=np.concatenate([p.lines for p in parts]))


def iter_table(
    path: FilePath, wanted: Sequence[str], dialect: Dialect, categories: Collection[str] = ()
) -> Generator[Table, None, None]:
    """The file's rows, some at a time. Blank rows and lines above the header are skipped."""
    if (suffix := Path(path).suffix.lower()) in (".xlsx", ".xls", ".ods", ".json", ".parquet"):
        raise ValueError(f"{path}: {suffix} files are not read. Save the table as 'CSV UTF-8'.")
    encoding = "utf-8-sig" if dialect.encoding == "utf-8" else dialect.encoding
    try:
        with open_input(path) as binary, io.TextIOWrapper(binary, encoding, newline="") as file:
            head = list(islice(file, _HEAD_LINES))
            header = _find_header(path, head, wanted)
            rows = _rows(path, chain(head[header.line :], file), header)
            yield from _tables(
                path, _without_totals(path, rows, categories), header, dialect.decimal
            )
    except UnicodeError:
        raise ValueError(
            f"{path} is not {dialect.encoding} text. Save it as 'CSV UTF-8', or name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from None


def is_table(path: FilePath) -> bool:
    """Whether a file is not LIBSVM text. A pipe cannot be looked into, and counts as LIBSVM."""
    if not Path(path).is_file():
        return False
    with open_input(path) as file:
        return not _is_libsvm(file.read(2**16).decode("utf-8-sig", "replace").splitlines())


def _is_libsvm(lines: Iterable[str]) -> bool:
    first = next((line for line in lines if line.partition("#")[0].strip()), "0")
    return bool(_LIBSVM_LINE.match(first))


def _find_header(path: FilePath, head: list[str], wanted: Sequence[str]) -> _Header:
    """The first row with the most wanted names that is as wide as the rows around it."""
    if not "".join(head).strip():
        raise ValueError(f"{path} is empty.")
    keys, candidates = set(map(loosely, wanted)), []
    for separator in _SEPARATORS:
        reader = _reader(head, separator, strict=False)
        try:
            rows = [(reader.line_num, _trimmed(row)) for row in reader if "".join(row).strip()]
        except csv.Error:
            continue
        for width, count in Counter(len(row) for _, row in rows).most_common(1):
            for line, row in rows:
                known = len(keys.intersection(map(loosely, row)))
                rank = known, len(row) >= width, count * (width > 1), width, -line
                candidates.append((rank, _Header(separator, line, row)))
    if not candidates:
        raise ValueError(f"{path} has no header: a line of column names, above the rows.")
    (known, *_), header = max(candidates, key=lambda candidate: candidate[0])
    if not known and _is_libsvm(head):
        raise ValueError(f"{path} is LIBSVM text, which has no column named {listed(wanted, 3)}.")
    numeric = [name for name in header.names if re.match(r"[+-]?\.?\d", name)]
    if not known and 2 * len(numeric) > len(header.names):
        raise ValueError(
            f"{path}, line {header.line}: expected column names, but found "
            f"{listed(header.names, 4)}. Add a line of names above the rows."
        )
    return header


def _reader(lines: Iterable[str], separator: str, strict: bool) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _trimmed(row: list[str]) -> list[str]:
    cells = [tidy(cell) for cell in row]
    while not cells[-1]:
        cells.pop()
    return cells


def _rows(path: FilePath, lines: Iterable[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    reader, width = _reader(lines, header.separator, strict=True), len(header.names)
    line = header.line + 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                if len(row) < width or "".join(row[width:]).strip():
                    hint = f" Is a {header.separator!r} outside quotes?" * (len(row) > width)
                    raise ValueError(
                        f"{path}, line {line}: the header has {width} columns, but this row has "
                        f"{len(row)}: {listed(row, 3)}.{hint}"
                    )
                yield line, row[:width]
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line}: a quote is not closed properly ({error})."
        ) from None


def _without_totals(
    path: FilePath, rows: Iterator[tuple[int, list[str]]], categories: Collection[str]
) -> Iterator[tuple[int, list[str]]]:
    """A last row that starts with "Total" is a spreadsheet's sum, unless that is a known value."""
    held, is_value = None, False
    for entry in rows:
        if held:
            yield held
            is_value = is_value or bool(_totals_word(held[1]))
        held = entry
    if held and not is_value and (word := _totals_word(held[1])) and word not in categories:
        warnings.warn(f"{path}, line {held[0]}: skipped, as a row of totals.", stacklevel=2)
    elif held:
        yield held


def _totals_word(row: list[str]) -> str | None:
    first = next(filter(None, map(str.strip, row)))
    return first if _TOTALS.fullmatch(first) else None


def _tables(
    path: FilePath, rows: Iterator[tuple[int, list[str]]], header: _Header, decimal: str | None
) -> Iterator[Table]:
    step = 1 + max(_CELLS_AT_ONCE // len(header.names), 255)
    if not (batch := list(islice(rows, step))):
        raise ValueError(f"{path} has no rows below its header, which is line {header.line}.")
    while batch:
        lines, cells = zip(*batch, strict=True)
        columns = list(np.strings.strip(np.array(cells, StringDType())).T)
        yield Table(str(path), header.names, columns, np.array(lines), header.separator, decimal)
        batch = list(islice(rows, step))
