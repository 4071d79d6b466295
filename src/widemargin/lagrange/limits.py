"""Time limits that really stop SymPy.

SymPy can spend hours in one integer operation, which neither a signal nor a thread can
interrupt. So each request runs in a child process that can be killed. Inside it, `attempt`
gives up on one slow method early enough to try the next.
"""

import _thread
import faulthandler
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from numbers import Real
from typing import Any, TypeVar

from sympy.polys.polyerrors import BasePolynomialError

T = TypeVar("T")

LONGEST_TIME = 86_400
# How SymPy and mpmath say that a method does not apply.
_FAILURES = (NotImplementedError, BasePolynomialError, ArithmeticError, RecursionError)
# Only ever simulated. Windows has no spare signal, and ends a process without one.
_ALARM = getattr(signal, "SIGUSR1", signal.SIGTERM)

_deadlines: list[float] = []
_end = time.monotonic() + LONGEST_TIME


class _Expired(BaseException):
    """Not an Exception, which SymPy would catch."""


def run_limited(max_time: float, function: Callable[..., T], *arguments: Any) -> T:
    """Return `function(*arguments)`, computed in a process that is killed after `max_time`."""
    if not isinstance(max_time, Real) or not 0 < max_time <= LONGEST_TIME:
        raise ValueError(f"max_time must be in (0, {LONGEST_TIME}] seconds, not {max_time!r}")
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            input=pickle.dumps((time.time() + max_time, function, arguments)),
            capture_output=True,
            timeout=max_time,
            # The fixed hash seed makes SymPy's choices, and so the answers, repeatable.
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "0"},
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(
            f"no answer within the time limit of {max_time:g} s: raise it or simplify the problem"
        ) from None
    if child.returncode:
        raise ChildProcessError(f"the solver failed:\n{child.stderr.decode(errors='replace')}")
    answer: T | ValueError = pickle.loads(child.stdout)
    if isinstance(answer, ValueError):
        raise answer
    return answer


def serve() -> None:
    """The child's side of `run_limited`."""
    global _end
    end, function, arguments = pickle.load(sys.stdin.buffer)
    left = max(end - time.time(), 0)
    _end = time.monotonic() + left
    faulthandler.dump_traceback_later(left + 5, exit=True)  # in case the parent is gone
    try:
        answer = function(*arguments)
    except ValueError as mistake:
        answer = ValueError(str(mistake))
    pickle.dump(answer, sys.stdout.buffer)


def attempt(share: float, function: Callable[..., T], *arguments: Any) -> T | None:
    """Return `function(*arguments)`, or None if it fails or takes `share` of the time left.

    For the main thread only, which in the child is the only one.
    """
    now = time.monotonic()
    depth = len(_deadlines)
    deadline = now + share * max(min(_deadlines, default=_end) - now, 0)
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(max(deadline - time.monotonic(), 0.02)):
            _thread.interrupt_main(_ALARM)

    handler = signal.signal(_ALARM, _expire)
    try:
        try:
            _deadlines.append(deadline)
            threading.Thread(target=watch, daemon=True).start()
            return function(*arguments)
        finally:
            del _deadlines[depth:]
    except (_Expired, *_FAILURES):
        return None
    finally:
        finished.set()
        signal.signal(_ALARM, handler)


def _expire(*_: object) -> None:
    if time.monotonic() >= min(_deadlines, default=math.inf):
        raise _Expired
