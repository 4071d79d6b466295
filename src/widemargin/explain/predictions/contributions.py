"""Why a model gives each row the answer that it does."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from widemargin.estimators.wrappers import unwrap
from widemargin.explain.fitted import support_rows
from widemargin.explain.predictions.explainer import Explainer, progress_bar
from widemargin.explain.predictions.outputs import Outputs
from widemargin.explain.predictions.players import Players
from widemargin.formats.terminal import printable
from widemargin.runtime.arrays import Array, Floats, Indices

#: How many training rows are named for each decision value.
_TRAINING_ROWS = 5
#: The most values in one result: 2 GiB.
MOST_VALUES = 2**28


@dataclass(frozen=True, eq=False, repr=False)
class Contributions:
    """The result of `contributions`.

    With more than two classes, every array but `data` has a last axis of decision functions.

    Attributes
    ----------
    values : array of shape (rows, columns)
        What each column adds to the row's decision value.
    base_values : array of shape (rows,)
        The background's mean decision value. With a row's `values` it sums to that row's own.
    data : array of shape (rows, columns)
        The rows, in the units that they were given in.
    feature_names : list of str
        The columns' names, or "x0", "x1", … if they have none.
    output_names : list of str
        For each decision function, such as "b against a" if positive values favour class b.
    training_rows : array of shape (rows, 5), or None
        The positions in the training data of the support vectors with the largest terms in the
        decision value, largest first. None for `LinearSVC`, `LinearSVR` and a compressed model,
        which keep none. A model that was fitted elsewhere may need its training rows as X.
    training_terms : array of shape (rows, 5), or None
        Those terms, αᵢyᵢK(xᵢ, x). With all the others and the intercept they sum to the value.
    """

    values: Floats
    base_values: Floats
    training_rows: Indices | None
    training_terms: Floats | None
    _players: Players
    _outputs: Outputs

    @property
    def data(self) -> Array:
        return self._players.array

    @property
    def feature_names(self) -> list[str]:
        return self._players.names

    @property
    def output_names(self) -> list[str]:
        return self._outputs.names

    def to_shap(self) -> Any:
        """Return the values as a `shap.Explanation`, for SHAP's plots."""
        try:
            import shap
        except ImportError as error:
            raise ImportError("to_shap needs SHAP: pip install shap") from error
        return shap.Explanation(
            self.values,
            self.base_values,
            self.data,
            feature_names=self.feature_names,
            output_names=self.output_names if self.values.ndim == 3 else None,
        )

    def __repr__(self) -> str:
        (n_rows, n_columns), functions = self.values.shape[:2], self.output_names
        sizes = np.abs(self.values).reshape(n_rows, n_columns, -1).mean(axis=(0, 2))
        largest = np.argsort(-sizes, kind="stable")[:10]
        table = pd.Series(sizes[largest], [self._players.name(player) for player in largest])
        subject = functions[0] if len(functions) == 1 else f"{len(functions)} decision functions"
        return printable(
            f"Contributions of {n_columns:,} columns in {n_rows:,} row{'s' * (n_rows > 1)}: "
            f"{subject}. The largest mean sizes:\n{table.to_string(float_format='{:.3g}'.format)}"
        )


def contributions(model: Any, X: Any, background: Any = None) -> Contributions:
    """Return what each column adds to each row's decision value: its exact Shapley value.

    They are the interventional values of the decision function, or for regression of the
    prediction. The kernel must be linear, poly, rbf, laplacian or chi2.

    Parameters
    ----------
    model : a fitted machine, ours or scikit-learn's, or a Pipeline, search or table model over one
        Through scalers and encoders the columns are those of X, so that a category or a text is
        one column. After a step that combines columns, such as PCA, they are that step's outputs.
    X
        The rows to explain, as for `predict`.
    background : rows like X
        The rows to compare with; all of them are used, and time is proportional to their number.
        About 50 training rows, drawn at random, are usual, or the weighted centres that
        `shap.kmeans` returns. Only a table model has a default: its `background_`.

    Examples
    --------
    >>> from widemargin import SVC, explain
    >>> X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
    >>> why = explain.contributions(SVC(kernel="linear").fit(X, y), [[4, 3]], background=[[1, 1]])
    >>> why.base_values.round(6), why.values.round(6)
    (array([-1.]), array([[1.5, 1. ]]))
    """
    explainer = Explainer(model, background)
    players, features = explainer.read(X)
    functions, core, n_rows = explainer.functions, explainer.kernel_model, features.shape[0]
    per_row = players.count * len(functions.intercepts)
    if n_rows * per_row > MOST_VALUES:
        raise ValueError(
            f"The result would hold {n_rows * per_row:,} values, and the limit is {MOST_VALUES:,}. "
            f"Explain at most {MOST_VALUES // per_row:,} rows at a time."
        )
    if players.mixer is not None:
        warnings.warn(
            f"{type(players.mixer).__name__} may combine columns, so these are the contributions "
            "of its outputs, and not of the columns of X.",
            stacklevel=2,
        )
    with progress_bar(n_rows) as progress:
        values = explainer.values(players, features, progress)
    base = np.tile(functions.mean(explainer.background), (n_rows, 1))
    arrays: list[Any] = [values, base, None, None]
    if core is not None:
        vectors, arrays[3] = functions.largest_terms(features, _TRAINING_ROWS)
        support = support_rows(unwrap(model).estimator, features, explainer.background.rows)
        arrays[2] = None if support is None else support[vectors]
    if len(functions.intercepts) == 1:
        arrays = [None if array is None else array[..., 0] for array in arrays]
    return Contributions(arrays[0], arrays[1], arrays[2], arrays[3], players, explainer.outputs)
