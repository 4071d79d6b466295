"""The support vector machine inside a model, and what the wrappers around it do."""

import copy
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)
from sklearn.utils import get_tags

from widemargin.tables.targets import as_classes

THRESHOLD_CLASSIFIERS = FixedThresholdClassifier, TunedThresholdClassifierCV
_AFFINE_SCALERS = StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler


class Threshold(NamedTuple):
    """A row is of the class `classes_[positive]` if that class's score is at least `value`.

    The score is the class's probability, or the decision value with the sign that favours it.
    """

    positive: int
    value: float
    method: Literal["predict_proba", "decision_function"]


class Unwrapped(NamedTuple):
    #: What is left when no wrapper remains. It is not checked, so it may be anything.
    estimator: Any
    #: What rows pass through on their way to it, in order. Each has `transform`.
    steps: list[Any]
    #: The wrappers, outermost first.
    wrappers: list[Any]

    def transform(self, X: Any) -> Any:
        """A user's rows, as `estimator` receives them."""
        for step in self.steps:
            X = step.transform(X)
        return X

    def training_rows(self, X: Any) -> Any:
        """The training rows, as `estimator` was fitted on them."""
        for step in self.steps:
            parts = step.get_params().values() if hasattr(step, "get_params") else ()
            if any(isinstance(part, TargetEncoder) for part in (step, *parts)):
                raise TypeError(
                    "A TargetEncoder gives its training rows other values in `fit` than later, "
                    "so the rows that the machine saw cannot be made again. Keep the result of "
                    "`fit_transform`, fit the machine on that, and pass those two."
                )
        return self.transform(X)

    def targets(self, y: Any) -> Any:
        """A user's y, as `estimator` was fitted on it."""
        for wrapper in self.wrappers if y is not None else ():
            if isinstance(wrapper, TransformedTargetRegressor):
                column = np.asarray(y, np.float64).reshape(-1, 1)
                y = np.asarray(wrapper.transformer_.transform(column)).ravel()
            elif _is_table_model(wrapper) and hasattr(wrapper.estimator_, "classes_"):
                y = as_classes(y, wrapper.estimator_.classes_.tolist())  # 1.5 may be "1.5".
            elif isinstance(wrapper, CalibratedClassifierCV) and _numbers_its_labels(wrapper):
                y = np.searchsorted(wrapper.classes_, y)
        return y

    def value_scaling(self) -> tuple[float, float]:
        """The factor and the offset that turn the value f of `estimator` into the model's own."""
        far = 2.0**40  # A difference this large keeps its digits beside any offset.
        values = np.array([[0.0], [far]])
        for wrapper in reversed(self.wrappers):
            if _is_table_model(wrapper):  # An anomaly model's threshold is its new zero.
                values = values - wrapper._cut
            elif isinstance(wrapper, TransformedTargetRegressor):
                _check_affine(wrapper.transformer_)
                values = np.asarray(wrapper.transformer_.inverse_transform(values))
        return float(values[1, 0] - values[0, 0]) / far, float(values[0, 0])

    @property
    def calibration(self) -> Any:
        """The `CalibratedClassifierCV` that gives the model's probabilities, or None."""
        return next((w for w in self.wrappers if isinstance(w, CalibratedClassifierCV)), None)

    @property
    def threshold(self) -> Threshold | None:
        """The threshold that decides the model's labels, or None."""
        for wrapper in self.wrappers:
            if isinstance(wrapper, CalibratedClassifierCV):  # It predicts the likeliest class.
                break
            if isinstance(wrapper, THRESHOLD_CLASSIFIERS):
                return threshold_of(wrapper)
        return None

    def without_steps(self) -> Any:
        """A model that takes what `transform` returns, and decides as the whole model does."""
        if any(_is_table_model(wrapper) and wrapper._cut for wrapper in self.wrappers):
            return self.rescaled()
        return self._replace(wrappers=self._deciding()).around(self.estimator)

    def without_table(self) -> Any:
        """Of a table model: a model that takes its features, and decides as it does."""
        return self.rescaled() if self.wrappers[0]._cut else self.wrappers[0].estimator_

    def _deciding(self) -> list[Any]:
        kinds = (*THRESHOLD_CLASSIFIERS, CalibratedClassifierCV, TransformedTargetRegressor)
        return [wrapper for wrapper in self.wrappers if isinstance(wrapper, kinds)]

    def unfitted_around(self, estimator: Any) -> Any:
        """A model that `fit` makes into the like of `without_steps`, with this estimator."""
        for wrapper in reversed(self._deciding()):
            name = "regressor" if isinstance(wrapper, TransformedTargetRegressor) else "estimator"
            estimator = clone(wrapper).set_params(**{name: estimator})
        return estimator

    def rescaled(self) -> Any:
        """The estimator or, under a `value_scaling`, a copy that gives the model's values."""
        factor, offset = self.value_scaling()
        if (factor, offset) == (1, 0):
            return self.estimator
        result = copy.copy(self.estimator)
        result.certificate_ = None
        if model := getattr(result, "_model", None):
            intercepts = factor * model.intercepts + offset
            result._model = replace(
                model, coefficients=factor * model.coefficients, intercepts=intercepts
            )
            result._prepared = []
        else:
            result.coef_, result.intercept_ = (
                factor * result.coef_,
                factor * result.intercept_ + offset,
            )
        return result

    def around(self, estimator: Any) -> Any:
        """A copy of the model with another fitted estimator inside. The steps are shared."""
        for wrapper in reversed(self.wrappers):
            estimator = _with_inner(wrapper, estimator)
        return estimator


def unwrap(model: Any) -> Unwrapped:
    steps: list[Any] = []
    wrappers: list[Any] = []
    while True:
        own_steps, inner = _inside(model)
        if inner is None:
            return Unwrapped(model, steps, wrappers)
        steps += own_steps
        wrappers.append(model)
        model = inner


def inner_model(wrapper: Any) -> Any:
    """Return the fitted model directly inside a wrapper, or None for anything else."""
    return _inside(wrapper)[1]


def _inside(model: Any) -> tuple[list[Any], Any]:
    """Return a wrapper's steps and the model that they lead to, which is None for anything else."""
    if isinstance(model, FrozenEstimator):  # First, as it has every attribute of its estimator.
        return [], model.estimator
    if isinstance(model, Pipeline):
        return [s for _, s in model.steps[:-1] if s not in (None, "passthrough")], model[-1]
    if _is_table_model(model) or isinstance(model, RFE):
        return [model], getattr(model, "estimator_", None)
    if isinstance(model, FixedThresholdClassifier):  # It works without a `fit` of its own.
        return [], getattr(model, "estimator_", model.estimator)
    if isinstance(model, TunedThresholdClassifierCV):
        return [], getattr(model, "estimator_", None)
    if isinstance(model, CalibratedClassifierCV):
        members = getattr(model, "calibrated_classifiers_", [])
        return [], members[0].estimator if len(members) == 1 else None
    if isinstance(model, TransformedTargetRegressor):
        return [], getattr(model, "regressor_", None)
    return [], getattr(model, "best_estimator_", None)


def _is_table_model(model: Any) -> bool:
    """A table model unwraps its own estimator, so this module cannot import its class."""
    return "encoder_" in getattr(model, "__dict__", ())


def _numbers_its_labels(calibrated: Any) -> bool:
    """With method="temperature", its estimator knows text labels by their positions."""
    return not np.array_equal(calibrated.classes_, inner_model(calibrated).classes_)


def _check_affine(transformer: Any) -> None:
    is_identity = vars(transformer).get("inverse_func", ...) is None
    if not (is_identity or type(transformer) in _AFFINE_SCALERS):
        raise TypeError(
            f"The target passes through a {type(transformer).__name__}, but only a scaler such as "
            "StandardScaler can be seen through. Use the model's `regressor_`, and transform its "
            "values back yourself."
        )


def described(model: Any) -> str:
    """Name, for an error, what `unwrap` found in place of a machine."""
    if count := len(getattr(model, "calibrated_classifiers_", ())):
        return f"a CalibratedClassifierCV of {count} models (with ensemble=False it has one)"
    return f"a {type(model).__name__}"


def is_compressed(estimator: Any) -> bool:
    """Whether `compress` made the estimator, so that its vectors are no training rows."""
    return getattr(estimator, "_compressed", False) and estimator.certificate_ is None


def _with_inner(wrapper: Any, inner: Any) -> Any:
    if isinstance(wrapper, Pipeline):
        steps = [*wrapper.steps[:-1], (wrapper.steps[-1][0], inner)]
        return _replacing(wrapper, wrapper.steps, steps)
    old = inner_model(wrapper)
    result = _replacing(wrapper, old, inner)
    if isinstance(wrapper, CalibratedClassifierCV):
        members = wrapper.calibrated_classifiers_
        result.calibrated_classifiers_ = [_replacing(members[0], old, inner)]
    return result


def _replacing(holder: Any, old: Any, new: Any) -> Any:
    """Return a shallow copy in which each attribute that was `old` is `new`."""
    result = object.__new__(type(holder))
    vars(result).update({name: new if v is old else v for name, v in vars(holder).items()})
    return result


def threshold_of(classifier: Any) -> Threshold:
    """Return the rule of a fitted `FixedThresholdClassifier` or `TunedThresholdClassifierCV`."""
    classes, method = classifier.classes_.tolist(), classifier.response_method
    if len(classes) != 2:
        raise ValueError(f"A threshold needs two classes, but the model has {len(classes)}.")
    if method == "auto":
        method = "predict_proba" if hasattr(classifier, "predict_proba") else "decision_function"
    if isinstance(classifier, TunedThresholdClassifierCV):
        label, value = classifier._curve_scorer._get_pos_label(), classifier.best_threshold_
    else:
        label, value = classifier.pos_label, classifier.threshold
    if value == "auto":
        value = 0.5 if method == "predict_proba" else 0.0
    if label is not None and label not in classes:
        raise ValueError(f"pos_label={label!r} is not one of the model's classes, {classes}.")
    return Threshold(1 if label is None else classes.index(label), float(value), method)


def with_threshold(classifier: Any, threshold: Threshold) -> Any:
    """Return a fitted classifier of two classes inside a fitted `FixedThresholdClassifier`."""
    wrapper = FixedThresholdClassifier(
        classifier,
        threshold=float(threshold.value),
        pos_label=classifier.classes_.tolist()[threshold.positive],
        response_method=threshold.method,
    )
    wrapper.estimator_ = classifier
    return with_input_attributes(wrapper, classifier)


def with_input_attributes(wrapper: Any, inner: Any) -> Any:
    """Give a wrapper what its `fit` would take over from the model inside it."""
    for name in "n_features_in_", "feature_names_in_":
        if hasattr(inner, name) and not hasattr(type(wrapper), name):
            setattr(wrapper, name, getattr(inner, name))
    return wrapper


def as_table_model(model: Any) -> Any:
    """Return a fitted model as a table model. One that was not gets columns of unscaled numbers."""
    from widemargin.estimators.table_model import assemble
    from widemargin.tables.encoder import Encoder
    from widemargin.tables.features import Column

    unwrapped = unwrap(model)
    if unwrapped.steps and _is_table_model(table := unwrapped.steps[0]):
        # Any wrappers around the table model go inside it, so that they still decide.
        outside = unwrapped._replace(wrappers=unwrapped.wrappers[: unwrapped.wrappers.index(table)])
        return _with_inner(table, outside.around(table.estimator_))
    columns = tuple(Column(str(name)) for name in getattr(model, "feature_names_in_", ()))
    is_sparse = not columns and get_tags(model).input_tags.sparse
    return assemble(model, Encoder(columns, model.n_features_in_, is_sparse=is_sparse))
