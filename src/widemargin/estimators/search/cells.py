"""Scoring one cell of a grid, from the fits of its folds."""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score

from widemargin.estimators.kernel.inputs import kernel_parameters, training_rows
from widemargin.kernels.kernel import take_rows
from widemargin.models.prediction import most_voted
from widemargin.runtime.arrays import Array, Floats
from widemargin.solvers.certificate import Certificate, combine
from widemargin.training.search import Cell, CrossValidation, FoldFit, HeldOut


@dataclass
class Outcome:
    number: int
    scores: list[float]
    #: Of all the folds together.
    certificate: Certificate
    seconds: float
    #: For each fold and class pair.
    held_out: list[list[HeldOut]]


def joined(parts: Sequence[Outcome]) -> Outcome:
    """Return one cell's outcome, from those of its folds."""
    return Outcome(
        parts[0].number,
        [score for part in parts for score in part.scores],
        replace(combine([part.certificate for part in parts]), pairs=()),
        sum(part.seconds for part in parts),
        [fold for part in parts for fold in part.held_out],
    )


@dataclass(frozen=True)
class Grid:
    """All that a cell needs. A cluster's workers each get a copy."""

    validation: CrossValidation
    y: Array
    is_weighted: bool
    #: For each fold: unfitted, but knowing the fold's classes.
    estimators: list[Any]
    #: For each cell.
    parameters: list[dict[str, float]]
    #: None is the estimator's own score.
    scorer: Callable[..., float] | None

    def cells(self) -> list[Cell]:
        X, weights = self.validation.X, self.validation.weights
        estimators = (self._estimator(0, number) for number in range(len(self.parameters)))
        return [
            Cell(number, estimator._machine(), kernel_parameters(estimator).resolved(X, weights))
            for number, estimator in enumerate(estimators)
        ]

    def by_fold(self, features_of: Callable[[Array], Any]) -> Iterator["Grid"]:
        """Yield a grid for each fold, on its own features. The folds share a cell's `max_time`."""
        folds = self.validation.folds
        for fold, shared in zip(folds, self.estimators, strict=True):
            estimator = copy.copy(shared)
            estimator.max_time = shared.max_time and shared.max_time / len(folds)
            X = training_rows(estimator, features_of(fold.targets.weights.nonzero()[0]))
            validation = self.validation._replace(X=X, folds=[fold], limits=estimator._limits)
            yield replace(self, validation=validation, estimators=[estimator])

    def _estimator(self, fold: int, cell: int) -> Any:
        estimator = copy.copy(self.estimators[fold])
        vars(estimator).update(self.parameters[cell])
        return estimator

    def score(self, cell: Cell, fits: Iterator[FoldFit]) -> Outcome:
        started, scores, certificates, held_out = time.perf_counter(), [], [], []
        for number, fit in enumerate(fits):
            scores.append(float(self._score_fold(cell, number, fit)))
            certificates.append(fit.fit.certificate)
            held_out.append(fit.held_out)
        certificate = replace(combine(certificates), pairs=())
        return Outcome(cell.number, scores, certificate, time.perf_counter() - started, held_out)

    def score_alone(self, cell: Cell) -> Outcome:
        """Fit and score one cell, as a Dask worker does."""
        outcomes = []
        self.validation.run([cell], 1, 0, lambda *fitted: outcomes.append(self.score(*fitted)))
        return outcomes[0]

    def _score_fold(self, cell: Cell, number: int, fit: FoldFit) -> Any:
        test, estimator = self.validation.folds[number].test, self._estimator(number, cell.number)
        y, weights = self.y[test], self.validation.weights[test]
        if self.scorer is None:
            return _own_score(estimator, fit.test_values(), y, weights)
        estimator._adopt(fit.fit)
        X = take_rows(self.validation.X, test)
        if self.is_weighted:
            try:
                return self.scorer(estimator, X, y, sample_weight=weights)
            except TypeError as error:
                if "sample_weight" not in str(error):
                    raise
        return self.scorer(estimator, X, y)


def _own_score(estimator: Any, values: Floats, y: Array, weights: Floats) -> Any:
    if not is_classifier(estimator):
        return r2_score(y, values[:, 0], sample_weight=weights)
    predicted = estimator.classes_[most_voted(values, len(estimator.classes_))]
    return accuracy_score(y, predicted, sample_weight=weights)
