"""What a fit can prove about itself."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from widemargin.runtime.notebook import html_table

#: From best to worst.
Status = Literal["optimal", "stationary", "iteration_limit", "time_limit", "stalled"]
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True)
class Certificate:
    """How near a fitted model is to the optimum, measured in float64.

    Attributes
    ----------
    status : {"optimal", "stationary", "iteration_limit", "time_limit", "stalled"}
        "optimal" means that the model, with its intercept, meets the KKT conditions within the
        estimator's `tol`, whatever rounding may hide. "stationary" means the same for a kernel
        that is not positive semi-definite, so that a better solution may exist. A limit is also
        named if it cut short only the inner folds of `probability=True`.
    primal, dual : float
        The two objectives, between which the optimum lies. `primal` is infinite where no bound
        is known: for an indefinite kernel, or if `max_time` left no time for a check.
    gap : float
        `primal - dual`.
    kkt_violation : float
        The largest breach of the optimality conditions.
    pairs : tuple of Certificate
        With more than two classes, one for each binary problem, in the order of `intercept_`.
        The other attributes then hold the worst status and violation, and the summed objectives.
    """

    status: Status
    primal: float
    dual: float
    gap: float
    kkt_violation: float
    pairs: tuple["Certificate", ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        if self.status == "stationary":
            return (
                f"stationary: KKT violation {self.kkt_violation:.3g}, dual {self.dual:.8g}; no gap "
                "is known, as the kernel is not positive semi-definite"
            )
        return (
            f"{self.status}: KKT violation {self.kkt_violation:.3g}, primal {self.primal:.8g}, "
            f"dual {self.dual:.8g}, gap {float(f'{self.gap:.3g}'):g}"
        )

    def _repr_html_(self) -> str:
        numbers = "kkt_violation", "primal", "dual", "gap"
        rows = [(name, f"{getattr(self, name):.8g}") for name in numbers]
        return html_table([("status", self.status), *rows], "Certificate")


def is_solved(status: str) -> bool:
    """Whether the KKT conditions hold within `tol`."""
    return status in ("optimal", "stationary")


def without_bound(certificate: Certificate) -> Certificate:
    """The certificate for a kernel that is not positive semi-definite, whose gap proves nothing."""
    status = "stationary" if certificate.status == "optimal" else certificate.status
    pairs = tuple(map(without_bound, certificate.pairs))
    return replace(certificate, status=status, primal=math.inf, gap=math.inf, pairs=pairs)


def combine(parts: Sequence[Certificate]) -> Certificate:
    """The certificate of a model made of these binary problems."""
    if len(parts) == 1:
        return parts[0]
    return Certificate(
        status=max({part.status for part in parts}, key=STATUSES.index),
        primal=sum(part.primal for part in parts),
        dual=sum(part.dual for part in parts),
        gap=sum(part.gap for part in parts),
        kkt_violation=max(part.kkt_violation for part in parts),
        pairs=tuple(parts),
    )


def certificate_to_plain(certificate: Certificate) -> dict[str, Any]:
    """The stored form. Its keys are part of the model file's format."""
    return {
        "status": certificate.status,
        "primal": certificate.primal,
        "dual": certificate.dual,
        "gap": certificate.gap,
        "kkt_violation": certificate.kkt_violation,
        "pairs": [certificate_to_plain(pair) for pair in certificate.pairs],
    }


def certificate_from_plain(plain: dict[str, Any]) -> Certificate:
    numbers = plain["primal"], plain["dual"], plain["gap"], plain["kkt_violation"]
    pairs = tuple(map(certificate_from_plain, plain["pairs"]))
    return Certificate(plain["status"], *numbers, pairs)
