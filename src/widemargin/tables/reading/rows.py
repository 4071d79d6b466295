"""From the rows below a header to tables. Rows that hold no data are dropped, with a warning."""

import re
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np
from numpy.dtypes import StringDType

from widemargin.tables.reading.header import Header, Row, header_keys
from widemargin.tables.table import Table, listed, name_key, warn

_CELLS_AT_ONCE = 2**18
_TOTALS = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|average:?", re.IGNORECASE)
_DASHES = re.compile(r"[-–—=_: ]*")


def tables_of_rows(
    source: str,
    rows: Iterator[Row],
    header: Header,
    categories: Collection[str],
) -> Iterator[Table]:
    """Yield the rows in parts. `categories` are words that the caller knows to be values."""
    rows = _as_wide_as_header(source, rows, header)
    if any(map(str.isalpha, "".join(header.names))):
        rows = _without_headers(source, rows, header)
    rows = _without_totals(source, rows, header, categories)
    step = 1 + max(_CELLS_AT_ONCE // len(header.names), 255)
    if not (batch := list(islice(rows, step))):
        raise ValueError(f"{source} has no rows below its header, which is line {header.line}.")
    while batch:
        lines, cells = zip(*batch, strict=True)
        columns, headings = np.array(cells, StringDType()).T, header.cells[: len(header.names)]
        yield Table(source, headings, list(columns), np.array(lines), header.separator)
        batch = list(islice(rows, step))


def _place(source: str, header: Header, line: int) -> str:
    return f"{source}, {'line' if header.separator else 'row'} {line}"


def _as_wide_as_header(source: str, rows: Iterator[Row], header: Header) -> Iterator[Row]:
    """Yield the rows that are not blank. Only a worksheet's rows may have any width."""
    width, has_warned = len(header.names), False
    for line, row in rows:
        if not any(map(str.strip, row)):
            continue
        if len(row) == width:
            yield line, row
            continue
        if header.separator and (len(row) < width or "".join(row[header.n_cells :]).strip()):
            hint = f" Is a {header.separator!r} outside quotes?" * (len(row) > width)
            raise ValueError(
                f"{_place(source, header, line)}: the {'header' if header.line else 'first row'} "
                f"has {width} columns, but this row has {len(row)}: {listed(row, 3)}.{hint}"
            )
        if not has_warned and "".join(row[width:]).strip():
            has_warned = True
            warn(
                f"{_place(source, header, line)}: left out the cells after column "
                f"{header.names[-1]!r}, here and below, since their columns have no names."
            )
        if any(map(str.strip, row[:width])):
            yield line, row[:width] + [""] * (width - len(row))


def _without_headers(source: str, rows: Iterator[Row], header: Header) -> Iterator[Row]:
    """Drop a row of dashes under the header, and the header where joined files repeat it."""
    keys = header_keys(header.names)
    # A test of each row's last cell, which has no byte-order mark, is enough to pass most rows.
    endings, follows_header = {name[-1:].lower() for name in header.names}, True
    names = set(keys)
    for line, row in rows:
        last = row[-1].strip()
        if last[-1:].lower() in endings and name_key(last) in names:
            found = header_keys(row)
            if sorted(found) == sorted(keys):
                place, follows_header = _place(source, header, line), True
                if found != keys:
                    raise ValueError(f"{place}: the header is repeated, but in another order.")
                warn(f"{place}: skipped, as a repeat of the header.")
                continue
        if follows_header and len(row) > 1 and _DASHES.fullmatch("".join(row)):
            place = _place(source, header, line)
            warn(f"{place}: skipped, as a row of dashes.")
        else:
            yield line, row
        follows_header = False


def _without_totals(
    source: str, rows: Iterator[Row], header: Header, categories: Collection[str]
) -> Iterator[Row]:
    """Drop a last row that starts with a word such as "Total", unless that word is a category."""
    held, is_value = None, False
    for entry in rows:
        if held:
            yield held
            is_value = is_value or bool(_totals_word(held[1]))
        held = entry
    word = _totals_word(held[1]) if held and not is_value else None
    if held and word and word.casefold() not in map(str.casefold, categories):
        place = _place(source, header, held[0])
        warn(f"{place}: skipped, as a row of totals.")
    elif held:
        yield held


def _totals_word(row: list[str]) -> str | None:
    first = next(filter(None, map(str.strip, row)))
    return first if _TOTALS.fullmatch(first) else None
