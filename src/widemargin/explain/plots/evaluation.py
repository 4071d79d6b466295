"""Plots of how good a model is, for the report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import metrics

from widemargin.estimators.evaluation import Evaluation
from widemargin.explain.fitted import some
from widemargin.explain.plots.canvas import legend_below, literal
from widemargin.explain.plots.colours import BLUE, CLASS_COLOURS, GREY, INK, RED, class_colour
from widemargin.formats.terminal import rounded_text
from widemargin.runtime.arrays import Array, Floats


def _rankings(evaluation: Evaluation) -> Iterator[tuple[dict[str, Any], Array, Floats]]:
    """Yield a line's style, the members and the scores of each class that gets a curve."""
    for code, scores in evaluation.rankings().items():
        if code < len(CLASS_COLOURS):
            style = {"color": class_colour(code), "label": literal(evaluation.classes[code], 20)}
            yield style, evaluation.codes[0] == code, scores


def draw_roc(ax: Any, evaluation: Evaluation) -> None:
    for style, is_member, scores in _rankings(evaluation):
        ax.plot(*metrics.roc_curve(is_member, scores)[:2], **style)
    ax.plot([0, 1], [0, 1], "--", color=GREY, lw=1, label="guessing")
    _finish(ax, "false positive rate", "recall")


def draw_precision_recall(ax: Any, evaluation: Evaluation) -> None:
    for style, is_member, scores in _rankings(evaluation):
        precision, recall, _ = metrics.precision_recall_curve(is_member, scores)
        ax.plot(recall, precision, drawstyle="steps-post", **style)
        ax.axhline(is_member.mean(), color=style["color"], lw=1, ls="--")
    ax.plot([], [], "--", color=GREY, lw=1, label="guessing")
    ax.set_ylim(-0.05, 1.05)
    _finish(ax, "recall", "precision")


def draw_predictions(ax: Any, evaluation: Evaluation, target: str) -> None:
    _scatter(ax, evaluation.predicted, evaluation.truth)
    ax.axline([evaluation.truth.mean()] * 2, slope=1, color=INK, lw=1, label="no error")
    _finish(ax, f"predicted {literal(target)}", literal(target))


def draw_residuals(ax: Any, evaluation: Evaluation, target: str, epsilon: float) -> None:
    _scatter(ax, evaluation.predicted, evaluation.truth - evaluation.predicted)
    ax.axhline(0, color=INK, lw=1, label="no error")
    _mark_tube(ax.axhline, epsilon)
    _finish(ax, f"predicted {literal(target)}", f"{literal(target, 24)} − prediction")


def draw_margins(ax: Any, rows: Any, name: str, epsilon: float) -> None:
    """Draw a histogram of the training rows' `value`, which is y·f(x), f(x) or the residual."""
    values, is_support = rows["value"].to_numpy(), rows["is_support"].to_numpy()
    edges = np.linspace(min(values.min(), 0), max(values.max(), 0) + 1e-6, 50)
    groups, labels = [values[is_support], values[~is_support]], ["support vectors", "other rows"]
    ax.hist(groups, edges, stacked=True, color=["#52606d", "#c3cbd3"], label=labels, ec="w", lw=0.4)
    if name == "residual":
        _mark_tube(ax.axvline, epsilon)
    else:
        ax.axvline(0, color=RED, lw=1.5, label="boundary")
    if name == "y·f(x)":
        ax.axvline(1, color=INK, lw=1, ls="--", label="margin")
    ax.locator_params(axis="y", integer=True)
    _finish(ax, name, "rows")


def _scatter(ax: Any, across: Floats, up: Floats) -> None:
    shown = some(np.arange(len(up)), 3000)
    size = np.clip(4000 / len(shown), 4, 24)
    ax.scatter(across[shown], up[shown], size, color=BLUE, alpha=0.6, lw=0)


def _mark_tube(line: Any, epsilon: float) -> None:
    if epsilon > 0:
        line(-epsilon, color=RED, lw=1, ls="--")
        line(epsilon, color=RED, lw=1, ls="--", label=f"±ε = ±{rounded_text(epsilon)}")


def _finish(ax: Any, across: str, up: str) -> None:
    ax.set(xlabel=across, ylabel=up)
    ax.spines[["top", "right"]].set_visible(False)
    legend_below(ax, ax.get_legend_handles_labels()[0], 4)
