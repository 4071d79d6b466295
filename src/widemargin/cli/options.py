"""The options that several commands share."""

import argparse
import errno
import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from widemargin.kernels.kinds import BUILT_IN

#: For an option that names a column, and may be repeated.
COLUMNS: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}


def add_file_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the table's form").add_argument
    add("--encoding", type=_encoding, default="utf-8", help="such as cp1252 (default: utf-8)")
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ',' (default: as cells show)")


def add_training_options(parser: argparse.ArgumentParser) -> tuple[Any, Any]:
    """Add the options of `train` and `tune`. Return the groups for the model and for the work."""
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="CSV, TSV or LIBSVM text; may be .gz, .bz2 or .xz")
    add("--target", metavar="COLUMN", help="the column to predict (not for LIBSVM text)")
    add("--output", "-o", type=Path, metavar="MODEL", help="where to save the model")
    add("--report", type=Path, metavar="FILE", help="also write the HTML report")
    add("--json", action="store_true", help="print the results as JSON")
    add_file_options(parser)

    add = parser.add_argument_group("the columns").add_argument
    add("--task", choices=("classification", "regression"), help="default: as the target suggests")
    add("--ignore", **COLUMNS, help="leave a column out; may be repeated")
    add("--categorical", **COLUMNS, help="read a column as categories; may be repeated")
    scales = "unit is [0, 1] and symmetric is [-1, 1] (default: standard, or unit if mostly zeros)"
    add("--scale", choices=("standard", "unit", "symmetric", "none"), help=scales)

    model = parser.add_argument_group("the model")
    add = model.add_argument
    add("--kernel", choices=BUILT_IN, default="rbf", help="default: rbf")
    add("--degree", type=whole_number(0), help="of the poly kernel (default: 3)")
    add("--coef0", type=float, help="of the poly and sigmoid kernels (default: 0)")
    add("--balanced", action="store_true", help="give each class the same total weight")
    add("--probability", action="store_true", help="let the model give class probabilities")

    work = parser.add_argument_group("the work")
    add = work.add_argument
    add("--tol", type=float, help="the KKT violation that counts as optimal")
    add("--max-time", type=float, metavar="SECONDS", help="a limit for each fit")
    add("--jobs", type=whole_number(1), metavar="N", help="threads (default: every core)")
    add("--scheduler", metavar="ADDRESS", help="do the work on this Dask cluster")
    return model, work


def whole_number(least: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return read


def number_list(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list such as 0.1,1,10") from None


def check_outputs(inputs: list[Path], outputs: list[Path | None]) -> None:
    """Refuse, before the work starts, an output that has no folder or would replace an input."""
    taken = [path.resolve() for path in inputs]
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise ValueError(f"{path} is named twice: writing it would destroy what it holds.")
        if path.is_dir() or not path.parent.is_dir():
            code = errno.EISDIR if path.is_dir() else errno.ENOENT
            raise OSError(code, os.strerror(code), str(path))
        taken.append(path.resolve())


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a known encoding") from None
    return name
