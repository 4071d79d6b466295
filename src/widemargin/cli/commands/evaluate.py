"""Judge a model on labelled rows, beside the trivial guess."""

import argparse
from pathlib import Path

from widemargin.cli.options import (
    FILE_HELP,
    add_file_options,
    add_threshold,
    dialect_of,
)
from widemargin.cli.outputs import check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: widemargin evaluate model.wm test.csv --report evaluation.html"
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model file")
    add("file", type=Path, metavar="FILE", help=FILE_HELP)
    add("--target", metavar="COLUMN", help="the true values (default: the training file's column)")
    add_threshold(parser)
    add(
        "--report", type=Path, metavar="FILE", help="also write a page with the curves or residuals"
    )
    add("--json", action="store_true", help="print the results as JSON")
    add_file_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from sklearn.base import is_outlier_detector

    from widemargin import load
    from widemargin.cli.summary import Summary, guessing_findings
    from widemargin.estimators.evaluation import evaluate
    from widemargin.estimators.wrappers import as_table_model
    from widemargin.exchange.libsvm import as_wide_as
    from widemargin.tables.reading.examples import reread

    check_outputs([arguments.model, arguments.file], report=arguments.report)
    model = as_table_model(load(arguments.model))
    target = arguments.target or model.target_
    classes = [-1, 0, 1] if is_outlier_detector(model) else getattr(model, "classes_", None)
    X, y = reread(
        arguments.file, dialect_of(arguments), model.encoder_, target, classes, is_new=True
    )
    X, model = as_wide_as(X, model)
    evaluation = evaluate(model, X, y, arguments.threshold)
    summary = Summary(arguments.json)
    summary.evaluation(evaluation, target, arguments.threshold)
    summary.findings(guessing_findings(evaluation))
    if arguments.report:
        from widemargin.cli.reporting import write_evaluation

        places = arguments.file, arguments.report
        write_evaluation(model, X, evaluation, *places, target, arguments.threshold)
        summary.add("Report", [str(arguments.report)], report=str(arguments.report))
    summary.finish()
