"""Preprocessing inside the folds, and mistakes that are refused before any fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from support.samples import blobs

import widemargin as wm
from widemargin.explain.diagnosis.scores import score_of
from widemargin.explain.fitted import examine

pytestmark = pytest.mark.filterwarnings("ignore:The best cell lies on the edge")
X, Y = blobs(120, 4, sep=0.7)
FRAME = pd.DataFrame(X * [1, 10, 100, 1], columns=list("abcd"))
WORDS = [" ".join(f"w{n}_{round(value)}".replace("-", "m") for n, value in enumerate(x)) for x in X]
GRID = {"Cs": [1, 8], "gammas": [0.1, 0.5], "tol": 1e-8}


def margin_score(model, X, y):
    return float(np.square(model.decision_function(X)).mean())


def test_a_selector_does_not_see_the_held_out_rows():
    noise, y = np.random.default_rng(0).normal(size=(100, 3000)), np.arange(100) % 2
    outside = make_pipeline(SelectKBest(k=20), wm.SVCCV()).fit(noise, y)
    inside = wm.SVCCV(transformer=SelectKBest(k=20)).fit(noise, y)
    assert inside.best_score_ < 0.65 < 0.8 < outside[-1].best_score_
    score = score_of(inside, noise, examine(inside, noise, y, None))
    assert "nested" in score.method
    assert score.evaluation.metrics["accuracy"].value < 0.65


@pytest.mark.parametrize(
    ("transformer", "rows"),
    [
        (make_pipeline(StandardScaler(), PCA(2)), FRAME),
        (StandardScaler().set_output(transform="pandas"), FRAME),
        (TfidfVectorizer(), WORDS),
        (make_column_transformer((TargetEncoder(cv=KFold(3)), ["a", "d"])), FRAME.round()),
    ],
)
def test_it_agrees_with_a_grid_search_of_the_pipeline(transformer, rows):
    ours = wm.SVCCV(transformer=transformer, scoring=margin_score, cv=KFold(3), **GRID).fit(rows, Y)
    grid = {"svc__C": GRID["Cs"], "svc__gamma": GRID["gammas"]}
    pipeline = make_pipeline(transformer, wm.SVC(tol=1e-8))
    theirs = GridSearchCV(pipeline, grid, scoring=margin_score, cv=KFold(3)).fit(rows, Y)
    scores = (search.cv_results_["mean_test_score"] for search in (ours, theirs))
    assert_allclose(*scores, atol=1e-5)
    twin = pickle.loads(pickle.dumps(ours))
    assert_allclose(twin.decision_function(rows), theirs.decision_function(rows), atol=1e-5)
    assert isinstance(ours.best_estimator_, Pipeline)


def test_each_fold_fits_it_once_and_never_on_a_row_of_no_weight():
    sizes = []

    class Counted(StandardScaler):
        def fit(self, X, y=None):
            sizes.append(len(X))
            return super().fit(X)

    weights, transformer = 1.0 * (np.arange(120) >= 20), Counted()
    search = wm.SVCCV(transformer=transformer, probability=True).fit(X, Y, weights)
    assert sizes == [100, 80, 80, 80, 80, 80]
    assert not hasattr(transformer, "mean_")
    without = wm.SVCCV(transformer=StandardScaler(), probability=True).fit(X[20:], Y[20:])
    assert_allclose(search.predict_proba(X), without.predict_proba(X), atol=1e-5)
    assert_array_equal(search.support_, 20 + without.support_)


def test_it_follows_the_encoding_of_a_table():
    search = wm.SVCCV(transformer=SelectKBest(k=2), scoring=margin_score, **GRID)
    both = make_pipeline(StandardScaler(), SelectKBest(k=2))
    found = wm.TableModel(search).fit(FRAME, Y).cv_results_["mean_test_score"]
    expected = search.set_params(transformer=both).fit(FRAME, Y).cv_results_["mean_test_score"]
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("kind", [wm.SVCCV, wm.SVRCV])
@pytest.mark.parametrize(
    "transformer", [StandardScaler(), make_pipeline(StandardScaler(), SelectKBest(k=3))]
)
def test_it_saves_certifies_and_exports_as_its_pipeline(kind, transformer, tmp_path):
    search = kind(transformer=transformer, **GRID).fit(FRAME, Y)
    wm.save(search, tmp_path / "model.wm")
    loaded, pipeline = wm.load(tmp_path / "model.wm"), search.best_estimator_
    assert not hasattr(loaded, "held_out_values_")
    assert loaded.feature_names_in_.tolist() == list("abcd")
    assert_array_equal(loaded.predict(FRAME), search.predict(FRAME))
    assert_allclose(wm.to_sklearn(loaded).predict(FRAME), search.predict(FRAME), atol=1e-9)
    assert wm.certify(loaded, FRAME, Y) == wm.certify(pipeline, FRAME, Y)
    assert wm.to_c(loaded) == wm.to_c(pipeline)
    pytest.importorskip("onnx")
    assert wm.to_onnx(loaded) == wm.to_onnx(pipeline)


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (wm.SVCCV(transformer=StandardScaler), "'transformer' parameter"),
        (wm.SVCCV(transformer=wm.SVC()), "'transformer' parameter"),
        (wm.SVCCV(transformer=FunctionTransformer(lambda X: X[1:])), "made 119 rows of 120"),
        (wm.SVCCV(transformer=PCA(), kernel="precomputed"), "transformer makes features"),
        (wm.SVCCV(kernel=[]), "'kernel' parameter"),
        (wm.SVCCV(kernel=["rbf", "round"]), "'kernel' parameter"),
        (wm.SVCCV(kernel=["rbf", "precomputed"]), "'kernel' parameter"),
        (wm.SVCCV(kernel=["rbf", "chi2"]), "chi2 kernel needs features of at least 0"),
        (wm.SVCCV(scoring="neg_log_loss"), "needs probability=True"),
        (wm.SVCCV(scoring="f1"), "'f1' does not suit y"),
        (wm.SVCCV(scoring=accuracy_score), "make_scorer"),
        (wm.SVCCV(scoring=lambda truth, predicted: 0), "must take an estimator, X and y"),
        (wm.SVRCV(scoring="accuracy"), "'accuracy' does not suit y"),
        (wm.SVRCV(scoring="roc_auc"), "needs a classifier"),
    ],
)
def test_a_mistake_is_named_before_any_fit(search, message, monkeypatch):
    monkeypatch.setattr("widemargin.estimators.search.cells.solve_paths", None)
    y = np.arange(120) % 3 if isinstance(search, wm.SVCCV) else X[:, 0]
    with pytest.raises(ValueError, match=message):
        search.fit(X, y)
