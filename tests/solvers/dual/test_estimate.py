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
from widemargin.solvers.dual import block
from widemargin.solvers.dual.estimate import Estimate
from widemargin.solvers.dual.formulations import Machine
from widemargin.solvers.dual.owner import LocalOwner
from widemargin.solvers.dual.stopping import Limits


def rbf_gram(X, gamma, threads=1):
    every = np.arange(X.shape[0])
    return Gram(points_of(Kernel("rbf", gamma), X, every), every, threads)


def true_sums(X, gamma, coefficients):
    used, X = np.flatnonzero(coefficients), dense(X)
    X = X[:, X.any(axis=0)]
    return long_kernel(X, X[used], "rbf", gamma, 0, 0) @ coefficients[used]


@pytest.mark.parametrize("gamma", [1e-3, 0.7, 40])
@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "0.1% sparse"])
def test_rows_that_were_set_aside_catch_up_to_within_the_bound(shape, gamma):
    X, random = rows(shape, 100), np.random.default_rng(0)
    coefficients, sums, active = np.zeros(100), np.zeros(100), np.arange(100)
    estimate = Estimate(rbf_gram(X, gamma), coefficients, sums, np.zeros(100))
    for pool in np.arange(0, 100, 2), np.arange(100), np.arange(100):
        for _ in range(5):
            moved, change = random.choice(active, 10, replace=False), random.normal(size=10)
            coefficients[moved] += change
            sums[active] += estimate.effect(moved, change, np.float32)
            estimate.shrink_to(active := active[random.random(len(active)) < 0.8])
        estimate.catch_up(active := pool, coefficients, np.inf)
        errors = abs(sums - true_sums(X, gamma, coefficients))[pool]
        assert errors.max() > 1e-12  # Or else this was not float32.
        assert (errors <= estimate.errors()[pool]).all()
        assert estimate.errors().max() < 0.05


@pytest.mark.parametrize("tol", [1e-3, 1e-9])  # The second ends in float64 rounds.
def test_a_check_spares_only_rows_that_are_outside_the_margin(tol):
    X = rows("narrow", 1500)
    y = np.sign(X[:, 0] - np.median(X[:, 0]))
    problem, owner = Machine("c_svc", C=10).pose(y, np.ones(1500)), LocalOwner(rbf_gram(X, 0.7))
    solution = block.solve(problem, owner, Limits(tol))
    truth, is_spared = true_sums(X, 0.7, solution.a), owner.errors > 1e-9
    assert is_spared.mean() > 0.5
    assert (abs(owner.checked_sums - truth) <= owner.errors).all()
    assert (y * (truth + solution.intercept))[is_spared].min() > 1
    assert not solution.a[is_spared].any()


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
    problem = Machine("c_svc", C=100).pose(y, 1.0 * (np.arange(1500) % 5 > 0))
    a = block.solve(problem, owner := LocalOwner(rbf_gram(X, 0.1)), Limits()).a
    assert owner.errors.max() > 1e-6  # Other rows were spared.
    assert_allclose(owner.sums_at(held_out), true_sums(X, 0.1, a)[held_out], rtol=0, atol=1e-9)


def test_a_working_set_holds_only_rows_whose_gradient_is_kept_up():
    (X, y), strays = saddle(6000), []

    class Watched(LocalOwner):
        def select(self, request):
            working_set = super().select(request)
            strays.append(np.setdiff1d(working_set.variables, self.gradient.active).size)
            return working_set

    block.solve(
        Machine("c_svc", C=1e5).pose(y, np.ones(6000)), Watched(rbf_gram(X, 0.01)), Limits()
    )
    assert len(strays) > 10
    assert not any(strays)


def test_an_owner_whose_check_ran_out_of_time_starts_afresh():
    X, y = saddle(3000)
    first, second = (Machine("c_svc", C=C).pose(y, np.ones(3000)) for C in (30, 1))
    a = block.solve(first, owner := LocalOwner(rbf_gram(X, 0.5)), Limits()).a
    assert owner.check(second, a / 30, 1e-5, deadline=0.0) is None
    a = block.solve(second, owner, Limits(), a / 30).a
    assert (abs(owner.checked_sums - true_sums(X, 0.5, a)) <= owner.errors).all()
