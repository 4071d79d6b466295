"""The options that several commands share."""

import argparse
import io
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from widemargin.kernels.kinds import BUILT_IN

#: For an option that names a column, and may be repeated.
COLUMNS: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}
FILE_HELP = "CSV, TSV, .xlsx, .parquet, .arff or LIBSVM text; may be .gz, .bz2 or .xz"


class _Default(str):
    """A default that can be told from the same word on the command line, by its identity."""


DEFAULT_KERNEL = _Default("rbf")


class _ChoiceList(tuple[str, ...]):
    """Choices of which several may be given, with commas between them."""

    def __contains__(self, text: object) -> bool:
        return set(str(text).split(",")) <= set(self)


class Once(argparse.Action):
    """Stores an option's value. A second one would silently replace the first, so is an error."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault("_given", {})
        if given.setdefault(self.dest, values) != values:
            parser.error(f"{flag} takes one value, but is given twice")
        setattr(namespace, self.dest, values)


def add_file_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the table's form").add_argument
    add("--encoding", type=_encoding, default="utf-8", help="such as cp1252 (default: utf-8)")
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ',' (default: as cells show)")
    add("--date-format", metavar="PATTERN", help="such as %%d/%%m/%%y (default: as cells show)")
    add("--sheet", metavar="NAME", help="of an .xlsx file (default: the first)")
    add("--no-header", action="store_true", help="name the columns 1, 2, 3 and so on")


def dialect_of(arguments: argparse.Namespace) -> Any:
    """Return the `Dialect` that the file options describe."""
    from widemargin.tables.reading.files import Dialect

    given = {name: getattr(arguments, name) for name in Dialect._fields if name != "has_header"}
    return Dialect(**given, has_header=not arguments.no_header)


def add_threshold(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threshold",
        type=_finite_number,
        metavar="T",
        help="predict the positive one of two classes from this probability on, or from this "
        "decision value if the model has no probabilities; flag anomalies from this score",
    )


def add_training_options(
    parser: argparse.ArgumentParser, *tasks: str, several_kernels: bool = False
) -> tuple[Any, Any, Any]:
    """Add the options of `train` and `tune`. Return the groups for the model, work and score."""
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help=FILE_HELP)
    add("--target", metavar="COLUMN", help="the column to predict (not for LIBSVM text)")
    add("--output", "-o", type=Path, metavar="MODEL", help="where to save the model")
    add("--report", type=Path, metavar="FILE", help="also write the HTML report")
    add("--json", action="store_true", help="print the results as JSON")
    add_file_options(parser)

    add = parser.add_argument_group(
        "the columns", "Each COLUMN option may be repeated."
    ).add_argument
    tasks = ("classification", "regression", *tasks)
    add("--task", choices=tasks, help="default: as the target suggests")
    add("--ignore", **COLUMNS, help="leave a column out")
    add("--categorical", **COLUMNS, help="read a column as categories")
    add("--text", **COLUMNS, help="read a column as free text, and use its words")
    add("--date", **COLUMNS, help="read a column as dates, and use the calendar")
    scales = "unit is [0, 1] and symmetric is [-1, 1] (default: standard, or unit if mostly zeros)"
    add("--scale", choices=("standard", "unit", "symmetric", "none"), help=scales)

    model = parser.add_argument_group("the model")
    add = model.add_argument
    kernels = _ChoiceList(BUILT_IN) if several_kernels else BUILT_IN
    about = (
        "one, or a list such as rbf,linear; " * several_kernels + "default: rbf; linear for --text"
    )
    add("--kernel", choices=kernels, default=DEFAULT_KERNEL, help=about)
    add("--degree", type=whole_number(0), help="of the poly kernel (default: 3)")
    add("--coef0", type=float, help="of the poly and sigmoid kernels (default: 0)")
    add("--quantile", type=share, metavar="SHARE", help="predict this quantile, not the median")
    add("--balanced", action="store_true", help="give each class the same total weight")
    add("--probability", action="store_true", help="let the model give class probabilities")
    add("--positive", metavar="CLASS", help="the one of two classes to find (default: the second)")
    add(
        "--threshold",
        type=_number_or_name,
        metavar="T",
        help="predict that class from this decision value or --probability on; or a scorer, such "
        "as f1, whose best threshold is found on held-out rows",
    )

    work = parser.add_argument_group("the work")
    add = work.add_argument
    add("--tol", type=float, help="the KKT violation that counts as optimal")
    add("--max-time", type=float, metavar="SECONDS", help="a limit for each fit")
    add("--jobs", type=whole_number(1), metavar="N", help="threads (default: every core)")
    add("--scheduler", metavar="ADDRESS", help="do the work on this Dask cluster")

    score = parser.add_argument_group("the score")
    add = score.add_mutually_exclusive_group().add_argument
    add(
        "--group",
        metavar="COLUMN",
        help="keep rows that share a value, such as a customer, together",
    )
    add("--time", metavar="COLUMN", help="test on later rows than those of training")
    return model, work, score


def whole_number(least: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return read


def _finite_number(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a finite number")


def _number_or_name(text: str) -> float | str:
    return text if text.isidentifier() else _finite_number(text)


def share(text: str) -> float:
    if not 0 < _finite_number(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not between 0 and 1, as 0.9 is")
    return float(text)


def number_list(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list such as 0.1,1,10") from None


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a known encoding") from None
    return name
