"""Run a textbook method to its end, and certify the result as the fast solver's is certified."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from random import Random

import numpy as np

from widemargin.kernels.gram import Gram
from widemargin.runtime import simd
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.dual import driver
from widemargin.solvers.dual.driver import Batch, Round
from widemargin.solvers.dual.limits import Limits
from widemargin.solvers.dual.results import Results
from widemargin.solvers.dual.stopping import OPTIMAL, OUT_OF_STEPS, OUT_OF_TIME, STALLED, aim
from widemargin.solvers.textbook.pairs import METHODS
from widemargin.solvers.textbook.state import State
from widemargin.solvers.textbook.step import StepValues

#: All of K is stored, which for this many rows takes 200 MB.
MOST_ROWS = 5_000
#: A run has stalled when its violation has not halved in this many steps, plus so many a row.
_PATIENCE, _PATIENCE_PER_ROW = 50_000, 100
_BOX = "low", "high", "totals"


class SingleStep(Round):
    """A round of one step, whose violation is measured after it. `state` is the solver's own."""

    values: StepValues
    state: State


@dataclass(frozen=True)
class Textbook:
    """A method for C-classifiers. Its steps are taken with y multiplied by `sign`."""

    method: str
    sign: float
    seed: int

    def solve(
        self,
        batch: Batch,
        gram_of: Callable[[Indices], Gram],
        limits: Limits,
        watch: Callable[[int, Round], None] | None,
    ) -> Results:
        """As `driver.solve`, with the first variant of each task by this method."""
        problem, starts = batch.problem, batch.start.copy()
        if problem.n_rows > MOST_ROWS:
            raise ValueError(
                f"solver={self.method!r} is for small data: it takes at most {MOST_ROWS:,} rows "
                f"for each pair of classes, and got {problem.n_rows:,}. Use solver='auto', or "
                "fewer rows."
            )
        # The fast solver does the folds. It also refuses a hard margin on inseparable data, where
        # pair steps would raise α for ever, and could not tell that from slow progress.
        is_needed = len(batch.growth) > 1 or np.isinf(problem.high).any()
        results = driver.solve(
            batch, gram_of, limits if is_needed else replace(limits, max_steps=0)
        )
        for task, n in enumerate(batch.n_rows.tolist()):
            rows, one = batch.rows[task, :n], slice(task, task + 1)
            box = {name: getattr(problem, name)[:1, one, :n].copy() for name in _BOX}
            own = replace(
                problem, n_rows=n, p=problem.p[one, :n], group=problem.group[one, :n], **box
            )
            alone = Batch(own, rows[None], batch.n_rows[one], starts[one, :n], np.ones(1), False)
            found = self._solve_one(alone, gram_of(rows), limits, watch and partial(watch, task))
            results.a[0, task, :n], ending = found.a[0, 0], (found.steps[0, 0], found.status[0, 0])
            results.store(0, task, found.verdict(0), *ending)
        return results

    def _solve_one(
        self, batch: Batch, gram: Gram, limits: Limits, watch: Callable[[Round], None] | None
    ) -> Results:
        problem, n = batch.problem, batch.problem.n_rows
        y, C = problem.p[0], (problem.high - problem.low)[0, 0]

        def checked(a: Floats) -> Results:
            """The running b served only to choose pairs. The model's comes from all the rows."""
            only_a_check = replace(limits, max_steps=0, deadline=math.inf)
            return driver.solve(batch._replace(start=a[None] + 0.0), lambda _: gram, only_a_check)

        def limit(steps: int) -> int | None:
            is_late = limits.lateness()
            return OUT_OF_STEPS if steps >= limits.max_steps else OUT_OF_TIME if is_late else None

        results, K = checked(batch.start[0]), np.empty((n, simd.padded(n, np.float64)))
        gram.fill(np.arange(n), K)
        state = State(K[:, :n], self.sign * y, C, np.abs(results.a[0, 0]), limits.tol)
        steps, ending = 0, limit(0)
        for _ in range(2):  # The second time, it aims lower by what rounding could hide.
            for values, violation in () if ending else _descend(state, self.method, self.seed):
                steps += 1
                if watch:
                    pair, dual = np.array([values.i, values.j]), state.objectives()[1]
                    report = SingleStep(
                        steps, violation, dual, y * state.alpha, pair, n, self.method
                    )
                    report.values, report.state = values, state
                    watch(report)
                if ending := limit(steps):
                    break
            results = checked(y * state.alpha)
            if results.status.item() == OPTIMAL or state.violation() > state.tol:
                break
            state.tol = aim(limits.tol, results.violation.item() - max(state.violation(), 0.0))
        results.steps[:] = steps
        results.status[results.status != OPTIMAL] = ending or STALLED
        return results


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
