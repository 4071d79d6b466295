"""Values, signs and linear algebra at a point whose coordinates may be irrational."""

from collections.abc import Sequence
from functools import lru_cache, partial
from math import prod
from typing import Any

import mpmath
import sympy as sp

Point = dict[sp.Symbol, sp.Expr]

DIGITS = 200
FINE, _COARSE = mpmath.mp.clone(), mpmath.mp.clone()
FINE.dps, _COARSE.dps = DIGITS, DIGITS // 2

# A NumPy function of some variables. With `dummify`, their names never reach the generated code.
vectorised = partial(sp.lambdify, modules="numpy", dummify=True)
# The same few formulas are evaluated at many points, and each call counts against the allowance.
_symbols = lru_cache(maxsize=4096)(lambda expression: expression.free_symbols)
_is_polynomial = lru_cache(maxsize=4096)(lambda expression: expression.is_polynomial())
_root = lru_cache(maxsize=4096)(lambda root: root.eval_approx(DIGITS + 20))
_fraction = lru_cache(maxsize=4096)(lambda p, q, context: context.mpf(p) / q)


def evaluate(expression: sp.Expr, values: dict[Any, Any], context: Any) -> Any:
    """Return the value in an mpmath context, of numbers or intervals; `values` caches parts."""
    if expression.is_Rational:
        return _fraction(expression.p, expression.q, context)
    if (known := values.get(expression)) is not None:
        return known
    if expression.is_Float:
        return +context.mpf(expression)
    if expression is sp.pi or expression is sp.E:
        return +context.pi if expression is sp.pi else +context.e
    if isinstance(expression, sp.CRootOf):
        return +context.mpf(_root(expression))
    parts = [evaluate(part, values, context) for part in expression.args]
    if expression.is_Add:
        result = sum(parts[1:], parts[0])
    elif expression.is_Mul:
        result = prod(parts[1:], start=parts[0])
    elif expression.is_Pow:
        result = parts[0] ** (int(expression.exp) if expression.exp.is_Integer else parts[1])
    elif function := getattr(context, type(expression).__name__.lower(), None):
        if abs(parts[0]) > 1e50:  # exp(exp(exp(9))) would fill the memory
            raise OverflowError
        result = function(*parts)
    else:
        raise NotImplementedError(expression)
    values[expression] = result
    return result


def value(expression: sp.Expr, point: Point | None = None) -> Any:
    """Return the value at a point: exactly 0 if it is rounding error, and nan if undefined.

    Rounding error is what changes when the digits are doubled, whatever the scale.
    """
    if expression.is_Rational:
        return evaluate(expression, {}, FINE)
    point = {x: point[x] for x in _symbols(expression)} if point else {}
    if point and all(v.is_Rational for v in point.values()) and _is_polynomial(expression):
        return value(expression.xreplace(point))
    try:
        coarse, fine = (
            evaluate(expression, {x: evaluate(v, {}, context) for x, v in point.items()}, context)
            for context in (_COARSE, FINE)
        )
    except (ArithmeticError, NotImplementedError):
        return FINE.nan
    if not FINE.isfinite(fine):
        return FINE.nan
    if abs(fine - coarse) >= abs(fine) / 100:
        return FINE.zero if abs(fine) <= abs(coarse) or not coarse else FINE.nan
    return fine.real if abs(fine.imag) <= 1e-3 * abs(fine.imag - coarse.imag) else FINE.nan


def compare(a: sp.Expr, b: sp.Expr) -> int:
    """Return the sign of a − b, or 0 if they are floats that differ only by rounding."""
    if a.is_infinite or b.is_infinite:
        return bool(a > b) - bool(a < b)
    noise = abs(value(a)) * 1e-150 if sp.Tuple(a, b).has(sp.Float) else 0
    difference = value(a - b)
    return int(difference > noise) - int(difference < -noise)


def fraction_near(number: Any, denominator: int) -> sp.Rational:
    """Return the nearest fraction; 0 for a number such as exp(−10⁹), too long to write as one."""
    if not 1e-300 < abs(number) < 1e300:
        return sp.S.Zero
    return sp.Rational(str(number)).limit_denominator(denominator)


def substitute(expression: sp.Expr, point: Point) -> sp.Expr:
    """Return the value at a point as a SymPy number: exact and tidy if the point is exact."""
    number = value(expression, point)
    if number == 0:
        return sp.S.Zero
    if any(point[x].has(sp.Float) for x in expression.free_symbols):
        return sp.Float(number, DIGITS)
    result = expression.xreplace(point)
    if result.is_Rational:
        return result
    if (guess := fraction_near(number, 10**9)) and value(result - guess) == 0:
        return guess
    if result.has(sp.CRootOf) or sp.count_ops(result) > 60:
        return result
    return min(sp.expand(sp.radsimp(result)), sp.simplify(result), result, key=sp.count_ops)


def to_15_digits(number: sp.Expr) -> sp.Expr:
    """Return a float at the precision that users expect, and anything exact as it is."""
    return sp.Float(value(number), 15) if number.is_number and number.has(sp.Float) else number


def by_name(point: Point) -> dict[str, sp.Expr]:
    return {x.name: to_15_digits(number) for x, number in point.items()}


def row_reduce(rows: Sequence[Sequence[sp.Expr]], point: Point) -> dict[int, list[sp.Expr]]:
    """Return the reduced row echelon form at a point, as {pivot column: row of formulas}."""
    waiting, done = [list(row) for row in rows], dict[int, list[sp.Expr]]()
    for column in range(len(rows[0]) if rows else 0):
        index = next((i for i, row in enumerate(waiting) if value(row[column], point) != 0), None)
        if index is None:
            continue
        pivot = waiting.pop(index)
        pivot = [entry / pivot[column] for entry in pivot]
        for row in (*waiting, *done.values()):
            row[:] = [a - row[column] * b for a, b in zip(row, pivot, strict=True)]
        done[column] = pivot
    return done


def eigenvalue_signs(matrix: sp.Matrix, point: Point) -> set[int]:
    """Return the signs of a symmetric matrix's eigenvalues at a point."""
    if not matrix.rows:
        return set()
    numbers = FINE.matrix([[value(entry, point) for entry in row] for row in matrix.tolist()])
    if any(FINE.isnan(entry) for entry in numbers):
        raise ArithmeticError("the matrix is undefined at this point")
    eigenvalues = FINE.eigsy(numbers, eigvals_only=True)
    noise = max(map(abs, eigenvalues)) * FINE.mpf(10) ** (-DIGITS * 3 // 4)
    return {int(e > noise) - int(e < -noise) for e in eigenvalues}
