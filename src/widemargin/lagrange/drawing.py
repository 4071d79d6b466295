"""A problem in two variables as a picture."""

from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from widemargin.lagrange.arithmetic import value, vectorised
from widemargin.lagrange.notation import TYPESET
from widemargin.lagrange.problem import Problem, is_affine
from widemargin.lagrange.results import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Window = tuple[tuple[float, float], tuple[float, float]]

_COLOURS = ("#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6A3D9A")
_OBJECTIVE, _FEASIBLE = "#D55E00", "#DCEBF7"


def plot(solution: Solution, ax: "Axes | None" = None, *, limits: Window | None = None) -> "Axes":
    """Draw the contours, the feasible set, the candidates and the gradients at the optimum.

    `limits` is ((left, right), (bottom, top)); by default it surrounds the candidates.
    """
    problem = solution._problem
    if problem.parameters:
        raise ValueError("a plot needs a number in place of each parameter")
    if len(problem.variables) != 2:
        raise ValueError(f"a plot needs two variables, not {len(problem.variables)}")
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib: pip install 'widemargin[plot]'") from error
    spots = np.array([[float(value(v)) for v in c.point.values()] for c in solution.candidates])
    window = _window(problem, spots) if limits is None else np.array(limits, dtype=float)
    if window.shape != (2, 2) or not (np.isfinite(window).all() and (np.diff(window) > 0).all()):
        raise ValueError("limits must be ((left, right), (bottom, top)), finite and increasing")
    if ax is None:
        ax = pyplot.subplots(figsize=(8.5, 5.5), layout="constrained")[1]
    ax.set(xlim=window[0], ylim=window[1])
    width, height = np.diff(window).ravel()
    ax.set_box_aspect(height / width if 1 / 3 < height / width < 3 else 1)
    grid = np.meshgrid(*(np.linspace(low, high, 500) for low, high in window))

    _draw_constraints(ax, problem, grid)
    _draw_objective(ax, solution, grid)
    best = np.array([c in solution._optima for c in solution.candidates])
    if not best.all():
        ax.plot(*spots[~best].T, "o", mfc="white", mec="black", zorder=5, label="other candidate")
    if best.any():
        label = solution.candidates[0].kind if solution.status == "optimal" else "best candidate"
        ax.plot(*spots[best].T, "*", ms=16, mfc="gold", mec="black", zorder=6, label=label)
        for candidate, spot in zip(solution._optima, spots[best], strict=True):
            _draw_gradients(ax, problem, candidate.active, spot)
    goal = "Maximise" if problem.maximize else "Minimise"
    ax.set_title(f"{goal} {TYPESET.formula(problem.sense * problem.objective)}", fontsize="x-large")
    ax.set_xlabel(TYPESET.formula(problem.variables[0]), fontsize="large")
    ax.set_ylabel(TYPESET.formula(problem.variables[1]), fontsize="large")
    entries = dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
    ax.legend(entries.values(), entries, loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)
    return ax


def _on_grid(function: sp.Expr, problem: Problem, grid: Any) -> Any:
    with np.errstate(all="ignore"):
        return np.ma.masked_invalid(vectorised(problem.variables, function)(*grid) + 0 * grid[0])


def _window(problem: Problem, spots: Any) -> Any:
    """Return limits around the origin, the candidates and the corners of affine constraints."""
    points = [np.zeros(2), *spots]
    lines = [f for f, _ in problem.conditions if is_affine(f)]
    for index, line in enumerate(lines):
        for other in (*lines[:index], *problem.variables):
            for corner in sp.solve([line, other], problem.variables, dict=True):
                if len(corner) == 2 and all(value(f, corner) <= 0 for f in lines):
                    points.append(np.array([float(corner[x]) for x in problem.variables]))
    low, high = np.min(points, axis=0), np.max(points, axis=0)
    spans = high - low
    if spans.min() == 0 or spans.max() < 8 * spans.min():  # both axes can have one scale
        spans = np.maximum(spans, 0.7 * spans.max() or 4)
    curved = len(lines) < len(problem.conditions) or len(points) < 3
    return ((low + high) / 2)[:, None] + np.outer(spans, [-1, 1]) * (1.1 if curved else 0.75)


def _draw_constraints(ax: "Axes", problem: Problem, grid: Any) -> None:
    levels = [_on_grid(f, problem, grid).filled(1) for f, r in problem.conditions if "<" in r]
    if levels and (worst := np.max(levels, axis=0)).min() < 0:
        ax.contourf(*grid, worst, [worst.min(), 0], colors=_FEASIBLE)
        on_curve = any(c.relation == "==" for c in problem.constraints)
        ax.fill([], [], color=_FEASIBLE, label="inequalities hold" if on_curve else "feasible set")
    for index, (function, relation) in enumerate(problem.constraints):
        colour, heights = _COLOURS[index % len(_COLOURS)], _on_grid(function, problem, grid)
        if heights.count() and heights.min() < 0 < heights.max():
            ax.contour(*grid, heights, [0], colors=colour, linewidths=2.2)
        label = f"{TYPESET.formula(function)} {'=' if relation == '==' else '≤'} 0"
        ax.plot([], [], color=colour, lw=2.2, label=label)


def _draw_objective(ax: "Axes", solution: Solution, grid: Any) -> None:
    problem = solution._problem
    heights = _on_grid(problem.sense * problem.objective, problem, grid)
    if not heights.count() or heights.min() == heights.max():
        return
    # Quantiles spread the lines evenly, however steep the function is.
    quantiles = np.quantile(heights.compressed(), np.linspace(0.04, 0.96, 9))
    digits = 2 + int(np.log10(max(1, abs(quantiles).max() / (np.ptp(quantiles) or 1))))
    levels = np.unique([float(f"{q:.{digits}g}") for q in quantiles])
    level = float(value(solution.value)) if solution.point else np.nan
    if marked := heights.min() < level < heights.max():
        levels = np.delete(levels, abs(levels - level).argmin())  # the marked line replaces it
    lines = ax.contour(*grid, heights, levels, colors="0.55", linewidths=0.7, linestyles="solid")
    ax.clabel(lines, fmt="%g", fontsize="small")
    if marked:
        ax.contour(*grid, heights, [level], colors=_OBJECTIVE, linewidths=1.6, linestyles="--")
        ax.plot([], [], "--", color=_OBJECTIVE, label=f"$f$ = {level:.4g}")


def _draw_gradients(ax: "Axes", problem: Problem, active: tuple[int, ...], spot: Any) -> None:
    """Draw the directions of ∇c and of the improvement of f, which lies among them."""
    point = dict(zip(problem.variables, map(sp.Float, spot), strict=True))
    spans = np.diff([ax.get_xlim(), ax.get_ylim()]).ravel() / [1, ax.get_box_aspect()]
    name = r"$\nabla f$" if problem.maximize else r"$-\nabla f$"
    arrows = [(-problem.objective, _OBJECTIVE, 0.16, f"direction of {name}")]
    for i in active:
        colour = _COLOURS[i % len(_COLOURS)]
        arrows.append((problem.constraints[i].function, colour, 0.1, "constraint gradient"))
    for function, colour, length, label in arrows:
        # Per unit on the page, so that it meets its contour squarely on unequal axes too.
        slope = np.array(problem.slopes(function, point)) * spans
        if np.linalg.norm(slope) > 1e-9:
            tip = spot + length * spans * slope / np.linalg.norm(slope)
            style = {"arrowstyle": "-|>", "color": colour, "lw": 2.2, "mutation_scale": 18}
            ax.annotate("", tip, spot, arrowprops=style | {"shrinkA": 0}, annotation_clip=False)
            key = _OBJECTIVE if colour == _OBJECTIVE else "0.3"
            ax.plot([], [], ls="", marker=r"$\rightarrow$", ms=16, color=key, label=label)
