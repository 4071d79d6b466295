import base64
import re
import subprocess
import sys

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import sparse
from sklearn import svm
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support.oracle import gram
from support.samples import blobs

from widemargin import (
    SVC,
    SVR,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    OneClassSVM,
    TableModel,
    certify,
    explain,
)
from widemargin.estimators.wrappers import unwrap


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
    assert len(sources) == 6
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
    "by pair": (SVC(decision_function_shape="ovo"), X.tolist()),
    "sparse, not by row": (SVC(), sparse.coo_array(X)),
    "projected": (make_pipeline(PCA(2), SVC()), X),
    "two categories": (make_pipeline(OneHotEncoder(), SVC()), X[:, :2] > 1),
    "missing values": (make_pipeline(SimpleImputer(), SVR()), np.where(X > 0, X, np.nan)[:, :2]),
    "texts": (make_pipeline(TfidfVectorizer(), LinearSVC()), ["aa bb", "bb cc", "cc"] * 15),
    "table": (TableModel(SVC()), [{"size": x, "kind": "ab"[int(z > 1)]} for x, z, _ in X]),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model_has_a_report(name, tmp_path, figures):
    model, rows = MODELS[name]
    page = written(tmp_path, model.fit(rows, y), rows, y)
    machine = unwrap(model)
    assert f"<dd>{certify(machine.estimator, machine.transform(rows), y).dual:.8g}</dd>" in page
    assert "<script" not in page


def test_the_score_is_of_copies_that_learn_their_own_steps_with_the_weights(tmp_path, figures):
    random = np.random.default_rng(0)
    X, y, weights = random.normal(size=(60, 2000)), np.arange(60) % 2, random.uniform(0.1, 9, 60)
    model = make_pipeline(SelectKBest(k=20), SVC()).fit(X, y, svc__sample_weight=weights)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    held_out = cross_val_predict(model, X, y, cv=folds, params={"svc__sample_weight": weights})
    page = written(tmp_path, model, X, y, sample_weight=weights)
    assert model.score(X, y) == 1
    assert f"accuracy is <strong>{np.mean(held_out == y):.2%}" in page
    assert "no better than guessing" in page


def test_a_report_leaves_the_models_checkpoint_alone(moons, tmp_path, figures):
    model = SVC(checkpoint=tmp_path / "fit").fit(*moons)
    (tmp_path / "fit").write_text("another fit's")
    assert "5-fold cross-validation" in written(tmp_path, model, *moons)
    assert (tmp_path / "fit").read_text() == "another fit's"


def test_a_report_that_fails_leaves_the_old_one(moons, tmp_path, figures):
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
