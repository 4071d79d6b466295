"""Fitting cells on folds, and scoring them there."""

import copy
import math
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from widemargin.estimators.kernel.classifiers import class_scores
from widemargin.estimators.kernel.inputs import kernel_parameters
from widemargin.estimators.linear.machines import LinearSVC
from widemargin.estimators.search.folds import Examples, SearchFold
from widemargin.estimators.search.grid import Cell
from widemargin.kernels.kernel import take_rows
from widemargin.models.model import pair_numbers
from widemargin.runtime.arrays import Floats
from widemargin.solvers.certificate import STATUSES, Status
from widemargin.training.search import Fits, Path, solve_paths

#: A cell, and the numbers of some folds.
Request = tuple[Cell, range]


class Trial(NamedTuple):
    """One cell on one fold."""

    cell: Cell
    fold: int
    status: Status
    violation: float
    fit_seconds: float
    score_seconds: float
    score: float
    #: Of the held-out rows: `decision_function` over the fold's classes, or the predictions.
    values: Floats | None
    #: What `held_out_sigmoids` takes, if the refit needs it.
    pair_values: Floats | None = None


@dataclass(frozen=True)
class Validation:
    """All that a trial needs. A cluster's workers each get a copy."""

    examples: Examples
    folds: list[SearchFold]
    #: None is the estimator's own score.
    scorer: Callable[..., float] | None
    #: Whether the scorer gets the weights.
    is_weighted: bool
    cache_bytes: float
    #: Whether to search `LinearSVC` in place of the folds' kernel machine.
    is_linear: bool

    def run(
        self, requests: Sequence[Request], threads: int, report: Callable[[Trial], None]
    ) -> None:
        """The cells have one kernel. `report` is called from the threads that fit them."""
        if self.is_linear:
            for fold in sorted({fold for _, folds in requests for fold in folds}):
                path: dict[int, Any] = {}  # Each C starts from the one below it.
                for cell, folds in sorted(requests, key=lambda request: request[0].C):
                    if fold in folds:
                        report(self._linear_trial(cell, fold, path))
            return
        # Cells share their work if they differ only in C, and folds if they have the same rows.
        shared = defaultdict(list)
        for cell, folds in sorted(requests, key=lambda request: request[0].C):
            for rows in dict.fromkeys(self.folds[fold].rows for fold in folds):
                alike = tuple(fold for fold in folds if self.folds[fold].rows is rows)
                shared[cell._replace(C=0), alike].append(cell)
        groups = [(cells, folds) for (_, folds), cells in shared.items()]

        def score(place: int, fits: Fits) -> None:
            cells, folds = groups[place]
            for at in np.ndindex(fits.statuses.shape):
                report(self._trial(cells[fits.cells[at[0]]], folds[at[1]], fits, at))

        paths, tol = [self._path(*group) for group in groups], float(self.folds[0].estimator.tol)
        solve_paths(paths, tol, self.cache_bytes, threads, score)

    def trials_of(self, request: Request) -> list[Trial]:
        """Fit and score one cell, as a Dask worker does."""
        trials: list[Trial] = []
        self.run([request], 1, trials.append)
        return trials

    def _estimator(self, cell: Cell, fold: int) -> Any:
        estimator = copy.copy(self.folds[fold].estimator)
        vars(estimator).update(cell.parameters)
        return estimator

    def _path(self, cells: list[Cell], folds: tuple[int, ...]) -> Path:
        rows, estimators = self.folds[folds[0]].rows, [self._estimator(c, folds[0]) for c in cells]
        return Path(
            rows,
            kernel_parameters(estimators[0]).resolved(rows.X, rows.targets.weights),
            [estimator._machine() for estimator in estimators],
            [self.folds[fold].split for fold in folds],
            float(estimators[0].max_time or math.inf) * len(folds) / len(self.folds),
        )

    def _trial(self, cell: Cell, number: int, fits: Fits, at: tuple[int, ...]) -> Trial:
        """Cells and folds that were solved together share their time equally."""
        started, fold, (place, split) = time.perf_counter(), self.folds[number], at
        by_pair, n_classes = fits.values(place, split), int(fold.split.classes.sum())
        if n_classes > 2:
            values = class_scores(by_pair, n_classes)
        else:
            values = by_pair[:, 0] * (-1 if n_classes == 2 else 1)
        if self.scorer is None:
            score = self._own_score(fold, values)
        else:
            estimator = self._estimator(cell, number)
            estimator._adopt(fits.fit(place, split))
            score = self._score(fold, estimator)
        own_pairs = None
        if getattr(fold.estimator, "probability", False) and fold.split.classes.all():
            pairs = pair_numbers(n_classes)[self.examples.targets.y[fold.test]]
            own_pairs = np.take_along_axis(by_pair, pairs, axis=1)
        ending = STATUSES[fits.statuses[at]], float(fits.violations[at])
        seconds = fits.seconds / fits.statuses.size, time.perf_counter() - started
        return Trial(cell, number, *ending, *seconds, score, values, own_pairs)

    def _linear_trial(self, cell: Cell, number: int, path: dict[int, Any]) -> Trial:
        started, fold = time.perf_counter(), self.folds[number]
        model = linear_machine(fold.estimator).set_params(C=cell.C)
        labels = np.take(fold.estimator.classes_, fold.targets.y)
        with warnings.catch_warnings(action="ignore"):  # The search speaks of all cells at once.
            model._fit(fold.rows.X, labels, fold.targets.weights, path)
        fitted = time.perf_counter()
        values = model.decision_function(take_rows(fold.rows.X, fold.split.test))
        score, ending = self._score(fold, model), model.certificate_
        seconds = fitted - started, time.perf_counter() - fitted
        return Trial(cell, number, ending.status, ending.kkt_violation, *seconds, score, values)

    def _score(self, fold: SearchFold, model: Any) -> float:
        X, y = take_rows(fold.rows.X, fold.split.test), self.examples.y[fold.test]
        weights = {"sample_weight": self.examples.weights[fold.test]} if self.is_weighted else {}
        return float((self.scorer or type(model).score)(model, X, y, **weights))

    def _own_score(self, fold: SearchFold, values: Floats) -> float:
        """Accuracy or R². scikit-learn's metrics would take longer than a small fit."""
        y, weights = self.examples.y[fold.test], self.examples.weights[fold.test]
        if is_classifier(fold.estimator):
            # Rounding a class's score gives its votes.
            winners = np.rint(values).argmax(axis=1) if values.ndim > 1 else 1 * (values >= 0)
            return float(weights[fold.estimator.classes_[winners] == y].sum() / weights.sum())
        if len(y) < 2:
            return math.nan
        weights = weights / weights.max()
        with np.errstate(over="ignore"):  # A fit that diverged scores −∞.
            error = weights @ (y - values) ** 2
            spread = weights @ (y - np.average(y, weights=weights)) ** 2
            return float(1 - error / spread if spread else error == 0)


def linear_machine(estimator: Any) -> LinearSVC:
    return LinearSVC(tol=estimator.tol, class_weight=estimator.class_weight)
