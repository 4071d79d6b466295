import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.oracle import gram
from support.outside import data_set
from support.samples import blobs

from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, explain

X, y = blobs()
TARGET = X[:, 0] + np.sin(X[:, 1])


def findings(model, X=X, y=y, weights=None, **options):
    found = explain.diagnose(model.fit(X, y, weights), X, y, weights, **options)
    assert all(finding.message.endswith(".") and finding.remedy for finding in found)
    return {finding.kind: finding for finding in found}


HEALTHY = [
    SVC(), SVC(C=100), SVC(C=0.1), SVC(kernel="linear"), SVC(kernel="poly", coef0=1),
    SVC(solver="second-order"), NuSVC(), LinearSVC(), OneClassSVM(nu=0.1), svm.SVC(), svm.NuSVC(),
    svm.LinearSVC(),
]  # fmt: skip


@pytest.mark.parametrize("model", HEALTHY, ids=repr)
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_a_healthy_fit_raises_no_alarm(model, name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), model).fit(X, y)
    assert repr(explain.diagnose(pipeline, X, y)) == "Nothing amiss was found."


@pytest.mark.parametrize("model", [SVR(), NuSVR(), LinearSVR(), svm.SVR(kernel="linear")], ids=repr)
def test_a_healthy_regression_raises_no_alarm(model):
    assert findings(model, y=TARGET) == {}


def test_healthy_sparse_precomputed_and_callable_fits_raise_no_alarm():
    assert findings(SVC(), sparse.csr_array(np.column_stack([X, 0 * y]))) == {}
    assert findings(SVC(kernel="precomputed"), gram(X, X).astype(np.float32)) == {}
    assert findings(SVC(kernel=gram)) == {}


def test_heart_scale_raises_no_alarm():
    assert findings(SVC(), *data_set("heart_scale")) == {}


@pytest.mark.parametrize("kind", [SVC, svm.SVC])
def test_a_fit_cut_short_names_its_worst_violators(kind):
    model = kind(max_iter=10)
    with pytest.warns(ConvergenceWarning):
        found = findings(model)
    assert list(found) == ["not_converged", "worst_violators"]
    assert "Raise max_iter" in found["not_converged"].remedy
    worst = explain.samples(model, X, y).table["kkt_violation"]
    assert f"are {worst.idxmax()} (by {worst.max():.3g})" in found["worst_violators"].message


def test_a_wrong_answer_that_scikit_learn_calls_converged():
    found = findings(svm.SVC(kernel="linear"), X + 1e4)
    assert "float64 check disagrees" in found["not_converged"].message
    assert findings(SVC(kernel="linear"), X + 1e4) == {}


def test_a_linear_fit_of_scikit_learns_that_was_cut_short():
    with pytest.warns(ConvergenceWarning):
        found = findings(svm.LinearSVC(loss="hinge", max_iter=2, random_state=0))
    assert list(found) == ["not_converged"]


@pytest.mark.parametrize("model", [SVC(), LinearSVC()], ids=repr)
def test_unscaled_and_constant_columns_are_named(model):
    table = pd.DataFrame({"age": X[:, 0], "income": 1e3 * X[:, 1], "year": 2020.0})
    found = findings(model, table)
    assert "column 'income' spans" in found["unscaled_columns"].message
    assert "Column 'year' has the same value" in found["constant_columns"].message
    assert "column 1 spans" in findings(model, table.to_numpy())["unscaled_columns"].message
    named = findings(model, table.to_numpy(), feature_names=["a", "b", "c"])
    assert "column 'b' spans" in named["unscaled_columns"].message


def test_columns_are_judged_after_a_pipelines_preprocessing():
    table = pd.DataFrame({"age": X[:, 0], "income": 1e3 * X[:, 1], "year": 2020.0})
    (finding,) = explain.diagnose(make_pipeline(StandardScaler(), SVC()).fit(table, y), table, y)
    assert "Column 'year' has" in finding.message


def test_the_wrong_number_of_names_is_refused():
    with pytest.raises(ValueError, match="2 names, for 3 columns"):
        findings(SVC(), feature_names=["a", "b"])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_only_duplicates_that_contradict_and_have_weight_are_reported(form):
    rows = X.copy()
    rows[10] = rows[4]
    assert findings(SVC(), form(rows)) == {}
    rows[51] = rows[20]
    assert "Rows 20 and 51" in findings(SVC(), form(rows))["contradictory_duplicates"].message
    assert findings(SVC(), form(rows), weights=1.0 * (np.arange(120) != 51)) == {}
    assert "targets" in findings(SVR(), form(rows), TARGET)["contradictory_duplicates"].message


@pytest.mark.parametrize(
    ("kind", "model", "rows", "targets"),
    [
        ("indefinite_kernel", SVC(kernel="sigmoid", gamma=1, coef0=-1), X, y),
        ("indefinite_kernel", SVC(kernel="precomputed"), gram(X, X) - 0.5 * np.eye(120), y),
        ("gamma_too_large", SVC(gamma=1e3), X, y),
        ("gamma_too_large", svm.SVC(gamma=1e3), X, y),
        ("gamma_too_large", SVR(gamma=1e3), X, TARGET),
        ("gamma_too_small", SVC(gamma=1e-7), X, y),
        ("C_too_small", SVC(C=1e-5), X, y),
        ("C_too_small", LinearSVC(C=1e-6), X, y),
        ("C_too_small", SVR(), X, 1e5 * TARGET),
        ("C_too_large", SVC(kernel="linear", C=1e6), X, y),
        ("nu_too_small", NuSVC(nu=0.1, gamma=0.1), X, y),
        ("epsilon_too_large", SVR(epsilon=10), X, TARGET),
        ("constant_model", SVC(kernel="linear", C=10), X, np.arange(120) // 2 % 3 == 0),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_degenerate_model_gets_its_finding_and_no_other(kind, model, rows, targets):
    assert list(findings(model, rows, targets)) == [kind]


def test_imbalance_is_reported_until_its_remedy_is_taken():
    rows = np.flatnonzero((y == 0) | (np.arange(120) < 12))
    model, labels = SVC(), np.array(["common", "rare"])[y[rows]]
    message = findings(model, X[rows], labels)["imbalance"].message
    assert "'common' outweighs class 'rare' by 10 to 1" in message
    assert f"{np.mean(model.predict(X[rows])[labels == 'rare'] == 'rare'):.0%}" in message
    assert findings(SVC(class_weight="balanced"), X[rows], labels) == {}


def test_columns_of_very_wide_sparse_rows_keep_their_numbers():
    values = np.column_stack([np.arange(12.0) + 1, np.full(12, 7.0)]).ravel()
    X = sparse.csr_array((values, np.tile([5, 2**20], 12), np.arange(0, 25, 2)), (12, 2**20 + 1))
    y = np.arange(12) > 5
    (finding,) = explain.diagnose(SVC(gamma=0.1).fit(X, y), X, y)
    assert finding.message.startswith(f"Column {2**20} has the same value")
