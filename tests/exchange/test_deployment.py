"""Thresholds, calibration, selectors and scaled targets, in every export; and compression."""

import ctypes
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import make_classification, make_moons
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler
from support.compiled_c import compiled

import widemargin as wm
from widemargin import explain
from widemargin.kernels.kinds import BUILT_IN

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Of a RFE")]

X, MANY = make_classification(240, 5, n_informative=4, n_redundant=0, n_classes=4, random_state=0)
X = X - X.min()
TWO, AMOUNTS = np.array(["no", "yes"])[MANY % 2], 1e3 * np.sin(X[:, 0]) + 50 * X[:, 1]


def calibrated(method, machine=None):
    return CalibratedClassifierCV(machine or wm.SVC(), method=method, ensemble=False)


WRAPPED = {
    "threshold": (FixedThresholdClassifier(wm.SVC(), threshold=0.4), TWO),
    "first class": (FixedThresholdClassifier(wm.LinearSVC(), threshold=0.2, pos_label="no"), TWO),
    "probability": (FixedThresholdClassifier(wm.SVC(probability=True), threshold=0.3), TWO),
    "tuned": (TunedThresholdClassifierCV(make_pipeline(StandardScaler(), wm.SVC())), TWO),
    "sigmoid": (calibrated("sigmoid"), MANY),
    "isotonic": (calibrated("isotonic", wm.LinearSVC()), MANY),
    "both": (FixedThresholdClassifier(calibrated("isotonic"), threshold=0.31), TWO),
    "selector": (make_pipeline(StandardScaler(), SelectKBest(k=3), Normalizer(), wm.SVC()), MANY),
    "RFE": (make_pipeline(MinMaxScaler(clip=True), RFE(wm.SVC(kernel="linear")), wm.SVC()), TWO),
    "target": (TransformedTargetRegressor(wm.SVR(), transformer=StandardScaler()), AMOUNTS),
    "linear target": (
        TransformedTargetRegressor(wm.LinearSVR(), transformer=MinMaxScaler()),
        AMOUNTS,
    ),
}
if "temperature" in str(CalibratedClassifierCV._parameter_constraints["method"][0]):
    WRAPPED["temperature"] = calibrated("temperature"), MANY
MACHINES = {
    "ovo": (wm.SVC(decision_function_shape="ovo"), MANY),
    "ties": (wm.SVC(break_ties=True), MANY),
    "likeliest": (wm.SVC(probability=True, predict_by_probability=True), MANY),
    "NuSVC": (wm.NuSVC(probability=True), TWO),
    "NuSVR": (wm.NuSVR(), AMOUNTS / 1e3),
    "one class": (wm.OneClassSVM(nu=0.3), None),
    "LinearSVC": (wm.LinearSVC(), MANY),
    "LinearSVR": (wm.LinearSVR(), AMOUNTS / 1e3),
    "search": (wm.SVCCV(Cs=[1], gammas=[0.1]), TWO),
    "no vectors": (wm.SVR(epsilon=1e4), AMOUNTS),
    **{kernel: (wm.SVC(kernel=kernel, gamma=0.02, coef0=0.1), MANY) for kernel in BUILT_IN},
    **{f"{kernel} SVR": (wm.SVR(kernel=kernel, gamma=0.02), AMOUNTS / 1e3) for kernel in BUILT_IN},
}
NEW = X[:60] + np.random.default_rng(0).random((60, 5))
METHODS = {"scores": "decision_function", "probabilities": "predict_proba"}


def check_c(model, call, rows, inputs=None, atol=1e-9):
    inputs = rows if inputs is None else inputs
    found, expected = call("predict", inputs), model.predict(rows)
    if is_classifier(model):
        assert (model.classes_[found.astype(int)] == expected).all()
    else:
        assert_allclose(found, expected, atol=atol, rtol=0)
    for function, method in METHODS.items():
        if hasattr(model, method):
            expected = getattr(model, method)(rows).reshape(len(rows), -1)
            assert_allclose(call(function, inputs, expected.shape[1]), expected, atol=atol, rtol=0)


@pytest.mark.parametrize("name", WRAPPED | MACHINES)
def test_the_c_agrees_with_the_model(name, tmp_path):
    model, y = (WRAPPED | MACHINES)[name]
    model = clone(model).fit(X, y)
    call = compiled(wm.to_c(model), tmp_path)
    check_c(model, call, NEW)
    assert np.isnan(call("predict", [[1, 1, np.nan, 1, 1]]))


@pytest.mark.parametrize("name", WRAPPED)
def test_a_wrapped_model_saves_converts_certifies_and_explains(name, tmp_path):
    model, y = WRAPPED[name]
    model = clone(model).fit(X, y)
    wm.save(model, tmp_path / "m.wm")
    (graph,) = onnxruntime.InferenceSession(wm.to_onnx(model)).run(["prediction"], {"X": NEW})
    others = wm.load(tmp_path / "m.wm"), wm.to_sklearn(model)
    for found in graph, *(other.predict(NEW) for other in others):
        if is_classifier(model):
            assert (found == model.predict(NEW)).mean() > 0.95 + 0.04 * (name != "probability")
        else:
            assert_allclose(found, model.predict(NEW), atol=1e-9)
    assert wm.certify(others[0], X, y).status == "optimal"
    reasons = explain.contributions(model, NEW[:3], X[:5])
    if not is_classifier(model):
        assert_allclose(reasons.values.sum(axis=1) + reasons.base_values, model.predict(NEW[:3]))
    explain.report(model, X, y, tmp_path / "report.html")


def test_a_column_transformer_is_seen_through_and_other_steps_are_refused_by_name(tmp_path):
    columns = make_column_transformer((StandardScaler(), [0, 1]), (MinMaxScaler(), [3]))
    model = make_pipeline(columns, wm.SVC()).fit(X, TWO)
    assert wm.certify(model, X, TWO).status == "optimal"
    assert not explain.contributions(model, NEW[:2], X[:5]).values[:, [2, 4]].any()
    explain.report(model, X, TWO, tmp_path / "report.html")
    for refused in model, make_pipeline(PCA(), wm.SVC()).fit(X, TWO):
        for export in wm.to_c, wm.to_onnx, lambda m: wm.save(m, tmp_path / "m.wm"):
            with pytest.raises(TypeError, match=f"{type(refused[0]).__name__}.*to_sklearn.*skops"):
                export(refused)


def test_a_tables_text_stays_text_in_c_and_float_is_close(tmp_path):
    labels = np.array(['*/ "a\\', "??/\nø\u202e"])[MANY % 2]
    colours = np.array(["/* red", "%s\\", "??/"])[MANY % 3]
    frame = pd.DataFrame({"*/ #error": X[:, 0], "colour\\": colours, "n": X[:, 1]})
    frame.loc[::7, "n"] = np.nan
    model = wm.TableModel(wm.SVC(probability=True)).fit(frame, labels)
    inputs = frame.assign(**{"colour\\": frame["colour\\"].map(model.encoder_.columns[1].codes)})
    call = compiled(source := wm.to_c(model, "risk"), tmp_path, "risk")
    check_c(model, call, frame, inputs)
    names = (ctypes.c_char_p * 2).in_dll(call.library, "risk_classes")
    assert [name.decode() for name in names] == model.classes_.tolist()
    check_c(model, compiled(source, tmp_path, "risk", single=True), frame, inputs, atol=1e-4)
    assert "malloc" not in source and source.count("#include") == 1
    with pytest.raises(ValueError, match="no name for C"):
        wm.to_c(model, "a b")


MOONS, SIDES = make_moons(2000, noise=0.3, random_state=0)
QUARTERS = 2 * SIDES + (MOONS[:, 0] > 0.5)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        *((wm.SVC(kernel=k, coef0=1), SIDES) for k in ("rbf", "poly", "linear", "laplacian")),
        (wm.SVC(kernel="sigmoid", gamma=0.05), SIDES),
        (wm.NuSVC(nu=0.3, probability=True), QUARTERS),
        (wm.OneClassSVM(nu=0.2), None),
        (wm.SVR(), np.sin(3 * MOONS[:, 0]) + SIDES),
        (wm.SVCCV(Cs=[1], gammas=[1]), SIDES),
        (FixedThresholdClassifier(make_pipeline(StandardScaler(), wm.SVC()), threshold=0.8), SIDES),
        (wm.TableModel(wm.SVC()), QUARTERS),
    ],
    ids=repr,
)
def test_a_compressed_model_decides_as_the_original_and_is_a_model_like_any(model, y, tmp_path):
    before = pickle.dumps(model.fit(MOONS, y))
    small, new = wm.compress(model, MOONS[:1500], 32), MOONS[1500:]
    assert type(small) is type(model) and pickle.dumps(model) == before
    machine = wm.estimators.wrappers.unwrap(small).estimator
    assert machine.support_vectors_.shape == (32, 2) and machine.certificate_ is None
    assert np.isclose(small.predict(new), model.predict(new), atol=0.05).mean() > 0.97
    wm.save(small, tmp_path / "m.wm")
    assert (wm.load(tmp_path / "m.wm").predict(new) == small.predict(new)).all()
    check_c(small, compiled(wm.to_c(small), tmp_path), new[:20])
    with pytest.raises(ValueError, match="compressed"):
        wm.certify(small, MOONS, y)


@pytest.mark.parametrize("width", [2, 5000])
def test_sparse_vectors_stay_sparse(width):
    rows = sparse.csr_matrix(MOONS)
    rows.resize(2000, width)
    model = wm.SVC(gamma=1).fit(rows, SIDES)
    small = wm.compress(model, rows, 30)
    assert sparse.issparse(small.support_vectors_)
    assert wm.to_sklearn(small).score(rows, model.predict(rows)) > 0.98


@pytest.mark.parametrize("n_vectors", [0, 3, 10**6, 5.5, "10"])
def test_an_impossible_number_of_vectors_is_refused(n_vectors):
    with pytest.raises(ValueError, match="n_vectors must be a whole number from 4"):
        wm.compress(wm.SVC().fit(X, MANY), X, n_vectors)
