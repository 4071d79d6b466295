"""The seam between the solver and the rows.

All the work that grows with the number of rows is selecting violators, updating the gradient and
checking it. An `Owner` does that wherever the rows live.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from widemargin.kernels.gram import Gram
from widemargin.kernels.points import TileBuffer
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.solvers.dual.gradient import Gradient, Request, WorkingSet
from widemargin.solvers.dual.precision import norm, rounding
from widemargin.solvers.dual.problem import Problem
from widemargin.solvers.dual.summary import Summary


class Owner(ABC):
    """Keeps the gradient of a problem up to date as the solver moves the multipliers.

    Between two checks only the active rows are updated, and perhaps in float32. Each check goes
    back to the float64 sums Ka of the last, and adds the float64 effect of all that has changed
    since. So neither shrinking nor float32 can leave a trace in a certificate.
    """

    #: See `Points`.
    magnitude: float
    allows_float32: bool
    #: The working set that suits the cost of one round with this owner.
    least_working_set = 0

    def __init__(self, n_rows: int) -> None:
        #: Each row's coefficient at the last check.
        self.checked = np.zeros(n_rows)
        #: Σ‖change‖ over the checks that built the sums, each of which left its rounding.
        self._path_length = 0.0

    @property
    def is_checked(self) -> bool:
        """False if the last check ran out of time."""
        return self._path_length < math.inf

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
        """Ka on these rows at the last check: the decision values, but for the intercept."""

    @abstractmethod
    def fork(self, scale: float = 1.0) -> "Owner":
        """An owner for another problem on the same rows, checked at `scale` times this point."""


class LocalOwner(Owner):
    """Rows in this process: all of a problem's, or a Dask worker's share of them."""

    gradient: Gradient

    def __init__(self, gram: Gram) -> None:
        super().__init__(len(gram.rows))
        self.gram, self.magnitude, self.allows_float32 = gram, gram.magnitude, gram.allows_float32
        #: Ka at the last check, and a bound on its error.
        self.checked_sums, self.errors = np.zeros((2, len(gram.rows)))

    def _reconstruct(
        self,
        problem: Problem,
        a: Floats,
        rows: Indices,
        change: Floats,
        afresh: bool,
        deadline: float,
    ) -> Summary:
        added, errors = self.gram.checked_sums(np.arange(problem.n_rows), rows, change, deadline)
        self.checked_sums = added if afresh else self.checked_sums + added
        self.errors = errors if afresh else self.errors + errors
        return self.restart(problem, a)

    def restart(self, problem: Problem, a: Floats) -> Summary:
        """Go on from the checked sums, which are those of `a`."""
        self.gradient = Gradient(problem, a, self.checked_sums)
        return self.gradient.summary(self.errors)

    def select(self, request: Request) -> WorkingSet:
        return self.gradient.select(request)

    def tile(self, variables: Indices, dtype: Any, buffer: TileBuffer) -> Array:
        return self.gram.tile(variables % len(self.checked), dtype, buffer)

    def update(
        self, variables: Indices, a: Floats, rows: Indices, change: Floats, dtype: Any
    ) -> None:
        effect = self.gram.sums(self.gradient.active, rows, change, dtype)
        self.gradient.update(variables, a, effect)

    def slackness(self, levels: tuple[float, float]) -> tuple[float, float]:
        return self.gradient.slackness(levels)

    def sums_at(self, rows: Indices) -> Floats:
        return self.checked_sums[rows]

    def fork(self, scale: float = 1.0) -> "LocalOwner":
        twin = LocalOwner(self.gram)
        twin.checked, twin.checked_sums = scale * self.checked, scale * self.checked_sums
        twin.errors, twin._path_length = scale * self.errors, scale * self._path_length
        return twin
