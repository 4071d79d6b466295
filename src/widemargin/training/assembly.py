"""Gathering the solutions of all tasks, and making a model of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from widemargin.kernels.kernel import OVERFLOW
from widemargin.models.model import KernelModel
from widemargin.models.probability import fit_sigmoid
from widemargin.runtime.arrays import Array, Floats, Indices, ThreeD, TwoD, Written
from widemargin.runtime.loops import entry_point
from widemargin.solvers.certificate import STATUSES, Certificate, combine, without_bound
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.results import Results
from widemargin.solvers.dual.stopping import OPTIMAL, OUT_OF_TIME, STALLED
from widemargin.training.folds import N_FOLDS, Variants
from widemargin.training.source import Source
from widemargin.training.tasks import Task, Tasks

_UNCHECKED = Certificate("time_limit", np.inf, -np.inf, np.inf, np.inf)


class Fit(NamedTuple):
    model: KernelModel
    certificate: Certificate
    #: Two-variable steps and Newton pivots, for each task.
    steps: Indices


class Solutions:
    """The first axis of each array is that of the variants that are models, not inner folds."""

    #: Whether the kernel is positive semi-definite, as far as is known.
    is_definite: bool | None = True

    def __init__(self, tasks: Tasks, variants: Variants) -> None:
        self.tasks, self._variants = tasks, variants
        shape = len(variants.growth) // variants.stride, len(tasks)
        by_row = shape[0], tasks.n_classes if len(tasks) > 1 else 1, len(tasks.targets.y)
        #: A row's coefficient in its task against each class and, if it is held out, its decision
        #: value there. A lone task has one line of these.
        self.coefficients, self.values = np.zeros(by_row), np.zeros(by_row)
        #: For each task. It is unchecked until it is added.
        self.intercepts, self.duals = np.zeros(shape), np.full(shape, -np.inf)
        self.gaps, self.violations = np.full((2, *shape), np.inf)
        self.statuses, self.steps = np.full(shape, OUT_OF_TIME), np.zeros(shape, np.intp)
        self.sigmoids = np.zeros((shape[0], 2, len(tasks))) if variants.inner else None

    def add(self, numbers: Indices, padded: Task, problem: Problem, results: Results) -> None:
        """Take in the results of these tasks."""
        tasks, models = self.tasks, slice(None, None, self._variants.stride)
        scale, intercept = results.scale[..., None], results.intercept[..., None]
        if not np.isfinite(intercept.sum()) or np.isnan(results.dual.sum()):
            raise ValueError(OVERFLOW)
        self.intercepts[:, numbers] = results.intercept[models]
        self.duals[:, numbers], self.gaps[:, numbers] = results.dual[models], results.gap[models]
        self.violations[:, numbers] = results.violation[models]
        self.steps[:, numbers] = results.steps[models]
        self.statuses[:, numbers] = self._statuses(results.status)

        # A row is stored in the line of the class that it opposes.
        lines = np.array([tasks.first[numbers], tasks.second[numbers]]) * (len(tasks) > 1)
        places = padded.rows, padded.y, tasks.sizes[numbers], lines
        coefficients = scale * problem.coefficients(results.a)
        _scatter(np.ascontiguousarray(coefficients[models]), *places, self.coefficients)
        if self.sigmoids is not None or tasks.targets.carried is not None:
            values = scale * results.sums + intercept
            _scatter(np.ascontiguousarray(values[models]), *places, self.values)
            self._calibrate(numbers, padded, problem, values)

    def _statuses(self, statuses: Indices) -> Indices:
        """A model's status is also any limit that cut one of its inner folds short."""
        if not self._variants.inner:
            return statuses
        by_model = statuses.copy().reshape(-1, self._variants.stride, statuses.shape[1])
        folds = by_model[:, 1:]
        folds[folds == STALLED] = OPTIMAL
        return np.asarray(by_model.max(axis=1))

    def _calibrate(self, numbers: Indices, padded: Task, problem: Problem, values: Floats) -> None:
        if self.sigmoids is None:
            return
        # A fold that has only one class, or none, always gives the same answer.
        sides = np.sign(problem.high.max(-1)) + np.sign(problem.low.min(-1))
        has_both = (problem.high.max(-1) > 0) & (sides == 0)
        values = np.where(has_both[..., None], values, sides[..., None])
        by_model = values.reshape(-1, 1 + N_FOLDS, *padded.rows.shape)
        for model, folds in enumerate(self._variants.inner):
            holders = folds.numbers[padded.rows]
            held_out = np.take_along_axis(by_model[model], 1 + holders[None], 0)
            counts, positive = folds.counts[padded.rows] * (holders >= 0), padded.y > 0
            for place, number in enumerate(numbers.tolist()):
                real = place, slice(self.tasks.sizes[number])
                sigmoid = fit_sigmoid(held_out[0][real], positive[real], counts[real])
                self.sigmoids[model, :, number] = sigmoid

    def support(self, model: int) -> Indices:
        """The rows that are support vectors, class by class."""
        rows = self.tasks.by_class
        return np.asarray(rows[self.coefficients[model].any(axis=0)[rows]])

    def certificates(self, model: int, numbers: Sequence[int] | Array) -> list[Certificate]:
        statuses, violations = self.statuses[model, numbers], self.violations[model, numbers]
        measures = statuses, self.duals[model, numbers], self.gaps[model, numbers], violations
        certificates = [_UNCHECKED] * len(statuses)
        checked = np.flatnonzero((statuses != OUT_OF_TIME) | (violations != np.inf))
        columns = checked.tolist(), *(each[checked].tolist() for each in measures)
        for place, status, dual, gap, violation in zip(*columns, strict=True):
            primal = dual + gap if gap < np.inf else gap
            certificate = Certificate(STATUSES[status], primal, dual, gap, violation)
            certificates[place] = certificate if self.is_definite else without_bound(certificate)
        return certificates

    def tasks_among(self, classes: Array) -> Array:
        """A mask of the tasks that have both of their classes in this mask."""
        tasks = self.tasks
        return (
            np.asarray(classes[tasks.first] & classes[tasks.second])
            if tasks.pairs
            else np.ones(1, bool)
        )

    def model(self, model: int, machine: Machine, source: Source, classes: Array) -> KernelModel:
        """The model over the classes in this mask."""
        tasks, support, kept = self.tasks, self.support(model), self.tasks_among(classes)
        labels = tasks.targets.y[support] if tasks.pairs else np.zeros(len(support), np.intp)
        coefficients = self.coefficients[model][:, support]
        if len(tasks) > 1:  # Leave out each support vector's line against its own class.
            others = classes & (labels[:, None] != np.arange(len(classes)))
            coefficients = coefficients.T[others].reshape(len(support), classes.sum() - 1).T
        fitted = KernelModel(
            machine,
            source.kernel,
            support,
            source.vectors(support),
            np.bincount(labels, minlength=len(classes))[classes],
            np.ascontiguousarray(coefficients) + 0.0,
            self.intercepts[model, kept],
            None if self.sigmoids is None else np.ascontiguousarray(self.sigmoids[model][:, kept]),
        )
        if layout := source.centring:  # w·(x − c) + b = w·x + (b − w·c).
            w: Any = replace(fitted, vectors=layout.compact(fitted.vectors)).linear_weights()
            fitted = replace(fitted, intercepts=fitted.intercepts - w @ layout.centre)
        return fitted

    def fit(
        self, model: int, machine: Machine, source: Source, classes: Array | None = None
    ) -> Fit:
        classes = np.ones(max(1, self.tasks.n_classes), bool) if classes is None else classes
        kept = self.tasks_among(classes)
        certificate = combine(self.certificates(model, kept))
        return Fit(
            self.model(model, machine, source, classes), certificate, self.steps[model, kept]
        )


@entry_point
def _scatter(
    by_task: ThreeD[Floats],
    rows: TwoD[Indices],
    y: TwoD[Floats],
    sizes: Indices,
    lines: TwoD[Indices],
    by_row: Written[ThreeD[Floats]],
) -> None:
    for model in range(len(by_task)):
        for task in range(len(sizes)):
            for place in range(sizes[task]):
                line = lines[int(y[task, place] > 0), task]
                by_row[model, line, rows[task, place]] = by_task[model, task, place]
