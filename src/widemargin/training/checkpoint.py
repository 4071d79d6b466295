"""The multipliers of a fit in progress, kept in a file from which another process can resume."""

import hashlib
import math
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.cluster.collections import each_block
from widemargin.formats.files import FilePath
from widemargin.formats.model_file import read_model_file, write_model_file
from widemargin.kernels.parameters import KernelParameters
from widemargin.models.model import machine_from_plain, machine_to_plain
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.solvers.certificate import is_solved
from widemargin.solvers.dual.driver import Round
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.results import Solution
from widemargin.training.tasks import SparseRow, Targets, Task

VERSION = 1
#: Writing waits a second at least, and takes at most this share of the time.
_WRITING_SHARE = 0.02


def digest(matrix: Matrix) -> str:
    parts = (matrix.indptr, matrix.indices, matrix.data) if sparse.issparse(matrix) else (matrix,)
    checksum = hashlib.sha256(repr(tuple(map(int, matrix.shape))).encode())
    for part in parts:
        checksum.update(
            np.ascontiguousarray(part, np.int64 if part.dtype.kind == "i" else None).data
        )
    return checksum.hexdigest()


class Checkpoint:
    """An `Observer` and a `Start`. A resumed fit checks every row again, so it trusts nothing."""

    def __init__(
        self, path: FilePath, machine: Machine, kernel: KernelParameters, X: Any, targets: Targets
    ) -> None:
        if kernel.kind.is_callable:
            raise ValueError("A checkpoint cannot recognise a callable kernel. Use 'precomputed'.")
        self._path, self._lock = Path(path), threading.Lock()
        self._identity: dict[str, Any] = {
            "checkpoint": VERSION,
            "data": [*each_block(X, digest), digest(targets.y), digest(targets.weights)],
            "parameters": {
                **machine_to_plain(machine),
                "kernel": kernel.kernel,
                "gamma": kernel.gamma if isinstance(kernel.gamma, str) else float(kernel.gamma),
                "degree": int(kernel.degree),
                "coef0": float(kernel.coef0),
                "class_weight": targets.class_weights.tolist(),
            },
        }
        self._saved = self._read() if self._path.exists() else {}
        self.resumes = bool(self._saved)
        self._running: dict[int, Floats] = {}
        self._unsolved = max(1, math.comb(len(targets.class_weights), 2))
        self._has_warned, self._due = False, 0.0

    @contextmanager
    def kept(self) -> Iterator["Checkpoint"]:
        """The file is deleted only when the fit has ended and has nothing left to do."""
        self._keep()
        try:
            yield self
        except BaseException:
            self._keep()
            raise
        if not self._unsolved:
            with self._warning():
                self._path.unlink(missing_ok=True)
        else:
            self._keep()

    @contextmanager
    def _warning(self) -> Iterator[None]:
        """A full disk or a locked file must not end the fit that it is there to save."""
        try:
            yield
        except OSError as error:
            if isinstance(error, FileNotFoundError | NotADirectoryError) and not self._due:
                raise  # A misspelt path should fail now, not in an hour.
            if not self._has_warned:
                self._has_warned = True
                message = (
                    f"The checkpoint {self._path} is not up to date: {error}. The fit goes on."
                )
                warnings.warn(message, RuntimeWarning, stacklevel=1)

    def start(self, number: int, task: Task, problem: Problem) -> Floats | None:
        saved = self._saved.get(number)
        return None if saved is None else saved.at(np.arange(len(problem.p)))

    def round_taken(self, number: int, task: Task, state: Round) -> None:
        with self._lock:
            self._running[number] = state.a
        if time.monotonic() >= self._due:
            self._keep()

    def task_solved(self, number: int, task: Task, solution: Solution) -> None:
        with self._lock:
            self._running.pop(number, None)
            self._saved[number] = SparseRow.of(solution.a)
            self._unsolved -= is_solved(solution.certificate.status)

    def _keep(self) -> None:
        with self._lock:
            started = time.monotonic()
            rows = self._saved | {n: SparseRow.of(a.copy()) for n, a in self._running.items()}
            tasks = [[number, *row] for number, row in rows.items()]
            with self._warning():
                write_model_file(self._path, {**self._identity, "tasks": tasks})
            self._due = started + max(1.0, (time.monotonic() - started) / _WRITING_SHARE)

    def _read(self) -> dict[int, SparseRow]:
        remedy = "Delete it to start again, or name another checkpoint."
        try:
            content = read_model_file(self._path)
        except ValueError as error:
            raise ValueError(f"The checkpoint cannot be resumed: {error} {remedy}") from None
        if not isinstance(content, dict) or "checkpoint" not in content:
            raise ValueError(f"{self._path} is a model, not a checkpoint. Name another file.")
        if content["checkpoint"] > VERSION:
            raise ValueError(f"{self._path} was written by a newer widemargin. {remedy}")
        stored = content["parameters"] | machine_to_plain(machine_from_plain(content["parameters"]))
        for name, value in self._identity["parameters"].items():
            if (old := stored.get(name)) != value:
                raise ValueError(
                    f"{self._path} is the checkpoint of a fit with different parameters: "
                    f"{name} was {old!r} and is now {value!r}. {remedy}"
                )
        if content["data"] != self._identity["data"]:
            raise ValueError(
                f"{self._path} is the checkpoint of a fit on different data: rows, targets or "
                f"weights have changed. {remedy}"
            )
        return {number: SparseRow(places, values) for number, places, values in content["tasks"]}
