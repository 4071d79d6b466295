"""Ka as float32 rounds keep it: how rows that were set aside catch up, and how wrong it can be."""

from typing import Any

import numpy as np

from widemargin.kernels.gram import Gram, in_time
from widemargin.runtime.arrays import Floats, Indices

#: A coefficient that has changed by a smaller share of the largest has come back to its old value.
_RESIDUE = 1e-13


class Estimate:
    """Starts from a check, at which `sums` was K @ `coefficients` to within `errors`.

    Shrinking sets rows aside in *stages*. A row catches up by the net change since its stage,
    which involves far fewer columns than all the rounds that it has missed.
    """

    def __init__(self, gram: Gram, coefficients: Floats, sums: Floats, errors: Floats) -> None:
        self.sums, self._gram, self._checked_errors = sums, gram, errors
        self._coefficients, self._active = coefficients.copy(), np.arange(len(sums))
        #: For each stage: its rows, and the support vectors and coefficients that their sums hold.
        self._stages: list[tuple[Indices, Indices, Floats]] = []
        #: Over all that has been added to the sums: Σ|change|·K for each row, and Σ|change|.
        self._sizes, self._path_length = np.zeros(len(sums)), 0.0
        #: The most that changes too small to be worth adding can amount to.
        self._skipped = 0.0

    def effect(self, rows: Indices, change: Floats, dtype: Any) -> Floats:
        """What this change of coefficients adds to the active rows' sums. The caller adds it."""
        self._coefficients[rows] += change
        self._path_length += float(np.abs(change).sum())
        return self._product(self._active, rows, change, dtype)

    def shrink_to(self, active: Indices) -> None:
        is_active = np.zeros(len(self.sums), bool)
        is_active[active] = True
        leaving = self._active[~is_active[self._active]]
        support = np.flatnonzero(self._coefficients != 0)
        self._stages.append((leaving, support, self._coefficients[support]))
        self._active = active

    def catch_up(self, pool: Indices, coefficients: Floats, deadline: float) -> None:
        """Bring the sums of the rows in `pool` to these coefficients, and make them the active."""
        self.shrink_to(pool[:0])
        residue = _RESIDUE * np.abs(coefficients).max()
        self._path_length += float(np.abs(coefficients - self._coefficients).sum())
        self._skipped += residue * len(coefficients)
        is_pooled, stages, self._stages = np.zeros(len(self.sums), bool), self._stages, []
        is_pooled[pool] = True
        for stage, support, old in stages:
            chosen, change = stage[is_pooled[stage]], coefficients.copy()
            change[support] -= old
            rows = np.flatnonzero(np.abs(change) > residue) if len(chosen) else chosen
            for part in in_time(len(rows), len(chosen) * self._gram.points.cost, deadline):
                self.sums[chosen] += self._product(chosen, rows[part], change[rows[part]])
            if len(chosen) < len(stage):
                self._stages.append((stage[~is_pooled[stage]], support, old))
        self._coefficients, self._active = coefficients.copy(), pool

    def errors(self) -> Floats:
        """A bound on the error of each sum, once all have caught up."""
        rounding = self._gram.points.float32_errors(self._gram.rows, self._sizes, self._path_length)
        return self._checked_errors + self._skipped + rounding

    def _product(
        self, chosen: Indices, rows: Indices, change: Floats, dtype: Any = np.float32
    ) -> Floats:
        """Rises and falls are summed apart, so that their difference is Σ|change|·K."""
        rise, fall = (
            self._gram.sums(chosen, rows[part], change[part], dtype)
            for part in (change > 0, change < 0)
        )
        self._sizes[chosen] += rise - fall
        return rise + fall
