"""An independent check of any fitted support vector machine."""

from dataclasses import replace
from typing import Any

import numpy as np

from widemargin.estimators.wrappers import unwrap
from widemargin.exchange.certify_linear import certify_linear
from widemargin.exchange.ending import ending
from widemargin.exchange.recompute import Recomputed, recompute
from widemargin.solvers.certificate import Certificate, Status, combine
from widemargin.solvers.dual.gradient import Gradient
from widemargin.solvers.dual.optimality import judge, levels_of
from widemargin.solvers.dual.problem import Levels


def certify(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
    """Recompute a fitted model's certificate in float64, from its public attributes alone.

    Parameters
    ----------
    model : a fitted support vector machine, from widemargin, its command line, or scikit-learn
    X, y, sample_weight
        What it was fitted on. `OneClassSVM` needs no y.

    Returns
    -------
    Certificate
        "optimal" if the KKT violation is within `model.tol`. Otherwise the limit that stopped
        the fit, or "stalled" if there was none.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from widemargin import certify
    >>> X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
    >>> certify(SVC(kernel="linear").fit(X, y), X, y).dual
    0.25
    """
    unwrapped = unwrap(model)
    model, X = unwrapped.estimator, unwrapped.transform(X)
    if hasattr(model, "intercept_scaling"):
        return certify_linear(model, X, y, sample_weight)
    _, parts = recompute(model, X, y, sample_weight)
    return combine([_certificate(part, model.tol, ending(model)) for part in parts])


def _certificate(part: Recomputed, tol: float, otherwise: Status) -> Certificate:
    problem, gradient = part.problem, Gradient(part.problem, part.a, part.sums)
    summary = gradient.summary()
    # The levels are the model's own: centred on its intercept, and for ν-classes at f = ±1.
    is_nu_svc = problem.levels is Levels.MARGIN
    levels = np.array([-1.0, 1.0]) if is_nu_svc else levels_of(problem, summary, 0.0)
    levels = levels - levels.mean() + part.intercept
    certificate = judge(problem, gradient, summary, levels, tol, otherwise)[1]
    # The violation judges the multipliers alone, but a model is only as right as its intercept.
    misplaced = float((summary.extremes[::2] - levels).max())
    if problem.levels is not Levels.OFFSET:  # An offset is raised on purpose, past any rounding.
        misplaced = max(misplaced, float((summary.extremes[1::2] + levels).max()))
    if certificate.status == "optimal" and misplaced > tol:
        return replace(certificate, status=otherwise, kkt_violation=misplaced)
    return certificate
