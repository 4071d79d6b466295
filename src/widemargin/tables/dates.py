"""Dates as people write them in tables, and the calendar features that a date makes.

A date is held as the seconds since 1970 on its own clock: a time zone is dropped, not converted.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import numpy as np
from dateutil import parser

from widemargin.runtime.arrays import Floats
from widemargin.tables.numbers import NO_NUMBER
from widemargin.tables.table import Table, listed

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
#: What is plainly a date or a time, even in a column that the user has not named as one.
DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d\d?[ -]{_MONTH}[ -]\d+"
    rf"|{_MONTH} \d\d?,? \d{{4}}|\d\d?:\d\d)([ t:,].*)?",
    re.IGNORECASE,
)
_YEAR = re.compile(r"\b(1[5-9]|2\d)\d\d\b")
#: Such as 01/02/2024, in which either number may be the day. With points, the first always is.
_YEAR_LAST = re.compile(r"(?<![\d:])(\d\d?)([-/. ])(\d\d?)\2(?:\d\d){1,2}\b(?!:)")
_EPOCH = datetime(1970, 1, 1)
_DAY = 86_400.0


def _weekday(seconds: Floats) -> Floats:
    """Return 0 for Monday. 1 January 1970 was a Thursday."""
    return (seconds // _DAY + 3) % 7


def _turn_of_year(seconds: Floats) -> Floats:
    return 2 * np.pi * (seconds // _DAY) / 365.2425


#: Each cycle is a point on a circle, so that a kernel sees December next to January. The names are
#: part of the model file's format.
CALENDAR: dict[str, Callable[[Floats], Floats]] = {
    "days": lambda seconds: seconds // _DAY,
    "season_sin": lambda seconds: np.sin(_turn_of_year(seconds)),
    "season_cos": lambda seconds: np.cos(_turn_of_year(seconds)),
    "weekday_sin": lambda seconds: np.sin(2 * np.pi * _weekday(seconds) / 7),
    "weekday_cos": lambda seconds: np.cos(2 * np.pi * _weekday(seconds) / 7),
    "weekend": lambda seconds: 1.0 * (_weekday(seconds) >= 5),
    "hour_sin": lambda seconds: np.sin(2 * np.pi * (seconds % _DAY) / _DAY),
    "hour_cos": lambda seconds: np.cos(2 * np.pi * (seconds % _DAY) / _DAY),
}


def read_dates(
    table: Table, position: int, day_first: bool | None = None
) -> tuple[Floats, bool | None]:
    """Return a column's dates, with NaN in its empty cells, and whether days come before months.

    If `day_first` is None, the cells must show the order, unless none depends on it.
    """
    column = table.columns[position]
    if column.dtype.kind == "M":
        return (column - np.datetime64(_EPOCH)) / np.timedelta64(1, "s"), day_first
    texts, codes = table.texts(position)
    was_known = day_first is not None
    if not was_known:
        day_first = _order_shown(table, position, texts, codes.tolist())
    seconds = [_read_date(text, bool(day_first)) for text in texts]
    if None in seconds:
        code = seconds.index(None)
        detail = ""
        if day_first is not None and _YEAR_LAST.search(texts[code]):
            detail = f" with the {'day' if day_first else 'month'} first, as in the "
            detail += "training rows" if was_known else "other rows"
        elif re.fullmatch(r"\d{5,}(\.\d+)?", texts[code]):
            detail = ", but perhaps a count of days or seconds from an unknown start"
        raise ValueError(
            f"{table.place(position, int((codes == code).argmax()))}: {listed([texts[code]])} is "
            f"not a date{detail}. Write it as 2024-01-31, or leave it empty."
        )
    return np.array(seconds, np.float64)[codes], day_first


def _order_shown(table: Table, position: int, texts: list[str], codes: list[int]) -> bool | None:
    doubtful = None
    for code, text in enumerate(texts):
        if (found := _YEAR_LAST.search(text)) and found[2] != ".":
            first, second = int(found[1]), int(found[3])
            if max(first, second) > 12:
                return first > 12
            if first != second and doubtful is None:
                doubtful = code
    if doubtful is not None:
        raise ValueError(
            f"{table.place(position, codes.index(doubtful))}: in {listed([texts[doubtful]])} the "
            "day or the month may come first, and no row shows which. Write dates as 2024-01-31."
        )
    return None


def _read_date(text: str, day_first: bool) -> float | None:
    """Return a cell's date, NaN if it is empty, or None if it holds something else."""
    if text.casefold() in NO_NUMBER:
        return math.nan
    with suppress(ValueError):
        return (datetime.fromisoformat(text).replace(tzinfo=None) - _EPOCH).total_seconds()
    if len(text) > 60 or not (DATE.fullmatch(text) or _YEAR.search(text)):
        return None  # The parser would take any small number for a day.
    found = _YEAR_LAST.search(text)
    day_first = bool(found and (day_first or found[2] == "."))
    try:
        moment = parser.parse(text, default=_EPOCH, ignoretz=True, dayfirst=day_first)
    except (ValueError, ArithmeticError):
        return None
    if found and moment.day != int(found[1 if day_first else 3]):  # The parser changed the order.
        return None
    return float((moment - _EPOCH).total_seconds())
