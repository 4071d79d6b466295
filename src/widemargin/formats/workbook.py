"""Excel's workbooks, through openpyxl."""

import io
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from widemargin.formats.files import FilePath, open_for_library, require_extra

_MOST_ROWS = 2**20
#: openpyxl's streaming reader tells of neither, so they are looked for in the sheet's XML. A
#: formula whose value is the empty text has t="str".
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="(\w+:\w+)"')
_UNCOMPUTED = re.compile(
    rb'<c (?![^>]*t="str")[^>]*?r="(\w+)"[^>]*>'
    rb"\s*<f\b(?:[^>]*/>|[^<]*</f>)\s*(?:<v ?/>|<v></v>|</c>)"
)


class Sheet(NamedTuple):
    #: None if there is no such sheet.
    title: str | None
    #: The values in each row that has any cell, by the row's number.
    rows: dict[int, list[Any]]
    titles: list[str]
    visible: list[str]


def read_sheet(path: FilePath, title: str | None) -> Sheet:
    """Return a sheet, by default the first that is visible. A merged value holds for its rows."""
    require_extra("openpyxl", "excel", path)
    from openpyxl import load_workbook
    from openpyxl.utils import range_boundaries

    with open_for_library(path, "an Excel workbook") as file:
        book = load_workbook(file, read_only=True, data_only=True)
        titles = [each.title for each in book.worksheets]
        visible = [each.title for each in book.worksheets if each.sheet_state == "visible"]
        named = [
            each for each in titles if each.strip().casefold() == str(title).strip().casefold()
        ]
        if not (chosen := visible if title is None else named):
            return Sheet(None, {}, titles, visible)
        sheet = book[chosen[0]]
        sheet.reset_dimensions()  # Some programs state them wrongly.
        rows = {n: list(map(_value, cells)) for n, cells in enumerate(sheet.rows, 1) if cells}
        content = sheet._get_source().read()
        if found := _UNCOMPUTED.search(content):
            raise ValueError(
                f"cell {found[1].decode()} has a formula that was never computed. Open the file in "
                "a spreadsheet program, and save it"
            )
        for cells in _MERGED.findall(content):
            column, first, _, last = range_boundaries(cells.decode())
            value = rows.get(first, [])[column - 1 : column]
            for row in filter(None, map(rows.get, range(first + 1, min(last, max(rows)) + 1))):
                row += [None] * (column - len(row))
                row[column - 1 : column] = value or [None]
    return Sheet(chosen[0], rows, titles, visible)


def _value(cell: Any) -> Any:
    """A format such as 00000 shows the leading zeros of a code."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def workbook_bytes(parts: Iterable[Any], path: FilePath | None) -> bytes:
    """Return a workbook of these data frames' rows, in which text is never a formula."""
    require_extra("openpyxl", "excel", path)
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    def cell(value: Any) -> Any:
        if type(value) is int and abs(value) >= 10**15:  # Excel keeps 15 digits.
            value = str(value)
        if not isinstance(value, str):
            return value.replace(tzinfo=None) if isinstance(value, datetime) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(lambda c: repr(c[0])[1:-1], value))
        text.data_type = "s"
        return text

    rows: list[Any] = []
    for part in parts:
        rows += [] if rows else [part.columns]
        rows += part.astype(object).where(part.notna(), None).to_numpy().tolist()
        if len(rows) > _MOST_ROWS:
            raise ValueError(f"A sheet holds {_MOST_ROWS:,} rows. Write .csv or .parquet.")
    sheet = (book := Workbook(write_only=True)).create_sheet()
    for row in rows:
        sheet.append(list(map(cell, row)))
    book.save(content := io.BytesIO())
    return content.getvalue()
