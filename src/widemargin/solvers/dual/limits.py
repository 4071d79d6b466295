"""A fit's limits: tolerance, steps, time and memory. One call hears the clock and Ctrl-C."""

import math
import time
from dataclasses import dataclass

from widemargin.runtime.loops import call_python, helper
from widemargin.runtime.threads import stop_if_abandoned
from widemargin.solvers.dual.state import State

#: How late it is. After the deadline a check may still end, so that the model has a certificate.
ON_TIME, LATE, OVERDUE = range(3)
_GRACE_SECONDS = 0.25
#: A loop looks at the clock after about this many nanoseconds of work.
WORK_PER_LOOK = 2e6


@dataclass(frozen=True)
class Limits:
    tol: float = 1e-3
    max_steps: float = math.inf
    #: On the clock of `time.monotonic`.
    deadline: float = math.inf
    shrinking: bool = True
    cache_bytes: float = 200 * 2**20
    #: Whether a small problem goes on past `tol`, to rounding error.
    polish: bool = True

    @property
    def last_moment(self) -> float:
        return self.deadline + _GRACE_SECONDS

    def lateness(self) -> int:
        """An interrupted fit raises here."""
        stop_if_abandoned()
        now = time.monotonic()
        return (now >= self.deadline) + (now > self.last_moment)


@helper
def is_reached(state: State) -> bool:
    """Whether a limit forbids another step."""
    now = state.now
    if now.work >= WORK_PER_LOOK:
        now.work, now.lateness = 0.0, call_python(state.host.lateness)
    return bool(now.steps >= state.settings.max_steps or now.lateness != ON_TIME)
