"""What to tell the user when a fit does not end "optimal"."""

import numpy as np

from widemargin.kernels.kernel import dense
from widemargin.kernels.rows import summarise
from widemargin.models.model import KernelModel
from widemargin.runtime.arrays import Matrix

#: A column dwarfs the rest when its range is this many times the typical one.
_DWARFS = 100.0


def _column_at_fault(X: Matrix, is_linear: bool) -> tuple[int, str] | None:
    """A column that float64 cannot resolve beside the others or beside itself, and the advice."""
    columns = summarise(X, np.arange(X.shape[0]))
    ranges = columns.high - columns.low
    varying = np.sort(ranges[ranges > 0])
    factor = float(varying[-1] / np.median(varying[:-1])) if len(varying) > 1 else 1.0
    if factor >= _DWARFS:
        return int(ranges.argmax()), (
            f"spans {factor:.3g} times the range of a typical column. "
            "Scale the features, for example with StandardScaler."
        )
    distances = np.abs(columns.typical)
    if is_linear and distances.max() > 1e6 * ranges.max():
        return int(distances.argmax()), "lies very far from zero for its range. Subtract its mean."
    return None


def cause_of_stall(model: KernelModel, tol: float, column_names: list[str] | None = None) -> str:
    """The likeliest reason why float64 could not reach `tol`, and its remedy."""
    kernel, machine, vectors = model.kernel, model.machine, model.vectors
    largest_multiplier = float(np.abs(model.coefficients).max(initial=0.0))
    if kernel.has_features and len(model.support):
        if not kernel.kind.decays and (found := _column_at_fault(vectors, kernel.kind.is_linear)):
            column, advice = found
            return f"Column {repr(column_names[column]) if column_names else column} {advice}"
        sample = vectors[:: 1 + len(model.support) // 200]
        largest = float(np.abs(dense(kernel.values(sample, sample))).max())
        if largest > 1e6:
            remedy = ", or lower gamma or degree" if "degree" in kernel.kind.parameters else ""
            return f"Kernel values reach {largest:.2g}. Scale the features{remedy}."
    if machine.detects_novelty and largest_multiplier > 1e6:
        return f"Weights reach {largest_multiplier:.2g}, and tol is in their unit. Scale them down."
    if machine.classifies and machine.uses("nu") and largest_multiplier > 1e6:
        return f"nu={machine.nu:g} is too small for classes that overlap this much. Raise nu."
    if largest_multiplier > 1e6:
        return f"Multipliers reach {largest_multiplier:.2g}. Lower C, or scale the targets."
    if tol < 1e-8:
        return f"tol={tol:g} is near the rounding error of float64. Raise tol."
    return "The problem is ill-conditioned. Scale the data, lower C, or raise cache_size or tol."
