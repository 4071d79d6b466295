"""Which tasks go to the solver in one call, and which run side by side.

Only the last depends on the number of threads, and it cannot change a result.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from widemargin.kernels.gram import WORTH_KEEPING, whole_matrix
from widemargin.kernels.points import Points
from widemargin.kernels.supplied import FunctionPoints, StoredPoints
from widemargin.kernels.tile import loops_can_compute
from widemargin.runtime.arrays import Indices
from widemargin.solvers.dual.limits import Limits
from widemargin.training.tasks import Tasks

#: A problem with no more variables is always one working set, and may be solved to rounding error.
SMALL = 512
#: With more tasks, that finish would take most of the fit's time.
FEW_TASKS = 10
#: The most variables that are one working set. Past that, float32 and shrinking win.
_MOST_WHOLE = 800
#: Where loops cannot make single rows of K, all of it is made at once for up to this many.
_MOST_AT_ONCE = 2048
#: With this many variants, a costly kernel matrix is worth keeping.
_MANY_VARIANTS = 5
#: Rows of K are made one at a time, from features that must stay in the second-level cache.
_MOST_FEATURE_BYTES = 2**20
#: A task's work is about variants·rows·(rows + 300). A group of the least takes a few milliseconds.
#: Larger ones spread their setting up further, if enough remain to keep every thread busy.
_LEAST_WORK, _MOST_WORK, _ENOUGH_GROUPS = 5e6, 3e7, 16


class Group(NamedTuple):
    """Tasks that are solved in one call."""

    numbers: Indices
    is_whole: bool
    polishes: bool
    work: float


def stored_if_worthwhile(
    points: Points, tasks: Tasks, n_variants: int, limits: Limits, threads: int
) -> Points:
    """The whole kernel matrix if it fits in the cache and saves work, or else `points`."""
    n_rows, largest = len(tasks.targets.y), int(tasks.sizes.max())
    if isinstance(points, StoredPoints) or 8 * n_rows**2 > limits.cache_bytes:
        return points
    is_reused = len(tasks) > 1 or n_variants >= _MANY_VARIANTS
    is_costly = points.cost >= WORTH_KEEPING and points.gains_from_cache
    is_small = largest <= _MOST_AT_ONCE and not _makes_single_rows(points, largest)
    if isinstance(points, FunctionPoints) or is_small or (is_costly and is_reused):
        with suppress(TimeoutError):
            return whole_matrix(points, np.sort(tasks.by_class), n_rows, threads, limits.deadline)
    return points


def _makes_single_rows(points: Points | None, n_rows: int) -> bool:
    fits = points is not None and n_rows * points.column_bytes <= _MOST_FEATURE_BYTES
    return fits and loops_can_compute(points)


def groups_of(
    tasks: Tasks,
    n_variants: int,
    width: int,
    points: Points | None,
    limits: Limits,
    only_small: bool,
) -> list[Group]:
    """The largest come first. A row has `width` variables."""
    order = np.argsort(-tasks.sizes, kind="stable")
    groups, first, most_whole = [], 0, SMALL if only_small else max(SMALL, _MOST_WHOLE)
    while first < len(order):
        size = int(tasks.sizes[order[first]])
        work, is_small = n_variants * size * (size + 300.0), size * width <= SMALL
        is_compiled = _makes_single_rows(points, size)
        is_whole = is_small or (is_compiled and size * width <= most_whole)
        polishes = limits.polish and len(order) <= FEW_TASKS and is_small
        fair_share = max(_LEAST_WORK / work, len(order) / _ENOUGH_GROUPS)
        may_join = is_compiled and (polishes or len(order) > FEW_TASKS)
        count = 1 + may_join * int(min(fair_share, _MOST_WORK / work))
        numbers = order[first : first + count]
        if may_join and not is_whole:
            numbers = numbers[tasks.sizes[numbers] * width > most_whole]
        groups.append(Group(numbers, is_whole, polishes, work * len(numbers)))
        first += len(numbers)
    return groups


def side_by_side_from(groups: list[Group], threads: int) -> int:
    """The groups before this one get every thread in turn, and the rest get one each.

    Side by side is the more efficient, unless one task would then be left running alone.
    """
    remaining = sum(group.work for group in groups)
    for position, group in enumerate(groups):
        if group.is_whole or (threads > 1 and group.work * threads * 1.25 <= remaining):
            return position
        remaining -= group.work
    return len(groups)
