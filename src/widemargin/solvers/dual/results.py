"""What the solver returns."""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices, ThreeD, TwoD
from widemargin.runtime.loops import helper
from widemargin.solvers.certificate import STATUSES, Certificate
from widemargin.solvers.dual.optimality import Verdict, certificate_of


class Solution(NamedTuple):
    a: Floats
    scale: float
    intercept: float
    certificate: Certificate
    steps: int


class Results(NamedTuple):
    """For each variant and task: a, Ka, the fields of a `Verdict`, and how the fit ended."""

    a: ThreeD[Floats]
    sums: ThreeD[Floats]
    scale: TwoD[Floats]
    intercept: TwoD[Floats]
    dual: TwoD[Floats]
    gap: TwoD[Floats]
    violation: TwoD[Floats]
    steps: TwoD[Indices]
    #: A place in `STATUSES`.
    status: TwoD[Indices]

    @classmethod
    def unchecked(cls, shape: tuple[int, ...], n_rows: int) -> "Results":
        """Those of problems that there has been no time for. `shape` is that of `a`."""
        verdicts, endings = np.empty((5, *shape[:2])), np.zeros((2, *shape[:2]), np.intp)
        verdicts.T[:] = 1.0, 0.0, -np.inf, np.inf, np.inf
        endings[1] = STATUSES.index("time_limit")
        return cls(np.zeros(shape), np.zeros((*shape[:2], n_rows)), *verdicts, *endings)

    @helper
    def store(self, variant: int, task: int, verdict: Verdict, steps: int, status: int) -> None:
        at = variant, task
        self.scale[at], self.intercept[at] = verdict.scale, verdict.intercept
        self.dual[at], self.gap[at], self.violation[at] = (
            verdict.dual,
            verdict.gap,
            verdict.violation,
        )
        self.steps[at], self.status[at] = steps, status

    def verdict(self, task: int) -> Verdict:
        """Of the first variant."""
        return Verdict._make(float(getattr(self, name)[0, task]) for name in Verdict._fields)

    def solution(self, task: int, size: int) -> Solution:
        verdict = self.verdict(task)
        certificate = certificate_of(verdict, STATUSES[self.status[0, task]])
        a, steps = self.a[0, task, :size], int(self.steps[0, task])
        return Solution(a, verdict.scale, verdict.intercept, certificate, steps)
