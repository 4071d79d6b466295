"""Each test fails for a solver that takes one of the shortcuts that tutorials take."""

from itertools import permutations
from random import Random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from support.oracle import gram, model_gram, multipliers, optimal_dual, svc_violation

from widemargin import SVC
from widemargin.solvers.textbook.pairs import METHODS
from widemargin.solvers.textbook.state import State
from widemargin.solvers.textbook.step import take_step


def small_problem(seed, n=30):
    y = np.where(np.arange(n) % 3, 1.0, -1.0)
    return np.random.default_rng(seed).normal(size=(n, 2)) + 0.7 * y[:, None], y


def start(X, y, C=1.0, **kernel):
    return State(gram(X, X, **kernel), y, np.full(len(y), C), np.zeros(len(y)), 1e-3)


def assert_optimal(model, X, y):
    best, _ = optimal_dual(model, model_gram(model, X, X), y, np.ones(len(y)))
    assert model.certificate_.status == "optimal"
    assert svc_violation(model, X, y) <= model.tol
    assert model.certificate_.dual == pytest.approx(best, rel=1e-5)


def test_a_useless_first_partner_does_not_end_the_run(solver):
    for seed in range(20):
        X, y = small_problem(seed)
        assert_optimal(SVC(gamma=0.5, solver=solver).fit(X, y), X, y)


def test_the_cache_holds_the_error_of_every_row(textbook):
    X, y = small_problem(0)
    state = start(X, y)
    for _ in METHODS[textbook](state, Random(0)):
        assert_allclose(state.errors, state.K @ (state.alpha * y) + state.b - y, atol=1e-10)
        if state.violation() <= state.tol:
            break
    assert 0 < np.count_nonzero(state.alpha) < len(y)


def test_b_meets_the_kkt_conditions_even_with_no_free_multiplier(solver):
    without_free = 0
    for seed in range(100):
        X, y = small_problem(seed, n=9)
        model = SVC(kernel="linear", C=[0.01, 0.1][seed % 2], solver=solver).fit(X, y)
        alpha, y_f = y * multipliers(model, len(y)), y * model.decision_function(X)
        assert (y_f[alpha < model.C] >= 1 - model.tol).all()
        assert (y_f[alpha > 0] <= 1 + model.tol).all()
        without_free += np.isin(alpha, [0, model.C]).all()
    assert without_free >= 30


@pytest.mark.parametrize(("scale", "C"), [(1, 1e-6), (1000, 1e-6)])
def test_no_step_is_too_small(solver, scale, C):
    X, y = small_problem(0)
    model = SVC(kernel="linear", C=C, gamma=1.0, tol=1e-8, solver=solver).fit(scale * X, y)
    assert_optimal(model, scale * X, y)


def test_large_features_only_shrink_the_multipliers(solver):
    X, y = 1000 * np.array([[3, 3], [4, 3], [1, 1]]), [1, 1, -1]
    model = SVC(kernel="linear", solver=solver).fit(X, y)
    assert_allclose(multipliers(model, 3), [0.25e-6, 0, -0.25e-6], rtol=1e-6)


def test_a_refused_step_changes_nothing():
    X, y = small_problem(1, n=12)
    # The last rows repeat the first, so that some pairs have η = 0.
    state, refused = start(np.vstack([X, X[:3]]), np.append(y, y[:3])), 0
    for i, j in np.random.default_rng(0).integers(15, size=(2000, 2)).tolist():
        before = np.concatenate([state.alpha, state.errors, [state.b]])
        if take_step(state, i, j, "") is None:
            refused += 1
            assert_array_equal(np.concatenate([state.alpha, state.errors, [state.b]]), before)
        assert abs(state.alpha @ state.y) < 1e-11
    assert 100 < refused < 1900


def test_the_multipliers_stay_balanced_over_a_long_run(solver):
    X, y = small_problem(2, n=60)
    model = SVC(C=100, gamma=0.5, tol=1e-8, solver=solver).fit(X, y)
    assert abs(model.dual_coef_.sum()) < 1e-12 * np.abs(model.dual_coef_).sum()


def test_a_pair_without_curvature_moves(solver):
    model = SVC(kernel="linear", solver=solver).fit([[0], [0]], [1, -1])
    assert_array_equal(multipliers(model, 2), [1, -1])
    assert 2 - 1e-14 < model.certificate_.dual <= 2  # A lower bound allows for rounding.


def test_a_pair_with_negative_curvature_moves(solver):
    K = np.array([[0.0, 1.0], [1.0, 0.0]])  # η = −2, so W = 2α + α² is highest at α = C.
    model = SVC(kernel="precomputed", solver=solver).fit(K, [1, -1])
    assert_array_equal(multipliers(model, 2), [1, -1])
    assert 3 - 1e-14 < model.certificate_.dual <= 3  # A lower bound allows for rounding.


@pytest.mark.parametrize("order", list(map(list, permutations(range(3)))), ids=str)
def test_rounding_leaves_no_multiplier_just_off_its_bound(solver, order):
    X, y = np.array([[2, 2], [-1, -2], [2, 1]])[order], np.array([1, -1, -1])[order]
    model = SVC(kernel="linear", solver=solver).fit(X, y)
    assert_array_equal(multipliers(model, 3), np.array([1, 0, -1])[order])
    assert -2 <= model.intercept_[0] <= -1


def test_a_step_to_a_bound_lands_on_it_exactly():
    # 0.1 + 0.2 is not 0.3 in floating point, so αᵢ would end at −3e−17 or +3e−17.
    y, alpha = np.array([1.0, 1.0, -1.0]), np.array([0.1, 0.2, 0.1 + 0.2])
    state = State(gram(X := [[9.0], [1.0], [0.0]], X, "linear"), y, np.ones(3), alpha, 1e-3)
    state.errors[0] = 100.0
    assert take_step(state, 0, 1, "").alpha_i == 0


def test_a_warm_start_at_a_smaller_c_is_scaled_and_not_clipped(solver):
    X, y = small_problem(3)
    model = SVC(C=10, gamma=0.5, solver=solver, warm_start=True).fit(X, y)
    earlier = multipliers(model, len(y))
    assert abs(np.clip(earlier, -1, 1).sum()) > 0.1  # Clipping would break Σαy = 0.
    with pytest.warns(ConvergenceWarning):
        model.set_params(C=1, max_iter=0).fit(X, y)
    assert_allclose(multipliers(model, len(y)), earlier / 10, atol=1e-12)
    assert_optimal(model.set_params(max_iter=-1).fit(X, y), X, y)
