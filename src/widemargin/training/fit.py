"""The one way through a fit: from rows and targets to a model and its certificate."""

from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from widemargin.formats.files import FilePath
from widemargin.kernels.parameters import KernelParameters
from widemargin.models.model import KernelModel
from widemargin.runtime.threads import parallel_map, single_threaded_blas
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.stopping import Limits
from widemargin.training.assembly import Fit, assemble
from widemargin.training.checkpoint import Checkpoint
from widemargin.training.folds import fold_keys
from widemargin.training.progress import progress_bar
from widemargin.training.solving import Observer, SolvedTask, TaskSolver
from widemargin.training.source import Source, open_source
from widemargin.training.tasks import Start, Targets, Tasks, warm_start

#: Setting BLAS's threads takes as long as a Newton finish, so this many tasks share one setting.
_MANY_TASKS = 10


@dataclass(frozen=True)
class Settings:
    limits: Limits = field(default_factory=Limits)
    n_jobs: int | None = 1
    solver: str = "auto"
    #: Asks for probabilities, whose folds are dealt by this seed.
    probability_seed: int | None = None
    #: Seeds the random choices of a textbook solver.
    textbook_seed: int = 0
    #: A model whose multipliers to start from.
    previous: KernelModel | None = None
    checkpoint: FilePath | None = None
    #: Asks for a progress bar with this title.
    progress_title: str | None = None
    observers: Sequence[Observer] = ()


def train(
    machine: Machine, kernel: KernelParameters, X: Any, targets: Targets, settings: Settings
) -> Fit:
    """Fit checked rows, which are in this process or a Dask array."""
    tasks, observers = Tasks(targets), list(settings.observers)
    start = warm_start(machine, settings.previous, tasks)
    with ExitStack() as stack:
        source = stack.enter_context(
            open_source(machine, kernel, X, targets.weights, settings.n_jobs)
        )
        if settings.checkpoint is not None:
            checkpoint = Checkpoint(settings.checkpoint, machine, kernel, X, targets)
            observers.append(stack.enter_context(checkpoint.kept()))
            start = checkpoint.start if checkpoint.resumes else start
        if settings.progress_title is not None:
            bar = progress_bar(settings.progress_title, len(tasks), settings.limits.tol)
            observers.append(stack.enter_context(bar))
        keys = fold_keys(X, settings.probability_seed, kernel.kind)
        solver = TaskSolver(
            machine, tasks, source.origin, settings.solver, observers, keys, settings.textbook_seed
        )
        return assemble(machine, source, tasks, _solve_all(solver, source, settings.limits, start))


def _solve_all(
    solver: TaskSolver, source: Source, limits: Limits, start: Start
) -> list[SolvedTask]:
    tasks, threads = solver.tasks, source.threads

    def solve(number: int, own_threads: int) -> SolvedTask:
        share = replace(limits, cache_bytes=limits.cache_bytes * own_threads / threads)
        task = tasks[number]
        problem = task.problem(solver.machine)
        owner = source.owner(task.rows, own_threads, share.cache_bytes)
        return solver.solve(number, task, problem, owner, share, start(number, task, problem))

    side_by_side = source.concurrent and solver.method == "auto"
    alone, together = _schedule(tasks.sizes, threads if side_by_side else 1)
    shares_blas_limit = source.concurrent and len(tasks) > _MANY_TASKS
    with source.working(), single_threaded_blas() if shares_blas_limit else nullcontext():
        solved = {number: solve(number, threads) for number in alone}
        results = parallel_map(lambda number: solve(number, 1), together, threads)
    solved.update(zip(together, results, strict=True))
    return [solved[number] for number in range(len(tasks))]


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
