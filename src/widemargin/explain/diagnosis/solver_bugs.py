"""Findings about someone's own SMO, from the α and b that it returned.

A cause is named only if α and b bear a mark that the other usual bugs seldom leave. The
thresholds were chosen on the planted bugs of `tests/support/learners`.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from widemargin.explain.diagnosis import solver_marks as marks
from widemargin.explain.diagnosis.findings import Finding
from widemargin.explain.diagnosis.other_kernel import other_kernel
from widemargin.explain.diagnosis.solver_marks import ROUNDING
from widemargin.kernels.kernel import Kernel
from widemargin.solvers.textbook.state import State
from widemargin.solvers.textbook.step import StepValues

#: A multiplier within this share of a bound may have been meant to be on it.
_NEARLY = 1e-4
#: The shortest step that tutorials commonly allow.
_SHORT_STEP = 1e-5
#: A KKT violation above this is more than a loose tolerance leaves.
_LARGE = 0.25


def findings(
    state: State, X: Any, kernel: Kernel, classes: tuple[Any, Any], is_integer: bool
) -> Iterator[Finding]:
    """Yield the cause, if one is singled out, and then what is wrong. Nothing if all is right."""
    broken = list(broken_constraints(state))
    rounding = 4 * np.finfo(float).eps * (np.abs(state.K) @ np.abs(state.alpha)).max()
    worst = state.breaches().max()
    if not broken and worst - rounding <= state.tol:
        if worst + rounding > state.tol:
            yield Finding(
                "rounding",
                f"Rounding in f(x) may reach {rounding:.3g}, so tol={state.tol:g} cannot be "
                "checked.",
                "Centre and scale the columns, lower C, or raise tol.",
            )
        return
    if not broken and marks.with_bounds(state, state.C, _NEARLY).breaches().max() <= state.tol:
        yield _not_snapped(state, int(state.breaches().argmax()))
    elif not broken and state.violation() <= 2 * state.tol:  # Some b suits every row.
        yield _wrong_b(state)
    else:
        steps = [] if broken else marks.remaining_steps(state)
        cause = (
            _wrong_input(state, classes, is_integer)
            or _other_problem(state, X, kernel)
            or (_why_infeasible(state) if broken else _why_unfinished(state, steps))
        )
        hint = _greedy_partner(state) if cause and cause.kind == "stopped_early" else None
        yield from filter(None, [cause, hint, *(broken or [_not_optimal(steps)])])


def broken_constraints(state: State) -> Iterator[Finding]:
    """Yield a finding for each constraint of the dual that α breaks."""
    if _is_out_of_bounds(state):
        row = np.maximum(-state.alpha, state.alpha - state.C).argmax()
        yield Finding(
            "out_of_bounds",
            f"Row {row} has α = {state.alpha[row]:.10g}, outside of 0 ≤ α ≤ {state.C[row]:g}.",
            "Assert the bounds after each step, and give the first that fails to explain.step.",
        )
    if _is_unbalanced(state):
        yield Finding(
            "unbalanced",
            f"Σαy is {state.alpha @ state.y:.3g}, but must be 0.",
            "Assert that it is 0 at the start and after each step, and give the first step that "
            "fails to explain.step.",
        )


def described(kernel: Kernel) -> str:
    values = "".join(f", {name}={getattr(kernel, name):.4g}" for name in kernel.kind.parameters)
    return f"the {kernel.name} kernel{values}"


def _is_out_of_bounds(state: State) -> bool:
    outside = np.maximum(-state.alpha, state.alpha - state.C)
    return bool(outside.max() > ROUNDING * np.abs(state.alpha).max())


def _is_unbalanced(state: State) -> bool:
    return bool(abs(state.alpha @ state.y) > ROUNDING * np.abs(state.alpha).sum())


def _wrong_input(state: State, classes: tuple[Any, Any], is_integer: bool) -> Finding | None:
    alpha, y = state.alpha, state.y
    if (alpha < 0).any() and (alpha * y >= 0).all() and abs(alpha.sum()) < _NEARLY * alpha.max():
        return Finding(
            "signed_multipliers",
            "The multipliers of one class are negative, and those of the other positive.",
            "Pass α itself, not α·y. scikit-learn's dual_coef_ is α·y.",
        )
    is_numeric = not isinstance(classes[0], str)
    # Steps that keep Σαy at 0 had the right labels, whatever was passed here.
    if is_numeric and classes != (-1, 1) and (_is_unbalanced(state) or not alpha.any()):
        return Finding(
            "labels",
            f"The labels are {classes[0]} and {classes[1]}. Did your solver get them as they are?",
            f"SMO's formulas need −1 and +1: give it np.where(y == {classes[1]}, 1.0, -1.0).",
        )
    if is_integer:
        return Finding(
            "integer_multipliers",
            "alpha is an array of integers, which drops the fraction of each value stored in it.",
            "Start from np.zeros(len(y)), not np.zeros_like(y).",
        )
    return None


def _other_problem(state: State, X: Any, stated: Kernel) -> Finding | None:
    """Return a finding if α and b are the optimum of a problem other than the one stated."""
    largest = state.alpha.max()
    if _is_unbalanced(state) or largest <= 0 or state.alpha.min() < -ROUNDING * largest:
        return None
    own_C = marks.with_bounds(state, np.full(len(state.y), largest))
    is_other_C = not np.isclose(state.alpha, state.C, rtol=ROUNDING, atol=0).any()
    at_largest = state.alpha > largest * (1 - ROUNDING)
    if is_other_C and own_C.breaches().max() <= state.tol:
        is_held_back = np.abs(state.errors[at_largest]).max() > state.tol
        if len(state.y) < marks.FEWEST_ROWS and not (is_held_back and at_largest.sum() > 1):
            return None  # On so few rows, a solver that overshoots C may give the same.
        return Finding(
            "other_C",
            f"α and b are optimal for C={largest:g}{'' if is_held_back else ' or more'}. "
            f"Is C={state.C[0]:g} the C that you used?",
            "Pass the solver's C to check.",
        )
    # Several multipliers share the largest value if it is a bound. A first step leaves two.
    is_own_C = is_other_C and (at_largest.sum() > 2 or largest > state.C[0])
    if not is_own_C and _is_out_of_bounds(state):
        return None
    if kernel := other_kernel(own_C if is_own_C else state, X, stated):
        return Finding(
            "other_kernel",
            f"α and b are optimal for {f'C={largest:g} and ' * bool(is_own_C)}{described(kernel)}. "
            f"Is {described(stated)} the one that you used?",
            "Pass the solver's kernel and its parameters to check, whose defaults are SVC's. Or "
            'pass your own matrix, with kernel="precomputed".',
        )
    return None


def _why_infeasible(state: State) -> Finding | None:
    if not _is_unbalanced(state):
        return Finding(
            "clipping",
            f"The steps kept Σαy at 0 but left the box. If your C is {state.C[0]:g}, then L or H "
            "is wrong, or is not used.",
            "Clip αⱼ to [L, H]. For equal labels, L = max(0, αᵢ + αⱼ − C) and H = min(C, αᵢ + αⱼ). "
            "For unequal ones, L = max(0, αⱼ − αᵢ) and H = min(C, C + αⱼ − αᵢ).",
        )
    if _is_out_of_bounds(state):
        return Finding(
            "wrong_partner",
            "α breaks both constraints, so αᵢ does not move to match αⱼ.",
            "Clip αⱼ to [L, H] first, and then set Δαᵢ = −yᵢyⱼΔαⱼ from the clipped value.",
        )
    imbalance = abs(state.alpha @ state.y)
    if imbalance > _NEARLY * state.alpha.max() and state.violation() <= 2 * state.tol:
        return Finding(
            "clipping",
            "A multiplier seems to have been forced into the box while its partner was not moved.",
            "With the right L and H, and αᵢ set from the clipped αⱼ, neither leaves the box: test "
            "L and H for equal and for unequal labels. To start from a solution for a larger C, "
            "scale it by the ratio of the Cs; do not clip it.",
        )
    if imbalance < _SHORT_STEP * len(state.y):
        return Finding(
            "drift",
            "Σαy is off by no more than a few very short steps.",
            "Decide whether to take a step before you store αⱼ, so that both multipliers change "
            "or neither. Pass α unrounded, in float64.",
        )
    return None


def _why_unfinished(state: State, steps: list[StepValues]) -> Finding | None:
    curved = [abs(step.alpha_j - step.old_alpha_j) for step in steps if step.eta > 0]
    if not curved:
        return Finding(
            "skipped_eta",
            "Only pairs with η ≤ 0 can still gain, such as equal rows with opposite labels.",
            "Do not skip such a pair. Move αⱼ to the end of [L, H] at which the dual is higher.",
        )
    takes_short_steps = 0 < state.alpha.max() < _SHORT_STEP
    if np.median(curved) < _SHORT_STEP and not takes_short_steps:
        return Finding(
            "smallest_step",
            f"The steps that remain are short, typically {np.median(curved):.2g}, as they are "
            "with a small C or large features.",
            "Do not refuse a step for being shorter than a constant such as 1e-5. Take any step "
            "that gains.",
        )
    if not state.alpha.any():
        return Finding(
            "no_step",
            "Every multiplier is still 0, so no step was stored.",
            "From α = 0, two rows with unequal labels have L = 0 and H = C: see that the formulas "
            "for equal and for unequal labels are not swapped. See also that η is Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ "
            "and not its negative, and that E starts at −y.",
        )
    if len(state.y) < marks.FEWEST_ROWS:
        return None
    return _wrong_steps(state) or _stopped_early(state)


def _wrong_steps(state: State) -> Finding | None:
    if not state.free.any():
        if not marks.overshoots(state):
            return None
        return Finding(
            "sign_of_eta",
            "Every multiplier is 0 or C, and too many are C, as if each step went to an end of "
            "[L, H].",
            "Here η = Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ, and a step has a top if η > 0. Texts that use "
            "2Kᵢⱼ − Kᵢᵢ − Kⱼⱼ test η < 0 and subtract the step; do not mix the two.",
        )
    if state.violation() <= _LARGE:
        return None
    if state.free.sum() > 3 and state.free[state.breaches() > state.tol].all():
        mark = "The rows on a bound meet KKT, but the free rows are far from their margin."
    elif marks.shows_a_right_step(state):
        return None
    elif not any(marks.follows_from_errors(state, b) for b in (state.b, -state.b)):
        mark = "b puts no row on its margin, and is no mean of values that do."
    elif marks.overshoots(state):
        mark = "Rows that need no multiplier were given one."
    else:
        return None
    return Finding(
        "stale_errors",
        f"{mark} So the solver's errors seem not to have been the true ones.",
        "After each step, update the error of every row, and compare your cache with "
        "K @ (alpha * y) + b - y. If they agree, is this the kernel that you used?",
    )


def _stopped_early(state: State) -> Finding | None:
    if not marks.shows_a_right_step(state):
        return None
    return Finding(
        "stopped_early",
        "The steps seem right, but the run stopped early, at a KKT violation of "
        f"{state.violation():.3g}.",
        f"Stop only when that is at most tol={state.tol:g}, not after a set number of steps. Test "
        "all the rows, not only the free ones, and both sides: y·E < −tol with α < C, and "
        "y·E > tol with α > 0. If your solver has a larger tol, pass it to check.",
    )


def _greedy_partner(state: State) -> Finding | None:
    """Return a hint. It is no more, as a run that is cut short often has this mark too."""
    primal, dual = state.objectives()
    if dual >= primal / 2 or not marks.greedy_partners_are_blocked(state):
        return None
    return Finding(
        "greedy_partner",
        "No row that breaks KKT can move with its partner of the largest |Eᵢ − Eⱼ|. Is that the "
        "only partner that you try?",
        "When it gains nothing, try each free row and then each row before you give up.",
    )


def _not_optimal(steps: list[StepValues]) -> Finding:
    best = max(steps, key=lambda step: step.gain)
    return Finding(
        "not_optimal",
        f"The multipliers are not optimal for any b: a step on rows {best.i} and {best.j} would "
        f"raise the dual by {best.gain:.3g}.",
        "The run stopped early, or took a wrong step. To find one, call explain.step before each "
        "of yours, and compare its error_i, error_j, eta, low, high, alpha_i and alpha_j.",
    )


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
    r, tol = marks.own_intercepts(state), state.tol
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
    is_mean_of_support = np.isclose(state.b, r[state.alpha > 0].mean(), rtol=0, atol=ROUNDING)
    if least - tol <= -state.b <= most + tol and not is_mean_of_support:
        remedy = "Pass −b: Platt's paper subtracts its threshold, and here f(x) = Σαy·K + b."
        return Finding("sign_of_b", message, remedy)
    return Finding(
        "running_b",
        message + " No multiplier is free." * (not state.free.any()),
        "At the end, take the mean of r = y − Σαy·K over the free rows or, if there are none, the "
        "middle of that range. A running b suits only the last step's two rows, and a row with "
        "α = C need not be on the margin.",
    )
