"""Columns and labels from the training file to the predictions, however they are spelled."""

import csv
import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import widemargin as wm
from widemargin.cli.main import main
from widemargin.tables.reading.examples import reread
from widemargin.tables.reading.files import Dialect

TRAIN = "train table.csv --target outcome -o model.wm"
PREDICT = "predict model.wm new.csv"


def write(labels, name="table.csv"):
    rows = [f"{10 * (n % len(labels)) + n / 10},{labels[n % len(labels)]}" for n in range(12)]
    Path(name).write_text("\n".join(["size,outcome", *rows]), encoding="utf-8")


@pytest.mark.parametrize(
    "labels",
    ["True False", "TRUE FALSE", "true false", "0.5 1.5 2", "01 02", f"{10**17} {10**17 + 1}"],
)
def test_python_gets_the_classes_that_pandas_reads_and_a_file_those_it_spelled(labels, widemargin):
    write(labels.split())
    widemargin(TRAIN, "--C", 100)
    frame, model = pd.read_csv("table.csv"), wm.load("model.wm")
    predicted = model.predict(frame)
    assert (predicted == frame.outcome).all() and predicted.dtype == frame.outcome.dtype
    assert set(model.classes_) == set(frame.outcome) and model.score(frame, frame.outcome) == 1
    spelled = pd.read_csv("table.csv", dtype=str).outcome.tolist()
    assert widemargin("predict model.wm table.csv").out.split()[1:] == spelled
    assert (
        json.loads(widemargin("evaluate model.wm table.csv --json").out)["score"]["accuracy"] == 1
    )
    X, y = reread("table.csv", Dialect(), model.encoder_, "outcome", model.estimator.classes_)
    assert wm.certify(model, X, y).status == "optimal"


def test_labels_that_the_terminal_cannot_show_are_trained_on(widemargin, monkeypatch):
    write(["狗", "猫"])
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), "cp1252"))
    assert main(TRAIN.split()) == main(["evaluate", "model.wm", "table.csv"]) == 0
    assert b"'\\u72d7' (6)" in output.getvalue()
    assert wm.load("model.wm").classes_.tolist() == ["狗", "猫"]


@pytest.mark.parametrize("cell", ["n\r=3+3", "n\n=3+3", "n\r\n=3+3", 'n",=3+3'])
def test_a_kept_cell_stays_one_cell(cell, widemargin):
    write(["a", "b"])
    widemargin(TRAIN, "--no-score")
    pd.DataFrame({"size": [0], "note": [cell]}).to_csv(
        "new.csv", quoting=csv.QUOTE_ALL, index=False
    )
    widemargin(PREDICT, "--keep", "note", "-o", "out.csv")
    with Path("out.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["note", "prediction"], [cell, "a"]]


@pytest.mark.parametrize("rows", ["-,-\n1,p", "0,p\n?,n/a", "-\n0", "0,p\n,q"])
def test_a_row_with_no_value_gets_no_prediction(rows, widemargin):
    write(["a", "b"])
    widemargin(TRAIN, "--no-score")
    Path("new.csv").write_text(f"size{',id' * (',' in rows)}\n{rows}\n")
    result = widemargin(PREDICT)
    assert result.out == "prediction\na\n" and "skipped" in result.err
    Path("new.csv").write_text("size,id\n?,1\n")
    assert "no row with a value" in widemargin(PREDICT, fails=True).err


def test_names_and_values_match_across_spellings(widemargin):
    plans = ["basic", "BASIC", "basic", "Gold", "gold ", "Gold"] * 3
    labels = ["no", "no", "No", "yes", "yes", "YES"] * 3
    frame = pd.DataFrame({"monthly_fee": range(18), "plan": plans, "outcome": labels})
    frame.to_csv("table.csv", index=False)
    assert "'basic', 'BASIC', which count as one" in widemargin(TRAIN).err
    model = wm.load("model.wm")
    assert list(model.get_feature_names_out()) == ["monthly_fee", "plan=basic", "plan=Gold"]
    for name in "Monthly Fee", "MonthlyFee", "monthly.fee", "MONTHLY-FEE":
        Path("new.csv").write_text(f"Plan,{name}\nBasic,3\nGOLD,3\n")
        assert tuple(widemargin(PREDICT))[1:] == ("prediction\nno\nyes\n", "")
    widemargin(TRAIN, "--categorical", "plan")
    assert len(wm.load("model.wm").get_feature_names_out()) == 5


@pytest.mark.parametrize(("wanted", "other"), [("a1_1", "a11"), ("a_b", "ab")])
def test_a_missing_column_is_not_mistaken_for_another(wanted, other, widemargin):
    Path("table.csv").write_text(f"{wanted},{other},outcome\n1,2,x\n2,1,y\n")
    widemargin(TRAIN)
    Path("new.csv").write_text(f"{other}\n1\n")
    assert f"no column named {wanted!r}" in widemargin(PREDICT, fails=True).err


def test_files_with_no_header_train_and_predict(widemargin):
    Path("table.csv").write_text("1,7,x\n2,3,x\n8,2,y\n9,6,y\n")
    Path("new.csv").write_text("9,2\n1,6\n")
    widemargin("train table.csv --no-header --target 3 -o model.wm")
    assert widemargin(PREDICT, "--no-header").out == "prediction\ny\nx\n"
    assert "--no-header" in widemargin(PREDICT, fails=True).err


def test_a_model_of_zero_based_text_reads_every_file_so(widemargin):
    Path("rows.svm").write_text("1 0:2\n1 0:3\n-1 1:2\n-1 1:3\n")
    assert json.loads(widemargin("train rows.svm -o model.wm --json").out)["rows"] == 4
    Path("new.csv").write_text("0 1:3\n")
    assert widemargin(PREDICT).out == "prediction\n-1\n"


def test_text_gives_the_model_of_tf_idf_and_a_linear_machine(widemargin):
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 120)
    notes = [" ".join(f"W{word}" for word in random.integers(0, 150, 9) + 30 * n) for n in y]
    pd.DataFrame({"note": notes, "outcome": y}).to_csv("table.csv", index=False)
    assert "pass --text 'note'" in widemargin(TRAIN, fails=True).err
    facts = json.loads(widemargin(TRAIN, "--text", "note", "--tol", 1e-7, "--json").out)
    assert (facts["estimator"], facts["text"]) == ("LinearSVC", ["note"])
    peer = make_pipeline(TfidfVectorizer(min_df=2), LinearSVC(tol=1e-9)).fit(notes, y)
    output = pd.read_csv(io.StringIO(widemargin("predict model.wm table.csv --decision").out))
    np.testing.assert_allclose(output.iloc[:, 1:], peer.decision_function(notes), atol=1e-5)
    for option, kernel in ("--probability", "linear"), ("--kernel=rbf", "rbf"):
        facts = json.loads(widemargin(TRAIN, "--text", "note", option, "--no-score", "--json").out)
        assert (facts["estimator"], facts["parameters"]["kernel"]) == ("SVC", kernel)


def test_a_date_gives_the_calendar(widemargin):
    days = pd.date_range("2024-01-01", periods=140)
    frame = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "outcome": days.day_of_week == 2})
    frame.to_csv("table.csv", index=False)
    assert "pass --date 'day'" in widemargin(TRAIN, fails=True).err
    facts = json.loads(widemargin(TRAIN, "--date", "day", "--C", 30, "--json").out)
    assert facts["score"]["accuracy"] > 0.97
    # Wednesday 6 March, and not Monday 3 June.
    Path("new.csv").write_text('day\n06/03/2024\n2024-03-06\n"March 7, 2024"\n')
    assert widemargin(PREDICT).out.split()[1:] == ["True", "True", "False"]
