"""Results as text, and as a notebook shows them."""

import re

import pytest
from matplotlib.mathtext import MathTextParser

from widemargin.lagrange.checking import check
from widemargin.lagrange.saddle import solve_minimax


def formulas(result):
    """The formulas of a result, each of which must typeset, with no markup in the words between."""
    parts = result._repr_markdown_().split("$")
    assert len(parts) % 2 and not re.search(r"[_^\\<]|(?<!\*)\*(?!\*)", "".join(parts[::2]))
    for formula in set(parts[1::2]):
        MathTextParser("path").parse(f"${formula}$")
    return parts[1::2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("x^2 + y^2; x + y >= 1", r"x = \frac{1}{2}"),
        ("x^4 - x^2 + x/3 + x^3", "x^{4} + x^{3} - x^{2} + \\frac{x}{3}"),
        ("abs(x) + 1; x <= 2", r"\left|{x}\right| + 1"),
        ("farm^2 + unit_cost^2", r"\mathit{farm}^{2} + \mathit{unit\_cost}^{2}"),
        ("x^3 - 3x", "x^{3} - 3 x"),
    ],
)
def test_a_solution_is_typeset(solved, line, expected):
    assert expected in formulas(solved(line))


@pytest.mark.slow
def test_the_other_results_are_typeset(solved):
    assert r"\alpha_{1} = 2" in formulas(solved("x^2; x >= 1").candidates[0])
    assert r"\alpha_{1} = 2" in formulas(check("x^2", ["x >= 1"], False, {"x": "1"}, None, 0))
    game = solve_minimax("x^2 - y^2", {"x": ("-1", "1")}, {"y": ("-1", "1")})
    assert "x = 0" in formulas(game)


def test_the_working_names_what_is_optimised(solved):
    assert str(solved("(x - C)^2 + C^2")).startswith("Minimise C**2 + (-C + x)**2 over C, x")
