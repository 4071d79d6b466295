"""The data sets and settings that are measured. It imports nothing of widemargin."""

import lzma
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import MinMaxScaler, StandardScaler


class Case(NamedTuple):
    file: str
    n_features: int
    #: "standard", "unit", "sparse" or "dense".
    form: str
    estimator: str
    parameters: dict[str, Any]
    #: The shuffled rows before this one are left out, as a test set.
    first_row: int = 0


MAIN_CASES = {
    "magic": Case("magic", 10, "standard", "SVC", {"C": 1, "gamma": 0.1}),
    "magic-hard": Case("magic", 10, "standard", "SVC", {"C": 100, "gamma": 0.1}),
    "a9a": Case("a9a", 123, "sparse", "SVC", {"C": 1, "gamma": 0.05}),
    "letter": Case("letter", 16, "standard", "SVC", {"C": 10, "gamma": 1 / 16}),
    "mnist": Case("mnist10k", 784, "unit", "SVC", {"C": 10, "gamma": 0.02}),
    "reuters": Case("reuters", 8315, "sparse", "SVC", {"C": 1, "gamma": 1}),
    "covtype": Case("covtype50k", 54, "unit", "SVC", {"C": 10, "gamma": 1}),
    "housing": Case("cal_housing", 8, "standard", "SVR", {"C": 10, "gamma": 0.5}),
}
CASES = {
    **MAIN_CASES,
    "cod_rna": Case("cod_rna", 8, "standard", "SVC", {"C": 10, "gamma": 0.5}, 30_000),
    "skin": Case("skin", 3, "standard", "SVC", {"C": 10, "gamma": 1}, 30_000),
    "linear": Case("a9a", 123, "sparse", "SVC", {"C": 1, "kernel": "linear"}),
    "liblinear": Case("a9a", 123, "sparse", "LinearSVC", {"C": 1}),
    "small": Case("heart_scale", 13, "dense", "SVC", {}),
}


def load(folder: Path, case: Case) -> tuple[Any, np.ndarray]:
    with lzma.open(folder / f"{case.file}.svm.xz") as file:
        X, y = load_svmlight_file(file, n_features=case.n_features, zero_based=False)
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X[order], y[order]
    if case.form == "sparse":  # scikit-learn takes only 32-bit indices.
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    else:
        X = X.toarray()
    if case.form in ("standard", "unit"):
        X = (StandardScaler() if case.form == "standard" else MinMaxScaler()).fit_transform(X)
    if case.file == "covtype50k":
        y = np.where(y == 2, 1.0, -1.0)
    if case.estimator == "SVR":
        y = (y - y.mean()) / y.std()
    return X[case.first_row :], y[case.first_row :]
