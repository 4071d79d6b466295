"""The steps that `train` and `tune` share, before and after the fit."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from widemargin.cli.options import check_outputs
from widemargin.cli.reporting import advice_on, write_report
from widemargin.cli.summary import Summary
from widemargin.estimators.table_model import assemble
from widemargin.exchange.storage import save
from widemargin.kernels.kinds import KINDS
from widemargin.tables.reading.examples import Examples, read_examples
from widemargin.tables.reading.files import Dialect

#: What suits only this run stays out of the model file.
NOT_KEPT = {"n_jobs": None, "max_time": None}


def start(arguments: argparse.Namespace, *outputs: Any) -> tuple[Examples, Summary]:
    check_outputs([arguments.file], [arguments.output, arguments.report, *outputs])
    if arguments.output and arguments.output.suffix.lower() == ".onnx":
        raise ValueError("Train to a .wm file, then: widemargin convert model.wm model.onnx")
    # Its advice is for Python. `warn_if_cut_short` takes its place.
    warnings.filterwarnings("ignore", "Solver terminated early")
    examples = read_examples(
        arguments.file,
        Dialect(arguments.encoding, arguments.decimal),
        arguments.target,
        classifies=arguments.task and arguments.task == "classification",
        scaling=arguments.scale,
        ignored=arguments.ignore,
        categorical=arguments.categorical,
    )
    summary = Summary(arguments.json)
    summary.data(examples)
    summary.task(examples)
    return examples, summary


def shared_parameters(arguments: argparse.Namespace, examples: Examples) -> dict[str, Any]:
    """Return the parameters that an estimator and a search have in common."""
    if examples.classifies and arguments.epsilon is not None:
        raise ValueError("--epsilon is for regression. Pass --task regression, or leave it out.")
    if not examples.classifies and (arguments.balanced or arguments.probability):
        raise ValueError("--balanced and --probability are for classes: --task classification.")
    kernel = arguments.kernel
    for name in "gamma", "degree", "coef0":
        if getattr(arguments, name) is not None and name not in KINDS[kernel].parameters:
            warnings.warn(f"--{name} has no effect on the {kernel} kernel.", stacklevel=2)
    return given(
        kernel=kernel,
        degree=arguments.degree,
        coef0=arguments.coef0,
        tol=arguments.tol,
        max_time=arguments.max_time,
        n_jobs=arguments.jobs,
        class_weight="balanced" if arguments.balanced else None,
        probability=arguments.probability or None,
    )


def given(**parameters: Any) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


def warn_if_cut_short(*models: Any) -> None:
    if any(model.certificate_.status == "time_limit" for model in models):
        warnings.warn("A fit stopped at --max-time.", stacklevel=2)


@contextmanager
def cluster(address: str | None) -> Iterator[Callable[[Any], Any]]:
    """Connect, if there is an address. Yield the function that sends rows to the cluster."""
    if address is None:
        yield lambda X: X
        return
    from widemargin.cluster.workers import connect, distribute

    try:
        with connect(address):
            yield distribute
    except RuntimeError as error:  # Workers were lost, which is no fault of the program.
        raise ConnectionError(f"The work on {address} failed. {error}") from error


def save_model(arguments: argparse.Namespace, examples: Examples, model: Any) -> None:
    """Save the model as soon as it is fitted, so that no later step can lose it."""
    if arguments.output:
        save(assemble(model, examples.encoder, examples.target), arguments.output)


def finish(arguments: argparse.Namespace, examples: Examples, model: Any, summary: Summary) -> None:
    X, y, encoder = examples.X, examples.y, examples.encoder
    summary.findings(advice_on(model, X, y, encoder, examples.lines))
    if arguments.report:
        write_report(model, X, y, encoder, arguments.file, arguments.report)
        summary.add("Report", [str(arguments.report)], report=str(arguments.report))
    saved = arguments.output and str(arguments.output)
    summary.add("Saved", [saved or "nothing: pass --output model.wm"], output=saved)
    summary.finish()
