"""What the five kernel estimators share: the way from `fit` to the solver, and back."""

import copy
import math
import os
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from widemargin.cluster.collections import (
    computed,
    is_dask,
    is_on_cluster,
    map_rows,
    on_workers,
)
from widemargin.estimators import parameters as rules
from widemargin.estimators.base import Estimator, with_parameters
from widemargin.estimators.inputs import checked_weights
from widemargin.estimators.kernel.inputs import (
    check_dask_rows,
    kernel_parameters,
    query_rows,
    training_rows,
)
from widemargin.estimators.kernel.stored import fits_width, stored_model
from widemargin.kernels import kinds
from widemargin.kernels.kernel import row_count
from widemargin.models.model import KernelModel, model_to_plain, pair_sign
from widemargin.models.prediction import Predictor
from widemargin.runtime.arrays import Array, Floats
from widemargin.runtime.threads import thread_count
from widemargin.solvers.certificate import is_solved
from widemargin.solvers.dual.formulations import FORMULATIONS, Machine
from widemargin.solvers.dual.limits import Limits
from widemargin.training.advice import cause_of_stall
from widemargin.training.assembly import Fit
from widemargin.training.fit import Settings, train
from widemargin.training.folds import Grouping, calibration_of
from widemargin.training.solving import Observer
from widemargin.training.tasks import Targets

C_RULE = rules.number("a number above 0", lambda value: value > 0)
NU_RULE = rules.number("a number above 0 and at most 1", lambda value: 0 < value <= 1)


@with_parameters
class KernelEstimator(Estimator):
    kernel: Any = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    tol: float = 1e-3
    shrinking: bool = True
    cache_size: float = 200
    verbose: bool | int = False
    max_iter: int = -1
    solver: str = "auto"
    n_jobs: int | None = None
    warm_start: bool = False
    max_time: float | None = None
    checkpoint: Any = None

    _formulation: ClassVar[str]
    _rules: ClassVar[dict[str, rules.Rule]] = {
        "kernel": rules.one_of(*kinds.NAMES) | rules.Rule("a callable", callable),
        "degree": rules.integer_from(0),
        "gamma": rules.one_of("scale", "auto") | rules.NON_NEGATIVE,
        "coef0": rules.FINITE,
        "tol": rules.POSITIVE,
        "shrinking": rules.BOOLEAN,
        "cache_size": rules.POSITIVE,
        "verbose": rules.VERBOSE,
        "max_iter": rules.integer_from(-1),
        "solver": rules.Rule(
            "'auto' (only SVC has the textbook solvers)", rules.one_of("auto").accepts
        ),
        "n_jobs": rules.N_JOBS,
        "warm_start": rules.BOOLEAN,
        "max_time": rules.NONE | rules.POSITIVE,
        "checkpoint": rules.NONE | rules.Rule("a path", lambda v: isinstance(v, str | os.PathLike)),
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        kind = kinds.KINDS.get(str(self.kernel))  # Parameters may not have been checked yet.
        tags.input_tags.pairwise = kind is not None and kind.is_precomputed
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Solve the dual problem, and certify the solution.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            The kernel matrix itself if `kernel="precomputed"`; any sequence that a callable
            kernel can compare. A Dask array or data frame is fitted on the current client.
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,), optional
            A weight of k acts as k copies of the row, and 0 drops it.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight)

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        observers: Sequence[Observer] = (),
        grouping: Grouping | None = None,
    ) -> Any:
        with self._fitting(), ExitStack() as stack:
            limits = self._limits()  # `max_time` counts from here.
            if is_on_cluster(X):
                check_dask_rows(self, X, fitting=True)
                X, y, sample_weight = stack.enter_context(on_workers(X, y, sample_weight))
            else:
                X, y, sample_weight = computed(X, y, sample_weight)
                X = training_rows(self, X)
            targets = self._targets(y, checked_weights(sample_weight, row_count(X), depth=2))
            seed, kind = self._probability_seed(), kinds.kind_of(self.kernel)
            settings = Settings(
                limits,
                self.n_jobs,
                self.solver,
                None if seed is None else calibration_of(X, targets, seed, kind, grouping),
                textbook_seed=self._textbook_seed(),
                previous=getattr(self, "_model", None) if self.warm_start else None,
                checkpoint=self.checkpoint,
                progress_title=type(self).__name__ if self.verbose else None,
                observers=observers,
                by_rounds=bool(observers),
            )
            self.shape_fit_ = getattr(X, "shape", (row_count(X),))
            self._adopt(train(self._machine(), kernel_parameters(self), X, targets, settings))
        self._warn_unless_solved()
        if is_solved(self.certificate_.status):
            self._warn_of_flat_probabilities()
        return self

    def _machine(self) -> Machine:
        names = FORMULATIONS[self._formulation].parameters
        return Machine(self._formulation, **{name: float(getattr(self, name)) for name in names})

    def _limits(self) -> Limits:
        return Limits(
            tol=float(self.tol),
            max_steps=math.inf if self.max_iter == -1 else int(self.max_iter),
            deadline=time.monotonic() + float(self.max_time or math.inf),
            shrinking=bool(self.shrinking),
            cache_bytes=float(self.cache_size) * 2**20,
        )

    def _targets(self, y: Any, weights: Floats) -> Targets:
        raise NotImplementedError

    def _probability_seed(self) -> int | None:
        return None

    def _textbook_seed(self) -> int:
        seed: Any = getattr(self, "random_state", None) if self.solver != "auto" else None
        return int(seed.randint(2**31 - 1) if hasattr(seed, "randint") else seed or 0)

    def _adopt(self, fit: Fit) -> None:
        self._model: KernelModel = fit.model
        self.certificate_ = fit.certificate
        self._prepared: list[Predictor] = []  # Filled on first use; `predict` sets no attribute.
        self.fit_status_ = int(not is_solved(fit.certificate.status))
        self.n_iter_ = fit.steps if fit.model.machine.classifies else int(fit.steps[0])

    def _warn_of_flat_probabilities(self) -> None:
        sigmoids = self._model.sigmoids
        if sigmoids is None or not (flat := np.count_nonzero(sigmoids[0] == 0)):
            return
        effect = ", so the probabilities are just the classes' shares"
        if flat < (n_pairs := sigmoids.shape[1]):
            effect = (
                f" on {flat} of {n_pairs} pairs of classes, so the probabilities hardly tell the "
                "two classes of such a pair apart"
            )
        advice = "Tune C and gamma, or use more rows."
        warnings.warn(f"Held-out rows show no skill{effect}. {advice}", stacklevel=4)

    def _warn_unless_solved(self) -> None:
        status = self.certificate_.status
        if is_solved(status):
            return
        if status == "stalled":
            names = getattr(self, "feature_names_in_", None)
            cause = cause_of_stall(self._model, self.tol, None if names is None else list(names))
            if self.solver != "auto":
                cause += " Pair steps crawl on such problems; solver='auto' does not."
            advice = f"The solver stalled. {cause}"
        else:  # The first two sentences are scikit-learn's, which users filter warnings by.
            limit = "max_iter" if status == "iteration_limit" else "max_time"
            advice = (
                f"Solver terminated early ({limit}={getattr(self, limit)}).  Consider "
                f"pre-processing your data with StandardScaler or MinMaxScaler. Or raise {limit}; "
                "with warm_start=True the next fit carries on from here."
            )
        violation = self.certificate_.kkt_violation
        effect = f"The KKT violation is {violation:.3g}, above tol={self.tol:g}."
        if violation <= self.tol:
            effect = "The model is solved, but its probabilities are not."
        warnings.warn(f"{advice} {effect}", ConvergenceWarning, stacklevel=4)

    @property
    def _fitted(self) -> KernelModel:
        if "_model" not in vars(self):
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )
        return self._model

    def _decide(self, X: Any, reduce: Callable[[Floats], Array]) -> Any:
        """`reduce` of the model's decision values, which have a column for each class pair."""
        model = self._fitted
        width = getattr(self, "n_features_in_", None)
        if model.n_support.sum() != len(model.support) or not fits_width(model, width):
            raise ValueError(f"The internal representation of {type(self).__name__} was altered.")
        if not self._prepared:
            self._prepared.append(Predictor(model))
        if is_dask(X):
            check_dask_rows(self, X, fitting=False)
            return map_rows(X, partial(self._prepared[0].decision_values, threads=1, reduce=reduce))
        X = query_rows(self, model.kernel, X)
        return self._prepared[0].decision_values(X, thread_count(self.n_jobs), reduce)

    @property
    def _sign(self) -> float:
        return pair_sign(len(self._fitted.n_support))

    def _like_vectors(self, matrix: Any) -> Any:
        vectors = self._fitted.vectors
        is_sparse = self._fitted.kernel.has_features and sparse.issparse(vectors)
        return type(vectors)(matrix) if is_sparse else matrix

    @property
    def support_(self) -> Array:
        """The training row of each support vector, grouped by class."""
        return self._fitted.support.astype(np.int32)

    @property
    def support_vectors_(self) -> Any:
        """Those rows. Empty for a precomputed kernel."""
        vectors = self._fitted.vectors
        if self._fitted.kernel.has_features:
            return _read_only(vectors)
        return np.empty((0, 0)) if vectors is None else vectors

    @property
    def n_support_(self) -> Array:
        """The number of support vectors of each class."""
        return self._fitted.n_support.astype(np.int32)

    @property
    def dual_coef_(self) -> Any:
        """y·α of each support vector, against each other class."""
        return _read_only(self._like_vectors(self._sign * self._fitted.coefficients))

    @property
    def intercept_(self) -> Floats:
        """b of each decision function."""
        intercepts: Floats = _read_only(self._sign * self._fitted.intercepts + 0.0)  # Not −0.
        return intercepts

    @property
    def coef_(self) -> Any:
        """w of each decision function, for a linear kernel."""
        if not self._fitted.kernel.kind.is_linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return _read_only(self._like_vectors(self._sign * self._fitted.linear_weights()))

    # Code written for scikit-learn's estimators, such as its own tests, reads these two.

    @property
    def _gamma(self) -> float:
        return self._fitted.kernel.gamma

    @property
    def _n_support(self) -> Array:
        return self._fitted.n_support

    def _to_plain(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if isinstance(attributes.get("checkpoint"), os.PathLike):
            attributes["checkpoint"] = os.fspath(attributes["checkpoint"])
        if "_model" in attributes:
            attributes["_model"] = model_to_plain(attributes["_model"])
            del attributes["_prepared"]
        return super()._to_plain(attributes)

    def _from_plain(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if "_model" in attributes:
            attributes.update(_model=stored_model(attributes, self._formulation), _prepared=[])
        return super()._from_plain(attributes)


def _read_only(matrix: Any) -> Any:
    """A read-only view. A write would be lost, or would make the certificate untrue."""
    if not sparse.issparse(matrix):
        view = np.ascontiguousarray(matrix).view()
        view.flags.writeable = False
        return view
    view = copy.copy(matrix)
    view.data = _read_only(matrix.data)
    return view


def only_column(values: Floats) -> Floats:
    return values[:, 0]
