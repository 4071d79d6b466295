"""A fitted model with its training rows, in the form that every explanation starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators import inputs
from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.estimators.kernel.inputs import query_rows
from widemargin.estimators.table_model import TableModel
from widemargin.estimators.wrappers import Unwrapped, unwrap
from widemargin.exchange.certify import certify
from widemargin.exchange.recompute import _model, _targets
from widemargin.exchange.scikit_learn.internals import ORIGINALS, read_kernel_model
from widemargin.explain.predictions.outputs import Outputs
from widemargin.kernels.kernel import Kernel, row_count, take_rows
from widemargin.models.model import KernelModel, pair_sign
from widemargin.models.prediction import Predictor
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.threads import thread_count
from widemargin.solvers.certificate import Certificate
from widemargin.tables.targets import as_classes
from widemargin.training.tasks import Targets


def kernel_model_of(estimator: Any) -> KernelModel | None:
    """Return what a kernel machine has fitted, or None for `LinearSVC` and `LinearSVR`."""
    if hasattr(estimator, "fit"):
        check_is_fitted(estimator)
    if hasattr(estimator, "intercept_scaling") and hasattr(estimator, "loss"):
        return None
    if isinstance(estimator, KernelEstimator):
        return estimator._fitted
    if isinstance(estimator, tuple(ORIGINALS.values())):
        return read_kernel_model(estimator)
    raise TypeError(
        "Expected a fitted support vector machine, or a Pipeline or search that ends in one, "
        f"but got {type(estimator).__name__}."
    )


def outputs_of(model: Any) -> Outputs:
    """Return the meaning of a fitted model's decision functions."""
    estimator = unwrap(model).estimator
    classes = np.asarray(model.classes_).tolist() if is_classifier(estimator) else []
    return Outputs(classes, hasattr(estimator, "support_"), is_regressor(estimator))


@dataclass(frozen=True)
class Fitted:
    """A fitted machine, ours or scikit-learn's, with its training data."""

    estimator: Any
    #: X after any preprocessing: as the estimator was given it, and as the core reads it.
    given: Any
    X: Any
    y: Any
    targets: Targets
    #: None for `LinearSVC` and `LinearSVR`, which keep no multipliers.
    model: KernelModel | None
    names: list[str] | None
    #: The numbers by which findings name the rows, if not their positions.
    lines: Indices | None = None

    @cached_property
    def certificate(self) -> Certificate:
        own: Certificate | None = getattr(self.estimator, "certificate_", None)
        return own or self.recertified()

    def recertified(self) -> Certificate:
        return certify(self.estimator, self.given, self.y, self.targets.weights)

    @cached_property
    def kept(self) -> Indices:
        """The rows that took part in the fit: those with a positive weight."""
        return np.flatnonzero(self.targets.weights)

    @property
    def classes(self) -> list[Any]:
        return self.estimator.classes_.tolist() if is_classifier(self.estimator) else []

    @property
    def has_features(self) -> bool:
        return self.model is None or self.model.kernel.has_features

    @cached_property
    def _predictor(self) -> Predictor:
        assert self.model is not None
        return Predictor(self.model)

    def decisions(self, rows: Indices, columns: Indices | slice = slice(None)) -> Floats:
        """f on these rows, with a column for each binary problem and scikit-learn's signs."""
        if self.model is None:
            decide = getattr(self.estimator, "decision_function", self.estimator.predict)
            return np.reshape(decide(take_rows(self.given, rows)), (len(rows), -1))[:, columns]
        threads = thread_count(getattr(self.estimator, "n_jobs", None))
        values = self._predictor.decision_values(
            take_rows(self.X, rows), threads, lambda values: values[:, columns]
        )
        return pair_sign(len(self.classes)) * values

    def predictions(self, rows: Indices) -> Array:
        return np.asarray(self.estimator.predict(take_rows(self.given, rows)))

    def kernel_among(self, rows: Indices, others: Indices) -> Floats:
        kernel = self.model.kernel if self.model else Kernel("linear")
        if kernel.kind.is_precomputed:
            return np.asarray(self.X[np.ix_(rows, others)])
        return kernel.values(take_rows(self.X, rows), take_rows(self.X, others))

    def row(self, number: int) -> int:
        return number if self.lines is None else int(self.lines[number])

    def column(self, number: int) -> str:
        return repr(self.names[number]) if self.names else str(number)


def examine(
    model: Any, X: Any, y: Any, sample_weight: Any, feature_names: Sequence[Any] | None = None
) -> Fitted:
    """Unwrap `model`, and check that it was fitted on X, y and `sample_weight`."""
    unwrapped = unwrap(model)
    estimator = unwrapped.estimator
    own = kernel_model_of(estimator)
    given = unwrapped.transform(X)
    given = given.tocsr() if sparse.issparse(given) else given  # Not every format has rows to take.
    rows = query_rows(estimator, own.kernel if own else Kernel("linear"), given)
    weights = inputs.checked_weights(sample_weight, row_count(rows))
    names = _column_names(unwrapped.steps, X, given, feature_names)
    read_targets = _linear_classes if not own and is_classifier(estimator) else _targets
    y = estimators_labels(unwrapped, y)
    targets = read_targets(estimator, y, weights)
    core = own and replace(_model(estimator, rows, targets), kernel=own.kernel)
    return Fitted(estimator, given, rows, y, targets, core, names)


def estimators_labels(model: Unwrapped, y: Any) -> Any:
    """Return y as the estimator knows it. Inside a table model, the class 1.5 may be "1.5"."""
    is_in_table = any(isinstance(wrapper, TableModel) for wrapper in model.wrappers)
    if is_in_table and is_classifier(model.estimator) and y is not None:
        return as_classes(y, model.estimator.classes_.tolist())
    return y


def target_name(model: Any, y: Any) -> str | None:
    names = [
        getattr(y, "name", None),
        *(getattr(m, "target_", None) for m in unwrap(model).wrappers),
    ]
    return next((name for name in names if isinstance(name, str)), None)


def _linear_classes(estimator: Any, y: Any, weights: Floats) -> Targets:
    classes, labels = inputs.checked_labels(estimator, y, len(weights))
    factors = inputs.class_weights(estimator.class_weight, classes, labels, weights)
    known = np.isin(classes, estimator.classes_)
    if known.sum() != len(estimator.classes_):
        raise ValueError("The model was not fitted on this y, which lacks some of its classes.")
    labels = np.where(known, np.cumsum(known) - 1, -1)[labels]
    return Targets(labels, weights * (labels >= 0), factors[known])


def _column_names(steps: Any, X: Any, given: Any, names: Sequence[Any] | None) -> list[str] | None:
    """The names of the columns that the estimator sees, if the preprocessing can tell them."""
    if steps and isinstance(steps[0], TableModel):
        if (own := steps[0].encoder_.feature_names) is None:
            return _column_names(steps[1:], X, given, names)
        return _column_names(steps[1:], np.empty((0, len(own))), given, own)
    found: Any = getattr(X, "columns", None) if names is None else names
    if found is None:
        return None
    found = [str(name) for name in found]
    if names is not None and len(found) not in (np.shape(X)[-1], np.shape(given)[-1]):
        raise ValueError(f"feature_names has {len(found)} names, for {np.shape(X)[-1]} columns.")
    try:
        for step in steps:
            found = [str(name) for name in step.get_feature_names_out(found)]
    except (AttributeError, ValueError):
        pass  # A step names no output. If it keeps the width, it is taken to keep the order.
    return found if len(found) == np.shape(given)[-1] else None


def some(rows: Indices, count: int) -> Indices:
    """A seeded random sample of at most `count` of the rows, in their order."""
    if len(rows) <= count:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, count, replace=False))
