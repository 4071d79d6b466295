"""Write an HTML report on a model: its score, columns, mistakes and certificate."""

import argparse
import warnings
from pathlib import Path
from typing import Any

from widemargin.cli.options import add_file_options, dialect_of
from widemargin.cli.outputs import check_outputs

#: The longest that `--trace` spends on its refit.
REFIT_SECONDS = 10.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: widemargin explain model.wm wine.csv --output report.html"
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model file")
    add("file", type=Path, metavar="FILE", help="the file that it was trained on")
    add("--output", "-o", type=Path, metavar="FILE", required=True, help="the HTML file to write")
    add("--target", metavar="COLUMN", help="needed only for a model that was saved in Python")
    add("--trace", action="store_true", help="fit again, and add a player of the solver's steps")
    add_file_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from sklearn.base import is_classifier, is_regressor

    from widemargin import load
    from widemargin.cli.reporting import advice_on, examine_file, write_report
    from widemargin.cli.summary import Summary, guessing_findings, show
    from widemargin.estimators.wrappers import as_table_model
    from widemargin.explain.diagnosis.scores import score_of
    from widemargin.tables.reading.examples import reread

    check_outputs([arguments.model, arguments.file], report=arguments.output)
    model = as_table_model(load(arguments.model))
    estimator, target = model.estimator_, arguments.target or model.target_
    classes = getattr(estimator, "classes_", None)
    has_targets = is_classifier(estimator) or is_regressor(estimator)
    reading = arguments.file, dialect_of(arguments), model.encoder_, target, classes
    X, y = reread(*reading, has_targets=has_targets)
    try:
        fitted = examine_file(model, X, y)
        findings = advice_on(fitted)
    except ValueError as error:
        raise ValueError(
            f"{arguments.file} must hold the rows that {arguments.model} was trained on, in the "
            f"same order. {error}"
        ) from error
    trace = _traced(fitted) if arguments.trace else None
    summary, score = Summary(as_json=False), score_of(model, X, fitted)
    show("Certificate", [str(fitted.certificate)])
    if score:
        summary.score(score.evaluation, score.method, folds=0)
        findings = [*guessing_findings(score.evaluation), *findings]
    summary.findings(findings)
    write_report(model, X, fitted, arguments.file, arguments.output, findings, score, trace)
    show("Report", [str(arguments.output)])


def _traced(fitted: Any) -> Any:
    """The trace of a refit: by a textbook solver if one applies, and otherwise by the fast one."""
    from widemargin import SVC, explain
    from widemargin.explain.diagnosis.scores import plain_copy
    from widemargin.solvers.textbook.solve import MOST_ROWS

    if fitted.model is None:
        kind = type(fitted.estimator).__name__
        raise ValueError(f"--trace is for kernel machines, not for a {kind}.")
    machine = plain_copy(fitted.estimator).set_params(max_time=REFIT_SECONDS)
    if isinstance(machine, SVC) and len(fitted.kept) <= MOST_ROWS:
        own = fitted.estimator.solver
        machine.set_params(solver="second-order" if own == "auto" else own)
    with warnings.catch_warnings(action="ignore"):  # How the refit ends is no news of the model.
        return explain.trace(machine, fitted.given, fitted.y)
