"""Searches of a given grid, and the default search, beside `GridSearchCV`."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid, StratifiedKFold
from sklearn.preprocessing import StandardScaler

import widemargin as wm
from benchmarks.cases import CASES, Case, load
from benchmarks.everyday import standard
from benchmarks.timing import best_time, geometric_mean, print_table

#: Sets that played no part in the design of the default search: their features, and the rows to
#: train on. Up to 5,000 others are the test.
UNSEEN = {
    "texture": (40, 1500),
    "spambase": (57, 1500),
    "german": (61, 700),
    "svmguide1": (4, 2000),
    "skin": (3, 2000),
}


def powers(low: int, high: int) -> list[float]:
    return [2.0**exponent for exponent in range(low, high + 1, 2)]


def seconds(search: Any, X: Any, y: Any) -> float:
    """After a small fit, which starts the workers and loads the compiled loops."""
    with warnings.catch_warnings(action="ignore"):
        search.fit(X[:150], y[:150])
        return best_time(lambda: search.fit(X, y), enough=1)


def default_search(folder: Path) -> None:
    """The grid is that of Hsu, Chang and Lin's Practical Guide."""
    grid, found = {"C": powers(-5, 15), "gamma": powers(-15, 3)}, []

    def rows() -> Iterator[list[Any]]:
        for name, (width, count) in UNSEEN.items():
            X, y = load(folder, Case(name, width, "dense", "SVC", {}))
            X, test = StandardScaler().fit(X[:count]).transform(X), slice(count, count + 5000)
            searches = wm.SVCCV(), GridSearchCV(svm.SVC(), grid, n_jobs=2)
            times = [seconds(search, X[:count], y[:count]) for search in searches]
            found.append([times[1] / times[0], *(s.score(X[test], y[test]) for s in searches)])
            yield [f"{name}, {count} rows", *times, found[-1][0], *percent(found[-1][1:])]
        ratios, *scores = np.transpose(found)
        yield ["mean", "", "", geometric_mean(ratios), *percent(np.mean(scores, axis=1))]

    def percent(shares: Any) -> list[str]:
        return [f"{share:.2%}" for share in shares]

    header = ["Default search, seconds", "ours", "the guide's grid", "ratio"]
    print_table([*header, "our test accuracy", "the grid's"], rows())


def tuning(folder: Path) -> None:
    """scikit-learn runs only the first two of the five folds, and its time is scaled up."""

    def first(name: str, count: int) -> list[Any]:
        return [part[:count] for part in load(folder, CASES[name])]

    searches = [
        ("breast cancer", standard("breast_cancer"), {"C": powers(-1, 7), "gamma": powers(-6, 0)}),
        ("magic", first("magic", 6000), {"C": powers(-3, 9), "gamma": powers(-7, -1)}),
        ("letter", first("letter", 4000), {"C": powers(-1, 7), "gamma": powers(-7, -1)}),
        (
            "housing",
            first("housing", 4000),
            {"C": powers(-1, 5), "gamma": powers(-5, -1), "epsilon": [0.1, 0.3]},
        ),
        ("covtype", first("covtype", 8000), {"C": powers(-1, 5), "gamma": powers(-3, 1)}),
    ]

    def rows() -> Iterator[list[Any]]:
        for name, (X, y), grid in searches:
            kind = "SVR" if "epsilon" in grid else "SVC"
            cv = StratifiedKFold(5) if kind == "SVC" else KFold(5)
            ours = getattr(wm, f"{kind}CV")(cv=cv, **{f"{k}s": v for k, v in grid.items()})
            cold = GridSearchCV(getattr(wm, kind)(), grid, cv=cv, n_jobs=2)
            times = [seconds(search, X, y) for search in (ours, cold)]
            two = list(cv.split(X, y))[:2]
            peer = GridSearchCV(getattr(svm, kind)(), grid, cv=two, n_jobs=2, refit=False)
            started = time.perf_counter()
            theirs = peer.fit(X, y).cv_results_["mean_test_score"]
            times.append((time.perf_counter() - started) * 5 / 2)
            own = np.mean([ours.cv_results_[f"split{k}_test_score"] for k in (0, 1)], axis=0)
            title = f"{name}, {len(y)} rows, {len(ParameterGrid(grid))} cells"
            yield [title, *times, times[1] / times[0], times[2] / times[0], abs(own - theirs).max()]

    header = ["Search, seconds", "ours", "grid of ours", "grid of scikit-learn's"]
    print_table([*header, "× ours", "× scikit-learn's", "largest score gap"], rows())
