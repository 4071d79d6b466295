"""A fitted model and a background, ready to share out the decision values of any rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.estimators.inputs import checked_weights
from widemargin.estimators.kernel.inputs import query_rows
from widemargin.estimators.table_model import TableModel
from widemargin.estimators.wrappers import unwrap
from widemargin.explain.fitted import kernel_model_of, outputs_of
from widemargin.explain.predictions.players import Players, players_of
from widemargin.explain.predictions.shapley import (
    EXPLAINABLE,
    Background,
    Expansion,
    is_explainable,
)
from widemargin.kernels.kernel import Kernel, check_rows
from widemargin.models.model import KernelModel, pair_sign
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.threads import thread_count

#: It is told how many more rows are done.
Progress = Callable[[float], Any]


class Explainer:
    """Its methods take `players` and `features`: a user's rows, as `read` returns them."""

    def __init__(self, model: Any, background: Any = None) -> None:
        self._unwrapped = unwrapped = unwrap(model)
        #: None for `LinearSVC` and `LinearSVR`.
        self.kernel_model = kernel_model_of(unwrapped.estimator)
        if reason := why_unexplainable(self.kernel_model):
            raise ValueError(reason)
        self.outputs = outputs_of(model)
        self.functions = _functions(unwrapped.estimator, self.kernel_model).scaled(
            *unwrapped.value_scaling()
        )
        self._threads = thread_count(getattr(unwrapped.estimator, "n_jobs", None))
        first = next(iter(unwrapped.steps), None)
        self._table = first if isinstance(first, TableModel) else None
        if background is not None:
            try:
                rows, weights = _rows_and_weights(background)
                features = self._checked(unwrapped.transform(rows))
                weights = checked_weights(weights, features.shape[0])
                self.background = Background.of(features, weights)
            except ValueError as error:
                raise ValueError(f"background must hold rows like those of X. {error}") from error

    @property
    def has_background(self) -> bool:
        return self._table is not None and self._table.background_ is not None

    @cached_property
    def background(self) -> Background:
        """The features of the rows to compare with: unless set, those that a table model keeps."""
        if self._table is None:
            raise ValueError(
                "Pass background, the rows to compare with: about 50 training rows, drawn at "
                "random, are usual. Contributions say why a row differs from those, so no default "
                "would do."
            )
        if not self.has_background:
            raise ValueError(
                "This model keeps no background to compare with. Make it again with 'widemargin "
                "train', or in Python pass background to explain.contributions."
            )
        rest = self._unwrapped._replace(steps=self._unwrapped.steps[1:])
        return Background.of(self._checked(rest.transform(self._table.background_)))

    def _checked(self, rows: Any) -> Matrix:
        features = query_rows(self._unwrapped.estimator, self.functions.kernel, rows)
        check_rows(self.functions.kernel, features)
        return features

    def read(self, X: Any) -> tuple[Players, Matrix]:
        """Return the players of a user's rows, and the features that the estimator receives."""
        players, given = players_of(self._unwrapped.steps, X)
        return players, self._checked(given)

    def values(
        self, players: Players, features: Matrix, progress: Progress, weights: Floats | None = None
    ) -> Floats:
        """Return the values by row, player and function. `weights` sum the functions into one."""
        functions = self.functions if weights is None else self.functions.combined(weights)
        values = np.zeros((features.shape[0], players.count, len(functions.intercepts)))
        with np.errstate(all="ignore"):
            functions.add_shapley_values(
                features, self.background, players.of_feature, values, self._threads, progress
            )
            if not np.isfinite(values.sum()):
                raise ValueError("The kernel's values overflow float64 on these rows. Scale them.")
        return values

    def between(
        self, players: Players, features: Matrix, progress: Progress, contests: Indices
    ) -> Floats:
        """Return the values, by row and player, of one class against another.

        `contests` holds the two for each row. Only their support vectors are visited.
        """
        values = np.empty((len(contests), players.count))
        for contest in np.unique(contests, axis=0):
            rows = np.flatnonzero((contests == contest).all(axis=1))
            weights = self.outputs.contest(*contest)
            values[rows] = self.values(players, features[rows], progress, weights)[:, :, 0]
        return values


def _rows_and_weights(background: Any) -> tuple[Any, Any]:
    """Return a user's background, which may be the result of `shap.kmeans`, or SHAP's masker."""
    if not type(background).__module__.startswith("shap."):
        return background, None
    rows, weights = background.data, getattr(background, "weights", None)
    names = getattr(background, "group_names", getattr(background, "feature_names", None))
    # SHAP keeps a data frame's columns as they are, and makes up a list of names for an array.
    return pd.DataFrame(rows, columns=names) if isinstance(names, pd.Index) else rows, weights


def why_unexplainable(model: KernelModel | None) -> str | None:
    """Return the reason why a model has no exact Shapley values, if there is one."""
    if model is None or is_explainable(model.kernel.kind):
        return None
    return (
        f"The {model.kernel.name} kernel has no exact contributions, since it does not factor "
        f"into a part for each column. Fit with one of the kernels {', '.join(EXPLAINABLE)}, or "
        "estimate them with shap.KernelExplainer."
    )


def _functions(estimator: Any, model: KernelModel | None) -> Expansion:
    """Return the decision functions, with scikit-learn's signs."""
    if model is None:
        w = estimator.coef_ if sparse.issparse(estimator.coef_) else np.atleast_2d(estimator.coef_)
        intercepts = np.zeros(w.shape[0]) + estimator.intercept_
        return Expansion(
            Kernel("linear"), w, sparse.eye_array(w.shape[0], format="csr"), intercepts
        )
    sign = pair_sign(len(model.n_support))
    coefficients = sign * model.pair_coefficients()
    return Expansion(model.kernel, model.vectors, coefficients, sign * model.intercepts)


@contextmanager
def progress_bar(n_rows: int) -> Iterator[Progress]:
    """Show progress on a terminal or in a notebook, once the work has taken two seconds."""
    from tqdm.auto import tqdm

    layout = "Explaining: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} to go"
    with tqdm(total=n_rows, bar_format=layout, delay=2, leave=False, disable=None) as bar:
        yield lambda done: bar.update(min(done, n_rows - bar.n))
