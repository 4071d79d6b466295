"""Reading a table from a file of any format."""

import csv
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from widemargin.formats.arff import read_arff
from widemargin.formats.files import (
    FilePath,
    bounded_lines,
    open_for_library,
    open_input,
    open_text,
    plain_suffix,
    require_extra,
)
from widemargin.formats.workbook import read_sheet
from widemargin.tables.frames import table_of_frame
from widemargin.tables.reading.header import (
    HEAD_LINES,
    Header,
    Row,
    csv_reader,
    find_header,
    is_libsvm,
    splittings,
)
from widemargin.tables.reading.rows import tables_of_rows
from widemargin.tables.table import Table, listed, mixed_cell, name_key, warn
from widemargin.tables.writing import PARQUET

_WORKBOOKS, _TYPED = (".xlsx", ".xlsm"), (*PARQUET, ".arff")
_LONGEST_CELL = csv.field_size_limit()
_NOT_READ = ".xls", ".xlsb", ".ods", ".json", ".jsonl", ".zip"


class Dialect(NamedTuple):
    """What the user has said about a file."""

    encoding: str = "utf-8"
    decimal: str | None = None
    sheet: str | None = None
    has_header: bool = True
    date_format: str | None = None


def read_table(path: FilePath, wanted: Sequence[str], dialect: Dialect) -> Table:
    return joined(iter_table(path, wanted, dialect))


def joined(tables: Iterable[Table]) -> Table:
    parts = list(tables)
    columns = [np.concatenate(pieces) for pieces in zip(*(p.columns for p in parts), strict=True)]
    return replace(parts[0], columns=columns, lines=np.concatenate([p.lines for p in parts]))


def iter_table(
    path: FilePath, wanted: Sequence[str], dialect: Dialect, categories: Collection[str] = ()
) -> Generator[Table, None, None]:
    """Yield the file's rows in parts. The `wanted` names of columns help to find the header."""
    suffix = plain_suffix(path)
    if suffix in _NOT_READ:
        raise ValueError(f"{path}: {suffix} files are not read. Save it as .xlsx or 'CSV UTF-8'.")
    if dialect.sheet is not None and suffix not in _WORKBOOKS:
        raise ValueError(f"--sheet is for .xlsx files, and {path} is not one.")
    if suffix in _TYPED:
        tables: Iterable[Table] = [_typed_table(path, dialect)]
    else:
        read = _worksheet_tables if suffix in _WORKBOOKS else _text_tables
        tables = read(path, wanted, dialect, categories)
    for table in tables:
        yield replace(table, decimal=dialect.decimal, date_format=dialect.date_format)


def is_table(path: FilePath, dialect: Dialect) -> bool:
    """Whether a file is not LIBSVM text. A pipe cannot be looked into, and counts as LIBSVM."""
    if dialect.sheet or not dialect.has_header or plain_suffix(path) in (*_WORKBOOKS, *_TYPED):
        return True
    if not Path(path).is_file():
        return False
    with open_input(path) as file:
        head = file.read(2**16).decode(dialect.encoding, "replace")
    return not is_libsvm(head.removeprefix("\ufeff").splitlines())


def _typed_table(path: FilePath, dialect: Dialect) -> Table:
    if not dialect.has_header:
        raise ValueError(f"{path} names its own columns. Leave out --no-header.")
    if plain_suffix(path) in PARQUET:
        require_extra("pyarrow", "parquet", path)
        with open_for_library(path, "Parquet") as file:
            frame = pd.read_parquet(file, dtype_backend="numpy_nullable")
            frame = frame.reset_index(drop=not any(frame.index.names)).rename(lambda row: row + 1)
    else:
        frame = read_arff(path, dialect.encoding)
    if frame.empty:
        raise ValueError(f"{path} has no rows.")
    return table_of_frame(frame, source=str(path))


def _worksheet_tables(
    path: FilePath, wanted: Sequence[str], dialect: Dialect, categories: Collection[str]
) -> Iterator[Table]:
    title, cells, titles, visible = read_sheet(path, dialect.sheet)
    if title is None:
        raise ValueError(
            f"{path} has no sheet named {dialect.sheet!r}. Its sheets are {listed(titles)}."
        )
    if dialect.sheet is None and len(visible) > 1:
        warn(f"{path} has the sheets {listed(visible)}. The first is read; --sheet names another.")
    source = f"{path}, sheet {title!r}" if len(titles) > 1 else str(path)
    rows = [(n, [mixed_cell(cell, dialect.decimal) for cell in row]) for n, row in cells.items()]
    header = find_header(source, {"": rows[:HEAD_LINES]}, wanted, dialect.has_header)
    return tables_of_rows(source, (row for row in rows if row[0] > header.line), header, categories)


def _text_tables(
    path: FilePath, wanted: Sequence[str], dialect: Dialect, categories: Collection[str]
) -> Iterator[Table]:
    with open_text(path, dialect.encoding) as file:
        head = list(islice(lines := bounded_lines(file, path), HEAD_LINES))
        header = _text_header(path, head, wanted, dialect.has_header)
        below = _text_rows(path, chain(head[header.line :], lines), header)
        yield from tables_of_rows(str(path), below, header, categories)


def _text_header(
    path: FilePath, head: list[str], wanted: Sequence[str], has_header: bool
) -> Header:
    heads, keys = splittings(head), set(map(name_key, wanted))
    if has_header and "".join(head).strip() and is_libsvm(head):
        cells = (cell for rows in heads.values() for _, row in rows for cell in row)
        if ":" in "".join(head) and not any(name_key(cell) in keys for cell in cells):
            raise ValueError(f"{path} is LIBSVM text, which has no column named {listed(wanted)}.")
    return find_header(str(path), heads, wanted, has_header)


def _text_rows(path: FilePath, lines: Iterator[str], header: Header) -> Iterator[Row]:
    """Yield each row, with the line on which it starts."""
    separator, gaps, number = header.separator, len(header.cells) - 1, header.line
    for line in lines:
        number += 1
        if separator != " " and '"' not in line and len(line) < _LONGEST_CELL:
            yield number, line.rstrip("\r\n").split(separator)
            continue
        reader = csv_reader(chain([line], lines), separator, strict=True)
        try:
            row = next(reader)
        except csv.Error:
            row = None
        if row is None and reader.line_num == 1 and separator == "\t":  # Its quotes are mere text.
            row = line.rstrip("\r\n").split(separator)
        # A stray quote swallows whole rows, up to the next one.
        inside = separator.join(row or ()).splitlines() if reader.line_num > 1 else []
        is_stray = all(part.count(separator) == gaps for part in inside) and (
            len(inside) * gaps >= (2 if separator == "\t" else 6)
        )
        if row is None or is_stray or max(map(len, row), default=0) > _LONGEST_CELL:
            raise ValueError(
                f"{path}, line {number}: a quote is not closed properly, or a cell is longer than "
                f"the limit of {_LONGEST_CELL:,} characters."
            )
        yield number, row
        number += reader.line_num - 1
