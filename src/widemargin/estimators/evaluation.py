"""How good a model's predictions are, beside the trivial guess."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import is_classifier, is_outlier_detector

from widemargin.estimators.wrappers import unwrap
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.tables.table import listed
from widemargin.tables.targets import as_classes

#: A model beats guessing if its advantage is at least this many standard errors.
_STANDARD_ERRORS = 2.0


class Metric(NamedTuple):
    label: str
    value: float
    #: What the best guess that ignores the rows would get: the largest class, the classes' shares,
    #: the mean or the median of these same targets.
    trivial: float


def metric_text(name: str, value: float) -> str:
    if name.endswith("accuracy"):
        return share_text(value)
    return f"{value:.4g}" if name.endswith("error") else f"{value:.4f}"


def share_text(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.2%}"


@dataclass(frozen=True, eq=False)
class Evaluation:
    truth: Array
    predicted: Array
    #: The model's classes; empty for regression. For anomalies they are False and True.
    classes: list[Any]
    #: With two classes, a value for each row that is larger for the second; else a column a class.
    decision: Floats | None
    probabilities: Floats | None
    #: The rows' positions in the data.
    rows: Indices
    #: Whether the model gives each class the same weight, and so is judged by balanced accuracy.
    is_balanced: bool = False

    @cached_property
    def labels(self) -> list[Any]:
        """The classes, and then any label of the rows that the model does not have."""
        return list(dict.fromkeys([*self.classes, *pd.unique(self.truth).tolist()]))

    @cached_property
    def codes(self) -> tuple[Indices, Indices]:
        """The true and the predicted labels, as positions in `labels`."""
        labels = pd.Index(self.labels, object)
        truth, predicted = (pd.Index(part, object) for part in (self.truth, self.predicted))
        return labels.get_indexer(truth), labels.get_indexer(predicted)

    @cached_property
    def confusion(self) -> Array:
        """How many rows of each of `labels`, in a row, were predicted as each, in a column."""
        return np.asarray(metrics.confusion_matrix(*self.codes, labels=range(len(self.labels))))

    @cached_property
    def per_class(self) -> dict[Any, dict[str, float]]:
        """Each label's precision, recall, rows, and share, which is the precision of guessing."""
        options = {"labels": range(len(self.labels)), "average": None, "zero_division": np.nan}
        precision, recall, _, rows = metrics.precision_recall_fscore_support(*self.codes, **options)
        return {
            label: {"precision": p, "recall": r, "rows": int(n), "share": n / len(self.truth)}
            for label, p, r, n in zip(
                self.labels, precision.tolist(), recall.tolist(), rows.tolist(), strict=True
            )
        }

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """Those that apply, by scikit-learn's names. The first is the one to judge the model by."""
        with warnings.catch_warnings(action="ignore"):  # They are about classes with no rows.
            found = self._class_metrics() if self.classes else self._regression_metrics()
        return {
            name: Metric(m.label, float(m.value), float(m.trivial)) for name, m in found.items()
        }

    def _regression_metrics(self) -> dict[str, Metric]:
        y, found = self.truth, {}
        for name, label, metric, guess in (
            ("r2", "R^2", metrics.r2_score, np.mean),
            ("mean_absolute_error", "mean absolute error", metrics.mean_absolute_error, np.median),
            ("root_mean_squared_error", "RMSE", metrics.root_mean_squared_error, np.mean),
        ):
            found[name] = Metric(
                label, metric(y, self.predicted), metric(y, np.full(len(y), guess(y)))
            )
        return found

    def _class_metrics(self) -> dict[str, Metric]:
        (truth, predicted), count = self.codes, len(self.classes)
        shares = np.bincount(truth, minlength=count) / len(truth)
        balanced = metrics.balanced_accuracy_score(truth, predicted)
        found = {
            "accuracy": Metric("accuracy", metrics.accuracy_score(truth, predicted), shares.max()),
            "balanced_accuracy": Metric(
                "balanced accuracy", balanced, 1 / np.count_nonzero(shares)
            ),
        }
        found = dict(reversed(found.items())) if self.is_balanced else found
        ranking = self.probabilities if self.decision is None else self.decision
        # Each class against the rest, which with two classes is one comparison.
        ranked = [code for code in range(count == 2, count) if 0 < shares[code] < 1]
        if ranking is not None and ranked:
            is_member = truth[:, None] == ranked
            values = ranking.reshape(len(truth), -1)[:, [-1] if count == 2 else ranked]
            of = f" of {self.classes[1]!r}" if count == 2 else ""
            found["roc_auc"] = Metric("ROC AUC", metrics.roc_auc_score(is_member, values), 0.5)
            precision = metrics.average_precision_score(is_member, values)
            found["average_precision"] = Metric(
                f"average precision{of}", precision, shares[ranked].mean()
            )
        if self.probabilities is not None and len(self.labels) == count:
            guesses = self.probabilities, np.tile(shares, (len(truth), 1))
            losses = (metrics.log_loss(truth, guess, labels=range(count)) for guess in guesses)
            found["log_loss"] = Metric("log loss", *losses)
        return found

    @cached_property
    def beats_guessing(self) -> bool:
        """Whether the first of `metrics` beats the trivial guess by more than chance would."""
        if self.classes:
            truth, predicted = self.codes
            counts = np.bincount(truth)
            if self.is_balanced:  # Any guess finds, on average, one class in so many.
                gains = ((truth == predicted) - 1 / np.count_nonzero(counts)) / counts[truth]
            else:
                gains = 1.0 * (truth == predicted) - (truth == counts.argmax())
        else:
            unit = np.abs(self.truth - self.truth.mean()).max() or 1.0  # Squares may overflow.
            errors = (self.truth - guess for guess in (self.truth.mean(), self.predicted))
            gains = np.subtract(*((error / unit) ** 2 for error in errors))
        return bool(gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))


def evaluate(model: Any, X: Any, y: Any, threshold: float | None = None) -> Evaluation:
    """Return how a fitted model does on these rows. See `predictions` for `threshold`."""
    predicted = predictions(model, X, threshold)
    rows = np.arange(len(predicted))
    if is_outlier_detector(model):
        scores = -model.decision_function(X)
        return Evaluation(_are_anomalies(y), predicted < 0, [False, True], scores, None, rows, True)
    if not is_classifier(model):
        return Evaluation(np.asarray(y, np.float64).ravel(), predicted, [], None, None, rows)
    classes, machine = model.classes_.tolist(), unwrap(model).estimator
    is_by_pair = len(classes) > 2 and getattr(machine, "decision_function_shape", None) == "ovo"
    decision = None if is_by_pair else _if_offered(model, "decision_function", X)
    probabilities = _if_offered(model, "predict_proba", X)
    is_balanced = getattr(machine, "class_weight", None) == "balanced"
    truth = as_classes(y, classes)
    return Evaluation(truth, predicted, classes, decision, probabilities, rows, is_balanced)


def _if_offered(model: Any, method: str, X: Any) -> Any:
    return np.asarray(getattr(model, method)(X)) if hasattr(model, method) else None


def _are_anomalies(y: Any) -> Array:
    """Return which labels mark an anomaly: 1 or True, but −1 beside 1 as in scikit-learn."""
    labels = as_classes(y, [-1, 0, 1])
    found = set(labels.tolist())
    if not (found <= {0, 1} or found <= {-1, 1}):
        raise ValueError(
            "Anomalies must be marked as 1 among 0, True among False, or -1 among 1. The labels "
            f"are {listed(sorted(map(str, found)))}."
        )
    return np.asarray(labels == (-1 if -1 in found else 1))


def predictions(model: Any, X: Any, threshold: float | None = None) -> Array:
    """Return the model's predictions, or those of a `threshold`.

    The second of two classes is predicted where its probability, or if the model has none the
    decision value, is at least the threshold. An anomaly is where minus the decision value is.
    """
    if threshold is None:
        return np.asarray(model.predict(X))
    if is_outlier_detector(model):
        return np.where(-model.decision_function(X) >= threshold, -1, 1)
    if not is_classifier(model) or len(model.classes_) != 2:
        raise ValueError("A threshold needs a model of two classes, or of anomalies.")
    if not hasattr(model, "predict_proba"):
        return np.asarray(model.classes_[1 * (model.decision_function(X) >= threshold)])
    if not 0 <= threshold <= 1:
        raise ValueError("This model has probabilities, so a threshold lies between 0 and 1.")
    return np.asarray(model.classes_[1 * (model.predict_proba(X)[:, 1] >= threshold)])
