"""The compiled values against the enumeration of all subsets, with kernels of the test's own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import beta

from widemargin.explain.predictions.shapley import EXPLAINABLE, Background, Expansion
from widemargin.kernels.kernel import Kernel
from widemargin.models.shapley.quadrature import rules_for_factors


def gram(kernel, A, B):
    x, s, gamma = A[:, None], B[None], kernel.gamma
    if kernel.name in ("linear", "poly"):
        return (
            A @ B.T
            if kernel.name == "linear"
            else (gamma * A @ B.T + kernel.coef0) ** kernel.degree
        )
    terms = abs(x - s) if kernel.name == "laplacian" else (x - s) ** 2
    if kernel.name == "chi2":
        terms = terms / np.where(x + s > 0, x + s, 1)
    return np.exp(-gamma * terms.sum(axis=2))


def computed(kernel, vectors, weights, X, background, players=None, threads=2):
    players = np.arange(X.shape[1]) if players is None else players
    functions = Expansion(kernel, vectors, sparse.csr_array(weights), np.zeros(len(weights)))
    values, done = np.zeros((X.shape[0], players.max() + 1, len(weights))), []
    functions.add_shapley_values(
        X, Background.of(background), players, values, threads, done.append
    )
    assert sum(done) == pytest.approx(X.shape[0])
    return values


@pytest.mark.parametrize("name", EXPLAINABLE)
@given(data=st.data(), seed=st.integers(0, 1000))
def test_values_equal_the_enumeration(name, data, seed, enumerated):
    random, draw = np.random.default_rng(seed), data.draw
    width, density = draw(st.integers(1, 12)), draw(st.sampled_from([0.0, 0.3, 1.0]))
    players = np.unique(random.integers(0, draw(st.integers(1, 6)), width), return_inverse=True)[1]
    counts = draw(st.sampled_from([1, 33, 70])), 2, draw(st.sampled_from([1, 17]))
    parts = [
        random.integers(-3, 4, (n, width)) / 2 * (random.random((n, width)) < density + 0.2)
        for n in counts
    ]
    vectors, X, background = parts = [abs(part) for part in parts] if name == "chi2" else parts
    gamma = 0.2 if name == "poly" else draw(st.sampled_from([1e-4, 0.1, 3.0, 500.0]))
    kernel = Kernel(name, gamma, draw(st.integers(0, 5)), draw(st.sampled_from([-1.0, 0.0, 0.7])))
    weights = random.normal(size=(3, len(vectors))) * (random.random((3, len(vectors))) < 0.7)
    wanted = enumerated(lambda A: gram(kernel, A, vectors) @ weights.T, X, background, players)
    forms = [draw(st.sampled_from([np.array, sparse.csr_array]))(part) for part in parts]
    found = computed(kernel, forms[0], weights, *forms[1:], players)
    assert_allclose(found, wanted, rtol=1e-12, atol=1e-11)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", EXPLAINABLE)
def test_ten_players(name, form, enumerated):
    random = np.random.default_rng(0)
    vectors, X, background = (random.random((n, 10)) for n in (40, 2, 3))
    kernel, weights = Kernel(name, 0.8, 4, 0.5), random.normal(size=(1, 40))
    wanted = enumerated(lambda A: gram(kernel, A, vectors) @ weights.T, X, background)
    found = computed(kernel, form(vectors), weights, form(X), form(background))
    assert_allclose(found, wanted, rtol=0, atol=1e-11)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", sorted(set(EXPLAINABLE) - {"linear", "poly"}))
def test_factors_that_underflow(name, form, enumerated):
    """Both rows have a kernel value of 0, yet a mixture of them is next to the support vector."""
    vectors = np.array([[1.0, 2, 0, 1, 3, 0.5], [1e12, 2, 1e12, 1, 3, 0]])
    X, background = np.array([[1.2, 1e12, 0, 1.5, 3, 0]]), np.array([[1e12, 2.1, 0, 0, 9e3, 0]])
    kernel, weights = Kernel(name, 1.0), np.array([[1.0, -2.0]])
    assert not gram(kernel, np.vstack([X, background]), vectors).any()
    wanted = enumerated(lambda A: gram(kernel, A, vectors) @ weights.T, X, background)
    assert abs(wanted).max() > 0.01
    found = computed(kernel, form(vectors), weights, form(X), form(background))
    assert_allclose(found, wanted, rtol=0, atol=1e-14)


def test_a_high_degree_loses_no_digits(enumerated):
    random = np.random.default_rng(0)
    vectors, X, background = (random.normal(size=(n, 7)) for n in (5, 2, 2))
    kernel, weights = Kernel("poly", 0.05, 20, 1.0), np.ones((1, 5))
    wanted = enumerated(lambda A: gram(kernel, A, vectors) @ weights.T, X, background)
    assert_allclose(computed(kernel, vectors, weights, X, background), wanted, rtol=1e-10)


@pytest.mark.parametrize("gamma", [1e-3, 0.1, 1e3])
def test_many_equal_players_share_equally(gamma):
    ones = np.ones((1, 3000))
    values = computed(Kernel("rbf", gamma), ones, np.ones((1, 1)), ones, 0 * ones)
    assert_allclose(values, (1 - np.exp(-3000 * gamma)) / 3000, rtol=1e-9)


@pytest.mark.parametrize("count", [1, 2, 7, 40, 500])
def test_the_last_rule_integrates_the_steepest_products(count):
    rules = rules_for_factors(count)
    t, weights = rules.nodes[rules.starts[-2] :], rules.weights[rules.starts[-2] :]
    for k in range(count):
        integral = weights @ (t**k * (1 - t) ** (count - 1 - k))
        assert integral == pytest.approx(beta(k + 1, count - k), abs=1e-14)


def test_the_number_of_threads_changes_no_bit():
    random = np.random.default_rng(0)
    vectors, X, background = (random.normal(size=(n, 40)) for n in (900, 40, 40))
    arguments = Kernel("rbf", 0.02), vectors, random.normal(size=(1, 900)), X, background
    assert_array_equal(computed(*arguments, threads=1), computed(*arguments, threads=3))
