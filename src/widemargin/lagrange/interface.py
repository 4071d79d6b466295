"""The public functions: they turn their arguments into text and run under the time limit."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, TypeAlias

import sympy as sp

from widemargin.lagrange.analysis import analyse
from widemargin.lagrange.checking import check
from widemargin.lagrange.limits import run_limited
from widemargin.lagrange.reading.inputs import as_named_texts, as_names, as_text, as_texts
from widemargin.lagrange.results import Candidate, KKTCheck, Minimax, Solution
from widemargin.lagrange.saddle import Ranges, solve_minimax

Formula: TypeAlias = str | float | sp.Basic


def solve(
    objective: Formula,
    constraints: Formula | Iterable[Formula] = (),
    *,
    maximize: bool = False,
    parameters: str | Iterable[str | sp.Symbol] = (),
    max_time: float = 30,
) -> Solution:
    """Minimise or maximise a function of real variables under equalities and inequalities.

    Parameters
    ----------
    objective : text such as "x^2 + y^2", or a SymPy expression.
    constraints : texts such as "x + y = 1" and "0 <= x <= 1", or SymPy relations.
    maximize : whether to maximise, which is done by minimising minus the objective.
    parameters : names of positive constants, such as ["C"], that stay symbols in the answer.
    max_time : seconds. If they run out, the solution holds what was found, and `reason` says so.

    Examples
    --------
    >>> solve("x*y", ["x + y == 10"], maximize=True)
    Solution(status='optimal', value=25, point={'x': 5, 'y': 5})
    >>> solve("x*y", ["p*x + q*y == m"], maximize=True, parameters=["p", "q", "m"]).point
    {'x': m/(2*p), 'y': m/(2*q)}
    """
    *texts, own = as_texts(objective, constraints)
    found = run_limited(max_time, analyse, *texts, bool(maximize), as_names(parameters))
    symbols = {sp.Symbol(str(x)): x for x in own}
    solution: Solution = _with_symbols(found, symbols)
    return replace(solution, _symbols=symbols)


def check_kkt(
    objective: Formula,
    constraints: Formula | Iterable[Formula],
    point: Mapping[Any, Formula],
    multipliers: Mapping[Any, Formula] | None = None,
    *,
    maximize: bool = False,
    tol: float = 1e-6,
    max_time: float = 30,
) -> KKTCheck:
    """Measure how far a point, such as {"x": 1, "y": "sqrt(2)"}, is from the KKT conditions.

    `multipliers` are named as in `solve`: alpha_1, ... for the inequalities and beta_1, ... for
    the equalities. Left out, the best are found. Each condition may fail by `tol`.
    """
    if not isinstance(tol, Real) or not 0 <= tol < math.inf:
        raise ValueError(f"tol must be a finite number, 0 or more, not {tol!r}")
    values = as_named_texts(point), None if multipliers is None else as_named_texts(multipliers)
    return run_limited(
        max_time, check, *as_texts(objective, constraints)[:2], bool(maximize), *values, tol
    )


def minimax(
    function: Formula,
    minimize: Mapping[Any, tuple[Formula, Formula]],
    maximize: Mapping[Any, tuple[Formula, Formula]],
    *,
    max_time: float = 30,
) -> Minimax:
    """Find min-max and max-min over a box. Each side maps its variables to (low, high).

    Examples
    --------
    >>> minimax("sin(x + y)", {"x": (0, "2*pi")}, {"y": (0, "2*pi")})
    Minimax(min_max=1, max_min=-1, saddle=None, exact=True)
    """
    boxes = _ranges(minimize), _ranges(maximize)
    return run_limited(max_time, solve_minimax, as_text(function), *boxes)


def _with_symbols(part: Any, symbols: dict[sp.Symbol, sp.Symbol]) -> Any:
    """Return a result, or a part of one, with the caller's own symbols for the parameters."""
    if isinstance(part, Solution | Candidate):
        return replace(part, **_with_symbols(vars(part), symbols))
    if isinstance(part, dict):
        return {key: _with_symbols(item, symbols) for key, item in part.items()}
    if isinstance(part, tuple):
        return tuple(_with_symbols(item, symbols) for item in part)
    return part.xreplace(symbols) if isinstance(part, sp.Basic) else part


def _ranges(box: Mapping[Any, tuple[Formula, Formula]]) -> Ranges:
    if not isinstance(box, Mapping) or not all(
        isinstance(ends, tuple | list) and len(ends) == 2 for ends in box.values()
    ):
        raise ValueError(f"expected a dictionary from names to (low, high), not {box!r}")
    return {str(name): (as_text(low), as_text(high)) for name, (low, high) in box.items()}
