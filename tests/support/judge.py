"""Whether a kernel model's certificate is true, in long double and from its public attributes.

Nothing here comes from widemargin. Unlike `audit`, it is meant for data at the edge of float64.
"""

from typing import NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor

from support.audit import pair_functions
from support.oracle import dense, multipliers

LONG = np.longdouble
#: A multiplier this near its bound, relative to the bound, is on it.
NEAR = 1e-9


def _ratio(top, bottom):
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)


def long_kernel(A, B, name, gamma, degree, coef0):
    """K(A, B) by the definition."""
    A, B, gamma = A.astype(LONG), B.astype(LONG), LONG(gamma)
    if name in ("rbf", "laplacian", "chi2"):
        distance = np.zeros((len(A), len(B)), LONG)
        for x, z in zip(A.T[:, :, None], B.T, strict=True):
            apart = np.abs(x - z) if name == "laplacian" else (x - z) * (x - z)
            distance += _ratio(apart, x + z) if name == "chi2" else apart
        return np.exp(-gamma * distance)
    products, xx, zz = A @ B.T, (A * A).sum(axis=1)[:, None], (B * B).sum(axis=1)
    return {
        "linear": lambda: products,
        "poly": lambda: (gamma * products + coef0) ** degree,
        "sigmoid": lambda: np.tanh(gamma * products + coef0),
        "cosine": lambda: _ratio(products, np.sqrt(xx * zz)),
        "tanimoto": lambda: _ratio(products, xx + zz - products),
    }[name]()


class Function(NamedTuple):
    """One decision function f = Σ aⱼK(xⱼ, ·) + b, on the training rows."""

    a: np.ndarray
    b: float
    f: np.ndarray
    #: aᵀKa, and ‖w‖². They differ where a linear model's w is rounded.
    quadratic: float
    norm: float
    #: How far float64 may be from f on each row.
    noise: np.ndarray


class Truth(NamedTuple):
    is_feasible: bool
    #: The most by which a row breaks its KKT condition, under the model's own intercept.
    breach: float
    primal: float
    dual: float
    #: What rounding f to float64 can do to the objectives.
    rounding: float


def _worst(*breaches):
    return max(breach.max(initial=0) for breach in breaches)


def _cost(bound, errors):
    return bound[errors > 0] @ errors[errors > 0]


def _rounding(g, bound, errors):
    """The dual moves by a·noise, and the primal also by the loss of each row that may have one."""
    charged = (errors > -g.noise) & np.isfinite(bound)
    return 2 * np.abs(g.a) @ g.noise + bound[charged] @ g.noise[charged]


def _best_cut(errors, bound, budget):
    """The t that minimises budget·t + Σ bound·max(0, error − t)."""
    order = np.argsort(-errors)
    order = order[bound[order] > 0]
    if len(order) == 0:
        return 0
    return errors[order].take(np.searchsorted(bound[order].cumsum(), budget), mode="clip")


def _balances(a, total=0):
    return abs(a.sum() - total) <= NEAR * np.abs(a).sum()


def _classifier(model, g, sign, weights):
    alpha, errors, is_nu = sign * g.a, 1 - sign * g.f, hasattr(model, "nu")
    # A ν-classifier is reported as the C-classifier that has the same solution.
    C = alpha.sum() / (model.nu * weights.sum()) if is_nu else LONG(model.C)
    bound = np.multiply(C, weights, out=np.zeros_like(weights), where=weights > 0)
    is_feasible = _balances(g.a) and ((alpha >= 0) & (alpha <= bound * (1 + NEAR))).all()
    breach = _worst(errors[alpha < bound * (1 - NEAR)], -errors[alpha > 0])
    dual = alpha.sum() * (not is_nu) - g.quadratic / 2
    if is_nu:
        shortfall = _best_cut(errors, bound, alpha.sum())  # The best margin is 1 − shortfall.
        errors = errors - shortfall
        primal = g.norm / 2 - alpha.sum() * (1 - shortfall) + _cost(bound, errors)
    elif np.isfinite(C):
        primal = g.norm / 2 + _cost(bound, errors)
    else:
        margin = 1 - _worst(errors[weights > 0])
        primal = g.norm / 2 / margin**2 if margin > 0 else np.inf
    return Truth(is_feasible, breach, primal, dual, _rounding(g, bound, errors))


def _one_class(model, g, weights):
    total = model.nu * weights.sum()
    is_feasible = _balances(g.a, total) and ((g.a >= 0) & (g.a <= weights * (1 + NEAR))).all()
    breach = _worst(-g.f[g.a < weights * (1 - NEAR)], g.f[g.a > 0])
    primal = g.norm / 2 + g.b * total + _cost(weights, -g.f)
    return Truth(is_feasible, breach, primal, -g.quadratic / 2, _rounding(g, weights, -g.f))


def _regressor(model, g, y, weights):
    bound = np.multiply(LONG(model.C), weights, out=np.zeros_like(weights), where=weights > 0)
    a, r, limit = g.a, y - g.f, bound * (1 - NEAR)
    is_feasible = _balances(a) and (np.abs(a) <= bound * (1 + NEAR)).all()
    # The KKT conditions put ε between these two.
    least = np.append(r[a < limit], -r[a > -limit]).max(initial=0)
    most = np.append(r[a > 0], -r[a < 0]).min(initial=np.inf)
    dual = (y - g.b) @ a - g.quadratic / 2
    if hasattr(model, "nu"):
        budget = model.nu * bound.sum()
        is_feasible &= np.abs(a).sum() <= budget * (1 + NEAR)
        has_spare = np.abs(a).sum() < budget * (1 - NEAR)  # Then ε is 0.
        breach = max(least, -most) if has_spare else max((least - most) / 2, -most)
        epsilon = _best_cut(np.abs(r), bound, budget)  # The model's own is not public.
        primal = g.norm / 2 + budget * epsilon
    else:
        epsilon, primal = model.epsilon, g.norm / 2
        breach, dual = max(least - epsilon, epsilon - most), dual - epsilon * np.abs(a).sum()
    errors = np.abs(r) - epsilon
    is_forgiven = np.isinf(bound) & (errors <= NEAR + g.noise)  # A hard tube is met to rounding.
    primal += _cost(bound, errors * ~is_forgiven)
    return Truth(is_feasible, max(breach, 0), primal, dual, _rounding(g, bound, errors))


def _kernel_functions(A, b, n_rows, kernel):
    """A has a column for each function. `kernel` takes two arrays of row numbers."""
    support, (sums, sizes) = np.flatnonzero(A.any(axis=1)), np.zeros((2, *A.shape), LONG)
    for rows in np.array_split(np.arange(n_rows), 1 + n_rows // 256):
        K = kernel(rows, support).astype(LONG)
        sums[rows], sizes[rows] = K @ A[support], np.abs(K) @ np.abs(A[support])
    quadratic = (A * sums).sum(axis=0)
    return sums + b, quadratic, quadratic, sizes


def _linear_functions(model, A, b, X, weights):
    """A linear model predicts by `coef_`. Centring spares aᵀKa the rounding of Σa = 0."""
    X, W = X.astype(LONG), dense(model.coef_).T.astype(LONG)
    W = W[:: len(W) // X.shape[1]]  # Empty columns may have been put between those of X.
    centre = 0 if hasattr(model, "offset_") else np.median(X[weights > 0], axis=0)
    quadratic = (((X - centre).T @ A) ** 2).sum(axis=0)
    sizes = np.abs(X) @ np.abs(W) + np.abs(X - centre) @ (np.abs(X).T @ np.abs(A))
    return X @ W + b, quadratic, (W * W).sum(axis=0), sizes


def truths(model, X, y, weights, kernel, outputs):
    """A `Truth` for each binary problem, and the largest error of the model's own `outputs`."""
    weights, b = weights.astype(LONG), model.intercept_.astype(LONG)
    if is_classifier(model):
        places = np.searchsorted(model.classes_, y).clip(max=len(model.classes_) - 1)
        weights = weights * model.class_weight_[places]
        signs, columns, _ = zip(*pair_functions(model, y), strict=True)
    else:
        columns = [multipliers(model, len(y))]
    A = np.transpose(columns).astype(LONG)
    if model.kernel == "linear":
        f, quadratic, norm, sizes = _linear_functions(model, A, b, X, weights)
    else:
        f, quadratic, norm, sizes = _kernel_functions(A, b, len(y), kernel)
    errors = np.abs(outputs.reshape(f.shape) - f)
    noise = 4 * errors + 2.0**-50 * (sizes + np.abs(b) + 1e-300)
    found = []
    for k, parts in enumerate(zip(A.T, b, f.T, quadratic, norm, noise.T, strict=True)):
        g = Function(*parts)
        if is_classifier(model):
            own = weights * np.abs(signs[k])
            found.append(_classifier(model, g, signs[k], own))
        elif hasattr(model, "offset_"):
            own = weights
            found.append(_one_class(model, g, own))
        else:
            own = weights
            g = g._replace(noise=g.noise + 2.0**-50 * np.abs(y))
            found.append(_regressor(model, g, y.astype(LONG), own))
        errors[own == 0, k] = 0
        if not is_regressor(model):  # A huge value is far from the margin, and has coarse digits.
            errors[errors[:, k] <= 2.0**-48 * np.abs(g.f), k] = 0
    return found, errors.max(axis=0)


def false_claims(model, X, y, weights, kernel, outputs, is_definite):
    """What is untrue in the model's certificate. `is_definite` is None where either may be said."""
    found, errors = truths(model, X, y, weights, kernel, outputs)
    claims = model.certificate_.pairs or [model.certificate_]
    for claim, truth, error in zip(claims, found, errors, strict=True):
        is_solved = claim.status in ("optimal", "stationary")
        if (is_solved, claim.dual, claim.primal) == (False, -np.inf, np.inf):
            continue  # Nothing is claimed.
        slack = NEAR * abs(truth.dual) + truth.rounding + 1e-300
        slack += NEAR * np.nan_to_num(abs(truth.primal), posinf=0)
        if hasattr(model, "offset_") and model.nu == 1:  # No row lies on the boundary.
            error *= error > NEAR * abs(model.offset_[0])
        checks = {
            "multipliers that are not feasible": not truth.is_feasible,
            "a breach above tol": is_solved and not truth.breach <= model.tol,
            f"outputs that are off by {error:.3g}": is_solved and not error <= model.tol,
            "a gap for an indefinite kernel": is_definite is False and claim.gap != np.inf,
            "optimal for an indefinite kernel": is_definite is False and claim.status == "optimal",
            "stationary for a definite kernel": is_definite and claim.status == "stationary",
            "too high a dual": not claim.dual <= truth.dual + slack,
            "too low a primal": not claim.primal >= truth.primal - slack,
            "too small a gap": not claim.gap >= max(0, truth.primal - truth.dual - slack),
        }
        yield from (f"{what}: {claim}, but {truth}" for what, fails in checks.items() if fails)
