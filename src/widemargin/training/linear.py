"""Fitting a linear model: the problems that its parameters and data pose, and their solution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.threads import parallel_map, single_threaded_blas, thread_count
from widemargin.solvers.certificate import Certificate, combine
from widemargin.solvers.linear.losses import CrammerSingerLoss, IntervalLoss
from widemargin.solvers.linear.matrices import design
from widemargin.solvers.linear.problem import Point, Problem
from widemargin.solvers.linear.solve import Solution, solve

Result = TypeVar("Result")

#: With fewer entries than this, threads would only queue for the GIL.
_ENTRIES_FOR_THREADS = 100_000
#: Squares and sums of numbers up to this size stay finite.
_LARGEST = 1e100
_NONE = np.zeros(0, dtype=np.intp)


class LinearFit(NamedTuple):
    coef: Floats
    intercept: Floats | float
    certificate: Certificate
    iterations: int


def fit_linear(
    problems: "Problems",
    tol: float,
    max_iter: int,
    seed: int,
    report: Callable[[int, int, Point], None] | None,
) -> LinearFit:
    """Solve every problem. `report` gets a problem's index, an iteration's number and its point."""

    def solve_one(index: int) -> Solution:
        report_one = partial(report, index) if report else None
        return solve(problems.problem(index), tol, max_iter, seed, report_one)

    weights, _, certificates, iterations = zip(*problems.map(solve_one), strict=True)
    return LinearFit(*problems.coefficients(list(weights)), combine(certificates), max(iterations))


class Problems(ABC):
    """A model's problems, and the way between their weights and its `coef_` and `intercept_`.

    `model` is anything with the parameters of scikit-learn's LinearSVC or LinearSVR.
    `wanted` names columns to keep even if no row uses them, because given weights do.
    """

    count = 1

    def __init__(self, model: Any, X: Matrix, weights: Floats, wanted: Indices) -> None:
        self.n_features = X.shape[1]
        self.constant = float(model.intercept_scaling) if model.fit_intercept else None
        self.rows = np.flatnonzero(weights > 0)
        self.X, self.columns = design(X, self.rows, self.constant, wanted)
        self.costs = float(model.C) * weights[self.rows]
        _refuse_huge("X", self.X.data if sparse.issparse(X) else self.X)
        _refuse_huge("C times the weights", self.costs)

    @abstractmethod
    def problem(self, index: int) -> Problem: ...

    def map(self, function: Callable[[int], Result]) -> list[Result]:
        """Call `function` on each problem's index. Each gets one thread, so results never vary."""
        threads = thread_count(None) if self.X.size >= _ENTRIES_FOR_THREADS else 1
        with single_threaded_blas():
            return parallel_map(function, range(self.count), threads)

    def coefficients(self, weights: list[Floats]) -> tuple[Floats, Floats | float]:
        stacked = np.vstack(weights)
        coef = np.zeros((len(stacked), self.n_features))
        coef[:, self.columns] = stacked[:, : len(self.columns)]
        return coef, 0.0 if self.constant is None else self.constant * stacked[:, -1]

    def weights(self, coef: Floats, intercept: Floats | float) -> list[Floats]:
        """Return each problem's weights: the inverse of `coefficients`."""
        stacked = coef[:, self.columns]
        if self.constant is not None:
            last = np.broadcast_to(intercept, len(coef)) / self.constant
            stacked = np.column_stack([stacked, last])
        return list(stacked)


def _refuse_huge(name: str, values: Floats) -> None:
    if values.size and max(values.max(), -values.min()) > _LARGEST:
        raise ValueError(f"{name} holds values beyond {_LARGEST:g}, which overflow. Rescale them.")


class Regression(Problems):
    def __init__(
        self, model: Any, X: Matrix, targets: Floats, weights: Floats, wanted: Indices = _NONE
    ) -> None:
        super().__init__(model, X, weights, wanted)
        targets = targets[self.rows]
        _refuse_huge("y", targets)
        squared = model.loss == "squared_epsilon_insensitive"
        self.loss = IntervalLoss(
            targets - model.epsilon, targets + model.epsilon, self.costs, squared
        )

    def problem(self, index: int) -> Problem:
        return Problem(self.X, self.loss)


class Classification(Problems):
    """`factors` holds the weight of each class."""

    def __init__(
        self,
        model: Any,
        X: Matrix,
        labels: Indices,
        weights: Floats,
        factors: Floats,
        wanted: Indices = _NONE,
    ) -> None:
        super().__init__(model, X, weights, wanted)
        self.labels = labels[self.rows]
        self.factors = factors
        self.joint = model.multi_class == "crammer_singer"
        self.squared = model.loss == "squared_hinge"
        self.l1 = model.penalty == "l1"
        self.count = 1 if self.joint or len(factors) == 2 else len(factors)

    def problem(self, index: int) -> Problem:
        weighted = self.costs * self.factors[self.labels]
        if self.joint:
            return Problem(self.X, CrammerSingerLoss(self.labels, len(self.factors), weighted))
        positive = self.labels == (1 if self.count == 1 else index)
        # As in scikit-learn, a class's weight does not count while it is one of "the rest".
        costs = weighted if self.count == 1 else np.where(positive, weighted, self.costs)
        low, high = np.where(positive, 1.0, -np.inf), np.where(positive, np.inf, -1.0)
        return Problem(self.X, IntervalLoss(low, high, costs, self.squared), self.l1)

    def coefficients(self, weights: list[Floats]) -> tuple[Floats, Floats | float]:
        if self.joint and len(self.factors) == 2:
            weights = [weights[0][1] - weights[0][0]]
        return super().coefficients(weights)

    def weights(self, coef: Floats, intercept: Floats | float) -> list[Floats]:
        weights = super().weights(coef, intercept)
        if not self.joint:
            return weights
        # Of all pairs of weights with a given difference, opposite ones have the least penalty.
        return [np.outer([-0.5, 0.5], weights[0]) if len(weights) == 1 else np.vstack(weights)]
