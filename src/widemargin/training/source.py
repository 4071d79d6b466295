"""Where training rows come from."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

import numpy as np

from widemargin.cluster.collections import is_dask
from widemargin.kernels.choice import points_of
from widemargin.kernels.features import FeaturePoints, centring_of
from widemargin.kernels.gram import Gram, gram_of
from widemargin.kernels.kernel import Kernel, take_rows
from widemargin.kernels.layout import Layout
from widemargin.kernels.parameters import KernelParameters
from widemargin.kernels.points import Points
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.threads import thread_count
from widemargin.solvers.dual.formulations import Machine


class Source(Protocol):
    kernel: Kernel
    #: See `centring_of`.
    centring: Layout | None
    #: The rows' `Points`, or None if they are not in this process.
    points: Any
    threads: int

    def working(self) -> AbstractContextManager[None]:
        """A `Gram` may be used while this is held."""

    def gram(self, rows: Indices, threads: int, cache_bytes: float) -> Gram: ...

    def vectors(self, rows: Indices) -> Any:
        """The rows themselves, for `KernelModel.vectors`."""


@contextmanager
def open_source(
    machine: Machine, kernel: KernelParameters, X: Any, weights: Floats, n_jobs: int | None
) -> Iterator[Source]:
    """X, ready for the solver. A Dask array's rows stay on the workers until the block ends."""
    if not is_dask(X):
        yield LocalSource(machine, kernel.resolved(X, weights), X, weights, thread_count(n_jobs))
        return
    from widemargin.cluster.gram import ClusterSource
    from widemargin.cluster.shards import Shards

    with Shards(X, n_jobs).held() as shards:
        columns, entries = shards.describe(weights)
        resolved = kernel.resolved(X, weights, entries)
        yield ClusterSource(machine, resolved, shards, columns, thread_count(n_jobs))


class LocalSource:
    """Rows in this process. Those of zero weight have no influence, not even on rounding."""

    points: Points

    def __init__(
        self, machine: Machine, kernel: Kernel, X: Any, weights: Floats, threads: int = 1
    ) -> None:
        self.kernel, self.X, self.threads = kernel, X, threads
        chosen = np.flatnonzero(weights)
        self.points = points_of(kernel, X, chosen, shiftable=machine.is_shiftable, threads=threads)
        self.centring = centring_of(self.points)

    def with_kernel(self, kernel: Kernel, threads: int) -> "LocalSource":
        """The same rows under a kernel of the same kind."""
        twin = copy.copy(self)
        twin.kernel, twin.threads = kernel, threads
        if isinstance(self.points, FeaturePoints) and kernel != self.kernel:
            twin.points = self.points.with_kernel(kernel)
        return twin

    def working(self) -> AbstractContextManager[None]:
        return self.points.computing()

    def gram(self, rows: Indices, threads: int, cache_bytes: float) -> Gram:
        return gram_of(self.points, rows, threads, cache_bytes)

    def vectors(self, rows: Indices) -> Any:
        return None if self.kernel.kind.is_precomputed else take_rows(self.X, rows)
