"""Look for a kernel, other than the stated one, for which an α and its b are optimal."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from widemargin.explain.diagnosis.solver_marks import FEWEST_ROWS
from widemargin.kernels.kernel import Kernel
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.textbook.state import State

#: The kernels that learners write. Those with a gamma are tried at every gamma.
_USUAL = (
    Kernel("linear"),
    Kernel("rbf"),
    *(Kernel("poly", degree=degree, coef0=coef0) for degree in (2, 3) for coef0 in (1, 0)),
)
#: gamma is fitted on this many rows, and then tested on all.
_FITTED_ROWS = 60
#: The powers of ten at which gamma is first tried, relative to the scale of the rows.
_EXPONENTS = np.linspace(-4, 4, 81)


def other_kernel(state: State, X: Any, stated: Kernel) -> Kernel | None:
    """Return a kernel under which α and b meet the KKT conditions, if one is found."""
    support = np.flatnonzero(state.alpha)
    if not stated.has_features or not len(support):
        return None
    rows = np.argsort(~state.free, kind="stable")[:_FITTED_ROWS]
    with np.errstate(over="ignore", invalid="ignore"):
        for family in stated, *_USUAL:
            kernel = _fitted(state, family, family.measure(X[rows], X[support]), rows)
            if kernel and _worst(state, kernel.values(X, X[support]), slice(None)) <= state.tol:
                return kernel
    return None


def _fitted(state: State, family: Kernel, measure: Floats, rows: Indices) -> Kernel | None:
    """Return the kernel of this family that suits these rows, if one does."""

    def at(exponent: float) -> Kernel:
        return replace(family, gamma=10**exponent / (np.abs(measure).mean() or 1))

    def worst(exponent: float) -> float:
        return _worst(state, at(exponent).of_measure(measure), rows)

    kernel = replace(family, gamma=1.0)
    # On a few rows, some gamma would fit by chance.
    if "gamma" in family.kind.parameters and len(rows) >= FEWEST_ROWS:
        best, spacing = min(_EXPONENTS, key=worst), _EXPONENTS[1] - _EXPONENTS[0]
        bounds = best - spacing, best + spacing
        kernel = at(minimize_scalar(worst, bounds=bounds, options={"xatol": 1e-9}).x)
    return kernel if _worst(state, kernel.of_measure(measure), rows) <= state.tol else None


def _worst(state: State, K: Floats, rows: Indices | slice) -> float:
    """Return the rows' largest breach of KKT, from their K with the support vectors."""
    E = K @ (state.alpha * state.y)[state.alpha != 0] + state.b - state.y[rows]
    if not np.isfinite(E).all():
        return np.inf
    return float((np.abs(E) * np.where(E < 0, state.up[rows], state.low[rows])).max())
