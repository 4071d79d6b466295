"""The one way in which hot loops are compiled, and kept on disk for later processes."""

import inspect
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, wraps
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event
from numba.extending import overload, register_jitable

from widemargin.runtime.threads import stop_if_abandoned

Function = TypeVar("Function", bound=Callable[..., Any])
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

#: An unsigned index spares Numba's check for a negative one.
unsigned = cast(Callable[[Any], int], np.uintp)

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_NOTICE = (
    "widemargin: compiling its loops for this processor, which takes some seconds. They are kept "
    "for later runs, and `widemargin compile` prepares them all."
)
#: The modules whose code can end up inside a compiled function of another module.
_sources = {__name__, "widemargin.runtime.simd", "widemargin.runtime.blas"}


def compiled(function: Function) -> Function:
    """Compile on first call, keep the result on disk, and run without the GIL."""
    return _entry_point(function)


def compiled_sums(function: Function) -> Function:
    """As `compiled`, but sums may be reordered so that they vectorise. NaN and ∞ survive."""
    return _entry_point(function, fastmath={"reassoc", "contract"})


def in_place(function: Function) -> Function:
    """As `compiled`, for a function that makes no array, and so need not count references."""
    return _entry_point(function, _nrt=False)


def pasted(function: Function) -> Function:
    """Paste a helper into its only caller. Compiled alone, it would compile all it calls again."""
    return _helper(function, inline="always")


def inlined(function: Function) -> Function:
    """Compile a helper into each of its compiled callers."""
    return _helper(function, forceinline=True)


def shared(function: Function) -> Function:
    """Leave a helper as plain Python, and let compiled loops call it too."""
    _sources.add(function.__module__)
    return cast(Function, register_jitable(**_OPTIONS, forceinline=True)(function))


def subroutine(function: Function) -> Function:
    """Compile a long helper, which only compiled code calls."""
    return _helper(function, fastmath=False, forceinline=False)


def by_class(
    method: Callable[Concatenate[Any, Parameters], Result],
) -> Callable[Concatenate[Any, Parameters], Result]:
    """Return a `subroutine` that calls its first argument's method of this name.

    That argument is a NamedTuple. The method is chosen when the caller is compiled.
    """

    def generic(instance: Any, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        raise TypeError(f"Only compiled code can call {method.__name__}.")

    @wraps(method)
    def choose(kind: Any, *_: Any) -> Any:
        return getattr(kind.instance_class, method.__name__)

    options = {**_OPTIONS, "fastmath": False, "no_cpython_wrapper": True}
    overload(generic, jit_options=options)(choose)
    generic.__module__ = method.__module__
    _sources.add(method.__module__)
    return generic


def _helper(function: Function, **options: Any) -> Function:
    _sources.add(function.__module__)
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS, **options)(function))


def _add(total: float, term: float) -> float:
    return total + term


#: Add a term to a sum that may be reordered, so that it vectorises, and leave the term as written.
summed = _helper(_add, forceinline=True, fastmath={"reassoc"})


def _entry_point(function: Function, **options: Any) -> Function:
    if numba.config.DISABLE_JIT:
        return cast(Function, _refuse)
    _sources.add(function.__module__)
    dispatcher = numba.njit(nogil=True, **_OPTIONS, **options)(function)
    dispatcher._cache = _Cache(function)  # Numba has no public way to give a function a cache.
    return cast(Function, dispatcher)


def _refuse(*_: Any) -> NoReturn:
    raise OSError(
        "widemargin's vector loops exist only as compiled code, but NUMBA_DISABLE_JIT is set. "
        "Unset it."
    )


@cache
def _checksum(name: str) -> int:
    """Return a checksum of a module, and of the modules that it takes compiled code from."""
    module = sys.modules[name]
    homes = {
        value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
        for value in vars(module).values()
    }
    imported = sum(_checksum(home) for home in _sources & homes - {name})
    loader: Any = module.__loader__
    return zlib.crc32(loader.get_data(module.__file__), imported % 2**32)


class _BesideSource(caching.InTreeCacheLocator):
    """The package's own `__pycache__`, even if this user may not write to it."""

    def ensure_cache_path(self) -> None:
        pass


class _InstalledFiles(caching.CompileResultCacheImpl):
    _locator_classes = (_BesideSource,)


class _InstalledCache(caching.FunctionCache):
    _impl_class = _InstalledFiles


class _Cache(caching.NullCache):
    """Numba's cache on disk, but a folder that is full or read-only never fails a call."""

    def __init__(self, function: Any) -> None:
        self.function = function

    @cached_property
    def folders(self) -> list[Any]:
        """Return the first folder that Numba can write to, then the one filled at install time."""
        # Numba notices edits to a function's own file only, so the name covers the others.
        self.function.__qualname__ += f"_{_checksum(self.function.__module__):x}"
        found = []
        with suppress(RuntimeError):
            found.append(caching.FunctionCache(self.function))
        if not numba.config.CACHE_DIR:
            with suppress(RuntimeError):
                found.append(_InstalledCache(self.function))
        return found

    def load_overload(self, signature: Any, context: Any) -> Any:
        for folder in self.folders:
            with suppress(OSError):
                if (result := folder.load_overload(signature, context)) is not None:
                    return result
        _before_compiling()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        for folder in self.folders[:1]:
            with suppress(OSError):
                folder.save_overload(signature, result)


class _Interruptible(event.Listener):
    """Lets Ctrl-C end a compilation in a pool thread, between two of the compiler's passes."""

    def on_start(self, _: Any) -> None:
        stop_if_abandoned()

    def on_end(self, _: Any) -> None:
        pass


@cache
def _before_compiling() -> None:
    event.register("numba:run_pass", _Interruptible())
    if sys.stderr is not None and sys.stderr.isatty():
        print(_NOTICE, file=sys.stderr)
