"""A fitted kernel model's certificate, worked out again from textbook formulas in plain NumPy."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier

from support.oracle import dense, multipliers


class Audit(NamedTuple):
    violation: float
    primal: float
    dual: float


def outputs(model, X):
    """The real-valued output of any kernel estimator."""
    return getattr(model, "decision_function", model.predict)(X)


def pair_functions(model, y):
    """For each pair of classes: every row's sign (0 outside the pair), its y·α, and b."""
    coefficients, labels = dense(model.dual_coef_), y[model.support_]
    pairs = combinations(enumerate(model.classes_), 2)
    for ((i, first), (j, second)), b in zip(pairs, model.intercept_, strict=True):
        sign, a = 1.0 * (y == first) - (y == second), np.zeros(len(y))
        a[model.support_[labels == first]] = coefficients[j - 1, labels == first]
        a[model.support_[labels == second]] = coefficients[i, labels == second]
        yield -sign if len(model.classes_) == 2 else sign, a, b


def _is_nu(model):
    return type(model).__name__.startswith("Nu")


def _spread(r, can_rise, can_fall):
    return max(0.0, r[can_rise].max(initial=-np.inf) - r[can_fall].min(initial=np.inf))


def _below(alpha, bound):
    assert (alpha >= 0).all()
    assert (alpha <= bound * (1 + 1e-9)).all()
    return alpha < bound * (1 - 1e-9)


def _classifier(model, K, sign, a, b, weights):
    alpha, sums, is_nu = sign * a, K @ a, _is_nu(model)
    assert abs(a.sum()) <= 1e-9 * alpha.sum()
    # A ν-classifier is reported as the C-classifier that has the same solution.
    bound = weights * (alpha.sum() / (model.nu * weights.sum()) if is_nu else model.C)
    below = _below(alpha, bound)
    up, low = np.where(sign > 0, below, alpha > 0), np.where(sign > 0, alpha > 0, below)
    groups = [sign > 0, sign < 0] if is_nu else [sign != 0]
    violation = max(_spread(sign - sums, up & group, low & group) for group in groups)
    # Within a class, any margin would do. Across them it must lie at ±1, give or take both errors.
    violation = max(violation, _spread(sign - sums, up, low) / 2)
    primal = a @ sums / 2 + bound @ np.maximum(0, 1 - sign * (sums + b))
    dropped = alpha.sum() if is_nu else 0
    return Audit(violation, primal - dropped, alpha.sum() - a @ sums / 2 - dropped)


def _one_class(model, K, a, b, weights):
    sums = K @ a
    assert a.sum() == pytest.approx(model.nu * weights.sum(), rel=1e-9)
    primal = a @ sums / 2 + b * a.sum() + weights @ np.maximum(0, -sums - b)
    return Audit(_spread(-sums, _below(a, weights), a > 0), primal, -a @ sums / 2)


def _regressor(model, K, y, a, b, weights):
    sums, bound = K @ a, model.C * weights
    assert abs(a.sum()) <= 1e-9 * np.abs(a).sum()
    over, under = _below(np.maximum(a, 0), bound), _below(np.maximum(-a, 0), bound)
    r, errors = y - sums, np.abs(y - sums - b)

    def within_tube(epsilon):
        up, low = np.append(over, a < 0), np.append(a > 0, under)
        violation = _spread(np.append(r - epsilon, r + epsilon), up, low)
        primal = a @ sums / 2 + bound @ np.maximum(0, errors - epsilon)
        return Audit(violation, primal, y @ a - epsilon * np.abs(a).sum() - a @ sums / 2)

    if not _is_nu(model):
        return within_tube(model.epsilon)
    budget = model.nu * bound.sum()
    assert np.abs(a).sum() <= budget * (1 + 1e-9)
    # ε is not public. The best one is an error of some row, or zero.
    widths = np.append(errors, 0)
    losses = budget * widths + np.maximum(0, errors - widths[:, None]) @ bound
    violation = max(_spread(r, over, a > 0), _spread(r, a < 0, under))
    if np.abs(a).sum() < budget * (1 - 1e-9):  # With budget to spare, ε must be 0.
        violation = within_tube(0.0).violation
    return Audit(violation, a @ sums / 2 + losses.min(), y @ a - a @ sums / 2)


def audits(model, K, y, weights=None):
    """One `Audit` for each binary problem, given the training rows' kernel matrix."""
    weights = np.ones(len(K)) if weights is None else weights
    if is_classifier(model):
        weights = weights * model.class_weight_[np.searchsorted(model.classes_, y)]
        return [
            _classifier(model, K, sign, a, b, weights * np.abs(sign))
            for sign, a, b in pair_functions(model, y)
        ]
    a, b = multipliers(model, len(K)), model.intercept_[0]
    if hasattr(model, "offset_"):
        return [_one_class(model, K, a, b, weights)]
    return [_regressor(model, K, y, a, b, weights)]


def expected_outputs(model, K, y):
    """Σ y·α·K + b for rows whose kernel values against the training rows are K, pair by pair."""
    if is_classifier(model):
        return np.squeeze(np.transpose([K @ a + b for _, a, b in pair_functions(model, y)]))
    return K @ multipliers(model, K.shape[1]) + model.intercept_


def is_definite(model):
    return model.kernel != "sigmoid" and not (
        model.kernel == "poly" and model.coef0 < 0 and model.degree > 1
    )


def assert_truthful(certificate, model, K, y, weights=None):
    """Every number in the certificate is what the formulas give."""
    found = audits(model, K, y, weights)
    for claim, audit in zip(certificate.pairs or [certificate], found, strict=True):
        slack = 1e-8 * max(abs(audit.primal), abs(audit.dual))
        assert_allclose(claim.dual, audit.dual, rtol=0, atol=slack)
        assert_allclose(claim.gap, claim.primal - claim.dual, rtol=0, atol=slack)
        if not is_definite(model):
            assert claim.primal == np.inf
        elif type(model).__name__ == "NuSVR":  # Its own ε need not be the very best one.
            assert claim.primal >= audit.primal - slack
        else:
            assert_allclose(claim.primal, audit.primal, rtol=0, atol=slack)
        if not _is_nu(model):  # The ν forms have two levels, which can be weighed in other ways.
            assert_allclose(claim.kkt_violation, audit.violation, rtol=1e-6, atol=model.tol / 50)
        assert audit.violation <= 2 * claim.kkt_violation + model.tol / 50
        assert claim.status not in ("optimal", "stationary") or audit.violation <= model.tol


def assert_optimal(model, K, y, weights=None):
    assert model.certificate_.status == ("optimal" if is_definite(model) else "stationary")
    assert_truthful(model.certificate_, model, K, y, weights)
