"""What each decision function of a model stands for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.estimators.kernel.classifiers import class_scores
from widemargin.estimators.wrappers import Threshold
from widemargin.models.model import class_pairs
from widemargin.runtime.arrays import Floats, Indices


@dataclass(frozen=True)
class Outputs:
    #: Empty for regression and for novelty detection.
    classes: list[Any]
    #: Whether there is a function for each pair of classes, or for each class against the rest.
    by_pair: bool
    regresses: bool = False
    threshold: Threshold | None = None

    @cached_property
    def sides(self) -> list[tuple[Any, Any]]:
        """For each function, the outcomes that its positive and its negative values favour."""
        classes = self.classes
        if not classes:
            return [("higher", "lower") if self.regresses else ("inlier", "outlier")]
        if len(classes) == 2:
            return [(classes[1], classes[0])]
        if self.by_pair:
            return [(classes[a], classes[b]) for a, b in class_pairs(len(classes))]
        return [(name, "the rest") for name in classes]

    @property
    def names(self) -> list[str]:
        return ["prediction"] if self.regresses else [f"{a} against {b}" for a, b in self.sides]

    def contest(self, first: int, second: int) -> Floats:
        """Return the weights that combine the functions into one that favours class `first`."""
        weights, count = np.zeros(len(self.sides)), len(self.classes)
        if count == 2:
            weights[0] = first - second
        elif self.by_pair:
            a, b = sorted((first, second))
            weights[class_pairs(count).index((a, b))] = np.sign(second - first)
        else:
            weights[[first, second]] = 1, -1
        return weights

    def ranking(self, decisions: Floats) -> Indices:
        """Return each row's classes, best first, as `decision_function` scores three or more."""
        scores = class_scores(decisions, len(self.classes)) if self.by_pair else decisions
        return np.argsort(-scores, axis=1, kind="stable")

    def positions(self, labels: Any) -> Indices:
        """Return each label's position among the classes."""
        numbers = {name: number for number, name in enumerate(self.classes)}
        try:
            return np.array([numbers[label] for label in np.asarray(labels, object)], np.intp)
        except KeyError as error:
            raise ValueError(f"{error} is not one of the classes {self.classes}.") from None
