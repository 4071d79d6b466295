"""Four ways to choose the next pair. Each yields its steps, and ends if it finds no more."""

from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from random import Random

import numpy as np

from widemargin.runtime.arrays import Array, Indices
from widemargin.solvers.textbook.state import State
from widemargin.solvers.textbook.step import StepValues, take_step

#: For row i, the partners to try in turn, each with the reason for trying it.
Partners = Callable[[int], Iterator[tuple[int, str]]]


def simplified(state: State, random: Random) -> Iterator[StepValues]:
    """Sweep all rows in order. A row that breaks KKT gets a partner at random."""
    n = len(state.y)

    def partners(i: int) -> Iterator[tuple[int, str]]:
        useful, j = state.useful_partners(i), (i + random.randrange(1, n)) % n
        if useful[j]:
            yield j, "j was drawn at random"
        # Without this fallback, an idle sweep would say nothing about the optimum.
        for other in _starting_at(j, useful):
            yield other, "the random partner gained too little, so j is the next row that gains"

    while (yield from _sweep(state, range(n), "in a sweep of all rows", partners)):
        pass


def platt(state: State, random: Random) -> Iterator[StepValues]:
    """Sweep all rows once, then only the free rows until none of them breaks KKT, and repeat."""
    partners = partial(_platt_partners, state, random, prefers_free=True)
    whole, free = "in a sweep of all rows", "in a sweep of the free rows"
    while (yield from _sweep(state, range(len(state.y)), whole, partners)):
        while (yield from _sweep(state, np.flatnonzero(state.free), free, partners)):
            pass


def worst_violator(state: State, random: Random) -> Iterator[StepValues]:
    """Take the row that breaks KKT most. If it has no partner that gains, take the next worst."""
    partners = partial(_platt_partners, state, random, prefers_free=False)
    where = "more than any other row that can move"
    while step := next(
        _sweep(state, np.argsort(-state.breaches(), kind="stable"), where, partners), None
    ):
        yield step


def _platt_partners(
    state: State, random: Random, i: int, prefers_free: bool
) -> Iterator[tuple[int, str]]:
    useful, free, n = state.useful_partners(i), state.free, len(state.y)
    # The step is (Eᵢ − Eⱼ)/η long, so a large difference in error promises a long one.
    difference, among = np.abs(state.errors - state.errors[i]), "all rows"
    if prefers_free and np.count_nonzero(free) > free[i]:
        difference, among = difference * free, "the free rows"
    j = int(difference.argmax())
    if useful[j]:
        yield j, f"of {among}, j has the largest |Eᵢ − Eⱼ|"
    for j in _starting_at(random.randrange(n), useful & free):
        yield j, "the first choice gained too little, so j is a free row from a random start"
    for j in _starting_at(random.randrange(n), useful):
        yield j, "no free row gained, so j is any row that does, from a random start"


def second_order(state: State, random: Random) -> Iterator[StepValues]:
    """Take the worst violator in UP, and the partner in LOW whose parabola has the highest top."""
    reason = "i has the lowest error in UP; of the rows in LOW, j has the largest (Eᵢ − Eⱼ)²/η"
    diagonal = state.K.diagonal().copy()
    least_eta = 1e-12 * np.abs(diagonal).max() + 1e-100
    while True:
        i = int(np.where(state.up, state.errors, np.inf).argmin())
        slope = np.maximum(state.errors - state.errors[i], 0.0) * state.low
        eta = np.maximum(diagonal[i] + diagonal - 2 * state.K[i], least_eta)
        step = take_step(state, i, int((slope * slope / eta).argmax()), reason)
        if step is None:
            break
        yield step
    # Rounding swallowed the best pair's step, but others may still gain.
    yield from platt(state, random)


def _sweep(
    state: State, rows: Iterable[int], where: str, partners: Partners
) -> Generator[StepValues, None, bool]:
    """Give each of the rows that breaks KKT one step. Returns whether any was taken."""
    moved = False
    for i in filter(state.breaks_kkt, rows):
        for j, why in partners(i):
            if step := take_step(state, int(i), int(j), f"i breaks KKT {where}; {why}"):
                moved = True
                yield step
                break
    return moved


def _starting_at(start: int, chosen: Array) -> Indices:
    """The chosen rows in order, from `start` round to just before it."""
    rows = np.flatnonzero(chosen)
    return np.concatenate([rows[rows >= start], rows[rows < start]])


METHODS: dict[str, Callable[[State, Random], Iterator[StepValues]]] = {
    "platt": platt,
    "simplified": simplified,
    "second-order": second_order,
    "worst-violator": worst_violator,
}
