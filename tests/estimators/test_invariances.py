"""Changes to the input that must not change the model."""

import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from support.audit import outputs
from support.oracle import dense, gram
from support.shapes import LARGE, SHAPES, SMALL, each_machine, each_size, example

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

TIGHT = {"tol": 1e-8}


def fitted_outputs(model, X, y, weights=None, queries=None):
    model = clone(model)
    if hasattr(model, "decision_function_shape"):
        # Votes would turn a rounding error near f = 0 into a whole vote.
        model.decision_function_shape = "ovo"
    return outputs(model.fit(X, y, weights), X if queries is None else queries)


def assert_same(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-6 * max(1, np.abs(expected).max()))


@each_machine
@each_size
def test_a_shift_does_not_move_an_rbf_model(machine, n):
    model, X, y = example(machine, n, **TIGHT)
    assert_same(
        fitted_outputs(model, X + np.array([1e6, 0, -1e3, 5, 0]), y), fitted_outputs(model, X, y)
    )


@each_size
@pytest.mark.parametrize("machine", [SVC, NuSVC, SVR, NuSVR])
@pytest.mark.filterwarnings("ignore:The solver stalled")  # So far out, rounding may hide 1e-8.
def test_a_shift_does_not_move_a_linear_model(machine, n):
    model, X, y = example(machine, n, kernel="linear", **TIGHT)
    assert_same(fitted_outputs(model, X + 1e5, y), fitted_outputs(model, X, y))


@each_size
@pytest.mark.parametrize("machine", [SVR, NuSVR])
def test_a_shift_of_the_targets_shifts_the_predictions(machine, n):
    model, X, y = example(machine, n, tol=1e-7)
    assert_same(fitted_outputs(model, X, y + 1e6) - 1e6, fitted_outputs(model, X, y))


@each_machine
@pytest.mark.parametrize("scale", [1e-100, 1e-12, 1e12, 1e100])
def test_the_default_gamma_undoes_any_scale(machine, scale):
    model, X, y = example(machine, LARGE, gamma="scale", **TIGHT)
    assert_same(fitted_outputs(model, X * scale, y), fitted_outputs(model, X, y))


@each_size
@pytest.mark.parametrize(("scale", "weight"), [(1e-7, 1), (1e5, 1), (1, 1e-12), (1, 1e9)])
def test_a_linear_nu_classifier_ignores_units(n, scale, weight):
    model, X, y = example(NuSVC, n, kernel="linear", **TIGHT)
    scaled = fitted_outputs(model, X * scale, y, np.full(n, weight))
    assert_same(scaled, fitted_outputs(model, X, y))


@each_size
@pytest.mark.parametrize("C", [0.001, 0.003, 0.007])
@pytest.mark.parametrize("machine", [SVC, SVR])
def test_rounding_neither_adds_a_support_vector_nor_picks_the_intercept(machine, n, C):
    model, X, y = example(machine, n, C=C, **TIGHT)
    counts = np.random.default_rng(0).integers(1, 4, n)
    copies = np.repeat(np.arange(n), counts)
    assert np.abs(clone(model).fit(X, y, counts).dual_coef_).min() > 1e-9 * C
    repeated = fitted_outputs(model, X[copies], y[copies], queries=X)
    assert_same(fitted_outputs(model, X, y, counts), repeated)


@each_machine
@each_size
@pytest.mark.parametrize(
    ("kernel", "shape"), [("rbf", "narrow"), ("linear", "narrow"), ("poly", "4% sparse")]
)
def test_weights_drop_and_repeat_rows_in_any_order(machine, n, kernel, shape):
    model, X, y = example(machine, n, shape, 3, kernel=kernel, gamma="scale", **TIGHT)
    if hasattr(model, "class_weight"):
        model.class_weight = "balanced"
    random = np.random.default_rng(0)
    counts = random.integers(3, size=n)
    copies = random.permutation(np.repeat(np.arange(n), counts))
    spoilt = sparse.diags_array(np.where(counts, 1, 1e9)) @ X  # Dropped rows may hold anything.
    weighted = fitted_outputs(model, spoilt, y, counts, queries=X)
    assert_same(weighted, fitted_outputs(model, X[copies], y[copies], queries=X))


@each_machine
@each_size
def test_callable_and_precomputed_kernels_equal_the_built_in_one(machine, n):
    model, X, y = example(machine, n, **TIGHT)
    weights = np.arange(n) % 4
    expected = fitted_outputs(model, X, y, weights)
    model.kernel = lambda A, B: gram(A, B, gamma=0.7)
    assert_same(fitted_outputs(model, X, y, weights), expected)
    model.kernel = "precomputed"
    assert_same(fitted_outputs(model, gram(X, X, gamma=0.7), y, weights), expected)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("shape", SHAPES)
def test_sparse_equals_dense(kernel, shape):
    model, X, y = example(SVC, 540, shape, kernel=kernel, gamma="scale", **TIGHT)
    full, thin = dense(X), sparse.csr_array(X)
    assert_same(
        fitted_outputs(model, thin, y, queries=full), fitted_outputs(model, full, y, queries=thin)
    )


def untidy(X):
    """CSR with each entry stored as two halves, in falling order of columns."""
    n, width = X.shape
    columns = np.tile(np.arange(width)[::-1], 2 * n)
    halves = np.hstack([X[:, ::-1], X[:, ::-1]]).ravel() / 2
    return sparse.csr_matrix((halves, columns, 2 * width * np.arange(n + 1)), X.shape)


FORMS = {
    "lists": np.ndarray.tolist,
    "integers": lambda X: X.astype(np.int8),
    "float32": lambda X: X.astype(np.float32),
    "objects": lambda X: X.astype(object),
    "big-endian": lambda X: X.astype(">f8"),
    "columns first": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "frame": lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1]).add_prefix("x"),
    "xarray": xarray.DataArray,
    "Dask, with no client": lambda X: dask.array.from_array(X, (40, 2)),
    "CSC": sparse.csc_matrix,
    "COO": sparse.coo_array,
    "untidy CSR": untidy,
}


@each_machine
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_x_gives_one_model(machine, form):
    model, X, y = example(machine, SMALL, gamma="scale")
    X = (4 * X).round()
    assert_same(fitted_outputs(model, FORMS[form](X), y.tolist()), fitted_outputs(model, X, y))


@pytest.mark.parametrize("names", [["b", "c", "a"], [7, -1, 3], [2.0, 0.0, 1e9], [True, False]])
def test_classes_may_have_any_names(names):
    model, X, y = example(SVC, SMALL, classes=len(names), break_ties=True)
    names = np.array(names)
    expected = names[model.fit(X, y).predict(X)]
    assert_array_equal(model.fit(X, names[y]).predict(X), expected)
    assert_array_equal(model.classes_, np.sort(names))


@pytest.mark.parametrize(
    ("machine", "shape", "options"),
    [
        *((SVC, shape, {}) for shape in SHAPES),
        (SVC, "narrow", {"classes": 5, "probability": True}),
        (SVC, "wide", {"classes": 5, "kernel": "linear"}),
        (SVC, "wide enough to cache", {"classes": 3}),
        (SVC, "wide enough to cache", {"cache_size": 4}),
        (SVC, "narrow", {"C": 1e3}),
        (NuSVC, "wide", {"classes": 3}),
        (SVR, "text", {}),
        (NuSVR, "wide", {}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_every_run_and_thread_count_gives_the_same_bits(machine, shape, options):
    model, X, y = example(machine, 1100, shape, **options)
    first, *others = (clone(model).set_params(n_jobs=n).fit(X, y) for n in (1, 2, 5))
    for other in others:
        assert_array_equal(dense(other.dual_coef_), dense(first.dual_coef_))
        assert_array_equal(other.intercept_, first.intercept_)
        assert_array_equal(outputs(other, X), outputs(first, X))
        assert other.certificate_ == first.certificate_
        if options.get("probability"):
            assert_array_equal(other.predict_proba(X), first.predict_proba(X))


def test_threads_that_share_a_small_cache_reach_the_same_optimum():
    model, X, y = example(SVC, 900, "wide enough to cache", 3, cache_size=2, **TIGHT)
    alone = fitted_outputs(model.set_params(n_jobs=1), X, y)
    assert_same(fitted_outputs(model.set_params(n_jobs=2), X, y), alone)


@pytest.mark.parametrize("shape", ["narrow", "wide", "text"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_row_is_predicted_alike_alone_and_in_a_batch(shape, classes):
    model, X, y = example(SVC, 1500, shape, classes, C=0.01, decision_function_shape="ovo")
    together = model.fit(X, y).decision_function(X)
    assert len(model.support_) > 1024  # More than one batch of support vectors.
    for row in 0, 255, 256, 1499:
        assert_allclose(model.decision_function(X[[row]])[0], together[row], atol=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("machine", [NuSVC, OneClassSVM])
@each_size
def test_the_tiniest_weights_change_no_nu_model(machine, n):
    model, X, y = example(machine, n, tol=1e-8)  # With tiny weights, it is relative to ν·n.
    expected, unit = fitted_outputs(model, X, y), 1e-200 if machine is OneClassSVM else 1
    model.fit(X, y, np.full(n, 1e-200))
    assert model.certificate_.status == "optimal"
    assert_allclose(outputs(model, X) / unit, expected, atol=1e-4)
