"""Whole kernel matrices, for a search whose fits would each compute the same costly values."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from widemargin.kernels.kernel import Kernel
from widemargin.kernels.points import COLUMNS_AT_ONCE, Points
from widemargin.runtime.arrays import Floats
from widemargin.solvers.dual.formulations import Machine
from widemargin.training.source import LocalSource

#: Below this cost, recomputing a kernel value is as fast as fetching it from memory.
_WORTH_STORING = 48.0


def sources_in_turn(
    machine: Machine,
    kernels: Sequence[Kernel],
    X: Any,
    weights: Floats,
    budget: float,
    threads: int,
) -> Iterator[dict[Kernel, LocalSource]]:
    """A source for each kernel, in order, in groups. Each group overwrites the one before.

    With room for one n × n matrix in `budget` bytes, each K is stored in turn.
    """
    widest = max(kernels, key=lambda kernel: kernel.gamma)
    source = LocalSource(machine, widest, X, weights)
    room, points = budget // (8 * len(weights) ** 2), source.points
    if (
        not room
        or widest.kind.is_linear
        or widest.kind.is_precomputed
        or points.cost < _WORTH_STORING
    ):
        yield {kernel: source.with_kernel(kernel) for kernel in kernels}
        return
    K = np.empty((len(weights), len(weights)))
    for kernel in kernels:
        _fill(K, source.with_kernel(kernel).points, threads)
        yield {kernel: LocalSource(machine, Kernel("precomputed"), K, weights)}


def _fill(matrix: Floats, points: Points, threads: int) -> None:
    rows = np.arange(len(matrix))
    with points.computing():
        for start in range(0, len(rows), COLUMNS_AT_ONCE // 4):
            part = slice(start, start + COLUMNS_AT_ONCE // 4)
            lower = points.tile(rows[start:], rows[part], np.float64, threads)[:, : len(rows[part])]
            matrix[start:, part], matrix[part, start:] = lower, lower.T  # K is symmetric.
