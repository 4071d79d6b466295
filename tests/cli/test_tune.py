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
        ("--scoring neg_log_loss", "needs --probability"),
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


def test_on_noise_the_score_averages_chance_although_the_best_cell_does_not(widemargin):
    printed, flattered = [], []
    for seed in range(10):
        noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(60, 4)), columns=list("abcd"))
        noise.assign(outcome=["x", "y"] * 30).to_csv("table.csv", index=False)
        facts = json.loads(widemargin(TUNE, "--folds", 3, "--json").out)
        printed.append(facts["score"]["accuracy"])
        flattered.append(facts["best"]["score"])
    # Twice the standard error of 600 guesses is 0.04.
    assert abs(np.mean(printed) - 0.5) < 0.04 < np.mean(flattered) - 0.5
    explained = widemargin("explain model.wm table.csv -o report.html").out
    assert "nested cross-validation" in explained


def test_it_says_how_far_the_best_cell_leads(widemargin, customers):
    customers.to_csv("table.csv", index=False)
    command = f"{TUNE} --C 1 --gamma 0.1,1000 --scoring f1_macro"
    facts = json.loads(widemargin(command, "--json").out)
    best, other = (cell["score"] for cell in facts["cells"])
    assert facts["best"]["lead"] == pytest.approx(best - other)
    out = widemargin(command).out
    assert f"f1_macro leads its neighbour by {best - other:.2g}, more than the folds' spread" in out
    assert f"f1_macro {facts['score']['f1_macro']:.4g}" in out


def test_a_list_of_kernels(widemargin):
    X = np.random.default_rng(0).normal(size=(150, 2))
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "outcome": np.hypot(*X.T) > 1.2})
    frame.to_csv("table.csv", index=False)
    assert "--kernel rbf" in widemargin(TUNE, "--kernel", "linear,rbf").out
    assert set(wm.load("model.wm").cv_results_["param_kernel"]) == {"linear", "rbf"}


def test_on_text_it_searches_the_machine_that_train_fits(widemargin):
    random, topics = np.random.default_rng(0), np.arange(120) % 6
    words = random.integers(12, size=(120, 6)) + 3 * topics[:, None]
    notes = [" ".join(f"word{number}" for number in row) for row in words]
    pd.DataFrame({"note": notes, "outcome": [f"t{n}" for n in topics]}).to_csv("t.csv", index=False)
    given = "t.csv --target outcome --text note --json"
    tuned = json.loads(widemargin(f"tune {given} -o model.wm").out)
    trained = json.loads(widemargin(f"train {given} -C", tuned["parameters"]["C"]).out)
    assert tuned["estimator"] == trained["estimator"] == "LinearSVC"
    assert tuned["certificate"] == trained["certificate"]
    assert tuned["best"]["score"] == pytest.approx(trained["score"]["accuracy"])
    assert "nested" in widemargin("explain model.wm t.csv -o report.html").out


def test_two_groups_are_enough_although_they_leave_no_inner_folds(widemargin, customers):
    customers.assign(shop=np.arange(len(customers)) % 2).to_csv("table.csv", index=False)
    assert "2-fold nested" in widemargin(TUNE, "--group", "shop").out


def test_an_inner_fold_that_the_scorer_refuses_does_not_end_the_run(widemargin):
    """The earliest period's own folds each hold out one row, and so one class."""
    frame = pd.DataFrame({"day": range(36), "a": np.arange(36) % 5, "outcome": ["x", "y"] * 18})
    frame.to_csv("table.csv", index=False)
    options = "--time day --probability --scoring neg_log_loss --C 1,2 --gamma 1 --json"
    assert json.loads(widemargin(f"{TUNE} {options}").out)["score"]["neg_log_loss"] < 0
