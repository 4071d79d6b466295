"""Exact contributions against SHAP's estimate of them."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import widemargin as wm
from benchmarks.cases import CASES, load
from benchmarks.timing import best_time, print_table
from widemargin import explain

BACKGROUND_ROWS = 50


def _background(X: Any) -> Any:
    return X[np.random.default_rng(0).choice(X.shape[0], BACKGROUND_ROWS, replace=False)]


def contributions(folder: Path) -> None:
    against_shap()
    large(folder)


def against_shap(count: int = 20) -> None:
    """Both explain the same rows. SHAP is timed with each library's decision function."""
    import shap

    X, y = load_breast_cancer(return_X_y=True)
    X = scale(X)
    rows, background = X[:count], _background(X)

    def row(name: str, model: Any) -> list[Any]:
        exact = partial(explain.contributions, model.fit(X, y), rows, background)
        values, estimates = exact().values, []
        estimator = shap.KernelExplainer(model.decision_function, background)
        estimator.shap_values(rows[:1], silent=True)
        theirs = best_time(lambda: estimates.append(estimator.shap_values(rows, silent=True)))
        ours, error = best_time(exact, 20), float(np.abs(estimates[0] - values).max())
        return [name, 1e3 * ours / count, 1e3 * theirs / count, theirs / ours, error]

    header = ["Breast cancer, ms a row", "contributions", "KernelExplainer", "ratio", "its error"]
    print_table(header, [row("widemargin's SVC", wm.SVC()), row("scikit-learn's SVC", svm.SVC())])


def large(folder: Path, count: int = 10) -> None:
    def row(name: str) -> list[Any]:
        X, y = load(folder, CASES[name])
        model = wm.SVC(**CASES[name].parameters, decision_function_shape="ovo").fit(X, y)
        work = partial(explain.contributions, model, X[:count], _background(X))
        result = work()
        missed = result.base_values + result.values.sum(axis=1) - model.decision_function(X[:count])
        milliseconds = 1e3 * best_time(work, 2) / count
        return [name, X.shape[1], len(model.support_), milliseconds, float(np.abs(missed).max())]

    header = ["Contributions", "columns", "support vectors", "ms a row", "error of the sum"]
    print_table(header, map(row, ["mnist", "reuters"]))
