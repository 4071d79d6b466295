"""The folds of `train` and `tune`, and what is said of a useless model."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import widemargin as wm
from widemargin.estimators.held_out import make_folds
from widemargin.training.folds import Grouping

pytestmark = pytest.mark.filterwarnings("ignore:The best cell")
COMMANDS = ["train --gamma 5 --C 10", "tune --gamma 5 --C 10"]


def facts_of(widemargin, frame, command, *options):
    frame.to_csv("table.csv", index=False)
    return json.loads(widemargin(f"{command} table.csv --target outcome --json", *options).out)


def kinds(facts):
    return [finding["kind"] for finding in facts["findings"]]


@pytest.mark.filterwarnings("ignore::widemargin.tables.table.TableWarning")
def test_the_score_is_scikit_learns_for_a_table_model(widemargin, customers):
    frame = customers.assign(
        outcome=np.exp(customers.balance / 2000) > 9, member=customers.age > 70
    )
    score = facts_of(widemargin, frame, "train")["score"]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    arguments = wm.TableModel(wm.SVC()), frame.drop(columns="outcome"), frame.outcome
    values = cross_val_predict(*arguments, cv=folds, method="decision_function")
    assert score["accuracy"] == np.mean((values > 0) == frame.outcome)
    ranked = values[frame.outcome][:, None] > values[~frame.outcome]
    assert score["roc_auc"] == pytest.approx(ranked.mean())


@pytest.mark.parametrize("command", COMMANDS)
def test_a_group_stops_a_model_from_scoring_by_memory(command, widemargin):
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.normal(size=(40, 3)), columns=list("abc"))
    people = people.assign(outcome=random.choice(["x", "y"], 40), person=np.arange(40) * 3 % 41)
    visits = pd.concat([people] * 5)
    visits[list("abc")] += random.normal(size=(200, 3)) / 100
    facts = facts_of(widemargin, visits, command, "--ignore", "person")
    assert facts["score"]["accuracy"] > 0.95
    facts = facts_of(widemargin, visits, command, "--group", "person")
    assert facts["score"]["accuracy"] < 0.65 and facts["columns"] == list("abc")
    assert kinds(facts)[0] == "no_better_than_guessing"


@pytest.mark.parametrize("command", COMMANDS)
def test_time_stops_a_model_from_seeing_the_future(command, widemargin):
    walk = np.random.default_rng(0).normal(size=200).cumsum()
    days = pd.date_range("2024-01-01", periods=200).strftime("%d/%m/%Y")
    frame = pd.DataFrame({"day": days, "x": np.arange(200) / 7, "outcome": walk})
    frame = frame.sample(frac=1, random_state=0)
    shuffled = facts_of(widemargin, frame, command)["score"]
    in_time = facts_of(widemargin, frame, command, "--time", "day")["score"]
    assert in_time["mean_absolute_error"] > 2 * shuffled["mean_absolute_error"]
    frame.assign(day=frame.day.where(frame.index != 5)).to_csv("table.csv", index=False)
    error = widemargin(f"{command} table.csv --target outcome --time day", fails=True).err
    assert "--time needs the time of every row" in error


def test_no_fold_shares_a_group_or_looks_ahead():
    random = np.random.default_rng(0)
    y, keys = random.integers(0, 3, 200), random.integers(0, 12, 200)
    X = random.normal(size=(200, 2))

    def folds(keys, in_time=False):
        return make_folds(X, y, 5, True, Grouping.of(keys, in_time))

    by_group, by_time = folds(keys), folds(keys, in_time=True)
    assert len(by_group) == len(by_time) == 5
    assert all(not set(keys[train]) & set(keys[test]) for train, test in by_group)
    assert all(keys[train].max() + 1 == keys[test].min() for train, test in by_time)
    assert folds(keys * 0) == folds(keys % 2, in_time=True) == []


@pytest.mark.parametrize("outcome", [lambda x: x > 0, lambda x: x > 1.3, lambda x: x])
def test_only_a_model_of_noise_is_called_no_better_than_guessing(outcome, widemargin):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=list("abc"))
    noise = facts_of(widemargin, frame.assign(outcome=outcome(frame.c)), "train --ignore c")
    assert kinds(noise)[0] == "no_better_than_guessing"
    assert "widemargin tune" in noise["findings"][0]["remedy"]
    signal = facts_of(widemargin, frame.assign(outcome=outcome(frame.c)), "train")
    assert "no_better_than_guessing" not in kinds(signal)


def test_a_balanced_model_is_judged_by_balanced_accuracy(widemargin):
    a, noise = np.random.default_rng(0).normal(size=(2, 600))
    frame = pd.DataFrame({"a": a, "outcome": a + 1.5 * noise > 2.5})
    facts = facts_of(widemargin, frame, "train --kernel linear --balanced")
    assert facts["score"]["accuracy"] < facts["score"]["largest_class_share"]
    assert "no_better_than_guessing" not in kinds(facts)
