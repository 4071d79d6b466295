"""`save` and `load`."""

import inspect
import warnings
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

import widemargin
from widemargin.estimators.base import STATE_VERSION, Estimator
from widemargin.estimators.table_model import TableModel
from widemargin.estimators.wrappers import unwrap
from widemargin.exchange.integrity import check_estimator, check_scaler
from widemargin.exchange.preprocessing import SCALERS, refusal
from widemargin.exchange.scikit_learn.internals import output_container
from widemargin.formats.files import FilePath
from widemargin.formats.model_file import damaged, is_storable, read_model_file, write_model_file

_CLASSES = "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR", "SVCCV", "SVRCV"
_SCALERS = {scaler.__name__: scaler for scaler in SCALERS}


class _NewerError(Exception):
    """The file is sound, but holds what only a later widemargin knows."""


def save(model: Any, path: FilePath) -> None:
    """Write a fitted model to a file that holds no code, and loads to the very same model.

    The file appears whole or not at all. A name that ends in .gz, .bz2 or .xz compresses it.
    A parameter that is an arbitrary object, such as a `RandomState` or a `cv` splitter, is not
    needed to predict: it is stored as its default, with a warning. Of a search such as
    `GridSearchCV`, only `best_estimator_` is stored. A callable kernel is refused, and so is a step
    other than `StandardScaler`, `MinMaxScaler`, `MaxAbsScaler`, `RobustScaler` or `Normalizer`.

    Parameters
    ----------
    model : a fitted estimator or `TableModel`, a `Pipeline` of scalers that ends in one, or a
        fitted search over any of these
    path : str or path

    Examples
    --------
    >>> import tempfile, widemargin
    >>> model = widemargin.SVC().fit([[0], [1]], ["low", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     widemargin.save(model, f"{folder}/model.wm")
    ...     widemargin.load(f"{folder}/model.wm").predict([[0.9]]).tolist()
    ['high']
    """
    model, table = _refitted(model), None
    if isinstance(model, TableModel):
        check_is_fitted(model)
        table = model.__getstate__()
        model = table.pop("estimator")
    dropped: list[str] = []
    content = {"estimator": _model_to_plain(model, dropped), "table": table}
    for message in dropped:
        warnings.warn(message, stacklevel=2)
    write_model_file(path, content)


def load(path: FilePath) -> Any:
    """Read a model that `save`, `widemargin train` or `widemargin tune` wrote. No code is run.

    A model from the command line is a `TableModel`, which predicts from a data frame by column
    name. A file that is damaged, too large or from a newer widemargin raises `ValueError`.
    """
    content = read_model_file(path)
    try:
        estimator = _model_from_plain(content["estimator"])
        if content["table"] is None:
            return estimator
        _check_version(content["table"])
        model = TableModel.__new__(TableModel)
        # Only a pickle may set arbitrary attributes.
        model.__setstate__({**content["table"], "estimator": estimator, "pickled": {}})
        if model.encoder_.n_features != unwrap(estimator).estimator.n_features_in_:
            raise ValueError("its scaling does not fit its estimator")
        return model
    except _NewerError as error:
        raise ValueError(f"{path} needs a newer widemargin: it holds {error}.") from None
    except KeyError as error:
        raise damaged(path, f"it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise damaged(path, error) from error


def _refitted(model: Any) -> Any:
    """Return the best estimator of another library's search, and any other model as it is."""
    if isinstance(model, Estimator) or not hasattr(model, "best_estimator_"):
        return model
    return _refitted(model.best_estimator_)


def _model_to_plain(model: Any, dropped: list[str]) -> dict[str, Any]:
    """Return the stored form, and add a message to `dropped` for each parameter that it lacks."""
    model = _refitted(model)
    if type(model) is not Pipeline:
        return _estimator_to_plain(model, dropped)
    *steps, (name, last) = model.steps
    stored = [*_steps_to_plain(steps), (name, _model_to_plain(last, dropped))]
    return {"class": "Pipeline", "steps": stored}


def _model_from_plain(plain: dict[str, Any]) -> Any:
    if plain["class"] != "Pipeline":
        return _estimator_from_plain(plain)
    *steps, (name, last) = plain["steps"]
    model = _model_from_plain(last)
    width = unwrap(model).estimator.n_features_in_
    return Pipeline([*_steps_from_plain(steps, width), (name, model)])


def _steps_to_plain(steps: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    return [(name, _step_to_plain(step)) for name, step in steps]


def _step_to_plain(step: Any) -> Any:
    kind = type(step)
    if step in (None, "passthrough"):
        return step
    if kind is Pipeline:
        return {"class": "Pipeline", "steps": _steps_to_plain(step.steps)}
    if kind not in SCALERS:
        raise refusal(step, "A model file")
    check_is_fitted(step)
    # Defaults are left out, so that an older scikit-learn that lacks a parameter can load the rest.
    defaults = kind().get_params()
    parameters = {n: v for n, v in step.get_params().items() if repr(v) != repr(defaults[n])}
    return {
        "class": kind.__name__,
        "parameters": parameters,
        "attributes": {name: getattr(step, name) for name in _fitted_names(kind, vars(step))},
        "output": output_container(step),
    }


def _steps_from_plain(steps: list[tuple[str, Any]], width: int) -> list[tuple[str, Any]]:
    return [(name, _step_from_plain(step, width)) for name, step in steps]


def _step_from_plain(plain: Any, width: int) -> Any:
    if plain in (None, "passthrough"):
        return plain
    if plain["class"] == "Pipeline":
        return Pipeline(_steps_from_plain(plain["steps"], width))
    if plain["class"] not in _SCALERS:
        raise _NewerError(f"the step {plain['class']!r}")
    kind, attributes = _SCALERS[plain["class"]], plain["attributes"]
    scaler = kind(**plain["parameters"]).set_output(transform=plain["output"])
    vars(scaler).update({name: attributes[name] for name in _fitted_names(kind, attributes)})
    check_scaler(scaler, width)
    return scaler


def _fitted_names(kind: Any, attributes: dict[str, Any]) -> list[str]:
    optional = [name for name in ("n_features_in_", "feature_names_in_") if name in attributes]
    return [*SCALERS[kind], *optional]


def _estimator_to_plain(estimator: Any, dropped: list[str]) -> dict[str, Any]:
    name = type(estimator).__name__
    if name not in _CLASSES or type(estimator) is not getattr(widemargin, name):
        raise refusal(estimator, "A model file")
    check_is_fitted(estimator)
    if callable(getattr(estimator, "kernel", None)):
        raise ValueError(
            "A model with a callable kernel cannot be saved, because a model file holds no code. "
            "Use pickle, or fit with kernel='precomputed'."
        )
    state = estimator.__getstate__()
    attributes = state["attributes"]
    attributes.pop("_metadata_request", None)  # scikit-learn's record of `set_fit_request`.
    refitted = attributes.get("best_estimator_", {}).get("attributes", {})
    for parameter in inspect.signature(type(estimator)).parameters.values():
        if not is_storable(value := attributes.get(parameter.name)):
            for holder in attributes, refitted:
                if parameter.name in holder:
                    holder[parameter.name] = parameter.default
            dropped.append(
                f"{parameter.name} is a {type(value).__name__}, which a model file cannot hold. It "
                f"will load as {parameter.default!r}. Predictions are not affected."
            )
    return {"class": name, **state}


def _estimator_from_plain(plain: dict[str, Any]) -> Any:
    if plain["class"] not in _CLASSES:
        raise _NewerError(f"the estimator {plain['class']!r}")
    _check_version(plain)
    estimator: Estimator = getattr(widemargin, plain["class"])()
    estimator.__setstate__(plain)
    check_estimator(estimator)
    return estimator


def _check_version(state: dict[str, Any]) -> None:
    if state["version"] > STATE_VERSION:
        raise _NewerError(f"version {state['version']} of the stored form")
