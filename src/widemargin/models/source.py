"""Where training rows come from."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from widemargin.kernels.features import LinearPoints, points_of
from widemargin.kernels.gram import gram_of
from widemargin.kernels.kernel import Kernel, take_rows
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.owner import LocalOwner, Owner
from widemargin.solvers.problem import Machine


class Source(Protocol):
    kernel: Kernel
    #: What a linear kernel subtracts from every row while it trains, or None.
    origin: Floats | None
    #: Whether several problems may be solved at once, each in a thread.
    concurrent: bool

    def working(self) -> AbstractContextManager[None]:
        """Owners may be used while this is held."""

    def owner(self, rows: Indices, threads: int, cache_bytes: float) -> Owner: ...

    def vectors(self, rows: Indices) -> Any:
        """The rows themselves, for `KernelModel.vectors`."""


class LocalSource:
    """Rows in this process. Those of zero weight have no influence, not even on rounding."""

    def __init__(self, machine: Machine, kernel: Kernel, X: Any, weights: Floats) -> None:
        self.kernel, self.X = kernel, X
        shiftable = machine.formulation != "one_class"
        self.points = points_of(kernel, X, np.flatnonzero(weights), shiftable=shiftable)
        self.origin = self.points.layout.centre if isinstance(self.points, LinearPoints) else None
        self.concurrent = self.points.thread_safe

    def working(self) -> AbstractContextManager[None]:
        return self.points.computing()

    def owner(self, rows: Indices, threads: int, cache_bytes: float) -> Owner:
        return LocalOwner(gram_of(self.points, rows, threads, cache_bytes))

    def vectors(self, rows: Indices) -> Any:
        return None if self.kernel.name == "precomputed" else take_rows(self.X, rows)
