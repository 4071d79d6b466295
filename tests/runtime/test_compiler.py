"""The cache of compiled code, each time in a new process, on a module made for the purpose."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

HELPER = """
from widemargin.runtime.compiler import inlined
@inlined
def step():
    return {}
"""
LOOP = """
from helper import step
from widemargin.runtime.compiler import compiled
@compiled
def add(x):
    return x + step()
"""
ON_A_TERMINAL = "import sys; sys.stderr.isatty = lambda: True"


@pytest.fixture
def add_one(tmp_path):
    (tmp_path / "helper.py").write_text(HELPER.format(10))
    (tmp_path / "loop.py").write_text(LOOP)

    def run(before="", **variables):
        command = [sys.executable, "-B", "-c", f"{before}\nimport loop; print(loop.add(1))"]
        usual = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
        return subprocess.run(
            command, cwd=tmp_path, env=usual | variables, capture_output=True, text=True
        )

    return run


def test_a_terminal_is_told_of_compiling_which_only_an_edit_repeats(add_one, tmp_path):
    first, second = add_one(ON_A_TERMINAL), add_one(ON_A_TERMINAL)
    assert first.stderr.count("`widemargin compile`") == 1
    assert (second.stdout, second.stderr) == ("11\n", "")
    (tmp_path / "helper.py").write_text(HELPER.format(20))
    edited = add_one()
    assert (edited.stdout, edited.stderr) == ("21\n", "")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_fails_no_call(add_one, tmp_path):
    run = add_one("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))")
    assert (run.stdout, run.stderr) == ("11\n", "")
    assert not list(tmp_path.rglob("*.nbc"))


def test_a_read_only_install_uses_the_code_kept_in_it(add_one, tmp_path):
    read_only = """
import tempfile
def refuse(*_, **__):
    raise PermissionError
tempfile.TemporaryFile = refuse
"""
    add_one()
    run = add_one(read_only + ON_A_TERMINAL, XDG_CACHE_HOME=str(tmp_path / "home"))
    assert (run.stdout, run.stderr) == ("11\n", "")


def test_without_the_compiler_one_message_names_the_cause(add_one):
    run = add_one(NUMBA_DISABLE_JIT="1")
    assert run.returncode == 1
    assert "NUMBA_DISABLE_JIT is set" in run.stderr.splitlines()[-1]
