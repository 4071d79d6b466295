"""Entry points and helpers: what they accept, what they refuse, and what a loop may use."""

import math
import threading
from typing import NamedTuple

import numpy as np
import pytest
from numpy.typing import NDArray

from widemargin.runtime import blas, simd
from widemargin.runtime.arrays import Flags, Floats, Reals, TwoD, Written
from widemargin.runtime.loops import entry_point, helper


class Line(NamedTuple):
    slope: float
    offsets: Reals

    @helper
    def at(self, x, i=0):
        return self.slope * x + self.offsets[i]


class Parabola(NamedTuple):
    scale: float

    @helper
    def at(self, x, i=0):
        return self.scale * x * x


class Plot(NamedTuple):
    curve: Line | Parabola
    shown: Flags


class Extent(NamedTuple):
    count: int
    highest: float
    is_empty: bool


@entry_point
def draw(plot: Plot, out: Written[TwoD[Floats]], start: int = 0) -> Extent:
    count, highest = 0, -math.inf
    for i in range(start, len(plot.shown)):
        if plot.shown[i]:
            out[i, 0], out[i, 1] = i, plot.curve.at(float(i))
            count, highest = count + 1, max(highest, out[i, 1])
    return Extent(count, highest, count == 0)


SHOWN = np.array([True, False, True])


@pytest.mark.parametrize(
    "curve",
    [Line(2.0, np.ones(1)), Line(2.0, np.ones(1, np.float32)), Parabola(3.0)],
    ids=["float64", "float32", "other class"],
)
def test_a_loop_agrees_with_python_for_each_member_of_a_union(curve):
    out = np.zeros((3, 2))
    assert draw(Plot(curve, SHOWN), out) == Extent(2, curve.at(2.0), False)
    assert out.tolist() == [[0, curve.at(0.0)], [0, 0], [2, curve.at(2.0)]]
    assert draw(Plot(curve, SHOWN), start=3, out=out).is_empty is True


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "out",
    [
        np.zeros((3, 2), np.float32),
        np.zeros((3, 2), np.int64),
        np.zeros((3, 2), ">f8"),
        np.zeros((3, 2), order="F"),
        np.zeros((3, 4))[:, ::2],
        np.zeros(6),
        read_only(np.zeros((3, 2))),
        [[0.0, 0.0]] * 3,
        None,
    ],
)
def test_an_array_of_another_kind_is_refused(out):
    with pytest.raises(TypeError, match="out must be a writable, C-ordered, 2-dimensional array"):
        draw(Plot(Parabola(1.0), SHOWN), out)


@pytest.mark.parametrize(
    ("plot", "start", "named"),
    [
        (Plot(Parabola(1.0), SHOWN), 0.5, "start"),
        (Plot(Parabola(1.0), SHOWN), 2**70, "start"),
        (Plot(Parabola("1"), SHOWN), 0, "plot.curve.scale"),
        (Plot(Line(1.0, np.ones(1, int)), SHOWN), 0, "plot.curve.offsets"),
        (Plot(None, SHOWN), 0, "plot.curve"),
        (None, 0, "plot"),
    ],
)
def test_another_value_is_refused_by_name(plot, start, named):
    with pytest.raises(TypeError, match=f"draw: {named} must be"):
        draw(plot, np.zeros((3, 2)), start)


@entry_point
def allocate(size: int) -> float:
    return np.zeros(size).sum()


def test_a_loop_that_allocates_is_not_built():
    with pytest.raises(Exception, match=r"zeros|allocates"):
        allocate(3)


@entry_point
def powers_of_two(values: Written[Reals]) -> float:
    total = 0.0
    for start in range(0, len(values), simd.lanes_of(values)):
        powers = simd.exp2(simd.load(values, start))
        simd.store(values, start, powers)
        total += simd.total(powers)
    return total


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_vectors_in_a_loop(dtype):
    values = np.linspace(-20, 5, 128, dtype=dtype)
    exact, tolerance = np.exp2(values.astype(float)), 4 * float(np.finfo(dtype).eps)
    assert powers_of_two(values) == pytest.approx(exact.sum(), tolerance)
    np.testing.assert_allclose(values, exact, rtol=tolerance)


@entry_point
def least_squares(
    A: TwoD[Floats],
    b: Floats,
    G: Written[TwoD[Floats]],
    x: Written[Floats],
    info: Written[NDArray[np.int32]],
) -> None:
    n, d = A.shape
    blas.dsyrk(blas.LOWER, blas.PLAIN, d, n, 1.0, A, d, 0.0, G, d)
    blas.dgemm(blas.PLAIN, blas.PLAIN, d, 1, n, 1.0, A, d, b, n, 0.0, x, d)
    blas.dpotrf(blas.LOWER, d, G, d, info)
    blas.dpotrs(blas.LOWER, d, 1, G, d, x, d, info)


def test_blas_and_lapack_in_a_loop():
    random = np.random.default_rng(0)
    A, b, x = random.normal(size=(9, 3)), random.normal(size=9), np.empty(3)
    least_squares(A, b, np.empty((3, 3)), x, np.zeros(1, np.int32))
    np.testing.assert_allclose(x, np.linalg.lstsq(A, b)[0])


@entry_point
def keep_counting(out: Written[Floats], steps: int) -> None:
    for step in range(steps):
        out[step % len(out)] += math.sin(step) ** 2


def test_python_goes_on_while_a_loop_runs():
    out, seen = np.zeros(2), set()
    thread = threading.Thread(target=keep_counting, args=(out, 30_000_000))
    thread.start()
    while thread.is_alive():
        seen.add(out[0])
    assert seen - {0.0, out[0]}
