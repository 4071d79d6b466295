"""scikit-learn's scalers, selectors and wrappers as plain data, for the model file.

Every name of a class, a parameter or an attribute here is part of that file's format.
"""

import inspect
from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn import feature_selection
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.wrappers import (
    THRESHOLD_CLASSIFIERS,
    threshold_of,
    unwrap,
    with_input_attributes,
)
from widemargin.exchange.preprocessing import (
    SCALERS,
    Affine,
    Select,
    is_selector,
    operations_of,
    refusal,
)
from widemargin.exchange.scikit_learn import internals
from widemargin.formats.model_file import is_storable

#: The classes of steps, each with its own fitted attributes.
_STEPS: dict[Any, tuple[str, ...]] = {
    **SCALERS,
    feature_selection.VarianceThreshold: ("variances_",),
    **{
        getattr(feature_selection, f"Select{rule}"): ("scores_", "pvalues_")
        for rule in ("KBest", "Percentile", "Fpr", "Fdr", "Fwe")
    },
}
#: A selector's `score_func` is stored by its name if it is one of these.
_SCORE_FUNCTIONS = {
    name: getattr(feature_selection, name)
    for name in (
        "chi2", "f_classif", "f_regression", "r_regression", "mutual_info_classif",
        "mutual_info_regression",
    )
}  # fmt: skip
#: The classes of wrappers, each with the parameter that holds its model.
WRAPPERS: dict[Any, str] = {
    FrozenEstimator: "estimator",
    FixedThresholdClassifier: "estimator",
    TunedThresholdClassifierCV: "estimator",
    CalibratedClassifierCV: "estimator",
    TransformedTargetRegressor: "regressor",
}
_CONTAINERS = None, "default", "pandas", "polars"
_FILE = "A model file"


class NewerError(Exception):
    """The file is sound, but holds what only a later widemargin knows."""


def note_of_default(name: str, value: Any, default: Any) -> str:
    shown = getattr(default, "__name__", None) or repr(default)
    return (
        f"{name} is a {type(value).__name__}, which a model file cannot hold. It will load as "
        f"{shown}. Predictions are not affected."
    )


def _parameters(model: Any, notes: list[str], skipped: Collection[str] = ()) -> dict[str, Any]:
    """Defaults are left out, so that an older scikit-learn that lacks one can load the rest."""
    stored = {}
    for name, parameter in inspect.signature(type(model)).parameters.items():
        value = getattr(model, name)
        if name in skipped or repr(value) == repr(parameter.default):
            continue
        if name == "score_func" and value in _SCORE_FUNCTIONS.values():
            stored[name] = value.__name__
        elif is_storable(value):
            stored[name] = value
        else:
            notes.append(note_of_default(name, value, parameter.default))
    return stored


def _class_named(name: str, kinds: Collection[Any], role: str) -> Any:
    for kind in kinds:
        if kind.__name__ == name:
            return kind
    raise NewerError(f"the {role} {name!r}")


def step_to_plain(step: Any, notes: list[str]) -> Any:
    """Return the stored form, and add a message to `notes` for each thing that it lacks."""
    if step in (None, "passthrough"):
        return step
    if type(step) is Pipeline:
        steps = [(name, step_to_plain(inner, notes)) for name, inner in step.steps]
        return {"class": "Pipeline", "steps": steps}
    output = internals.output_container(step)
    if is_selector(step) and type(step) not in _STEPS:
        notes.append(
            f"Of a {type(step).__name__}, a model file holds only its choice of features. It will "
            "load as a SelectKBest that keeps the same ones. Predictions are not affected."
        )
        step = _selector_like(step)
    if type(step) not in _STEPS:
        raise refusal(step, _FILE)
    check_is_fitted(step)
    return {
        "class": type(step).__name__,
        "parameters": _parameters(step, notes),
        "attributes": {name: getattr(step, name) for name in _fitted_names(type(step), vars(step))},
        "output": output,
    }


def _selector_like(selector: Any) -> Any:
    is_kept = selector.get_support()
    result = feature_selection.SelectKBest(k=int(is_kept.sum()))
    result.scores_, result.pvalues_ = is_kept.astype(np.float64), None
    return with_input_attributes(result, selector)


def step_from_plain(plain: Any) -> Any:
    if plain in (None, "passthrough"):
        return plain
    if plain["class"] == "Pipeline":
        return Pipeline([(name, step_from_plain(inner)) for name, inner in plain["steps"]])
    kind, attributes = _class_named(plain["class"], _STEPS, "step"), plain["attributes"]
    if plain["output"] not in _CONTAINERS:
        raise _invalid("step's output")
    step = kind(**plain["parameters"]).set_output(transform=plain["output"])
    if "score_func" in plain["parameters"]:
        step.score_func = _SCORE_FUNCTIONS[step.score_func]
    internals.check_parameters(step)
    for name in _fitted_names(kind, attributes):
        value = attributes[name]
        is_numeric = value is None or np.asarray(value).dtype.kind in "iuf"
        if name in _STEPS[kind] and (not is_numeric or isinstance(value, list | tuple)):
            raise _invalid("scaling")
        setattr(step, name, value)
    return step


def _fitted_names(kind: Any, attributes: dict[str, Any]) -> list[str]:
    optional = [name for name in ("n_features_in_", "feature_names_in_") if name in attributes]
    return [*_STEPS[kind], *optional]


def input_width(step: Any, width: int) -> int:
    """Check a loaded step that must give `width` features, and return how many it takes."""
    with np.errstate(all="ignore"):
        first = operations_of(step, _FILE)[0]
    if isinstance(first, Select):
        if len(first.kept) != width:
            raise _invalid("choice of features")
        width = len(step.get_support())
    elif isinstance(first, Affine) and not all(_fits(part, (width,)) for part in first):
        raise _invalid("scaling")
    if getattr(step, "n_features_in_", width) != width:
        raise _invalid("step's number of features")
    if hasattr(step, "feature_names_in_") and step.feature_names_in_.shape != (width,):
        raise _invalid("list of feature names")
    return width


def _fits(numbers: Any, shape: tuple[int, ...]) -> bool:
    return np.shape(numbers) in ((), shape) and bool(np.isfinite(numbers).all())


def wrapper_to_plain(wrapper: Any, notes: list[str]) -> dict[str, Any]:
    """Return the stored form of one of `WRAPPERS`, without the model inside it."""
    kind = type(wrapper)
    plain = {"class": kind.__name__}
    if kind is TransformedTargetRegressor:
        unwrap(wrapper).value_scaling()  # It refuses all but a scaler, or no change.
        is_plain = type(wrapper.transformer_) is FunctionTransformer
        scaler = None if is_plain else step_to_plain(wrapper.transformer_, notes)
        dimensions = internals.target_dimensions(wrapper)
        return plain | {"parameters": {}, "scaler": scaler, "dimensions": dimensions}
    fitted: dict[str, Any] = {"parameters": _parameters(wrapper, notes, [WRAPPERS[kind]])}
    if kind is TunedThresholdClassifierCV:
        positive, value, _ = threshold_of(wrapper)
        fitted |= {"positive": positive, "threshold": value, "score": wrapper.best_score_}
        fitted["results"] = getattr(wrapper, "cv_results_", None)
    elif kind is CalibratedClassifierCV:
        fitted |= {"classes": wrapper.classes_, "curves": internals.read_calibration(wrapper)}
    return plain | fitted


def wrapper_from_plain(plain: dict[str, Any], inner: Any) -> Any:
    """Return the wrapper around its fitted model, which is also its parameter."""
    kind = _class_named(plain["class"], WRAPPERS, "estimator")
    wrapper = kind(**{**plain["parameters"], WRAPPERS[kind]: inner})
    if kind is FrozenEstimator:
        return wrapper
    internals.check_parameters(wrapper)
    if not (is_regressor if kind is TransformedTargetRegressor else is_classifier)(inner):
        raise _invalid(kind.__name__)
    if kind is TransformedTargetRegressor:
        _restore_scaled_target(wrapper, plain)
    elif kind is CalibratedClassifierCV:
        wrapper.classes_ = plain["classes"]
        if wrapper.classes_.shape != inner.classes_.shape:
            raise _invalid("list of classes")
        internals.write_calibration(wrapper, _checked_curves(wrapper, plain["curves"]))
    else:
        wrapper.estimator_ = inner
    if kind is TunedThresholdClassifierCV:
        wrapper.best_threshold_, wrapper.best_score_ = plain["threshold"], plain["score"]
        internals.set_positive_label(wrapper, inner.classes_.tolist()[plain["positive"]])
        if plain["results"] is not None:
            wrapper.cv_results_ = plain["results"]
    if kind in THRESHOLD_CLASSIFIERS:
        _, value, method = threshold_of(wrapper)
        if np.isnan(value) or not hasattr(inner, method):
            raise _invalid("threshold")
    return with_input_attributes(wrapper, inner)


def _restore_scaled_target(wrapper: Any, plain: dict[str, Any]) -> None:
    wrapper.regressor_, wrapper.transformer_ = wrapper.regressor, FunctionTransformer()
    if plain["scaler"] is not None:
        wrapper.transformer_ = step_from_plain(plain["scaler"])
        wrapper.transformer = clone(wrapper.transformer_)
        input_width(wrapper.transformer_, 1)
    unwrap(wrapper).value_scaling()
    internals.set_target_dimensions(wrapper, int(plain["dimensions"]))


def _checked_curves(calibrated: Any, curves: list[Any]) -> list[Any]:
    n_classes, method = len(calibrated.classes_), calibrated.method
    if len(curves) != (1 if n_classes == 2 or method == "temperature" else n_classes):
        raise _invalid("calibration")
    for curve in curves:
        shape = {"sigmoid": (2,), "temperature": (1,), "isotonic": (2, curve.shape[-1])}[method]
        is_valid = curve.shape == shape and curve.size and np.isfinite(curve).all()
        if not is_valid or (method == "isotonic" and (np.diff(curve[0]) <= 0).any()):
            raise _invalid("calibration")
    return curves


def _invalid(part: str) -> ValueError:
    return ValueError(f"its {part} is not valid, or does not fit the rest")
