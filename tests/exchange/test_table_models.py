"""Table models that were fitted in Python, in each format."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer
from support.samples import blobs

import widemargin as wm
from widemargin.formats.libsvm.data import read_libsvm
from widemargin.formats.libsvm.model import read_model
from widemargin.formats.libsvm.range import read_ranges


def reloaded(model):
    wm.save(model, "model.wm")
    return wm.load("model.wm")


@pytest.mark.parametrize(
    ("role", "content"), [({"text": "note"}, "free text in 'note'"), ({"date": "day"}, "'day'")]
)
def test_free_text_and_dates_are_saved_and_the_exports_name_them(command, table, role, content):
    columns = {
        "note": table.colour + " and " + table["shape"] + table.index.astype(str),
        "day": pd.date_range("2024-01-01", periods=90, freq="5D"),
    }
    rows = table[["year"]].assign(**{name: columns[name] for name in role.values()})
    model = wm.TableModel(wm.LinearSVC(), **role).fit(rows, table.index % 3)
    loaded = reloaded(model)
    np.testing.assert_array_equal(loaded.decision_function(rows), model.decision_function(rows))
    for export in wm.to_onnx, wm.to_sklearn:
        with pytest.raises(ValueError, match=f"cannot hold .*{content}"):
            export(loaded)
    assert repr(*role.values()) in command("convert model.wm m.model --range range", 1).stderr


def test_a_pipeline_inside_a_table_model_inside_a_search(table):
    rows, y = table[["year", "colour"]], table.fruit
    inner = make_pipeline(MinMaxScaler(), Normalizer(), wm.SVC())
    search = GridSearchCV(wm.TableModel(inner), {"estimator__svc__C": [1, 9]}, cv=2).fit(rows, y)
    wanted = search.decision_function(rows)
    np.testing.assert_array_equal(reloaded(search).decision_function(rows), wanted)
    feeds = {"X": rows[["year"]].to_numpy(), "text": rows[["colour"]].to_numpy()}
    (graph,) = onnxruntime.InferenceSession(wm.to_onnx(search)).run(["scores"], feeds)
    for found in graph, wm.to_sklearn(search.best_estimator_).decision_function(rows):
        np.testing.assert_allclose(found, wanted, atol=1e-9)
    with pytest.raises(ValueError, match="best_estimator_"):
        wm.to_sklearn(search)


def test_classes_that_are_fractions_stay_numbers(command, table):
    rows = table[["year"]]
    rows.assign(dose=table.index % 3 / 2).to_csv("data.csv", index=False)
    command("train data.csv --target dose --task classification --no-score -o model.wm")
    model = wm.load("model.wm")
    graph = onnxruntime.InferenceSession(wm.to_onnx(model)).run(None, {"X": rows.to_numpy()})[0]
    for found in graph, wm.to_sklearn(model).predict(rows):
        assert found.tolist() == model.predict(rows).tolist()
        assert set(found) == {0, 0.5, 1}


def test_a_model_of_zero_based_text_keeps_its_indices_for_libsvm(command):
    X, y = blobs()
    lines = (f"{label} 0:{a} 1:{b} 2:{c}\n" for label, (a, b, c) in zip(y, X, strict=True))
    Path("data.svm").write_text("".join(lines))
    command("train data.svm --no-score -o model.wm")
    command("convert model.wm m.model --range range")
    ((_, rows),) = read_ranges("range").scaled_blocks(read_libsvm("data.svm", first_index=0)[0])
    wanted = wm.load("model.wm").decision_function(X)
    np.testing.assert_allclose(-read_model("m.model").values(rows, 1), wanted, atol=1e-9)


@pytest.mark.parametrize("export", [reloaded, wm.to_onnx, wm.to_sklearn])
def test_an_unfitted_table_model_is_refused(export):
    with pytest.raises(NotFittedError):
        export(wm.TableModel(wm.SVC()))
