"""Many rows: on one machine from a memory map, and on a Dask cluster."""

import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import numpy as np

import widemargin as wm
from benchmarks import timing
from benchmarks.cases import CASES, load

_HEADER = ["support vectors", "seconds", "ns per row × vector", "peak MB", "bound", "status"]


def generate(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Shaped like covtype: 10 numbers in [0, 1], and one-hot groups of 4 and of 40."""
    random = np.random.default_rng(0)
    X = np.zeros((count, 54))
    X[:, :10] = random.random((count, 10))
    area, soil = random.integers(4, size=count), random.integers(40, size=count)
    X[np.arange(count), 10 + area] = X[np.arange(count), 14 + soil] = 1
    signal = np.sin(4 * X[:, 0] + area) + 2 * X[:, 1] * X[:, 2] + np.cos(soil) - 0.5
    return X, signal + random.normal(0, 0.1, count) > 0


def fit_mapped(folder: str, parameters: dict[str, Any]) -> list[Any]:
    X, y = np.load(f"{folder}/X.npy", mmap_mode="r"), np.load(f"{folder}/y.npy")
    model = wm.SVC(**parameters).fit(X[:5000], y[:5000])
    timing.forget_peak_memory()
    seconds, support = timing.best_time(lambda: model.fit(X, y)), len(model.support_)
    memory = round(timing.peak_megabytes()), round(timing.memory_bound(X))
    per_entry = 1e9 * seconds / (len(y) * support)
    return [f"{support:,}", seconds, per_entry, *memory, model.certificate_.status]


def _measure(data: tuple[np.ndarray, np.ndarray], parameters: dict[str, Any]) -> list[Any]:
    with TemporaryDirectory() as scratch:
        for name, array in zip("Xy", data, strict=True):
            np.save(f"{scratch}/{name}.npy", array)
        return [f"{len(data[1]):,}", *timing.in_fresh_process(fit_mapped, scratch, parameters)]


def large(folder: Path) -> None:
    def row(name: str) -> list[Any]:
        return [name, *_measure(load(folder, CASES[name]), CASES[name].parameters)]

    timing.print_table(["Case", "rows", *_HEADER], map(row, ["skin", "cod_rna"]))


def growth(folder: Path) -> None:
    counts = 10_000, 30_000, 100_000, 300_000, 1_000_000
    rows = (_measure(generate(count), {"C": 1, "gamma": 1}) for count in counts)
    timing.print_table(["Rows", *_HEADER], rows)


def fit_on_cluster(folder: str, workers: int) -> list[Any]:
    import dask.array as da
    from dask.distributed import Client

    from widemargin.cluster.workers import Residents

    X, y = load(Path(folder), case := CASES["cod_rna"])
    call, rounds = Residents.call, []

    def watched(residents: Residents, method: str, arguments: Any) -> Any:
        traffic, started = residents.traffic, time.perf_counter()
        replies = call(residents, method, arguments)
        if method == "sums":
            rounds.append((residents.traffic - traffic, time.perf_counter() - started))
        return replies

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with TemporaryDirectory() as scratch, Client(n_workers=workers, **options) as client:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # Only to write the files.
            da.to_npy_stack(scratch, da.from_array(X, (-(-len(X) // 10), -1)))
        rows = da.from_npy_stack(scratch)
        model = wm.SVC(**case.parameters).fit(rows[:5000].rechunk((2500, -1)), y[:5000])
        client.run(timing.forget_peak_memory)
        with mock.patch.object(Residents, "call", watched):
            seconds = timing.best_time(lambda: model.fit(rows, y), 1)
        memory = max(client.run(timing.peak_megabytes).values())
    traffic, durations = np.array(rounds).T
    per_round = round(traffic.mean() / 1024), 1e3 * durations.min(), 1e3 * durations.mean()
    return [seconds, round(memory), len(rounds), *per_round, model.certificate_.status]


def cluster(folder: Path) -> None:
    one, two = (timing.in_fresh_process(fit_on_cluster, str(folder), count) for count in (1, 2))
    header = ["Workers", "× one worker", "seconds", "worker peak MB", "updates", "KB each"]
    timing.print_table(
        [*header, "quickest, ms", "mean, ms", "status"],
        [[1, 1.0, *one], [2, one[0] / two[0], *two]],
    )
