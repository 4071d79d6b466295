"""Linear machines, probabilities, hard inputs and textbook solvers."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_breast_cancer

import widemargin as wm
from benchmarks.cases import CASES, load
from benchmarks.everyday import side_by_side
from benchmarks.timing import best_time, print_table


def fit_time(model: Any, X: Any, y: Any, repeats: int = 3) -> float:
    model.fit(X[:1500], y[:1500])
    return best_time(lambda: model.fit(X, y), repeats)


def linear(folder: Path) -> None:
    def row(name: str) -> list[Any]:
        case = CASES[name]
        X, y = load(folder, case)
        cache = {"cache_size": 2000} if case.estimator == "SVC" else {}
        ours = getattr(wm, case.estimator)(**case.parameters)
        theirs = getattr(svm, case.estimator)(**case.parameters, **cache)
        times = [fit_time(model, X, y) for model in (ours, theirs)]
        objectives = [f"{wm.certify(model, X, y).primal:.4f}" for model in (ours, theirs)]
        return [repr(ours), *times, times[1] / times[0], *objectives]

    header = ["a9a, seconds", "widemargin", "scikit-learn", "ratio", "our primal", "theirs"]
    print_table(header, map(row, ["linear", "liblinear"]))


def wide_prediction(folder: Path) -> None:
    """The rows are generated: 100 entries each in a million columns, as from hashed words."""
    random, shape = np.random.default_rng(0), (2000, 10**6)
    entries = np.repeat(np.arange(shape[0]), 100), random.integers(shape[1], size=100 * shape[0])
    X = sparse.csr_matrix((random.random(100 * shape[0]) / 6, entries), shape)
    models = [library.LinearSVC().fit(X, np.arange(shape[0]) % 20) for library in (wm, svm)]

    def row(count: int) -> list[Any]:
        calls = [partial(model.predict, X[:count]) for model in models]
        assert (calls[0]() == calls[1]()).all()
        return [f"{count} rows" if count > 1 else "one row", *side_by_side(calls, 100)]

    title = "`LinearSVC.predict`, 20 classes, 10⁶ columns, milliseconds"
    print_table([title, "widemargin", "scikit-learn", "ratio"], map(row, [1, 500]))


def probability(folder: Path) -> None:
    def row(name: str) -> list[Any]:
        X, y = load(folder, CASES[name])
        models = (wm.SVC(**CASES[name].parameters, probability=wanted) for wanted in (False, True))
        plain, calibrated = (fit_time(model, X, y) for model in models)
        return [name, plain, calibrated, calibrated / plain]

    names = ["magic", "magic-hard", "a9a", "letter", "mnist", "reuters", "covtype"]
    print_table(["Seconds", "plain fit", "probability=True", "plain fits"], map(row, names))


def hard(folder: Path) -> None:
    def blobs(n: int, d: int, separation: float) -> tuple[np.ndarray, np.ndarray]:
        y = np.arange(n) % 2
        return np.random.default_rng(0).normal(size=(n, d)) + separation * y[:, None], y

    X, y = blobs(120, 3, 1.0)
    cancer = load_breast_cancer(return_X_y=True)
    inputs = [
        ("one column × 10⁴, linear", wm.SVC(kernel="linear"), (X * [1e4, 1, 1], y)),
        ("unscaled breast cancer, linear, C=1", wm.SVC(kernel="linear"), cancer),
        ("the same, C=100", wm.SVC(kernel="linear", C=100), cancer),
        ("C=10⁵, gamma=10⁻³", wm.SVC(C=1e5, gamma=1e-3), blobs(300, 4, 0.7)),
    ]
    print_table(
        ["Ill-conditioned input", "seconds", "status", "primal"],
        (
            [name, fit_time(m, *data), m.certificate_.status, f"{m.certificate_.primal:.8g}"]
            for name, m, data in inputs
        ),
    )


def textbook(folder: Path) -> None:
    X, y = load(folder, CASES["small"])
    models = [wm.SVC(solver=solver) for solver in ("platt", "simplified", "second-order")]
    print_table(
        ["Solver on heart_scale", "seconds", "steps"],
        ([model.solver, fit_time(model, X, y), model.n_iter_[0]] for model in models),
    )
