"""How a loop that runs for long lets Python hear Ctrl-C."""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.runtime.loops import Callback, call_python, helper
from widemargin.runtime.threads import stop_if_abandoned

#: Python gets a turn after this much work, which is a few milliseconds.
_WORK_PER_BEAT = 4e6


class Pulse(NamedTuple):
    #: Its one entry is the work since the last turn.
    work: Floats
    turn: Callback

    @classmethod
    def new(cls) -> "Pulse":
        return cls(np.zeros(1), stop_if_abandoned)

    @helper
    def spend(self, work: float) -> None:
        """An interrupted fit raises here."""
        self.work[0] += work
        if self.work[0] > _WORK_PER_BEAT:
            self.work[0] = 0.0
            call_python(self.turn)
