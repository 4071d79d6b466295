"""Dates as people write them in tables, and the calendar features that a date makes.

A date is held as the seconds since 1970 on its column's clock.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from statistics import mode
from typing import NamedTuple

import numpy as np
from dateutil import parser

from widemargin.runtime.arrays import Floats
from widemargin.tables.table import NO_NUMBER, Table, listed

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
#: What is plainly a date or a time, even in a column that the user has not named as one.
DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d\d?[ -]{_MONTH}[ -]\d+"
    rf"|{_MONTH}( \d\d?,?)?[ -]\d{{4}}|\d\d?\.? [^\W\d]+\.? \d{{4}}|\d{{4}}[年년].+"
    r"|(19|20)\d\d[-/](0\d|1[012])|\d\d?:\d\d)([ t:,].*)?",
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


class DateForm(NamedTuple):
    """How a column's cells are read. Each part is None until cells have shown it."""

    #: A pattern of `strptime`, which the user gave.
    pattern: str | None = None
    #: Whether 01/02/2024 is in February.
    day_first: bool | None = None
    #: The first of the hundred years that a year of two digits may stand for.
    first_year: int | None = None
    #: The seconds by which the column's clock is ahead of UTC. If None, offsets are dropped.
    utc_offset: float | None = None


def read_dates(
    table: Table, position: int, form: DateForm | None = None, median: float | None = None
) -> tuple[Floats, DateForm]:
    """Return a column's dates, with NaN in its empty cells.

    Later rows have the `form` and the `median` of the training rows.
    """
    column, is_training, form = table.columns[position], form is None, form or DateForm()
    form = form._replace(pattern=table.date_format or form.pattern)
    if column.dtype.kind == "M":
        return (column - np.datetime64(_EPOCH)) / np.timedelta64(1, "s"), form
    texts, codes = table.texts(position)
    moments = {n: _by_pattern(text, form.pattern) for n, text in enumerate(texts)}
    if "%y" in (form.pattern or "") and (years := {m.year for m in moments.values() if m}):
        near = years if median is None else {(_EPOCH + timedelta(seconds=median)).year}
        form = form._replace(first_year=(first := form.first_year or _first_year(near)))
        for n, m in moments.items():  # By `timedelta`, since 29 February 2000 has no twin in 1900.
            moments[n] = m and m.replace(_year(m.year, first), day=1) + timedelta(m.day - 1)
    rest = {n: t for n, t in enumerate(texts) if not (moments[n] or t.casefold() in NO_NUMBER)}
    code = 0
    try:
        if form.day_first is None:
            form = form._replace(day_first=_order_shown(rest.values()))
        for code, text in rest.items():
            moments[code] = _read_date(text, form)
    except ValueError as error:
        fault, example = error.args
        option = table.option("date_format", example)
        raise ValueError(
            f"{table.place(position, int((codes == code).argmax()))}: {listed([texts[code]])} "
            f"{fault}. Write it as 2024-01-31, or give a pattern, as in {option}."
        ) from None
    zones = (moment.utcoffset() if moment else None for moment in moments.values())
    offsets = np.array([np.nan if zone is None else zone.total_seconds() for zone in zones])[codes]
    if is_training and not np.isnan(offsets).all():
        form = form._replace(utc_offset=mode(offsets[~np.isnan(offsets)].tolist()))
    clock = [m and (m.replace(tzinfo=None) - _EPOCH).total_seconds() for m in moments.values()]
    shifts = 0 if form.utc_offset is None else np.nan_to_num(form.utc_offset - offsets)
    return np.array(clock, np.float64)[codes] + shifts, form


def _by_pattern(text: str, pattern: str | None) -> datetime | None:
    with suppress(ValueError, re.error):
        return datetime.strptime(text, pattern) if pattern else None
    return None


def _first_year(years: set[int]) -> int:
    """Return the start of a century that has these years, as `%y` reads them, close together."""
    known = np.array(sorted(years))
    gaps = np.diff(known, append=known[0] + 100)
    return int(known[gaps.argmax()] + gaps.max() // 2 + 1 - 100)


def _year(digits: int, first_year: int) -> int:
    return first_year + (digits - first_year) % 100


def _order_shown(texts: Iterable[str]) -> bool | None:
    """Return whether the day comes first, by the first date in which it is above 12."""
    dates = (found for text in texts if (found := _YEAR_LAST.search(text)) and found[2] != ".")
    return next((int(d[1]) > 12 for d in dates if max(int(d[1]), int(d[3])) > 12), None)


class _Years(parser.parserinfo):  # type: ignore[misc]
    """dateutil's own choice of a century depends on today's date."""

    first_year, is_short = 2000, False

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        self.is_short = year < 100 and not century_specified
        return _year(year, self.first_year) if self.is_short else year


def _read_date(text: str, form: DateForm) -> datetime:
    """Return a cell's date. An error has two arguments: the fault, and a pattern that may suit."""
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    fault = "is not a date" + f" of the form {form.pattern!r}" * bool(form.pattern)
    if re.fullmatch(r"\d{5,}(\.\d+)?", text):
        fault += ", but perhaps a count of days or seconds from an unknown start"
    found, day_first = _YEAR_LAST.search(text), False
    if found and found[2] != "." and form.day_first is None and int(found[1]) != int(found[3]):
        raise ValueError("may have the day or the month first, and no row shows which", "%d/%m/%Y")
    if found:
        day_first = bool(form.day_first or found[2] == ".")
        fault += f" with the {'day' if day_first else 'month'} first, as this column has it"
    years, moment = _Years(day_first), None
    years.first_year = form.first_year or years.first_year
    if len(text) <= 60 and (DATE.fullmatch(text) or _YEAR.search(text)):  # Else 7 would be a day.
        with suppress(ValueError, ArithmeticError):
            parsed = parser.parse(text, years, default=_EPOCH, tzinfos=lambda _, offset: offset)
            moment = datetime.fromisoformat(parsed.isoformat())  # It checks the offset.
    if years.is_short and (form.pattern or not form.first_year):
        raise ValueError(
            "has a year of two digits, so its order and century are in doubt", "%d/%m/%y"
        )
    if not moment or (found and moment.day != int(found[1 if day_first else 3])):
        raise ValueError(fault, "%d/%m/%Y")
    return moment
