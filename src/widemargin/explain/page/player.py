"""What the report's player needs to know of a trace, as plain data for JSON."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from widemargin.explain.fitted import Fitted
from widemargin.explain.plots.boundary import View
from widemargin.explain.plots.charts import close_up, step_window
from widemargin.explain.plots.colours import BLUE, class_colour
from widemargin.explain.solver.steps import Step
from widemargin.explain.solver.tracing import Run, Trace
from widemargin.kernels.kernel import dense
from widemargin.training.tasks import SparseRow, coefficients_by_row

#: What the player draws a step's box and parabola from.
_DRAWN = (
    "i", "j", "y_i", "y_j", "C_i", "C_j", "old_alpha_i", "old_alpha_j", "error_i", "error_j",
    "eta", "low", "high", "unclipped", "alpha_i", "alpha_j", "gain",
)  # fmt: skip


def player_data(trace: Trace, fitted: Fitted, view: View | None, end: str) -> dict[str, Any] | None:
    """`fitted` is the trace's model, and `end` is what to call its final state."""
    assert fitted.model is not None
    kernel, machine = fitted.model.kernel, fitted.model.machine
    is_c_svc = machine.classifies and machine.uses("C")
    is_plane = is_c_svc and kernel.has_features and fitted.X.shape[1] == 2
    played = [(number, run) for number, run in enumerate(trace._runs) if run.moves]
    if not played:
        return None
    return {
        "kernel": {name: getattr(kernel, name) for name in ("name", "gamma", "degree", "coef0")},
        "end": end,
        "runs": [_run(number, run, fitted, is_plane, end) for number, run in played],
        **(_axes(fitted, view) if is_plane else {}),
    }


def _axes(fitted: Fitted, view: View | None) -> dict[str, Any]:
    """Return the plane's names, and the (slope, offset) that gives each axis the user's units."""
    if view is not None and len(view.names) == 2:
        seen, own = dense(fitted.X), dense(view.X)
        spans = np.ptp(own, axis=0)
        with np.errstate(all="ignore"):  # A constant column, or a missing value, fails the test.
            slopes = spans / np.ptp(seen, axis=0)
            offsets = own - slopes * seen
        if (np.ptp(offsets, axis=0) < 1e-6 * spans).all():
            return {"names": view.names, "units": np.column_stack([slopes, offsets[0]]).tolist()}
    note = " (preprocessed)" * (view is None or bool(view.model.steps))
    return {"names": [f"{name}{note}" for name in fitted.names or ["x₁", "x₂"]]}


def _run(number: int, run: Run, fitted: Fitted, is_plane: bool, end: str) -> dict[str, Any]:
    assert fitted.model is not None and run.task is not None and run.start is not None
    rows, first = run.task.rows, run.unbroken[0]
    start = {"text": "Before the first step.", "b": getattr(first, "old_b", 0.0)}
    frames = [{**start, **_changes(SparseRow.of(run.start))}]
    for entry, move in zip(run.unbroken, run.moves, strict=False):
        frame = {"number": entry.number, "dual": entry.dual, **_changes(move)}
        if isinstance(entry, Step):
            pair = np.searchsorted(rows, [entry.i, entry.j]).tolist()
            entry = replace(entry, i=fitted.row(entry.i), j=fitted.row(entry.j))
            step = {name: _finite(getattr(entry, name)) for name in _DRAWN}
            primal = _finite(entry.primal) if math.isfinite(fitted.certificate.primal) else None
            frame |= {"b": entry.b, "primal": primal, "pair": pair}
            frame["step"] = {**step, "window": step_window(entry), "close": close_up(entry)}
        frames.append({"text": str(entry), **frame})

    certificate = (fitted.certificate.pairs or [fitted.certificate])[number]
    unplayed = run.count - len(run.moves)
    alpha = np.abs(coefficients_by_row(fitted.model)[number].at(rows))
    b = float(fitted.estimator.intercept_[number])
    unit = "step" if isinstance(first, Step) else "round"
    text = (
        f"The {end}{f', {unplayed:,} {unit}s later' if unplayed else ''}\n"
        f"  b = {(round(b, 12) + 0.0 if run.pair else b):.6g}, computed afresh from all the rows\n"
        f"  {np.count_nonzero(alpha):,} support vectors\n  {certificate}"
    )
    frames.append({"text": text, "b": b, **_changes(SparseRow(np.arange(len(rows)), alpha))})
    sides = list(run.pair or ())[:: -1 if len(fitted.classes) > 2 else 1]  # Of y = −1 and y = +1.
    return {
        "title": " against ".join(map(str, run.pair or ())),
        "labels": [str(label) for label in sides],
        "colours": [class_colour(fitted.classes.index(label)) for label in sides] or [BLUE] * 2,
        "unit": unit,
        "rows": [fitted.row(row) for row in rows.tolist()],
        "y": run.task.y.tolist() if sides else [1] * len(rows),
        "C": [_finite(C) for C in (fitted.model.machine.C * run.task.weights).tolist()],
        "points": dense(fitted.X[rows]).tolist() if is_plane else None,
        "frames": frames,
    }


def _changes(move: SparseRow) -> dict[str, Any]:
    return {"places": move.places.tolist(), "values": move.values.tolist()}


def _finite(value: float) -> float | None:
    """`value`, or None in place of infinity and NaN, which JSON lacks."""
    return value if math.isfinite(value) else None
