"""The axes of a search, and the cells at their crossings."""

import math
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from widemargin.estimators import parameters as rules

#: An exponent for each adaptive axis.
Point = tuple[int, ...]


class Cell(NamedTuple):
    """One choice of parameters. Those that are not searched are None."""

    C: float
    epsilon: float | None = None
    gamma: float | None = None
    kernel: str | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}

    @property
    def complexity(self) -> tuple[bool, float, float, float]:
        """Orders cells from the most regularised and the smoothest."""
        return self.gamma is not None, self.C, self.gamma or 0.0, -(self.epsilon or 0.0)


class Adaptive(NamedTuple):
    """An axis whose values are `unit` times a power of 2, which the search chooses."""

    unit: float
    #: The exponents to try first, and the least and the most that may follow.
    start: tuple[int, ...]
    bounds: tuple[int, int]


Axis = list[float] | Adaptive


class Default(int):
    """An axis's default. It reads as a count, but unlike a count that is given it is adaptive."""

    def __call__(self, unit: float, start: tuple[int, ...], bounds: tuple[int, int]) -> Adaptive:
        """scikit-learn takes a default of a type of one's own only if it is callable."""
        return Adaptive(unit, start, bounds)


def axis_rule(each: rules.Rule) -> rules.Rule:
    def accepts(values: Any) -> bool:
        return is_list(values) and all(map(each.accepts, values))

    return rules.integer_from(1) | rules.Rule(f"a list, each {each.wanted}", accepts)


def is_list(values: Any) -> bool:
    is_vector = isinstance(values, np.ndarray) and values.ndim == 1
    return (is_vector or isinstance(values, list | tuple | range)) and len(values) > 0


def axis(
    wanted: Any,
    unit: float,
    span: tuple[float, float],
    start: tuple[int, ...],
    bounds: tuple[int, int],
) -> Axis:
    """The values as given or, for a count, that many over a span of units in equal ratios."""
    if isinstance(wanted, Default):
        return wanted(unit, start, bounds)
    if not isinstance(wanted, Integral):
        return [float(value) for value in wanted]
    ends = math.log2(span[0] * unit), math.log2(span[1] * unit)
    exponents = np.linspace(*ends, int(wanted)) if wanted != 1 else np.array([sum(ends) / 2])
    return [float(value) for value in 2.0**exponents]


class Grid(NamedTuple):
    """The axes of one kernel, which is None unless several are searched."""

    axes: dict[str, Axis]
    kernel: str | None

    @property
    def adaptive(self) -> dict[str, Adaptive]:
        return {name: axis for name, axis in self.axes.items() if isinstance(axis, Adaptive)}

    def cells_at(self, point: Point) -> list[Cell]:
        """Every combination of the given values, with these of the adaptive axes."""
        chosen = zip(self.adaptive.items(), point, strict=True)
        values = self.axes | {
            name: [axis.unit * 2.0**exponent] for (name, axis), exponent in chosen
        }
        rows: Any = product(values["C"], *(values.get(n, [None]) for n in ("epsilon", "gamma")))
        return [Cell(*row)._replace(kernel=self.kernel) for row in rows]

    def place_of(self, cell: Cell) -> list[float]:
        """Sorts cells as `GridSearchCV` would."""
        values = ((self.axes[name], getattr(cell, name)) for name in sorted(self.axes))
        return [axis.index(value) if isinstance(axis, list) else value for axis, value in values]

    def edges_at(self, cell: Cell) -> list[str]:
        """Say which of a cell's values are the last that their axes allow."""
        edges = []
        for name, axis in self.axes.items():
            ends = axis if isinstance(axis, list) else [axis.unit * 2.0**e for e in axis.bounds]
            value, least, most = getattr(cell, name), min(ends), max(ends)
            if value and least < most and value in (least, most):
                side = "largest" if value == most else "smallest"
                edges.append(f"{name}={value:.4g} is the {side}")
        return edges
