"""The two kinds of loss, each with its multipliers a.

A loss sees the model only through its *slack*: what the scores f = Xw lack, so that moving the
scores by z turns `slack` into `slack − z`.
"""

import math
from typing import NamedTuple

import numpy as np

from widemargin.kernels.rows import Rows
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.loops import helper, summed, unsigned
from widemargin.runtime.room import indices, take
from widemargin.solvers.linear.matrices import (
    empty_rows,
    is_dense,
    row_add,
    row_dot,
    scaled_rows,
)


class IntervalLoss(NamedTuple):
    """Σ cᵢ·(the distance from fᵢ to the interval [lowᵢ, highᵢ]), or that distance squared.

    The interval is [1, ∞) or (−∞, −1] for a classifier, and yᵢ ± ε for a regressor. The dual term
    is min(aᵢ·lowᵢ, aᵢ·highᵢ), with |aᵢ| ≤ cᵢ for the distance, or less aᵢ²/4cᵢ for its square.
    """

    low: Floats
    high: Floats
    costs: Floats
    squared: bool
    n_scores: int = 1

    @helper
    def slack_size(self) -> int:
        return 2 * len(self.costs)

    @helper
    def slack_at(self, scores: Floats, slack: Floats) -> None:
        """Set `slack` to low − scores, followed by high − scores."""
        n = len(scores)
        for i in range(n):
            slack[i], slack[unsigned(n + i)] = self.low[i] - scores[i], self.high[i] - scores[i]

    @helper
    def terms(self, slack: Floats, a: Floats) -> tuple[float, float]:
        """Return the loss, and its part of the gap, which is 0 only if −a is a subgradient."""
        n, loss, gap = len(a), 0.0, 0.0
        for i in range(n):
            row = _interval_terms(
                a[i], slack[i], slack[unsigned(n + i)], self.costs[i], self.squared
            )
            loss, gap = summed(loss, row[0]), summed(gap, row[1])
        return loss, gap

    @helper
    def largest_gap(self, slack: Floats, a: Floats, errors: Floats) -> float:
        """Return the most that its part of the gap can be, if each row's scores have that error."""
        n, gap = len(a), 0.0
        for i in range(n):
            low, high, error, cost = slack[i], slack[n + i], errors[i], self.costs[i]
            gap += max(  # A row's term is convex in its score.
                _interval_terms(a[i], low - error, high - error, cost, self.squared)[1],
                _interval_terms(a[i], low + error, high + error, cost, self.squared)[1],
            )
        return gap

    @helper
    def prox(self, centre: Floats, slack: Floats, rho: Floats, a: Floats) -> None:
        """Set `a` to the multipliers that maximise the dual terms less ½·rho·‖a − centre‖²."""
        n = len(centre)
        for i in range(n):
            low, high = slack[i], slack[unsigned(n + i)]
            a[i] = _interval_prox(centre[i], low, high, rho[i], self.costs[i], self.squared)

    @helper
    def sweep(
        self,
        X: Rows,
        order: Indices,
        rho: Floats,
        wanted: Floats,
        a: Floats,
        w: Floats,
        room: Floats,
    ) -> tuple[int, float]:
        """Give each row of `order` in turn its best multipliers, keeping w = Σ aᵢxᵢ.

        Returns how many moved, having put them first in `order`, and Σ rho·(the move)². Of a row's
        multipliers, those that are 0 in both `a` and `wanted` may be left at 0.
        """
        moved, gain = 0, 0.0
        for i in order:
            score = row_dot(X, i, w, 0)
            low, high = self.low[i] - score, self.high[i] - score
            new = _interval_prox(a[i], low, high, rho[i], self.costs[i], self.squared)
            if new != a[i]:
                row_add(X, i, new - a[i], w, 0)
                gain += rho[i] * (new - a[i]) ** 2
                a[i], order[moved] = new, i
                moved += 1
        return moved, gain

    @helper
    def hessian(
        self, X: Rows, width: int, a: Floats, rho: Floats, room: Floats
    ) -> tuple[Rows, Floats]:
        """Return B such that BᵀB is the Hessian in w of the loss, as rho smooths it."""
        factors, room = take(room, len(a))
        for i in range(len(a)):
            is_free = (a[i] != 0) & (self.squared | (abs(a[i]) < self.costs[i]))
            factors[i] = is_free / math.sqrt(rho[i] + self.squared * 0.5 / self.costs[i])
        return scaled_rows(X, factors, room)


@helper(inline=True)
def _interval_terms(
    a: float, to_low: float, to_high: float, cost: float, squared: bool
) -> tuple[float, float]:
    excess = max(to_low, 0.0) + min(to_high, 0.0)
    to_end = to_low if a > 0 else to_high if a < 0 else 0.0
    if squared:
        miss = excess - 0.5 * a / cost
        return cost * excess * excess, cost * miss * miss + a * (excess - to_end)
    return cost * abs(excess), cost * abs(excess) - a * to_end


@helper(inline=True)
def _interval_prox(
    centre: float, to_low: float, to_high: float, rho: float, cost: float, squared: bool
) -> float:
    a = max(rho * centre + to_low, 0.0) + min(rho * centre + to_high, 0.0)
    return a / (rho + 0.5 / cost) if squared else min(max(a / rho, -cost), cost)


class CrammerSingerLoss(NamedTuple):
    """Σ cᵢ·(maxₘ(fᵢₘ + [m ≠ yᵢ]) − fᵢ at yᵢ), for a score fᵢₘ for each class m.

    A row's multipliers sum to 0, and are capped at cᵢ for its class and at 0 for the others.
    The dual term is the multiplier of its class. The methods are those of `IntervalLoss`.
    """

    labels: Indices
    costs: Floats
    n_scores: int
    squared: bool = False

    @helper
    def slack_size(self) -> int:
        return self.n_scores * len(self.costs)

    @helper
    def slack_at(self, scores: Floats, slack: Floats) -> None:
        k = self.n_scores
        for i in range(len(self.labels)):
            highest, label = -np.inf, self.labels[i]
            for m in range(k):
                highest = max(highest, scores[unsigned(i * k + m)] + (m != label))
            for m in range(k):
                slack[unsigned(i * k + m)] = highest - (scores[unsigned(i * k + m)] + (m != label))

    @helper
    def terms(self, slack: Floats, a: Floats) -> tuple[float, float]:
        k, loss, gap = self.n_scores, 0.0, 0.0
        for i in range(len(self.labels)):
            cost, label = self.costs[i], self.labels[i]
            loss += cost * slack[i * k + label]
            for m in range(k):
                j = unsigned(i * k + m)
                gap = summed(gap, (cost * (m == label) - a[j]) * slack[j])
        return loss, gap

    @helper
    def largest_gap(self, slack: Floats, a: Floats, errors: Floats) -> float:
        k, gap = self.n_scores, 0.0
        for i in range(len(self.labels)):
            contenders = 0
            for m in range(k):
                contenders += slack[i * k + m] <= 2 * errors[i]
            for m in range(k):
                if slack[i * k + m] > 0 or contenders > 1:  # A clear winner's slack is exactly 0.
                    cap = self.costs[i] * (m == self.labels[i])
                    gap += (cap - a[i * k + m]) * (slack[i * k + m] + 2 * errors[i])
        return gap

    @helper
    def prox(self, centre: Floats, slack: Floats, rho: Floats, a: Floats) -> None:
        k = self.n_scores
        for i in range(len(self.labels)):
            step = 1 / rho[i]
            for j in range(unsigned(i * k), unsigned(i * k + k)):
                a[j] = centre[j] + step * slack[j]
            _project(a, i * k, i * k + k, i * k + self.labels[i], self.costs[i])

    @helper
    def sweep(
        self,
        X: Rows,
        order: Indices,
        rho: Floats,
        wanted: Floats,
        a: Floats,
        w: Floats,
        room: Floats,
    ) -> tuple[int, float]:
        k, width, moved, gain = self.n_scores, len(w) // self.n_scores, 0, 0.0
        classes, room = indices(room, k + 1)
        new, _ = take(room, k)
        for i in order:
            classes[0], count, step, squares = self.labels[i], 1, 1 / rho[i], 0.0
            for m in range(k):
                classes[count] = m
                count += (a[unsigned(i * k + m)] < 0) | (wanted[unsigned(i * k + m)] < 0)
            for c in range(count):
                score = row_dot(X, i, w, classes[c] * width)
                new[c] = a[unsigned(i * k + classes[c])] - step * (score + (c > 0))
            _project(new, 0, count, 0, self.costs[i])
            for c in range(count):
                change = new[c] - a[unsigned(i * k + classes[c])]
                if change != 0:
                    row_add(X, i, change, w, classes[c] * width)
                    a[unsigned(i * k + classes[c])] = new[c]
                    squares += change * change
            order[moved] = i
            moved, gain = moved + (squares > 0), gain + rho[i] * squares
        return moved, gain

    @helper
    def hessian(
        self, X: Rows, width: int, a: Floats, rho: Floats, room: Floats
    ) -> tuple[Rows, Floats]:
        """A row's uncapped multipliers keep their sum, so B holds (contrast of classes) ⊗ xᵢ.

        The contrasts are Haar's, an orthonormal basis of the vectors that sum to 0. Each sets one
        run of classes against the next, and the runs double in length, which keeps them sparse.
        """
        (classes, room), n_rows, entries = indices(room, self.n_scores + 1), 0, 0
        for i in range(len(self.labels)):
            count = _uncapped(self, i, a, classes)
            n_rows, span = n_rows + max(count - 1, 0), 1
            while span < count:
                entries, span = entries + count * (X.starts[i + 1] - X.starts[i]), 2 * span
        (B, room), row, end = empty_rows(room, n_rows, entries, False), 0, 0
        for i in range(len(self.labels)):
            count, span = _uncapped(self, i, a, classes), 1
            while span < count:
                for first in range(0, count - span, 2 * span):
                    rest = min(span, count - first - span)
                    scale = 1 / math.sqrt(rho[i] * span * rest * (span + rest))
                    for c in range(span + rest):
                        factor = scale * (rest if c < span else -span)
                        end = _append(B, end, X, i, factor, classes[first + c] * width)
                    row += 1
                    B.starts[row] = end
                span *= 2
        return Rows(B.starts, B.features[:end], B.values[:end]), room


@helper(inline=True)
def _uncapped(loss: CrammerSingerLoss, i: int, a: Floats, classes: Indices) -> int:
    """Put the classes whose multipliers in row i are below their caps first, and count them."""
    count, cost, label = 0, loss.costs[i], loss.labels[i]
    for m in range(loss.n_scores):
        classes[count] = m
        count += a[unsigned(i * loss.n_scores + m)] < cost * (m == label)
    return count


@helper(inline=True)
def _append(B: Rows, end: int, X: Rows, i: int, factor: float, offset: int) -> int:
    """Write factor · row i of X, `offset` columns along, after `end` entries of B; count them."""
    start, length = X.starts[i], X.starts[i + 1] - X.starts[i]
    for j in range(length):
        B.values[unsigned(end + j)] = factor * X.values[unsigned(start + j)]
        B.features[unsigned(end + j)] = offset + (j if is_dense(X) else X.features[start + j])
    return int(end + length)


@helper(inline=True)
def _project(a: Floats, start: int, stop: int, own: int, cost: float) -> None:
    """Project a[start:stop] onto {Σa = 0, a[own] ≤ cost, a ≤ 0 elsewhere}.

    The answer is min(a − level, cap). Michelot's iteration lowers the level until it is right.
    """
    places, least = range(unsigned(start), unsigned(stop)), np.inf
    for m in places:
        least = min(least, a[m])
    if a[own] == least:  # The row is on the right side of its margin, as most are.
        for m in places:
            a[m] = 0.0
        return
    # A shift changes nothing, but saves the digits of a small cost.
    mine, a[own] = a[own] - least, np.inf
    level, was_free = min(mine, cost), 0
    for _ in range(stop - start):
        free = 1 if mine - cost <= level else 0
        total = mine if free else cost
        for m in places:
            is_free = a[m] - least <= level
            total += a[m] - least if is_free else 0.0
            free += is_free
        level = total / free
        if free == 1 or free == was_free:
            break
        was_free = free
    for m in places:
        a[m] = min(a[m] - least - level, 0.0)
    a[own] = min(mine - level, cost)


Loss = IntervalLoss | CrammerSingerLoss
