"""The penalty ‖w‖₁ on a squared loss: the proximal Newton method, on a working set of columns."""

import math

import numpy as np

from widemargin.kernels.rows import Rows
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.compiler import compiled, inlined, subroutine, unsigned
from widemargin.solvers.linear.losses import hessian, prox, slack_at
from widemargin.solvers.linear.matrices import (
    NO_OFFSET,
    column_squares,
    dot,
    gram,
    leaf,
    plus,
    product,
    row_add,
    row_dot,
    shuffle,
    transposed,
)
from widemargin.solvers.linear.problem import Problem, measure
from widemargin.solvers.linear.progress import Progress, record
from widemargin.solvers.linear.steps import (
    FIRST_SOFTNESS,
    MOST_STEPS,
    affordable_steps,
    factorise,
    line_search,
    rho_of,
    solved,
)

_FEWEST_NEW_COLUMNS = 32
#: Once ‖Xᵀa‖∞ is within _NEAR times the penalty's strength, the strength falls by _DECAY.
_NEAR, _DECAY = 2.0, 0.2
#: At a strength of 1, each step that is near enough multiplies the softness of outliers by this.
_SOFTNESS_DECAY = 0.3
#: A step's model is solved until this share of its violations is left.
_ACCURACY = 0.05
_SWEEPS, _ROUNDS = 30, 4
#: This share of a column's full curvature keeps the model definite when columns repeat.
_DAMPING = 1e-12


@compiled
def proximal_newton(problem: Problem, progress: Progress, largest_factor: int) -> None:
    """Continuation: follow the optimum of loss + strength·‖w‖₁ as the strength falls to 1.

    Outliers are softened by a proximal term, as in `l2.newton`. Its centre moves after each step.
    """
    X, width, loss, strength = problem.X, problem.width, problem.loss, np.inf
    centre, softness = np.zeros(len(problem.norms)), FIRST_SOFTNESS
    slack, rho = slack_at(loss, centre), rho_of(problem, 0.0, softness)
    point = measure(problem, np.zeros(width), prox(loss, centre, slack, rho))
    curvature = column_squares(hessian(loss, X, width, point.a, rho), width)
    while True:
        steepest = 0.0
        for value in point.dual_w:
            steepest = max(steepest, abs(value))
        if steepest <= _NEAR * strength:
            softness *= _SOFTNESS_DECAY if strength == 1 else 1.0
            strength = max(1.0, _DECAY * min(strength, steepest))
        if dot(rho, rho) > 0:
            centre, rho = point.a, rho_of(problem, 0.0, softness)
            point = measure(problem, point.w, prox(loss, centre, slack, rho))
        columns = _working_set(point.w, point.dual_w, strength, curvature)
        w, dual_w, damping = np.empty(len(columns)), np.empty(len(columns)), np.empty(len(columns))
        for c, j in enumerate(columns):
            w[c], dual_w[c] = point.w[j], point.dual_w[j]
            damping[c] = _DAMPING * max(curvature[j], 1e-100)
        B = hessian(loss, X, width, point.a, rho)
        At, n_rows = transposed(B, width, columns), len(B.starts) - 1
        _minimise_model(
            At, n_rows, damping, w, dual_w, strength, largest_factor, progress.cancelled
        )
        direction = np.zeros(width)
        for c, j in enumerate(columns):
            direction[j] = w[c] - point.w[j]
        length, slack, a = line_search(
            problem, point, direction, slack, centre, rho, strength, progress.cancelled
        )
        point = measure(problem, plus(point.w, length, direction), a)
        if not record(progress, point):
            return


@subroutine
def _working_set(w: Floats, dual_w: Floats, strength: float, curvature: Floats) -> Indices:
    """Return the columns in use, and those of the others that violate KKT most."""
    scores, used, low, high = np.zeros(len(w)), 0, 0.0, 0.0
    for j in range(len(w)):
        used += w[j] != 0
        if w[j] == 0 and abs(dual_w[j]) > strength:
            scores[j] = (abs(dual_w[j]) - strength) / math.sqrt(curvature[j])
            high = max(high, scores[j])
    wanted, threshold = max(used // 2, _FEWEST_NEW_COLUMNS), 0.0
    for _ in range(30):  # Bisect for a threshold that about `wanted` scores pass.
        count = 0
        for j in range(len(w)):
            count += scores[j] > threshold
        if count <= 1.2 * wanted and (count >= wanted or threshold == 0):
            low = threshold
            break
        low, high = (threshold, high) if count > wanted else (low, threshold)
        threshold = (low + high) / 2
    columns, count = np.empty(len(w), np.intp), 0
    for j in range(len(w)):
        columns[count] = j
        count += w[j] != 0 or scores[j] > low
    return columns[:count]


@subroutine
def _violation(w: Floats, dual_w: Floats, strength: float) -> float:
    """Return the distance from `dual_w` to the subgradients of strength·‖w‖₁."""
    total = 0.0
    for j in range(len(w)):
        if w[j] == 0:
            total += max(abs(dual_w[j]) - strength, 0.0) ** 2
        else:
            total += (dual_w[j] - math.copysign(strength, w[j])) ** 2
    return math.sqrt(total)


@inlined
def _soft_threshold(value: float, strength: float) -> float:
    return max(value - strength, 0.0) + min(value + strength, 0.0)


@subroutine
def _minimise_model(
    At: Rows,
    n_rows: int,
    damping: Floats,
    w: Floats,
    dual_w: Floats,
    strength: float,
    largest_factor: int,
    cancelled: Array,
) -> None:
    """Move w by the d that minimises strength·‖w + d‖₁ − dual_w·d + ½‖Ad‖²."""
    size, enough = len(w), _ACCURACY * _violation(w, dual_w, strength)
    A = transposed(At, n_rows, np.arange(n_rows))
    sweeps = MOST_STEPS if size > largest_factor else affordable_steps(A, size)
    if sweeps and n_rows:
        diagonal = plus(column_squares(A, size), 1.0, damping)
        dual_w = _by_columns(At, n_rows, diagonal, w, dual_w, strength, sweeps, enough, cancelled)
        if size > largest_factor or _violation(w, dual_w, strength) <= enough:
            return
    H = gram(A, size, cancelled)
    for j in range(size):
        H[j * size + j] += damping[j]
        for other in range(j):
            H[j * size + other] = H[other * size + j]
    # Sweeps find the weights' signs, and a direct solve their sizes.
    for _ in range(_ROUNDS):
        for _ in range(_SWEEPS):
            for j in range(size):
                own = H[j * size + j]
                _move(H, w, dual_w, j, _soft_threshold(own * w[j] + dual_w[j], strength) / own)
        _solve_keeping_signs(H, w, dual_w, strength, cancelled)
        # More accuracy is cheap, now that the Hessian is paid for.
        if _violation(w, dual_w, strength) <= enough / 5 or cancelled[0]:
            return


@subroutine
def _by_columns(
    At: Rows,
    n_rows: int,
    diagonal: Floats,
    w: Floats,
    dual_w: Floats,
    strength: float,
    sweeps: int,
    enough: float,
    cancelled: Array,
) -> Floats:
    """Minimise the model by coordinate descent, and return minus its smooth part's gradient."""
    order: Indices = np.arange(len(w))
    Ad, seed = np.zeros(n_rows), len(w)
    for sweep in range(1, sweeps + 1):
        seed = shuffle(order, seed)
        for j in order:
            target = diagonal[j] * w[j] + dual_w[j] - row_dot(At, j, Ad, NO_OFFSET)
            new = _soft_threshold(target, strength) / diagonal[j]
            if new != w[j]:
                row_add(At, j, new - w[j], Ad, NO_OFFSET)
                w[j] = new
        if cancelled[0] or (
            sweep % 5 == 0
            and _violation(w, plus(dual_w, -1.0, product(At, n_rows, Ad)), strength) <= enough
        ):
            break
    return plus(dual_w, -1.0, product(At, n_rows, Ad))


@leaf
def _move(H: Floats, w: Floats, dual_w: Floats, j: int, new: float) -> None:
    """Set w[j], and keep `dual_w` at minus the gradient of the quadratic."""
    change, w[j] = new - w[j], new
    for other in range(len(w) if change != 0 else 0):
        dual_w[other] -= change * H[unsigned(j * len(w) + other)]


@subroutine
def _solve_keeping_signs(
    H: Floats, w: Floats, dual_w: Floats, strength: float, cancelled: Array
) -> None:
    """Move w to the minimum with its signs, fixing at zero each weight that reaches it."""
    used, size = np.empty(len(w), np.intp), 0
    for j in range(len(w)):
        used[size] = j
        size += w[j] != 0
    if not size:
        return
    block, v, residual = np.empty(size * size), np.empty(size), np.empty(size)
    for c in range(size):
        v[c], residual[c] = w[used[c]], dual_w[used[c]] - math.copysign(strength, w[used[c]])
        for other in range(size):
            block[c * size + other] = H[used[c] * len(w) + used[other]]
    factor = factorise(block, size)
    # Fixing weights takes DᵀD from the inverse Hessian. D reuses the memory of the block.
    move, D = solved(factor, residual), block
    for count in range(size):
        first, reach = -1, 1.0
        for c in range(size):
            if v[c] * move[c] < 0 and -v[c] / move[c] < reach:
                first, reach = c, -v[c] / move[c]
        v = plus(v, reach, move)
        if first < 0 or cancelled[0]:
            break
        unit = np.zeros(size)
        v[first], unit[first] = 0.0, 1.0
        column = solved(factor, unit)
        for row in range(count):
            column = plus(column, -D[row * size + first], D[row * size :])
        if not column[first] > 0:
            break
        pivot, along = math.sqrt(column[first]), move[first] / column[first]
        for c in range(size):
            D[count * size + c] = column[c] / pivot
            move[c] = (1 - reach) * (move[c] - along * column[c]) if v[c] != 0 else 0.0
    for c in range(size):
        _move(H, w, dual_w, used[c], v[c])
