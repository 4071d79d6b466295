"""A table model on raw rows, beside scikit-learn's `ColumnTransformer` pipeline."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import svm
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import widemargin as wm
from benchmarks.timing import best_time, print_table
from widemargin.tables.table import TableWarning


def tables(folder: Path) -> None:
    """The table is generated: 3,000 rows of 12 numbers and 8 categories."""
    random, n_rows = np.random.default_rng(0), 3000
    numbers = {f"n{k}": random.normal(10 * k, 1 + k, n_rows) for k in range(8)}
    numbers |= {f"i{k}": random.integers(0, 100, n_rows) for k in range(4)}
    categories = {f"c{k}": random.choice(list("abcdefghij")[: 3 + k], n_rows) for k in range(8)}
    X = pd.DataFrame(numbers | categories)
    y = X.n0 + (X.c0 == "a") + random.normal(0, 0.5, n_rows) > 0
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), list(numbers)),
        (OneHotEncoder(handle_unknown="ignore"), list(categories)),
    )
    models = wm.TableModel(wm.SVC()).fit(X, y), make_pipeline(columns, svm.SVC()).fit(X, y)
    assert (models[0].predict(X) == models[1].predict(X)).mean() > 0.999

    warnings.simplefilter("ignore", TableWarning)

    def row(name: str, rows: Any, repeats: int) -> list[Any]:
        ours, theirs = (best_time(partial(model.predict, rows), repeats) for model in models)
        return [name, 1e3 * ours, 1e3 * theirs, theirs / ours]

    print_table(
        ["Predicting raw rows of 20 columns, milliseconds", "widemargin", "scikit-learn", "ratio"],
        [
            row("one row", X[:1], 300),
            row("one with an empty cell", X[:1].assign(n0=np.nan), 300),
            row("10 rows", X[:10], 100),
            row("3,000 rows", X, 5),
        ],
    )
