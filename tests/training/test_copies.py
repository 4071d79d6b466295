"""Copies are solved as one row, and the model is still an optimum of the rows as given."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from support.audit import assert_optimal, outputs
from support.oracle import model_gram
from support.shapes import each_machine, example

from widemargin import SVC, certify
from widemargin.training import copies
from widemargin.training.tasks import Targets


@pytest.fixture(autouse=True)
def few_rows_are_enough(monkeypatch):
    monkeypatch.setattr(copies, "_MANY_ROWS", 100)


def with_copies(machine, shape="narrow", classes=2, **parameters):
    """Some copies of a row have another weight, or another target."""
    model, X, y = example(machine, 200, shape, classes, **parameters)
    random = np.random.default_rng(0)
    drawn = random.integers(200, size=900)
    y = np.where(random.random(900) < 0.05, y[drawn - 1], y[drawn])
    return model, X[drawn], y, random.choice([0, 0.3, 0.3, 0.3, 1.7], 900)


@each_machine
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("shape", "kernel"), [("narrow", "linear"), ("narrow sparse", "rbf")])
def test_the_shared_multipliers_are_optimal(machine, classes, shape, kernel):
    model, X, y, weights = with_copies(machine, shape, classes, kernel=kernel)
    if machine is SVC:
        model.class_weight = {0: 2.2}
    model.fit(X, y, weights)
    assert_optimal(model, model_gram(model, X, X), y, weights)
    assert certify(model, X, y, weights).status == "optimal"


def test_at_most_one_copy_of_a_row_is_free():
    model, X, y, _ = with_copies(SVC, C=0.7)
    alpha = abs(model.fit(X, y).dual_coef_[0])
    free = np.column_stack([X, y])[model.support_[alpha < 0.7]]
    assert alpha.max() == 0.7
    assert len(np.unique(free, axis=0)) == len(free) > 0


def test_probabilities_are_those_of_the_unmerged_rows(monkeypatch):
    model, X, y, weights = with_copies(SVC, classes=3, probability=True, tol=1e-7)
    merged = clone(model).fit(X, y, weights)
    monkeypatch.setattr(copies, "_MANY_ROWS", np.inf)
    model.fit(X, y, weights)
    assert_allclose(outputs(merged, X), outputs(model, X), atol=1e-5)
    assert_allclose(merged.predict_proba(X), model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_that_only_share_a_key_are_not_merged(form):
    X = np.column_stack([np.full(200, 1e30), np.arange(200) // 2])  # The first column swamps a key.
    found = copies.find_copies(form(X), Targets(np.zeros(200), np.ones(200), np.empty(0)))
    assert_array_equal(X[found.rows], X[found.firsts])
    assert found.merged.weights.sum() == 200


def test_rows_without_copies_are_left_alone():
    _, X, y = example(SVC, 200)
    assert copies.find_copies(X, Targets(y, np.ones(200), np.ones(2))) is None
