"""An export agrees with its model on every spelling that training saw, or is refused."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import config_context

import widemargin as wm
from widemargin.cli.main import main
from widemargin.formats.onnx import graph

UNTIDY = Path(__file__).parents[1] / "support" / "files" / "untidy-categories.csv"
FRAMES = {
    "untidy": pd.read_csv(UNTIDY).drop(columns="label"),
    "None": pd.DataFrame({"c": pd.Series(["a", "b", None, "a", "None", None], dtype=object)}),
    "pd.NA": pd.DataFrame({"c": pd.array(["a", "b", pd.NA, "a", "?", pd.NA], "string")}),
    "codes": pd.DataFrame({"c": pd.Categorical([1, 1, 2, 2, None, None])}),
    "booleans": pd.DataFrame({"c": [True, False, None, True, False, None]}),
    "numbers": pd.DataFrame({"n": [1.5, "?", 3, pd.NA, 5, None], "m": [1, 2, np.nan, 4, 5, 6]}),
    "unnamed": pd.DataFrame(np.arange(12.0).reshape(6, 2) ** 0.5),
}


def agree(model, X):
    expected = model.decision_function(X)
    np.testing.assert_allclose(wm.to_sklearn(model).decision_function(X), expected, atol=1e-9)
    feeds = {}
    for column in model.encoder_.columns:
        cells = X[column.name if column.heading is None else column.heading]
        cells = (
            cells.astype("string").fillna("")
            if column.categories
            else pd.to_numeric(cells, "coerce")
        )
        feeds.setdefault("text" if column.categories else "X", []).append(cells)
    feeds = {n: np.array(c, object if n == "text" else float).T for n, c in feeds.items()}
    (scores,) = onnxruntime.InferenceSession(wm.to_onnx(model)).run(["scores"], feeds)
    np.testing.assert_allclose(scores, expected, atol=1e-9)


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("name", FRAMES)
def test_a_frames_spellings(name, output):
    X = FRAMES[name]
    with config_context(transform_output=output):
        agree(wm.TableModel(wm.SVC(C=10)).fit(X, np.arange(len(X)) % 3 == 1), X)


def test_a_files_spellings(tmp_path):
    main(["train", str(UNTIDY), "--target", "label", "-o", str(tmp_path / "m.wm")])
    agree(wm.load(tmp_path / "m.wm"), FRAMES["untidy"])


def test_numbers_that_only_widemargin_reads_are_refused_by_their_column():
    model = wm.TableModel(wm.SVC()).fit(pd.DataFrame({"fee": ["$1", "$1,200"]}), [0, 1])
    with pytest.raises(ValueError, match="column 'fee'"):
        wm.to_sklearn(model)


@pytest.mark.parametrize("flaw", [np.nan, np.inf])
@pytest.mark.parametrize(
    "model",
    [wm.SVC(probability=True), wm.SVC(kernel="cosine"), wm.LinearSVC(), wm.SVR(), wm.OneClassSVM()],
)
def test_a_graph_gives_nan_for_a_row_that_predict_refuses(model, flaw, iris):
    session = onnxruntime.InferenceSession(wm.to_onnx(model.fit(*iris)))
    for found in session.run(None, {"X": [[1, flaw, 1, 1], iris[0][149]]}):
        if found.dtype.kind == "f":
            assert np.isnan(found[0]).all() and np.isfinite(found[1]).all()
        else:
            assert found[0] == getattr(model, "classes_", [-1])[0]


def test_a_graphs_size_is_that_of_all_its_parts(iris, monkeypatch):
    model = wm.SVC().fit(*iris)
    monkeypatch.setattr(graph, "_MOST_BYTES", 1.2 * model.support_vectors_.nbytes)
    with pytest.raises(ValueError, match="too large for ONNX"):
        wm.to_onnx(model)


@pytest.fixture
def iris():
    from sklearn.datasets import load_iris

    return load_iris(return_X_y=True)


@pytest.mark.slow
def test_a_module_runs_under_the_patch_and_skl2onnx_converts_after_it(tmp_path):
    (tmp_path / "job.py").write_text(
        "import sys, numpy, widemargin, skl2onnx\n"
        "from sklearn.svm import SVC\n"
        "X = numpy.eye(4, dtype='f')\n"
        "model = widemargin.to_sklearn(SVC().fit(X, [0, 0, 1, 1]))\n"
        "print(SVC is widemargin.SVC, skl2onnx.to_onnx(model, X).ByteSize() > 0, *sys.argv[1:])\n"
    )
    line = [sys.executable, "-m", "widemargin", "-m", "job", "--flag", "-m"]
    run = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout == "True True --flag -m\n", run.stderr
