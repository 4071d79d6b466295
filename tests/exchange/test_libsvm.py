import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from scipy import sparse
from sklearn.base import clone
from support.outside import program
from support.samples import blobs

import widemargin
from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

QUERIES = np.random.default_rng(1).normal(1, 1.5, size=(200, 3))


def libsvm(command):
    tool, *words = command.split()
    arguments = [program(f"svm-{tool}"), *words]
    return subprocess.run(arguments, capture_output=True, text=True, check=True).stdout


def write(name, X, y=0, first_index=1):
    layout = " ".join(["%.17g", *(f"{first_index + j}:%.17g" for j in range(X.shape[1]))])
    np.savetxt(name, np.column_stack([np.broadcast_to(y, len(X)), X]), layout)


def predicted_by_libsvm(X, options="", first_index=1):
    write("test", X, first_index=first_index)
    libsvm(f"predict {options} test m.model out")
    return np.loadtxt("out", comments="labels")


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (SVC(), 2),
        (SVC(kernel="poly", degree=2, coef0=1), 4),
        (NuSVC(kernel="linear", nu=0.7), 3),
        (SVR(kernel="sigmoid", gamma=0.01), 4),
        (NuSVR(), 4),
        (OneClassSVM(), 2),
        (LinearSVC(), 2),
        (LinearSVC(), 5),
        (LinearSVC(multi_class="crammer_singer", fit_intercept=False), 3),
        (LinearSVR(), 4),
    ],
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_libsvm_predicts_as_we_do_and_the_way_back_loses_nothing(
    command, model, n_classes, container
):
    X, y = blobs(k=n_classes)
    widemargin.save(model.fit(container(X), 2 * y - 1), "m.wm")
    command("convert m.wm m.model"), command("convert m.model back.wm")
    for found in predicted_by_libsvm(QUERIES), widemargin.load("back.wm").predict(QUERIES):
        np.testing.assert_allclose(found, model.predict(QUERIES), atol=1e-10)


@pytest.mark.parametrize("name", ["SVCCV", "SVRCV"])
def test_a_search_exports_its_best_estimator(command, name):
    search = getattr(widemargin, name)().fit(*blobs(60))
    widemargin.save(search, "m.wm")
    command("convert m.wm m.model")
    np.testing.assert_allclose(predicted_by_libsvm(QUERIES), search.predict(QUERIES), atol=1e-8)


def test_an_imported_model_predicts_from_libsvm_text_at_the_command_line(command):
    X, y = blobs()
    write("raw", X * [1, 100, 0.01], y)
    Path("scaled").write_text(libsvm("scale -s range raw"))
    libsvm("train scaled m.model"), libsvm("predict scaled m.model out")
    command("convert m.model m.wm --range range")
    _, *labels = command("predict m.wm raw").stdout.split()
    assert labels == Path("out").read_text().split()


def test_exported_probabilities(command):
    model = SVC(probability=True).fit(*blobs())
    widemargin.save(model, "m.wm")
    command("convert m.wm m.model")
    found = predicted_by_libsvm(QUERIES, "-b 1")[:, 1:]
    np.testing.assert_allclose(found, model.predict_proba(QUERIES), atol=1e-6)


@pytest.mark.parametrize("labels", [[1, -1], [0, 1], [7, -1, 30, 1]])
def test_an_imported_classifier_is_an_ordinary_estimator(command, labels):
    X, y = blobs(k=len(labels))
    y = np.array(labels)[y]
    write("train", X, y)
    libsvm("train -b 1 -g 0.5 -e 1e-8 train m.model")
    assert ("tied vote" in command("convert m.model m.wm").stderr) == (len(labels) > 2)
    model = widemargin.load("m.wm")
    assert (type(model), model.certificate_, model.gamma) == (SVC, None, 0.5)
    refitted = clone(model).fit(X, y)
    for name in "classes_", "n_support_", "support_vectors_", "dual_coef_", "intercept_":
        np.testing.assert_allclose(getattr(model, name), getattr(refitted, name), atol=1e-3)
    scores = model.decision_function(QUERIES)
    votes = np.column_stack([-scores, scores]) if len(labels) == 2 else scores.round()
    # A tie goes to the class that is listed first: in the file's order, or in the estimator's.
    in_file_order = votes[:, np.searchsorted(model.classes_, labels)]
    wanted = np.array(labels)[in_file_order.argmax(axis=1)]
    np.testing.assert_array_equal(predicted_by_libsvm(QUERIES), wanted)
    np.testing.assert_array_equal(model.predict(QUERIES), model.classes_[votes.argmax(axis=1)])
    wanted = predicted_by_libsvm(QUERIES, "-b 1")[:, 1 + np.argsort(labels)]
    np.testing.assert_allclose(model.predict_proba(QUERIES), wanted, atol=0.005)


def test_a_precomputed_kernel_both_ways(command):
    X, y = blobs(40)
    K, rows = X @ X.T, QUERIES @ X.T
    write("train", np.column_stack([np.arange(1, 41), K]), 1 - y, first_index=0)
    libsvm("train -t 4 train m.model")
    numbered = np.column_stack([np.zeros(len(rows)), rows])
    wanted = predicted_by_libsvm(numbered, first_index=0)
    command("convert m.model m.wm --features 40"), command("convert m.wm m.model")
    np.testing.assert_array_equal(widemargin.load("m.wm").predict(rows), wanted)
    np.testing.assert_array_equal(predicted_by_libsvm(numbered, first_index=0), wanted)


@pytest.mark.parametrize("lower", [-1, 0])
def test_a_range_file_becomes_part_of_the_model(command, lower):
    X = blobs(d=4)[0] * [1, 100, 0, 3] + [0, 0, 5, 0]
    y = 1000 + X[:, 1] + 20 * np.sin(X[:, 0])
    write("raw", X, y)
    Path("scaled").write_text(libsvm(f"scale -l {lower} -y -2 2 -s range raw"))
    libsvm("train -s 3 -b 1 scaled m.model"), libsvm("predict scaled m.model out")
    wanted = y.min() + np.ptp(y) * (np.loadtxt("out") + 2) / 4
    assert "probabilities is left out" in command("convert m.model m.wm --range range").stderr
    command("convert m.model m.onnx --range range")
    (graph,) = onnxruntime.InferenceSession("m.onnx").run(None, {"X": X})
    for found in widemargin.load("m.wm").predict(X), graph:
        np.testing.assert_allclose(found, wanted, rtol=1e-5)  # svm-scale writes six digits.


def test_scaling_is_refused_or_written_as_a_range_file(command, table):
    table = table[["mass", "year"]].dropna().assign(constant=3.0)
    table.assign(y=np.sin(table.year)).to_csv("data.csv", index=False)
    command("train data.csv --target y --output m.wm")
    assert "--range FILE" in command("convert m.wm m.model", 1).stderr
    assert not Path("m.model").exists()
    printed = command("convert m.wm m.model --range range").stdout
    model = widemargin.load("m.wm")
    names = model.encoder_.feature_names
    assert printed.splitlines() == [f"feature {j}: {name}" for j, name in enumerate(names, 1)]
    write("raw", table[names].to_numpy())
    Path("scaled").write_text(libsvm("scale -r range raw"))
    libsvm("predict scaled m.model out")
    np.testing.assert_allclose(np.loadtxt("out"), model.predict(table), atol=1e-4)


def test_text_is_never_dropped_silently(command, table):
    table.to_csv("fruit.csv", index=False)
    command("train fruit.csv --target fruit --output m.wm")
    error = command("convert m.wm m.model --range range", 1).stderr
    assert all(word in error for word in ("'colour'", "'mass'", "--drop-pre", "--number-labels"))
    assert "--number-labels" in command("convert m.wm m.model --drop-preprocessing", 1).stderr
    printed = command("convert m.wm m.model --drop-preprocessing --number-labels").stdout
    assert printed.endswith("label 0: fig\nlabel 1: plum\nlabel 2: äpple\n")
    model, table = widemargin.load("m.wm"), table.dropna()
    numbers = predicted_by_libsvm(model.transform(table)).astype(int)
    assert model.classes_[numbers].tolist() == model.predict(table).tolist()


def test_a_column_far_from_zero_survives_the_round_trip(command):
    X, y = blobs()
    X[:, 0] += 1e7
    model = SVC(gamma=0.5).fit(X, y)
    widemargin.save(model, "m.wm")
    command("convert m.wm m.model.gz"), command("convert m.model.gz back --to widemargin")
    found = widemargin.load("back").decision_function(X)
    np.testing.assert_array_equal(found, model.decision_function(X))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("m.wm out.txt", "does not say which format"),
        ("m.wm out.wm", "already"),
        ("m.wm m.wm --to libsvm", "named twice"),
        ("m.wm out.model --range out.model", "named twice"),
        ("m.wm out.model --range absent/range", "No such file"),
        ("m.wm out.onnx --range range", "--range goes with"),
        ("m.wm out.model --features 9", "--features applies only"),
        ("m.model out.wm --number-labels", "apply only"),
        ("m.model out.wm --features 2", "uses index 3"),
        ("m.model out.wm --features 2000000000", "limit"),
        ("zero.model out.wm", "index 0"),
        ("notes out.wm", "not the start of a LIBSVM model"),
        ("absent out.wm", "No such file"),
    ],
)
def test_mistakes_get_a_message_and_write_nothing(command, words, message):
    widemargin.save(SVC().fit(*blobs()), "m.wm")
    command("convert m.wm m.model")
    Path("zero.model").write_text(Path("m.model").read_text().replace(" 1:", " 0:"))
    Path("notes").write_text("a,b\n1,2\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in command(f"convert {words}", 1).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
