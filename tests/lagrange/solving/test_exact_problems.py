"""Problems whose answers are known in closed form."""

import pytest
import sympy as sp
from sympy import Rational, cbrt, oo, sqrt

from widemargin.lagrange.saddle import solve_minimax


def floats(values):
    return [float(number) for number in values.values()]


def same(a, b):
    return abs(sp.N(sp.sympify(a) - sp.sympify(b), 50)) < 1e-45


def test_kkt_holds_and_yet_there_is_a_gap(solved):
    solution = solved("x**2 + y**2; x**2*y - 3 == 0")
    assert (solution.status, solution.exact, solution.convex) == ("optimal", True, False)
    x = 2 ** Rational(1, 6) * cbrt(3)
    for candidate, side in zip(solution.candidates, (1, -1), strict=True):
        assert candidate.kind == "global minimum"
        assert same(candidate.point["x"], side * x)
        assert same(candidate.point["y"], cbrt(Rational(3, 2)))
        assert floats(candidate.multipliers) == pytest.approx([-0.873580465], abs=1e-9)
    assert float(solution.value) == pytest.approx(3.931112091, abs=1e-9)
    assert (solution.dual_value, solution.gap) == (0, solution.value)


def test_two_equalities(solved):
    solution = solved("x**2 + y**2; x**2*y - 3 == 0; x - y - 3 == 0")
    (candidate,) = solution.candidates
    assert (solution.status, solution.exact) == ("optimal", True)
    assert floats(solution.point) == pytest.approx([3.279018786, 0.279018786], abs=1e-9)
    assert floats(candidate.multipliers) == pytest.approx([-0.565585729, -5.523119936], abs=1e-9)
    assert float(solution.value) == pytest.approx(10.829815683, abs=1e-9)
    assert solution.dual_value == Rational(9, 2)  # the squared distance to the line


def test_active_constraint_with_zero_multiplier(solved):
    (candidate,) = solved("x**2; x <= 0").candidates
    assert (candidate.point, candidate.active) == ({"x": 0}, (0,))
    assert (candidate.multipliers, candidate.kind) == ({"alpha_1": 0}, "global minimum")


@pytest.mark.parametrize(
    ("line", "point"),
    [
        ("x; x**2 == 0", {"x": 0}),
        ("x; x**2 <= 0", {"x": 0}),
        ("x; y^2 = x^3", {"x": 0, "y": 0}),
        ("-x; y <= (1 - x)^3; y >= 0", {"x": 1, "y": 0}),
        ("y; (x-1)^2 + y^2 <= 1; (x+1)^2 + y^2 <= 1", {"x": 0, "y": 0}),
        ("abs(x) + abs(y); x + 2y = 2", {"x": 0, "y": 1}),
        ("y; y^2*(y - 1) = x^2", {"x": 0, "y": 0}),  # an isolated point beside a curve
    ],
)
def test_optimum_without_multipliers(solved, line, point):
    solution = solved(line)
    assert (solution.status, solution.point) == ("optimal", point)
    assert solution.candidates[0].multipliers is None
    assert "no multipliers exist" in str(solution)


@pytest.mark.parametrize(
    ("function", "min_max", "max_min"), [("sin(x + y)", 1, -1), ("sin(x) + sin(y)", 0, 0)]
)
def test_both_orders_over_a_period(function, min_max, max_min):
    result = solve_minimax(function, {"x": ("0", "2*pi")}, {"y": ("0", "2*pi")})
    assert (result.min_max, result.max_min, result.exact) == (min_max, max_min, True)
    assert (result.saddle is None) == (min_max != max_min)


def test_svm_primal_gives_the_svm_dual(solved):
    solution = solved(
        "(w1^2 + w2^2)/2; 3w1 + 3w2 + b >= 1; 4w1 + 3w2 + b >= 1; -(w1 + w2 + b) >= 1"
    )
    half, quarter = Rational(1, 2), Rational(1, 4)
    assert solution.point == {"b": -2, "w1": half, "w2": half}
    assert list(solution.candidates[0].multipliers.values()) == [quarter, 0, quarter]
    assert solution.candidates[0].active == (0, 2)
    assert (solution.value, solution.dual_value, solution.gap) == (quarter, quarter, 0)
    assert solution.convex and solution.slater
    a, b, c = sp.symbols("alpha_1:4")
    w = (3 * a + 4 * b - c, 3 * a + 3 * b - c)
    assert sp.expand(a + b + c - (w[0] ** 2 + w[1] ** 2) / 2) == solution.dual_function
    assert sp.Eq(c - a - b, 0) in solution.dual_conditions


def test_linear_program_gives_shadow_prices_and_the_textbook_dual(solved):
    solution = solved("max 3x + 5y; x <= 4; 2y <= 12; 3x + 2y <= 18; x, y >= 0")
    assert (solution.value, solution.point) == (36, {"x": 2, "y": 6})
    assert list(solution.candidates[0].multipliers.values()) == [0, Rational(3, 2), 1, 0, 0]
    assert solution.dual_function == sp.sympify("4*alpha_1 + 12*alpha_2 + 18*alpha_3")


@pytest.mark.parametrize(
    ("line", "value", "point"),
    [
        ("max x*y; x + y = 10", 25, (5, 5)),
        ("max x + y + z; x^2 + y^2 + z^2 = 1", sqrt(3), [1 / sqrt(3)] * 3),
        ("max -p*log(p) - q*log(q) - r*log(r); p + q + r = 1", "log(3)", ["1/3"] * 3),
        ("max log(x) + 2 log(y); x + y <= 6", "log(32)", (2, 4)),
        ("max 10*K^(1/3)*L^(2/3); 3K + 2L <= 90", 100 * cbrt(9), (10, 30)),
        ("max x*y*z; 2x*y + 2y*z + 2x*z = 24; x, y, z >= 0", 8, (2, 2, 2)),
        ("max x*y*z; x + y + z = 12; x, y, z > 0", 64, (4, 4, 4)),
        ("max x*(10 - 2x)^2; 0 <= x <= 5", "2000/27", ["5/3"]),
        ("2pi*r^2 + 2pi*r*h; pi*r^2*h = 2pi; r, h > 0", "6*pi", (2, 1)),
        ("100(y - x^2)^2 + (1 - x)^2", 0, (1, 1)),
        ("x + 1/x; x > 0", 2, [1]),
        ("max x*exp(-x)", "exp(-1)", [1]),
        ("max exp(x*y); x^2 + y^2 = 2", "E", (1, 1)),
        ("max 2^x; x <= 3", 8, [3]),
        ("sin(x) + x/3; 0 <= x <= 10", 0, [0]),
        ("sin(x) + x/10; 0 <= x <= 20", "-sqrt(99)/10 + (pi + acos(1/10))/10", None),
        ("sin(x)", -1, ["-pi/2"]),
        ("w^2/2 + max(0, 1 - 2w) + max(0, 1 + w)", "13/8", ["1/2"]),
        ("(x - 1)^2 + (y - 2)^2; x + y = 1; 2x + 2y = 2", 2, (0, 1)),
        ("E^2 + I^2 + S^2 + N^2; E + I + S + N = lambda + beta; lambda = beta = 2", 4, None),
    ],
)
def test_classroom_problems(solved, line, value, point):
    solution = solved(line)
    assert solution.status == "optimal"
    if solution.exact:
        assert same(solution.value, value)
    else:
        assert float(solution.value) == pytest.approx(float(sp.sympify(value)), rel=1e-14)
    if point is not None:
        assert solution.exact
        assert all(same(a, b) for a, b in zip(solution.point.values(), point, strict=True))


@pytest.mark.slow
def test_numeric_answer_is_marked(solved):
    solution = solved("x^2 + cos(x)/2 + sin(x)")
    x = solution.point["x"]
    assert (solution.status, solution.exact) == ("optimal", False)
    assert abs(2 * x - sp.sin(x) / 2 + sp.cos(x)) < 1e-14
    assert "(numeric)" in str(solution).split("\n\n")[-1]


@pytest.mark.parametrize(
    ("line", "value"),
    [("(x^2 + y^2 - 1)^2", 0), ("max x + y; x + y <= 1; x, y >= 0", 1), ("x + y; x + y >= 1", 1)],
)
def test_optima_that_are_not_isolated(solved, line, value):
    solution = solved(line)
    assert (solution.status, solution.value) == ("optimal", value)
    assert "not every optimum is listed" in solution.reason


def test_a_flat_but_single_optimum_is_not_called_one_of_many(solved):
    assert "not every optimum" not in solved("x^4 + y^4").reason


def test_kinds_of_candidate(solved):
    kinds = {tuple(c.point.values()): c.kind for c in solved("x^3 - 3x + y^3 - 3y").candidates}
    assert kinds == {
        (1, 1): "local minimum",
        (-1, -1): "local maximum",
        (1, -1): "saddle",
        (-1, 1): "saddle",
    }
    assert [c.kind for c in solved("max x; x^2 + y^2 = 1").candidates] == [
        "global maximum",
        "local minimum",
    ]


@pytest.mark.parametrize(
    ("line", "convex", "slater", "dual_value", "gap"),
    [
        ("x; x^2 <= 0", True, False, 0, 0),  # d* is approached and never reached
        ("x; x^2 = 0", False, False, 0, 0),
        ("x + y; x^2 + y^2 <= 2", True, True, -2, 0),
        ("-x^2 + y; x^2 + y^2 <= 1", False, False, Rational(-5, 4), 0),  # a trust region
        ("-x^2; 0 <= x <= 1", False, False, -oo, oo),
        ("x; x >= 1; x <= 0", True, False, oo, 0),
        ("x; x + y <= 1; x + y >= 1; x >= 0", True, False, 0, 0),
    ],
)
def test_duality(solved, line, convex, slater, dual_value, gap):
    s = solved(line)
    assert (s.convex, s.slater, s.dual_value, s.gap) == (convex, slater, dual_value, gap)
