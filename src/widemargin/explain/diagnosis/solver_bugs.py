"""Findings about someone's own SMO, from the α and b that it returned.

Each usual bug leaves a mark on those. Some marks are shared, so a remedy names every bug that
leaves its mark, the likeliest first.
"""

from collections.abc import Iterator
from copy import copy

import numpy as np

from widemargin.explain.diagnosis.findings import Finding
from widemargin.runtime.arrays import Array, Floats
from widemargin.solvers.textbook.state import State
from widemargin.solvers.textbook.step import StepValues, plan_step

#: A miss of a constraint by this share of the multipliers is put down to float64's rounding.
ROUNDING = 1e-9
#: A multiplier within this share of a bound may have been meant to be on it.
_NEARLY = 1e-4
#: The shortest step that tutorials commonly allow.
_SHORT_STEP = 1e-5
#: Steps are worked out between this many of the worst rows of UP and as many of LOW.
_WORST = 30


def round_to_bounds(state: State, share: float) -> None:
    """Count a multiplier as on its bound if it is within this share of the largest one of it."""
    near = share * np.abs(state.alpha).max()
    can_grow, can_shrink = state.alpha < state.C - near, state.alpha > near
    state.up = np.where(state.y > 0, can_grow, can_shrink)
    state.low = np.where(state.y > 0, can_shrink, can_grow)


def infeasibility(state: State) -> Iterator[Finding]:
    """Yield a finding for each constraint of the dual that α breaks."""
    alpha, y, largest = state.alpha, state.y, np.abs(state.alpha).max()
    outside = np.maximum(-alpha, alpha - state.C)
    if (alpha < -_NEARLY * largest).any() and len(np.unique(np.sign(alpha * y)[alpha != 0])) == 1:
        yield Finding(
            "signed_multipliers",
            "The multipliers of one class are negative, and those of the other positive.",
            "Pass α itself, not α·y. scikit-learn's dual_coef_ is α·y.",
        )
        return
    if outside.max() > ROUNDING * largest:
        row = outside.argmax()
        yield Finding(
            "out_of_bounds",
            f"Row {row} has α = {alpha[row]:.10g}, outside of 0 ≤ α ≤ {state.C[row]:g}.",
            "Clip αⱼ to [L, H], and see that the formulas of L and H for equal and for unequal "
            "labels are not swapped. Pass the C that the solver used.",
        )
    if abs(alpha @ y) > ROUNDING * np.abs(alpha).sum():
        causes = [
            "Change both multipliers or neither: storing αⱼ before deciding to take the step "
            "makes the sum drift.",
            "For a warm start at a smaller C, scale α by the ratio of the Cs; clipping it loses "
            "the balance.",
        ]
        is_clipped = abs(alpha @ y) > 1e-2 * largest and (alpha == state.C).any()
        yield Finding(
            "unbalanced",
            f"Σαy is {alpha @ y:.3g}, but must be 0.",
            " ".join(causes[::-1] if is_clipped else causes)
            + " Set αᵢ by Δαᵢ = −yᵢyⱼΔαⱼ after αⱼ is clipped, and pass α unrounded.",
        )


def causes(state: State) -> Iterator[Finding]:
    """Yield the reasons why a feasible α, with its b, does not meet the KKT conditions."""
    rounding = 4 * np.finfo(float).eps * (np.abs(state.K) @ np.abs(state.alpha)).max()
    worst = state.breaches().max()
    if worst + rounding <= state.tol:
        return
    loosened = copy(state)
    round_to_bounds(loosened, _NEARLY)
    if worst - rounding <= state.tol:
        yield Finding(
            "rounding",
            f"Rounding in f(x) may reach {rounding:.3g}, so tol={state.tol:g} cannot be checked.",
            "Centre and scale the columns, lower C, or raise tol.",
        )
    elif loosened.breaches().max() <= state.tol:
        yield _not_snapped(state, int(state.breaches().argmax()))
    elif state.violation() <= 2 * state.tol:  # Some b is within `tol` of what every row needs.
        yield _wrong_b(state)
    else:
        yield from _not_optimal(state)


def _not_snapped(state: State, row: int) -> Finding:
    alpha, C = state.alpha[row], state.C[row]
    return Finding(
        "not_snapped",
        f"Row {row} has α {min(abs(alpha), abs(C - alpha)):.2g} away from its bound, so it counts "
        "as free, though it is not on the margin.",
        "After each step, set a multiplier that is within rounding of 0 or C to exactly that. "
        "Otherwise it is taken to be on the margin, and can set b.",
    )


def _wrong_b(state: State) -> Finding:
    """Return the finding for a right α with a wrong b."""
    r, tol = state.b - state.errors, state.tol
    least, most = r[state.up].max(), r[state.low].min()
    seems_free = (state.alpha > 0) & (state.alpha < state.C)
    misleading = seems_free & ~state.free & ((r < least - tol) | (r > most + tol))
    choices = [*r[misleading], r[seems_free].mean()] if misleading.any() else []
    if np.isclose(state.b, choices, rtol=0, atol=tol).any():
        return _not_snapped(state, int(misleading.argmax()))
    needed = (
        f"from {least:.6g} to {most:.6g}" if most - least > tol else f"{(least + most) / 2:.6g}"
    )
    message = f"The multipliers need no change, but b is {state.b:.6g} where it must be {needed}."
    if least - tol <= -state.b <= most + tol:
        remedy = "Pass −b: Platt's paper subtracts its threshold, and here f(x) = Σαy·K + b."
        return Finding("sign_of_b", message, remedy)
    return Finding(
        "running_b",
        message + " No multiplier is free." * (not state.free.any()),
        "The running b of the last step suits only that step's two rows. At the end, take the "
        "mean of r = y − Σαy·K over the free rows or, if there are none, the middle of that range.",
    )


def _not_optimal(state: State) -> Iterator[Finding]:
    """Yield the bug that the remaining steps point to, if any, and then the best of those steps."""
    steps = _remaining_steps(state)
    curved = [abs(step.alpha_j - step.old_alpha_j) for step in steps if step.eta > 0]
    if not curved:
        yield Finding(
            "skipped_eta",
            "Only pairs with η ≤ 0 can still gain, such as equal rows with opposite labels.",
            "Do not skip such a pair. Move αⱼ to the end of [L, H] at which the dual is higher.",
        )
    elif np.median(curved) < _SHORT_STEP:
        yield Finding(
            "smallest_step",
            f"The steps that remain are short, typically {np.median(curved):.2g}, as they are "
            "with a small C or large features.",
            "Do not refuse a step for being shorter than a constant such as 1e-5. Take any step "
            "that gains.",
        )
    elif not state.alpha.any():
        yield Finding(
            "no_step",
            "Every multiplier is still 0, so no step was stored.",
            "From α = 0, two rows with unequal labels have L = 0 and H = C: see that the formulas "
            "for equal and for unequal labels are not swapped. See also that η is Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ "
            "and not its negative, that E starts at −y, and that α is an array of floats.",
        )
    elif not (_follows_from_errors(state, state.b) or _follows_from_errors(state, -state.b)):
        yield Finding(
            "stale_errors",
            "b puts no row on its margin, and is no mean of values that do. So the solver's errors "
            "seem not to have been the true ones.",
            "After each step, update the error of every row, not only those of the support "
            "vectors. Compare your cache with K @ (alpha * y) + b - y. If they agree, your K is "
            "not that of the kernel passed here.",
        )
    elif _greedy_partners_are_blocked(state):
        yield Finding(
            "greedy_partner",
            "No row that breaks KKT can move with its partner of the largest |Eᵢ − Eⱼ|.",
            "When that partner gains nothing, try each free row and then each row before you "
            "give up. A run that was cut short, or that had stale errors, can also end like this.",
        )
    best = max(steps, key=lambda step: step.gain)
    yield Finding(
        "not_optimal",
        f"The multipliers are not optimal for any b: a step on rows {best.i} and {best.j} would "
        f"raise the dual by {best.gain:.3g}.",
        "explain.step shows that step; find out why your solver did not take it. It may stop "
        "after a fixed number of sweeps, try too few partners, or keep stale errors. Or its C or "
        "kernel may differ from those passed here.",
    )


def _remaining_steps(state: State) -> list[StepValues]:
    """Return the steps between the worst rows that no b could both satisfy within `tol`."""
    order = np.argsort(state.errors, kind="stable")
    ups, lows = order[state.up[order]][:_WORST], order[state.low[order]][::-1][:_WORST]
    return [
        plan_step(state, int(i), int(j), "")
        for i in ups
        for j in lows
        if state.errors[j] - state.errors[i] > 2 * state.tol
    ]


def _follows_from_errors(state: State, b: float) -> bool:
    """Whether b is 0, a row's r, the midpoint of two rows' r, or the mean r of the free rows."""
    r: Floats = np.sort(state.b - state.errors)
    near = 1e-9 * (1 + np.abs(r).max())
    mirrored = 2 * b - r
    if (r.searchsorted(mirrored - near) < r.searchsorted(mirrored + near)).any():
        return True
    groups = state.free, state.alpha > 0
    means = [(state.b - state.errors)[rows].mean() for rows in groups if rows.any()]
    # So few values seldom match by chance, which leaves room for kernel values in float32.
    return bool(np.isclose(b, [0.0, *means], rtol=0, atol=1e4 * near).any())


def _greedy_partners_are_blocked(state: State) -> bool:
    """Whether no violator gains with the row of the most distant error: of all, or of the free."""
    E, violators = state.errors, np.flatnonzero(state.breaches() > state.tol)

    def are_blocked(candidates: Array) -> bool:
        rows = np.flatnonzero(candidates)
        lowest, highest = rows[E[rows].argmin()], rows[E[rows].argmax()]
        return not any(
            state.useful_partners(i)[lowest if 2 * E[i] > E[lowest] + E[highest] else highest]
            for i in violators.tolist()
        )

    return any(map(are_blocked, filter(np.any, (np.ones_like(state.free), state.free))))
