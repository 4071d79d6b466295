"""The vector operations of compiled loops, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from widemargin.runtime import simd
from widemargin.runtime.arrays import Reals, Written
from widemargin.runtime.loops import entry_point

each_precision = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@entry_point
def _apply(
    x: Reals, lanes: int, powers: Written[Reals], totals: Written[Reals], maxima: Written[Reals]
) -> None:
    for block in range(len(totals)):
        vector = simd.load(x, block * lanes)
        simd.store(powers, block * lanes, simd.exp2(vector))
        totals[block], maxima[block] = simd.total(vector), simd.largest(vector)


def applied(values, dtype):
    """The values as whole vectors; 2 to their power; and each vector's sum and maximum."""
    lanes = simd.lanes(dtype)
    x = np.resize(np.asarray(values, dtype), simd.padded(len(values), dtype))
    powers, (totals, maxima) = np.empty_like(x), np.empty((2, len(x) // lanes), dtype)
    _apply(x, lanes, powers, totals, maxima)
    return x, powers, totals, maxima


@pytest.mark.parametrize(("dtype", "reach"), [(np.float32, 99), (np.float64, 999)])
def test_exp2_is_right_to_the_last_few_bits(dtype, reach):
    random = np.random.default_rng(0)
    near_zero = random.choice([-1, 1], 1000) * 10 ** random.uniform(-30, 0, 1000)
    values = np.concatenate(
        [random.uniform(-reach, reach, 50_000), near_zero, np.arange(-9, 9, 0.5)]
    )
    x, powers, *_ = applied(values, dtype)
    assert_allclose(powers, np.exp2(x.astype(float)), rtol=4 * np.finfo(dtype).eps)


@each_precision
def test_exp2_is_exact_at_integers_and_zero_far_below(dtype):
    x, powers, *_ = applied(np.arange(-90, 90), dtype)
    assert_array_equal(powers, np.ldexp(1.0, x.astype(int)))
    assert not applied([-1100, -1e4, -1e9, -1e30, -np.inf], dtype)[1].any()


@each_precision
def test_reductions_see_every_lane(dtype):
    lanes = simd.lanes(dtype)
    values = 5 * np.eye(lanes) - np.arange(lanes) % 3 - 9
    _, _, totals, maxima = applied(values.ravel(), dtype)
    assert_array_equal(totals, values.sum(axis=1))
    assert_array_equal(maxima, values.max(axis=1))
