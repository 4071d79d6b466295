import base64
import re
import subprocess
import sys

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import sparse
from sklearn import svm
from support.oracle import gram
from support.samples import blobs

from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, certify, explain


def written(folder, *arguments, **options):
    return explain.report(*arguments, folder / "report.html", **options).read_text("utf-8")


def test_the_certificate_the_findings_and_the_plots_are_in_one_file(moons, tmp_path):
    X, y = moons[0] * [1, 1000], moons[1]
    run = explain.trace(SVC(solver="platt"), X, y)
    page = written(tmp_path, run, X, y, title="Two moons")
    assert "<title>Two moons</title>" in page
    assert f"{run.model.certificate_.dual:.8g}" in page
    assert explain.diagnose(run.model, X, y)[0].message in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 3
    for source in sources:
        assert base64.b64decode(source.removeprefix("data:image/png;base64,"))[1:4] == b"PNG"
    assert not re.search(r"https?:|url\(|@import", page)
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    assert not pyplot.get_fignums()


X, y = blobs(45, k=3)
MODELS = {
    "three classes": (SVC(), X),
    "nu, sparse": (NuSVC(), sparse.csr_array(X)),
    "precomputed": (SVC(kernel="precomputed"), gram(X, X)),
    "words": (SVC(kernel=lambda A, B: 1.0 * np.equal.outer(A, B)), list("abcde" * 9)),
    "regression": (SVR(), X[:, :1]),
    "nu regression": (NuSVR(), X[:, :2]),
    "no support vectors": (SVR(epsilon=5), X),
    "one class": (OneClassSVM(), X),
    "linear": (LinearSVC(), X),
    "linear regression": (LinearSVR(), X),
    "scikit-learn's": (svm.SVC(), X),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model_has_a_report(name, tmp_path):
    model, rows = MODELS[name]
    page = written(tmp_path, model.fit(rows, y), rows, y)
    assert f"<dd>{certify(model, rows, y).dual:.8g}</dd>" in page
    assert "<script" not in page


def test_a_report_that_fails_leaves_the_old_one(moons, tmp_path):
    model = SVC().fit(*moons)
    page = written(tmp_path, model, *moons)
    with pytest.raises(ValueError, match="not fitted on this"):
        written(tmp_path, model, moons[0] + 1, moons[1])
    assert (tmp_path / "report.html").read_text("utf-8") == page


def test_without_matplotlib_only_the_plots_are_missing(tmp_path):
    script = """
import sys
sys.modules["matplotlib"] = None
from widemargin import SVC, explain
X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
run = explain.trace(SVC(kernel="linear", solver="platt"), X, y)
explain.report(run, X, y, "report.html")
explain.plot_progress(run)
"""
    command = [sys.executable, "-c", script]
    errors = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert errors.splitlines()[-1].startswith("ImportError: Plots need matplotlib")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert 'id="player"' in page
    assert "widemargin[plot]" in page
    assert "<img" not in page
