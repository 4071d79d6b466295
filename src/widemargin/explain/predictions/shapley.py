"""Interventional Shapley values of decision functions, on rows as the estimator receives them.

Shapley values are linear in the function. So those of f(x) = Σ aᵢK(sᵢ, x) + b are the values of
`games.py`, weighted by aᵢ, summed over the support vectors and averaged over the background.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin.kernels.kernel import Kernel, dense
from widemargin.kernels.kinds import KINDS, Function, Kind, Measure
from widemargin.models.shapley import games
from widemargin.models.shapley.quadrature import rules_for_factors, rules_of
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.threads import parallel_map

#: For each measure that is a sum over features: its term, and the term at x = 0 for each s.
_TERMS: dict[Measure | None, tuple[int, Callable[[Floats], Floats]]] = {
    Measure.PRODUCT: (games.PRODUCT, np.zeros_like),
    Measure.SQUARED_DISTANCE: (games.SQUARED, np.square),
    Measure.MANHATTAN_DISTANCE: (games.ABSOLUTE, np.abs),
    Measure.CHI2_DISTANCE: (games.CHI2, np.abs),
}
#: Background rows in a tile. Of sparse rows, more would widen it with features that few pairs use.
_TILE_HEIGHT = 16
#: Rows × background rows × support vectors × features in a tile: about a hundredth of a second.
_TILE_WORK = 2**23
#: Kernel values that exist at one time.
_BLOCK = 2**21


def is_explainable(kind: Kind) -> bool:
    """Return whether a kernel is a product over features, or a power of a sum over them."""
    return kind.of in _TERMS and kind.function is not Function.TANH


EXPLAINABLE = tuple(name for name, kind in KINDS.items() if is_explainable(kind))


class Background(NamedTuple):
    """The rows to compare with, and their shares of the mean, which sum to 1."""

    rows: Matrix
    shares: Floats

    @classmethod
    def of(cls, rows: Matrix, weights: Floats | None = None) -> "Background":
        weights = np.ones(rows.shape[0]) if weights is None else weights
        return cls(rows, weights / weights.sum())

    def parts(self) -> Iterator[tuple[Matrix, float]]:
        """Yield the rows of each tile, and the share of each, which is the same within a tile."""
        for share in np.unique(self.shares):
            equals = np.flatnonzero(self.shares == share)
            for start in range(0, len(equals), _TILE_HEIGHT):
                yield self.rows[equals[start : start + _TILE_HEIGHT]], share


@dataclass(frozen=True, eq=False)
class Expansion:
    """Decision functions f(x) = `coefficients` · K(`vectors`, x) + `intercepts`."""

    kernel: Kernel
    vectors: Matrix
    #: CSR, with a row for each function.
    coefficients: Any
    intercepts: Floats

    def scaled(self, factor: float, offset: float) -> "Expansion":
        """Return the functions factor·f + offset."""
        intercepts = factor * self.intercepts + offset
        return Expansion(self.kernel, self.vectors, factor * self.coefficients, intercepts)

    def combined(self, weights: Floats) -> "Expansion":
        """Return a weighted sum of the functions, without the vectors that it does not use."""
        row, intercepts = weights @ self.coefficients, weights[None] @ self.intercepts
        used = np.flatnonzero(row)
        return Expansion(
            self.kernel, self.vectors[used], sparse.csr_array(row[None, used]), intercepts
        )

    def _kernel_blocks(self, X: Matrix) -> Iterator[Floats]:
        count = self.vectors.shape[0]
        step = 1 + _BLOCK // (1 + max(count, len(self.intercepts)))
        for start in range(0, X.shape[0], step):
            rows = X[start : start + step]
            yield self.kernel.values(rows, self.vectors) if count else np.empty((rows.shape[0], 0))

    def decisions(self, X: Matrix) -> Iterator[Floats]:
        """Yield the functions' values, for some rows at a time."""
        return (K @ self.coefficients.T + self.intercepts for K in self._kernel_blocks(X))

    def mean(self, background: Background) -> Floats:
        """Return the mean of each function over the background."""
        return background.shares @ np.vstack([*self.decisions(background.rows)])

    def largest_terms(self, X: Matrix, count: int) -> tuple[Indices, Floats]:
        """Return the vectors i with the largest |aᵢK(sᵢ, x)|, and those terms.

        Both are by row, rank and function.
        """
        count = min(count, self.vectors.shape[0])
        chosen = np.empty((X.shape[0], count, len(self.intercepts)), np.intp)
        terms, done = np.empty(chosen.shape), 0
        for K in self._kernel_blocks(X) if count else ():
            part, done = slice(done, done + len(K)), done + len(K)
            for output in range(len(self.intercepts)):
                row = self.coefficients[[output]]
                # A function with too few vectors of its own lists others, with terms of zero.
                own = np.union1d(row.indices, np.arange(count))
                every = K[:, own] * dense(row[:, own])
                best = np.argpartition(-np.abs(every), count - 1, axis=1)[:, :count]
                largest = np.take_along_axis(every, best, 1)
                order = np.argsort(-np.abs(largest), axis=1, kind="stable")
                chosen[part, :, output] = own[np.take_along_axis(best, order, 1)]
                terms[part, :, output] = np.take_along_axis(largest, order, 1)
        return chosen, terms

    def add_shapley_values(
        self,
        X: Matrix,
        background: Background,
        players: Indices,
        values: Floats,
        threads: int,
        progress: Callable[[float], Any],
    ) -> None:
        """Add to `values`, by row, player and function. Feature j belongs to `players[j]`.

        `progress` is told how many more rows are done.
        """
        if self.kernel.kind.is_linear:
            self._linear_values(X, background, players, values)
            progress(X.shape[0])
            return
        game, n_rows = self._game(), X.shape[0]
        is_sparse = sparse.issparse(X) and sparse.issparse(background.rows)
        width = min(X.shape[1], 1 + _TILE_HEIGHT * X.nnz // n_rows) if is_sparse else X.shape[1]
        height = 1 + _TILE_WORK // (_TILE_HEIGHT * width * max(self.vectors.shape[0], games.LANES))
        height = min(height, _TILE_HEIGHT // 2) if is_sparse else height

        def solve(corner: tuple[int, tuple[Matrix, float]]) -> tuple[slice, Indices, Floats, float]:
            start, (others, share) = corner
            rows = slice(start, start + height)
            tile, present = _tile(X[rows], others, players)
            if game.term == games.PRODUCT:
                rules = rules_of(game.degree // 2 + game.degree % 2 or 1)
            else:
                rules = rules_for_factors(len(present))
            sums = games.tile_values(game, tile, rules, len(self.intercepts))
            done = share * len(tile.rows) * len(tile.background)
            return rows, present, share * sums.swapaxes(1, 2), done

        # A few tiles at a time bound the memory. Their order of summing ignores the threads.
        corners = product(range(0, n_rows, height), background.parts())
        while batch := list(islice(corners, 8 * threads)):
            for rows, present, sums, done in parallel_map(solve, batch, threads):
                values[rows, present] += sums
                progress(done)

    def _linear_values(
        self, X: Matrix, background: Background, players: Indices, values: Floats
    ) -> None:
        """Add φⱼ = wⱼ·(xⱼ − mean zⱼ)."""
        centre, step = background.shares @ background.rows, 1 + _BLOCK // X.shape[1]
        for output in range(len(self.intercepts)):
            w = dense(self.coefficients[[output]] @ self.vectors).ravel()
            used = np.flatnonzero(w)
            grouped = sparse.csr_array((w[used], (used, players[used])), (len(w), values.shape[1]))
            for start in range(0, X.shape[0], step):
                rows = slice(start, start + step)
                values[rows, :, output] += (dense(X[rows]) - centre) @ grouped

    def _game(self) -> games.Game:
        kernel, vectors = self.kernel, _compressed(self.vectors)
        term, at_zero = _TERMS[kernel.kind.of]
        parameters = float(kernel.gamma), int(kernel.degree), float(kernel.coef0)
        weights = _compressed(self.coefficients.T)
        return games.Game(term, *parameters, vectors, at_zero(vectors.data), weights)


def _compressed(matrix: Matrix) -> games.Compressed:
    """Return the arrays in the types that the loops take."""
    rows = sparse.csr_array(matrix)
    return games.Compressed(
        rows.indptr.astype(np.intp), rows.indices.astype(np.intp), rows.data.astype(np.float64)
    )


def _tile(rows: Matrix, background: Matrix, players: Indices) -> tuple[games.Tile, Indices]:
    """Return the tile of these rows, and the players that it has."""
    features = np.union1d(*(_features_in(part) for part in (rows, background)))
    features = features[np.argsort(players[features], kind="stable")]
    present, starts = np.unique(players[features], return_index=True)
    places = np.zeros(len(players), np.intp)
    places[features] = 1 + np.arange(len(features))
    x, z = (np.ascontiguousarray(dense(part[:, features])) for part in (rows, background))
    return games.Tile(x, z, np.append(starts, len(features)), places), present


def _features_in(rows: Matrix) -> Indices:
    return np.asarray(rows.indices if sparse.issparse(rows) else np.flatnonzero(rows.any(axis=0)))
