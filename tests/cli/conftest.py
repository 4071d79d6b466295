from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from widemargin.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def widemargin(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, fails=False):
        result = Result(main([*line.split(), *map(str, more)]), *capsys.readouterr())
        assert result.status == fails, result.err
        return result

    return run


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
