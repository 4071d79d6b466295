"""A table model's encoding, filling and scaling, as scikit-learn's own transformers.

The result must load without widemargin, so untidy cells are mended by methods of pandas.
"""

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
    if headings := {c.heading: c.name for c in encoder.columns if c.heading is not None}:
        rename = make_pipeline(_call(pd.DataFrame), _call(pd.DataFrame.rename, columns=headings))
        steps.append(("names", rename.fit(pd.DataFrame())))
    if encoder.columns:
        steps.append(("columns", _column_transformer(encoder.columns)))
    if encoder.scales:
        steps.append(("scale", _scaler(encoder).set_output(transform="default")))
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


def _call(function: Any, **arguments: Any) -> Any:
    return FunctionTransformer(function, kw_args=arguments)


def _column_transformer(columns: tuple[Column, ...]) -> Any:
    """Return one that is fitted on two rows: the value for each empty cell, and such a cell."""
    runs = [list(run) for _, run in groupby(columns, _treatment)]
    parts = [(str(n), _transformer(run), [c.name for c in run]) for n, run in enumerate(runs)]
    rows = {
        c.name: [c.categories[0]] * 2 if c.categories else [c.fill or 0.0, np.nan] for c in columns
    }
    transformer = ColumnTransformer(parts, sparse_threshold=0).set_output(transform="default")
    return transformer.fit(pd.DataFrame(rows))


def _treatment(column: Column) -> tuple[str, str]:
    """Return a key that is equal for columns that can share a transformer."""
    if column.is_formatted:
        raise ValueError(
            f"scikit-learn cannot read the numbers of column {column.name!r}, which the training "
            "rows wrote as text with signs or marks. Convert them to numbers, and fit again."
        )
    if column.categories is None:
        is_special = column.marks_empty or column.spellings
        return "keep" if column.fill is None else "fill", column.name if is_special else ""
    # A data frame holds such cells as numbers, as booleans or as missing.
    is_typed = any(
        text.casefold() in ("true", "false") or read_number(text, ".") is not None
        for text in column.categories
    )
    return ("spell", column.name) if is_typed or column.spellings else ("encode", "")


def _transformer(columns: list[Column]) -> Any:
    first, as_text = columns[0], _call(pd.DataFrame.astype, dtype="string")
    treatment, _ = _treatment(first)
    if treatment == "keep":
        return "passthrough"
    if treatment == "fill":
        imputer = SimpleImputer(strategy="median", add_indicator=first.marks_empty)
        if not first.spellings:
            return imputer
        blanks = _call(pd.DataFrame.replace, to_replace=dict.fromkeys(first.spellings, pd.NA))
        return make_pipeline(as_text, blanks, _call(pd.DataFrame.astype, dtype="Float64"), imputer)
    categories = [list(column.categories or ()) for column in columns]
    one_hot = OneHotEncoder(categories=categories, handle_unknown="warn", sparse_output=False)
    if treatment == "encode":
        return one_hot
    names = {text: categories[0][code] for text, code in first.codes_of_spellings().items()}
    others = {text: name for text, name in names.items() if text != name}
    mend = _call(pd.DataFrame.fillna, value=""), _call(pd.DataFrame.replace, to_replace=others)
    return make_pipeline(as_text, *mend, one_hot)


def _scaler(encoder: Encoder) -> Any:
    scaler = StandardScaler(with_mean=bool(encoder.offset.any()))
    with np.errstate(divide="ignore"):  # A factor of 0 becomes a division by infinity.
        scaler.mean_, scaler.scale_ = encoder.offset.copy(), 1 / encoder.factor
    scaler.var_, scaler.n_features_in_ = scaler.scale_**2, encoder.n_features
    return scaler
