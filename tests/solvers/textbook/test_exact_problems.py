"""Small problems whose answers are known in rational numbers, under every solver."""

import math
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.oracle import multipliers

from widemargin import SVC

LINEAR, QUADRATIC = {"kernel": "linear"}, {"kernel": "poly", "degree": 2, "gamma": 1, "coef0": 1}


class Exact(NamedTuple):
    X: list
    y: list
    kernel: dict
    C: float
    alpha: list
    #: f(x) − b, and the interval in which b is optimal.
    sums: object
    b: tuple
    dual: float


PROBLEMS = {
    "T1": Exact(
        [[3, 3], [4, 3], [1, 1]], [1, 1, -1], LINEAR, math.inf,
        [1 / 4, 0, 1 / 4], lambda u, v: (u + v) / 2, (-2, -2), 1 / 4,
    ),
    "T1 soft": Exact(
        [[3, 3], [4, 3], [1, 1]], [1, 1, -1], LINEAR, 0.1,
        [0.1, 0, 0.1], lambda u, v: (u + v) / 5, (-0.4, -0.2), 4 / 25,
    ),
    "T2": Exact(
        [[1, 1], [-1, -1], [1, -1], [-1, 1]], [-1, -1, 1, 1], QUADRATIC, math.inf,
        [1 / 8] * 4, lambda u, v: -u * v, (0, 0), 1 / 4,
    ),
    "T3": Exact(
        [[1, 2], [2, 3], [3, 3], [2, 1], [3, 2]], [1, 1, 1, -1, -1], LINEAR, math.inf,
        [1 / 2, 0, 2, 0, 5 / 2], lambda u, v: 2 * v - u, (-2, -2), 5 / 2,
    ),
    "T4": Exact(
        [[1], [2], [4], [5], [6]], [1, 1, -1, -1, 1], QUADRATIC, math.inf,
        [0, 5 / 2, 0, 22 / 3, 29 / 6], lambda x: 2 * x**2 / 3 - 16 * x / 3, (9, 9), 22 / 3,
    ),
    "T5": Exact([[0], [0]], [1, -1], LINEAR, 1, [1, 1], lambda x: 0 * x, (-1, 1), 2),
    "T6": Exact(
        [[0], [1], [3]], [-1, 1, 1], LINEAR, 0.1,
        [0.1, 0.1, 0], lambda x: x / 10, (0.7, 0.9), 39 / 200,
    ),
}  # fmt: skip


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "reversed"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_the_exact_answer(solver, name, order):
    problem = PROBLEMS[name]
    X, y = np.array(problem.X, float)[::order], np.array(problem.y)[::order]
    model = SVC(C=problem.C, solver=solver, tol=1e-10, **problem.kernel).fit(X, y)

    assert_allclose(y * multipliers(model, len(y)), problem.alpha[::order], atol=1e-7)
    b = model.intercept_[0]
    assert problem.b[0] - 1e-7 <= b <= problem.b[1] + 1e-7
    places = np.random.default_rng(0).uniform(-5, 5, (20, X.shape[1]))
    assert_allclose(model.decision_function(places) - b, problem.sums(*places.T), atol=1e-7)
    certificate = model.certificate_
    assert certificate.status == "optimal"
    assert_allclose([certificate.dual, certificate.primal], problem.dual, rtol=1e-8)
