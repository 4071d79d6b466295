"""Nothing is called global, infeasible or unbounded unless it is."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from widemargin.lagrange.arithmetic import compare
from widemargin.lagrange.proving import curves
from widemargin.lagrange.proving.convexity import by_convexity, by_logarithms, is_convex_on
from widemargin.lagrange.proving.intervals import by_intervals
from widemargin.lagrange.reading.inputs import read_problem
from widemargin.lagrange.solving import candidates

small = st.integers(-4, 4)


@pytest.mark.parametrize(
    "line",
    [
        "x + y; x - y <= 1",
        "max x*y*z; x + y + z = 3",  # (1, 1, 1) is only a local maximum
        "x^3 - 3x",
        "x^2 + y^2*(1 + x)^3",  # its only stationary point is a local minimum
        "x^2 - 1e-20*x^3",
        "x + 1/x",
        "1/x; -1 <= x <= 1",
        "log(x)",
        "x + sin(x)",
        "(x - 7y/2)^2 - x",
        "-x; y >= x^2",
        "max x*y; x + y >= 1; x, y >= 0",
    ],
)
def test_unbounded(solved, line):
    solution = solved(line)
    infinity = sp.oo if line.startswith("max") else -sp.oo
    assert (solution.status, solution.value, solution.point) == ("unbounded", infinity, None)
    assert not any("global" in candidate.kind for candidate in solution.candidates)


@pytest.mark.parametrize(
    "line",
    [
        "x; x >= 1; x <= 0",
        "x; x^2 + y^2 <= 1; x + y >= 3",
        "x; x^2 + y^2 = -1",
        "x; x < 1; x >= 1",
        pytest.param("x; exp(x) <= 0", marks=pytest.mark.slow),
        pytest.param("x; sin(x) = 2", marks=pytest.mark.slow),
        "x; sqrt(x) <= -1",
        "x; 1 <= 0",
        "log(x); x <= 0",
        "x; x >= 1e-30; x <= 0",
    ],
)
def test_infeasible(solved, line):
    solution = solved(line)
    assert (solution.status, solution.value, solution.candidates) == ("infeasible", sp.oo, ())


@pytest.mark.parametrize(
    ("line", "bound"),
    [
        ("exp(x)", 0),
        ("1/x; x >= 1", 0),
        ("x; x*y = 1; x >= 0", 0),
        ("x^2 + (x*y - 1)^2", 0),
        ("max x; x < 2", 2),
        ("log(1 + exp(-w))", 0),
    ],
)
def test_bound_that_is_not_attained(solved, line, bound):
    solution = solved(line)
    assert (solution.status, solution.value, solution.point) == ("not_attained", bound, None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "optimum"),
    [
        ("-x1; x2 - x1^3 - x3^2 = 0; x1^2 - x2 - x4^2 = 0", -1),  # unbounded if x4 is imaginary
        ("-x; x^2 + y^2 + z^4 = 1", -1),
        (
            "((x1 - 3)^2 - 9)*x2^3/(27*sqrt(3)); x1/sqrt(3) - x2 >= 0; x1 + sqrt(3)*x2 >= 0; "
            "6 - x1 - sqrt(3)*x2 >= 0; x1, x2 >= 0",
            -1,
        ),
    ],
)
def test_bounded_problems_with_roots_in_their_curves_or_constraints(solved, line, optimum):
    solution = solved(line)
    assert (solution.status, solution.value) == ("optimal", optimum)


@pytest.mark.parametrize(
    ("constraint", "path", "limit"),
    [
        ("y^2 = x", "sqrt(t)", -sp.oo),
        ("y^2 = -x", "sqrt(-t)", None),
        ("y^2 = 1e30 - x", "sqrt(10**30 - t)", None),  # real at first
        ("y^3 = -x", "(-t)**(1/3)", None),
        ("exp(y) = -x", "log(-t)", None),
        ("y >= x", "t - 1", None),
    ],
)
def test_a_curve_is_a_witness_only_if_it_stays_real_and_feasible(constraint, path, limit):
    x, y = sp.symbols("x y")
    curve = {x: curves.T, y: sp.sympify(path, {"t": curves.T})}
    assert curves._limit_along(read_problem("-x", [constraint]), curve) == limit


@pytest.mark.parametrize("wrong", [{"x": 0, "y": 0}, {"x": -2, "y": sp.sqrt(-3)}])
def test_a_point_that_fails_substitution_is_no_candidate(solved, monkeypatch, wrong):
    points = candidates.PolynomialSystem.points
    extra = {sp.Symbol(name): sp.sympify(number) for name, number in wrong.items()}
    monkeypatch.setattr(candidates.PolynomialSystem, "points", lambda *a: [*points(*a), extra])
    solution = solved("x + 2; x^2 + y^2 = 1")
    assert [candidate.value for candidate in solution.candidates] == [1, 3]


def test_a_feasible_set_that_search_misses_is_not_called_empty(solved):
    solution = solved("x; (x - 1e9)^2 + (y + 1e9)^2 <= 1e-18")
    assert (solution.status, solution.value) == ("optimal", 10**9 - sp.Rational(1, 10**9))


@pytest.mark.slow
def test_a_narrow_well_that_search_misses_prevents_a_claim(solved):
    solution = solved("x^2/100 - 2*exp(-1e8*(x - 8.317)^2); -10 <= x <= 10", max_time=3)
    assert solution.status in ("unproved", "unknown")


def test_unproved_is_said_so(solved):
    solution = solved("atan(x)^2 - atan(x)^3/2")
    assert (solution.status, solution.value, solution.gap) == ("unproved", 0, None)
    assert "not proved global" in str(solution)
    assert not any("global" in candidate.kind for candidate in solution.candidates)


def test_cancelled_parts_keep_their_domain(solved):
    assert solved("sqrt(x)*sqrt(x)").point == {"x": 0}
    assert solved("x^3/x").status == "not_attained"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("objective", "constraints"),
    [
        ("sin(x) + x/10", ["0 <= x <= 20"]),
        ("-x^2*y^2", ["-2 <= x <= 1", "-1 <= y <= 1"]),
        ("-x*y", ["-2 <= x <= 1", "-2 <= y <= 1"]),
        ("-x^2 - y^2", ["1 <= x", "1 <= y", "x + 2y <= 9"]),
        ("x^3 - 6x^2 + 9x", ["-1/2 <= x <= 5"]),
    ],
)
def test_no_proof_accepts_a_candidate_that_is_beaten(objective, constraints):
    problem = read_problem(objective, constraints)
    found, _ = candidates.find_candidates(problem)
    beaten = [c for c in found if c.kind == "local minimum" and compare(c.value, found[0].value)]
    assert beaten
    for candidate in beaten[:2]:
        assert by_convexity(problem, candidate) is None
        assert by_logarithms(problem, candidate) is None
        assert by_intervals(problem, [candidate]) is None


@pytest.mark.parametrize(
    ("function", "region", "convex"),
    [
        ("x^3", ["x >= 0"], True),
        ("x^2/y", ["y > 0"], True),
        ("log(exp(x) + exp(y))", [], True),
        ("sqrt(x^2 + y^2)", [], True),
        ("x^3", [], False),
        ("1/x^2", [], False),  # a positive second derivative on both sides of a pole
        ("-abs(x)", [], False),
        ("sqrt(abs(x))", [], False),
        ("x^4 - x^2/1e12", [], False),
        ("-y^4", ["x >= 0", "x <= 0"], False),  # a region with no interior
    ],
)
def test_convexity_proofs(function, region, convex):
    problem = read_problem(function, region)
    walls = [c for c in problem.conditions if "<" in c.relation]
    assert is_convex_on(problem.objective, walls) == convex


def test_search_takes_over_when_algebra_gives_up(solved, monkeypatch):
    def give_up(*_):
        raise NotImplementedError
        yield

    monkeypatch.setattr(candidates.PolynomialSystem, "points", give_up)
    solution = solved("max 3x + 5y; x <= 4; 2y <= 12; 3x + 2y <= 18; x, y >= 0")
    assert (solution.status, solution.value, solution.exact) == ("optimal", 36, True)
    assert solved("x^4 - 2x^2 + y^2").status == "unproved"


@pytest.mark.slow
@settings(max_examples=25)
@given(st.tuples(small, small), st.lists(st.tuples(small, small, small), min_size=1, max_size=4))
def test_linear_programs_agree_with_highs(solved, cost, rows):
    matrix, limits = [row[:2] for row in rows], [row[2] for row in rows]
    feasible = linprog([0, 0], matrix, limits, bounds=(None, None)).success
    peer = linprog(cost, matrix, limits, bounds=(None, None))
    texts = [f"{a}*x + {b}*y <= {c}" for a, b, c in rows]
    solution = solved(";".join([f"{cost[0]}*x + {cost[1]}*y", *texts, "z = 0"]))
    expected = "optimal" if peer.success else "unbounded" if feasible else "infeasible"
    assert solution.status == expected
    if peer.success:
        assert float(solution.value) == pytest.approx(peer.fun, abs=1e-9)
        assert solution.gap == 0


@pytest.mark.slow
@settings(max_examples=8)
@given(st.tuples(*[small] * 5), st.tuples(small, small, small))
def test_no_grid_point_beats_a_proved_optimum(solved, weights, line):
    def objective(x, y):
        return sum(w * term for w, term in zip(weights, (x**2, x * y, y**2, x, y), strict=True))

    def wall(x, y):
        return line[0] * x + line[1] * y + line[2]

    symbols = sp.symbols("x y")
    solution = solved(f"{objective(*symbols)}; x^2 + y^2 <= 4; {wall(*symbols)} <= 0")
    x, y = np.meshgrid(*[np.linspace(-2, 2, 401)] * 2)
    heights = objective(x, y)[(x**2 + y**2 <= 4) & (wall(x, y) <= 0)]
    if solution.status == "infeasible":
        assert heights.size == 0
        return
    assert solution.status == "optimal"
    x, y = (float(number) for number in solution.point.values())
    assert max(x**2 + y**2 - 4, wall(x, y)) <= 1e-12
    assert float(solution.value) == pytest.approx(objective(x, y), abs=1e-12)
    assert heights.min(initial=np.inf) >= float(solution.value) - 1e-12
    assert solution.dual_value is None or float(solution.dual_value) <= objective(x, y) + 1e-12
