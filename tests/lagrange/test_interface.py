"""The public functions, the plot and the command."""

import argparse
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp
from matplotlib.figure import Figure

from widemargin import lagrange
from widemargin.cli.commands import lagrange as command
from widemargin.lagrange.checking import check
from widemargin.lagrange.saddle import solve_minimax


@pytest.mark.slow
def test_solve_returns_the_callers_own_symbols():
    x, y = sp.symbols("x y", real=True)
    solution = lagrange.solve(x**2 + y**2, (c for c in [sp.Eq(x**2 * y, 3), x - y >= 3]))
    alpha, beta = sp.symbols("alpha_1 beta_1")
    assert solution.lagrangian == x**2 + y**2 + beta * (x**2 * y - 3) + alpha * (3 - x + y)
    assert solution.exact and float(solution.value) == pytest.approx(10.829815683)
    best = solution.candidates[0]
    values = {x: best.point["x"], y: best.point["y"]}
    values |= {sp.Symbol(name): number for name, number in best.multipliers.items()}
    values = {symbol: sp.N(number, 30) for symbol, number in values.items()}
    assert [row.rel_op for row in solution.kkt_system] == ["==", "==", "==", "<=", ">=", "=="]
    assert all(abs(r.lhs.subs(values)) < 1e-25 for r in solution.kkt_system if r.rel_op == "==")


@pytest.mark.slow
def test_check_kkt_accepts_a_rounded_point():
    result = lagrange.check_kkt("x^2 + y^2", "x^2*y = 3", {"x": 1.618870407, "y": 1.144714243})
    assert result and float(result.multipliers["beta_1"]) == pytest.approx(-0.873580465)


@pytest.mark.parametrize(
    ("x", "alpha", "misses"),
    [
        ("1", None, (0, 0, 0, 0)),
        ("1", "2", (0, 0, 0, 0)),
        ("1", "3", (1, 0, 0, 0)),
        ("2", None, (4, 0, 0, 0)),
        ("2", "4", (0, 0, 0, 4)),
        ("0", None, (0, 1, 0, 0)),
        ("-1", "-2", (0, 2, 2, 4)),
    ],
)
def test_check_measures_each_condition(x, alpha, misses):
    r = check("x^2", ["x >= 1"], False, {"x": x}, alpha and {"alpha_1": alpha}, 1e-6)
    assert (r.stationarity, r.feasibility, r.dual_feasibility, r.complementarity) == misses
    assert r.satisfied == (max(misses) == 0)


def test_check_fails_where_no_multiplier_exists():
    assert check("x", ["x^2 = 0"], False, {"x": "0"}, None, 1e-6).stationarity == 1
    assert not check("x^2", ["x >= 1"], True, {"x": "1"}, None, 1e-6)
    assert not check("abs(x)", [], False, {"x": "0"}, None, 1e-6)


@pytest.mark.parametrize(
    ("point", "message"),
    [({"y": "1"}, "values for"), ({"x": "y"}, "a number"), ({"x": "-1"}, "undefined")],
)
def test_check_refuses_a_bad_point(point, message):
    with pytest.raises(ValueError, match=message):
        check("log(x)", [], False, point, None, 1e-6)


@pytest.mark.slow
def test_minimax_of_a_matrix_game():
    p, q = sp.symbols("p q")
    payoff = 3 * p * q - p * (1 - q) - 2 * (1 - p) * q + (1 - p) * (1 - q)
    result = lagrange.minimax(payoff, {q: (0, 1)}, {p: (0, 1)})
    assert result.exact and result.min_max == result.max_min == sp.Rational(1, 7)
    assert result.saddle == {"q": sp.Rational(2, 7), "p": sp.Rational(3, 7)}


@pytest.mark.parametrize(
    ("function", "top", "expected"),
    [("(x - y)^2", "1", (0.25, 0)), ("sin(x + y)", "pi", (0, 0)), ("cos(x - y)", "pi", (1, 0))],
)
def test_minimax_over_part_of_a_period_or_without_one(function, top, expected):
    result = solve_minimax(function, {"x": ("0", top)}, {"y": ("0", top)})
    assert (float(result.min_max), float(result.max_min)) == pytest.approx(expected, abs=1e-7)
    assert ("numeric" in str(result)) == (not result.exact)


@pytest.mark.parametrize(
    ("function", "low", "high", "message"),
    [
        ("x*y*z", {"x": ("0", "1")}, {"y": ("0", "1")}, "range for z"),
        ("x", {"x": ("0", "1")}, {"x": ("0", "1")}, "both"),
        ("x*y", {"x": ("1", "0")}, {"y": ("0", "1")}, "empty"),
        ("x", {"x": ("0", "1")}, {}, "1 to 2 variables"),
        ("y/(3x - 1)", {"x": ("0", "1")}, {"y": ("0", "1")}, "undefined"),
    ],
)
def test_minimax_refusals(function, low, high, message):
    with pytest.raises(ValueError, match=message):
        solve_minimax(function, low, high)


def test_plot_shows_the_optimum_and_balanced_gradients(solved):
    ax = Figure().subplots()
    assert lagrange.plot(solved("max x*y; x + 2y <= 4; x, y >= 0"), ax) is ax
    (star,) = (line for line in ax.lines if line.get_label() == "global maximum")
    assert star.get_xydata().tolist() == [[2, 1]]
    arrows = [np.subtract(t.xy, t.xyann) for t in ax.texts if getattr(t, "arrow_patch", None)]
    assert [dy / dx for dx, dy in arrows] == pytest.approx([2, 2])
    assert "feasible set" in [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.slow
@pytest.mark.filterwarnings("error", "ignore:.*deprecated - use")  # Old matplotlib's parser.
@pytest.mark.parametrize(
    "line",
    [
        "x + y; x - y <= 1",
        "x; x^2 + y^2 <= 1; x + y >= 3",
        "abs(_a) + abs(b__c_); _a + 2b__c_ = 2",
        "max log(lambda) + log(E); lambda + 1000E <= 6000",
        "5; x + y >= 0",
        "x^2 + y^2",
    ],
)
def test_every_outcome_can_be_drawn(solved, tmp_path, line):
    figure = Figure()
    lagrange.plot(solved(line), figure.subplots())
    figure.savefig(tmp_path / "plot.png", dpi=40)
    assert figure.axes[0].get_title().startswith(("Minimise", "Maximise"))


def test_plot_refusals(solved):
    with pytest.raises(ValueError, match="two variables, not 1"):
        lagrange.plot(solved("x^2"))
    with pytest.raises(ValueError, match="in place of each parameter"):
        lagrange.plot(solved("x^2 + y^2 + c", "c"))
    with pytest.raises(ValueError, match="limits"):
        lagrange.plot(solved("x^2 + y^2"), limits=((1, 0), (0, 1)))


def run(*words):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    command.run(parser.parse_args(words))


@pytest.mark.slow
def test_command_prints_the_working_and_draws(capsys, tmp_path):
    run("-x^2-y^2", "x + y = 2", "-1<=x", "--maximize", "--plot", str(tmp_path / "plot.png"))
    printed = capsys.readouterr().out
    for part in ("Lagrangian", "KKT system", "beta_1 = -2", "gap: 0", "Global maximum: -2"):
        assert part in printed
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_command_keeps_parameters(capsys):
    run("x*y", "p*x + q*y = m", "--maximize", "--parameters", "p, q, m")
    assert "at x = m/(2*p), y = m/(2*q)" in capsys.readouterr().out


@pytest.mark.slow
def test_command_checks_a_point(capsys):
    run("x^2 + y^2", "x + y >= 1", "--check", "x=1/2, y = 0.5")
    assert "conditions hold" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        pytest.param(["9**9**9"], "exponent may be at most", marks=pytest.mark.slow),
        (["C*x", "--parameters", "C", "--check", "x=1"], "in place of each parameter"),
        (["x", "--check", "1"], "each variable once"),
        (["x", "--check", "x=1", "--plot", "a.png"], "not both"),
    ],
)
def test_command_mistakes(words, message):
    with pytest.raises(ValueError, match=message):
        run(*words)


@pytest.mark.slow
def test_command_loads_without_sympy_and_names_the_extra():
    script = (
        "import sys; sys.modules['sympy'] = sys.modules['numpy'] = None\n"
        "import widemargin.cli.commands.lagrange as command\n"
        "command.run(None)"
    )
    child = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ImportError: widemargin.lagrange needs SymPy" in child.stderr
    assert "widemargin[symbolic]" in child.stderr
