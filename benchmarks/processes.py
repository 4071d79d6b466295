"""Whole processes: start-up, and LIBSVM's trainer beside ours."""

import compileall
import lzma
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import widemargin
from benchmarks.timing import print_table, process_time

_FIRST_FIT = """
import time
started = time.perf_counter()
import sklearn.svm
from sklearn.datasets import load_digits
X, y = load_digits(return_X_y=True)
imported = time.perf_counter()
from widemargin import SVC
SVC(C=10, gamma=0.001).fit(X, y)
print(time.perf_counter() - imported, imported - started)
"""


def startup(folder: Path) -> None:
    """Each run is a new process. An empty cache of compiled code stands for a new install."""

    def first_fit(cache: str) -> list[float]:
        command, variables = [sys.executable, "-c", _FIRST_FIT], {"NUMBA_CACHE_DIR": cache}
        output = subprocess.check_output(command, env=os.environ | variables)
        return [float(seconds) for seconds in output.split()]

    def after_an_install() -> list[float]:
        with TemporaryDirectory() as cache:
            return first_fit(cache)

    def rows() -> Iterator[list[object]]:
        yield ["after an install", *min(after_an_install() for _ in range(3))]
        with TemporaryDirectory() as cache:
            command = [Path(sys.executable).parent / "widemargin", "compile"]
            compiling = process_time(command, 1, NUMBA_CACHE_DIR=cache)
            yield ["after `widemargin compile`", *min(first_fit(cache) for _ in range(3))]
        yield ["`widemargin compile` itself", compiling, ""]

    compileall.compile_dir(widemargin.__path__[0], quiet=1)  # As an installer does.
    header = ["First fit of digits, seconds", "import widemargin and fit", "import scikit-learn"]
    print_table(header, rows())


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
