"""SVCCV and SVRCV."""

import math
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import d2_pinball_score, make_scorer
from sklearn.utils.metaestimators import available_if

from widemargin.estimators import parameters as rules
from widemargin.estimators.base import Classifier, Regressor, with_parameters
from widemargin.estimators.docstrings import with_shared_parts
from widemargin.estimators.kernel.classifiers import SVC, offers_probabilities
from widemargin.estimators.kernel.regressors import SVR
from widemargin.estimators.search.base import LINEAR_MACHINE, Search
from widemargin.estimators.search.cells import Trial, Validation
from widemargin.estimators.search.grid import Axis, Default, axis, axis_rule
from widemargin.kernels.kinds import kind_of
from widemargin.training.folds import calibration_of
from widemargin.training.search import held_out_sigmoids
from widemargin.training.tasks import Targets

#: As powers of 2.
_BOUNDS_OF_C = -10, 20


@with_shared_parts
@with_parameters
class SVCCV(Classifier, Search):
    """An `SVC` that chooses its own C and gamma by cross-validation.

    Parameters
    ----------
    Cs : int or list of float, optional
        The values of C, or how many to take from 2⁻³ to 2⁹. If it is left out, the search finds
        its own, within 2⁻¹⁰ and 2²⁰.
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
        "kernel": rules.Rule(
            Search._rules["kernel"].wanted,
            (Search._rules["kernel"] | rules.one_of(LINEAR_MACHINE)).accepts,
        ),
        "class_weight": rules.CLASS_WEIGHT,
        "probability": rules.BOOLEAN,
        "random_state": rules.RANDOM_STATE,
    }

    def _axes(self, targets: Targets, start: tuple[int, ...]) -> dict[str, Axis]:
        if self._is_linear and self.probability:
            raise ValueError("LinearSVC has no probabilities. Use kernel='linear'.")
        return {"C": axis(self.Cs, 1.0, (2**-3, 2**9), start, _BOUNDS_OF_C)}

    def _refit(
        self, machine: Any, features: Any, X: Any, validation: Validation, trials: list[Trial]
    ) -> Any:
        y, weights, grouping, targets = validation.examples
        if not self.probability:
            return machine.fit(features, y, weights)
        parts = [(validation.folds[t.fold].test, t.pair_values) for t in trials]
        sigmoids = None
        if complete := [part for part in parts if part[1] is not None]:
            rows, values = map(np.concatenate, zip(*complete, strict=True))
            counts = calibration_of(X, targets, 0, kind_of(machine.kernel)).counts
            sigmoids = held_out_sigmoids(values, targets.y[rows], counts[rows])
        if sigmoids is None:  # The refit makes inner folds of its own.
            return machine._fit(features, y, weights, grouping=grouping)
        machine.set_params(probability=False).fit(features, y, weights)
        machine._model = replace(machine._model, sigmoids=sigmoids)
        machine._warn_of_flat_probabilities()
        return machine.set_params(probability=True)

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
    Cs : int or list of float, optional
        The values of C, or how many to take from 2⁻³ to 2⁷ standard deviations of y. If it is
        left out, the search finds its own, within 2⁻¹⁰ and 2²⁰ of those.
    epsilons : int or list of float, optional
        The values of epsilon, or how many to take from 0.03 to 0.3 standard deviations of y. If it
        is left out, the search finds its own, within 2⁻¹⁰ and 1 of those.
    quantile : float, default=0.5
        As in `SVR`. For another quantile, the default score is that of its own loss,
        `d2_pinball_score`, and `epsilons=[0]` keeps a tube from shifting it.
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

    Cs: Any = Default(6)
    epsilons: Any = Default(3)
    quantile: float = 0.5

    _searched = SVR
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **Search._rules,
        "epsilons": axis_rule(rules.NON_NEGATIVE),
        "quantile": SVR._rules["quantile"],
    }

    def _scoring(self) -> Any:
        if self.scoring is None and self.quantile != 0.5:
            return make_scorer(d2_pinball_score, alpha=self.quantile)
        return self.scoring

    def _axes(self, targets: Targets, start: tuple[int, ...]) -> dict[str, Axis]:
        y, weights = targets.y, targets.weights
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        unit = math.sqrt(variance) or 1.0  # C and epsilon are both in the units of y.
        return {
            "C": axis(self.Cs, unit, (2**-3, 2**7), start, _BOUNDS_OF_C),
            "epsilon": axis(self.epsilons, unit, (0.03, 0.3), (-2,), (-10, 0)),
        }
