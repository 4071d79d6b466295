"""The compiled loops that give the Shapley values of single kernel values.

Take a row x, a background row z and a support vector s. A *player* is a group of features. The
worth v(S) of a set of players is K(y, s), where y has the features of S from x and the rest from z.
If each other player joins S with probability t, a player's Shapley value is

    φⱼ = ∫₀¹ E[v(S ∪ {j}) − v(S)] dt.

Where v is a product of one factor for each player, aⱼ from x or bⱼ from z, that is

    φⱼ = (aⱼ − bⱼ) ∫₀¹ Π over l ≠ j of uₗ(t) dt,   with uₗ(t) = bₗ + t·(aₗ − bₗ).

The integrand is a polynomial, which Gauss–Legendre nodes integrate. The product without j comes
from products from the left and from the right, so nothing is divided.

Every quantity is a `simd` vector with a lane for each support vector of a block.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from widemargin.models.shapley.quadrature import Rules
from widemargin.runtime import simd
from widemargin.runtime.arrays import (
    Floats,
    Indices,
    ThreeD,
    TwoD,
    Written,
)
from widemargin.runtime.loops import entry_point, helper

LANES = simd.lanes(np.float64)
#: What a feature adds to the kernel's measure: x·s, (x − s)², |x − s| or (x − s)²/(x + s).
PRODUCT, SQUARED, ABSOLUTE, CHI2 = range(4)
_LOG2_E = math.log2(math.e)


class Compressed(NamedTuple):
    """The arrays of a CSR matrix with a row for each support vector."""

    indptr: Indices
    indices: Indices
    data: Floats


class Game(NamedTuple):
    """K is (γ·Σ terms + coef0)^degree if `term` is `PRODUCT`, and else exp(−γ·Σ terms)."""

    term: int
    gamma: float
    degree: int
    coef0: float
    vectors: Compressed
    #: For each entry of `vectors`, its term against a row that is zero there.
    terms_at_zero: Floats
    #: A column for each decision function.
    coefficients: Compressed


class Tile(NamedTuple):
    """Some rows and background rows, cut down to the features in which any is not zero."""

    rows: TwoD[Floats]
    background: TwoD[Floats]
    #: Player p has the columns from `starts[p]` to `starts[p + 1]`.
    starts: Indices
    #: For each of the model's features, one more than its column here, or 0 if it is not here.
    places: Indices


def tile_values(game: Game, tile: Tile, rules: Rules, n_outputs: int) -> Floats:
    """Return Σᵢ coefficientᵢ·φ, summed over the background, by row, output and player."""
    n_players = len(tile.starts) - 1
    values = np.zeros((len(tile.rows), n_outputs, n_players))
    panel = simd.aligned_empty((tile.rows.shape[1] + 1, LANES), np.float64)
    a, b, phi = simd.aligned_empty((3, n_players, LANES), np.float64)
    depth = game.degree + 1 if game.term == PRODUCT else 2
    products = simd.aligned_empty(((n_players + 2) * depth, LANES), np.float64)
    _add_values(game, tile, rules, panel, a, b, phi, products, np.empty(n_players, np.intp), values)
    return values


@entry_point
def _add_values(
    game: Game,
    tile: Tile,
    rules: Rules,
    panel: Written[TwoD[Floats]],
    a: Written[TwoD[Floats]],
    b: Written[TwoD[Floats]],
    phi: Written[TwoD[Floats]],
    products: Written[TwoD[Floats]],
    movers: Written[Indices],
    values: Written[ThreeD[Floats]],
) -> None:
    (indptr, outputs, coefficients), n_vectors = game.coefficients, len(game.vectors.indptr) - 1
    for first in range(0, n_vectors, LANES):
        width = min(LANES, n_vectors - first)
        _fill_panel(game, tile.places, first, width, panel)
        for row in range(len(tile.rows)):
            phi[:] = 0
            for z in tile.background:
                count, shared = _measure(game, tile.starts, tile.rows[row], z, panel, a, b, movers)
                if game.term == PRODUCT:
                    _add_power(game, rules, shared, a, b, movers[:count], products, phi)
                else:
                    _add_decay(rules, shared, a, b, movers[:count], products, phi)
            for lane in range(width):
                for entry in range(indptr[first + lane], indptr[first + lane + 1]):
                    sums, coefficient = values[row, outputs[entry]], coefficients[entry]
                    for player in range(len(phi)):
                        sums[player] += coefficient * phi[player, lane]


@helper(inline=True)
def _get(vectors: Floats, position: int) -> Any:
    return simd.load(vectors, position * LANES)


@helper(inline=True)
def _set(vectors: Floats, position: int, vector: Any) -> None:
    simd.store(vectors, position * LANES, vector)


@helper(inline=True)
def _fill_panel(game: Game, places: Indices, first: int, width: int, panel: Floats) -> None:
    """Put the block's features in rows 1 onwards, and the terms of all the others in row 0."""
    indptr, features, data = game.vectors
    panel[:] = 0
    for lane in range(width):
        for entry in range(indptr[first + lane], indptr[first + lane + 1]):
            place = places[features[entry]]
            panel[place, lane] += data[entry] if place else game.terms_at_zero[entry]


@helper(inline=True)
def _term(term: int, x: float, s: Any) -> Any:
    if term == PRODUCT:
        return s * x
    if term == ABSOLUTE:
        return simd.maximum(s - x, x - s)
    square = (s - x) * (s - x)
    return square if term == SQUARED else simd.where(s + x > 0, square / (s + x), 0.0)


@helper(inline=True)
def _measure(
    game: Game,
    starts: Indices,
    x: Floats,
    z: Floats,
    panel: Floats,
    a: Floats,
    b: Floats,
    movers: Indices,
) -> tuple[int, Any]:
    """List in `movers` the players in which x and z differ, with γ·Σ terms of x in a and of z in b.

    Returns their number, and γ·Σ terms of all the others, whose φ is 0.
    """
    count, shared, zero = 0, _get(panel, 0), simd.counting(panel) * 0
    for player in range(len(starts) - 1):
        of_x, of_z, moves = zero, zero, False
        for column in range(starts[player], starts[player + 1]):
            s = _get(panel, column + 1)
            if x[column] == z[column]:
                shared += _term(game.term, x[column], s)
            else:
                of_x += _term(game.term, x[column], s)
                of_z += _term(game.term, z[column], s)
                moves = True
        if moves:
            _set(a, count, of_x * game.gamma)
            _set(b, count, of_z * game.gamma)
            movers[count] = player
            count += 1
    return count, shared * game.gamma


@helper(inline=True)
def _add_decay(
    rules: Rules, shared: Any, a: Floats, b: Floats, movers: Indices, products: Floats, phi: Floats
) -> None:
    """Add φ for K = exp(−Σ), whose factors are exp(−aⱼ) and exp(−bⱼ).

    The larger of each pair is moved into a common scale, which leaves factors with a largest value
    of 1. Then only the scale can underflow, and the slopes tell how many nodes are needed.
    """
    count = len(movers)
    slopes = zero = simd.counting(phi) * 0
    lefts, integrals = products[:count], products[count:]
    for j in range(count):
        of_x, of_z = _get(a, j), _get(b, j)
        falls = of_x > of_z
        smaller = simd.exp2(simd.maximum(of_x - of_z, of_z - of_x) * -_LOG2_E)
        shared += simd.where(falls, of_z, of_x)
        slopes += 1 - smaller
        _set(a, j, simd.where(falls, smaller - 1, 1 - smaller))  # From here on, aⱼ − bⱼ.
        _set(b, j, simd.where(falls, 1.0, smaller))
        _set(integrals, j, zero)
    scale, steepest, rule = simd.exp2(shared * -_LOG2_E), simd.largest(slopes), 0
    while rules.reach[rule] < steepest and rule + 1 < len(rules.reach):
        if 2 * (rules.starts[rule + 1] - rules.starts[rule]) >= count:
            break  # The rule is exact for this degree.
        rule += 1

    for node in range(rules.starts[rule], rules.starts[rule + 1]):
        t, left, right = rules.nodes[node], scale, zero + rules.weights[node]
        for j in range(count):
            _set(lefts, j, left)
            left *= simd.multiply_add(_get(a, j), t, _get(b, j))
        for j in range(count - 1, -1, -1):
            _set(integrals, j, simd.multiply_add(_get(lefts, j), right, _get(integrals, j)))
            right *= simd.multiply_add(_get(a, j), t, _get(b, j))
    for j in range(count):
        _set(
            phi, movers[j], simd.multiply_add(_get(a, j), _get(integrals, j), _get(phi, movers[j]))
        )


@helper(inline=True)
def _add_power(
    game: Game,
    rules: Rules,
    shared: Any,
    a: Floats,
    b: Floats,
    movers: Indices,
    series: Floats,
    phi: Floats,
) -> None:
    """Add φ for K = (c + Σ δⱼ)^p, where c is its base at z, δⱼ = aⱼ − bⱼ and the sum is over S.

    K is p! times the coefficient of r^p in exp(r·c)·Π exp(r·δⱼ). That is a product again, of power
    series in r that may be cut off after r^p. Its integrand has degree p − 1.
    """
    p, count, zero = game.degree, len(movers), simd.counting(phi) * 0
    base, size = shared + game.coef0, game.degree + 1
    for j in range(count):
        base += _get(b, j)
        _set(a, j, _get(a, j) - _get(b, j))
    # `series` holds the product to the left of each player, and then the one to the right.
    right, factorial = (count + 1) * size, 1.0
    for k in range(2, size):
        factorial *= k
    for node in range(len(rules.nodes)):
        t, power = rules.nodes[node], zero + rules.weights[node] * factorial
        for k in range(size):
            _set(series, k, power)
            _set(series, right + k, zero + (1.0 if k == 0 else 0.0))
            power *= base * (1 / (k + 1))
        for j in range(count):
            for k in range(size):
                gain = _gain(series, j * size, _get(a, j), k)
                _set(series, (j + 1) * size + k, _get(series, j * size + k) + gain * t)
        for j in range(count - 1, -1, -1):
            value = _get(phi, movers[j])
            for k in range(p, 0, -1):  # Downwards, since a gain reads the lower coefficients.
                gain = _gain(series, right, _get(a, j), k)
                value += gain * _get(series, j * size + p - k)
                _set(series, right + k, _get(series, right + k) + gain * t)
            _set(phi, movers[j], value)


@helper(inline=True)
def _gain(series: Floats, start: int, delta: Any, k: int) -> Any:
    """Return the coefficient of r^k in (exp(r·δ) − 1) times the series that begins at `start`."""
    total = simd.counting(series) * 0
    for m in range(k, 0, -1):  # Horner's rule for Σ δ^m/m! · (the coefficient of r^(k − m)).
        total = (total + _get(series, start + k - m)) * delta * (1 / m)
    return total
