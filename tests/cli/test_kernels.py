"""Each kernel at the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.metrics.pairwise import chi2_kernel
from sklearn.preprocessing import MaxAbsScaler

import widemargin as wm
from widemargin.kernels.kinds import BUILT_IN

pytestmark = pytest.mark.filterwarnings("ignore:The best cell")
TABLE = "table.csv --target outcome -o model.wm"


@pytest.fixture
def counts(widemargin):
    random = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = pd.DataFrame(random.poisson([[60, 20, 30], [20, 60, 30]], (30, 2, 3)).reshape(60, 3))
    X = X.set_axis(list("abc"), axis=1)
    X.assign(outcome=y).to_csv("table.csv", index=False)
    return X, y


@pytest.mark.parametrize("command", ["train", "tune --C 1,10"])
@pytest.mark.parametrize("kernel", BUILT_IN)
def test_every_kernel_trains_and_is_judged(kernel, command, widemargin, counts):
    facts = json.loads(widemargin(f"{command} {TABLE} --json --kernel {kernel}").out)
    assert facts["parameters"]["kernel"] == kernel and facts["score"]["accuracy"] > 0.9
    assert facts["certificate"]["status"] == ("stationary" if kernel == "sigmoid" else "optimal")
    judged = json.loads(widemargin("evaluate model.wm table.csv --json").out)
    assert judged["score"]["accuracy"] > 0.9


@pytest.mark.parametrize("command", ["train", "tune"])
def test_a_stationary_fit_is_no_failure_and_claims_no_gap(command, widemargin, counts):
    line = f"{command} {TABLE} --kernel sigmoid --C 1 --gamma 0.3"
    result = widemargin(line)
    assert "stationary:" in result.out and "no gap is known" in result.out
    assert "cut short" not in result.out and not result.err
    facts = json.loads(widemargin(line, "--json").out)
    assert facts["certificate"]["gap"] == facts["certificate"]["primal"] == "inf"
    assert [finding["kind"] for finding in facts["findings"]] == ["indefinite_kernel"]


def test_counts_are_scaled_so_that_no_later_count_is_negative(widemargin, counts):
    X, y = counts
    widemargin(f"train {TABLE} --kernel chi2 --gamma 1 --tol 1e-8")
    scaled = MaxAbsScaler().fit(X).transform
    peer = svm.SVC(kernel=chi2_kernel, tol=1e-8).fit(scaled(X), y)
    in_python = wm.TableModel(wm.SVC(kernel="chi2", gamma=1, tol=1e-8)).fit(X, y)
    expected = peer.decision_function(scaled(X // 4))
    for model in wm.load("model.wm"), in_python:
        np.testing.assert_allclose(model.decision_function(X // 4), expected, atol=1e-5)


def test_chi2_names_what_is_not_a_count(widemargin, counts):
    line = f"train {TABLE} --kernel chi2"
    assert "Scale by unit, or none" in widemargin(line, "--scale=standard", fails=True).err
    counts[0].assign(b=counts[0].b - 30, outcome=counts[1]).to_csv("table.csv", index=False)
    assert "column 'b' has negative values" in widemargin(line, fails=True).err
