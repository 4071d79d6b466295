"""Quantile regression: the same dual, with unequal bounds."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.metrics import d2_pinball_score, make_scorer
from sklearn.model_selection import KFold, cross_val_score
from support.oracle import model_gram, optimal_dual
from support.outside import data_set

import widemargin as wm
from widemargin import explain
from widemargin.cli.main import main
from widemargin.training import copies

X, y = make_friedman1(80, 5, noise=2, random_state=0)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.85])
@pytest.mark.parametrize("epsilon", [0.0, 0.3])
def test_the_optimum_is_clarabels(quantile, epsilon):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = wm.SVR(C=5, gamma=2, epsilon=epsilon, quantile=quantile).fit(X, y, weights)
    optimum, _ = optimal_dual(model, model_gram(model, X, X), y, weights)
    for certificate in model.certificate_, wm.certify(model, X, y, weights):
        assert certificate.status == "optimal"
        assert_allclose([certificate.dual, certificate.primal], optimum, rtol=1e-7)


def test_the_quantile_splits_the_training_rows():
    residual = y - wm.SVR(epsilon=0, quantile=0.2).fit(X, y).predict(X)
    assert (residual < -1e-6).mean() <= 0.2 <= (residual < 1e-6).mean()


def test_copies_share_a_multiplier_within_their_own_bounds(monkeypatch):
    rows, targets, model = X.repeat(3, axis=0), y.repeat(3), wm.SVR(C=2, quantile=0.8, tol=1e-8)
    apart = model.fit(rows, targets).predict(X)
    monkeypatch.setattr(copies, "_MANY_ROWS", 100)
    assert_allclose(model.fit(rows, targets).predict(X), apart, atol=1e-6)
    assert_allclose([model.dual_coef_.min(), model.dual_coef_.max()], [-0.8, 3.2])
    assert wm.certify(model, rows, targets).status == "optimal"


def test_it_is_stored_and_explained(tmp_path):
    model = wm.SVR(C=3, quantile=0.9).fit(X, y)
    wm.save(model, tmp_path / "model.wm")
    for copy in wm.load(tmp_path / "model.wm"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict(X), model.predict(X))
        assert wm.certify(copy, X, y).status == "optimal"
    assert_allclose(wm.to_sklearn(model).predict(X), model.predict(X))
    assert explain.samples(model, X, y).table["kkt_violation"].max() < 1e-6


def test_a_checkpoint_of_another_quantile_is_refused(tmp_path):
    with pytest.warns(match="max_iter"):
        wm.SVR(quantile=0.9, max_iter=3, checkpoint=tmp_path / "fit").fit(X, y)
    with pytest.raises(ValueError, match=r"quantile was 0\.9"):
        wm.SVR(checkpoint=tmp_path / "fit").fit(X, y)


@pytest.mark.parametrize("quantile", [0, 1, 90, "median"])
def test_an_impossible_quantile_is_refused(quantile):
    with pytest.raises(ValueError, match="between 0 and 1"):
        wm.SVR(quantile=quantile).fit(X, y)


@pytest.mark.slow
def test_quantiles_and_intervals_cover_held_out_houses(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    features, prices = data_set("cal_housing")
    table = (
        pd.DataFrame(features.toarray())
        .add_prefix("x")
        .assign(price=prices)
        .sample(frac=1, random_state=0)
    )
    table[:15480].to_csv("train.csv", index=False)
    table[15480:].to_csv("test.csv", index=False)
    truth = table.price[15480:].to_numpy()

    def predictions(train, predict=""):
        assert not main(f"train train.csv --target price --json -o m.wm {train}".split())
        assert json.loads(capsys.readouterr().out)["certificate"]["status"] == "optimal"
        assert not main(f"predict m.wm test.csv -o out.csv {predict}".split())
        capsys.readouterr()
        return pd.read_csv("out.csv")

    for quantile in 0.1, 0.9:
        below = truth < predictions(f"--quantile {quantile} --no-score").prediction
        assert below.mean() == pytest.approx(quantile, abs=0.02)
    interval = predictions("", "--interval 0.9")
    assert pd.Series(truth).between(interval.lower, interval.upper).mean() == pytest.approx(
        0.9, abs=0.02
    )


def test_a_search_judges_a_quantile_by_its_own_loss(tmp_path):
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(table := tmp_path / "t.csv", index=False)
    line = f"tune {table} --target y --quantile 0.8 --C 3,30 --gamma 0.1 -o {tmp_path}/m.wm"
    assert not main(line.split())
    best = wm.load(tmp_path / "m.wm").estimator_.best_estimator_
    assert (best.quantile, best.epsilon) == (0.8, 0)

    search = wm.SVRCV(Cs=[3], gammas=[1], epsilons=[0], quantile=0.8, cv=KFold(4), tol=1e-8)
    scorer, model = make_scorer(d2_pinball_score, alpha=0.8), search.fit(X, y).best_estimator_
    expected = cross_val_score(model, X, y, cv=KFold(4), scoring=scorer).mean()
    assert search.best_score_ == pytest.approx(expected, abs=1e-6)
