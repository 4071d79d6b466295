"""Inputs that other SVM libraries get wrong, each with the right value."""

import signal
import subprocess
import sys
import time
import warnings
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from support.judge import long_kernel
from support.oracle import gram, svc_violation
from support.samples import blobs

from widemargin import SVC, SVR, NuSVC, OneClassSVM, certify
from widemargin.kernels.choice import points_of
from widemargin.kernels.kernel import Kernel


def rbf(A, B):
    return gram(A, B, gamma=0.5)


def assert_objective(model, X, y, objective, weights=None):
    for certificate in model.certificate_, certify(model, X, y, weights):
        assert certificate.status == "optimal"
        assert certificate.primal == pytest.approx(objective, rel=1e-6)
        assert certificate.dual == pytest.approx(objective, rel=1e-6)


def test_a_constant_offset_does_not_change_a_linear_model():
    pair = [[0, 1e4], [2, 1e4]]
    assert_allclose(SVC(kernel="linear").fit(pair, [0, 1]).decision_function(pair), [-1, 1])
    X, y = blobs()
    model = SVC(kernel="linear").fit(X + 1e4, y)
    assert_allclose(model.coef_, [[0.469013, 0.529190, 1.330225]], atol=1e-6)
    assert_objective(model, X + 1e4, y, 62.155228)
    plain = SVC(kernel="linear").fit(X, y).decision_function(X)
    assert_allclose(
        SVC(kernel="linear").fit(X + 1e7, y).decision_function(X + 1e7), plain, atol=1e-6
    )


def test_one_column_that_dwarfs_the_rest():
    X, y = blobs()
    X[:, 0] *= 1e4
    model = SVC(kernel="linear").fit(X, y)
    assert_objective(model, X, y, 62.045241)
    assert model.intercept_[0] == pytest.approx(-1.176652, abs=1e-5)


@pytest.mark.parametrize(("C", "objective"), [(1, 48.87573), (100, 2892.089)])
def test_unscaled_real_data(C, objective):
    X, y = load_breast_cancer(return_X_y=True)
    model = SVC(kernel="linear", C=C).fit(X, y)
    assert_objective(model, X, y, objective)
    free = np.abs(model.dual_coef_) < C
    assert free.sum() <= X.shape[1] + 1


def test_a_steep_polynomial_ends_optimal_or_names_the_cause():
    X, y = blobs(80, 2)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model = SVC(kernel="poly", degree=5, gamma=30).fit(X, y)
    if model.certificate_.status == "optimal":
        assert svc_violation(model, X, y) <= model.tol
    else:
        assert model.certificate_.status == "stalled"
        assert "lower gamma or degree" in str(caught[0].message)


def test_a_stall_names_the_column():
    X, y = blobs()
    X[:, 1] *= 1e9
    with pytest.warns(ConvergenceWarning, match="stalled. Column 1 spans"):
        model = SVC(kernel="linear").fit(X, y)
    assert model.certificate_.status == "stalled"
    assert model.fit_status_ == 1


def test_float32_far_from_the_origin():
    X, y = blobs(300, 4, sep=0.7)
    X = (X + 1e4).astype(np.float32)
    assert SVC(gamma=0.25).fit(X, y).score(X, y) == pytest.approx(0.77, abs=0.005)


def test_huge_C_with_a_flat_kernel():
    X, y = blobs(300, 4, sep=0.7)
    assert_objective(SVC(C=1e5, gamma=1e-3).fit(X, y), X, y, 17_067_069.6)


@pytest.mark.parametrize("kernel", ["rbf", "precomputed", rbf])
def test_zero_weights_keep_the_original_row_numbers(kernel):
    X, y = blobs()
    weights = np.arange(len(y)) >= 30
    given = rbf(X, X) if kernel == "precomputed" else X
    model = SVC(kernel=kernel, gamma=0.5).fit(given, y, weights)
    dropped = SVC(gamma=0.5).fit(X[30:], y[30:])
    assert_array_equal(model.support_, dropped.support_ + 30)
    assert_allclose(model.decision_function(given), dropped.decision_function(X), atol=1e-9)
    assert_objective(model, given, y, 39.363189, weights)


def test_bagging_over_a_callable_kernel():
    X, y = blobs()
    bags = [
        BaggingClassifier(SVC(kernel=kernel, gamma=0.5), random_state=0).fit(X, y)
        for kernel in (rbf, "rbf")
    ]
    assert_array_equal(bags[0].predict(X), bags[1].predict(X))
    assert bags[0].score(X, y) == pytest.approx(0.883, abs=1e-3)


@pytest.mark.parametrize("by_class_weight", [False, True])
def test_a_weightless_class_is_dropped(by_class_weight):
    X, y = blobs(90, 2, 3, sep=4)
    if by_class_weight:
        model = SVC(gamma=0.5, class_weight={0: 0}).fit(X, y)
    else:
        model = SVC(gamma=0.5).fit(X, y, y > 0)
    dropped = SVC(gamma=0.5).fit(X[y > 0], y[y > 0])
    assert_array_equal(model.classes_, [1, 2])
    assert_allclose(model.decision_function(X), dropped.decision_function(X))
    assert model.score(X[y > 0], y[y > 0]) == 1


def test_a_weightless_row_does_not_set_gamma():
    X, y = blobs()
    X[0] = 1e3
    model = SVC().fit(X, y, np.arange(len(y)) > 0)
    stated = SVC(gamma=0.285447).fit(X[1:], y[1:])
    assert_allclose(model.decision_function(X), stated.decision_function(X), atol=1e-5)
    assert model.score(X[1:], y[1:]) == pytest.approx(0.840, abs=1e-3)


def test_balanced_class_weights_count_sample_weights():
    X, y = blobs()
    assert_allclose(SVC(class_weight="balanced").fit(X, y, 1 + 4 * y).class_weight_, [3, 0.6])


def test_nu_svc_honours_class_weights():
    X, y = blobs()
    by_class = NuSVC(nu=0.3, gamma=0.5, class_weight={0: 1, 1: 3}).fit(X, y)
    by_row = NuSVC(nu=0.3, gamma=0.5).fit(X, y, 1 + 2 * y)
    assert by_class.predict(X).sum() == by_row.predict(X).sum() == 81


@pytest.mark.parametrize("n", [200, 3000])
@pytest.mark.parametrize("nu", [1e-6, 0.01, 0.5, 1])
def test_one_class_flags_at_most_nu_of_the_rows(n, nu):
    X, _ = blobs(n)
    model = OneClassSVM(gamma=0.3, nu=nu).fit(X)
    assert np.isfinite(model.decision_function(X)).all()
    assert (model.predict(X) == -1).sum() <= nu * n
    assert len(model.support_) >= nu * n
    assert certify(model, X).status == "optimal"


def test_any_sparse_index_type_and_any_mix_with_dense():
    X, y = blobs()
    wide = sparse.csr_matrix(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    expected = SVC().fit(X, y).decision_function(X)
    assert_allclose(SVC().fit(wide, y).decision_function(X), expected, atol=1e-12)
    assert_allclose(SVC().fit(X, y).decision_function(wide), expected, atol=1e-12)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_constant_target(kernel):
    X, _ = blobs()
    assert_allclose(SVR(kernel=kernel).fit(X, np.full(len(X), 7.0)).predict(X), 7.0)


INTERRUPTED = """
import sys, numpy as np
from widemargin import SVC
rng = np.random.default_rng(0)
X, y = rng.normal(size=(200_000, 20)), rng.integers({classes}, size=200_000)
SVC().fit(X[:3000], y[:3000])
model = SVC(C=100)
print("started", flush=True)
try:
    model.fit(X, y)
except KeyboardInterrupt:
    print("interrupted", hasattr(model, "n_features_in_"), flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("classes", [2, 4])
def test_ctrl_c_stops_a_fit_that_would_take_many_minutes(classes):
    command = [sys.executable, "-c", INTERRUPTED.format(classes=classes)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[0] == "interrupted False\n"
        finally:
            child.kill()


def test_labels_can_follow_the_probabilities():
    X, y = blobs(300, sep=0.6)
    keep = (y == 0) | (np.arange(300) < 60)
    X, y = X[keep], y[keep]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = SVC(probability=True, class_weight="balanced").fit(X, y)
    likeliest = model.predict_proba(X).argmax(axis=1)
    assert (model.predict(X) != likeliest).any()
    assert_array_equal(model.set_params(predict_by_probability=True).predict(X), likeliest)


@pytest.mark.parametrize("value", [30, -30, 4])
@pytest.mark.parametrize("kind", ["matrix", "function"])
def test_one_impossible_kernel_value_among_many_voids_the_bound(kind, value):
    Z, s = make_classification(3000, 5, class_sep=2, flip_y=0, random_state=0)
    K = gram(Z, Z, gamma=0.2)
    if kind == "matrix":
        X, model, i, j = K, SVC(kernel="precomputed"), 2994, 2999
    else:  # A function is judged by the values that the model uses.
        X = np.arange(3000)[:, None]
        model = SVC(kernel=lambda A, B: K[np.ix_(A[:, 0].astype(int), B[:, 0].astype(int))])
    assert model.fit(X, s).certificate_.status == "optimal"
    if kind == "function":
        i = model.support_[np.abs(model.dual_coef_).argmax()]
        j = model.decision_function(X).argmax()
    K[i, j] = K[j, i] = value
    assert model.fit(X, s).certificate_.status == "stationary"
    assert certify(model, X, s).status == "stationary"


@pytest.mark.parametrize(("n", "C"), [(400, 0.7), (1500, 0.1), (4000, 0.1), (12000, 0.3)])
@pytest.mark.parametrize("kernel", [{"kernel": "poly", "degree": 0}, {"kernel": "rbf", "gamma": 0}])
def test_the_objectives_enclose_the_optimum_when_rounding_piles_up(kernel, n, C):
    """With a constant kernel, the optimum fills the smaller class and as much of the other."""
    X, y = np.random.default_rng(0).normal(size=(n, 3)), np.arange(n) >= 2 * n // 5
    model, optimum = SVC(C=C, **kernel).fit(X, y), Fraction(C) * 4 * n / 5
    for certificate in model.certificate_, certify(model, X, y):
        assert certificate.status == "optimal"
        assert certificate.dual <= optimum <= certificate.primal


def test_a_huge_class_does_not_set_the_rounding_of_the_other_pairs():
    X, y = blobs(60, 3, k=3, sep=6)
    X[y == 0] = 300 * (X[y == 0] - 10)
    model = SVC(kernel="poly", gamma=1, C=10).fit(X[:-2], y[:-2])
    alone = SVC(kernel="poly", gamma=1, C=10).fit(X[:-2][y[:-2] > 0], y[:-2][y[:-2] > 0])
    assert model.certificate_.pairs[2].kkt_violation < 1e-9
    assert model.certificate_.pairs[2].dual == pytest.approx(alone.certificate_.dual, rel=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "chi2"])
@pytest.mark.parametrize("density", [1, 0.3])
def test_rows_far_from_the_centre_keep_their_digits(kernel, density):
    random = np.random.default_rng(0)
    X = random.random((300, 6)) * (random.random((300, 6)) < density)
    y, X[:140, 0] = X[:, 1] > X[:, 2], X[:140, 0] + 1e9
    model = SVC(kernel=kernel, gamma=1).fit(sparse.csr_array(X), y)
    assert points_of(Kernel(kernel, 1.0), sparse.csr_array(X), np.arange(300)).far is not None
    K = long_kernel(X, X, kernel, 1.0, 0, 0).astype(float)
    expected = SVC(kernel="precomputed").fit(K, y).decision_function(K)
    for rows in X, sparse.csr_array(X):
        assert_allclose(model.decision_function(rows), expected, atol=1e-8)
