"""The direction and the length of a Newton step."""

import numpy as np

from widemargin.kernels.rows import Rows
from widemargin.runtime.arrays import Floats
from widemargin.runtime.blas import LOWER, dpotrf, dpotrs
from widemargin.runtime.loops import helper, summed, unsigned
from widemargin.runtime.room import copy, copy_of, fill, indices, take, zeros
from widemargin.solvers.linear.matrices import (
    BLAS_SPEED,
    add,
    column_squares,
    dot,
    gram,
    gram_work,
    pass_work,
    product,
    transposed,
    transposed_product,
)
from widemargin.solvers.linear.problem import Point, Problem
from widemargin.solvers.linear.pulse import Pulse

#: The largest matrix to factorise: one call must stay short enough for Ctrl-C.
LARGEST_FACTOR = 2400
_FEWEST_STEPS, MOST_STEPS = 10, 500
#: Solving by rows subtracts nearly equal vectors. That is not worth it for a narrow system, and
#: loses every digit on an ill-conditioned one.
_ALWAYS_BY_COLUMNS = 32
_LARGEST_TRACE_BY_ROWS = 1e10
#: Conjugate gradients, and the search for a step's length, end with this share of the error left.
_RESIDUAL, _SLOPE = 0.05, 0.01
#: A row is an outlier if its ‖x‖² is more than this many times the median.
_OUTLIER = 1e4
FIRST_SOFTNESS = 1 / _OUTLIER


@helper
def set_rho(problem: Problem, smoothing: float, softness: float, rho: Floats) -> None:
    """Set each row's weight in the proximal term ½·rho·‖a − centre‖², which smooths its loss.

    An outlier would swamp the Hessian, so it gets more: `softness` at least, for its excess size.
    """
    for i in range(len(rho)):
        excess = max(problem.norms[i] / problem.typical_norm / _OUTLIER - 1, 0.0)
        rho[i] = (smoothing + excess * max(smoothing, softness)) / problem.loss.costs[i]


@helper
def factor_work(size: float) -> float:
    return size * size * (size / 6 / BLAS_SPEED + 2)


@helper
def factorise(matrix: Floats, size: int, pulse: Pulse, room: Floats) -> tuple[Floats, Floats]:
    """Return the Cholesky factor. The diagonal is raised if rounding has made it indefinite."""
    factor, room = take(room, size * size)
    boost, failed = 0.0, zeros(room, 1)[0].view(np.int32)
    while True:
        copy(matrix, factor)
        for j in range(size):
            factor[j * size + j] *= 1 + boost
        pulse.spend(factor_work(size))
        dpotrf(LOWER, size, factor, size, failed)
        if not failed[0] or boost > 1:
            return factor, room
        boost = max(100 * boost, 1e-14)


@helper
def solve_by(factor: Floats, r: Floats) -> None:
    """Replace r by matrix⁻¹·r, given the matrix's factor."""
    dpotrs(LOWER, len(r), 1, factor, len(r), r, len(r), 0)


@helper
def affordable_steps(B: Rows, width: int) -> int:
    """Return how many iterative steps cost as much as factorising BᵀB, or 0 if too few."""
    by_pairs, by_blas = gram_work(B, width)
    direct = min(by_pairs, by_blas) + factor_work(width)
    steps = int(direct / (2 * pass_work(B) + 2 * width))
    return min(steps, MOST_STEPS) if steps >= _FEWEST_STEPS else 0


@helper
def newton_direction(
    B: Rows,
    r: Floats,
    d: Floats,
    is_ill_conditioned: bool,
    largest_factor: int,
    pulse: Pulse,
    room: Floats,
) -> bool:
    """Solve (I + BᵀB)·d = r, and return whether it is now known to be ill-conditioned.

    Conjugate gradients get as much work as a factorisation would take. Once that has proved too
    little, they are tried only on what is too big to factorise.
    """
    n_rows, width = len(B.starts) - 1, len(r)
    if not len(B.values):
        copy(r, d)
        return is_ill_conditioned
    by_rows = width > min(2 * n_rows, n_rows + _ALWAYS_BY_COLUMNS) and width > _ALWAYS_BY_COLUMNS
    by_rows &= width > largest_factor or dot(B.values, B.values) < _LARGEST_TRACE_BY_ROWS
    size, side = n_rows if by_rows else width, B
    is_too_big = size > largest_factor
    if by_rows and not is_too_big:
        columns, room = indices(room, width)
        side, room = transposed(B, width, columns, room)
    steps = MOST_STEPS if is_too_big else 0 if is_ill_conditioned else affordable_steps(side, size)
    if steps and (_conjugate_gradients(B, r, d, steps, pulse, room) or is_too_big):
        return is_ill_conditioned
    matrix, room = gram(side, size, pulse, room)
    copy(r, d)
    for j in range(size):
        matrix[j * size + j] += 1
    factor, room = factorise(matrix, size, pulse, room)
    if by_rows:  # Woodbury's identity: (I + BᵀB)⁻¹ = I − Bᵀ(I + BBᵀ)⁻¹B.
        inner, room = take(room, size)
        correction, _ = take(room, width)
        product(B, width, r, inner)
        solve_by(factor, inner)
        transposed_product(B, width, inner, correction)
        add(d, -1.0, correction)
    else:
        solve_by(factor, d)
    return is_ill_conditioned or steps > 0


@helper
def _conjugate_gradients(
    B: Rows, r: Floats, d: Floats, steps: int, pulse: Pulse, room: Floats
) -> bool:
    """Return whether they converged."""
    width, enough, size = len(r), _RESIDUAL**2 * dot(r, r), np.inf
    r, room = copy_of(room, r)
    diagonal, room = zeros(room, width)
    search, room = zeros(room, width)
    image, room = take(room, width)
    inner, _ = take(room, len(B.starts) - 1)
    # With fewer rows than columns most eigenvalues are exactly 1, and scaling would spread them.
    if len(B.starts) > width:
        column_squares(B, diagonal)
    fill(d, 0.0)
    for _step in range(steps):
        if not dot(r, r) > enough:
            return True
        pulse.spend(2 * pass_work(B) + 2 * width)
        for j in range(width):
            image[j] = r[j] / (1 + diagonal[j])
        size, last_size = dot(r, image), size
        for j in range(width):
            search[j] = image[j] + size / last_size * search[j]
        product(B, width, search, inner)
        transposed_product(B, width, inner, image)
        add(image, 1.0, search)
        length = size / dot(search, image)
        add(d, length, search)
        add(r, -length, image)
    return False


@helper
def line_search(
    problem: Problem,
    point: Point,
    direction: Floats,
    slack: Floats,
    centre: Floats,
    rho: Floats,
    strength: float,
    pulse: Pulse,
    room: Floats,
) -> float:
    """Move to where strength·penalty + the smoothed loss stops falling, and return the length.

    It sets the point's w and a, and `slack`. That is updated, not recomputed, because 1/rho would
    magnify fresh rounding errors.
    """
    shift, room = take(room, len(point.a))
    moved, room = take(room, len(slack))
    a, _ = take(room, len(point.a))
    product(problem.X, problem.width, direction, shift)
    longest = 1.0 if problem.l1 else 64.0
    first = _penalty_slope(point, direction, 0.0, strength, problem.l1)
    if not -np.inf < first < 0:
        return 0.0
    short, short_slope, long, long_slope, length = 0.0, first, np.inf, 0.0, 1.0
    last_slope = 0.0
    for trial in range(100):
        for offset in range(0, len(slack), len(shift)):
            for j in range(len(shift)):
                moved[unsigned(offset + j)] = slack[unsigned(offset + j)] - length * shift[j]
        problem.loss.prox(centre, moved, rho, a)
        slope = _penalty_slope(point, direction, length, strength, problem.l1)
        for j in range(len(a)):
            slope = summed(slope, (point.a[j] - a[j]) * shift[j])
        if abs(slope) <= -_SLOPE * first or (slope < 0 and length >= longest):
            break
        pulse.spend(len(a) + len(direction))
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
    add(point.w, length, direction)
    copy(a, point.a)
    copy(moved, slack)
    return length


@helper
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
