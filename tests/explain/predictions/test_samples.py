import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.oracle import gram, multipliers
from support.samples import blobs

from widemargin import SVC, SVR, LinearSVC, NuSVC, NuSVR, OneClassSVM, explain


def test_a_hard_margin_with_a_known_answer():
    X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
    found = explain.samples(SVC(kernel="linear", C=np.inf).fit(X, y), X, y)
    assert_allclose(found.w, [0.5, 0.5])
    assert found.margin_width == pytest.approx(8**0.5)
    wanted = {
        "alpha": [0.25, 0, 0.25],
        "y_f": [1, 1.5, 1],
        "distance": np.array([1, 1.5, 1]) * 2**0.5,
        "slack": 0,
        "kkt_violation": 0,
    }
    for name, values in wanted.items():
        assert_allclose(found.table[name], values, atol=1e-12)
    assert "margin width: 2.82843" in repr(found)


@pytest.mark.parametrize("kind", [SVC, svm.SVC])
def test_every_role_and_the_primal_that_the_rows_add_up_to(kind):
    X, y = blobs()
    model = kind(gamma=0.5, C=2, tol=1e-6).fit(X, y)
    found, a = explain.samples(model, X, y), multipliers(model, len(y))
    table, norm = found.table, np.sqrt(a @ gram(X, X, gamma=0.5) @ a)
    assert_allclose(table["alpha"], np.abs(a))
    assert_allclose(table["y_f"], (2 * y - 1) * model.decision_function(X))
    assert_allclose(table["distance"], np.abs(model.decision_function(X)) / norm)
    assert (found.margin_width, found.w) == (pytest.approx(2 / norm), None)
    assert norm**2 / 2 + 2 * table["slack"].sum() == pytest.approx(np.abs(a).sum() - norm**2 / 2)
    assert_array_equal(table["role"] == "misclassified", model.predict(X) != y)
    alpha = table.groupby("role")["alpha"]
    assert alpha.max()["outside the margin"] == 0
    assert alpha.min()["inside the margin"] == alpha.min()["misclassified"] == 2
    assert 0 < alpha.median()["on the margin"] < 2


def test_violations_of_a_fit_that_was_cut_short():
    X, y = blobs()
    with pytest.warns(ConvergenceWarning):
        model = SVC(solver="platt", max_iter=40).fit(X, y)
    alpha, y_f = np.abs(multipliers(model, len(y))), (2 * y - 1) * model.decision_function(X)
    wanted = np.select([alpha == 0, alpha == 1], [1 - y_f, y_f - 1], np.abs(y_f - 1)).clip(0)
    assert wanted.max() > 0.1
    assert_allclose(explain.samples(model, X, y).table["kkt_violation"], wanted, atol=1e-12)


@pytest.mark.parametrize("kind", [SVC, svm.SVC])
def test_rows_without_weight_keep_their_place(kind):
    (X, y), weights = blobs(), np.arange(120) >= 30
    table = explain.samples(kind(gamma=0.5).fit(X, y, 1.0 * weights), X, y, weights).table
    rest = explain.samples(kind(gamma=0.5).fit(X[30:], y[30:]), X[30:], y[30:]).table
    assert not table[["alpha", "kkt_violation"]][:30].any(axis=None)
    assert_allclose(table["alpha"][30:], rest["alpha"], atol=1e-9)


@pytest.mark.parametrize("kind", [SVC, svm.SVC])
def test_each_pair_of_classes_is_as_its_own_fit(kind):
    X, numbers = blobs(90, k=3)
    y, settings = np.array(["a", "b", "c"])[numbers], {"kernel": "linear", "tol": 1e-7}
    found = explain.samples(kind(**settings).fit(X, y), X, y)
    assert list(found.pairs) == [("a", "b"), ("a", "c"), ("b", "c")]
    assert len(found.table) == 2 * len(y)
    assert found.margin_width == min(part.margin_width for part in found.pairs.values())
    for pair, part in found.pairs.items():
        rows = np.flatnonzero(np.isin(y, pair))
        alone = explain.samples(SVC(**settings).fit(X[rows], y[rows]), X[rows], y[rows])
        assert_array_equal(part.table.index, rows)
        assert_allclose(part.table[["alpha", "y_f"]], alone.table[["alpha", "y_f"]], atol=1e-4)
        assert_allclose(part.w, -alone.w, atol=1e-4)  # Here y is +1 for the first class.


@pytest.mark.parametrize("form", ["sparse", "precomputed", "callable", "frame in a pipeline"])
def test_every_form_of_input_gives_the_same_table(form):
    X, y = blobs(60)
    X, settings = StandardScaler().fit_transform(X), {"gamma": 0.5, "tol": 1e-8}
    model, given = {
        "sparse": (SVC(**settings), sparse.csr_array(X)),
        "precomputed": (SVC(kernel="precomputed", **settings), gram(X, X, gamma=0.5)),
        "callable": (SVC(kernel=lambda A, B: gram(A, B, gamma=0.5), **settings), X),
        "frame in a pipeline": (
            make_pipeline(StandardScaler(), SVC(**settings)),
            pd.DataFrame(7 * X, [f"row {n}" for n in range(60)]),
        ),
    }[form]
    wanted = explain.samples(SVC(**settings).fit(X, y), X, y).table
    wanted.index = getattr(given, "index", wanted.index)
    table = explain.samples(model.fit(given, y), given, y).table
    pd.testing.assert_frame_equal(table, wanted, atol=1e-5)


@pytest.mark.parametrize("name", ["NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("ours", [True, False])
def test_in_the_other_machines_roles_agree_with_multipliers(name, ours):
    X, y = blobs()
    y = X[:, 0] + np.sin(3 * X[:, 1]) if "SVR" in name else y
    kinds = {kind.__name__: kind for kind in (NuSVC, SVR, NuSVR, OneClassSVM)}
    model = (kinds[name] if ours else getattr(svm, name))(gamma=0.5, tol=1e-4).fit(X, y)
    table = explain.samples(model, X, y).table
    assert_allclose(table["alpha"], np.abs(multipliers(model, len(y))))
    assert table["kkt_violation"].max() < 1e-3
    roomy = table["role"].isin(["outside the margin", "inside the tube", "inside the region"])
    assert roomy.any()
    assert not table["alpha"][roomy].any()
    assert_allclose(table["alpha"][table["slack"] > 1e-3], table["alpha"].max())
    if "SVR" in name:
        assert_allclose(table["residual"], y - model.predict(X), atol=1e-9)


def test_what_cannot_be_explained_is_refused():
    X, y = blobs()
    with pytest.raises(NotFittedError):
        explain.samples(SVC(), X, y)
    with pytest.raises(ValueError, match="not fitted on this"):
        explain.samples(SVC().fit(X, y), X[::-1], y[::-1])
    with pytest.raises(TypeError, match="keeps no multipliers"):
        explain.samples(LinearSVC().fit(X, y), X, y)
    with pytest.raises(TypeError, match="but got a StandardScaler"):
        explain.samples(StandardScaler().fit(X), X, y)
