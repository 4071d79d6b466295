"""The seam between the solver and the rows.

All the work that grows with the number of rows is "name your worst violators" and "apply these
changes to your gradient". An `Owner` does that wherever the rows live.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from widemargin.kernels.gram import Gram
from widemargin.kernels.points import Room
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.solvers.dual import scan
from widemargin.solvers.dual.problem import Problem


class Request(NamedTuple):
    """How to choose a working set."""

    #: Variables that are in it in any case.
    kept: Indices
    #: The most violators to add.
    newcomers: int
    #: See `scan.shrink`.
    freeze_beyond: Floats
    #: Besides the extremes, only every stride-th active row competes, starting from `turn`.
    stride: int
    turn: int


class Offer(NamedTuple):
    """A working set."""

    variables: Indices
    gradient: Floats
    #: For each group, the largest g that can rise and the largest −g that can fall.
    ends: Floats
    #: Rows that shrinking has not set aside.
    active: int


@dataclass(frozen=True)
class Tally:
    """What the optimality conditions need to know of all the variables."""

    ends: Floats
    free_sum: Floats
    free_count: Floats
    linear: float
    quadratic: float

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            np.maximum(self.ends, other.ends),
            self.free_sum + other.free_sum,
            self.free_count + other.free_count,
            self.linear + other.linear,
            self.quadratic + other.quadratic,
        )

    @property
    def dual(self) -> float:
        return self.linear - self.quadratic / 2


class Ledger:
    """The multipliers and the sums Ka of some rows. It knows nothing of kernels."""

    def __init__(self, problem: Problem, a: Floats, sums: Floats) -> None:
        self.problem, self.a, self.sums = problem, a.copy(), sums.copy()
        self.active = np.arange(problem.n_rows)
        self._arrays = problem.p, problem.low, problem.high, problem.group, self.a, self.sums
        self._n_ends = 2 * len(problem.totals)

    def nominate(
        self, request: Request, other_ends: Floats | None = None
    ) -> tuple[Indices, Floats]:
        """Shrink. Returns the worst violators (with repeats and −1 for none), and the extremes.

        A variable may also violate with the extremes of rows that are kept elsewhere.
        """
        n_ends = self._n_ends
        places = max(1, request.newcomers // n_ends - 1)
        ends, nominees = np.empty(n_ends), np.empty(n_ends * (places + 1), np.intp)
        extremes, others = nominees[:n_ends], nominees[n_ends:].reshape(n_ends, places)
        staying = scan.shrink(*self._arrays, self.active, request.freeze_beyond, ends, extremes)
        rows = self.active = self.active[:staying]
        if request.stride > 1:
            rows = rows[request.turn % request.stride :: request.stride].copy()
        all_ends = ends if other_ends is None else np.maximum(ends, other_ends)
        scan.nominate(*self._arrays, rows, all_ends, np.empty(others.shape), others)
        return nominees, ends

    def gradient(self, variables: Indices) -> Floats:
        return self.problem.p[variables] - self.sums.take(variables, mode="wrap")

    def tally(self) -> Tally:
        ends = np.full(self._n_ends, -np.inf)
        free_sum, free_count = np.zeros((2, self._n_ends // 2))
        objective_terms = scan.tally(*self._arrays, ends, free_sum, free_count)
        return Tally(ends, free_sum, free_count, *objective_terms)

    def slackness(self, levels: Floats) -> tuple[float, float]:
        return scan.slackness(*self._arrays, levels)


class Owner(ABC):
    """Keeps the gradient of a problem up to date as the solver moves the multipliers.

    Between two calls of `synchronise`, only the active rows are updated, and perhaps in float32.
    Each call returns to the *anchor*, the last point at which every row's sum was known in float64,
    and adds the float64 effect of all that has changed since. So neither shrinking nor float32 can
    leave a trace in a certificate.
    """

    #: See `Points`.
    magnitude: float
    allows_float32: bool
    #: The working set that suits the cost of one round with this owner.
    least_working_set = 0

    def __init__(self, n_rows: int) -> None:
        self.anchor = np.zeros(n_rows)
        #: Σ‖change‖ over the steps that built the anchor's sums, each of which left its rounding.
        self._travelled = 0.0

    def synchronise(self, problem: Problem, a: Floats, allowance: float) -> None:
        """Make every row's gradient at `a` right, to within `allowance` if float64 can."""
        coefficients = problem.coefficients(a)
        change = coefficients - self.anchor
        change[np.abs(change) < 4e-16 * np.abs(coefficients)] = 0  # A rescaled bound's last bit.
        self._travelled += norm(change)
        afresh = bool(np.count_nonzero(change) >= np.count_nonzero(coefficients))
        afresh |= rounding(np.float64, self.magnitude, self._travelled) > allowance
        if afresh:
            change, self._travelled = coefficients, norm(coefficients)
        self.anchor = coefficients
        rows = np.flatnonzero(change)
        self._move_anchor(problem, a, rows, change[rows], afresh)

    @abstractmethod
    def _move_anchor(
        self, problem: Problem, a: Floats, rows: Indices, change: Floats, afresh: bool
    ) -> None:
        """Add K[:, rows] @ change to the anchor's sums (to zero if `afresh`); activate all rows."""

    @abstractmethod
    def offer(self, request: Request) -> Offer: ...

    @abstractmethod
    def tile(self, variables: Indices, dtype: Any, room: Room) -> Array:
        """K among the variables of the last offer."""

    @abstractmethod
    def move(
        self, variables: Indices, a: Floats, rows: Indices, change: Floats, dtype: Any
    ) -> None:
        """These variables now have these values, which changes these rows' coefficients so."""

    @abstractmethod
    def tally(self) -> Tally: ...

    @abstractmethod
    def slackness(self, levels: Floats) -> tuple[float, float]: ...

    @abstractmethod
    def sums_at(self, rows: Indices) -> Floats:
        """Ka on these rows at the anchor: the decision values, but for the intercept."""

    @abstractmethod
    def fork(self, scale: float = 1.0) -> "Owner":
        """An owner for another problem on the same rows, anchored at `scale` times this anchor."""


class LocalOwner(Owner):
    """Rows in this process."""

    ledger: Ledger

    def __init__(self, gram: Gram) -> None:
        super().__init__(len(gram.rows))
        self.gram, self.magnitude, self.allows_float32 = gram, gram.magnitude, gram.allows_float32
        self._anchor_sums = np.zeros(len(gram.rows))
        self._marks = np.zeros(2 * len(gram.rows), bool)

    def _move_anchor(
        self, problem: Problem, a: Floats, rows: Indices, change: Floats, afresh: bool
    ) -> None:
        added = self.gram.sums(np.arange(problem.n_rows), rows, change, np.float64)
        self._anchor_sums = added if afresh else self._anchor_sums + added
        self.ledger = Ledger(problem, a, self._anchor_sums)

    def offer(self, request: Request) -> Offer:
        nominees, ends = self.ledger.nominate(request)
        variables = unite(request.kept, nominees, self._marks)
        return Offer(variables, self.ledger.gradient(variables), ends, len(self.ledger.active))

    def tile(self, variables: Indices, dtype: Any, room: Room) -> Array:
        return self.gram.tile(variables % len(self.anchor), dtype, room)

    def move(
        self, variables: Indices, a: Floats, rows: Indices, change: Floats, dtype: Any
    ) -> None:
        ledger = self.ledger
        ledger.a[variables] = a
        ledger.sums[ledger.active] += self.gram.sums(ledger.active, rows, change, dtype)

    def tally(self) -> Tally:
        return self.ledger.tally()

    def slackness(self, levels: Floats) -> tuple[float, float]:
        return self.ledger.slackness(levels)

    def sums_at(self, rows: Indices) -> Floats:
        return self._anchor_sums[rows]

    def fork(self, scale: float = 1.0) -> "LocalOwner":
        twin = LocalOwner(self.gram)
        twin.anchor, twin._anchor_sums = scale * self.anchor, scale * self._anchor_sums
        twin._travelled = scale * self._travelled
        return twin


def unite(kept: Indices, nominees: Indices, marks: Array) -> Indices:
    chosen = np.empty(len(kept) + len(nominees), np.intp)
    return chosen[: scan.unite(kept, nominees, marks, chosen)]


def norm(values: Floats) -> float:
    return float(np.sqrt(np.square(values).sum()))  # BLAS would wake its own threads for this.


def rounding(dtype: Any, magnitude: float, distance: float) -> float:
    """The typical error of K @ change, where ‖change‖ = `distance`: the roundings add at random."""
    return (2.0**-24 if dtype is np.float32 else 2.0**-53) * magnitude * distance
