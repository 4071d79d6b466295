"""Predict each row of a file, as CSV."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import combinations
from pathlib import Path
from typing import Any

from widemargin.cli.options import COLUMNS, add_file_options, check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: widemargin predict model.wm new.csv --keep id -o predictions.csv"
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model file")
    add("file", type=Path, metavar="FILE", help="CSV, TSV or LIBSVM text; may be .gz, .bz2 or .xz")
    add("--output", "-o", type=Path, metavar="FILE", help="default: standard output")
    add("--probability", action="store_true", help="add each class's probability")
    add("--decision", action="store_true", help="add the decision values")
    add("--keep", **COLUMNS, help="copy a column, such as an identifier; may be repeated")
    add_file_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from widemargin import load
    from widemargin.estimators.wrappers import as_table_model
    from widemargin.formats.files import atomic_output
    from widemargin.tables.reading.examples import iter_queries
    from widemargin.tables.reading.files import Dialect
    from widemargin.tables.writing import csv_bytes, escape_formulas

    check_outputs([arguments.model, arguments.file], [arguments.output])
    model = as_table_model(load(arguments.model))
    methods, names = zip(*_outputs(model.estimator_, arguments), strict=True)
    header = [escape_formulas([*arguments.keep, *(name for group in names for name in group)])]
    dialect = Dialect(arguments.encoding, arguments.decimal)
    output = atomic_output(arguments.output) if arguments.output else nullcontext(sys.stdout.buffer)
    with output as file:
        for X, columns in iter_queries(arguments.file, dialect, model.encoder, arguments.keep):
            for method in methods:
                columns += list(method(model._named(X)).reshape(X.shape[0], -1).T)
            rows = zip(*(escape_formulas(column.tolist()) for column in columns), strict=True)
            file.write(csv_bytes([*header, *rows]))
            header = []


def _outputs(estimator: Any, arguments: argparse.Namespace) -> Iterator[tuple[Any, list[str]]]:
    """Yield each method to call, and the names of its columns."""
    yield estimator.predict, ["prediction"]
    classes = list(getattr(estimator, "classes_", ()))
    if arguments.probability:
        if not hasattr(estimator, "predict_proba"):
            raise ValueError(f"{arguments.model} has no probabilities. Train with --probability.")
        yield estimator.predict_proba, [f"probability_{label}" for label in classes]
    if arguments.decision:
        if not hasattr(estimator, "decision_function"):
            raise ValueError(f"{arguments.model} is a regression, which has no decision values.")
        if getattr(estimator, "decision_function_shape", None) == "ovo" and len(classes) > 2:
            names = [f"decision_{first}_{second}" for first, second in combinations(classes, 2)]
        else:  # With two classes there is one value, which is positive for the second.
            names = [f"decision_{label}" for label in classes[len(classes) == 2 :]]
        yield estimator.decision_function, names or ["decision"]
