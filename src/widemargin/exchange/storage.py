"""`save` and `load`."""

import inspect
import warnings
from typing import Any

from sklearn.base import clone
from sklearn.feature_selection import RFE
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import check_is_fitted

import widemargin
from widemargin.estimators.base import STATE_VERSION, Estimator
from widemargin.estimators.table_model import TableModel
from widemargin.estimators.wrappers import inner_model, unwrap
from widemargin.exchange.integrity import check_estimator
from widemargin.exchange.preprocessing import flattened, machine_of, refusal
from widemargin.exchange.scikit_learn import stored
from widemargin.formats.files import FilePath
from widemargin.formats.model_file import damaged, is_storable, read_model_file, write_model_file

_CLASSES = "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR", "SVCCV", "SVRCV"
_FILE = "A model file"


def save(model: Any, path: FilePath) -> None:
    """Write a fitted model to a file that holds no code, and loads to the very same model.

    The file appears whole or not at all. A name that ends in .gz, .bz2 or .xz compresses it.
    A parameter that is an arbitrary object, such as a `RandomState` or a `cv` splitter, is not
    needed to predict: it is stored as its default, with a warning. Of a search such as
    `GridSearchCV`, only `best_estimator_` is stored. What the file cannot hold is refused by name.

    Parameters
    ----------
    model : a fitted estimator or `TableModel`
        It may be in a `Pipeline` of scalers and feature selectors, a search, a threshold
        classifier, `CalibratedClassifierCV(ensemble=False)` or `TransformedTargetRegressor`.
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
    machine_of(model, _FILE)
    notes: list[str] = []
    plain = _to_plain(model, notes)
    for note in dict.fromkeys(notes):
        warnings.warn(note, stacklevel=2)
    write_model_file(path, plain if "table" in plain else {"estimator": plain, "table": None})


def load(path: FilePath) -> Any:
    """Read a model that `save`, `widemargin train` or `widemargin tune` wrote. No code is run.

    A model from the command line is a `TableModel`, which predicts from a data frame by column
    name. A file that is damaged, too large or from a newer widemargin raises `ValueError`.
    """
    content = read_model_file(path)
    try:
        model = _from_plain(content["estimator"] if content["table"] is None else content)
        _check_widths(model)
        return model
    except stored.NewerError as error:
        raise ValueError(f"{path} needs a newer widemargin: it holds {error}.") from None
    except KeyError as error:
        raise damaged(path, f"it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise damaged(path, error) from error


def _to_plain(model: Any, notes: list[str]) -> dict[str, Any]:
    """Return the stored form, and add a message to `notes` for each thing that it lacks."""
    kind, inner = type(model), inner_model(model)
    if kind in stored.WRAPPERS:
        return stored.wrapper_to_plain(model, notes) | {"estimator": _to_plain(inner, notes)}
    if kind is Pipeline:
        steps = [(name, stored.step_to_plain(step, notes)) for name, step in model.steps[:-1]]
        return {
            "class": "Pipeline",
            "steps": [*steps, (model.steps[-1][0], _to_plain(inner, notes))],
        }
    if isinstance(model, TableModel):
        table = model.__getstate__()
        return {"estimator": _to_plain(table.pop("estimator"), notes), "table": table}
    if isinstance(model, RFE):
        return _to_plain(make_pipeline(model, inner), notes)
    if hasattr(model, "best_estimator_") and not isinstance(model, Estimator):
        return _to_plain(inner, notes)
    return _estimator_to_plain(model, notes)


def _from_plain(plain: dict[str, Any]) -> Any:
    if "table" in plain:
        _check_version(plain["table"])
        model, estimator = TableModel.__new__(TableModel), _from_plain(plain["estimator"])
        # Only a pickle may set arbitrary attributes.
        model.__setstate__({**plain["table"], "estimator": estimator, "pickled": {}})
        return model
    if plain["class"] == "Pipeline":
        *steps, (name, last) = plain["steps"]
        steps = [(name, stored.step_from_plain(step)) for name, step in steps]
        return Pipeline([*steps, (name, _from_plain(last))])
    if "estimator" in plain:
        return stored.wrapper_from_plain(plain, _from_plain(plain["estimator"]))
    return _estimator_from_plain(plain)


def _check_widths(model: Any) -> None:
    """Check that each step gives as many features as the next one takes."""
    estimator, steps, _ = unwrap(model)
    width = estimator.n_features_in_
    for step in reversed(flattened(steps)):
        if not isinstance(step, TableModel):
            width = stored.input_width(step, width)
        elif step is not steps[0] or step.encoder_.n_features != width:
            raise ValueError("its scaling does not fit its estimator")


def _estimator_to_plain(estimator: Any, notes: list[str]) -> dict[str, Any]:
    name = type(estimator).__name__
    if name not in _CLASSES or type(estimator) is not getattr(widemargin, name):
        raise refusal(estimator, _FILE)
    check_is_fitted(estimator)
    if callable(getattr(unwrap(estimator).estimator, "kernel", None)):
        raise ValueError(
            "A model with a callable kernel cannot be saved, because a model file holds no code. "
            "Use pickle, or fit with kernel='precomputed'."
        )
    state = estimator.__getstate__()
    attributes = state["attributes"]
    attributes.pop("_metadata_request", None)  # scikit-learn's record of `set_fit_request`.
    attributes.pop("held_out_values_", None)  # They tell of rows that are no support vectors.
    if isinstance(best := attributes.get("best_estimator_", {}), Pipeline):
        attributes.update(best_estimator_=_to_plain(best, notes), transformer=None)
        best = {}
    for parameter in inspect.signature(type(estimator)).parameters.values():
        if not is_storable(value := attributes.get(parameter.name)):
            for holder in attributes, best.get("attributes", {}):
                if parameter.name in holder:
                    holder[parameter.name] = parameter.default
            notes.append(stored.note_of_default(parameter.name, value, parameter.default))
    return {"class": name, **state}


def _estimator_from_plain(plain: dict[str, Any]) -> Any:
    if plain["class"] not in _CLASSES:
        raise stored.NewerError(f"the estimator {plain['class']!r}")
    _check_version(plain)
    attributes = plain["attributes"]
    if "steps" in attributes.get("best_estimator_", ()):  # A search with a transformer.
        best = _from_plain(attributes["best_estimator_"])
        attributes.update(best_estimator_=best, transformer=clone(best[0]))
    estimator: Estimator = getattr(widemargin, plain["class"])()
    estimator.__setstate__(plain)
    check_estimator(estimator)
    return estimator


def _check_version(state: dict[str, Any]) -> None:
    if state["version"] > STATE_VERSION:
        raise stored.NewerError(f"version {state['version']} of the stored form")
