"""A model of one or two columns, drawn over its data."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.table_model import TableModel, assemble
from widemargin.estimators.wrappers import Unwrapped, unwrap
from widemargin.explain.fitted import some, target_name
from widemargin.explain.plots.canvas import axes, legend_below, literal
from widemargin.explain.plots.colours import BLUE, GREY, INK, ORANGE, class_colour
from widemargin.explain.solver.tracing import Trace
from widemargin.kernels.kernel import dense
from widemargin.kernels.kinds import Measure, kind_of
from widemargin.runtime.arrays import Array, Floats

#: More points than this would hide the boundary.
_MOST_POINTS = 3000


def plot_boundary(model: Any, X: Any, y: Any = None, ax: Any = None) -> Any:
    """Draw the boundary, the margins and the support vectors over the training data.

    X needs one or two columns, before or after a Pipeline's preprocessing. One column shows f(x)
    itself, and for regression the tube; several classes show each one's region.

    Parameters
    ----------
    model : a fitted machine, ours or scikit-learn's; a Pipeline or search over one; or a trace
    X, y
        What it was fitted on.
    ax : matplotlib Axes, optional
        Where to draw. The axes that were drawn on are returned.
    """
    model = model.model if isinstance(model, Trace) else model
    check_is_fitted(unwrap(model).estimator)
    if (view := view_of(model, X)) is None:
        raise ValueError(
            "plot_boundary needs X with one or two numeric columns, and a kernel that is not "
            "precomputed. Fit on two columns, or put PCA(2) before the model in a Pipeline."
        )
    return draw_boundary(view, unwrap(model).targets(y), target_name(model, y), ax)


class View(NamedTuple):
    """The training rows in one or two columns, and the model that takes such rows."""

    model: Unwrapped
    X: Any
    names: list[str]


def view_of(model: Any, X: Any, names: list[str] | None = None) -> View | None:
    """Return a view in the user's units if there is one, or else of the preprocessed columns.

    `names` are those of the columns that the estimator receives.
    """
    unwrapped, note = unwrap(model), ""
    if kind_of(getattr(unwrapped.estimator, "kernel", "linear")).is_precomputed:
        return None
    table = next(iter(unwrapped.steps), None)
    if isinstance(table, TableModel) and (encoder := table.encoder_).n_features <= 2:
        X = dense(table.transform(X)) / encoder.factor + encoder.offset
        scaler = assemble(table.estimator_, replace(encoder, columns=()))
        unwrapped = unwrapped._replace(steps=[scaler, *unwrapped.steps[1:]])
        names = encoder.feature_names or names
    elif isinstance(table, TableModel) or not (_is_narrow(X) and _takes_a_grid(unwrapped, X)):
        X, unwrapped, note = unwrapped.transform(X), unwrapped._replace(steps=[]), " (preprocessed)"
    if not _is_narrow(X):
        return None
    found, width = getattr(X, "columns", names), np.shape(X)[1]
    if found is None or len(found) != width:
        return View(unwrapped, X, ["x"] if width == 1 else ["x₁", "x₂"])
    return View(unwrapped, X, [f"{name}{note}" for name in found])


def _is_narrow(X: Any) -> bool:
    try:
        return np.ndim(X) == 2 and np.shape(X)[1] <= 2 and dense(X).size > 0
    except (TypeError, ValueError):  # Text, or objects that only a callable kernel understands.
        return False


def _takes_a_grid(model: Unwrapped, X: Any) -> bool:
    """Whether the steps take the values around those of X, as an encoder or a logarithm may not."""
    grid = np.column_stack([_padded(column, 4) for column in dense(X).T])
    try:
        with warnings.catch_warnings(action="ignore"):
            rows = dense(model.transform(_like(X, grid)))
    except (TypeError, ValueError):
        return False
    return bool(np.isfinite(grid).all() and np.isfinite(rows).all())


def _like(X: Any, grid: Floats) -> Any:
    return pd.DataFrame(grid, columns=X.columns) if hasattr(X, "columns") else grid


def draw_boundary(view: View, y: Any, target: str | None, ax: Any) -> Any:
    machine, points = view.model.estimator, dense(view.X)
    if (is_classifier(machine) or is_regressor(machine)) and np.size(y) != len(points):
        raise ValueError(f"y must hold one value for each of the {len(points)} rows of X.")
    y, classes = np.ravel(y), np.asarray(getattr(machine, "classes_", [])).tolist()

    def evaluate(grid: Floats) -> Array:
        rows = view.model.transform(_like(view.X, grid))
        if kind_of(getattr(machine, "kernel", "linear")).of is Measure.CHI2_DISTANCE:
            rows = (rows + abs(rows)) / 2  # It refuses the grid's negative edge.
        if len(classes) > 2:
            return np.asarray(np.searchsorted(machine.classes_, machine.predict(rows)))
        return np.asarray(
            machine.predict(rows) if is_regressor(machine) else machine.decision_function(rows)
        )

    ax, label = axes(ax), literal(target or "y")
    ax.set_xlabel(literal(view.names[0], 50))
    if points.shape[1] == 1:
        ax.set_ylabel(label if is_regressor(machine) else "f(x)")
        handles = _draw_curve(ax, machine, evaluate, points[:, 0], len(classes))
        heights = y if is_regressor(machine) else evaluate(points)
        points = np.column_stack([points, heights])
    else:
        handles = _draw_plane(ax, machine, evaluate, points, len(classes))
        ax.set_ylabel(literal(view.names[1], 50))
        if is_regressor(machine):
            ax.figure.colorbar(ax.collections[-1], ax=ax, label=label)
    handles = [*_draw_points(ax, machine, points, y, classes), *handles]
    legend_below(ax, handles[-24:], len(handles) if len(handles) <= 6 else 4)
    return ax


def _padded(values: Floats, count: int) -> Floats:
    pad = 0.1 * np.ptp(values) or 1.0
    return np.linspace(values.min() - pad, values.max() + pad, count)


def _draw_curve(
    ax: Any, machine: Any, evaluate: Callable[[Floats], Array], x: Floats, n_classes: int
) -> list[Any]:
    grid = _padded(x, 400)
    f = evaluate(grid[:, None])
    ax.set_xlim(grid[[0, -1]])
    handles: list[Any] = ax.plot(grid, f, color=INK, lw=1.8, label="f(x)")
    if n_classes > 2:
        ax.set_yticks(range(n_classes), map(literal, machine.classes_))
        ax.set_ylabel("prediction")
    elif not is_regressor(machine):
        handles.append(ax.axhline(0, color=INK, lw=0.8, label="boundary"))
    elif epsilon := getattr(machine, "epsilon", 0):
        tube = f - epsilon, f + epsilon
        handles.append(ax.fill_between(grid, *tube, color=BLUE, alpha=0.15, lw=0, label="tube"))
    if n_classes == 2:
        handles.append(ax.axhline(1, color=INK, lw=0.9, ls="--", label="margin"))
        ax.axhline(-1, color=INK, lw=0.9, ls="--")
    return handles


def _draw_plane(
    ax: Any, machine: Any, evaluate: Callable[[Floats], Array], points: Floats, n_classes: int
) -> list[Any]:
    across, up = (_padded(values, 300 if n_classes > 2 else 150) for values in points.T)
    f = evaluate(np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)).reshape(len(up), -1)
    ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
    if 0.4 < np.ptp(up) / np.ptp(across) < 1.5:  # Then a margin's width can be judged by eye.
        ax.set_aspect("equal")
    if is_regressor(machine):
        ax.contourf(across, up, f, 12, cmap="RdYlBu_r")
        return []
    if n_classes > 2:
        for number in np.unique(f):
            wins, colour = 1.0 * (f == number), class_colour(number)
            ax.contourf(across, up, wins, [0.5, 2], colors=[colour], alpha=0.18)
            ax.contour(across, up, wins, [0.5], colors=INK, linewidths=1)
        return []
    reach = np.abs(f).max() + 2
    if n_classes:
        shades = [(ORANGE, 0.22), (ORANGE, 0.07), (BLUE, 0.05), (BLUE, 0.17)]
        ax.contourf(across, up, f, [-reach, -1, 0, 1, reach], colors=shades)
        ax.contour(across, up, f, [-1, 1], colors=INK, linewidths=0.9, linestyles="--")
    else:
        ax.contourf(across, up, f, [0, reach], colors=[(BLUE, 0.14)])
    ax.contour(across, up, f, [0], colors=INK, linewidths=1.8)
    handles: list[Any] = ax.plot([], [], color=INK, lw=1.8, label="boundary")
    return handles + (ax.plot([], [], "--", color=INK, lw=0.9, label="margin") if n_classes else [])


def _draw_points(ax: Any, machine: Any, points: Floats, y: Array, classes: list[Any]) -> list[Any]:
    shown = some(np.arange(len(points)), _MOST_POINTS)
    size = float(np.clip(6000 / len(shown), 6, 42))
    style = {"s": size, "edgecolors": "white", "linewidths": size / 60, "zorder": 3}
    handles = []
    for number, name in enumerate(classes):
        colour, marker = class_colour(number), "so^Dv"[number % 5]
        rows = points[shown[y[shown] == name]]
        handles.append(
            ax.scatter(*rows.T, color=colour, marker=marker, label=literal(name), **style)
        )
    if not classes:
        label = "rows" if len(shown) == len(points) else f"{len(shown):,} of the rows"
        colours: dict[str, Any] = {"color": BLUE}
        if ax.collections and (field := ax.collections[0]).colorbar:  # y, on the scale of f.
            colours = {"c": y[shown], "cmap": field.cmap, "norm": field.norm, "edgecolors": GREY}
        handles.append(ax.scatter(*points[shown].T, label=label, **(style | colours)))
    if hasattr(machine, "support_"):
        ring = {"s": 3.4 * size, "facecolors": "none", "edgecolors": INK, "linewidths": size / 45}
        support = points[np.intersect1d(machine.support_, shown)]
        handles.append(ax.scatter(*support.T, label="support vector", zorder=4, **ring))
    return handles
