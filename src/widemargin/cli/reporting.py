"""Findings, the report and the heat map, for rows that came from a file."""

import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from widemargin import explain
from widemargin.cli.failures import shown_warnings
from widemargin.cli.summary import guessing_findings
from widemargin.estimators.evaluation import Evaluation
from widemargin.estimators.table_model import TableModel
from widemargin.explain.diagnosis.diagnose import findings_of
from widemargin.explain.diagnosis.findings import Finding
from widemargin.explain.diagnosis.scores import Score, training_score
from widemargin.explain.fitted import Fitted, examine
from widemargin.explain.page.report import write_fit, write_test
from widemargin.explain.page.subject import Subject
from widemargin.explain.plots.canvas import NEEDS_MATPLOTLIB
from widemargin.explain.solver.tracing import Trace
from widemargin.formats.files import atomic_output
from widemargin.runtime.arrays import Indices
from widemargin.tables.encoder import Encoder

_TUNE = "or let 'widemargin tune' choose it."
#: In place of the remedies that speak of Python.
_REMEDIES = {
    "imbalance": "If that class matters, pass --balanced, and judge by balanced accuracy.",
    "unscaled_columns": "Pass --scale unit, or look for outliers in the wide column.",
    "gamma_too_large": f"Lower --gamma, {_TUNE}",
    "gamma_too_small": f"Raise --gamma, {_TUNE}",
    "C_too_large": f"Lower --C, {_TUNE}",
    "C_too_small": f"Raise --C tenfold or more, {_TUNE}",
    "constant_model": "Try 'widemargin tune', other columns, or for uneven classes --balanced.",
    "indefinite_kernel": "Prefer --kernel rbf, or a polynomial with a --coef0 of at least 0.",
    "worst_violators": "Look at them for outliers and wrong labels.",
}
_NAME_ROWS = "worst_violators", "contradictory_duplicates"
#: More features than this are not worth a name each.
_MOST_NAMES = 100_000
PLOT_FORMATS = "png", "svg", "pdf"


def examine_file(model: TableModel, X: Any, y: Any) -> Fitted:
    """Return the model with its training rows, which are numbered by their lines in a table."""
    return replace(examine(model, X, y, None, _names(model.encoder_)), lines=_lines(X))


def advice_on(fitted: Fitted) -> list[Finding]:
    numbering = "The first row is row 0" if fitted.lines is None else "Those are lines of the file"
    return [
        replace(
            finding,
            remedy=_REMEDIES.get(finding.kind, _with_flags(finding.remedy))
            + f" ({numbering}.)" * (finding.kind in _NAME_ROWS),
        )
        for finding in findings_of(fitted)
    ]


def _with_flags(remedy: str) -> str:
    remedy = remedy.replace("for example with StandardScaler", "as by --scale standard")
    remedy = remedy.replace("cache_size or ", "")
    names = r"\b(C|coef0|degree|epsilon|gamma|max_time|nu|tol)\b(?!=)"
    return re.sub(names, lambda name: f"--{name[0].replace('_', '-')}", remedy)


def write_report(
    model: TableModel,
    X: Any,
    fitted: Fitted,
    source: Path,
    path: Path,
    findings: list[Finding],
    score: Score | None,
    refit: Trace | None = None,
) -> None:
    """Write the page of a model and its training rows, with all that the terminal has said."""
    subject = _subject(model, X, f"A model of {source.name}", model.target_, findings)
    write_fit(path, subject, fitted, score or training_score(fitted), refit)


def write_evaluation(
    model: TableModel,
    X: Any,
    evaluation: Evaluation,
    source: Path,
    path: Path,
    target: str | None,
    threshold: float | None,
) -> None:
    """Write the page of a model on new rows."""
    method = f"{len(evaluation.rows):,} rows of {source.name}"
    method += "" if threshold is None else f", at the threshold {threshold:g}"
    findings = guessing_findings(evaluation)
    subject = _subject(model, X, f"The model on {source.name}", target, findings)
    write_test(path, subject, Score(evaluation, method))


def _subject(
    model: TableModel, X: Any, title: str, target: str | None, findings: list[Finding]
) -> Subject:
    warnings, first = list(shown_warnings), model.encoder_.first_index
    return Subject(model, X, title, target, findings, warnings, lines=_lines(X), first_index=first)


def _lines(X: Any) -> Indices | None:
    return X.index.to_numpy() if hasattr(X, "index") else None


def _names(encoder: Encoder) -> list[str] | None:
    if encoder.columns or encoder.n_features > _MOST_NAMES:
        return encoder.feature_names
    return [f"feature {index + encoder.first_index}" for index in range(encoder.n_features)]


def check_plot(path: Path) -> None:
    """Refuse a plot that cannot be drawn, before the search starts."""
    if path.suffix.lower()[1:] not in PLOT_FORMATS:
        raise ValueError(f"The name {path} must end in one of .{', .'.join(PLOT_FORMATS)}.")
    if not find_spec("matplotlib"):
        raise ImportError(f"{NEEDS_MATPLOTLIB}: pip install 'widemargin[plot]'")


def write_heat_map(search: Any, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7.0, 5.0), layout="constrained")
    explain.plot_scores(search, figure.subplots())
    with atomic_output(path) as file:
        figure.savefig(file, format=path.suffix.lower()[1:], dpi=140)
