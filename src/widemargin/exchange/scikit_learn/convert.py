"""`to_sklearn` and `from_sklearn`."""

import copy
import io
import pickle
import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np
import sklearn
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

import widemargin
from widemargin.estimators.base import Estimator
from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.estimators.search.base import Search
from widemargin.estimators.table_model import TableModel
from widemargin.estimators.wrappers import unwrap
from widemargin.exchange import trials
from widemargin.exchange.integrity import check_estimator, with_kernel_model
from widemargin.exchange.scikit_learn.internals import (
    ORIGINALS,
    read_kernel_model,
    write_kernel_model,
)
from widemargin.exchange.scikit_learn.tables import table_pipeline
from widemargin.formats.libsvm.model import KERNEL_TYPES

_OURS, _THEIRS = (Estimator, TableModel), tuple(ORIGINALS.values())
#: Fitted attributes that are public on both sides, and mean the same.
_SHARED = (
    "classes_", "class_weight_", "feature_names_in_", "fit_status_", "n_features_in_", "n_iter_",
    "shape_fit_",
)  # fmt: skip
#: scikit-learn couples the pairs' probabilities by an iteration that stops at a residual of 0.005.
_COUPLING_ERROR = 0.02


def to_sklearn(model: Any) -> Any:
    """Return a fitted model as scikit-learn's own objects, which need no widemargin to load.

    Decision values agree to rounding. Probabilities agree to about 0.005, because scikit-learn
    computes them by an iteration. What scikit-learn cannot hold raises a `ValueError` that names
    it: a kernel that it lacks, `predict_by_probability`, or a table's free text and dates.

    Parameters
    ----------
    model : a fitted estimator of widemargin, or a `Pipeline`, search or ensemble that holds some

    Returns
    -------
    A copy in which every such estimator is replaced. `SVCCV` and `SVRCV` become their
    `best_estimator_`, and a `TableModel` becomes a `Pipeline`.

    Examples
    --------
    >>> import widemargin
    >>> model = widemargin.to_sklearn(widemargin.SVC().fit([[0], [1]], ["low", "high"]))
    >>> type(model).__module__.partition(".")[0], model.predict([[0.9]]).tolist()
    ('sklearn', ['high'])
    """
    check_is_fitted(model)
    return _replace_inside(model, _OURS, _to_theirs)


def from_sklearn(model: Any) -> Any:
    """Return a fitted model of scikit-learn with widemargin's estimators, which predict faster.

    Nothing is refitted, so `certificate_` is None. `certify` gives one from the training data.

    Parameters
    ----------
    model : a fitted estimator of `sklearn.svm`, or a `Pipeline`, search or ensemble that holds some

    Returns
    -------
    A copy in which every such estimator is replaced.

    Examples
    --------
    >>> import widemargin
    >>> from sklearn.svm import SVC
    >>> model = widemargin.from_sklearn(SVC().fit([[0], [1]], ["low", "high"]))
    >>> type(model) is widemargin.SVC, model.predict([[0.9]]).tolist()
    (True, ['high'])
    """
    check_is_fitted(model)
    return _replace_inside(model, _THEIRS, _to_ours)


def _replace_inside(model: Any, kinds: tuple[type, ...], convert: Callable[[Any], Any]) -> Any:
    """Return a deep copy of the model, in which each instance of `kinds` is converted.

    The copy is made by pickling, which reaches every object that any wrapper holds.
    """
    replacements: dict[int, Any] = {}
    machines = []

    class Writer(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if isinstance(value, _OURS + _THEIRS):
                machines.append(value)
            if isinstance(value, kinds) and id(value) not in replacements:
                replacements[id(value)] = convert(value)
            elif isinstance(value, FunctionType | type):  # A lambda could not be pickled.
                replacements[id(value)] = value
            return id(value) if id(value) in replacements else None

    class Reader(pickle.Unpickler):
        def persistent_load(self, key: int) -> Any:
            return replacements[key]

    Writer(content := io.BytesIO()).dump(model)
    if not machines:
        raise TypeError(f"A {type(model).__name__} is no support vector machine, and holds none.")
    return Reader(io.BytesIO(content.getvalue())).load()


def _to_theirs(ours: Any) -> Any:
    if isinstance(ours, TableModel):
        if not _is_fitted(ours):
            raise ValueError(
                "scikit-learn has no counterpart of an unfitted TableModel, such as a search's "
                "`estimator`. Convert the search's `best_estimator_`."
            )
        return table_pipeline(ours, to_sklearn(unwrap(ours).without_table()))
    if isinstance(ours, Search):
        if _is_fitted(ours):
            return to_sklearn(ours.best_estimator_)
        theirs = _to_theirs(ours._machine())
        return theirs if ours.transformer is None else make_pipeline(ours.transformer, theirs)
    theirs = _counterpart(ours, ORIGINALS)
    if not _is_fitted(ours):
        return theirs
    if getattr(ours, "predict_by_probability", False):
        raise ValueError("scikit-learn has no predict_by_probability. Set it to False first.")
    vars(theirs).update(_fitted_attributes(ours, _SHARED))
    if isinstance(ours, KernelEstimator):
        kernel = ours._fitted.kernel
        if not (kernel.kind.is_callable or kernel.name in KERNEL_TYPES.values()):
            raise ValueError(f"scikit-learn's {type(ours).__name__} has no {kernel.name} kernel.")
        if not hasattr(theirs, "shape_fit_") and not kernel.kind.is_callable:  # From LIBSVM.
            theirs.shape_fit_ = ours.n_features_in_, ours.n_features_in_
        write_kernel_model(theirs, ours._fitted)
    else:
        vars(theirs).update(_fitted_attributes(ours, ("coef_", "intercept_")))
    _check_agreement(ours, theirs)
    return theirs


def _to_ours(theirs: Any) -> Any:
    ours = _counterpart(theirs, {name: getattr(widemargin, name) for name in ORIGINALS})
    if not _is_fitted(theirs):
        return ours
    vars(ours).update(_fitted_attributes(theirs, _SHARED), certificate_=None)
    if not isinstance(ours, KernelEstimator):
        vars(ours).update(_fitted_attributes(theirs, ("coef_", "intercept_")))
        ours.coef_ = ours.coef_.astype(np.float64, copy=False)
    try:
        if isinstance(ours, KernelEstimator):
            ours = with_kernel_model(ours, read_kernel_model(theirs))
        if not callable(getattr(ours, "kernel", None)):
            check_estimator(ours)
    except ValueError as error:
        raise ValueError(
            f"This {type(theirs).__name__} cannot be converted: {error.__cause__ or error}. "
            "scikit-learn leaves "
            "such a model if a class has no weight, or if attributes were changed after `fit`."
        ) from error
    _check_agreement(ours, theirs)
    return ours


def _counterpart(estimator: Any, kinds: dict[str, Any]) -> Any:
    """Return the unfitted estimator of the same name in `kinds`, with the parameters they share."""
    name = type(estimator).__name__
    if name not in kinds or type(estimator) not in (ORIGINALS[name], getattr(widemargin, name)):
        raise TypeError(f"{name} is a subclass, whose own code a conversion would lose.")
    result, parameters = kinds[name](), copy.deepcopy(estimator.get_params(deep=False))
    if not hasattr(estimator, "predict_proba"):  # Each side has its own default for that.
        parameters.pop("probability", None)
    return result.set_params(**{n: parameters[n] for n in result.get_params() if n in parameters})


def _is_fitted(estimator: Any) -> bool:
    return any(name.endswith("_") and not name.startswith("_") for name in vars(estimator))


def _fitted_attributes(estimator: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {n: copy.deepcopy(getattr(estimator, n)) for n in names if hasattr(estimator, n)}


def _check_agreement(ours: Any, theirs: Any) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):  # The trial rows have no column names.
            differing = _differing_method(ours, theirs, trials.features(ours))
    except AttributeError as error:
        differing = f"attributes ({error})"
    if differing:
        raise ValueError(
            f"The converted {type(ours).__name__} does not reproduce the model's {differing}. "
            f"{trials.CAUSES}. Otherwise, widemargin does not support scikit-learn "
            f"{sklearn.__version__}."
        )


def _differing_method(ours: Any, theirs: Any, X: Any) -> str | None:
    if is_regressor(ours):
        return None if trials.agree(ours.predict(X), theirs.predict(X)) else "predict"
    if not trials.agree(trials.pair_values(ours, X), trials.pair_values(theirs, X)):
        return "decision_function"
    if (ours.predict(X) != theirs.predict(X))[trials.untied(ours, X)].any():
        return "predict"
    if is_classifier(ours) and len(getattr(ours, "probA_", ())) and hasattr(ours, "predict_proba"):
        error = np.abs(ours.predict_proba(X) - theirs.predict_proba(X)).max()
        return None if error <= _COUPLING_ERROR else "predict_proba"
    return None
