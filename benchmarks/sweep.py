"""Ordinary fits of many kinds, beside scikit-learn's."""

import lzma
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import minmax_scale, scale

import widemargin as wm
from benchmarks.timing import best_time, geometric_mean, print_table

#: Each set, and the most rows that are used.
SETS = {
    "banana": None, "phoneme": None, "texture": None, "satimage": None, "penbased": None,
    "spambase": None, "ring": None, "segment": None, "german": None, "page_blocks": None,
    "svmguide1": None, "splice": None, "covtype50k": 6000, "skin": 30_000, "mnist10k": 3000,
    "abalone_scale": None, "cal_housing": 4000,
}  # fmt: skip
#: Never tune on these. They show whether a gain carries over.
SET_ASIDE = ("texture", "spambase", "german", "svmguide1", "skin", "abalone_scale")
REGRESSIONS = ("abalone_scale", "cal_housing")
SETTINGS = ("default", "smooth", "narrow", "linear", "poly", "liblinear")


def load(folder: Path, name: str) -> tuple[Any, np.ndarray]:
    with lzma.open(folder / f"{name}.svm.xz") as file:
        X, y = load_svmlight_file(file, zero_based=False)
    rows = np.random.default_rng(0).permutation(len(y))[: SETS.get(name)]
    X, y = X[rows], y[rows]
    if name == "splice":  # scikit-learn takes only 32-bit indices.
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    else:
        X = (minmax_scale if name == "mnist10k" else scale)(X.toarray())
    return np.ascontiguousarray(X) if name != "splice" else X, scale(
        y
    ) if name in REGRESSIONS else y


def estimator(library: Any, name: str, setting: str, X: Any) -> Any:
    kind = "SVR" if name in REGRESSIONS else "SVC"
    if setting == "liblinear":
        return getattr(library, f"Linear{kind}")()
    gamma = 1 / (X.shape[1] * (X.toarray() if sparse.issparse(X) else X).var())
    parameters = {
        "default": {},
        "smooth": {"C": 300, "gamma": gamma / 4},
        "narrow": {"C": 10, "gamma": 8 * gamma},
        "linear": {"kernel": "linear"},
        "poly": {"kernel": "poly", "coef0": 1},
    }
    return getattr(library, kind)(**parameters[setting])


def speed_ratio(ours: Any, theirs: Any, X: Any, y: np.ndarray) -> float:
    """The fits take turns, from 2 to 7 times. Ours must be optimal, by `certify` too."""
    calls, turns = [partial(model.fit, X, y) for model in (ours, theirs)], []
    while len(turns) < 2 or (len(turns) < 7 and np.sum(turns) < 0.7):
        turns.append([best_time(call, 1) for call in calls])
    if {ours.certificate_.status, wm.certify(ours, X, y).status} != {"optimal"}:
        raise RuntimeError(f"{ours} is not optimal.")
    our_time, their_time = np.min(turns, axis=0)
    return float(their_time / our_time)


def sweep(folder: Path) -> None:
    ratios: dict[str, list[float]] = {}

    def row(name: str) -> list[Any]:
        X, y = load(folder, name)
        ratios[name] = [
            speed_ratio(estimator(wm, name, setting, X), estimator(svm, name, setting, X), X, y)
            for setting in SETTINGS
        ]
        return [f"`{name}`" + " (set aside)" * (name in SET_ASIDE), *ratios[name]]

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")  # LIBLINEAR often stops at max_iter.
        print_table(["Times scikit-learn's speed", *SETTINGS], map(row, SETS))
    for title, names in ("all", SETS), ("set aside", SET_ASIDE):
        table = np.array([ratios[name] for name in names])
        means = " | ".join(f"{geometric_mean(column):.3g}" for column in table.T)
        print(f"| geometric mean, {title}: {geometric_mean(table.ravel()):.3g} | {means} |")


def growth_in_steps(folder: Path) -> None:
    """A cliff would show as a step whose time grows faster than the square of the rows."""

    def row(name: str) -> list[Any]:
        X, y = load(folder, name)
        counts = np.geomspace(200, len(y), 21).round().astype(int)
        times = [best_time(partial(wm.SVC().fit, X[:n], y[:n]), 7) for n in counts]
        excess = np.divide(times[1:], times[:-1]) / (counts[1:] / counts[:-1]) ** 2
        return [f"`{name}`", 1e3 * times[0], 1e3 * times[-1], float(excess.max())]

    header = ["`SVC()`", "200 rows, ms", "all rows, ms", "worst step ÷ the square of its growth"]
    print_table(header, map(row, ["penbased", "satimage", "magic"]))
