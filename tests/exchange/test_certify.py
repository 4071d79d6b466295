"""`certify` on scikit-learn's models, and on models or data that do not belong together."""

import numpy as np
import pytest
import sklearn.svm
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support.audit import assert_truthful, audits
from support.oracle import gram, model_gram
from support.samples import blobs
from support.shapes import SMALL, each_machine, example

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, certify


def theirs(machine):
    return getattr(sklearn.svm, machine.__name__)


@each_machine
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    "options", [{}, {"kernel": "poly", "coef0": 1}, {"gamma": "scale"}], ids=str
)
def test_scikit_learn_finds_the_same_optimum(machine, form, options):
    ours, X, y = example(machine, SMALL, classes=3, **options)
    peer = example(theirs(machine), SMALL, tol=1e-6, **options)[0]
    X, weights = form(X), 1.0 + np.arange(SMALL) % 2 * ("gamma" not in options)
    certificate = certify(peer.fit(X, y, weights), X, y, weights)
    assert certificate.kkt_violation < 1e-3
    assert certificate.dual == pytest.approx(ours.fit(X, y, weights).certificate_.dual, rel=1e-4)
    assert len(certificate.pairs) == len(ours.certificate_.pairs)


@each_machine
def test_a_peer_that_was_stopped_early_is_measured_truly(machine):
    peer, X, y = example(theirs(machine), SMALL, max_iter=5)
    with pytest.warns(ConvergenceWarning):
        peer.fit(X, y)
    certificate = certify(peer, X, y)
    assert certificate.status == "iteration_limit"
    assert_truthful(certificate, peer, model_gram(peer, X, X), y)


def test_a_peer_that_wrongly_believes_it_converged_is_found_out():
    X, y = blobs(300, 4, sep=0.7)
    peer = sklearn.svm.SVC(C=1e5, gamma=1e-3).fit(X, y)
    certificate = certify(peer, X, y)
    assert (peer.fit_status_, certificate.status) == (0, "stalled")
    [audit] = audits(peer, model_gram(peer, X, X), y)
    assert certificate.kkt_violation == pytest.approx(audit.violation, rel=1e-5)


def test_a_peers_dropped_rows_and_precomputed_kernel():
    X, y = blobs()
    weights, K = np.arange(len(y)) >= 30, gram(X, X, gamma=0.5)
    peer = sklearn.svm.SVC(gamma=0.5, tol=1e-5).fit(X, y, weights)
    assert certify(peer, X, y, weights).dual == pytest.approx(39.363189, rel=1e-6)
    peer = sklearn.svm.SVC(kernel="precomputed", tol=1e-5).fit(K[30:, 30:], y[30:])
    assert certify(peer, K[30:, 30:], y[30:]).dual == pytest.approx(39.363189, rel=1e-6)


@each_machine
def test_the_models_own_claim_is_not_taken_on_trust(machine):
    model, X, y = example(machine, SMALL)
    model.fit(X, y).set_params(gamma=0.9)
    assert certify(model, X, y).status != "optimal"


@pytest.mark.parametrize("machine", [SVC, NuSVC, SVR, NuSVR])
@pytest.mark.parametrize("offset", [1e4, 1e8])
def test_a_linear_model_far_from_the_origin_is_still_optimal(machine, offset):
    model, X, y = example(machine, SMALL, classes=3, kernel="linear")
    if machine is NuSVC:
        model.nu = 0.8
    assert certify(model.fit(X + offset, y), X + offset, y).status == "optimal"


def test_a_one_class_model_with_huge_kernel_values_is_still_optimal():
    model, X, _ = example(OneClassSVM, 600, kernel="poly", nu=1)
    assert certify(model.fit(X + 100), X + 100).status == model.certificate_.status == "optimal"


@pytest.mark.parametrize("error", [-0.5, 0.5])
def test_a_spoilt_intercept_is_not_optimal(error):
    X, y = blobs()
    peer = sklearn.svm.SVC(tol=1e-3).fit(X, y)
    peer.intercept_ = peer.intercept_ + error
    certificate = certify(peer, X, y)
    assert certificate.gap > 1
    assert certificate.status != "optimal"


@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: (X[:50], y[:50]),
        lambda X, y: (X[::-1], y[::-1]),
        lambda X, y: (X + 1, y),
        lambda X, y: (X, 1 - y),
        lambda X, y: (X, y + 5),
        lambda X, y: (X, y, np.full(len(y), 0.5)),
    ],
    ids=[
        "fewer rows",
        "other order",
        "other rows",
        "other labels",
        "other classes",
        "other weights",
    ],
)
def test_other_data_is_refused(change):
    X, y = blobs()
    with pytest.raises(ValueError, match="not fitted on this X, y and sample_weight"):
        certify(SVC().fit(X, y), *change(X, y))


def test_other_models_are_refused():
    X, y = blobs()
    with pytest.raises(NotFittedError):
        certify(SVR(), X, y)
    for model in Ridge(), make_pipeline(Ridge()):
        with pytest.raises(TypeError, match="Expected a fitted support vector machine"):
            certify(model.fit(X, y), X, y)


def test_a_search_stands_for_its_best_model():
    X, y = blobs()
    search = GridSearchCV(SVC(), {"C": [0.5, 2]}, cv=2).fit(X, y)
    assert certify(search, X, y).dual == pytest.approx(search.best_estimator_.certificate_.dual)


@pytest.mark.parametrize("offset", [1e12, 1e14])
def test_a_linear_model_too_far_from_zero_for_float64_is_not_called_optimal(offset):
    X, y = blobs(80)
    with pytest.warns(ConvergenceWarning, match="far from zero"):
        model = SVC(kernel="linear").fit(X + offset, y)
    assert model.certificate_.status == "stalled"
    near = SVC(kernel="linear").fit(X + 1e9, y)
    assert certify(near, X + 1e9, y).status == near.certificate_.status == "optimal"


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["support_vectors_", "dual_coef_", "intercept_", "coef_"])
def test_a_certified_model_cannot_be_written_to(name, form):
    X, y = blobs(40)
    values = getattr(SVC(kernel="linear").fit(form(X), y), name)
    with pytest.raises(ValueError, match="read-only"):
        values *= 2
