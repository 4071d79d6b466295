"""SVR and NuSVR."""

from typing import Any, ClassVar

import numpy as np

from widemargin.estimators import parameters as rules
from widemargin.estimators.base import Regressor, with_parameters
from widemargin.estimators.docstrings import with_shared_parts
from widemargin.estimators.inputs import checked_targets
from widemargin.estimators.kernel.base import C_RULE, NU_RULE, KernelEstimator, only_column
from widemargin.runtime.arrays import Floats
from widemargin.training.tasks import Targets


class KernelRegressor(Regressor, KernelEstimator):
    def _targets(self, y: Any, weights: Floats) -> Targets:
        return Targets(checked_targets(self, y, len(weights)), weights, np.empty(0))

    def predict(self, X: Any) -> Any:
        """f(x) for each row."""
        return self._decide(X, only_column)


@with_shared_parts
@with_parameters
class SVR(KernelRegressor):
    """Support vector regression: errors within `epsilon` are free.

    Parameters
    ----------
    C : float, default=1.0
        The price of each unit of error beyond `epsilon`.
    epsilon : float, default=0.1
        Half the width of the tube, in the units of y.
    quantile : float, default=0.5
        The share of targets to lie below f, exactly so where `epsilon` is 0. An error above f
        costs 2·C·quantile, and one below it 2·C·(1 − quantile).
    {kernel parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from widemargin import SVR
    >>> SVR(kernel="linear", C=10, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4]).coef_
    array([[1.5]])
    """

    C: float = 1.0
    epsilon: float = 0.1
    quantile: float = 0.5

    _formulation = "epsilon_svr"
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **KernelEstimator._rules,
        "C": C_RULE,
        "epsilon": rules.NON_NEGATIVE,
        "quantile": rules.number("a number between 0 and 1", lambda value: 0 < value < 1),
    }


@with_shared_parts
@with_parameters
class NuSVR(KernelRegressor):
    """Support vector regression that finds the width of its tube.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of rows lie outside the tube, and at least as many are support vectors.
    C : float, default=1.0
        The price of each unit of error beyond the tube. It must be finite.
    {kernel parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from widemargin import NuSVR
    >>> NuSVR(kernel="linear", C=10).fit([[0], [1], [2]], [0, 2, 4]).predict([[3]]).round(6)
    array([6.])
    """

    nu: float = 0.5
    C: float = 1.0

    _formulation = "nu_svr"
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **KernelEstimator._rules,
        "C": rules.POSITIVE,
        "nu": NU_RULE,
    }
