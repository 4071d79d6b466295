"""The two decorators of compiled loops.

Loops are Python that Numba turns into machine code: when the wheel is built or, in a checkout, at
their first call. They allocate nothing, so the code needs no runtime.
"""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated, Any, NoReturn, TypeVar, cast, overload

import numpy as np

from widemargin.runtime.native.entry_points import EntryPoint
from widemargin.runtime.native.registry import ENTRY_POINTS, HELPERS, Helper

Function = TypeVar("Function", bound=Callable[..., Any])

#: A Python function that a loop is given, for `call_python`.
Callback = Annotated[Any, "callback"]

#: An unsigned index spares Numba's check for a negative one.
unsigned = cast(Callable[[Any], int], np.uintp)


@overload
def entry_point(function: Function, /) -> Function: ...
@overload
def entry_point(*, reorder: bool) -> Callable[[Function], Function]: ...
def entry_point(function: Any = None, /, *, reorder: bool = False) -> Any:
    """Make a loop that Python calls, and that runs without the GIL. Loops may call it too.

    Its annotations are its types: `int`, `float`, `bool`, the arrays of `runtime.arrays`, and
    tuples and named tuples of these. A call with other types raises TypeError. It is built once for
    each member of a union, and a union that appears twice takes the same member in both places.
    It returns None, a number or a tuple of numbers. With `reorder`, its sums may be reordered so
    that they vectorise; NaN and ∞ survive.
    """
    if function is None:
        return partial(entry_point, reorder=reorder)
    entry, signature = EntryPoint(function), inspect.signature(function)
    count = len(signature.parameters)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if keywords or len(arguments) != count:
            bound = signature.bind(*arguments, **keywords)
            bound.apply_defaults()
            arguments = bound.args
        return entry.run(arguments)

    HELPERS[call] = HELPERS[function] = Helper(function, inline=False, reorder=reorder)
    ENTRY_POINTS[call] = entry
    return call


@overload
def helper(function: Function, /) -> Function: ...
@overload
def helper(*, inline: bool = ..., reorder: bool = ...) -> Callable[[Function], Function]: ...
def helper(function: Any = None, /, *, inline: bool = False, reorder: bool = False) -> Any:
    """Let loops call a function, or a named tuple's method. It stays plain Python for Python.

    It takes whatever types its callers pass. With `inline`, it is always compiled into them.
    """
    if function is None:
        return partial(helper, inline=inline, reorder=reorder)
    HELPERS[function] = Helper(function, inline, reorder)
    return function


@helper(inline=True, reorder=True)
def summed(total: float, term: float) -> float:
    """Add a term to a sum that may be reordered, and leave the term as it is written."""
    return total + term


def call_python(function: Callback, *arguments: Any) -> int:
    """Call a function with the GIL, and return its int, or 0 for None.

    Its exception ends the entry point. An array arrives as a writable `memoryview` of its bytes,
    which lasts only for the call.
    """
    only_in_loops()


def only_in_loops() -> NoReturn:
    """The Python body of an operation, which `runtime.codegen` defines."""
    raise TypeError("Only a compiled loop can call this operation.")
