"""What every estimator shares: checked parameters, all-or-nothing fits and a stored form."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, SupportsIndex, TypeVar, dataclass_transform

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from widemargin import _blank
from widemargin.cluster.collections import computed, together
from widemargin.estimators.parameters import Rule, check_parameters
from widemargin.solvers.certificate import Certificate, certificate_from_plain, certificate_to_plain

#: The version of the stored form, in pickles and in model files.
STATE_VERSION = 3


Class = TypeVar("Class", bound=type)


@dataclass_transform(kw_only_default=True, eq_default=False)
def with_parameters(estimator: Class) -> Class:
    """Make the annotated attributes, with those inherited, the constructor's keyword parameters."""
    dataclass(estimator, kw_only=True, eq=False, repr=False)
    return estimator


class Estimator(BaseEstimator):
    """An estimator whose stored form is plain, versioned data.

    The state is `{"version": ..., "attributes": ...}`. Attributes are the parameters and the fitted
    values, as numbers, text, lists, dictionaries, arrays and sparse matrices. A subclass that keeps
    an object of this package converts it in `_to_plain` and `_from_plain`.
    """

    _rules: ClassVar[dict[str, Rule]]

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Check the parameters; if the fit fails or is interrupted, leave everything as it was."""
        check_parameters(type(self).__name__, vars(self), self._rules)
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _to_plain(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if isinstance(attributes.get("certificate_"), Certificate):
            attributes["certificate_"] = certificate_to_plain(attributes["certificate_"])
        return attributes

    def _from_plain(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if attributes.get("certificate_") is not None:
            attributes["certificate_"] = certificate_from_plain(attributes["certificate_"])
        return attributes

    def _migrated(self, attributes: dict[str, Any], version: int) -> dict[str, Any]:
        """Return the plain attributes of an earlier version as today's version would store them."""
        parameters = inspect.signature(type(self)).parameters.values()
        return {p.name: p.default for p in parameters if p.default is not p.empty} | attributes

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """Pickle a public class by its public name, so that its module is free to move."""
        kind = type(self)
        if not kind.__module__.startswith("widemargin."):  # A user's subclass.
            return super().__reduce_ex__(protocol)
        return _blank, (kind.__name__,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return {"version": STATE_VERSION, "attributes": self._to_plain(dict(vars(self)))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > STATE_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was stored by a newer widemargin (format "
                f"{state['version']}; this one reads up to {STATE_VERSION}). Upgrade widemargin."
            )
        attributes = dict(state["attributes"])
        try:
            if state["version"] < STATE_VERSION:
                attributes = self._migrated(attributes, state["version"])
            self.__dict__.update(self._from_plain(attributes))
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise ValueError(f"This {type(self).__name__} is not sound: {cause}.") from error


class Classifier(ClassifierMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy: the share of the rows' weight that is predicted right."""
        return _score(self, accuracy_score, X, y, sample_weight)


class Regressor(RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², which is 1 for perfect predictions and 0 for always predicting the mean."""
        return _score(self, r2_score, X, y, sample_weight)


def _score(model: Any, metric: Any, X: Any, y: Any, weights: Any) -> float:
    with together(X, y, weights) as (X, y, weights):
        predicted, y, weights = computed(model.predict(X), y, weights)
    return float(metric(y, predicted, sample_weight=weights))
