"""min-max and max-min of one function over a box."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from widemargin.lagrange.arithmetic import Point, value, vectorised
from widemargin.lagrange.limits import attempt, report
from widemargin.lagrange.notation import PLAIN
from widemargin.lagrange.problem import Box, Condition, Problem
from widemargin.lagrange.proving.verdict import decide
from widemargin.lagrange.reading.inputs import read_number, read_problem
from widemargin.lagrange.results import Minimax
from widemargin.lagrange.solving.algebra import find_point
from widemargin.lagrange.solving.search import recognise

MAX_SIDE_VARIABLES = 2

Ranges = dict[str, tuple[str, str]]


def solve_minimax(text: str, minimize: Ranges, maximize: Ranges) -> Minimax:
    problem = read_problem(text, [])
    f, low_box, high_box = problem.objective, _read_box(minimize), _read_box(maximize)
    if both := low_box.keys() & high_box.keys():
        raise ValueError(f"{both.pop()} cannot be both minimised and maximised over")
    if missing := [x for x in problem.variables if x not in low_box | high_box]:
        raise ValueError(f"give a range for {', '.join(map(str, missing))}")
    for condition in problem.domain:
        if point := attempt(0.2, find_point, [*_sides(low_box | high_box), condition.negated()]):
            raise ValueError(f"{text} is undefined in the box, at {PLAIN.point(point)}")

    upper, x = _search(f, low_box, high_box)
    lower, y = _search(-f, high_box, low_box)
    lower = -lower
    numeric = Minimax(sp.Float(upper, 7), sp.Float(lower, 7), None, exact=False)
    report(replace(numeric, _cut_short=True))
    if np.isclose(upper, lower, rtol=1e-6, atol=1e-6):
        # min over x of f(x, y*) ≤ max-min ≤ min-max ≤ max over y of f(x*, y)
        floor = attempt(0.3, _proved_minimum, f.xreplace(y), low_box)
        ceiling = attempt(0.4, _proved_minimum, -f.xreplace(x), high_box)
        if floor is not None and ceiling is not None and value(floor + ceiling) == 0:
            return Minimax(floor, floor, {s.name: v for s, v in (x | y).items()}, exact=True)
    top = attempt(0.3, _by_shift, -f, low_box, high_box)
    bottom = attempt(0.4, _by_shift, f, high_box, low_box)
    if top is not None and bottom is not None:
        return Minimax(-top, bottom, None, exact=True)
    return numeric


def _read_box(ranges: Ranges) -> Box:
    if not 0 < len(ranges) <= MAX_SIDE_VARIABLES:
        raise ValueError(f"each side needs 1 to {MAX_SIDE_VARIABLES} variables, with ranges")
    box = {sp.Symbol(x): (read_number(low), read_number(high)) for x, (low, high) in ranges.items()}
    for x, (low, high) in box.items():
        if low > high:
            raise ValueError(f"the range of {x} is empty: {low} > {high}")
    return box


def _sides(box: Box) -> tuple[Condition, ...]:
    return tuple(Condition(c, "<=") for x, (low, high) in box.items() for c in (low - x, x - high))


def _proved_minimum(function: sp.Expr, box: Box) -> sp.Expr | None:
    """Return the minimum over a box, if it is proved and exact."""
    if function.is_number:
        return function
    verdict = decide(Problem(function, _sides(box), (), tuple(box)))
    exact = verdict.status == "optimal" and not sp.sympify(verdict.value).has(sp.Float)
    return verdict.value if exact else None


def _by_shift(function: sp.Expr, first: Box, second: Box) -> sp.Expr | None:
    """Return the minimum over `second`, if `first` only shifts a period that fits the range."""
    if len(second) != 1:
        return None
    ((y, (low, high)),) = second.items()
    period = sp.periodicity(function, y)
    if not period or not period.is_number or period > high - low:
        return None
    if sp.simplify(function.subs(y, y + period) - function) != 0:
        return None
    if not all(sp.simplify(function.diff(x) / function.diff(y)).is_number for x in first):
        return None
    return _proved_minimum(function.xreplace({x: ends[0] for x, ends in first.items()}), second)


def _search(function: sp.Expr, outer: Box, inner: Box) -> tuple[float, Point]:
    """Return min over `outer` of max over `inner` on grids, and a simple point near the best."""
    f = vectorised([*outer, *inner], function)

    def worst_case(x: Any) -> Any:
        fixed = np.moveaxis(x[..., None, None, :], -1, 0)
        return -_grid_minimum(lambda y: -f(*fixed, *np.moveaxis(y, -1, 0)), inner, x.shape[:-1])[0]

    with np.errstate(all="ignore"):
        height, best = _grid_minimum(worst_case, outer, ())
    if not np.isfinite(height):
        raise ValueError(f"{function} is not finite throughout the box")
    point = {}
    for (x, (low, high)), number in zip(outer.items(), best, strict=True):
        guess = recognise(number if abs(number) > 1e-6 else 0, digits=6, denominator=200)
        point[x] = min(max(sp.Rational(guess) if guess.is_Float else guess, low), high)
    return float(height), point


def _grid_minimum(function: Callable[[Any], Any], box: Box, batch: Any) -> tuple[Any, Any]:
    """Return the least value and its place for a batch of functions, on ever finer grids."""
    low, high = np.array(list(box.values()), dtype=float).T
    cells = 16 if len(box) == 1 else 2
    radius = (high - low) / cells / 2
    centres = low + radius * np.array(list(product(range(1, 2 * cells, 2), repeat=len(box))))
    offsets = np.array(list(product(np.linspace(-1, 1, 9), repeat=len(box))))
    for _ in range(15):
        grid = np.clip(centres[..., None, :] + radius * offsets, low, high)
        grid = np.broadcast_to(grid, batch + grid.shape[-3:])
        heights = np.broadcast_to(function(grid), grid.shape[:-1])
        centres = np.take_along_axis(grid, heights.argmin(-1)[..., None, None], -2)[..., 0, :]
        radius = radius / 4
    heights = heights.min(-1)
    best = np.take_along_axis(centres, heights.argmin(-1)[..., None, None], -2)[..., 0, :]
    return heights.min(-1), best
