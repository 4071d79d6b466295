"""Opening users' files: compression by suffix, and outputs that appear whole or not at all."""

import bz2
import errno
import gzip
import io
import lzma
import os
import secrets
import stat
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO, TextIO, TypeAlias

from widemargin.formats.limits import MAX_LINE, long_line

FilePath: TypeAlias = str | os.PathLike[str]

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@contextmanager
def open_input(path: FilePath) -> Iterator[BinaryIO]:
    """Open a file as bytes, decompressed if its suffix says so. Damage raises a `ValueError`."""
    suffix = Path(path).suffix.lower()
    with COMPRESSIONS.get(suffix, open)(path, "rb") as file:
        try:
            yield file
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            # The decompressors' errors are the only ones that have no error number.
            if suffix not in COMPRESSIONS or getattr(error, "errno", None) is not None:
                raise
            raise ValueError(f"{path} is damaged, or is not a {suffix} file: {error}") from error


@contextmanager
def atomic_output(path: FilePath) -> Iterator[BinaryIO]:
    """Open a binary file, compressed if its suffix says so, that replaces `path` at the end.

    After any failure an existing file is as it was. A link is followed and permissions are kept.
    Pipes, devices and this process's own standard streams cannot be replaced, and are written to.
    """
    with ExitStack() as stack:
        file = stack.enter_context(_stream(path) or _replacement(path))
        if compress := COMPRESSIONS.get(Path(path).suffix.lower()):
            file = stack.enter_context(compress(file, "wb"))
        yield file


def plain_suffix(path: FilePath) -> str:
    """Return the suffix in lower case, without that of any compression."""
    name = Path(Path(path).name.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix


def is_replaced(path: FilePath) -> bool:
    """Return whether `atomic_output` would take the place of a file that exists."""
    return Path(path).is_file() and _standard_stream(Path(path).stat()) is None


def _standard_stream(status: os.stat_result) -> int | None:
    """Return the descriptor of standard output or error, if that is the file with this status."""
    for descriptor in 1, 2:
        with suppress(OSError):  # The stream may be closed.
            # Windows gives NUL, the console and pipes the same file number, 0.
            if status.st_ino and os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
    return None


def _stream(path: FilePath) -> BinaryIO | None:
    try:
        status = Path(path).stat()
    except FileNotFoundError:
        return None
    if descriptor := _standard_stream(status):
        (sys.stdout if descriptor == 1 else sys.stderr).flush()
        return os.fdopen(os.dup(descriptor), "wb")
    return None if stat.S_ISREG(status.st_mode) else Path(path).open("wb")


@contextmanager
def _replacement(path: FilePath) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".widemargin-{secrets.token_hex(6)}.part")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            # The caller may close its own handle, as a text wrapper does.
            with os.fdopen(os.dup(file.fileno()), "wb") as handle:
                yield handle
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename != str(draft):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):  # It is gone by now, unless something failed.
            draft.unlink()


def require_extra(module: str, extra: str, path: FilePath | None) -> None:
    if not find_spec(module):
        raise ImportError(f"{path} needs the extra {extra!r}: pip install 'widemargin[{extra}]'")


@contextmanager
def open_for_library(path: FilePath, kind: str) -> Iterator[BinaryIO]:
    """Yield the whole file, for a library that raises errors of every class for a damaged one."""
    with open_input(path) as file, warnings.catch_warnings(action="ignore"):
        try:
            yield io.BytesIO(file.read())
        except MemoryError:
            raise
        except Exception as error:
            cause = str(error).strip().rstrip(".")[:200] or "it ends too soon"
            raise ValueError(f"{path} cannot be read as {kind}: {cause}.") from error


@contextmanager
def open_text(path: FilePath, encoding: str) -> Iterator[TextIO]:
    """Open a file as text, with its line ends as they are."""
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    try:
        with open_input(path) as binary, io.TextIOWrapper(binary, codec, newline="") as file:
            yield file
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text. Save it as 'CSV UTF-8', or name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from None


def bounded_lines(file: TextIO, path: FilePath) -> Iterator[str]:
    while line := file.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise long_line(path)
        yield line
