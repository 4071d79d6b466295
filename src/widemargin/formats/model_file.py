"""The model file: a JSON description, the bytes of its arrays, and a checksum.

It holds plain data only, so reading one never runs code. docs/model-file.md has the layout.
"""

import hashlib
import json
import math
import re
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse

from widemargin.formats.files import FilePath, atomic_output, open_input
from widemargin.formats.sparse import check_compressed
from widemargin.runtime.arrays import Array

VERSION = 1
MAX_JSON_BYTES = 2**28
MAX_ARRAY_BYTES = 2**35

_MAGIC = b"widemargin model "
_ALIGNMENT = 16
#: Little-endian truth values, numbers, text and times. Anything else could hold a pointer.
_DTYPE = re.compile(r"[<|][biufUSMm][1-9]\d*(\[\w+\])?")
_CSR_KINDS = {"csr_array": sparse.csr_array, "csr_matrix": sparse.csr_matrix}


def write_model_file(path: FilePath, content: Any) -> None:
    packer = _Packer()
    text = json.dumps(packer.pack(content), allow_nan=False, separators=(",", ":")).encode() + b"\n"
    _check_sizes(path, len(text), packer.size)
    checksum = hashlib.sha256()
    with atomic_output(path) as file:
        for part in _head(VERSION, len(text), packer.size), text, *packer.parts:
            checksum.update(part)
            file.write(part)
        file.write(checksum.digest())


def read_model_file(path: FilePath) -> Any:
    with open_input(path) as file:
        head = file.readline(80)
        text_size, array_size = _read_head(path, head)
        text, arrays, stated = (_read(path, file, size) for size in (text_size, array_size, 32))
        checksum = hashlib.sha256(head + text)
        checksum.update(arrays)
        if checksum.digest() != stated or file.read(1):
            raise damaged(path, "its checksum does not match")
    try:
        return _unpack(json.loads(text), arrays)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise damaged(path, error) from error


def is_storable(value: Any) -> bool:
    try:
        _Packer().pack(value)
    except TypeError:
        return False
    return True


def damaged(path: FilePath, cause: object) -> ValueError:
    return ValueError(f"{path} is damaged: {str(cause).rstrip('.')}.")


def _head(*numbers: int) -> bytes:
    return _MAGIC + b"%d %d %d\n" % numbers


def _read_head(path: FilePath, head: bytes) -> tuple[int, int]:
    if not head:
        raise damaged(path, "it is empty")
    if head.startswith(b"svm_type"):
        raise ValueError(f"{path} is a LIBSVM model. Convert it with 'widemargin convert'.")
    if not (head.startswith(_MAGIC) or _MAGIC.startswith(head)):
        raise ValueError(f"{path} is not a widemargin model file.")
    numbers = [int(word) for word in re.findall(rb"\d+", head)]
    if numbers and numbers[0] > VERSION:
        raise ValueError(
            f"{path} was written by a newer widemargin (format {numbers[0]}; this one reads up to "
            f"{VERSION}). Upgrade widemargin."
        )
    if len(numbers) != 3 or head != _head(*numbers):
        raise damaged(path, "its first line is cut short or altered")
    _check_sizes(path, numbers[1], numbers[2])
    return numbers[1], numbers[2]


def _check_sizes(path: FilePath, text_size: int, array_size: int) -> None:
    if text_size > MAX_JSON_BYTES or array_size > MAX_ARRAY_BYTES:
        raise ValueError(
            f"{path} is too large: a model file holds up to {MAX_JSON_BYTES >> 20} MiB of "
            f"description and {MAX_ARRAY_BYTES >> 30} GiB of arrays."
        )


def _read(path: FilePath, file: BinaryIO, size: int) -> bytearray:
    """Read `size` bytes in parts, so that a false size in the file sets no memory aside."""
    content = bytearray()
    while len(content) < size:
        if not (part := file.read(min(size - len(content), 2**24))):
            raise damaged(path, "it is cut short")
        content += part
    return content


class _Packer:
    """Turns plain data into JSON, where an object with one key stands for what JSON lacks."""

    def __init__(self) -> None:
        self.parts: list[Any] = []
        self.size = 0

    def pack(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return {"scalar": self._array(np.asarray(value))}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            return [self.pack(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.pack(list(value))}
        if isinstance(value, dict):
            return {"dict": [self.pack([key, item]) for key, item in value.items()]}
        if isinstance(value, np.ma.MaskedArray):
            return {"masked": self.pack([value.data, np.ma.getmaskarray(value)])}
        if isinstance(value, np.ndarray) and value.dtype == object:
            return {"objects": self.pack([list(value.shape), value.ravel().tolist()])}
        if isinstance(value, np.ndarray):
            return {"array": self._array(value)}
        if type(value) in _CSR_KINDS.values():
            shape = [int(length) for length in value.shape]
            return {
                type(value).__name__: self.pack([shape, value.data, value.indices, value.indptr])
            }
        raise TypeError(f"A model file cannot hold a {type(value).__name__}.")

    def _array(self, array: Array) -> dict[str, Any]:
        # The order is kept because a matrix product rounds differently for each.
        order: Any = "F" if np.isfortran(array) else "C"
        dtype = array.dtype.str.replace(">", "<")
        if not _DTYPE.fullmatch(dtype):
            raise TypeError(f"A model file cannot hold an array of {array.dtype}.")
        offset, padding = self.size, bytes(-array.nbytes % _ALIGNMENT)
        self.parts += [array.astype(dtype, copy=False).ravel(order).view(np.uint8).data, padding]
        self.size += array.nbytes + len(padding)
        return {"dtype": dtype, "shape": list(array.shape), "order": order, "offset": offset}


def _unpack(node: Any, arrays: bytearray) -> Any:
    if isinstance(node, list):
        return [_unpack(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    if tag in ("array", "scalar"):
        array = _array(arrays, **content)
        return array[()] if tag == "scalar" else array
    content = _unpack(content, arrays)
    match tag:
        case "float":
            return float(content)
        case "tuple":
            return tuple(content)
        case "dict":
            return dict(content)
        case "masked":
            return np.ma.MaskedArray(content[0], mask=content[1].reshape(content[0].shape))
        case "objects":
            return np.fromiter(content[1], object).reshape(content[0])
        case "csr_array" | "csr_matrix":
            check_compressed(*content)
            return _CSR_KINDS[tag](tuple(content[1:]), shape=tuple(content[0]))
    raise ValueError(f"it holds a value of the unknown kind {tag!r}")


def _array(arrays: bytearray, dtype: str, shape: list[int], order: Any, offset: int) -> Array:
    if not _DTYPE.fullmatch(dtype):
        raise ValueError(f"it holds an array of the unknown type {dtype!r}")
    size = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    if min(shape, default=0) < 0 or offset % _ALIGNMENT or not 0 <= offset <= len(arrays) - size:
        raise ValueError("an array lies outside the file")
    return np.ndarray(shape, dtype, arrays, offset, order=order)
