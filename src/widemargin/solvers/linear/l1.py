"""The penalty ‖w‖₁ on a squared loss: the proximal Newton method, on a working set of columns."""

import math

import numpy as np

from widemargin.kernels.rows import Rows
from widemargin.runtime.arrays import Floats, Indices, Written
from widemargin.runtime.loops import entry_point, helper, unsigned
from widemargin.runtime.room import copy, copy_of, fill, indices, take, zeros
from widemargin.solvers.linear.matrices import (
    add,
    column_squares,
    dot,
    gram,
    pass_work,
    row_add,
    row_dot,
    shuffle,
    transposed,
)
from widemargin.solvers.linear.problem import Point, Posed, measure, point_at
from widemargin.solvers.linear.progress import RUNNING, Progress, State, record
from widemargin.solvers.linear.pulse import Pulse
from widemargin.solvers.linear.steps import (
    FIRST_SOFTNESS,
    MOST_STEPS,
    affordable_steps,
    factorise,
    line_search,
    set_rho,
    solve_by,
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


@entry_point
def proximal_newton(
    problem: Posed,
    progress: Written[Progress],
    state: State,
    largest_factor: int,
    room: Written[Floats],
) -> State:
    """Continuation: follow the optimum of loss + strength·‖w‖₁ as the strength falls to 1.

    Outliers are softened by a proximal term, as in `l2.newton`. Its centre moves after each step.
    """
    X, width, loss, pulse = problem.X, problem.width, problem.loss, progress.pulse
    strength, softness = np.inf, FIRST_SOFTNESS
    w, room = zeros(room, width)
    curvature, room = zeros(room, width)
    direction, room = take(room, width)
    centre, room = zeros(room, len(problem.norms))
    a, room = take(room, len(centre))
    rho, room = take(room, len(centre))
    slack, room = take(room, loss.slack_size())
    loss.slack_at(centre, slack)
    set_rho(problem, 0.0, softness, rho)
    loss.prox(centre, slack, rho, a)
    point, room = point_at(problem, w, a, room)
    column_squares(loss.hessian(X, width, a, rho, room)[0], curvature)
    while state.status == RUNNING:
        steepest = 0.0
        for value in point.dual_w:
            steepest = max(steepest, abs(value))
        if steepest <= _NEAR * strength:
            softness *= _SOFTNESS_DECAY if strength == 1 else 1.0
            strength = max(1.0, _DECAY * min(strength, steepest))
        if dot(rho, rho) > 0:
            copy(a, centre)
            set_rho(problem, 0.0, softness, rho)
            loss.prox(centre, slack, rho, a)
            point = measure(problem, point, room)
        B, rest = loss.hessian(X, width, a, rho, room)
        _find_direction(B, point, strength, curvature, direction, largest_factor, pulse, rest)
        line_search(problem, point, direction, slack, centre, rho, strength, pulse, room)
        point = measure(problem, point, room)
        state = record(problem, progress, state, point)
    return state


@helper
def _find_direction(
    B: Rows,
    point: Point,
    strength: float,
    curvature: Floats,
    direction: Floats,
    largest_factor: int,
    pulse: Pulse,
    room: Floats,
) -> None:
    """Minimise the model whose Hessian is BᵀB, on a working set of columns."""
    columns, room = _working_set(point.w, point.dual_w, strength, curvature, room)
    w, room = take(room, len(columns))
    dual_w, room = take(room, len(columns))
    damping, room = take(room, len(columns))
    for c, j in enumerate(columns):
        w[c], dual_w[c] = point.w[j], point.dual_w[j]
        damping[c] = _DAMPING * max(curvature[j], 1e-100)
    At, room = transposed(B, len(direction), columns, room)
    n_rows = len(B.starts) - 1
    _minimise_model(At, n_rows, damping, w, dual_w, strength, largest_factor, pulse, room)
    fill(direction, 0.0)
    for c, j in enumerate(columns):
        direction[j] = w[c] - point.w[j]


@helper
def _working_set(
    w: Floats, dual_w: Floats, strength: float, curvature: Floats, room: Floats
) -> tuple[Indices, Floats]:
    """Return the columns in use, and those of the others that violate KKT most."""
    columns, room = indices(room, len(w))
    scores, used, low, high = zeros(room, len(w))[0], 0, 0.0, 0.0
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
    count = 0
    for j in range(len(w)):
        columns[count] = j
        count += w[j] != 0 or scores[j] > low
    return columns[:count], room


@helper
def _violation(w: Floats, dual_w: Floats, strength: float) -> float:
    """Return the distance from `dual_w` to the subgradients of strength·‖w‖₁."""
    total = 0.0
    for j in range(len(w)):
        if w[j] == 0:
            total += max(abs(dual_w[j]) - strength, 0.0) ** 2
        else:
            total += (dual_w[j] - math.copysign(strength, w[j])) ** 2
    return math.sqrt(total)


@helper(inline=True)
def _soft_threshold(value: float, strength: float) -> float:
    return max(value - strength, 0.0) + min(value + strength, 0.0)


@helper
def _minimise_model(
    At: Rows,
    n_rows: int,
    damping: Floats,
    w: Floats,
    dual_w: Floats,
    strength: float,
    largest_factor: int,
    pulse: Pulse,
    room: Floats,
) -> None:
    """Move w by the d that minimises strength·‖w + d‖₁ − dual_w·d + ½‖Ad‖²."""
    size, enough = len(w), _ACCURACY * _violation(w, dual_w, strength)
    rows, room = indices(room, n_rows)
    A, room = transposed(At, n_rows, rows, room)
    sweeps = MOST_STEPS if size > largest_factor else affordable_steps(A, size)
    if sweeps and n_rows:
        diagonal, rest = copy_of(room, damping)
        column_squares(A, diagonal)
        _by_columns(At, n_rows, diagonal, w, dual_w, strength, sweeps, enough, pulse, rest)
        if size > largest_factor or _violation(w, dual_w, strength) <= enough:
            return
    H, room = gram(A, size, pulse, room)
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
        _solve_keeping_signs(H, w, dual_w, strength, pulse, room)
        # More accuracy is cheap, now that the Hessian is paid for.
        if _violation(w, dual_w, strength) <= enough / 5:
            return
        pulse.spend(_SWEEPS * size * size)


@helper
def _by_columns(
    At: Rows,
    n_rows: int,
    diagonal: Floats,
    w: Floats,
    dual_w: Floats,
    strength: float,
    sweeps: int,
    enough: float,
    pulse: Pulse,
    room: Floats,
) -> None:
    """Minimise the model by coordinate descent. `dual_w` follows, as minus its gradient."""
    order, room = indices(room, len(w))
    first, room = copy_of(room, dual_w)
    Ad, seed = zeros(room, n_rows)[0], len(w)
    for sweep in range(1, sweeps + 1):
        seed = shuffle(order, seed)
        for j in order:
            target = diagonal[j] * w[j] + first[j] - row_dot(At, j, Ad, 0)
            new = _soft_threshold(target, strength) / diagonal[j]
            if new != w[j]:
                row_add(At, j, new - w[j], Ad, 0)
                w[j] = new
        if sweep % 5 == 0 or sweep == sweeps:
            for j in range(len(w)):
                dual_w[j] = first[j] - row_dot(At, j, Ad, 0)
            if _violation(w, dual_w, strength) <= enough:
                break
        pulse.spend(2 * pass_work(At))


@helper(inline=True)
def _move(H: Floats, w: Floats, dual_w: Floats, j: int, new: float) -> None:
    """Set w[j], and keep `dual_w` at minus the gradient of the quadratic."""
    change, w[j] = new - w[j], new
    for other in range(len(w) if change != 0 else 0):
        dual_w[other] -= change * H[unsigned(j * len(w) + other)]


@helper
def _solve_keeping_signs(
    H: Floats, w: Floats, dual_w: Floats, strength: float, pulse: Pulse, room: Floats
) -> None:
    """Move w to the minimum with its signs, fixing at zero each weight that reaches it."""
    (used, room), size = indices(room, len(w)), 0
    for j in range(len(w)):
        used[size] = j
        size += w[j] != 0
    if not size:
        return
    block, room = take(room, size * size)
    v, room = take(room, size)
    move, room = take(room, size)
    column, room = take(room, size)
    for c in range(size):
        v[c], move[c] = w[used[c]], dual_w[used[c]] - math.copysign(strength, w[used[c]])
        for other in range(size):
            block[c * size + other] = H[used[c] * len(w) + used[other]]
    factor, _ = factorise(block, size, pulse, room)
    solve_by(factor, move)
    # Fixing weights takes DᵀD from the inverse Hessian. D reuses the memory of the block.
    D = block
    for count in range(size):
        first, reach = -1, 1.0
        for c in range(size):
            if v[c] * move[c] < 0 and -v[c] / move[c] < reach:
                first, reach = c, -v[c] / move[c]
        add(v, reach, move)
        if first < 0:
            break
        fill(column, 0.0)
        v[first], column[first] = 0.0, 1.0
        solve_by(factor, column)
        for row in range(count):
            add(column, -D[row * size + first], D[row * size :])
        if not column[first] > 0:
            break
        pivot, along = math.sqrt(column[first]), move[first] / column[first]
        for c in range(size):
            D[count * size + c] = column[c] / pivot
            move[c] = (1 - reach) * (move[c] - along * column[c]) if v[c] != 0 else 0.0
    for c in range(size):
        _move(H, w, dual_w, used[c], v[c])
