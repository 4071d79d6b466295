import signal

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

# A shell starts background jobs with Ctrl-C ignored, which the tests' children would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

#: Tests whose names start so are left out of `make quick`, like those that are marked slow.
SLOW = """
cli cluster estimators/linear estimators/search estimators/test_control.py
estimators/test_environments.py estimators/test_faults.py::test_ctrl_c estimators/test_kernels.py
estimators/test_scikit_learns_suite.py exchange/test_onnx.py exchange/test_scikit_learn.py
explain/page explain/plots explain/solver/test_replay.py explain/test_fitted.py formats/libsvm
lagrange/proving lagrange/solving lagrange/test_interface.py solvers/dual/test_against_clarabel.py
solvers/dual/test_gradient.py solvers/dual/test_routes.py solvers/linear
solvers/textbook/test_exact_problems.py solvers/textbook/test_shortcuts.py
solvers/textbook/test_solvers.py test_docs.py::test_docstrings
"""


def pytest_collection_modifyitems(items):
    slow = tuple(f"tests/{path}" for path in SLOW.split())
    for item in items:
        if item.nodeid.startswith(slow):
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def wide_terminal(monkeypatch):
    """Commands wrap their lines to the terminal, which must not depend on where pytest runs."""
    monkeypatch.setenv("COLUMNS", "200")


def _on_route(monkeypatch, is_whole):
    """Sends all but tiny problems that way, and fails a test in which none went."""
    from widemargin.solvers.dual import driver
    from widemargin.training import schedule

    taken, solve = set(), driver.solve
    monkeypatch.setattr(schedule, "_MOST_WHOLE", 2048 if is_whole else 0)
    if not is_whole:
        monkeypatch.setattr(schedule, "_MOST_AT_ONCE", 0)
        monkeypatch.setattr(schedule, "SMALL", 200)
    monkeypatch.setattr(driver, "solve", lambda *all: taken.add(all[0].is_whole) or solve(*all))
    yield
    assert is_whole in taken


@pytest.fixture
def rounds(monkeypatch):
    """Working sets, float32 and shrinking, which would otherwise need many more rows."""
    yield from _on_route(monkeypatch, False)


@pytest.fixture
def whole(monkeypatch):
    """One working set in float64."""
    yield from _on_route(monkeypatch, True)


@pytest.fixture
def route(request):
    request.getfixturevalue(request.param)


@pytest.fixture
def n(request):
    request.getfixturevalue("rounds" if request.param > 512 else "whole")
    return request.param


@pytest.fixture
def customers():
    """A generated table with the usual mixture of columns."""
    random, count = np.random.default_rng(0), 60
    frame = pd.DataFrame(
        {
            "id": [f"A{number:03}" for number in range(count)],
            "joined": pd.date_range("2024-01-15", periods=count, freq="3D").strftime("%Y-%m-%d"),
            "age": random.integers(18, 80, count),
            "balance": random.normal(3000, 4000, count).round(2),
            "city": random.choice(["Zürich", "São Paulo", "Oslo, Norway"], count),
            "member": random.choice(["true", "false"], count),
        }
    )
    score = (frame.age - 50) / 15 + (frame.balance - 3000) / 4000 + (frame.city == "Zürich")
    return frame.assign(outcome=np.where(score > 0.3, "stays", "leaves"))
