"""Fits on a real cluster of worker processes."""

import os
import signal
import threading
import time

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from support.oracle import svc_violation
from support.outside import posix_only
from support.samples import blobs

import widemargin as wm
from widemargin.cluster import workers as backend
from widemargin.cluster.shards import Shards

ESTIMATORS = [
    wm.SVC(C=3),
    wm.NuSVC(nu=0.6, tol=1e-6),  # Its objective is divided by ρ², which is as exact as tol.
    wm.SVR(C=2),
    wm.NuSVR(nu=0.4),
    wm.OneClassSVM(nu=0.2),
    wm.SVC(kernel="linear"),
    wm.SVC(kernel="poly", degree=2, coef0=1),
]


class AtRound:
    """Does something in the middle of a fit."""

    def __init__(self, rounds, action):
        self.rounds, self.action, self.seen = rounds, action, 0

    def round_taken(self, number, task, state):
        self.seen += 1
        if self.seen in self.rounds:
            self.action()

    def task_solved(self, number, task, solution):
        pass


def shards_on_workers(client):
    return sum(client.run(lambda: len(backend._residents)).values())


def becomes_empty(client):
    deadline = time.monotonic() + 30
    while shards_on_workers(client) or any(client.has_what().values()):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def assert_same_optimum(model, local, X, y, weights=None):
    assert model.certificate_.status == "optimal"
    recomputed = wm.certify(model, X, y, weights)
    assert recomputed.status == "optimal"
    assert model.certificate_.dual == pytest.approx(recomputed.dual, rel=1e-9)
    assert model.certificate_.gap == pytest.approx(recomputed.gap, rel=1e-4, abs=1e-7)
    assert model.certificate_.dual == pytest.approx(local.certificate_.dual, rel=1e-5)


@pytest.mark.parametrize("n", [90, 5000])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_every_formulation_reaches_the_local_objective(client, estimator, n):
    X, y = blobs(n, 5, sep=0.6)
    weights = np.arange(n) % 3
    model = clone(estimator).fit(da.from_array(X, (n // 5, 3)), da.from_array(y), weights)
    local = clone(estimator).fit(X, y, weights)
    assert_same_optimum(model, local, X, y, weights)
    assert_array_equal(model.support_vectors_, X[model.support_])
    assert becomes_empty(client)


def test_classes_sorted_into_separate_workers_and_an_empty_chunk(client):
    X, y = blobs(4500, 4, k=3)
    X, y = X[np.argsort(y)], np.sort(y)
    model = wm.SVC().fit(da.from_array(X, ((1500, 0, 1500, 1500), (4,))), y)
    assert_same_optimum(model, wm.SVC().fit(X, y), X, y)


def test_sparse_chunks_stay_sparse(client):
    X = sparse.random(1500, 400, density=0.02, format="csr", random_state=0)
    y = np.arange(1500) % 2
    model = wm.SVC().fit(backend.distribute(X), y)
    assert sparse.issparse(model.support_vectors_)
    assert_same_optimum(model, wm.SVC().fit(X, y), X, y)


def test_a_data_frame_keeps_its_names_and_gives_local_probabilities(client):
    X, y = blobs(700, 3, k=3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(label=np.array(list("xyz"))[y])
    spread, names = dd.from_pandas(frame, npartitions=3), ["a", "b", "c"]
    model = wm.SVC(probability=True, tol=1e-6).fit(spread[names], spread["label"])
    local = clone(model).fit(frame[names], frame["label"])
    assert list(model.feature_names_in_) == names
    found = model.predict_proba(spread[names]).compute()
    assert_allclose(found, local.predict_proba(frame[names]), atol=1e-4)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(spread[["b", "a", "c"]])


def test_no_message_carries_more_than_a_small_part_of_the_rows(client, monkeypatch):
    X, y = blobs(60_000, 20, sep=2)
    call, total = Shards.call, []

    def counted(shards, method, arguments):
        replies = call(shards, method, arguments)
        if method in ("rows", "take_round"):
            total.extend(len(r if method == "rows" else r[1]) for r in replies.values())
        return replies

    monkeypatch.setattr(Shards, "call", counted)
    wm.SVC().fit(da.from_array(X, (10_000, 20)), y)
    assert 0 < sum(total) < len(X) / 2


def test_prediction_is_lazy_and_needs_no_client():
    X, y = blobs(200, 3, k=3)
    labels, computed = np.array(["a", "bb", "c"])[y], []
    model = wm.SVC(probability=True).fit(X, labels)
    lazy = da.from_array(X, (70, 2)).map_blocks(lambda b: computed.append(1) or b, meta=X[:0])
    methods = "predict", "decision_function", "predict_proba"
    results = [getattr(model, method)(lazy) for method in methods]
    assert not computed
    for method, result in zip(methods, results, strict=True):
        expected = getattr(model, method)(X)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        check = assert_array_equal if method == "predict" else assert_allclose
        check(result.compute(scheduler="sync"), expected)


@pytest.mark.parametrize("estimator", [wm.SVC(C=10, gamma=0.5), wm.NuSVR(gamma=0.5)], ids=repr)
@posix_only
def test_a_killed_worker_costs_only_time(client, estimator):
    X, y = blobs(6000, 5, sep=0.6)
    killed = []

    def kill():
        killed.append(min(client.run(os.getpid).values()))
        os.kill(killed[-1], signal.SIGKILL)

    model = clone(estimator)._fit(da.from_array(X, (1000, 5)), y, None, [AtRound({2}, kill)])
    assert len(killed) == 1
    assert_same_optimum(model, clone(estimator).fit(X, y), X, y)
    if isinstance(model, wm.SVC):
        assert svc_violation(model, X, y) <= model.tol


@pytest.mark.parametrize("victim", ["describe", "prepare", "precision", "rows", "sums"])
def test_shards_may_vanish_before_any_call(client, monkeypatch, victim):
    X, y = blobs(1500, 4)
    call, pending = Shards.call, [victim]

    def sabotaged(shards, method, arguments):
        if method in pending:
            pending.clear()
            client.run(lambda: backend._residents.clear(), workers=[min(client.nthreads())])
        return call(shards, method, arguments)

    monkeypatch.setattr(Shards, "call", sabotaged)
    model = wm.SVC().fit(da.from_array(X, (300, 4)), y)
    assert not pending
    assert_same_optimum(model, wm.SVC().fit(X, y), X, y)


def test_ctrl_c_frees_the_workers(client):
    X, y = blobs(6000, 5, sep=0.6)
    held, model = [], wm.SVC()

    def interrupt():
        held.append(shards_on_workers(client))
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt) as traceback_holds_the_frames:
        model._fit(da.from_array(X, (1000, 5)), y, None, [AtRound({2}, interrupt)])
    assert held == [2]
    assert becomes_empty(client)
    assert traceback_holds_the_frames
    assert not hasattr(model, "classes_")


def test_without_a_client_an_array_is_fitted_here_but_a_distributed_search_is_refused():
    X, y = blobs()
    assert np.array_equal(
        wm.SVC().fit(da.from_array(X), y).dual_coef_, wm.SVC().fit(X, y).dual_coef_
    )
    with pytest.raises(ValueError, match="needs a Dask client"):
        wm.SVCCV(distributed=True).fit(X, y)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X: X[:, 0], "rows and a known number of columns"),
        (lambda X: X.map_blocks(lambda block: block[1:]), "inconsistent numbers"),
        (lambda X: X * np.nan, "NaN"),
        (lambda X: X.map_blocks(lambda b: np.full(b.shape, "word"), dtype=object), "of numbers"),
        (lambda X: X[:100], "inconsistent numbers"),
    ],
)
def test_unusable_chunks_get_a_clear_error(client, spoil, message):
    X, y = blobs()
    with pytest.raises(ValueError, match=message):
        wm.SVC().fit(spoil(da.from_array(X, (40, 3))), y)


def test_a_cluster_that_empties_while_the_rows_load_ends_the_fit(monkeypatch):
    monkeypatch.setattr(backend, "_PATIENCE_SECONDS", 1)
    options = {"n_workers": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        rows = da.ones((40, 2), chunks=(1, 2))
        rows = rows.map_blocks(lambda block: time.sleep(0.5) or block, meta=np.empty((0, 0)))
        threading.Timer(0.3, cluster.scale, [0]).start()
        with pytest.raises(RuntimeError, match="no worker"):
            wm.SVC().fit(rows, np.arange(40) % 2)


def test_a_search_spreads_its_cells(client):
    X, y = blobs(300, 3, k=3)

    def scorer(model, X, y):
        return model.score(X, y) + 10 * (os.getpid() != here)

    here, options = os.getpid(), {"Cs": [1], "gammas": [0.001, 0.1, 100], "tol": 1e-6}
    local = wm.SVCCV(scoring=scorer, **options).fit(X, y)
    for search, rows in [
        (wm.SVCCV(scoring=scorer, distributed=True, **options), X),
        (wm.SVCCV(scoring=scorer, **options), da.from_array(X)),
    ]:
        scores = search.fit(rows, y).cv_results_["mean_test_score"]
        assert_allclose(scores - 10, local.cv_results_["mean_test_score"])
    assert becomes_empty(client)
