"""What each column of a training table is: numbers, categories, text, dates, or of no use."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.tables.dates import CALENDAR, DATE, read_dates
from widemargin.tables.features import Column, documents, new_vectorizer
from widemargin.tables.numbers import Scan, read_numbers, scan
from widemargin.tables.table import (
    DATA_FRAME,
    NO_NUMBER,
    Table,
    listed,
    loosely,
    spelling_key,
    warn,
)

MAX_CATEGORIES = 10_000
#: Up to this many different values are plainly categories, and more get a second look.
_FEW, _MANY = 20, 100
_CONSTANT = "the same value in every row"

_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|timestamp))|[a-z]Date")
#: A number, perhaps with a sign or a unit: "12", "<5", "12-", "80 kg", "KSh 1,200".
_NEARLY_A_NUMBER = re.compile(
    r"(\w{1,3}\.? ?(?=\d+[.,' ]\d\d))?\W{0,2}\d[\d.,' ]*+(e[+-]?\d+)?\W{0,2}[^\W\d]{0,3}",
    re.IGNORECASE,
)
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|index|idx|no|nr|number|code)\.?$|^(id|row|unnamed)($|[\W_])|^#$)"
    r"|[a-z]I[Dd]$"
)


class Roles(NamedTuple):
    """The columns that the user has named, by the option that names them."""

    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    date: Sequence[str] = ()


class _Unused(NamedTuple):
    reason: str
    #: The options that would use the column.
    options: tuple[str, ...] = ()


def choose_columns(table: Table, roles: Roles) -> tuple[Column, ...]:
    """Return the columns to learn from. Warn of the others, unless the user left them out."""
    role_at: dict[int, str] = {}
    for role, names in roles._asdict().items():
        for position in table.find(names, may_repeat=role == "ignore"):
            if role_at.setdefault(position, role) not in (role, "ignore"):
                both = (table.option(r, table.names[position]) for r in (role_at[position], role))
                raise ValueError(f"A column is read in one way: choose {' or '.join(both)}.")
    columns: list[Column] = []
    unused: dict[_Unused, list[str]] = {}
    for position, name in enumerate(table.names):
        if role_at.get(position) == "ignore" or not (name or any(table.texts(position)[0])):
            continue
        chosen = _choose(table, position, role_at.get(position))
        if isinstance(chosen, Column):
            heading = table.headings[position]
            is_kept = type(heading) in (str, int) and heading != name
            columns.append(replace(chosen, heading=heading) if is_kept else chosen)
        else:
            unused.setdefault(chosen, []).append(name or f"column {position + 1}")
    notes = []
    for (reason, options), names in unused.items():
        flags = " or ".join(table.option(option, names[0]) for option in options)
        remedy = f" To use {'it' if len(names) == 1 else 'one'}, pass {flags}." * bool(options)
        notes.append(f"Left out {listed(names)}: {reason}.{remedy}")
    if not columns:
        problem = f"{table.source} has no column to learn from, besides the target."
        raise ValueError(" ".join([problem, *notes]))
    for note in notes:
        warn(note)
    return tuple(columns)


def _choose(table: Table, position: int, role: str | None) -> Column | _Unused:
    if not table.names[position]:
        return _Unused("no name in the header")
    if role == "text":
        return _text_column(table, position)
    if role == "date":
        return _date_column(table, position)
    if role is None and position not in table.categorical:
        found = scan(table, position)
        code = (
            None if found.misfits.any() else _leading_zero(table.columns[position], found.numbers)
        )
        if not (code or found.misfits.any()):
            return _number_column(table, position, found)
        if unused := _why_not_categories(table, position, found.misfits):
            return unused
        if code:
            warn(f"Column {table.names[position]!r} is read as categories: {code!r} is a code.")
    return _category_column(table, position, is_named=role is not None)


def _leading_zero(column: Array, numbers: Floats) -> str | None:
    """Return a cell such as 007, if the column has one, and no fraction or negative number."""
    if column.dtype.kind != "T" or (np.floor(np.abs(numbers)) != numbers)[~np.isnan(numbers)].any():
        return None
    cells = np.strings.strip(column)
    cells = cells[np.strings.startswith(cells, "0") & (cells != "0")]
    return next(filter(str.isdecimal, cells), None)


def _number_column(table: Table, position: int, found: Scan) -> Column | _Unused:
    name, is_empty = table.names[position], np.isnan(found.numbers)
    if not len(known := found.numbers[~is_empty]):
        return _Unused("no values")
    if known.min() == known.max() and not is_empty.any():
        return _Unused(_CONSTANT)
    whole = (known == np.floor(known)).all()
    if whole and _IDENTIFIER_NAME.search(name) and len(np.unique(known)) > 0.9 * len(known):
        return _Unused("an identifier (to use it as a number, rename it)", ("categorical",))
    counts_rows = len(known) > _FEW and known[0] in (0, 1) and (known[1:] == known[:-1] + 1).all()
    if counts_rows or (_DATE_NAME.search(name) and known.min() > 10_000):
        warn(
            f"Column {name!r} looks like {'row numbers' if counts_rows else 'dates'}, and is used "
            f"as a quantity. To leave it out, pass {table.option('ignore', name)}."
        )
    blanks, is_formatted = set(), False
    if (cells := table.columns[position]).dtype.kind == "T":
        blanks = set(cells[is_empty].tolist()) - ({""} if table.source != DATA_FRAME else set())
        if table.source == DATA_FRAME and not found.is_plain:
            is_formatted = (pd.to_numeric(cells[~is_empty].tolist(), "coerce") != known).any()
    median = 2 * float(np.median(known / 2))  # The sum of two huge numbers would overflow.
    n_filled, spellings = int(is_empty.sum()), tuple(sorted(blanks))
    column = Column(name, fill=median, n_filled=n_filled, marks_empty=n_filled > 0)
    return replace(column, numbers=found.form, spellings=spellings, is_formatted=bool(is_formatted))


def _text_column(table: Table, position: int) -> Column | _Unused:
    if not any(texts := documents(table, position)):
        return _Unused("no values")
    try:  # The model keeps its words, so one that only a single row has would give that away.
        vectorizer = new_vectorizer(min_df=2).fit(texts)
    except ValueError:
        return _Unused("no word of two letters or more is in two rows", ("categorical",))
    terms = tuple(vectorizer.get_feature_names_out())
    return Column(table.names[position], terms=terms, idf=vectorizer.idf_)


def _date_column(table: Table, position: int) -> Column | _Unused:
    seconds, form = read_dates(table, position)
    if not len(known := seconds[~np.isnan(seconds)]):
        return _Unused("no values")
    # A part that varies only by rounding would be blown up by scaling.
    calendar = tuple(part for part, feature in CALENDAR.items() if np.ptp(feature(known)) > 1e-9)
    if not calendar:
        return _Unused(_CONSTANT)
    fill = float(np.quantile(known, 0.5, method="lower"))  # A mean of two days would be a noon.
    name, n_filled = table.names[position], len(seconds) - len(known)
    return Column(
        name, fill=fill, n_filled=n_filled, calendar=calendar, dates=form, marks_empty=n_filled > 0
    )


def _category_column(table: Table, position: int, is_named: bool) -> Column | _Unused:
    name = table.names[position]
    texts, _ = merged_spellings(table, position, keeps_apart=is_named)
    if len(texts) == 1:
        return _Unused(_CONSTANT)
    if len(texts) > MAX_CATEGORIES:
        raise ValueError(
            f"{table.source}: column {name!r} has {len(texts):,} different values, and the limit "
            f"is {MAX_CATEGORIES:,} categories. Pass {table.option('ignore', name)} or "
            f"{table.option('text', name)}."
        )
    if len(texts) > _MANY and not is_named:
        warn(f"Column {name!r} becomes {len(texts):,} categories.")
    categories = tuple(sorted(texts, key=lambda text: (loosely(text), text)))
    others = set(table.spellings(position)[0]).difference(categories)
    return Column(name, categories, spellings=tuple(sorted(others)))


def _why_not_categories(table: Table, position: int, not_numbers: Array) -> _Unused | None:
    name, (texts, codes) = table.names[position], table.texts(position)
    if len(texts) == 1:
        return _Unused(_CONSTANT)
    counts = _counts_of_values(texts, codes)
    n_rows, n_values = counts.sum(), np.count_nonzero(counts)
    if counts[[bool(DATE.fullmatch(text)) for text in texts]].sum() > n_rows / 2:
        return _Unused("dates or times", ("date", "categorical"))
    options = " or ".join(table.option(option, name) for option in ("ignore", "categorical"))
    if has_typos(texts, codes, not_numbers):
        read_numbers(table, position, remedy=f", or pass {options}")
    if n_values > n_rows / 2 and (n_values > _FEW or n_values == len(table)):
        if counts[[" " in text for text in texts]].sum() > n_rows / 2:
            return _Unused("nearly every row differs, as in free text", ("text",))
        return _Unused("nearly every row differs, as in an identifier", ("categorical", "text"))
    nearly = [bool(_NEARLY_A_NUMBER.fullmatch(text)) for text in texts]
    if not_numbers.any() and counts[nearly].sum() > n_rows / 2:
        odd = texts[codes[not_numbers.argmax()]]
        warn(f"Column {name!r} is read as categories, since {listed([odd])} is not a number.")
    return None


def _counts_of_values(texts: list[str], codes: Indices) -> Array:
    """Return how many rows hold each text, but 0 for a text that stands for an empty cell."""
    return np.bincount(codes) * [text.casefold() not in NO_NUMBER for text in texts]


def has_typos(texts: list[str], codes: Indices, not_numbers: Array) -> bool:
    """Whether a column in which some cells are not numbers was meant as numbers.

    It was not if it holds a few recurring grades, such as 2, 4 and "more", or a multitude of codes.
    """
    counts = _counts_of_values(texts, codes)
    is_text = np.bincount(codes, not_numbers) > 0
    words = is_text & [not _NEARLY_A_NUMBER.fullmatch(text) for text in texts]
    n_rows = counts.sum()
    grades = len(texts) <= _FEW and counts[is_text].sum() >= max(2 * is_text.sum(), n_rows / 20)
    codes_abound = words.sum() > max(_FEW, n_rows / 10)
    return bool(
        is_text.any() and counts[words].sum() < n_rows / 2 and not grades and not codes_abound
    )


def merged_spellings(table: Table, position: int, keeps_apart: bool) -> tuple[list[str], Indices]:
    """As `Table.texts`, but BASIC and basic are one value, under its commonest spelling.

    `keeps_apart` is for a column in which case has a meaning, as in the genotypes Aa and aa.
    """
    name, (texts, codes) = table.names[position], table.texts(position)
    groups: dict[str, list[int]] = {}
    for code in np.argsort(-np.bincount(codes), kind="stable").tolist():
        groups.setdefault(spelling_key(texts[code]), []).append(code)
    keeps_apart = keeps_apart or len(groups) == 1  # Nothing but case varies.
    if alike := next((group for key, group in groups.items() if key and len(group) > 1), None):
        effect = f"one. To keep them apart, pass {table.option('categorical', name)}"
        effect = "different. If they mean the same, spell them alike" if keeps_apart else effect
        values = listed([texts[code] for code in alike])
        warn(f"Column {name!r} has the values {values}, which count as {effect}.")
    if keeps_apart:
        return texts, codes
    merged = np.empty(len(texts), np.intp)
    for number, group in enumerate(groups.values()):
        merged[group] = number
    return [texts[group[0]] for group in groups.values()], merged[codes]
