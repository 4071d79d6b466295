"""python -m benchmarks DATA [CASE ...]"""

import argparse
import os
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    compression,
    contributions,
    everyday,
    kernels,
    main_cases,
    other_cases,
    processes,
    scale,
    searches,
    sweep,
    tables,
)
from benchmarks.cases import MAIN_CASES

OTHERS = {
    function.__name__: function
    for function in (
        main_cases.thundersvm, sweep.sweep, sweep.growth_in_steps, compression.compression,
        everyday.everyday, everyday.one_row, other_cases.linear, other_cases.wide_prediction,
        other_cases.probability, other_cases.hard, other_cases.textbook,
        searches.tuning, searches.default_search,
        processes.startup, processes.libsvm, scale.large, scale.growth, scale.cluster,
        tables.tables, kernels.kernels, contributions.contributions,
    )
}  # fmt: skip
GROUPS = {"main": list(MAIN_CASES), "all": [*MAIN_CASES, *OTHERS]}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("data", type=Path, help="the folder of NAME.svm.xz files")
parser.add_argument("cases", nargs="+", choices=[*GROUPS, *GROUPS["all"]])
parser.add_argument("--chart", type=Path, help="draw the main cases' fit times to this image")
arguments = parser.parse_args()
if not arguments.data.is_dir():
    parser.error(f"{arguments.data} is not a folder. docs/performance.md says what it must hold.")
names = [name for case in arguments.cases for name in GROUPS.get(case, [case])]

packages = "widemargin", "scikit-learn", "scikit-learn-intelex", "numpy", "numba"
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
print(", ".join(f"{package} {version(package)}" for package in packages))
if chosen := [name for name in names if name in MAIN_CASES]:
    main_cases.run(arguments.data, chosen, arguments.chart)
for name in names:
    if name in OTHERS:
        OTHERS[name](arguments.data)
