"""Bad input gets a clear error, and leaves the estimator as it was."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from support.audit import outputs
from support.oracle import gram
from support.samples import blobs
from support.shapes import MACHINES, each_machine

from widemargin import SVC, SVR, NuSVC, NuSVR

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
X, y = blobs(40)
ONES = np.ones(40)
CLASSIFIERS, SUPERVISED = [SVC, NuSVC], [SVC, NuSVC, SVR, NuSVR]


def spoilt(array, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array.flat[7] = value
    return array


def broken_kernel(A, B):
    raise ValueError("the user's own error")


#: Who refuses it, with which parameters and arguments, and in what words.
BAD_FITS = {
    "NaN": (MACHINES, {}, (spoilt(X, math.nan), y), "NaN"),
    "sparse NaN": (MACHINES, {}, (sparse.csr_array(spoilt(X, math.nan)), y), "NaN"),
    "infinity": (MACHINES, {}, (spoilt(X, math.inf), y), "infinity"),
    "text": (MACHINES, {}, (spoilt(X, "tall"), y), "tall"),
    "complex": (MACHINES, {}, (X * 1j, y), "Complex"),
    "one dimension": (MACHINES, {}, (X[:, 0], y), "2D"),
    "no rows": (MACHINES, {}, (X[:0], y[:0]), "0 sample"),
    "no columns": (MACHINES, {}, (X[:, :0], y), "0 feature"),
    "overflow": (MACHINES, {}, (X * 1e200, y), "Scale the features"),
    "underflow": (MACHINES, {}, (X * 1e-160, y), "squares underflow"),
    "short rows": (MACHINES, {"kernel": "cosine"}, (X * 1e-160, y), "underflow"),
    "long rows": (MACHINES, {"kernel": "tanimoto"}, (X * 1e160, y), "overflow"),
    "one row a class": (CLASSIFIERS, {}, (np.ones((5001, 2)), np.arange(5001)), "1,000 classes"),
    "power": (MACHINES, {"kernel": "poly", "degree": 400, "gamma": 9}, (X, y), "overflow"),
    "short y": (SUPERVISED, {}, (X, y[1:]), "40 and y has 39"),
    "no y": (SUPERVISED, {}, (X, None), "y is None"),
    "NaN in y": (SUPERVISED, {}, (X, spoilt(y, math.nan)), "NaN"),
    "two targets": (SUPERVISED, {}, (X, np.c_[y, y]), "1d array"),
    "one class": (CLASSIFIERS, {}, (X, 0 * y), "greater than one"),
    "one weighted class": (CLASSIFIERS, {}, (X, y, y), "more than one class"),
    "continuous y": (CLASSIFIERS, {}, (X, X[:, 0]), "continuous"),
    "unknown class": (CLASSIFIERS, {"class_weight": {"1": 2}}, (X, y), "not among the classes"),
    "negative class": (CLASSIFIERS, {"class_weight": {1: -2}}, (X, y), "at least 0"),
    "infeasible nu": ([NuSVC], {"nu": 0.9}, (X, y, 1 + 3 * y), "at most 0.4"),
    "inseparable": ([SVC], {"C": math.inf, "kernel": "linear"}, (X[:, :1], y), "separated"),
    "short weights": (MACHINES, {}, (X, y, ONES[1:]), "each of the 40 rows"),
    "NaN weight": (MACHINES, {}, (X, y, spoilt(ONES, math.nan)), "sample_weight contains NaN"),
    "no weight": (MACHINES, {}, (X, y, 0 * ONES), "zero or negative"),
    "oblong matrix": (MACHINES, {"kernel": "precomputed"}, (X, y), "square"),
    "lopsided matrix": (MACHINES, {"kernel": "precomputed"}, (np.triu(X @ X.T), y), "symmetric"),
    "callable's shape": (MACHINES, {"kernel": lambda A, B: A}, (X, y), "must return a matrix"),
    "callable's NaN": (MACHINES, {"kernel": lambda A, B: A @ B.T * math.nan}, (X, y), "NaN"),
    "callable's error": (MACHINES, {"kernel": broken_kernel}, (X, y), "the user's own error"),
}  # fmt: skip


@pytest.mark.parametrize("name", BAD_FITS)
def test_a_refused_fit_changes_nothing(name):
    machines, parameters, arguments, words = BAD_FITS[name]
    earlier = pd.DataFrame(X[:, :2], columns=["a", "b"])
    for machine in machines:
        fresh, fitted = machine(**parameters), machine().fit(earlier, y)
        expected = outputs(fitted, earlier)
        for model in fresh, fitted.set_params(**parameters):
            before = dict(vars(model))
            with pytest.raises(ValueError, match=words):
                model.fit(*arguments)
            assert vars(model).keys() == before.keys()
            assert all(vars(model)[key] is value for key, value in before.items())
        with pytest.raises(NotFittedError):
            fresh.predict(X)
        assert_array_equal(outputs(fitted, earlier), expected)


BAD_VALUES = {
    "C": [0, -1, math.nan, "1"],
    "nu": [0, 1.1, math.nan],
    "epsilon": [-1, math.inf],
    "kernel": ["gauss", None],
    "degree": [-1, 2.5],
    "gamma": [-1, math.inf, "large"],
    "coef0": [math.nan],
    "tol": [0, math.nan],
    "cache_size": [0],
    "max_iter": [-2, 1.5],
    "max_time": [0, "1s"],
    "n_jobs": [0, 1.5],
    "solver": ["newton"],
    "shrinking": ["no"],
    "probability": ["yes"],
    "class_weight": ["auto", [1, 2]],
    "decision_function_shape": ["ova"],
    "random_state": ["seed"],
}


@each_machine
def test_a_bad_parameter_is_named(machine):
    for name in BAD_VALUES.keys() & machine().get_params():
        for value in BAD_VALUES[name]:
            with pytest.raises(ValueError, match=f"'{name}' parameter of {machine.__name__}"):
                machine(**{name: value}).fit(X, y)


@each_machine
@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_bad_queries_are_refused(machine, kernel):
    given = gram(X, X) if kernel == "precomputed" else X
    model = machine(kernel=kernel).fit(given, y)
    for queries, words in [
        (given[:, :2], "has 2 features"),
        (np.hstack([given, given]), "features"),
        (spoilt(given, math.nan), "NaN"),
        (given[0], "2D"),
        (given[:0], "0 sample"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.predict(queries)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [3, 100])
@pytest.mark.parametrize("size", [1e30, 1e200, 1.7e308])
def test_a_query_beyond_all_reach_gets_the_intercept(form, width, size):
    rows, labels = blobs(40, width)
    model = SVC().fit(rows, labels)
    far = size * np.array([np.ones(width), -np.ones(width), (-1.0) ** np.arange(width)])
    assert_array_equal(model.decision_function(form(far)), np.full(3, model.intercept_[0]))


@each_machine
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_query_that_overflows_the_kernel_is_refused(machine, form):
    with pytest.raises(ValueError, match="overflow float64 for some of these rows"):
        machine(kernel="poly", coef0=1).fit(X, y).predict(form(X * 1e200))


def test_columns_in_another_order_are_refused():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="same order"):
        SVC().fit(frame, y).predict(frame[["b", "a", "c"]])


def test_a_negative_weight_drops_its_row_with_a_warning():
    with pytest.warns(UserWarning, match="negative sample_weight"):
        model = SVC().fit(X, y, np.where(np.arange(40) < 5, -1, 1))
    assert_array_equal(model.dual_coef_, SVC().fit(X[5:], y[5:]).dual_coef_)


def test_a_pickle_from_a_newer_version_is_refused():
    state = pickle.loads(pickle.dumps(SVC().fit(X, y))).__getstate__()
    with pytest.raises(ValueError, match="Upgrade widemargin"):
        SVC().__setstate__({**state, "version": state["version"] + 1})
