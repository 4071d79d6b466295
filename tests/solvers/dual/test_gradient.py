"""Float32 sums stay within their bound, so the rows that a check spares are truly harmless."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.judge import long_kernel
from support.oracle import dense
from support.shapes import SHAPES, rows

from widemargin.kernels.choice import points_of
from widemargin.kernels.gram import Gram
from widemargin.kernels.kernel import Kernel
from widemargin.solvers.dual import driver
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.limits import Limits


def rbf_gram(X, gamma, threads=1):
    every = np.arange(X.shape[0])
    return Gram(points_of(Kernel("rbf", gamma), X, every), every, threads)


def true_sums(X, gamma, coefficients):
    used, X = np.flatnonzero(coefficients), dense(X)
    X = X[:, X.any(axis=0)]
    return long_kernel(X, X[used], "rbf", gamma, 0, 0) @ coefficients[used]


@pytest.mark.parametrize("gamma", [1e-3, 0.7, 40])
@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "0.1% sparse"])
def test_float32_sums_are_within_the_bound(shape, gamma):
    X, weights = rows(shape, 1100), np.random.default_rng(0).uniform(0.5, 1, 1100)
    gram, chosen = rbf_gram(X, gamma), np.arange(10)
    sums = gram.sums(chosen, np.arange(1100), weights, np.float32)
    errors = abs(sums - long_kernel(dense(X[:10]), dense(X), "rbf", gamma, 0, 0) @ weights)
    assert errors.max() > 1e-12  # Or else this was not float32.
    for row in chosen:
        for size in sums[row], weights.sum():
            assert errors[row] <= gram.float32_bound.error(row, size, weights.sum())


@pytest.mark.parametrize(("degree", "coef0"), [(1, 0.5), (2, -1.0), (3, 0.0), (3, 1.0), (7, 0.3)])
@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "0.1% sparse"])
def test_a_polynomials_float32_sums_are_within_the_bound(shape, degree, coef0):
    X, weights = rows(shape, 1100), np.random.default_rng(0).uniform(0.5, 1, 1100)
    every, gamma = np.arange(1100), 1 / np.square(dense(X)).sum(1).mean()
    kernel = Kernel("poly", gamma, degree=degree, coef0=coef0)
    gram = Gram(points_of(kernel, X, every), every, 1)
    truth = long_kernel(dense(X[:10]), dense(X), "poly", gamma, degree, coef0) @ weights
    errors, bound = (
        abs(gram.sums(every[:10], every, weights, np.float32) - truth),
        gram.float32_bound,
    )
    assert errors.max() > 1e-12  # Or else this was not float32.
    size = weights @ [bound.reach(row) for row in every]
    for row in range(10):
        assert errors[row] <= bound.error(row, size, weights.sum()) < np.inf


def solved(X, y, gamma, C, weights=None, tol=1e-3, gram=None):
    """The results of working sets, and the number of active rows in each round."""
    n, active = len(y), []
    problem = Machine("c_svc", C=C).pose(
        y[None], np.ones((1, 1, n)) * (1 if weights is None else weights)
    )
    batch = driver.Batch(
        problem, np.arange(n)[None], np.array([n]), np.zeros((1, n)), np.ones(1), False
    )
    gram = gram or rbf_gram(X, gamma)
    results = driver.solve(batch, lambda _: gram, Limits(tol), lambda _, r: active.append(r.active))
    return results.solution(0, n), results.sums[0, 0], active


@pytest.mark.parametrize("tol", [1e-3, 1e-9])  # The second ends in float64 rounds.
def test_a_check_leaves_in_float32_only_rows_that_are_outside_the_margin(tol):
    X = rows("narrow", 1500)
    y = np.sign(X[:, 0] - np.median(X[:, 0]))
    solution, sums, _ = solved(X, y, 0.7, 10, tol=tol)
    truth = true_sums(X, 0.7, solution.a)
    is_float32 = abs(sums - truth) > 1e-10
    assert is_float32.mean() > 0.3
    assert (y * (truth + solution.intercept))[is_float32].min() > 1
    assert not solution.a[is_float32].any()


def test_a_check_spares_rows_under_a_polynomial_kernel_too():
    (X, y), every = saddle(3000), np.arange(3000)
    gram = Gram(points_of(Kernel("poly", 0.25, degree=2, coef0=1.0), X, every), every, 1)
    solution, sums, _ = solved(X, y, None, 1, gram=gram)
    truth = (0.25 * X @ X.T + 1) ** 2 @ solution.a
    is_float32 = abs(sums - truth) > 1e-9
    assert is_float32.mean() > 0.2
    assert (y * (truth + solution.intercept))[is_float32].min() > 1


def test_half_of_the_matrix_gives_the_sums_among_support_vectors():
    X, random = rows("narrow", 900), np.random.default_rng(0)
    coefficients = random.normal(size=900) * (np.arange(900) % 7 > 0)
    chosen, others = np.arange(50, 900), np.flatnonzero(coefficients)
    (sums, errors), (threaded, _) = (
        rbf_gram(X, 0.7, threads).checked_sums(chosen, others, coefficients[others], np.inf)
        for threads in (1, 3)
    )
    assert (abs(sums - true_sums(X, 0.7, coefficients)[chosen]) <= errors).all()
    assert errors.max() < 1e-11
    assert_allclose(threaded, sums, rtol=0)


def saddle(n):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, 4))
    return X, np.sign(X[:, 0] * X[:, 1] + 0.2 * random.normal(size=n))


def test_rows_that_a_fold_holds_out_get_float64_sums():
    (X, y), held_out = saddle(1500), np.arange(0, 1500, 5)
    solution, sums, _ = solved(X, y, 0.1, 100, np.arange(1500) % 5 > 0)
    errors = abs(sums - true_sums(X, 0.1, solution.a))
    assert errors.max() > 1e-6  # Other rows kept float32.
    assert errors[held_out].max() < 1e-9


def test_rows_that_were_set_aside_catch_up_also_when_the_log_fills(monkeypatch):
    (X, y), rounds_of_all = saddle(4000), []
    monkeypatch.setattr(driver, "_LOG_PER_ROW", 0)
    for capacity in 2**16, 700:
        monkeypatch.setattr(driver, "_LEAST_LOG", capacity)
        solution, sums, active = solved(X, y, 0.3, 30)
        assert solution.certificate.status == "optimal"
        assert (np.diff(active) > 0).any()
        assert_allclose(sums, true_sums(X, 0.3, solution.a), rtol=0, atol=1e-2)
        rounds_of_all.append(active.count(4000))
    assert rounds_of_all[1] > 2 * rounds_of_all[0]


@pytest.mark.parametrize(("n", "asks"), [(600, False), (6000, True)])
def test_only_large_sums_go_back_to_python(n, asks):
    (X, y), sizes = saddle(n), []

    class Counted(Gram):
        def sums(self, chosen, others, *rest):
            sizes.append(len(chosen) * len(others))
            return super().sums(chosen, others, *rest)

    points = rbf_gram(X, 0.5).points
    solved(X, y, 0.5, 1, gram=Counted(points, np.arange(n), 1))
    assert bool(sizes) == asks


def test_a_fit_whose_check_runs_out_of_time_claims_nothing():
    X, y = saddle(6000)

    class Late(Gram):
        def checked_sums(self, *_):
            raise TimeoutError

    solution = solved(X, y, 0.5, 1, gram=Late(rbf_gram(X, 0.5).points, np.arange(6000), 1))[0]
    assert (solution.certificate.status, solution.certificate.gap) == ("time_limit", np.inf)
    assert (np.sign(true_sums(X, 0.5, solution.a) + solution.intercept) == y).mean() > 0.8
