"""Hard margins, answers in rational numbers, and published accuracies."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.preprocessing import MinMaxScaler
from solvers.textbook.test_exact_problems import PROBLEMS
from support.oracle import multipliers
from support.outside import data_set
from support.samples import blobs
from support.shapes import each_size

from widemargin import SVC, SVR, certify


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", PROBLEMS)
def test_the_defaults_give_the_exact_answer(name, form):
    problem = PROBLEMS[name]
    X, y = form(np.array(problem.X, float)), np.array(problem.y)
    model = SVC(C=problem.C, **problem.kernel).fit(X, y)
    assert_allclose(y * multipliers(model, len(y)), problem.alpha, rtol=1e-10)
    assert problem.b[0] - 1e-10 <= model.intercept_[0] <= problem.b[1] + 1e-10
    for certificate in model.certificate_, certify(model, X, y):
        assert certificate.status == "optimal"
        assert_allclose([certificate.dual, certificate.primal], problem.dual, rtol=1e-10)


@pytest.mark.parametrize("name", PROBLEMS)
def test_many_copies_of_an_exact_problem_share_its_answer(name):
    problem, copies = PROBLEMS[name], 300
    X, y = np.tile(np.array(problem.X, float), (copies, 1)), np.tile(problem.y, copies)
    model = SVC(C=problem.C / copies, tol=1e-9, **problem.kernel).fit(X, y)
    assert model.certificate_.dual == pytest.approx(problem.dual, rel=1e-8)
    assert_allclose(model.decision_function(X) - model.intercept_, problem.sums(*X.T), atol=1e-7)


@pytest.mark.parametrize(
    ("scaled", "C", "gamma", "percent"),
    [(False, 1, 0.25, 66.925), (True, 1, 0.25, 96.15), (True, 2, 2, 96.875)],
)
def test_the_practical_guides_accuracies(scaled, C, gamma, percent):
    (X, y), (tests, answers) = data_set("svmguide1"), data_set("svmguide1.t")
    if scaled:
        scaler = MinMaxScaler((-1, 1))
        X, tests = scaler.fit_transform(X.toarray()), scaler.transform(tests.toarray())
    right = (SVC(C=C, gamma=gamma).fit(X, y).predict(tests) == answers).sum()
    assert abs(right - round(percent / 100 * len(answers))) <= 1


@each_size
@pytest.mark.parametrize(("kernel", "sep"), [("linear", 5), ("poly", 5), ("rbf", 2.5)])
@pytest.mark.parametrize("k", [2, 3])
def test_a_hard_margin_is_the_limit_of_soft_ones(n, kernel, sep, k):
    X, y = blobs(n, k=k, sep=sep)
    options = {"kernel": kernel, "gamma": 0.5, "coef0": 1, "tol": 1e-6}
    hard = SVC(C=math.inf, decision_function_shape="ovo", **options).fit(X, y)
    C = 2 * np.abs(hard.dual_coef_).max()
    soft = SVC(C=C, decision_function_shape="ovo", **options).fit(X, y)
    assert hard.score(X, y) == 1
    assert_allclose(hard.decision_function(X), soft.decision_function(X), rtol=1e-3, atol=1e-3)
    for certificate in hard.certificate_, certify(hard, X, y):
        assert certificate.status == "optimal"
        assert certificate.primal == pytest.approx(soft.certificate_.dual, rel=1e-5)


@each_size
def test_a_hard_margin_has_the_width_of_the_gap_however_thin(n):
    X = np.random.default_rng(0).uniform(0.01, 1, (n, 2))
    X[:4] = [[0, 0], [0, 0], [0, 1], [0, 1]]
    y = np.arange(n) % 2
    X[:, 0] = (X[:, 0] + 1e-4) * (2 * y - 1)
    model = SVC(kernel="linear", C=math.inf).fit(X, y)
    assert 2 / np.linalg.norm(model.coef_) == pytest.approx(2e-4, rel=1e-3)


@each_size
@pytest.mark.parametrize("kernel", ["linear", "poly", "sigmoid", "rbf"])
@pytest.mark.parametrize("machine", [SVC, SVR])
def test_a_hard_margin_refuses_data_that_cannot_be_separated(machine, kernel, n):
    X, y = blobs(n)
    if kernel == "rbf":  # It separates anything but a row that carries both labels.
        X[1] = X[0]
    # The limit turns a hang into a failure.
    model = machine(C=math.inf, kernel=kernel, degree=2, gamma=2.0, max_iter=3_000_000)
    with pytest.raises(ValueError, match="cannot be separated"):
        model.fit(X, y)


@each_size
def test_a_hard_tube_holds_every_target(n):
    X, _ = blobs(n)
    y = X @ [1, -2, 0.5] + 0.09 * np.sin(np.arange(n))
    model = SVR(kernel="linear", C=math.inf, epsilon=0.1).fit(X, y)
    assert np.abs(model.predict(X) - y).max() == pytest.approx(0.1, abs=model.tol)
