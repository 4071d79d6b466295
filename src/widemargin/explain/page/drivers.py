"""The page's contributions: which columns drive the model, and why it gives a row its answer."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_outlier_detector

from widemargin.explain.fitted import some
from widemargin.explain.page.subject import Subject, picture
from widemargin.explain.plots.contributions import cell_text, draw_summary, quantity_name
from widemargin.explain.predictions.explainer import Explainer, progress_bar
from widemargin.explain.predictions.reasons import main_reasons, with_runners_up
from widemargin.explain.predictions.shapley import Background
from widemargin.runtime.arrays import Indices

#: The most columns that are ranked, and that are named for one row.
_RANKED, _REASONS = 10, 3
_BACKGROUND_ROWS, _FEWEST_ROWS, _MOST_ROWS = 50, 20, 200
#: Rows × background rows × entries of the support vectors: a few seconds of work.
_WORK = 10**9
#: Shapley values that exist at one time.
_MOST_VALUES = 2**24


class Drivers:
    """The contributions of a page's rows. Only the positions in `usable` are ever sampled."""

    def __init__(self, subject: Subject, usable: Indices) -> None:
        self._explainer = explainer = Explainer(subject.model)
        players, self._features = explainer.read(subject.X)
        names = subject.feature_names
        if names is not None and len(names) == players.count and players.mixer is None:
            players = replace(players, known_names=list(names))
        self._players = replace(players, first_index=subject.first_index)
        self._usable, self._detects_novelty = usable, is_outlier_detector(subject.model)
        if not explainer.has_background:
            explainer.background = Background.of(self._features[some(usable, _BACKGROUND_ROWS)])

    def ranking(self) -> dict[str, Any]:
        """Return the columns with the largest mean |contribution|, on a sample of the rows."""
        explainer, outputs = self._explainer, self._explainer.outputs
        rows = some(self._usable, self._affordable_rows())
        players, features = self._players.take(rows), self._features[rows]
        is_contest = len(outputs.classes) > 2
        with progress_bar(len(rows)) as progress:
            if is_contest:
                blocks = explainer.functions.decisions(features)
                contests = np.vstack([outputs.ranking(block)[:, :2] for block in blocks])
                values = explainer.between(players, features, progress, contests)[:, :, None]
            else:
                values = explainer.values(players, features, progress)
        sizes = np.abs(values).mean(axis=(0, 2))
        largest = [p for p in np.argsort(-sizes, kind="stable")[:_RANKED] if sizes[p] > 0]
        caption = "Each dot is one row. Colour shows which values push the answer which way."
        drawn = players, values, _RANKED, quantity_name(outputs, outputs.sides[0])
        return {
            "columns": [(players.name(p), sizes[p], sizes[p] / sizes.sum()) for p in largest],
            "count": players.count,
            "rows": len(rows),
            "background": len(explainer.background.shares),
            "has_background": explainer.has_background,
            "is_contest": is_contest,
            "mixer": None if players.mixer is None else type(players.mixer).__name__,
            "pictures": [] if is_contest or not largest else picture(caption, draw_summary, *drawn),
        }

    def _affordable_rows(self) -> int:
        functions = self._explainer.functions
        entries = 0 if functions.kernel.kind.is_linear else functions.vectors.size
        # A row's contest visits only the vectors of its two classes.
        entries = 2 * entries // max(len(self._explainer.outputs.classes), 2)
        count = np.clip(_WORK // (1 + _BACKGROUND_ROWS * entries), _FEWEST_ROWS, _MOST_ROWS)
        return min(int(count), 1 + _MOST_VALUES // self._players.count)

    def reasons(self, rows: Any) -> list[list[tuple[str, str, float]]]:
        """Return a few (column, cell, contribution) for each of a table of `rows.py`.

        A positive one favours the predicted class over the true one, or else over the runner-up.
        Those come first, since the columns that speak against a mistake are not its reason.
        """
        if not len(rows):
            return []
        positions, contests = rows.index.to_numpy(), None
        players, features = self._players.take(positions), self._features[positions]
        if count := len(self._explainer.outputs.classes):
            contests = with_runners_up(self._explainer, features, rows.predicted.to_numpy())
            is_rival = (rows.is_wrong & (rows.truth < count)).to_numpy()
            contests[is_rival, 1] = rows.truth[is_rival]
        key = np.abs if contests is None else np.positive
        found = main_reasons(self._explainer, players, features, contests, _REASONS, key)
        if self._detects_novelty:
            found.values[rows.predicted.to_numpy()] *= -1
        return [
            [
                (players.name(player), cell_text(cell), value)
                for player, cell, value in zip(*of_row, strict=True)
                if value
            ]
            for of_row in zip(*found, strict=True)
        ]
