"""The way from Python into the solver's loop, and the work that the loop hands back.

Sums over many rows come back here, to a `Gram`. That is where threads, BLAS, a user's function and
a cluster come in, and where Ctrl-C is heard.
"""

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from widemargin.kernels.float32 import Float32Bound
from widemargin.kernels.gram import WORTH_KEEPING, Gram
from widemargin.kernels.kernel import OVERFLOW
from widemargin.kernels.tile import RowSource, loops_can_compute, row_source
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.room import borrowed
from widemargin.runtime.threads import single_threaded_blas
from widemargin.solvers.dual.limits import Limits
from widemargin.solvers.dual.optimality import Units
from widemargin.solvers.dual.problem import INSEPARABLE, Problem
from widemargin.solvers.dual.results import Results
from widemargin.solvers.dual.smo import Problems, solve_all
from widemargin.solvers.dual.state import Host, Settings, room_needed

#: A tile costs size², and should stay small beside the update of every row. So working sets start
#: at the wider size only from this many rows on.
_NARROW, _WIDE, _MANY_ROWS = 384, 1024, 12_000
#: The tile and the Newton finish may take this much of the cache for each entry.
_BYTES_PER_ENTRY = 4 * 8
#: A problem with no more variables may grow into one working set, whatever its share of the cache.
ALWAYS_FITS = 2048
#: A log of this many changes is worth more work than catching every row up, once it is full.
_LOG_PER_ROW, _LEAST_LOG = 4, 2**16


class Round(NamedTuple):
    """The state after one round. `a` is the solver's own array: copy it to keep it."""

    steps: int
    #: Among the active rows, before the round.
    violation: float
    dual: float
    a: Floats
    working_set: Indices
    active: int
    method: str


class Batch(NamedTuple):
    """Tasks for one call of the solver. The problem's bounds have the axes variant and task."""

    problem: Problem
    #: As in `smo.Problems`.
    rows: Indices
    n_rows: Indices
    start: Floats
    growth: Floats
    #: Whether each task is one working set.
    is_whole: bool


def solve(
    batch: Batch,
    gram_of: Callable[[Indices], Gram],
    limits: Limits,
    watch: Callable[[int, Round], None] | None = None,
) -> Results:
    """`gram_of` gives K among some rows, and `watch` follows each task's first variant."""
    problem = batch.problem
    results = Results.unchecked(problem.low.shape, problem.n_rows)
    requests = _Requests(batch, gram_of, limits, watch, results)
    if len(batch.rows) == 1:
        gram = requests.gram(0)
        magnitudes = np.array([gram.magnitude])
    else:  # This `Gram` speaks for all tasks. A task's first row stands in for its padding.
        is_real = np.arange(problem.n_rows) < batch.n_rows[:, None]
        rows = np.where(is_real, batch.rows, batch.rows[:, :1])
        gram = gram_of(rows.ravel())
        magnitudes = gram.points.magnitude(rows)
    if not math.isfinite(magnitudes.max()):
        raise ValueError(OVERFLOW)
    least = max(_NARROW if problem.n_rows < _MANY_ROWS else _WIDE, gram.least_working_set)
    size, affordable = problem.p.shape[-1], int(math.sqrt(limits.cache_bytes / _BYTES_PER_ENTRY))
    settings = Settings(
        limits.tol,
        int(min(limits.max_steps, 2**62)),
        limits.shrinking,
        limits.polish and batch.is_whole,
        batch.is_whole,
        least,
        max(_WIDE, least, size if size <= ALWAYS_FITS else affordable),
        in_float32 := not batch.is_whole and gram.allows_float32,
        gram.float32_bound if in_float32 else Float32Bound(),
        in_float32 * max(_LOG_PER_ROW * problem.n_rows, _LEAST_LOG),
        watch is not None,
    )
    source, points = RowSource(), gram.points
    # Costly rows are better made together, on all threads, and kept.
    is_cheap = batch.is_whole or points.cost < WORTH_KEEPING
    if gram.is_local and is_cheap and loops_can_compute(points):
        source = row_source(points, settings.allows_float32)
    for_tile, rest = room_needed(problem.n_rows, size, settings, source)
    box = problem.low, problem.high, problem.totals, np.zeros(results.steps.shape) + problem.unit
    problems = Problems(
        batch.rows,
        batch.n_rows,
        magnitudes,
        problem.p,
        problem.group,
        *box,
        batch.start,
        batch.growth,
    )
    kind = Units(int(problem.levels), problem.is_regression, 0.0, 1.0, 1.0)
    host = Host._make(getattr(requests, name) for name in Host._fields)
    with borrowed(for_tile + rest) as room, requests.held:
        rooms, first = (room[:for_tile], room[for_tile:]), 0
        while True:
            try:
                solve_all(problems, first, kind, settings, source, host, *rooms, results)
                return results
            except TimeoutError:  # That task stays unchecked. The later ones go to their starts.
                first = max(first, requests.task) + 1


def _indices(memory: memoryview) -> Indices:
    return np.frombuffer(memory, np.intp)


def _dtype(in_float32: int) -> Any:
    return np.float32 if in_float32 else np.float64


class _Requests:
    """The methods of `Host`."""

    def __init__(
        self,
        batch: Batch,
        gram_of: Callable[[Indices], Gram],
        limits: Limits,
        watch: Callable[[int, Round], None] | None,
        results: Results,
    ) -> None:
        self._batch, self._watch, self._results = batch, watch, results
        self._gram = lru_cache(1)(lambda task: gram_of(batch.rows[task, : batch.n_rows[task]]))
        #: The last task that has asked for kernel values.
        self.task = 0
        self.lateness, self._last_moment = limits.lateness, limits.last_moment
        self.held, self._limits_blas = ExitStack(), False

    def gram(self, task: int) -> Gram:
        self.task = task
        return self._gram(task)

    def fill(self, task: int, tile: memoryview, chosen: memoryview, in_float32: int) -> None:
        if len(rows := _indices(chosen)):
            self.gram(task).fill(
                rows, np.frombuffer(tile, _dtype(in_float32)).reshape(len(rows), -1)
            )

    def sums(
        self,
        task: int,
        sums: memoryview,
        chosen: memoryview,
        others: memoryview,
        weights: memoryview,
        in_float32: int,
    ) -> None:
        terms = _indices(chosen), _indices(others), np.frombuffer(weights), _dtype(in_float32)
        np.frombuffer(sums)[:] = self.gram(task).sums_in_time(*terms, self._last_moment)

    def checked_sums(
        self,
        task: int,
        sums: memoryview,
        errors: memoryview,
        chosen: memoryview,
        others: memoryview,
        weights: memoryview,
    ) -> None:
        terms = _indices(chosen), _indices(others), np.frombuffer(weights)
        found = self.gram(task).checked_sums(*terms, self._last_moment)
        np.frombuffer(sums)[:], np.frombuffer(errors)[:] = found

    def limit_blas(self) -> None:
        """Only when it is needed, since it takes as long as a small fit's Newton finish."""
        if not self._limits_blas:
            self._limits_blas = True
            self.held.enter_context(single_threaded_blas())

    def watch(
        self,
        task: int,
        variables: memoryview,
        steps: int,
        violation: float,
        dual: float,
        active: int,
        is_newton: int,
    ) -> None:
        assert self._watch is not None
        size = self._batch.n_rows[task] * (1 + self._batch.problem.is_regression)
        a, method = self._results.a[0, task, :size], "Newton" if is_newton else "pair steps"
        chosen = _indices(variables).copy()
        self._watch(task, Round(steps, violation, dual, a, chosen, active, method))

    def refuse(self) -> None:
        raise ValueError(INSEPARABLE)
