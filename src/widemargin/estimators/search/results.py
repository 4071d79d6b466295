"""The trials so far: which cell leads, and the table of them all."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from widemargin.estimators.search.cells import Trial, Validation
from widemargin.estimators.search.grid import Cell
from widemargin.runtime.arrays import Floats
from widemargin.solvers.certificate import STATUSES, is_solved

#: Whether a cell has a score, whether it was solved, and that score.
Merit = tuple[bool, bool, float]


class Results:
    def __init__(self, validation: Validation) -> None:
        self._validation, self.n_folds = validation, len(validation.folds)
        #: For each cell, by the number of the fold. A cell is complete when it has them all.
        self.trials: dict[Cell, dict[int, Trial]] = defaultdict(dict)
        #: For each kernel, the complete cells of the highest merit.
        self._leaders: dict[str | None, list[Cell]] = defaultdict(list)
        self._rankings: dict[Cell, float] = {}
        self._lock = threading.Lock()

    def add(self, trial: Trial) -> None:
        with self._lock:
            self.trials[trial.cell][trial.fold] = trial
            if self.is_complete(trial.cell):
                leaders = self._leaders[trial.cell.kernel]
                merits = {cell: self.merit(cell) for cell in (*leaders[:1], trial.cell)}
                cells, top = [*leaders, trial.cell], max(merits.values())
                leaders[:] = [c for c in cells if merits.get(c, merits[cells[0]]) == top]
                self.forget_values(set(cells) - set(leaders))

    def forget_values(self, cells: Iterable[Cell]) -> None:
        """Only a cell that may yet win needs its held-out values."""
        for trials in map(self.trials.__getitem__, cells):
            trials.update({n: t._replace(values=None, pair_values=None) for n, t in trials.items()})

    def is_complete(self, cell: Cell) -> bool:
        return len(self.trials[cell]) == self.n_folds

    def scores(self, cell: Cell) -> Floats:
        """On the folds that it has been fitted on, which are the first ones."""
        return np.array([self.trials[cell][fold].score for fold in range(len(self.trials[cell]))])

    def merit(self, cell: Cell) -> Merit:
        """A solved cell beats any that was cut short. Rounding must not hide a tie."""
        score = float(f"{sum(self.scores(cell).tolist()) / len(self.trials[cell]):.12g}")
        solved = all(is_solved(trial.status) for trial in self.trials[cell].values())
        return not math.isnan(score), solved, 0.0 if math.isnan(score) else score

    def leader(self, kernel: str | None) -> Cell | None:
        return self.best_of(cells) if (cells := self._leaders[kernel]) else None

    def best_of(self, cells: Sequence[Cell]) -> Cell:
        """A tie goes to the cell that ranks the held-out rows best, and then to the simpler."""
        merits = {cell: self.merit(cell) for cell in cells}
        top = max(merits.values())
        tied = sorted((c for c in cells if merits[c] == top), key=lambda cell: cell.complexity)
        return max(tied, key=self.ranking) if len(tied) > 1 else tied[0]

    def ranking(self, cell: Cell) -> float:
        """The mean concordance of the held-out values with y. For classes it is ROC AUC − ½."""
        if cell in self._rankings:
            return self._rankings[cell]
        examples, found = self._validation.examples, []
        for number, trial in sorted(self.trials[cell].items()):
            assert trial.values is not None
            fold, values = (
                self._validation.folds[number],
                trial.values.reshape(len(trial.values), -1),
            )
            truths, weights = examples.y[fold.test][None], examples.weights[fold.test]
            if is_classifier(fold.estimator):
                truths = truths == fold.estimator.classes_[-values.shape[1] :, None]
            found += [_concordance(*pair, weights) for pair in zip(values.T, truths, strict=True)]
        ranking = float(f"{np.mean(found):.9g}")
        if self.is_complete(cell):
            self._rankings[cell] = ranking
        return ranking

    def held_out_values(self, cell: Cell) -> Floats:
        """NaN for a row that no fold held out, and the mean for one that several did."""
        folds, n_rows = self._validation.folds, len(self._validation.examples.y)
        n_classes = len(folds[0].split.classes)
        sums, counts = np.zeros((2, n_rows, n_classes if n_classes > 2 else 1))
        for number, trial in sorted(self.trials[cell].items()):
            values: Any = trial.values
            if n_classes > 2 and values.ndim == 1:  # The fold has only two of the classes.
                values = np.column_stack([-values, values])
            columns = np.flatnonzero(folds[number].split.classes if n_classes > 2 else [True])
            at = np.ix_(folds[number].test, columns)
            sums[at] += values.reshape(len(values), -1)
            counts[at] += 1
        means = sums / np.where(counts, counts, np.nan)
        return np.asarray(means if n_classes > 2 else means[:, 0])

    def table(self, cells: Sequence[Cell]) -> dict[str, Any]:
        """`cv_results_`. A cell that was dropped has no mean score."""

        def column(field: str) -> Floats:
            values = np.full((len(cells), self.n_folds), np.nan)
            for row, cell in zip(values, cells, strict=True):
                row[list(self.trials[cell])] = [
                    getattr(t, field) for t in self.trials[cell].values()
                ]
            return values

        scores, fitting, scoring = map(column, ("score", "fit_seconds", "score_seconds"))
        merits = [self.merit(c) if self.is_complete(c) else (False, False, -1.0) for c in cells]
        ranks = [1 + sum(other > merit for other in merits) for merit in merits]
        statuses = ([trial.status for trial in self.trials[cell].values()] for cell in cells)
        parameters = [cell.parameters for cell in cells]
        with np.errstate(over="ignore", invalid="ignore"):  # A fit that diverged has a huge score.
            means, spreads = scores.mean(axis=1), scores.std(axis=1)
        return {
            "params": parameters,
            **{
                f"param_{name}": np.array([own.get(name, np.nan) for own in parameters])
                for name in sorted(set().union(*parameters))
            },
            **{f"split{fold}_test_score": own.copy() for fold, own in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": spreads,
            "rank_test_score": np.array(ranks, np.int32),
            "mean_fit_time": np.nanmean(fitting, axis=1),
            "std_fit_time": np.nanstd(fitting, axis=1),
            "mean_score_time": np.nanmean(scoring, axis=1),
            "std_score_time": np.nanstd(scoring, axis=1),
            "status": np.array([max(own, key=STATUSES.index) for own in statuses]),
            "kkt_violation": np.fmax.reduce(column("violation"), axis=1),
            "dropped": np.array([not self.is_complete(cell) for cell in cells]),
        }


def leads_over_neighbours(table: dict[str, Any], best: int) -> list[float]:
    """How far a cell of `cv_results_` is above the next one each way along each axis.

    Each pair is compared on the folds that both were scored on.
    """
    scores = np.column_stack([column for name, column in table.items() if name.startswith("split")])
    cells, own, leads = table["params"], table["params"][best], []
    for name in sorted(own.keys() - {"kernel"}):
        line = [n for n, cell in enumerate(cells) if cell | {name: own[name]} == own]
        line.sort(key=lambda n: cells[n][name])
        at = line.index(best)
        for other in line[max(at - 1, 0) : at] + line[at + 1 : at + 2]:
            if len(shared := np.flatnonzero(np.isfinite(scores[[best, other]]).all(axis=0))):
                leads.append(float(np.mean(scores[best, shared] - scores[other, shared])))
    return leads


def _concordance(values: Floats, truth: Any, weights: Floats) -> float:
    """The slope of the values' quantiles on the truth, which has been scaled to a range of 1."""
    if not (span := np.ptp(truth := truth.astype(float))):
        return 0.0
    shares, levels = weights / weights.sum(), np.unique(values, return_inverse=True)[1]
    masses = np.bincount(levels, shares)
    quantiles, centred = (masses.cumsum() - masses / 2)[levels], (truth - shares @ truth) / span
    return float(shares @ (quantiles * centred) / (shares @ centred**2))
