"""Platt scaling on held-out values, and the coupling of pairs."""

import warnings
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from support.audit import assert_optimal
from support.oracle import gram, model_gram
from support.samples import blobs
from support.shapes import each_size, example

from widemargin import SVC, NuSVC

pytestmark = pytest.mark.filterwarnings("error", "ignore:Held-out rows show no skill")
each_classifier = pytest.mark.parametrize("machine", [SVC, NuSVC])


@pytest.mark.parametrize(
    "model", [SVC(kernel="linear"), SVC(gamma=0.05), NuSVC(nu=0.6, gamma=0.05)]
)
@pytest.mark.parametrize("k", [2, 3])
def test_probabilities_are_near_the_true_posterior(model, k):
    X, y = blobs(1500, 2, k)
    truth = softmax(-((X[:, None] - np.arange(k)[:, None]) ** 2).sum(axis=2) / 2, axis=1)
    model = clone(model).set_params(probability=True).fit(X, y)
    probabilities = model.predict_proba(X)
    assert np.abs(probabilities - truth).mean() < 0.03
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(np.exp(model.predict_log_proba(X)), probabilities)


@each_size
@pytest.mark.parametrize("form", ["rbf", "precomputed", "callable"])
def test_a_model_that_memorises_noise_does_not_claim_to_know(n, form):
    """One sample may show skill by chance, so it takes the mean of several."""
    kernel, own = (lambda A, B: gram(A, B, gamma=3)) if form == "callable" else form, []
    for seed in range(1 + 700 // n):
        X, y = np.random.default_rng(seed).normal(size=(n, 5)), np.arange(n) % 2
        X = gram(X, X, gamma=3) if form == "precomputed" else X
        model = SVC(kernel=kernel, gamma=3, C=100, probability=True).fit(X, y)
        assert model.score(X, y) == 1
        own.append(model.predict_proba(X)[np.arange(n), y])
    assert np.mean(own) < 0.8  # Calibrating on the training values would give over 0.97.


@each_classifier
@each_size
def test_asking_for_probabilities_leaves_the_model_alone(machine, n):
    model, X, y = example(machine, n, classes=3)
    plain = clone(model).fit(X, y)
    model.set_params(probability=True).fit(X, y)
    assert_array_equal(model.dual_coef_, plain.dual_coef_)
    assert_array_equal(model.predict(X), plain.predict(X))
    assert_optimal(model, model_gram(model, X, X), y)


def test_the_probabilities_follow_from_the_public_sigmoids():
    model, X, y = example(SVC, 200, classes=4, probability=True, decision_function_shape="ovo")
    model.fit(X, y)
    wins = expit(-(model.decision_function(X[:20]) * model.probA_ + model.probB_))
    for r, p in zip(wins, model.predict_proba(X[:20]), strict=True):
        # Wu, Lin and Weng: least squares on r[j, i]·p[i] − r[i, j]·p[j], with Σp = 1.
        A = np.zeros((6, 4))
        for row, (i, j) in enumerate(combinations(range(4), 2)):
            A[row, [i, j]] = 1 - r[row], -r[row]
        best = np.linalg.solve(A.T @ A, np.ones(4))
        assert_allclose(p, best / best.sum(), atol=1e-6)


@each_classifier
def test_weights_count_as_copies_in_the_folds(machine):
    model, X, y = example(machine, 150, classes=3, probability=True, tol=1e-8)
    counts = np.random.default_rng(0).integers(3, size=150)
    copies = np.random.default_rng(1).permutation(np.repeat(np.arange(150), counts))
    repeated = clone(model).fit(X[copies], y[copies]).predict_proba(X)
    assert_allclose(model.fit(X, y, counts).predict_proba(X), repeated, atol=1e-6)


def test_the_seed_picks_the_folds():
    model, X, y = example(SVC, 100, probability=True)
    slopes = [model.set_params(random_state=seed).fit(X, y).probA_ for seed in (None, 0, 1, 1)]
    assert slopes[0] == slopes[1] != slopes[2] == slopes[3]


@pytest.mark.parametrize("sizes", [(1, 1), (1, 30), (2, 2, 40), (40, 40)])
@pytest.mark.parametrize("C", [1, float("inf")])
def test_tiny_and_separable_classes_give_finite_probabilities(sizes, C):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = blobs(len(y), sep=0)[0] + 20 * y[:, None]
    model = SVC(kernel="linear", C=C, probability=True).fit(X, y)
    logarithms = model.predict_log_proba(np.vstack([X, 1e6 * X]))
    assert np.isfinite(logarithms).all()
    assert_allclose(np.exp(logarithms).sum(axis=1), 1)


@each_classifier
def test_probabilities_must_be_asked_for_before_the_fit(machine):
    X, y = blobs()
    model = machine().fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(X)
    with pytest.raises(ValueError, match="needs probability=True"):
        machine(predict_by_probability=True).fit(X, y)


def test_a_limit_that_cuts_only_the_inner_folds_short_is_reported():
    X, y = blobs(700)
    model = SVC(probability=True, C=100, warm_start=True).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="its probabilities are not"):
        model.set_params(max_iter=0).fit(X, y)
    assert model.certificate_.status == "iteration_limit"
    assert model.certificate_.kkt_violation <= model.tol


@pytest.mark.parametrize("unit", [1 / 500, 1e-100, 1e6])
def test_the_unit_of_the_weights_does_not_move_the_probabilities(unit):
    X, y = blobs(500, sep=5)
    plain = SVC(probability=True).fit(X, y).predict_proba(X)
    assert plain[np.arange(500), y].mean() > 0.95
    weighted = SVC(C=1 / unit, probability=True).fit(X, y, np.full(500, unit))
    assert_allclose(weighted.predict_proba(X), plain, atol=1e-3)


@each_classifier
def test_probabilities_never_fall_as_the_decision_value_rises(machine):
    y, flat = np.arange(60) % 2, 0
    for seed in range(20):
        X = np.random.default_rng(seed).normal(size=(60, 200))
        X[y == 1, :5] += 0.4
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = machine(probability=True).fit(X, y)
        rising = model.predict_proba(X)[model.decision_function(X).argsort(), 1]
        assert (np.diff(rising) >= 0).all()
        assert ["show no skill" in str(w.message) for w in caught] == [True] * int(
            np.ptp(rising) == 0
        )
        if caught:
            assert_allclose(rising, 0.5)
            flat += 1
    assert 0 < flat < 20
