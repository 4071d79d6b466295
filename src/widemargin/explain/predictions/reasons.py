"""The few columns that count most for each prediction."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_outlier_detector

from widemargin.estimators.table_model import TableModel
from widemargin.explain.fitted import outputs_of
from widemargin.explain.predictions.explainer import Explainer, progress_bar
from widemargin.explain.predictions.players import Players
from widemargin.kernels.kernel import dense
from widemargin.runtime.arrays import Array, Floats, Indices, Matrix

#: Shapley values that exist at one time.
_VALUES_AT_ONCE = 2**21
#: The most words that are named for a text, and the least share of the first's push that earns it.
_WORDS, _SLIGHT = 3, 0.1


class Reasons(NamedTuple):
    """Each array has a line for each row, with its most important reason first."""

    players: Indices
    #: The players' cells. In place of a text are the words of it that count.
    cells: Array
    values: Floats


def reasons(model: TableModel, X: Any, count: int, predicted: Any = None) -> Any:
    """Return a data frame of each row's `count` largest contributions, against the background.

    Its columns are reason_1 (a column's name), value_1, contribution_1, reason_2 and so on. A
    positive contribution favours the positive one of two classes, a higher prediction, or an
    anomaly. With more classes it favours `predicted`, by default the model's own prediction, over
    the class in a first column, runner_up. Both are labels of `model.estimator_`.
    """
    explainer = Explainer(model)
    players, features = explainer.read(X)
    players = replace(players, first_index=model.encoder_.first_index)
    columns, contests, outputs = {}, None, outputs_of(model.estimator_)
    if len(outputs.classes) > 2:
        predicted = model.estimator_.predict(model.transform(X)) if predicted is None else predicted
        contests = with_runners_up(explainer, features, outputs.positions(predicted))
        columns["runner_up"] = np.array(outputs.classes, object)[contests[:, 1]]
    found = main_reasons(explainer, players, features, contests, count)
    is_first_positive = outputs.threshold is not None and outputs.threshold.positive == 0
    values = -found.values if is_first_positive or is_outlier_detector(model) else found.values
    for rank in range(values.shape[1]):
        names = [players.name(player) for player in found.players[:, rank]]
        columns[f"reason_{rank + 1}"] = np.array(names, object)
        columns[f"value_{rank + 1}"] = found.cells[:, rank]
        columns[f"contribution_{rank + 1}"] = values[:, rank]
    return pd.DataFrame(columns)


def with_runners_up(explainer: Explainer, features: Matrix, winners: Indices) -> Indices:
    """Return, for each row, its winner and the best of the other classes."""
    if len(explainer.outputs.classes) == 2:
        return np.column_stack([winners, 1 - winners])
    blocks = explainer.functions.decisions(features)
    best = np.vstack([explainer.outputs.ranking(block)[:, :2] for block in blocks])
    return np.column_stack([winners, np.where(best[:, 0] == winners, best[:, 1], best[:, 0])])


def main_reasons(
    explainer: Explainer,
    players: Players,
    features: Matrix,
    contests: Indices | None,
    count: int,
    key: Callable[[Floats], Floats] = np.abs,
) -> Reasons:
    """Return each row's `count` players with the largest `key(value)`."""
    n_rows, has_words = features.shape[0], players.words is not None

    def blocks(among: Players) -> Iterator[tuple[slice, Floats]]:
        step = 1 + _VALUES_AT_ONCE // among.count
        for start in range(0, n_rows, step):
            rows = slice(start, start + step)
            if contests is None:
                yield rows, explainer.values(among, features[rows], progress)[:, :, 0]
            else:
                yield rows, explainer.between(among, features[rows], progress, contests[rows])

    chosen = np.empty((n_rows, min(count, players.count)), np.intp)
    largest = np.empty(chosen.shape)
    with progress_bar(n_rows * (1 + has_words)) as progress:
        for rows, values in blocks(players):
            chosen[rows] = np.argsort(-key(values), axis=1, kind="stable")[:, :count]
            largest[rows] = np.take_along_axis(values, chosen[rows], axis=1)
        cells = np.column_stack([players.cells_at(of_rank) for of_rank in chosen.T])
        for rows, values in blocks(players.by_word()) if has_words else ():
            block = Reasons(chosen[rows], cells[rows], largest[rows])
            _name_words(block, players, dense(features[rows]) > 0, values[:, players.count :])
    return Reasons(chosen, cells, largest)


def _name_words(found: Reasons, players: Players, is_in_row: Array, values: Floats) -> None:
    """Replace each text by the words that push furthest the way that the whole text does.

    If none of its own does, the text counts by the words that it lacks.
    """
    assert players.words is not None
    is_word = players.words != ""
    for player in np.unique(players.of_feature[is_word]):
        own = np.flatnonzero(is_word & (players.of_feature == player))
        for row, rank in np.argwhere(found.players == player):
            pushes = np.sign(found.values[row, rank]) * values[row, own]
            is_own = is_in_row[row, own] & (pushes > 0)
            named = np.flatnonzero(is_own if is_own.any() else pushes > 0)
            named = named[np.argsort(-pushes[named], kind="stable")[:_WORDS]]
            named = named[pushes[named] >= _SLIGHT * pushes[named].max(initial=0)]
            words = ", ".join(players.words[own[named]])
            found.cells[row, rank] = words if is_own.any() or not words else f"without: {words}"
