"""Weka's ARFF. SciPy's reader guesses the quotes and drops weights, and liac-arff has no dates."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from widemargin.formats.files import FilePath, bounded_lines, open_text

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_CELL = re.compile(rf"{_QUOTED}|%.*|[^,\s](?:[^,\t%]*[^,\s%])?")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)\s*(.*)", re.IGNORECASE)
#: Java's patterns of dates, and Python's.
_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M",
           "ss": "%S", "SSS": "%f", "'": ""}  # fmt: skip


def read_arff(path: FilePath, encoding: str) -> Any:
    """Return a data frame, indexed by the lines of the file."""
    with open_text(path, encoding) as file:
        lines = enumerate(map(str.strip, bounded_lines(file, path)), 1)
        attributes = list(_attributes(lines))
        rows = {n: cells for n, line in lines if (cells := _cells(line))}
    try:
        if not attributes:
            raise ValueError("it has no @attribute")
        for number, cells in rows.items():
            _check_row(number, cells, len(attributes))
        columns = [
            _column([cells[place] for cells in rows.values()], kind, details)
            for place, (_, kind, details) in enumerate(attributes)
        ]
    except (ValueError, re.error) as error:
        raise ValueError(f"{path} cannot be read as ARFF: {str(error)[:200]}.") from error
    frame = pd.DataFrame(dict(enumerate(columns)), list(rows))
    return frame.set_axis([name for name, _, _ in attributes], axis=1)


def _attributes(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[str, str, str]]:
    for _, line in lines:
        if line.lower().startswith("@data"):
            return
        if found := _ATTRIBUTE.match(line):
            yield _unquoted(found[1]), found[2].lower(), found[3]


def _cells(line: str) -> list[str]:
    return [cell for cell in _CELL.findall(line) if cell[0] != "%"]


def _unquoted(cell: str) -> str:
    escapes = {"n": "\n", "t": "\t", "r": "\r"}
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\""
    return re.sub(r"\\(.)", lambda c: escapes.get(c[1], c[1]), cell[1:-1]) if is_quoted else cell


def _check_row(number: int, cells: list[str], width: int) -> None:
    if cells[0].startswith("{"):
        raise ValueError("it is in the sparse form. Save it as LIBSVM text")
    if "{" in cells[-1] and cells[-1].endswith("}"):
        if cells[width:] not in (["{1}"], ["{1.0}"]):
            raise ValueError(f"line {number} has a weight, which only `fit` in Python takes")
    elif len(cells) != width:
        raise ValueError(f"line {number} has {len(cells)} values for {width} attributes")


def _column(cells: list[str], kind: str, details: str) -> Any:
    texts = list(map(_unquoted, cells))
    if kind == "{":
        return pd.Categorical(texts)
    known = [None if cell == "?" else text for cell, text in zip(cells, texts, strict=True)]
    if kind == "date":
        java = "".join(map(_unquoted, _cells(details)[:1]))
        pattern = re.sub("|".join(_FIELDS), lambda field: _FIELDS[field[0]], java)
        return pd.to_datetime(known, format=pattern or "ISO8601").array
    return pd.array(known, object) if kind == "string" else pd.array(known, float)
