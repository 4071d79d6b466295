"""Working set selection: what to ask for in the next round, from how the last one went."""

import math

import numpy as np

from widemargin.runtime.arrays import Array
from widemargin.solvers.dual.gradient import Request, WorkingSet, out_of_reach
from widemargin.solvers.dual.pair_steps import Subproblem
from widemargin.solvers.dual.problem import SMALL, Problem
from widemargin.solvers.dual.stopping import Limits

#: A tile costs size², and should stay small beside the update of every row. So working sets are
#: of the wider size only from this many rows on.
_NARROW, _WIDE, _MANY_ROWS = 512, 1024, 12_000
#: The Newton finish holds about four float64 arrays of the tile's shape.
_BYTES_PER_ENTRY = 4 * 8
#: The share of a working set that the last round's free variables may keep.
_KEPT_SHARE = 0.6
#: If a smaller share of the newcomers move, they are too alike. If a larger, sampling only costs.
_FEW_MOVED, _MOST_MOVED = 0.6, 0.8
#: A round ends when its working set's violation has fallen to this share of the whole problem's.
_ROUND_REDUCTION = 0.2
#: A warm start with up to this many variables is about one deep round from its solution.
_NEARLY_SOLVED = 4 * SMALL
#: Bold shrinking sets aside a variable whose g is this share of the violation from the level.
_BOLD_DISTANCE = 0.15
#: Some of those come to violate. They are called back when the violation has fallen to this share.
_UNSHRINK_AT = 0.1


class Selector:
    """Shrinking is *bold* where an estimate can call rows back cheaply, and cautious otherwise."""

    def __init__(self, problem: Problem, limits: Limits, least_size: int, *, warm: bool) -> None:
        self.size = max(_NARROW if problem.n_rows < _MANY_ROWS else _WIDE, least_size)
        self.takes_every_variable = problem.is_small
        self._largest_size = max(
            _WIDE, self.size, int(math.sqrt(limits.cache_bytes / _BYTES_PER_ENTRY))
        )
        self._nearly_solved = problem.is_small or (warm and len(problem.p) <= _NEARLY_SOLVED)
        self._shrinks, self._shrink_below = limits.shrinking, np.empty(2 * len(problem.totals))
        self._kept = np.arange(len(problem.p) if problem.is_small else 0)
        self._stride, self._turn, self._rounds_full = 1, 0, 0

    def request(self) -> Request:
        self._turn += 1
        newcomers = self.size - len(self._kept)
        return Request(self._kept, newcomers, self._shrink_below, self._stride, self._turn)

    def unshrink(self, *, boldly: bool) -> None:
        self._shrink_below = np.full_like(self._shrink_below, -np.inf)
        self._is_bold = boldly
        #: The most active rows and the worst violation since then.
        self._most_active, self._peak = 0, 0.0

    def has_shrunk_too_long(self, working_set: WorkingSet) -> bool:
        self._most_active = max(self._most_active, working_set.active)
        self._peak = max(self._peak, working_set.violation)
        return working_set.violation < self._time_to_unshrink(working_set)

    def _time_to_unshrink(self, working_set: WorkingSet) -> float:
        has_shrunk = self._is_bold and working_set.active < self._most_active
        return _UNSHRINK_AT * self._peak if has_shrunk else 0.0

    def depth(self, working_set: WorkingSet, target: float) -> float:
        """The violation at which to end a round. More is wasted while many other rows will move."""
        if self._nearly_solved:
            return target
        if working_set.active <= self.size:
            return max(target, self._time_to_unshrink(working_set) / 2)
        return max(target, _ROUND_REDUCTION * working_set.violation)

    def shrink(self, working_set: WorkingSet, solved: Subproblem) -> None:
        """Choose whom the next selection sets aside. See `scan.shrink`."""
        if self._shrinks and self._is_bold:
            # The level, which the free variables share, moves far less than the extremes do.
            distance, free = _BOLD_DISTANCE * working_set.violation, solved.free
            for number, sides in enumerate(self._shrink_below.reshape(-1, 2)):
                if len(g := solved.gradient[free & (solved.group == number)]):
                    level = g.mean()
                    sides[:] = level - distance, -level - distance
        elif self._shrinks:
            self._shrink_below = out_of_reach(working_set.extremes)

    def adapt(self, working_set: WorkingSet, moved: Array, free: Array) -> None:
        # The very worst violators crowd into one region, where moving a few satisfies the rest. If
        # few newcomers moved, let only a sample of the rows compete, which spreads them out.
        newcomers = moved[len(self._kept) :]
        share = np.count_nonzero(newcomers) / max(1, len(newcomers))
        if share > _MOST_MOVED or self._rounds_full:
            self._stride //= 2
        elif share < _FEW_MOVED:
            self._stride *= 2
        self._stride = max(1, min(self._stride, working_set.active // (2 * self.size)))

        # The newest free variables stay, or successive rounds would undo each other's work.
        places = int(self.size * _KEPT_SHARE)
        self._kept = working_set.variables[free][-places:]
        # Rounds zigzag when the free variables do not fit in one. Make room, if memory allows.
        self._rounds_full = self._rounds_full + 1 if len(self._kept) == places else 0
        if self._rounds_full > 1 and self.size < self._largest_size:
            self.size, self._rounds_full = min(self.size * 3 // 2, self._largest_size), 0
