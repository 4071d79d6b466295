import copy
import pickle
import warnings

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.oracle import gram, svc_violation
from support.samples import blobs

import widemargin as wm
from widemargin.models.probability import fit_sigmoid

pytestmark = pytest.mark.filterwarnings("ignore:The best cell lies on the edge")
CS, GAMMAS = [8.0, 0.25, 2.0], [0.02, 0.3]


def margin_score(model, X, y):
    """Unlike accuracy, it shows any difference between two models."""
    return float(np.square(model.decision_function(X)).mean())


def assert_same_search(ours, theirs, atol):
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for column in "mean_test_score", "std_test_score", "split1_test_score":
        assert_allclose(ours.cv_results_[column], theirs.cv_results_[column], atol=atol)
    assert_array_equal(ours.cv_results_["rank_test_score"], theirs.cv_results_["rank_test_score"])
    assert theirs.cv_results_["rank_test_score"][ours.best_index_] == 1
    assert set(ours.cv_results_["status"]) == {"optimal"}
    assert ours.cv_results_.keys() >= theirs.cv_results_.keys()


@pytest.mark.parametrize(("n", "k"), [(150, 2), (150, 4), (1100, 2)])
@pytest.mark.parametrize("scoring", [None, "f1_macro", margin_score])
def test_it_agrees_with_a_grid_search_of_cold_fits(n, k, scoring):
    X, y = blobs(n, 4, k, sep=0.7)
    options = {"tol": 1e-7, "class_weight": "balanced"}
    ours = wm.SVCCV(Cs=CS, gammas=GAMMAS, scoring=scoring, **options).fit(X, y)
    theirs = GridSearchCV(wm.SVC(**options), {"C": CS, "gamma": GAMMAS}, scoring=scoring).fit(X, y)
    assert_same_search(ours, theirs, 1e-5)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)


@pytest.mark.parametrize(
    "cv",
    [
        ShuffleSplit(3, test_size=0.2, train_size=0.5, random_state=0),
        TimeSeriesSplit(3),
        GroupKFold(3),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_regression_agrees_with_scikit_learn_under_any_splitter(cv):
    X, _ = blobs(400, 3)
    y, groups = np.sin(X[:, 0]) + X[:, 1] * X[:, 2], np.arange(400) % 7
    ours = wm.SVRCV(Cs=CS, gammas=GAMMAS, epsilons=[0.3, 0], cv=cv, tol=1e-6)
    grid = {"C": CS, "gamma": GAMMAS, "epsilon": [0.3, 0]}
    theirs = GridSearchCV(svm.SVR(tol=1e-6), grid, cv=cv)
    assert_same_search(ours.fit(X, y, groups=groups), theirs.fit(X, y, groups=groups), 1e-4)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_the_memory_budget_and_the_format_change_nothing(k, kernel):
    """The budgets hold no matrix, K alone, and the distances too."""
    X, y = blobs(360, 150, k, sep=0.2)
    options = {"Cs": CS, "gammas": 3, "kernel": kernel, "scoring": margin_score, "tol": 1e-8}
    first, *others = [
        wm.SVCCV(cache_size=budget, **options).fit(rows, y)
        for budget, rows in [(0.5, X), (1.5, X), (100, X), (100, sparse.csr_matrix(X))]
    ]
    for other in others:
        assert_allclose(
            other.cv_results_["mean_test_score"],
            first.cv_results_["mean_test_score"],
            rtol=1e-6,
            atol=1e-20,
        )


def test_it_works_under_joblibs_multiprocessing_backend():
    (X, y), search = blobs(), wm.SVCCV(Cs=CS, gammas=GAMMAS, n_jobs=2)
    expected = search.fit(X, y).best_score_, cross_val_score(search, X, y, cv=2).tolist()
    with joblib.parallel_config("multiprocessing"):
        scores = cross_val_score(search, X, y, cv=2, n_jobs=2).tolist()
        assert (search.fit(X, y).best_score_, scores) == expected


@pytest.mark.parametrize("kind", [wm.SVCCV, wm.SVRCV])
def test_groups_are_routed_through_a_pipeline(kind):
    (X, y), groups = blobs(), np.arange(120) // 10
    routed, direct = (kind(Cs=CS, gammas=GAMMAS, cv=GroupKFold(3)) for _ in range(2))
    with config_context(enable_metadata_routing=True):
        make_pipeline(StandardScaler(), routed).fit(X, y, groups=groups)
    direct.fit(StandardScaler().fit_transform(X), y, groups=groups)
    assert routed.best_score_ == direct.best_score_


def test_kernels_without_a_gamma():
    X, y = blobs(150, 3, 3)
    options = {"Cs": CS, "scoring": margin_score, "tol": 1e-8}
    theirs = GridSearchCV(wm.SVC(kernel="linear", tol=1e-8), {"C": CS}, scoring=margin_score)
    theirs.fit(X, y)
    for kernel, rows in ("linear", X + 50), ("precomputed", X @ X.T), (lambda A, B: A @ B.T, X):
        assert_same_search(wm.SVCCV(kernel=kernel, **options).fit(rows, y), theirs, 1e-5)


@pytest.mark.parametrize(("n", "width"), [(200, 3), (900, 3), (200, 150)])
def test_no_held_out_row_affects_its_folds_model(n, width):
    X, y = blobs(n, width, sep=1.2 / np.sqrt(width))
    folds, probe = list(KFold(3).split(X)), X[::7] + 0.1

    def models_of_fold(number, X, y):
        models = []

        def keep(model, *_):
            models.append(copy.copy(model))
            return 0.0

        options = {"cv": folds, "scoring": keep, "n_jobs": 1, "class_weight": "balanced"}
        wm.SVCCV(Cs=[1, 4], gammas=[1 / width], tol=1e-9, **options).fit(X, y)
        return models[number::3]

    for number, (train, test) in enumerate(folds):
        spoilt_X, spoilt_y = X.copy(), y.copy()
        spoilt_X[test], spoilt_y[test] = 3 * X[test][::-1] + 1, 1
        pairs = zip(
            models_of_fold(number, X, y), models_of_fold(number, spoilt_X, spoilt_y), strict=True
        )
        for model, other in pairs:
            alone = wm.SVC(**model.get_params()).fit(X[train], y[train])
            assert not np.isin(other.support_, test).any()
            for found in model, other:
                assert_allclose(
                    found.decision_function(probe), alone.decision_function(probe), atol=1e-6
                )


def test_every_fold_is_solved_to_tol_whatever_the_thread_count():
    X, y = blobs(1500, 4, sep=0.6)
    cv = list(StratifiedKFold(3).split(X, y))

    def violation(model, held_out, _):
        trains = ~np.isin(X[:, 0], held_out[:, 0])
        return svc_violation(model, X, y, trains * 1.0)

    one, many = (
        wm.SVCCV(Cs=[0.5, 8, 128], gammas=GAMMAS, cv=cv, scoring=violation, n_jobs=n_jobs).fit(X, y)
        for n_jobs in (1, 3)
    )
    worst = np.max([one.cv_results_[f"split{fold}_test_score"] for fold in range(3)], axis=0)
    assert_allclose(one.cv_results_["kkt_violation"], worst, atol=1e-9)
    assert worst.max() <= 1e-3
    assert_array_equal(one.cv_results_["kkt_violation"], many.cv_results_["kkt_violation"])


@pytest.mark.parametrize("kind", [wm.SVCCV, wm.SVRCV])
def test_a_weight_is_that_many_copies(kind):
    X, y = blobs(120, 3, 3)
    weights, fold = np.random.default_rng(1).integers(0, 4, 120), np.arange(120) % 4
    rows = np.repeat(np.arange(120), weights)

    def search(fold):
        cv = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(4)]
        return kind(Cs=2, gammas=2, cv=cv, tol=1e-8)

    weighted, repeated = search(fold).fit(X, y, weights), search(fold[rows]).fit(X[rows], y[rows])
    for column in "param_C", "param_gamma", "mean_test_score":
        assert_allclose(weighted.cv_results_[column], repeated.cv_results_[column], atol=1e-5)


def test_a_fold_may_lack_a_class():
    X, y = blobs(90, 2, 3, sep=2)
    y[:4] = -1
    options = {"cv": KFold(3), "scoring": "accuracy"}
    ours = wm.SVCCV(Cs=CS, gammas=GAMMAS, probability=True, tol=1e-8, **options).fit(X, y)
    theirs = GridSearchCV(wm.SVC(tol=1e-8), {"C": CS, "gamma": GAMMAS}, **options).fit(X, y)
    assert_same_search(ours, theirs, 1e-12)
    assert_allclose(ours.predict_proba(X).sum(axis=1), 1)


def test_probabilities_come_from_the_searchs_held_out_values():
    X, y = blobs(300, 3)
    search = wm.SVCCV(Cs=CS, gammas=GAMMAS, probability=True, tol=1e-8).fit(X, y)
    best = wm.SVC(tol=1e-8, **search.best_params_)
    values = cross_val_predict(best, X, y, cv=5, method="decision_function")
    expected = fit_sigmoid(-values, y == 0, np.ones(300))
    assert_allclose([search.probA_[0], search.probB_[0]], expected, atol=1e-5)
    assert search.best_estimator_.probability
    assert not hasattr(wm.SVCCV(), "predict_proba")


def test_a_scorer_may_ask_for_probabilities():
    X, y = blobs(150, 3, 3)
    options = {"probability": True, "tol": 1e-8}
    ours = wm.SVCCV(Cs=CS, gammas=GAMMAS, scoring="neg_log_loss", **options).fit(X, y)
    grid = {"C": CS, "gamma": GAMMAS}
    theirs = GridSearchCV(wm.SVC(**options), grid, scoring="neg_log_loss").fit(X, y)
    assert_same_search(ours, theirs, 1e-4)


def test_a_cell_that_is_cut_short_is_marked_and_passed_over(monkeypatch):
    X, y = blobs(300, 3)
    clock, pace = [0.0], [0]

    def now():
        clock[0] += pace[0]
        return clock[0]

    monkeypatch.setattr("time.monotonic", now)

    def slow_when_best(model, X, y):
        pace[0] = 10 * (min(CS) == model.C)  # Time races while the next cell is fitted.
        return float(model.C == 2)

    search = wm.SVCCV(Cs=CS, gammas=[0.3], scoring=slow_when_best, max_time=5, n_jobs=1)
    with pytest.warns(ConvergenceWarning, match="1 of 3 cells .* scored higher"):
        search.fit(X, y)
    assert search.cv_results_["status"].tolist() == ["optimal", "optimal", "time_limit"]
    assert search.cv_results_["rank_test_score"].tolist() == [1, 1, 3]
    assert search.best_params_["C"] != 2
    pace[0] = 10
    with pytest.warns(ConvergenceWarning, match="The best of them was chosen"):
        search.set_params(Cs=[2]).fit(X, y)


def test_only_a_best_cell_on_the_edge_warns():
    X, y = blobs(200, 3)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        wm.SVCCV(Cs=[1], gammas=[1e-9, 0.1, 1e4], scoring="r2").fit(X[:-51], y[:-51])
    with pytest.warns(UserWarning, match="gamma=0.1 is the smallest"):
        wm.SVCCV(Cs=[1], gammas=[0.1, 100, 1e4]).fit(X, y)


def test_the_default_grid_follows_the_units_of_the_data():
    X, _ = blobs(150, 2)
    y = np.sin(2 * X[:, 0]) + X[:, 1]
    options = {"Cs": 3, "gammas": 3, "epsilons": 2, "cv": 3}
    plain, scaled = wm.SVRCV(**options).fit(X, y), wm.SVRCV(**options).fit(1e3 * X, 1e5 * y)
    assert plain.best_index_ == scaled.best_index_
    assert plain.best_score_ > 0.9


def test_it_pickles_and_certifies_like_any_model():
    X, y = blobs(150, 3, 3)
    search = wm.SVCCV(Cs=CS, gammas=GAMMAS, kernel="poly").fit(X, y)
    twin = pickle.loads(pickle.dumps(search))
    assert_array_equal(twin.decision_function(X), search.decision_function(X))
    assert twin.certificate_ == search.best_estimator_.certificate_
    assert wm.certify(twin, X, y).status == "optimal"
    assert b"widemargin." not in pickle.dumps(search)


@pytest.mark.parametrize(
    "bad",
    [{"Cs": 0}, {"Cs": []}, {"Cs": [1, -1]}, {"gammas": 0.5}, {"scoring": "nonsense"}, {"cv": 1}],
)
def test_bad_parameters_leave_it_unfitted(bad):
    X, y = blobs()
    search = wm.SVCCV(**bad)
    with pytest.raises(ValueError, match=f"{next(iter(bad))}|n_splits"):
        search.fit(X, y)
    with pytest.raises(NotFittedError):
        search.predict(X)


def test_a_failing_scorer_stops_every_thread():
    X, y = blobs(600)

    def failing(model, X, y):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        wm.SVCCV(scoring=failing, n_jobs=4).fit(X, y)


def test_a_stored_matrix_is_the_kernel_it_stands_for():
    X, y = blobs(200, 150, sep=0.2)
    options = {"Cs": [1], "scoring": margin_score, "tol": 1e-9}
    ours = wm.SVCCV(gammas=[1e-3, 1e-2], **options).fit(X, y).cv_results_["mean_test_score"]
    for gamma, score in zip([1e-3, 1e-2], ours, strict=True):
        stored = wm.SVCCV(kernel="precomputed", **options).fit(gram(X, X, gamma=gamma), y)
        assert score == pytest.approx(stored.best_score_, rel=1e-7)


@parametrize_with_checks(
    [
        wm.SVCCV(Cs=2, gammas=[0.3], cv=3, tol=1e-10),
        wm.SVRCV(Cs=2, gammas=1, epsilons=1, cv=3, tol=1e-9),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
