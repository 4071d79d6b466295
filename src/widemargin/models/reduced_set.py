"""A kernel model with fewer vectors, fitted to the decision values of another.

For given vectors Z, the coefficients β are a weighted least-squares fit of K(X, Z)·β + b to the
values f. L-BFGS moves Z to lower what remains. Since β is optimal, its own change adds nothing to
the gradient (variable projection).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse

from widemargin.kernels.kernel import Kernel, dense
from widemargin.kernels.kinds import Function, Measure
from widemargin.models.model import KernelModel, class_pairs
from widemargin.runtime.arrays import Floats, Indices, Matrix

STEPS = 60
#: The ridge, as a share of the mean squared column. It keeps terms from cancelling in float32.
_RIDGE = 1e-7


class _Function(NamedTuple):
    """One decision function, on the rows where it matters."""

    rows: Indices | slice
    #: Its vectors, and the line of the coefficients that each has for it.
    vectors: Indices
    lines: Indices
    values: Floats
    root_weights: Floats


def fit_reduced_set(
    model: KernelModel,
    X: Matrix,
    values: Floats,
    winners: Indices,
    start: list[Matrix],
    on_step: Callable[[], object],
) -> KernelModel:
    """Return the model with the vectors `start`, which has those of each class, moved and refitted.

    `values` are the model's own on the rows X, and `winners` the classes that it gives them.
    """
    counts = np.array([part.shape[0] for part in start])
    Z = sparse.vstack(start, "csr") if sparse.issparse(X) else np.vstack(start)
    functions = _functions(model, values, winners, counts)
    kernel, is_smooth = (
        model.kernel,
        model.kernel.kind.of in (Measure.PRODUCT, Measure.SQUARED_DISTANCE),
    )
    if is_smooth and not sparse.issparse(X):
        Z = _moved(kernel, X, Z, functions, on_step)
    K = dense(kernel.values(X, Z))
    coefficients, intercepts = np.zeros((len(model.coefficients), Z.shape[0])), []
    for function in functions:
        beta, intercept, _ = _least_squares(_block(K, function), function)
        coefficients[function.lines, function.vectors] = beta
        intercepts.append(intercept)
    fitted: dict[str, Any] = {"coefficients": coefficients, "intercepts": np.array(intercepts)}
    return replace(model, support=np.arange(Z.shape[0]), vectors=Z, n_support=counts, **fitted)


def _functions(
    model: KernelModel, values: Floats, winners: Indices, counts: Indices
) -> list[_Function]:
    """A label depends most on the rows near its boundary, which the weights 1/(1 + f²) favour."""
    owners, functions = np.repeat(np.arange(len(counts)), counts), []
    for number, (first, second) in enumerate(class_pairs(max(2, len(counts)))):
        rows = (
            np.flatnonzero((winners == first) | (winners == second))
            if len(counts) > 2
            else slice(None)
        )
        vectors = np.flatnonzero((owners == first) | (owners == second))
        lines, f = np.where(owners[vectors] == first, second - 1, first), values[rows, number]
        unit = 1.0 if model.machine.classifies else f.std() or 1.0
        roots = np.ones(len(f)) if model.machine.regresses else 1 / np.hypot(1, f / unit)
        functions.append(_Function(rows, vectors, lines, f, roots))
    return functions


def _block(matrix: Floats, function: _Function) -> Floats:
    is_all = isinstance(function.rows, slice)
    return matrix if is_all else matrix[np.ix_(np.asarray(function.rows), function.vectors)]


def _least_squares(K: Floats, function: _Function) -> tuple[Floats, float, Floats]:
    """Return β, b and the weighted residuals. Centring by the weighted means removes b."""
    f, roots = function.values, function.root_weights
    shares = roots**2 / (roots @ roots)
    means, mean = shares @ K, shares @ f
    A, target = K - means, roots * (f - mean)
    A *= roots[:, None]
    gram = A.T @ A
    gram[np.diag_indices_from(gram)] += _RIDGE * (gram.trace() / len(gram) or 1.0)
    beta: Any = np.linalg.solve(gram, target @ A)
    return beta, float(mean - means @ beta), A @ beta - target


def _moved(
    kernel: Kernel, X: Floats, Z: Floats, functions: list[_Function], on_step: Callable[[], object]
) -> Floats:
    is_distance = kernel.kind.of is Measure.SQUARED_DISTANCE
    origin = X.mean(axis=0) * is_distance
    X, unit = X - origin, float(np.sqrt(X.var(axis=0).mean())) or 1.0
    # ‖x − z‖² = (x, 1, ‖x‖²)·(−2z, ‖z‖², 1) is one matrix product.
    left = np.column_stack([X, np.ones(len(X)), (X * X).sum(axis=1)])
    total: Any = sum(np.var(f.values) * (f.root_weights @ f.root_weights) for f in functions) or 1.0

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        Z = unit * flat.reshape(-1, X.shape[1])
        right = np.column_stack([-2 * Z, (Z * Z).sum(axis=1), np.ones(len(Z))])
        K, slopes, factor = _values_and_slopes(kernel, left @ right.T if is_distance else X @ Z.T)
        loss, gradient = 0.0, np.zeros_like(Z)
        for function in functions:
            beta, _, residuals = _least_squares(_block(K, function), function)
            loss += float(residuals @ residuals)
            # For each vector, Σᵢ rᵢ·k′(mᵢ)·∂mᵢ/∂z, where ∂m/∂z is x, or 2(z − x) for a distance.
            weighted = left[function.rows, :-1] * (residuals * function.root_weights)[:, None]
            sums, own = _block(slopes, function).T @ weighted, function.vectors
            sums = 2 * (sums[:, -1:] * Z[own] - sums[:, :-1]) if is_distance else sums[:, :-1]
            gradient[own] += 2 * factor * beta[:, None] * sums
        return loss / total, gradient.ravel() * unit / total

    options = {"maxiter": STEPS, "maxfun": 2 * STEPS, "ftol": 1e-12, "gtol": 0}
    found = optimize.minimize(
        loss_and_gradient,
        (Z - origin).ravel() / unit,
        jac=True,
        method="L-BFGS-B",
        callback=lambda _: on_step(),
        options=options,
    )
    return np.asarray(unit * found.x.reshape(Z.shape) + origin)


def _values_and_slopes(kernel: Kernel, m: Floats) -> tuple[Floats, Floats, float]:
    """Return k(m), and k′(m) as a matrix times a factor."""
    K, gamma = kernel.of_measure(m), kernel.gamma
    match kernel.kind.function:
        case Function.DECAY:
            return K, K, -gamma
        case Function.TANH:
            return K, 1 - K * K, gamma
        case Function.POWER:
            lower = replace(kernel, degree=max(kernel.degree - 1, 0))
            return K, lower.of_measure(m), gamma * kernel.degree
        case _:
            return K, np.ones_like(K), 1.0
