"""The fits of a search, each of which starts from what an earlier one found.

Folds carry their held-out rows at weight 0, so all folds and values of C have the same rows. One
gradient then serves them all, and a check computes only the effect of the multipliers that changed.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from widemargin.kernels.kernel import Kernel, take_rows
from widemargin.models.prediction import Predictor
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.threads import parallel_map
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.owner import Owner
from widemargin.solvers.dual.stopping import Limits
from widemargin.training.assembly import Fit, assemble
from widemargin.training.solving import TaskSolver
from widemargin.training.source import LocalSource
from widemargin.training.stored_kernels import sources_in_turn
from widemargin.training.tasks import Targets, Task, Tasks


class Fold(NamedTuple):
    targets: Targets
    test: Indices


class Cell(NamedTuple):
    #: Its place in the grid.
    number: int
    machine: Machine
    kernel: Kernel


class HeldOut(NamedTuple):
    """One decision function on the held-out rows of its own two classes."""

    rows: Indices
    values: Floats
    positive: Array


class FoldFit(NamedTuple):
    fit: Fit
    #: For each decision function.
    held_out: list[HeldOut]
    #: Returns every decision function's values on all the held-out rows.
    test_values: Callable[[], Floats]


class _LastFit(NamedTuple):
    owner: Owner
    #: Each row's coefficient in the last fit that trained on it.
    coefficients: Floats
    C: float


#: The last fit of each task, under the bytes of its rows: a fold may lack a class.
_LastFits = dict[bytes, _LastFit]
Report = Callable[[Cell, Iterator[FoldFit]], None]


class CrossValidation(NamedTuple):
    X: Any
    weights: Floats
    folds: list[Fold]
    #: Returns the limits for one cell, whose time starts then.
    limits: Callable[[], Limits]
    #: See `TaskSolver.fold_keys`.
    fold_keys: Floats | None

    def run(self, cells: Sequence[Cell], threads: int, cache_bytes: float, report: Report) -> None:
        """Give `report` each cell with its folds, which are fitted as it iterates over them.

        The widest kernels come first: they take longest, and should not be left to run alone.
        """
        cells = sorted(cells, key=lambda c: (-c.kernel.gamma, c.machine.epsilon, c.machine.C))
        kernels = [kernel for kernel, _ in groupby(cells, key=lambda cell: cell.kernel)]
        for sources in sources_in_turn(
            cells[0].machine, kernels, self.X, self.weights, cache_bytes, threads
        ):
            self._run_paths([c for c in cells if c.kernel in sources], sources, threads, report)

    def _run_paths(
        self, cells: list[Cell], sources: dict[Kernel, LocalSource], threads: int, report: Report
    ) -> None:
        """A cell starts from the first fold of the next smaller C, whichever thread fits that."""
        first_folds: list[Future[_LastFits]] = [Future() for _ in cells]
        paths = [(cell.kernel, cell.machine.epsilon) for cell in cells]

        def fits(place: int) -> Iterator[FoldFit]:
            follows = place > 0 and paths[place - 1] == paths[place]
            last_fits = first_folds[place - 1].result() if follows else {}
            cell, limits = cells[place], replace(self.limits(), polish=False)
            for fold in self.folds:
                fit = self._fit(cell, fold, sources[cell.kernel], limits, last_fits)
                if not first_folds[place].done():
                    first_folds[place].set_result(dict(last_fits))
                yield fit

        def work(place: int) -> None:
            try:
                report(cells[place], fits(place))
            finally:
                first_folds[place].cancel()  # After a failure, its successor must not wait.

        concurrent = all(source.concurrent for source in sources.values())
        parallel_map(work, range(len(cells)), threads if concurrent else 1)

    def _fit(
        self, cell: Cell, fold: Fold, source: LocalSource, limits: Limits, last_fits: _LastFits
    ) -> FoldFit:
        machine, tasks = cell.machine, Tasks(fold.targets)
        solver = TaskSolver(machine, tasks, source.origin, fold_keys=self.fold_keys)
        solved, held_out = [], []
        with source.working():
            for number in range(len(tasks)):
                task = tasks[number]
                owner, start = _resume(last_fits, task, machine.C, source)
                problem = task.problem(machine)
                a = problem.variables(start.copy())
                solved.append(solver.solve(number, task, problem, owner, limits, a))
                np.copyto(start, owner.checked, where=task.weights > 0)
                places = np.flatnonzero(np.isin(task.rows, fold.test))
                values = owner.sums_at(places) + solved[-1].intercept
                held_out.append(HeldOut(task.rows[places], values, task.y[places] > 0))
        fit = assemble(machine, source, tasks, solved)
        model = fit.model

        def test_values() -> Floats:
            if len(tasks) == 1:  # The last check has computed them.
                return held_out[0].values[np.searchsorted(held_out[0].rows, fold.test), None]
            return Predictor(model).decision_values(take_rows(source.X, fold.test), 1)

        if model.kernel != cell.kernel:  # It was fitted on a stored matrix.
            vectors = take_rows(self.X, model.support)
            fit = fit._replace(model=replace(model, kernel=cell.kernel, vectors=vectors))
        return FoldFit(fit, held_out, test_values)


def _resume(
    last_fits: _LastFits, task: Task, C: float, source: LocalSource
) -> tuple[Owner, Floats]:
    """Start the task's next fit. Returns its owner, and the coefficients to start from."""
    key = task.rows.tobytes()
    if last := last_fits.get(key):  # Bounds, and so most multipliers, grow with C.
        last_fits[key] = _LastFit(last.owner.fork(C / last.C), C / last.C * last.coefficients, C)
    else:  # Its forks share this owner's kernel matrix across threads, so it has no cache.
        last_fits[key] = _LastFit(source.owner(task.rows, 1, 0), np.zeros(len(task.rows)), C)
    return last_fits[key][:2]
