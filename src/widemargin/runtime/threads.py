"""One pool of threads, shared by every fit and prediction in the process."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Process:
    """What the threads of one process share. A forked child starts with a new one."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(max_workers=256, thread_name_prefix="widemargin")
        self.blas_lock = threading.Lock()
        self.blas_users = 0
        self.blas_limit: Any = None


class _Abandoned(BaseException):
    """Unwinds a thread whose result is no longer wanted."""


_process = _Process()
_this_thread = threading.local()


def _start_afresh() -> None:
    global _process
    _process = _Process()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@cache
def _usable_cores() -> int:
    from joblib import cpu_count  # Knows of affinity masks and container quotas.

    return int(cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """Return the threads for `n_jobs`. None is every usable core, or a joblib worker's share."""
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs)
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(_usable_cores(), int(share))) if share.isdigit() else _usable_cores()


def stop_if_abandoned() -> None:
    """Raise in a pool thread whose caller has been interrupted or has failed."""
    for failures in getattr(_this_thread, "watched", ()):
        if failures:
            raise _Abandoned


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """Map in order on up to `threads` threads, of which the caller is one."""
    threads = min(threads, len(items))
    results: list[Any] = [None] * len(items)
    queue = iter(range(len(items)))
    failures: list[BaseException] = []
    inherited = getattr(_this_thread, "watched", ())

    def work() -> None:
        before = getattr(_this_thread, "watched", ())
        _this_thread.watched = (*inherited, failures)
        try:
            for position in queue:
                stop_if_abandoned()
                results[position] = function(items[position])
        except BaseException as failure:
            failures.append(failure)
        finally:
            _this_thread.watched = before

    helpers = [_process.pool.submit(work) for _ in range(threads - 1)]
    try:
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    except BaseException as interruption:
        failures.insert(0, interruption)
        wait(helpers)
    if failures:
        raise failures[0]
    return results


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  Loads SciPy's BLAS, so that it is found beside NumPy's.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _brief_control() -> Any:
    """Return a limit on no library, to wrap round a change to the real one.

    threadpoolctl ignores all other threads from when one sets a limit until it leaves such a block.
    """
    return _blas().select(user_api=[]).limit()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is process-wide, so the last user out restores it."""
    process = _process
    with process.blas_lock:
        if process.blas_users == 0:
            with _brief_control():
                process.blas_limit = _blas().limit(limits=1)
        process.blas_users += 1
    try:
        yield
    finally:
        with process.blas_lock:
            process.blas_users -= 1
            if process.blas_users == 0:
                with _brief_control():
                    process.blas_limit.restore_original_limits()
