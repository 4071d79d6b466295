"""SVC and NuSVC."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from widemargin.estimators import parameters as rules
from widemargin.estimators.base import Classifier, with_parameters
from widemargin.estimators.docstrings import with_shared_parts
from widemargin.estimators.inputs import checked_labels, class_weights, weighted_classes
from widemargin.estimators.kernel.base import C_RULE, NU_RULE, KernelEstimator
from widemargin.formats.limits import check_class_count
from widemargin.models.prediction import count_votes, most_voted
from widemargin.models.probability import class_probabilities
from widemargin.runtime.arrays import Array, Floats
from widemargin.solvers.textbook.pairs import METHODS
from widemargin.training.tasks import Targets


def _asks_for_probabilities(estimator: Any) -> bool:
    # "deprecated" is scikit-learn's default, and arrives with `SVC(**other.get_params())`.
    return bool(estimator.probability) and estimator.probability != "deprecated"


def offers_probabilities(estimator: Any) -> bool:
    if not _asks_for_probabilities(estimator):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


def class_scores(values: Floats, n_classes: int) -> Floats:
    """Votes, plus a confidence squeezed into (−⅓, ⅓) so that it can only break ties."""
    votes, confidence = count_votes(values, n_classes)
    return np.asarray(votes + confidence / (3 * (np.abs(confidence) + 1)))


@with_parameters
class KernelClassifier(Classifier, KernelEstimator):
    probability: bool = False
    predict_by_probability: bool = False
    class_weight: Any = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Any = None

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **KernelEstimator._rules,
        "probability": rules.Rule(
            rules.BOOLEAN.wanted, (rules.BOOLEAN | rules.one_of("deprecated")).accepts
        ),
        "predict_by_probability": rules.BOOLEAN,
        "class_weight": rules.CLASS_WEIGHT,
        "decision_function_shape": rules.one_of("ovr", "ovo"),
        "break_ties": rules.BOOLEAN,
        "random_state": rules.RANDOM_STATE,
    }

    def _targets(self, y: Any, weights: Floats) -> Targets:
        if self.predict_by_probability and not _asks_for_probabilities(self):
            raise rules.ParameterError("predict_by_probability=True needs probability=True.")
        classes, labels = checked_labels(self, y, len(weights))
        check_class_count(len(classes), "y", "If these are amounts, use SVR.")
        factors = class_weights(self.class_weight, classes, labels, weights)
        weights = weights * (factors > 0)[labels]
        self.classes_, labels, present = weighted_classes(classes, labels, weights)
        self.class_weight_ = factors[present]
        return Targets(labels, weights, self.class_weight_)

    def _probability_seed(self) -> int | None:
        if not _asks_for_probabilities(self):
            return None
        return int(check_random_state(self.random_state or 0).randint(2**31 - 1))

    def decision_function(self, X: Any) -> Any:
        """f(x), positive for `classes_[1]`; with more classes, see `decision_function_shape`."""
        n_classes = len(self._fitted.n_support)
        if n_classes == 2:
            return self._decide(X, lambda values: -values[:, 0])
        if self.decision_function_shape == "ovr":
            return self._decide(X, partial(class_scores, n_classes=n_classes))
        return self._decide(X, lambda values: values)

    def predict(self, X: Any) -> Any:
        """The class that wins the most pairs, or with `predict_by_probability` the likeliest."""
        n_classes = len(self._fitted.n_support)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        classes = self.classes_
        sigmoids = self._sigmoids() if self.predict_by_probability else None
        by_score = self.break_ties and n_classes > 2

        def labels(values: Floats) -> Array:
            if sigmoids is not None:
                winners = class_probabilities(values, sigmoids, n_classes).argmax(axis=1)
            elif by_score:
                winners = class_scores(values, n_classes).argmax(axis=1)
            else:
                winners = most_voted(values, n_classes)
            return np.asarray(classes[winners])

        return self._decide(X, labels)

    @available_if(offers_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, in the order of `classes_`."""
        couple = partial(
            class_probabilities, sigmoids=self._sigmoids(), n_classes=len(self.classes_)
        )
        return self._decide(X, couple)

    @available_if(offers_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def _sigmoids(self) -> Floats:
        if self._fitted.sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._fitted.sigmoids

    @property
    def probA_(self) -> Floats:
        """Platt's slope for each pair of classes. Empty without probabilities."""
        return np.empty(0) if self._fitted.sigmoids is None else self._sigmoids()[0]

    @property
    def probB_(self) -> Floats:
        """Platt's offset for each pair of classes. Empty without probabilities."""
        return np.empty(0) if self._fitted.sigmoids is None else self._sigmoids()[1]


@with_shared_parts
@with_parameters
class SVC(KernelClassifier):
    """A support vector classifier, one class against another.

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin error. `float("inf")` is a hard margin.
    {kernel parameters}
    {classifier parameters}

    Attributes
    ----------
    {attributes}
    classes_, class_weight_ : arrays
        The classes that have any weight, and the factor on each.

    Examples
    --------
    >>> from widemargin import SVC
    >>> model = SVC(kernel="linear").fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
    >>> model.coef_, model.intercept_, model.certificate_.status
    (array([[0.5, 0.5]]), array([-2.]), 'optimal')
    """

    C: float = 1.0

    _formulation = "c_svc"
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **KernelClassifier._rules,
        "C": C_RULE,
        "solver": rules.one_of("auto", *METHODS),
    }


@with_shared_parts
@with_parameters
class NuSVC(KernelClassifier):
    """A support vector classifier that is told the share of margin errors instead of their price.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of rows are margin errors, and at least this share are support vectors.
    {kernel parameters}
    {classifier parameters}

    Attributes
    ----------
    {attributes}
    classes_, class_weight_ : arrays
        The classes that have any weight, and the factor on each.

    Examples
    --------
    >>> from widemargin import NuSVC
    >>> NuSVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[3.5]])
    array(['b'], dtype='<U1')
    """

    nu: float = 0.5

    _formulation = "nu_svc"
    _rules: ClassVar[dict[str, rules.Rule]] = {**KernelClassifier._rules, "nu": NU_RULE}
