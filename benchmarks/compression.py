"""What a twentieth of the vectors costs in score, and gains in speed."""

import time
from pathlib import Path
from typing import Any

import widemargin as wm
from benchmarks.cases import CASES, load
from benchmarks.timing import best_time, print_table

SETTINGS = {
    "magic": CASES["magic"]._replace(parameters={"C": 10, "gamma": 0.1}),
    "a9a": CASES["a9a"]._replace(form="dense"),
    "housing": CASES["housing"]._replace(parameters={"C": 3, "gamma": 0.3}),
    "letter": CASES["letter"],
}


def compression(folder: Path) -> None:
    """Fits on 12,000 rows, and scores on 4,000 others."""

    def row(name: str) -> list[Any]:
        X, y = load(folder, case := SETTINGS[name])
        model = getattr(wm, case.estimator)(**case.parameters).fit(X[:12_000], y[:12_000])
        count, test, started = len(model.support_), slice(12_000, 16_000), time.perf_counter()
        small = wm.compress(model, X[:12_000], count // 20)
        seconds = time.perf_counter() - started
        scores = [f"{each.score(X[test], y[test]):.4f}" for each in (model, small)]
        times = [best_time(lambda m=each: m.predict(X[test]), 20) for each in (model, small)]
        return [name, count, count // 20, *scores, seconds, times[0] / times[1]]

    header = ["Compression", "vectors", "kept", "score", "compressed", "seconds", "× as fast"]
    print_table(header, map(row, SETTINGS))
