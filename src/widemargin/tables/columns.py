"""What each column of a training table is: numbers, categories, text, dates, or of no use."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.tables.dates import CALENDAR, DATE, read_dates
from widemargin.tables.features import Column, documents, new_vectorizer
from widemargin.tables.numbers import NO_NUMBER
from widemargin.tables.table import Table, listed, loosely, spelling_key, warn

MAX_CATEGORIES = 10_000
#: Up to this many different values are plainly categories, and more get a second look.
_FEW, _MANY = 20, 100
_CONSTANT = "the same value in every row"

_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|timestamp))|[a-z]Date")
#: A number, perhaps with a sign or a unit: "12", "<5", "12-", "80 kg".
_NEARLY_A_NUMBER = re.compile(r"\W{0,2}\d[\d.,' ]*+(e[+-]?\d+)?\W{0,2}[^\W\d]{0,3}", re.IGNORECASE)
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
        for position in table.find(names):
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
            columns.append(chosen)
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
        numbers, not_numbers = table.scan(position)
        if not not_numbers.any():
            return _number_column(table, position, numbers)
        if unused := _why_not_categories(table, position, not_numbers):
            return unused
    return _category_column(table, position, is_named=role is not None)


def _number_column(table: Table, position: int, numbers: Floats) -> Column | _Unused:
    name, known = table.names[position], numbers[~np.isnan(numbers)]
    if not len(known):
        return _Unused("no values")
    if known.min() == known.max():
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
    return Column(name, fill=_median(known), n_filled=len(numbers) - len(known))


def _median(numbers: Floats) -> float:
    """The numbers are halved first, since the sum of two huge ones would overflow."""
    return 2 * float(np.median(numbers / 2))


def _text_column(table: Table, position: int) -> Column | _Unused:
    try:
        vectorizer = new_vectorizer().fit(documents(table, position))
    except ValueError:  # The vocabulary is empty.
        if not any(documents(table, position)):
            return _Unused("no values")
        return _Unused("no words of two letters or more", ("categorical",))
    terms = tuple(vectorizer.get_feature_names_out())
    return Column(table.names[position], terms=terms, idf=vectorizer.idf_)


def _date_column(table: Table, position: int) -> Column | _Unused:
    seconds, day_first = read_dates(table, position)
    if not len(known := seconds[~np.isnan(seconds)]):
        return _Unused("no values")
    # A part that varies only by rounding would be blown up by scaling.
    calendar = tuple(part for part, feature in CALENDAR.items() if np.ptp(feature(known)) > 1e-9)
    if not calendar:
        return _Unused(_CONSTANT)
    fill = float(np.quantile(known, 0.5, method="lower"))  # A mean of two days would be a noon.
    name, n_filled = table.names[position], len(seconds) - len(known)
    return Column(name, fill=fill, n_filled=n_filled, calendar=calendar, day_first=day_first)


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
    return Column(name, tuple(sorted(texts, key=lambda text: (loosely(text), text))))


def _why_not_categories(table: Table, position: int, not_numbers: Array) -> _Unused | None:
    name, (texts, codes) = table.names[position], table.texts(position)
    if len(texts) == 1:
        return _Unused(_CONSTANT)
    counts = _counts_of_values(texts, codes)
    n_rows, n_values = counts.sum(), np.count_nonzero(counts)
    if counts[[bool(DATE.fullmatch(text)) for text in texts]].sum() > n_rows / 2:
        return _Unused("dates or times", ("date",))
    if has_typos(texts, codes, not_numbers):
        options = (table.option(option, name) for option in ("ignore", "categorical"))
        table.numbers(position, f", or pass {' or '.join(options)}")
    if n_values > n_rows / 2 and (n_values > _FEW or n_values == len(table)):
        if counts[[" " in text for text in texts]].sum() > n_rows / 2:
            return _Unused("nearly every row differs, as in free text", ("text",))
        return _Unused("nearly every row differs, as in an identifier", ("categorical", "text"))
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
    return bool(counts[words].sum() < n_rows / 2 and not grades and not codes_abound)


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
