"""A table model's encoding, filling and scaling, as scikit-learn's own transformers."""

import warnings
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from widemargin.estimators.table_model import TableModel
from widemargin.estimators.wrappers import unwrap
from widemargin.exchange import trials
from widemargin.exchange.preprocessing import check_columns
from widemargin.kernels.kernel import dense
from widemargin.tables.encoder import Encoder
from widemargin.tables.features import Column
from widemargin.tables.numbers import read_number


def table_pipeline(model: TableModel, estimator: Any) -> Any:
    """Return a `Pipeline` that gives `estimator` the features that `model` makes of a table."""
    encoder, steps = model.encoder_, []
    check_columns(encoder, "scikit-learn")
    if encoder.columns:
        steps.append(("columns", _column_transformer(encoder.columns)))
    if encoder.scales:
        steps.append(("scale", _scaler(encoder)))
    # Classes that are fractions are text to the inner estimator.
    if is_classifier(model) and model.classes_.dtype != estimator.classes_.dtype:
        unwrap(estimator).estimator.classes_ = model.classes_.copy()
    pipeline = Pipeline([*steps, ("estimator", estimator)])
    if steps:
        rows = trials.raw_rows(trials.normal_rows(encoder.n_features), encoder)
        with warnings.catch_warnings(action="ignore"):  # They would be about the trial rows.
            if not trials.agree(dense(model.transform(rows)), pipeline[:-1].transform(rows)):
                raise ValueError("The converted Pipeline does not reproduce the model's features.")
    return pipeline


def _column_transformer(columns: tuple[Column, ...]) -> Any:
    """Return one that is fitted on a single row, which holds the value for each empty cell."""
    runs = [list(run) for _, run in groupby(columns, _treatment)]
    parts = [(str(n), _transformer(run), [c.name for c in run]) for n, run in enumerate(runs)]
    row = {c.name: (c.fill or 0.0) if c.categories is None else c.categories[0] for c in columns}
    return ColumnTransformer(parts, sparse_threshold=0).fit(pd.DataFrame([row]))


def _treatment(column: Column) -> tuple[str, str]:
    """Return a key that is equal for columns that can share a transformer."""
    if column.categories is None:
        return "keep" if column.fill is None else "fill", ""
    words = (text.casefold() for text in column.categories if text)
    if all(word in ("true", "false") or read_number(word, ".") is not None for word in words):
        return "spell", column.name  # A data frame holds these as numbers, each of its own type.
    return "encode", ""


def _transformer(columns: list[Column]) -> Any:
    treatment, _ = _treatment(columns[0])
    if treatment in ("keep", "fill"):
        return "passthrough" if treatment == "keep" else SimpleImputer(strategy="median")
    categories = [list(column.categories or ()) for column in columns]
    one_hot = OneHotEncoder(categories=categories, handle_unknown="warn", sparse_output=False)
    if treatment == "spell":
        return make_pipeline(FunctionTransformer(np.asarray, kw_args={"dtype": str}), one_hot)
    if any("" in names for names in categories):
        return make_pipeline(SimpleImputer(strategy="constant", fill_value=""), one_hot)
    return one_hot


def _scaler(encoder: Encoder) -> Any:
    scaler = StandardScaler(with_mean=bool(encoder.offset.any()))
    with np.errstate(divide="ignore"):  # A factor of 0 becomes a division by infinity.
        scaler.mean_, scaler.scale_ = encoder.offset.copy(), 1 / encoder.factor
    scaler.var_, scaler.n_features_in_ = scaler.scale_**2, encoder.n_features
    return scaler
