"""How a command ends: one plain message and an exit status, never a traceback."""

import io
import os
import sys
import warnings
from collections.abc import Callable

#: As a shell reports a process that SIGINT or SIGPIPE ended.
INTERRUPTED, PIPE_CLOSED = 130, 141
#: As keys, in order: what the running command has warned of. A report repeats them.
shown_warnings: dict[str, None] = {}


def run_command(function: Callable[[], object]) -> int:
    """Call `function`, and return the exit status. Faults of the input become messages."""
    shown_warnings.clear()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a label's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            function()
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (ValueError, OSError, ImportError, MemoryError) as error:
        print(f"error: {_describe(error)}", file=sys.stderr)
        return 1
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {error}".strip()
    return str(error)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    """Print each warning once, although every fold or chunk of rows may raise it again."""
    if str(message) not in shown_warnings:
        shown_warnings[str(message)] = None
        print(f"warning: {message}", file=sys.stderr)
