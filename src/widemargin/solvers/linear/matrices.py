"""Compiled operations on matrices: all that differs between dense and sparse rows.

Work is counted in sparse multiply-adds, which take about a nanosecond each.
"""

import numpy as np

from widemargin.kernels.rows import Rows
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.blas import LOWER, PLAIN, TRANSPOSED, dgemm, dgemv, dsyrk
from widemargin.runtime.loops import helper, summed, unsigned
from widemargin.runtime.room import fill, indices, take, zeros
from widemargin.solvers.linear.pulse import Pulse

#: A product of matrices in BLAS, and a dense row, do this many multiply-adds in the time of one.
BLAS_SPEED, _DENSE_SPEED = 16, 5
#: Rows go into a Gram matrix this many at a time, so that Ctrl-C is heard between them.
_BLOCK = 256
#: BLAS takes several short rows at a time. A loop does as well on long ones, and skips zeros.
_SHORT_ROW = 64


@helper(inline=True)
def is_dense(X: Rows) -> bool:
    return len(X.features) < len(X.values)


@helper(inline=True)
def pass_work(X: Rows) -> float:
    """Return the work of multiplying X by a vector."""
    return len(X.values) / (_DENSE_SPEED if is_dense(X) else 1) + 4 * len(X.starts)


@helper
def dot(x: Floats, y: Floats) -> float:
    total = 0.0
    for j in range(len(x)):
        total = summed(total, x[j] * y[j])
    return total


@helper
def add(x: Floats, factor: float, y: Floats) -> None:
    """x += factor·y."""
    for j in range(len(x)):
        x[j] += factor * y[j]


@helper
def squared_distance(x: Floats, y: Floats) -> float:
    total = 0.0
    for j in range(len(x)):
        total = summed(total, (x[j] - y[j]) ** 2)
    return total


@helper(inline=True)
def row_dot(X: Rows, i: int, w: Floats, offset: int) -> float:
    """Return row i · w[offset:]."""
    start, stop, total = unsigned(X.starts[i]), unsigned(X.starts[i + 1]), 0.0
    if is_dense(X):
        for j in range(stop - start):
            total = summed(total, X.values[start + j] * w[unsigned(offset) + j])
    else:
        # Gathering vectors is slow. With two sums, an addition need not wait for the last.
        own, other, one = w[offset:], 0.0, unsigned(1)
        while start + one < stop:
            total += X.values[start] * own[unsigned(X.features[start])]
            other += X.values[start + one] * own[unsigned(X.features[start + one])]
            start += one + one
        if start < stop:
            total += X.values[start] * own[unsigned(X.features[start])]
        total += other
    return total


@helper(inline=True)
def row_add(X: Rows, i: int, factor: float, w: Floats, offset: int) -> None:
    """Add factor · row i to w[offset:]."""
    start, stop = unsigned(X.starts[i]), unsigned(X.starts[i + 1])
    if is_dense(X):
        for j in range(stop - start):
            w[unsigned(offset) + j] += factor * X.values[start + j]
    else:
        own = w[offset:]
        for entry in range(start, stop):
            own[unsigned(X.features[entry])] += factor * X.values[entry]


@helper
def product(X: Rows, width: int, w: Floats, scores: Floats) -> None:
    """scores = X·wᵀ."""
    n, k = len(X.starts) - 1, len(w) // width
    if is_dense(X) and k > 1:
        dgemm(TRANSPOSED, PLAIN, k, n, width, 1.0, w, width, X.values, width, 0.0, scores, k)
    elif is_dense(X) and width <= _SHORT_ROW:
        dgemv(TRANSPOSED, width, n, 1.0, X.values, width, w, 1, 0.0, scores, 1)
    else:
        for m in range(k):
            for i in range(n):
                scores[unsigned(i * k + m)] = row_dot(X, i, w, m * width)


@helper
def transposed_product(X: Rows, width: int, a: Floats, w: Floats) -> None:
    """w = aᵀ·X."""
    n, k = len(X.starts) - 1, len(w) // width
    fill(w, 0.0)
    if is_dense(X) and k > 1:
        dgemm(PLAIN, TRANSPOSED, width, k, n, 1.0, X.values, width, a, k, 0.0, w, width)
    elif is_dense(X) and width <= _SHORT_ROW:
        dgemv(PLAIN, width, n, 1.0, X.values, width, a, 1, 0.0, w, 1)
    else:
        for i in range(n):
            for m in range(k):
                if a[i * k + m] != 0:
                    row_add(X, i, a[i * k + m], w, m * width)


@helper
def empty_rows(room: Floats, n_rows: int, entries: int, dense: bool) -> tuple[Rows, Floats]:
    """Of its `starts`, only the first is set."""
    starts, room = indices(room, n_rows + 1)
    features, room = take(room, 0 if dense else (entries + 1) // 2)
    values, room = take(room, entries)
    return Rows(starts, features.view(np.int32)[:entries], values), room


@helper
def scaled_rows(X: Rows, factors: Floats, room: Floats) -> tuple[Rows, Floats]:
    """Return diag(factors)·X, without the rows whose factor is 0."""
    (chosen, room), count, entries = indices(room, len(factors)), 0, 0
    for i in range(len(factors)):
        chosen[count] = i
        count += factors[i] != 0
        entries += (factors[i] != 0) * (X.starts[i + 1] - X.starts[i])
    B, room = empty_rows(room, count, entries, is_dense(X))
    for row in range(count):
        i = chosen[row]
        start, to, length = X.starts[i], B.starts[row], X.starts[i + 1] - X.starts[i]
        B.starts[row + 1], factor = to + length, factors[i]
        for j in range(length):
            B.values[unsigned(to + j)] = factor * X.values[unsigned(start + j)]
        for j in range(0 if is_dense(X) else length):
            B.features[unsigned(to + j)] = X.features[unsigned(start + j)]
    return B, room


@helper
def transposed(X: Rows, width: int, columns: Indices, room: Floats) -> tuple[Rows, Floats]:
    """Return these columns of X as rows."""
    n = len(X.starts) - 1
    if is_dense(X):
        T, room = empty_rows(room, len(columns), len(columns) * n, is_dense(X))
        for row in range(len(columns)):
            T.starts[row + 1] = (row + 1) * n
            for i in range(n):
                T.values[unsigned(row * n + i)] = X.values[unsigned(i * width + columns[row])]
        return T, room
    counts, room = zeros(room, 2 * width)
    lengths, ends, entries = counts[:width].view(np.int64), counts[width:].view(np.int64), 0
    for column in X.features:
        lengths[column] += 1
    for column in columns:
        entries += lengths[column]
    T, room = empty_rows(room, len(columns), entries, is_dense(X))
    for row in range(len(columns)):
        T.starts[row + 1] = ends[columns[row]] = T.starts[row] + lengths[columns[row]]
    for i in range(n - 1, -1, -1):
        for entry in range(X.starts[i], X.starts[i + 1]):
            column = X.features[entry]
            if ends[column]:  # It is 0 for a column that is left out.
                ends[column] -= 1
                T.features[ends[column]], T.values[ends[column]] = i, X.values[entry]
    return T, room


@helper
def column_squares(X: Rows, squares: Floats) -> None:
    """Add the diagonal of XᵀX to `squares`."""
    for i in range(len(X.starts) - 1):
        for entry in range(X.starts[i], X.starts[i + 1]):
            column = entry - X.starts[i] if is_dense(X) else X.features[entry]
            squares[unsigned(column)] += X.values[unsigned(entry)] ** 2


@helper
def gram_work(X: Rows, width: int) -> tuple[float, float]:
    """Return the work of XᵀX by pairs of entries, and by BLAS."""
    by_pairs = 0.0
    for i in range(len(X.starts) - 1):
        length = X.starts[i + 1] - X.starts[i]
        by_pairs += length * (length / 2 + 4)
    return by_pairs, (len(X.starts) - 1) * width * (width / BLAS_SPEED / 2 + 1)


@helper
def gram(X: Rows, width: int, pulse: Pulse, room: Floats) -> tuple[Floats, Floats]:
    """Return the upper triangle of XᵀX."""
    n, (total, room) = len(X.starts) - 1, zeros(room, width * width)
    by_pairs, by_blas = gram_work(X, width)
    for first in range(0, n, _BLOCK):
        last = min(first + _BLOCK, n)
        pulse.spend(min(by_pairs, by_blas) * _BLOCK / n)
        if is_dense(X):
            block = X.values[first * width :]
        elif by_blas < by_pairs:
            block, _ = zeros(room, (last - first) * width)
            for i in range(first, last):
                row_add(X, i, 1.0, block, (i - first) * width)
        else:
            for i in range(first, last):
                for entry in range(X.starts[i], X.starts[i + 1]):
                    value, offset = X.values[entry], X.features[entry] * width
                    for other in range(unsigned(entry), unsigned(X.starts[i + 1])):
                        total[unsigned(offset + X.features[other])] += value * X.values[other]
            continue
        dsyrk(LOWER, PLAIN, width, last - first, 1.0, block, width, 1.0, total, width)
    return total, room


@helper
def shuffle(order: Indices, seed: int) -> int:
    """Shuffle in place, and return the next seed. Numba's own generator belongs to the user."""
    for i in range(len(order)):
        seed = seed * 6364136223846793005 + 1442695040888963407  # Knuth's, modulo 2⁶⁴.
        j = (((seed >> 33) & 0x7FFFFFFF) * (i + 1)) >> 31
        order[i], order[unsigned(j)] = order[unsigned(j)], order[i]
    return seed
