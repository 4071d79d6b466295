"""Scoring the cells of a grid, from the fits of their folds."""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import r2_score

from widemargin.estimators.kernel.inputs import kernel_parameters, training_rows
from widemargin.kernels.kernel import take_rows
from widemargin.models.prediction import Predictor, most_voted
from widemargin.runtime.arrays import Array, Floats
from widemargin.solvers.certificate import STATUSES, Status
from widemargin.training.search import Cell, CrossValidation, Solved


@dataclass
class Outcome:
    """One cell's results. The lists have an entry for each fold."""

    number: int
    scores: list[float]
    fit_seconds: list[float]
    score_seconds: list[float]
    #: The worst among the folds.
    status: Status
    violation: float
    #: `Solutions.values` of the held-out rows.
    held_out: list[Floats]

    @cached_property
    def mean_score(self) -> float:
        return float(np.mean(self.scores))


def joined(parts: Sequence[Outcome]) -> Outcome:
    """Return one cell's outcome, from those of its folds."""
    return Outcome(
        parts[0].number,
        [score for part in parts for score in part.scores],
        [seconds for part in parts for seconds in part.fit_seconds],
        [seconds for part in parts for seconds in part.score_seconds],
        max((part.status for part in parts), key=STATUSES.index),
        max(part.violation for part in parts),
        [values for part in parts for values in part.held_out],
    )


@dataclass(frozen=True)
class Grid:
    """All that a cell needs. A cluster's workers each get a copy."""

    validation: CrossValidation
    y: Array
    #: The sample weights, and whether the user gave any.
    weights: Floats
    is_weighted: bool
    #: For each fold: unfitted, but knowing the fold's classes.
    estimators: list[Any]
    #: For each cell.
    parameters: list[dict[str, float]]
    #: None is the estimator's own score.
    scorer: Callable[..., float] | None
    cache_bytes: float

    def cells(self) -> list[Cell]:
        X, weights = self.validation.X, self.weights
        estimators = (self._estimator(0, number) for number in range(len(self.parameters)))
        return [
            Cell(number, estimator._machine(), kernel_parameters(estimator).resolved(X, weights))
            for number, estimator in enumerate(estimators)
        ]

    def by_fold(self, features_of: Callable[[Array], Any]) -> Iterator["Grid"]:
        """Yield a grid for each fold, on its own features. The folds share a cell's `max_time`."""
        folds = self.validation.folds
        for number, (fold, shared) in enumerate(zip(folds, self.estimators, strict=True)):
            estimator = copy.copy(shared)
            estimator.max_time = shared.max_time and shared.max_time / len(folds)
            X = training_rows(estimator, features_of(fold.targets.weights.nonzero()[0]))
            validation = self.validation._replace(
                X=X,
                folds=[fold],
                limits=estimator._limits,
                inner=self.validation.inner[number : number + 1],
            )
            yield replace(self, validation=validation, estimators=[estimator])

    def _estimator(self, fold: int, cell: int) -> Any:
        estimator = object.__new__(type(self.estimators[fold]))
        vars(estimator).update(vars(self.estimators[fold]), **self.parameters[cell])
        return estimator

    def run(self, cells: Sequence[Cell], threads: int, report: Callable[[Outcome], None]) -> None:
        def score(solved: Solved) -> None:
            for outcome in self._outcomes(solved):
                report(outcome)

        self.validation.run(cells, threads, self.cache_bytes, score)

    def score_alone(self, cell: Cell) -> Outcome:
        """Fit and score one cell, as a Dask worker does."""
        outcomes: list[Outcome] = []
        self.run([cell], 1, outcomes.append)
        return outcomes[0]

    def _outcomes(self, solved: Solved) -> Iterator[Outcome]:
        """Cells and folds that were solved together share their time equally."""
        started, folds, solutions = time.perf_counter(), self.validation.folds, solved.solutions
        shape = len(solved.cells), len(folds)
        by_fold = solutions.values.reshape(*shape, *solutions.values.shape[1:]).swapaxes(0, 1)
        values = [own[..., fold.test] for own, fold in zip(by_fold, folds, strict=True)]
        if self.scorer is None and len(solutions.tasks) == 1:  # The last check has all it takes.
            scores = np.array(
                [self._own_scores(n, v[:, 0, :, None]) for n, v in enumerate(values)]
            ).T
        else:
            scores = np.reshape([self._score_model(solved, *at) for at in np.ndindex(shape)], shape)
        kept = np.array([solutions.tasks_among(fold.classes) for fold in folds])
        best = STATUSES.index("optimal" if solutions.is_definite else "stationary")
        statuses = solutions.statuses.reshape(*shape, -1).max((1, 2), initial=best, where=kept)
        violations = (
            solutions.numbers[..., 3].reshape(*shape, -1).max((1, 2), initial=0, where=kept)
        )
        spent = solved.seconds, time.perf_counter() - started
        fitting, scoring = ([seconds / scores.size] * len(folds) for seconds in spent)
        for place, cell in enumerate(solved.cells):
            ending = STATUSES[statuses[place]], float(violations[place])
            held_out = [own[place] for own in values]
            yield Outcome(cell.number, scores[place].tolist(), fitting, scoring, *ending, held_out)

    def _score_model(self, solved: Solved, place: int, number: int) -> Any:
        cell, fold = solved.cells[place], self.validation.folds[number]
        which = place * len(self.estimators) + number, cell.machine, solved.source, fold.classes
        X, y = take_rows(self.validation.X, fold.test), self.y[fold.test]
        if self.scorer is None:
            predictor = Predictor(solved.solutions.model(*which))
            values = predictor.decision_values(X, solved.source.threads)
            return self._own_scores(number, values[None])[0]
        estimator = self._estimator(number, cell.number)
        estimator._adopt(solved.solutions.fit(*which))
        weights = {"sample_weight": self.weights[fold.test]} if self.is_weighted else {}
        return self.scorer(estimator, X, y, **weights)

    def _own_scores(self, number: int, values: Floats) -> Any:
        """Accuracy or R² on a fold, from decision values with the axes cell, row and class pair."""
        estimator, test = self.estimators[number], self.validation.folds[number].test
        y, weights = self.y[test], self.weights[test]
        if not is_classifier(estimator):
            truth = np.repeat(y[:, None], len(values), axis=1)
            options = {"sample_weight": weights / weights.max(), "multioutput": "raw_values"}
            with np.errstate(over="ignore"):  # A fit that diverged scores −∞.
                scores = r2_score(truth, values[..., 0].T, **options)
            return np.broadcast_to(scores, len(values))
        winners = most_voted(values.reshape(-1, values.shape[2]), len(estimator.classes_))
        is_right = estimator.classes_[winners].reshape(len(values), -1) == y
        return (is_right * weights).sum(axis=1) / weights.sum()
