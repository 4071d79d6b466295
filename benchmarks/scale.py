"""Many rows: on one machine from a memory map, and on a Dask cluster. The data is generated."""

import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import numpy as np

import widemargin as wm
from benchmarks import timing

_PARAMETERS = {"C": 1, "gamma": 1}


def generate(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Shaped like covtype: 10 numbers in [0, 1], and one-hot groups of 4 and of 40."""
    random = np.random.default_rng(0)
    X = np.zeros((count, 54))
    X[:, :10] = random.random((count, 10))
    area, soil = random.integers(4, size=count), random.integers(40, size=count)
    X[np.arange(count), 10 + area] = X[np.arange(count), 14 + soil] = 1
    signal = np.sin(4 * X[:, 0] + area) + 2 * X[:, 1] * X[:, 2] + np.cos(soil) - 0.5
    return X, signal + random.normal(0, 0.3, count) > 0


def _warm_up(rows: Any, y: np.ndarray) -> None:
    wm.SVC(**_PARAMETERS).fit(rows[:5000], y[:5000])


def fit_mapped(folder: str) -> list[Any]:
    X, y = np.load(f"{folder}/X.npy", mmap_mode="r"), np.load(f"{folder}/y.npy")
    _warm_up(X, y)
    timing.forget_peak_memory()
    model = wm.SVC(**_PARAMETERS)
    seconds, support = timing.best_time(lambda: model.fit(X, y)), len(model.support_)
    memory = round(timing.peak_megabytes()), round(timing.memory_bound(X))
    per_entry = 1e9 * seconds / (len(y) * support)
    return [len(y), support, seconds, per_entry, *memory, model.certificate_.status]


def large(folder: Path) -> None:
    def row(count: int) -> Any:
        with TemporaryDirectory() as scratch:
            for name, array in zip("Xy", generate(count), strict=True):
                np.save(f"{scratch}/{name}.npy", array)
            return timing.in_fresh_process(fit_mapped, scratch)

    header = ["Rows", "support vectors", "seconds", "ns per row × vector", "peak MB", "bound"]
    timing.print_table([*header, "status"], map(row, [50_000, 200_000, 500_000]))


def fit_on_cluster(count: int, workers: int) -> list[Any]:
    import dask.array as da
    from dask.distributed import Client

    from widemargin.cluster.workers import Residents

    X, y = generate(count)
    call, rounds = Residents.call, []

    def watched(residents: Residents, method: str, arguments: Any) -> Any:
        traffic, started = residents.traffic, time.perf_counter()
        replies = call(residents, method, arguments)
        if method == "take_round":
            rounds.append((residents.traffic - traffic, time.perf_counter() - started))
        return replies

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with TemporaryDirectory() as scratch, Client(n_workers=workers, **options) as client:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # Only to write the files.
            da.to_npy_stack(scratch, da.from_array(X, (count // 10, 54)))
        rows = da.from_npy_stack(scratch)
        _warm_up(rows.rechunk((2500, 54)), y)
        client.run(timing.forget_peak_memory)
        model = wm.SVC(**_PARAMETERS)
        with mock.patch.object(Residents, "call", watched):
            seconds = timing.best_time(lambda: model.fit(rows, y), 1)
        memory = max(client.run(timing.peak_megabytes).values())
    traffic, durations = np.array(rounds).T
    per_round = round(traffic.mean() / 1024), 1e3 * durations.min(), 1e3 * durations.mean()
    return [seconds, round(memory), len(rounds), *per_round, model.certificate_.status]


def cluster(folder: Path) -> None:
    def row(count: int, workers: int) -> list[Any]:
        X, y = generate(count)
        _warm_up(X, y)
        if count not in local:
            local[count] = timing.best_time(lambda: wm.SVC(**_PARAMETERS, n_jobs=2).fit(X, y))
        seconds, *rest = timing.in_fresh_process(fit_on_cluster, count, workers)
        return [count, workers, seconds, seconds / local[count], *rest]

    local: dict[int, float] = {}
    header = ["Rows", "workers", "seconds", "× local two threads", "worker peak MB", "rounds"]
    timing.print_table(
        [*header, "KB a round", "quickest round, ms", "mean round, ms", "status"],
        (row(*size) for size in [(50_000, 2), (200_000, 1), (200_000, 2), (500_000, 2)]),
    )
