"""The estimators inside scikit-learn's tools, in pickles, and with kernels of the user's own."""

import inspect
import pickle
import pickletools
import threading

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_wine
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.audit import outputs
from support.oracle import dense, gram
from support.samples import blobs
from support.shapes import SMALL, each_machine, example

import widemargin
from widemargin import SVC, NuSVC

TIGHT = {"tol": 1e-7, "gamma": 0.1}
TOOLS = {
    "grid search": (
        lambda svm: GridSearchCV(svm.SVC(**TIGHT), {"C": [0.01, 1], "kernel": ["rbf", "poly"]}),
        "decision_function",
    ),
    "calibration": (lambda svm: CalibratedClassifierCV(svm.NuSVC(**TIGHT)), "predict_proba"),
    "one against rest": (lambda svm: OneVsRestClassifier(svm.SVC(**TIGHT)), "decision_function"),
    "RFE of classes": (lambda svm: RFE(svm.SVC(kernel="linear", **TIGHT)), "transform"),
    "RFE of targets": (lambda svm: RFE(svm.NuSVR(kernel="linear", **TIGHT)), "transform"),
    "bagged classes": (lambda svm: BaggingClassifier(svm.SVC(**TIGHT), random_state=0), "predict"),
    "bagged targets": (lambda svm: BaggingRegressor(svm.SVR(**TIGHT), random_state=0), "predict"),
}


@pytest.mark.parametrize("name", TOOLS)
def test_a_pipeline_gives_what_it_gives_with_scikit_learns_classes(name):
    (build, method), (X, y) = TOOLS[name], load_wine(return_X_y=True)
    ours, theirs = (
        getattr(make_pipeline(StandardScaler(), build(svm)).fit(X, y), method)(X)
        for svm in (widemargin, sklearn.svm)
    )
    assert_allclose(ours, theirs, atol=1e-4)


@each_machine
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_attributes_follow_scikit_learns_conventions(machine, classes, kernel):
    options = {"kernel": kernel, "gamma": 0.7, "tol": 1e-7}
    if machine is NuSVC:  # A smaller nu leaves neighbouring classes without a margin.
        options["nu"] = 0.85
    ours, X, y = example(machine, SMALL, classes=classes, **options)
    theirs = getattr(sklearn.svm, machine.__name__)(**options).fit(X, y)
    ours.fit(X, y)
    names = ["support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_", "coef_"]
    names += ["classes_", "offset_", "shape_fit_", "fit_status_", "n_features_in_"]
    for name in names:
        assert hasattr(ours, name) == hasattr(theirs, name), name
        if hasattr(ours, name):
            actual, expected = np.asarray(getattr(ours, name)), np.asarray(getattr(theirs, name))
            assert_allclose(actual, expected, rtol=1e-3, atol=1e-3, err_msg=name, strict=True)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-3)


@each_machine
def test_the_defaults_are_scikit_learns(machine):
    theirs, ours = getattr(sklearn.svm, machine.__name__)().get_params(), machine().get_params()
    assert {name for name, value in theirs.items() if ours[name] != value} <= {"probability"}
    X, y = blobs()
    assert_array_equal(outputs(machine(**theirs).fit(X, y), X), outputs(machine().fit(X, y), X))


@pytest.mark.parametrize(
    "parameters", [{"cache_size": np.int32(4000)}, {"class_weight": {0: 1, 1: 5}}], ids=str
)
def test_parameters_are_taken_as_loosely_as_by_scikit_learn(parameters):
    X, y = blobs()
    ours = SVC(**TIGHT, **parameters).fit(X, y.astype(str))
    theirs = sklearn.svm.SVC(**TIGHT, **parameters).fit(X, y)
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-4)


def test_the_source_of_every_public_class_can_be_inspected():
    for kind in filter(inspect.isclass, (getattr(widemargin, name) for name in widemargin.__all__)):
        assert f"class {kind.__name__}" in inspect.getsource(kind)


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="an older scikit-learn")
@each_machine
def test_sparse_attributes_follow_the_sparse_interface(machine):
    model, X, y = example(machine, SMALL, kernel="linear")
    with sklearn.config_context(sparse_interface="sparray"):
        model.fit(sparse.csr_matrix(X), y)
    for attribute in model.support_vectors_, model.dual_coef_, model.coef_:
        assert isinstance(attribute, sparse.csr_array)


def test_break_ties_follows_the_scores():
    X, y = blobs(90, 2, 5, sep=0.2)
    model, queries = SVC(gamma=2).fit(X, y), blobs(2000, 2, sep=0)[0]
    best = model.decision_function(queries).argmax(axis=1)
    assert (model.predict(queries) != best).any()
    assert_array_equal(model.set_params(break_ties=True).predict(queries), best)


def test_cross_validation_cuts_a_precomputed_kernel_both_ways():
    X, y = blobs()
    scores = cross_val_score(SVC(kernel="precomputed"), gram(X, X), y)
    assert_array_equal(scores, cross_val_score(SVC(gamma=1), X, y))


@each_machine
@pytest.mark.parametrize("shape", ["narrow", "text"])
def test_a_pickle_names_only_the_public_class_and_loses_nothing(machine, shape):
    model, X, y = example(machine, SMALL, shape, 3)
    expected = outputs(model.fit(X, y), X)
    stored = pickle.dumps(model)
    words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
    assert {word for word in words if "widemargin" in word} == {"widemargin"}
    copy = pickle.loads(stored)
    assert_array_equal(outputs(copy, X), expected)
    assert copy.certificate_ == model.certificate_
    assert_array_equal(dense(clone(copy).fit(X, y).dual_coef_), dense(model.dual_coef_))


@each_machine
def test_a_model_shares_no_memory_with_its_input(machine):
    model, X, y = example(machine, SMALL)
    rows, targets, weights = X.copy(), y.copy(), np.ones(SMALL)
    expected = outputs(clone(model).fit(X, y), X)
    model.fit(rows, targets, weights)
    assert_array_equal(np.c_[rows, targets, weights], np.c_[X, y, np.ones(SMALL)])
    rows[:], targets[:] = 0, 0
    assert_array_equal(outputs(model, X), expected)


def test_a_refit_forgets_the_last_model():
    (X, y), model = blobs(), SVC()
    before = model.fit(X, y).decision_function(X)
    assert_allclose(model.fit(X, 1 - y).decision_function(X), -before, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_callable_gets_blocks_of_objects_and_predicts_from_support_vectors_alone(classes):
    X, y = blobs(3000, k=classes, sep=3)
    names, calls, threads = [f"row {i}" for i in range(3000)], [], set()

    def kernel(left, right):
        calls.append((left, right))
        threads.add(threading.get_ident())
        return gram(*(X[[int(name[4:]) for name in side]] for side in (left, right)), gamma=0.1)

    SVC(kernel=kernel).fit(names, y)
    assert calls == [(names, names)]  # The whole matrix fits in the cache.

    calls.clear()
    model = SVC(kernel=kernel, n_jobs=2, cache_size=60).fit(names, y)
    sizes = [len(left) * len(right) for left, right in calls]
    assert max(sizes) < 3000**2 / 8
    assert len(calls) < 300

    calls.clear()
    assert_array_equal(model.predict(names[:500]), SVC(gamma=0.1).fit(X, y).predict(X[:500]))
    assert {name for _, right in calls for name in right} == {names[i] for i in model.support_}
    assert sum(len(left) * len(right) for left, right in calls) == 500 * len(model.support_)
    assert threads == {threading.get_ident()}
