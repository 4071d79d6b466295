"""Numbers as people write them in tables: 1234.5, 1,234.5, 1.234,5, US$ 12, 5% and (7)."""

import math
import re
import unicodedata
from typing import NamedTuple

import numpy as np
import regex

from widemargin.runtime.arrays import Array, Floats
from widemargin.tables.table import AMBIGUOUS, DASHES, DATA_FRAME, NO_NUMBER, Table, listed

DECIMAL_MARKS = ".", ","
_CURRENCY = regex.compile(
    r"[A-Z]{0,3}\p{Sc}|(?<!\pL)(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|NOK|SEK|DKK|PLN|CZK"
    r"|Rs|Rp|kr|zł|Kč|руб|元|円)\.?(?!\pL)"
)


#: Digits are grouped in threes or, as in India, in twos before the last three.
_NUMBER = r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{groups}))(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?"
_GRAMMARS = {
    ".": re.compile(_NUMBER.format(mark="[.٫]", groups=r"(?:[,٬ '’]\d{3})+|(?:,\d\d)+,\d{3}")),
    ",": re.compile(_NUMBER.format(mark=",", groups=r"(?:[. '’]\d{3})+")),
}
_TO_PYTHON = {".": str.maketrans("٫", ".", ",٬ '’"), ",": str.maketrans(",", ".", ". '’")}


class NumberForm(NamedTuple):
    """How a column's cells are read. Each part is None until cells have shown it."""

    decimal: str | None = None
    currency: str | None = None
    #: What a lone dash stands for: "zero", or in models of versions 1 and 2 "empty".
    dash: str | None = None


_UNSEEN = NumberForm()


class Scan(NamedTuple):
    #: NaN in the empty cells.
    numbers: Floats
    #: Marks the cells that are neither numbers nor empty.
    misfits: Array
    form: NumberForm
    #: Whether Python's `float` reads every cell that is not blank, and to the same value.
    is_plain: bool


def _taken_apart(text: str) -> tuple[str, int, str | None]:
    """Return a cell's signed digits, or "" if it is empty; what divides them; and its currency."""
    if text[-1:].isdecimal() and not text.strip("0123456789.,+-"):
        return text, 1, None
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").strip()
    if text.casefold() in NO_NUMBER:
        return "", 1, None
    if currency := (found := _CURRENCY.search(text)) and found[0]:
        text = text.replace(currency, "", 1).strip()
    text = f"-{text[1:-1].strip()}" if text.startswith("(") and text.endswith(")") else text
    digits = text.replace("- ", "-", 1).removesuffix("%").rstrip() or "?"
    is_zero = currency and text in DASHES  # As accountants write it.
    return "0" if is_zero else digits, 100 if text.endswith("%") else 1, currency


def _value(digits: str, divisor: int, mark: str) -> float | None:
    if not _GRAMMARS[mark].fullmatch(digits):
        return None if digits else math.nan
    number = float(digits.translate(_TO_PYTHON[mark])) / divisor
    return number if math.isfinite(number) else None


def read_number(text: str, mark: str) -> float | None:
    """Return a cell's finite number, NaN if it is empty, or None if it holds something else."""
    return _value(*_taken_apart(text)[:2], mark)


def read_numbers(
    table: Table, position: int, form: NumberForm = _UNSEEN, remedy: str = ""
) -> Floats:
    """Return a column as numbers, with NaN in its empty cells. Any other cell is an error."""
    numbers, misfits, form, _ = scan(table, position, form)
    if not np.count_nonzero(misfits):
        return numbers
    row, others = int(misfits.argmax()), int(misfits.sum()) - 1
    cell = str(table.columns[position][row]).strip()
    fault = "is not a finite number" + f" in {form.currency}" * bool(form.currency)
    fault += f", nor are {others} more cells" * bool(others)
    fault = "may mean 0 or an unknown value" if cell in DASHES else fault
    place = table.place(position, row)
    raise ValueError(f"{place}: {listed([cell])} {fault}. Correct it or leave it empty{remedy}.")


def scan(table: Table, position: int, form: NumberForm = _UNSEEN) -> Scan:
    """Read a column in the one way that all its cells fit, or else in the way that most do."""
    if plain := _plain_scan(table, position):
        return plain
    texts, codes = table.texts(position)
    parts, marks = list(map(_taken_apart, texts)), table.decimal or DECIMAL_MARKS
    readings = {m: [_value(digits, divisor, m) for digits, divisor, _ in parts] for m in marks}
    fewest = min(reading.count(None) for reading in readings.values())
    fitting = {m: np.array(r, float) for m, r in readings.items() if r.count(None) == fewest}
    mark = next(iter(fitting)) if len(fitting) == 1 else None
    if not mark and (differs := np.abs(fitting["."] - fitting[","]) > 0).any():
        mark = _mark_in_doubt(table, position, int(differs[codes].argmax()), form)
    numbers = fitting[mark or "."]
    misfits = np.array([number is None for number in readings[mark or "."]])
    signs = [None if is_misfit else p[2] for p, is_misfit in zip(parts, misfits, strict=True)]
    currency = form.currency or next(filter(None, signs), None)
    misfits |= [sign not in (None, currency) for sign in signs]
    dash = form.dash
    if (dashes := np.array([text in DASHES for text in texts])).any() and dash != "empty":
        if dash or any(map(_is_accountants_zero, {*texts, *table.some_texts})):
            numbers[dashes], dash = 0.0, "zero"
        else:
            misfits |= dashes
    return Scan(numbers[codes], misfits[codes], NumberForm(mark, currency, dash), False)


def _is_accountants_zero(text: str) -> bool:
    return _CURRENCY.sub("", text).strip() in DASHES and text.strip() not in DASHES


def _plain_scan(table: Table, position: int) -> Scan | None:
    """Read a column quickly if its cells are in Python's form, and leave no doubt."""
    column, mark = table.columns[position], table.decimal
    if column.dtype.kind == "M":
        return None
    if column.dtype.kind == "T":
        try:
            numbers = np.where(column == "", "nan", column).astype(np.float64)
        except ValueError:
            return None
        if (is_pointed := np.strings.find(column, ".") >= 0).any():
            pointed = (column[row].strip() for row in np.flatnonzero(is_pointed))
            if mark == "," or all(map(AMBIGUOUS.fullmatch, pointed)):
                return None
            mark = "."
        if (np.strings.find(column, "_") >= 0).any():  # Python reads the code 12_3 as 123.
            return None
    else:
        numbers = column.astype(np.float64, copy=False)
    return Scan(numbers, np.isinf(numbers), NumberForm(mark), True)


def _mark_in_doubt(table: Table, position: int, row: int, form: NumberForm) -> str:
    """Return the mark that the training rows or the other columns show, if they agree."""
    text, known = str(table.columns[position][row]).strip(), form.decimal
    currency = _CURRENCY.findall(text)  # Amounts in another one may be written in another way.
    alike = (other for other in table.some_texts if _CURRENCY.findall(other) in ([], currency))
    readers = ([m for m in DECIMAL_MARKS if read_number(t, m) is not None] for t in alike)
    shown = {marks[0] for marks in readers if len(marks) == 1}
    if len(shown) == 1 and known in (None, *shown):
        return shown.pop()
    # A point starts the decimals, except among semicolons and, since version 3, in money.
    is_pointed = "." in text and (not currency or form.dash == "empty") and table.separator != ";"
    if known and (len(shown) == 2 or not (shown or (known == "," and is_pointed))):
        return known
    if not known and (is_pointed or ("," in text and table.separator in ("", ","))):
        return "."
    remedy = "Pass --decimal . or --decimal , to name the decimal mark"
    remedy = "Convert the column to numbers" if table.source == DATA_FRAME else remedy
    both = " or ".join(f"{read_number(text, mark):.15g}" for mark in DECIMAL_MARKS)
    raise ValueError(f"{table.place(position, row)}: {text!r} may be {both}. {remedy}.")
