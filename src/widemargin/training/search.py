"""The fits of a search. Under one kernel, folds and values of C are variants of the same tasks."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from widemargin.kernels.kernel import Kernel
from widemargin.models.model import KernelModel
from widemargin.runtime.arrays import Array, Indices
from widemargin.runtime.threads import parallel_map
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.stopping import Limits
from widemargin.training.assembly import Solutions
from widemargin.training.folds import N_FOLDS, Calibration, Variants
from widemargin.training.solving import TaskSolver
from widemargin.training.source import LocalSource
from widemargin.training.tasks import Targets, Tasks, warm_start

#: The most coefficients to solve for at one time: variants times rows times classes.
_MOST_COEFFICIENTS = 2**22


class Fold(NamedTuple):
    #: Its own classes are numbered from 0. They are those in the mask `classes`.
    targets: Targets
    classes: Array
    test: Indices


class Cell(NamedTuple):
    #: Its place in the grid.
    number: int
    machine: Machine
    kernel: Kernel


class Solved(NamedTuple):
    """Cells that differ only in C. Fold f of cell c is model c·folds + f of `solutions`."""

    cells: list[Cell]
    solutions: Solutions
    source: LocalSource
    seconds: float


class CrossValidation(NamedTuple):
    X: Any
    #: Of all the rows, each of which is carried if it has weight.
    targets: Targets
    folds: list[Fold]
    #: Returns the limits for one cell, whose time starts then.
    limits: Callable[[], Limits]
    #: For each fold, if probabilities are wanted.
    inner: list[Calibration]

    def run(
        self,
        cells: Sequence[Cell],
        threads: int,
        cache_bytes: float,
        report: Callable[[Solved], None],
    ) -> None:
        """Solve every fold of these cells. `report` is called from the threads that do."""
        # The narrowest kernels come first: they take longest, and should not be left to run alone.
        cells = sorted(cells, key=lambda c: (-c.kernel.gamma, c.machine.epsilon, c.machine.C))
        paths = [list(path) for _, path in groupby(cells, lambda c: (c.kernel, c.machine.epsilon))]
        tasks, weights = Tasks(self.targets), self.targets.weights
        source = LocalSource(cells[0].machine, cells[0].kernel, self.X, weights)
        # Each path may fill half of the cache, so that two can always run side by side.
        room = int(cache_bytes / min(cache_bytes / 2, 8 * len(weights) ** 2))
        lanes = min(threads, len(paths), room) if source.points.thread_safe else 1

        def solve(path: list[Cell]) -> None:
            own = source.with_kernel(path[0].kernel, threads // lanes)
            self._solve_path(path, tasks, own, cache_bytes / 2, report)

        parallel_map(solve, paths, lanes)

    def _solve_path(
        self,
        path: list[Cell],
        tasks: Tasks,
        source: LocalSource,
        cache_bytes: float,
        report: Callable[[Solved], None],
    ) -> None:
        """Solve cells in the order of C, as many at a time as memory and `max_time` allow."""
        bounds, inner = np.array([fold.targets.bounds for fold in self.folds]), self.inner
        each = bounds.size * max(1, tasks.n_classes - 1) * (1 + N_FOLDS * bool(inner))
        count = max(1, _MOST_COEFFICIENTS // each) if self.limits().deadline == np.inf else 1
        previous: KernelModel | None = None
        for first in range(0, len(path), count):
            cells, started = path[first : first + count], time.perf_counter()
            machine, Cs = cells[0].machine, np.array([cell.machine.C for cell in cells])
            factors = np.repeat(Cs / machine.C, len(bounds))
            growth = factors / np.append(1.0, factors[:-1])  # Most multipliers grow with C.
            variants = Variants(factors[:, None] * np.tile(bounds, (len(cells), 1)), growth)
            if inner:
                variants = variants.calibrated(inner * len(cells))
            solver = TaskSolver(
                machine, tasks, variants, source, warm_start(machine, previous, tasks)
            )
            solutions = solver.solve(replace(self.limits(), cache_bytes=cache_bytes, polish=False))
            if first + count < len(path):
                last = len(factors) - 1, cells[-1].machine, source, self.folds[-1].classes
                previous = solutions.model(*last)
            report(Solved(cells, solutions, source, time.perf_counter() - started))
