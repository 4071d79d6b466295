import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from support.samples import blobs

import widemargin as wm
from widemargin.cli import scoring

DATA = "table.csv --target outcome --json --folds 2 --tol 1e-6"


@pytest.fixture
def frame(widemargin):
    X, y = blobs(n=300)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(outcome=y)
    frame.to_csv("table.csv", index=False)
    return frame


def local_cluster(n_workers):
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=n_workers, threads_per_worker=1, processes=False, **options)


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as cluster:
        yield cluster


@pytest.mark.parametrize("command", ["train", "tune --C 1,10 --gamma 0.1"])
def test_a_cluster_does_the_work_and_gives_the_same_model(command, cluster, widemargin, frame):
    here = json.loads(widemargin(f"{command} {DATA} -o here.wm").out)
    done = cluster.scheduler.n_tasks
    address = cluster.scheduler_address
    there = json.loads(widemargin(f"{command} {DATA} -o there.wm --scheduler", address).out)
    assert cluster.scheduler.n_tasks > done
    assert (there["certificate"]["status"], there["score"]) == ("optimal", here["score"])
    values = [wm.load(name).decision_function(frame) for name in ("here.wm", "there.wm")]
    np.testing.assert_allclose(*values, atol=1e-4)


def test_a_cluster_with_no_worker_is_named(widemargin, frame, monkeypatch):
    monkeypatch.setattr("widemargin.cluster.workers._PATIENCE_SECONDS", 0.1)
    with local_cluster(0) as empty:
        error = widemargin(f"train {DATA} --scheduler", empty.scheduler_address, fails=True).err
    assert "has had no worker" in error


@pytest.mark.filterwarnings("default::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_that_was_cut_short_resumes_from_its_checkpoint(widemargin, frame):
    line = f"train {DATA} --checkpoint fit.part -o model.wm"
    facts = json.loads(widemargin(line, "--max-time", 1e-9).out)
    assert facts["certificate"]["status"] == "time_limit"
    assert "C was 1.0 and is now 2.0" in widemargin(line, "--C", 2, fails=True).err
    assert json.loads(widemargin(line).out)["certificate"]["status"] == "optimal"
    assert wm.load("model.wm").estimator.checkpoint is None
    assert not Path("fit.part").exists()


def test_a_model_outlives_an_interruption_of_its_scoring(widemargin, frame, monkeypatch):
    monkeypatch.setattr(scoring, "cross_evaluate", Mock(side_effect=KeyboardInterrupt))
    widemargin(f"train {DATA} -o model.wm", fails=130)
    assert wm.load("model.wm").score(frame, frame.outcome) > 0.75


def test_sparse_rows_go_to_a_cluster(cluster, widemargin):
    Path("rows.svm").write_text("".join(f"{i % 3} {1 + i % 3}:1 {200 + i}:1\n" for i in range(60)))
    line = "train rows.svm --probability --folds 2 -o model.wm --scheduler"
    widemargin(line, cluster.scheduler_address)
    assert widemargin("predict model.wm rows.svm").out.split()[1:] == ["0", "1", "2"] * 20


def test_a_checkpoint_may_not_replace_the_data(widemargin, frame):
    assert "named twice" in widemargin(f"train {DATA} --checkpoint table.csv", fails=True).err
    assert Path("table.csv").read_text().startswith("a,b,c")


@pytest.mark.parametrize(("command", "bar"), [("train", "Scoring"), ("tune --C 1", "SVCCV")])
def test_progress_is_shown_on_a_terminal_only(command, bar, widemargin, frame, monkeypatch):
    assert bar not in widemargin(f"{command} {DATA}").err
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert bar in widemargin(f"{command} {DATA} -o model.wm").err
    assert not wm.load("model.wm").estimator.verbose
