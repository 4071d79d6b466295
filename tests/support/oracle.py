"""Judges that share no code with the package: plain float64 NumPy, and the QP solver Clarabel."""

import clarabel
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix, dtype=float)


def gram(A, B, kernel="rbf", gamma=1.0, degree=3, coef0=0.0):
    is_wide = sparse.issparse(A) and sparse.issparse(B) and A.shape[1] > 100
    A, B = (A, B) if is_wide else (dense(A), dense(B))
    if kernel == "rbf" and not is_wide:
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    products = dense(A @ B.T)
    if kernel == "rbf":  # Subtracting every pair of wide rows would take too long.
        left, right = (np.asarray(M.multiply(M).sum(axis=1)).ravel() for M in (A, B))
        return np.exp(-gamma * (left[:, None] + right - 2 * products))
    if kernel == "linear":
        return products
    products = gamma * products + coef0
    return products**degree if kernel == "poly" else np.tanh(products)


def model_gram(model, A, B):
    return gram(A, B, model.kernel, model.gamma, model.degree, model.coef0)


def multipliers(model, n):
    """y·α for every training row of a model with one decision function."""
    a = np.zeros(n)
    a[model.support_] = dense(model.dual_coef_)[0]
    return a


def svc_violation(model, X, y, weights=1.0):
    """max over UP of r minus min over LOW of r, for a binary SVC with a numeric gamma."""
    sign = np.where(y == model.classes_[1], 1.0, -1.0)
    alpha, C = multipliers(model, len(y)) * sign, model.C * weights
    assert alpha.min() >= 0
    assert (alpha <= C).all()
    assert abs(alpha @ sign) <= 1e-9 * alpha.sum()
    r = sign - model_gram(model, X, model.support_vectors_) @ dense(model.dual_coef_)[0]
    up = np.where(sign > 0, alpha < C, alpha > 0)
    low = np.where(sign > 0, alpha > 0, alpha < C)
    return r[up].max() - r[low].min()


def solve_qp(Q, linear, upper, equalities, totals):
    """Maximise linear·α − ½αᵀQα over 0 ≤ α ≤ upper with equalities @ α = totals.

    Returns the objective, and how far Clarabel's own two bounds on it lie apart.
    """
    n, equalities = len(linear), np.atleast_2d(equalities) * upper
    Q, linear = Q * np.outer(upper, upper), linear * upper
    size = max(np.abs(linear).max(), 1e-6 * np.abs(Q).max(), 1e-300)
    rows = np.abs(equalities).max(axis=1)
    A = sparse.vstack([equalities / rows[:, None], -sparse.eye(n), sparse.eye(n)], format="csc")
    b = np.concatenate([totals / rows, np.zeros(n), np.ones(n)])
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-12
    cones = [clarabel.ZeroConeT(len(rows)), clarabel.NonnegativeConeT(2 * n)]
    P = sparse.csc_matrix(np.triu(Q / size))
    found = clarabel.DefaultSolver(P, -linear / size, A, b, cones, settings).solve()
    return -found.obj_val * size, abs(found.obj_val - found.obj_val_dual) * size


def optimal_dual(model, K, y, weights):
    """The optimum of the estimator's dual, in its textbook form with unsigned multipliers."""
    name, n, mass = type(model).__name__, len(K), weights.sum()
    if name == "OneClassSVM":
        return solve_qp(K, np.zeros(n), weights, np.ones(n), np.array([model.nu * mass]))
    if name in ("SVC", "NuSVC"):
        sign = np.where(y == y.max(), 1.0, -1.0)
        Q = K * np.outer(sign, sign)
        if name == "SVC":
            return solve_qp(Q, np.ones(n), model.C * weights, sign, np.zeros(1))
        return solve_qp(Q, np.zeros(n), weights, [sign, np.ones(n)], np.array([0, model.nu * mass]))
    Q, sign, upper = np.block([[K, -K], [-K, K]]), np.repeat([1.0, -1.0], n), np.tile(weights, 2)
    linear = np.concatenate([y, -y])
    if name == "SVR":
        upper *= np.repeat([2 * model.quantile, 2 - 2 * model.quantile], n)
        return solve_qp(Q, linear - model.epsilon, model.C * upper, sign, np.zeros(1))
    totals = np.array([0, model.C * model.nu * mass])
    return solve_qp(Q, linear, model.C * upper, [sign, np.ones(2 * n)], totals)
