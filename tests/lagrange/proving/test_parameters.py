"""Answers as formulas in the parameters."""

import pytest
import sympy as sp

from widemargin import lagrange

a, b, m, p, q, C = sp.symbols("a b m p q C")


@pytest.mark.slow
def test_the_soft_margin_dual_and_its_box(solved):
    rows, labels = sp.Matrix([[3, 3], [4, 3], [1, 1]]), [1, 1, -1]
    margins = [f"{labels[i]}*({rows[i, 0]}*w1 + {rows[i, 1]}*w2 + b) >= 1 - s{i}" for i in range(3)]
    objective = "(w1^2 + w2^2)/2 + C*(s0 + s1 + s2)"
    solution = solved(";".join([objective, *margins, "s0, s1, s2 >= 0"]), "C")

    alpha = sp.symbols("alpha_1:4")
    signed = sp.diag(*labels) * sp.Matrix(alpha)
    w = rows.T * signed
    assert sp.expand(solution.dual_function - sum(alpha) + w.dot(w) / 2) == 0
    box = {side <= 0 for each in alpha for side in (-each, each - C)}
    (balance,) = set(solution.dual_conditions) - box
    assert box < set(solution.dual_conditions)
    assert balance in (sp.Eq(sum(signed), 0), sp.Eq(-sum(signed), 0))
    assert "0 <= alpha_1 <= C" in str(solution)
    assert r"$0 \leq \alpha_{1} \leq C$" in solution._repr_markdown_()

    assert (solution.status, solution.gap, solution.point["s0"]) == ("optimal", 0, 0)
    assert solution.value.subs(C, sp.Rational(1, 10)) == sp.Rational(4, 25)
    assert solution.value.subs(C, 50) == sp.Rational(1, 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "names", "share"),
    [
        ("max x*y; p*x + q*y = m", "p q m", sp.S.Half),
        ("max x*y; p*x + q*y <= m; x, y >= 0", "p q m", sp.S.Half),
        ("max x^a*y^b; p*x + q*y <= m", "p q m a b", a / (a + b)),
        ("max x^a*y^(1 - a); p*x + q*y = m; a < 1", "p q m a", a),
        ("max a*log(x) + b*log(y); p*x + q*y <= m", "p q m a b", a / (a + b)),
        ("max sqrt(x) + sqrt(y); p*x + q*y <= m", "p q m", q / (p + q)),
    ],
)
def test_demand_in_terms_of_prices(solved, line, names, share):
    solution = solved(line, names)
    assert solution.status == "optimal" and "covers all" in solution.reason
    assert sp.simplify(p * solution.point["x"] - share * m) == 0
    assert sp.simplify(q * solution.point["y"] - (1 - share) * m) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "max x + y; p*x + q*y <= 6; x, y >= 0",
        "max log(x) + y; p*x + y <= q; y >= 0",
        "(x - p)^2; 1 <= x <= q + 1",
        "max x + p*y; x^2 + y^2 <= q",
    ],
)
def test_each_case_agrees_with_the_problem_in_numbers(solved, line):
    solution = solved(line, "p q")
    assert solution.status == "optimal" and "covers all" in solution.reason
    for values in (("1/2", "3"), ("3", "1/2"), ("2", "2")):
        numbers = solved(line.replace("p", f"({values[0]})").replace("q", f"({values[1]})"))
        formula = solution.value.subs(dict(zip((p, q), map(sp.Rational, values), strict=True)))
        assert sp.simplify(formula - numbers.value) == 0


@pytest.mark.slow
def test_nothing_is_claimed_where_there_is_no_optimum(solved):
    solution = solved("(p - 1)*x^2 + x", "p")
    assert "covers all" not in solution.reason
    assert solution.status != "optimal" or solution.value.subs(p, sp.S.Half) is sp.nan
    assert solved("p*x", "p").status == "unknown"
    assert solved("x^3 - 3p^2*x; x >= -10", "p").status == "unproved"


@pytest.mark.slow
def test_the_answer_is_in_the_callers_own_symbols():
    x, c = sp.Symbol("x"), sp.Symbol("c", positive=True)
    solution = lagrange.solve(x**2, x >= c, parameters=[c])
    assert (solution.value, solution.point) == (c**2, {"x": c})
    assert solution.candidates[0].multipliers == {"alpha_1": 2 * c}
    assert solution.lagrangian.has(c) and solution.dual_function.has(c)


@pytest.mark.parametrize(
    ("line", "names", "message"),
    [
        ("C*x^2", "c", "not one of the problem's symbols"),
        ("C*x^2", "C x", "1 to 12 variables"),
        ("C*x^2; C <= -1", "C", "parameters are positive"),
    ],
)
def test_refusals(solved, line, names, message):
    with pytest.raises(ValueError, match=message):
        solved(line, names)
