"""Many small problems in one compiled call, where block SMO would spend its time in Python.

A batch has a few *tasks*, each on its own rows, and poses each task in several *variants*, such as
folds or values of C. A problem is one working set, solved by the same pair steps and judged by the
same formulas as in block SMO. A float64 row of K is made when a step first needs it, and then
serves all of the task's variants. What pair steps cannot finish here is left to block SMO.
"""

import time
from typing import NamedTuple

import numpy as np

from widemargin.kernels.points import Points, sum_error
from widemargin.kernels.row_store import RowStore, choose_columns, compute_rows, row_store
from widemargin.runtime import simd
from widemargin.runtime.arrays import (
    Flags,
    Floats,
    Groups,
    Indices,
    ThreeD,
    TwoD,
    Written,
)
from widemargin.runtime.loops import entry_point, helper
from widemargin.solvers.dual import newton, pair_steps, scan
from widemargin.solvers.dual.feasibility import balance, make_feasible, snap_residues
from widemargin.solvers.dual.optimality import (
    Units,
    judge,
    level_of,
    levels_for_gap,
    reported_violation,
)
from widemargin.solvers.dual.pair_steps import NEEDS_ROW, SOLVED, UNBOUNDED, Subproblem
from widemargin.solvers.dual.problem import Levels, Problem
from widemargin.solvers.dual.stopping import NEGLIGIBLE, Limits, aim_of, goal_of, is_finished
from widemargin.solvers.dual.subproblem import POLISHED, USUAL_STEPS, newtons_cost
from widemargin.solvers.dual.summary import kkt_violation, summarise

_LANES = simd.lanes(np.float64)
#: Steps times variables in one compiled call, which Ctrl-C cannot interrupt: about 50 ms.
_WORK_PER_CALL = 1e8
#: Steps that take as long as handing a problem to block SMO does.
_COST_OF_HANDING_OVER = 20_000
#: A ν-classifier's goal depends on its margin, which is known only near the solution. So its
#: violation falls in stages, by this factor each.
_STAGE = 0.02
#: No problem that pair steps can finish needs more checks.
_MOST_CHECKS = 200


class Problems(NamedTuple):
    """A `Problem`'s arrays, for each variant and task. A task is padded with pinned variables."""

    #: For each task: its rows, their number, and what all its variants share.
    rows: TwoD[Indices]
    n_rows: Indices
    p: TwoD[Floats]
    group: TwoD[Groups]
    low: ThreeD[Floats]
    high: ThreeD[Floats]
    totals: ThreeD[Floats]
    unit: TwoD[Floats]
    #: For each task, each variable's value in the last variant that did not pin it.
    start: Written[TwoD[Floats]]
    #: For each variant, the factor on that start.
    growth: Floats


class Results(NamedTuple):
    """For each variant and task."""

    a: ThreeD[Floats]
    sums: ThreeD[Floats]
    #: scale, intercept, dual, gap, reported violation, and the violation at the start.
    verdicts: ThreeD[Floats]
    steps: TwoD[Indices]
    #: Whether nothing is left for block SMO to do.
    finished: TwoD[Flags]

    @classmethod
    def unchecked(cls, problem: Problem) -> "Results":
        """Those of problems that there has been no time for."""
        shape = problem.low.shape[:2]
        verdicts = np.empty((*shape, 6))
        verdicts[:] = 1.0, 0.0, -np.inf, np.inf, np.inf, np.inf
        arrays = np.zeros(problem.low.shape), np.zeros((*shape, problem.n_rows)), verdicts
        return cls(*arrays, np.zeros(shape, np.intp), np.zeros(shape, bool))


class _Memory(NamedTuple):
    #: For each row of the data.
    diagonal: Floats
    sensitivity: Floats
    value_share: float
    #: Rows of K, and each variable's place among them, or −1. The last entry counts the rows.
    tile: Written[Floats]
    slots: Written[Indices]
    #: The gradient and the rows' errors; and what pair steps need.
    vectors: Written[TwoD[Floats]]
    scratch: Written[Floats]


def solve_batch(
    problem: Problem,
    rows: Indices,
    n_rows: Indices,
    points: Points,
    limits: Limits,
    start: Floats,
    growth: Floats,
) -> Results:
    """The problem's bounds have the axes variant, task and variable. See `Problems`."""
    results, size = Results.unchecked(problem), problem.p.shape[-1]
    box = problem.low, problem.high, problem.totals, np.zeros(results.steps.shape) + problem.unit
    problems = Problems(rows, n_rows, problem.p, problem.group, *box, start, growth)

    width = simd.padded(size, np.float64)
    tile = simd.aligned_empty(((size if limits.polish else problem.n_rows) * width,), np.float64)
    scratch = simd.aligned_empty((6 * width,), np.float64)
    slots, vectors = np.empty(size + 1, np.intp), np.empty((2, size))
    rounding = points.sensitivities, points.value_share
    memory = _Memory(points.diagonal, *rounding, tile, slots, vectors, scratch)
    store = row_store(points, problem.n_rows)
    basis = newton.Basis.of(size if limits.polish else 0)
    magnitude = points.magnitude(rows[0, : n_rows[0]])
    units = Units(int(problem.levels), problem.is_regression, 0.0, 1.0, magnitude)

    done = 0
    while done < results.steps.size:
        if is_late := limits.reached(-1):
            is_costly = start.any() or problem.totals.any()  # A check at zero needs no kernel.
            if is_costly and time.monotonic() > limits.last_moment:
                break
        allowed = 0 if is_late else int(min(limits.max_steps, 2**62))
        done = _solve(problems, store, memory, basis, units, limits.tol, allowed, results, done)
    return results


@entry_point
def _solve(
    problems: Problems,
    store: RowStore,
    memory: _Memory,
    basis: Written[newton.Basis],
    kind: Units,
    tol: float,
    max_steps: int,
    results: Written[Results],
    done: int,
) -> int:
    """Go on after the first `done` problems, for a short time. Returns how many are then done."""
    n_variants, n_groups, work = len(problems.low), problems.totals.shape[2], 0.0
    polishes = len(basis.variables) > 0
    while done < results.steps.size and work < _WORK_PER_CALL:
        task, variant = divmod(done, n_variants)
        rows = problems.rows[task, : problems.n_rows[task]]
        size = len(rows) * (1 + kind.is_regression)
        width = size + -size % _LANES
        height = size if polishes else len(rows)
        tile = memory.tile[: height * width].reshape((height, width))
        scratch = memory.scratch[: (2 + 2 * n_groups) * width].reshape((2 + 2 * n_groups, width))
        if variant == 0:
            _begin_task(store, memory, rows, size, tile, scratch, polishes)

        p, group = problems.p[task, :size], problems.group[task, :size]
        low, high = problems.low[variant, task, :size], problems.high[variant, task, :size]
        a, sums = results.a[variant, task, :size], results.sums[variant, task, : len(rows)]
        start = problems.start[task]
        for v in range(size):
            a[v] = start[v] = problems.growth[variant] * start[v]
        totals, unit = problems.totals[variant, task], problems.unit[variant, task]
        make_feasible(a, low, high, group, totals)
        units = Units(kind.levels, kind.is_regression, totals[0], unit, kind.magnitude)
        variables = scan.Variables(p, low, high, group, a, sums)
        part = Subproblem(tile, memory.vectors[0, :size], a, low, high, group)

        steps, checks, has_pivoted, outcome = 0, 0, False, SOLVED
        while True:
            _check(store, memory, rows, variables, tile, units.levels)
            summary = summarise(variables, memory.vectors[1], n_groups)
            goal, checks = goal_of(units, summary, tol), checks + 1
            if checks == 1:
                results.verdicts[variant, task, 5] = kkt_violation(summary)
            finished = is_finished(summary, goal) or steps >= max_steps
            free = summary.first.free_count + summary.last.free_count * (n_groups - 1)
            crawls = steps >= newtons_cost(free, size) and outcome != SOLVED
            if not polishes:
                crawls &= steps >= _COST_OF_HANDING_OVER
            is_hopeless = outcome == UNBOUNDED or has_pivoted or checks > _MOST_CHECKS
            if finished or is_hopeless or (crawls and not polishes):
                break
            if steps * size > 2 * _WORK_PER_CALL:
                break

            aim = min(aim_of(summary, goal), kkt_violation(summary) / 2)
            is_staged = units.levels == Levels.MARGIN and _STAGE * kkt_violation(summary) > aim
            if is_staged:
                aim = _STAGE * kkt_violation(summary)
            if not crawls:
                allowed = min(max_steps - steps, USUAL_STEPS * max(size, 100))
                outcome, taken = _descend(store, memory, rows, part, tile, scratch, aim, allowed)
                steps += taken
            if polishes and (crawls or (outcome == SOLVED and not (is_staged or variant))):
                allowed = min(max_steps - steps, USUAL_STEPS * (size + USUAL_STEPS))
                aim = min(aim, POLISHED * max(1.0, abs(summary.first.top) if p[0] else 1.0))
                exact = tile, part.gradient, a, low, high, group
                outcome, taken = newton.polish(exact, basis, n_groups, aim, allowed)
                steps, has_pivoted = steps + taken, crawls or outcome != SOLVED
            snap_residues(a, low, high, totals, goal / NEGLIGIBLE / kind.magnitude)

        for v in range(size):
            start[v] = a[v] if low[v] < high[v] else start[v]
        levels = level_of(units, summary.first), level_of(units, summary.last)
        gap_levels = levels_for_gap(units, summary, levels)
        slackness = scan.slackness(variables, memory.vectors[1], gap_levels)
        verdict = judge(units, summary, levels, slackness)
        record = results.verdicts[variant, task]
        record[0], record[1], record[2], record[3] = verdict[0], verdict[1], verdict[2], verdict[3]
        record[4] = reported_violation(verdict, tol)
        results.steps[variant, task] = steps
        results.finished[variant, task] = finished and np.isfinite(verdict.dual)
        work += size * (steps + 100 + 30 * memory.slots[-1] * (variant == 0))
        done += 1
    return done


@helper(inline=True)
def _begin_task(
    store: RowStore,
    memory: _Memory,
    rows: Indices,
    size: int,
    tile: Floats,
    scratch: Floats,
    whole: bool,
) -> None:
    """Forget the last task's rows of K. Newton's method needs the `whole` matrix, in order."""
    choose_columns(store, rows)
    for v in range(tile.shape[1]):
        scratch[1, v] = memory.diagonal[rows[v % len(rows)]] if v < size else 0.0
        tile[0, v] = 0.0  # Pair steps read the first row before they have asked for any.
    for v in range(size):
        memory.slots[v] = -1
    memory.slots[-1] = 0
    for v in range(size if whole else 0):
        _add_row(store, memory.slots, rows, size, tile, v)
        memory.slots[v] = v


@helper
def _add_row(
    store: RowStore, slots: Indices, rows: Indices, size: int, tile: Floats, v: int
) -> None:
    """Compute variable v's row of K. In regression, it also serves that row's other variable."""
    n, slot = len(rows), slots[-1]
    row, values = v % n, tile[slot]
    compute_rows(store, rows[row : row + 1], rows, tile[slot : slot + 1])
    for column in range(n, size):
        values[column] = values[column - n]
    for column in range(size, len(values)):
        values[column] = 0.0
    slots[size - n + row] = slots[row] = slot
    slots[-1] += 1


@helper(inline=True)
def _check(
    store: RowStore,
    memory: _Memory,
    rows: Indices,
    variables: scan.Variables,
    tile: Floats,
    levels: int,
) -> None:
    """Compute Ka afresh from `Problem.coefficients`, a bound on its error, and the gradient."""
    a, sums, n = variables.a, variables.sums, len(rows)
    coefficients = memory.vectors[0, :n]  # The gradient replaces them at the end.
    for row in range(n):
        sums[row], coefficients[row] = 0.0, a[row] + (a[n + row] if len(a) > n else 0.0)
    if levels == Levels.TUBE:
        balance(coefficients, variables.low, variables.high, 0.0)
    count, terms = 0, memory.vectors[1]  # Their errors replace them at the end.
    for v in range(n):
        weight = coefficients[v]
        if weight != 0:
            if memory.slots[v] < 0:
                _add_row(store, memory.slots, rows, len(a), tile, v)
            values = tile[memory.slots[v]]
            for row in range(n):
                sums[row] += weight * values[row]
            terms[count], count = weight * memory.sensitivity[rows[v]], count + 1
    error = sum_error(terms[:count], memory.value_share)
    for v in range(len(a)):
        row = v - n if v >= n else v
        memory.vectors[0, v] = variables.p[v] - sums[row]
        memory.vectors[1, row] = error * memory.sensitivity[rows[row]]


@helper(inline=True)
def _descend(
    store: RowStore,
    memory: _Memory,
    rows: Indices,
    part: Subproblem,
    tile: Floats,
    scratch: Floats,
    aim: float,
    allowed: int,
) -> tuple[int, int]:
    """Take pair steps, and give them each row that they ask for. Returns the outcome and steps."""
    steps = 0
    pair_steps.load(part, scratch)
    while True:
        outcome, taken, wanted = pair_steps.run(part, memory.slots, scratch, aim, allowed - steps)
        steps += taken
        if outcome != NEEDS_ROW:
            return outcome, steps
        _add_row(store, memory.slots, rows, len(part.a), tile, wanted)
