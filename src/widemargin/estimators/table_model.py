"""An estimator together with the way from a table's columns to its features."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if

from widemargin.estimators.base import STATE_VERSION
from widemargin.tables.encoder import Encoder, encoder_from_plain, encoder_to_plain
from widemargin.tables.table import Table, table_of_frame


def _estimator_has(method: str) -> Any:
    return available_if(lambda model: hasattr(model.estimator, method))


class TableModel:
    """What `widemargin train` and `widemargin tune` save, and `widemargin.load` returns.

    Its methods take a data frame, whose columns are found by name, or rows that hold the columns
    in order. Rows are raw: the model encodes, fills and scales them as it did in training.

    Attributes
    ----------
    estimator : the fitted estimator, which expects what `transform` returns
    encoder : the columns, and each feature's offset and factor
    target : str or None
        The name of the column that it predicts.
    classes_, certificate_ : as the estimator's
    """

    def __init__(self, estimator: Any, encoder: Encoder, target: str | None = None) -> None:
        self.estimator, self.encoder, self.target = estimator, encoder, target

    def transform(self, X: Any) -> Any:
        """Return the features that `estimator` sees for these rows."""
        names = [column.name for column in self.encoder.columns]
        if not names or sparse.issparse(X):
            X = check_array(X, accept_sparse="csr", dtype=np.float64)
        elif not isinstance(X, Table):
            X = table_of_frame(_as_frame(X, names), names)
        return self._named(self.encoder.transform(X))

    def _named(self, features: Any) -> Any:
        """Return the features as a data frame if the estimator was fitted on one."""
        names = getattr(self.estimator, "feature_names_in_", None)
        return features if names is None else pd.DataFrame(features, columns=names)

    def predict(self, X: Any) -> Any:
        """A class, or a number in the target's units, for each row."""
        return self.estimator.predict(self.transform(X))

    @_estimator_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, in the order of `classes_`."""
        return self.estimator.predict_proba(self.transform(X))

    @_estimator_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """The estimator's decision values."""
        return self.estimator.decision_function(self.transform(X))

    def score(self, X: Any, y: Any) -> float:
        """Accuracy, or R² for regression."""
        if isinstance(getattr(self, "classes_", [0])[0], str):  # pandas reads True as a boolean.
            y = [str(label) for label in y]
        return float(self.estimator.score(self.transform(X), y))

    @property
    def estimator_(self) -> Any:
        return self.estimator

    @property
    def classes_(self) -> Any:
        return self.estimator.classes_

    @property
    def certificate_(self) -> Any:
        return self.estimator.certificate_

    def __repr__(self) -> str:
        return f"TableModel({self.estimator!r}, target={self.target!r})"

    def __getstate__(self) -> dict[str, Any]:
        parts = {"estimator": self.estimator, "encoder": encoder_to_plain(self.encoder)}
        return {"version": STATE_VERSION, **parts, "target": self.target}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > STATE_VERSION:
            raise ValueError("This model was stored by a newer widemargin. Upgrade widemargin.")
        self.estimator, self.target = state["estimator"], state["target"]
        self.encoder = encoder_from_plain(state["encoder"])


def assemble(estimator: Any, encoder: Encoder, target: str | None = None) -> TableModel:
    """Return the table model of an estimator that is fitted on this encoder's features."""
    return TableModel(estimator, encoder, target)


def _as_frame(X: Any, names: list[str]) -> Any:
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "columns"):  # Another library's data frame.
        return pd.DataFrame({name: np.asarray(X[name]) for name in X.columns})
    frame = pd.DataFrame(X)
    if not isinstance(frame.columns, pd.RangeIndex):  # Dictionaries name their columns.
        return frame
    if frame.shape[1] != len(names):
        raise ValueError(f"The rows have {frame.shape[1]} columns; the model needs {len(names)}.")
    return frame.set_axis(names, axis=1)
