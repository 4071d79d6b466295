from typing import NamedTuple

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
