"""Small problems and many classes, where fixed costs count as much as the solver."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets, svm
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.preprocessing import scale

import widemargin as wm
from benchmarks.cases import CASES, load
from benchmarks.timing import best_time, geometric_mean, print_table


def blobs(classes: int, each: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    random, y = np.random.default_rng(0), np.repeat(np.arange(classes), each)
    centres = 1.5 * random.normal(size=(classes, features))
    return centres[y] + random.normal(size=(len(y), features)), y


def standard(name: str) -> tuple[np.ndarray, np.ndarray]:
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return scale(X), scale(y) if name == "diabetes" else y


def cases(folder: Path) -> Iterator[tuple[str, Any, str, dict[str, Any]]]:
    def first(name: str, count: int) -> tuple[np.ndarray, np.ndarray]:
        X, y = load(folder, CASES[name])
        return scale(X[:count]), y[:count]

    digits, tuned = datasets.load_digits(return_X_y=True), {"C": 10, "gamma": 0.001}
    letter, outlier = first("letter", 2000), first("magic", 5000)
    outlier[0][0, 0] = 99999
    yield "iris", standard("iris"), "SVC", {}
    yield "cancer", standard("breast_cancer"), "SVC", {}
    yield "diabetes", standard("diabetes"), "SVR", {}
    yield "novelty", standard("breast_cancer"), "OneClassSVM", {"nu": 0.1}
    yield "digits", digits, "SVC", tuned
    yield "digits-probability", digits, "SVC", {**tuned, "probability": True}
    yield "digits-nu", digits, "NuSVC", {"nu": 0.1, "gamma": 0.001}
    yield "letter-2000", letter, "SVC", {"C": 10, "gamma": 1 / 16}
    yield "many-classes", blobs(50, 20, 10), "SVC", {}
    yield "wide-classes", blobs(40, 10, 4096), "SVC", {}
    yield "tiny-linear", blobs(8, 12, 30), "SVC", {"kernel": "linear"}
    yield "callable", standard("digits"), "SVC", {"kernel": laplacian_kernel}
    yield "outlier", outlier, "SVC", {"gamma": 0.1}
    yield "linear-classes", letter, "LinearSVC", {}
    yield "crammer-singer", standard("wine"), "LinearSVC", {"multi_class": "crammer_singer"}


def side_by_side(calls: list[Any], repeats: int) -> list[float]:
    """Each call's best time in milliseconds, after a warm-up, and how much faster the first is.

    The calls take turns, so that a slow spell of the machine falls on both.
    """
    count = int(np.clip(2 / sum(best_time(call, 2) for call in calls), 3, repeats))
    turns = [[best_time(call, 2) for call in calls] for _ in range(count)]
    times = (1e3 * np.min(turns, axis=0)).tolist()
    return [*times, times[1] / times[0]]


def everyday(folder: Path) -> None:
    ratios = []

    def row(name: str, data: Any, estimator: str, parameters: dict[str, Any]) -> list[Any]:
        models = [getattr(library, estimator)(**parameters) for library in (wm, svm)]
        times = side_by_side([partial(model.fit, *data) for model in models], 30)
        ratios.append(times[-1])
        return [name, *times, wm.certify(models[0], *data).status]

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=FutureWarning, module="sklearn")
        header = ["Fit, milliseconds", "widemargin", "scikit-learn", "ratio", "`certify`"]
        print_table(header, (row(*case) for case in cases(folder)))
    print(f"| geometric mean | | | {geometric_mean(ratios):.3g} | |")


def one_row(folder: Path) -> None:
    def row(classes: int) -> list[Any]:
        X, y = standard("breast_cancer") if classes == 2 else blobs(classes, 20, 10)
        calls = [partial(library.SVC().fit(X, y).predict, X[:1]) for library in (wm, svm)]
        return [f"{classes} classes", *side_by_side(calls, 1000)]

    header = ["Predicting one row, milliseconds", "widemargin", "scikit-learn", "ratio"]
    print_table(header, map(row, [2, 50]))
