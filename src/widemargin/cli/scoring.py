"""The folds that the options ask for, and a score from rows that the model has not seen."""

import sys
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from widemargin.cli.fitting import Job, warn_if_cut_short
from widemargin.cli.summary import guessing_findings
from widemargin.estimators.evaluation import Evaluation
from widemargin.estimators.held_out import Fold, cross_evaluate, make_folds
from widemargin.estimators.table_model import TableModel
from widemargin.explain.diagnosis.findings import Finding
from widemargin.runtime.arrays import Floats
from widemargin.tables.columns import merged_spellings
from widemargin.tables.dates import read_dates
from widemargin.tables.table import Table


class Score(NamedTuple):
    evaluation: Evaluation
    #: How the rows were held out, in words.
    method: str
    findings: list[Finding]


def folds_of(job: Job, count: int) -> list[Fold]:
    """Return the folds, or none if there are too few rows, groups or times."""
    arguments, groups, times = job.arguments, None, None
    if isinstance(table := job.examples.rows, Table) and arguments.group:
        groups = merged_spellings(table, table.find([arguments.group])[0], keeps_apart=False)[1]
    if isinstance(table, Table) and arguments.time:
        times = _times(table, table.find([arguments.time])[0])
    return make_folds(job.y, count, job.task == "classification", groups, times)


def too_few(job: Job) -> str:
    """Return what there are too few of, when `folds_of` gives no folds."""
    return "groups" if job.arguments.group else "times" if job.arguments.time else "rows"


def _times(table: Table, position: int) -> Floats:
    """Return a column of numbers or of dates, which must have no empty cell."""
    numbers, not_numbers = table.scan(position)
    times = read_dates(table, position)[0] if not_numbers.any() else numbers
    if (empty := np.isnan(times)).any():
        place = table.place(position, int(empty.argmax()))
        raise ValueError(f"{place}: the cell is empty, but --time needs the time of every row.")
    return times


def score(job: Job, model: TableModel, folds: list[Fold]) -> Score:
    """Return the score of copies of an unfitted model on the folds' held-out rows."""
    statuses = set()
    with tqdm(folds, "Scoring", unit="fold", leave=False, disable=not sys.stderr.isatty()) as bar:

        def on_fit(fitted: Any) -> None:
            statuses.add(fitted.certificate_.status)
            warn_if_cut_short(fitted)
            bar.update()

        evaluation = cross_evaluate(model, job.X, job.y, folds, on_fit)
    method = f"{len(folds)}-fold cross-validation"
    if len(evaluation.rows) < len(job.y):
        method = f"{len(evaluation.rows):,} held-out rows"
    if job.arguments.group:
        method += f", with no {job.arguments.group!r} on both sides"
    if job.arguments.time:
        method += f", each later in {job.arguments.time!r} than its training rows"
    # The score of a fit that was cut short says nothing of the columns.
    findings = [] if "time_limit" in statuses else guessing_findings(evaluation)
    return Score(evaluation, method, findings)
