"""The column to predict: classes or quantities."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from widemargin.formats.limits import check_class_count
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.tables.columns import has_typos, merged_spellings
from widemargin.tables.features import match_texts
from widemargin.tables.numbers import read_numbers, scan
from widemargin.tables.table import UNKNOWN, Table, cell_text, number_text, warn

#: A number that would not survive as a float: 007, or more digits than float64 holds.
_CODE = re.compile(r"0\d+|\d{16,}")
_WHOLE = re.compile(r"-?[0-9]{1,18}")
_REGION = re.compile(r"[A-Z]{2}|EMEA|APAC|LATAM")
_BOOLEANS = {"false": False, "true": True}


class Targets(NamedTuple):
    y: Array
    classifies: bool
    #: For classes that pandas reads as another type than text: each as pandas reads it, and as the
    #: file spells it. Classes that are fractions are text in `y`, since no classifier takes those.
    spellings: dict[Any, str]


def read_targets(
    table: Table, position: int, classifies: bool | None, keeps_apart: bool = False
) -> tuple[Table, Targets]:
    """Return the rows that have a target, and their targets."""
    name = table.names[position]
    numbers, not_numbers, _, _ = scan(table, position)
    texts, codes = table.texts(position)
    if classifies is None and position in table.categorical:
        classifies = True
    if classifies is False:
        read_numbers(table, position)
    elif classifies is None and has_typos(texts, codes, not_numbers):
        read_numbers(table, position, remedy=", or pass --task classification")
    are_codes = classifies is not False and any(map(_CODE.fullmatch, texts))
    # Among numbers, "none" is an empty cell. Beside a lone number, it is the other class.
    are_words = classifies is not False and len(np.unique(numbers[~np.isnan(numbers)])) < 2
    if not_numbers.any() or are_codes or are_words:
        texts, codes = merged_spellings(table, position, keeps_apart)
        unknown = UNKNOWN if _is_na_a_label(texts) else UNKNOWN | {"na"}
        known = np.array([text.casefold() not in unknown for text in texts])[codes]
        used, codes = np.unique(codes[known], return_inverse=True)
        targets = _text_targets([texts[code] for code in used], codes)
    else:
        known = ~np.isnan(numbers)
        targets = numeric_targets(numbers[known], classifies)
    if not known.any():
        raise ValueError(f"{table.source}: column {name!r} has no values.")
    if not known.all():
        warn(
            f"Left out {(~known).sum():,} of {len(table):,} rows, whose {name!r} is empty or "
            f"unknown, as in '?' or 'NA'. The first is on {table.line(int(known.argmin()))}."
        )
        table = table.take(known)
    return table, targets


def _text_targets(texts: list[str], codes: Indices) -> Targets:
    """Return classes of the type that pandas reads, unless two of them would become one."""
    values: list[Any] = []
    if all(text.casefold() in _BOOLEANS for text in texts):
        values = [_BOOLEANS[text.casefold()] for text in texts]
    elif all(map(_WHOLE.fullmatch, texts)):
        values = [int(text) for text in texts]
    if len(set(values)) < len(texts):
        return Targets(np.array(texts, object)[codes], True, {})
    return Targets(np.array(values)[codes], True, dict(zip(values, texts, strict=True)))


def _is_na_a_label(texts: list[str]) -> bool:
    """Whether "NA" is a class, as it is among region codes, and not R's unknown value."""
    others = [text for text in texts if text.casefold() not in UNKNOWN | {"na"}]
    spelled_otherwise = "NA" not in texts
    return spelled_otherwise or len(others) < 2 or all(map(_REGION.fullmatch, others))


def numeric_targets(numbers: Floats, classifies: bool | None) -> Targets:
    """Return quantities as floats, and classes as integers, or as text if any is not whole."""
    values, codes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    whole = bool((values == np.floor(values)).all() and (np.abs(values) <= 2**53).all())
    if classifies is None:
        classifies = _look_like_classes(counts, whole)
    if not classifies or whole:
        return Targets(numbers.astype(np.int64) if classifies else numbers, classifies, {})
    spellings = {value: number_text(value) for value in values.tolist()}
    return Targets(np.array(list(spellings.values()), object)[codes], True, spellings)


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


def as_classes(y: Any, classes: Sequence[Any]) -> Array:
    """Return each label as the class that it spells, such as True for "TRUE", or else as it is."""
    codes, labels = pd.factorize(np.asarray(y, object).ravel(), use_na_sentinel=False)
    known = {cell_text(label): code for code, label in enumerate(classes)}
    found = match_texts([cell_text(label) for label in labels], known)
    # True equals 1, although it is not spelled so.
    equal = {label: label for label in classes}
    pairs = zip(labels, found, strict=True)
    matched = [classes[code] if code >= 0 else equal.get(label, label) for label, code in pairs]
    return np.asarray(pd.Series(matched, dtype=object).infer_objects().take(codes))
