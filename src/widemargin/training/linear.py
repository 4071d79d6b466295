"""Fitting a linear model: the problems that its parameters and data pose, and their solution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.room import rooms_reused
from widemargin.runtime.threads import parallel_map, single_threaded_blas, thread_count
from widemargin.solvers.certificate import Certificate, combine
from widemargin.solvers.linear.design import design
from widemargin.solvers.linear.losses import CrammerSingerLoss, IntervalLoss, Loss
from widemargin.solvers.linear.problem import Problem
from widemargin.solvers.linear.solve import Solution, solve

Result = TypeVar("Result")
#: Gets a problem's index, an iteration's number, and its primal, gap and violation.
Report = Callable[[int, int, float, float, float], None]

#: With fewer entries times classes, the problems are solved before a thread has woken.
_SMALL = 10_000
#: Squares and sums of numbers up to this size stay finite.
_LARGEST = 1e100
#: Below this, an objective's last digits underflow, and with them its gap.
_SMALLEST_OBJECTIVE = 1e-270
_NONE = np.zeros(0, dtype=np.intp)


class Problems(ABC):
    """A model's problems, and the way between their weights and its `coef_` and `intercept_`.

    `model` is anything with the parameters of scikit-learn's LinearSVC or LinearSVR.
    `wanted` names columns to keep even if no row uses them, because given weights do.
    """

    count = n_outputs = 1
    l1 = False

    def __init__(self, model: Any, X: Matrix, weights: Floats, wanted: Indices) -> None:
        self.n_features = X.shape[1]
        self.constant = float(model.intercept_scaling) if model.fit_intercept else None
        self.rows = weights.nonzero()[0]
        self.design = design(X, self.rows, self.constant, wanted)
        self.C, self.weights = float(model.C), weights[self.rows]
        if self.design.norms.max() > _LARGEST**2:
            _refuse_huge("X", np.abs(self.design.rows.values).max())

    @abstractmethod
    def loss(self, index: int) -> Loss: ...

    def problem(self, index: int) -> Problem:
        X = self.design
        return Problem(X.rows, X.width, X.norms, X.typical_norm, self.loss(index), self.l1)

    def map(self, function: Callable[[int], Result]) -> list[Result]:
        """Each problem's index gets one thread, so results do not depend on their number."""
        is_small = self.count == 1 or len(self.design.rows.values) * self.count < _SMALL
        with single_threaded_blas(), rooms_reused():
            return parallel_map(function, range(self.count), 1 if is_small else thread_count(None))

    def coefficients(self, weights: list[Floats]) -> tuple[Floats, Floats | float]:
        """Return `coef_` and `intercept_`. Fortran order lets sparse rows read `coef_` in place."""
        stacked, columns = np.array(weights).reshape(-1, self.design.width), self.design.columns
        coef = np.zeros((len(stacked), self.n_features), order="F")
        coef[:, columns] = stacked[:, : len(columns)]
        return coef, 0.0 if self.constant is None else self.constant * stacked[:, -1]

    def weights_of(self, coef: Floats, intercept: Floats | float) -> list[Floats]:
        """Return each problem's weights: the inverse of `coefficients`."""
        stacked = coef[:, self.design.columns]
        if self.constant is not None:
            last = np.broadcast_to(intercept, len(coef)) / self.constant
            stacked = np.column_stack([stacked, last])
        return list(np.ascontiguousarray(stacked))

    def _costs(self, factors: Floats | float, size_of_loss: float) -> Floats:
        """Return C times the weights and these factors, for rows whose loss is about that size."""
        with np.errstate(over="ignore", under="ignore"):
            costs = self.C * self.weights * factors
        largest = float(costs.max())
        _refuse_huge("C times the weights", largest)
        if largest * size_of_loss < _SMALLEST_OBJECTIVE:
            raise ValueError(
                "C times the weights and the loss is so small that it underflows. "
                "Raise C, or rescale the weights or y."
            )
        return np.maximum(costs, 1e-300)


def _refuse_huge(name: str, largest: float) -> None:
    if largest > _LARGEST:
        raise ValueError(f"{name} holds values beyond {_LARGEST:g}, which overflow. Rescale them.")


class Regression(Problems):
    def __init__(
        self, model: Any, X: Matrix, targets: Floats, weights: Floats, wanted: Indices = _NONE
    ) -> None:
        super().__init__(model, X, weights, wanted)
        targets, epsilon = targets[self.rows], float(model.epsilon)
        largest = float(np.abs(targets).max())
        _refuse_huge("y", largest)
        # Both the loss and the penalty may be of the order of y².
        costs = self._costs(1.0, min(largest or 1.0, 1.0) ** 2)
        squared = model.loss == "squared_epsilon_insensitive"
        self._loss = IntervalLoss(targets - epsilon, targets + epsilon, costs, squared)

    def loss(self, index: int) -> Loss:
        return self._loss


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
        self.labels, self.n_classes = labels[self.rows], len(factors)
        self.joint = model.multi_class == "crammer_singer"
        self.squared = model.loss == "squared_hinge"
        self.l1 = model.penalty == "l1" and not self.joint
        self.n_outputs = self.n_classes if self.joint or self.n_classes > 2 else 1
        self.count = 1 if self.joint else self.n_outputs
        self.costs = self._costs(factors[self.labels], 1.0)
        # As in scikit-learn, a class's weight does not count while it is one of "the rest".
        self.costs_of_rest = self.costs if self.count == 1 else self._costs(1.0, 1.0)

    def loss(self, index: int) -> Loss:
        if self.joint:
            return CrammerSingerLoss(self.labels, self.costs, self.n_classes)
        positive = self.labels == (1 if self.count == 1 else index)
        low, high = np.where(positive, 1.0, -np.inf), np.where(positive, np.inf, -1.0)
        costs = np.where(positive, self.costs, self.costs_of_rest)
        return IntervalLoss(low, high, costs, self.squared)

    def coefficients(self, weights: list[Floats]) -> tuple[Floats, Floats | float]:
        if self.joint and self.n_classes == 2:
            first, second = weights[0].reshape(2, -1)
            weights = [second - first]
        return super().coefficients(weights)

    def weights_of(self, coef: Floats, intercept: Floats | float) -> list[Floats]:
        weights = super().weights_of(coef, intercept)
        if self.joint and self.n_classes == 2:
            # Of all pairs of weights with a given difference, opposite ones have the least penalty.
            weights = [-weights[0] / 2, weights[0] / 2]
        return [np.concatenate(weights)] if self.joint else weights


class LinearFit(NamedTuple):
    coef: Floats
    intercept: Floats | float
    certificate: Certificate
    iterations: int


def fit_linear(
    problems: Problems,
    tol: float,
    max_iter: int,
    seed: int,
    report: Report | None,
    path: dict[int, Solution] | None = None,
) -> LinearFit:
    """Solve every problem, and report each iteration from the thread that took it.

    `path` holds the solutions at the last, smaller C on the same rows, and receives these.
    """
    reported = [0] * problems.count

    def watch(index: int, iteration: int, *measures: float) -> None:
        if report and iteration > reported[index]:  # A solve that runs out of room starts again.
            reported[index] = iteration
            report(index, iteration, *measures)

    def solve_one(index: int) -> tuple[Floats, Certificate, int]:
        warm = path.get(index) if path else None
        watcher = partial(watch, index) if report else None
        found = solve(problems.problem(index), tol, max_iter, seed, watcher, warm)
        if path is not None:
            path[index] = found
        return found.w, found.certificate, found.iterations

    weights, certificates, iterations = zip(*problems.map(solve_one), strict=True)
    return LinearFit(*problems.coefficients(list(weights)), combine(certificates), max(iterations))
