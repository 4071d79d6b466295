"""Decision values and votes, in float64."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin.kernels.choice import points_of
from widemargin.kernels.kernel import dense, row_count, take_rows
from widemargin.kernels.points import COLUMNS_AT_ONCE, Points, pad
from widemargin.kernels.rows import compacted, used_columns
from widemargin.models.model import KernelModel, pair_numbers
from widemargin.runtime import simd
from widemargin.runtime.arrays import (
    Array,
    Floats,
    Indices,
    TwoD,
    Written,
)
from widemargin.runtime.loops import entry_point, unsigned

#: Support vectors stay packed between calls if that takes no more than this.
_KEPT_BYTES = 64 * 2**20
#: Rows whose kernel values are combined at one time, so that the tile stays in cache.
_ROWS_AT_ONCE = 256
#: Support vectors whose coefficients stay in the first-level cache meanwhile.
_VECTORS_AT_ONCE = 96
#: Decision values that exist at one time in a thread, before they are reduced to labels.
_VALUES_AT_ONCE = 2**20


class _Batch(NamedTuple):
    """Some support vectors, ready to be the columns of a tile."""

    columns: Any
    #: Padded to whole vectors. For several pairs, it has a row for each support vector.
    coefficients: Floats
    #: Where each class begins and ends among them.
    class_starts: Indices


class Predictor:
    """A model, prepared for many calls. Each kernel value is computed once, for all class pairs."""

    def __init__(self, model: KernelModel) -> None:
        check_shapes(model)
        self.model = model
        if model.kernel.kind.is_linear:
            self._used = used_columns(model.vectors)
            weights = (
                replace(model, vectors=compacted(model.vectors, self._used)).linear_weights().T
            )
            wide = sparse.issparse(weights) and np.prod(weights.shape) * 8 > _KEPT_BYTES
            self._weights = weights.tocsr() if wide else np.ascontiguousarray(dense(weights))
            return
        stored = model.vectors is None
        self._chosen = model.support if stored else np.arange(len(model.support))
        vectors = np.empty((0, 0)) if stored else model.vectors
        self._points = points_of(model.kernel, vectors, self._chosen)
        self._pairs = pair_numbers(max(2, len(model.n_support)))
        vector_bytes = self._points.column_bytes + (simd.WIDTH if len(model.n_support) > 2 else 0)
        fits = vector_bytes * len(self._chosen) <= _KEPT_BYTES
        self._kept = list(self._batches()) if fits else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.model,)  # Panels are laid out for the machine that made them.

    def decision_values(
        self, X: Any, threads: int, reduce: Callable[[Floats], Array] = lambda values: values
    ) -> Array:
        """A row for each row of X and a column for each decision function, or `reduce` of that."""
        count, step = row_count(X), 1 + _VALUES_AT_ONCE // len(self.model.intercepts)
        if count <= step:
            return reduce(self._values(X, threads))
        parts = (take_rows(X, slice(start, start + step)) for start in range(0, count, step))
        return np.concatenate([reduce(self._values(part, threads)) for part in parts])

    def _values(self, X: Any, threads: int) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            if self.model.kernel.kind.is_linear:
                values = dense(compacted(X, self._used) @ self._weights) + self.model.intercepts
            else:
                values = self._kernel_values(X, threads)
        # An intercept is infinite where LIBSVM's tools have given a class no weight.
        if (
            not np.isfinite(values).all()
            and (np.isfinite(self.model.intercepts) > np.isfinite(values)).any()
        ):
            raise ValueError(
                "Kernel values overflow float64 for some of these rows. Were they scaled as the "
                "training rows were?"
            )
        return values

    def _kernel_values(self, X: Any, threads: int) -> Floats:
        intercepts, count = self.model.intercepts, row_count(X)
        values = np.zeros((count, len(intercepts)))

        def work(part: slice) -> None:
            rows = X if len(values[part]) == count else take_rows(X, part)
            self._add_values(self._points.alike(rows), batches, values[part])

        with self._points.computing():
            for batches in self._groups_of_batches():
                width = sum(int(batch.class_starts[-1]) for batch in batches)
                self._points.by_parts(work, count, width, threads)
        values += intercepts
        return values

    def _groups_of_batches(self) -> Iterable[list[_Batch]]:
        return [self._kept] if self._kept is not None else ([batch] for batch in self._batches())

    def _batches(self) -> Iterator[_Batch]:
        class_starts = np.append(0, np.cumsum(self.model.n_support))
        for start in range(0, len(self._chosen), COLUMNS_AT_ONCE):
            part = slice(start, start + COLUMNS_AT_ONCE)
            chosen = self._chosen[part]
            yield _Batch(
                self._points.columns(chosen, np.float64),
                _padded(self.model.coefficients[:, part]),
                np.clip(class_starts - start, 0, len(chosen)),
            )

    def _add_values(self, queries: Points, batches: list[_Batch], values: Floats) -> None:
        rows = np.arange(len(values))
        if values.shape[1] == 1:
            for batch in batches:
                queries.add_products(rows, batch.columns, batch.coefficients, values.ravel())
            return
        step = queries.rows_per_task(_ROWS_AT_ONCE - 1)
        room = simd.aligned_empty((min(step, len(rows)) * COLUMNS_AT_ONCE,), np.float64)
        totals = np.empty(simd.lanes(np.float64))
        for columns, coefficients, class_starts in batches:
            width = simd.padded(len(coefficients), np.float64)
            for start in range(0, len(rows), step):
                chosen = rows[start : start + step]
                tile = room[: len(chosen) * width].reshape(len(chosen), width)
                queries.fill(chosen, columns, tile)
                _add_pair_values(
                    tile, coefficients, class_starts, self._pairs, totals, values[start:]
                )


def _padded(coefficients: Floats) -> Floats:
    others, count = coefficients.shape
    if others == 1:
        return pad(coefficients[0], np.float64)
    padded: Floats = simd.aligned_empty((count, simd.padded(others, np.float64)), np.float64)
    padded[:, :others], padded[:, others:] = coefficients.T, 0
    return padded


def check_shapes(model: KernelModel) -> None:
    """Compiled loops trust these shapes, so a damaged model must stop here."""
    count, classes = len(model.support), max(2, len(model.n_support))
    vectors_fit = model.vectors is None or row_count(model.vectors) == count
    if not (
        vectors_fit
        and model.n_support.sum() == count
        and (model.n_support >= 0).all()
        and model.coefficients.shape == (classes - 1, count)
        and model.intercepts.shape == (classes * (classes - 1) // 2,)
    ):
        raise ValueError("The model's support vectors, counts and coefficients do not agree.")


@entry_point
def _add_pair_values(
    tile: TwoD[Floats],
    coefficients: TwoD[Floats],
    class_starts: Indices,
    pairs: TwoD[Indices],
    totals: Written[Floats],
    values: Written[TwoD[Floats]],
) -> None:
    """One multiply-add of a vector serves a support vector's pairs with that many other classes."""
    lanes, width, zero = len(totals), coefficients.shape[1], simd.counting(totals) * 0
    for own in range(len(pairs)):
        for start in range(class_starts[own], class_starts[own + 1], _VECTORS_AT_ONCE):
            stop = min(start + _VECTORS_AT_ONCE, class_starts[own + 1])
            for first in range(0, width, lanes):
                for row in range(len(tile)):
                    total = zero
                    for k in range(start, stop):
                        weights = simd.load(coefficients, k * width + first)
                        total = simd.multiply_add(weights, tile[row, unsigned(k)], total)
                    simd.store(totals, 0, total)
                    for other in range(first, min(first + lanes, len(pairs) - 1)):
                        values[row, unsigned(pairs[own, other])] += totals[unsigned(other - first)]


def count_votes(values: Floats, n_classes: int) -> tuple[Floats, Floats]:
    """For each row and class: the pairs that it wins, and the sum of its decision values."""
    votes, confidence = np.zeros((2, len(values), n_classes))
    _count_votes(np.ascontiguousarray(values), votes, confidence)
    return votes, confidence


@entry_point
def _count_votes(
    values: TwoD[Floats], votes: Written[TwoD[Floats]], confidence: Written[TwoD[Floats]]
) -> None:
    for row in range(len(values)):
        pair = 0
        for first in range(votes.shape[1]):
            for second in range(first + 1, votes.shape[1]):
                value = values[row, pair]
                votes[row, first if value > 0 else second] += 1
                confidence[row, first] += value
                confidence[row, second] -= value
                pair += 1


def most_voted(values: Floats, n_classes: int) -> Indices:
    """The class that wins the most pairs; the first of them in a tie."""
    if n_classes == 2:
        return (values[:, 0] <= 0).astype(np.intp)
    return np.asarray(count_votes(values, n_classes)[0].argmax(axis=1))
