"""How good a model's predictions are, beside the trivial guess."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import is_classifier, is_outlier_detector

from widemargin.estimators.wrappers import Threshold, unwrap
from widemargin.formats.terminal import rounded_text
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
    if name.endswith("accuracy") or np.isnan(value):
        return share_text(value)
    return rounded_text(value) if name.endswith("error") else f"{value:.4f}"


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
    of_anomalies: bool = False
    #: Which of two classes is the one to find.
    positive: int = 1

    @property
    def has_one_value(self) -> bool:
        """Whether all the rows have the same target, so that no guess could be beaten."""
        return bool((self.truth == self.truth[0]).all())

    def rankings(self) -> dict[int, Floats]:
        """The rows' scores for each class against the rest. Two classes need one comparison."""
        scores = self.probabilities if self.decision is None else self.decision
        if scores is None:
            return {}
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        codes = [self.positive] if len(self.classes) == 2 else range(len(self.classes))
        return {c: scores[:, c] for c in codes if 0 < np.mean(self.codes[0] == c) < 1}

    def scores_for(self, threshold: Threshold) -> Floats:
        """What a threshold of this kind is compared with."""
        if threshold.method == "predict_proba" and self.probabilities is not None:
            return self.probabilities[:, threshold.positive]
        if threshold.method == "decision_function" and self.decision is not None:
            return self.decision if threshold.positive else -self.decision
        raise ValueError("A threshold needs rows of both classes in every fold.")

    def deciding(self, positive: int, is_positive: Array) -> "Evaluation":
        """The evaluation of another decision between two classes."""
        labels = np.array(self.classes, self.predicted.dtype)
        predicted = labels[np.where(is_positive, positive, 1 - positive)]
        return replace(self, predicted=predicted, positive=positive)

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
            name: Metric(
                m.label, float(m.value), np.nan if self.has_one_value else float(m.trivial)
            )
            for name, m in found.items()
        }

    def _regression_metrics(self) -> dict[str, Metric]:
        y, found = self.truth, {}
        for name, label, metric, guess in (
            ("r2", "R²", metrics.r2_score, np.mean),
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
        if rankings := self.rankings():
            ranked, values = list(rankings), np.column_stack(list(rankings.values()))
            is_member = truth[:, None] == ranked
            of = f" of {self.classes[self.positive]!r}" if count == 2 else ""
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
        scores, truth = -model.decision_function(X), _are_anomalies(y)
        return Evaluation(
            truth,
            predicted < 0,
            [False, True],
            scores,
            None,
            rows,
            is_balanced=True,
            of_anomalies=True,
        )
    if not is_classifier(model):
        return Evaluation(np.asarray(y, np.float64).ravel(), predicted, [], None, None, rows)
    classes, machine = model.classes_.tolist(), unwrap(model).estimator
    is_by_pair = len(classes) > 2 and getattr(machine, "decision_function_shape", None) == "ovo"
    decision = None if is_by_pair else _if_offered(model, "decision_function", X)
    probabilities = _if_offered(model, "predict_proba", X)
    is_balanced = getattr(machine, "class_weight", None) == "balanced"
    truth = as_classes(y, classes)
    found = truth, predicted, classes, decision, probabilities, rows, is_balanced
    return Evaluation(*found, positive=_positive_of(model))


def _positive_of(model: Any) -> int:
    own = unwrap(model).threshold
    return own.positive if own else 1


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

    The positive one of two classes is predicted where its probability, or if the model has none the
    decision value, is at least the threshold. An anomaly is where minus the decision value is.
    """
    if threshold is None:
        return np.asarray(model.predict(X))
    if is_outlier_detector(model):
        return np.where(-model.decision_function(X) >= threshold, -1, 1)
    if not is_classifier(model) or len(model.classes_) != 2:
        raise ValueError("A threshold needs a model of two classes, or of anomalies.")
    positive = _positive_of(model)
    if not hasattr(model, "predict_proba"):
        scores = model.decision_function(X) * (1 if positive else -1)
    elif 0 <= threshold <= 1:
        scores = model.predict_proba(X)[:, positive]
    else:
        raise ValueError("This model has probabilities, so a threshold lies between 0 and 1.")
    return np.asarray(model.classes_[np.where(scores >= threshold, positive, 1 - positive)])
