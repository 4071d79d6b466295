"""Proofs of the formulas in docs/theory.

There are three rows: i, j, and k, which is held still. W and f are sums over the rows, so k stands
for any number of them.
"""

from itertools import product

import pytest
import sympy
from sympy import Matrix, Max, Min, Rational, Symbol, expand, symbols

from widemargin.solvers.textbook.step import dual_gain

i, j, k = range(3)
b, change, y_k = symbols("b change y_k", real=True)
alpha = Matrix(symbols("alpha_i alpha_j alpha_k", real=True))
K = Matrix(3, 3, lambda m, n: Symbol(f"K_{min(m, n)}{max(m, n)}", real=True))
eta = K[i, i] + K[j, j] - 2 * K[i, j]


@pytest.fixture(params=product([1, -1], repeat=2), ids=str)
def y(request):
    return Matrix([*request.param, y_k])


def dual(alpha, y):
    a = alpha.multiply_elementwise(y)
    return sum(alpha) - (a.T * K * a)[0] / 2


def errors(alpha, y, b):
    return K * alpha.multiply_elementwise(y) + b * sympy.ones(3, 1) - y


def moved(y, change):
    return alpha + Matrix([-y[i] * y[j] * change, change, 0])


def test_the_lagrangian_at_its_stationary_point_is_the_dual(y):
    X, w = Matrix(3, 2, symbols("x:6")), Matrix(symbols("w:2"))
    slack, mu, C = Matrix(symbols("xi:3")), Matrix(symbols("mu:3")), Symbol("C")
    room = (X * w + b * sympy.ones(3, 1)).multiply_elementwise(y) - sympy.ones(3, 1) + slack
    lagrangian = w.dot(w) / 2 + C * sum(slack) - alpha.dot(room) - mu.dot(slack)

    stationary = sympy.solve([lagrangian.diff(v) for v in [*w, *slack]], [*w, *mu])
    assert expand(w.subs(stationary) - X.T * alpha.multiply_elementwise(y)).is_zero_matrix
    assert mu.subs(stationary) == C * sympy.ones(3, 1) - alpha
    assert lagrangian.diff(b) == -alpha.dot(y)
    linear = dual(alpha, y).subs(dict(zip(K, X * X.T, strict=True)))
    assert expand(lagrangian.subs(stationary) - linear + b * alpha.dot(y)) == 0


def test_eta_is_the_squared_distance():
    X = Matrix(3, 4, symbols("x:12"))
    difference = X[i, :] - X[j, :]
    assert expand(eta.subs(dict(zip(K, X * X.T, strict=True))) - difference.dot(difference)) == 0


def test_a_step_keeps_the_balance(y):
    assert expand(moved(y, change).dot(y) - alpha.dot(y)) == 0


def test_the_solvers_gain_is_the_change_of_the_dual(y):
    E = errors(alpha, y, b)
    gain = dual_gain(y[j] * (E[i] - E[j]), eta, change)
    assert expand(dual(moved(y, change), y) - dual(alpha, y) - gain) == 0


def test_the_unclipped_step_is_the_top_of_the_parabola(y):
    E, along = errors(alpha, y, b), dual(moved(y, change), y)
    (top,) = sympy.solve(along.diff(change), change)
    assert sympy.cancel(top - y[j] * (E[i] - E[j]) / eta) == 0
    assert expand(along.diff(change, 2) + eta) == 0
    height = along.subs(change, top) - dual(alpha, y)
    assert sympy.cancel(height - (E[i] - E[j]) ** 2 / eta / 2) == 0


def test_the_two_substitutions(y):
    new_j, v_i, v_j, zeta = symbols("new_j v_i v_j zeta")
    s, E, new_i = y[i] * y[j], errors(alpha, y, b), zeta - y[i] * y[j] * new_j
    slope = 1 - s + s * zeta * (K[i, i] - K[i, j]) + y[j] * (v_i - v_j) - eta * new_j
    of_the_rest = {v: alpha[k] * y_k * K[n, k] for v, n in ((v_i, i), (v_j, j))}
    along = dual(Matrix([new_i, new_j, alpha[k]]), y)
    assert expand(along.diff(new_j) - slope.subs(of_the_rest)) == 0

    by_errors = {
        v: E[n] + y[n] - b - alpha[i] * y[i] * K[n, i] - alpha[j] * y[j] * K[n, j]
        for v, n in ((v_i, i), (v_j, j))
    }
    slope = slope.subs({**by_errors, zeta: alpha[i] + s * alpha[j]})
    assert expand(slope - y[j] * (E[i] - E[j]) + eta * (new_j - alpha[j])) == 0


def test_l_and_h_are_where_the_line_leaves_the_box(y):
    C_i, C_j, new_j = symbols("C_i C_j new_j", real=True)
    new_i = moved(y, new_j - alpha[j])[i]
    # αᵢ is linear in αⱼ, so it is within its bounds exactly between these two values of αⱼ.
    at_zero, at_C = (sympy.solve(new_i - bound, new_j)[0] for bound in (0, C_i))
    lower, upper = (at_zero, at_C) if new_i.diff(new_j) > 0 else (at_C, at_zero)
    if y[i] != y[j]:
        L, H = Max(0, alpha[j] - alpha[i]), Min(C_j, C_i + alpha[j] - alpha[i])
    else:
        L, H = Max(0, alpha[i] + alpha[j] - C_i), Min(C_j, alpha[i] + alpha[j])
    assert (Max(0, lower), Min(C_j, upper)) == (L, H)


def test_the_error_cache_update(y):
    new, shift = moved(y, change), Symbol("shift")
    d_i, d_j, _ = new - alpha
    update = y[i] * K[:, i] * d_i + y[j] * K[:, j] * d_j + shift * sympy.ones(3, 1)
    assert expand(errors(new, y, b + shift) - errors(alpha, y, b) - update).is_zero_matrix


def test_each_b_makes_its_rows_error_zero_and_they_agree_unless_the_step_is_clipped(y):
    E, new = errors(alpha, y, b), moved(y, change)
    d_i, d_j, _ = new - alpha
    b_i = b - E[i] - y[i] * K[i, i] * d_i - y[j] * K[i, j] * d_j
    b_j = b - E[j] - y[i] * K[i, j] * d_i - y[j] * K[j, j] * d_j
    assert expand(errors(new, y, b_i)[i]) == expand(errors(new, y, b_j)[j]) == 0
    assert sympy.cancel((b_i - b_j).subs(change, y[j] * (E[i] - E[j]) / eta)) == 0


def test_the_gap_is_the_sum_of_each_rows_breach_of_complementarity(y):
    slack, C, a = Matrix(symbols("xi:3")), Symbol("C"), alpha.multiply_elementwise(y)
    y_f = (errors(alpha, y, b) + y).multiply_elementwise(y)
    gap = Rational(1, 2) * (a.T * K * a)[0] + C * sum(slack) - dual(alpha, y)
    terms = sum(alpha[n] * (y_f[n] - 1 + slack[n]) + (C - alpha[n]) * slack[n] for n in (i, j, k))
    assert expand(gap - terms + b * alpha.dot(y)) == 0
