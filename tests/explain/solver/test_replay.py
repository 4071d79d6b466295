"""A trace is replayed from the formulas of docs/theory, given only each step's i and j."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from support.oracle import model_gram, multipliers
from support.samples import blobs

from widemargin import SVC, explain


def dual(K, y, alpha):
    return alpha.sum() - (alpha * y) @ K @ (alpha * y) / 2


def snapped(alpha, C):
    return next((bound for bound in (0.0, C) if abs(alpha - bound) < 1e-12), alpha)


def one_step(K, y, C, alpha, b, i, j):
    """The new α, and the step's numbers. Nothing is cached."""
    E = K @ (alpha * y) + b - y
    eta = K[i, i] + K[j, j] - 2 * K[i, j]
    if y[i] != y[j]:
        L, H = max(0, alpha[j] - alpha[i]), min(C[j], C[i] + alpha[j] - alpha[i])
    else:
        L, H = max(0, alpha[i] + alpha[j] - C[i]), min(C[j], alpha[i] + alpha[j])

    def at(alpha_j):
        new = alpha.copy()
        new[i] = snapped(alpha[i] - y[i] * y[j] * (alpha_j - alpha[j]), C[i])
        new[j] = snapped(alpha_j, C[j])
        return new

    if eta > 0:
        unclipped = alpha[j] + y[j] * (E[i] - E[j]) / eta
        new = at(np.clip(unclipped, L, H))
    else:
        unclipped, new = np.nan, max(at(L), at(H), key=lambda end: dual(K, y, end))
    d_i, d_j = (new - alpha)[[i, j]]
    b_i = b - E[i] - y[i] * K[i, i] * d_i - y[j] * K[i, j] * d_j
    b_j = b - E[j] - y[i] * K[i, j] * d_i - y[j] * K[j, j] * d_j
    new_b = b_i if 0 < new[i] < C[i] else b_j if 0 < new[j] < C[j] else (b_i + b_j) / 2

    r = y - K @ (new * y)
    up, low = np.where(y > 0, new < C, new > 0), np.where(y > 0, new > 0, new < C)
    numbers = {
        "K_ii": K[i, i], "K_jj": K[j, j], "K_ij": K[i, j], "y_i": y[i], "y_j": y[j],
        "old_alpha_i": alpha[i], "old_alpha_j": alpha[j], "old_b": b,
        "error_i": E[i], "error_j": E[j], "eta": eta, "low": L, "high": H, "unclipped": unclipped,
        "alpha_i": new[i], "alpha_j": new[j], "b_i": b_i, "b_j": b_j, "b": new_b,
        "dual": dual(K, y, new), "gain": dual(K, y, new) - dual(K, y, alpha),
        "violation": max(0, r[up].max() - r[low].min()),
    }  # fmt: skip
    if np.isfinite(C).all():
        slack = np.maximum(0, y * (r - new_b))
        numbers["primal"] = new.sum() - numbers["dual"] + C @ slack
    return new, numbers


def replay(steps, K, y, C):
    alpha, b = np.zeros(len(y)), 0.0
    for step in steps:
        alpha, numbers = one_step(K, y, C, alpha, b, step.i, step.j)
        recorded = {name: getattr(step, name) for name in numbers}
        assert recorded == pytest.approx(numbers, rel=1e-7, abs=1e-8, nan_ok=True), step
        b = numbers["b"]
    assert min(step.gain for step in steps) > 0
    assert np.diff([0, *(step.dual for step in steps)]).min() >= 0
    return alpha


CASES = {
    "rbf": ({"gamma": 0.5, "C": 3}, blobs(30)),
    "linear, off the origin": ({"kernel": "linear"}, (blobs(30)[0] + 5, blobs(30)[1])),
    "poly": ({"kernel": "poly", "degree": 2, "gamma": 0.3, "coef0": 1}, blobs(30)),
    "hard margin": ({"kernel": "linear", "C": np.inf}, blobs(30, sep=3)),
    "indefinite": ({"kernel": "sigmoid", "gamma": 1, "coef0": -1}, blobs(30)),
}


@pytest.mark.parametrize("case", CASES)
def test_every_step_follows_from_the_formulas(textbook, case):
    settings, (X, labels) = CASES[case]
    run = explain.trace(SVC(solver=textbook, **settings), X, labels)
    y, C = 2.0 * labels - 1, np.full(len(X), float(run.model.C))
    alpha = replay(run.steps, model_gram(run.model, X, X), y, C)
    assert_allclose(alpha * y, multipliers(run.model, len(y)), atol=1e-8)
    assert len(run.steps) == run.model.n_iter_[0]
    assert run.steps[-1].dual == pytest.approx(run.model.certificate_.dual)
    assert run.steps[-1].violation <= run.model.tol


def test_steps_without_curvature_follow_too(textbook):
    X, y = np.array([[0.0], [0.0]]), np.array([1.0, -1.0])
    run = explain.trace(SVC(kernel="linear", solver=textbook), X, y)
    assert replay(run.steps, X @ X.T, y, np.ones(2)).tolist() == [1, 1]
    assert "as η ≤ 0" in str(run.steps[0])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_each_pair_of_weighted_classes_is_traced_in_the_users_row_numbers(textbook, form):
    (X, labels), weights = blobs(36, k=3), np.arange(36) % 4
    run = explain.trace(SVC(kernel="linear", solver=textbook), form(X), labels, weights)
    for (first, second), certificate in zip(
        [(0, 1), (0, 2), (1, 2)], run.model.certificate_.pairs, strict=True
    ):
        y = np.where(labels == first, 1.0, -1.0)
        C = 1.0 * weights * np.isin(labels, [first, second])
        alpha = replay([s for s in run.steps if s.pair == (first, second)], X @ X.T, y, C)
        assert dual(X @ X.T, y, alpha) == pytest.approx(certificate.dual)


def test_the_second_order_pair_is_the_one_that_its_reason_names():
    X, labels = blobs(30)
    run = explain.trace(SVC(gamma=0.5, solver="second-order"), X, labels)
    K, y, alpha = model_gram(run.model, X, X), 2.0 * labels - 1, np.zeros(30)
    for step in run.steps:
        E = K @ (alpha * y) - y
        up, low = np.where(y > 0, alpha < 1, alpha > 0), np.where(y > 0, alpha > 0, alpha < 1)
        assert E[step.i] == pytest.approx(E[up].min())
        rivals = np.flatnonzero(low & (E - E[step.i] > 1e-9))
        promise = (E[rivals] - E[step.i]) ** 2 / (2 - 2 * K[step.i, rivals])
        assert (step.error_i - step.error_j) ** 2 / step.eta == pytest.approx(promise.max())
        alpha[[step.i, step.j]] = step.alpha_i, step.alpha_j


def test_platt_uses_both_sweeps_and_every_kind_of_partner_as_its_reasons_say():
    X, labels = blobs(60)
    run = explain.trace(SVC(gamma=0.5, solver="platt"), X, labels)
    K, y, alpha = model_gram(run.model, X, X), 2.0 * labels - 1, np.zeros(60)
    for step in run.steps:
        E, free = K @ (alpha * y) - y, (alpha > 0) & (alpha < 1)
        if "of the free rows, j has the largest" in step.reason:
            assert abs(step.error_i - step.error_j) == pytest.approx(abs(E - E[step.i])[free].max())
        if "j is a free row" in step.reason:
            assert free[step.j]
        alpha[[step.i, step.j]] = step.alpha_i, step.alpha_j
    reasons = " ".join(step.reason for step in run.steps)
    for part in "sweep of all", "sweep of the free", "largest", "a free row", "any row":
        assert part in reasons


def test_the_worst_violator_goes_first_with_the_partner_that_its_reason_names():
    X, labels = blobs(40)
    run = explain.trace(SVC(gamma=0.5, solver="worst-violator"), X, labels)
    K, y, alpha = model_gram(run.model, X, X), 2.0 * labels - 1, np.zeros(40)
    for step in run.steps:
        E = K @ (alpha * y) + step.old_b - y
        breach = np.maximum(-y * E * (alpha < 1), y * E * (alpha > 0))
        up, low = np.where(y > 0, alpha < 1, alpha > 0), np.where(y > 0, alpha > 0, alpha < 1)
        can_move = (up & (E[low].max() - E > 5e-4)) | (low & (E - E[up].min() > 5e-4))
        assert breach[step.i] == pytest.approx(breach[can_move].max())
        if "j has the largest" in step.reason:
            assert abs(step.error_i - step.error_j) == pytest.approx(abs(E - E[step.i]).max())
        alpha[[step.i, step.j]] = step.alpha_i, step.alpha_j
    reasons = " ".join(step.reason for step in run.steps)
    for part in "largest", "a free row", "any row":
        assert part in reasons
