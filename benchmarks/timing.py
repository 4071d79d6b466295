"""Clocks, memory, child processes and tables."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np


def best_time(work: Callable[[], Any], repeats: int = 3, enough: float = 4.0) -> float:
    """The best of several runs, or one run if it takes over `enough` seconds."""
    times: list[float] = []
    while len(times) < repeats and min(times, default=0) <= enough:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def process_time(command: Sequence[Any], repeats: int = 3, **variables: str) -> float:
    def run() -> None:
        subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)

    return best_time(run, repeats)


def forget_peak_memory() -> None:
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")


def peak_megabytes() -> float:
    """The whole process's peak resident memory, which only Linux lets one reset."""
    if sys.platform != "linux":
        return float("nan")
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def memory_bound(X: Any) -> float:
    """Three times the data, plus the default `cache_size`, plus 300 MB."""
    parts = [X] if isinstance(X, np.ndarray) else [X.data, X.indices, X.indptr]
    return 3 * sum(part.nbytes for part in parts) / 2**20 + 200 + 300


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """So that no library meets another's threads or memory. Arguments and result are JSON."""
    code = (
        f"import json, sys; from {function.__module__} import {function.__name__} as f; "
        "print('\\n' + json.dumps(f(*json.loads(sys.argv[1]))))"
    )
    command = [sys.executable, "-c", code, json.dumps(arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.log(list(values)).mean()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """As Markdown, a row at a time."""

    def print_row(cells: Sequence[Any]) -> None:
        texts = [f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in cells]
        print("|", " | ".join(texts), "|", flush=True)

    print()
    print_row(header)
    print_row(["---"] * len(header))
    for row in rows:
        print_row(row)
