"""Two fitted models, side by side."""

import math
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from widemargin.estimators.wrappers import unwrap
from widemargin.explain.fitted import Fitted, examine
from widemargin.formats.terminal import printable
from widemargin.runtime.arrays import Indices
from widemargin.solvers.certificate import Certificate

#: Parameters that choose how a problem is solved or its answer is shown, and not the problem.
_NOT_THE_PROBLEM = {
    "break_ties", "cache_size", "checkpoint", "decision_function_shape", "dual", "library",
    "max_iter", "max_time", "n_jobs", "predict_by_probability", "probability", "random_state",
    "shrinking", "solver", "threshold", "tol", "verbose", "warm_start",
    "class_weight", "gamma",  # These two are compared by their effective values.
}  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. Each tuple holds a's value, then b's.

    Attributes
    ----------
    parameters : dict
        Those that differ, with "effective gamma", the number that "scale" or "auto" came to.
    same_problem : bool
        Whether both solve one optimisation problem, so that their objectives can be compared.
    certificates : tuple of Certificate
        Recomputed in float64, by the same code for both.
    support : tuple of arrays
        The rows that are support vectors. None for `LinearSVC` and `LinearSVR`.
    decision_difference : float
        The largest difference of f on a row of X; NaN if the two have unlike decision functions.
    disagreements : array
        The rows with different predictions; for regression, by more than ten times `tol`.
    nearer : {"a", "b", None}
        Which has the smaller duality gap, relative to its objective. None if neither has, or if
        either is "stationary" and so has no gap.
    """

    parameters: dict[str, tuple[Any, Any]]
    same_problem: bool
    certificates: tuple[Certificate, Certificate]
    support: tuple[Indices | None, Indices | None]
    decision_difference: float
    disagreements: Indices
    nearer: str | None

    def __repr__(self) -> str:
        lines = {name: list(map(str, values)) for name, values in self.parameters.items()}
        lines["status"] = [certificate.status for certificate in self.certificates]
        for name, digits in ("primal", 10), ("dual", 10), ("gap", 3), ("kkt_violation", 3):
            lines[name] = [f"{getattr(c, name):.{digits}g}" for c in self.certificates]
        a, b = self.support
        if a is not None and b is not None:
            lines["support vectors"] = [str(len(a)), str(len(b))]
            lines["not in the other"] = [str(len(np.setdiff1d(*both))) for both in ((a, b), (b, a))]
        sentences = [
            pd.DataFrame(lines, index=["a", "b"]).T.to_string(),
            f"Predictions differ on {len(self.disagreements):,} of the rows.",
        ]
        if not math.isnan(self.decision_difference):
            sentences.append(f"Decision values differ by up to {self.decision_difference:.3g}.")
        problem = "the same problem" if self.same_problem else "different problems"
        verdict = f"{self.nearer} is nearer" if self.nearer else "neither is nearer"
        if any(certificate.status == "stationary" for certificate in self.certificates):
            verdict = "with an indefinite kernel no gap can tell which is nearer"
        sentences.append(f"They solve {problem}, and {verdict} its optimum.")
        return printable("\n".join(sentences))


def compare(a: Any, b: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Comparison:
    """Say how two models of the same data differ, and which is nearer the optimum.

    Parameters
    ----------
    a, b : fitted machines, ours or scikit-learn's, or Pipelines or searches over them
    X, y, sample_weight
        What both were fitted on.

    Examples
    --------
    >>> from widemargin import SVC, explain
    >>> X, y = [[0], [1], [4], [5]], [0, 0, 1, 1]
    >>> explain.compare(SVC().fit(X, y), SVC(C=10).fit(X, y), X, y).parameters
    {'C': (1.0, 10)}
    """
    first, second = examine(a, X, y, sample_weight), examine(b, X, y, sample_weight)
    if _purpose(first) != _purpose(second):
        raise ValueError(f"A {_purpose(first)} cannot be compared with a {_purpose(second)}.")
    parameters = _differences(a, b, first, second)
    kernels = [fitted.model and fitted.model.kernel for fitted in (first, second)]
    used = kernels[0].kind.parameters if kernels[0] and kernels[1] else ()
    unlike = parameters.keys() - _NOT_THE_PROBLEM - ({"coef0", "degree"} - set(used))

    rows = np.arange(len(first.targets.y))
    f, g = first.decisions(rows), second.decisions(rows)
    # One against the rest, and one against one, are alike only for two classes.
    alike = f.shape == g.shape and (f.shape[1] == 1 or bool(kernels[0]) == bool(kernels[1]))
    if is_regressor(first.estimator):
        f, g = first.predictions(rows), second.predictions(rows)
        tols = [one.estimator.tol * one.unwrapped.value_scaling()[0] for one in (first, second)]
        differs = np.abs(f - g) > 10 * max(tols)
    else:
        differs = first.predictions(rows) != second.predictions(rows)
    certificates = first.recertified(), second.recertified()
    supports = [np.sort(one.model.support) if one.model else None for one in (first, second)]
    return Comparison(
        parameters,
        not unlike,
        certificates,
        (supports[0], supports[1]),
        float(np.abs(f - g).max()) if alike else math.nan,
        np.flatnonzero(differs),
        _nearer(*certificates),
    )


def _purpose(fitted: Fitted) -> str:
    if is_regressor(fitted.estimator):
        return "regressor"
    return "classifier" if fitted.classes else "novelty detector"


def _differences(a: Any, b: Any, first: Fitted, second: Fitted) -> dict[str, tuple[Any, Any]]:
    ours, theirs = _settings(a, first), _settings(b, second)
    # A parameter that only one of them has is worth showing only if it was set.
    defaults = {
        name: parameter.default
        for fitted in (first, second)
        for name, parameter in signature(type(fitted.estimator)).parameters.items()
    }
    return {
        name: (ours.get(name), theirs.get(name))
        for name in ours | theirs
        if not _same(ours.get(name, defaults.get(name)), theirs.get(name, defaults.get(name)))
    }


def _settings(model: Any, fitted: Fitted) -> dict[str, Any]:
    kind = type(fitted.estimator)
    settings = {
        "library": kind.__module__.partition(".")[0],
        "estimator": kind.__name__,
        "preprocessing": [repr(step) for step in unwrap(model).steps if step is not model],
        "threshold": fitted.unwrapped.threshold,
        "target's scaling": fitted.unwrapped.value_scaling() if is_regressor(model) else None,
        **fitted.estimator.get_params(),
        "effective class weights": fitted.targets.class_weights.tolist(),
    }
    if settings.get("probability") == "deprecated":
        settings["probability"] = False
    if fitted.model is not None and "gamma" in fitted.model.kernel.kind.parameters:
        settings["effective gamma"] = fitted.model.kernel.gamma
    return settings


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-12)
    return bool(one == other) or "deprecated" in (one, other)


def _nearer(a: Certificate, b: Certificate) -> str | None:
    if "stationary" in (a.status, b.status):
        return None
    gaps = [c.gap / max(abs(c.dual), 1e-300) for c in (a, b)]
    if math.isinf(min(gaps)):  # Neither meets its hard constraints exactly.
        gaps = [a.kkt_violation, b.kkt_violation]
    if math.isclose(*gaps, rel_tol=1e-6, abs_tol=1e-12):
        return None
    return "a" if gaps[0] < gaps[1] else "b"
