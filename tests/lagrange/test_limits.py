"""Only max_time depends on the clock, and a method that cannot finish gives way."""

import io
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
import sympy as sp
from sympy.external.pythonmpq import PythonMPQ

from widemargin import lagrange
from widemargin.lagrange import limits
from widemargin.lagrange.analysis import analyse
from widemargin.lagrange.limits import FAILURES


@pytest.mark.slow
def test_time_limit_kills_an_integer_operation_from_another_thread(monkeypatch):
    children, popen = [], subprocess.Popen

    def record(*arguments, **options):
        children.append(popen(*arguments, **options))
        return children[-1]

    monkeypatch.setattr(subprocess, "Popen", record)
    with ThreadPoolExecutor(1) as pool, pytest.raises(TimeoutError, match=r"limit of 1\.5 s"):
        pool.submit(limits.run_limited, 1.5, pow, 9, 9**9).result()
    assert [child.poll() is not None for child in children] == [True]


@pytest.mark.slow
def test_solve_works_and_times_out_in_another_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lagrange.solve, "x^2", "x >= 3").result().value == 9
        with pytest.raises(TimeoutError):
            pool.submit(lagrange.solve, "x^2", max_time=0.01).result()


def test_a_slow_method_gives_way_to_the_next():
    def forever():
        while True:
            (lambda: None)()  # Only calls of Python functions are counted.

    assert limits.attempt(1e-6, lambda: limits.attempt(0.5, forever) or "next") == "next"
    assert limits.attempt(1e-6, lambda: [limits.attempt(1, forever), forever()]) is None


@pytest.mark.parametrize("max_time", [0, -1, float("nan"), float("inf"), "3", None])
def test_bad_time_limit(max_time):
    with pytest.raises(ValueError, match="max_time"):
        lagrange.solve("x^2", max_time=max_time)


def test_a_busy_machine_gets_as_far_as_an_idle_one():
    def steps_taken(pause):
        steps, limits.request = [], limits.Request(calls_left=20)

        def step():
            time.sleep(pause)
            steps.append(None)

        limits.attempt(0.5, lambda: [step() for _ in range(100)])
        return len(steps)

    assert 0 < steps_taken(0.01) == steps_taken(0) <= 10


def test_no_proof_reads_the_clock(solved, monkeypatch):
    hours = count(step=3600)
    with monkeypatch.context() as patch:
        for clock in ("time", "monotonic", "perf_counter", "process_time"):
            patch.setattr(time, clock, lambda: next(hours))
        solution = solved("x^2 + y^2; x^2*y = 3")
    assert (solution.status, solution.dual_value) == ("optimal", 0)


def test_an_import_costs_no_calls(tmp_path, monkeypatch):
    (tmp_path / "slow_to_load.py").write_text("total = sum((lambda: 1)() for _ in range(1000))")
    monkeypatch.syspath_prepend(tmp_path)
    limits.request.calls_left = 10
    assert limits.attempt(1, __import__, "slow_to_load").total == 1000
    assert limits.request.calls_left == 10


def test_a_polynomial_of_huge_degree_uses_up_the_calls():
    limits.request.calls_left = 50_000
    assert limits.attempt(1, sp.Poly, sp.exp(10**7 * sp.Symbol("x"))) is None
    assert limits.request.ran_out


def test_an_answer_cut_short_at_any_moment_says_so(monkeypatch):
    limits.request.answers = io.BytesIO()
    analyse("x^2", ["x >= 3"], False)
    reports, statuses = limits.request.answers.getvalue(), []

    def kill(*_, **__):
        raise subprocess.TimeoutExpired("solve", 30, output=reports[:length])

    monkeypatch.setattr(subprocess, "run", kill)
    length = 50
    with pytest.raises(TimeoutError):
        lagrange.solve("x^2", "x >= 3")
    for tenths in range(3, 11):
        length = len(reports) * tenths // 10
        solution = lagrange.solve("x^2", "x >= 3")
        assert "max_time cut the work short" in solution.reason
        statuses.append(solution.status)
    assert list(dict.fromkeys(statuses)) == ["unknown", "unproved", "optimal"]


def test_an_answer_that_more_work_would_settle_says_so(solved):
    solution = solved("x^2 + y^2; x^2*y = 3", max_time=0.01)
    assert solution.status == "unknown" and "a larger max_time" in solution.reason


@pytest.mark.parametrize("error", [AttributeError, ValueError, MemoryError])
@pytest.mark.parametrize(
    "methods",
    [
        "analysis.judge",
        "proving.verdict.by_convexity proving.verdict.by_logarithms proving.verdict.is_empty "
        "proving.verdict.descending_curves proving.verdict.find_point proving.verdict.by_intervals",
    ],
    ids=["the judge", "each proof"],
)
def test_a_proof_that_fails_leaves_the_answer_unproved(solved, monkeypatch, methods, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(limits, "FAILURES", FAILURES)
    for method in methods.split():
        monkeypatch.setattr(f"widemargin.lagrange.{method}", fail)
    solution = solved("x^2; x >= 3")
    assert (solution.status, solution.value) == ("unproved", 9)


def test_long_fractions_cost_more_calls_than_short_ones():
    def products(bits):
        limits.request.calls_left, done = 10_000, 0
        a, b = PythonMPQ(2**bits + 1, 2**bits - 1), PythonMPQ(2**bits + 3, 2**bits)

        def multiply():
            nonlocal done
            while a * b:
                done += 1

        limits.attempt(1, multiply)
        return done

    assert 0 < 50 * products(20_000) < products(20)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "value"),
    [
        (
            "x1 - x2 - x3 - x1*x3 + x1*x4 + x2*x3 - x2*x4; x1 + 2x2 <= 8; 4x1 + x2 <= 12;"
            "3x1 + 4x2 <= 12; 2x3 + x4 <= 8; x3 + 2x4 <= 8; x3 + x4 <= 5; x1, x2, x3, x4 >= 0",
            -15,
        ),
        ("3x^3*y + y^2*z^2 - 2x*y - 4x*z^3; x^2 + y^2 + z^2 = 1", -1.32842129),
        ("4x^2 - 2.1x^4 + x^6/3 + x*y - 4y^2 + 4y^4", -1.03162845),
        (
            "42a + 44b + 45c + 47d + 47.5f - 50(a^2 + b^2 + c^2 + d^2 + f^2);"
            "20a + 12b + 11c + 7d + 4f <= 40; a, b, c, d, f >= 0; a, b, c, d, f <= 1",
            -17,
        ),
    ],
    ids=["bilinear", "quartic on a sphere", "six-hump camel", "concave knapsack"],
)
def test_the_default_allowance_proves_these(solved, line, value):
    solution = solved(line)
    assert (solution.status, float(solution.value)) == ("optimal", pytest.approx(value))
