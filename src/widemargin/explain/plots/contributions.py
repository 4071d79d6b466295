"""Plots of contributions: a waterfall for one row, and the columns' importance for many."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from widemargin.explain.plots.canvas import axes, literal
from widemargin.explain.plots.colours import BLUE, GREY, INK, ORANGE, class_colour
from widemargin.explain.predictions.contributions import Contributions
from widemargin.explain.predictions.outputs import Outputs
from widemargin.formats.terminal import rounded_text
from widemargin.runtime.arrays import Floats, Indices


def plot_contributions(
    result: Contributions,
    row: int | None = None,
    ax: Any = None,
    *,
    pair: tuple[Any, Any] | None = None,
    top: int = 10,
) -> Any:
    """Draw one row as a waterfall from the base value to its own, or many as columns' importance.

    Parameters
    ----------
    result : the result of `contributions`
    row : int, optional
        The position of the row to draw. Without it, a result of several rows is summarised.
    ax : matplotlib Axes, optional
        Where to draw. The axes that were drawn on are returned.
    pair : two labels, optional
        Draw the first class against the second. With more than two classes the default is, for one
        row, its winner against the runner-up, and for a summary, the mean over all functions.
    top : int, default=10
        How many columns to name. A waterfall sums the others in one bar.
    """
    if not isinstance(result, Contributions):
        kind = type(result).__name__
        raise TypeError(f"Expected the result of explain.contributions, but got {kind}.")
    (n_rows, n_columns), outputs = result.values.shape[:2], result._outputs
    if row is not None and not (isinstance(row, Integral) and -n_rows <= row < n_rows):
        raise ValueError(f"row must be a position from 0 to {n_rows - 1}. Got {row!r}.")
    if not isinstance(top, Integral) or top < 1:
        raise ValueError(f"top must be an integer of at least 1. Got {top!r}.")
    if pair is not None and not len(pair) == len(set(pair)) == 2:
        raise ValueError(f"pair must be two different classes. Got {pair!r}.")
    values = result.values.reshape(n_rows, n_columns, -1)
    base = np.ravel(result.base_values[0])
    row = 0 if n_rows == 1 else row
    contest = None if pair is None else outputs.positions(pair)
    if contest is None and row is not None and len(base) > 1:
        contest = outputs.ranking((base + values[row].sum(axis=0))[None])[0, :2]

    sides = outputs.sides[0]
    if contest is not None:
        weights = outputs.contest(*contest)[:, None]
        values, base = values @ weights, base @ weights
        sides = outputs.classes[contest[0]], outputs.classes[contest[1]]
    colours = [class_colour(outputs.classes.index(s)) for s in sides if s in outputs.classes]
    quantity = quantity_name(outputs, sides) if len(base) == 1 else "decision value"
    ax = axes(ax, (6.8, 1.6 + 0.34 * min(top + 1, n_columns)))
    if row is None:
        draw_summary(ax, result._players, values, top, quantity)
    else:
        colours = colours if len(colours) == 2 else [BLUE, ORANGE]
        _draw_waterfall(ax, result._players, row, values[row, :, 0], base[0], top, colours)
        ax.set_xlabel(quantity)
    return ax


def quantity_name(outputs: Outputs, sides: tuple[Any, Any]) -> str:
    if outputs.regresses:
        return "prediction"
    return f"decision value\n{literal(sides[1], 20)} ←  → {literal(sides[0], 20)}"


def cell_text(cell: Any) -> str:
    """Return a table's cell as a reader would write it."""
    if pd.isna(cell) or cell == "":
        return "(empty)"
    if isinstance(cell, pd.Timestamp):
        return str(cell).removesuffix(" 00:00:00")
    return f"{cell:.7g}" if isinstance(cell, Real) and not isinstance(cell, bool) else str(cell)


def _largest(sizes: Floats, top: int) -> Indices:
    return np.argsort(-sizes, kind="stable")[:top]


def _name_bars(ax: Any, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)


def _draw_waterfall(
    ax: Any, players: Any, row: int, values: Floats, base: float, top: int, colours: list[str]
) -> None:
    shown = _largest(np.abs(values), top + (len(values) == top + 1))
    cells = players.row(row)
    names = [f"{literal(players.name(p), 26)} = {literal(cell_text(cells[p]), 18)}" for p in shown]
    steps = values[shown]
    if len(values) > len(shown):
        names.append(f"{len(values) - len(shown):,} other columns")
        steps = np.append(steps, values.sum() - steps.sum())
    ends = base + np.cumsum(steps[::-1])[::-1]  # From the bottom, so the largest bar arrives last.
    places, starts = np.arange(len(steps)), ends - steps
    fills = np.where(steps >= 0, *colours)
    for bar in ax.barh(places, steps, 0.7, starts, color=fills):
        bar.sticky_edges.x.clear()
    ax.vlines(ends[1:], places[1:] - 0.35, places[1:] - 0.65, color=GREY, lw=0.8)
    for place, step, right in zip(places, steps, np.maximum(starts, ends), strict=True):
        text = f"{step:+,.0f}" if 100 <= abs(step) < 1e9 else f"{step:+.3g}"
        style = {"textcoords": "offset points", "va": "center", "size": "small"}
        ax.annotate(text.replace("-", "−", int(step < 0)), (right, place), (4, 0), **style)
    ax.axvline(base, color=GREY, lw=0.8, ls="--", zorder=0)
    ax.plot([ends[0]] * 2, [-0.6, 0.35], color=INK, lw=1.5)
    ax.margins(x=0.14)
    _name_bars(ax, names)
    title = f"From {rounded_text(base)} for the background to {rounded_text(ends[0])} for this row"
    ax.set_title(title.replace(" -", " −"), size="medium")


def draw_summary(ax: Any, players: Any, values: Floats, top: int, quantity: str) -> None:
    """Draw each column's mean |value| as a bar, and for one function each row's value as a dot."""
    sizes = np.abs(values).mean(axis=(0, 2))
    shown = _largest(sizes, top)
    has_dots = values.shape[2] == 1
    bars = ax.barh(range(len(shown)), sizes[shown], 0.74, color="#d5dbe1" if has_dots else BLUE)
    _name_bars(ax, [literal(players.name(player), 30) for player in shown])
    if not has_dots:
        ax.bar_label(bars, fmt=lambda size: rounded_text(size, 3), padding=3, size="small")
        ax.margins(x=0.1)
        ax.set_xlabel(f"mean size of the contribution to a {quantity}")
        return
    random = np.random.default_rng(0)
    rows = random.permutation(len(values))[:1000]
    for place, player in enumerate(shown):
        cells = players.column(player).iloc[rows]
        # Colour goes by rank, so that one outlier does not give all other rows the same.
        is_ordered = cells.dtype.kind in "biufM" and cells.nunique() > 1
        ranks = cells.rank(method="dense") if is_ordered else pd.Series(np.nan, cells.index)
        shades = (ranks - 1) / (ranks.max() - 1)
        heights = place + random.uniform(-0.27, 0.27, len(rows))
        x, known = values[rows, player, 0], shades.notna().to_numpy()
        style = {"s": 11, "lw": 0, "zorder": 3}
        ax.scatter(x[~known], heights[~known], color=GREY, **style)
        ax.scatter(x[known], heights[known], c=shades[known], vmin=0, vmax=1, **style)
    ax.use_sticky_edges = False
    ax.axvline(0, color=INK, lw=0.8)
    ax.set_xlabel(f"contribution to the {quantity}\nbars: mean size; dots: rows")
    if any(len(dots.get_offsets()) for dots in ax.collections[1::2]):
        key = ax.figure.colorbar(ax.collections[-1], ax=ax, aspect=30)
        key.set_ticks([0, 1], labels=["low", "high"])
        key.set_label("the column's value", labelpad=-14)
