"""`save` and `load`."""

import inspect
import warnings
from typing import Any

from sklearn.utils.validation import check_is_fitted

import widemargin
from widemargin.estimators.base import STATE_VERSION, Estimator
from widemargin.estimators.table_model import TableModel
from widemargin.exchange.integrity import check_encoder, check_estimator
from widemargin.formats.files import FilePath
from widemargin.formats.model_file import damaged, is_storable, read_model_file, write_model_file

_CLASSES = "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR", "SVCCV", "SVRCV"


class _NewerError(Exception):
    """The file is sound, but holds what only a later widemargin knows."""


def save(model: Any, path: FilePath) -> None:
    """Write a fitted model to a file that holds no code, and loads to the very same model.

    The file appears whole or not at all. A name that ends in .gz, .bz2 or .xz compresses it.
    A parameter that is an arbitrary object, such as a `RandomState` or a `cv` splitter, is not
    needed to predict: it is stored as its default, with a warning. A callable kernel is refused.

    Parameters
    ----------
    model : a fitted estimator of widemargin, or a model that `load` returned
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
    table = model.__getstate__() if isinstance(model, TableModel) else None
    estimator = model if table is None else table.pop("estimator")
    write_model_file(path, {"estimator": _to_plain(estimator), "table": table})


def load(path: FilePath) -> Any:
    """Read a model that `save`, `widemargin train` or `widemargin tune` wrote. No code is run.

    A model from the command line carries its preprocessing, and predicts from a data frame by
    column name. A file that is damaged, too large or from a newer widemargin raises `ValueError`.
    """
    content = read_model_file(path)
    try:
        estimator = _from_plain(content["estimator"])
        check_estimator(estimator)
        if content["table"] is None:
            return estimator
        _check_version(content["table"])
        model = TableModel.__new__(TableModel)
        model.__setstate__({**content["table"], "estimator": estimator})
        check_encoder(model.encoder, estimator.n_features_in_)
        return model
    except _NewerError as error:
        raise ValueError(f"{path} needs a newer widemargin: it holds {error}.") from None
    except KeyError as error:
        raise damaged(path, f"it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise damaged(path, error) from error


def _to_plain(estimator: Any) -> dict[str, Any]:
    name = type(estimator).__name__
    if name not in _CLASSES or type(estimator) is not getattr(widemargin, name):
        raise TypeError(
            f"save takes one of widemargin's own estimators, not a {type(estimator).__module__}."
            f"{name}. Use pickle or joblib for pipelines and other classes."
        )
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
            warnings.warn(
                f"{parameter.name} is a {type(value).__name__}, which a model file cannot hold. It "
                f"will load as {parameter.default!r}. Predictions are not affected.",
                stacklevel=3,
            )
    return {"class": name, **state}


def _from_plain(plain: dict[str, Any]) -> Any:
    if plain["class"] not in _CLASSES:
        raise _NewerError(f"the estimator {plain['class']!r}")
    _check_version(plain)
    estimator: Estimator = getattr(widemargin, plain["class"])()
    estimator.__setstate__(plain)
    return estimator


def _check_version(state: dict[str, Any]) -> None:
    if state["version"] > STATE_VERSION:
        raise _NewerError(f"version {state['version']} of the stored form")
