"""What to ask for as the next working set, from how the last one went."""

import math

import numpy as np

from widemargin.runtime.arrays import Array, Floats
from widemargin.solvers.dual.owner import Offer, Request
from widemargin.solvers.dual.problem import Problem

#: The share of a working set that the last round's free variables may keep.
_KEPT_SHARE = 0.6


class Chooser:
    def __init__(self, problem: Problem, least_size: int, cache_bytes: float, whole: bool) -> None:
        # A tile costs size², and should stay small beside the update of every row.
        self.size = max(512 if problem.n_rows < 12_000 else 1024, least_size)
        # The Newton finish holds about four float64 arrays of this side.
        self._largest_size = max(1024, self.size, int(math.sqrt(cache_bytes / 32)))
        self._kept = np.arange(len(problem.p) if whole else 0)
        self._stride, self._turn, self._rounds_full = 1, 0, 0

    def request(self, freeze_beyond: Floats) -> Request:
        self._turn += 1
        count = self.size - len(self._kept)
        return Request(self._kept, count, freeze_beyond, self._stride, self._turn)

    def learn(self, offer: Offer, moved: Array, free: Array) -> None:
        # The very worst violators crowd into one region, where moving a few satisfies the rest. If
        # few newcomers moved, let only a sample of the rows compete, which spreads them out.
        newcomers = moved[len(self._kept) :]
        share = np.count_nonzero(newcomers) / max(1, len(newcomers))
        if share > 0.8 or self._rounds_full:
            self._stride //= 2
        elif share < 0.6:
            self._stride *= 2
        self._stride = max(1, min(self._stride, offer.active // (2 * self.size)))

        # The newest free variables stay, or successive rounds would undo each other's work.
        places = int(self.size * _KEPT_SHARE)
        self._kept = offer.variables[free][-places:]
        # Rounds zigzag when the free variables do not fit in one. Make room, if memory allows.
        self._rounds_full = self._rounds_full + 1 if len(self._kept) == places else 0
        if self._rounds_full > 1 and self.size < self._largest_size:
            self.size, self._rounds_full = min(self.size * 3 // 2, self._largest_size), 0
