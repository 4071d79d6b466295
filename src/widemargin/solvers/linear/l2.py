"""The penalty ½‖w‖²: coordinate descent on the dual while it is quick, then Newton's method."""

import math

import numpy as np

from widemargin.runtime.arrays import Floats, Written
from widemargin.runtime.loops import entry_point, helper
from widemargin.runtime.room import copy, indices, take, zeros
from widemargin.solvers.linear.matrices import (
    BLAS_SPEED,
    add,
    dot,
    pass_work,
    shuffle,
    squared_distance,
)
from widemargin.solvers.linear.problem import Posed, Problem, measure, point_at
from widemargin.solvers.linear.progress import RUNNING, Progress, State, record
from widemargin.solvers.linear.steps import (
    FIRST_SOFTNESS,
    factor_work,
    line_search,
    newton_direction,
    set_rho,
)

#: With a smooth loss and at most this many columns, a Newton step costs only a few sweeps.
_NARROW = 130
#: The work of a round, in passes over all rows. The first is short, as most rows drop out after it.
_FIRST_PASSES, _PASSES = 2, 4
#: A round ends early once a sweep gains only this share of what its best one did.
_LEAST_GAIN = 1e-3
#: More rounds would leave Newton's method too little of the default `max_iter`.
_MOST_ROUNDS = 200
#: Newton's method starts where a row's curvature is about this many times the penalty's.
_FIRST_CURVATURE = 300
#: An outer iteration multiplies the smoothing by the first, or by the second if it took one step.
_DECAY, _QUICK_DECAY = 0.3, 0.2
#: An outer iteration ends once ‖gradient‖² is within this multiple of rho·‖a − centre‖².
_INNER_TOLERANCE = 10


def minimise(
    problem: Problem,
    progress: Progress,
    seed: int,
    largest_factor: int,
    room: Floats,
    start: tuple[Floats, Floats],
) -> State:
    w, a, state = start[0].copy(), start[1].copy(), State(RUNNING)
    if not (problem.loss.squared and problem.width <= min(_NARROW, len(problem.norms) // 3)):
        state = descend(problem, progress, state, w, a, seed, room)
    if state.status == RUNNING:
        state = newton(problem, progress, state, w, a, largest_factor, room)
    return state


@entry_point
def descend(
    problem: Posed,
    progress: Written[Progress],
    state: State,
    w: Written[Floats],
    a: Written[Floats],
    seed: int,
    room: Written[Floats],
) -> State:
    """Move w and a by rounds of sweeps, until Newton's method looks cheaper."""
    X, loss, n, k = problem.X, problem.loss, len(problem.norms), problem.loss.n_scores
    point, room = point_at(problem, w, a, room)
    rho, room = take(room, n)
    order, room = indices(room, n)
    wanted, room = take(room, len(a))
    earlier_gaps = np.inf, np.inf
    for i in range(n):  # A row of zeros needs a rho above 0, and more than ‖x‖² shortens a step.
        rho[i] = max(problem.norms[i], 1e-8 / loss.costs[i])
    while True:
        # Shrinking: a round visits the rows that would move, each until it does not.
        loss.prox(a, point.slack, rho, wanted)
        count = 0
        for i in range(n):
            order[count], moves = i, False
            for j in range(i * k, i * k + k):
                moves |= wanted[j] != a[j]
            count += moves
        copy(point.dual_w, w)
        visits, best_gain = 0, 0.0
        passes = _PASSES if state.iterations else _FIRST_PASSES
        while count and visits < passes * n:
            progress.pulse.spend(2 * min(k, 3) * pass_work(X) * count / n)
            seed, visits = shuffle(order[:count], seed), visits + count
            count, gain = loss.sweep(X, order[:count], rho, wanted, a, w, room)
            best_gain = max(best_gain, gain)
            if gain < _LEAST_GAIN * best_gain:
                break
        point = measure(problem, point, room)
        state = record(problem, progress, state, point)
        if state.status != RUNNING or state.iterations == _MOST_ROUNDS:
            break
        gap = max(state.lowest - state.highest, 0.0)
        if state.iterations > len(earlier_gaps):
            # Extrapolate from the last two rounds. A long descent is likely to stay long.
            aim = progress.aim ** (2 if loss.squared else 1) * point.primal
            rounds = 2 * max(math.log(gap / aim), 1.0) / math.log(earlier_gaps[0] / gap)
            work = max(rounds, state.iterations / 2) * _round_work(problem, visits)
            if not work < _newton_work(problem, count):
                break
        earlier_gaps = earlier_gaps[1], gap
    return state


@helper
def _round_work(problem: Problem, visits: int) -> float:
    """Return roughly the work of a round: its visits, each to a few classes, and its measure."""
    one_pass, k = pass_work(problem.X), problem.loss.n_scores
    visit = min(k, 3) * (2 * one_pass / len(problem.norms) + 15)
    return visits * visit + 1.5 * max(k, 2) * one_pass


@helper
def _newton_work(problem: Problem, n_free: int) -> float:
    """Return roughly the work of Newton's method, with this many free rows."""
    X, n, k = problem.X, len(problem.norms), problem.loss.n_scores
    length, columns = min(k, 2) * len(X.values) / n, k * problem.width
    size = min(n_free, columns)
    gram = min(n_free * length * length / 2, size * size * max(n_free, columns) / BLAS_SPEED / 2)
    direct = gram + factor_work(size)
    iterative = 100 * (min(k, 2) * pass_work(X) * n_free / n + columns)
    step = min(direct, iterative) + 3 * n_free * length + k * (3 * pass_work(X) + 10 * n)
    return step * (6 if problem.loss.squared else min(4 + n_free / 4, 40))  # Corners take steps.


@entry_point
def newton(
    problem: Posed,
    progress: Written[Progress],
    state: State,
    w: Written[Floats],
    a: Written[Floats],
    largest_factor: int,
    room: Written[Floats],
) -> State:
    """The augmented Lagrangian method, with Newton's method inside.

    A proximal term ½·rho·‖a − centre‖² in the dual smooths the corners of the loss. The primal is
    then piecewise quadratic with gradient w − Xᵀ·loss.prox(centre, slack, rho), and Newton's method
    minimises it. The centre then moves to those multipliers, and rho falls. A squared loss is
    smooth already, so it ends with rho = 0, except in outliers.
    """
    loss, n, k = problem.loss, len(problem.norms), problem.loss.n_scores
    point, room = point_at(problem, w, a, room)
    centre, room = zeros(room, len(a))
    slack, room = take(room, len(point.slack))
    rho, room = take(room, n)
    descent, room = take(room, len(w))
    direction, room = take(room, len(w))
    is_ill_conditioned, total_cost, pulse = False, 0.0, progress.pulse
    for cost in loss.costs:
        total_cost += cost
    smoothing, least = total_cost / n * problem.typical_norm / _FIRST_CURVATURE, 0.0
    softness = FIRST_SOFTNESS if loss.squared else 0.0
    if not loss.squared:  # Round the corners over the distance that a typical row is out by.
        loss.slack_at(centre, slack)
        origin = loss.terms(slack, centre)[0]
        typical = min(point.primal, origin) / total_cost
        smoothing, least = max(smoothing, typical), 1e-10 * typical
    while True:
        if loss.squared and smoothing < 0.5:  # rho is below the loss's own curvature.
            smoothing = 0.0
        copy(a, centre)
        copy(point.slack, slack)
        set_rho(problem, smoothing, softness, rho)
        loss.prox(centre, slack, rho, a)
        point, steps = measure(problem, point, room), 0
        while True:
            steps += 1
            copy(point.dual_w, descent)
            add(descent, -1.0, w)
            B, rest = loss.hessian(problem.X, problem.width, a, rho, room)
            is_ill_conditioned = newton_direction(
                B, descent, direction, is_ill_conditioned, largest_factor, pulse, rest
            )
            length = line_search(problem, point, direction, slack, centre, rho, 1.0, pulse, room)
            point = measure(problem, point, room)
            state = record(problem, progress, state, point)
            if state.status != RUNNING:
                return state
            proximal_term = 0.0
            for i in range(n):
                for j in range(i * k, i * k + k):
                    proximal_term += rho[i] * (a[j] - centre[j]) ** 2
            if squared_distance(w, point.dual_w) <= _INNER_TOLERANCE * proximal_term:
                break
            if proximal_term and not length * dot(descent, direction) > 1e-15 * point.primal:
                break  # Rounding allows no better.
        decay = _DECAY if steps > 1 else _QUICK_DECAY
        smoothing, softness = max(decay * smoothing, least), decay * softness
