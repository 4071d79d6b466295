"""Run a textbook method to its end, and certify the result as the fast solver's is certified."""

import math
from collections.abc import Iterator
from random import Random

import numpy as np

from widemargin.kernels.kernel import OVERFLOW
from widemargin.kernels.points import TileBuffer
from widemargin.runtime.arrays import Floats
from widemargin.solvers.dual import block
from widemargin.solvers.dual.optimality import Solution, conclude
from widemargin.solvers.dual.owner import Owner
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.stopping import Limits, aim_of, is_finished
from widemargin.solvers.textbook.pairs import METHODS
from widemargin.solvers.textbook.state import State
from widemargin.solvers.textbook.step import StepValues

#: All of K is stored, which for this many rows takes 200 MB.
MOST_ROWS = 5_000
#: A run has stalled when its violation has not halved in this many steps, plus so many a row.
_PATIENCE, _PATIENCE_PER_ROW = 50_000, 100


class SingleStep(block.Round):
    """A round of one step, whose violation is measured after it. `state` is the solver's own."""

    values: StepValues
    state: State


def solve_textbook(
    method: str,
    sign: float,
    seed: int,
    problem: Problem,
    owner: Owner,
    limits: Limits,
    start: Floats | None = None,
    watch: block.Watch | None = None,
) -> Solution:
    """As `block.solve`, for a C-classifier. The steps are taken with y multiplied by `sign`."""
    n, y = problem.n_rows, problem.p
    if n > MOST_ROWS:
        raise ValueError(
            f"solver={method!r} is for small data: it takes at most {MOST_ROWS:,} rows for each "
            f"pair of classes, and got {n:,}. Use solver='auto', or fewer rows."
        )
    if not math.isfinite(owner.magnitude):
        raise ValueError(OVERFLOW)
    a = np.zeros(n) if start is None else problem.starting_point(start)
    C = problem.high - problem.low
    if math.isinf(C[0]):
        # On inseparable data pair steps raise α for ever, and cannot tell that from slow progress.
        block.solve(problem, owner.fork(), limits)  # This raises the error.
    owner.check(problem, a, limits.negligible)
    K = owner.tile(np.arange(n), np.float64, TileBuffer())[:, :n]
    state = State(K, sign * y, C, np.abs(a), limits.tol)

    steps, ending = 0, limits.reached(0)
    for _ in range(2):  # The second time, it aims lower by what rounding could hide.
        for values, violation in () if ending else _descend(state, method, seed):
            steps += 1
            if watch:
                pair, dual = np.array([values.i, values.j]), state.objectives()[1]
                report = SingleStep(steps, violation, dual, y * state.alpha, pair, n, method)
                report.values, report.state = values, state
                watch(report)
            if ending := limits.reached(steps):
                break
        # The running b served only to choose pairs. The model's b comes from all the rows, afresh.
        a = y * state.alpha + 0.0
        checked = owner.check(problem, a, limits.negligible)
        assert checked is not None  # It was given no deadline.
        summary = checked
        if is_finished(summary, limits.tol) or state.violation() > state.tol:
            break
        state.tol = aim_of(summary, limits.tol)
    return conclude(problem, owner, summary, a, steps, limits.tol, ending or "stalled")


def _descend(state: State, method: str, seed: int) -> Iterator[tuple[StepValues, float]]:
    """Yield each step and the violation after it, until that is within `tol` or stops falling."""
    record = state.violation()
    if record <= state.tol:
        return
    idle, patience = 0, _PATIENCE + _PATIENCE_PER_ROW * len(state.y)
    for values in METHODS[method](state, Random(seed)):
        violation = state.violation()
        if violation <= state.tol:  # Rounding builds up in the cache, so make sure.
            state.rebuild_errors()
            violation = state.violation()
        yield values, max(violation, 0.0)
        record, idle = (violation, 0) if violation < record / 2 else (record, idle + 1)
        if violation <= state.tol or idle > patience:
            return
