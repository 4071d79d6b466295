"""Rebuild the dual problems of a fitted kernel model, ours or scikit-learn's, from its attributes.

Kernel values come from `Kernel.values` in plain NumPy, not from the tuned tiles.
"""

from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.base import Estimator
from widemargin.estimators.inputs import checked_labels, checked_targets, checked_weights
from widemargin.estimators.kernel.inputs import kernel_parameters, query_rows
from widemargin.estimators.wrappers import described, is_compressed
from widemargin.kernels.curvature import shows_negative_curvature
from widemargin.kernels.kernel import Kernel, dense, row_count, take_rows
from widemargin.kernels.supplied import FunctionPoints, StoredPoints
from widemargin.models.model import KernelModel, pair_sign
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.dual.formulations import FORMULATIONS, Machine
from widemargin.solvers.dual.problem import Levels, Problem
from widemargin.training.tasks import SparseRow, Targets, Task, Tasks, coefficients_by_row

_OTHER_DATA = "The model was not fitted on this X, y and sample_weight with these parameters"


class Recomputed(NamedTuple):
    """One binary problem at the model's multipliers. On `task.rows`, f = sums + intercept.

    Signs are those of `KernelModel`: y is +1 for a pair's first class.
    """

    task: Task
    problem: Problem
    a: Floats
    sums: Floats
    #: What rounding may have done to each sum.
    errors: Floats
    intercept: float


def recompute(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[list[Recomputed], bool]:
    """Each binary problem, and whether the kernel is positive semi-definite as far as is known."""
    check_is_fitted(estimator)
    if not hasattr(estimator, "dual_coef_"):
        raise TypeError(f"Expected a fitted support vector machine, not {described(estimator)}.")
    if is_compressed(estimator):
        raise ValueError(
            "A compressed model has no certificate: it imitates an optimum, and is none itself. "
            "Certify the model that it was made from."
        )
    kind: Any = "callable" if callable(estimator.kernel) else estimator.kernel
    X = query_rows(estimator, Kernel(kind), X)
    targets = _targets(estimator, y, checked_weights(sample_weight, row_count(X)))
    model = _model(estimator, X, targets)
    tasks, parts = Tasks(targets), []
    # Through the model's own w, a large offset in X cancels against the intercept as it predicts.
    w = model.linear_weights() if model.kernel.kind.is_linear else None
    for number, known in enumerate(coefficients_by_row(model)):
        task = tasks[number]
        if not np.isin(known.places, task.rows).all():
            raise ValueError(f"{_OTHER_DATA}: a support vector has another class or no weight.")
        problem, a = _pose(model.machine, task, known.at(task.rows))
        if w is None:
            sums, sizes = _sums(model.kernel, X, task.rows, known)
        else:
            own, rows = w[[number]].T, X[task.rows]
            sums, sizes = dense(rows @ own).ravel(), dense(abs(rows) @ abs(own)).ravel()
        intercept = float(model.intercepts[number])
        parts.append(Recomputed(task, problem, a, sums, 2.0**-52 * sizes, intercept))
    kernel = model.kernel
    if kernel.is_definite is not None:
        return parts, kernel.is_definite
    points = StoredPoints(X) if kernel.kind.is_precomputed else FunctionPoints(kernel, X)
    return parts, not shows_negative_curvature(points, model.support, tasks.by_class)


def _targets(estimator: Any, y: Any, weights: Floats) -> Targets:
    if is_regressor(estimator):
        return Targets(checked_targets(estimator, y, len(weights)), weights, np.empty(0))
    if not is_classifier(estimator):
        return Targets(np.zeros(len(weights)), weights, np.empty(0))
    classes, labels = checked_labels(estimator, y, len(weights))
    numbers = {name: number for number, name in enumerate(estimator.classes_.tolist())}
    labels = np.array([numbers.get(name, -1) for name in classes.tolist()])[labels]
    if len(np.unique(labels[labels >= 0])) < len(numbers):
        raise ValueError(f"{_OTHER_DATA}: y lacks some of its classes.")
    # Classes that the model lacks were dropped for having no weight.
    return Targets(labels, weights * (labels >= 0), estimator.class_weight_)


def _model(estimator: Any, X: Any, targets: Targets) -> KernelModel:
    ours, kept = isinstance(estimator, Estimator), np.flatnonzero(targets.weights)
    kernel = kernel_parameters(estimator).resolved(
        X, targets.weights if ours else np.ones(row_count(X))
    )
    support = estimator.support_.astype(np.intp)
    if support.max(initial=0) >= (row_count(X) if ours else len(kept)):
        raise ValueError(f"{_OTHER_DATA}: X has too few rows.")
    if not ours:  # scikit-learn numbers the rows after dropping those without weight.
        support = kept[support]
    vectors: Any = None if kernel.kind.is_precomputed else take_rows(X, support)
    if kernel.has_features and len(support):
        stored = estimator.support_vectors_
        if not np.allclose(
            dense(abs(vectors).sum(axis=1)).ravel(), dense(abs(stored).sum(axis=1)).ravel()
        ):
            raise ValueError(f"{_OTHER_DATA}: its support vectors are not those rows of X.")
    sign = pair_sign(len(targets.class_weights))
    return KernelModel(
        _machine(estimator),
        kernel,
        support,
        vectors,
        np.asarray(estimator.n_support_, np.intp),
        sign * dense(estimator.dual_coef_),
        sign * estimator.intercept_,
    )


def _machine(estimator: Any) -> Machine:
    parameters = estimator.get_params()
    named = {f.name: float(parameters[f.name]) for f in fields(Machine) if f.name in parameters}
    task = "classification" if is_classifier(estimator) else "novelty"
    task = "regression" if is_regressor(estimator) else task
    (name,) = (
        name
        for name, entry in FORMULATIONS.items()
        if entry.task == task and ("nu" in entry.parameters) == ("nu" in named)
    )
    return Machine(name, **named)


def _pose(machine: Machine, task: Task, coefficients: Floats) -> tuple[Problem, Floats]:
    """The problem that these coefficients claim to solve, in the model's units, and its a."""
    problem, mass = task.problem(machine), float(np.abs(coefficients).sum())
    wanted = float(np.abs(problem.totals).sum())
    if problem.levels is Levels.TUBE and mass < wanted * (1 - 1e-9):
        # ν's constraint is slack, so its multiplier ε is 0.
        problem = task.problem(replace(machine, formulation="epsilon_svr", epsilon=0.0))
    # A ν-classifier is the solution divided by its margin ρ.
    unit = mass / wanted if problem.levels is Levels.MARGIN else problem.unit
    low, high, totals = (unit * array for array in (problem.low, problem.high, problem.totals))
    problem = replace(problem, low=low, high=high, totals=totals, unit=1.0)
    a, allowed = problem.variables(coefficients), 1e-7 * mass
    snapped = np.where(a >= high * (1 - 1e-12), high, np.where(a <= low * (1 - 1e-12), low, a))
    sums = np.bincount(problem.group, a, len(totals))
    if np.abs(snapped - a).max() > allowed or np.abs(sums - totals).max() > allowed:
        raise ValueError(f"{_OTHER_DATA}: its multipliers break that problem's constraints.")
    return problem, snapped


def _sums(kernel: Kernel, X: Any, rows: Indices, coefficients: SparseRow) -> Floats:
    """K @ coefficients on these rows, and the same with every term made positive."""
    support, weights = coefficients
    if len(support) == 0:
        return np.zeros((2, len(rows)))
    vectors, parts = None if kernel.kind.is_precomputed else take_rows(X, support), []
    for block in np.array_split(rows, min(1 + len(rows) * len(support) // 2**21, len(rows))):
        K = (
            X[np.ix_(block, support)]
            if vectors is None
            else kernel.values(take_rows(X, block), vectors)
        )
        terms = K * weights  # Equal terms would pile up their rounding in a plain float64 sum.
        parts.append((terms.sum(axis=1, dtype=np.longdouble), np.abs(terms).sum(axis=1)))
    return np.concatenate(parts, axis=1, dtype=np.float64)
