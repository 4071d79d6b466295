"""The textbook solvers give the same kind of model and certificate as the fast one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from support.oracle import gram, model_gram, optimal_dual, svc_violation
from support.outside import data_set
from support.samples import blobs

from widemargin import SVC, SVR, certify, explain


@given(
    rows=st.lists(
        st.tuples(st.integers(-3, 3), st.integers(-3, 3), st.sampled_from([0.5, 1.0, 3.0])),
        min_size=2,
        max_size=14,
    ),
    kernel=st.sampled_from(["linear", "poly", "rbf"]),
    C=st.sampled_from([1e-3, 0.3, 10.0]),
)
def test_the_optimum_is_that_of_a_qp_solver(textbook, rows, kernel, C):
    """Rows on a small grid often tie, repeat and contradict each other."""
    X, weights, y = np.array(rows)[:, :2], np.array(rows)[:, 2], np.arange(len(rows)) % 2
    model = SVC(kernel=kernel, C=C, gamma=0.2, degree=2, coef0=1, tol=1e-6, solver=textbook)
    model.fit(X, y, weights)
    best, doubt = optimal_dual(model, model_gram(model, X, X), y, weights)
    assert svc_violation(model, X, y, weights) <= 1e-6
    assert model.certificate_.dual == pytest.approx(best, rel=1e-6, abs=doubt)


def test_heart_scale(textbook):
    X, y = data_set("heart_scale")
    model, fast = (SVC(gamma=1 / 13, solver=name).fit(X, y) for name in (textbook, "auto"))
    assert svc_violation(model, X, y) <= model.tol
    assert model.certificate_.dual == pytest.approx(fast.certificate_.dual, rel=1e-5)
    assert_array_equal(model.predict(X), fast.predict(X))


@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed", "callable"])
def test_several_weighted_classes_in_every_form_of_input(textbook, form):
    X, y = blobs(60, k=3)
    weights = np.arange(60) % 4
    settings = {"gamma": 0.5, "tol": 1e-7, "class_weight": {0: 2}, "decision_function_shape": "ovo"}
    wanted = SVC(**settings).fit(X, y, weights)
    kernel, given = {
        "dense": ("rbf", X),
        "sparse": ("rbf", sparse.csr_array(X)),
        "precomputed": ("precomputed", gram(X, X, gamma=0.5)),
        "callable": (lambda A, B: gram(A, B, gamma=0.5), X),
    }[form]
    model = SVC(kernel=kernel, solver=textbook, **settings).fit(given, y, weights)
    assert_array_equal(model.support_, wanted.support_)
    assert_allclose(model.decision_function(given), wanted.decision_function(X), atol=1e-5)
    assert certify(model, given, y, weights).dual == pytest.approx(model.certificate_.dual)
    assert [pair.status for pair in model.certificate_.pairs] == ["optimal"] * 3


def test_an_indefinite_kernel_ends_at_a_kkt_point(textbook):
    X, y = blobs(60)
    model = SVC(kernel="sigmoid", gamma=1.0, coef0=-1, solver=textbook).fit(X, y)
    assert np.linalg.eigvalsh(model_gram(model, X, X))[0] < -1
    assert svc_violation(model, X, y) <= model.tol


@pytest.mark.parametrize("solver", ["platt", "simplified", "worst-violator"])
def test_random_state_chooses_the_path_and_not_the_optimum(solver):
    def run(seed):
        return explain.trace(SVC(gamma=0.5, solver=solver, random_state=seed), *blobs(40)).steps

    seeds = None, 1, np.int64(2), np.random.RandomState(3)
    runs = [run(seed) for seed in seeds]
    assert len({tuple((step.i, step.j) for step in steps) for steps in runs}) == len(seeds)
    assert runs == [run(seed) for seed in (None, 1, 2, np.random.RandomState(3))]
    assert_allclose([steps[-1].dual for steps in runs], runs[0][-1].dual, rtol=1e-5)


def test_max_iter_counts_steps(textbook):
    X, y = blobs()
    with pytest.warns(ConvergenceWarning, match="max_iter=7"):
        model = SVC(gamma=0.5, solver=textbook, max_iter=7).fit(X, y)
    assert (model.certificate_.status, model.n_iter_[0]) == ("iteration_limit", 7)
    assert model.certificate_.kkt_violation == pytest.approx(svc_violation(model, X, y))


def test_a_crawl_ends_as_stalled_and_names_the_fast_solver():
    X, y = blobs(40)
    with pytest.warns(ConvergenceWarning, match="solver='auto'"):
        model = SVC(kernel="linear", solver="second-order").fit(X * [1e5, 1, 1], y)
    assert model.certificate_.status == "stalled"


def test_a_hard_margin_on_inseparable_rows_is_refused(textbook):
    with pytest.raises(ValueError, match="separa"):
        SVC(kernel="linear", C=np.inf, solver=textbook).fit([[0], [1], [2]], [0, 1, 0])


def test_too_many_rows_are_refused(textbook):
    with pytest.raises(ValueError, match="at most 5,000 rows"):
        SVC(solver=textbook).fit(*blobs(5001))


def test_only_svc_has_them():
    with pytest.raises(ValueError, match="only SVC has the textbook solvers"):
        SVR(solver="platt").fit(*blobs())
