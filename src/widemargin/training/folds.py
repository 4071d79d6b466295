"""Held-out decision values, from fits that start where a neighbouring fit ended."""

from dataclasses import replace
from typing import Any

import numpy as np

from widemargin.kernels.kernel import row_count
from widemargin.kernels.rows import dot_rows, rows_of
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.certificate import Status
from widemargin.solvers.dual.block import Limits, Solution, solve
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.owner import Owner
from widemargin.training.tasks import Task

N_FOLDS = 5


def fold_keys(X: Any, seed: int, *, has_features: bool) -> Floats:
    """A random projection of each row, so that copies of a row share a fold in any row order."""
    random = np.random.default_rng(seed)
    if not has_features:
        return random.random(row_count(X))
    keys = np.zeros(X.shape[0])
    dot_rows(*rows_of(X), np.arange(len(keys)), random.normal(size=X.shape[1]), keys)
    return keys


def _deal(keys: Floats, task: Task) -> Indices:
    """Deal each class round the folds in the order of its keys. Equal keys stay together.

    Rows of weight 0 get −1.
    """
    folds, signs = np.full(len(keys), -1), task.y * task.weights
    for members in signs > 0, signs < 0:
        folds[members] = np.unique(keys[members], return_inverse=True)[1] % N_FOLDS
    return folds


def held_out_values(
    machine: Machine, task: Task, owner: Owner, whole: Solution, keys: Floats, limits: Limits
) -> tuple[Floats, Status | None]:
    """Each row's decision value from a fit without its fold, and any limit that cut one short.

    `owner` is anchored at `whole`.
    """
    folds, values, limit = _deal(keys, task), np.zeros(len(task.y)), None
    for fold in range(folds.max() + 1):
        trains, held_out = folds != fold, np.flatnonzero(folds == fold)
        problem = task.fold(machine, trains)
        if problem is None:  # One class is left, or none, and so the answer is always the same.
            values[held_out] = np.sign(task.y[trains & (folds >= 0)].sum())
            continue
        fold_owner = owner.fork()
        solution = solve(problem, fold_owner, replace(limits, polish=False), whole.a)
        values[held_out] = solution.scale * fold_owner.sums_at(held_out) + solution.intercept
        if solution.certificate.status in ("iteration_limit", "time_limit"):
            limit = solution.certificate.status
    return values, limit
