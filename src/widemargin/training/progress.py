"""A live progress bar for a fit."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from widemargin.solvers.dual.driver import Round
from widemargin.solvers.dual.results import Solution
from widemargin.training.tasks import Task

#: Measured shares of a large fit's time: finding the support vectors, and then gaining digits down
#: to `tol`. The rest is the check.
_FINDING, _REFINING = 0.5, 0.35
#: About this share of the active rows have yet to become support vectors.
_STILL_TO_COME = 0.2
#: Seconds between redraws, so that the clock runs during a long pass over the rows.
_TICK = 1.0


class _Progress:
    """Each task's share of the bar never falls, and is full only once the task has been checked."""

    def __init__(self, bar: Any, tol: float) -> None:
        self._bar, self._tol, self._lock = bar, tol, threading.Lock()
        self._worst: dict[int, float] = {}
        self._done: dict[int, float] = {}

    def round_taken(self, number: int, task: Task, state: Round) -> None:
        violation = max(state.violation, self._tol)
        worst = self._worst[number] = max(self._worst.get(number, 2 * self._tol), violation)
        digits = math.log(worst / violation) / math.log(worst / self._tol)
        support = int(np.count_nonzero(state.a))
        found = max(digits, support / (support + _STILL_TO_COME * state.active + 1))
        self._show(number, _FINDING * found + _REFINING * digits, state.violation, support)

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
        ended = threading.Event()

        def keep_time() -> None:
            while not ended.wait(_TICK):
                bar.refresh()

        clock = threading.Thread(target=keep_time, daemon=True)
        clock.start()
        try:
            yield _Progress(bar, tol)
        finally:
            ended.set()
            clock.join()
