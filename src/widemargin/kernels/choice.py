"""The `Points` that suit a kernel and its rows."""

from typing import Any

from widemargin.kernels.features import plan_points
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.points import Points
from widemargin.kernels.rows import summarise, used_columns
from widemargin.kernels.supplied import FunctionPoints, StoredPoints
from widemargin.runtime.arrays import Indices


def points_of(
    kernel: Kernel, X: Any, chosen: Indices, *, shiftable: bool = False, threads: int = 1
) -> Points:
    """Prepare X for work on its chosen rows. For `shiftable`, see `plan_points`."""
    if kernel.kind.is_precomputed:
        return StoredPoints.for_training(X, threads)
    if kernel.kind.is_callable:
        return FunctionPoints(kernel, X)
    return plan_points(kernel, summarise(X, chosen, used_columns(X)), X, shiftable=shiftable)
