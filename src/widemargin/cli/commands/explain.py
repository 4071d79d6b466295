"""Write an HTML report on a model: its certificate, findings and plots."""

import argparse
from pathlib import Path
from typing import Any

from widemargin.cli.options import add_file_options, check_outputs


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
    import numpy as np
    from scipy import sparse
    from sklearn.base import is_classifier, is_regressor

    from widemargin import load
    from widemargin.cli.reporting import advice_on, write_report
    from widemargin.cli.summary import Summary, show
    from widemargin.estimators.wrappers import as_table_model
    from widemargin.tables.reading.examples import iter_queries, reread_examples
    from widemargin.tables.reading.files import Dialect

    check_outputs([arguments.model, arguments.file], [arguments.output])
    model = as_table_model(load(arguments.model))
    estimator, encoder = model.estimator, model.encoder
    dialect, target = Dialect(arguments.encoding, arguments.decimal), arguments.target
    if is_classifier(estimator) or is_regressor(estimator):
        classes = getattr(estimator, "classes_", None)
        X, y = reread_examples(arguments.file, dialect, encoder, target or model.target, classes)
    else:
        parts = [X for X, _ in iter_queries(arguments.file, dialect, encoder, [])]
        X, y = sparse.vstack(parts, "csr") if encoder.is_sparse else np.vstack(parts), None
    X = model._named(X)
    try:
        findings = advice_on(estimator, X, y, encoder)
    except ValueError as error:
        raise ValueError(
            f"{arguments.file} must hold the rows that {arguments.model} was trained on, in the "
            f"same order. {error}"
        ) from error
    subject = _traced(estimator, X, y) if arguments.trace else estimator
    write_report(subject, X, y, encoder, arguments.file, arguments.output)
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
