"""Why a fit ended, for a model of this package or of scikit-learn."""

from typing import Any

from widemargin.solvers.certificate import Certificate, Status, is_solved


def ending(model: Any) -> Status:
    """Return the status to give the model if it proves not to be optimal."""
    own: Certificate | None = getattr(model, "certificate_", None)
    if own is not None and not is_solved(own.status):
        return own.status
    if hasattr(model, "fit_status_"):  # Only kernel machines have it.
        return "iteration_limit" if model.fit_status_ else "stalled"
    return "iteration_limit" if getattr(model, "n_iter_", -1) >= model.max_iter else "stalled"
