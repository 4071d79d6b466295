"""What rows pass through before the estimator, in the few forms that other formats can hold."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.exceptions import NotFittedError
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
from widemargin.estimators.wrappers import unwrap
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


Operation: TypeAlias = Affine | Clip | UnitNorm


class Parts(NamedTuple):
    """A model whose rows pass through `encoder`, then `operations`, and then reach `estimator`."""

    encoder: Encoder
    #: Empty if all the scaling is affine, because the encoder then holds it.
    operations: list[Operation]
    estimator: Any


def take_apart(model: Any, destination: str) -> Parts:
    """Return the parts of a fitted model. An error says what `destination` cannot hold."""
    if isinstance(model, TableModel):
        check_is_fitted(model)
    estimator, steps, _ = unwrap(model)
    if not isinstance(estimator, Estimator):
        raise refusal(estimator, destination)
    check_is_fitted(estimator)
    steps = list(_flattened(steps))
    table = steps.pop(0) if steps and isinstance(steps[0], TableModel) else None
    operations = [part for step in steps for part in operations_of(step, destination)]
    names = getattr(steps[0] if steps else estimator, "feature_names_in_", ())
    width = getattr(estimator, "n_features_in_", 0)  # A callable kernel has none.
    encoder = table.encoder_ if table else Encoder(tuple(map(Column, names)), width)
    while operations and isinstance(first := operations[0], Affine):
        offset = encoder.offset + first.offset / encoder.factor
        encoder = replace(encoder, scaling=Scaling.of(offset, encoder.factor * first.factor))
        del operations[0]
    return Parts(encoder, operations, estimator)


def _flattened(steps: list[Any]) -> Iterator[Any]:
    for step in steps:
        if type(step) is Pipeline:
            yield from _flattened([inner for _, inner in step.steps])
        elif step not in (None, "passthrough"):
            yield step


def operations_of(scaler: Any, destination: str) -> list[Operation]:
    """Return what one of `SCALERS` does to a row."""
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
    if hasattr(part, "refit"):
        error: Exception = NotFittedError(f"{kind.__name__} is not fitted, or has refit=False.")
        return error
    if isinstance(part, TableModel):
        return TypeError(f"{destination} cannot hold a TableModel that is inside another model.")
    remedy = " Convert it with from_sklearn." if kind.__module__.startswith("sklearn.svm") else ""
    return TypeError(
        f"{destination} cannot hold a {kind.__module__}.{kind.__name__}. It holds one of "
        f"widemargin's own estimators, which in a Pipeline may follow these: {scalers}.{remedy}"
    )


def check_columns(encoder: Encoder, destination: str) -> None:
    """Refuse the columns of a table whose features only widemargin can compute."""
    for kind, content in ("text", "free text"), ("date", "dates"):
        if names := [column.name for column in encoder.columns if column.kind == kind]:
            raise ValueError(
                f"{destination} cannot hold the encoding of the {content} in {listed(names, 3)}. "
                "In Python, convert the model's `estimator_`, and give it what `transform` returns."
            )
