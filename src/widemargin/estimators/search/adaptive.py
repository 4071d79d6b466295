"""Which cells to fit, and on how many folds: racing, within a pattern search.

Each decision rests on whole rounds of scores, so the order in which fits end cannot change it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from widemargin.estimators.search.cells import Request
from widemargin.estimators.search.grid import Cell, Grid, Point
from widemargin.estimators.search.results import Results

#: The distances between neighbouring exponents: for widening, and then for refining.
_STEPS = 2, 1
#: The numbers of folds after which cells may be dropped.
_STAGES = 1, 2
#: A cell is dropped if it trails the leader on each of two folds, or in total by this many of the
#: leader's standard deviations over the folds.
_BEATEN = 0.5
#: A smaller gain, in those deviations or in ROC AUC, is no reason to go further.
_LEAST_GAIN, _LEAST_RANKING_GAIN = 0.02, 1e-3


@dataclass
class PatternSearch:
    grid: Grid
    results: Results
    #: Fits and scores cells, and adds the trials to `results`.
    run: Callable[[list[Request]], None]
    #: Every cell that has been tried.
    points: dict[Cell, Point] = field(default_factory=dict)

    def best(self) -> Cell:
        """Race the first points, and then the leader's neighbours for as long as one gains."""
        if not self.grid.adaptive:
            self.points = dict.fromkeys(self.grid.cells_at(()), ())
            self._fit([()], self.results.n_folds)
            return self._leader()
        self._race(product(*(axis.start for axis in self.grid.adaptive.values())))
        for step in _STEPS:
            while self._gains_from(self._neighbours(step)) and step == _STEPS[0]:
                pass
        return self._leader()

    def _leader(self) -> Cell:
        leader = self.results.leader(self.grid.kernel)
        assert leader is not None
        return leader

    def _neighbours(self, step: int) -> list[Point]:
        """C and gamma move together too, since good cells lie along a diagonal of theirs."""
        centre, axes, found = self.points[self._leader()], self.grid.adaptive, []
        for moves in product((-step, 0, step), repeat=len(axes)):
            moved = {name for name, move in zip(axes, moves, strict=True) if move}
            point = tuple(at + move for at, move in zip(centre, moves, strict=True))
            ranges = zip(point, axes.values(), strict=True)
            is_inside = all(axis.bounds[0] <= at <= axis.bounds[1] for at, axis in ranges)
            if is_inside and (len(moved) == 1 or moved == {"C", "gamma"}):
                found.append(point)
        return found

    def _gains_from(self, points: list[Point]) -> bool:
        results, before = self.results, self._leader()
        self._race(points)
        old, new = results.merit(before), results.merit(after := self._leader())
        if old == new:
            return after != before and (
                results.ranking(after) - results.ranking(before) > _LEAST_RANKING_GAIN
            )
        return old[:2] != new[:2] or new[2] - old[2] > _LEAST_GAIN * self._spread(after)

    def _race(self, points: Iterable[Point]) -> None:
        """Fit the new points a fold or two at a time, and drop those that fall behind."""
        racing, n_folds = sorted(set(points) - set(self.points.values())), self.results.n_folds
        self.points |= {cell: point for point in racing for cell in self.grid.cells_at(point)}
        for count in _STAGES:
            self._fit(racing, min(count, n_folds))
            if self.results.leader(self.grid.kernel) is None:
                self._fit([self.points[self.results.best_of(list(self.points))]], n_folds)
            leader = self._leader()
            for point in list(racing):
                cells = self.grid.cells_at(point)
                if all(self._is_beaten(cell, leader) for cell in cells):
                    racing.remove(point)
                    self.results.forget_values(cells)
        self._fit(racing, n_folds)

    def _fit(self, points: Iterable[Point], count: int) -> None:
        """Bring each cell of these points up to this many folds."""
        cells = dict.fromkeys(cell for point in points for cell in self.grid.cells_at(point))
        lacking = ((cell, range(len(self.results.trials[cell]), count)) for cell in cells)
        if requests := [(cell, folds) for cell, folds in lacking if folds]:
            self.run(requests)

    def _is_beaten(self, cell: Cell, leader: Cell) -> bool:
        results = self.results
        if (standing := results.merit(cell)[:2]) != (needed := results.merit(leader)[:2]):
            return standing < needed
        if results.is_complete(cell):
            return False
        scores = results.scores(cell)
        with np.errstate(invalid="ignore"):
            lags = results.scores(leader)[: len(scores)] - scores
        loses_each = len(lags) > 1 and (lags > 0).all()
        return bool(loses_each or lags.sum() > _BEATEN * self._spread(leader))

    def _spread(self, cell: Cell) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self.results.scores(cell).std())
