"""Where machine code comes from: the wheel or, failing that, a cache of this user's builds."""

import ctypes
import hashlib
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from widemargin.runtime.native.entry_points import Variant
from widemargin.runtime.native.fingerprint import fingerprint
from widemargin.runtime.native.imports import value_of
from widemargin.runtime.native.levels import current_level

#: A wheel has a folder here for each level, with a library for each variant.
SHIPPED = Path(__file__).parents[1] / "built"
#: What a library exports: its wrapper, the names of its imports, and a slot for each of them.
WRAPPER, IMPORTS, SLOT = "widemargin_call", "widemargin_imports", "widemargin_import.{}"

#: Returns the address of a symbol.
Symbols = Callable[[str], int]

_NOTICE = (
    "widemargin: compiling its loops for this processor, which can take a minute. They are kept "
    "for later runs, and `widemargin compile` prepares them all."
)


def load(variant: Variant) -> Callable[[tuple[Any, ...]], Any]:
    """Return the variant's wrapper, which takes the tuple of arguments."""
    shipped = _shipped_file(variant)
    address_of = _open_library(shipped) if shipped.exists() else _open_own_build(variant)
    for name in ctypes.string_at(address_of(IMPORTS)).decode().split():
        ctypes.c_size_t.from_address(address_of(SLOT.format(name))).value = value_of(name)
    return ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(address_of(WRAPPER))


def is_built(variant: Variant) -> bool:
    return _shipped_file(variant).exists() or _read(_cached_file(variant)) is not None


def build(variant: Variant) -> None:
    """Put the variant in the cache. Raises OSError if that cannot be written."""
    path = _cached_file(variant)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        code = _compile(variant, linked=path.suffix == ".so")
        draft = Path(folder, path.name)
        draft.write_bytes(code + hashlib.sha256(path.name.encode() + code).digest())
        draft.replace(path)


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(home, "widemargin")


def _shipped_file(variant: Variant) -> Path:
    return SHIPPED / current_level().name / f"{variant.name}.so"


def _cached_file(variant: Variant) -> Path:
    """Return the place of a shared library or, where there is no linker, of an object file."""
    suffix = "so" if sys.platform == "linux" and find_spec("ziglang") else "o"
    target = f"{sys.platform}-{platform.machine()}-{current_level().name}"
    key = fingerprint(variant.function, variant.signature)
    return cache_folder() / target / f"{variant.name}-{key}.{suffix}"


def _read(path: Path) -> bytes | None:
    """Return a file's code, if it is there and matches the digest at its end."""
    with suppress(OSError):
        content = path.read_bytes()
        code, digest = content[:-32], content[-32:]
        if hashlib.sha256(path.name.encode() + code).digest() == digest:
            return code
    return None


def _open_own_build(variant: Variant) -> Symbols:
    path = _cached_file(variant)
    with suppress(OSError):  # A cache that is full or read-only never fails a call.
        if _read(path) is None:
            build(variant)
        if code := _read(path):
            return _open_library(path) if path.suffix == ".so" else _open_object(code)
    return _open_object(_compile(variant, linked=False))


def _open_library(path: Path) -> Symbols:
    library = ctypes.CDLL(str(path))
    return lambda name: ctypes.addressof(ctypes.c_char.in_dll(library, name))


def _open_object(code: bytes) -> Symbols:
    from widemargin.runtime.codegen.machine_code import load_object

    return load_object(code)


def _compile(variant: Variant, linked: bool) -> bytes:
    if not find_spec("numba"):
        raise ImportError(
            f"{variant.name} is not built for this processor, and Numba is not there to build it. "
            "Install widemargin again."
        )
    _announce()
    from widemargin.runtime.codegen import machine_code

    if linked:
        return machine_code.shared_libraries(variant, platform.machine(), [current_level()])[0]
    return machine_code.object_file(variant, current_level())


@cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print(_NOTICE, file=sys.stderr)
