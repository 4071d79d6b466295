"""OneClassSVM."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import OutlierMixin

from widemargin.estimators import parameters as rules
from widemargin.estimators.base import with_parameters
from widemargin.estimators.docstrings import with_shared_parts
from widemargin.estimators.kernel.base import NU_RULE, KernelEstimator, only_column
from widemargin.runtime.arrays import Floats
from widemargin.training.tasks import Targets


@with_shared_parts
@with_parameters
class OneClassSVM(OutlierMixin, KernelEstimator):
    """Finds a region that holds most of the data, and flags rows outside it.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training rows are flagged.
    {kernel parameters}

    Attributes
    ----------
    {attributes}
    offset_ : array of shape (1,)
        `decision_function` is `score_samples` minus this.

    Examples
    --------
    >>> from widemargin import OneClassSVM
    >>> OneClassSVM(nu=0.1).fit([[0], [1], [2], [3]]).predict([[1], [9]])
    array([ 1, -1])
    """

    nu: float = 0.5

    _formulation = "one_class"
    _rules: ClassVar[dict[str, rules.Rule]] = {**KernelEstimator._rules, "nu": NU_RULE}

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """As `SVC.fit`, but y is ignored."""
        return self._fit(X, None, sample_weight)

    def _targets(self, y: Any, weights: Floats) -> Targets:
        return Targets(np.zeros(len(weights)), weights, np.empty(0))

    @property
    def offset_(self) -> Floats:
        return -self.intercept_

    def decision_function(self, X: Any) -> Any:
        """Positive inside the region, and negative outside."""
        return self._decide(X, only_column)

    def score_samples(self, X: Any) -> Any:
        """The decision values without their intercept."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Any:
        """+1 inside the region, and −1 outside."""
        return self._decide(X, lambda values: np.where(values[:, 0] >= 0, 1, -1))
