"""Whole kernel matrices, for a search whose fits would each compute the same costly values."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from widemargin.kernels.features import FeaturePoints
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.points import COLUMNS_AT_ONCE, Points
from widemargin.runtime.arrays import Floats
from widemargin.runtime.threads import parallel_map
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

    With room for one n × n matrix in `budget` bytes, each K is stored in turn. With room for two,
    the distances are computed once for all gammas.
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
    K, exponents = np.empty((len(weights), len(weights))), None
    if room > 1 and len(kernels) > 1 and widest.kind.decays and isinstance(points, FeaturePoints):
        exponents = _fill(np.empty_like(K), points.exponents(), threads)
    for kernel in kernels:
        if exponents is None:
            _fill(K, source.with_kernel(kernel).points, threads)
        else:
            _exponentiate(exponents, kernel.gamma / widest.gamma, K, threads)
        yield {kernel: LocalSource(machine, Kernel("precomputed"), K, weights)}


def _fill(matrix: Floats, points: Points, threads: int) -> Floats:
    rows = np.arange(len(matrix))
    with points.computing():
        for start in range(0, len(rows), COLUMNS_AT_ONCE // 4):
            part = slice(start, start + COLUMNS_AT_ONCE // 4)
            lower = points.tile(rows[start:], rows[part], np.float64, threads)[:, : len(rows[part])]
            matrix[start:, part], matrix[part, start:] = lower, lower.T  # K is symmetric.
    return matrix


def _exponentiate(exponents: Floats, factor: float, K: Floats, threads: int) -> None:
    def work(start: int) -> None:
        part = slice(start, start + 16)
        np.exp2(np.multiply(exponents[part], factor, out=K[part]), out=K[part])

    parallel_map(work, range(0, len(K), 16), threads)
