"""The column to predict: classes or quantities."""

import re
import warnings

import numpy as np

from widemargin.formats.limits import check_class_count
from widemargin.runtime.arrays import Array, Floats
from widemargin.tables.columns import has_typos, warn_of_lookalikes
from widemargin.tables.numbers import UNKNOWN, number_text
from widemargin.tables.table import Table

#: A number that would not survive as one: 007, or more digits than float64 holds.
_CODE = re.compile(r"0\d+|\d{16,}")
_REGION = re.compile(r"[A-Z]{2}|EMEA|APAC|LATAM")


def read_targets(table: Table, position: int, classifies: bool | None) -> tuple[Table, Array, bool]:
    """Return the rows that have a target, their targets, and whether those are classes."""
    name = table.names[position]
    numbers, not_numbers = table.scan(position)
    texts, codes = table.texts(position)
    if classifies is False:
        table.numbers(position)
    elif classifies is None and not_numbers.any() and has_typos(texts, codes, not_numbers):
        table.numbers(position, ", or pass --task classification")
    are_codes = classifies is not False and any(map(_CODE.fullmatch, texts))
    # Among numbers, "none" is an empty cell. Beside a lone number, it is the other class.
    are_words = classifies is not False and len(np.unique(numbers[~np.isnan(numbers)])) < 2
    if not_numbers.any() or are_codes or are_words:
        warn_of_lookalikes(name, texts)
        unknown = UNKNOWN if _is_na_a_label(texts) else UNKNOWN | {"na"}
        known = np.array([text.casefold() not in unknown for text in texts])[codes]
        y, classifies = np.array(texts, object)[codes][known], True
    else:
        known = ~np.isnan(numbers)
        y, classifies = numeric_targets(numbers[known], classifies)
    if not known.any():
        raise ValueError(f"{table.source}: column {name!r} has no values.")
    if not known.all():
        warnings.warn(
            f"Left out {(~known).sum():,} of {len(table):,} rows, whose {name!r} is empty or "
            f"unknown, as in '?' or 'NA'. The first is on line {table.lines[known.argmin()]}.",
            stacklevel=2,
        )
        table = table.take(known)
    return table, y, classifies


def _is_na_a_label(texts: list[str]) -> bool:
    """Whether "NA" is a class, as it is among region codes, and not R's unknown value."""
    others = [text for text in texts if text.casefold() not in UNKNOWN | {"na"}]
    spelled_otherwise = "NA" not in texts
    return spelled_otherwise or len(others) < 2 or all(map(_REGION.fullmatch, others))


def numeric_targets(numbers: Floats, classifies: bool | None) -> tuple[Array, bool]:
    """Return the targets, and whether they are classes: integers, or text if any is not whole."""
    values, codes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    whole = bool((values == np.floor(values)).all() and (np.abs(values) <= 2**53).all())
    if classifies is None:
        classifies = _look_like_classes(counts, whole)
    if not classifies:
        return numbers, False
    labels = values.astype(np.int64) if whole else np.array(list(map(number_text, values)), object)
    return labels[codes], True


def _look_like_classes(counts: Array, whole: bool) -> bool:
    """Whether there are a few recurring values, or many that are about equally common."""
    if len(counts) <= 2:
        return True
    if len(counts) <= (20 if whole else 5):
        return bool(counts.mean() >= 3)
    return whole and len(counts) <= 100 and bool(counts.min() >= max(5, counts.mean() / 2))


def check_classes(y: Array, source: str) -> None:
    labels = set(y.tolist())
    remedy = "If they are quantities, pass --task regression."
    check_class_count(len(labels), source, remedy)
    if len(labels) < 2:
        raise ValueError(f"{source} has only the label {labels.pop()!r}; two or more are needed.")
    if len(labels) > max(20, len(y) / 2):
        raise ValueError(
            f"{source} has {len(labels):,} different labels in {len(y):,} rows, so most classes "
            f"would have one row. {remedy}"
        )
