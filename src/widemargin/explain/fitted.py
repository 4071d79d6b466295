"""A fitted model with its training rows, in the form that every explanation starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators import inputs
from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.estimators.kernel.inputs import query_rows
from widemargin.estimators.table_model import TableModel
from widemargin.estimators.wrappers import Unwrapped, described, is_compressed, unwrap
from widemargin.exchange.certify import certify
from widemargin.exchange.recompute import _model, _targets
from widemargin.exchange.scikit_learn.internals import ORIGINALS, read_kernel_model
from widemargin.explain.predictions.outputs import Outputs
from widemargin.kernels.kernel import Kernel, row_count, take_rows
from widemargin.kernels.rows import random_projection
from widemargin.models.model import KernelModel, pair_sign
from widemargin.models.prediction import Predictor
from widemargin.runtime.arrays import Array, Floats, Indices, Matrix
from widemargin.runtime.threads import thread_count
from widemargin.solvers.certificate import Certificate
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
        f"but got {described(estimator)}."
    )


def support_rows(estimator: Any, *candidates: Matrix) -> Indices | None:
    """Return the support vectors' positions among the training rows, if they can be known.

    scikit-learn numbers them after it has dropped the rows without weight, and keeps no note of
    those. So for a model that was fitted elsewhere, they are looked for in the `candidates`.
    """
    model = kernel_model_of(estimator)
    if model is None or is_compressed(estimator):
        return None
    support, (n_rows, *_) = model.support, getattr(estimator, "shape_fit_", [0])
    reaches_last_row = len(support) < n_rows == support.max(initial=-1) + 1
    if getattr(estimator, "certificate_", None) or reaches_last_row:
        return support
    found = (_located(model, rows) for rows in candidates if rows.shape[0] == n_rows)
    return next((positions for positions in found if positions is not None), None)


def _located(model: KernelModel, rows: Matrix) -> Indices | None:
    """Return where the vectors are in `rows`, unless copies or another order leave a doubt."""
    stacked = sparse.vstack([sparse.csr_array(part, dtype=float) for part in (rows, model.vectors)])
    keys, wanted = np.split(random_projection(stacked), [rows.shape[0]])
    if np.array_equal(keys[model.support], wanted):
        return model.support
    singles = pd.Series(keys).drop_duplicates(keep=False)
    places = pd.Index(singles).get_indexer(wanted)
    if (places < 0).any():
        return None
    positions = singles.index.to_numpy()[places]
    dropped_before = (positions - model.support)[np.argsort(model.support)]
    return positions if (np.diff(dropped_before, prepend=0) >= 0).all() else None


def outputs_of(model: Any) -> Outputs:
    """Return the meaning of a fitted model's decision functions."""
    unwrapped = unwrap(model)
    estimator = unwrapped.estimator
    classes = np.asarray(model.classes_).tolist() if is_classifier(estimator) else []
    by_pair = hasattr(estimator, "support_")
    return Outputs(classes, by_pair, is_regressor(estimator), unwrapped.threshold)


@dataclass(frozen=True)
class Fitted:
    """A fitted machine, ours or scikit-learn's, with its training data."""

    unwrapped: Unwrapped
    #: X after any preprocessing: as the estimator was given it, and as the core reads it.
    given: Any
    X: Any
    #: y as the user has it. `targets` hold it as the machine does.
    y: Any
    targets: Targets
    #: None for `LinearSVC` and `LinearSVR`, which keep no multipliers.
    model: KernelModel | None
    names: list[str] | None
    #: The numbers by which findings name the rows, if not their positions.
    lines: Indices | None = None

    @property
    def estimator(self) -> Any:
        return self.unwrapped.estimator

    @cached_property
    def decider(self) -> Any:
        """The machine with its threshold, calibration or scaled target. It takes `given` rows."""
        return self.unwrapped.without_steps()

    @cached_property
    def certificate(self) -> Certificate:
        own: Certificate | None = getattr(self.estimator, "certificate_", None)
        return own or self.recertified()

    def recertified(self) -> Certificate:
        return certify(
            self.estimator, self.given, self.unwrapped.targets(self.y), self.targets.weights
        )

    @cached_property
    def kept(self) -> Indices:
        """The rows that took part in the fit: those with a positive weight."""
        return np.flatnonzero(self.targets.weights)

    @property
    def classes(self) -> list[Any]:
        return self.decider.classes_.tolist() if is_classifier(self.estimator) else []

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
        return np.ravel(self.decider.predict(take_rows(self.given, rows)))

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
    if is_compressed(estimator):
        raise ValueError(
            "A compressed model is no optimum, and its vectors are no training rows, so it has no "
            "multipliers to examine. Pass the model that it was made from."
        )
    given = unwrapped.transform(X)
    given = given.tocsr() if sparse.issparse(given) else given  # Not every format has rows to take.
    rows = query_rows(estimator, own.kernel if own else Kernel("linear"), given)
    weights = inputs.checked_weights(sample_weight, row_count(rows))
    names = _column_names(unwrapped.steps, X, given, feature_names)
    read_targets = _linear_classes if not own and is_classifier(estimator) else _targets
    targets = read_targets(estimator, unwrapped.targets(y), weights)
    core = own and replace(_model(estimator, rows, targets), kernel=own.kernel)
    return Fitted(unwrapped, given, rows, y, targets, core, names)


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
