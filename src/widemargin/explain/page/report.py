"""The report: one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from widemargin.explain.diagnosis.diagnose import findings_of
from widemargin.explain.fitted import Fitted, examine
from widemargin.explain.page.player import player_data
from widemargin.explain.plots.boundary import draw_boundary, drawable
from widemargin.explain.plots.canvas import NEEDS_MATPLOTLIB, legend_below
from widemargin.explain.plots.charts import plot_progress, plot_scores, search_in
from widemargin.explain.plots.colours import BLUE, GREY, INK, RED
from widemargin.explain.predictions.samples import row_tables
from widemargin.explain.solver.tracing import Trace
from widemargin.formats.files import atomic_output
from widemargin.kernels.kernel import row_count
from widemargin.models.model import class_pairs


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
    """Write the certificate, the findings and the plots to one HTML file that works offline.

    A trace adds a player that steps back and forth through SMO, and a search adds its heat map.
    Without matplotlib the static plots are left out. The file holds some of the training data.

    Parameters
    ----------
    model_or_trace : a fitted machine, a Pipeline or search over one, or the result of `trace`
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
    tables = [] if fitted.model is None else [table for _, table, _ in row_tables(fitted)]
    can_plot = find_spec("matplotlib") is not None
    names = [(fitted.classes[a], fitted.classes[b]) for a, b in class_pairs(len(fitted.classes))]
    if fitted.model is None:  # The linear machines set each class against the rest.
        names = [(name, "the rest") for name in fitted.classes]

    loader = PackageLoader("widemargin.explain.page", "web")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("report.html").render(
        title=title or f"{type(fitted.estimator).__name__} report",
        model=" ".join(repr(model).split()),
        facts=_facts(fitted),
        certificate=fitted.certificate,
        tol=fitted.estimator.tol,
        pairs=list(zip(names, fitted.certificate.pairs, strict=False)),
        findings=findings_of(fitted),
        player=trace and player_data(trace, fitted),
        pictures=list(_pictures(model, X, y, fitted, trace, tables)) if can_plot else [],
        no_plots=None if can_plot else NEEDS_MATPLOTLIB,
    )
    with atomic_output(path) as file:
        file.write(page.encode(errors="replace"))
    return Path(path)


def _facts(fitted: Fitted) -> dict[str, str]:
    facts = {"rows": f"{row_count(fitted.X):,}"}
    if fitted.has_features:
        facts["columns"] = f"{fitted.X.shape[1]:,}"
    if fitted.classes:
        facts["classes"] = f"{len(fitted.classes):,}"
    if fitted.model is not None:
        facts["support vectors"] = f"{len(fitted.model.support):,}"
        facts["kernel"] = fitted.model.kernel.name
        if fitted.model.kernel.gamma:
            facts["gamma"] = f"{fitted.model.kernel.gamma:.4g}"
    return facts | {
        name: f"{getattr(fitted.estimator, name):.4g}"
        for name in ("C", "nu", "epsilon")
        if name in fitted.estimator.get_params()
    }


def _pictures(
    model: Any, X: Any, y: Any, fitted: Fitted, trace: Trace | None, tables: list[Any]
) -> Iterator[dict[str, str]]:
    if drawable(model, X):
        yield _picture(
            "The model over its training data.",
            lambda ax: draw_boundary(model, X, y, ax, fitted.names),
        )
    if tables:
        yield _picture(
            "Where the training rows lie. Only support vectors shape the model."
            + " Each row counts once for every other class." * (len(tables) > 1),
            lambda ax: _draw_margins(tables, ax),
        )
    if trace and trace._runs[0].entries:
        yield _picture(
            "The optimum lies between the dual and the primal.", lambda ax: plot_progress(trace, ax)
        )
    if search_in(model) is not None:
        yield _picture(
            "The search's cross-validated scores. The best cell is outlined.",
            lambda ax: plot_scores(model, ax),
        )


def _picture(caption: str, draw: Callable[[Any], Any]) -> dict[str, str]:
    from matplotlib.figure import Figure  # Unlike pyplot, this leaves the user's figures alone.

    figure, file = Figure((6.8, 4.8), layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(file, format="png", dpi=140)
    return {"caption": caption, "png": base64.b64encode(file.getvalue()).decode()}


def _draw_margins(tables: list[Any], ax: Any) -> None:
    name = tables[0].columns[1]
    values = np.concatenate([table[name] for table in tables])
    is_support = np.concatenate([table["alpha"] > 0 for table in tables])
    edges = np.linspace(min(values.min(), 0), max(values.max(), 0) + 1e-6, 50)
    groups, labels = [values[is_support], values[~is_support]], ["support vectors", "other rows"]
    ax.hist(groups, edges, stacked=True, color=[BLUE, GREY], label=labels, ec="white", lw=0.4)
    if name != "residual":
        ax.axvline(0, color=RED, lw=1.5, label="boundary")
    if name == "y_f":
        ax.axvline(1, color=INK, lw=1, ls="--", label="margin")
    ax.set(xlabel={"y_f": "y·f(x)", "f": "f(x)", "residual": "y − f(x)"}[name], ylabel="rows")
    ax.spines[["top", "right"]].set_visible(False)
    legend_below(ax, ax.get_legend_handles_labels()[0], 4)
