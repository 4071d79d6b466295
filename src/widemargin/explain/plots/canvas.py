"""What the plots share. Nothing here imports matplotlib until a plot is drawn."""

from typing import Any

from widemargin.formats.terminal import printable

NEEDS_MATPLOTLIB = "Plots need matplotlib, which comes with widemargin's extra 'plot'"


def axes(ax: Any, size: tuple[float, float] = (6.4, 4.8)) -> Any:
    """`ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(f"{NEEDS_MATPLOTLIB}: pip install 'widemargin[plot]'") from error
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def literal(text: Any, longest: int = 36) -> str:
    """Return users' text in a form that matplotlib neither reads as a formula nor leaves out.

    Long text is cut short, or it would crowd the plot out of its figure.
    """
    whole = printable(" ".join(str(text).expandtabs(1).splitlines()))
    short = whole if len(whole) <= longest else f"{whole[: longest - 1]}…"
    escaped = short.replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def legend_below(ax: Any, handles: list[Any], columns: int) -> None:
    """Under the axis label, where it can hide no data."""
    from matplotlib.transforms import offset_copy

    below = offset_copy(ax.transAxes, ax.figure, y=-34, units="points")
    ax.legend(
        handles=handles,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=min(columns, 90 // max(len(handle.get_label()) for handle in handles)),
        frameon=False,
        fontsize="small",
        columnspacing=1.4,
        handletextpad=0.5,
    )
