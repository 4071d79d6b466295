import pickle
import re
import signal
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, datasets, get_config, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.estimator_checks import check_estimator
from support import shapes
from support.samples import blobs

from widemargin import LinearSVC, LinearSVR, l1_min_c
from widemargin.exchange.certify_linear import certify_linear
from widemargin.solvers.linear import solve
from widemargin.training import linear

CLASSIFIERS = [
    LinearSVC(),
    LinearSVC(loss="hinge"),
    LinearSVC(penalty="l1"),
    LinearSVC(multi_class="crammer_singer"),
]
REGRESSORS = [LinearSVR(epsilon=0.1), LinearSVR(epsilon=0.3, loss="squared_epsilon_insensitive")]
each_classifier = pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
each_machine = pytest.mark.parametrize("model", CLASSIFIERS + REGRESSORS, ids=repr)


def changed(model, **parameters):
    return clone(model).set_params(**parameters)


def assert_same_model(one, other, atol=1e-6):
    assert_allclose(one.coef_, other.coef_, rtol=0, atol=atol)
    assert_allclose(one.intercept_, other.intercept_, rtol=0, atol=atol)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("model", [LinearSVC(tol=1e-10), LinearSVR(tol=1e-10)], ids=repr)
def test_scikit_learns_checks(model):
    results = check_estimator(model)
    passed = {result["check_name"] for result in results if result["status"] == "passed"}
    assert {f"check_sample_weight_equivalence_on_{x}_data" for x in ("dense", "sparse")} <= passed


@each_machine
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
@pytest.mark.parametrize("C", [1, 100])
def test_unscaled_data_ends_optimal(model, name, C):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    fitted = changed(model, C=C).fit(X, y)
    assert fitted.certificate_.status == certify_linear(fitted, X, y).status == "optimal"


@each_machine
@pytest.mark.parametrize("k", [2, 3])
def test_the_objective_is_scikit_learns(model, k):
    X, y = blobs(k=k)
    weights = 1.0 + np.arange(len(y)) % 4
    ours = changed(model, C=0.05, intercept_scaling=2, tol=1e-9, random_state=0)
    if isinstance(model, LinearSVC):
        ours.class_weight = {0: 3, 1: 0.5}
    theirs = getattr(svm, type(model).__name__)(**{**ours.get_params(), "max_iter": 10**6})
    assert_same_model(ours.fit(X, y, weights), theirs.fit(X, y, weights), atol=1e-5)
    assert ours.coef_.shape == theirs.coef_.shape
    certificate = certify_linear(theirs.set_params(tol=1e-4), X, y, weights)
    assert certificate.status == "optimal"
    assert certificate.primal == pytest.approx(ours.certificate_.primal, rel=1e-7)


def test_the_size_of_an_outlier_does_not_move_a_robust_fit():
    X, y = blobs()
    near, far = (LinearSVR().fit(X, np.r_[outlier, y[1:]]) for outlier in (10, 1e9))
    assert_same_model(near, far, atol=1e-3)


@each_machine
def test_a_weight_counts_copies(model):
    X, y = blobs(k=3)
    counts = np.random.default_rng(1).integers(0, 4, len(y))
    X[counts == 0] = 1e200
    model = changed(model, tol=1e-10)
    if isinstance(model, LinearSVC):
        model.class_weight = "balanced"
    weighted = clone(model).fit(X, y, counts)
    assert_same_model(weighted, model.fit(X.repeat(counts, axis=0), y.repeat(counts)))
    assert weighted.certificate_.primal == pytest.approx(model.certificate_.primal)


@each_classifier
@pytest.mark.parametrize("by_class_weight", [False, True])
def test_a_weightless_class_is_dropped(model, by_class_weight):
    X, y = blobs(90, 2, 3, sep=4)
    weights = None if by_class_weight else y > 0
    fitted = changed(model, class_weight={0: 0} if by_class_weight else None).fit(X, y, weights)
    assert fitted.classes_.tolist() == [1, 2]
    assert_same_model(fitted, clone(model).fit(X[y > 0], y[y > 0]), atol=0)
    assert certify_linear(fitted, X, y, weights).status == "optimal"


@each_machine
def test_every_form_of_x_gives_one_model(model):
    X, y = blobs(d=6, k=3)
    X[X < 0] = X[:, 2] = X[5] = 0
    long = sparse.csr_array(X)
    long.indices, long.indptr = long.indices.astype(np.int64), long.indptr.astype(np.int64)
    frozen = np.asfortranarray(X)
    for array in frozen, y, long.data, long.indices, long.indptr:
        array.flags.writeable = False
    for fit_intercept in True, False:
        dense = changed(model, tol=1e-10, fit_intercept=fit_intercept).fit(X, y)
        for form in long, frozen, sparse.coo_matrix(X):
            assert_same_model(clone(dense).fit(form, y), dense)
            scores = getattr(dense, "decision_function", dense.predict)  # Classes can tie.
            assert_allclose(scores(form), scores(X), atol=1e-14)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@each_machine
def test_wide_sparse_rows_stay_sparse(model, monkeypatch):
    monkeypatch.setattr(linear, "thread_count", lambda _: 1)  # Each reserves room, mostly unused.
    random = np.random.default_rng(0)
    X = sparse.random_array((1000, 500_000), density=4e-5, format="csr", random_state=random)
    y = np.arange(1000) % 3
    clone(model).fit(X[:9], y[:9])
    fitted = changed(model, C=3)
    assert peak_bytes(lambda: fitted.fit(X, y)) < 8 * X.shape[0] * X.shape[1] / 20
    assert fitted.certificate_.status == "optimal"


@each_machine
def test_a_far_column_costs_little_beyond_coef(model):
    X, y = blobs(12, 3)
    X = sparse.csr_array(X)
    narrow = clone(model).fit(X, y)
    X.indices[X.indices == 2] = 2**24
    X, wide = sparse.csr_array((X.data, X.indices, X.indptr)), clone(model)
    assert peak_bytes(lambda: wide.fit(X, y)) < 1.1 * wide.coef_.nbytes
    assert_array_equal(wide.coef_[..., [0, 1, 2**24]], narrow.coef_)


@pytest.mark.parametrize("order", "CF")
def test_predicting_sparse_rows_does_not_copy_coef(order):
    random = np.random.default_rng(0)
    X = sparse.random_array((60, 50_000), density=1e-3, format="csr", random_state=random)
    model = LinearSVC().fit(X, np.arange(60) % 20)
    model.coef_ = np.asarray(model.coef_, order=order)
    assert peak_bytes(lambda: model.predict(X)) < model.coef_.nbytes / 20
    assert_array_equal(model.predict(X), np.arange(60) % 20)


@pytest.mark.slow
@each_machine
def test_one_huge_row_does_not_make_a_fit_crawl(model):
    random = np.random.default_rng(0)
    X = sparse.random_array((2000, 300), density=0.05, format="csr", random_state=random)
    y = X @ random.normal(size=300) + random.normal(size=2000)
    X.data[: X.indptr[1]] *= 1e8
    fitted = clone(model).fit(X, y if isinstance(model, LinearSVR) else y > 0)
    assert fitted.certificate_.status == "optimal"
    assert fitted.n_iter_ < 150


@each_machine
def test_a_rare_huge_column_does_not_make_a_fit_crawl(model):
    X, y = blobs(400, 6)
    X[:, 0] = np.where(np.arange(400) % 10, 0, 1e6 * np.abs(X[:, 0]))
    fitted = clone(model).fit(X, y)
    assert fitted.certificate_.status == "optimal"
    assert fitted.n_iter_ < 150


@each_machine
@pytest.mark.filterwarnings("error")
def test_only_the_product_of_c_and_the_weights_matters(model):
    X, y = blobs(k=3)
    tiny = changed(model, C=2.0**665, tol=1e-8).fit(X, y, np.full(len(y), 2.0**-665))
    assert_same_model(tiny, changed(model, tol=1e-8).fit(X, y), atol=0)


@pytest.mark.filterwarnings("error")
def test_scores_that_overflow_are_refused():
    model = LinearSVR(C=100).fit([[0, 1], [1, 0], [2, 2]], [5, -5, 0])
    with pytest.raises(ValueError, match="overflow"):
        model.predict([[1e308, 1e308]])


@each_classifier
def test_a_class_for_each_row_is_refused(model):
    with pytest.raises(ValueError, match=r"5,001 different labels.*LinearSVR"):
        clone(model).fit(np.zeros((5001, 2)), np.arange(5001))


def test_verbose_prints_each_iteration_once(capsys):
    model = LinearSVC(loss="hinge", verbose=1).fit(*blobs())
    numbers = re.findall(r"problem 0, iteration (\d+): primal", capsys.readouterr().out)
    assert numbers == [str(number + 1) for number in range(model.n_iter_)]


@each_machine
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(150, 20), (40, 200)])
def test_the_routes_for_large_problems_agree(model, form, shape, monkeypatch):
    X, y = blobs(*shape, k=3, sep=0.3)
    X = form((X + 2) * (np.random.default_rng(1).random(shape) < 0.2))
    usual = changed(model, C=0.5).fit(X, y)
    monkeypatch.setattr(solve, "LARGEST_FACTOR", 4)
    large = clone(usual).fit(X, y).certificate_
    assert large.status == "optimal"
    assert large.primal == pytest.approx(usual.certificate_.primal, rel=2e-6)


@each_machine
@pytest.mark.parametrize("seed", [None, 3])
def test_threads_fit_the_same_model(model, seed, monkeypatch):
    X, y = blobs(600, 200, k=3, sep=0.2)
    model = changed(model, C=0.002, random_state=seed)
    monkeypatch.setattr(linear, "thread_count", lambda _: 1)
    alone = clone(model).fit(X, y)
    monkeypatch.setattr(linear, "thread_count", lambda _: 3)
    with ThreadPoolExecutor(3) as pool:
        for fitted in pool.map(lambda _: clone(model).fit(X, y), range(3)):
            assert_same_model(fitted, alone, atol=0)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_ends_a_fit_and_leaves_no_model():
    script = """
import numpy as np, widemargin
X = 100 * np.random.default_rng(0).random((6000, 1000))
model = widemargin.LinearSVC(loss="hinge", verbose=1, C=100)
try:
    model.fit(X, np.arange(6000) % 20)
except KeyboardInterrupt:
    print("interrupted", hasattr(model, "classes_"))
"""
    command = [sys.executable, "-u", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        child.stdout.readline()
        time.sleep(0.2)
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=60)[0].endswith("interrupted False\n")


@each_machine
@pytest.mark.parametrize("max_iter", [0, 2])
def test_the_iteration_limit_is_owned_up_to(model, max_iter):
    X, y = datasets.load_iris(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="^Liblinear failed to converge.*Raise max_iter"):
        fitted = changed(model, max_iter=max_iter).fit(X, y)
    best = clone(model).fit(X, y).certificate_
    assert fitted.n_iter_ == max_iter
    for certificate in fitted.certificate_, certify_linear(fitted, X, y):
        assert certificate.status == "iteration_limit"
        assert certificate.kkt_violation > fitted.tol
        assert certificate.dual * (1 - 1e-12) <= best.primal < certificate.primal
        assert certificate.gap == pytest.approx(certificate.primal - certificate.dual)


@each_machine
def test_a_tol_below_rounding_stalls_early(model):
    X, y = datasets.load_wine(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="stalled.*Raise tol"):
        fitted = changed(model, tol=1e-300).fit(X, y)
    assert fitted.certificate_.status == "stalled"
    assert fitted.certificate_.kkt_violation < 1e-9
    assert fitted.n_iter_ < 300


@each_machine
def test_certify_sees_spoilt_weights(model):
    X, y = blobs(k=3)
    X = sparse.csr_array(np.c_[X, np.zeros(len(X))])
    fitted = clone(model).fit(X, y)
    fitted.coef_[..., -1] = 1  # No score changes, only the penalty.
    certificate = certify_linear(fitted, X, y)
    assert certificate.status == "stalled"
    assert certificate.dual == pytest.approx(fitted.certificate_.dual, rel=1e-5)


def test_certify_refuses_other_classes():
    X, y = blobs(k=3)
    with pytest.raises(ValueError, match="Pass the training data"):
        certify_linear(LinearSVC().fit(X, y), X, y + 1)


@each_machine
def test_pickles_hold_plain_data(model):
    X, y = blobs(k=3)
    fitted = clone(model).fit(X, y)
    stored = pickle.dumps(fitted)
    assert b"widemargin." not in stored.replace(b"widemargin.estimators.base", b"")  # For `blank`.
    assert pickle.loads(stored).certificate_ == fitted.certificate_


def test_coefficients_can_be_sparse_or_set():
    X, y = blobs(k=3)
    model = LinearSVC(penalty="l1").fit(X, y)
    scores = model.decision_function(X)
    assert sparse.issparse(model.sparsify().coef_)
    assert certify_linear(model, X, y).status == "optimal"
    for rows in X, sparse.csr_array(X):
        assert_allclose(model.decision_function(rows), scores)
    assert_array_equal(model.densify().decision_function(X), scores)
    if "sparse_interface" in get_config():
        with config_context(sparse_interface="sparray"):
            assert isinstance(model.sparsify().coef_, sparse.csr_array)
    by_hand = LinearSVC()
    with pytest.raises(NotFittedError):
        by_hand.sparsify()
    by_hand.coef_, by_hand.intercept_, by_hand.classes_ = [[1, 0, 0]], [-1], ["no", "yes"]
    assert_array_equal(by_hand.predict(X) == "yes", X[:, 0] > 1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearSVC(penalty="l1", loss="hinge"), "needs the squared hinge"),
        (LinearSVC(penalty="l1", dual=True), "needs dual=False"),
        (LinearSVC(loss="hinge", dual=False), "needs dual=True"),
        (LinearSVR(dual=False), "needs dual=True"),
        (LinearSVR(epsilon=-1), "'epsilon' parameter"),
        (LinearSVC(C=np.inf), "'C' parameter"),
        (LinearSVC(C=1e200), "overflow"),
    ],
)
def test_bad_parameters_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*blobs())
    assert not hasattr(model, "n_features_in_")


@each_machine
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_of_zeros_give_weights_of_zero(model, form):
    fitted = changed(model, fit_intercept=False).fit(form(np.zeros((6, 2))), np.arange(6) % 3)
    assert not fitted.coef_.any()
    assert fitted.intercept_ == 0.0


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("options", [{"fit_intercept": False}, {"intercept_scaling": 50}])
def test_l1_min_c_is_the_threshold(k, options):
    X, y = blobs(101, k=k)
    least = l1_min_c(sparse.csr_array(X), y, **options)
    for factor in 0.999, 1.001:
        model = LinearSVC(penalty="l1", C=factor * least, tol=1e-8, **options).fit(X, y)
        assert (model.coef_.any() or np.any(model.intercept_)) == (factor > 1)
    logistic = svm.l1_min_c(X, y, loss="log", **options)
    assert l1_min_c(X, y, loss="log", **options) == pytest.approx(logistic)


def test_l1_min_c_refuses_data_with_no_threshold():
    with pytest.raises(ValueError, match="Ill-posed"):
        l1_min_c([[0], [0]], [0, 1])


@pytest.mark.parametrize("shape", ["narrow", "text"])
def test_a_path_of_c_starts_each_fit_from_the_last(shape):
    X, path = shapes.rows(shape, 400), {}
    y = shapes.targets(LinearSVC(), X, 3)
    cold = LinearSVC(C=4, tol=1e-6).fit(X, y)
    for C in 1, 4:
        warm = LinearSVC(C=C, tol=1e-6)._fit(X, y, None, path)
    assert warm.certificate_.status == "optimal"
    np.testing.assert_allclose(warm.coef_, cold.coef_, atol=1e-4)
    assert LinearSVC(C=4, tol=1e-6)._fit(X, y, None, path).n_iter_ == 1 < cold.n_iter_
