"""What `train`, `tune` and `evaluate` print: a section as each step ends, or all as JSON."""

import json
import shutil
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

from widemargin.estimators.evaluation import Evaluation, metric_text, share_text
from widemargin.estimators.search.results import leads_over_neighbours
from widemargin.explain.diagnosis.findings import Finding
from widemargin.kernels.kinds import kind_of
from widemargin.runtime.arrays import Array
from widemargin.solvers.certificate import is_solved
from widemargin.tables.encoder import Encoded
from widemargin.tables.table import listed

_SCALINGS = {
    "standard": "standardised",
    "unit": "scaled to [0, 1]",
    "symmetric": "scaled to [-1, 1]",
    "none": "not scaled",
}
_PARAMETERS = "C", "nu", "gamma", "epsilon", "quantile"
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

    def data(self, encoded: Encoded) -> None:
        (n_rows, n_features), columns = encoded.features.shape, encoded.encoder.columns
        roles, scale = encoded.encoder.roles, encoded.scale
        filled = {column.name: column.n_filled for column in columns if column.n_filled}
        origin = f" from {len(columns):,} column{'s' * (len(columns) > 1)}" * any(roles)
        scaled = _SCALINGS[scale] if len(roles.text) < len(columns) or not columns else "TF-IDF"
        lines = [f"{n_rows:,} rows, {n_features:,} features{origin}, {scaled}"]
        if (
            encoded.encoder.is_sparse
            and encoded.encoder.scales
            and scale != "unit"
            and not roles.text
        ):
            lines.append("columns that are mostly zeros are not centred, to keep them so")
        kinds = {"categories": roles.categorical, "text": roles.text, "dates": roles.date}
        lines += [f"{kind}: {listed(names)}" for kind, names in kinds.items() if names]
        if filled:
            lines.append(f"empty cells filled with their column's median: {sum(filled.values()):,}")
        sizes = {"rows": n_rows, "features": n_features, "scaling": scale}
        names = {"categorical": roles.categorical, "text": roles.text, "date": roles.date}
        self.add("Data", lines, **sizes, columns=encoded.encoder.names, **names, filled=filled)

    def task(self, task: str, target: str | None, y: Any) -> None:
        subject, facts = "the labels" if target is None else repr(target), {}
        if task == "anomaly":
            line = "finding anomalies" + f", without looking at {subject}" * (target is not None)
        elif task == "regression":
            line = f"regression of {subject}, from {y.min():.6g} to {y.max():.6g}"
        else:
            labels, counts = (part.tolist() for part in np.unique(y, return_counts=True))
            shown = [f"{label!r} ({count:,})" for label, count in zip(labels, counts, strict=True)]
            rest = f" and {len(shown) - 6} more" * (len(shown) > 6)
            line = f"classification of {subject}: {', '.join(shown[:6])}{rest}"
            facts["classes"] = labels
        self.add("Task", [line], task=task, target=target, **facts)

    def model(self, estimator: Any) -> None:
        name, kernel = type(estimator).__name__, getattr(estimator, "kernel", "linear")
        found = vars(estimator).copy()
        found["gamma"] = estimator._gamma if "gamma" in kind_of(kernel).parameters else None
        found["quantile"] = None if found.get("quantile") == 0.5 else found.get("quantile")
        flags = {n: float(found[n]) for n in _PARAMETERS if found.get(n) is not None}
        count = len(estimator.support_) if hasattr(estimator, "support_") else None
        line = f"{name}, {kernel} kernel, {as_flags(flags)}"
        line += "" if count is None else f"; {count:,} support vectors"
        settings = {"kernel": kernel, **flags}
        self.add("Model", [line], estimator=name, parameters=settings, support_vectors=count)
        facts = {name: getattr(estimator.certificate_, name) for name in _CERTIFICATE_KEYS}
        self.add("Certificate", [str(estimator.certificate_)], certificate=facts)

    def flagged(self, flags: Array) -> None:
        line = f"{flags.sum():,} of the {len(flags):,} training rows ({flags.mean():.2%})"
        self.add("Flagged", [line], flagged=int(flags.sum()))

    def score(self, evaluation: Evaluation, method: str, folds: int, **others: float) -> None:
        """Print a held-out score. `others` are further scores of the same rows."""
        metrics, facts = evaluation.metrics, _metric_facts(evaluation)
        shown = {name: f"{m.label} {metric_text(name, m.value)}" for name, m in metrics.items()}
        if evaluation.classes:
            facts["largest_class_share"] = share = metrics["accuracy"].trivial
            guess = f"always guessing the largest class gives {share_text(share)}"
            lines = [f"{shown['accuracy']} ({method})", f"{shown['balanced_accuracy']}; {guess}"]
        else:
            error = metric_text("error", metrics["mean_absolute_error"].trivial)
            guess = f"always guessing the median gives {error}"
            lines = [f"{shown['r2']} ({method})", f"{shown['mean_absolute_error']}; {guess}"]
        said = "accuracy", "balanced_accuracy", "r2"
        lines += [f"{name} {value:.4g}" for name, value in others.items() if name not in said]
        facts = {"folds": folds, "rows": len(evaluation.rows), **facts, **others}
        self.add("Score", lines, score=facts)

    def evaluation(
        self, evaluation: Evaluation, target: str | None, threshold: float | None
    ) -> None:
        count, labels = len(evaluation.rows), evaluation.labels if evaluation.classes else []
        line = f"{count:,} rows" + f", judged by {target!r}" * (target is not None)
        line += "" if threshold is None else f", at the threshold {threshold:g}"
        self.add("Data", [line], rows=count, target=target, threshold=threshold)
        rows = [
            [metric.label, metric_text(name, metric.value), metric_text(name, metric.trivial)]
            for name, metric in evaluation.metrics.items()
        ]
        self._table("Score", [["", "model", "guessing"], *rows], score=_metric_facts(evaluation))
        if not labels:
            return
        names = [listed([str(label)])[1:-1] for label in labels]
        rows = [
            [
                name,
                *(share_text(facts[key]) for key in ("precision", "recall", "share")),
                f"{facts['rows']:,}",
            ]
            for name, facts in zip(names, evaluation.per_class.values(), strict=True)
        ]
        classes = [{"class": label, **facts} for label, facts in evaluation.per_class.items()]
        self._table(
            "Classes", [["", "precision", "recall", "share", "rows"], *rows], classes=classes
        )
        confusion = evaluation.confusion.tolist()
        rows = [["true \\ predicted", *names]]
        rows += [
            [name, *(f"{n:,}" for n in row)] for name, row in zip(names, confusion, strict=True)
        ]
        too_many = [[f"of {len(labels):,} classes: see --json"]]
        self._table("Confusion", rows if len(labels) <= 30 else too_many, confusion=confusion)

    def _table(self, heading: str, rows: list[list[str]], **facts: Any) -> None:
        """Print aligned columns, the first to the left. Unlike sentences, they are not wrapped."""
        self._facts.update(facts)
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        for name, *cells in [] if self._as_json else rows:
            numbers = (cell.rjust(width + 2) for cell, width in zip(cells, widths, strict=True))
            print(f"{heading:13}{name:{first}}{''.join(numbers)}")
            heading = ""

    def search(self, search: Any, scoring: str, names_kernel: bool) -> None:
        """Print the search, and its best cell's lead. That cell's own score would flatter it."""
        results = search.cv_results_
        columns = "params", "mean_test_score", "std_test_score", "status", "dropped"
        cells = [
            {
                "parameters": parameters,
                "score": None if is_dropped else float(mean),
                "deviation": None if is_dropped else float(deviation),
                "status": str(status),
                "dropped": bool(is_dropped),
            }
            for parameters, mean, deviation, status, is_dropped in zip(
                *map(results.get, columns), strict=True
            )
        ]
        counts = {
            "dropped early": results["dropped"].sum(),
            "cut short": sum(not is_solved(status) for status in results["status"]),
        }
        line = f"{len(cells):,} cell{'s' * (len(cells) > 1)}, {search.cv} folds"
        line += "".join(f"; {count} {fate}" for fate, count in counts.items() if count)
        self.add("Search", [line], cells=cells)
        best, leads = cells[search.best_index_], leads_over_neighbours(results, search.best_index_)
        named = {"kernel": search.kernel} if names_kernel else {}
        lines, lead = (
            [as_flags(named | best["parameters"])],
            float(np.mean(leads)) if leads else None,
        )
        if lead is not None:
            layout, spread = ".2%" if scoring.endswith("accuracy") else ".2g", best["deviation"]
            size = "more than" if lead > spread else "within"
            others = "neighbour" if len(leads) == 1 else f"{len(leads)} neighbours"
            lines.append(
                f"{scoring} leads its {others} by {lead:{layout}}, "
                f"{size} the folds' spread of {spread:{layout}}"
            )
        self.add("Best", lines, best=best | {"lead": lead})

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


def as_flags(parameters: dict[str, Any]) -> str:
    texts = {n: v if isinstance(v, str) else f"{v:.6g}" for n, v in parameters.items()}
    return " ".join(f"--{name} {text}" for name, text in texts.items())


def _metric_facts(evaluation: Evaluation) -> dict[str, Any]:
    values = {name: metric.value for name, metric in evaluation.metrics.items()}
    return {**values, "trivial": {name: m.trivial for name, m in evaluation.metrics.items()}}


def guessing_findings(evaluation: Evaluation) -> list[Finding]:
    """Return the finding that a model is no better than guessing, and that of unknown labels."""
    findings = []
    name, metric = next(iter(evaluation.metrics.items()))
    if not (evaluation.beats_guessing or evaluation.has_one_value):
        remedy = "Try 'widemargin tune', more rows, or other columns, as by --text and --date."
        area = evaluation.metrics.get("roc_auc")
        if evaluation.of_anomalies:
            remedy = "Train with another --nu or --gamma, or on other columns."
            remedy += " Or pass a --threshold." * bool(area and area.value > 0.6)
        elif evaluation.classes and not evaluation.is_balanced and area and area.value > 0.6:
            remedy = (
                f"It does rank the rows (ROC AUC {area.value:.2f}), so try --balanced, or "
                "--threshold f1."
            )
        chance = f", a lead that chance explains in {len(evaluation.rows):,} rows"
        message = (
            f"The model is no better than guessing: its {metric.label} is "
            f"{metric_text(name, metric.value)}, and guessing gives "
            f"{metric_text(name, metric.trivial)}{chance * (metric.value > metric.trivial)}."
        )
        findings.append(Finding("no_better_than_guessing", message, remedy))
    if evaluation.classes and (unknown := evaluation.labels[len(evaluation.classes) :]):
        message = f"The model has no class {listed([str(label) for label in unknown])}."
        remedy = "Those rows count as errors. Correct the labels, or train on such rows."
        findings.append(Finding("unknown_labels", message, remedy))
    return findings
