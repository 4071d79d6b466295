"""Where a task's multipliers start."""

import math
from collections.abc import Callable

import numpy as np

from widemargin.models.model import KernelModel
from widemargin.runtime.arrays import Floats
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.problem import Problem
from widemargin.training.tasks import Task, Tasks, coefficients_by_row

#: Returns where the task of this number starts. None is a cold start.
Start = Callable[[int, Task, Problem], Floats | None]


def warm_start(machine: Machine, previous: KernelModel | None, tasks: Tasks) -> Start:
    """Start from a model's multipliers, matched by row number and scaled to the new bounds."""
    if previous is None or len(previous.intercepts) != len(tasks):
        return lambda *_: None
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
