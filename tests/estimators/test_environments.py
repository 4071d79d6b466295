"""Fits in threads, in other processes, in little memory and without the right to write."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from support.audit import outputs
from support.shapes import LARGE, MACHINES, each_machine, example
from threadpoolctl import threadpool_info, threadpool_limits

import widemargin
from widemargin import SVC, SVR, certify
from widemargin.runtime.threads import thread_count


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


BEFORE_ANY_FIT = blas_threads()


def fitted_outputs(model, X, y):
    return outputs(clone(model).fit(X, y), X)


def test_fits_in_several_threads_agree_and_give_blas_its_threads_back():
    jobs = [
        example(machine, LARGE, shape, 3, n_jobs=2)
        for machine in MACHINES
        for shape in ("narrow", "wide")
    ]
    expected = [fitted_outputs(*job) for job in jobs]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda job: fitted_outputs(*job), jobs))
    assert blas_threads() == BEFORE_ANY_FIT
    for actual, wanted in zip(found, expected, strict=True):
        assert_array_equal(actual, wanted)


def test_a_fit_leaves_other_threads_free_to_limit_blas():
    def limited():
        with threadpool_limits(limit, "blas"):
            return blas_threads()

    fitted_outputs(*example(SVC, LARGE, "wide"))
    limit = 2 if blas_threads() == {1} else 1
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() <= {limit}


def test_one_model_predicts_in_several_threads():
    model, X, y = example(SVC, LARGE, "wide", 3)
    expected = fitted_outputs(model, X, y)
    with ThreadPoolExecutor(4) as pool:
        for values in pool.map(model.fit(X, y).decision_function, [X] * 8):
            assert_array_equal(values, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_use_threads():
    model, X, y = example(SVC, 2000, "wide", 3, n_jobs=2)
    expected, context = fitted_outputs(model, X, y), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(fitted_outputs(model, X, y)))
    child.start()
    try:
        assert_array_equal(results.get(timeout=120), expected)
    finally:
        child.kill()
        child.join()


def test_a_parallel_search_agrees_and_shares_the_cores():
    model, X, y = example(SVC, 900, "wide enough to cache")  # Over 1 MB, so joblib maps it.
    scoring = {"right": "accuracy", "threads": lambda model, X, y: thread_count(model.n_jobs)}
    alone, shared = (
        GridSearchCV(model, {"C": [0.3, 3]}, scoring=scoring, refit=False, cv=2, n_jobs=n_jobs)
        .fit(X, y)
        .cv_results_
        for n_jobs in (1, 2)
    )
    assert_array_equal(shared["mean_test_right"], alone["mean_test_right"])
    if "OMP_NUM_THREADS" not in os.environ:  # joblib passes on a user's own limit as it is.
        assert_array_equal(shared["mean_test_threads"], max(1, joblib.cpu_count() // 2))


@each_machine
@pytest.mark.parametrize("shape", ["narrow", "text"])
def test_read_only_maps_of_the_data_and_of_the_model(machine, shape, tmp_path):
    def mapped(value, name):
        joblib.dump(value, tmp_path / name)
        return joblib.load(tmp_path / name, mmap_mode="r")

    model, X, y = example(machine, LARGE, shape, 3, warm_start=True)
    expected = fitted_outputs(model, X, y)
    X, y, weights = mapped((X, y, np.ones(LARGE)), "data")
    model = mapped(model.fit(X, y, weights), "model")
    assert_array_equal(outputs(model, X), expected)
    assert certify(model, X, y, weights).status == "optimal"
    assert np.sum(model.fit(X, y).n_iter_) == 0


READ_ONLY = """
import widemargin
model = widemargin.SVC(kernel="linear").fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
print(widemargin.__file__, model.predict([[0, 0], [5, 5]]))
"""


def test_an_install_with_nowhere_to_keep_compiled_code(tmp_path):
    # A file where the cache folder would go stops even the root user.
    package, blocked = tmp_path / "widemargin", tmp_path / "blocked"
    source = Path(widemargin.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(blocked))
    run = subprocess.run(
        [sys.executable, "-c", READ_ONLY],
        cwd=tmp_path,
        env={**os.environ, **homes},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert run.stdout == f"{package / '__init__.py'} [-1  1]\n", run.stderr


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "model",
    [SVC(), SVC(kernel="linear", probability=True), SVC(gamma=1e7), SVR(kernel="poly")],
    ids=repr,
)
def test_wide_sparse_rows_are_never_made_dense(model):
    n, width, random = 600, 500_000, np.random.default_rng(0)
    columns = (width * random.random(20 * n) ** 4).astype(int)
    X = sparse.csr_array((random.random(20 * n), (np.arange(20 * n) // 20, columns)), (n, width))
    y = np.arange(n) % 3
    clone(model).fit(X[:30], y[:30]).predict(X[:30])  # Compiling takes memory too.

    def work():
        model.fit(X, y).predict(X)
        assert certify(model, X, y).status == "optimal"

    assert peak_bytes(work) < 8 * n * width / 20
    assert sparse.issparse(model.support_vectors_)


@pytest.mark.parametrize("shape", ["narrow", "wide enough to cache"])
def test_the_kernel_matrix_is_never_held_beyond_cache_size(shape):
    model, X, y = example(SVC, 4000, shape, cache_size=10, n_jobs=1)
    clone(model).fit(X[:LARGE], y[:LARGE]).predict(X[:LARGE])
    whole_matrix = 8 * len(X) ** 2
    assert peak_bytes(lambda: model.fit(X, y).predict(X)) < whole_matrix / 3
