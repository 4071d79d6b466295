"""Picking the worst violators."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from widemargin.solvers.dual.scan import keep_largest


@given(st.lists(st.integers(1, 1000), max_size=300), st.integers(1, 100))
def test_the_places_are_filled_and_nearly_all_go_to_the_largest(numbers, places):
    keys, items = np.array(numbers, float), np.arange(len(numbers))
    count = keep_largest(keys, items, 0.0, keys.max(initial=1), places)
    assert count == len(set(items[:count])) == min(places, len(keys))
    sure = int(0.9 * count)
    assert sorted(keys[items[:count]])[::-1][:sure] == sorted(keys)[::-1][:sure]


def test_an_outlier_does_not_hide_the_order_of_the_rest():
    keys, items = np.append(np.linspace(0.01, 1, 99), 1e4), np.arange(100)
    assert keep_largest(keys, items, 0.0, 1e4, 10) == 10
    assert set(items[:10]) >= set(range(91, 100))
