"""Findings, the report and the heat map, for rows that came from a file."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from widemargin import explain
from widemargin.estimators.table_model import TableModel
from widemargin.explain.diagnosis.diagnose import findings_of
from widemargin.explain.diagnosis.findings import Finding
from widemargin.explain.fitted import examine
from widemargin.explain.plots.canvas import NEEDS_MATPLOTLIB
from widemargin.formats.files import atomic_output
from widemargin.tables.encoder import Encoder

_TUNE = "or let 'widemargin tune' choose it."
#: In place of the remedies that speak of Python.
_REMEDIES = {
    "imbalance": "If that class matters, pass --balanced, and judge by balanced accuracy.",
    "unscaled_columns": "Pass --scale unit, or look for outliers in the wide column.",
    "gamma_too_large": f"Lower --gamma, {_TUNE}",
    "gamma_too_small": f"Raise --gamma, {_TUNE}",
    "C_too_large": f"Lower --C, {_TUNE}",
    "C_too_small": f"Raise --C tenfold or more, {_TUNE}",
    "constant_model": "Try 'widemargin tune', other columns, or for uneven classes --balanced.",
    "worst_violators": "Look at them for outliers and wrong labels.",
}
_NAME_ROWS = "worst_violators", "contradictory_duplicates"
#: More features than this are not worth a name each.
_MOST_NAMES = 100_000
PLOT_FORMATS = "png", "svg", "pdf"


def advice_on(model: TableModel, X: Any, y: Any) -> list[Finding]:
    lines = X.index.to_numpy() if hasattr(X, "index") else None
    fitted = examine(model.estimator_, model.transform(X), y, None, _names(model.encoder_))
    fitted = replace(fitted, lines=lines)
    numbering = "The first row is row 0" if lines is None else "Those are lines of the file"
    return [
        replace(
            finding,
            remedy=_REMEDIES.get(finding.kind, finding.remedy.replace("max_time", "--max-time"))
            + f" ({numbering}.)" * (finding.kind in _NAME_ROWS),
        )
        for finding in findings_of(fitted)
    ]


def write_report(model: TableModel, X: Any, y: Any, source: Path, path: Path, **more: Any) -> None:
    subject, names = more.get("trace") or model.estimator_, _names(model.encoder_)
    title = f"A model of {source.name}"
    explain.report(subject, model.transform(X), y, path, feature_names=names, title=title)


def write_evaluation(
    model: TableModel, X: Any, evaluation: Any, *places: Path, **more: Any
) -> None:
    raise ValueError("The page of an evaluation is not available.")


def _names(encoder: Encoder) -> list[str] | None:
    if encoder.columns or encoder.n_features > _MOST_NAMES:
        return encoder.feature_names
    return [f"feature {index + 1}" for index in range(encoder.n_features)]


def check_plot(path: Path) -> None:
    """Refuse a plot that cannot be drawn, before the search starts."""
    if path.suffix.lower()[1:] not in PLOT_FORMATS:
        raise ValueError(f"The name {path} must end in one of .{', .'.join(PLOT_FORMATS)}.")
    if not find_spec("matplotlib"):
        raise ImportError(f"{NEEDS_MATPLOTLIB}: pip install 'widemargin[plot]'")


def write_heat_map(search: Any, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7.0, 5.0), layout="constrained")
    explain.plot_scores(search, figure.subplots())
    with atomic_output(path) as file:
        figure.savefig(file, format=path.suffix.lower()[1:], dpi=140)
