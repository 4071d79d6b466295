"""Scoring the cells of a grid on every fold."""

import copy
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.parallel import Parallel, delayed

from widemargin.estimators.kernel.inputs import kernel_of
from widemargin.kernels.kernel import Kernel, take_rows
from widemargin.models.model import KernelModel
from widemargin.models.prediction import Predictor
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.threads import parallel_map, stop_if_abandoned
from widemargin.solvers.certificate import Certificate, combine
from widemargin.solvers.dual.block import Limits
from widemargin.training.path import Trail, Values
from widemargin.training.source import LocalSource
from widemargin.training.stored_kernels import sources_in_turn
from widemargin.training.tasks import Targets, Tasks

Reduce = Callable[[Floats], Array]

#: See `Grid._is_bound_by_python`.
_MANY_FITS, _FEW_ROWS = 5000, 700


class Fold(NamedTuple):
    #: Unfitted, but knowing the fold's classes.
    estimator: Any
    targets: Targets
    test: Indices


class Cell(NamedTuple):
    #: Its place in `cv_results_`.
    number: int
    parameters: dict[str, float]


class HeldOut(NamedTuple):
    """One decision function on the held-out rows of its own two classes."""

    rows: Indices
    values: Floats
    positive: Array


@dataclass
class Outcome:
    number: int
    scores: list[float]
    #: Of all the folds together.
    certificate: Certificate
    seconds: float
    #: For each fold and class pair, if probabilities were asked for.
    held_out: list[list[HeldOut]]


class _KnownRows:
    """Stands in for a `Predictor`, and has a short cut for the rows that the scorer was given."""

    def __init__(self, model: KernelModel, rows: Any, short_cut: Callable[[Reduce], Array]) -> None:
        self._model, self._rows, self._short_cut = model, rows, short_cut

    def decision_values(self, X: Any, threads: int, reduce: Reduce) -> Array:
        if X is self._rows:
            return self._short_cut(reduce)
        return Predictor(self._model).decision_values(X, threads, reduce)


@dataclass(frozen=True)
class Grid:
    """All that a cell needs. A cluster's workers each get a copy."""

    X: Any
    y: Array
    weights: Floats
    is_weighted: bool
    folds: list[Fold]
    scorer: Callable[..., float]

    def score_all(
        self, cells: Sequence[Cell], threads: int, budget: float, report: Callable[[Outcome], None]
    ) -> None:
        """The widest kernels come first: they take longest, and should not be left to run alone."""
        cells = sorted(cells, key=_path_order)
        if self._is_bound_by_python(len(cells)):
            processes = Parallel(threads, return_as="generator_unordered")
            for outcome in processes(delayed(self.score_one)(cell) for cell in cells):
                report(outcome)
            return
        by_kernel = [(k, list(group)) for k, group in groupby(cells, key=self._kernel)]
        kernels, remaining = [kernel for kernel, _ in by_kernel], iter(by_kernel)
        machine = self._estimator(self.folds[0], cells[0])._machine()
        for sources in sources_in_turn(machine, kernels, self.X, self.weights, budget, threads):
            legs = [leg for source in sources for leg in _legs(source, next(remaining)[1])]
            parallel_map(
                lambda leg: report(self._score(leg.cell, leg.take(), leg.hand_on)),
                legs,
                threads if sources[0].concurrent else 1,
            )

    def score_one(self, cell: Cell) -> Outcome:
        machine = self._estimator(self.folds[0], cell)._machine()
        source = LocalSource(machine, self._kernel(cell), self.X, self.weights)
        return self._score(cell, Trail(source), lambda trail: None)

    def _is_bound_by_python(self, n_cells: int) -> bool:
        """Threads would wait for each other's turn at Python, for longer than processes start."""
        fold = self.folds[0]
        sizes = Tasks(fold.targets).sizes
        is_long = n_cells * len(self.folds) * len(sizes) >= _MANY_FITS
        is_small = float(np.median(sizes)) < _FEW_ROWS
        return is_long and is_small and not callable(fold.estimator.kernel)

    def _estimator(self, fold: Fold, cell: Cell) -> Any:
        estimator = copy.copy(fold.estimator)
        vars(estimator).update(cell.parameters)
        return estimator

    def _kernel(self, cell: Cell) -> Kernel:
        return kernel_of(self._estimator(self.folds[0], cell), self.X, self.weights)

    def _score(self, cell: Cell, trail: Trail, hand_on: Callable[[Trail], None]) -> Outcome:
        started, limits = time.perf_counter(), self.folds[0].estimator._limits()
        scores: list[float] = []
        certificates, held_out = [], []
        for fold in self.folds:
            estimator = self._estimator(fold, cell)
            try:
                values, score = self._fit_and_score(estimator, fold, trail, limits, None)
            except NotFittedError:  # The scorer wants probabilities, and so inner folds.
                keys = estimator._fold_keys(self.X)
                values, score = self._fit_and_score(estimator, fold, trail, limits, keys)
            if not scores:
                hand_on(trail)
            scores.append(score)
            certificates.append(estimator.certificate_)
            if getattr(estimator, "probability", False):
                held_out.append([_held_out(pair, fold.test) for pair in values])
        certificate = replace(combine(certificates), pairs=())
        return Outcome(cell.number, scores, certificate, time.perf_counter() - started, held_out)

    def _fit_and_score(
        self, estimator: Any, fold: Fold, trail: Trail, limits: Limits, keys: Floats | None
    ) -> tuple[list[Values], float]:
        fit, values = trail.fit(estimator._machine(), fold.targets, limits, keys)
        model, kernel = fit.model, kernel_of(estimator, self.X, self.weights)
        if model.kernel != kernel:  # It was fitted on a stored matrix.
            model = replace(model, kernel=kernel, vectors=take_rows(self.X, model.support))
        estimator._adopt(fit._replace(model=model))

        def short_cut(reduce: Reduce) -> Array:
            if len(values) == 1:  # The fit's last check has computed them.
                return reduce(_held_out(values[0], fold.test).values[:, None])
            rows = take_rows(trail.source.X, fold.test)
            return Predictor(fit.model).decision_values(rows, 1, reduce)

        X, y = take_rows(self.X, fold.test), self.y[fold.test]
        estimator._prepared.append(_KnownRows(model, X, short_cut))
        if self.is_weighted:
            try:
                weights = self.weights[fold.test]
                return values, float(self.scorer(estimator, X, y, sample_weight=weights))
            except TypeError as error:
                if "sample_weight" not in str(error):
                    raise
        return values, float(self.scorer(estimator, X, y))


def _held_out(pair: Values, test: Indices) -> HeldOut:
    rows = pair.task.rows
    places = np.minimum(np.searchsorted(rows, test), len(rows) - 1)
    places = places[rows[places] == test]
    return HeldOut(rows[places], pair.values[places], pair.task.y[places] > 0)


def _path_order(cell: Cell) -> tuple[float, float, float]:
    parameters = cell.parameters
    return -parameters.get("gamma", 0), parameters.get("epsilon", 0), parameters["C"]


class _Leg:
    """A cell in a relay along C: it starts when the one before has finished its first fold.

    Each fit thus has the same start however many threads there are.
    """

    def __init__(self, cell: Cell, successor: "_Leg | None") -> None:
        self.cell, self._successor = cell, successor
        self._trails: list[Trail] = []
        self._ready = threading.Event()

    def receive(self, trail: Trail) -> None:
        self._trails.append(trail)
        self._ready.set()

    def take(self) -> Trail:
        while not self._ready.wait(0.05):
            stop_if_abandoned()
        return self._trails.pop()

    def hand_on(self, trail: Trail) -> None:
        if self._successor:
            self._successor.receive(trail.branch())


def _legs(source: LocalSource, cells: list[Cell]) -> Iterator[_Leg]:
    for _, path in groupby(cells, key=lambda cell: cell.parameters.get("epsilon")):
        legs: list[_Leg] = []
        for cell in reversed(list(path)):
            legs.append(_Leg(cell, legs[-1] if legs else None))
        legs[-1].receive(Trail(source))
        yield from reversed(legs)
