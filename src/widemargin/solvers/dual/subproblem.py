"""How a working set is solved: by pair steps, and by Newton's method once those crawl."""

from enum import Enum, auto

import numpy as np

from widemargin.runtime.loops import helper
from widemargin.solvers.dual.newton import pivot
from widemargin.solvers.dual.pair_steps import OUT_OF_STEPS, UNBOUNDED, Subproblem, take_pair_steps
from widemargin.solvers.dual.precision import norm, rounding
from widemargin.solvers.dual.problem import INSEPARABLE, Problem
from widemargin.solvers.dual.stopping import Limits

#: Steps for each variable. A well-conditioned working set needs fewer than the first number. By
#: the second, Newton's method is the cheaper, however many variables are free.
USUAL_STEPS, _MOST_STEPS = 10, 200
#: A polished problem is solved to this share of its gradient's size.
POLISHED = 1e-11


@helper
def newtons_cost(free: int, size: int) -> int:
    """In pair steps. A pivot costs as much as a step for each free variable, and each needs one."""
    return min(free * free, _MOST_STEPS * size)


class Method(Enum):
    PAIR_STEPS = auto()
    NEWTON = auto()
    #: Pair steps crawled on a float32 tile, which is too coarse for Newton's method.
    NEEDS_FLOAT64 = auto()

    @property
    def label(self) -> str:
        return "Newton" if self is Method.NEWTON else "pair steps"


class SubproblemSolver:
    def __init__(self, problem: Problem, limits: Limits, magnitude: float) -> None:
        self._limits, self._magnitude, self._n_groups = limits, magnitude, len(problem.totals)
        self._polishes = problem.is_small and limits.polish
        #: Huge bounds include a hard margin's, whose divergence float32 cannot tell from rounding.
        self.needs_float64 = self._polishes or problem.overflows_float32
        #: Pair steps and Newton pivots so far.
        self.steps = 0

    def solve(self, part: Subproblem, depth: float, target: float) -> Method:
        """Take pair steps down to the violation `depth`, or else Newton's down to `target`."""
        crawls = self._take_pair_steps(part, depth)
        if not (crawls or self._polishes) or (crawls and self._limits.reached(self.steps)):
            return Method.PAIR_STEPS
        if part.tile.dtype == np.float32:
            return Method.NEEDS_FLOAT64
        if self._polishes:
            target = min(target, POLISHED * max(1.0, float(np.abs(part.gradient).max())))
        self._pivot(part, max(target, rounding(np.float64, self._magnitude, norm(part.a))))
        return Method.NEWTON

    def _take_pair_steps(self, part: Subproblem, depth: float) -> bool:
        """Returns whether they stopped short, having cost as much as Newton's method would."""
        size, spent = len(part.a), 0
        while True:
            allowed = self._allowed(USUAL_STEPS * size)
            outcome, steps = take_pair_steps(part, self._n_groups, depth, allowed)
            spent += self._count(outcome, steps)
            if outcome != OUT_OF_STEPS:
                return False
            if self._limits.reached(self.steps) or spent >= newtons_cost(part.free.sum(), size):
                return True

    def _pivot(self, part: Subproblem, target: float) -> None:
        allowed = self._allowed(USUAL_STEPS * (len(part.a) + USUAL_STEPS))
        for outcome, steps in pivot(part, self._n_groups, target, allowed):
            self._count(outcome, steps)
            if self._limits.reached(self.steps):
                break

    def _count(self, outcome: int, steps: int) -> int:
        if outcome == UNBOUNDED:
            raise ValueError(INSEPARABLE)
        self.steps += steps
        return steps

    def _allowed(self, steps: int) -> int:
        return int(min(steps, self._limits.max_steps - self.steps))
