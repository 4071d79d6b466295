"""The one way through a fit: from rows and targets to a model and its certificate."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from widemargin.formats.files import FilePath
from widemargin.kernels.features import FeaturePoints
from widemargin.kernels.parameters import KernelParameters
from widemargin.models.model import KernelModel, pair_sign
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.limits import Limits
from widemargin.solvers.textbook.solve import Textbook
from widemargin.training.assembly import Fit
from widemargin.training.checkpoint import Checkpoint
from widemargin.training.copies import find_copies
from widemargin.training.folds import Calibration, Variants
from widemargin.training.progress import progress_bar
from widemargin.training.solving import Observer, TaskSolver
from widemargin.training.source import Source, open_source
from widemargin.training.tasks import Targets, Tasks, warm_start


@dataclass(frozen=True)
class Settings:
    limits: Limits = field(default_factory=Limits)
    n_jobs: int | None = 1
    solver: str = "auto"
    #: Asks for probabilities.
    calibration: Calibration | None = None
    #: Seeds the random choices of a textbook solver.
    textbook_seed: int = 0
    #: A model whose multipliers to start from.
    previous: KernelModel | None = None
    checkpoint: FilePath | None = None
    #: Asks for a progress bar with this title.
    progress_title: str | None = None
    observers: Sequence[Observer] = ()
    #: Whether the observers want rounds even where one working set would be quicker.
    by_rounds: bool = False


def train(
    machine: Machine, kernel: KernelParameters, X: Any, targets: Targets, settings: Settings
) -> Fit:
    """Fit checked rows, which are in this process or a Dask array."""
    tasks, observers, limits = Tasks(targets), list(settings.observers), settings.limits
    if machine.classifies and machine.uses("nu"):
        tasks.check_nu(machine.nu)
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
            bar = progress_bar(settings.progress_title, tasks.sizes, limits.tol)
            observers.append(stack.enter_context(bar))

        copies, calibration = None, settings.calibration
        if _may_merge(machine, source, settings):
            copies = find_copies(X, targets, calibration and calibration.numbers)
        posed = Tasks(copies.merged) if copies else tasks
        variants = Variants(posed.targets.bounds[None], np.ones(1))
        if calibration is not None:
            if copies:
                counts: Any = np.bincount(
                    copies.firsts, calibration.counts[copies.rows], len(targets.y)
                )
                calibration = calibration._replace(counts=counts)
            variants = variants.calibrated([calibration])
        textbook = None
        if settings.solver != "auto":
            sign = pair_sign(tasks.n_classes)  # Its steps have the signs that a student sees.
            textbook = Textbook(settings.solver, sign, settings.textbook_seed)
        solver = TaskSolver(machine, posed, variants, source, start, observers, textbook)
        solutions = solver.solve(limits, by_rounds=settings.by_rounds)
        if copies:
            copies.share_out(machine, targets, solutions.coefficients[0])
            solutions.tasks = tasks
        return solutions.fit(0, machine, source)


def _may_merge(machine: Machine, source: Source, settings: Settings) -> bool:
    """Not where multipliers are read or written row by row, nor where they have no bound."""
    is_by_row = settings.previous or settings.checkpoint or settings.observers
    is_plain = settings.solver == "auto" and math.isfinite(machine.C) and not is_by_row
    return is_plain and isinstance(source.points, FeaturePoints)
