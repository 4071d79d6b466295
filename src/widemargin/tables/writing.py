"""Writing a table, in the format that the file's name says."""

import csv
import io
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any, BinaryIO

import pandas as pd

from widemargin.formats import workbook
from widemargin.formats.files import FilePath, atomic_output, plain_suffix, require_extra
from widemargin.tables.numbers import DECIMAL_MARKS, read_number
from widemargin.tables.table import GUARD, cell_text, listed, warn

PARQUET = ".parquet", ".pq"


def write_table(path: FilePath | None, parts: Iterable[Any]) -> None:
    """Write data frames as one table. With no path, CSV goes to standard output."""
    suffix = plain_suffix(path or "")
    if suffix in (".xls", ".xlsm", ".xlsb", ".ods", ".arff", ".json", ".jsonl"):
        raise ValueError(f"{suffix} is not written. Name a .csv, .tsv, .xlsx or .parquet file.")
    with atomic_output(path) if path else nullcontext(sys.stdout.buffer) as file:
        if suffix == ".xlsx":
            file.write(workbook.workbook_bytes(parts, path))
        elif suffix in PARQUET:
            require_extra("pyarrow", "parquet", path)
            frame = pd.concat(parts).infer_objects()
            for name in frame.columns[frame.dtypes == "O"]:  # A column has one type.
                frame[name] = frame[name].map(cell_text)
            frame.to_parquet(content := io.BytesIO(), index=False)
            file.write(content.getvalue())
        else:
            _write_text(file, parts, "\t" if suffix == ".tsv" else ",")


def _write_text(file: BinaryIO, parts: Iterable[Any], separator: str) -> None:
    guarded: list[str] = []

    def spelled(cell: Any) -> Any:
        if not isinstance(cell, str):
            return "" if pd.isna(cell) else cell if isinstance(cell, float) else cell_text(cell)
        if not _is_formula(cell):
            return cell
        guarded[:] = guarded or [cell]
        return f"'{cell}"

    for number, part in enumerate(parts):
        lines: list[str] = []
        # The writer quotes only the line breaks of its terminator, and a lone CR is one too.
        writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=separator)
        writer.writerows([map(spelled, part.columns)] * (number == 0))
        writer.writerows(zip(*(map(spelled, c.tolist()) for _, c in part.items()), strict=True))
        file.write("".join(f"{line[:-2]}\n" for line in lines).encode())
    if guarded:
        warn(
            f"Text such as {listed(guarded)} got a leading apostrophe, so that no spreadsheet runs "
            "it as a formula. For the exact text, write .xlsx or .parquet."
        )


def _is_formula(text: str) -> bool:
    """A lone sign is a common label, which a spreadsheet leaves as text."""
    if text in ("+", "-") or not GUARD.match(f"'{text}"):
        return False
    return all(read_number(text, mark) is None for mark in DECIMAL_MARKS)
