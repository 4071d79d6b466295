"""Every linear objective against Clarabel, on problems stated here from scratch."""

import warnings

import clarabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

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

    def objectives(self, w, moves):
        """In long double, at w plus each move. All share the rounding of Aw, so they compare."""
        w = np.asarray(w, np.longdouble)
        slack = np.zeros((len(self.costs), len(moves)), np.longdouble)
        np.maximum.at(slack, self.owner, (self.need - self.A @ w)[:, None] - self.A @ moves.T)
        penalties = np.abs(w + moves) if self.l1 else (w + moves) ** 2 / 2
        return penalties.sum(axis=1) + self.costs @ slack**self.power

    def objective(self, w):
        return self.objectives(w, np.zeros((1, len(w))))[0]

    def solve(self):
        """The variables are w, ξ and t ≥ |w|."""
        n, d = len(self.costs), self.A.shape[1]
        squared = self.power == 2
        P = np.r_[np.full(d, not self.l1), 2 * self.costs * squared, np.zeros(d)]
        q = np.r_[np.zeros(d), self.costs * (not squared), np.ones(d)]
        one, w_part = sparse.eye(d), sparse.eye(d) * self.l1
        G = sparse.bmat(
            [
                [
                    sparse.csr_matrix(-self.A.astype(float)),
                    -sparse.eye(n, format="csr")[self.owner],
                    None,
                ],
                [None, -sparse.eye(n), None],
                [w_part, None, -one],
                [-w_part, None, -one],
            ],
            format="csc",
        )
        # A square needs no ξ ≥ 0, which would make the optimum degenerate, so it gets ξ ≥ −1.
        h = np.r_[-self.need.astype(float), np.full(n, float(squared)), np.zeros(2 * d)]
        options = clarabel.DefaultSettings()
        options.verbose = False
        options.tol_gap_abs = options.tol_gap_rel = options.tol_feas = 1e-12
        options.max_step_fraction = 0.9  # Its usual long steps can cycle.
        cones = [clarabel.NonnegativeConeT(len(h))]
        solver = clarabel.DefaultSolver(sparse.diags(P, format="csc"), q, G, h, cones, options)
        return np.array(solver.solve().x[:d])


def programmes(model, X, y, weights):
    """Each problem of the model, with the model's own weights for it."""
    X, W = X.astype(np.longdouble), np.atleast_2d(model.coef_).astype(np.longdouble)
    if model.fit_intercept:
        X = np.c_[X, np.full(len(X), model.intercept_scaling)]
        W = np.c_[W, model.intercept_.astype(np.longdouble) / model.intercept_scaling]
    rows, costs = np.arange(len(X)), model.C * weights
    power = 2 if model.loss.startswith("squared") else 1
    if isinstance(model, LinearSVR):
        need = np.r_[y, -y].astype(np.longdouble) - model.epsilon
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
        assert part.primal == pytest.approx(float(programme.objective(w)), rel=1e-9)
        assert part.primal == pytest.approx(float(best), rel=2e-6)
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


def wild_case(name, seed):
    """A model with rows, targets and weights, each made extreme in one way or another."""
    random = np.random.default_rng(seed)

    def sometimes(decades, size=None):
        return 10.0 ** (random.uniform(-decades, decades, size) * (random.random() < 0.3))

    n, d, k = random.integers(6, 60), random.choice([1, 3, 8, 40]), random.integers(2, 5)
    y = np.arange(n) % k
    X = random.normal(size=(n, d)) + random.choice([0, 1, 4]) * random.normal(size=(k, d))[y]
    X += sometimes(8, d) - 1
    X *= (random.random((n, d)) < random.choice([0.3, 1])) * sometimes(6, d) * sometimes(30)
    X[random.integers(n, size=2)] *= sometimes(10)
    if random.random() < 0.3:
        X[n // 2 :] = X[: n - n // 2]
    model = clone(MACHINES[name]).set_params(
        C=sometimes(8),
        tol=random.choice([1e-2, 1e-4, 1e-4, 1e-8]),
        fit_intercept=random.random() < 0.8,
        intercept_scaling=sometimes(6),
    )
    if isinstance(model, LinearSVR):
        y = (y + random.normal(size=n) + sometimes(9)) * sometimes(30)
        y[0] *= sometimes(10)
        model.epsilon = random.choice([0, 0.3]) * y[1:].std()
    elif random.random() < 0.3:
        model.class_weight = {0: sometimes(6), 1: 0.5}
    weights = sometimes(6, n) * sometimes(30)
    return model, sparse.csr_array(X) if random.random() < 0.5 else X, y, weights


def rival_moves(programme, w):
    """Moves of every size: to Clarabel's weights, to 0, and in single weights."""
    towards = np.nan_to_num(programme.solve(), posinf=0, neginf=0) - w
    alone = np.diag(np.abs(w) + 1 / np.maximum(np.abs(programme.A).max(axis=0), 1e-100))
    directions = np.r_[[towards, w], alone[:: 1 + len(w) // 10], alone[-1:]]  # The intercept.
    sizes = np.r_[1, -1][:, None] * 10.0 ** -np.arange(0, 16, 1.5)
    return (sizes.reshape(-1, 1, 1) * directions).reshape(-1, len(w))


def judged(model, X, y, weights):
    """Fit, and assert that no rival refutes a gap or a status, of the fit or of `certify`."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        own = model.fit(X, y, weights).certificate_
        again = certify_linear(model, X, y, weights)
    assert [found.category for found in caught] == [ConvergenceWarning] * (own.status != "optimal")
    problems = programmes(model, X.toarray() if sparse.issparse(X) else X, y, weights)
    claims = zip(own.pairs or [own], again.pairs or [again], strict=True)
    for (programme, w), parts in zip(problems, claims, strict=True):
        primal = programme.objective(w)
        # A comparison in long double is itself off by about this much.
        noise = 8 * np.finfo(np.longdouble).eps * primal
        excess = primal - programme.objectives(w, rival_moves(programme, w)).min() - noise
        allowed = model.tol ** (1 if programme.l1 else programme.power)
        for part in parts:
            assert excess <= part.gap
            if part.status == "optimal":
                assert excess <= allowed * primal
                assert abs(part.primal - primal) <= model.tol * primal
    return own.status


@pytest.mark.slow
@pytest.mark.parametrize("name", MACHINES)
@given(seed=st.integers(0, 2**32))
def test_no_claim_is_false_on_wild_data(name, seed):
    judged(*wild_case(name, seed))


@pytest.mark.parametrize("name", MACHINES)
def test_the_judge_notices_a_wrong_intercept(name, monkeypatch):
    model, X, y = clone(MACHINES[name]), np.arange(12.0)[:, None], np.arange(12) // 5
    assert judged(model, X, y, np.ones(12)) == "optimal"
    model.intercept_[0] += 0.5
    monkeypatch.setattr(model, "fit", lambda *_: model)
    with pytest.raises(AssertionError):
        judged(model, X, y, np.ones(12))
