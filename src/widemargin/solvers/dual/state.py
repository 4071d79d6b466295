"""All that the solver knows while it works on one problem. Its arrays are cut from one `room`."""

from typing import Any, NamedTuple

import numpy as np

from widemargin.kernels.float32 import Float32Bound
from widemargin.kernels.points import COLUMNS_AT_ONCE
from widemargin.kernels.tile import RowSource
from widemargin.runtime.arrays import Flags, Floats, Indices
from widemargin.runtime.loops import Callback, helper
from widemargin.runtime.room import indices, take, zeros
from widemargin.solvers.dual.optimality import Units
from widemargin.solvers.dual.scan import Variables


class Settings(NamedTuple):
    tol: float
    max_steps: int
    shrinks: bool
    #: Whether the first variant goes on past `tol`, to rounding error.
    polishes: bool
    #: Whether the working set is every variable. If not, it has between these many.
    is_whole: bool
    least_size: int
    largest_size: int
    #: See `Points`.
    allows_float32: bool
    float32_bound: Float32Bound
    #: Changes that `Gradient` can log. When it is full, all rows catch up.
    log_capacity: int
    is_watched: bool


class Host(NamedTuple):
    """What the loops ask of Python. `driver.py` has each of these."""

    fill: Callback
    sums: Callback
    checked_sums: Callback
    limit_blas: Callback
    lateness: Callback
    watch: Callback
    refuse: Callback


class Gradient(NamedTuple):
    """What keeps `Variables.sums`, which is Ka, up to date. Most have an entry for each row."""

    #: The coefficients at the last check, Ka there, a bound on its error, and who kept float32.
    checked: Floats
    checked_sums: Floats
    errors: Floats
    is_float32: Flags
    #: The coefficients that the active rows' sums are of, and the changes' size since the check.
    current: Floats
    sizes: Floats
    #: Those coefficients when the rounds began.
    at_last_look: Floats
    #: The active rows. For each other row, the length of the log when it was set aside, else −1.
    active: Indices
    since: Indices
    is_near: Flags
    #: Each change of a coefficient since all rows were last active.
    log_rows: Indices
    log_changes: Floats


class WorkingSet(NamedTuple):
    """The first `Counters.count` entries of these arrays, which hold the problem in those alone."""

    variables: Indices
    #: Their rows in the data, and `Tile.slots`.
    rows: Indices
    slots: Indices
    a: Floats
    gradient: Floats
    #: What the last round added to each.
    change: Floats
    #: See `scan.shrink`. The extremes are those of all active rows.
    extremes: Floats
    shrink_below: Floats


#: The numbers that change. Each belongs to the module that is named beside it.
_COUNTERS = np.dtype(
    [(name, np.int64) for name in (
        "task", "variant", "steps", "lateness",
        "failures", "rounds", "idle_rounds",  # stopping.py
        "size", "count", "kept", "stride", "turn", "full_rounds", "most_active",  # selection.py
        "n_active", "log_length",  # gradient.py
    )]
    + [(name, np.float64) for name in (
        "work", "dual",
        "goal", "hidden", "noise", "floor", "best_violation", "best_dual", "record",  # stopping.py
        "violation", "peak",  # selection.py
        "checked_path", "path", "skipped",  # gradient.py
    )]
    + [(name, np.bool_) for name in (
        "in_float32", "began_in_float32", "is_hard", "is_warm", "has_tile", "rounds_in_float32",
    )],
    align=True,
)  # fmt: skip


class State(NamedTuple):
    variables: Variables
    #: The sum of a in each group, and the task's rows in the data.
    totals: Floats
    rows: Indices
    units: Units
    settings: Settings
    #: One record of `_COUNTERS`.
    now: Any
    gradient: Gradient
    working_set: WorkingSet
    source: RowSource
    host: Host
    #: Room for the tile, and for work that ends within a call.
    tile_room: Floats
    room: Floats


def room_needed(n_rows: int, size: int, settings: Settings, source: RowSource) -> tuple[int, int]:
    """The floats for a task's tile, in whole cache lines, and for all else."""
    most = size if settings.is_whole else min(size, settings.largest_size + 8)
    tile = (most + 64) * ((most + source.head_width) // 8 * 8 + 16)
    panels = (
        0 if settings.is_whole else COLUMNS_AT_ONCE * (source.head_width + 2) + len(source.centre)
    )
    return tile, 24 * n_rows + size + 2 * settings.log_capacity + panels + most * (most + 24) + 1024


@helper
def flags(room: Floats, count: int) -> tuple[Flags, Floats]:
    """All are False."""
    words, room = zeros(room, count // 8 + 1)
    return words.view(np.bool_)[:count], room


@helper
def new_counters(room: Floats) -> tuple[Any, Floats]:
    words, room = zeros(room, _COUNTER_WORDS)
    return words.view(_COUNTERS), room


_COUNTER_WORDS = _COUNTERS.itemsize // 8


@helper
def new_gradient(room: Floats, n: int, log_capacity: int) -> tuple[Gradient, Floats]:
    """That of a check at a = 0."""
    checked, room = zeros(room, n)
    checked_sums, room = zeros(room, n)
    errors, room = zeros(room, n)
    is_float32, room = flags(room, n)
    current, room = take(room, n)
    sizes, room = take(room, n)
    at_last_look, room = take(room, n)
    active, room = indices(room, n)
    since, room = indices(room, n)
    is_near, room = flags(room, n)
    log_rows, room = take(room, log_capacity)
    log_changes, room = take(room, len(log_rows))
    log = log_rows.view(np.int64)
    kept = Gradient(
        checked,
        checked_sums,
        errors,
        is_float32,
        current,
        sizes,
        at_last_look,
        active,
        since,
        is_near,
        log,
        log_changes,
    )
    return kept, room


@helper
def new_working_set(room: Floats, most: int, n_groups: int) -> tuple[WorkingSet, Floats]:
    variables, room = indices(room, most)
    rows, room = indices(room, most)
    slots, room = indices(room, most + 1)
    a, room = take(room, most)
    gradient, room = take(room, most)
    change, room = take(room, most)
    extremes, room = zeros(room, 2 * n_groups)
    shrink_below, room = take(room, 2 * n_groups)
    return WorkingSet(variables, rows, slots, a, gradient, change, extremes, shrink_below), room
