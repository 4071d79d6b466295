import time

import pytest

from widemargin.lagrange import limits
from widemargin.lagrange.analysis import analyse


@pytest.fixture(autouse=True)
def time_to_share(monkeypatch):
    """What the child process sets, so that slow methods give way here too."""
    monkeypatch.setattr(limits, "_end", time.monotonic() + 40)


@pytest.fixture(scope="session")
def solved():
    """`solve` without its child process, for "max x*y; x + y = 10" and the like."""

    def solve(line):
        objective, *constraints = line.removeprefix("max ").split(";")
        return analyse(objective, constraints, line.startswith("max "))

    return solve
