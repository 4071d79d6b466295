import pytest
from sympy.polys.polyerrors import BasePolynomialError

from widemargin.lagrange import limits
from widemargin.lagrange.analysis import analyse

# Any other error inside a method is a bug, which a test must not take for "unproved".
EXPECTED = NotImplementedError, BasePolynomialError, ArithmeticError, RecursionError


@pytest.fixture(autouse=True)
def new_request(monkeypatch):
    monkeypatch.setattr(limits, "request", limits.Request())
    monkeypatch.setattr(limits, "FAILURES", (limits.OutOfCalls, *EXPECTED))


@pytest.fixture(scope="session")
def solved():
    """`solve` without its child process, for "max x*y; x + y = 10" and the like."""

    def solve(line, parameters="", max_time=30):
        objective, *constraints = line.removeprefix("max ").split(";")
        limits.request = limits.Request(int(max_time * limits.CALLS_PER_SECOND))
        return analyse(objective, constraints, line.startswith("max "), parameters.split())

    return solve
