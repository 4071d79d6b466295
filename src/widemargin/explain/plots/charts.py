"""Plots of a trace and of a search. Each takes and returns matplotlib's `ax`."""

import math
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from widemargin.estimators.kernel.classifiers import NuSVC
from widemargin.estimators.wrappers import unwrap
from widemargin.explain.plots.canvas import axes, legend_below, literal
from widemargin.explain.plots.colours import BLUE, GREEN, GREY, INK, PALE, RED
from widemargin.explain.solver.steps import BlockRound, Step
from widemargin.explain.solver.tracing import Trace
from widemargin.formats.terminal import rounded_text
from widemargin.runtime.arrays import Floats
from widemargin.solvers.certificate import is_solved
from widemargin.solvers.textbook.step import dual_gain


def plot_progress(trace: Trace, ax: Any = None, *, pair: tuple[Any, Any] | None = None) -> Any:
    """Draw the primal and the dual closing in on each other, and the KKT violation falling.

    The fast solver does not know its primal between rounds, so only the last is drawn.

    Parameters
    ----------
    trace : the result of `trace`
    ax : matplotlib Axes, optional
        Where to draw. The axes that were drawn on are returned.
    pair : two labels, optional
        With several classes, whose binary problem to draw. The default is the first.
    """
    if not isinstance(trace, Trace):
        raise TypeError(f"Expected the result of explain.trace, but got {type(trace).__name__}.")
    pairs = [run.pair for run in trace._runs]
    wanted = [n for n, known in enumerate(pairs) if pair is None or set(known or ()) == set(pair)]
    if not wanted:
        raise ValueError(
            f"pair must be two of the model's classes, such as {pairs[0]}. Got {pair}."
        )
    machine, entries = unwrap(trace.model).estimator, trace._runs[wanted[0]].entries
    if not entries:
        raise ValueError("The solver started at the optimum, so there is no progress to draw.")
    certificate = (machine.certificate_.pairs or [machine.certificate_])[wanted[0]]
    time, dual, violation = np.array([(e.number, e.dual, e.violation) for e in entries]).T
    ax, style = axes(ax, (6.8, 4.4)), {"lw": 1.8, "marker": "o" if len(time) < 30 else "", "ms": 4}

    handles = ax.plot(time, dual, color=BLUE, label="dual", **style)
    has_bound = math.isfinite(certificate.primal)
    if isinstance(entries[0], Step) and has_bound:
        primal = np.array([entry.primal for entry in entries])
        handles += ax.plot(time, primal, color=RED, label="primal", **{**style, "lw": 1.2})
        _bend_axis(ax, 2 * dual[-1], primal[np.isfinite(primal)].max(initial=0))
        ax.set_ylim(bottom=0)
    elif isinstance(entries[0], BlockRound):
        # A round measures the violation that the one before it left.
        time, violation = np.append(0, time), np.append(violation, certificate.kkt_violation)
        if has_bound and not isinstance(machine, NuSVC):  # Its certificate is rescaled.
            handles.append(ax.axhline(certificate.primal, color=RED, lw=1.2, label="final primal"))
    ax.set(xlabel="step" if isinstance(entries[0], Step) else "round", ylabel="objective")
    ax.xaxis.get_major_locator().set_params(integer=True)

    right = ax.twinx()
    # Zero has no place on a logarithmic axis, so it is drawn on the lower edge.
    floor = violation[violation > 0].min(initial=machine.tol) / 10
    shown = np.maximum(violation, floor)
    style = {**style, "lw": 0.8, "alpha": 0.6}
    handles += right.semilogy(time, shown, color=GREEN, label="KKT violation", **style)
    handles.append(right.axhline(machine.tol, color=GREEN, lw=1, ls=":", label="tol"))
    right.set_ylim(bottom=floor)
    right.set_ylabel("KKT violation", color=GREEN)
    right.tick_params(axis="y", which="both", colors=GREEN)
    right.set_zorder(ax.get_zorder() - 1)
    ax.patch.set_visible(False)
    if len(pairs) > 1:
        ax.set_title(" against ".join(map(literal, pairs[wanted[0]] or ())))
    legend_below(ax, handles, 4)
    return ax


def _bend_axis(ax: Any, knee: float, peak: float) -> None:
    """Make the upper half logarithmic, if the first primals would flatten everything else."""
    if not 0 < 2 * knee < peak:
        return
    ticks = [tick for tick in ax.yaxis.get_major_locator().tick_values(0, knee) if tick <= knee]
    ax.set_yscale("symlog", linthresh=knee, linscale=math.log10(peak / knee))
    above = [*np.geomspace(knee, peak, 4)[1:]]
    ticks = [*ticks[::2], *(float(f"{tick:.2g}") for tick in above)]
    ax.set_yticks(ticks, map(rounded_text, ticks))
    ax.minorticks_off()
    ax.axhline(knee, color=GREY, lw=0.8, ls=":")
    place = ax.get_yaxis_transform()
    ax.text(0.99, knee, "log scale above", transform=place, ha="right", va="bottom", color=GREY)


def plot_step(step: Step, ax: Any = None) -> Any:
    """Draw one step: the box with its constraint line, and above it the parabola along that line.

    Parameters
    ----------
    step : one of `trace(...).steps`, from a textbook solver
    ax : matplotlib Axes, optional
        Where to draw. The axes that were drawn on are returned.
    """
    if not isinstance(step, Step):
        hint = " Trace SVC(solver='platt') for single steps." * isinstance(step, BlockRound)
        raise TypeError(f"Expected a step of a trace, but got {type(step).__name__}.{hint}")
    ax = axes(ax, (5.6, 6.4))
    old, new, top = step.old_alpha_j, step.alpha_j, step.unclipped
    (left, right), (bottom, ceiling) = step_window(step)
    close = close_up(step)

    def partner(alpha_j: Any) -> Floats:
        return np.asarray(step.old_alpha_i - step.y_i * step.y_j * (alpha_j - old))

    def gain(alpha_j: Any) -> Floats:
        return np.asarray(
            dual_gain(step.y_j * (step.error_i - step.error_j), step.eta, alpha_j - old)
        )

    # The box takes the lower part of `ax`, and the parabola the upper.
    ax.set(xlim=(left, right), ylim=(bottom, ceiling + 0.7 * (ceiling - bottom)))
    upper = ax.inset_axes((0, 1 / 1.7, 1, 0.7 / 1.7), xlim=close or (left, right), zorder=6)
    upper.tick_params(labelbottom=False, bottom=False)
    ax.set_yticks([t for t in ax.get_yticks() if 0 <= t < ceiling - 0.04 * (ceiling - bottom)])
    width, height = min(step.C_j, 2 * right), min(step.C_i, 2 * ceiling)
    ax.fill([0, width, width, 0], [0, 0, height, height], fc=PALE, ec=GREY, zorder=0)

    for panel, curve in (ax, partner), (upper, gain):
        start, stop = panel.get_xlim()
        along = np.linspace(start, stop, 200)
        feasible = np.linspace(max(step.low, start), min(step.high, stop), 100)
        panel.plot(along, curve(along), color=GREY, lw=1, ls="--")
        handles = panel.plot(feasible, curve(feasible), color=BLUE, lw=3, label="feasible")
        handles += panel.plot(old, curve(old), "o", mfc="white", mec=INK, ms=8, label="before")
        handles += panel.plot(new, curve(new), "o", color=RED, ms=8, label="after")
        if top != new and left <= top <= right:
            handles += panel.plot(top, curve(top), "x", color=INK, ms=8, mew=1.5, label="unclipped")
        for end in filter(math.isfinite, (step.low, step.high)):
            panel.axvline(end, color=GREY, lw=0.8, ls=":")
    arrow = {"arrowstyle": "-|>", "color": INK, "shrinkA": 6, "shrinkB": 6}
    if close:
        ax.plot([left, new, right], [ceiling, step.alpha_i, ceiling], color=GREY, lw=0.6)
    else:
        ax.annotate("", (new, step.alpha_i), (old, step.old_alpha_i), arrowprops=arrow)
    peak = max(step.gain, float(gain(top)) if left <= top <= right else 0.0)
    upper.set(ylim=(-0.6 * peak, 1.3 * peak), ylabel="gain in the dual")
    upper.yaxis.set_major_formatter("{x:.3g}")  # An offset's text would cover the label of L.
    upper.axhline(0, color=GREY, lw=0.6)
    labels = upper.secondary_xaxis("top")
    marks = {
        step.low: f"L = {rounded_text(step.low, 3)}",
        step.high: f"H = {rounded_text(step.high, 3)}",
    }
    if close:
        zoom = f"magnified {(right - left) / (close[1] - close[0]):,.0f} times"
        marks = {sum(close) / 2: ",  ".join([*marks.values(), zoom])}
    elif step.high - step.low < 0.22 * (right - left):
        marks = {(step.low + step.high) / 2: ",  ".join(marks.values())}
    marks = {place: text for place, text in marks.items() if left <= place <= right}
    labels.set_ticks(list(marks), list(marks.values()))
    labels.tick_params(length=0)
    ax.set_xlabel(rf"$\alpha_j$ (row {step.j})")
    ax.set_ylabel(rf"$\alpha_i$ (row {step.i})", y=0.3)
    ax.set_title(f"Step {step.number}:  η = {rounded_text(step.eta, 3)}", pad=22)
    legend_below(ax, handles, 4)
    return ax


def step_window(step: Step) -> tuple[tuple[float, float], tuple[float, float]]:
    """The ranges of αⱼ and αᵢ that show a step: all of the box, unless that would dwarf it."""
    reach = max(step.old_alpha_i, step.old_alpha_j, step.alpha_i, step.alpha_j)
    width, height = (limit if limit <= 8 * reach else 2 * reach for limit in (step.C_j, step.C_i))
    top = step.unclipped if -1.5 * width < step.unclipped < 2.5 * width else 0.0
    left, right = min(0.0, top), max(width, top)
    pad = 0.12 * (right - left)
    return (left - pad, right + pad), (-0.12 * height, 1.12 * height)


def close_up(step: Step) -> tuple[float, float] | None:
    """A narrower range of αⱼ for the parabola, if the step is too short to see beside its box."""
    left, right = step_window(step)[0]
    goal = step.unclipped if left <= step.unclipped <= right else step.alpha_j
    reach = max(abs(goal - step.old_alpha_j), 1e-12 * (right - left))
    return (goal - 2 * reach, goal + 2 * reach) if reach < 0.05 * (right - left) else None


def plot_scores(search: Any, ax: Any = None) -> Any:
    """Draw a search's mean scores as a heat map, with its best cell outlined.

    The axes are C and gamma, or C and epsilon if gamma was not searched. Any other parameter is
    held at its best value. A cell whose fits were cut short is hatched, one that was dropped is
    grey, and one that was not tried is blank.

    Parameters
    ----------
    search : a fitted `SVCCV`, `SVRCV` or `GridSearchCV`, or a Pipeline that ends in one
    ax : matplotlib Axes, optional
        Where to draw. The axes that were drawn on are returned.
    """
    found = search_in(search)
    if found is None:
        raise TypeError(
            f"Expected a fitted search with one score, but got {type(search).__name__}."
        )
    results = found.cv_results_
    cells = pd.DataFrame(
        [{k.split("__")[-1]: _label(v) for k, v in p.items()} for p in results["params"]]
    )
    scores = np.asarray(results["mean_test_score"], float)
    best = getattr(found, "best_index_", int(np.nanargmax(scores)))
    order = {"C": 0, "nu": 1, "gamma": 2, "epsilon": 3}
    names = sorted(cells, key=lambda name: (cells[name].nunique() < 2, order.get(name, 4)))
    cells = cells.fillna("–")
    if "dropped" in results and "kernel" in names:  # Each kernel has its own values of gamma.
        names = [*(name for name in names if name != "kernel"), "kernel"]
    held = cells.loc[best, names[2:]]
    shown = np.flatnonzero((cells[names[2:]] == held).all(axis=1))
    across, columns = _positions(cells[names[0]].iloc[shown])
    up, rows = _positions(cells[names[1]].iloc[shown]) if len(names) > 1 else (0 * across, [""])
    grid = np.full((len(rows), len(columns)), np.nan)
    grid[up, across] = scores[shown]

    ax = axes(ax, (7.0, min(5.2, 1.8 + 0.5 * len(rows))))
    # The lowest scores share one colour, which leaves more colours to tell good cells apart.
    finite = grid[np.isfinite(grid)]
    floor = np.quantile(finite, 0.35) if len(np.unique(finite)) > 8 else finite.min()
    image = ax.imshow(grid, origin="lower", aspect="auto", cmap="viridis", vmin=floor)
    extend = "min" if floor > finite.min() else "neither"
    ax.figure.colorbar(image, ax=ax, label="mean score", extend=extend)
    is_cut = ~np.array([*map(is_solved, results.get("status", ["optimal"] * len(scores)))])
    is_dropped = np.asarray(results.get("dropped", np.zeros(len(scores), bool)))
    for cell, x, y in zip(shown, across, up, strict=True):
        square = x + np.array([-0.5, 0.5, 0.5, -0.5]), y + np.array([-0.5, -0.5, 0.5, 0.5])
        if is_dropped[cell]:
            ax.fill(*square, fc="0.85", ec="white", lw=1)
        if is_cut[cell]:
            ax.fill(*square, fill=False, hatch="///", ec=GREY, lw=0)
        if cell == best:
            ax.fill(*square, fill=False, ec=RED, lw=2.5, zorder=3, clip_on=False)
        if max(grid.shape) <= 12 and math.isfinite(scores[cell]):
            colour = "black" if image.norm(scores[cell]) > 0.55 else "white"
            text = (
                f"{scores[cell]:.3f}" if abs(scores[cell]) < 10 else rounded_text(scores[cell], 3)
            )
            size = 9 if len(columns) < 9 else 7
            ax.text(x, y, text, ha="center", va="center", color=colour, size=size)
    ax.set_xticks(range(len(columns)), columns, rotation=45 if len(columns) > 8 else 0)
    ax.set_yticks(range(len(rows)), rows)
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]) if len(names) > 1 else "")
    where = ", ".join(f"{literal(name)} = {_tick(cells.loc[best, name])}" for name in names)
    note = "\nhatched cells were cut short" * bool(is_cut[shown].any())
    note += "\ngrey cells fell behind, and were dropped" * bool(is_dropped[shown].any())
    ax.set_title(f"Best score {rounded_text(scores[best])} at {where}{note}", size="medium")
    return ax


def search_in(model: Any) -> Any:
    """The outermost fitted search in `model` that has a single score, or None."""
    unwrapped = unwrap(model)
    parts = *unwrapped.wrappers, unwrapped.estimator
    scored = (m for m in parts if "mean_test_score" in getattr(m, "cv_results_", ()))
    return next((m for m in scored if "cv_results_" in vars(m)), None)


def _label(value: Any) -> float | str:
    return float(value) if isinstance(value, Real) else str(value)


def _tick(value: float | str) -> str:
    return literal(value) if isinstance(value, str) else f"{float(f'{value:.3g}'):g}"


def _positions(values: Any) -> tuple[Any, list[str]]:
    """Each value's place on an axis, and the axis's labels: numbers in order, then words."""
    ticks = sorted(set(values), key=lambda value: (isinstance(value, str), value))
    return np.array([ticks.index(value) for value in values]), [_tick(tick) for tick in ticks]
