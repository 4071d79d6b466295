"""Two limits on SymPy: one on time for a whole request, and one on work for each method.

SymPy can spend hours in one integer operation, which neither a signal nor a thread can
interrupt. So each request runs in a child process, which is killed at `max_time`. Inside it,
`attempt` gives up on a slow method to try the next. It counts function calls and reads no clock,
so a busy machine reaches the same answer as an idle one, unless the process is killed first.
"""

import contextlib
import faulthandler
import inspect
import io
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from types import FrameType
from typing import IO, Any, TypeVar

from sympy.core.random import seed
from sympy.external.pythonmpq import PythonMPQ

T = TypeVar("T")

LONGEST_TIME = 86_400
# The calls allowed for each second of max_time: about what a slow core makes.
CALLS_PER_SECOND = 300_000
# SymPy reads exp(10⁹x) as a polynomial of degree 10⁹, and these write out its zeros with no call.
_COUNTED_BY_LINE = {"dup_from_dict", "dmp_from_dict"}
# The fractions in a Gröbner basis can grow to thousands of digits. Reducing one takes time in
# proportion to the square of its length: about that of a call at this many bits.
_NEW_FRACTION, _BITS_PER_CALL = PythonMPQ._new.__code__, 2000


class OutOfCalls(BaseException):
    """This is not an Exception, which SymPy would catch."""


# SymPy and mpmath have many ways to say that a method does not apply.
FAILURES: tuple[type[BaseException], ...] = (OutOfCalls, Exception)


@dataclass
class Request:
    calls_left: int = 30 * CALLS_PER_SECOND
    ran_out: bool = False  # whether any method used up its share of the calls
    answers: IO[bytes] | None = None


request = Request()  # a child process serves just one


def run_limited(max_time: float, function: Callable[..., T], *arguments: Any) -> T:
    """Return `function(*arguments)`, or the last answer that it reported within `max_time`."""
    if not isinstance(max_time, Real) or not 0 < max_time <= LONGEST_TIME:
        raise ValueError(f"max_time must be in (0, {LONGEST_TIME}] seconds, not {max_time!r}")
    try:
        output = subprocess.run(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            input=pickle.dumps((float(max_time), function, arguments)),
            capture_output=True,
            check=True,
            timeout=max_time,
            # The fixed hash seed makes SymPy's choices, and so the answers, repeatable.
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "0"},
        ).stdout
    except subprocess.TimeoutExpired as expired:
        output = expired.stdout or b""
    except subprocess.CalledProcessError as failure:
        message = failure.stderr.decode(errors="replace")
        raise ChildProcessError(f"the solver failed:\n{message}") from None
    answer: T | Exception = TimeoutError(
        f"no answer within the time limit of {max_time:g} s: raise it or simplify the problem"
    )
    with io.BytesIO(output) as answers, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            answer = pickle.load(answers)
    if isinstance(answer, Exception):
        raise answer
    return answer


def serve() -> None:
    """Answer one request from standard input: the child's side of `run_limited`."""
    max_time, function, arguments = pickle.load(sys.stdin.buffer)
    request.calls_left, request.answers = int(max_time * CALLS_PER_SECOND), sys.stdout.buffer
    faulthandler.dump_traceback_later(max_time + 5, exit=True)  # in case the parent is gone
    seed(0)  # SymPy tries its rules in a random order
    try:
        report(function(*arguments))
    except ValueError as mistake:
        report(ValueError(str(mistake)))


def report(answer: object) -> None:
    """Send the parent the answer that stands if this process is killed before the next one."""
    if request.answers:
        request.answers.write(pickle.dumps(answer))
        request.answers.flush()


def attempt(share: float, function: Callable[..., T], *arguments: Any) -> T | None:
    """Return `function(*arguments)`, or None if it fails or makes `share` of the calls left."""
    tracer, reserve = sys.gettrace(), int((1 - share) * request.calls_left)
    request.calls_left -= reserve
    sys.settrace(_count_call)
    try:
        return function(*arguments)
    except FAILURES:
        return None
    finally:
        request.calls_left += reserve
        sys.settrace(tracer)


def _count_call(frame: FrameType, event: str, argument: object) -> Any:
    code = frame.f_code
    if code.co_filename == "<frozen importlib._bootstrap>":  # an import is free, and must finish
        left, request.calls_left = request.calls_left, sys.maxsize
        return partial(_restore_on_return, left)
    request.calls_left -= 1
    if code is _NEW_FRACTION:
        parts = frame.f_locals
        bits = parts["numerator"].bit_length() + parts["denominator"].bit_length()
        request.calls_left -= bits**2 // _BITS_PER_CALL**2
    # A generator that is being closed would swallow the exception.
    if request.calls_left < 0 and not code.co_flags & inspect.CO_GENERATOR:
        request.ran_out = True
        raise OutOfCalls
    return _count_call if code.co_name in _COUNTED_BY_LINE else None


def _restore_on_return(calls_left: int, frame: FrameType, event: str, argument: object) -> None:
    if event == "return":
        request.calls_left = calls_left
