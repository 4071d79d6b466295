"""The order of classes and the folds that LIBSVM uses, so that scores can be compared with its."""

from collections import deque
from collections.abc import Iterator
from itertools import count

import numpy as np

from widemargin.runtime.arrays import Floats, Indices


def classes_in_order(y: Floats) -> tuple[Floats, Indices]:
    """Return the labels in order of appearance, but +1 before −1, and each row's class number."""
    labels, first_rows, positions = np.unique(y, return_index=True, return_inverse=True)
    order = np.array([1, 0]) if labels.tolist() == [-1, 1] else np.argsort(first_rows)
    return labels[order], np.argsort(order)[positions]


def deal_rows(y: Floats, n_folds: int, *, stratified: bool) -> Indices:
    """Return each row's fold. Every class is shuffled, and cut into parts of nearly equal size."""
    by_class = stratified and n_folds < len(y)
    groups = classes_in_order(y)[1] if by_class else np.zeros(len(y), np.intp)
    folds, random = np.empty(len(y), np.intp), _unseeded_rand()
    for group in range(groups.max() + 1):
        rows = np.flatnonzero(groups == group).tolist()
        for place in range(len(rows)):
            other = place + next(random) % (len(rows) - place)
            rows[place], rows[other] = rows[other], rows[place]
        ends = np.arange(n_folds + 1) * len(rows) // n_folds
        folds[rows] = np.repeat(np.arange(n_folds), np.diff(ends))
    return folds


def _unseeded_rand() -> Iterator[int]:
    """Yield what `rand()` does on GNU/Linux: rᵢ = rᵢ₋₃₁ + rᵢ₋₃ mod 2³², less its lowest bit."""
    state = deque((pow(16807, i, 2**31 - 1) for i in range(31)), maxlen=31)
    state.rotate(-3)
    for number in count(-310):  # The first 310 are discarded.
        state.append((state[0] + state[-3]) % 2**32)
        if number >= 0:
            yield state[-1] >> 1
