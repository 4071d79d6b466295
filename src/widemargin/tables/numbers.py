"""Numbers as people write them in tables: 1234.5, 1,234.5, 1.234,5, $12, 5% and (7)."""

import math
import re
import unicodedata

#: What a cell says when its value is not known.
UNKNOWN = frozenset({"", "?", "n/a", "#n/a", "nan", "null"})
#: These may be real labels, but mean the same among numbers.
NO_NUMBER = UNKNOWN | {"na", "none", "-", "–", "—", "."}
DECIMAL_MARKS = ".", ","
CURRENCY = re.compile(r"[$€£¥₹₩₽]")
#: A thousand times larger if its mark groups digits than if it is a decimal mark.
AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def _grammar(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping} '’]\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


def read_number(text: str, mark: str) -> float | None:
    """Return a cell's finite number, NaN if it is empty, or None if it holds something else."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if text.casefold() in NO_NUMBER:
        return math.nan
    text = CURRENCY.sub("", text, count=1).strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    digits = text.removesuffix("%").rstrip()
    if not _GRAMMARS[mark].fullmatch(digits):
        return None
    number = float(digits.translate(_TO_PYTHON[mark])) / (1 if digits == text else 100)
    return number if math.isfinite(number) else None


def number_text(number: float) -> str:
    """Return the shortest text that reads back as this number; a whole one has no point."""
    return repr(float(number)).removesuffix(".0")
