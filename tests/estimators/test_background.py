"""The background of a table model stands for its training rows, and holds none of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from widemargin.estimators.background import background_of


@pytest.mark.parametrize("copies", [1, 4, 40])
@pytest.mark.parametrize("n_rows", [2, 3, 7, 12, 60, 2000])
def test_no_mean_is_a_training_row_however_often_the_rows_repeat(n_rows, copies):
    rows = np.random.default_rng(n_rows).normal(size=(n_rows, 6))
    background = background_of(np.repeat(rows, copies, axis=0))
    assert 1 <= len(background) <= 60
    assert cdist(background, rows).min() > 0.1


def test_rows_without_weight_leave_no_trace():
    rows, weights = np.random.default_rng(0).normal(size=(90, 3)), np.arange(90) % 3
    assert_allclose(background_of(rows, weights), background_of(rows[weights > 0]))


def test_the_means_keep_the_centre_and_the_clusters_of_the_rows():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(250, 3)) + np.repeat([[-9], [9]], 125, axis=0)
    background = background_of(rng.permutation(rows))
    assert_allclose(background.mean(axis=0), rows.mean(axis=0), atol=1e-12)
    assert np.abs(background).min() > 5


def test_rare_values_of_discrete_columns_stay_rare():
    rows = 1.0 * (np.random.default_rng(0).random((250, 6)) < 0.1)
    assert_allclose(background_of(rows).mean(axis=0), rows.mean(axis=0), atol=0.02)


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_sparse_rows_give_the_same_means_as_dense_ones(index):
    rows = sparse.random_array((80, 30), density=0.2, format="csr", random_state=0)
    rows.indices, rows.indptr = rows.indices.astype(index), rows.indptr.astype(index)
    background = background_of(rows)
    assert background.format == "csr"
    assert background.has_canonical_format
    assert_allclose(background.toarray(), background_of(rows.toarray()))
