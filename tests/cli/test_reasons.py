"""`predict --reasons`."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import widemargin as wm
from widemargin import explain

pytestmark = pytest.mark.filterwarnings("ignore::widemargin.tables.table.TableWarning")
TRAIN = "train table.csv --target outcome -o model.wm --no-score"


def reasons(widemargin, count, *options, file="table.csv"):
    out = widemargin(f"predict model.wm {file} --reasons {count}", *options).out
    return pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False)


@pytest.mark.parametrize("task", ["", "--target balance", "--task anomaly"])
def test_reasons_are_the_largest_contributions_with_the_files_cells(task, widemargin, customers):
    frame = customers.assign(age=customers.age.where(customers.index > 2).astype("Int64"))
    frame.loc[4, ["joined", "city"]] = None, "=Oslo"
    frame.to_csv("table.csv", index=False)
    widemargin(f"{TRAIN} --date joined", *task.split())
    output = reasons(widemargin, 9)
    exact = explain.contributions(wm.load("model.wm"), frame)
    names = np.array(exact.feature_names)
    assert list(output)[-3:] == ["reason_5", "value_5", "contribution_5"]
    cells = pd.read_csv("table.csv", dtype=str, keep_default_na=False).replace("=Oslo", "'=Oslo")
    values = -exact.values if "anomaly" in task else exact.values
    for rank, columns in enumerate(np.argsort(-np.abs(values)).T, 1):
        assert list(output[f"reason_{rank}"]) == list(names[columns])
        expected = [cells.loc[place] for place in enumerate(names[columns])]
        assert list(output[f"value_{rank}"]) == [cell.removesuffix(".0") for cell in expected]
        found = output[f"contribution_{rank}"].astype(float)
        np.testing.assert_allclose(found, values[frame.index, columns], atol=1e-9)


def test_with_several_classes_the_winner_is_explained_against_the_runner_up(widemargin):
    rows = [f"{10 * (n % 3) + n / 50},{n % 2},0{n % 3}" for n in range(30)]
    Path("table.csv").write_text("\n".join(["size,noise,outcome", *rows]))
    widemargin(TRAIN, "--kernel", "linear", "--C", 100)
    output = reasons(widemargin, 1)
    assert list(output) == ["prediction", "runner_up", "reason_1", "value_1", "contribution_1"]
    ends = output[output.prediction != "01"]
    assert len(ends) == 20 and set(ends.runner_up) == {"01"} and set(ends.reason_1) == {"size"}
    assert (ends.contribution_1.astype(float) > 0).all()


@pytest.mark.parametrize("first", [0, 1])
def test_a_feature_of_libsvm_text_is_named_by_its_index(first, widemargin):
    Path("rows.svm").write_text(f"1 {first}:1 3:5\n-1 {first}:1 3:2\n" * 3)
    widemargin("train rows.svm -o model.wm --no-score")
    output = reasons(widemargin, 1, file="rows.svm")
    assert set(output.reason_1) == {"feature 3"} and list(output.value_1) == ["5", "2"] * 3


def test_a_model_with_no_exact_reasons_writes_nothing(widemargin, customers):
    customers.to_csv("table.csv", index=False)
    widemargin(TRAIN, "--kernel", "sigmoid")
    result = widemargin("predict model.wm table.csv --reasons 2", fails=True)
    assert "sigmoid kernel has no exact contributions" in result.err and not result.out
