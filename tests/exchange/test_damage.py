"""A file that is not what `save` wrote gets a clear error, and never reaches compiled code."""

import hashlib
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import widemargin as wm
from widemargin.estimators.table_model import assemble
from widemargin.formats.model_file import read_model_file, write_model_file
from widemargin.tables.encoder import Encoder
from widemargin.tables.features import Column
from widemargin.tables.scaling import Scaling

Y = np.arange(30) % 3
X = np.random.default_rng(0).normal(size=(30, 2)) + Y[:, None]
SCALING = Scaling.of(X.mean(axis=0), 1 / X.std(axis=0))
ENCODER = Encoder((Column("a", fill=0.0), Column("b", fill=1.0)), 2, SCALING)
MODELS = {
    "dense": lambda: wm.SVC(probability=True).fit(X, Y),
    "sparse": lambda: wm.SVC().fit(sparse.csr_array(X), Y),
    "precomputed": lambda: wm.SVC(kernel="precomputed").fit(X @ X.T, Y),
    "linear": lambda: wm.LinearSVC().fit(X, Y),
    "table": lambda: assemble(wm.SVC().fit(X, Y), ENCODER, "y"),
}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    path = tmp_path_factory.mktemp("sound") / "model.wm"
    wm.save(MODELS["table"](), path)
    return path.read_bytes()


def load_bytes(content, folder):
    (folder / "model.wm").write_bytes(content)
    return wm.load(folder / "model.wm")


@given(st.data())
def test_a_truncated_file_is_refused(sound, tmp_path, data):
    length = data.draw(st.integers(0, 40) | st.integers(0, len(sound) - 1))
    with pytest.raises(ValueError, match=r"model.wm is damaged: it.* (empty|cut short)"):
        load_bytes(sound[:length], tmp_path)


@given(st.data())
def test_any_flipped_bit_is_refused(sound, tmp_path, data):
    content = bytearray(sound)
    content[data.draw(st.integers(0, len(sound) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    with pytest.raises(ValueError, match=r"model\.wm"):
        load_bytes(content, tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps([1]), "not a widemargin model file"),
        (b"svm_type c_svc\n", "widemargin convert"),
        (b"widemargin model 2 anything\n", "newer widemargin"),
        (b"widemargin model 1 2 999999999999999\n{}", "too large"),
        (b"widemargin model 1 2 30000000000\n{}", "cut short"),
    ],
)
def test_another_kind_of_file_is_named(content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load_bytes(content, tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        b'{"array":{"dtype":"|O","shape":[1],"order":"C","offset":0}}',
        b'{"array":{"dtype":"<f8","shape":[1000000000000],"order":"C","offset":0}}',
        b'{"array":{"dtype":"<f8","shape":[1],"order":"C","offset":-16}}',
        b'{"pickle":""}',
        b"[" * 100_000,
        b"[]",
    ],
    ids=range(6),
)
def test_a_wrong_description_with_a_right_checksum_is_refused(text, tmp_path):
    content = b"widemargin model 1 %d 16\n" % len(text) + text + bytes(16)
    with pytest.raises(ValueError, match="is damaged") as caught:
        load_bytes(content + hashlib.sha256(content).digest(), tmp_path)
    assert "checksum" not in str(caught.value)


@pytest.mark.parametrize("name", [3, "predict", "_rules"])
def test_an_attribute_that_is_no_name_or_hides_one_of_the_class_is_refused(name, tmp_path):
    wm.save(MODELS["linear"](), path := tmp_path / "model.wm")
    content = read_model_file(path)
    content["estimator"]["attributes"][name] = {}
    write_model_file(path, content)
    with pytest.raises(ValueError, match="is damaged"):
        wm.load(path)


def with_last(part, value):
    def change(matrix):
        getattr(matrix, part)[-1] = value
        return matrix

    return change


def with_kernel(**changes):
    return lambda model: model | {"kernel": model["kernel"] | changes}


@pytest.mark.parametrize(
    ("kind", "key", "change", "message"),
    [
        ("dense", "vectors", lambda a: a[:, :1], "number of features"),
        ("dense", "vectors", lambda a: a[1:], "support vectors"),
        ("dense", "vectors", lambda a: a.astype(np.float32), "support vectors"),
        ("dense", "vectors", lambda a: None, "support vectors"),
        ("dense", "n_features_in_", lambda n: n + 1, "number of features"),
        ("dense", "coefficients", lambda a: a * np.nan, "coefficient"),
        ("dense", "n_support", lambda a: a + 1, "count of"),
        ("dense", "n_support", lambda a: a * 1.0, "count"),
        ("dense", "intercepts", lambda a: a[:1], "intercepts"),
        ("dense", "sigmoids", lambda a: a[:, :1], "calibration"),
        ("dense", "classes_", lambda a: a[:2], "count"),
        ("dense", "kernel", lambda name: "cubic", "'kernel' parameter"),
        ("dense", "_model", with_kernel(gamma=np.ones((1, 1))), "its kernel"),
        ("dense", "class", lambda name: "Popen", "newer widemargin"),
        ("dense", "version", lambda version: version + 1, "newer widemargin"),
        ("sparse", "vectors", with_last("indices", 2), "indices"),
        ("sparse", "vectors", with_last("indices", -1), "indices"),
        ("sparse", "vectors", with_last("indptr", 10**6), "indptr"),
        ("precomputed", "support", lambda a: a + 30, "support indices"),
        ("precomputed", "support", lambda a: -1 - a, "support indices"),
        ("linear", "coef_", lambda a: a[:2], "coefficient"),
        ("linear", "intercept_", lambda a: a[:2], "intercepts"),
        ("table", "offset", lambda a: a[:1], "scaling"),
        ("table", "scaled", lambda a: a - 1, "scaling"),
        ("table", "n_features", lambda n: 2_000_000_000, "scaling"),
        ("table", "n_features", lambda n: n + 1, "scaling"),
        ("table", "columns", lambda columns: columns[:1], "columns"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(kind, key, change, message, tmp_path):
    path = tmp_path / "model.wm"
    wm.save(MODELS[kind](), path)
    content = read_model_file(path)
    attributes = content["estimator"]["attributes"]
    homes = content["estimator"], attributes, attributes.get("_model", {})
    home = next((home for home in homes if key in home), None) or content["table"]["encoder"]
    home[key] = change(home[key])
    write_model_file(path, content)
    with pytest.raises(ValueError, match=message):
        wm.load(path)
