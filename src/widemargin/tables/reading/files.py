"""The rows of CSV and TSV files."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.dtypes import StringDType

from widemargin.formats.files import FilePath, open_input
from widemargin.tables.reading.header import Header, csv_reader, find_header, is_libsvm
from widemargin.tables.table import Table, listed

#: The header must be among this many first lines.
_HEAD_LINES = 100
_CELLS_AT_ONCE = 2**18
_TOTALS = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|average:?", re.IGNORECASE)


class Dialect(NamedTuple):
    """What the user has said about a file."""

    encoding: str = "utf-8"
    decimal: str | None = None


def read_table(path: FilePath, wanted: Sequence[str], dialect: Dialect) -> Table:
    parts = list(iter_table(path, wanted, dialect))
    columns = [np.concatenate(pieces) for pieces in zip(*(p.columns for p in parts), strict=True)]
    return replace(parts[0], columns=columns, lines=np.concatenate([p.lines for p in parts]))


def iter_table(
    path: FilePath, wanted: Sequence[str], dialect: Dialect, categories: Collection[str] = ()
) -> Generator[Table, None, None]:
    """Yield the file's rows in parts. Blank rows and lines above the header are skipped."""
    if (suffix := Path(path).suffix.lower()) in (".xlsx", ".xls", ".ods", ".json", ".parquet"):
        raise ValueError(f"{path}: {suffix} files are not read. Save the table as 'CSV UTF-8'.")
    encoding = "utf-8-sig" if dialect.encoding == "utf-8" else dialect.encoding
    try:
        with open_input(path) as binary, io.TextIOWrapper(binary, encoding, newline="") as file:
            head = list(islice(file, _HEAD_LINES))
            header = find_header(path, head, wanted)
            rows = _rows(path, chain(head[header.line :], file), header)
            rows = _without_totals(path, rows, categories)
            yield from _tables(path, rows, header, dialect.decimal)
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
        return not is_libsvm(file.read(2**16).decode("utf-8-sig", "replace").splitlines())


def _rows(path: FilePath, lines: Iterable[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, with the line on which it starts."""
    reader, width = csv_reader(lines, header.separator, strict=True), len(header.names)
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
        raise ValueError(f"{path}, line {line}: a quote is not closed ({error}).") from None


def _without_totals(
    path: FilePath, rows: Iterator[tuple[int, list[str]]], categories: Collection[str]
) -> Iterator[tuple[int, list[str]]]:
    """Drop a last row that starts with a word such as "Total", unless that word is a category."""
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
    path: FilePath, rows: Iterator[tuple[int, list[str]]], header: Header, decimal: str | None
) -> Iterator[Table]:
    step = 1 + max(_CELLS_AT_ONCE // len(header.names), 255)
    if not (batch := list(islice(rows, step))):
        raise ValueError(f"{path} has no rows below its header, which is line {header.line}.")
    while batch:
        lines, cells = zip(*batch, strict=True)
        columns = list(np.strings.strip(np.array(cells, StringDType())).T)
        yield Table(str(path), header.names, columns, np.array(lines), header.separator, decimal)
        batch = list(islice(rows, step))
