"""Training and cross-validation as `svm-train` does them, with the lines that it prints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from widemargin.kernels.kernel import Kernel, dense
from widemargin.kernels.parameters import KernelParameters
from widemargin.models.libsvm import (
    NOISE_MODEL,
    LibsvmModel,
    density_marks,
    laplace_scale,
    with_weightless_classes,
)
from widemargin.models.model import KernelModel
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.solvers.certificate import is_solved
from widemargin.solvers.dual.driver import Round
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.limits import Limits
from widemargin.solvers.dual.problem import Levels
from widemargin.solvers.dual.results import Solution
from widemargin.training.advice import cause_of_stall
from widemargin.training.fit import Settings, train
from widemargin.training.folds import N_FOLDS, calibration_of
from widemargin.training.libsvm.folds import classes_in_order, deal_rows
from widemargin.training.tasks import Targets, Task

_STEPS_PER_DOT = 1000


@dataclass(frozen=True)
class Trainer:
    machine: Machine
    kernel: Kernel
    limits: Limits
    #: Labels, each with a factor on its C.
    class_weights: Sequence[tuple[int, float]]
    probability: bool
    threads: int
    #: Receives the text of the progress report. None saves the work of making it.
    say: Callable[[str], None] | None
    warn: Callable[[str], None]

    def fit(self, X: Matrix, y: Floats) -> LibsvmModel:
        if self.machine.classifies:
            return self._fit_classes(X, y)
        fitted = LibsvmModel(self._solve(X, Targets(y, np.ones(len(y)), np.empty(0))))
        if not self.probability:
            return fitted
        if fitted.regresses:
            held_out = replace(self, probability=False).cross_validate(X, y, N_FOLDS)
            scale = laplace_scale(y - held_out)
            self._say(f"{NOISE_MODEL} {scale:g}\n")
            return replace(fitted, noise_scale=scale)
        if (marks := density_marks(fitted.values(X, self.threads))) is None:
            self.warn(
                "number of positive or negative decision values <5; too few to do a probability "
                "estimation."
            )
        return replace(fitted, density_marks=marks)

    def cross_validate(self, X: Matrix, y: Floats, n_folds: int) -> Floats:
        """Return each row's prediction by a model that was fitted without its fold."""
        if n_folds > len(y):
            self.warn(
                f"# folds ({n_folds}) > # data ({len(y)}). Will use # folds = # data instead "
                "(i.e., leave-one-out cross validation)"
            )
        # Only a classifier's probabilities can change what is predicted.
        trainer = replace(self, probability=self.probability and self.machine.classifies)
        folds = deal_rows(y, min(n_folds, len(y)), stratified=self.machine.classifies)
        if len(np.unique(folds)) == 1:
            raise ValueError("There are too few rows to cross-validate: one fold holds them all.")
        predictions, machine = np.empty(len(y)), self.machine
        if machine.classifies and machine.uses("nu") and machine.nu > _largest_nu(y):
            raise ValueError(
                f"The specified nu is infeasible: with these class sizes it can be at most "
                f"{_largest_nu(y):.4g}."
            )
        for fold in np.unique(folds):
            held_out = folds == fold
            if machine.classifies:  # A ν that suits all the rows may be too large for a fold.
                nu = min(machine.nu, _largest_nu(y[~held_out]))
                trainer = replace(trainer, machine=replace(machine, nu=nu))
            fitted = trainer.fit(X[~held_out], y[~held_out])
            columns = fitted.predict(X[held_out], self.threads, probabilities=trainer.probability)
            predictions[held_out] = columns[:, 0]
        return predictions

    def _fit_classes(self, X: Matrix, y: Floats) -> LibsvmModel:
        labels, positions = classes_in_order(y)
        factors = np.ones(len(labels))
        for label, factor in self.class_weights:
            if label not in labels:
                self.warn(f"class label {label} specified in weight is not found")
            factors[labels == label] *= factor
        if len(labels) == 1:
            self._say("WARNING: training data in only one class. See README for details.\n")
        weighted = factors > 0
        if weighted.sum() > 1:
            rows = weighted[positions]
            numbers = np.cumsum(weighted)[positions[rows]] - 1
            targets = Targets(numbers, np.ones(len(numbers)), factors[weighted])
            model = self._solve(X if rows.all() else X[rows], targets)
        else:
            model = self._empty_model(X, int(weighted.sum()))
        self._say(f"Total nSV = {len(model.support)}\n")
        return LibsvmModel(with_weightless_classes(model, weighted), labels)

    def _empty_model(self, X: Matrix, n_classes: int) -> KernelModel:
        return KernelModel(
            self.machine,
            self.kernel,
            support=np.empty(0, np.intp),
            vectors=X[:0] if self.kernel.has_features else None,
            n_support=np.zeros(n_classes, np.intp),
            coefficients=np.empty((0, 0)),
            intercepts=np.empty(0),
            sigmoids=np.empty((2, 0)) if self.probability else None,
        )

    def _solve(self, X: Matrix, targets: Targets) -> KernelModel:
        serials = None if self.kernel.has_features else dense(X[:, [0]]).ravel().astype(np.intp)
        rows = X if serials is None else dense(X[:, serials])
        log = _Log(self.machine, self._say)
        calibrates = self.probability and self.machine.classifies
        calibration = calibration_of(rows, targets, 0, self.kernel.kind) if calibrates else None
        observers = [log] if self.say else []
        settings = Settings(self.limits, self.threads, calibration=calibration, observers=observers)
        kernel = KernelParameters(
            self.kernel.name, self.kernel.gamma, self.kernel.degree, self.kernel.coef0
        )
        model, certificate, _ = train(self.machine, kernel, rows, targets, settings)
        if serials is not None:
            model = replace(model, support=serials[model.support] - 1)

        for number, (opening, closing) in sorted(log.summaries.items()):
            if self.machine.regresses and self.machine.uses("nu"):
                errors = np.abs(targets.y - LibsvmModel(model).values(X, self.threads))
                epsilon = np.quantile(errors, 1 - self.machine.nu, method="averaged_inverted_cdf")
                opening += f"epsilon = {epsilon:f}\n"  # The tube leaves a share ν of rows outside.
            self._say(opening + closing.format(rho=0.0 - model.intercepts[number]))
        if not is_solved(certificate.status):
            self.warn(
                f"the solver stalled at a KKT violation of {certificate.kkt_violation:.3g}. "
                f"{cause_of_stall(model, self.limits.tol)}"
            )
        return model

    def _say(self, text: str) -> None:
        if self.say:
            self.say(text)


def _largest_nu(y: Floats) -> float:
    """Return the largest ν that every pair of classes allows: twice the smaller one's share."""
    sizes = np.unique(y, return_counts=True)[1]
    return float(2 * sizes.min() / (sizes.min() + sizes.max()))


class _Log:
    """Tasks end in any order, so their summaries wait here to be printed in LIBSVM's."""

    def __init__(self, machine: Machine, say: Callable[[str], None]) -> None:
        self.machine, self.say = machine, say
        self.summaries: dict[int, tuple[str, str]] = {}
        self._dots: dict[int, int] = {}

    def round_taken(self, number: int, task: Task, state: Round) -> None:
        if (dots := state.steps // _STEPS_PER_DOT) > self._dots.get(number, 0):
            self._dots[number] = dots
            self.say(".")

    def task_solved(self, number: int, task: Task, solution: Solution) -> None:
        problem = task.problem(self.machine)
        sizes = np.abs(problem.coefficients(solution.a))
        bounds = (problem.high - problem.low)[: problem.n_rows]
        opening = f"*\noptimization finished, #iter = {solution.steps}\n"
        # LIBSVM prints the parameter with which the other formulation would give this solution.
        if problem.levels is Levels.MARGIN:
            opening += f"C = {solution.scale:f}\n"
        elif problem.levels is Levels.INTERCEPT and bounds.min() == bounds.max():
            opening += f"nu = {sizes.sum() / bounds.sum():f}\n"
        counts = f"nSV = {np.count_nonzero(sizes)}, nBSV = {(sizes >= bounds).sum()}"
        objective = 0.0 - solution.certificate.dual
        self.summaries[number] = opening, f"obj = {objective:f}, rho = {{rho:f}}\n{counts}\n"
