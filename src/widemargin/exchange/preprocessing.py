"""What rows pass through before the estimator, in the few forms that other formats can hold."""

from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.base import Estimator
from widemargin.estimators.table_model import TableModel
from widemargin.estimators.wrappers import Threshold, described, unwrap
from widemargin.runtime.arrays import Indices
from widemargin.tables.encoder import Encoder
from widemargin.tables.features import Column
from widemargin.tables.scaling import Scaling
from widemargin.tables.table import listed

#: Each scaler with its own fitted attributes, whose names are part of the model file's format.
SCALERS: dict[Any, tuple[str, ...]] = {
    StandardScaler: ("mean_", "var_", "scale_", "n_samples_seen_"),
    MinMaxScaler: ("min_", "scale_", "data_min_", "data_max_", "data_range_", "n_samples_seen_"),
    MaxAbsScaler: ("max_abs_", "scale_", "n_samples_seen_"),
    RobustScaler: ("center_", "scale_"),
    Normalizer: (),
}


class Affine(NamedTuple):
    """x becomes (x − offset) · factor. Each is a number, or an array with one for each feature."""

    offset: Any
    factor: Any


class Clip(NamedTuple):
    low: float
    high: float


class UnitNorm(NamedTuple):
    """Each row is divided by its norm, which is "l1", "l2" or "max"."""

    norm: str


class Select(NamedTuple):
    """Only the features at these positions, which ascend, go on."""

    kept: Indices
    width: int


Operation: TypeAlias = Affine | Clip | UnitNorm | Select


class Parts(NamedTuple):
    """Rows pass through `encoder`, `operations` and `estimator`, and then any of the last two."""

    encoder: Encoder
    #: Empty if there is only affine scaling, because the encoder then holds it.
    operations: list[Operation]
    #: It gives the model's own values, in the units of a target that was scaled.
    estimator: Any
    calibration: Any
    threshold: Threshold | None


def machine_of(model: Any, destination: str) -> Any:
    """Return the fitted machine of a model whose structure other formats can follow."""
    estimator, steps, wrappers = unwrap(model)
    if not isinstance(estimator, Estimator):
        raise refusal(estimator, destination)
    check_is_fitted(estimator)
    for position, step in enumerate(flattened(steps)):
        if isinstance(step, TableModel) and (position or step not in wrappers):
            raise TypeError(f"{destination} holds a TableModel only as the first to see the rows.")
    return estimator


def take_apart(model: Any, destination: str) -> Parts:
    """Return what a fitted model does to a row. An error says what `destination` cannot hold."""
    estimator, steps = machine_of(model, destination), flattened(unwrap(model).steps)
    table = steps.pop(0) if steps and isinstance(steps[0], TableModel) else None
    operations = [part for step in steps for part in operations_of(step, destination)]
    if table:
        encoder = table.encoder_
    else:
        names = getattr(steps[0] if steps else estimator, "feature_names_in_", ())
        selectors = (len(step.get_support()) for step in steps if is_selector(step))
        width = next(selectors, getattr(estimator, "n_features_in_", 0))  # A callable has none.
        encoder = Encoder(tuple(map(Column, names)), width)
    while operations and isinstance(first := operations[0], Affine):
        offset = encoder.offset + first.offset / encoder.factor
        encoder = replace(encoder, scaling=Scaling.of(offset, encoder.factor * first.factor))
        del operations[0]
    unwrapped = unwrap(model)
    if sum(isinstance(w, CalibratedClassifierCV) for w in unwrapped.wrappers) > 1:
        raise TypeError(f"{destination} cannot hold a calibration of a calibration.")
    decision = unwrapped.rescaled(), unwrapped.calibration, unwrapped.threshold
    return Parts(encoder, operations, *decision)


def flattened(steps: list[Any]) -> list[Any]:
    """Return the steps that do something, with those of each inner Pipeline in its place."""
    found = []
    for step in steps:
        if type(step) is Pipeline:
            found += flattened([inner for _, inner in step.steps])
        elif step not in (None, "passthrough"):
            found.append(step)
    return found


def is_selector(step: Any) -> bool:
    """Whether all that the step does is to keep the features that `get_support` marks."""
    return getattr(type(step), "transform", None) is SelectorMixin.transform


def operations_of(scaler: Any, destination: str) -> list[Operation]:
    """Return what one of `SCALERS`, or a selector, does to a row."""
    if is_selector(scaler):
        return [Select(scaler.get_support(indices=True), len(scaler.get_support()))]
    if type(scaler) not in SCALERS:
        raise refusal(scaler, destination)
    if isinstance(scaler, Normalizer):
        return [UnitNorm(scaler.norm)]
    check_is_fitted(scaler)
    scale = 1.0 if scaler.scale_ is None else np.float64(scaler.scale_)
    if isinstance(scaler, MinMaxScaler):
        affine = Affine(-scaler.min_ / scale, scale)
    elif isinstance(scaler, StandardScaler):
        affine = Affine(np.float64(scaler.mean_) if scaler.with_mean else 0.0, 1 / scale)
    elif isinstance(scaler, RobustScaler):
        affine = Affine(np.float64(scaler.center_) if scaler.with_centering else 0.0, 1 / scale)
    else:
        affine = Affine(0.0, 1 / scale)
    limits = map(float, getattr(scaler, "feature_range", (-1, 1)))
    return [affine, Clip(*limits)] if getattr(scaler, "clip", False) else [affine]


def refusal(part: Any, destination: str) -> Exception:
    """Return the error for an estimator or a step of a Pipeline that `destination` cannot hold."""
    kind, scalers = type(part), ", ".join(scaler.__name__ for scaler in SCALERS)
    if hasattr(part, "fit") and (hasattr(part, "refit") or not is_fitted(part)):
        cause = ", or has refit=False" * hasattr(part, "refit")
        error: Exception = NotFittedError(f"{kind.__name__} is not fitted{cause}.")
        return error
    remedy = "For any other model, use to_sklearn, and then skops or skl2onnx."
    if kind.__module__.startswith("sklearn.svm"):
        remedy = "Convert this one of scikit-learn with from_sklearn."
    return TypeError(
        f"{destination} cannot hold {described(part)}. It holds one of widemargin's own "
        f"estimators, after any feature selectors and these: {scalers}. {remedy}"
    )


def is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def check_columns(encoder: Encoder, destination: str) -> None:
    """Refuse the columns of a table whose features only widemargin can compute."""
    for kind, content in ("text", "free text"), ("date", "dates"):
        if names := [column.name for column in encoder.columns if column.kind == kind]:
            raise ValueError(
                f"{destination} cannot hold the encoding of the {content} in {listed(names, 3)}. "
                "In Python, convert the model's `estimator_`, and give it what `transform` returns."
            )
