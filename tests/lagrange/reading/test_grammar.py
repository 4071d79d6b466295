import contextlib

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from widemargin.lagrange.reading.grammar import Reader
from widemargin.lagrange.reading.inputs import as_text, as_texts, read_problem

x, y = sp.symbols("x y")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x^2 + y**2", x**2 + y**2),
        ("-x^2", -(x**2)),
        ("2^-x", 2**-x),
        ("2^3^2", 512),
        ("x - y - 1", x - y - 1),
        ("x/2/y", x / (2 * y)),
        ("2x^2 y", 2 * x**2 * y),
        ("3(x + 1)(y - 1)", 3 * (x + 1) * (y - 1)),
        ("0.1x + 1e-3 + .5 + 2.", x / 10 + sp.Rational(2501, 1000)),
        ("\ufeff x² − 2·x×y\u00a0+ π\r\n", x**2 - 2 * x * y + sp.pi),
        ("x₁ + λ", sp.Symbol("x1") + sp.Symbol("λ")),
        ("e^(-x) + ln(y)", sp.exp(-x) + sp.log(y)),
        ("E + I + S + N + O + Q", sum(sp.symbols("E I S N O Q"))),
        ("lambda*beta*gamma", sp.prod(sp.symbols("lambda beta gamma"))),
        ("007x", 7 * x),
        ("1_000*x", 1000 * x),
        ("1_000x + 0.000_1 + 1e1_0", 1000 * x + sp.Rational(1, 10**4) + 10**10),
    ],
)
def test_formulas_as_people_type_them(text, expected):
    assert Reader(text).expression() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x = 1", [(x - 1, "==")]),
        ("x ≥ y", [(y - x, "<=")]),
        ("0 <= x <= 1", [(-x, "<="), (x - 1, "<=")]),
        ("x, y >= 0", [(-x, "<="), (-y, "<=")]),
        ("1 > x >= y", [(x - 1, "<"), (y - x, "<=")]),
    ],
)
def test_constraints(text, expected):
    assert list(read_problem("x", [text]).conditions) == expected


@pytest.mark.parametrize(
    ("objective", "constraint", "message"),
    [
        ("9**9**9", "x = 1", "exponent may be at most"),
        ("(9^99)^99", "x = 1", "at most 40 digits"),
        ("((x^99)^99)", "x = 1", "exponent may be at most"),
        ("1e999999999", "x = 1", "exponent may be at most"),
        ("exp(exp(exp(9)))", "x = 1", "exponent may be at most"),
        ("exp(x + 1e9*log(9))", "x = 1", "exponent may be at most"),
        ("(" * 500 + "x" + ")" * 500, "x = 1", "nested"),
        ("-" * 500 + "x", "x = 1", "nested"),
        ("x+" * 1500 + "x", "x = 1", "2000 characters"),
        ("max(" + ",".join(f"x^{k}" for k in range(40)) + ")", "x = 1", "too many arguments"),
        ("+".join(f"x{k}" for k in range(13)), "x1 = 1", "1 to 12 variables"),
        ("x", "<=".join(["x"] * 40), "at most 30 constraints"),
        ("1", "1 = 1", "1 to 12 variables"),
        ("x.real", "x = 1", "found '.'"),
        ("open('notes')", "x = 1", "not one of the functions"),
        ("x[0]", "x = 1", r"found '\['"),
        ("x(y + 1)", "x = 1", r"write x\*"),
        ("xy", "x + y = 1", r"write x\*y"),
        ("1/2x", "x = 1", "ambiguous"),
        ("x", "x <= e", "e is ambiguous"),
        ("x/0", "x = 1", "not a real number"),
        ("x + sqrt(-1)", "x = 1", "not a real number"),
        ("x + (-8)^(1/3)", "x = 1", "not a real number"),
        ("log(x, 2)", "x = 1", "one argument"),
        ("", "x = 1", "ends too early"),
        ("(x", "x = 1", "expected"),
        ("x = 1", "x = 1", "formula is expected"),
        ("x", "x + 1", "needs one of"),
        ("x", "x != 1", "found '!='"),
        ("x", "x <= 1,000", "comma"),
        ("x", "0 <= x, y <= 1", "comma"),
        ("x", "x >= 0 and x <= 1", "each constraint apart"),
        ("x", "x <= inf", "finite"),
        ("1__000*x", "x = 1", "between two digits"),
        ("1._5*x", "x = 1", "between two digits"),
        ("1_*x", "x = 1", "between two digits"),
        ("1 000*x", "x = 1", "found '000'"),
        ("1'000*x", "x = 1", "expected the end"),
        ("1２*x", "x = 1", "expected the end"),
        ("2½*x", "x = 1", "expected the end"),
        ("xⁿ", "x = 1", "write the power"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals_name_the_cause(objective, constraint, message):
    with pytest.raises(ValueError, match=message):
        read_problem(objective, [constraint])


def test_multipliers_never_share_a_name_with_a_variable():
    problem = read_problem("alpha_1 + beta_1", ["alpha_1 >= 0", "beta_1 = 0"])
    assert [m.name for m in problem.multipliers] == ["alpha_1_", "beta_1_"]


def test_sympy_input_keeps_its_meaning():
    name, p = sp.Symbol("E"), sp.Symbol("p", positive=True)
    objective = sp.E * name + 0.1 * sp.exp(x) + sp.Abs(p - 1)
    problem = read_problem(*as_texts(objective, [sp.Eq(x, 2) & (name >= x)])[:2])
    point = {name: 3, x: 0, sp.Symbol("p"): -1}
    assert problem.objective.subs(point) == 3 * sp.E + sp.Rational(21, 10)
    assert set(problem.constraints) == {(x - 2, "=="), (x - name, "<=")}
    assert problem.domain == ((-sp.Symbol("p"), "<"),)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (x == 3, "sympy.Eq"),
        (sp.I * x, "real"),
        (sp.Symbol("n", integer=True), "real symbol"),
        (sp.Symbol("a+b"), "plain name"),
        (sp.Symbol("pi"), "plain name"),
        (None, "expected text"),
    ],
)
def test_sympy_input_that_would_be_misread(formula, message):
    with pytest.raises(ValueError, match=message):
        as_text(formula)


pieces = st.sampled_from([*"xy0129.e+-*/^(),=< ", "**", "sqrt(", "log(", "exp(", "max(", "pi"])


@settings(max_examples=300)
@given(st.lists(pieces, max_size=12).map("".join))
def test_any_text_is_read_faithfully_or_refused(text):
    formula = None
    with contextlib.suppress(ValueError):
        formula = Reader(text).expression()
    if formula is not None:
        assert sp.expand(Reader(as_text(formula)).expression() - formula) == 0
