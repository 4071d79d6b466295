"""--positive and --threshold of `train` and `tune`, which become part of the model."""

from typing import Any, NamedTuple

import numpy as np

from widemargin.cli.fitting import Job, predicts_likeliest
from widemargin.estimators.decisions import best_threshold, held_out_decisions, label_scorer
from widemargin.estimators.evaluation import Evaluation
from widemargin.estimators.table_model import TableModel
from widemargin.estimators.wrappers import Threshold, with_threshold
from widemargin.tables.table import listed
from widemargin.tables.targets import as_classes


class Decision(NamedTuple):
    #: Its value is not yet known if there is a scorer.
    threshold: Threshold
    scorer: Any = None

    def tuned(self, held_out: Evaluation) -> Threshold:
        scores, is_positive = self._scores(held_out)
        return self.threshold._replace(value=best_threshold(scores, is_positive, self.scorer))

    def applied(self, held_out: Evaluation) -> Evaluation:
        """Return the evaluation of the same rows under this decision."""
        scores, is_positive = self._scores(held_out)
        decisions = scores >= self.threshold.value
        if self.scorer:
            decisions = held_out_decisions(scores, is_positive, self.scorer)
        return held_out.deciding(self.threshold.positive, decisions)

    def _scores(self, held_out: Evaluation) -> tuple[Any, Any]:
        return held_out.scores_for(self.threshold), held_out.codes[0] == self.threshold.positive


def decision_of(job: Job) -> Decision | None:
    """Check the options before any fit. Return None if they leave the decision to the machine."""
    arguments, wanted = job.arguments, job.arguments.threshold
    if wanted is None and arguments.positive is None:
        return None
    classes = np.unique(job.y).tolist() if job.task == "classification" else []
    if len(classes) != 2:
        raise ValueError("--positive and --threshold are for a target of two classes.")
    label = (
        classes[1] if arguments.positive is None else as_classes([arguments.positive], classes)[0]
    )
    if label not in classes:
        names = listed(list(map(str, classes)))
        raise ValueError(f"--positive {arguments.positive!r} is not one of the classes, {names}.")
    by_probability = predicts_likeliest(arguments) if wanted is None else arguments.probability
    method: Any = "predict_proba" if by_probability else "decision_function"
    threshold = Threshold(classes.index(label), 0.5 * by_probability, method)
    if isinstance(wanted, str):
        if min(np.unique(job.y, return_counts=True)[1]) < 5 or getattr(
            arguments, "no_score", False
        ):
            raise ValueError(f"--threshold {wanted} needs a score, with five rows of each class.")
        return Decision(threshold, label_scorer(wanted))
    if by_probability and not 0 <= (wanted or 0) <= 1:
        raise ValueError("With --probability, a threshold lies between 0 and 1.")
    return Decision(threshold if wanted is None else threshold._replace(value=wanted))


def adopt(job: Job, model: TableModel, threshold: Threshold) -> None:
    model.estimator = model.estimator_ = with_threshold(model.estimator_, threshold)
    label = model.classes_.tolist()[threshold.positive]
    scale = "probability" if threshold.method == "predict_proba" else "decision value"
    line = f"{label!r} from a {scale} of {threshold.value:.6g} on"
    if isinstance(wanted := job.arguments.threshold, str):
        line += f", which gives the best {wanted} on held-out rows"
    job.summary.add("Threshold", [line], positive=label, threshold=threshold.value)
