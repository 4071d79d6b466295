"""What each training row does in the model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from widemargin.exchange.recompute import _pose
from widemargin.explain.fitted import Fitted, examine
from widemargin.formats.terminal import printable
from widemargin.kernels.kernel import dense
from widemargin.models.model import pair_numbers, pair_sign
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers.dual.problem import Levels
from widemargin.training.tasks import SparseRow, Task, Tasks, coefficients_by_row

#: The roles of rows whose constraint is inactive, active and violated.
MARGIN_ROLES = "outside the margin", "on the margin", "inside the margin"
TUBE_ROLES = "inside the tube", "on the tube", "outside the tube"
_REGION_ROLES = "inside the region", "on the boundary", "outside the region"


@dataclass(frozen=True, eq=False, repr=False)
class Samples:
    """The result of `samples`.

    Attributes
    ----------
    table : DataFrame
        For each row: `alpha`, `y_f` (y·f(x)), `slack`, `distance` (|f(x)|/‖w‖), `role` and
        `kkt_violation`. Regression has `residual` in place of `y_f` and `distance`; one class has
        `f` in place of `y_f`. With several classes there is a line for each row and `pair`.
    margin_width : float
        2/‖w‖; with several classes, the narrowest. For regression, the tube's width 2ε; for one
        class, the boundary's distance from the origin of the feature space.
    w : array or None
        For a linear kernel; with several classes, a row for each pair.
    pairs : dict
        With several classes, the `Samples` of each pair, by its two labels. y is +1 for the first.
    """

    table: Any
    margin_width: float
    w: Floats | None
    pairs: dict[tuple[Any, Any], "Samples"] = field(default_factory=dict)

    def __repr__(self) -> str:
        lines = [f"{'narrowest ' if self.pairs else ''}margin width: {self.margin_width:.6g}"]
        if self.w is not None:
            lines.append(f"w: {np.array2string(self.w, precision=6, threshold=20)}")
        return printable("\n".join([*lines, repr(self.table)]))


def samples(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Samples:
    """Each training row's multiplier, place relative to the margin, and KKT violation.

    Parameters
    ----------
    model : a fitted kernel machine, ours or scikit-learn's, or a Pipeline or search over one
    X, y, sample_weight
        What it was fitted on. The table takes its index from X if X is a data frame.

    Examples
    --------
    >>> from widemargin import SVC, explain
    >>> X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
    >>> explain.samples(SVC(kernel="linear").fit(X, y), X, y).table["role"].tolist()
    ['on the margin', 'outside the margin', 'on the margin']
    """
    fitted = examine(model, X, y, sample_weight)
    if fitted.model is None:
        raise TypeError(
            f"{type(fitted.estimator).__name__} keeps no multipliers. For those, fit SVC or SVR "
            "with kernel='linear'."
        )
    w = dense(fitted.estimator.coef_) if fitted.model.kernel.kind.is_linear else None
    parts = {}
    for number, (pair, table, width) in enumerate(row_tables(fitted)):
        if hasattr(X, "iloc"):
            table.index = X.index[table.index]
        parts[pair] = Samples(table, width, None if w is None else w[number])
    if len(parts) == 1:
        return parts.popitem()[1]
    table = pd.concat([part.table for part in parts.values()])
    table.insert(0, "pair", [pair for pair, part in parts.items() for _ in range(len(part.table))])
    return Samples(table, min(part.margin_width for part in parts.values()), w, parts)


def row_tables(fitted: Fitted) -> Iterator[tuple[Any, Any, float]]:
    """For each binary problem: its two classes, its table by row number, and its margin's width."""
    assert fitted.model is not None
    tasks, labels, classes = Tasks(fitted.targets), fitted.targets.y, fitted.classes
    known = coefficients_by_row(fitted.model)
    if not classes:
        rows = np.arange(len(labels))
        yield (
            None,
            *_table(fitted, 0, tasks[0], known[0], rows, labels, fitted.decisions(rows)[:, 0]),
        )
        return
    # A row needs only the values of its own class's pairs.
    values = np.zeros((len(labels), len(classes) - 1))
    for label, own_pairs in enumerate(pair_numbers(len(classes))):
        rows = np.flatnonzero(labels == label)
        values[rows] = fitted.decisions(rows, own_pairs)
    for number, (first, second) in enumerate(tasks.pairs):
        rows = np.flatnonzero((labels == first) | (labels == second))
        is_first = labels[rows] == first
        y = np.where(is_first, 1.0, -1.0) * pair_sign(len(classes))
        f = values[rows, np.where(is_first, second - 1, first)]
        pair = classes[first], classes[second]
        yield pair, *_table(fitted, number, tasks[number], known[number], rows, y, f)


def _table(
    fitted: Fitted, number: int, task: Task, known: SparseRow, rows: Indices, y: Floats, f: Floats
) -> tuple[Any, float]:
    """The table of one binary problem, and its margin's width.

    `rows` are the task's and those without weight, which have α = 0 and no KKT condition.
    """
    assert fitted.model is not None
    machine, sign = fitted.model.machine, pair_sign(len(fitted.classes))
    problem, a = _pose(machine, task, known.at(task.rows))
    coefficient, C = np.zeros((2, len(rows)))
    places = np.searchsorted(rows, task.rows)
    coefficient[places] = sign * problem.coefficients(a)
    widths = (problem.high - problem.low).reshape(-1, problem.n_rows)  # Regression has two sides.
    C[places] = np.where(coefficient[places] < 0, widths[-1], widths[0])
    alpha, b = np.abs(coefficient), sign * float(fitted.model.intercepts[number])
    square = float(coefficient @ (f - b))  # ‖w‖², which an indefinite kernel can make negative.
    per_norm = 1 / math.sqrt(square) if square > 0 else math.inf if square == 0 else math.nan
    with np.errstate(invalid="ignore"):
        distance = np.abs(f) * per_norm

    # `surplus` is how far a row is on the feasible side of its constraint.
    if machine.classifies:
        surplus, roles, width = y * f - 1, MARGIN_ROLES, 2 * per_norm
        columns = {"y_f": y * f, "distance": distance}
    elif machine.detects_novelty:
        surplus, roles, width = f, _REGION_ROLES, -b * per_norm
        columns = {"f": f, "distance": distance}
    else:
        residual, epsilon = y - f, machine.epsilon
        if machine.uses("nu"):  # The best ε for this f leaves a share ν outside.
            epsilon = np.quantile(
                np.abs(residual[places]),
                1 - machine.nu,
                weights=task.weights,
                method="inverted_cdf",
            )
            epsilon *= problem.levels is Levels.TUBE  # If ν's constraint is slack, ε is 0.
        surplus, roles, width = epsilon - np.abs(residual), TUBE_ROLES, 2 * float(epsilon)
        columns = {"residual": residual}

    slack, tol = np.maximum(-surplus, 0.0), fitted.estimator.tol
    violation = np.maximum(slack * (alpha < C), surplus * (alpha > 0))
    if "residual" in columns:  # A support vector must also lie on the side that it pulls towards.
        wrong_side = np.where(coefficient * residual < 0, epsilon + np.abs(residual), 0.0)
        violation = np.maximum(violation, wrong_side)
    role = np.select(
        [machine.classifies & (surplus <= -1), surplus > tol, surplus < -tol],
        ["misclassified", roles[0], roles[2]],
        roles[1],
    )
    columns = {"alpha": alpha, **columns, "slack": slack, "role": role}
    table = pd.DataFrame({**columns, "kkt_violation": violation + 0.0}, pd.Index(rows, name="row"))
    return table, width
