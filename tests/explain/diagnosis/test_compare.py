import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.samples import blobs

import widemargin
from widemargin import SVC, SVR, LinearSVC, explain

X, y = blobs()


def compared(a, b, X=X, y=y, weights=None):
    return explain.compare(a.fit(X, y, weights), b.fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC"])
def test_ours_and_scikit_learns_differ_only_in_their_library(name):
    a, b = (getattr(library, name)(tol=1e-5) for library in (widemargin, svm))
    found = compared(a, b, *blobs(90, k=3))
    assert found.parameters == {"library": ("widemargin", "sklearn")}
    assert found.same_problem
    assert found.decision_difference < 1e-3
    assert found.certificates[0].primal == pytest.approx(found.certificates[1].primal, rel=1e-4)


def test_a_model_equals_itself():
    found = compared(SVC(), SVC())
    assert (found.parameters, found.nearer, found.decision_difference) == ({}, None, 0)
    assert "the same problem, and neither is nearer" in repr(found)


def test_the_fit_that_was_cut_short_is_the_farther_one():
    short, full = svm.SVC(max_iter=10), SVC()
    with pytest.warns(ConvergenceWarning):
        found = compared(short, full)
    assert (found.same_problem, found.nearer) == (True, "b")
    assert explain.compare(full, short, X, y).nearer == "a"
    assert [c.status for c in found.certificates] == ["iteration_limit", "optimal"]
    assert_array_equal(found.support[0], np.sort(short.support_))
    assert_array_equal(found.disagreements, np.flatnonzero(short.predict(X) != full.predict(X)))
    largest = np.abs(short.decision_function(X) - full.decision_function(X)).max()
    assert found.decision_difference == pytest.approx(largest)
    assert f"Predictions differ on {len(found.disagreements)} of" in repr(found)


def test_of_two_stationary_fits_neither_is_called_nearer():
    found = compared(SVC(kernel="sigmoid", gamma=2), SVC(kernel="sigmoid", gamma=2, tol=1e-8))
    assert [c.status for c in found.certificates] == ["stationary"] * 2
    assert found.nearer is None
    assert "no gap can tell which is nearer" in repr(found)


def test_on_shifted_data_ours_is_nearer_than_scikit_learns():
    found = compared(SVC(kernel="linear"), svm.SVC(kernel="linear"), X + 1e4)
    assert (found.same_problem, found.nearer) == (True, "a")
    assert found.certificates[0].primal == pytest.approx(62.155228, rel=1e-4)


def test_equal_parameters_can_hide_unequal_gammas():
    rows, weights = X.copy(), 1.0 * (np.arange(120) > 0)
    rows[0] = 1e3  # It has no weight, yet scikit-learn lets it set gamma.
    found = compared(SVC(), svm.SVC(), rows, y, weights)
    wanted = 1 / (3 * rows[1:].var()), 1 / (3 * rows.var())
    assert found.parameters["effective gamma"] == pytest.approx(wanted)
    assert "gamma" not in found.parameters
    assert not found.same_problem


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        (SVC(gamma="auto"), SVC(gamma=1 / 3), True),
        (SVC(degree=2), SVC(degree=3), True),
        (SVC(solver="platt"), SVC(tol=1e-5), True),
        (SVC(class_weight="balanced"), SVC(), True),
        (SVC(class_weight={0: 2}), SVC(), False),
        (SVC(kernel="poly", degree=2), SVC(kernel="poly"), False),
        (SVC(C=2), SVC(), False),
        (SVC(kernel="linear"), LinearSVC(), False),
    ],
    ids=repr,
)
def test_only_what_changes_the_objective_makes_another_problem(a, b, same):
    found = compared(a, b)
    assert found.parameters
    assert found.same_problem == same


def test_preprocessing_is_a_difference():
    scaled = make_pipeline(StandardScaler(), SVC(gamma=1)).fit(X, y)
    found = explain.compare(scaled, SVC(gamma=1).fit(X, y), X, y)
    assert found.parameters == {"preprocessing": (["StandardScaler()"], [])}
    assert not found.same_problem


def test_a_classifier_and_a_regressor_are_refused():
    with pytest.raises(ValueError, match="classifier cannot be compared with a regressor"):
        compared(SVC(), SVR())
