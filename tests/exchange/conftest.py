from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from widemargin.cli.main import main


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    def run(words, status=0):
        capsys.readouterr()
        returned = main(words.split())
        out, err = capsys.readouterr()
        assert returned == status, err
        return SimpleNamespace(stdout=out, stderr=err)

    return run


@pytest.fixture
def table():
    """Numbers on different scales, an empty cell, two text columns, and text labels."""
    random, kind = np.random.default_rng(0), np.arange(90) % 3
    frame = pd.DataFrame(
        {
            "colour": np.array(["red", "grün", "blue", "青"])[kind + random.integers(2, size=90)],
            "mass": 1000 * (kind + random.normal(size=90)),
            "shape": random.choice(["round", "long"], 90),
            "year": 2000 + kind + random.normal(size=90),
            "fruit": np.array(["plum", "äpple", "fig"])[kind],
        }
    )
    frame.loc[4, "mass"] = np.nan
    return frame
