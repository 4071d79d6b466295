"""A checkout's own builds, each time in a new process, on a module made for the purpose."""

import os
import subprocess
import sys

import pytest
from support.outside import posix_only

pytestmark = pytest.mark.slow

HELPER = """
from widemargin.runtime.loops import helper
STEP = {}
@helper
def step():
    return STEP
"""
LOOP = """
from helper import step
from widemargin.runtime.loops import entry_point
@entry_point
def add(x: int) -> int:
    return x + step()
"""
ON_A_TERMINAL = "import sys; sys.stderr.isatty = lambda: True"
WITHOUT = "; import sys; sys.modules[{!r}] = None"
each_format = pytest.mark.parametrize(
    "start", [ON_A_TERMINAL, ON_A_TERMINAL + WITHOUT.format("ziglang")], ids=["linked", "no linker"]
)


@pytest.fixture
def add_one(tmp_path):
    (tmp_path / "helper.py").write_text(HELPER.format(10))
    (tmp_path / "loop.py").write_text(LOOP)

    def run(before="", **variables):
        command = [sys.executable, "-B", "-c", f"{before}\nimport loop; print(loop.add(1))"]
        variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")} | variables
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)

    return run


@each_format
def test_a_terminal_is_told_of_compiling_which_only_an_edit_repeats(add_one, tmp_path, start):
    first, second = add_one(start), add_one(start)
    assert first.stderr.count("`widemargin compile`") == 1
    assert (second.stdout, second.stderr) == ("11\n", "")
    (tmp_path / "helper.py").write_text(HELPER.format(20))
    edited = add_one()
    assert (edited.stdout, edited.stderr) == ("21\n", "")


@each_format
def test_a_damaged_build_is_made_again(add_one, tmp_path, start):
    add_one(start)
    (built,) = (tmp_path / "cache").rglob("*o")
    whole = built.read_bytes()
    for damaged in whole[: len(whole) // 2], whole[:100] + bytes(200) + whole[300:]:
        built.write_bytes(damaged)
        again = add_one(start)
        assert again.stdout == "11\n"
        assert "compiling" in again.stderr


@posix_only
def test_a_full_disk_fails_no_call(add_one, tmp_path):
    run = add_one("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))")
    assert (run.stdout, run.stderr) == ("11\n", "")
    assert not list((tmp_path / "cache").rglob("*o"))


def test_without_the_compiler_one_message_names_the_cause(add_one):
    assert "Numba is not there" in add_one("pass" + WITHOUT.format("numba")).stderr


def test_an_unknown_level_is_refused(add_one):
    assert "Choose from" in add_one(WIDEMARGIN_CPU_LEVEL="avx").stderr
