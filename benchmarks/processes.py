"""Whole processes: start-up, and LIBSVM's trainer beside ours."""

import lzma
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.timing import print_table, process_time

_SCRIPT = """
from sklearn.datasets import load_digits
from {} import {} as Model
X, y = load_digits(return_X_y=True)
Model().fit(X / 16, y).predict(X / 16)
"""


#: A child's peak memory starts at its parent's, so a small process starts each command.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def _cost(command: list[Any]) -> list[float]:
    """The seconds and the peak megabytes of one process."""
    output = subprocess.check_output([sys.executable, "-S", "-c", _MEASURE, *command])
    return [float(word) for word in output.split()]


def startup(folder: Path) -> None:
    """Installs the last commit from its git URL, into a new environment that is then read-only."""
    with TemporaryDirectory() as scratch:
        python, data = Path(scratch, "bin", "python"), Path(scratch, "heart_scale")
        subprocess.run([sys.executable, "-m", "venv", scratch], check=True)
        install = [python, "-m", "pip", "install", f"git+{Path(__file__).parents[1].as_uri()}"]
        print(f"\nBuilding and installing took {_cost(install)[0]:.0f} s.")
        subprocess.run(["chmod", "-R", "a-w", Path(scratch, "lib")], check=True)
        data.write_bytes(lzma.decompress((folder / "heart_scale.svm.xz").read_bytes()))
        pairs = {
            f"`{name}` on digits, beside scikit-learn": [
                [python, "-c", _SCRIPT.format(library, name)]
                for library in ("widemargin", "sklearn.svm")
            ]
            for name in ("SVC", "LinearSVC", "SVR")
        }
        pairs["`widemargin-svm-train heart_scale`, beside importing NumPy and SciPy"] = [
            [python.with_name("widemargin-svm-train"), data, Path(scratch, "model")],
            [python, "-c", "import numpy, scipy.sparse, scipy.linalg"],
        ]

        def row(title: str) -> list[Any]:
            """No run leaves anything behind, so each is a first one."""
            turns = [[_cost(command) for command in pairs[title]] for _ in range(9)]
            ours, theirs = np.median(turns, axis=0).tolist()
            return [title, ours[0], theirs[0], ours[0] / theirs[0], ours[1] - theirs[1]]

        header = ["Whole process", "seconds", "the other's", "ratio", "more MB"]
        print_table(header, map(row, pairs))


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
