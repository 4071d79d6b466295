"""What a page is about, and the pictures that go into it."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from widemargin.estimators.wrappers import unwrap
from widemargin.explain.diagnosis.findings import Finding
from widemargin.runtime.arrays import Indices


@dataclass(frozen=True)
class Subject:
    model: Any
    #: The rows, as the user has them.
    X: Any
    title: str
    target: str | None
    findings: Sequence[Finding]
    warnings: Sequence[str] = ()
    #: Names for the columns of a matrix.
    feature_names: Sequence[Any] | None = None
    #: The rows' lines in a table's file. Without them, rows are numbered from 0.
    lines: Indices | None = None
    #: The index of the first feature in LIBSVM text. It is None unless X came from a file.
    first_index: int | None = None

    @property
    def answers_by(self) -> str | None:
        """What turns the decision values into a class, if it is not their signs."""
        unwrapped = unwrap(self.model)
        if unwrapped.threshold:
            return "a threshold"
        by_probability = getattr(unwrapped.estimator, "predict_by_probability", False)
        return "probabilities" if by_probability or unwrapped.calibration is not None else None


def can_plot() -> bool:
    return find_spec("matplotlib") is not None


def picture(caption: str, draw: Callable[..., Any], *arguments: Any) -> list[dict[str, str]]:
    """Return the picture of `draw(ax, *arguments)` in a list, which needs matplotlib to fill."""
    if not can_plot():
        return []
    from matplotlib.figure import Figure  # Unlike pyplot, this leaves the user's figures alone.

    # It is small, so that its text can still be read when a phone shrinks it.
    figure, file = Figure((5.4, 4.1), layout="constrained"), io.BytesIO()
    draw(figure.subplots(), *arguments)
    figure.savefig(file, format="png", dpi=170)
    return [{"caption": caption, "png": base64.b64encode(file.getvalue()).decode()}]
