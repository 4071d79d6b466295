"""A search and a table model pass on what scikit-learn's own wrappers do."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context, metrics, svm
from sklearn.datasets import make_classification
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, cross_val_score

import widemargin as wm
from widemargin import explain

X, y = make_classification(300, 5, flip_y=0.2, random_state=0)
frame, w = pd.DataFrame(X, columns=list("abcde")), np.where(y, 10.0, 1.0)


def search(**parameters):
    return wm.SVCCV(Cs=[1], gammas=[0.2], **parameters)


@pytest.mark.parametrize("request_", [True, False, "mass"])
def test_a_table_model_routes_as_its_estimator_requests(request_):
    expected = wm.TableModel(wm.SVC()).fit(frame, y, w if request_ else None).predict(frame)
    with config_context(enable_metadata_routing=True):
        machine = wm.SVC().set_fit_request(sample_weight=request_)
        given = {"mass" if request_ == "mass" else "sample_weight": w}
        assert (wm.TableModel(machine).fit(frame, y, **given).predict(frame) == expected).all()
        if request_:
            model = wm.TableModel(machine.set_score_request(sample_weight=False))
            assert (
                cross_val_score(
                    model,
                    frame,
                    y,
                    params=given,
                    scoring=None if request_ == "mass" else lambda m, X, y: m.score(X, y),
                ).mean()
                < 0.7
            )
        with pytest.raises(UnsetMetadataPassedError):
            wm.TableModel(wm.SVC().set_fit_request(sample_weight=None)).fit(frame, y, w)


@pytest.mark.parametrize("is_requested", [True, False])
def test_a_searchs_scorer_gets_the_weights_that_it_requests(is_requested):
    with config_context(enable_metadata_routing=True):
        scorer = metrics.make_scorer(metrics.accuracy_score).set_score_request(
            sample_weight=is_requested
        )
        machine = wm.SVC(gamma=0.2).set_fit_request(sample_weight=True)
        theirs = GridSearchCV(machine, {"C": [1]}, scoring=scorer).fit(X, y, sample_weight=w)
        assert search(scoring=scorer).fit(X, y, w).best_score_ == pytest.approx(theirs.best_score_)


def test_a_scorer_without_weights_is_told_of_and_its_own_error_is_raised():
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        search(scoring=lambda m, X, y: m.score(X, y)).fit(X, y, w)

    def broken(model, X, y, sample_weight=None):
        if sample_weight is not None:
            raise TypeError("my sample_weight is wrong")
        return 1.0

    with pytest.raises(TypeError, match="my sample_weight"):
        search(scoring=broken).fit(X, y, w)


def test_a_scorer_may_name_several_methods():
    scorer = metrics.make_scorer(
        metrics.roc_auc_score, response_method=("predict_proba", "decision_function")
    )
    theirs = GridSearchCV(wm.SVC(gamma=0.2, probability=True), {"C": [1]}, scoring=scorer).fit(X, y)
    ours = search(scoring=scorer, probability=True).fit(X, y)
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-3)


def test_a_table_model_has_what_its_estimator_has():
    model = wm.TableModel(search(probability=True)).fit(frame, y)
    assert model.best_params_ == {"C": 1, "gamma": 0.2}
    assert (model.predict_log_proba(frame) == np.log(model.predict_proba(frame))).all()
    for row in frame.iloc[3], frame.iloc[3].to_dict():
        assert model.decision_function(row) == pytest.approx(model.decision_function(frame[3:4]))
    detector = wm.TableModel(wm.OneClassSVM(nu=0.1))
    assert (detector.fit_predict(frame) == detector.predict(frame)).all()
    assert np.ptp(detector.score_samples(frame) - detector.decision_function(frame)) < 1e-9
    assert not hasattr(model, "score_samples") and not hasattr(detector, "best_params_")
    warm = wm.TableModel(wm.SVC(warm_start=True)).fit(frame, y)
    assert warm.n_iter_[0] > 0 == warm.fit(frame, y).n_iter_[0]


@pytest.mark.parametrize("machine", [wm.SVR(), wm.NuSVR(), wm.LinearSVR()])
def test_a_fit_says_that_C_is_tiny_beside_the_target(machine):
    with pytest.warns(UserWarning, match="C=1 is tiny.*SVRCV"):
        wm.TableModel(machine).fit(frame, 1e5 * frame.a.to_numpy())


def test_a_row_of_weight_zero_is_in_no_background():
    rows = frame.assign(a=np.where(y, frame.a, 1e3))
    model = wm.TableModel(wm.LinearSVR(), scale="none").fit(rows, X[:, 1], y)
    assert model.background_[:, 0].max() < 10


def test_training_rows_are_right_or_unknown_where_scikit_learn_dropped_some():
    weights = 1.0 * (np.arange(300) % 3 > 0)
    theirs, ours = (kind(tol=1e-8).fit(X, y, weights) for kind in (svm.SVC, wm.SVC))
    theirs = svm.SVC(gamma=ours._gamma, tol=1e-8).fit(X, y, weights)
    found = explain.contributions(theirs, X, X[:5]).training_rows
    assert (weights[found] == 1).all()
    assert (found == explain.contributions(ours, X, X[:5]).training_rows).mean() > 0.99
    assert explain.contributions(theirs, X[:3], X[:5]).training_rows is None


def test_shaps_weighted_centres_are_a_background():
    import shap

    model, centres = wm.SVC().fit(X, y), shap.kmeans(X, 5)
    base = explain.contributions(model, X[:2], centres).base_values
    assert base[0] == pytest.approx(centres.weights @ model.decision_function(centres.data))
