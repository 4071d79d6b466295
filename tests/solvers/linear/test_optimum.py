"""Every linear objective against Clarabel, on problems stated here from scratch."""

import clarabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone

from widemargin import LinearSVC, LinearSVR
from widemargin.exchange.certify_linear import certify_linear

MACHINES = {
    "squared hinge": LinearSVC(),
    "hinge": LinearSVC(loss="hinge"),
    "l1": LinearSVC(penalty="l1"),
    "crammer_singer": LinearSVC(multi_class="crammer_singer"),
    "epsilon": LinearSVR(),
    "squared epsilon": LinearSVR(loss="squared_epsilon_insensitive"),
}


class Programme:
    """min penalty(w) + Σ costᵢ·ξᵢ^power, with ξ ≥ 0 and ξ[owner] ≥ need − A·w."""

    def __init__(self, A, need, owner, costs, power, l1=False):
        self.A, self.need, self.owner, self.costs = A, need, owner, costs
        self.power, self.l1 = power, l1

    def objective(self, w):
        slack = np.zeros(len(self.costs))
        np.maximum.at(slack, self.owner, self.need - self.A @ w)
        return (np.abs(w).sum() if self.l1 else w @ w / 2) + self.costs @ slack**self.power

    def solve(self):
        """The variables are w, ξ and t ≥ |w|."""
        n, d = len(self.costs), self.A.shape[1]
        squared = self.power == 2
        P = np.r_[np.full(d, not self.l1), 2 * self.costs * squared, np.zeros(d)]
        q = np.r_[np.zeros(d), self.costs * (not squared), np.ones(d)]
        one, w_part = sparse.eye(d), sparse.eye(d) * self.l1
        G = sparse.bmat(
            [
                [sparse.csr_matrix(-self.A), -sparse.eye(n, format="csr")[self.owner], None],
                [None, -sparse.eye(n), None],
                [w_part, None, -one],
                [-w_part, None, -one],
            ],
            format="csc",
        )
        # A square needs no ξ ≥ 0, which would make the optimum degenerate, so it gets ξ ≥ −1.
        h = np.r_[-self.need, np.full(n, float(squared)), np.zeros(2 * d)]
        options = clarabel.DefaultSettings()
        options.verbose = False
        options.tol_gap_abs = options.tol_gap_rel = options.tol_feas = 1e-12
        options.max_step_fraction = 0.9  # Its usual long steps can cycle.
        cones = [clarabel.NonnegativeConeT(len(h))]
        solver = clarabel.DefaultSolver(sparse.diags(P, format="csc"), q, G, h, cones, options)
        return np.array(solver.solve().x[:d])


def programmes(model, X, y, weights):
    """Each problem of the model, with the model's own weights for it."""
    W = np.atleast_2d(model.coef_)
    if model.fit_intercept:
        X = np.c_[X, np.full(len(X), model.intercept_scaling)]
        W = np.c_[W, model.intercept_ / model.intercept_scaling]
    rows, costs = np.arange(len(X)), model.C * weights
    power = 2 if model.loss.startswith("squared") else 1
    if isinstance(model, LinearSVR):
        need = np.r_[y, -y] - model.epsilon
        return [(Programme(np.r_[X, -X], need, np.r_[rows, rows], costs, power), W[0])]
    k = len(model.classes_)
    factors = np.array([(model.class_weight or {}).get(label, 1) for label in y])
    if model.multi_class == "crammer_singer":
        owner, rival = np.nonzero(y[:, None] != np.arange(k))
        contrast = np.eye(k)[y[owner]] - np.eye(k)[rival]
        A = (contrast[:, :, None] * X[owner, None, :]).reshape(len(owner), -1)
        w = np.r_[-W[0], W[0]] / 2 if k == 2 else W.ravel()
        return [(Programme(A, np.ones(len(A)), owner, costs * factors, 1), w)]
    found = []
    for label, w in zip([1] if k == 2 else range(k), W, strict=True):
        A = np.where(y == label, 1, -1)[:, None] * X
        own = costs * np.where((y == label) | (k == 2), factors, 1)
        found.append((Programme(A, np.ones(len(A)), rows, own, power, model.penalty == "l1"), w))
    return found


@st.composite
def cases(draw, name, decades):
    """Duplicates, collinear columns, weights, and C and column sizes spread over `decades`."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, d, k = random.integers(6, 50), random.choice([1, 3, 8, 40]), random.integers(2, 5)
    y = np.arange(n) % k
    X = random.normal(size=(n, d)) + random.choice([0, 1, 4]) * random.normal(size=(k, d))[y]
    X *= random.random((n, d)) < random.choice([0.3, 1])
    if draw(st.booleans()):
        X[n // 2 :] = X[: n - n // 2]
        X[:, -1] = X[:, 0]
    X *= 10.0 ** random.uniform(-decades, decades, d)
    model = clone(MACHINES[name]).set_params(
        C=10 ** random.uniform(-decades - 1, decades + 1),
        fit_intercept=draw(st.booleans()),
        intercept_scaling=random.choice([1, 10]),
    )
    if isinstance(model, LinearSVR):
        y = (y + random.normal(size=n)) * 10 ** random.uniform(-decades, decades)
        model.epsilon = random.choice([0, 0.3]) * y.std()
    elif draw(st.booleans()):
        model.class_weight = {0: 3, 1: 0.5}
    weights = random.choice([0.5, 1, 4], n)
    return model.fit(sparse.csr_array(X) if draw(st.booleans()) else X, y, weights), X, y, weights


@pytest.mark.parametrize("name", MACHINES)
@given(data=st.data())
def test_the_optimum_is_clarabels(name, data):
    model, X, y, weights = data.draw(cases(name, decades=1))
    parts = model.certificate_.pairs or [model.certificate_]
    for (programme, w), part in zip(programmes(model, X, y, weights), parts, strict=True):
        best = programme.objective(programme.solve())
        assert part.status == "optimal"
        assert part.primal == pytest.approx(programme.objective(w), rel=1e-9)
        assert part.primal == pytest.approx(best, rel=2e-6)
        assert part.dual <= best * (1 + 1e-12)


@pytest.mark.parametrize("name", MACHINES)
@given(data=st.data())
def test_the_bounds_hold_at_extreme_scales(name, data):
    """Clarabel may fall short here, but no weights of its own can beat a true dual bound."""
    model, X, y, weights = data.draw(cases(name, decades=3))
    parts = model.certificate_.pairs or [model.certificate_]
    for (programme, w), part in zip(programmes(model, X, y, weights), parts, strict=True):
        assert part.status == "optimal"
        assert programme.objective(w) * (1 - model.tol) <= part.dual
        assert part.dual <= programme.objective(programme.solve()) * (1 + 1e-9)
    again = certify_linear(model, X, y, weights)
    assert again.status == "optimal"
    assert again.primal == pytest.approx(model.certificate_.primal, rel=1e-5)
