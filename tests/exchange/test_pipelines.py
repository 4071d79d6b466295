"""Pipelines and searches in the model file, in ONNX and in LIBSVM's format."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)
from support.samples import blobs

import widemargin as wm
from widemargin.formats.libsvm.model import read_model
from widemargin.formats.libsvm.range import read_ranges
from widemargin.formats.model_file import read_model_file, write_model_file

UNITS = np.array([1, 300, 0.01, 0])
X, Y = blobs(60, 4, 3)
X = X * UNITS + [0, 1000, 0, 5]
QUERIES = np.random.default_rng(1).normal(1, 3, size=(100, 4)) * UNITS + [0, 1000, 0, 5]
QUERIES[0] = 0
STEPS = [
    [StandardScaler()],
    [StandardScaler(with_mean=False)],
    [StandardScaler(with_mean=False, with_std=False)],
    [MinMaxScaler((-1, 2))],
    [MinMaxScaler(clip=True), StandardScaler()],
    [MaxAbsScaler()],
    [RobustScaler(quantile_range=(10, 90), unit_variance=True)],
    [RobustScaler(with_centering=False), "passthrough", None, MinMaxScaler()],
    [StandardScaler(), Normalizer()],
    [MaxAbsScaler(), Normalizer("l1"), StandardScaler()],
    [make_pipeline(Normalizer("max"), "passthrough", RobustScaler(with_scaling=False))],
]


def reloaded(model):
    wm.save(model, "model.wm")
    return wm.load("model.wm")


def assert_survives(model, rows=QUERIES):
    loaded, session = reloaded(model), onnxruntime.InferenceSession(wm.to_onnx(model))
    outputs = session.run(None, {"X": rows.toarray() if sparse.issparse(rows) else np.array(rows)})
    methods = [m for m in ("predict", "decision_function", "predict_proba") if hasattr(model, m)]
    for method, output in zip(methods, outputs, strict=True):
        wanted = getattr(model, method)(rows)
        np.testing.assert_array_equal(getattr(loaded, method)(rows), wanted)
        np.testing.assert_allclose(output, wanted, rtol=1e-9, atol=1e-9)
    return loaded


@pytest.mark.parametrize("steps", STEPS, ids=range(len(STEPS)))
def test_scalers_survive_exactly_and_onnxruntime_agrees(steps):
    model = make_pipeline(*steps, wm.SVC(probability=True)).fit(X, Y)
    assert repr(assert_survives(model)) == repr(model)


def test_every_public_attribute_of_a_scaler_is_kept():
    scalers = StandardScaler(), MinMaxScaler(), MaxAbsScaler(), RobustScaler(), Normalizer()
    model = make_pipeline(*scalers, wm.LinearSVR(C=0.1)).fit(X.astype(np.float32), Y)
    for found, wanted in zip(assert_survives(model)[:-1], scalers, strict=True):
        np.testing.assert_equal(vars(found), vars(wanted))


@pytest.mark.filterwarnings("error")
def test_column_names_and_data_frame_output_are_kept():
    frame, queries = (pd.DataFrame(rows, columns=list("abcd")) for rows in (X, QUERIES))
    for output in "default", "pandas":
        model = make_pipeline(StandardScaler().set_output(transform=output), wm.SVC())
        loaded = assert_survives(model.fit(frame, Y), queries)
        with pytest.raises(ValueError, match="feature names"):
            loaded.predict(queries[list("dcba")])


def test_sparse_rows_and_a_scaler_that_works_in_place():
    model = make_pipeline(MaxAbsScaler(), Normalizer(), wm.SVC()).fit(sparse.csr_array(X), Y)
    assert_survives(model, sparse.csr_array(QUERIES))
    model = make_pipeline(StandardScaler(copy=False), wm.SVR()).fit(X.copy(), Y)
    (found,) = onnxruntime.InferenceSession(wm.to_onnx(model)).run(None, {"X": QUERIES})
    np.testing.assert_allclose(found, model.predict(QUERIES.copy()), atol=1e-9)


def test_searches_outside_and_inside_a_pipeline():
    outer = GridSearchCV(make_pipeline(StandardScaler(), wm.SVC()), {"svc__C": [1, 9]}, cv=2)
    assert repr(assert_survives(outer.fit(X, Y))) == repr(outer.best_estimator_)
    inner = make_pipeline(StandardScaler(), GridSearchCV(wm.SVR(), {"C": [1, 9]}, cv=2))
    assert type(assert_survives(inner.fit(X, Y))[-1]) is wm.SVR
    ours = make_pipeline(StandardScaler(), wm.SVCCV(Cs=1, gammas=1, cv=2)).fit(X, Y)
    assert assert_survives(ours)[-1].best_params_ == ours[-1].best_params_


@pytest.mark.parametrize("export", [wm.to_onnx, reloaded])
def test_other_steps_and_estimators_are_refused_by_name(export):
    tweaked = type("Tweaked", (StandardScaler,), {})
    for model, message in [
        (make_pipeline(StandardScaler(), PCA(2), wm.SVC()), "PCA"),
        (make_pipeline(make_pipeline(tweaked()), wm.SVC()), "Tweaked"),
        (make_pipeline(StandardScaler(), svm.SVC()), "from_sklearn"),
    ]:
        with pytest.raises(TypeError, match=message):
            export(model.fit(X, Y))
    search = GridSearchCV(wm.SVC(), {"C": [1]}, cv=2, refit=False).fit(X, Y)
    half_fitted = Pipeline([("scale", StandardScaler()), ("svc", wm.SVC().fit(X, Y))])
    for model in make_pipeline(StandardScaler(), wm.SVC()), half_fitted, search:
        with pytest.raises(NotFittedError):
            export(model)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("class", "FunctionTransformer", "newer widemargin"),
        ("parameters", {"with_mean": "perhaps"}, "with_mean"),
        ("scale_", np.ones(3), "scaling"),
        ("scale_", np.zeros(4), "scaling"),
        ("mean_", None, "scaling"),
        ("n_features_in_", 5, "number of features"),
    ],
)
def test_a_scaler_that_does_not_fit_is_refused(key, value, message):
    wm.save(make_pipeline(StandardScaler(), wm.SVC()).fit(X, Y), "model.wm")
    content = read_model_file("model.wm")
    _, scaler = content["estimator"]["steps"][0]
    (scaler if key in scaler else scaler["attributes"])[key] = value
    write_model_file("model.wm", content)
    with pytest.raises(ValueError, match=message):
        wm.load("model.wm")


def test_a_pipelines_scalers_become_a_range_file(command):
    model = make_pipeline(StandardScaler(), MinMaxScaler((-1, 1)), wm.SVR()).fit(X, Y)
    wm.save(model, "m.wm")
    assert "--range FILE" in command("convert m.wm m.model", 1).stderr
    command("convert m.wm m.model --range range")
    rows = sparse.csr_array(np.column_stack([np.zeros(len(QUERIES)), QUERIES]))
    ((_, scaled),) = read_ranges("range").scaled_blocks(rows)
    found = read_model("m.model").values(scaled, 1)
    np.testing.assert_allclose(found, model.predict(QUERIES), atol=1e-9)

    wm.save(make_pipeline(StandardScaler(), Normalizer(), wm.SVR()).fit(X, Y), "m.wm")
    for flags in "--range range", "--range range --drop-preprocessing":
        assert "Normalizer" in command(f"convert m.wm m.model {flags}", 1).stderr
    command("convert m.wm m.model --drop-preprocessing")
