"""How a command ends: one plain message and an exit status, never a traceback."""

import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from widemargin.formats.terminal import PrintableOutput, printable

#: As a shell reports a process that SIGPIPE ended: 128 and the signal's number.
PIPE_CLOSED = 141
#: As keys, in order: what the running command has warned of. A report repeats them.
shown_warnings: dict[str, None] = {}


class _Signalled(KeyboardInterrupt):
    """`kill`, or a closed terminal. Its argument is the signal's number."""


def run_command(function: Callable[[], object]) -> int:
    """Call `function`, and return the exit status. Faults of the input become messages."""
    shown_warnings.clear()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a label's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    output: Any = PrintableOutput(sys.stdout)
    try:
        with warnings.catch_warnings(), redirect_stdout(output), _signals_interrupting():
            warnings.showwarning = _show_warning
            function()
        sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        print("interrupted", file=sys.stderr)
        return 128 + int(interrupt.args[0] if isinstance(interrupt, _Signalled) else signal.SIGINT)
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (ValueError, OSError, ImportError, MemoryError) as error:
        print(f"error: {printable(_describe(error))}", file=sys.stderr)
        return 1
    return 0


@contextmanager
def _signals_interrupting() -> Iterator[None]:
    """Make the signals that end a process act like Ctrl-C, so that no half-written file stays."""

    def interrupt(number: int, _: object) -> None:
        raise _Signalled(number)

    is_main = threading.current_thread() is threading.main_thread()  # No other may set a handler.
    ending = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    # A signal that is ignored, as by nohup, stays so.
    taken = [number for number in ending if is_main and signal.getsignal(number) is signal.SIG_DFL]
    for number in taken:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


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
        print(f"warning: {printable(str(message))}", file=sys.stderr)
