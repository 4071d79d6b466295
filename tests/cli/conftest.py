import shutil
from pathlib import Path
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
        words, more = line.split(), list(map(str, more))
        for flag in {"--target", "-o"} & set(words) & set(more):  # `more` takes its place.
            del words[words.index(flag) : words.index(flag) + 2]
        result = Result(main([*words, *more]), *capsys.readouterr())
        assert result.status == fails, result.err
        return result

    return run


@pytest.fixture
def files(widemargin, tmp_path):
    """Puts the small files of `support/files` where the commands run."""
    shutil.copytree(Path(__file__).parents[1] / "support" / "files", tmp_path, dirs_exist_ok=True)
