import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from support.samples import blobs

import widemargin as wm
from widemargin.formats.model_file import read_model_file, write_model_file


def assert_same(left, right):
    assert type(left) is type(right)
    if isinstance(left, dict):
        assert_same(
            *(sorted(side.items(), key=lambda item: repr(item[0])) for side in (left, right))
        )
    elif isinstance(left, list | tuple):
        for pair in zip(left, right, strict=True):
            assert_same(*pair)
    elif sparse.issparse(left):
        assert_same(*([m.shape, m.data, m.indices, m.indptr] for m in (left, right)))
    elif isinstance(left, np.ndarray | np.generic):
        assert (left.dtype, left.shape) == (right.dtype, right.shape)
        if left.dtype == object:
            assert_same(left.tolist(), right.tolist())
        else:
            assert left.tobytes() == right.tobytes()
    else:
        assert repr(left) == repr(right)


def reloaded(model, folder, name="model.wm"):
    wm.save(model, folder / name)
    return wm.load(folder / name)


LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(),
    st.floats().map(np.float64),
    st.integers(-5, 5).map(np.int32),
    arrays.arrays(
        st.sampled_from(["?", "i4", "u1", "f4", "f8", "U3", "S2", "M8[D]"]).map(np.dtype),
        arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
    ).map(np.transpose),
    st.lists(st.text()).map(lambda texts: np.array(texts, object)),
)
PLAIN = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=8,
)


@given(PLAIN)
def test_any_plain_data_comes_back_exactly(tmp_path, value):
    write_model_file(tmp_path / "file", value)
    assert_same(read_model_file(tmp_path / "file"), value)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        wm.SVC(probability=True, class_weight={0: 2.0, np.int64(1): 1, 2: 1}),
        wm.SVC(kernel="linear", C=np.float32(2)),
        wm.NuSVC(nu=0.8, kernel="poly", degree=np.int64(2)),
        wm.SVR(),
        wm.SVR(epsilon=100),
        wm.NuSVR(kernel="sigmoid", gamma=0.01),
        wm.OneClassSVM(),
        wm.LinearSVC(),
        wm.LinearSVC(fit_intercept=False, multi_class="crammer_singer"),
        wm.LinearSVR(),
        wm.SVCCV(Cs=np.array([1.0]), gammas=[0.1], cv=2, probability=True),
        wm.SVRCV(Cs=1, gammas=1, epsilons=(0.1,), cv=2),
    ],
    ids=repr,
)
def test_every_estimator_comes_back_exactly(model, container, tmp_path):
    X, y = blobs(k=3)
    X = container(X)
    loaded = reloaded(model.fit(X, y), tmp_path)
    assert type(loaded) is type(model)
    vars(model).pop("held_out_values_", None)  # A file tells nothing of the other rows.
    assert_same(loaded.__getstate__(), model.__getstate__())
    for method in "predict", "decision_function", "predict_proba":
        if hasattr(model, method):
            assert_same(getattr(loaded, method)(X), getattr(model, method)(X))


@pytest.mark.parametrize("name", ["model.wm", "model.wm.gz", "model.wm.xz"])
def test_a_large_offset_changes_no_prediction(name, tmp_path):
    X, y = blobs()
    X[:, 0] += 1e7
    model = wm.SVC(gamma=0.5).fit(X, y)
    assert_same(reloaded(model, tmp_path, name).decision_function(X), model.decision_function(X))


def test_names_text_labels_and_a_hard_margin_are_kept(tmp_path):
    X = pd.DataFrame({"größe": [0.0, 1, 4, 5], "b": [0.0, 1, 0, 1]})
    y = pd.Series(["低", "低", "=high", "=high"])
    loaded = reloaded(wm.SVC(C=np.inf).fit(X, y), tmp_path)
    assert (loaded.C, list(loaded.feature_names_in_)) == (np.inf, ["größe", "b"])
    assert list(loaded.predict(X)) == list(y)
    assert list(pickle.loads(pickle.dumps(loaded)).predict(X)) == list(y)


def test_a_precomputed_and_a_sparsified_model_are_kept(tmp_path):
    X, y = blobs()
    K = X @ X.T
    models = wm.SVC(kernel="precomputed").fit(K, y), wm.LinearSVC().fit(X, y).sparsify()
    for model, rows in zip(models, (K, X), strict=True):
        assert_same(
            reloaded(model, tmp_path).decision_function(rows), model.decision_function(rows)
        )


def test_an_arbitrary_parameter_is_stored_as_its_default(tmp_path):
    X, y = blobs()
    model = wm.SVC(probability=True, random_state=np.random.RandomState(1)).fit(X, y)
    with pytest.warns(UserWarning, match="random_state is a RandomState"):
        loaded = reloaded(model, tmp_path)
    assert loaded.random_state is None
    assert isinstance(model.random_state, np.random.RandomState)
    assert_same(loaded.predict_proba(X), model.predict_proba(X))


def test_a_search_is_stored_without_its_splitter_and_generator(tmp_path):
    X, y = blobs()
    arbitrary = {"cv": KFold(3), "random_state": np.random.RandomState(1)}
    search = wm.SVCCV(Cs=1, gammas=1, probability=True, **arbitrary).fit(X, y)
    with pytest.warns(UserWarning, match="cv is a KFold|random_state is a RandomState"):
        loaded = reloaded(search, tmp_path)
    assert (loaded.cv, loaded.n_splits_, loaded.best_estimator_.random_state) == (5, 3, None)
    assert search.best_estimator_.random_state is arbitrary["random_state"]
    assert_same(loaded.cv_results_, search.cv_results_)
    assert_same(loaded.predict_proba(X), search.predict_proba(X))


def test_what_cannot_be_saved_leaves_the_file_alone(tmp_path):
    X, y = blobs()
    path = tmp_path / "model.wm"
    path.write_text("before")
    with pytest.raises(ValueError, match="callable kernel"):
        wm.save(wm.SVC(kernel=lambda a, b: a @ b.T).fit(X, y), path)
    with pytest.raises(TypeError, match="PCA"):
        wm.save(make_pipeline(PCA(), wm.SVC()).fit(X, y), path)
    with pytest.raises(NotFittedError):
        wm.save(wm.SVC(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["before"]
