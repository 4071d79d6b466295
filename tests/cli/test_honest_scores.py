"""No score flatters: not by copies of a row, by a subject on both sides, or by training rows."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import widemargin as wm
from widemargin.estimators.held_out import make_folds


def noise(seed, count=150):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 5)), columns=list("abcde"))
    return frame.assign(label=random.integers(2, size=count))


def accuracy(result):
    return json.loads(result.out)["score"]["accuracy"]


@pytest.mark.parametrize("command", ["train", "train --C 100 --gamma 5", "tune"])
def test_copies_share_a_fold(command, widemargin):
    pd.concat([noise(0)] * 4).sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    result = widemargin(f"{command} t.csv --target label --json")
    assert 0.38 < accuracy(result) < 0.62
    assert "no_better_than_guessing" in result.out


@pytest.mark.filterwarnings("ignore:The best cell", "ignore:Held-out rows")
@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(2, 5), st.booleans())
def test_noise_scores_as_chance_with_copies_and_with_groups(seed, repeats, are_groups):
    frame = noise(seed, 200).loc[lambda rows: rows.index.repeat(repeats)]
    X, y = frame[list("abcde")].to_numpy(), frame.label
    jitter = np.random.default_rng(seed).normal(size=X.shape) * 0.01 * are_groups
    search = wm.SVCCV(Cs=[100], gammas=[5], probability=True)
    search.fit(X + jitter, y, groups=frame.index if are_groups else None)
    assert search.best_score_ < 0.65


def test_rows_that_are_equal_by_nature_keep_their_score(widemargin):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(3, size=(600, 3)), columns=list("abc"))
    labels = random.integers(2, size=(3, 3, 3))[frame.a, frame.b, frame.c]
    frame.assign(label=labels).to_csv("t.csv", index=False)
    assert accuracy(widemargin("train t.csv --target label --C 100 --gamma 2 --json")) > 0.98


def test_the_model_remembers_its_groups(widemargin, files):
    options = "--target label --group subject --probability --C 100 --gamma 2"
    trained = widemargin(f"train repeated-subjects.csv {options} -o m.wm").out
    explained = widemargin("explain m.wm repeated-subjects.csv -o r.html").out
    for text in trained, explained:
        assert float(re.search(r"accuracy ([\d.]+)%", text)[1]) < 70
        assert "no 'subject' on both sides" in text
    assert wm.load("m.wm").predict_proba(pd.read_csv("repeated-subjects.csv")).max(1).mean() < 0.9


def test_the_model_remembers_its_times(widemargin):
    noise(0).assign(day=np.arange(150)[::-1]).to_csv("t.csv", index=False)
    widemargin("train t.csv --target label --time day --probability -o m.wm")
    assert "each later in 'day'" in widemargin("explain m.wm t.csv -o r.html").out


def test_a_users_splitter_is_obeyed_as_it_is():
    X, folds = np.zeros((6, 1)), [([0, 1, 2], [3, 4]), ([3, 4, 5], [0])]
    found = make_folds(X, np.arange(6) % 2, folds, True)
    assert [(train.tolist(), test.tolist()) for train, test in found] == folds


@pytest.mark.parametrize("option", ["--target passed --target grade", "--C 1 --C 2", "-o a -o b"])
def test_an_option_of_one_value_is_not_given_two(option, widemargin, files, capsys):
    with pytest.raises(SystemExit):
        widemargin(f"train two-targets.csv {option}")
    assert "takes one value" in capsys.readouterr().err


@pytest.mark.parametrize(("width", "nu"), [(30, 0.01), (30, 0.1), (2, 0.05)])
def test_about_nu_of_new_rows_are_flagged(width, nu, widemargin):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(5300, width))).add_prefix("x")
    rows[:300].to_csv("old.csv", index=False), rows[300:].to_csv("new.csv", index=False)
    widemargin(f"train old.csv --task anomaly --nu {nu} -o m.wm")
    widemargin("predict m.wm new.csv -o p.csv")
    found, model = pd.read_csv("p.csv"), wm.load("m.wm")
    assert abs(found.anomaly.mean() - nu) < 3 * np.sqrt(nu / 300)
    assert (found.anomaly == (found.score > 0)).all()
    for same in model, wm.to_sklearn(model), wm.TableModel(wm.OneClassSVM(nu=nu)).fit(rows[:300]):
        assert ((same.predict(rows[300:]) < 0) == found.anomaly).all()


def test_an_anomaly_model_gets_advice_that_it_can_follow(widemargin, files):
    widemargin("train no-anomalies.csv --task anomaly --ignore odd -o m.wm")
    pd.read_csv("anomaly-labels.csv").assign(odd=lambda t: 1 - t.odd).to_csv("t.csv", index=False)
    advice = widemargin("evaluate m.wm t.csv --target odd").out
    assert "--nu" in advice and "tune" not in advice
    assert "than guessing" not in widemargin("evaluate m.wm no-anomalies.csv --target odd").out


def test_flat_probabilities_are_told_once_and_truly(widemargin):
    frame = noise(0).assign(label=np.arange(150) % 10)
    frame.assign(a=frame.a + 9 * (frame.label < 5)).to_csv("t.csv", index=False)
    said = widemargin("train t.csv --target label --probability").err
    assert said.count("no skill") == 1 and "of 45 pairs" in said and "classes' shares" not in said


@pytest.mark.parametrize("kernel", ["", "--kernel rbf"])
def test_a_model_file_holds_no_row_but_its_support_vectors(kernel, widemargin, files):
    widemargin(f"train one-off-tokens.csv --target label --text note {kernel} -o m.wm")
    assert b"zq7781x" not in Path("m.wm").read_bytes()
    model = wm.load("m.wm")
    rows = model.transform(pd.read_csv("one-off-tokens.csv"))
    assert np.abs(model.background_[:, None] - rows).max(axis=2).min() > 1e-3
