"""Predict each row of a file, as CSV, a workbook or Parquet."""

import argparse
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

from widemargin.cli.options import (
    COLUMNS,
    FILE_HELP,
    add_file_options,
    add_threshold,
    dialect_of,
    share,
    whole_number,
)
from widemargin.cli.outputs import check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: widemargin predict model.wm new.csv --keep id -o predictions.csv"
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model file")
    add("file", type=Path, metavar="FILE", help=FILE_HELP)
    add("--output", "-o", type=Path, metavar="FILE", help=".csv, .tsv, .xlsx or .parquet")
    add("--probability", action="store_true", help="add each class's probability")
    add("--decision", action="store_true", help="add the decision values")
    add(
        "--reasons",
        type=whole_number(1),
        metavar="N",
        help="add the N columns that count most, with their values and contributions",
    )
    add("--interval", type=share, metavar="SHARE", help="add bounds that hold this share of values")
    add_threshold(parser)
    add("--keep", **COLUMNS, help="copy a column, such as an identifier; may be repeated")
    add_file_options(parser)


def run(arguments: argparse.Namespace) -> None:
    import pandas as pd

    from widemargin import load
    from widemargin.estimators.wrappers import as_table_model
    from widemargin.exchange.libsvm import as_wide_as
    from widemargin.tables.reading.examples import iter_queries
    from widemargin.tables.writing import write_table

    check_outputs([arguments.model, arguments.file], predictions=arguments.output)
    model = as_table_model(load(arguments.model))
    if arguments.probability and not hasattr(model, "predict_proba"):
        raise ValueError(
            f"{arguments.model} has no probabilities. Train a classifier with --probability."
        )
    if arguments.decision and not hasattr(model, "decision_function"):
        raise ValueError(f"{arguments.model} is a regression, which has no decision values.")
    if arguments.interval and model._errors is None:
        raise ValueError(
            f"{arguments.model} has no held-out errors. An interval needs a regression from "
            "'train' or 'tune' that was scored, and not compressed."
        )
    parts = iter_queries(arguments.file, dialect_of(arguments), model.encoder_, arguments.keep)

    def frame(rows: Any, kept: list[Any]) -> Any:
        rows, own = as_wide_as(rows, model)
        named = [*zip(arguments.keep, kept, strict=True), *_outputs(own, rows, arguments)]
        names, columns = zip(*named, strict=True)
        return pd.concat([pd.Series(column) for column in columns], axis=1, keys=names)

    write_table(arguments.output, (frame(*part) for part in parts))


def _outputs(model: Any, rows: Any, arguments: argparse.Namespace) -> Iterator[tuple[str, Any]]:
    """Yield each column of the output with its name."""
    import numpy as np
    from sklearn.base import is_outlier_detector

    from widemargin.estimators.decisions import interval_offsets
    from widemargin.estimators.evaluation import predictions
    from widemargin.estimators.wrappers import unwrap

    estimator, X = unwrap(model).without_table(), model.transform(rows)
    predicted = predictions(estimator, X, arguments.threshold)
    # A bare `OneClassSVM` from Python has no background rows, and keeps its own 1 and −1.
    if is_outlier_detector(model) and model.background_ is not None:
        yield "anomaly", predicted < 0
        yield "score", -estimator.decision_function(X)
    else:
        yield "prediction", _spelled(model, predicted)
    if arguments.interval:
        lower, upper = interval_offsets(model._errors, arguments.interval)
        yield from {"lower": predicted + lower, "upper": predicted + upper}.items()
    classes = list(_spelled(model, getattr(estimator, "classes_", np.empty(0))))
    if arguments.probability:
        names = [f"probability_{label}" for label in classes]
        yield from zip(names, estimator.predict_proba(X).T, strict=True)
    if arguments.decision:
        shape = getattr(unwrap(model).estimator, "decision_function_shape", None)
        if shape == "ovo" and len(classes) > 2:
            names = [f"decision_{first}_{second}" for first, second in combinations(classes, 2)]
        else:  # With two classes there is one value, which is positive for the second.
            names = [f"decision_{label}" for label in classes[len(classes) == 2 :]]
        values = estimator.decision_function(X).reshape(len(predicted), -1)
        yield from zip(names or ["decision"], values.T, strict=True)
    if arguments.reasons:
        yield from _reasons(model, rows, arguments.reasons, predicted)


def _reasons(model: Any, rows: Any, count: int, predicted: Any) -> Iterator[tuple[str, Any]]:
    from widemargin.explain.predictions.reasons import reasons
    from widemargin.tables.table import cell_text

    for name, column in reasons(model, rows, count, predicted).items():
        if name == "runner_up":
            column = _spelled(model, column)
        elif name.startswith("value_"):
            column = column.map(cell_text).where(column.notna(), "")
        yield name, column


def _spelled(model: Any, labels: Any) -> Any:
    """Return classes as the training file spelled them."""
    import numpy as np

    if not model._spellings:
        return labels
    return np.array([model._spellings.get(label, label) for label in labels.tolist()], object)
