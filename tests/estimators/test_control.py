"""Steering a fit: limits, warm starts and the progress bar."""

import math
import re
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from support.audit import assert_optimal, assert_truthful, outputs
from support.oracle import model_gram
from support.samples import blobs, noisy_plane
from support.shapes import LARGE, SMALL, each_machine, each_size, example

from widemargin import SVC, SVR, NuSVC, certify
from widemargin.solvers.dual.formulations import Machine


@each_machine
@each_size
def test_max_iter_ends_a_fit_that_a_warm_start_can_finish(machine, n):
    model, X, y = example(machine, n, max_iter=9, warm_start=True)
    with pytest.warns(ConvergenceWarning, match=r"max_iter=9.*warm_start") as caught:
        model.fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    assert (model.certificate_.status, model.fit_status_) == ("iteration_limit", 1)
    assert model.n_iter_ == 9
    assert certify(model, X, y).status == "iteration_limit"
    K = model_gram(model, X, X)
    assert_truthful(model.certificate_, model, K, y)
    assert_optimal(model.set_params(max_iter=-1).fit(X, y), K, y)
    assert model.fit_status_ == 0


@each_machine
@each_size
@pytest.mark.parametrize(
    ("limit", "status"), [({"max_time": 1e-9}, "time_limit"), ({"max_iter": 0}, "iteration_limit")]
)
def test_a_fit_that_may_not_start_is_still_a_model(machine, n, limit, status):
    model, X, y = example(machine, n, classes=3, **limit)
    with pytest.warns(ConvergenceWarning, match=f"raise {next(iter(limit))}"):
        model.fit(X, y)
    assert model.certificate_.status == certify(model, X, y).status == status
    assert model.certificate_.kkt_violation > model.tol
    assert np.isfinite(outputs(model, X)).all()


def test_max_time_ends_a_fit_that_would_take_minutes():
    X, y = blobs(60_000, 10, sep=0)
    with pytest.warns(ConvergenceWarning, match=r"max_time=0\.2"):
        model = SVC(C=1e4, max_time=0.2).fit(X, y)
    assert model.certificate_.status == "time_limit"


def test_pairs_of_classes_that_there_is_no_time_for_are_not_even_posed(monkeypatch, tmp_path):
    (X, y), posed, pose = blobs(3000, k=1000), [], Machine.pose
    monkeypatch.setattr(Machine, "pose", lambda *args: posed.append(1) or pose(*args))
    monkeypatch.setattr("widemargin.solvers.dual.limits._GRACE_SECONDS", 0)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = SVC(max_time=1e-9, probability=True, checkpoint=tmp_path / "fit").fit(X, y)
    assert not posed
    assert {(pair.status, pair.gap) for pair in model.certificate_.pairs} == {
        ("time_limit", np.inf)
    }
    assert_allclose(model.predict_proba(X[:1]), 1 / 1000)
    assert (tmp_path / "fit").exists()


def test_a_slow_kernel_function_is_not_asked_for_all_rows_under_max_time():
    (X, y), asked = blobs(3000), []

    def slow(A, B):
        asked.append(len(A) * len(B))
        time.sleep(0.1)
        return A @ B.T

    with pytest.warns(ConvergenceWarning, match="max_time"):
        SVC(kernel=slow, max_time=0.2).fit(X, y)
    assert sum(asked) < 3000**2 / 4


def test_a_hard_tube_is_met_or_refused():
    X, y, _ = noisy_plane()
    model = SVR(C=math.inf, gamma=100).fit(X, y)
    assert model.certificate_.status == "optimal"
    assert np.abs(model.predict(X) - y).max() <= model.epsilon + model.tol
    with pytest.raises(ValueError, match="A hard margin"):
        SVR(C=math.inf, kernel="linear").fit(X, y)


def test_one_huge_sparse_row_does_not_hold_a_fit_up():
    X = sparse.random(2000, 300, density=0.05, format="csr", random_state=0)
    X.data[: X.indptr[1]] *= 1e8
    y = np.random.default_rng(0).normal(size=2000)
    assert certify(SVR(max_time=60).fit(X, y), X, y).status == "optimal"


def test_the_status_is_that_of_the_worst_pair():
    X, y = blobs(150, k=3)
    X[y == 2] += 30
    with pytest.warns(ConvergenceWarning):
        model = SVC(kernel="linear", max_iter=20).fit(X, y)
    statuses = [pair.status for pair in model.certificate_.pairs]
    assert statuses == ["iteration_limit", "optimal", "optimal"]
    assert model.certificate_.status == "iteration_limit"


@each_machine
@pytest.mark.parametrize("n", [250, LARGE], indirect=True)
def test_a_tol_below_rounding_stalls_at_the_optimum(machine, n):
    model, X, y = example(machine, n, tol=1e-18, gamma=3.0)
    with pytest.warns(ConvergenceWarning, match="Raise tol"):
        model.fit(X, y)
    assert model.certificate_.status == "stalled"
    assert model.certificate_.kkt_violation < 1e-9


@each_size
def test_a_nu_too_small_to_leave_a_margin_is_named(n):
    X, y = blobs(n, sep=0.3)
    with pytest.warns(ConvergenceWarning, match="nu=0.1 is too small"):
        model = NuSVC(kernel="linear", nu=0.1).fit(X, y)
    assert model.certificate_.status == certify(model, X, y).status == "stalled"
    assert model.certificate_.gap == math.inf


@each_machine
@each_size
def test_a_warm_start_from_the_optimum_takes_no_step(machine, n):
    model, X, y = example(machine, n, classes=3, warm_start=True)
    before = outputs(model.fit(X, y), X)
    assert_allclose(outputs(model.fit(X, y), X), before, atol=1e-9)
    assert np.sum(model.n_iter_) == 0
    assert np.sum(model.set_params(warm_start=False).fit(X, y).n_iter_) > 0


@pytest.mark.parametrize("machine", [SVC, SVR])
def test_a_warm_start_from_a_nearby_C_saves_steps(machine):
    model, X, y = example(machine, LARGE, warm_start=True)
    model.fit(X, y).set_params(C=1.02).fit(X, y)
    assert model.n_iter_ < clone(model).fit(X, y).n_iter_


@each_machine
@each_size
def test_a_warm_start_survives_any_change(machine, n):
    model, X, y = example(machine, n, classes=3, warm_start=True)
    weights, settable = np.arange(n) % 3 / 2, model.get_params()
    model.fit(X, y)
    for parameters, rows, targets, weight in [
        ({"C": 0.01, "nu": 0.8}, X, y, None),
        ({"C": 30, "nu": 0.4, "gamma": 2.0}, X, y, weights),
        ({"epsilon": 0.5}, X[: n // 2], y[: n // 2], None),
        ({"kernel": "poly", "C": 1, "nu": 0.7}, X, y[::-1], None),
        ({"kernel": "rbf"}, X[:, :2], y, None),
        ({"nu": 0.6}, X, np.minimum(y, 1), None),
    ]:
        model.set_params(**{name: value for name, value in parameters.items() if name in settable})
        if machine is NuSVC and "kernel" in parameters:  # Shuffled labels leave only a thin margin.
            model.nu = 0.98
        model.fit(rows, targets, weight)
        assert_optimal(model, model_gram(model, rows, rows), targets, weight)


def test_a_warm_start_moves_between_hard_and_soft_margins():
    X, y = blobs(sep=4)
    model = SVC(warm_start=True)
    for C in math.inf, 0.1, math.inf:
        cold = SVC(C=C).fit(X, y).decision_function(X)
        assert_allclose(model.set_params(C=C).fit(X, y).decision_function(X), cold, atol=5e-3)


@each_machine
@pytest.mark.parametrize(("n", "classes"), [(SMALL, 4), (LARGE, 2)], indirect=["n"])
def test_the_bar_shows_progress_and_changes_nothing(machine, n, classes, capfd):
    model, X, y = example(machine, n, classes=classes)
    quiet = model.fit(X, y).certificate_
    assert capfd.readouterr() == ("", "")
    assert model.set_params(verbose=True).fit(X, y).certificate_ == quiet
    printed, bar = capfd.readouterr()
    assert printed == ""
    last = bar.strip().split("\r")[-1]
    assert re.fullmatch(
        rf"{machine.__name__}: 100%.*\d\d:\d\d, violation .*, \d+ support vectors", last
    )
