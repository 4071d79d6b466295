"""What each column of a training table is: numbers, categories, or of no use to a model."""

import re
import warnings
from collections.abc import Collection

import numpy as np

from widemargin.runtime.arrays import Array, Floats
from widemargin.tables.encoder import Column, category_key
from widemargin.tables.numbers import NO_NUMBER
from widemargin.tables.table import Table, listed, loosely

MAX_CATEGORIES = 10_000
#: Up to this many different values are plainly categories, and more get a second look.
_FEW, _MANY = 20, 100

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d\d?[ -]{_MONTH}[ -]\d+"
    rf"|{_MONTH} \d\d?,? \d{{4}}|\d\d?:\d\d)([ t:,].*)?",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|timestamp))|[a-z]Date")
#: A number, perhaps with a sign or a unit: "12", "<5", "12-", "80 kg".
_NEARLY_A_NUMBER = re.compile(r"\W{0,2}\d[\d.,' ]*(e[+-]?\d+)?\W{0,2}[^\W\d]{0,3}", re.IGNORECASE)
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|index|idx|no|nr|number|code)\.?$|^(id|row|unnamed)($|[\W_])|^#$)"
    r"|[a-z]I[Dd]$"
)


def choose_columns(
    table: Table, left_out: Collection[int], categorical: Collection[int]
) -> tuple[Column, ...]:
    """Return the columns to learn from. Warn of the others, unless they are `left_out`."""
    columns: list[Column] = []
    unused: dict[str, list[str]] = {}
    for position, name in enumerate(table.names):
        if position not in left_out:
            if isinstance(chosen := _choose(table, position, position in categorical), Column):
                columns.append(chosen)
            else:
                unused.setdefault(chosen, []).append(name or f"column {position + 1}")
    for reason, names in unused.items():
        warnings.warn(f"Left out {listed(names)}: {reason}.", stacklevel=2)
    if not columns:
        raise ValueError(f"{table.source} has no column to learn from, besides the target.")
    return tuple(columns)


def _choose(table: Table, position: int, categorical: bool) -> Column | str:
    """Return the column, or the reason to leave it out."""
    name = table.names[position]
    if not name:
        return "no name in the header"
    if not categorical:
        numbers, not_numbers = table.scan(position)
        if not not_numbers.any():
            return _choose_numbers(name, numbers)
    texts, codes = table.texts(position)
    if len(texts) == 1:
        return "the same value in every row"
    if not categorical and (reason := _choose_texts(table, position, texts, codes, not_numbers)):
        return reason
    if len(texts) > MAX_CATEGORIES:
        raise ValueError(
            f"{table.source}: column {name!r} has {len(texts):,} different values, and the limit "
            f"is {MAX_CATEGORIES:,} categories. Leave it out with --ignore {name!r}."
        )
    if len(texts) > _MANY and not categorical:
        warnings.warn(f"Column {name!r} becomes {len(texts):,} categories.", stacklevel=3)
    warn_of_lookalikes(name, texts)
    return Column(name, tuple(sorted(texts, key=lambda text: (loosely(text), text))))


def _choose_numbers(name: str, numbers: Floats) -> Column | str:
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return "no values"
    if known.min() == known.max():
        return "the same value in every row"
    whole = (known == np.floor(known)).all()
    if whole and _IDENTIFIER_NAME.search(name) and len(np.unique(known)) > 0.9 * len(known):
        return "an identifier (to use it as a number, rename it)"
    counts_rows = len(known) > _FEW and known[0] in (0, 1) and (np.diff(known) == 1).all()
    if counts_rows or (_DATE_NAME.search(name) and known.min() > 10_000):
        warnings.warn(
            f"Column {name!r} looks like {'row numbers' if counts_rows else 'dates'}, and is used "
            f"as a quantity. To leave it out, pass --ignore {name!r}.",
            stacklevel=4,
        )
    return Column(name, fill=float(np.median(known)), n_filled=len(numbers) - len(known))


def _choose_texts(
    table: Table, position: int, texts: list[str], codes: Array, not_numbers: Array
) -> str | None:
    """Return the reason to leave out a column of texts, or None if they are categories."""
    counts = np.bincount(codes) * [text.casefold() not in NO_NUMBER for text in texts]
    n_rows, n_values = counts.sum(), np.count_nonzero(counts)
    if counts[[bool(_DATE.fullmatch(text)) for text in texts]].sum() > n_rows / 2:
        return "dates or times (to use them, make columns of numbers such as the year)"
    if has_typos(texts, codes, not_numbers):
        name = table.names[position]
        table.numbers(position, f", or pass --ignore {name!r} or --categorical {name!r}")
    if n_values > n_rows / 2 and (n_values > _FEW or n_values == len(table)):
        return "nearly every row differs, as in an identifier (--categorical keeps a column)"
    return None


def has_typos(texts: list[str], codes: Array, not_numbers: Array) -> bool:
    """Whether a column in which some cells are not numbers was meant as numbers.

    It was not if it holds a few recurring grades, such as 2, 4 and "more", or a multitude of codes.
    """
    counts = np.bincount(codes) * [text.casefold() not in NO_NUMBER for text in texts]
    is_text = np.bincount(codes, not_numbers) > 0
    words = is_text & [not _NEARLY_A_NUMBER.fullmatch(text) for text in texts]
    n_rows = counts.sum()
    grades = len(texts) <= _FEW and counts[is_text].sum() >= max(2 * is_text.sum(), n_rows / 20)
    codes_abound = words.sum() > max(_FEW, n_rows / 10)
    return bool(counts[words].sum() < n_rows / 2 and not grades and not codes_abound)


def warn_of_lookalikes(name: str, texts: list[str]) -> None:
    """Warn of values that differ only in spelling. They stay apart, as genotypes Aa and aa must."""
    groups: dict[str, list[str]] = {}
    for text in texts:
        groups.setdefault(category_key(text), []).append(text)
    if alike := next((group for key, group in groups.items() if key and len(group) > 1), None):
        warnings.warn(
            f"Column {name!r} has the values {listed(alike)}, which count as different. If they "
            "mean the same, spell them alike.",
            stacklevel=4,
        )
