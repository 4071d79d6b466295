"""Thresholds, intervals and compression on the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import f1_score
from support.compiled_c import compiled

import widemargin as wm


@pytest.fixture
def rare(widemargin):
    """Rows in which the rare class, "fraud", is the first. Returns new ones."""
    X, y = make_classification(4000, 4, weights=[0.9], class_sep=0.7, random_state=1)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(label=np.where(y, "fraud", "fine"))
    frame = frame.replace({"fine": "ok"})
    frame[:1500].to_csv("old.csv", index=False), frame[1500:].to_csv("new.csv", index=False)
    return frame[1500:]


@pytest.mark.parametrize("command", ["train", "train --probability", "tune --C 1,3 --gamma 0.25"])
def test_a_tuned_threshold_is_kept_and_obeyed_everywhere(command, rare, widemargin, tmp_path):
    line = f"{command} old.csv --target label --positive fraud --json"
    widemargin(f"{line} -o plain.wm")
    facts = json.loads(widemargin(f"{line} --threshold f1 -o m.wm --report r.html").out)
    plain, model = wm.load("plain.wm"), wm.load("m.wm")
    assert facts["positive"] == "fraud" and facts["threshold"] == model.estimator_.threshold
    labels, usual = model.predict(rare), plain.predict(rare)
    assert (labels == "fraud").sum() > (usual == "fraud").sum()
    assert f1_score(rare.label, labels, pos_label="fraud") > f1_score(
        rare.label, usual, pos_label="fraud"
    )

    widemargin("predict m.wm new.csv --reasons 1 -o p.csv")
    found = pd.read_csv("p.csv")
    assert (found.prediction == labels).all()
    assert found.contribution_1[labels == "fraud"].mean() > 0
    judged = json.loads(widemargin("evaluate m.wm new.csv --json").out)["score"]
    assert judged["accuracy"] == (labels == rare.label).mean()
    assert judged["trivial"]["average_precision"] == pytest.approx((rare.label == "fraud").mean())
    widemargin("explain m.wm old.csv -o r.html")
    widemargin("convert m.wm m.onnx"), widemargin("convert m.wm risk.c")
    call = compiled(Path("risk.c").read_text("utf-8"), tmp_path, "risk")
    assert (model.classes_[call("predict", rare[list("abcd")]).astype(int)] == labels).all()
    assert "threshold" in widemargin("convert m.wm m.model --number-labels", fails=True).err


def test_a_threshold_may_be_a_number(rare, widemargin):
    widemargin(
        "train old.csv --target label --probability --positive fraud --threshold 0.2 -o m.wm"
    )
    model = wm.load("m.wm")
    assert ((model.predict(rare) == "fraud") == (model.predict_proba(rare)[:, 0] >= 0.2)).all()
    widemargin("predict m.wm new.csv --threshold 0.6 -o p.csv")
    assert (
        (pd.read_csv("p.csv").prediction == "fraud") == (model.predict_proba(rare)[:, 0] >= 0.6)
    ).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target label --positive theft", "not one of the classes, 'fraud', 'ok'"),
        ("--target label --threshold roc_auc", "no scorer of labels"),
        ("--target label --threshold f1 --no-score", "needs a score"),
        ("--target label --threshold 2 --probability", "between 0 and 1"),
        ("--target a --threshold 0.5", "two classes"),
    ],
)
def test_a_wrong_decision_is_refused_and_nothing_is_written(options, message, rare, widemargin):
    assert message in widemargin(f"train old.csv {options} -o m.wm", fails=True).err
    assert not Path("m.wm").exists()


@pytest.mark.parametrize("command", ["train", "tune --C 1,3 --gamma 1 --epsilon 0.1"])
def test_an_interval_covers_what_it_says(command, widemargin):
    random = np.random.default_rng(0)
    x = random.normal(size=6000)
    frame = pd.DataFrame({"x": x, "y": np.sin(2 * x) + random.exponential(0.3, 6000)})
    frame[:2000].to_csv("old.csv", index=False), frame[2000:].to_csv("new.csv", index=False)
    widemargin(f"{command} old.csv --target y -o m.wm")
    widemargin("predict m.wm new.csv --interval 0.9 --keep y -o p.csv")
    found = pd.read_csv("p.csv")
    assert found.y.between(found.lower, found.upper).mean() == pytest.approx(0.9, abs=0.02)


def test_an_interval_needs_enough_held_out_errors(widemargin, files):
    pd.read_csv("large-target.csv")[:18].to_csv("few.csv", index=False)
    for options, message in ("", "the errors of 19 held-out rows"), ("--no-score", "no held-out"):
        widemargin(f"train few.csv --target price {options} -o m.wm")
        assert message in widemargin("predict m.wm few.csv --interval 0.9 -o p.csv", fails=True).err
        assert not Path("p.csv").exists()


def test_compress_prints_size_speed_and_agreement(rare, widemargin):
    widemargin("train old.csv --target label --positive fraud --threshold -0.5 -o m.wm")
    facts = json.loads(widemargin("compress m.wm old.csv --vectors 20 -o s.wm --json").out)
    assert facts["vectors"] == len(wm.load("s.wm").support_) == 20
    assert facts["agreement"] > 0.98 and facts["bytes"] < Path("m.wm").stat().st_size
    assert wm.load("s.wm").score(rare, wm.load("m.wm").predict(rare)) > 0.98
    assert "n_vectors" in widemargin("compress m.wm old.csv --vectors 9999 -o t.wm", fails=True).err
    assert not Path("t.wm").exists()
