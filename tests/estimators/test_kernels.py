"""The kernels that scikit-learn's estimators lack give the model of their precomputed matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import GridSearchCV
from support.audit import assert_optimal, outputs

import widemargin as wm

KERNELS = "laplacian", "chi2", "cosine", "tanimoto"
GAMMA = 0.3
each_kernel = pytest.mark.parametrize("kernel", KERNELS)
each_container = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])


def histograms(count, width=12, density=0.5, seed=0):
    """Rows of values of at least 0, the first of them all zeros, and their classes."""
    random, y = np.random.default_rng(seed), np.arange(count) % 3
    X = random.gamma(1 + 2 * (np.arange(width) % 3 == y[:, None]))
    X *= random.random(X.shape) < density
    X[0] = 0
    return X, y


def matrix(kernel, X, Z):
    if kernel != "tanimoto":
        return pairwise_kernels(X, Z, kernel, filter_params=True, gamma=GAMMA)
    unions = (X**2).sum(axis=1)[:, None] + (Z**2).sum(axis=1) - X @ Z.T
    return X @ Z.T / np.where(unions, unions, 1)


@each_kernel
@each_container
@pytest.mark.parametrize("estimator", [wm.SVC, wm.NuSVC, wm.SVR, wm.NuSVR, wm.OneClassSVM])
def test_every_estimator_gives_the_model_of_the_matrix(estimator, container, kernel):
    (X, y), (queries, _) = histograms(90), histograms(40, seed=1)
    if estimator is wm.OneClassSVM:  # A row of zeros would make w = 0 for two of the kernels.
        X, y = X[X.any(axis=1)], y[X.any(axis=1)]
    model, K = estimator(kernel=kernel, gamma=GAMMA, tol=1e-8), matrix(kernel, X, X)
    if is_classifier(model):
        model.set_params(decision_function_shape="ovo")
    reference = clone(model).set_params(kernel="precomputed").fit(K, y)
    wanted = outputs(reference, matrix(kernel, queries, X))
    model.fit(container(X), y)
    assert model.certificate_.status == wm.certify(model, container(X), y).status == "optimal"
    for rows in queries, sparse.csr_array(queries):
        assert_allclose(outputs(model, rows), wanted, rtol=0, atol=1e-6)


@each_kernel
@pytest.mark.parametrize(("width", "density"), [(12, 1), (40, 0.3), (600, 0.01)])
def test_a_fit_of_many_rounds_is_optimal_for_the_matrix(kernel, width, density):
    X, y = histograms(1500, width, density)
    model = wm.SVC(kernel=kernel, gamma=GAMMA)
    model.fit(X if density == 1 else sparse.csr_array(X), y == 0)
    assert_optimal(model, matrix(kernel, X, X), y == 0)


@each_kernel
@each_container
def test_a_search_scores_as_one_over_the_matrix(container, kernel):
    X, y = histograms(90)
    search = wm.SVCCV(kernel=kernel, Cs=[0.3, 3], gammas=[GAMMA], cv=3, tol=1e-6)
    grid = GridSearchCV(wm.SVC(kernel="precomputed", tol=1e-6), {"C": [0.3, 3]}, cv=3)
    assert_allclose(
        search.fit(container(X), y).cv_results_["mean_test_score"],
        grid.fit(matrix(kernel, X, X), y).cv_results_["mean_test_score"],
    )


@each_container
@pytest.mark.parametrize("kernel", ["laplacian", "chi2"])
@pytest.mark.parametrize(("width", "density"), [(12, 1), (600, 0.02)])
def test_the_default_gamma_suits_any_unit_and_density(container, kernel, width, density):
    X, y = histograms(90, width, density)
    gamma, other = (wm.SVC(kernel=kernel).fit(container(X * k), y)._gamma for k in (1, 1000))
    assert gamma == pytest.approx(1000 * other)
    assert 0.1 < np.median(pairwise_kernels(X, metric=kernel, gamma=gamma)) < 0.7


@each_container
@pytest.mark.parametrize("kernel", ["cosine", "tanimoto"])
def test_a_row_of_zeros_is_like_no_other_row(container, kernel):
    X, y = histograms(60)
    model = wm.SVR(kernel=kernel).fit(container(X), y)
    assert_allclose(model.predict(container(X[:1])), model.intercept_, rtol=0, atol=1e-12)


@each_container
def test_chi2_refuses_a_negative_value(container):
    X, y = histograms(60)
    model = wm.SVC(kernel="chi2").fit(container(X), y)
    X[7, 3] = -1e-9
    for method in model.fit, model.score, wm.SVCCV(kernel="chi2").fit:
        with pytest.raises(ValueError, match=r"chi2.*at least 0"):
            method(container(X), y)
    with pytest.raises(ValueError, match=r"chi2.*at least 0"):
        wm.certify(model, container(X), y)
