"""For people who write their own SMO: judge its multipliers, or take one step from them."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from widemargin.estimators.inputs import checked_labels
from widemargin.estimators.kernel.classifiers import SVC
from widemargin.estimators.kernel.inputs import kernel_parameters, training_rows
from widemargin.estimators.parameters import check_parameters
from widemargin.explain.diagnosis import solver_bugs, solver_marks
from widemargin.explain.diagnosis.findings import Findings
from widemargin.explain.solver.steps import Step
from widemargin.kernels.curvature import shows_negative_curvature
from widemargin.kernels.kernel import OVERFLOW, Kernel, row_count
from widemargin.kernels.supplied import StoredPoints
from widemargin.runtime.arrays import Floats
from widemargin.solvers.certificate import Certificate, Status
from widemargin.solvers.textbook.solve import MOST_ROWS
from widemargin.solvers.textbook.state import State
from widemargin.solvers.textbook.step import plan_step, take_step

#: A printed check lists this many of the rows that break KKT.
_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """The result of `check`. It is true if `passed` is.

    Attributes
    ----------
    passed : bool
        Whether α is feasible and, with b, meets every row's KKT condition within `tol`.
    certificate : Certificate
        Its `kkt_violation` is the largest breach by one row, at the b that was given. Its status
        is "stalled" if the check failed. An infeasible α bounds nothing, so its dual is −∞.
        If the kernel is not positive semi-definite, no gap is claimed and a pass is "stationary".
    violators : DataFrame
        The rows that break KKT, worst first and indexed by their position in X, with the columns
        `alpha`, `y_f`, `needs` and `kkt_violation`.
    findings : list of Finding
        The cause, if α and b single one out, and then what is wrong. Empty if the check passed.
    """

    passed: bool
    certificate: Certificate
    violators: Any
    findings: Findings
    _problem: str

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        lines = [self._verdict(), str(self.certificate)]
        if len(self.violators):
            lines += [self._count(), self.violators.head(_SHOWN).to_string(float_format="%.4g")]
        return "\n".join([*lines, repr(self.findings)] if self.findings else lines)

    def _repr_html_(self) -> str:
        parts = [f"<p><b>{self._verdict()}</b></p>", self.certificate._repr_html_()]
        if len(self.violators):
            parts += [f"<p>{self._count()}</p>", self.violators.head(_SHOWN).to_html()]
        return "".join([*parts, self.findings._repr_html_()] if self.findings else parts)

    def _verdict(self) -> str:
        return f"{'Passed' if self else 'Failed'}, for {self._problem}."

    def _count(self) -> str:
        count = len(self.violators)
        return f"Rows that break KKT{f' (the worst {_SHOWN} of {count:,})' * (count > _SHOWN)}:"


def check(
    X: Any,
    y: Any,
    alpha: Any,
    b: float,
    *,
    C: float = 1.0,
    kernel: Any = "rbf",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    tol: float = 1e-3,
) -> Check:
    """Judge the multipliers and intercept that any solver found, and look for the cause of a fault.

    Parameters
    ----------
    X, y : array-like
        The training rows, at most 5,000, and their two classes. The greater label is +1.
    alpha : array-like
        A multiplier for each row, from 0 to C, not multiplied by y.
    b : float
        The intercept in f(x) = Σ αᵢyᵢK(xᵢ, x) + b.
    C, kernel, gamma, degree, coef0
        The problem that was solved. They mean what they do for `SVC`, and have its defaults.
    tol : float, default=1e-3
        The most by which a row's y·f(x) may miss its KKT condition.

    Returns
    -------
    Check
        With `passed`, `certificate`, `violators` and `findings`.

    Examples
    --------
    >>> from widemargin import explain
    >>> X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
    >>> explain.check(X, y, [0.25, 0, 0.25], -2, C=1, kernel="linear").passed
    True
    >>> explain.check(X, y, [0.25, 0, 0.25], 2, C=1, kernel="linear").findings[0].kind
    'sign_of_b'
    """
    settings = SVC(C=C, kernel=kernel, gamma=gamma, degree=degree, coef0=coef0, tol=tol)
    state, rows, used, classes = _state("check", settings, X, y, alpha, b)
    state = solver_marks.with_bounds(state, state.C)
    is_integer = isinstance(alpha, np.ndarray) and alpha.dtype.kind in "iu"
    findings = Findings(solver_bugs.findings(state, rows, used, classes, is_integer))
    infeasible = any(solver_bugs.broken_constraints(state))
    is_convex = _is_convex(used, state.K)
    primal, dual = state.objectives()
    primal, dual = primal if is_convex else math.inf, -math.inf if infeasible else dual
    status: Status = "stalled" if findings else "optimal" if is_convex else "stationary"
    worst = float(state.breaches().max())
    certificate = Certificate(status, primal, dual, max(primal - dual, 0.0), worst)
    problem = f"C={C:g} and {solver_bugs.described(used)}"
    return Check(not findings, certificate, _violators(state), findings, problem)


def step(
    X: Any,
    y: Any,
    alpha: Any,
    b: float,
    i: int,
    j: int,
    *,
    C: float = 1.0,
    kernel: Any = "rbf",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
) -> Step:
    """Work out one SMO step on rows i and j. Nothing that is passed in is changed.

    Parameters
    ----------
    X, y, alpha, b
        As for `check`: where the solver stands before the step.
    i, j : int
        Two different rows. αⱼ is the one that is clipped, and αᵢ follows it.
    C, kernel, gamma, degree, coef0
        As for `SVC`.

    Returns
    -------
    Step
        It prints as its formulas with the numbers filled in. The new values are its `alpha_i`,
        `alpha_j` and `b`. If the pair cannot move, they are the old ones, and `gain` is 0.

    Examples
    --------
    >>> from widemargin import explain
    >>> X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
    >>> taken = explain.step(X, y, [0, 0, 0], 0, 0, 2, C=1, kernel="linear")
    >>> taken.eta, taken.alpha_i, taken.alpha_j, taken.b
    (8.0, 0.25, 0.25, -2.0)
    """
    settings = SVC(C=C, kernel=kernel, gamma=gamma, degree=degree, coef0=coef0)
    state, _, _, classes = _state("step", settings, X, y, alpha, b)
    n = len(state.y)
    if not all(isinstance(k, Integral) and 0 <= k < n for k in (i, j)) or i == j:
        raise ValueError(f"i and j must be two different rows from 0 to {n - 1}. Got {i!r}, {j!r}.")
    near = solver_marks.ROUNDING * np.abs(state.alpha).max()
    for k in i, j:
        if not -near <= state.alpha[k] <= C + near:
            raise ValueError(f"alpha[{k}] is {state.alpha[k]:g}, outside of 0 ≤ α ≤ C={C:g}.")
    pair = int(i), int(j), "the caller chose this pair"
    numbers = vars(take_step(state, *pair) or plan_step(state, *pair))
    primal, dual = state.objectives()
    violation = max(state.violation(), 0.0)
    return Step(**numbers, number=1, pair=classes, dual=dual, primal=primal, violation=violation)


def _state(
    name: str, settings: SVC, X: Any, y: Any, alpha: Any, b: Any
) -> tuple[State, Any, Kernel, tuple[Any, Any]]:
    """Check the input. Returns the state at α and b, the rows, the kernel and the two classes."""
    check_parameters(name, vars(settings), settings._rules)
    X = training_rows(settings, np.asarray(X) if isinstance(X, np.matrix) else X)
    n = row_count(X)
    if n > MOST_ROWS:
        raise ValueError(f"X may have at most {MOST_ROWS:,} rows here, but has {n:,}.")
    classes, labels = checked_labels(settings, _flattened(y), n)
    if len(classes) > 2:
        raise ValueError(f"One SMO run separates two classes, but y has {len(classes)}.")
    alpha, b = _flattened(alpha).astype(float), np.ravel(b).astype(float)
    if alpha.shape != (n,) or b.shape != (1,):
        raise ValueError(
            f"alpha must hold a number for each of the {n} rows, zeros included, and b must be one "
            f"number. Got alpha of shape {alpha.shape}, and {b.size} for b."
        )
    if not np.isfinite([*alpha, *b]).all():
        raise ValueError(
            "alpha or b holds NaN or infinity. The usual causes are a division by η = 0, and "
            "taking b as the mean over the free rows when there are none."
        )
    kernel = kernel_parameters(settings).resolved(X, np.ones(n))
    with np.errstate(over="ignore", invalid="ignore"):
        K = np.asarray(X) if kernel.kind.is_precomputed else kernel.values(X, X)
        state = State(
            K, 2.0 * labels - 1, np.full(n, float(settings.C)), alpha, settings.tol, b.item()
        )
    if not np.isfinite(state.errors).all():
        raise ValueError(OVERFLOW)
    if not kernel.has_features and np.abs(K - K.T).max() > 1e-4 * np.abs(K).max():
        raise ValueError("A kernel must be symmetric, but K[i, j] and K[j, i] differ.")
    return state, X, kernel, tuple(classes.tolist())


def _is_convex(kernel: Kernel, K: Floats) -> bool:
    if kernel.is_definite is not None:
        return kernel.is_definite
    rows = np.arange(len(K))
    return not shows_negative_curvature(StoredPoints(K), rows, rows)


def _flattened(vector: Any) -> Any:
    """Return a column or a row, as many tutorials keep them, as a plain vector."""
    return np.atleast_1d(np.asarray(vector).squeeze())


def _violators(state: State) -> Any:
    can_grow = np.where(state.y > 0, state.up, state.low)
    table = pd.DataFrame(
        {
            "alpha": state.alpha,
            "y_f": state.y * state.errors + 1,
            "needs": np.where(state.free, "y·f = 1", np.where(can_grow, "y·f ≥ 1", "y·f ≤ 1")),
            "kkt_violation": state.breaches(),
        }
    )
    table = table[table["kkt_violation"] > state.tol]
    return table.sort_values("kkt_violation", ascending=False, kind="stable")
