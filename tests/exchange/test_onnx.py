import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from scipy import sparse
from sklearn import svm
from support.samples import blobs

import widemargin
from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
from widemargin.formats.onnx import graph
from widemargin.formats.onnx import steps as onnx_steps

METHODS = {"prediction": "predict", "scores": "decision_function", "probabilities": "predict_proba"}


def assert_reproduces(model, rows, feeds):
    onnx.checker.check_model("model.onnx", full_check=True)
    session = onnxruntime.InferenceSession("model.onnx")
    names = [output.name for output in session.get_outputs()]
    assert names == [name for name, method in METHODS.items() if hasattr(model, method)]
    for name, found in zip(names, session.run(None, feeds), strict=True):
        wanted = getattr(model, METHODS[name])(rows)
        assert found.shape == wanted.shape
        if wanted.dtype == np.float64:
            np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-9)
        else:
            assert found.tolist() == wanted.tolist()
    return session


@pytest.fixture
def check(command):
    def convert_and_compare(model, rows):
        widemargin.save(model, "model.wm")
        command("convert model.wm model.onnx")
        assert_reproduces(model, rows, {"X": rows})

    return convert_and_compare


def queries(width=3):
    return np.random.default_rng(1).normal(1, 2, size=(400, width))


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize(
    ("kind", "n_classes"), [(SVC, 2), (SVC, 5), (NuSVC, 3), (SVR, 4), (NuSVR, 4), (OneClassSVM, 2)]
)
def test_every_machine_and_kernel(check, kind, n_classes, kernel):
    options = {"probability": True} if kind in (SVC, NuSVC) else {}
    if kind is NuSVC:  # The classes overlap too much for a linear margin at the default.
        options["nu"] = 0.7
    model = kind(kernel=kernel, gamma=0.02 if kernel == "sigmoid" else 0.3, coef0=-0.2, **options)
    check(model.fit(*blobs(k=n_classes)), queries())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"break_ties": True},
        {"decision_function_shape": "ovo"},
        {"probability": True, "predict_by_probability": True},
    ],
)
def test_many_classes_with_tied_votes(check, options):
    X, y = blobs(240, k=12, sep=0.1)
    check(SVC(**options).fit(X, y), queries())


@pytest.mark.parametrize("labels", [["é", "猫", "b"], [False, True], [-2.0, 7.0], [2**40, 1]])
def test_labels_keep_their_type(check, labels):
    X, y = blobs(k=len(labels))
    check(SVC().fit(X, np.array(labels)[y]), queries())


@pytest.mark.parametrize("n_classes", [2, 4])
def test_linear_machines(check, n_classes):
    X, y = blobs(k=n_classes)
    check(LinearSVC().fit(X, y), queries())
    check(LinearSVC(fit_intercept=False).fit(X, y).sparsify(), queries())
    check(LinearSVR().fit(X, y), queries())


def test_sparse_far_and_absent_support_vectors(check):
    X, y = blobs(d=30, k=3)
    check(SVC().fit(sparse.csr_array(X * (X > 2)), y), queries(30))
    check(SVC(gamma=0.02).fit(X + 1e7, y), queries(30) + 1e7)
    check(SVR(epsilon=50).fit(X, y), queries(30))


def wide_rows(width):
    columns = np.random.default_rng(0).choice(width, (12, 3), replace=False)
    columns[:, 0] = 5
    rows = np.repeat(np.arange(12), 3)
    return sparse.csr_array((blobs(12)[0].ravel(), (rows, columns.ravel())), (12, width))


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_a_sparse_model_stores_only_the_features_that_it_uses(check, kernel):
    X = wide_rows(2**14)
    rows = X.toarray()
    rows[:, -3:] += queries()[:12]
    check(SVC(kernel=kernel, gamma=0.2).fit(X, np.arange(12) % 3), rows)
    assert Path("model.onnx").stat().st_size < 2 * rows[0].nbytes


@pytest.mark.parametrize("model", [SVC(gamma=1), SVR(kernel="linear")])
def test_a_sparse_model_too_wide_for_a_dense_input_is_refused(model):
    with pytest.raises(ValueError, match=r"too wide for ONNX.* 1,048,577 features"):
        widemargin.to_onnx(model.fit(wide_rows(2**20 + 1), np.arange(12) % 2))


def test_a_sparse_model_too_wide_for_a_range_file_is_refused(command):
    Path("wide.svm").write_text("".join(f"{n % 2} 3:{n} {2**20 + 1}:{n % 5}\n" for n in range(12)))
    command("train wide.svm --no-score --scale standard --output model.wm")
    assert "too wide for a range file" in command("convert model.wm m.model --range r", 1).stderr
    assert {path.name for path in Path().iterdir()} == {"wide.svm", "model.wm"}


def test_a_label_that_rounding_decides_does_not_stop_the_export():
    for seed in range(10):  # scikit-learn leaves these support vectors on the boundary itself.
        X = np.random.default_rng(seed).normal(size=(3, 6))
        model = widemargin.from_sklearn(svm.OneClassSVM(gamma=3).fit(X))
        Path("model.onnx").write_bytes(widemargin.to_onnx(model))
        assert_reproduces(model, queries(6), {"X": queries(6)})


@pytest.mark.parametrize("name", ["SVCCV", "SVRCV"])
def test_a_search_exports_its_best_estimator(check, name):
    check(getattr(widemargin, name)().fit(*blobs(60)), queries())


def test_a_tables_encoding_filling_and_scaling_are_in_the_graph(command, table):
    table.to_csv("fruit.csv", index=False)
    command("train fruit.csv --target fruit --output model.wm")
    command("convert model.wm model.onnx")
    table.loc[7, "colour"] = "never seen"
    feeds = {"X": table[["mass", "year"]].to_numpy(), "text": table[["colour", "shape"]].to_numpy()}
    with pytest.warns(UserWarning, match="filled|did not have"):
        session = assert_reproduces(widemargin.load("model.wm"), table, feeds)
    metadata = session.get_modelmeta().custom_metadata_map
    assert {key: json.loads(value) for key, value in metadata.items()} == {
        "X_columns": ["mass", "year"],
        "text_columns": ["colour", "shape"],
        "classes": ["fig", "plum", "äpple"],
    }


def test_refusals_leave_the_output_alone(command, monkeypatch):
    def refusal():
        return command("convert model.wm model.onnx", 1).stderr

    X, y = blobs()
    Path("model.onnx").write_text("precious")
    widemargin.save(SVC(kernel="precomputed").fit(X @ X.T, y), "model.wm")
    assert "precomputed kernel" in refusal()

    widemargin.save(SVR().fit(X, y), "model.wm")
    values = onnx_steps.decision_values
    monkeypatch.setattr(onnx_steps, "decision_values", lambda g, *a: g("Mul", values(g, *a), 1.001))
    assert "does not reproduce the model's prediction" in refusal()

    monkeypatch.setattr(graph, "_MOST_BYTES", 100)
    assert "too large for ONNX" in refusal()

    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "widemargin[onnx]" in refusal()
    assert Path("model.onnx").read_text() == "precious"
