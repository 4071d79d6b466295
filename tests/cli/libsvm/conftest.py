import lzma
import subprocess
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.outside import data_file, program
from support.samples import blobs


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ours(capfd):
    """Run one of our tools in this process, as in `ours("train -c 2 data model")`."""

    def run(command, status=0):
        tool, *words = command.split()
        capfd.readouterr()
        returned = import_module(f"widemargin.cli.libsvm.{tool}").main(words)
        out, err = capfd.readouterr()
        assert returned == status, err
        return SimpleNamespace(stdout=out, stderr=err)

    return run


@pytest.fixture
def theirs():
    def run(command):
        tool, *words = command.split()
        arguments = [program(f"svm-{tool}"), *words]
        return subprocess.run(arguments, capture_output=True, text=True, check=True)

    return run


@pytest.fixture
def write():
    def rows(name, X, y, first_index=1):
        lines = []
        for label, row in zip(np.asarray(y).tolist(), np.asarray(X).tolist(), strict=True):
            pairs = (f"{index}:{value!r}" for index, value in enumerate(row, first_index) if value)
            lines.append(" ".join([str(label), *pairs]) + "\n")
        Path(name).write_text("".join(lines))

    return rows


@pytest.fixture
def samples(write):
    """The files `two`, `four` and `real`: two classes, four classes and a regression."""
    X, y = blobs(150)
    write("two", X.round(4), 2 * y - 1)
    write("real", X.round(4), (np.sin(X[:, 0]) + X[:, 1] * y).round(4))
    X, y = blobs(150, 4, 4)
    write("four", np.where(abs(X) > 0.3, X, 0).round(4) / 4, np.array([7, -1, 30, 1])[y])


@pytest.fixture
def unpack():
    return lambda name: Path(name).write_bytes(lzma.decompress(data_file(name).read_bytes()))
