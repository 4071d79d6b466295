"""What `train` and `tune` print: a section as each step ends, or all of them as JSON."""

import json
import shutil
import textwrap
from collections import Counter
from collections.abc import Iterable
from typing import Any

from widemargin.cli.validation import Validation
from widemargin.kernels.kinds import kind_of
from widemargin.tables.reading.examples import Examples
from widemargin.tables.table import listed

_SCALINGS = {
    "standard": "standardised",
    "unit": "scaled to [0, 1]",
    "symmetric": "scaled to [-1, 1]",
    "none": "not scaled",
}
_CERTIFICATE_KEYS = "status", "primal", "dual", "gap", "kkt_violation"


class Summary:
    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._facts: dict[str, Any] = {}

    def add(self, heading: str, lines: Iterable[str], **facts: Any) -> None:
        self._facts.update(facts)
        if not self._as_json:
            show(heading, lines)

    def finish(self) -> None:
        if self._as_json:
            # JSON has no infinity or NaN, so those become text.
            facts = json.loads(json.dumps(self._facts), parse_constant=lambda c: str(float(c)))
            print(json.dumps(facts, indent=2))

    def data(self, examples: Examples) -> None:
        (n_rows, n_features), columns = examples.X.shape, examples.encoder.columns
        texts = [column.name for column in columns if column.categories is not None]
        filled = {column.name: column.n_filled for column in columns if column.n_filled}
        origin = f" from {len(columns):,} columns" if texts else ""
        lines = [f"{n_rows:,} rows, {n_features:,} features{origin}, {_SCALINGS[examples.scaling]}"]
        if examples.encoder.is_sparse and examples.scaling in ("standard", "symmetric"):
            lines.append("columns that are mostly zeros are not centred, to keep them so")
        if texts:
            lines.append(f"categories: {listed(texts)}")
        if filled:
            lines.append(f"empty cells filled with their column's median: {sum(filled.values()):,}")
        sizes = {"rows": n_rows, "features": n_features, "scaling": examples.scaling}
        names = [column.name for column in columns]
        self.add("Data", lines, **sizes, columns=names, categorical=texts, filled=filled)

    def task(self, examples: Examples) -> None:
        y, target = examples.y, examples.target
        subject = "the labels" if target is None else repr(target)
        if not examples.classifies:
            line = f"regression of {subject}, from {y.min():.6g} to {y.max():.6g}"
            self.add("Task", [line], task="regression", target=target)
            return
        counts = dict(sorted(Counter(y.tolist()).items()))
        shown = [f"{label!r} ({count:,})" for label, count in counts.items()]
        rest = f" and {len(shown) - 6} more" * (len(shown) > 6)
        line = f"classification of {subject}: {', '.join(shown[:6])}{rest}"
        self.add("Task", [line], task="classification", target=target, classes=list(counts))

    def model(self, estimator: Any) -> None:
        kernel, certificate = estimator._fitted.kernel, estimator.certificate_
        parameters = {"C": float(estimator.C)}
        if "gamma" in kind_of(kernel.name).parameters:
            parameters["gamma"] = kernel.gamma
        if hasattr(estimator, "epsilon"):
            parameters["epsilon"] = float(estimator.epsilon)
        name, count = type(estimator).__name__, len(estimator.support_)
        line = f"{name}, {kernel.name} kernel, {as_flags(parameters)}; {count:,} support vectors"
        settings = {"kernel": kernel.name, **parameters}
        self.add("Model", [line], estimator=name, parameters=settings, support_vectors=count)
        facts = {name: getattr(certificate, name) for name in _CERTIFICATE_KEYS}
        self.add("Certificate", [str(certificate)], certificate=facts)

    def validation(self, validation: Validation | None, n_rows: int) -> None:
        if validation is None:
            self.add("Score", ["none: there are too few rows to hold any out"], score=None)
            return
        folds, rows, scores, _ = validation
        method = f"{folds}-fold cross-validation" if rows == n_rows else f"{rows:,} held-out rows"
        if "r2" in scores:
            lines = [
                f"R^2 {scores['r2']:.4f} ({method})",
                f"mean absolute error {scores['mean_absolute_error']:.4g}",
            ]
        else:
            lines = [
                f"accuracy {scores['accuracy']:.2%} ({method})",
                f"balanced accuracy {scores['balanced_accuracy']:.2%}; always guessing the largest "
                f"class gives {scores['largest_class_share']:.2%}",
            ]
        self.add("Score", lines, score={"folds": folds, "rows": rows, **scores})

    def search(self, search: Any, scoring: str) -> None:
        results, best = search.cv_results_, search.best_index_
        columns = "params", "mean_test_score", "std_test_score", "status"
        cells = [
            {
                "parameters": {name: float(value) for name, value in parameters.items()},
                "score": float(mean),
                "deviation": float(deviation),
                "status": str(status),
            }
            for parameters, mean, deviation, status in zip(*map(results.get, columns), strict=True)
        ]
        cut_short = sum(cell["status"] != "optimal" for cell in cells)
        line = f"{len(cells):,} cell{'s' * (len(cells) > 1)}, {search.cv} folds"
        self.add("Search", [line + f"; {cut_short} cut short" * (cut_short > 0)], cells=cells)
        cell, layout = cells[best], ".2%" if scoring.endswith("accuracy") else ".4g"
        lines = [
            as_flags(cell["parameters"]),
            f"{scoring} {cell['score']:{layout}} ± {cell['deviation']:{layout}} over the folds",
        ]
        self.add("Best", lines, best=cell, score={"folds": search.cv, scoring: cell["score"]})

    def findings(self, findings: Iterable[Any]) -> None:
        facts = [{"kind": f.kind, "message": f.message, "remedy": f.remedy} for f in findings]
        lines = [f"{fact['message']} {fact['remedy']}" for fact in facts]
        self.add("Findings", lines or ["none"], findings=facts)


def show(heading: str, lines: Iterable[str]) -> None:
    width = max(60, shutil.get_terminal_size((10_000, 0)).columns)
    for line in lines:
        indents: dict[str, Any] = {"initial_indent": f"{heading:13}", "subsequent_indent": " " * 15}
        print(textwrap.fill(line, width, **indents), flush=True)
        heading = ""


def as_flags(parameters: dict[str, float]) -> str:
    return " ".join(f"--{name} {value:.6g}" for name, value in parameters.items())
