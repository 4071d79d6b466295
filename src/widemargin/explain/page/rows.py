"""The rows that a model gets wrong or rests on, worst first.

Each function returns a data frame, indexed by the rows' positions, with the columns `truth` and
`predicted` (for a classifier, positions among the labels), `value`, `role` and `is_wrong`.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from widemargin.estimators.evaluation import Evaluation
from widemargin.explain.fitted import Fitted, outputs_of
from widemargin.explain.predictions.samples import MARGIN_ROLES, TUBE_ROLES, row_tables

_ROUNDING = 1e-9


def training_rows(fitted: Fitted) -> tuple[Any, float]:
    """Return all the rows, with a further column `is_support`, and for regression the tube's ε."""
    rows, epsilon = _linear_rows(fitted) if fitted.model is None else _kernel_rows(fitted)
    rows = rows.loc[fitted.kept].assign(truth=fitted.targets.y[fitted.kept])
    if is_regressor(fitted.estimator):
        rows["predicted"], rows["is_wrong"] = rows.truth - rows.value, rows.role == TUBE_ROLES[2]
        return _worst_first(rows, -rows.value.abs()), epsilon
    predicted = fitted.predictions(fitted.kept)
    if not fitted.classes:
        rows["predicted"] = rows["is_wrong"] = predicted < 0
        return _worst_first(rows, rows.value), 0.0
    rows["predicted"] = outputs_of(fitted.estimator).positions(predicted)
    rows["is_wrong"] = rows.predicted != rows.truth
    # A row may lose to one class, and yet win the vote.
    rows["role"] = rows.role.replace("misclassified", MARGIN_ROLES[2])
    rows["role"] = rows.role.mask(rows.is_wrong, "misclassified")
    return _worst_first(rows, rows.value), 0.0


def _kernel_rows(fitted: Fitted) -> tuple[Any, float]:
    """With several classes, a row has the value and the role of its worst pair."""
    assert fitted.model is not None
    _, tables, widths = zip(*row_tables(fitted), strict=True)
    rows = pd.concat(tables).rename(columns={tables[0].columns[1]: "value"}).sort_values("value")
    rows = rows.loc[~rows.index.duplicated(), ["value", "role"]]
    return rows.assign(is_support=rows.index.isin(fitted.model.support)), widths[0] / 2


def _linear_rows(fitted: Fitted) -> tuple[Any, float]:
    """These machines keep no multipliers, but only rows that have a loss can shape them."""
    y, epsilon = fitted.targets.y, getattr(fitted.estimator, "epsilon", 0.0)
    f = fitted.decisions(np.arange(len(y)))
    if count := len(fitted.classes):
        value = np.where(y[:, None] == np.arange(count == 2, count), f, -f).min(axis=1)
        has_loss, roles = value < 1, MARGIN_ROLES
    else:
        value = y - f[:, 0]
        has_loss, roles = np.abs(value) > epsilon, TUBE_ROLES
    role = np.where(has_loss, roles[2], roles[0])
    return pd.DataFrame({"value": value, "role": role, "is_support": has_loss}), epsilon


def new_rows(evaluation: Evaluation) -> Any:
    """Return the mistakes, whose value is the true class's score minus that of the predicted one.

    Of a regression it returns every row, with its residual.
    """
    truth, predicted = (
        evaluation.codes if evaluation.classes else (evaluation.truth, evaluation.predicted)
    )
    rows = pd.DataFrame({"truth": truth, "predicted": predicted, "is_wrong": True}, evaluation.rows)
    if not evaluation.classes:
        return _worst_first(rows.assign(value=truth - predicted), -abs(truth - predicted))
    scores = evaluation.decision
    lead = np.full(len(truth), np.nan)
    if scores is not None:
        scores = np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores
        known = np.flatnonzero(truth < len(evaluation.classes))
        lead[known] = scores[known, truth[known]] - scores[known, predicted[known]]
    return _worst_first(rows.assign(value=lead), lead).query("truth != predicted")


def is_against_sign(rows: Any) -> Any:
    """Return which of a classifier's rows are wrong with a positive value, or the reverse."""
    return rows.value.where(rows.is_wrong, -rows.value) > _ROUNDING


def _worst_first(rows: Any, goodness: Any) -> Any:
    return rows.iloc[np.lexsort([goodness, ~rows.is_wrong])]
