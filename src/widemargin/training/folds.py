"""Held-out decision values, from fits that start where a neighbouring fit ended."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from widemargin.cluster.collections import is_dask, map_rows
from widemargin.kernels.kernel import row_count
from widemargin.kernels.kinds import Kind
from widemargin.kernels.rows import random_projection
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.certificate import Status
from widemargin.solvers.dual.block import solve
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.optimality import Solution
from widemargin.solvers.dual.owner import Owner
from widemargin.solvers.dual.stopping import Limits
from widemargin.training.tasks import Task

N_FOLDS = 5


def fold_keys(X: Any, seed: int | None, kind: Kind) -> Floats | None:
    """A number for each row, by which it is dealt into a fold. None if there is no seed."""
    if seed is None:
        return None
    if not kind.has_features:
        return np.random.default_rng(seed).random(row_count(X))
    project = partial(random_projection, seed=seed)  # Copies of a row then share a fold.
    return np.asarray(map_rows(X, project) if is_dask(X) else project(X))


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

    The last check of `owner` was at `whole`.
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
