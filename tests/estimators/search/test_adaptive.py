"""Axes that are left at their defaults, ties, and lists of kernels."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, ShuffleSplit, cross_val_predict
from support.samples import blobs

import widemargin as wm
from widemargin import explain

pytestmark = pytest.mark.filterwarnings("ignore:The best cell lies on the edge")
MOONS = make_moons(300, noise=0.3, random_state=0)


def fold_scores(search):
    return np.column_stack([search.cv_results_[f"split{k}_test_score"] for k in range(5)])


def test_rare_positives_get_a_model_that_ranks_them():
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 2))
    y = random.random(6000) < 0.25 * (abs(np.hypot(*X.T) - 1.2) < 0.1)
    search = wm.SVCCV().fit(X[:1000], y[:1000])
    assert (search.cv_results_["rank_test_score"] == 1).sum() > 5
    assert roc_auc_score(y[1000:], search.decision_function(X[1000:])) > 0.88


def test_it_widens_to_a_best_cell_that_is_far_from_its_start():
    random = np.random.default_rng(0)
    place, amounts = np.linspace(0, 1, 100), random.random((600, 6))
    peaks = np.exp(-(((place - np.linspace(0.2, 0.8, 6)[:, None]) / 0.15) ** 2))
    drift = random.normal(size=(600, 1)) + 0.3 * random.normal(size=(600, 1)) * place
    X, y = drift + 0.3 * amounts @ peaks, 40 * amounts[:, 2]
    search = wm.SVRCV().fit(X[:170], y[:170])
    assert root_mean_squared_error(y[170:], search.predict(X[170:])) < 0.35


def test_it_stops_at_its_bound_and_says_so():
    search = wm.SVCCV(gammas=[1], cv=2, scoring=lambda model, X, y: -np.log(model.C))
    with pytest.warns(UserWarning, match="C=0.0009766 is the smallest"):
        search.fit(*MOONS)
    assert search.cv_results_["param_C"].min() == search.best_params_["C"] == 2**-10


def test_the_table_holds_true_scores_and_marks_what_was_dropped():
    search = wm.SVCCV(tol=1e-8).fit(*MOONS)
    results, scores = search.cv_results_, fold_scores(search)
    cells = [{name: [value] for name, value in cell.items()} for cell in results["params"]]
    full = GridSearchCV(wm.SVC(tol=1e-8), cells).fit(*MOONS)
    tried, dropped = np.isfinite(scores), results["dropped"]
    assert_allclose(scores[tried], fold_scores(full)[tried])
    assert_array_equal(dropped, ~tried.all(axis=1))
    assert_array_equal(dropped, np.isnan(results["mean_test_score"]))
    assert results["rank_test_score"][dropped].min() > results["rank_test_score"][~dropped].max()
    assert search.best_score_ == pytest.approx(np.nanmax(results["mean_test_score"]))
    assert search.best_score_ > full.best_score_ - 0.01
    grey = [patch for patch in explain.plot_scores(search).patches if patch.get_fill()]
    assert len(grey) == dropped.sum() > 0


def test_the_thread_count_changes_nothing():
    X, y = blobs(400, 4, 3, sep=0.7)
    one, many = (wm.SVCCV(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert one.cv_results_["params"] == many.cv_results_["params"]
    assert_array_equal(fold_scores(one), fold_scores(many))
    assert_array_equal(one.held_out_values_, many.held_out_values_)


def test_what_is_given_is_scored_in_full():
    counted = wm.SVCCV(Cs=7, gammas=6).fit(*MOONS)
    assert np.isfinite(fold_scores(counted)).sum() == 7 * 6 * 5
    mixed = wm.SVCCV(Cs=[1e-4, 3]).fit(*MOONS)
    results = mixed.cv_results_
    at_best = results["param_gamma"] == mixed.best_params_["gamma"]
    assert results["param_C"][at_best & ~results["dropped"]].tolist() == [1e-4, 3]


def test_copies_and_files_tell_a_default_from_the_same_count(tmp_path):
    search = wm.SVCCV(gammas=6).fit(*MOONS)
    wm.save(search, tmp_path / "model.wm")
    assert b"widemargin." not in pickle.dumps(search)
    for twin in search, pickle.loads(pickle.dumps(search)), wm.load(tmp_path / "model.wm"):
        assert clone(twin).fit(*MOONS).cv_results_["params"] == search.cv_results_["params"]


def test_a_tie_goes_to_the_better_ranking_and_then_to_the_simpler_model():
    X, y = MOONS
    grid = {"C": [8, 0.5, 2], "gamma": [300, 0.01, 1]}
    tied = wm.SVCCV(Cs=grid["C"], gammas=grid["gamma"], scoring=lambda *_: 0.0, tol=1e-8)
    ranked = GridSearchCV(wm.SVC(tol=1e-8), grid, scoring="roc_auc")
    assert tied.fit(X, y).best_params_ == ranked.fit(X, y).best_params_
    apart = wm.SVCCV(Cs=grid["C"], gammas=[0.1, 0.01]).fit(X + 9 * y[:, None], y)
    assert apart.best_params_ == {"C": 0.5, "gamma": 0.01}


def test_a_list_of_kernels_is_a_search_of_each(tmp_path):
    search = wm.SVCCV(kernel=["linear", "rbf"]).fit(*MOONS)
    alone = [wm.SVCCV(kernel=kernel).fit(*MOONS) for kernel in ("linear", "rbf")]
    assert_array_equal(fold_scores(search), np.vstack([fold_scores(each) for each in alone]))
    assert search.best_params_ == {**alone[1].best_params_, "kernel": "rbf"}
    assert "kernel = rbf" in explain.plot_scores(search).get_title()
    wm.save(search, tmp_path / "model.wm")
    loaded = wm.load(tmp_path / "model.wm")
    assert_array_equal(loaded.decision_function(MOONS[0]), alone[1].decision_function(MOONS[0]))


@pytest.mark.parametrize(("kind", "k"), [(wm.SVCCV, 2), (wm.SVCCV, 4), (wm.SVRCV, 3)])
def test_held_out_values_are_those_of_the_best_cell(kind, k):
    X, y = blobs(150, 3, k)
    search = kind(tol=1e-9).fit(X, y)
    method = "predict" if kind is wm.SVRCV else "decision_function"
    expected = cross_val_predict(clone(search.best_estimator_), X, y, method=method)
    assert_allclose(search.held_out_values_, expected, atol=1e-5)


def test_a_row_that_is_never_held_out_has_no_value():
    cv = ShuffleSplit(1, test_size=0.2, random_state=0)
    values = wm.SVCCV(cv=cv).fit(*MOONS).held_out_values_
    assert set(np.flatnonzero(np.isfinite(values))) == set(next(cv.split(MOONS[0]))[1])
