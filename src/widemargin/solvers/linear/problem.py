"""A linear problem, and the measure of how well weights and multipliers solve it.

    primal   penalty(w) + loss(Xw)
    dual     (the loss's dual terms) − ½‖Xᵀa‖²      for the penalty ½‖w‖²
             (the loss's dual terms), ‖Xᵀa‖∞ ≤ 1    for the penalty ‖w‖₁

Their difference is a sum of terms, none negative, one for each KKT condition: the penalty's term
is 0 when Xᵀa is a subgradient of the penalty at w, and a row's term is 0 when −aᵢ is a subgradient
of its loss. Summing these terms gives the gap without cancellation.
"""

import math
from dataclasses import dataclass

import numpy as np

from widemargin.runtime.arrays import Floats, Matrix
from widemargin.solvers.certificate import Certificate, Status
from widemargin.solvers.linear.losses import Loss


@dataclass(frozen=True)
class Point:
    """Weights w and multipliers a, with the objectives and the gap computed from the data."""

    w: Floats
    a: Floats
    slack: Floats
    #: Xᵀa, the weights that the multipliers stand for.
    dual_w: Floats
    penalty: float
    primal: float
    gap: float
    violation: float

    @property
    def dual(self) -> float:
        return self.primal - self.gap

    def certificate(self, tol: float, otherwise: Status) -> Certificate:
        status = "optimal" if self.violation <= tol else otherwise
        return Certificate(status, self.primal, self.dual, self.gap, self.violation)


@dataclass(frozen=True)
class Problem:
    X: Matrix
    loss: Loss
    l1: bool = False

    @property
    def smooth(self) -> bool:
        return self.loss.squared and not self.l1

    def origin(self) -> Point:
        n_rows, width = self.X.shape
        shape = self.loss.shape
        return self.measure(np.zeros((*shape, width)), np.zeros((n_rows, *shape)))

    def scores(self, w: Floats) -> Floats:
        scores: Floats = self.X @ w.T
        return scores

    def implied(self, slack: Floats) -> Floats:
        """Return the multipliers that a squared loss has at this slack: minus its derivatives."""
        zeros = np.zeros(self.X.shape[0])
        return self.loss.prox(zeros, slack, zeros)

    def measure(self, w: Floats, a: Floats) -> Point:
        """Return the objectives and the gap of any weights and any feasible multipliers.

        The violation is the gap as a share of the primal. A smooth objective's gap is quadratic in
        the KKT violations where the others' is linear, so there it is the root of that share.
        """
        slack = self.loss.slack(self.scores(w))
        dual_w = np.ascontiguousarray((self.X.T @ a).T)
        if self.l1:
            feasible = 1 / max(1.0, np.abs(dual_w).max())
            penalty = float(np.abs(w).sum())
            penalty_gap = (np.abs(w) - feasible * dual_w * w).sum()
            loss, loss_gap = self.loss.terms(slack, feasible * a)
        else:
            penalty = float(np.square(w).sum()) / 2
            penalty_gap = np.square(w - dual_w).sum() / 2
            loss, loss_gap = self.loss.terms(slack, a)
        primal, gap = penalty + loss, float(penalty_gap + loss_gap)
        if not math.isfinite(primal + gap):
            return Point(w, a, slack, dual_w, penalty, primal, math.inf, math.inf)
        share = max(gap, 0.0) / primal if primal > 0 else 0.0
        violation = math.sqrt(share) if self.smooth else share
        return Point(w, a, slack, dual_w, penalty, primal, gap, violation)
