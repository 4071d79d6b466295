"""The report: one HTML file that needs nothing else."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from sklearn.base import is_outlier_detector, is_regressor

from widemargin.estimators.kernel.classifiers import SVC
from widemargin.estimators.wrappers import unwrap
from widemargin.explain.diagnosis.diagnose import convergence, findings_of
from widemargin.explain.diagnosis.scores import Score, score_of
from widemargin.explain.fitted import Fitted, examine, kernel_model_of, outputs_of, target_name
from widemargin.explain.page.drivers import Drivers
from widemargin.explain.page.player import player_data
from widemargin.explain.page.quality import quality
from widemargin.explain.page.rows import is_against_sign, new_rows, training_rows
from widemargin.explain.page.subject import Subject, can_plot, picture
from widemargin.explain.plots.boundary import View, draw_boundary, view_of
from widemargin.explain.plots.canvas import NEEDS_MATPLOTLIB
from widemargin.explain.plots.charts import plot_progress
from widemargin.explain.plots.colours import class_colour
from widemargin.explain.plots.evaluation import draw_margins
from widemargin.explain.predictions.explainer import why_unexplainable
from widemargin.explain.solver.tracing import MOST_PLAYED, Trace
from widemargin.formats.files import atomic_output
from widemargin.formats.terminal import rounded_text
from widemargin.runtime.arrays import Indices
from widemargin.solvers.textbook.solve import MOST_ROWS

#: The most rows that are shown with their reasons, and that are listed.
_EXPLAINED, _LISTED = 10, 2000


def report(
    model_or_trace: Any,
    X: Any,
    y: Any,
    path: str | PathLike[str],
    *,
    sample_weight: Any = None,
    feature_names: Sequence[Any] | None = None,
    title: str | None = None,
) -> Path:
    """Write one HTML file, which works offline, on how good a model is and why.

    It gives a cross-validated score beside the trivial guess, the findings, the columns that drive
    the model, its mistakes with their reasons, and the certificate. For the score, up to five
    copies of the model are fitted. A trace adds a player that steps through SMO, and a search adds
    its heat map. Without matplotlib the plots are left out. The file holds some training data.

    Parameters
    ----------
    model_or_trace : a fitted machine; a Pipeline, search or table model over one; or a trace
    X, y, sample_weight
        What it was fitted on. For `OneClassSVM`, y is None.
    path : str or path
        Where to write. It is returned, as a `Path`.
    feature_names : sequence of str, optional
        Names for the columns, if X is not a data frame.
    title : str, optional
    """
    trace = model_or_trace if isinstance(model_or_trace, Trace) else None
    model = trace.model if trace else model_or_trace
    fitted = examine(model, X, y, sample_weight, feature_names)
    title, target = title or f"{type(fitted.estimator).__name__} report", target_name(model, y)
    subject = Subject(model, X, title, target, findings_of(fitted), feature_names=feature_names)
    write_fit(path, subject, fitted, score_of(model, X, fitted), trace)
    return Path(path)


def write_fit(
    path: Any, subject: Subject, fitted: Fitted, score: Score | None, trace: Trace | None
) -> None:
    """Write the page of a model and its training rows. A trace of another model is a refit."""
    rows, epsilon = training_rows(fitted)
    view = view_of(subject.model, subject.X, fitted.names)
    name = "y·f(x)" if fitted.classes else "residual" if is_regressor(fitted.estimator) else "f(x)"
    caption = "Where the training rows lie. Only support vectors shape the model."
    caption += " A row is placed by the rival class that comes nearest." * (len(fitted.classes) > 2)
    pictures = picture(caption, draw_margins, rows, name, epsilon)
    if view is not None:
        caption = "The model over its training data."
        pictures += picture(caption, lambda ax: draw_boundary(view, fitted.y, subject.target, ax))
    listed = rows[rows.is_wrong | rows.is_support]
    _write(
        path,
        subject,
        is_training=True,
        quality=score and quality(subject, score, epsilon),
        **_columns_and_rows(subject, fitted.kept, listed, fitted.classes, name, pictures),
        held_out=_held_out(subject, score) if score and score.is_held_out else None,
        certificate=fitted.certificate,
        is_converged=not any(convergence(fitted)),
        solver=trace and _solver(subject, fitted, trace, view),
    )


def write_test(path: Any, subject: Subject, score: Score) -> None:
    """Write the page of a model on labelled rows that it was not fitted on."""
    evaluation, estimator = score.evaluation, unwrap(subject.model).estimator
    labels, name = (evaluation.labels, "lead") if evaluation.classes else ([], "residual")
    certificate = getattr(estimator, "certificate_", None)
    _write(
        path,
        subject,
        is_training=False,
        quality=quality(subject, score, getattr(estimator, "epsilon", 0.0)),
        **_columns_and_rows(subject, evaluation.rows, new_rows(evaluation), labels, name, []),
        held_out=None,
        certificate=certificate,
        is_converged=False,
        solver=None,
    )


def _columns_and_rows(
    subject: Subject, usable: Indices, rows: Any, labels: list[Any], name: str, pictures: list[Any]
) -> dict[str, Any]:
    refusal = why_unexplainable(kernel_model_of(unwrap(subject.model).estimator))
    drivers = None if refusal else Drivers(subject, usable)
    listed = _records(subject, rows.iloc[:_LISTED])
    reasons = drivers.reasons(rows.iloc[:_EXPLAINED]) if drivers else []
    for row, why in zip(listed, reasons, strict=False):
        row["reasons"] = why
    return {
        "refusal": refusal,
        "drivers": drivers and drivers.ranking(),
        "n_rows": len(usable),
        "labels": ["normal", "anomaly"] if is_outlier_detector(subject.model) else labels,
        "rows": {
            "worst": listed[:_EXPLAINED],
            "rest": listed[_EXPLAINED:],
            "count": len(rows),
            "wrong": int(rows.is_wrong.sum()),
            "value": name,
            "is_against_sign": name != "residual" and is_against_sign(rows).any(),
            "pictures": pictures,
        },
    }


def _held_out(subject: Subject, score: Score) -> dict[str, Any]:
    """Return the mistakes behind the score, or of a regression its largest errors."""
    evaluation = score.evaluation
    rows = new_rows(evaluation).iloc[: None if evaluation.classes else _EXPLAINED]
    return {
        "listed": _records(subject, rows.iloc[:_LISTED]),
        "count": len(rows),
        "labels": evaluation.labels if evaluation.classes else [],
    }


def _records(subject: Subject, rows: Any) -> Any:
    numbers = rows.index if subject.lines is None else subject.lines[rows.index]
    return rows.assign(number=numbers).to_dict("records")


def _solver(subject: Subject, fitted: Fitted, trace: Trace, view: View | None) -> dict[str, Any]:
    if is_refit := trace.model is not subject.model:
        refit = examine(trace.model, fitted.given, fitted.y, None)
        fitted = replace(refit, names=fitted.names, lines=fitted.lines)
    caption = "The dual rises as the KKT violation falls."
    if np.isfinite(fitted.certificate.primal):
        caption += " The optimum lies between the dual and the primal."
    # The player shows the picture of the run that it plays.
    runs = [run for run in trace._runs if run.moves] or [r for r in trace._runs[:1] if r.entries]
    charts = (partial(plot_progress, trace, pair=run.pair) for run in runs)
    return {
        "player": player_data(trace, fitted, view, "refit's end" if is_refit else "fitted model"),
        "is_refit": is_refit,
        "estimator": fitted.estimator,
        "status": fitted.certificate.status,
        "has_textbook": isinstance(fitted.estimator, SVC) and not is_refit,
        "problems": len(fitted.certificate.pairs) or 1,
        "most_problems": MOST_PLAYED,
        "most_rows": MOST_ROWS,
        "pictures": [drawn for chart in charts for drawn in picture(caption, chart)],
    }


def _write(path: Any, subject: Subject, **parts: Any) -> None:
    estimator = unwrap(subject.model).estimator
    outputs = outputs_of(estimator)
    loader = PackageLoader("widemargin.explain.page", "web")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.filters |= {"whole": "{:,}".format, "number": _number, "rounded": rounded_text}
    page = templates.get_template("report.html").render(
        subject=subject,
        outputs=outputs,
        is_novelty=is_outlier_detector(estimator),
        model=None if subject.first_index is not None else " ".join(repr(subject.model).split()),
        facts=_facts(estimator),
        tol=estimator.tol,
        pairs=list(zip(outputs.names, getattr(parts["certificate"], "pairs", ()), strict=False)),
        colour=class_colour,
        no_plots=None if can_plot() else NEEDS_MATPLOTLIB,
        **parts,
    )
    with atomic_output(path) as file:
        file.write(page.encode(errors="replace"))


def _number(value: float, digits: int = 3, sign: str = "") -> str:
    """Return a number with every digit before its point, and a true minus sign."""
    if not np.isfinite(value):
        return "–"
    is_long = 10 ** (digits - 1) <= abs(value) < 1e12
    text = f"{value:{sign},.0f}" if is_long else f"{value + 0.0:{sign}.{digits}g}"
    return f"−{text[1:]}" if value < 0 else text


def _facts(estimator: Any) -> dict[str, str]:
    facts, core = {"machine": type(estimator).__name__}, kernel_model_of(estimator)
    if core is not None:
        facts |= {"support vectors": f"{len(core.support):,}", "kernel": core.kernel.name}
        facts |= {
            name: rounded_text(getattr(core.kernel, name)) for name in core.kernel.kind.parameters
        }
    own = estimator.get_params()
    return facts | {
        name: rounded_text(own[name], 6) for name in ("C", "nu", "epsilon") if name in own
    }
