"""The scores that LIBSVM's tools print."""

import numpy as np

from widemargin.runtime.arrays import Floats


def regression_scores(predictions: Floats, targets: Floats) -> list[str]:
    error = float(np.mean((predictions - targets) ** 2))
    # Centring first keeps the digits of targets that lie far from zero.
    p, t = predictions - predictions.mean(), targets - targets.mean()
    varies = np.ptp(predictions) > 0 and np.ptp(targets) > 0
    correlation = (p @ t / np.linalg.norm(p) / np.linalg.norm(t)) ** 2 if varies else np.nan
    return [f"Mean squared error = {error:g}", f"Squared correlation coefficient = {correlation:g}"]


def accuracy(predictions: Floats, targets: Floats) -> tuple[str, int]:
    """Return the line to print, and the number of rows that are right."""
    right = int((predictions == targets).sum())
    return f"Accuracy = {100 * right / len(targets):g}%", right
