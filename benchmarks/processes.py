"""Whole processes: start-up, and LIBSVM's trainer beside ours."""

import lzma
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import print_table, process_time

_FIRST_FIT = """
import numpy as np
from widemargin import SVC
X = np.random.default_rng(0).normal(size=({rows}, 10))
SVC().fit(X, X[:, 0] * X[:, 1] > 0)
"""


def startup(folder: Path) -> None:
    def row(rows: int) -> list[object]:
        command = [sys.executable, "-c", _FIRST_FIT.format(rows=rows)]
        with TemporaryDirectory() as cache:
            times = [process_time(command, n, NUMBA_CACHE_DIR=cache) for n in (1, 3)]
        return [f"{rows} rows", *times, process_time([sys.executable, "-c", "import sklearn.svm"])]

    header = ["Import and fit, seconds", "first time", "later", "importing sklearn.svm alone"]
    print_table(header, map(row, [200, 2000]))


def libsvm(folder: Path) -> None:
    programs = Path(sys.executable).parent
    ours, theirs = programs / "widemargin-svm-train", shutil.which("svm-train")
    if theirs is None:
        sys.exit("This case needs LIBSVM's svm-train, from Debian's libsvm-tools for example.")
    rows: list[list[object]] = []
    with TemporaryDirectory() as scratch:
        for name, flags in ("heart_scale", []), ("a9a", ["-g", "0.05", "-m", "2000"]):
            data = Path(scratch, name)
            data.write_bytes(lzma.decompress((folder / f"{name}.svm.xz").read_bytes()))
            arguments = [*flags, data, Path(scratch, "model")]
            process_time([ours, *arguments], 1)
            times = [process_time([program, *arguments]) for program in (ours, theirs)]
            rows.append([" ".join(["svm-train", *flags, name]), *times, times[1] / times[0]])
    for program in ours, programs / "widemargin":
        rows.append([f"{program.name} --help", process_time([program, "--help"]), "", ""])
    print_table(["Whole process, seconds", "widemargin", "LIBSVM", "ratio"], rows)
