"""Solving one task: the solver that was asked for, its observers, and its probabilities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from widemargin.models.model import pair_sign
from widemargin.models.probability import fit_sigmoid
from widemargin.runtime.arrays import Floats
from widemargin.solvers.certificate import Certificate
from widemargin.solvers.dual import block
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.optimality import Solution
from widemargin.solvers.dual.owner import Owner
from widemargin.solvers.dual.precision import norm, rounding
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.stopping import Limits
from widemargin.solvers.textbook.solve import solve_textbook
from widemargin.training.folds import held_out_values
from widemargin.training.tasks import SparseRow, Task, Tasks


class Observer(Protocol):
    """Follows a fit. Calls for different tasks may come from different threads."""

    def round_taken(self, number: int, task: Task, state: block.Round) -> None: ...

    def task_solved(self, number: int, task: Task, solution: Solution) -> None: ...


class SolvedTask(NamedTuple):
    coefficients: SparseRow
    intercept: float
    certificate: Certificate
    steps: int
    sigmoid: tuple[float, float] | None


@dataclass(frozen=True)
class TaskSolver:
    machine: Machine
    tasks: Tasks
    #: See `Source.origin`.
    origin: Floats | None
    method: str = "auto"
    observers: Sequence[Observer] = ()
    #: Asks for probabilities: a number for each row, in whose order rows are dealt into folds.
    fold_keys: Floats | None = None
    textbook_seed: int = 0

    def solve(
        self,
        number: int,
        task: Task,
        problem: Problem,
        owner: Owner,
        limits: Limits,
        start: Floats | None,
    ) -> SolvedTask:
        def watch(state: block.Round) -> None:
            for observer in self.observers:
                observer.round_taken(number, task, state)

        # Students follow a textbook solver's steps, so those have the signs that they see.
        sign = pair_sign(len(self.tasks.members))
        textbook = partial(solve_textbook, self.method, sign, self.textbook_seed)
        solver = block.solve if self.method == "auto" else textbook
        solution = solver(problem, owner, limits, start, watch if self.observers else None)
        certificate, sigmoid = solution.certificate, None
        if self.fold_keys is not None:
            keys = self.fold_keys[task.rows]
            values, limit = held_out_values(self.machine, task, owner, solution, keys, limits)
            sigmoid = fit_sigmoid(values, task.y > 0, self.tasks.targets.weights[task.rows])
            certificate = replace(certificate, status=limit or certificate.status)
        if certificate.status == "optimal" and self.origin is not None:
            error = _uncentring_error(self.origin, owner.magnitude, solution)
            if error > limits.tol:
                certificate = replace(certificate, status="stalled", kkt_violation=error)
        for observer in self.observers:
            observer.task_solved(number, task, solution._replace(certificate=certificate))
        coefficients = SparseRow.of(solution.scale * problem.coefficients(solution.a), task.rows)
        return SolvedTask(coefficients, solution.intercept, certificate, solution.steps, sigmoid)


def _uncentring_error(origin: Floats, magnitude: float, solution: Solution) -> float:
    """A linear kernel trains on centred rows, but w is a sum of the given ones, and is rounded.

    That matters only if the origin is far from the rows' spread.
    """
    distance, spread = norm(origin), math.sqrt(magnitude)
    size = solution.scale * norm(solution.a)
    return rounding(np.float64, 2 * distance * spread, size) if distance >= 100 * spread else 0.0
