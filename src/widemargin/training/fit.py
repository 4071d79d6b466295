"""Solve every binary problem of a training set, and gather the solutions into one model."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from widemargin.models.model import KernelModel, pair_sign
from widemargin.models.probability import fit_sigmoid
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.threads import parallel_map, single_threaded_blas
from widemargin.solvers.certificate import Certificate, combine
from widemargin.solvers.dual.block import Limits, Round, Solution, solve
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.owner import norm, rounding
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.textbook.solve import solve_textbook
from widemargin.training.folds import held_out_values
from widemargin.training.source import Source
from widemargin.training.tasks import SparseRow, Targets, Task, Tasks, coefficients_by_row


class Observer(Protocol):
    """Follows a fit. Calls for different tasks may come from different threads."""

    def round_taken(self, number: int, task: Task, state: Round) -> None: ...

    def task_solved(self, number: int, task: Task, solution: Solution) -> None: ...


#: Where a task starts, given its number; None is a cold start.
Start = Callable[[int, Task, Problem], Floats | None]


@dataclass(frozen=True)
class Settings:
    limits: Limits = field(default_factory=Limits)
    threads: int = 1
    solver: str = "auto"
    observers: Sequence[Observer] = ()
    start: Start | None = None
    #: Asks for probabilities: a number for each row, in whose order rows are dealt into folds.
    fold_keys: Floats | None = None


class Fit(NamedTuple):
    model: KernelModel
    certificate: Certificate
    #: Two-variable steps and Newton pivots, for each task.
    steps: Indices


class _Solved(NamedTuple):
    coefficients: SparseRow
    intercept: float
    certificate: Certificate
    steps: int
    sigmoid: tuple[float, float] | None


def train(machine: Machine, source: Source, targets: Targets, settings: Settings) -> Fit:
    tasks, is_fast = Tasks(targets), settings.solver == "auto"
    # Students follow a textbook solver's steps, so those have the signs that they see.
    textbook = partial(solve_textbook, settings.solver, pair_sign(len(tasks.members)))
    solver = solve if is_fast else textbook

    def solve_task(number: int, threads: int, cache_bytes: float) -> _Solved:
        task, limits = tasks[number], replace(settings.limits, cache_bytes=cache_bytes)
        problem = task.problem(machine)
        owner = source.owner(task.rows, threads, cache_bytes)
        start = settings.start(number, task, problem) if settings.start else None

        def watch(state: Round) -> None:
            for observer in settings.observers:
                observer.round_taken(number, task, state)

        solution = solver(problem, owner, limits, start, watch if settings.observers else None)
        certificate, sigmoid = solution.certificate, None
        if settings.fold_keys is not None:
            keys = settings.fold_keys[task.rows]
            values, limit = held_out_values(machine, task, owner, solution, keys, limits)
            sigmoid = fit_sigmoid(values, task.y > 0, targets.weights[task.rows])
            certificate = replace(certificate, status=limit or certificate.status)
        if source.origin is not None:
            size = solution.scale * norm(solution.a)
            certificate = _blurred(certificate, source.origin, owner.magnitude, size, limits.tol)
        solution = solution._replace(certificate=certificate)
        for observer in settings.observers:
            observer.task_solved(number, task, solution)
        coefficients = SparseRow.of(solution.scale * problem.coefficients(solution.a), task.rows)
        return _Solved(coefficients, solution.intercept, certificate, solution.steps, sigmoid)

    # Each Newton finish would otherwise set BLAS's threads anew, which takes as long as it does.
    shares_limit = source.concurrent and len(tasks) > 10
    with source.working(), single_threaded_blas() if shares_limit else nullcontext():
        threads, cache_bytes = settings.threads, settings.limits.cache_bytes
        alone, together = _schedule(tasks.sizes, threads if source.concurrent and is_fast else 1)
        solved = {number: solve_task(number, threads, cache_bytes) for number in alone}
        results = parallel_map(lambda n: solve_task(n, 1, cache_bytes / threads), together, threads)
        solved.update(zip(together, results, strict=True))
        return _assemble(machine, source, tasks, solved)


def _blurred(
    certificate: Certificate, origin: Floats, magnitude: float, size: float, tol: float
) -> Certificate:
    """A linear kernel centres its rows, but w is a sum of uncentred ones, and so is rounded.

    Where the origin is far from the rows' spread, no violation below that can be proved.
    """
    distance, spread = norm(origin), math.sqrt(magnitude)
    blur = rounding(np.float64, 2 * distance * spread, size)
    if distance < 100 * spread or blur <= tol or certificate.status != "optimal":
        return certificate
    return replace(certificate, status="stalled", kkt_violation=blur)


def _schedule(sizes: list[int], threads: int) -> tuple[list[int], list[int]]:
    """Tasks that get every thread in turn, and tasks that run side by side, largest first.

    Side by side is the more efficient, unless one task would then be left running alone.
    """
    order = sorted(range(len(sizes)), key=lambda number: -sizes[number])
    remaining = sum(size**2 for size in sizes)
    for position, number in enumerate(order):
        if threads > 1 and sizes[number] ** 2 * threads * 1.25 <= remaining:
            return order[:position], order[position:]
        remaining -= sizes[number] ** 2
    return order, []


def _assemble(machine: Machine, source: Source, tasks: Tasks, solved: Mapping[int, _Solved]) -> Fit:
    parts, y = [solved[number] for number in range(len(tasks))], tasks.targets.y
    is_support = np.zeros(len(y), bool)
    for part in parts:
        is_support[part.coefficients.places] = True
    by_class = [rows[is_support[rows]] for rows in tasks.members]
    support = np.concatenate(by_class)
    column_of = np.empty(len(y), np.intp)
    column_of[support] = np.arange(len(support))

    coefficients = np.zeros((max(1, len(by_class) - 1), len(support)))
    for part, (first, second) in zip(parts, tasks.pairs or [(0, 1)], strict=True):
        rows, values = part.coefficients
        coefficients[np.where(y[rows] == first, second - 1, first), column_of[rows]] = values
    sigmoids: Any = [part.sigmoid for part in parts]
    model = KernelModel(
        machine,
        source.kernel,
        support,
        source.vectors(support),
        np.array([len(rows) for rows in by_class]),
        coefficients,
        np.array([part.intercept for part in parts]),
        None if sigmoids[0] is None else np.array(sigmoids).T.copy(),
    )
    if source.origin is not None and source.origin.any():  # w·(x − c) + b = w·x + (b − w·c).
        model = replace(model, intercepts=model.intercepts - model.linear_weights() @ source.origin)
    certificate = combine([part.certificate for part in parts])
    return Fit(model, certificate, np.array([part.steps for part in parts]))


def warm_start(machine: Machine, previous: KernelModel) -> Start:
    """Start from a model's multipliers, matched by row number and scaled to the new bounds."""
    known = coefficients_by_row(previous)

    def start(number: int, task: Task, problem: Problem) -> Floats | None:
        coefficients = known[number].at(task.rows)
        mass = float(np.abs(coefficients).sum())
        if mass == 0:
            return None
        if any(problem.totals):
            scale = sum(map(abs, problem.totals)) / mass
        else:
            scale = machine.C / previous.machine.C
        return problem.variables(coefficients * (scale if 0 < scale < math.inf else 1.0))

    return start
