"""The seam between the solver and the rows.

All the work that grows with the number of rows is selecting violators, updating the gradient and
checking it. An `Owner` does that wherever the rows live.
"""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import numpy as np

from widemargin.kernels.gram import Gram
from widemargin.kernels.points import TileBuffer
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.solvers.dual.estimate import Estimate
from widemargin.solvers.dual.gradient import Gradient, Request, WorkingSet
from widemargin.solvers.dual.precision import norm, rounding
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.summary import Summary


class Owner(ABC):
    """Keeps the gradient of a problem up to date as the solver moves the multipliers.

    Between two checks only the active rows are updated, and perhaps in float32. Each check goes
    back to the float64 sums Ka of the last, and adds the float64 effect of all that has changed
    since. It may spare a row whose float32 sum, even if wrong by its whole error bound, lies
    outside the margin. So neither shrinking nor float32 can leave a trace in a certificate.
    """

    #: See `Points`.
    magnitude: float
    allows_float32: bool
    #: The working set that suits the cost of one round with this owner.
    least_working_set = 0
    #: Whether it has `estimate` and `unshrink`.
    can_estimate = False

    def __init__(self, n_rows: int) -> None:
        #: Each row's coefficient at the last check.
        self.checked = np.zeros(n_rows)
        #: Σ‖change‖ over the checks that built the sums, each of which left its rounding.
        self._path_length = 0.0

    @property
    def is_checked(self) -> bool:
        """False if the last check ran out of time."""
        return self._path_length < math.inf

    def estimate(self, problem: Problem, a: Floats, deadline: float) -> Summary | None:
        """Activate all rows with a float32 gradient at `a`. Its summary proves nothing.

        Returns None if the time runs out, or ran out in the last check.
        """
        raise NotImplementedError

    def unshrink(self, problem: Problem, a: Floats, deadline: float) -> None:
        """Activate, in float32, the rows that were within reach of violating when last active."""
        raise NotImplementedError

    def check(
        self, problem: Problem, a: Floats, allowance: float, deadline: float = math.inf
    ) -> Summary | None:
        """Reconstruct every row's gradient at `a`, to within `allowance` if float64 can.

        Returns None if that is long work, and `time.monotonic` passes the deadline first.
        """
        coefficients = problem.coefficients(a)
        change = coefficients - self.checked
        change[np.abs(change) < 4e-16 * np.abs(coefficients)] = 0  # A rescaled bound's last bit.
        self._path_length += norm(change)
        afresh = bool(np.count_nonzero(change) >= np.count_nonzero(coefficients))
        afresh |= rounding(np.float64, self.magnitude, self._path_length) > allowance
        if afresh:
            change, self._path_length = coefficients, norm(coefficients)
        self.checked = coefficients
        rows = np.flatnonzero(change)
        try:
            return self._reconstruct(problem, a, rows, change[rows], afresh, deadline)
        except TimeoutError:
            self._path_length = math.inf  # The next check starts afresh.
            return None

    @abstractmethod
    def _reconstruct(
        self,
        problem: Problem,
        a: Floats,
        rows: Indices,
        change: Floats,
        afresh: bool,
        deadline: float,
    ) -> Summary:
        """Add K[:, rows] @ change to the checked sums (to zero if `afresh`); activate all rows."""

    @abstractmethod
    def select(self, request: Request) -> WorkingSet: ...

    @abstractmethod
    def tile(self, variables: Indices, dtype: Any, buffer: TileBuffer) -> Array:
        """K among the variables of the last working set."""

    @abstractmethod
    def update(
        self, variables: Indices, a: Floats, rows: Indices, change: Floats, dtype: Any
    ) -> None:
        """Give these variables the values `a`, which changes the coefficients of these rows."""

    @abstractmethod
    def slackness(self, levels: tuple[float, float]) -> tuple[float, float]:
        """See `scan.slackness`."""

    @abstractmethod
    def sums_at(self, rows: Indices) -> Floats:
        """Ka at the last check, on rows that it did not spare, such as those held out."""

    @abstractmethod
    def fork(self, scale: float = 1.0) -> "Owner":
        """An owner for another problem on the same rows, checked at `scale` times this point."""


class LocalOwner(Owner):
    """Rows in this process: all of a problem's, or a Dask worker's share of them."""

    gradient: Gradient
    can_estimate = True

    def __init__(self, gram: Gram) -> None:
        super().__init__(n_rows := len(gram.rows))
        self.gram, self.magnitude, self.allows_float32 = gram, gram.magnitude, gram.allows_float32
        #: Ka at the last check, a bound on its error, and the rows that were spared float64.
        self.checked_sums, self.errors = np.zeros((2, n_rows))
        self._spared = np.zeros(n_rows, bool)
        self._estimate: Estimate | None = None

    def estimate(self, problem: Problem, a: Floats, deadline: float) -> Summary | None:
        if self.is_checked and not self._estimate:
            self._estimate = self._new_estimate()
        if not self._activate(np.arange(problem.n_rows), problem, a, deadline):
            return None
        return self.gradient.summary(np.zeros(problem.n_rows))

    def unshrink(self, problem: Problem, a: Floats, deadline: float) -> None:
        self._activate(
            self.gradient.union(self._within_reach, self.gradient.active), problem, a, deadline
        )

    def _new_estimate(self) -> Estimate:
        return Estimate(self.gram, self.checked, self.checked_sums.copy(), self.errors)

    def _activate(self, rows: Indices, problem: Problem, a: Floats, deadline: float) -> bool:
        """Returns whether there was an estimate, and time for these rows to catch up with it."""
        estimate, self._estimate = self._estimate, None
        with suppress(TimeoutError):
            if estimate:
                estimate.catch_up(rows, problem.coefficients(a), deadline)
                self._estimate, self.gradient = estimate, Gradient(problem, a, estimate.sums)
                self.gradient.active = rows
                self._within_reach = self.gradient.within_reach()
        return self._estimate is not None

    def _reconstruct(
        self,
        problem: Problem,
        a: Floats,
        rows: Indices,
        change: Floats,
        afresh: bool,
        deadline: float,
    ) -> Summary:
        sums, errors = np.zeros(problem.n_rows), np.full(problem.n_rows, np.inf)
        estimate, self._estimate = self._estimate, None
        if estimate and self.gram.points.bounds_float32:
            estimate.catch_up(np.arange(problem.n_rows), self.checked, deadline)
            sums, errors = estimate.sums, estimate.errors()
        gradient, support = Gradient(problem, a, sums), np.flatnonzero(self.checked)
        # A row that the last check spared has no float64 sum to add to.
        starts_afresh, spared = self._spared | afresh, np.ones(problem.n_rows, bool)
        # Better sums move the margin a little, which can put further rows in doubt.
        while (wanted := spared & gradient.doubtful_rows(errors)).any():
            chosen = np.flatnonzero(wanted & ~starts_afresh)
            added, added_errors = self.gram.checked_sums(chosen, rows, change, deadline)
            sums[chosen] = self.checked_sums[chosen] + added
            errors[chosen] = self.errors[chosen] + added_errors
            chosen, weights = np.flatnonzero(wanted & starts_afresh), self.checked[support]
            sums[chosen], errors[chosen] = self.gram.checked_sums(
                chosen, support, weights, deadline
            )
            spared &= ~wanted
        self.checked_sums, self.errors, self._spared = sums, errors, spared
        if estimate:
            self._estimate = self._new_estimate()
        return self.restart(problem, a)

    def restart(self, problem: Problem, a: Floats) -> Summary:
        """Go on from the checked sums, which are those of `a`."""
        sums = self._estimate.sums if self._estimate else self.checked_sums.copy()
        self.gradient = Gradient(problem, a, sums)
        if self._estimate:
            self._within_reach = self.gradient.within_reach()
        return self.gradient.summary(self.errors)

    def select(self, request: Request) -> WorkingSet:
        active, working_set = len(self.gradient.active), self.gradient.select(request)
        if self._estimate and working_set.active < active:
            self._estimate.shrink_to(self.gradient.active)
        return working_set

    def tile(self, variables: Indices, dtype: Any, buffer: TileBuffer) -> Array:
        return self.gram.tile(variables % len(self.checked), dtype, buffer)

    def update(
        self, variables: Indices, a: Floats, rows: Indices, change: Floats, dtype: Any
    ) -> None:
        if self._estimate:
            effect = self._estimate.effect(rows, change, dtype)
        else:
            effect = self.gram.sums(self.gradient.active, rows, change, dtype)
        self.gradient.update(variables, a, effect)

    def slackness(self, levels: tuple[float, float]) -> tuple[float, float]:
        return self.gradient.slackness(self.errors, levels)

    def sums_at(self, rows: Indices) -> Floats:
        return self.checked_sums[rows]

    def fork(self, scale: float = 1.0) -> "LocalOwner":
        twin = LocalOwner(self.gram)
        twin.checked, twin.checked_sums = scale * self.checked, scale * self.checked_sums
        twin.errors, twin._path_length = scale * self.errors, scale * self._path_length
        twin._spared = self._spared
        return twin
