"""An estimator together with the way from a table's columns to its features."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if

from widemargin.estimators.base import STATE_VERSION
from widemargin.solvers.certificate import Certificate
from widemargin.tables.encoder import Column, Encoder, encoder_from_plain, encoder_to_plain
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
        """The features that `estimator` sees for these rows."""
        names = [column.name for column in self.encoder.columns]
        if not names or sparse.issparse(X):
            X = check_array(X, accept_sparse="csr", dtype=np.float64)
        elif not isinstance(X, Table):
            X = table_of_frame(_as_frame(X, names), names)
        return self.encoder.transform(X)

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
        if not is_classifier(self.estimator):
            return float(r2_score(y, self.predict(X)))
        if isinstance(self.classes_[0], str):  # pandas reads a file's True and False as booleans.
            y = [str(label) for label in y]
        return float(accuracy_score(y, self.predict(X)))

    @property
    def classes_(self) -> Any:
        return self.estimator.classes_

    @property
    def certificate_(self) -> Certificate:
        certificate: Certificate = self.estimator.certificate_
        return certificate

    def __repr__(self) -> str:
        return f"TableModel({self.estimator!r}, target={self.target!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {"version": STATE_VERSION, **vars(self), "encoder": encoder_to_plain(self.encoder)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > STATE_VERSION:
            raise ValueError("This model was stored by a newer widemargin. Upgrade widemargin.")
        self.estimator, self.target = state["estimator"], state["target"]
        self.encoder = encoder_from_plain(state["encoder"])


def as_table_model(model: Any) -> TableModel:
    """Any loaded model. A bare estimator hands its column names over to an idle encoder."""
    if isinstance(model, TableModel):
        return model
    names, width = getattr(model, "feature_names_in_", ()), model.n_features_in_
    for estimator in model, getattr(model, "best_estimator_", model):
        vars(estimator).pop("feature_names_in_", None)
    is_sparse = not len(names) and getattr(model, "kernel", None) != "precomputed"
    columns = tuple(Column(str(name)) for name in names)
    return TableModel(model, Encoder(columns, np.zeros(width), np.ones(width), is_sparse))


def _as_frame(X: Any, names: list[str]) -> Any:
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "columns"):  # Another library's data frame.
        return pd.DataFrame({name: np.asarray(X[name]) for name in X.columns})
    frame = pd.DataFrame(X)
    if not isinstance(frame.columns, pd.RangeIndex):  # Dictionaries name their columns.
        return frame
    if frame.shape[1] != len(names):
        raise ValueError(
            f"The rows have {frame.shape[1]} columns, but the model needs {len(names)}."
        )
    return frame.set_axis(names, axis=1)
