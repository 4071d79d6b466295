"""Reading a table from a file of any format."""

import csv
import io
from collections.abc import Collection, Generator, Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from widemargin.formats.files import COMPRESSIONS, FilePath, open_input
from widemargin.tables.frames import table_of_frame
from widemargin.tables.reading import libraries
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
from widemargin.tables.table import Table, listed, name_key

_WORKBOOKS, _PARQUET, _ARFF = (".xlsx", ".xlsm"), (".parquet", ".pq"), ".arff"
_NOT_READ = ".xls", ".xlsb", ".ods", ".json", ".jsonl", ".zip"


class Dialect(NamedTuple):
    """What the user has said about a file."""

    encoding: str = "utf-8"
    decimal: str | None = None
    sheet: str | None = None
    has_header: bool = True


def read_table(
    path: FilePath, wanted: Sequence[str], dialect: Dialect, categories: Collection[str] = ()
) -> Table:
    parts = list(iter_table(path, wanted, dialect, categories))
    columns = [np.concatenate(pieces) for pieces in zip(*(p.columns for p in parts), strict=True)]
    return replace(parts[0], columns=columns, lines=np.concatenate([p.lines for p in parts]))


def iter_table(
    path: FilePath, wanted: Sequence[str], dialect: Dialect, categories: Collection[str] = ()
) -> Generator[Table, None, None]:
    """Yield the file's rows in parts. The `wanted` names of columns help to find the header."""
    suffix = _suffix(path)
    encoding = "utf-8-sig" if dialect.encoding == "utf-8" else dialect.encoding
    if suffix in _NOT_READ:
        raise ValueError(f"{path}: {suffix} files are not read. Save it as .xlsx or 'CSV UTF-8'.")
    if dialect.sheet is not None and suffix not in _WORKBOOKS:
        raise ValueError(f"--sheet is for .xlsx files, and {path} is not one.")
    if not dialect.has_header and suffix in (*_PARQUET, _ARFF):
        raise ValueError(f"{path} names its own columns. Leave out --no-header.")
    try:
        if suffix in _WORKBOOKS:
            source, rows = libraries.read_worksheet(path, dialect.sheet, dialect.decimal)
            header = find_header(source, {"": rows[:HEAD_LINES]}, wanted, dialect.has_header)
            below = (row for row in rows if row[0] > header.line)
            yield from tables_of_rows(source, below, header, dialect.decimal, categories)
        elif suffix in (*_PARQUET, _ARFF):
            is_arff = suffix == _ARFF
            frame = libraries.read_arff(path, encoding) if is_arff else libraries.read_parquet(path)
            if frame.empty:
                raise ValueError(f"{path} has no rows.")
            table = table_of_frame(frame, source=str(path))
            yield replace(table, lines=1 + np.arange(len(table)), decimal=dialect.decimal)
        else:
            with open_input(path) as binary, io.TextIOWrapper(binary, encoding, newline="") as file:
                head = list(islice(file, HEAD_LINES))
                header = _text_header(path, head, wanted, dialect.has_header)
                below = _text_rows(path, chain(head[header.line :], file), header)
                yield from tables_of_rows(str(path), below, header, dialect.decimal, categories)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {dialect.encoding} text. Save it as 'CSV UTF-8', or name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from None


def is_table(path: FilePath, dialect: Dialect) -> bool:
    """Whether a file is not LIBSVM text. A pipe cannot be looked into, and counts as LIBSVM."""
    if dialect.sheet or not dialect.has_header or _suffix(path) in (*_WORKBOOKS, *_PARQUET, _ARFF):
        return True
    if not Path(path).is_file():
        return False
    with open_input(path) as file:
        return not is_libsvm(file.read(2**16).decode("utf-8-sig", "replace").splitlines())


def _suffix(path: FilePath) -> str:
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSIONS else name.suffix


def _text_header(
    path: FilePath, head: list[str], wanted: Sequence[str], has_header: bool
) -> Header:
    heads, keys = splittings(head), set(map(name_key, wanted))
    if has_header and "".join(head).strip() and is_libsvm(head):
        cells = (cell for rows in heads.values() for _, row in rows for cell in row)
        if ":" in "".join(head) and not any(name_key(cell) in keys for cell in cells):
            raise ValueError(f"{path} is LIBSVM text, which has no column named {listed(wanted)}.")
    return find_header(str(path), heads, wanted, has_header)


def _text_rows(path: FilePath, lines: Iterable[str], header: Header) -> Generator[Row, None, None]:
    """Yield each row, with the line on which it starts."""
    reader, line = csv_reader(lines, header.separator, strict=True), header.line + 1
    try:
        for row in reader:
            yield line, row
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        too_long = ", or a cell has over 131,072 characters" * ("limit" in str(error))
        raise ValueError(
            f"{path}, line {line}: a quote is not closed properly{too_long}."
        ) from None
