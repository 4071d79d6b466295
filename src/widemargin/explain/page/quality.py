"""The page's first question: is the model any good?"""

from typing import Any

from widemargin.estimators.evaluation import Evaluation, metric_text, share_text
from widemargin.explain.diagnosis.scores import Score
from widemargin.explain.page.subject import Subject, picture
from widemargin.explain.plots import evaluation as plots
from widemargin.explain.plots.charts import plot_scores, search_in
from widemargin.explain.plots.colours import CLASS_COLOURS

#: With more classes than this, the confusion matrix is left out.
_MOST_CLASSES = 30


def quality(subject: Subject, score: Score, epsilon: float) -> dict[str, Any]:
    evaluation = score.evaluation
    metrics = [
        (metric.label, *(metric_text(name, value) for value in metric[1:]))
        for name, metric in evaluation.metrics.items()
    ]
    pictures = _curves(evaluation, subject.target or "y", epsilon) if score.is_held_out else []
    if is_tuned := search_in(subject.model) is not None:
        caption = (
            "The search's cross-validated scores. The best cell is outlined. Its score can differ "
            "from the one above: it is a mean over the search's own folds, by the search's metric"
        )
        caption += f". The one above also answers by {by}." if (by := subject.answers_by) else "."
        pictures += picture(caption, lambda ax: plot_scores(subject.model, ax))
    return {
        "score": score,
        "beats_guessing": evaluation.beats_guessing or evaluation.has_one_value,
        "metrics": metrics,
        "classes": _classes(evaluation) if evaluation.classes else [],
        "is_tuned": is_tuned,
        "pictures": pictures,
    }


def _classes(evaluation: Evaluation) -> list[dict[str, Any]]:
    has_confusion = len(evaluation.labels) <= _MOST_CLASSES
    return [
        {
            "rows": facts["rows"],
            "precision": share_text(facts["precision"]),
            "recall": share_text(facts["recall"]),
            "confusion": evaluation.confusion[code].tolist() if has_confusion else [],
        }
        for code, facts in enumerate(evaluation.per_class.values())
    ]


def _curves(evaluation: Evaluation, target: str, epsilon: float) -> list[dict[str, str]]:
    if not evaluation.classes:
        fit = "The true values against the predictions."
        errors = "The residuals." + " An error within ±ε costs the fit nothing." * (epsilon > 0)
        return [
            *picture(fit, plots.draw_predictions, evaluation, target),
            *picture(errors, plots.draw_residuals, evaluation, target, epsilon),
        ]
    if "roc_auc" not in evaluation.metrics:
        return []
    count, most = len(evaluation.classes), len(CLASS_COLOURS)
    which = "each class" if count <= most else f"each of the first {most} classes"
    of = f" of {which} against the rest" * (count > 2) + ", over all thresholds."
    return [
        *picture(f"The ROC curve{of}", plots.draw_roc, evaluation),
        *picture(f"The precision and recall{of}", plots.draw_precision_recall, evaluation),
    ]
