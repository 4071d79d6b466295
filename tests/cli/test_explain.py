import json
import re
import sys
from pathlib import Path

import pandas as pd
import pytest
from support.samples import blobs

import widemargin as wm

TRAIN = "train table.csv --target outcome -o model.wm"
EXPLAIN = "explain model.wm table.csv -o report.html"


def page():
    return Path("report.html").read_text(encoding="utf-8")


def test_the_demo_needs_no_extra_and_replays_a_fit(widemargin, monkeypatch):
    for extra in "matplotlib", "sympy", "onnx", "dask":
        monkeypatch.setitem(sys.modules, extra, None)
    out = widemargin("demo --report report.html").out
    assert 94 < float(re.search(r"accuracy ([\d.]+)%", out)[1]) < 100
    assert "Certificate  optimal" in out
    steps = int(re.search(r"replays (\d+) steps", out)[1])
    assert page().count('"unclipped"') == steps > 10


def test_findings_name_flags_and_reach_the_report(widemargin, customers):
    customers.to_csv("table.csv", index=False)
    facts = json.loads(widemargin(TRAIN, "--gamma", 1e4, "--report", "report.html", "--json").out)
    useless, finding = facts["findings"]
    assert useless["kind"] == "no_better_than_guessing"
    assert finding["kind"] == "gamma_too_large"
    assert "--gamma" in finding["remedy"]
    assert finding["message"][:40] in page()


@pytest.mark.parametrize(
    ("target", "unit"), [("outcome", "step"), ("member", "step"), ("balance", "round")]
)
def test_a_saved_model_is_explained_and_traced(target, unit, widemargin, customers):
    customers.to_csv("table.csv", index=False)
    widemargin(TRAIN, "--no-score", "--target", target)
    assert str(wm.load("model.wm").certificate_) in widemargin(EXPLAIN).out
    assert "A model of table.csv" in page()
    assert '"frames"' not in page()
    widemargin(EXPLAIN, "--trace")
    assert re.search(f'"unit": ?"{unit}"', page())


@pytest.mark.parametrize("kind", [wm.NuSVC, wm.LinearSVC, wm.OneClassSVM])
def test_a_model_from_python_is_explained(kind, widemargin):
    X, y = blobs()
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(c=1.0)
    wm.save(kind().fit(frame, y == 1), "model.wm")
    frame.assign(outcome=y == 1).to_csv("table.csv", index=False)
    assert "Column 'c' has the same value" in widemargin(EXPLAIN, "--target", "outcome").out


def test_libsvm_features_are_named_by_their_index(widemargin):
    Path("rows.svm").write_text("".join(f"{i % 2} 1:{i % 2 + i / 50} 2:7\n" for i in range(20)))
    widemargin("train rows.svm -o model.wm --no-score")
    assert "'feature 2' has the same" in widemargin("explain model.wm rows.svm -o report.html").out


def test_other_rows_are_refused(widemargin, customers):
    customers.to_csv("table.csv", index=False)
    widemargin(TRAIN, "--no-score")
    customers[::-1].to_csv("table.csv", index=False)
    assert "must hold the rows that model.wm was trained on" in widemargin(EXPLAIN, fails=True).err
    assert not Path("report.html").exists()
