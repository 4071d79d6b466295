"""The direction and the length of a Newton step."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy import linalg, optimize
from scipy.sparse.linalg import LinearOperator, cg

from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.threads import stop_if_abandoned
from widemargin.solvers.linear.matrices import BLAS_SPEED, gram, gram_work, squares, transposed

#: The largest matrix to factorise: one call must stay short enough for Ctrl-C.
LARGEST_FACTOR = 2400
#: What Python spends on one iterative step, in multiply-adds.
_STEP_OVERHEAD = 4e4
_FEWEST_STEPS, MOST_STEPS = 30, 500
#: Solving by rows subtracts nearly equal vectors. That is not worth it for a narrow system, and
#: loses every digit on an ill-conditioned one.
_ALWAYS_BY_COLUMNS = 128
_LARGEST_TRACE_BY_ROWS = 1e10


def inverse(matrix: Floats) -> Callable[[Floats], Floats]:
    """Return r ↦ matrix⁻¹·r. The diagonal is raised if rounding has made it indefinite."""
    for boost in np.logspace(-14, 0, 8):
        try:
            factor = linalg.cho_factor(matrix.T, lower=True, check_finite=False)
        except linalg.LinAlgError:
            matrix = matrix + np.diag(boost * matrix.diagonal())
        else:
            return partial(linalg.cho_solve, factor, check_finite=False)
    return np.zeros_like


def affordable_steps(B: Matrix) -> int:
    """Return how many iterative steps cost as much as factorising BᵀB, or 0 if too few."""
    width = B.shape[1]
    direct = gram_work(B) + width**3 / 6 / BLAS_SPEED + 4 * width**2
    steps = int(direct / (2 * B.size + 4 * max(B.shape) + _STEP_OVERHEAD))
    return min(steps, MOST_STEPS) if steps >= _FEWEST_STEPS else 0


class NewtonSystem:
    """Solves (I + Bᵀ·diag(s)·B)·d = r, for one B after another.

    Conjugate gradients get as much work as a factorisation would take. Once that has proved too
    little, the problem is ill-conditioned, and they are tried only on what is too big to factorise.
    """

    def __init__(self) -> None:
        self.ill_conditioned = False

    def solve(self, B: Matrix, s: Floats, r: Floats) -> Floats:
        n_rows, width = B.shape
        if n_rows == 0:
            return r
        by_rows = width > max(n_rows, _ALWAYS_BY_COLUMNS) and (
            width > LARGEST_FACTOR or s @ (squares(B) @ np.ones(width)) < _LARGEST_TRACE_BY_ROWS
        )
        size = n_rows if by_rows else width
        if size > LARGEST_FACTOR:
            return _conjugate_gradients(B, s, r, MOST_STEPS)[0]
        side = transposed(B) if by_rows else B
        if not self.ill_conditioned and (steps := affordable_steps(side)):
            direction, solved = _conjugate_gradients(B, s, r, steps)
            if solved:
                return direction
            self.ill_conditioned = True
        matrix = gram(side, np.ones(width) if by_rows else s)
        matrix[np.diag_indices(size)] += 1 / s if by_rows else 1.0
        # By rows, this is Woodbury's identity.
        return r - side @ inverse(matrix)(B @ r) if by_rows else inverse(matrix)(r)


def _conjugate_gradients(B: Matrix, s: Floats, r: Floats, steps: int) -> tuple[Floats, bool]:
    width, Bt = B.shape[1], B.T

    def product(v: Floats) -> Floats:
        stop_if_abandoned()
        return np.asarray(v + Bt @ (s * (B @ v)))

    # With fewer rows than columns most eigenvalues are exactly 1, and scaling would spread them.
    diagonal = 1 + squares(B).T @ s if B.shape[0] > width else 1.0
    operator = partial(LinearOperator, (width, width), dtype=np.float64)
    direction, unfinished = cg(
        operator(product), r, rtol=0.05, maxiter=steps, M=operator(lambda v: v / diagonal)
    )
    return direction, not unfinished


def step_length(slope_at: Callable[[float], float], first_slope: float, longest: float) -> float:
    """Return where a convex function stops falling, found from its slope; 0 if it never falls."""

    @cache
    def slope(length: float) -> float:
        value = slope_at(length) if length else first_slope
        return value if abs(value) > -0.01 * first_slope else 0.0

    if not -np.inf < first_slope < 0:
        return 0.0
    short, long = 0.0, 1.0
    while slope(long) < 0:
        if long >= longest:
            return long
        short, long = long, 2 * long
    return float(optimize.brentq(slope, short, long, xtol=1e-300, rtol=1e-12, disp=False))
