import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import widemargin as wm

TRAIN = "train train.csv --target outcome -o model.wm --no-score"
EVALUATE = "evaluate model.wm test.csv"


def split(outcome, n=300):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(n, 2)), columns=["a", "b"])
    frame["outcome"] = outcome(frame.a + 0.7 * random.normal(size=n))
    frame[::2].to_csv("train.csv", index=False)
    frame[1::2].to_csv("test.csv", index=False)
    return frame[1::2]


def facts_of(widemargin, *options):
    return json.loads(widemargin(EVALUATE, "--json", *options).out)


def test_two_classes_get_scikit_learns_metrics(widemargin):
    test = split(lambda x: x > 0.5)
    widemargin(TRAIN, "--probability")
    model, y, facts = wm.load("model.wm"), test.outcome, facts_of(widemargin)
    predicted, values, share = model.predict(test), model.decision_function(test), y.mean()
    assert facts["score"].pop("trivial") == pytest.approx(
        {
            "accuracy": 1 - share,
            "balanced_accuracy": 0.5,
            "roc_auc": 0.5,
            "average_precision": share,
            "log_loss": -share * np.log(share) - (1 - share) * np.log(1 - share),
        }
    )
    assert facts["score"] == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
            "roc_auc": metrics.roc_auc_score(y, values),
            "average_precision": metrics.average_precision_score(y, values),
            "log_loss": metrics.log_loss(y, model.predict_proba(test)),
        }
    )
    assert facts["confusion"] == metrics.confusion_matrix(y, predicted).tolist()
    assert facts["classes"][1] == {
        "class": True,
        "precision": metrics.precision_score(y, predicted),
        "recall": metrics.recall_score(y, predicted),
        "rows": y.sum(),
        "share": share,
    }
    assert facts["findings"] == []
    out = widemargin(EVALUATE).out
    assert f"{facts['score']['accuracy']:.2%}" in out and "true \\ predicted" in out


def test_labels_may_be_respelled_and_unknown_ones_are_errors(widemargin):
    test = split(lambda x: pd.cut(x, [-9, -0.5, 0.5, 9], labels=["low", "mid", "top"]))
    widemargin(TRAIN, "--probability")
    clean, values = facts_of(widemargin), wm.load("model.wm").decision_function(test)
    area = metrics.roc_auc_score(pd.get_dummies(test.outcome), values)
    assert clean["score"]["roc_auc"] == pytest.approx(area)
    test.assign(outcome=test.outcome.str.upper()).rename(columns=str.title).to_csv("test.csv")
    assert facts_of(widemargin) == clean
    test.assign(outcome=test.outcome.str.replace("top", "high")).to_csv("test.csv")
    facts = facts_of(widemargin)
    assert facts["confusion"][3] == [*clean["confusion"][2], 0]
    assert facts["findings"][-1]["message"] == "The model has no class 'high'."
    assert "log_loss" not in facts["score"]


def test_a_regression_gets_its_errors(widemargin):
    test = split(lambda x: np.exp(x / 2))
    widemargin(TRAIN)
    y, score = test.outcome, facts_of(widemargin)["score"]
    errors = y - wm.load("model.wm").predict(test)
    names = "r2", "mean_absolute_error", "root_mean_squared_error"
    expected = (
        1 - (errors**2).mean() / y.var(ddof=0),
        errors.abs().mean(),
        (errors**2).mean() ** 0.5,
    )
    assert [score[name] for name in names] == pytest.approx(expected)
    trivial = 0, (y - y.median()).abs().mean(), y.std(ddof=0)
    assert [score["trivial"][name] for name in names] == pytest.approx(trivial)
    assert "two classes" in widemargin(EVALUATE, "--threshold", 1, fails=True).err


@pytest.mark.parametrize("column", ["probability_yes", "decision_yes"])
def test_a_threshold_moves_predictions_and_scores_alike(column, widemargin):
    test = split(lambda x: np.where(x > 0.5, "yes", "no"))
    flag = "--" + column.removesuffix("_yes")
    widemargin(TRAIN, *[flag] * (flag == "--probability"))
    result = widemargin("predict model.wm test.csv --threshold 0.2", flag)
    output = pd.read_csv(io.StringIO(result.out))
    assert list(output.prediction == "yes") == list(output[column] >= 0.2)
    assert list(output.prediction) != list(wm.load("model.wm").predict(test))
    confusion = metrics.confusion_matrix(test.outcome, output.prediction).tolist()
    assert facts_of(widemargin, "--threshold", 0.2)["confusion"] == confusion
    if flag == "--probability":
        assert "between 0 and 1" in widemargin(EVALUATE, "--threshold", 20, fails=True).err


def test_a_file_of_one_class_has_no_curve(widemargin):
    test = split(lambda x: 1 * (x > 0))
    widemargin(TRAIN)
    test[test.outcome == 1].to_csv("test.csv", index=False)
    facts = facts_of(widemargin)
    assert "roc_auc" not in facts["score"] and facts["confusion"][0] == [0, 0]


def test_libsvm_text_and_a_model_from_python_are_evaluated(widemargin):
    wm.save(wm.LinearSVC().fit([[0, 1], [1, 0]], [-1, 1]), "model.wm")
    Path("test.csv").write_text("+1 1:1\n-1 2:1\n-1 1:1\n")
    assert facts_of(widemargin)["confusion"] == [[1, 1], [0, 1]]
    Path("test.csv").write_text("a,b,y\n1,0,1\n0,1,-1\n")
    assert "--target" in widemargin(EVALUATE, fails=True).err
    assert facts_of(widemargin, "--target", "y")["confusion"] == [[1, 0], [0, 1]]


def test_anomalies_are_flagged_scored_and_evaluated(widemargin):
    test = split(lambda x: np.zeros(len(x), int), n=800)
    facts = json.loads(widemargin(TRAIN, "--task", "anomaly", "--nu", 0.1, "--json").out)
    assert (facts["estimator"], facts["columns"]) == ("OneClassSVM", ["a", "b"])
    assert facts["flagged"] == pytest.approx(40, abs=3 * 6)  # A count of 40 varies by 6.
    test.loc[test.index[:5], ["a", "outcome"]] = 8, 1
    test.to_csv("test.csv", index=False)
    output = pd.read_csv(io.StringIO(widemargin("predict model.wm test.csv").out))
    assert list(output) == ["anomaly", "score"]
    assert list(output.anomaly) == list(output.score > 0)
    assert set(output.score.nlargest(5).index) == set(range(5))
    facts = facts_of(widemargin)
    assert (facts["score"]["roc_auc"], facts["confusion"][1]) == (1, [0, 5])
    high = facts_of(widemargin, "--threshold", output.score[:5].min() - 1e-9)
    assert high["confusion"] == [[395, 0], [0, 5]]
    assert "--nu is for anomalies" in widemargin(TRAIN, "--target", "b", "--nu=0.1", fails=True).err
