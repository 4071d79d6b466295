"""An independent check of any fitted support vector machine."""

from typing import Any

from widemargin.estimators.wrappers import unwrap
from widemargin.exchange.certify_linear import certify_linear
from widemargin.exchange.ending import ending
from widemargin.exchange.recompute import Recomputed, recompute
from widemargin.solvers.certificate import Certificate, Status, combine, without_bound
from widemargin.solvers.dual.optimality import Units, certificate_of, judge, level_of
from widemargin.solvers.dual.problem import Levels
from widemargin.solvers.dual.scan import Variables, slackness
from widemargin.solvers.dual.summary import summarise


def certify(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
    """Recompute a fitted model's certificate in float64, from its public attributes alone.

    Parameters
    ----------
    model : a fitted support vector machine, from widemargin, its command line, or scikit-learn
        It may be inside a `Pipeline`, a search, a threshold, `TransformedTargetRegressor` or
        `CalibratedClassifierCV(ensemble=False)`.
    X, y, sample_weight
        What it was fitted on. `OneClassSVM` needs no y.

    Returns
    -------
    Certificate
        "optimal" if the KKT violation is within `model.tol`, or "stationary" if the kernel is not
        positive semi-definite. Otherwise the limit that stopped the fit, or else "stalled".

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from widemargin import certify
    >>> X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
    >>> round(certify(SVC(kernel="linear").fit(X, y), X, y).dual, 12)
    0.25
    """
    unwrapped = unwrap(model)
    model, X, y = unwrapped.estimator, unwrapped.training_rows(X), unwrapped.targets(y)
    if hasattr(model, "intercept_scaling"):
        return certify_linear(model, X, y, sample_weight)
    parts, is_definite = recompute(model, X, y, sample_weight)
    certificate = combine([_certificate(part, model.tol, ending(model)) for part in parts])
    return certificate if is_definite else without_bound(certificate)


def _certificate(part: Recomputed, tol: float, otherwise: Status) -> Certificate:
    problem, errors = part.problem, part.errors
    variables = Variables(problem.p, problem.low, problem.high, problem.group, part.a, part.sums)
    summary, units = summarise(variables, errors, len(problem.totals)), Units.of(problem, 1.0)
    # The levels are the model's own: centred on its intercept, and for ν-classes at f = ±1.
    spread = (level_of(units, summary.last) - level_of(units, summary.first)) / 2
    spread = 1.0 if problem.levels is Levels.MARGIN else spread
    levels = part.intercept - spread, part.intercept + spread
    verdict = judge(units, summary, levels, slackness(variables, errors, levels), tol)
    return certificate_of(verdict, "optimal" if verdict.violation <= tol else otherwise)
