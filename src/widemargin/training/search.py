"""The fits of a search. Under one kernel, folds and values of C are variants of the same tasks."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from widemargin.kernels.kernel import Kernel, take_rows
from widemargin.models.model import KernelModel, class_pairs
from widemargin.models.prediction import Predictor
from widemargin.models.probability import fit_sigmoid
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.threads import parallel_map
from widemargin.solvers.certificate import STATUSES
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.limits import Limits
from widemargin.training.assembly import Fit
from widemargin.training.folds import N_FOLDS, Calibration, Variants
from widemargin.training.solving import TaskSolver
from widemargin.training.source import LocalSource
from widemargin.training.tasks import Targets, Tasks, warm_start

#: The most coefficients to solve for at one time: variants times rows times classes.
_MOST_COEFFICIENTS = 2**22


@dataclass(frozen=True, eq=False)
class Rows:
    """Checked rows and their targets. Those that any fold uses are carried."""

    X: Any
    targets: Targets


class Split(NamedTuple):
    """One fold of some `Rows`."""

    #: What multiplies each row's bounds. It is 0 for all but the training rows.
    bounds: Floats
    #: A mask of the classes that it trains on. It is [True] if there are no classes.
    classes: Array
    test: Indices
    #: Asks for probabilities.
    inner: Calibration | None


class Path(NamedTuple):
    """Cells that differ only in C, and the folds on which to fit each of them."""

    rows: Rows
    kernel: Kernel
    #: One for each cell, in increasing order of C.
    machines: Sequence[Machine]
    splits: Sequence[Split]
    #: The seconds that a cell may take, on all of these folds together.
    max_time: float


class Fits(NamedTuple):
    """Some cells of a path, on all of its folds. The arrays have the axes cell and fold."""

    #: Their places in the path.
    cells: range
    #: The worst among the pairs of classes. A status is a place in `STATUSES`.
    statuses: Indices
    violations: Floats
    seconds: float
    #: Of a cell and fold, both counted within these fits: the model, and its decision values with
    #: a row for each held-out row and a column for each pair of the fold's classes.
    fit: Callable[[int, int], Fit]
    values: Callable[[int, int], Floats]


def solve_paths(
    paths: Sequence[Path],
    tol: float,
    cache_bytes: float,
    threads: int,
    report: Callable[[int, Fits], None],
) -> None:
    """Solve every cell and fold, with results that do not depend on `threads`.

    The kernels are all of one kind. `report` gets a path's place in `paths` and its fits, from the
    thread that solved them.
    """
    sources = {
        rows: LocalSource(path.machines[0], path.kernel, rows.X, rows.targets.weights)
        for rows, path in {path.rows: path for path in paths}.items()
    }
    # Each path may fill half of the cache, so that two can always run side by side.
    matrix_bytes = 8 * max(len(rows.targets.y) for rows in sources) ** 2
    room = int(cache_bytes / min(cache_bytes / 2, matrix_bytes))
    is_safe = all(source.points.thread_safe for source in sources.values())
    lanes = min(threads, len(paths), room) if is_safe else 1
    limits = Limits(tol=tol, cache_bytes=cache_bytes / 2, polish=False)

    def solve(place: int) -> None:
        path = paths[place]
        source = sources[path.rows].with_kernel(path.kernel, threads // lanes)
        each = len(path.splits) * len(path.rows.targets.y) * len(path.splits[0].classes)
        each *= 1 + N_FOLDS * (path.splits[0].inner is not None)
        count = max(1, _MOST_COEFFICIENTS // each) if path.max_time == math.inf else 1
        cells, previous = range(len(path.machines)), None
        for first in cells[::count]:
            fits = _solve(path, cells[first : first + count], source, limits, previous)
            if first + count < len(cells):
                previous = fits.fit(count - 1, len(path.splits) - 1).model
            report(place, fits)

    # The narrowest kernels come first: they take longest, and should not be left to run alone.
    parallel_map(solve, sorted(range(len(paths)), key=lambda p: -paths[p].kernel.gamma), lanes)


def _solve(
    path: Path, cells: range, source: LocalSource, limits: Limits, previous: KernelModel | None
) -> Fits:
    started, splits, machines = time.perf_counter(), path.splits, [path.machines[c] for c in cells]
    tasks = Tasks(path.rows.targets)
    # Each fold runs along C: scaling the multipliers needs no kernel value, unlike a new fold.
    factors = np.tile([machine.C / machines[0].C for machine in machines], len(splits))
    growth = factors / np.append(1.0, factors[:-1])  # Most multipliers grow with C.
    bounds = np.repeat([split.bounds for split in splits], len(cells), axis=0)
    variants = Variants(factors[:, None] * bounds, growth)
    if inner := [split.inner for split in splits for _ in cells if split.inner is not None]:
        variants = variants.calibrated(inner)
    start = warm_start(machines[0], previous, tasks)
    solver = TaskSolver(machines[0], tasks, variants, source, start)
    solutions = solver.solve(replace(limits, deadline=time.monotonic() + path.max_time))

    def fit(cell: int, fold: int) -> Fit:
        number = fold * len(cells) + cell
        return solutions.fit(number, machines[cell], source, splits[fold].classes)

    def values(cell: int, fold: int) -> Floats:
        number, split = fold * len(cells) + cell, splits[fold]
        if len(tasks) == 1 and not split.bounds[split.test].any():  # The last check has them.
            return solutions.values[number, 0, split.test, None]
        predictor = Predictor(solutions.model(number, machines[cell], source, split.classes))
        return predictor.decision_values(take_rows(path.rows.X, split.test), source.threads)

    shape = len(splits), len(cells), -1
    kept = np.array([solutions.tasks_among(split.classes) for split in splits])[:, None]
    best = STATUSES.index("optimal" if solutions.is_definite else "stationary")
    statuses = solutions.statuses.reshape(shape).max(2, initial=best, where=kept)
    violations = solutions.violations.reshape(shape).max(2, initial=0, where=kept)
    return Fits(cells, statuses.T, violations.T, time.perf_counter() - started, fit, values)


def held_out_sigmoids(values: Floats, labels: Indices, counts: Floats) -> Floats | None:
    """Platt's sigmoids, or None if a class has no row. `labels` number the classes.

    A row of `values` has the decision value of each pair that its class is in, in their order.
    """
    if len(np.unique(labels[counts > 0])) < (n_classes := values.shape[1] + 1):
        return None
    sigmoids = []
    for first, second in class_pairs(n_classes):
        rows = np.flatnonzero(((labels == first) | (labels == second)) & (counts > 0))
        is_first = labels[rows] == first
        own = values[rows, np.where(is_first, second - 1, first)]
        sigmoids.append(fit_sigmoid(own, is_first, counts[rows]))
    return np.array(sigmoids).T.copy()
