"""What the report's player needs to know of a trace, as plain data for JSON."""

import math
from typing import Any

import numpy as np

from widemargin.explain.fitted import Fitted
from widemargin.explain.plots.charts import close_up, step_window
from widemargin.explain.solver.steps import Step
from widemargin.explain.solver.tracing import Run, Trace
from widemargin.kernels.kernel import dense
from widemargin.training.tasks import SparseRow, coefficients_by_row

#: What the player draws a step's box and parabola from.
_DRAWN = (
    "i", "j", "y_i", "y_j", "C_i", "C_j", "old_alpha_i", "old_alpha_j", "error_i", "error_j",
    "eta", "low", "high", "unclipped", "alpha_i", "alpha_j", "gain",
)  # fmt: skip


def player_data(trace: Trace, fitted: Fitted) -> dict[str, Any] | None:
    assert fitted.model is not None
    kernel, machine = fitted.model.kernel, fitted.model.machine
    is_c_svc = machine.classifies and machine.uses("C")
    is_plane = is_c_svc and kernel.has_features and fitted.X.shape[1] == 2
    runs = [
        _run(number, run, fitted, is_plane) for number, run in enumerate(trace._runs) if run.moves
    ]
    if not runs:
        return None
    plain_kernel = {name: getattr(kernel, name) for name in ("name", "gamma", "degree", "coef0")}
    return {"kernel": plain_kernel, "names": fitted.names or ["x₁", "x₂"], "runs": runs}


def _run(number: int, run: Run, fitted: Fitted, is_plane: bool) -> dict[str, Any]:
    assert fitted.model is not None and run.task is not None and run.start is not None
    rows, first = run.task.rows, run.unbroken[0]
    start = {"text": "Before the first step.", "b": getattr(first, "old_b", 0.0)}
    frames = [{**start, **_changes(SparseRow.of(run.start))}]
    for entry, move in zip(run.unbroken, run.moves, strict=False):
        frame = {"text": str(entry), "number": entry.number, "dual": entry.dual, **_changes(move)}
        if isinstance(entry, Step):
            step = {name: _finite(getattr(entry, name)) for name in _DRAWN}
            pair = np.searchsorted(rows, [entry.i, entry.j]).tolist()
            frame |= {"b": entry.b, "primal": _finite(entry.primal), "pair": pair}
            frame["step"] = {**step, "window": step_window(entry), "close": close_up(entry)}
        frames.append(frame)

    certificate = (fitted.certificate.pairs or [fitted.certificate])[number]
    unplayed = run.count - len(run.moves)
    alpha = np.abs(coefficients_by_row(fitted.model)[number].at(rows))
    b = float(fitted.estimator.intercept_[number])
    unit = "step" if isinstance(first, Step) else "round"
    text = (
        f"The fitted model{f', {unplayed:,} {unit}s later' if unplayed else ''}\n"
        f"  b = {b:.6g}, computed afresh from all the rows\n"
        f"  {np.count_nonzero(alpha):,} support vectors\n  {certificate}"
    )
    frames.append({"text": text, "b": b, **_changes(SparseRow(np.arange(len(rows)), alpha))})
    labels = [str(label) for label in run.pair or ()]
    return {
        "title": " against ".join(labels),
        "labels": labels[::-1] if len(fitted.classes) > 2 else labels,  # Of y = −1 and y = +1.
        "unit": unit,
        "y": run.task.y.tolist() if labels else [1] * len(rows),
        "C": [_finite(C) for C in (fitted.model.machine.C * run.task.weights).tolist()],
        "points": dense(fitted.X[rows]).tolist() if is_plane else None,
        "frames": frames,
    }


def _changes(move: SparseRow) -> dict[str, Any]:
    return {"places": move.places.tolist(), "values": move.values.tolist()}


def _finite(value: float) -> float | None:
    """`value`, or None in place of infinity and NaN, which JSON lacks."""
    return value if math.isfinite(value) else None
