"""The marks that a solver's last steps, and its way of stopping, leave on α and b."""

from copy import copy

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.solvers.textbook.state import State
from widemargin.solvers.textbook.step import StepValues, plan_step

#: A miss of a constraint by this share of the multipliers is put down to float64's rounding.
ROUNDING = 1e-9
#: On fewer rows, most marks also arise by chance.
FEWEST_ROWS = 10
#: Steps are worked out between this many of the worst rows of UP and as many of LOW.
_WORST = 30


def with_bounds(state: State, C: Floats, share: float = ROUNDING) -> State:
    """Return a copy in which an α is on its bound if within this share of the largest α of it."""
    other, near = copy(state), share * np.abs(state.alpha).max()
    can_grow, can_shrink = state.alpha < C - near, state.alpha > near
    other.C = C
    other.up = np.where(state.y > 0, can_grow, can_shrink)
    other.low = np.where(state.y > 0, can_shrink, can_grow)
    return other


def own_intercepts(state: State) -> Floats:
    """Return each row's r: the b that would put it on the margin."""
    return state.b - state.errors


def remaining_steps(state: State) -> list[StepValues]:
    """Return the steps between the worst rows that no b could both satisfy, the worst first."""
    order = np.argsort(state.errors, kind="stable")
    ups, lows = order[state.up[order]][:_WORST], order[state.low[order]][::-1][:_WORST]
    return [
        plan_step(state, int(i), int(j), "")
        for i in ups
        for j in lows
        if state.errors[j] - state.errors[i] > 2 * state.tol
    ]


def shows_a_right_step(state: State) -> bool:
    """Whether two free rows have one error, or one has none, as only true errors would leave."""
    r = own_intercepts(state)[state.free]
    near = _rounding_of_r(state)
    has_level_pair = (np.diff(np.sort(r)) < near).any()
    # b is the mean of a single free row's r whatever the steps were.
    return bool(has_level_pair or (len(r) > 1 and (np.abs(r - state.b) < near).any()))


def overshoots(state: State) -> bool:
    """Whether far too much α was handed out, which right steps seldom do even early in a run."""
    total, dual = state.alpha.sum(), state.objectives()[1]
    # W(tα) is highest at t = Σα / ‖w‖², which is at least 1 at the optimum.
    is_too_long = total < 0.8 * 2 * (total - dual)
    needless = (state.alpha > 0) & (state.y * state.errors > 0.1)
    return bool(is_too_long or needless.mean() > 0.25)


def follows_from_errors(state: State, b: float) -> bool:
    """Whether b is 0, a row's r, the midpoint of two rows' r, or the mean r of the free rows."""
    r, near = np.sort(own_intercepts(state)), _rounding_of_r(state)
    mirrored = 2 * b - r
    if (r.searchsorted(mirrored - near) < r.searchsorted(mirrored + near)).any():
        return True
    groups = state.free, state.alpha > 0
    means = [own_intercepts(state)[rows].mean() for rows in groups if rows.any()]
    # So few values seldom match by chance, which leaves room for kernel values in float32.
    return bool(np.isclose(b, [0.0, *means], rtol=0, atol=1e4 * near).any())


def greedy_partners_are_blocked(state: State) -> bool:
    """Whether no row that breaks KKT gains with the row of the most distant error."""
    E = state.errors
    lowest, highest = E.argmin(), E.argmax()
    return not any(
        state.useful_partners(i)[lowest if 2 * E[i] > E[lowest] + E[highest] else highest]
        for i in np.flatnonzero(state.breaches() > state.tol).tolist()
    )


def _rounding_of_r(state: State) -> float:
    return ROUNDING * (1 + float(np.abs(own_intercepts(state)).max()))
