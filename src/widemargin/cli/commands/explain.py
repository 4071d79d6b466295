"""Write an HTML report on a model: its certificate, findings and plots."""

import argparse
from pathlib import Path
from typing import Any

from widemargin.cli.options import add_file_options, check_outputs, dialect_of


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
    from widemargin.cli.reporting import advice_on, write_report
    from widemargin.cli.summary import Summary, show
    from widemargin.estimators.wrappers import as_table_model
    from widemargin.tables.reading.examples import reread

    check_outputs([arguments.model, arguments.file], [arguments.output])
    model = as_table_model(load(arguments.model))
    estimator, target = model.estimator_, arguments.target or model.target_
    classes = getattr(estimator, "classes_", None)
    has_targets = is_classifier(estimator) or is_regressor(estimator)
    reading = arguments.file, dialect_of(arguments), model.encoder_, target, classes
    X, y = reread(*reading, has_targets=has_targets)
    try:
        findings = advice_on(model, X, y)
    except ValueError as error:
        raise ValueError(
            f"{arguments.file} must hold the rows that {arguments.model} was trained on, in the "
            f"same order. {error}"
        ) from error
    trace = _traced(estimator, model.transform(X), y) if arguments.trace else None
    write_report(model, X, y, arguments.file, arguments.output, findings=findings, trace=trace)
    show("Certificate", [str(model.certificate_)])
    Summary(as_json=False).findings(findings)
    show("Report", [str(arguments.output)])


def _traced(estimator: Any, X: Any, y: Any) -> Any:
    """The trace of a refit: by a textbook solver if one applies, and otherwise by the fast one."""
    from sklearn.base import clone

    from widemargin import SVC, explain
    from widemargin.estimators.wrappers import unwrap
    from widemargin.solvers.textbook.solve import MOST_ROWS

    machine = clone(unwrap(estimator).estimator)
    if not hasattr(machine, "kernel"):
        raise ValueError(f"--trace is for kernel machines, not for a {type(machine).__name__}.")
    machine.set_params(checkpoint=None)  # A model file must not name a file to write.
    if isinstance(machine, SVC) and machine.solver == "auto" and len(y) <= MOST_ROWS:
        machine.set_params(solver="second-order")
    return explain.trace(machine, X, y)
