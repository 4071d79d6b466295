"""The folds that the options ask for, and a score from rows that the model has not seen."""

import sys
from typing import Any, NamedTuple

from tqdm import tqdm

from widemargin.cli.fitting import Job, warn_if_cut_short
from widemargin.cli.summary import guessing_findings
from widemargin.estimators.evaluation import Evaluation
from widemargin.estimators.held_out import cross_evaluate, make_folds, method_of
from widemargin.estimators.table_model import TableModel
from widemargin.explain.diagnosis.findings import Finding
from widemargin.training.folds import Fold


class Score(NamedTuple):
    evaluation: Evaluation
    #: How the rows were held out, in words.
    method: str
    findings: list[Finding]


def folds_of(job: Job, count: int) -> list[Fold]:
    """Return the folds, or none if there are too few rows, groups or times."""
    classifies = job.task == "classification"
    return make_folds(job.encoded.features, job.y, count, classifies, job.grouping)


def too_few(job: Job) -> str:
    """Return what there are too few of, when `folds_of` gives no folds."""
    return "groups" if job.arguments.group else "times" if job.arguments.time else "rows"


def score(job: Job, model: TableModel, folds: list[Fold]) -> Score:
    """Return the score of copies of an unfitted model on the folds' held-out rows."""
    statuses = set()
    with tqdm(folds, "Scoring", unit="fold", leave=False, disable=not sys.stderr.isatty()) as bar:

        def on_fit(fitted: Any) -> None:
            statuses.add(fitted.certificate_.status)
            warn_if_cut_short(fitted)
            bar.update()

        evaluation = cross_evaluate(model, job.X, job.y, folds, on_fit, job.grouping)
    method = method_of(folds, len(job.y), job.grouping)
    # The score of a fit that was cut short says nothing of the columns.
    findings = [] if "time_limit" in statuses else guessing_findings(evaluation)
    return Score(evaluation, method, findings)
