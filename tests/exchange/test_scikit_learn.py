"""`to_sklearn` and `from_sklearn`."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from support.samples import blobs

import widemargin as wm
from widemargin.exchange.scikit_learn import convert

pytestmark = pytest.mark.filterwarnings("ignore:.*`prob.* was deprecated:FutureWarning")

QUERIES = np.random.default_rng(1).normal(1, 2, size=(200, 3))
CASES = [
    ("SVC", 2, {"probability": True}),
    ("SVC", 4, {"probability": True, "break_ties": True, "class_weight": "balanced"}),
    ("SVC", 3, {"kernel": "linear", "decision_function_shape": "ovo"}),
    ("NuSVC", 3, {"kernel": "poly", "degree": 2, "coef0": 1, "nu": 0.7, "probability": True}),
    ("SVR", 4, {"kernel": "sigmoid", "gamma": 0.01}),
    ("SVR", 4, {"epsilon": 50}),
    ("NuSVR", 4, {"gamma": "auto"}),
    ("OneClassSVM", 2, {}),
    ("LinearSVC", 2, {"fit_intercept": False}),
    ("LinearSVC", 4, {"penalty": "l1", "C": 0.1}),
    ("LinearSVR", 4, {"loss": "squared_epsilon_insensitive"}),
]
ATTRIBUTES = (
    "classes_", "class_weight_", "coef_", "dual_coef_", "intercept_", "n_features_in_", "n_iter_",
    "n_support_", "offset_", "support_", "support_vectors_",
)  # fmt: skip


def assert_predicts_alike(found, wanted, rows):
    for method in "predict", "decision_function", "score_samples", "predict_proba":
        assert hasattr(found, method) == hasattr(wanted, method)
        if hasattr(wanted, method):
            left, right = getattr(found, method)(rows), getattr(wanted, method)(rows)
            assert (left.shape, left.dtype.kind) == (right.shape, right.dtype.kind)
            if left.dtype.kind != "f":
                assert left.tolist() == right.tolist()
            else:  # scikit-learn's iteration for probabilities stops at a residual of 0.005.
                assert np.abs(left - right).max() <= (0.01 if "proba" in method else 1e-9)


def needs_widemargin(model):
    return b"widemargin" in pickle.dumps(model)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("name", "n_classes", "options"), CASES)
@pytest.mark.parametrize("direction", ["to", "from"])
def test_every_estimator_both_ways(direction, name, n_classes, options, container):
    source, target = (wm, svm) if direction == "to" else (svm, wm)
    X, y = blobs(k=n_classes)
    X = container(X * (abs(X) > 0.3))
    model = getattr(source, name)(**options).fit(X, 3 * y - 1)
    converted = getattr(wm, f"{direction}_sklearn")(model)
    assert type(converted) is getattr(target, name)
    assert needs_widemargin(converted) == (target is wm)
    assert getattr(converted, "certificate_", None) is None
    assert options.items() <= converted.get_params().items()
    assert_predicts_alike(converted, model, container(QUERIES))
    if options.get("epsilon", 0) < 50:  # Empty arrays differ in shape.
        for attribute in filter(lambda attribute: hasattr(model, attribute), ATTRIBUTES):
            left, right = getattr(converted, attribute), getattr(model, attribute)
            assert sparse.issparse(left) == sparse.issparse(right)
            assert np.max(abs(left - right)) < 1e-12
    clone(converted).fit(X, y)


@settings(max_examples=15)
@given(st.integers(2, 6), st.integers(1, 9), st.booleans(), st.sampled_from(["rbf", "linear"]))
def test_the_way_there_and_back_changes_no_bit(n_classes, width, is_sparse, kernel):
    X, y = blobs(40, width, n_classes)
    X = sparse.csr_array(X * (X > 0.5)) if is_sparse else X
    model = wm.SVC(kernel=kernel, probability=True).fit(X, y)
    wm.save(wm.from_sklearn(wm.to_sklearn(model)), "model.wm")
    np.testing.assert_array_equal(wm.load("model.wm").predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(("source", "conversion"), [(wm, wm.to_sklearn), (svm, wm.from_sklearn)])
def test_names_labels_and_the_users_kernels(source, conversion):
    X, y = blobs(k=3)
    frame, queries = (pd.DataFrame(rows, columns=["a", "b", "c"]) for rows in (X, QUERIES))
    for model, rows in [
        (source.SVC().fit(frame, np.array(["é", "猫", "b"])[y]), queries),
        (source.SVC().fit(X.astype(np.float32), y > 0), QUERIES),
        (source.LinearSVC().fit(X, y).sparsify(), QUERIES),
        (source.SVC(kernel="precomputed").fit(X @ X.T, y), QUERIES @ X.T),
        (source.SVC(kernel=rbf_kernel).fit(X, y), QUERIES),
        (source.SVR(kernel=rbf_kernel).fit(sparse.csr_matrix(X), y), QUERIES),
    ]:
        assert_predicts_alike(conversion(model), model, rows)
    with pytest.raises(ValueError, match="feature names"):
        conversion(source.SVC().fit(frame, y)).predict(queries[["c", "b", "a"]])


@pytest.mark.parametrize(("source", "conversion"), [(wm, wm.to_sklearn), (svm, wm.from_sklearn)])
def test_every_machine_inside_a_wrapper_is_converted(source, conversion):
    X, y = blobs(k=3)
    selection = SelectFromModel(source.LinearSVC(), threshold=0)
    pipeline = make_pipeline(StandardScaler(), selection, source.SVC())
    for model in [
        pipeline,
        GridSearchCV(pipeline, {"svc": [source.SVC(), source.NuSVC(nu=0.7)]}, cv=2),
        CalibratedClassifierCV(source.SVC(), cv=2),
    ]:
        before = pickle.dumps(model.fit(X, y))
        converted = conversion(model)
        assert type(converted) is type(model)
        assert (b"widemargin" if source is wm else b"sklearn.svm") not in pickle.dumps(converted)
        assert pickle.dumps(model) == before
        assert_predicts_alike(converted, model, QUERIES)
    model = make_pipeline(FunctionTransformer(lambda rows: rows / 2), source.SVR()).fit(X, y)
    assert_predicts_alike(conversion(model), model, QUERIES)


def test_our_search_becomes_its_best_estimator():
    search = wm.SVCCV(Cs=[3], gammas=[0.2], cv=2, probability=True).fit(*blobs())
    converted = wm.to_sklearn(search)
    assert (type(converted), converted.C, converted.gamma) == (svm.SVC, 3, 0.2)
    assert_predicts_alike(converted, search, QUERIES)


def test_a_converted_model_shares_no_array_with_its_source():
    for source, conversion in (wm, wm.to_sklearn), (svm, wm.from_sklearn):
        model = source.SVC().fit(*blobs())
        assert not np.shares_memory(conversion(model).support_vectors_, model.support_vectors_)


def test_a_model_from_libsvm_converts(command):
    X, y = blobs(40, k=3)
    for model, rows in (
        (wm.SVC().fit(X, y), QUERIES),
        (wm.SVC(kernel="precomputed").fit(X @ X.T, y), QUERIES @ X.T),
    ):
        wm.save(model, "m.wm")
        command("convert m.wm m.model")
        command(f"convert m.model m.wm --features {rows.shape[1]}")
        assert_predicts_alike(wm.to_sklearn(wm.load("m.wm")), model, rows)


@pytest.mark.filterwarnings("ignore:Empty cells")
def test_a_table_model_becomes_a_pipeline(command, table):
    table.loc[[5, 9], "shape"] = np.nan
    table.to_csv("fruit.csv", index=False)
    command("train fruit.csv --target fruit --probability --no-score --output model.wm")
    model = wm.load("model.wm")
    model.estimator_.set_params(predict_by_probability=False)
    converted = wm.to_sklearn(model)
    assert not needs_widemargin(converted)
    assert_predicts_alike(converted, model, pd.read_csv("fruit.csv").iloc[:, ::-1])


def test_truth_values_and_codes_are_categories_as_a_data_frame_holds_them(table):
    rows = table[["year"]].assign(ripe=table.year > 2001, zone=np.arange(90) % 11)
    model = wm.TableModel(wm.SVR(), categorical=["ripe", "zone"]).fit(rows, table.year**2)
    assert_predicts_alike(wm.to_sklearn(model), model, rows)


def test_what_the_other_side_cannot_hold_is_named():
    X, y = blobs(k=3)
    with pytest.raises(ValueError, match="predict_by_probability"):
        wm.to_sklearn(wm.SVC(probability=True, predict_by_probability=True).fit(X, y))
    for source, conversion in (wm, wm.to_sklearn), (svm, wm.from_sklearn):
        with pytest.raises(TypeError, match="Tweaked is a subclass"):
            conversion(type("Tweaked", (source.SVC,), {})().fit(X, y))
        with pytest.raises(TypeError, match="Ridge is no support vector machine"):
            conversion(Ridge().fit(X, y))
        with pytest.raises(NotFittedError):
            conversion(make_pipeline(StandardScaler(), source.SVC()))
    altered = svm.SVC().fit(X, y)
    altered.support_vectors_ = altered.support_vectors_[1:]
    with pytest.raises(ValueError, match="cannot be converted: its matrix of support vectors"):
        wm.from_sklearn(altered)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: vars(model).update(_gamma=0.01), "decision_function"),
        (lambda model: vars(model).update(_probA=-model._probA), "predict_proba"),
        (lambda model: vars(model).update(classes_=model.classes_[::-1]), "predict\\."),
        (lambda model: vars(model).pop("_sparse"), "_sparse"),
    ],
)
def test_a_conversion_checks_its_result(monkeypatch, change, message):
    write = convert.write_kernel_model
    monkeypatch.setattr(convert, "write_kernel_model", lambda *a: (write(*a), change(a[0])))
    with pytest.raises(ValueError, match=f"does not reproduce .*{message}"):
        wm.to_sklearn(wm.SVC(probability=True).fit(*blobs()))


def test_the_way_from_scikit_learn_is_checked_too(monkeypatch):
    model = svm.SVR().fit(*blobs())
    other = copy.deepcopy(model)
    other._intercept_ += 0.001
    read = convert.read_kernel_model
    monkeypatch.setattr(convert, "read_kernel_model", lambda _: read(other))
    with pytest.raises(ValueError, match="does not reproduce the model's predict"):
        wm.from_sklearn(model)


@pytest.mark.slow
def test_a_converted_model_loads_where_widemargin_cannot_be_imported():
    model = make_pipeline(StandardScaler(), wm.SVC()).fit(*blobs(k=3))
    Path("case").write_bytes(pickle.dumps((wm.to_sklearn(model), QUERIES, model.predict(QUERIES))))
    script = """
import pickle, sys
sys.modules["widemargin"] = None
model, rows, labels = pickle.load(open("case", "rb"))
assert (model.predict(rows) == labels).all()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
