"""Room that is handed from one solve to the next."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.shapes import LARGE, each_machine, each_route, example

from widemargin import LinearSVC
from widemargin.runtime import room
from widemargin.runtime.room import borrowed, rooms_reused


def test_room_is_reused_but_never_shared():
    with borrowed(100) as first, borrowed(100) as second:
        assert not np.shares_memory(first, second)
    with borrowed(50) as again:
        assert np.shares_memory(first, again)


def test_little_is_kept_after_a_series():
    with rooms_reused(), borrowed(2**22), borrowed(2**22):
        pass
    assert sum(each.nbytes for each in room._spare) <= 2**25


def assert_indifferent_to_leftovers(monkeypatch, fit):
    found = []
    for leftover in 0.0, np.nan:
        dirty = np.full(2**23, leftover)
        monkeypatch.setattr(room, "_spare", type(room._spare)([dirty]))
        found.append(fit())
        assert not np.array_equal(dirty, np.full(2**23, leftover), equal_nan=True)
    assert_array_equal(*found)


@each_machine
@each_route
def test_a_kernel_fit_ignores_what_the_last_left(route, machine, monkeypatch):
    model, X, y = example(machine, LARGE)
    assert_indifferent_to_leftovers(monkeypatch, lambda: model.fit(X, y).dual_coef_)


@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "hinge"}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}],
    ids=str,
)
def test_a_linear_fit_ignores_what_the_last_left(options, monkeypatch):
    X = np.random.default_rng(0).normal(size=(200, 8))
    model, y = LinearSVC(**options), X[:, :3].argmax(1)
    assert_indifferent_to_leftovers(monkeypatch, lambda: model.fit(X, y).coef_)
