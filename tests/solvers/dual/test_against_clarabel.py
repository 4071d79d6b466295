"""The five formulations reach the optimum that an independent QP solver finds."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import is_regressor
from sklearn.exceptions import ConvergenceWarning
from support.audit import audits
from support.oracle import model_gram, multipliers, optimal_dual
from support.shapes import by_rounds, each_machine, example

from widemargin import SVC, SVR, NuSVC


@st.composite
def problems(draw, machine, decades):
    """Scales and C span 10^±decades. Rows repeat, some of them with other targets."""
    random = np.random.default_rng(draw(st.integers(0, 2**16)))

    def magnitude():
        return 10.0 ** draw(st.integers(-decades, decades))

    n, width, scale = draw(st.integers(4, 40)), draw(st.integers(1, 4)), magnitude()
    labels = np.arange(n) % 2
    X = random.normal(size=(n, width)) + draw(st.sampled_from([0, 1, 4])) * labels[:, None]
    if draw(st.booleans()):
        X = X.round()  # Ties, and rows in line.
    copies = draw(st.integers(0, n // 2))
    X[:copies] = X[random.integers(n, size=copies)]
    weights = random.choice([0.1, 1, 1, 7], n) if draw(st.booleans()) else np.ones(n)

    kernel = draw(st.sampled_from(["rbf", "linear", "poly"]))
    gamma = draw(st.sampled_from([0.01, 0.3, 1])) / scale**2
    model = machine(kernel=kernel, gamma=gamma, degree=2, coef0=1.0, tol=1e-6)
    y = (X[:, 0] + random.normal(size=n)) * magnitude() if is_regressor(model) else labels
    if hasattr(model, "C"):
        model.C = magnitude()
    if hasattr(model, "epsilon"):
        model.epsilon = draw(st.sampled_from([0, 0.1, 5])) * y.std()
    if hasattr(model, "nu"):
        most = 2 * np.bincount(labels, weights).min() / weights.sum() if machine is NuSVC else 1
        model.nu = draw(st.sampled_from([0.02, 0.3, 0.8, 1])) * min(most, 1)
    return model, X * scale, y, weights


def fit_quietly(model, X, y, weights):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(X, y, weights)
    assert bool(caught) == (model.certificate_.status != "optimal")


def compare(model, X, y, weights):
    """Assert that the certificate brackets Clarabel's optimum. Returns the gap, relatively."""
    K, certificate = model_gram(model, X, X), model.certificate_
    a = np.abs(multipliers(model, len(y)))
    optimum, doubt = optimal_dual(model, K, y, weights)
    # A ν-classifier's multipliers are divided by its margin, and so its objectives by the square.
    factor = (a.sum() / (model.nu * weights.sum())) ** 2 if isinstance(model, NuSVC) else 1.0
    optimum, doubt = optimum * factor, doubt * factor
    rounding = 1e-13 * a.sum() ** 2 * np.abs(K).max()
    slack = 10 * doubt + 1e-8 * abs(optimum) + rounding
    assert certificate.dual - slack <= optimum <= certificate.primal + slack
    return max(certificate.gap - slack, 0) / (abs(optimum) + 1e-300)


def assert_no_margin(model, X, y, weights):
    """ν is so small that the optimum is w = 0."""
    assert isinstance(model, NuSVC)
    K = model_gram(model, X, X)
    optimum, doubt = optimal_dual(model, K, y, weights)
    assert abs(optimum) <= 10 * doubt + 1e-9 * np.abs(K).max()


@each_machine
@given(data=st.data())
def test_the_optimum_is_clarabels(machine, data):
    model, X, y, weights = data.draw(problems(machine, decades=1))
    fit_quietly(model, X, y, weights)
    if model.certificate_.status == "stalled":
        assert_no_margin(model, X, y, weights)
    else:
        assert compare(model, X, y, weights) < 1e-4


@each_machine
@given(data=st.data())
def test_the_certificate_holds_at_extreme_scales(machine, data):
    model, X, y, weights = data.draw(problems(machine, decades=6))
    fit_quietly(model, X, y, weights)
    compare(model, X, y, weights)
    K = model_gram(model, X, X)
    rounding = 1e-15 * (np.abs(K) @ np.abs(multipliers(model, len(y)))).max()
    if model.certificate_.status == "optimal":
        assert audits(model, K, y, weights)[0].violation <= model.tol + rounding
    elif max(rounding, 1e-15 * np.abs(y).max()) < model.tol / 1000:  # float64 can see tol.
        assert_no_margin(model, X, y, weights)


@each_machine
@by_rounds
def test_rounds_of_a_large_problem_reach_clarabels_optimum(machine):
    model, X, y = example(machine, 260 if is_regressor(machine()) else 520, tol=1e-6)
    X = X[np.arange(len(y)) % 200]  # Every row has a copy, whose target differs.
    weights = 1.0 + np.arange(len(y)) % 3
    if machine is NuSVC:
        model.nu = 0.8
    assert compare(model.fit(X, y, weights), X, y, weights) < 1e-5


@pytest.mark.parametrize("C", [1e-8, 1e8])
@pytest.mark.parametrize("machine", [SVC, SVR])
def test_extreme_C_ends_optimal(machine, C):
    model, X, y = example(machine, 60, C=C)
    assert compare(model.fit(X, y), X, y, np.ones(60)) < 1e-3
