"""SVCCV and SVRCV."""

import math
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.metaestimators import available_if

from widemargin.estimators import parameters as rules
from widemargin.estimators.base import Classifier, Regressor, with_parameters
from widemargin.estimators.docstrings import with_shared_parts
from widemargin.estimators.kernel.classifiers import SVC, offers_probabilities
from widemargin.estimators.kernel.regressors import SVR
from widemargin.estimators.search.base import Axes, Search, axis, axis_rule
from widemargin.estimators.search.cells import Grid, Outcome
from widemargin.kernels.kinds import kind_of
from widemargin.models.model import class_pairs
from widemargin.models.probability import fit_sigmoid
from widemargin.training.folds import calibration_of
from widemargin.training.tasks import Targets


@with_shared_parts
@with_parameters
class SVCCV(Classifier, Search):
    """An `SVC` that chooses its own C and gamma by cross-validation.

    Parameters
    ----------
    Cs : int or list of float, default=7
        The values of C, or how many to take from 2⁻³ to 2⁹.
    {search parameters}
    class_weight, probability, random_state
        As for `SVC`. Probabilities are calibrated on the search's own held-out values.

    Attributes
    ----------
    {search attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVCCV
    >>> search = SVCCV(Cs=[4], gammas=[0.1]).fit(*load_iris(return_X_y=True))
    >>> search.best_params_, search.certificate_.status
    ({'C': 4.0, 'gamma': 0.1}, 'optimal')
    """

    class_weight: Any = None
    probability: bool = False
    random_state: Any = None

    _searched = SVC
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **Search._rules,
        "class_weight": rules.CLASS_WEIGHT,
        "probability": rules.BOOLEAN,
        "random_state": rules.RANDOM_STATE,
    }

    def _refit(self, estimator: Any, X: Any, grid: Grid, best: Outcome) -> Any:
        validation, weights = grid.validation, grid.weights
        folds = zip(validation.folds, best.held_out, strict=False)
        complete = [(fold.test, values) for fold, values in folds if fold.classes.all()]
        if not (self.probability and complete):  # Else the refit makes inner folds of its own.
            return estimator._fit(X, grid.y, weights, grouping=self._grouping)
        rows, values = (np.concatenate(parts, axis=-1) for parts in zip(*complete, strict=True))
        counts = calibration_of(validation.X, validation.targets, 0, kind_of(self.kernel)).counts[
            rows
        ]
        labels, sigmoids = validation.targets.y[rows], []
        for first, second in class_pairs(len(validation.targets.class_weights)):
            own = np.flatnonzero(((labels == first) | (labels == second)) & (counts > 0))
            positive = labels[own] == first
            if positive.all() or not positive.any():
                return estimator._fit(X, grid.y, weights, grouping=self._grouping)
            against = np.where(positive, second, first) % len(values)
            sigmoids.append(fit_sigmoid(values[against, own], positive, counts[own]))
        estimator.set_params(probability=False).fit(X, grid.y, weights)
        estimator._model = replace(estimator._model, sigmoids=np.array(sigmoids).T.copy())
        estimator._warn_of_flat_probabilities()
        return estimator.set_params(probability=True)

    def decision_function(self, X: Any) -> Any:
        """See `SVC.decision_function`."""
        return self._refitted().decision_function(X)

    @available_if(offers_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, in the order of `classes_`."""
        return self._refitted().predict_proba(X)

    @available_if(offers_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        return self._refitted().predict_log_proba(X)


@with_shared_parts
@with_parameters
class SVRCV(Regressor, Search):
    """An `SVR` that chooses its own C, gamma and epsilon by cross-validation.

    Parameters
    ----------
    Cs : int or list of float, default=6
        The values of C, or how many to take from 2⁻³ to 2⁷ standard deviations of y.
    epsilons : int or list of float, default=3
        The values of epsilon, or how many to take from 0.03 to 0.3 standard deviations of y.
    {search parameters}

    Attributes
    ----------
    {search attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from widemargin import SVRCV
    >>> search = SVRCV(Cs=[1, 100, 1e4], gammas=1, epsilons=1).fit(*load_diabetes(return_X_y=True))
    >>> search.best_params_["C"]
    100.0
    """

    Cs: Any = 6
    epsilons: Any = 3

    _searched = SVR
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **Search._rules,
        "epsilons": axis_rule(rules.NON_NEGATIVE),
    }

    def _axes(self, X: Any, targets: Targets) -> Axes:
        y, weights = targets.y, targets.weights
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        unit = math.sqrt(variance) or 1.0  # C and epsilon are both in the units of y.
        return {
            **super()._axes(X, targets),
            "C": axis(self.Cs, 2**-3 * unit, 2**7 * unit),
            "epsilon": axis(self.epsilons, 0.03 * unit, 0.3 * unit),
        }
