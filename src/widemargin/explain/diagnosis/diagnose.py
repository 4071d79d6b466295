"""Findings about the solution and its parameters. Checks look at a sample where that will do."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from widemargin.explain.diagnosis import data_checks
from widemargin.explain.diagnosis.findings import Finding, Findings, listed
from widemargin.explain.fitted import Fitted, examine, some
from widemargin.explain.predictions.samples import row_tables
from widemargin.formats.terminal import rounded_text
from widemargin.kernels.kinds import Function
from widemargin.runtime.arrays import Floats
from widemargin.solvers.certificate import is_solved
from widemargin.training.advice import cause_of_stall


def diagnose(
    model: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    feature_names: Sequence[Any] | None = None,
) -> Findings:
    """Look for what commonly goes wrong with a fit, and say what to do about it.

    Parameters
    ----------
    model : a fitted machine, ours or scikit-learn's, or a Pipeline or search over one
    X, y, sample_weight
        What it was fitted on. Messages number rows and columns from 0.
    feature_names : sequence of str, optional
        Names for the columns, if X is not a data frame.

    Returns
    -------
    list of findings, each with a `kind`, a `message` and a `remedy`. It is empty if all is well.

    Examples
    --------
    >>> from widemargin import SVC, explain
    >>> X, y = [[0, 7], [1, 7], [4, 7], [5, 7]], [0, 0, 1, 1]
    >>> [finding.kind for finding in explain.diagnose(SVC(gamma=1).fit(X, y), X, y)]
    ['constant_columns']
    """
    return findings_of(examine(model, X, y, sample_weight, feature_names))


def findings_of(fitted: Fitted) -> Findings:
    sample = some(fitted.kept, 300)
    K = fitted.kernel_among(sample, sample)
    # Where a limit cut the fit short, a flat function says nothing of the data or the parameters.
    is_early = fitted.certificate.status in ("iteration_limit", "time_limit")
    shape = _narrow(fitted) or (None if is_early else _flat(fitted, K)) or _huge_alphas(fitted, K)
    found = [*convergence(fitted), *data_checks.columns(fitted), *data_checks.duplicates(fitted)]
    found += [*_indefinite(fitted, K), *filter(None, [shape]), *data_checks.imbalance(fitted)]
    return Findings(found)


def convergence(fitted: Fitted) -> Iterator[Finding]:
    estimator, certificate = fitted.estimator, fitted.certificate
    status, violation, tol = certificate.status, certificate.kkt_violation, estimator.tol
    is_foreign = getattr(estimator, "certificate_", None) is None
    # scikit-learn's kernel machines stop by float32 values, so they often miss `tol` by a hair.
    # Its linear ones take `tol` relative to where they started.
    is_near = violation < 2 * tol or (not fitted.model and certificate.gap < tol * certificate.dual)
    if is_solved(status) or (is_foreign and status == "stalled" and is_near):
        return
    if status != "stalled":
        limit = "max_iter" if status == "iteration_limit" else "max_time"
        cause, remedy = f"it stopped at {limit}", f"Raise {limit}, scale the columns, or lower C."
        if violation <= tol:
            yield Finding("not_converged", f"The probabilities' folds stopped at {limit}.", remedy)
            return
    elif is_foreign:
        cause = "its solver stopped, but a float64 check disagrees"
        remedy = f"Scale the columns, or fit it with widemargin.{type(estimator).__name__}."
    else:
        cause, remedy = "the solver stalled", "Scale the columns, lower C, or raise tol."
        if getattr(estimator, "solver", "auto") != "auto":
            remedy = "Pair steps crawl on this problem. Use solver='auto', or scale the columns."
        elif fitted.model is not None:
            remedy = cause_of_stall(fitted.model, tol, fitted.names)
    gap = f", and the duality gap is {rounded_text(certificate.gap, 3)}" * bool(
        np.isfinite(certificate.gap)
    )
    yield Finding(
        "not_converged",
        f"The fit has not converged: {cause}. The KKT violation is "
        f"{rounded_text(violation, 3)}, above tol={tol:g}{gap}.",
        remedy,
    )
    if fitted.model is not None and len(fitted.model.support):
        worst = (table["kkt_violation"] for _, table, _ in row_tables(fitted))
        by_row = pd.concat(part[part > tol / 2] for part in worst).groupby(level=0).max()
        largest = by_row.nlargest(data_checks.NAMED).items()
        if named := [f"{fitted.row(row)} (by {rounded_text(by, 3)})" for row, by in largest]:
            yield Finding(
                "worst_violators",
                f"The rows that break the KKT conditions most are {listed(named, len(by_row))}.",
                "Look at them for outliers and wrong labels. explain.samples lists every row.",
            )


def _indefinite(fitted: Fitted, K: Floats) -> Iterator[Finding]:
    kernel = fitted.model and fitted.model.kernel
    if not kernel or (kernel.kind.positive_definite and "coef0" not in kernel.kind.parameters):
        return
    eigenvalues = np.linalg.eigvalsh((K + K.T) / 2)
    # A matrix that was once stored in float32 is off by a little.
    if eigenvalues[0] < -1e-6 * np.abs(eigenvalues).max():
        yield Finding(
            "indefinite_kernel",
            f"The kernel is not positive semi-definite: on {len(K)} rows its eigenvalues run from "
            f"{rounded_text(eigenvalues[0], 3)} to {rounded_text(eigenvalues[-1], 3)}. The problem "
            "may have several local optima, and no duality gap can tell whether this is the best.",
            "Prefer the RBF kernel, or a polynomial with coef0 ≥ 0. For a kernel matrix of your "
            "own, set its negative eigenvalues to zero.",
        )


def _narrow(fitted: Fitted) -> Finding | None:
    """Return a finding if K is nearly 0 even between a support vector and its nearest neighbour."""
    model = fitted.model
    if model is None or not model.kernel.kind.decays or len(model.support) < 0.7 * len(fitted.kept):
        return None
    sample, nearest = some(model.support, 100), 0.0
    for others in np.array_split(model.support, 1 + len(model.support) // 5000):
        K = fitted.kernel_among(sample, others)
        nearest = np.maximum(nearest, np.where(K > 1 - 1e-9, 0.0, K).max(axis=1))
    if np.median(nearest) > 0.02 or _typical_eta(fitted.kernel_among(sample, sample)) < 1:
        return None
    return Finding(
        "gamma_too_large",
        f"gamma={rounded_text(model.kernel.gamma, 3)} is so large that a typical row's kernel "
        f"value with its nearest neighbour is {np.median(nearest):.2g}. The model has memorised "
        "the training rows, and gives much the same answer everywhere else.",
        "Lower gamma; gamma='scale' on scaled columns is a sound start.",
    )


def _flat(fitted: Fitted, K: Floats) -> Finding | None:
    """Return a finding, with the likely cause, if f covers under a tenth of the range it should."""
    model, estimator, wanted = fitted.model, fitted.estimator, _span(fitted)
    spread = float(np.median(np.ptp(fitted.decisions(some(fitted.kept, 1000)), axis=0)))
    if model is not None and model.machine.detects_novelty:
        wanted = abs(float(model.intercepts[0])) / 100
    if spread >= wanted / 10:
        return None
    effect = (
        f"The decision function varies by only {rounded_text(spread, 2)} over the training rows"
    )
    if is_regressor(estimator):
        effect += f", whose targets span {rounded_text(wanted, 2)}"
    if model is not None and model.kernel.gamma > 0 and np.ptp(K) < 0.01:
        is_saturated = model.kernel.kind.function is Function.TANH and np.abs(K).min() > 0.99
        return Finding(
            "gamma_too_large" if is_saturated else "gamma_too_small",
            f"{effect}: with gamma={rounded_text(model.kernel.gamma, 3)}, the kernel values are "
            "nearly equal.",
            f"{'Lower' if is_saturated else 'Raise'} gamma; gamma='scale' on scaled columns is a "
            "sound start.",
        )
    if is_regressor(estimator) and 2 * getattr(estimator, "epsilon", 0.0) > 0.9 * wanted:
        return Finding(
            "epsilon_too_large",
            f"{effect}: a tube with epsilon={estimator.epsilon:g} holds nearly all the targets.",
            "Lower epsilon, or scale the targets.",
        )
    # Even with every multiplier at its bound, f could vary by no more than about this.
    C = getattr(estimator, "C", np.inf)
    if C * fitted.targets.weights.sum() * _typical_eta(K) < 25 * wanted:
        return Finding(
            "C_too_small",
            f"{effect}: at C={C:g}, errors cost too little to shape it.",
            "Raise C tenfold or more, or let SVCCV or SVRCV choose it."
            + " Or scale the targets, since C is in their units." * is_regressor(estimator),
        )
    return Finding(
        "constant_model",
        f"{effect}: the kernel finds nothing in the columns that predicts y.",
        "Try the RBF kernel on scaled columns, other features, or for uneven classes "
        "class_weight='balanced'.",
    )


def _huge_alphas(fitted: Fitted, K: Floats) -> Finding | None:
    """Return a finding if multipliers are so large that f is a small difference of huge terms."""
    model = fitted.model
    if model is None or model.machine.detects_novelty or not len(model.support):
        return None
    largest = float((np.abs(model.coefficients) / fitted.targets.weights[model.support]).max())
    if largest * _typical_eta(K) < 1e4 * _span(fitted):
        return None
    is_nu = not model.machine.uses("C")
    setting = f"nu={model.machine.nu:g}" if is_nu else f"C={model.machine.C:g}"
    return Finding(
        "nu_too_small" if is_nu else "C_too_large",
        f"At {setting}, multipliers reach {rounded_text(largest, 3)}, which is huge for this "
        "kernel's scale. The margin is all but hard, so one noisy row can bend the model, and "
        "training is slow.",
        "Raise nu." if is_nu else "Scale the columns and lower C, or let SVCCV or SVRCV choose it.",
    )


def _span(fitted: Fitted) -> float:
    """The range that f should cover: from one margin to the other, or that of the targets."""
    return 2.0 if fitted.classes else float(np.ptp(fitted.targets.y[fitted.kept]))


def _typical_eta(K: Floats) -> float:
    """The mean squared distance between two rows in feature space."""
    return 2 * abs(float(K.diagonal().mean() - K.mean()))
