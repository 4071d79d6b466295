"""Fit and prediction on the eight main cases, beside both peers and the floor."""

import os
import signal
import subprocess
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import timing
from benchmarks.cases import CASES, MAIN_CASES, load

LIBRARIES = {"widemargin": "widemargin", "scikit-learn": "sklearn.svm", "intelex": "sklearnex.svm"}
PEERS = ("scikit-learn", "intelex")
_PATIENCE = 20


def measure(folder: str, name: str, library: str) -> dict[str, float]:
    case = CASES[name]
    X, y = load(Path(folder), case)
    cache = {"cache_size": 2000} if library in PEERS else {}
    model = getattr(import_module(LIBRARIES[library]), case.estimator)(**case.parameters, **cache)
    model.fit(X[:3000], y[:3000]).predict(X[:300])
    timing.forget_peak_memory()
    result = {"fit": timing.best_time(lambda: model.fit(X, y))}
    queries = X[:5000]
    result["predict"] = timing.best_time(lambda: model.predict(queries))
    result["memory"], result["bound"] = timing.peak_megabytes(), timing.memory_bound(X)
    result["violation"] = import_module("widemargin").certify(model, X, y).kkt_violation
    if library not in PEERS:
        result["floor"] = floor(model, X, y)
    return result


def thundersvm_seconds(folder: str, name: str) -> float:
    import thundersvm

    X, y = load(Path(folder), case := CASES[name])
    model = getattr(thundersvm, case.estimator)(**case.parameters, n_jobs=os.cpu_count())
    signal.alarm(_PATIENCE)
    return timing.best_time(lambda: model.fit(X, y), 1)


def thundersvm(folder: Path) -> None:
    """The fourth library, `thundersvm-cpu`, has a table of its own because it may not end."""

    def seconds(name: str) -> float | str:
        try:
            return float(timing.in_fresh_process(thundersvm_seconds, str(folder), name))
        except subprocess.CalledProcessError as error:
            return f"over {_PATIENCE}" if error.returncode == -signal.SIGALRM else "fails"

    cells = ["thundersvm-cpu", *map(seconds, MAIN_CASES)]
    timing.print_table(["Fit, seconds", *MAIN_CASES], [cells])


def floor(model: Any, X: Any, y: np.ndarray) -> float:
    """Seconds for the float64 kernel values that certify the model: rows × support vectors.

    Each costs a multiply-add for each non-zero of a row, at the rate of BLAS, and one exp, at the
    rate of the fastest float64 exp at hand, which is widemargin's.
    """
    import widemargin

    sizes = np.unique(y, return_counts=True)[1] if hasattr(model, "classes_") else []
    entries = len(y) * len(model.support_)
    if len(sizes) > 2:
        entries, classes = 0, np.repeat(np.arange(len(sizes)), model.n_support_)
        for row, column in zip(*sparse.coo_array(model.dual_coef_).coords, strict=True):
            entries += sizes[classes[column]] + sizes[row + (row >= classes[column])]
    square = np.ones((2000, 2000))
    multiply_add = timing.best_time(lambda: square @ square) / 2000**3
    line = np.linspace(0, 1, 20_000)[:, None]
    one_feature = widemargin.OneClassSVM(nu=1).fit(line[::4])
    exp = timing.best_time(lambda: one_feature.predict(line), 5) / (20_000 * 5000)
    return float(entries * (multiply_add * (X != 0).sum() / len(y) + exp))


def run(folder: Path, names: Sequence[str], chart: Path | None) -> None:
    results: dict[str, dict[str, dict[str, float]]] = {}

    def ratios(name: str, what: str) -> tuple[float, float]:
        ours, *peers = (results[name][library][what] for library in LIBRARIES)
        return peers[0] / ours, min(peers) / ours

    def fit_row(name: str) -> list[Any]:
        results[name] = {
            library: timing.in_fresh_process(measure, str(folder), name, library)
            for library in LIBRARIES
        }
        return [
            name,
            results[name]["widemargin"]["floor"],
            *cells(name, "fit"),
            *ratios(name, "fit"),
        ]

    def cells(name: str, what: str) -> list[float]:
        return [results[name][library][what] for library in LIBRARIES]

    def means(what: str) -> list[float]:
        pairs = [ratios(name, what) for name in names]
        return [timing.geometric_mean(column) for column in zip(*pairs, strict=True)]

    gains = ["× scikit-learn", "× fastest peer"]
    timing.print_table(["Fit, seconds", "floor", *LIBRARIES, *gains], map(fit_row, names))
    print("| geometric mean | | | | | {:.3g} | {:.3g} |".format(*means("fit")))
    rows = [[name, *cells(name, "predict"), *ratios(name, "predict")] for name in names]
    rows.append(["geometric mean", "", "", "", *means("predict")])
    timing.print_table(["Prediction, seconds", *LIBRARIES, *gains], rows)
    timing.print_table(["KKT violation", *LIBRARIES], ([n, *cells(n, "violation")] for n in names))
    timing.print_table(
        ["Peak memory, MB", "bound", *LIBRARIES],
        ([name, results[name]["widemargin"]["bound"], *cells(name, "memory")] for name in names),
    )
    if chart:
        draw(chart, {name: cells(name, "fit") for name in names})


def draw(path: Path, seconds: dict[str, list[float]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.6), layout="constrained")
    ax, times = figure.subplots(), np.array(list(seconds.values()))
    for k, (library, colour) in enumerate(
        zip(LIBRARIES, ["#0b63b6", "#e69f00", "#999"], strict=True)
    ):
        places = np.arange(len(times)) + 0.28 * (k - 1)
        bars = ax.barh(places, times[:, 1] / times[:, k], 0.27, label=library, color=colour)
        ax.bar_label(bars, [f"{float(f'{t:.2g}'):g} s" for t in times[:, k]], padding=3, size=8)
    ax.set_yticks(range(len(times)), list(seconds))
    ax.set_xlabel("Speed of fit, as a multiple of scikit-learn's (longer is faster)")
    ax.invert_yaxis()
    ax.margins(x=0.08, y=0.02)
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
