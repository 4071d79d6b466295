"""Solving every task of a training set in each of its variants."""

import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from widemargin.kernels.curvature import shows_negative_curvature
from widemargin.runtime.room import rooms_reused
from widemargin.runtime.threads import parallel_map
from widemargin.solvers.dual import driver
from widemargin.solvers.dual.driver import Batch, Round
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.limits import Limits
from widemargin.solvers.dual.results import Solution
from widemargin.solvers.textbook.solve import Textbook
from widemargin.training import schedule
from widemargin.training.assembly import Solutions
from widemargin.training.folds import Variants
from widemargin.training.source import Source
from widemargin.training.tasks import Start, Task, Tasks


class Observer(Protocol):
    """Follows a fit's first variant. Calls for different tasks may come from different threads."""

    def round_taken(self, number: int, task: Task, state: Round) -> None: ...

    def task_solved(self, number: int, task: Task, solution: Solution) -> None: ...


@dataclass
class TaskSolver:
    machine: Machine
    tasks: Tasks
    variants: Variants
    source: Source
    start: Start | None = None
    observers: Sequence[Observer] = ()
    #: Solves the first variant again, by its own steps.
    textbook: Textbook | None = None

    def solve(self, limits: Limits, *, by_rounds: bool = False) -> Solutions:
        """With `by_rounds`, only a small problem is one working set."""
        tasks, n_variants, threads = self.tasks, len(self.variants.growth), self.source.threads
        source = self.source = copy.copy(self.source)
        if source.points is not None:
            source.points = schedule.stored_if_worthwhile(
                source.points, tasks, n_variants, limits, threads
            )
        points, width = source.points, 1 + self.machine.regresses
        groups = schedule.groups_of(tasks, n_variants, width, points, limits, by_rounds)
        is_concurrent = points is not None and points.thread_safe and not self.textbook
        alone = schedule.side_by_side_from(groups, threads) if is_concurrent else len(groups)
        solutions = Solutions(tasks, self.variants)
        may_skip = len(tasks) > schedule.FEW_TASKS  # Merely to pose them all can take minutes.

        def solve(group: schedule.Group, own_threads: int = 1) -> None:
            if may_skip and time.monotonic() > limits.last_moment:
                return
            cache_bytes = limits.cache_bytes * own_threads / threads
            share = replace(limits, cache_bytes=cache_bytes, polish=group.polishes)
            self._solve_group(group, share, own_threads, solutions)

        with source.working(), rooms_reused():
            for group in groups[:alone]:
                solve(group, threads)
            if together := groups[alone:]:
                size = tasks.sizes[together[0].numbers[0]] * width
                room = max(2, int(limits.cache_bytes / (8 * size**2)))
                lanes = min(threads, room) if size <= driver.ALWAYS_FITS else threads
                parallel_map(solve, together, lanes)
            solutions.is_definite = source.kernel.is_definite
            if solutions.is_definite is None and points is not None:
                support = solutions.support(0)
                solutions.is_definite = not shows_negative_curvature(
                    points, support, tasks.by_class
                )
        return solutions

    def _solve_group(
        self, group: schedule.Group, limits: Limits, threads: int, solutions: Solutions
    ) -> None:
        numbers, padded = group.numbers, self.tasks.padded(group.numbers)
        sizes = self.tasks.sizes[numbers]
        is_real = np.arange(padded.rows.shape[1]) < sizes[:, None]
        bounds = self.variants.bounds.take(padded.rows, axis=1) * is_real
        problem = self.machine.pose(padded.y, bounds)

        def task_at(place: int) -> Task:
            return Task._make(array[place, : sizes[place]] for array in padded)

        start = np.zeros(problem.p.shape)
        for place in range(len(numbers) if self.start else 0):
            task = task_at(place)
            if (
                self.start
                and (a := self.start(numbers[place], task, task.problem(self.machine))) is not None
            ):
                start[place, : len(a)] = a

        def watch(place: int, state: Round) -> None:
            for observer in self.observers:
                observer.round_taken(int(numbers[place]), task_at(place), state)

        gram_of = partial(self.source.gram, threads=threads, cache_bytes=limits.cache_bytes)
        batch = Batch(problem, padded.rows, sizes, start, self.variants.growth, group.is_whole)
        if self.textbook:
            results = self.textbook.solve(batch, gram_of, limits, watch if self.observers else None)
        else:
            results = driver.solve(batch, gram_of, limits, watch if self.observers else None)

        solutions.add(numbers, padded, problem, results)
        for place, number in enumerate(numbers.tolist() if self.observers else ()):
            solution = results.solution(place, sizes[place] * (1 + problem.is_regression))
            solution = solution._replace(certificate=solutions.certificates(0, [number])[0])
            for observer in self.observers:
                observer.task_solved(number, task_at(place), solution)
