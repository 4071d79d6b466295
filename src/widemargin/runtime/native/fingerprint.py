"""A digest of all that goes into an entry point's machine code, so that no stale build is run."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from widemargin.runtime.native.registry import HELPERS


def fingerprint(function: Callable[..., Any], signature: Any) -> str:
    """Return a digest of the signature, the compiler, and the code and constants that it reaches.

    It reads bytecode, not files, so that an edit rebuilds only the entry points that it changes.
    """
    digest = hashlib.sha256(_compiler())
    for part in _parts((function, signature), {}):
        digest.update(repr(part).encode())
    return digest.hexdigest()[:24]


@cache
def _compiler() -> bytes:
    runtime = Path(__file__).parents[1]
    files = [runtime / "simd.py", *sorted(runtime.glob("codegen/*.py"))]
    return b"".join([sys.implementation.cache_tag.encode(), *map(Path.read_bytes, files)])


def _parts(value: Any, seen: dict[Any, int]) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from _parts(tuple(value.items()), seen)
    elif isinstance(value, tuple):
        yield from _parts(type(value), seen)
        yield len(value)
        for item in value:
            yield from _parts(item, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_argcount
        yield from _parts(value.co_consts, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif not callable(value):
        yield value
    elif value in seen:
        yield seen[value]
    else:
        seen[value] = len(seen)
        yield getattr(value, "__module__", None), value.__name__
        yield from _parts(_contents(value), seen)


def _contents(value: Callable[..., Any]) -> tuple[Any, ...]:
    """Return what a loop can reach through a class or a function."""
    if isinstance(value, type):
        methods = [item for item in vars(value).values() if callable(item) and item in HELPERS]
        members = [member.value for member in getattr(value, "__members__", {}).values()]
        fields = getattr(value, "_fields", ()), getattr(value, "_field_defaults", {})
        return *fields, *methods, *members
    if value not in HELPERS:
        return ()
    source, *options = HELPERS[value]
    names = sorted(_names(source.__code__))
    used = [source.__globals__[name] for name in names if name in source.__globals__]
    used += [cell.cell_contents for cell in source.__closure__ or ()]
    for module in [item for item in used if isinstance(item, ModuleType)]:
        used += [vars(module)[name] for name in names if name in vars(module)]
    return source.__code__, source.__defaults__, source.__kwdefaults__, *options, *used


def _names(code: CodeType) -> set[str]:
    inner = [_names(item) for item in code.co_consts if isinstance(item, CodeType)]
    return set(code.co_names).union(*inner)
