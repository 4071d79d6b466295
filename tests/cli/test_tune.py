import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC
from support.outside import data_file, data_set

import widemargin as wm

TUNE = "tune table.csv --target outcome -o model.wm"
# At a smaller C every multiplier is at its bound, and two solvers may rightly differ on b.
SMALL = f"{TUNE} --C 1,5,30 --gamma 0.03,0.3"


def test_raw_svmguide1_needs_no_option(widemargin):
    widemargin("tune -o model.wm", data_file("svmguide1"))
    predicted = widemargin("predict model.wm", data_file("svmguide1.t")).out.split()[1:]
    assert np.mean(np.array(predicted, float) == data_set("svmguide1.t")[1]) >= 0.965


def test_the_cells_are_those_of_a_grid_search(widemargin, customers):
    customers.to_csv("table.csv", index=False)
    options = "--folds", 3, "--scoring", "balanced_accuracy", "--balanced", "--tol", 1e-6, "--json"
    facts = json.loads(widemargin(SMALL, *options).out)
    grid = [{f"estimator__{n}": [v] for n, v in c["parameters"].items()} for c in facts["cells"]]
    peer = GridSearchCV(  # Each of its folds learns its own encoding.
        wm.TableModel(SVC(class_weight="balanced", tol=1e-6), ignore=["id", "joined"]),
        grid,
        scoring="balanced_accuracy",
        cv=StratifiedKFold(3, shuffle=True, random_state=0),
    ).fit(customers.drop(columns="outcome"), customers.outcome)
    scores = [cell["score"] for cell in facts["cells"]]
    assert len(scores) == 6
    np.testing.assert_allclose(scores, peer.cv_results_["mean_test_score"])
    assert facts["best"]["score"] == max(scores)
    assert facts["parameters"] == {"kernel": "rbf", **facts["best"]["parameters"]}


def test_the_heat_map_is_drawn_and_is_in_each_report(widemargin, customers):
    customers.to_csv("table.csv", index=False)
    widemargin(SMALL, "--plot", "scores.png", "--report", "now.html")
    assert Path("scores.png").read_bytes().startswith(b"\x89PNG")
    widemargin("explain model.wm table.csv -o later.html")
    for name in "now.html", "later.html":
        assert "The best cell is outlined" in Path(name).read_text(encoding="utf-8")


def test_a_tuned_model_predicts_its_likeliest_class(widemargin, customers):
    customers.to_csv("table.csv", index=False)
    widemargin(SMALL, "--probability")
    model = wm.load("model.wm")
    rows = pd.concat([customers[:1]] * 2000).assign(age=np.linspace(0, 100, 2000))
    predicted = model.predict(rows)
    assert set(predicted) == {"stays", "leaves"}
    assert list(predicted) == list(model.classes_[model.predict_proba(rows).argmax(axis=1)])


def test_a_regression_search_does_not_depend_on_the_targets_units(widemargin):
    frame = load_diabetes(as_frame=True).frame[:150].rename(columns={"target": "outcome"})
    scores = []
    for unit in 1e-5, 1e5:
        frame.assign(outcome=frame.outcome * unit).to_csv("table.csv", index=False)
        facts = json.loads(widemargin(TUNE, "--gamma", 0.03, "--folds", 3, "--json").out)
        scores.append(facts["score"]["r2"])
    assert scores[0] == pytest.approx(scores[1], abs=0.005)
    assert scores[0] > 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--plot scores.txt", "must end in one of .png"),
        ("--plot scores.png", "widemargin[plot]"),
        ("--scoring best", "'best'"),
        ("--C 0,1", "Cs"),
        ("--epsilon 1", "--epsilon is for regression"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(
    options, message, widemargin, customers, monkeypatch
):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    customers.to_csv("table.csv", index=False)
    assert message in widemargin(f"{TUNE} {options}", fails=True).err
    assert list(Path().iterdir()) == [Path("table.csv")]


def test_too_few_rows_are_refused(widemargin):
    Path("table.csv").write_text("a,outcome\n1,x\n2,x\n9,y\n")
    assert "too few rows" in widemargin(TUNE, fails=True).err
