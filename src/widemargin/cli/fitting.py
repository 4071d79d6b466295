"""The steps that `train` and `tune` share, before and after the fit."""

import argparse
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.cli.options import DEFAULT_KERNEL, dialect_of
from widemargin.cli.outputs import check_outputs
from widemargin.cli.reporting import advice_on, examine_file, write_report
from widemargin.cli.summary import Summary
from widemargin.estimators.table_model import TableModel, strictest_kernel
from widemargin.exchange.storage import save
from widemargin.explain.diagnosis.scores import Score
from widemargin.kernels.kinds import KINDS
from widemargin.runtime.arrays import Array, Floats
from widemargin.tables.columns import Roles, merged_spellings
from widemargin.tables.dates import read_dates
from widemargin.tables.encoder import Encoded, learn_encoder
from widemargin.tables.numbers import scan
from widemargin.tables.reading.examples import Examples, read_examples
from widemargin.tables.table import Table
from widemargin.training.folds import Grouping

#: What suits only this run stays out of the model file.
NOT_KEPT = {"n_jobs": None, "max_time": None}
#: The options that only one task has.
_TASK_OF = {
    "balanced": ("classification", "classes"),
    "probability": ("classification", "classes"),
    "epsilon": ("regression", "regression"),
    "quantile": ("regression", "regression"),
    "nu": ("anomaly", "anomalies"),
}


@dataclass(frozen=True)
class Job:
    """One run of `train` or `tune`, once its file is read."""

    arguments: argparse.Namespace
    examples: Examples
    roles: Roles
    encoded: Encoded
    grouping: Grouping | None
    summary: Summary

    @property
    def task(self) -> str:
        targets = self.examples.targets
        return (
            "anomaly" if not targets else "classification" if targets.classifies else "regression"
        )

    @property
    def y(self) -> Any:
        return self.examples.targets and self.examples.targets.y

    @cached_property
    def X(self) -> Any:
        """The rows in the file's units: a data frame indexed by their lines, or a matrix."""
        rows = self.encoded.rows
        return self.encoded.encoder.typed(rows) if isinstance(rows, Table) else rows

    @property
    def kernel(self) -> str:
        """The name or, for `tune`, perhaps several with commas between them."""
        is_text = self.arguments.text and self.arguments.kernel is DEFAULT_KERNEL
        return "linear" if is_text else str(self.arguments.kernel)


def start(arguments: argparse.Namespace, **outputs: Any) -> Job:
    check_outputs([arguments.file], model=arguments.output, report=arguments.report, **outputs)
    if arguments.output and arguments.output.suffix.lower() == ".onnx":
        raise ValueError("Train to a .wm file, then: widemargin convert model.wm model.onnx")
    # Its advice is for Python. `warn_if_cut_short` takes its place.
    warnings.filterwarnings("ignore", "Solver terminated early")
    roles = Roles(arguments.ignore, arguments.categorical, arguments.text, arguments.date)
    fold_columns = list(filter(None, [arguments.group, arguments.time]))
    examples = read_examples(
        arguments.file,
        dialect_of(arguments),
        arguments.target,
        roles._replace(ignore=[*roles.ignore, *fold_columns]),
        classifies=arguments.task and arguments.task == "classification",
        has_targets=arguments.task != "anomaly",
    )
    if isinstance(table := examples.rows, Table):
        # A column that chooses the folds is no feature, unless another option says how to use it.
        used = table.find([*roles.categorical, *roles.text, *roles.date])
        unused = [name for name in fold_columns if table.find([name])[0] not in used]
        roles = roles._replace(ignore=[*roles.ignore, *unused])
    no_target = roles._replace(ignore=[*roles.ignore, *filter(None, [examples.target])])
    kernel = strictest_kernel(arguments.kernel.split(","))
    encoded = learn_encoder(examples.rows, no_target, arguments.scale, kernel)
    encoded = encoded._replace(encoder=replace(encoded.encoder, first_index=examples.first_index))
    job = Job(
        arguments, examples, roles, encoded, _grouping(arguments, table), Summary(arguments.json)
    )
    job.summary.data(encoded)
    job.summary.task(job.task, examples.target, job.y)
    return job


def _grouping(arguments: argparse.Namespace, table: Any) -> Grouping | None:
    """Read the column of --group or --time. Times are numbers or dates, and none may be empty."""
    if not (isinstance(table, Table) and (name := arguments.group or arguments.time)):
        return None
    position = table.find([name])[0]
    if arguments.group:
        return Grouping.of(merged_spellings(table, position, keeps_apart=False)[1], name=name)
    numbers, not_numbers, _, _ = scan(table, position)
    times = read_dates(table, position)[0] if not_numbers.any() else numbers
    if (empty := np.isnan(times)).any():
        place = table.place(position, int(empty.argmax()))
        raise ValueError(f"{place}: the cell is empty, but --time needs the time of every row.")
    return Grouping.of(times, in_time=True, name=name)


def shared_parameters(job: Job) -> dict[str, Any]:
    """Return the parameters that an estimator and a search have in common."""
    arguments = job.arguments
    for option, (task, subject) in _TASK_OF.items():
        value = getattr(arguments, option, None)
        if value is not None and value is not False and job.task != task:
            raise ValueError(f"--{option} is for {subject}. Pass --task {task}, or leave it out.")
    kernels = job.kernel.split(",")
    used = {name for kernel in kernels for name in KINDS[kernel].parameters}
    for name in "gamma", "degree", "coef0":
        if getattr(arguments, name) is not None and name not in used:
            warnings.warn(f"--{name} has no effect on the {job.kernel} kernel.", stacklevel=2)
    for option in ("max_time", "jobs", "checkpoint", "scheduler") * fits_linear_machine(job):
        if getattr(arguments, option, None) is not None:
            flag = option.replace("_", "-")
            warnings.warn(f"--{flag} has no effect on LinearSVC. See --kernel.", stacklevel=2)
    return given(
        kernel=kernels if len(kernels) > 1 else job.kernel,
        degree=arguments.degree,
        coef0=arguments.coef0,
        tol=arguments.tol,
        max_time=arguments.max_time,
        n_jobs=arguments.jobs,
        class_weight="balanced" if arguments.balanced else None,
        probability=arguments.probability or None,
    )


def fits_linear_machine(job: Job) -> bool:
    """On text, `LinearSVC` is faster than a linear `SVC`, and with many classes more accurate."""
    arguments = job.arguments
    is_text = bool(arguments.text) and arguments.kernel is DEFAULT_KERNEL
    return is_text and job.task == "classification" and not arguments.probability


def predicts_likeliest(arguments: argparse.Namespace) -> bool:
    """Whether to predict the likeliest class. That would undo --balanced."""
    return bool(arguments.probability and not arguments.balanced)


def regression_defaults(y: Floats) -> dict[str, float]:
    """Return C, epsilon and tol as multiples of the target's spread, since they are in its units.

    That is the same as fitting a standardised target, but leaves nothing to undo afterwards.
    """
    spread = float(np.std(y)) or 1.0
    multiples = {"C": 3.0, "epsilon": 0.1, "tol": 1e-3}
    return {name: float(f"{multiple * spread:.2g}") for name, multiple in multiples.items()}


def given(**parameters: Any) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


class _ClusterTableModel(TableModel):
    def _placed(self, features: Array) -> Any:
        from widemargin.cluster.workers import distribute

        return distribute(features)


def table_model(job: Job, estimator: Any, on_cluster: bool = False) -> TableModel:
    """Return a table model that reads any part of `job.X` as the whole file was read."""
    kind = _ClusterTableModel if on_cluster else TableModel
    return kind(estimator, **job.encoded.encoder.roles._asdict(), scale=job.encoded.scale)


def fit(job: Job, model: TableModel) -> Any:
    """Fit the model on every row, and return its fitted estimator."""
    model._fit_encoded(job.encoded, job.y, grouping=job.grouping)
    model.set_params(
        **job.roles._asdict(), scale=job.arguments.scale, date_format=job.arguments.date_format
    )
    model.target_ = job.examples.target
    model._spellings = job.examples.targets.spellings if job.examples.targets else {}
    warn_if_cut_short(model)
    return model.estimator_


def warn_if_cut_short(model: TableModel) -> None:
    if model.certificate_.status == "time_limit":
        warnings.warn("A fit stopped at --max-time.", stacklevel=2)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Connect to a cluster, if there is an address."""
    if address is None:
        yield
        return
    from widemargin.cluster.workers import connect

    try:
        with connect(address):
            yield
    except RuntimeError as error:  # Workers were lost, which is no fault of the program.
        raise ConnectionError(f"The work on {address} failed. {error}") from error


def save_model(job: Job, model: TableModel) -> None:
    if job.arguments.output:
        save(model, job.arguments.output)


def finish(job: Job, model: TableModel, score: Any) -> None:
    """Print the findings, write the report, and end the summary. `score` may be None."""
    arguments, summary = job.arguments, job.summary
    fitted = examine_file(model, job.X, job.y)
    findings = [*(score.findings if score else []), *advice_on(fitted)]
    summary.findings(findings)
    if arguments.report:
        scored = score and Score(score.evaluation, score.method)
        write_report(model, job.X, fitted, arguments.file, arguments.report, findings, scored)
        summary.add("Report", [str(arguments.report)], report=str(arguments.report))
    saved = arguments.output and str(arguments.output)
    summary.add("Saved", [saved or "nothing: pass --output model.wm"], output=saved)
    summary.finish()
