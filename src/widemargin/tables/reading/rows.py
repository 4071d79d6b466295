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
    source: str, rows: Iterator[Row], header: Header, categories: Collection[str]
) -> Iterator[Table]:
    """Yield the rows in parts. `categories` are words that the caller knows to be values."""
    rows = _as_wide_as_header(source, rows, header)
    step, follows_header, is_empty = 1 + max(_CELLS_AT_ONCE // len(header.names), 255), True, True
    values = set(map(str.casefold, categories))
    batch = list(islice(rows, step))
    while batch:
        lines, cells = zip(*batch, strict=True)
        columns, headings = np.array(cells, StringDType()).T, header.cells[: len(header.names)]
        table = Table(source, headings, list(columns), np.array(lines), header.separator)
        skipped = dict.fromkeys(_repeated_headers(table), "a repeat of the header")
        for row in [0] * follows_header + [row + 1 for row in skipped if row + 1 < len(cells)]:
            if len(cells[row]) > 1 and _DASHES.fullmatch("".join(cells[row])):
                skipped[row] = "a row of dashes"
        follows_header, batch = len(cells) - 1 in skipped, list(islice(rows, step))
        # The last row is one of totals, unless its first word is also a value.
        word = next(filter(None, map(str.strip, cells[-1])))
        is_total = not batch and _TOTALS.fullmatch(word) and word.casefold() not in values
        if is_total and not (columns[:, :-1] == word).any():
            skipped[len(cells) - 1] = "a row of totals"
        for row, kind in skipped.items():
            warn(f"{source}, {table.line(row)}: skipped, as {kind}.")
        if len(skipped) < len(table):
            is_empty = False
            yield table.take(np.delete(np.arange(len(table)), list(skipped))) if skipped else table
    if is_empty:
        raise ValueError(f"{source} has no rows below its header, which is line {header.line}.")


def _as_wide_as_header(source: str, rows: Iterator[Row], header: Header) -> Iterator[Row]:
    """Yield the rows that are not blank. Only a worksheet's rows may have any width."""
    width, has_warned = len(header.names), False
    for line, row in rows:
        if not any(map(str.strip, row)):
            continue
        if len(row) == width:
            yield line, row
            continue
        place = f"{source}, {'line' if header.separator else 'row'} {line}"
        if header.separator and (len(row) < width or "".join(row[len(header.cells) :]).strip()):
            hint = f" Is a {header.separator!r} outside quotes?" * (len(row) > width)
            raise ValueError(
                f"{place}: the {'header' if header.line else 'first row'} "
                f"has {width} columns, but this row has {len(row)}: {listed(row, 3)}.{hint}"
            )
        if not has_warned and "".join(row[width:]).strip():
            has_warned = True
            warn(
                f"{place}: left out the cells after column "
                f"{header.names[-1]!r}, here and below, since their columns have no names."
            )
        if any(map(str.strip, row[:width])):
            yield line, row[:width] + [""] * (width - len(row))


def _repeated_headers(table: Table) -> Iterator[int]:
    """Yield the rows where joined files repeat the header."""
    keys, last = header_keys(table.names), table.columns[-1].tolist()
    names = set(keys) if any(map(str.isalpha, "".join(keys))) else set()
    endings = {name[-1:].lower() for name in table.names}  # They are enough to pass most cells.
    alike = {c for c in set(last) if c.strip()[-1:].lower() in endings and name_key(c) in names}
    for row, cell in enumerate(last if alike else ()):
        if cell in alike:
            found = header_keys([column[row] for column in table.columns])
            if found == keys:
                yield row
            elif sorted(found) == sorted(keys):
                place = f"{table.source}, {table.line(row)}"
                raise ValueError(f"{place}: the header is repeated, but in another order.")
