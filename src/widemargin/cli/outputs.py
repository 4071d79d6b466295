"""The guard on every file that a command writes: never over an input, nor over another kind."""

import errno
import io
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from widemargin.formats.files import FilePath, is_replaced, open_input, plain_suffix

_HEAD_BYTES = 2**14


class _Kind(NamedTuple):
    name: str
    #: How such a file begins.
    start: bytes
    #: Names that no other kind has. They settle a file whose start is damaged or unknown.
    suffixes: tuple[str, ...] = ()


_MODEL_FILE = rb"widemargin model [\d ]+\n"
_NUMBER = rb"[-+]?(?:[\d.]+(?:e[-+]?\d+)?|inf|nan)"
#: In the order in which they are tried.
_KINDS = {
    "checkpoint": _Kind("a checkpoint", _MODEL_FILE + rb'\{"dict":\[\["checkpoint"'),
    "model": _Kind("a widemargin model", _MODEL_FILE, (".wm",)),
    "onnx": _Kind("an ONNX graph", rb"\x08[\x01-\x20]\x12", (".onnx",)),
    "c": _Kind("C that widemargin wrote", rb"/\*[^\n]*by widemargin"),
    "report": _Kind("an HTML page", rb"\s*<!doctype html", (".html", ".htm")),
    "plot": _Kind(
        "a picture",
        rb"\x89PNG|%PDF|%!PS|\xff\xd8\xff|<\?xml[^>]*>\s*<(!doctype )?svg",
        (".png", ".svg", ".svgz", ".pdf", ".tif", ".tiff", ".webp", ".pgf"),
    ),
    "libsvm_model": _Kind("a LIBSVM model", rb"svm_type\s", (".model",)),
    "libsvm_range": _Kind("a range file", rb"[xy]\r?\n%b %b\r?\n" % (_NUMBER, _NUMBER)),
    "libsvm_predictions": _Kind(
        "svm-predict's output",
        rb"labels( -?\d+)+\r?\n|label normal outlier\r?\n|(%b\r?\n)+[-+.\de\r]*\Z" % _NUMBER,
    ),
    "predictions": _Kind(
        "a table of predictions", rb"([^\n]*[,\t])?(prediction|anomaly[,\t]score)[,\t\r\n]"
    ),
}


def check_outputs(inputs: Iterable[FilePath | None], **outputs: FilePath | None) -> None:
    """Refuse, before the work starts, an output that cannot be written or would destroy a file.

    Each keyword is a key of `_KINDS`, and says what the command will write at that path.
    """
    taken = [Path(path) for path in inputs if path]
    for key, given in outputs.items():
        kind = _KINDS[key]
        if not given:
            continue
        path = Path(given)
        if path.is_dir() or not path.parent.is_dir():
            code = errno.EISDIR if path.is_dir() else errno.ENOENT
            raise OSError(code, os.strerror(code), str(path))
        if (path.is_file() or not path.exists()) and any(_are_one(path, other) for other in taken):
            raise ValueError(f"{path} is named twice: writing it would destroy what it holds.")
        taken.append(path)
        if is_replaced(path) and path.stat().st_size and (found := _kind_of(path)) is not kind:
            holds = f"is {found.name}, not" if found else "exists, and is not"
            raise ValueError(
                f"{path} {holds} {kind.name}: writing it would destroy what it holds. "
                "Name another file, or delete this one first."
            )


def _are_one(first: Path, second: Path) -> bool:
    if first.exists() or second.exists():
        return first.exists() and second.exists() and first.samefile(second)
    # Before they exist, nothing says whether the disk tells case and composed accents apart.
    one, other = (unicodedata.normalize("NFD", os.path.realpath(path)) for path in (first, second))
    return one.casefold() == other.casefold()


def _kind_of(path: Path) -> _Kind | None:
    head, kinds = _head(path), _KINDS.values()
    by_content = (kind for kind in kinds if re.match(kind.start, head, re.IGNORECASE))
    by_name = (kind for kind in kinds if plain_suffix(path) in kind.suffixes)
    return next(by_content, None) or next(by_name, None)


def _head(path: Path) -> bytes:
    """Return the first bytes. For a workbook or a Parquet file, that is its header as CSV."""
    try:
        with open_input(path) as file:
            head = file.read(_HEAD_BYTES)
            if head.startswith(b"PAR1"):
                from pyarrow.parquet import read_schema

                names = read_schema(file).names
            elif head.startswith(b"PK") and plain_suffix(path) == ".xlsx":
                from openpyxl import load_workbook

                book = load_workbook(io.BytesIO(head + file.read()), read_only=True)
                names = next(book.active.values) if len(book.sheetnames) == 1 else ()
            else:
                return head.removeprefix(b"\xef\xbb\xbf")
    except Exception:  # Each library has its own errors, and what cannot be read is of no kind.
        return b""
    return f"{','.join(map(str, names))}\n".encode()
