import subprocess
import sys
import warnings

import pytest

import widemargin
from widemargin.cli.failures import run_command
from widemargin.cli.main import main


def raising(error):
    def function():
        raise error

    return function


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (ValueError("C is wrong"), 1, "error: C is wrong\n"),
        (FileNotFoundError(2, "No such file", "a.csv"), 1, "error: a.csv: No such file\n"),
        (ImportError("Install the extra"), 1, "error: Install the extra\n"),
        (MemoryError(), 1, "error: There is not enough memory.\n"),
        (KeyboardInterrupt(), 130, "interrupted\n"),
    ],
)
def test_a_failure_is_one_line(error, status, message, capsys):
    assert run_command(raising(error)) == status
    assert capsys.readouterr().err == message


def test_a_warning_is_one_line(capsys):
    assert run_command(lambda: warnings.warn("Mind the gap", stacklevel=1)) == 0
    assert capsys.readouterr().err == "warning: Mind the gap\n"


def test_a_closed_pipe_ends_the_command_quietly():
    code = (
        "from widemargin.cli.failures import run_command\n"
        "raise SystemExit(run_command(lambda: [print(i) for i in range(10**6)]))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"widemargin {widemargin.__version__}\n"


def test_help_loads_nothing_heavy():
    code = "import sys, widemargin.cli.main; print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
