import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import widemargin as wm
from widemargin import explain
from widemargin.tables.reading import rows as table_file

TRAIN = "train table.csv --target outcome -o model.wm"


def table_in(result, engine="python", **options):
    return pd.read_csv(io.StringIO(result.out), engine=engine, **options)


def test_a_table_gives_the_model_of_a_scikit_learn_pipeline(widemargin):
    wine = load_wine(as_frame=True)
    wine.frame.to_csv("wine.csv", index=False)
    facts = json.loads(widemargin("train wine.csv --target target -o model.wm --json").out)
    assert (facts["task"], facts["classes"], facts["rows"]) == ("classification", [0, 1, 2], 178)
    assert facts["certificate"]["status"] == "optimal"
    assert 0.96 < facts["score"]["accuracy"] < 1
    peer = make_pipeline(StandardScaler(), SVC(tol=1e-6)).fit(wine.data, wine.target)
    output = table_in(widemargin("predict model.wm wine.csv --decision"))
    assert list(output) == ["prediction", "decision_0", "decision_1", "decision_2"]
    assert list(output.prediction) == list(peer.predict(wine.data))
    np.testing.assert_allclose(output.iloc[:, 1:], peer.decision_function(wine.data), atol=2e-3)


def test_the_score_comes_from_rows_that_the_model_has_not_seen(widemargin):
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.normal(size=(200, 5))).add_prefix("x")
    noise.assign(outcome=random.choice(["a", "b"], 200)).to_csv("table.csv", index=False)
    score = json.loads(widemargin(TRAIN, "--C", 1000, "--gamma", 5, "--json").out)["score"]
    assert score["accuracy"] < 0.62
    frame = pd.read_csv("table.csv")
    assert wm.load("model.wm").score(frame, frame.outcome) == 1


def test_regression_does_not_depend_on_the_targets_units(widemargin):
    frame = load_diabetes(as_frame=True).frame.rename(columns={"target": "outcome"})
    predictions = []
    for unit, origin in (1, 0), (1e6, 1e9), (1e-6, 0):
        frame.assign(outcome=frame.outcome * unit + origin).to_csv("table.csv", index=False)
        facts = json.loads(widemargin(TRAIN, "--json").out)
        assert (facts["task"], facts["certificate"]["status"]) == ("regression", "optimal")
        assert facts["score"]["r2"] > 0.4
        output = table_in(widemargin("predict model.wm table.csv"))
        predictions.append((output.prediction - origin) / unit)
    np.testing.assert_allclose(predictions[1:], [predictions[0]] * 2, atol=0.5)


def test_python_predicts_from_a_data_frame_as_the_command_does(widemargin, customers):
    customers.loc[3, ["balance", "city"]] = None
    customers.to_csv("table.csv", index=False)
    widemargin(TRAIN, "--probability", "--categorical", "age")
    printed = widemargin("predict model.wm table.csv --probability --decision --keep id")
    output = table_in(printed, "c", float_precision="round_trip")
    assert list(output.id) == list(customers.id)
    assert ((output.probability_stays > 0.5) == (output.prediction == "stays")).all()
    model = pickle.loads(pickle.dumps(wm.load("model.wm")))
    frame = pd.read_csv("table.csv").iloc[:, ::-1].astype({"age": float, "city": "category"})
    in_order = frame[["age", "balance", "city", "member"]].to_numpy()
    for rows in frame, in_order, frame.to_dict("records"):
        with pytest.warns(UserWarning, match="Empty cells of column 'balance'"):
            assert list(model.predict(rows)) == list(output.prediction)
            assert list(model.decision_function(rows)) == list(output.decision_stays)
            assert list(model.predict_proba(rows)[:, 0]) == list(output.probability_leaves)
    with pytest.raises(ValueError, match="no column named 'age', 'city'"):
        model.predict(frame.drop(columns=["age", "city"]))


def test_an_unseen_category_is_none_of_the_known_ones(widemargin, customers):
    customers.to_csv("table.csv", index=False)
    widemargin(TRAIN)
    model, rows = wm.load("model.wm"), customers[:2].assign(city=["Lima", "ZÜRICH"])
    with pytest.warns(UserWarning, match="'city' has values .*: 'Lima'.$"):
        assert model.transform(rows)[:, 2:5].tolist() == [[0, 0, 0], [0, 0, 1]]


def test_a_long_file_is_predicted_in_parts(widemargin, customers, monkeypatch):
    customers.to_csv("table.csv", index=False)
    widemargin(TRAIN)
    header, *rows = widemargin("predict model.wm table.csv --keep id").out.splitlines()
    monkeypatch.setattr(table_file, "_CELLS_AT_ONCE", 1)
    pd.concat([customers] * 10).to_csv("long.csv.gz", index=False)
    assert widemargin("predict model.wm long.csv.gz --keep id").out.splitlines() == [
        header,
        *rows * 10,
    ]

    # A fault in the last part must not leave half a file.
    Path("out.csv").write_text("prediction\nold\n")
    pd.concat([customers] * 10 + [customers[:1].assign(age="old")]).to_csv("long.csv", index=False)
    error = widemargin("predict model.wm long.csv -o out.csv", fails=True).err
    assert error.startswith("error: long.csv, line 602, column 'age': 'old'")
    assert Path("out.csv").read_text() == "prediction\nold\n"


def test_text_never_becomes_a_formula(widemargin):
    labels = ["=1+1", "@SUM(A1)", "-2", "+cmd", "＝x"] * 4
    frame = pd.DataFrame({"a": np.arange(20) % 5, "=b": labels, "outcome": labels})
    frame.to_csv("table.csv", index=False)
    widemargin(TRAIN)
    output = table_in(widemargin("predict model.wm table.csv --keep =b"), dtype=str)
    assert list(output) == ["'=b", "prediction"]
    assert output[:5].T.values.tolist() == [["'=1+1", "'@SUM(A1)", "-2", "'+cmd", "'＝x"]] * 2


def test_libsvm_text_keeps_fractional_classes_apart(widemargin):
    lines = [f"{(1.2, 1.7, 2.5)[i % 3]} 2:{i % 3 + i / 100}\n" for i in range(30)]
    Path("rows.svm").write_text("".join(lines))
    widemargin("train rows.svm -o model.wm")
    Path("new.svm").write_text("0 2:2.1 7:1\n0\n0 2:1.1\n")
    result = widemargin("predict model.wm new.svm")
    assert result.out.split() == ["prediction", "2.5", "1.2", "1.7"]
    widemargin("train rows.svm --kernel linear -o model.wm")
    assert "Features past index 2 are ignored" in widemargin("predict model.wm new.svm").err


def test_unused_features_take_no_room_in_the_model_file(widemargin):
    Path("rows.svm").write_text("0 1:4 900000:1\n1 2:8\n" * 3)
    widemargin("train rows.svm -o model.wm --no-score")
    assert Path("model.wm").stat().st_size < 10_000
    assert widemargin("predict model.wm rows.svm").out.split()[1:] == ["0", "1"] * 3


def test_a_model_saved_in_python_predicts_at_the_command_line(widemargin, customers):
    X = customers[["balance", "age"]] / 50
    X[["age", "balance"]].to_csv("named.csv", index=False)
    X.to_csv("ordered.csv", index=False)
    for rows, file in (X, "named.csv"), (X.to_numpy(), "ordered.csv"):
        model = wm.OneClassSVM().fit(rows)
        wm.save(model, "model.wm")
        result = widemargin("predict model.wm --decision", file)
        np.testing.assert_allclose(
            table_in(result).decision, model.decision_function(rows), atol=1e-12
        )
        assert result.err == ""


def test_another_encoding_is_read_when_named(widemargin, customers):
    customers.to_csv("table.csv", index=False)
    clean = widemargin(TRAIN).out
    customers.to_csv("table.csv", index=False, sep="\t", encoding="utf-16")
    assert "--encoding" in widemargin(TRAIN, fails=True).err
    assert widemargin(TRAIN, "--encoding", "utf-16").out == clean


def test_a_class_of_one_row_trains_but_cannot_be_scored(widemargin):
    Path("table.csv").write_text("a,outcome\n1,x\n2,x\n9,y\n")
    assert json.loads(widemargin(TRAIN, "--C", "inf", "--json").out)["score"] is None
    assert widemargin("predict model.wm table.csv").out.split() == ["prediction", "x", "x", "y"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train table.csv -o model.wm", "with --target. table.csv has 'id', 'joined'"),
        ("train nothing.csv -o model.wm", "nothing.csv: No such file"),
        (f"{TRAIN} --C 0", "'C' parameter"),
        (f"{TRAIN} --epsilon 1", "--epsilon is for regression"),
        (f"{TRAIN} --task regression", "line 2, column 'outcome'"),
        (f"{TRAIN} --ignore colour", "no column named 'colour'"),
        ("train table.csv -o model.wm --target age --probability", "is for classes"),
        ("train table.csv -o model.wm --target id", "most classes would have one row"),
        ("train table.csv --target outcome -o table.csv", "table.csv is named twice"),
        ("train table.csv --target outcome -o nowhere/model.wm", "nowhere/model.wm: No such file"),
        ("predict table.csv model.wm", "table.csv is not a widemargin model"),
        ("predict model.wm table.csv -o model.wm", "model.wm is named twice"),
        ("predict model.wm table.csv --probability", "has no probabilities"),
        ("predict model.wm table.csv --keep colour", "no column named 'colour'"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(line, message, widemargin, customers, tmp_path):
    customers.to_csv("table.csv", index=False)
    widemargin(TRAIN, "--no-score")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in widemargin(line, fails=True).err.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_training_tables_decimal_comma_settles_a_doubtful_number(widemargin):
    rows = [f'"{k / 4:.2f}",{"light" if k < 20 else "heavy"}'.replace(".", ",") for k in range(40)]
    Path("table.csv").write_text("\n".join(["weight,outcome", *rows]))
    widemargin(TRAIN, "--kernel", "linear")
    Path("comma.csv").write_text('weight\n"1,250"\n')
    assert widemargin("predict model.wm comma.csv").out == "prediction\nlight\n"
    Path("point.csv").write_text("weight\n1.250\n")
    assert "--decimal" in widemargin("predict model.wm point.csv", fails=True).err


def test_a_category_named_like_a_total_and_labels_that_are_signs_stay(widemargin):
    rows = ["good,+", "average,+", "poor,-"] * 5
    Path("table.csv").write_text("\n".join(["quality,outcome", *rows]))
    widemargin(TRAIN)
    Path("new.csv").write_text("quality\npoor\naverage\n")
    assert widemargin("predict model.wm new.csv").out == "prediction\n-\n+\n"


def test_an_idle_option_gets_a_warning(widemargin, customers):
    customers.to_csv("table.csv", index=False)
    warned = widemargin(TRAIN, "--degree", 2).err
    assert "--degree has no effect on the rbf kernel" in warned
    assert "--coef0" not in warned


def test_a_saved_model_can_be_certified_and_keeps_no_setting_of_its_run(widemargin, customers):
    customers.to_csv("table.csv", index=False)
    widemargin(TRAIN, "--jobs", 1, "--max-time", 500)
    model = wm.load("model.wm")
    assert (model.estimator.n_jobs, model.estimator.max_time) == (None, None)
    checked = wm.certify(model, customers, customers.outcome)
    assert checked.dual == pytest.approx(model.certificate_.dual)
    assert explain.diagnose(model, customers, customers.outcome) == []


@pytest.mark.filterwarnings("default::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_that_never_started_blames_only_its_limit(widemargin, customers):
    customers.to_csv("table.csv", index=False)
    result = widemargin(TRAIN, "--max-time", 1e-9, "--json")
    assert [finding["kind"] for finding in json.loads(result.out)["findings"]] == ["not_converged"]
    assert "A fit stopped at --max-time." in result.err


@pytest.mark.parametrize(
    ("labels", "classes"),
    [("yes no NA", ["no", "yes"]), ("M F NA", ["F", "M"]), ("EU AS NA", ["AS", "EU", "NA"])],
)
def test_a_target_of_na_is_unknown_unless_it_is_a_code(widemargin, labels, classes):
    pd.DataFrame({"x": range(30), "outcome": labels.split() * 10}).to_csv("table.csv", index=False)
    result = widemargin(TRAIN, "--json")
    assert json.loads(result.out)["classes"] == classes
    assert ("Left out 10 of 30 rows" in result.err) == ("NA" not in classes)


def test_probabilities_do_not_undo_balancing(widemargin, customers):
    customers.assign(outcome=customers.index % 7 == 0).to_csv("table.csv", index=False)
    outputs = []
    for options in [], ["--probability"]:
        widemargin(TRAIN, "--balanced", *options)
        outputs.append(widemargin("predict model.wm table.csv").out)
    assert outputs[0] == outputs[1]
    share = np.mean(table_in(widemargin("predict model.wm table.csv")).prediction)
    assert share > 0
    assert wm.load("model.wm").score(customers, [True] * len(customers)) == pytest.approx(share)


def test_findings_name_rows_by_their_lines(widemargin):
    Path("table.csv").write_text("x,outcome\n5,\n\n1,a\n2,b\n3,a\n2,a\n4,b\n")
    findings = json.loads(widemargin(TRAIN, "--json").out)["findings"]
    assert any(finding["message"].startswith("Rows 5 and 7 are") for finding in findings)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("train table.csv --target outcome -o model.onnx", "widemargin convert"),
        ("train table.xls --target outcome", ".xls files are not read"),
        ("train table.xlsx --target outcome", "cannot be read as an Excel workbook"),
        ("tune table.csv --target outcome --scoring f1", "f1_macro"),
    ],
)
def test_a_likely_mistake_gets_its_remedy(widemargin, customers, command, advice):
    customers.to_csv("table.csv", index=False)
    Path("table.xlsx").write_bytes(b"PK\x03\x04\xff")
    assert advice in widemargin(command, fails=True).err
