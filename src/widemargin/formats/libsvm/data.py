"""LIBSVM's data format: a label, then `index:value` pairs in increasing order, on each line."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin.formats.files import FilePath, open_input, open_text
from widemargin.formats.libsvm import scan as scanner
from widemargin.formats.limits import MAX_FEATURES, MAX_LINE, long_line
from widemargin.models.libsvm import widened
from widemargin.runtime.arrays import Floats, Indices, Matrix

CHUNK_BYTES = 2**22


class Rows(NamedTuple):
    #: CSR, with an entry for every pair in the file, even one whose value is 0.
    X: Matrix
    #: The numbers before each row's pairs: its label, or a support vector's coefficients.
    leading: Floats
    #: The line of the file that each row stands on.
    lines: Indices


def read_libsvm(
    path: FilePath, *, n_features: int = 0, first_index: int = 1, encoding: str = "utf-8"
) -> tuple[Matrix, Floats]:
    """Return a file's rows, as a float64 CSR array, and its labels.

    Index `first_index` is column 0, whatever the file holds. The array is `n_features` wide, or
    wider if the file has a larger index.
    """
    return _examples(read_rows(path, first_index=first_index, encoding=encoding), n_features)


def iter_libsvm(
    path: FilePath,
    *,
    n_features: int = 0,
    first_index: int = 1,
    encoding: str = "utf-8",
    chunk_bytes: int = CHUNK_BYTES,
) -> Iterator[tuple[Matrix, Floats]]:
    """Yield rows and labels for about `chunk_bytes` of text at a time. Widths may differ."""
    chunks = _iter_rows(path, first_index, encoding, chunk_bytes)
    return (_examples(rows, n_features) for rows in chunks)


def _examples(rows: Rows, n_features: int) -> tuple[Matrix, Floats]:
    rows.X.eliminate_zeros()
    return widened(rows.X, n_features), rows.leading[:, 0]


def read_rows(path: FilePath, *, first_index: int = 1, encoding: str = "utf-8") -> Rows:
    return join_rows(_iter_rows(path, first_index, encoding, CHUNK_BYTES))


def _iter_rows(path: FilePath, first_index: int, encoding: str, chunk_bytes: int) -> Iterator[Rows]:
    rows = None
    with open_input(path) if encoding == "utf-8" else open_text(path, encoding) as file:
        for rows in parse_rows(file, path, first_index=first_index, chunk_bytes=chunk_bytes):
            yield rows
    if rows is None:
        raise ValueError(f"{path} has no rows of data.")


def join_rows(chunks: Iterable[Rows]) -> Rows:
    matrices, leading, lines = zip(*chunks, strict=True)
    width = max(X.shape[1] for X in matrices)
    X = sparse.vstack([widened(X, width) for X in matrices], format="csr")
    return Rows(X, np.concatenate(leading), np.concatenate(lines))


def serial_numbers(rows: Rows, name: FilePath, most: int) -> Indices:
    """Return the number in the `0:serial` that starts each row of a precomputed kernel."""
    serials = rows.X[:, [0]].toarray().ravel()
    wrong = (serials < 1) | (serials > most) | (serials != np.floor(serials))
    if wrong.any():
        raise ValueError(
            f"{name}, line {rows.lines[wrong.argmax()]}: with a precomputed kernel the first pair "
            f"must be 0:serial, where serial is the row's number, from 1 to {most}."
        )
    return np.asarray(serials, np.intp)


def format_rows(leading: Floats, X: Matrix, *, exact: bool) -> Iterator[bytes]:
    """Yield a line for each CSR row, with column j as index j. Unless `exact`, keep six digits."""
    start, pair = b"%.17g " * leading.shape[1], b"%d:%r " if exact else b"%d:%g "
    for numbers, begin, end in zip(leading, X.indptr[:-1], X.indptr[1:], strict=True):
        fields = [0] * (2 * (end - begin))
        fields[::2], fields[1::2] = X.indices[begin:end].tolist(), X.data[begin:end].tolist()
        line = (start + pair * int(end - begin)) % (*numbers.tolist(), *fields)
        yield line.replace(b".0 ", b" ") + b"\n"


def parse_rows(
    file: IO[Any],
    name: FilePath,
    *,
    n_leading: int = 1,
    first_index: int = 1,
    first_line: int = 1,
    chunk_bytes: int = CHUNK_BYTES,
) -> Iterator[Rows]:
    """Yield the rest of a file in chunks, none empty. Each line starts with `n_leading` numbers."""
    line = first_line
    while text := file.read(chunk_bytes) + (rest := file.readline(MAX_LINE)):
        if len(rest) == MAX_LINE:
            raise long_line(name)
        text = text.encode() if isinstance(text, str) else text
        text = text.removeprefix(codecs.BOM_UTF8) if line == 1 else text
        text = text if text.endswith(b"\n") else text + b"\n"
        buffers = scanner.Buffers.for_text(len(text))
        ending, offset, n_lines, n_rows, long_size = scanner.scan(
            np.frombuffer(text, np.uint8), n_leading, first_index, MAX_FEATURES, buffers
        )
        if ending != scanner.FINE:
            raise _fault(name, line, text, offset, ending, n_leading)
        if n_rows:
            count = buffers.row_ends[n_rows - 1]
            numbers, indices = buffers.numbers[:count], buffers.indices[:count]
            long = np.fromstring(buffers.long_text[:long_size].tobytes(), sep=" ")
            if np.isinf(long).any():
                offset = int(buffers.long_offsets[np.isinf(long).argmax()])
                raise _fault(name, line, text, offset, scanner.BAD_VALUE, n_leading)
            numbers[np.isnan(numbers)] = long
            paired = indices >= 0
            starts = np.append(0, buffers.row_ends[:n_rows]) - n_leading * np.arange(n_rows + 1)
            X = sparse.csr_array(
                (numbers[paired], indices[paired] - first_index, starts.astype(np.int32)),
                shape=(n_rows, max(1, int(indices.max()) + 1 - first_index)),
            )
            yield Rows(X, numbers[~paired].reshape(n_rows, -1), line + buffers.row_lines[:n_rows])
        line += n_lines


def _fault(
    name: FilePath, first_line: int, text: bytes, offset: int, ending: int, n_leading: int
) -> ValueError:
    lines = (text[:offset] + b"^").splitlines()
    word = re.split(rb"[ \t\r\n]", text[offset : offset + 40])[0].decode(errors="replace")
    place = f"{name}, line {first_line + len(lines) - 1}, column {len(lines[-1])}"
    return ValueError(f"{place}: {_cause(ending, word, n_leading)}")


def _cause(ending: int, word: str, n_leading: int) -> str:
    if "\0" in word or "\N{REPLACEMENT CHARACTER}" in word:
        return (
            "this is not plain text. Save it as UTF-8, or name it .gz, .bz2 or .xz if compressed."
        )
    if ending == scanner.LOW_INDEX:
        return (
            f"{word!r} has index 0, but indices start at 1. If scikit-learn wrote the file, pass "
            "zero_based=False to dump_svmlight_file."
        )
    if ending == scanner.HIGH_INDEX:
        return f"the index of {word!r} is above the limit of {MAX_FEATURES:,} features."
    if ending == scanner.UNORDERED:
        return f"{word!r} is out of order: indices must increase along a line, with no repeats."
    if ending == scanner.FEW_LEADING or (ending == scanner.BAD_LEADING and ":" in word):
        wanted = "a label" if n_leading == 1 else f"{n_leading} coefficients"
        return f"a line must start with {wanted} and a space, before any index:value pair."
    hint = " Decimals take a point, and only spaces separate entries." if "," in word else ""
    if ending == scanner.BAD_PAIR:
        return f"expected index:value, such as 3:0.5, but found {word!r}.{hint}"
    subject = f"the value of {word!r}" if ":" in word else repr(word)
    return f"{subject} is not a finite number.{hint}"
