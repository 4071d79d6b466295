"""A certificate is never false, by a judge that works in long double."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from estimators.random_fits import draw, examine
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from support.audit import outputs
from support.judge import false_claims, long_kernel
from support.samples import noisy_plane
from support.shapes import SMALL, each_machine, example

from widemargin import SVC, OneClassSVM, certify

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).eps > 1e-18, reason="long double is only float64 here"
)


def untruths(model, X, y, K=None, is_definite=True):
    """K is the matrix of a user's kernel."""

    def kernel(rows, columns):
        if K is not None:
            return K[np.ix_(rows, columns)]
        numbers = model._gamma, model.degree, model.coef0
        return long_kernel(X[rows], X[columns], model.kernel, *numbers)

    return list(false_claims(model, X, y, np.ones(len(y)), kernel, outputs(model, X), is_definite))


def supplied(form, K):
    """The `kernel` and the X that give a machine this matrix."""
    if form == "precomputed":
        return form, K
    return lambda A, B: K[np.ix_(A, B)], np.arange(len(K))


each_form = pytest.mark.parametrize("form", ["precomputed", "callable"])


@pytest.mark.slow
def test_random_hostile_fits_end_with_a_true_status_or_a_fair_refusal():
    script = Path(__file__).with_name("random_fits.py")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, script, "0", "50"]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.stdout, run.stderr
    counts = json.loads(run.stdout.splitlines()[-1])
    assert counts["false statuses"] == counts["crashes"] == 0, run.stdout
    assert counts["optimal"] > 20


@each_machine
def test_the_judge_sees_a_moved_intercept_a_raised_dual_and_a_hidden_breach(machine):
    model, X, y = example(machine, SMALL)
    fitted, certificate = model.fit(X, y)._model, model.certificate_
    assert not untruths(model, X, y)
    model.certificate_ = replace(certificate, dual=certificate.dual + 1e-6 * abs(certificate.dual))
    assert "too high a dual" in untruths(model, X, y)[0]
    model.certificate_, model._prepared = certificate, []
    model._model = replace(fitted, intercepts=fitted.intercepts + 3 * model.tol)
    assert "a breach above tol" in untruths(model, X, y)[0]
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_iter=3).fit(X, y)
    model.certificate_ = replace(model.certificate_, status="optimal")
    assert "a breach above tol" in untruths(model, X, y)[0]


@each_form
@pytest.mark.parametrize("cache_size", [200, 1])
def test_asymmetry_of_the_size_of_rounding_is_solved_as_given(form, cache_size):
    X, y, random = noisy_plane()
    K = rbf_kernel(X) + 1e-5 * random.normal(size=(1000, 1000))
    kernel, given = supplied(form, K)
    model = SVC(kernel=kernel, C=100, cache_size=cache_size).fit(given, y)
    assert model.fit_status_ == 0
    assert certify(model, given, y).status == model.certificate_.status
    assert not untruths(model, given, y, K, is_definite=None)


@each_form
@pytest.mark.parametrize("first", [0, 501, 991])
def test_one_small_lopsided_block_is_refused(form, first):
    X, y, _ = noisy_plane()
    K, block = rbf_kernel(X), slice(first, first + 9)
    K[block, block] = np.triu(K[block, block])
    kernel, given = supplied(form, K)
    with pytest.raises(ValueError, match="must be symmetric"):
        SVC(kernel=kernel, C=100).fit(given, y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["sigmoid", "second-order", "precomputed", "callable"])
def test_an_indefinite_kernel_is_stationary_and_bounds_nothing(form):
    X, y = make_moons(200, noise=0.25, random_state=0)
    model, K = SVC(kernel="sigmoid", gamma=1.5, coef0=1, C=3), np.tanh(1.5 * X @ X.T + 1)
    if form == "second-order":
        model.solver = form
    elif form != "sigmoid":
        model.kernel, X = supplied(form, K)
    for certificate in model.fit(X, y).certificate_, certify(model, X, y):
        assert (certificate.status, certificate.gap) == ("stationary", np.inf)
    assert model.fit_status_ == 0
    assert not untruths(model, X, y, K, is_definite=False)


@pytest.mark.parametrize("seed", range(4))
def test_the_certificate_covers_the_intercept_that_is_returned(seed):
    X = np.random.default_rng(seed).lognormal(size=(700, 5))
    model = OneClassSVM(kernel="poly", coef0=1).fit(X)
    assert model.certificate_.status == certify(model, X).status == "optimal"
    assert not untruths(model, X, np.zeros(700))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("width", [2, 5])
def test_optimal_is_not_said_where_rounding_could_hide_a_breach(width):
    X, y = np.random.default_rng(0).normal(size=(300, width)), np.arange(300) < 3
    models = [SVC(kernel="poly", gamma=gamma).fit(X, y) for gamma in (2, 200, 2000, 2e4)]
    assert models[0].certificate_.status == "optimal"
    assert not any(untruths(model, X, y) for model in models)


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed",
    [
        # ν-regression whose variables cancel; ν = 1 with huge values; no margin; huge weights.
        *(1173, 1413, 1438, 1803, 2203, 1304, 1324, 1251, 1412),
        *(5100, 6352, 5258),  # Squares of shifts overflow, or multipliers overflow float32.
        5304,  # A long sum of one sign.
        6793,  # A ν-regression whose coefficients are balanced by more than `tol`.
        5159,  # A row whose output is 1e30.
        8450,  # A gap that is half rounding.
        10450,  # A linear model whose multipliers drift from their sum.
        11057,  # An error bound that overflows.
    ],
)
def test_hostile_fits_that_rounding_dominates_claim_nothing_false_and_leak_no_warning(seed):
    assert not [evidence for _, evidence in examine(draw(seed)) if evidence]
