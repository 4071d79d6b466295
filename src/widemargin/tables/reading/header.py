"""Finding a file's header, and a text file's separator. The wanted column names show both."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from widemargin.tables.numbers import DECIMAL_MARKS, read_number
from widemargin.tables.table import listed, name_key, tidy, warn

#: The header must be among this many first lines.
HEAD_LINES = 100
_SEPARATORS = ",", "\t", ";", "|", " "
_LIBSVM_LINE = re.compile(r"\s*([+-]?[\d.][\d.e+-]*\s*(#|$)|(\S+\s+)?(\d+|qid):\S)")

#: A line's number, and its cells.
Row = tuple[int, list[str]]


class Header(NamedTuple):
    #: Empty for a worksheet.
    separator: str
    #: The line on which the header ends, or 0 if the file has none.
    line: int
    names: list[str]
    #: The cells as they are, with the empty ones at its end.
    cells: list[str]


def csv_reader(lines: Iterable[str], separator: str, strict: bool) -> Any:
    """Spaces before a quote are skipped, and others kept. If they separate, a run counts as one."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" ") for line in lines)
        return csv.reader(lines, delimiter=" ", skipinitialspace=True, strict=strict)
    padding = rf'(?<![^{separator}]) +(?="(?!"[^{separator}\r\n]))'
    lines = (re.sub(padding, "", line) if ' "' in line else line for line in lines)
    return csv.reader(lines, delimiter=separator, strict=strict)


def is_libsvm(lines: Iterable[str]) -> bool:
    first = next((line for line in lines if line.partition("#")[0].strip()), "0")
    return bool(_LIBSVM_LINE.match(first))


def splittings(head: list[str]) -> dict[str, list[Row]]:
    """Return the first lines of a text file as each possible separator splits them."""
    found = {}
    for separator in _SEPARATORS:
        reader = csv_reader(head, separator, strict=False)
        try:
            found[separator] = [(reader.line_num, row) for row in reader]
        except csv.Error:
            continue
    return found


def find_header(
    source: str, heads: dict[str, list[Row]], wanted: Sequence[str], has_header: bool
) -> Header:
    """Return the first row that has the most wanted names, and is as wide as the other rows.

    `heads` has the file's first rows for each separator. With no header, columns are numbered.
    """
    keys, candidates = set(map(name_key, wanted if has_header else ())), []
    tables = {separator: _filled_rows(separator, rows) for separator, rows in heads.items()}
    for separator, rows in tables.items():
        for width, count in Counter(len(row.names) for row in rows).most_common(1):
            # Free text has spaces too, so they separate only if nearly every row has as many.
            if separator == " " and count < 0.8 * len(rows):
                continue
            is_split = width > 1, width > 1 and separator != " "
            for row in rows:
                known = len(keys.intersection(map(name_key, row.names))) if keys else 0
                is_full = len(row.names) >= width or not has_header
                rank = known, is_full, is_split, count * (width > 1), width, -row.line
                candidates.append((rank, row))
    if not candidates:
        problem = "is empty" if heads else "has a cell longer than the limit of 131,072 characters"
        raise ValueError(f"{source} {problem}.")
    header = max(candidates, key=lambda candidate: candidate[0])[1]
    rows = tables[header.separator]
    if has_header:
        _check_header(source, header, rows, keys)
        is_unknown = keys and keys.isdisjoint(map(name_key, header.names))
        if is_unknown and rows[-1].line >= HEAD_LINES - 1:
            raise ValueError(
                f"{source} has no column named {listed(wanted)} in its first {HEAD_LINES} lines, "
                f"the limit for a header. Line {header.line} has {listed(header.names, 20)}."
            )
        # R writes no name above its row names.
        below = [row for row in rows if row.line > header.line]
        if (
            header.separator not in ("", ",")
            and {len(row.cells) for row in below} == {len(header.cells) + 1}
            and len({row.names[0] for row in below}) == len(below)
            and any(row.cells[-1].strip() for row in below)
        ):
            return header._replace(names=["", *header.names], cells=["", *header.cells])
        return header
    # The first row's last cells may be empty, and a worksheet's rows end at their last value.
    width = max(len(row.names) for row in rows)
    width = min(width, len(header.cells)) if header.separator else width
    names = [str(number + 1) for number in range(width)]
    return Header(header.separator, 0, names, names + [""] * (len(header.cells) - width))


def _filled_rows(separator: str, rows: list[Row]) -> list[Header]:
    """Return each row that is not blank, as the header that it would be."""
    headers = []
    for line, row in rows:
        cells = [tidy(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            headers.append(Header(separator, line, cells, row))
    return headers


def header_keys(cells: list[str]) -> list[str]:
    """Return the cells as names. A byte-order mark within a file leaves quotes on the next cell."""
    return [name_key(cell.strip('\ufeff" ')) for cell in cells]


def _check_header(source: str, header: Header, rows: list[Header], keys: set[str]) -> None:
    """Refuse a header that is a row of data, and warn of rows of data above a true one."""
    own = set(header_keys(header.names))
    data = [row for row in rows if set(header_keys(row.names)) != own]
    others, below = [r.names for r in data], [r.names for r in data if r.line > header.line]
    above = (row for row in rows if row.line < header.line and len(row.names) == len(header.names))
    skipped = next((row for row in above if _is_data(row.names, below, set())), None)
    if _is_data(header.names, others, keys) and (skipped or not _is_series(header.names, keys)):
        raise ValueError(
            f"{source}, line {(skipped or header).line}: expected column names, but found "
            f"{listed((skipped or header).names, 4)}. If the file has no header, pass --no-header, "
            "which names the columns 1, 2, 3 and so on."
        )
    if skipped:
        warn(
            f"{source}: the header is line {header.line}. The lines above it are skipped, "
            f"although line {skipped.line} looks like a row of data."
        )


def _is_series(cells: list[str], keys: set[str]) -> bool:
    """Whether a row counts from 0 or 1, or has years or wavelengths in equal steps, as names do."""
    whole = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
    steps = {second - first for first, second in pairwise(whole)}
    if len(steps) != 1 or len(whole) < sum(map(_is_number, filter(None, cells))):
        return False
    if whole[0] >= 100:
        return steps == {1} or (len(whole) > 2 and min(steps) > 0)
    is_wanted = not keys or any(name_key(str(number)) in keys for number in whole)
    return whole[0] < 2 and steps == {1} and is_wanted


def _is_data(cells: list[str], rows: list[list[str]], keys: set[str]) -> bool:
    """Whether most cells, and all that are wanted names, are numbers or recur in their column."""
    alike = []
    for position, cell in enumerate(cells):
        column = [row[position] for row in rows if position < len(row)]
        alike.append(_is_number(cell) or cell in column)
        if not alike[-1] and 2 * sum(map(_is_number, filter(None, column))) > len(column):
            return False  # A word above numbers is their name.
    wanted = (name_key(cell) in keys for cell in cells)
    is_named = any(is_wanted and not like for is_wanted, like in zip(wanted, alike, strict=True))
    return not is_named and 2 * sum(alike) > len(cells)


def _is_number(cell: str) -> bool:
    """An empty cell counts as one."""
    return any(read_number(cell, mark) is not None for mark in DECIMAL_MARKS)
