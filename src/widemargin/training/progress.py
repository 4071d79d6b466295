"""A live progress bar for a fit."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from widemargin.solvers.dual.block import Round
from widemargin.solvers.dual.optimality import Solution
from widemargin.training.tasks import Task


class _Progress:
    """Progress is measured in digits: from a task's worst violation so far down to `tol`."""

    def __init__(self, bar: Any, tol: float) -> None:
        self._bar, self._tol, self._lock = bar, tol, threading.Lock()
        self._worst: dict[int, float] = {}
        self._done: dict[int, float] = {}

    def round_taken(self, number: int, task: Task, state: Round) -> None:
        violation = max(state.violation, self._tol)
        worst = self._worst[number] = max(self._worst.get(number, 2 * self._tol), violation)
        done = math.log(worst / violation) / math.log(worst / self._tol)
        self._show(number, min(done, 0.99), state.violation, int(np.count_nonzero(state.a)))

    def task_solved(self, number: int, task: Task, solution: Solution) -> None:
        self._show(
            number, 1.0, solution.certificate.kkt_violation, int(np.count_nonzero(solution.a))
        )

    def _show(self, number: int, done: float, violation: float, support: int) -> None:
        with self._lock:
            gain = max(0.0, done - self._done.get(number, 0.0))
            self._done[number] = self._done.get(number, 0.0) + gain
            text = f"violation {violation:.2g}, {support} support vectors"
            self._bar.set_postfix_str(text, refresh=False)
            self._bar.update(min(gain, self._bar.total - self._bar.n))


@contextmanager
def progress_bar(name: str, sizes: Any, tol: float) -> Iterator[_Progress]:
    from tqdm.auto import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    with tqdm(total=len(sizes), desc=name, bar_format=layout, miniters=0) as bar:
        yield _Progress(bar, tol)
