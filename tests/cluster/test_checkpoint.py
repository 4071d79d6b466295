import errno
import os
import signal
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from support.outside import posix_only
from support.samples import blobs

import widemargin as wm

# The process dawdles until a checkpoint is due, and later dies with no chance to tidy up.
DOOMED = """
import os, signal, sys, time
from pathlib import Path
import numpy as np, widemargin

class Doom:
    rounds = 0
    def round_taken(self, number, task, state):
        self.rounds += 1
        stored = Path(sys.argv[2]).read_bytes()
        if self.rounds <= 20:
            self.early = stored
        elif stored != self.early:
            os.kill(os.getpid(), signal.SIGKILL)
        else:
            time.sleep(1.5)

data = np.load(sys.argv[1])
widemargin.SVC(C=10, checkpoint=sys.argv[2])._fit(data["X"], data["y"], None, [Doom()])
"""


def interrupted(estimator, X, y, steps=300):
    with pytest.warns(ConvergenceWarning):
        return clone(estimator).set_params(max_iter=steps).fit(X, y)


@posix_only
def test_a_killed_fit_resumes(tmp_path):
    X, y = blobs(6000, 5, sep=0.6)
    path = tmp_path / "fit.checkpoint"
    np.savez(tmp_path / "data.npz", X=X, y=y)
    command = [sys.executable, "-c", DOOMED, tmp_path / "data.npz", path]
    assert subprocess.run(command, timeout=300).returncode == -signal.SIGKILL
    estimator = wm.SVC(C=10, checkpoint=path)
    cold = wm.SVC(C=10).fit(X, y)
    assert interrupted(estimator, X, y, 0).certificate_.dual > cold.certificate_.dual / 2
    resumed = estimator.fit(X, y)
    assert wm.certify(resumed, X, y).status == "optimal"
    assert resumed.certificate_.dual == pytest.approx(cold.certificate_.dual, rel=1e-6)
    assert [file.name for file in tmp_path.iterdir()] == ["data.npz"]


@pytest.mark.parametrize("kind", [wm.SVC, wm.NuSVC, wm.SVR, wm.NuSVR, wm.OneClassSVM])
def test_every_estimator_carries_on_where_it_stopped(tmp_path, kind):
    X, y = blobs(1500, 4, k=3)
    estimator = kind(checkpoint=tmp_path / "fit")
    first = interrupted(estimator, X, y, 100)
    again = interrupted(estimator, X, y, 0)
    assert again.certificate_.dual == pytest.approx(first.certificate_.dual)
    final = estimator.fit(X, y).certificate_
    assert final.dual == pytest.approx(kind().fit(X, y).certificate_.dual, rel=1e-4)


def test_a_cluster_fit_resumes(tmp_path, client):
    X, y = blobs(3000, 4)
    estimator, spread = wm.SVC(checkpoint=tmp_path / "fit"), da.from_array(X, (1000, 4))
    first = interrupted(estimator, spread, y)
    again = interrupted(estimator, spread, y, 0)
    assert again.certificate_.dual == pytest.approx(first.certificate_.dual)
    with pytest.raises(ValueError, match="different data"):
        estimator.fit(spread + 1, y)


def test_other_data_or_parameters_are_refused_and_the_file_is_kept(tmp_path):
    X, y = blobs(1500, 4)
    path = tmp_path / "fit"
    estimator = wm.SVC(checkpoint=path)
    interrupted(estimator, X, y)
    before, nudged = path.read_bytes(), X.copy()
    nudged[700, 2] = np.nextafter(X[700, 2], 9)
    for data in (nudged, y), (X, y[::-1]), (X, y, np.arange(1500) % 2 + 1):
        with pytest.raises(ValueError, match="different data"):
            estimator.fit(*data)
    for name, value in {"C": 2, "gamma": 1, "kernel": "poly", "class_weight": {0: 2}}.items():
        with pytest.raises(ValueError, match=f"different parameters: {name} was"):
            clone(estimator).set_params(**{name: value}).fit(X, y)
    assert path.read_bytes() == before


def test_files_that_are_not_checkpoints_are_left_alone(tmp_path):
    X, y = blobs()
    wm.save(wm.SVC().fit(X, y), tmp_path / "model")
    (tmp_path / "notes").write_text("precious")
    for name, message in ("model", "not a checkpoint"), ("notes", "cannot be resumed"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(ValueError, match=message):
            wm.SVC(checkpoint=tmp_path / name).fit(X, y)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(FileNotFoundError):
        wm.SVC(checkpoint=tmp_path / "nowhere" / "fit").fit(X, y)


def test_it_is_kept_when_a_limit_cuts_only_the_probabilities_short(tmp_path):
    X, y = blobs(700)
    model = wm.SVC(probability=True, C=100, warm_start=True).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="its probabilities are not"):
        model.set_params(max_iter=0, checkpoint=tmp_path / "fit").fit(X, y)
    assert (tmp_path / "fit").exists()


@pytest.mark.parametrize(
    ("call", "code"), [("os.fsync", errno.ENOSPC), ("pathlib.Path.replace", errno.EACCES)]
)
def test_a_full_disk_or_a_locked_file_gives_one_warning(tmp_path, monkeypatch, call, code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(call, fail)
    with pytest.warns(RuntimeWarning, match=f"{os.strerror(code)}. The fit goes on") as caught:
        model = wm.SVC(checkpoint=tmp_path / "fit").fit(*blobs(3000))
    assert (len(caught), model.certificate_.status) == (1, "optimal")
    assert not list(tmp_path.iterdir())
