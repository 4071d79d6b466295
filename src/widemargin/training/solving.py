"""Solving every task of a training set in each of its variants, in batches or by block SMO."""

import copy
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from widemargin.kernels.curvature import shows_negative_curvature
from widemargin.runtime.arrays import Floats
from widemargin.runtime.threads import parallel_map, single_threaded_blas
from widemargin.solvers.dual import block
from widemargin.solvers.dual.batch import Results, solve_batch
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.optimality import Solution
from widemargin.solvers.dual.owner import Owner
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.stopping import Limits
from widemargin.training import schedule
from widemargin.training.assembly import Solutions
from widemargin.training.folds import Variants
from widemargin.training.source import Source
from widemargin.training.tasks import Start, Task, Tasks

#: `block.solve`, or a textbook solver in its place.
Method = Callable[[Problem, Owner, Limits, Floats | None, block.Watch], Solution]


class Observer(Protocol):
    """Follows a fit's first variant. Calls for different tasks may come from different threads."""

    def round_taken(self, number: int, task: Task, state: block.Round) -> None: ...

    def task_solved(self, number: int, task: Task, solution: Solution) -> None: ...


@dataclass
class TaskSolver:
    machine: Machine
    tasks: Tasks
    variants: Variants
    source: Source
    start: Start | None = None
    observers: Sequence[Observer] = ()
    method: Method = block.solve

    def solve(self, limits: Limits, *, by_rounds: bool = False) -> Solutions:
        """With `by_rounds`, only a problem that is one working set in any case is batched."""
        tasks, n_variants, threads = self.tasks, len(self.variants.growth), self.source.threads
        source = self.source = copy.copy(self.source)
        if source.points is not None and self.method is block.solve:
            source.points = schedule.stored_if_worthwhile(
                source.points, tasks, n_variants, limits, threads
            )
        points, width = source.points, 1 + self.machine.regresses
        batched = points if self.method is block.solve else None
        groups = schedule.groups_of(tasks, n_variants, width, batched, limits, by_rounds)
        is_concurrent = batched is not None and batched.thread_safe
        alone = schedule.side_by_side_from(groups, threads) if is_concurrent else len(groups)
        solutions = Solutions(tasks, self.variants)
        may_skip = len(tasks) > schedule.FEW_TASKS  # Merely to pose them all can take minutes.

        def solve(group: schedule.Group, own_threads: int = 1) -> None:
            if may_skip and time.monotonic() > limits.last_moment:
                return
            cache_bytes = limits.cache_bytes * own_threads / threads
            share = replace(limits, cache_bytes=cache_bytes, polish=group.polishes)
            self._solve_group(group, share, own_threads, solutions)

        # Setting BLAS's threads takes as long as a Newton finish, so many tasks share one setting.
        is_many = sum(not group.is_batch for group in groups) > schedule.FEW_TASKS
        with source.working(), single_threaded_blas() if is_many else nullcontext():
            for group in groups[:alone]:
                solve(group, threads)
            if together := groups[alone:]:
                room = int(limits.cache_bytes / (8 * tasks.sizes[together[0].numbers[0]] ** 2))
                lanes = min(threads, max(2, room)) if together[0].is_batch else threads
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
        if group.is_batch and (points := self.source.points):
            growth = self.variants.growth
            results = solve_batch(problem, padded.rows, sizes, points, limits, start, growth)
            for place in range(len(numbers) if self.observers else 0):
                self._report_batch(int(numbers[place]), task_at(place), results, place, limits)
        else:
            results = Results.unchecked(problem)
        for place in np.flatnonzero(~results.finished.all(axis=0)).tolist():
            own = Results._make(array[:, place] for array in results)
            first = None if group.is_batch else start[place]
            self._by_blocks(int(numbers[place]), task_at(place), own, first, limits, threads)

        solutions.add(numbers, padded, problem, results, limits)
        for place, number in enumerate(numbers.tolist() if self.observers else ()):
            task, (scale, intercept) = task_at(place), results.verdicts[0, place, :2]
            a = results.a[0, place, : len(task.rows) * (1 + problem.is_regression)]
            ending = solutions.certificates(0, [number])[0], int(results.steps[0, place])
            for observer in self.observers:
                observer.task_solved(number, task, Solution(a, scale, intercept, *ending))

    def _by_blocks(
        self,
        number: int,
        task: Task,
        results: Results,
        start: Floats | None,
        limits: Limits,
        threads: int,
    ) -> None:
        """Solve a task's variants from `start`, or if that is None go on where a batch stopped.

        One owner serves them all, so a check computes only the effect of what has changed.
        """
        owner = self.source.owner(task.rows, threads, limits.cache_bytes)
        for variant in np.flatnonzero(~results.finished):
            problem = self.machine.pose(task.y, self.variants.bounds[variant, task.rows])
            a, before = results.a[variant, : len(problem.p)], int(results.steps[variant])
            if start is not None:
                if (growth := self.variants.growth[variant]) != 1:
                    owner, start = owner.fork(growth), growth * start
                a[:] = start
            own = replace(limits, max_steps=limits.max_steps - before)
            if variant == 0:
                watch = partial(self._report, number, task) if self.observers else None
                solution = self.method(problem, owner, own, a if a.any() else None, watch)
            else:
                solution = block.solve(problem, owner, replace(own, polish=False), a)
            a[:], certificate = solution.a, solution.certificate
            if start is not None:
                start = np.where(problem.low < problem.high, a, start)
            measures = certificate.dual, certificate.gap, certificate.kkt_violation
            results.verdicts[variant, :5] = solution.scale, solution.intercept, *measures
            results.steps[variant] += solution.steps
            if len(pinned := np.flatnonzero(problem.low == problem.high)) and owner.is_checked:
                pinned = pinned[pinned < problem.n_rows]
                results.sums[variant, pinned] = owner.sums_at(pinned)

    def _report(self, number: int, task: Task, state: block.Round) -> None:
        for observer in self.observers:
            observer.round_taken(number, task, state)

    def _report_batch(
        self, number: int, task: Task, results: Results, place: int, limits: Limits
    ) -> None:
        """A batched problem is one working set, and so one round."""
        size = len(task.rows) * (1 + self.machine.regresses)
        _, _, dual, _, _, violation = results.verdicts[0, place]
        if steps := int(results.steps[0, place]):
            method = "Newton" if limits.polish else "pair steps"
            state = steps, violation, dual, results.a[0, place, :size], np.arange(size)
            self._report(number, task, block.Round(*state, len(task.rows), method))
