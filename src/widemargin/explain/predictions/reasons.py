"""The few columns that count most for each prediction."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_outlier_detector

from widemargin.estimators.table_model import TableModel
from widemargin.explain.fitted import outputs_of
from widemargin.explain.predictions.explainer import Explainer, Progress, progress_bar
from widemargin.explain.predictions.players import Players
from widemargin.runtime.arrays import Floats, Indices, Matrix

#: Shapley values that exist at one time.
_VALUES_AT_ONCE = 2**21


def reasons(model: TableModel, X: Any, count: int, predicted: Any = None) -> Any:
    """Return a data frame of each row's `count` largest contributions, against the kept rows.

    Its columns are reason_1 (a column's name), value_1, contribution_1, reason_2 and so on. A
    positive contribution favours the second of two classes, a higher prediction, or an anomaly.
    With more classes it favours `predicted`, by default the model's own prediction, over the class
    in a first column, runner_up. Both are labels of `model.estimator_`.
    """
    explainer = Explainer(model)
    players, features = explainer.read(X)
    players = replace(players, first_index=model.encoder_.first_index)
    columns, contests = {}, None
    if len(explainer.outputs.classes) > 2:
        predicted = model.estimator_.predict(model.transform(X)) if predicted is None else predicted
        outputs = outputs_of(model.estimator_)
        contests = with_runners_up(explainer, features, outputs.positions(predicted))
        columns["runner_up"] = np.array(outputs.classes, object)[contests[:, 1]]
    with progress_bar(features.shape[0]) as progress:
        chosen, values = largest_values(explainer, players, features, contests, count, progress)
    values = -values if is_outlier_detector(model) else values
    for rank, (player_of_row, value_of_row) in enumerate(zip(chosen.T, values.T, strict=True), 1):
        columns[f"reason_{rank}"] = np.array([players.name(p) for p in player_of_row], object)
        columns[f"value_{rank}"] = players.cells_at(player_of_row)
        columns[f"contribution_{rank}"] = value_of_row
    return pd.DataFrame(columns)


def with_runners_up(explainer: Explainer, features: Matrix, winners: Indices) -> Indices:
    """Return, for each row, its winner and the best of the other classes."""
    if len(explainer.outputs.classes) == 2:
        return np.column_stack([winners, 1 - winners])
    blocks = explainer.functions.decisions(features)
    best = np.vstack([explainer.outputs.ranking(block)[:, :2] for block in blocks])
    return np.column_stack([winners, np.where(best[:, 0] == winners, best[:, 1], best[:, 0])])


def largest_values(
    explainer: Explainer,
    players: Players,
    features: Matrix,
    contests: Indices | None,
    count: int,
    progress: Progress,
    key: Callable[[Floats], Floats] = np.abs,
) -> tuple[Indices, Floats]:
    """Return each row's `count` players with the largest `key(value)`, and their values."""
    step, chosen, largest = 1 + _VALUES_AT_ONCE // players.count, [], []
    for start in range(0, features.shape[0], step):
        rows = slice(start, start + step)
        if contests is None:
            values = explainer.values(players, features[rows], progress)[:, :, 0]
        else:
            values = explainer.between(players, features[rows], progress, contests[rows])
        chosen.append(np.argsort(-key(values), axis=1, kind="stable")[:, :count].copy())
        largest.append(np.take_along_axis(values, chosen[-1], axis=1))
    return np.vstack(chosen), np.vstack(largest)
