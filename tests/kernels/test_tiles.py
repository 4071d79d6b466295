"""Tiles of the kernel matrix, and their products with weights, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from support.oracle import gram
from support.shapes import SHAPES, rows

from widemargin.kernels.choice import points_of
from widemargin.kernels.gram import CachedGram, gram_of
from widemargin.kernels.kernel import Kernel
from widemargin.runtime import simd

KERNELS = [
    Kernel("rbf", 0.7),
    Kernel("linear"),
    Kernel("poly", 0.7, 3, -0.5),
    Kernel("poly", 0.2, 4, 1.0),
    Kernel("sigmoid", 2.0, coef0=-0.3),
]
each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)


def plain(kernel, A, B):
    return gram(A, B, kernel.name, kernel.gamma, kernel.degree, kernel.coef0)


def test_the_shapes_reach_every_layout():
    def route(shape):
        points = points_of(KERNELS[0], rows(shape, 700), np.arange(700))
        layout, is_cached = (
            points.layout,
            type(gram_of(points, np.arange(700), 1, 2e8)) is CachedGram,
        )
        if layout.uses_blas:
            return "BLAS", is_cached
        return "head" * bool(layout.head_width) + "tail" * bool(layout.tail_width), is_cached

    routes = {route(shape) for shape in SHAPES}
    assert {(name, False) for name in ("BLAS", "head", "tail", "headtail")} <= routes
    assert {("BLAS", True), ("head", True)} <= routes


@each_kernel
@pytest.mark.parametrize("shape", SHAPES)
def test_tiles_and_sums(kernel, shape):
    X, random = rows(shape, 700), np.random.default_rng(0)
    points, K = points_of(kernel, X, np.arange(700)), plain(kernel, X[:300], X)
    # One row, sizes beside a whole number of vectors, and more than one block of rows or columns.
    for height, width in (1, 1), (63, 65), (64, 32), (300, 1100):
        chosen, others = np.sort(random.permutation(300)[:height]), random.integers(700, size=width)
        weights, block = random.normal(size=width), K[np.ix_(chosen, others)]
        assert_allclose(kernel.values(X[chosen], X[others]), block, atol=1e-12)
        for dtype, threads in (np.float32, 1), (np.float64, 3):
            error = 100 * np.finfo(dtype).eps * max(1, np.abs(K).max())
            with points.computing():
                tile = points.tile(chosen, others, dtype, threads)
                sums = points.sums(chosen, points, others, weights, dtype, threads)
            assert_allclose(tile[:, :width], block, rtol=0, atol=error)
            assert_allclose(sums, block @ weights, rtol=0, atol=error * np.linalg.norm(weights))


@pytest.mark.parametrize("kernel", KERNELS[:1] + KERNELS[-1:], ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_cache_that_fills_up_or_changes_precision_gives_the_same_values(kernel, shape):
    X, every, random = rows(shape, 200), np.arange(200), np.random.default_rng(0)
    K, cached = plain(kernel, X, X), CachedGram(points_of(kernel, X, every), every, 2, 1e5)
    for dtype in [np.float32] * 3 + [np.float64] * 2:
        chosen, weights = random.choice(200, 50), random.normal(size=50)
        cached.fill(chosen, tile := np.empty((50, simd.padded(50, dtype)), dtype))
        tile = tile[:, :50]
        assert_allclose(tile, K[np.ix_(chosen, chosen)], rtol=0, atol=100 * np.finfo(dtype).eps)
        for wanted in dtype, np.float64:
            sums, error = cached.sums(every, chosen, weights, wanted), 1000 * np.finfo(wanted).eps
            assert_allclose(sums, K[:, chosen] @ weights, rtol=0, atol=error)


@each_kernel
@pytest.mark.parametrize("shape", SHAPES)
def test_queries_may_fill_columns_that_training_rows_leave_empty(kernel, shape):
    X, queries = rows(shape, 40), rows(shape, 50, seed=1)
    X = X * (np.arange(X.shape[1]) % 3 > 0)
    X = X.tocsr() if sparse.issparse(X) else X
    points, weights = points_of(kernel, X, np.arange(40)), np.linspace(-1, 2, 40)
    sums = points.alike(queries).sums(np.arange(50), points, np.arange(40), weights, np.float64, 1)
    assert_allclose(sums, plain(kernel, queries, X) @ weights, atol=1e-11)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("offset", [1e2, 1e5, 1e9])
@pytest.mark.parametrize("share", [1, 0.7, 0.3], ids="{} of the rows moved".format)
def test_rbf_values_survive_a_far_offset(form, offset, share):
    X, kernel, every = rows("narrow", 100).copy(), KERNELS[0], np.arange(100)
    X[: int(100 * share), 0] += offset
    tile = points_of(kernel, form(X), every).tile(every, every, np.float64, 1)
    assert_allclose(tile[:, :100], plain(kernel, X, X), atol=1e-9)
    assert_allclose(kernel.values(form(X), form(X)), plain(kernel, X, X), atol=1e-9)
