"""The range file of `svm-scale`, and the scaling that it describes."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from scipy import sparse

from widemargin.formats.files import FilePath
from widemargin.formats.libsvm.header import Line, exact, open_text, read_lines
from widemargin.formats.limits import MAX_FEATURES
from widemargin.models.libsvm import widened
from widemargin.runtime.arrays import Floats, Indices, Matrix

#: Scaled values that exist at one time.
_VALUES_AT_ONCE = 2**20


class Span(NamedTuple):
    """Maps [low, high] onto [lower, upper]. `low` and `high` are numbers, or arrays of them."""

    lower: float
    upper: float
    low: Any
    high: Any

    def of(self, places: Indices) -> "Span":
        return self._replace(low=self.low[places], high=self.high[places])

    def apply(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            share = (self.upper - self.lower) * (values - self.low) / (self.high - self.low)
        scaled = np.where(values == self.high, self.upper, self.lower + share)
        scaled = np.where(values == self.low, self.lower, scaled)
        if not np.isfinite(scaled).all():
            raise ValueError("A value cannot be scaled: its range is empty, or overflows float64.")
        return scaled


class Ranges(NamedTuple):
    #: The increasing indices of the features that vary. Any other feature is scaled to 0.
    indices: Indices
    features: Span
    target: Span | None = None

    def scaled_blocks(self, X: Matrix) -> Iterator[tuple[slice, Matrix]]:
        """Yield the scaled rows a few at a time, since scaling can fill a sparse matrix's zeros."""
        X = widened(X, self.indices.max(initial=0) + 1)
        moves_zero = self.features.apply(np.zeros(len(self.indices))) != 0
        filled, kept = np.flatnonzero(moves_zero), np.flatnonzero(~moves_zero)
        filled_part, kept_part = X[:, self.indices[filled]], X[:, self.indices[kept]]
        kept_part.data = self.features.of(kept[kept_part.indices]).apply(kept_part.data)
        indices = self.indices[np.concatenate([filled, kept])]
        step = 1 + _VALUES_AT_ONCE // (1 + len(filled) + X.nnz // X.shape[0])
        for start in range(0, X.shape[0], step):
            part = slice(start, start + step)
            values = self.features.of(filled).apply(filled_part[part].toarray())
            both = sparse.hstack([sparse.csr_array(values), kept_part[part]], format="csr")
            shape = both.shape[0], X.shape[1]
            block = sparse.csr_array((both.data, indices[both.indices], both.indptr), shape=shape)
            block.eliminate_zeros()
            yield part, block.sorted_indices()


def write_ranges(file: BinaryIO, ranges: Ranges) -> None:
    features, target = ranges.features, ranges.target
    lines = [] if target is None else [["y"], exact(target[:2]), exact(target[2:])]
    lines += [["x"], exact(features[:2])]
    rows = map(exact, zip(ranges.indices, features.low, features.high, strict=True))
    file.writelines(f"{' '.join(line)}\n".encode() for line in chain(lines, rows))


def read_ranges(path: FilePath) -> Ranges:
    with open_text(path) as file:
        lines = read_lines(file, path)

        def following() -> Line:
            if (line := next(lines, None)) is None:
                raise ValueError(f"{path} is not a whole range file: it ends before its features.")
            return line

        target, line = None, following()
        if line.words == ["y"]:
            target = Span(*_limits(following()), *following().numbers(2))
            line = following()
        if line.words != ["x"]:
            raise line.fault(f"expected the line 'x' of a range file, but found {line.quoted(0)}.")
        limits, rows, index = _limits(following()), [], -1
        for line in lines:
            _, low, high = line.numbers(3)
            index = line.whole(0, index + 1, MAX_FEATURES)
            if low != high:
                rows.append((index, low, high))
    indices, lows, highs = np.array(rows).reshape(-1, 3).T
    return Ranges(indices.astype(np.intp), Span(*limits, lows, highs), target)


def _limits(line: Line) -> tuple[float, float]:
    lower, upper = line.numbers(2)
    if lower >= upper:
        raise line.fault("the lower limit must be below the upper.")
    return lower, upper
