"""The direction and the length of a Newton step."""

import numpy as np

from widemargin.kernels.rows import Rows
from widemargin.runtime.arrays import Array, Floats
from widemargin.runtime.blas import LOWER, dpotrf, dpotrs
from widemargin.runtime.compiler import subroutine, summed, unsigned
from widemargin.solvers.linear.losses import prox
from widemargin.solvers.linear.matrices import (
    BLAS_SPEED,
    column_squares,
    dot,
    gram,
    gram_work,
    pass_work,
    plus,
    product,
    transposed,
    transposed_product,
)
from widemargin.solvers.linear.problem import Point, Problem

#: The largest matrix to factorise: one call must stay short enough for Ctrl-C.
LARGEST_FACTOR = 2400
_FEWEST_STEPS, MOST_STEPS = 30, 500
#: Solving by rows subtracts nearly equal vectors. That is not worth it for a narrow system, and
#: loses every digit on an ill-conditioned one.
_ALWAYS_BY_COLUMNS = 32
_LARGEST_TRACE_BY_ROWS = 1e10
#: Conjugate gradients, and the search for a step's length, end with this share of the error left.
_RESIDUAL, _SLOPE = 0.05, 0.01
#: A row is an outlier if its ‖x‖² is more than this many times the median.
_OUTLIER = 1e4
FIRST_SOFTNESS = 1 / _OUTLIER


@subroutine
def rho_of(problem: Problem, smoothing: float, softness: float) -> Floats:
    """Return each row's weight in the proximal term ½·rho·‖a − centre‖², which smooths its loss.

    An outlier would swamp the Hessian, so it gets more: `softness` at least, for its excess size.
    """
    rho = np.empty(len(problem.norms))
    for i in range(len(rho)):
        excess = max(problem.norms[i] / problem.typical_norm / _OUTLIER - 1, 0.0)
        rho[i] = (smoothing + excess * max(smoothing, softness)) / problem.loss.costs[i]
    return rho


@subroutine
def factorise(matrix: Floats, size: int) -> Floats:
    """Return the Cholesky factor. The diagonal is raised if rounding has made it indefinite."""
    boost, failed = 0.0, np.zeros(1, np.int32)
    while True:
        factor = matrix.copy()
        for j in range(size):
            factor[j * size + j] *= 1 + boost
        dpotrf(LOWER, size, factor, size, failed)
        if not failed[0] or boost > 1:
            return factor
        boost = max(100 * boost, 1e-14)


@subroutine
def solved(factor: Floats, r: Floats) -> Floats:
    """Return matrix⁻¹·r, given the matrix's factor."""
    d = r.copy()
    dpotrs(LOWER, len(d), 1, factor, len(d), d, len(d), np.zeros(1, np.int32))
    return d


@subroutine
def affordable_steps(B: Rows, width: int) -> int:
    """Return how many iterative steps cost as much as factorising BᵀB, or 0 if too few."""
    by_pairs, by_blas = gram_work(B, width)
    direct = min(by_pairs, by_blas) + width * width * (width / 6 / BLAS_SPEED + 2)
    steps = int(direct / (2 * pass_work(B) + 2 * width))
    return min(steps, MOST_STEPS) if steps >= _FEWEST_STEPS else 0


@subroutine
def newton_direction(
    B: Rows, r: Floats, is_ill_conditioned: Array, largest_factor: int, cancelled: Array
) -> Floats:
    """Return d such that (I + BᵀB)·d = r.

    Conjugate gradients get as much work as a factorisation would take. Once that has proved too
    little, `is_ill_conditioned[0]` is set, and they are tried only on what is too big to factorise.
    """
    n_rows, width = len(B.starts) - 1, len(r)
    if not len(B.values):
        return r
    by_rows = width > min(2 * n_rows, n_rows + _ALWAYS_BY_COLUMNS) and width > _ALWAYS_BY_COLUMNS
    by_rows &= width > largest_factor or dot(B.values, B.values) < _LARGEST_TRACE_BY_ROWS
    size = n_rows if by_rows else width
    is_too_big = size > largest_factor
    side = transposed(B, width, np.arange(width)) if by_rows and not is_too_big else B
    steps = (
        MOST_STEPS if is_too_big else 0 if is_ill_conditioned[0] else affordable_steps(side, size)
    )
    if steps:
        direction, has_converged = _conjugate_gradients(B, r, steps, cancelled)
        if has_converged or is_too_big:
            return direction
        is_ill_conditioned[0] = True
    matrix = gram(side, size, cancelled)
    if cancelled[0]:
        return r
    for j in range(size):
        matrix[j * size + j] += 1
    direction = solved(factorise(matrix, size), product(B, width, r) if by_rows else r)
    # By rows, this is Woodbury's identity: (I + BᵀB)⁻¹ = I − Bᵀ(I + BBᵀ)⁻¹B.
    return plus(r, -1.0, transposed_product(B, width, direction)) if by_rows else direction


@subroutine
def _conjugate_gradients(B: Rows, r: Floats, steps: int, cancelled: Array) -> tuple[Floats, bool]:
    width, enough = len(r), _RESIDUAL**2 * dot(r, r)
    # With fewer rows than columns most eigenvalues are exactly 1, and scaling would spread them.
    diagonal = column_squares(B, width) if len(B.starts) > width else np.zeros(width)
    d, search, scaled, size = np.zeros(width), np.zeros(width), np.empty(width), np.inf
    for _ in range(steps):
        if not dot(r, r) > enough or cancelled[0]:
            return d, True
        for j in range(width):
            scaled[j] = r[j] / (1 + diagonal[j])
        size, last_size = dot(r, scaled), size
        search = plus(scaled, size / last_size, search)
        image = plus(search, 1.0, transposed_product(B, width, product(B, width, search)))
        length = size / dot(search, image)
        d, r = plus(d, length, search), plus(r, -length, image)
    return d, False


@subroutine
def line_search(
    problem: Problem,
    point: Point,
    direction: Floats,
    slack: Floats,
    centre: Floats,
    rho: Floats,
    strength: float,
    cancelled: Array,
) -> tuple[float, Floats, Floats]:
    """Find where strength·penalty + the smoothed loss stops falling, from its slope.

    Returns the step's length, with the slack and the multipliers there. The slack is updated, not
    recomputed, because 1/rho would magnify fresh rounding errors.
    """
    shift, longest = product(problem.X, problem.width, direction), 1.0 if problem.l1 else 64.0
    first = _penalty_slope(point, direction, 0.0, strength, problem.l1)
    if not -np.inf < first < 0:
        return 0.0, slack, point.a
    short, short_slope, long, long_slope, length = 0.0, first, np.inf, 0.0, 1.0
    last_slope, moved, a = 0.0, np.empty(len(slack)), point.a
    for trial in range(100):
        for offset in range(0, len(slack), len(shift)):
            for j in range(len(shift)):
                moved[unsigned(offset + j)] = slack[unsigned(offset + j)] - length * shift[j]
        a = prox(problem.loss, centre, moved, rho)
        slope = _penalty_slope(point, direction, length, strength, problem.l1)
        for j in range(len(a)):
            slope = summed(slope, (point.a[j] - a[j]) * shift[j])
        if abs(slope) <= -_SLOPE * first or (slope < 0 and length >= longest) or cancelled[0]:
            break
        # False position, by the Illinois rule: an end that stays put twice counts half.
        kept = 0.5 if slope * last_slope > 0 else 1.0
        if slope < 0:
            short, short_slope, long_slope = length, slope, kept * long_slope
        else:
            long, long_slope, short_slope = length, slope, kept * short_slope
        if short > (1 - 1e-12) * long or trial == 99:
            break
        if long == np.inf:
            length *= 2
        elif trial % 3 == 2:  # Halving bounds the search where the slope has a sharp corner.
            length = (short + long) / 2
        else:
            length = short + (long - short) * short_slope / (short_slope - long_slope)
        last_slope = slope
    return length, moved, a


@subroutine
def _penalty_slope(point: Point, direction: Floats, t: float, strength: float, l1: bool) -> float:
    """Return the slope at w + t·direction of strength·penalty(w) − dual_w·w."""
    slope, inside = 0.0, min(max(t, 1e-100), 1 - 1e-12)  # |w| has corners at t = 0 and t = 1.
    for j in range(len(direction)):
        if l1:
            sign = 1.0 if point.w[j] + inside * direction[j] > 0 else -1.0
            slope = summed(slope, (strength * sign - point.dual_w[j]) * direction[j])
        else:
            slope = summed(slope, (point.w[j] - point.dual_w[j] + t * direction[j]) * direction[j])
    return slope
