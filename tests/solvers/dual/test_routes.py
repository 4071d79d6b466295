"""Every route through the solver ends at an optimum that plain NumPy confirms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from support.audit import assert_optimal, assert_truthful, expected_outputs, outputs
from support.oracle import gram, model_gram
from support.shapes import (
    LARGE,
    SHAPES,
    by_rounds,
    each_machine,
    each_route,
    each_size,
    example,
    rows,
)

from widemargin import SVC, SVR, NuSVC, certify, explain
from widemargin.kernels import tile
from widemargin.kernels.gram import Gram
from widemargin.solvers.dual import driver

KERNELS = {
    "rbf": {},
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "coef0": 1.0},
    "sigmoid": {"kernel": "sigmoid", "gamma": 0.3, "coef0": -0.2},
}


def check_fit(model, X, y, queries, weights=None):
    model.fit(X, y, weights)
    K = model_gram(model, X, X)
    assert_optimal(model, K, y, weights)
    again = certify(model, X, y, weights)
    assert again.status == model.certificate_.status
    assert_truthful(again, model, K, y, weights)
    expected = expected_outputs(model, model_gram(model, queries, X), y)
    assert_allclose(outputs(model, queries), expected, atol=1e-9 * (1 + np.abs(expected).max()))


@each_machine
@pytest.mark.parametrize("shape", SHAPES)
@each_route
def test_each_shape_of_data(route, machine, shape):
    check_fit(*example(machine, LARGE, shape), rows(shape, 33, seed=1))


@each_machine
@each_size
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("shape", ["narrow", "text"])
def test_each_kernel_with_weights(machine, n, kernel, shape):
    weights = np.random.default_rng(2).choice([0, 0.3, 1, 1, 2.5], n)
    check_fit(*example(machine, n, shape, **KERNELS[kernel]), rows(shape, 33, seed=1), weights)


@each_machine
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("cache_size", [0.01, 2], ids=["no row fits", "some rows fit"])
@by_rounds
def test_a_cache_that_runs_out(machine, kernel, cache_size):
    shape = "wide enough to cache"
    model, X, y = example(machine, LARGE, shape, cache_size=cache_size, **KERNELS[kernel])
    check_fit(model, X, y, rows(shape, 33, seed=1))


@each_machine
@pytest.mark.parametrize("options", [{"shrinking": False}, {"tol": 1e-9}, {"tol": 0.1}], ids=str)
@each_route
def test_solver_options(route, machine, options):
    check_fit(*example(machine, LARGE, **options), rows("narrow", 33, seed=1))


@pytest.mark.parametrize("machine", [SVC, SVR])
@pytest.mark.parametrize(
    "options",
    [
        {"C": 1e4, "gamma": 0.01},
        {"C": 1e3, "gamma": 3.0},
        {"C": 1e3, "kernel": "linear"},
        {"C": 1e-6},
        {"gamma": 1e7},
        {"gamma": 0.0},
        {"kernel": "poly", "degree": 6, "gamma": 1.0, "coef0": 1.0},
        {"kernel": "poly", "degree": 0},
    ],
    ids=str,
)
@each_route
def test_problems_that_float32_or_pair_steps_cannot_solve(route, machine, options):
    check_fit(*example(machine, LARGE, **options), rows("narrow", 33, seed=1))


@pytest.mark.parametrize("machine", [SVC, NuSVC])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("shape", ["narrow", "wide enough to cache", "4% sparse"])
@by_rounds
def test_small_and_large_pairs_of_classes(machine, kernel, shape):
    model, X, y = example(machine, 1200, shape, 30, decision_function_shape="ovo", kernel=kernel)
    y = np.digitize(y, [1, 13, 15, 27])  # 40, 480, 80, 480 and 120 rows.
    model.class_weight = {0: 12, 2: 6, 4: 4.5}
    if machine is NuSVC:
        model.nu = 0.9
    check_fit(model, X, y, rows(shape, 70, seed=1))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_pairs_that_take_rounds_share_a_call(kernel, monkeypatch):
    batches, solve = [], driver.solve
    monkeypatch.setattr(driver, "solve", lambda *all: batches.append(all[0]) or solve(*all))
    model, X, y = example(SVC, 2700, classes=6, decision_function_shape="ovo", **KERNELS[kernel])
    weights = np.random.default_rng(2).choice([0, 1, 2.5], 2700, p=[0.05, 0.5, 0.45])
    check_fit(model, X, y, rows("narrow", 70, seed=1), weights)
    assert any(len(set(batch.n_rows)) > 1 and not batch.is_whole for batch in batches)


@pytest.mark.parametrize(
    ("machine", "n", "is_whole"),
    [(SVC, 800, True), (SVC, 801, False), (SVR, 400, True), (SVR, 401, False)],
)
def test_where_rounds_take_over(machine, n, is_whole, monkeypatch):
    taken, solve = [], driver.solve
    monkeypatch.setattr(driver, "solve", lambda *all: taken.append(all[0].is_whole) or solve(*all))
    check_fit(*example(machine, n), rows("narrow", 33, seed=1))
    assert taken == [is_whole]


@pytest.mark.parametrize("in_the_loop", [True, False])
def test_who_makes_a_linear_kernels_sums(in_the_loop, monkeypatch):
    calls, sums = [], driver._Requests.sums
    monkeypatch.setattr(driver._Requests, "sums", lambda *all: calls.append(1) or sums(*all))
    if not in_the_loop:
        monkeypatch.setattr(tile, "_LITTLE_WORK", 0)
    check_fit(*example(SVC, 1200, kernel="linear"), rows("narrow", 33, seed=1))
    assert bool(calls) != in_the_loop


def test_pairs_that_share_a_call_keep_their_starts_when_time_runs_out(monkeypatch):
    def late(*_):
        raise TimeoutError

    model, X, y = example(SVC, 2700, classes=6, warm_start=True)
    before = model.fit(X, y).dual_coef_
    monkeypatch.setattr(tile, "_LITTLE_WORK", 0)
    monkeypatch.setattr(Gram, "sums_in_time", late)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    assert {pair.status for pair in model.certificate_.pairs} == {"time_limit"}
    assert_allclose(model.dual_coef_, before, atol=1e-12)


def test_growing_working_sets_give_one_result_on_any_number_of_threads():
    model, X, y = example(SVC, 2400, classes=3, gamma=200, C=10, cache_size=60)
    alone, shared = (clone(model).set_params(n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    assert len(alone.support_) > 2000
    assert_array_equal(alone.dual_coef_, shared.dual_coef_)


def test_many_classes():
    model, X, y = example(SVC, 400, classes=26, decision_function_shape="ovo")
    check_fit(model, X, y, rows("narrow", 70, seed=1))
    whole, pairs = model.certificate_, model.certificate_.pairs
    assert len(pairs) == len(model.n_iter_) == 325
    assert whole.kkt_violation == max(pair.kkt_violation for pair in pairs)
    assert whole.primal == pytest.approx(sum(pair.primal for pair in pairs))
    assert whole.dual == pytest.approx(sum(pair.dual for pair in pairs))

    queries = rows("narrow", 7000, seed=1)  # More decision values than are made at one time.
    first, second = np.triu_indices(26, 1)
    winners = np.where(model.decision_function(queries) > 0, first, second)
    assert_array_equal(model.predict(queries), [np.bincount(row).argmax() for row in winners])


@pytest.mark.parametrize(("n", "size"), [(5000, 384), (13_000, 1024)])
def test_the_wider_working_sets_of_many_rows(n, size):
    model, X, y = example(SVC, n)
    assert explain.trace(model, X, y).steps[0].size == pytest.approx(size, abs=2)
    model.fit(X, y)
    sign, alpha = 2.0 * y - 1, np.zeros(n)
    alpha[model.support_] = np.abs(model.dual_coef_[0])
    sums = [
        model_gram(model, block, model.support_vectors_) @ model.dual_coef_[0]
        for block in np.array_split(X, 50)
    ]
    margins = sign * (np.concatenate(sums) + model.intercept_)
    assert margins[alpha < model.C].min() >= 1 - model.tol
    assert margins[alpha > 0].max() <= 1 + model.tol
    assert_allclose(sign * model.decision_function(X), margins, atol=1e-9)


@each_machine
@each_size
@pytest.mark.parametrize("form", ["callable", "precomputed"])
def test_kernels_that_the_user_supplies(machine, n, form):
    built_in, X, y = example(machine, n, classes=3)
    K, queries = gram(X, X, gamma=0.7), rows("narrow", 33, seed=1)
    across = gram(queries, X, gamma=0.7)
    model = clone(built_in).set_params(kernel=lambda A, B: gram(A, B, gamma=0.7))
    if form == "precomputed":
        X, queries, model.kernel = K, across, "precomputed"
    if hasattr(model, "decision_function_shape"):
        model.decision_function_shape = "ovo"
    assert_optimal(model.fit(X, y), K, y)
    assert_truthful(certify(model, X, y), model, K, y)
    assert_allclose(outputs(model, queries), expected_outputs(model, across, y), atol=1e-9)
