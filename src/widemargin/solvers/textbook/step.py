"""The analytic step: the best change of two multipliers, with all the others held still."""

import math
from dataclasses import dataclass

from widemargin.solvers.dual.problem import INSEPARABLE
from widemargin.solvers.textbook.state import State

#: A multiplier this near a bound, relative to the numbers that made it, is on the bound.
_SNAP = 1e-13


@dataclass(frozen=True)
class StepValues:
    """Every number of one step. `explain.Step` says what each one means."""

    i: int
    j: int
    reason: str
    y_i: float
    y_j: float
    C_i: float
    C_j: float
    K_ii: float
    K_jj: float
    K_ij: float
    old_alpha_i: float
    old_alpha_j: float
    old_b: float
    error_i: float
    error_j: float
    eta: float
    low: float
    high: float
    unclipped: float
    alpha_i: float
    alpha_j: float
    b_i: float
    b_j: float
    b: float
    gain: float


def dual_gain(slope: float, eta: float, change: float) -> float:
    """ΔW = yⱼ(Eᵢ − Eⱼ)·Δαⱼ − ½η·Δαⱼ², where `slope` is yⱼ(Eᵢ − Eⱼ)."""
    return change * (slope - eta * change / 2 if eta else slope)


def take_step(state: State, i: int, j: int, reason: str) -> StepValues | None:
    """Optimise αᵢ and αⱼ together. If that gains nothing, change nothing and return None."""
    step = plan_step(state, i, j, reason)
    if not step.gain:
        return None
    move_i = step.y_i * (step.alpha_i - step.old_alpha_i)
    move_j = step.y_j * (step.alpha_j - step.old_alpha_j)
    state.set_alpha(i, step.alpha_i)
    state.set_alpha(j, step.alpha_j)
    state.b = step.b
    state.errors += move_i * state.K[i] + move_j * state.K[j] + (step.b - step.old_b)
    return step


def plan_step(state: State, i: int, j: int, reason: str) -> StepValues:
    """Return the best step on this pair, without taking it. Its gain is 0 if there is none."""
    K, old_b = state.K, state.b
    y_i, C_i, old_i, E_i = (v.item(i) for v in (state.y, state.C, state.alpha, state.errors))
    y_j, C_j, old_j, E_j = (v.item(j) for v in (state.y, state.C, state.alpha, state.errors))
    K_ii, K_jj, K_ij = K.item(i, i), K.item(j, j), K.item(i, j)

    # Σαy = 0 ties the pair to a line, which crosses the box between αⱼ = L and αⱼ = H.
    if y_i != y_j:
        L, H = max(0.0, old_j - old_i), min(C_j, C_i + old_j - old_i)
    else:
        L, H = max(0.0, old_i + old_j - C_i), min(C_j, old_i + old_j)

    # Along that line W is a parabola, with this slope and curvature.
    slope, eta = y_j * (E_i - E_j), K_ii + K_jj - 2 * K_ij
    if eta > 0:
        unclipped = old_j + slope / eta
        new_j = min(max(unclipped, L), H)
    else:  # It has no top, so the best point is an end.
        unclipped = math.nan
        new_j = max(L, H, key=lambda end: dual_gain(slope, eta, end - old_j))
    gain = dual_gain(slope, eta, new_j - old_j)
    if gain == math.inf:
        raise ValueError(INSEPARABLE)
    new_i = old_i - y_i * y_j * (new_j - old_j)

    # Rounding must not leave a multiplier just off its bound, where it would count as free.
    near = _SNAP * max(old_i, old_j, new_i, new_j)
    new_i, new_j = _snapped(new_i, C_i, near), _snapped(new_j, C_j, near)
    if L >= H or not gain > 0 or (new_i == old_i and new_j == old_j):
        new_i, new_j, gain = old_i, old_j, 0.0

    # bᵢ makes Eᵢ zero and bⱼ makes Eⱼ zero. KKT asks that of a free multiplier.
    move_i, move_j = y_i * (new_i - old_i), y_j * (new_j - old_j)
    b_i = old_b - E_i - move_i * K_ii - move_j * K_ij
    b_j = old_b - E_j - move_i * K_ij - move_j * K_jj
    b = b_i if 0 < new_i < C_i else b_j if 0 < new_j < C_j else (b_i + b_j) / 2
    return StepValues(
        i, j, reason, y_i, y_j, C_i, C_j, K_ii, K_jj, K_ij, old_i, old_j, old_b, E_i, E_j,
        eta, L, H, unclipped, new_i, new_j, b_i, b_j, b if gain else old_b, gain,
    )  # fmt: skip


def _snapped(alpha: float, C: float, near: float) -> float:
    return alpha if near < alpha < C - near else 0.0 if alpha < C / 2 else C
