"""SMO on working sets: the main loop of every fit. It solves the problem in `problem.py`:

    maximise    p·a − ½ aᵀKa
    subject to  low ≤ a ≤ high,  and a fixed sum of a within each group.

A *round* selects a working set, solves the problem in those variables alone, and updates the
gradient of the active rows. For a small problem the working set is everything. Rounds may use
float32 and shrinking, so they prove nothing. A *check* reconstructs the gradient in float64,
wherever float32 could have misjudged a row. Only a check gives a certificate.

    selection.py    the next working set, and when to shrink and unshrink
    subproblem.py   how a working set is solved: pair steps, and when to go to Newton
    gradient.py     updating the gradient, and checking it
    stopping.py     when the rounds pause for a check, and when the fit stops
    driver.py       the way in from Python, and the way back out to it
"""

from typing import NamedTuple

import numpy as np

from widemargin.kernels.tile import RowSource
from widemargin.runtime.arrays import Floats, Groups, Indices, ThreeD, TwoD, Written
from widemargin.runtime.loops import call_python, entry_point, helper
from widemargin.solvers.dual import gradient, scan, selection, stopping, subproblem
from widemargin.solvers.dual.feasibility import make_feasible, snap_residues
from widemargin.solvers.dual.limits import OVERDUE, WORK_PER_LOOK
from widemargin.solvers.dual.optimality import (
    Units,
    Verdict,
    judge,
    level_of,
    levels_for_gap,
    unchecked,
)
from widemargin.solvers.dual.results import Results
from widemargin.solvers.dual.state import (
    Host,
    Settings,
    State,
    new_counters,
    new_gradient,
    new_working_set,
)
from widemargin.solvers.dual.summary import Summary


@helper
def solve(state: State, results: Results) -> Summary:
    """Alternate a look at every row with rounds on the active ones, until a check says stop."""
    while True:
        if not stopping.is_far_from_optimal(state):
            summary = gradient.check(state)
            if stopping.is_met(state, summary):
                return summary
        stopping.begin_rounds(state)
        selection.begin_rounds(state)
        while stopping.allows_a_round(state):
            selection.select(state)
            if stopping.looks_solved(state):
                break
            depth, target = stopping.target(state)
            moved, is_newton = subproblem.solve(state, depth, target)
            _record_round(state, results, is_newton)
            gradient.update(state)
            if stopping.ends_the_rounds(state, moved):
                break
            selection.adapt(state)
        # Rounding leaves some multipliers a hair off their bounds, where they count as free.
        _, low, high, _, a, _ = state.variables
        snap_residues(a, low, high, state.totals, stopping.harmless_change(state))


@helper
def _record_round(state: State, results: Results, is_newton: bool) -> None:
    """Tell any watcher, and leave a model in case there is no time for a check."""
    now, working_set = state.now, state.working_set
    verdict = unchecked(state.units, working_set.extremes)
    results.store(now.variant, now.task, verdict, now.steps, stopping.OUT_OF_TIME)
    if state.settings.is_watched and now.variant == 0:
        progress = now.steps, now.violation, now.dual, now.n_active, is_newton
        call_python(state.host.watch, now.task, working_set.variables[: now.count], *progress)
        now.work += WORK_PER_LOOK


class Problems(NamedTuple):
    """Some *tasks*, each on its own rows and padded to one length, in some *variants*.

    Variants, such as folds or values of C, differ only in their bounds. Each starts where the last
    ended, and reuses its kernel values.
    """

    #: For each task: its rows, their number and `Points.magnitude`, and what its variants share.
    rows: TwoD[Indices]
    n_rows: Indices
    magnitudes: Floats
    p: TwoD[Floats]
    group: TwoD[Groups]
    #: For each variant and task.
    low: ThreeD[Floats]
    high: ThreeD[Floats]
    totals: ThreeD[Floats]
    unit: TwoD[Floats]
    #: For each task, each variable's value in the last variant that did not pin it.
    start: Written[TwoD[Floats]]
    #: For each variant, the factor on that start.
    growth: Floats


@entry_point
def solve_all(
    problems: Problems,
    first_task: int,
    kind: Units,
    settings: Settings,
    source: RowSource,
    host: Host,
    tile_room: Written[Floats],
    room: Written[Floats],
    results: Written[Results],
) -> None:
    counters, room = new_counters(room)
    now, n_groups = counters[0], problems.totals.shape[2]
    now.lateness = call_python(host.lateness)
    for task in range(first_task, len(problems.rows)):
        n = problems.n_rows[task]
        rows, size = problems.rows[task, :n], n * (1 + kind.is_regression)
        p, group, start = problems.p[task, :size], problems.group[task, :size], problems.start[task]
        kept_up, rest = new_gradient(room, n, settings.log_capacity)
        most = size if settings.is_whole else min(size, settings.largest_size + 8)
        working_set, rest = new_working_set(rest, most, n_groups)
        now.task, now.has_tile, now.checked_path = task, False, 0.0
        for variant in range(len(problems.growth)):
            low, high = problems.low[variant, task, :size], problems.high[variant, task, :size]
            a, sums = results.a[variant, task, :size], results.sums[variant, task, :n]
            totals, unit = problems.totals[variant, task], problems.unit[variant, task]
            state = State(
                scan.Variables(p, low, high, group, a, sums),
                totals,
                rows,
                Units(kind.levels, kind.is_regression, totals[0], unit, problems.magnitudes[task]),
                settings,
                now,
                kept_up,
                working_set,
                source,
                host,
                tile_room,
                rest,
            )
            now.variant = variant
            if _begin(state, start, problems.growth[variant]):
                verdict = _conclude(state, solve(state, results))
                results.store(variant, task, verdict, now.steps, stopping.status(state, verdict))
            for v in range(size):
                start[v] = a[v] if low[v] < high[v] else start[v]


@helper
def _begin(state: State, start: Floats, growth: float) -> bool:
    """Go to the feasible point nearest growth·start. Returns whether there is time to check it."""
    (_, low, high, group, a, _), now = state.variables, state.now
    now.steps, now.is_warm, largest, is_zero = 0, False, 0.0, True
    for v in range(len(a)):
        a[v] = start[v] = growth * start[v]
        now.is_warm |= a[v] != 0
        largest = max(largest, high[v], -low[v])
    make_feasible(a, low, high, group, state.totals)
    for value in a:
        is_zero &= value == 0
    # Float32 holds no sum of huge bounds, nor tells a hard margin's divergence from rounding.
    now.is_hard = largest == np.inf
    now.in_float32 = now.began_in_float32 = state.settings.allows_float32 and largest <= 1e30
    gradient.begin(state, growth)
    selection.begin(state)
    stopping.begin(state)
    return is_zero or now.lateness < OVERDUE  # A check at zero needs no kernel value.


@helper
def _conclude(state: State, summary: Summary) -> Verdict:
    units, errors = state.units, state.gradient.errors
    levels = level_of(units, summary.first), level_of(units, summary.last)
    slackness = scan.slackness(state.variables, errors, levels_for_gap(units, summary, levels))
    return judge(units, summary, levels, slackness, state.settings.tol)
