"""One pool of threads, shared by every fit and prediction in the process."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

#: A waiting thread wakes this often, in seconds. On Windows, Ctrl-C cannot end a wait.
_TICK = 0.05


class _Process:
    """What the threads of one process share. A forked child starts with a new one.

    The pool's threads are daemons: those of `concurrent.futures` refuse work once the main thread
    has ended, and take several times as long to hand a task to.
    """

    def __init__(self) -> None:
        self.tasks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.idle: deque[threading.Thread] = deque()
        self.blas_lock = threading.Lock()
        self.blas_users = 0
        self.blas_threads: list[tuple[Any, int]] = []

    def reserve(self, count: int) -> list[threading.Thread]:
        """Return `count` threads, or as many as the system allows. Put them back in `idle`."""
        threads: list[threading.Thread] = []
        with suppress(RuntimeError):
            while len(threads) < count:
                try:
                    thread = self.idle.pop()
                except IndexError:
                    thread = threading.Thread(target=self._serve, name="widemargin", daemon=True)
                    thread.start()
                threads.append(thread)
        return threads

    def _serve(self) -> None:
        while True:
            self.tasks.get()()


class _Thread(threading.local):
    #: The failures of each job that this thread is working for, the outermost first.
    watched: tuple[list[BaseException], ...] = ()
    limits_blas = False


class _Abandoned(BaseException):
    """Unwinds a thread whose result is no longer wanted."""


_process, _this_thread = _Process(), _Thread()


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
        return int(n_jobs) if n_jobs > 0 else max(1, _usable_cores() + 1 + int(n_jobs))
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(_usable_cores(), int(share))) if share.isdigit() else _usable_cores()


def stop_if_abandoned() -> None:
    """Raise in a pool thread whose caller has been interrupted or has failed."""
    for failures in _this_thread.watched:
        if failures:
            raise _Abandoned


class _Job:
    """The items of one map, which any number of threads take one at a time."""

    def __init__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.function = function
        self.waiting = deque(enumerate(items))  # An iterator is not safe to share without the GIL.
        self.results: list[Any] = [None] * len(items)
        self.failures: list[BaseException] = []
        self.watched = (*_this_thread.watched, self.failures)
        self.blas = single_threaded_blas if _this_thread.limits_blas else nullcontext

    def work(self) -> None:
        before, _this_thread.watched = _this_thread.watched, self.watched
        try:
            while True:
                try:
                    position, item = self.waiting.popleft()
                except IndexError:
                    return
                stop_if_abandoned()
                self.results[position] = self.function(item)
        except BaseException as failure:
            self.failures.append(failure)
        finally:
            _this_thread.watched = before

    def help(self, turn: Any) -> None:
        """Work in a pool thread, unless the caller has finished and taken `turn` back."""
        if turn.acquire(blocking=False):
            try:
                with self.blas():
                    self.work()
            finally:
                turn.release()

    def run(self, helpers: int) -> list[Any]:
        process = _process
        threads = process.reserve(helpers)
        turns = [threading.RLock() for _ in threads]
        try:
            for turn in turns:
                process.tasks.put(partial(self.help, turn))
            self.work()
            _take(turns)
        except BaseException as interruption:
            self.failures.insert(0, interruption)
            _take(turns)
        process.idle.extend(threads)
        if self.failures:
            raise self.failures[0]
        return self.results


def _take(locks: list[Any]) -> None:
    for lock in locks:
        while not lock.acquire(timeout=_TICK):
            pass


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """Map in order on up to `threads` threads, of which the caller is one."""
    if threads > 1 and len(items) > 1:
        return _Job(function, items).run(min(threads, len(items)) - 1)
    results = []
    for item in items:
        stop_if_abandoned()
        results.append(function(item))
    return results


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  Loads SciPy's BLAS, so that it is found beside NumPy's.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _libraries(per_thread: bool) -> list[Any]:
    """Return the BLAS libraries whose limit holds for one thread, or those where it is shared."""

    def is_per_thread(library: Any) -> bool:
        uses_openmp = library.internal_api == "openblas" and library.threading_layer == "openmp"
        return library.internal_api == "mkl" or (uses_openmp and os.name != "nt")

    return [library for library in _blas().lib_controllers if is_per_thread(library) == per_thread]


@cache
def _no_library() -> Any:
    return _blas().select(user_api=[])


def _set_threads(counts: list[tuple[Any, int]]) -> None:
    if counts:
        # Once a thread sets a limit, threadpoolctl ignores all others until it leaves a block.
        with _no_library().limit():
            for library, count in counts:
                library.set_num_threads(count)


def _limit(per_thread: bool) -> list[tuple[Any, int]]:
    """Hold those libraries to one thread, and return the counts to restore."""
    counts = [(library, library.num_threads) for library in _libraries(per_thread)]
    counts = [(library, count) for library, count in counts if count not in (1, None)]
    _set_threads([(library, 1) for library, _ in counts])
    return counts


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, here and in the pool threads that work for this one.

    Each thread restores its own limit, and the last one out restores a limit that is shared.
    """
    if _this_thread.limits_blas:
        yield
        return
    process, own = _process, _limit(per_thread=True)
    with process.blas_lock:
        if process.blas_users == 0:
            process.blas_threads = _limit(per_thread=False)
        process.blas_users += 1
    try:
        _this_thread.limits_blas = True
        yield
    finally:
        _this_thread.limits_blas = False
        _set_threads(own)
        with process.blas_lock:
            process.blas_users -= 1
            if process.blas_users == 0:
                _set_threads(process.blas_threads)
