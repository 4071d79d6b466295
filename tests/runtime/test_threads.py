import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from widemargin.runtime import threads
from widemargin.runtime.threads import parallel_map, single_threaded_blas


def test_each_item_is_taken_once_even_if_iterating_is_not_atomic():
    class Unsafe(list):
        """As any iterator is without the GIL: two threads that share it get the same item."""

        def __iter__(self):
            self.position = 0
            return self

        def __next__(self):
            position = self.position
            time.sleep(0)
            self.position = position + 1
            if position >= len(self):
                raise StopIteration
            return self[position]

    def square(item):
        taken.append(item)
        time.sleep(0)
        return item * item

    taken = []
    assert parallel_map(square, Unsafe(range(500)), 8) == [item * item for item in range(500)]
    assert sorted(taken) == list(range(500))


def test_a_failure_stops_the_other_threads():
    def fail_or_wait(item):
        both.wait(60)
        while item:
            threads.stop_if_abandoned()
        raise KeyError

    both = threading.Barrier(2)
    with pytest.raises(KeyError):
        parallel_map(fail_or_wait, [0, 1], 2)


@pytest.mark.slow
def test_a_fit_outlives_the_main_thread():
    script = """
import threading, numpy as np
from widemargin import SVC, LinearSVC
def fit():
    threading.main_thread().join()
    X, y = np.random.default_rng(0).normal(size=(1500, 9)), np.arange(1500) % 3
    print(*(model.fit(X, y).certificate_.status for model in (SVC(n_jobs=2), LinearSVC())))
threading.Thread(target=fit).start()
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "optimal optimal\n", run.stderr


class PerThreadLibrary(threading.local):
    """A BLAS whose limit holds only in the thread that set it, as in MKL."""

    num_threads = 8

    def set_num_threads(self, count):
        self.num_threads = count


@pytest.fixture
def library(monkeypatch):
    library = PerThreadLibrary()
    monkeypatch.setattr(threads, "_libraries", lambda per_thread: [library] * per_thread)
    return library


def test_a_limit_for_each_thread_reaches_the_pool_and_leaves_it(library):
    def limit(_):
        all_three.wait(60)
        return library.num_threads

    all_three = threading.Barrier(3)
    with single_threaded_blas():
        assert parallel_map(limit, range(3), 3) == [1, 1, 1]
    assert parallel_map(limit, range(3), 3) == [8, 8, 8]


def test_overlapping_fits_each_restore_their_own_limit(library):
    with ThreadPoolExecutor(1) as other:
        theirs = single_threaded_blas()
        with single_threaded_blas():
            other.submit(theirs.__enter__).result()
        assert (library.num_threads, other.submit(lambda: library.num_threads).result()) == (8, 1)
        other.submit(theirs.__exit__, None, None, None).result()
        assert other.submit(lambda: library.num_threads).result() == 8
