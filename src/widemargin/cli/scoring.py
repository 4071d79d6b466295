"""The folds that the options ask for, and a score from rows that the model has not seen."""

import sys
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from widemargin.cli.deciding import Decision, adopt
from widemargin.cli.fitting import Job, save_model, warn_if_cut_short
from widemargin.cli.summary import guessing_findings
from widemargin.estimators.evaluation import Evaluation
from widemargin.estimators.held_out import MANY_ROWS, Choose, cross_evaluate, make_folds, method_of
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


def _cross_evaluate(
    job: Job, model: TableModel, folds: list[Fold], choose: Choose | None
) -> tuple[Evaluation, bool]:
    """Also return whether a fit ran out of time."""
    statuses = set()
    with tqdm(folds, "Scoring", unit="fold", leave=False, disable=not sys.stderr.isatty()) as bar:

        def on_fit(fitted: Any) -> None:
            statuses.add(fitted.certificate_.status)
            warn_if_cut_short(fitted)
            bar.update()

        evaluation = cross_evaluate(model, job.X, job.y, folds, on_fit, job.grouping, choose)
    return evaluation, "time_limit" in statuses


def score_and_save(
    job: Job,
    model: TableModel,
    decision: Decision | None,
    template: TableModel,
    folds: list[Fold],
    choose: Choose | None = None,
) -> Score | None:
    """Save the fitted model at once, so that no later step can lose it, and score `template`.

    The model is saved again with what the held-out rows teach: its threshold, or its errors.
    """
    is_tuned = decision is not None and decision.scorer is not None
    if is_tuned and not folds:
        raise ValueError(f"There are too few {too_few(job)} to tune a threshold.")
    if decision and not is_tuned:
        adopt(job, model, decision.threshold)
    if not is_tuned:
        save_model(job, model)
    if not folds:
        return None
    is_large = "folds" not in getattr(job.arguments, "_given", ()) and len(job.y) > MANY_ROWS
    folds = folds[-1:] if is_large else folds
    evaluation, is_cut_short = _cross_evaluate(job, template, folds, choose)
    if decision and is_tuned:
        adopt(job, model, decision.tuned(evaluation))
    if job.task == "regression":
        model._errors = np.sort(evaluation.truth - evaluation.predicted)
    if is_tuned or job.task == "regression":
        save_model(job, model)
    evaluation = decision.applied(evaluation) if decision else evaluation
    # The score of a fit that was cut short says nothing of the columns, nor does a quantile's.
    is_telling = not (is_cut_short or getattr(job.arguments, "quantile", None))
    findings = guessing_findings(evaluation) if is_telling else []
    return Score(evaluation, method_of(folds, len(job.y), job.grouping, bool(choose)), findings)
