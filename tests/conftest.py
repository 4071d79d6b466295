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

#: Left out of `make quick`, like single tests that are marked slow. Most start other processes.
SLOW = """
cli/libsvm cli/test_explain.py cli/test_long_fits.py cli/test_train_predict.py cli/test_tune.py
cluster estimators/linear estimators/search estimators/test_control.py
estimators/test_environments.py estimators/test_scikit_learns_suite.py exchange/test_scikit_learn.py
explain/page explain/plots explain/test_fitted.py lagrange/proving lagrange/solving
solvers/dual/test_routes.py solvers/linear solvers/textbook/test_exact_problems.py test_install.py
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
