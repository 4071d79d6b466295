"""From a table's cells, or from numbered features, to the scaled rows that an estimator sees."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.formats.limits import MAX_FEATURES
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.tables.numbers import NO_NUMBER, number_text, read_number
from widemargin.tables.table import Table, listed, loosely

#: Rows stay sparse if they are wider than this, and less than that share of them is non-zero.
_WIDE, _THIN = 100, 0.25


@dataclass(frozen=True)
class Column:
    """A column of numbers, which is one feature, or of text, with a 0/1 feature for each value."""

    name: str
    #: None for numbers. An empty cell is the category "".
    categories: tuple[str, ...] | None = None
    #: The number for an empty cell. If None, such a cell is an error.
    fill: float | None = None
    #: How many cells of the training rows got `fill`.
    n_filled: int = 0

    @property
    def feature_names(self) -> list[str]:
        if self.categories is None:
            return [self.name]
        return [f"{self.name}={category}" for category in self.categories]


class Scaling(NamedTuple):
    """Each listed feature becomes (raw − offset) · factor. The others, often millions, stay raw."""

    features: Indices = np.empty(0, np.intp)
    offset: Floats = np.empty(0)
    factor: Floats = np.empty(0)

    @classmethod
    def of(cls, offset: Floats, factor: Floats, features: Indices | None = None) -> "Scaling":
        """Return the scaling of these features, by default all, without those that it leaves."""
        kept = np.flatnonzero((offset != 0) | (factor != 1))
        return cls(kept if features is None else features[kept], offset[kept], factor[kept])


@dataclass(frozen=True, eq=False)
class Encoder:
    #: In the order of their features. Empty if features are known by number, as in LIBSVM text.
    columns: tuple[Column, ...]
    n_features: int
    scaling: Scaling = field(default_factory=Scaling)
    #: Whether `transform` gives a CSR array.
    is_sparse: bool = False
    #: Whether the training table had decimal commas.
    decimal_comma: bool = False

    @cached_property
    def offset(self) -> Floats:
        return self._for_every_feature(self.scaling.offset, 0.0)

    @cached_property
    def factor(self) -> Floats:
        return self._for_every_feature(self.scaling.factor, 1.0)

    def _for_every_feature(self, values: Floats, default: float) -> Floats:
        spread = np.full(self.n_features, default)
        spread[self.scaling.features] = values
        return spread

    @property
    def feature_names(self) -> list[str] | None:
        return [name for column in self.columns for name in column.feature_names] or None

    @property
    def scales(self) -> bool:
        return len(self.scaling.features) > 0

    def transform(self, rows: Table | Matrix) -> Matrix:
        """Return the scaled features of a table, or of a matrix that holds the raw features."""
        raw: Any = rows
        if isinstance(rows, Table):
            raw = raw_features(self.columns, replace(rows, expects_comma=self.decimal_comma))
        if raw.shape[1] != self.n_features:
            raise ValueError(f"The rows have {raw.shape[1]} features, not {self.n_features}.")
        if not self.is_sparse:
            return ((raw.toarray() if sparse.issparse(raw) else raw) - self.offset) * self.factor
        features, offset, factor = self.scaling
        moved = features[offset != 0]
        row = sparse.csr_array((offset[offset != 0], moved, [0, len(moved)]), (1, self.n_features))
        X = sparse.csr_array(raw) - row[np.zeros(raw.shape[0], np.intp)]
        X.data *= np.append(factor, 1.0)[pd.Index(features).get_indexer(X.indices)]
        X.sort_indices()
        return X


def fit_encoder(columns: tuple[Column, ...], raw: Matrix, scaling: str) -> Encoder:
    """`scaling` is "standard", "unit" for [0, 1], "symmetric" for [−1, 1], or "none"."""
    encoder = Encoder(
        columns, raw.shape[1], is_sparse=sparse.issparse(raw) and is_wide_and_thin(raw)
    )
    entries = sparse.csr_array(raw)
    if scaling == "none" or not entries.nnz:
        return encoder
    # Features that are always zero are left out, so that memory follows the non-zeros.
    features, used = pd.factorize(entries.indices, sort=True)
    values, height, width = entries.data, raw.shape[0], len(used)
    entries = sparse.csr_array((values, features, entries.indptr), (height, width))
    zeros, factor = height - np.bincount(features), np.ones(width)
    low, high = (extreme(axis=0).toarray().ravel() for extreme in (entries.min, entries.max))
    with np.errstate(over="ignore", invalid="ignore"):
        if scaling == "standard":
            offset = np.bincount(features, values) / height
            squares = np.bincount(features, (values - offset[features]) ** 2)
            span = np.sqrt((squares + zeros * offset**2) / height)
            indicator = np.bincount(features, (values != 0) & (values != 1)) == 0
            offset[indicator], span[indicator] = 0.0, 1.0
        elif scaling == "unit":
            offset, span = low, high - low
        else:
            offset, span = (low + high) / 2, (high - low) / 2
        np.divide(1, span, out=factor, where=high > low)
    if not (usable := np.isfinite(span) & np.isfinite(factor)).all():
        names, worst = encoder.feature_names, int(used[usable.argmin()])
        name = f"column {names[worst]!r}" if names else f"feature {worst + 1}"
        raise ValueError(f"The values of {name} are too large or too small to scale.")
    if encoder.is_sparse:  # Centring a column of zeros would fill it.
        offset[2 * zeros > height] = 0.0
    return replace(encoder, scaling=Scaling.of(offset, factor, used))


def is_wide_and_thin(raw: Matrix) -> bool:
    height, width = raw.shape
    filled = raw.nnz if sparse.issparse(raw) else np.count_nonzero(raw)
    return bool(width > _WIDE and filled < _THIN * height * width)


def raw_features(columns: tuple[Column, ...], table: Table) -> Matrix:
    """Return the unscaled features: dense if every column holds numbers, and CSR otherwise."""
    positions = table.find([column.name for column in columns])
    values = np.empty((len(table), len(columns)))
    codes = {}
    for number, (column, position) in enumerate(zip(columns, positions, strict=True)):
        if column.categories is None:
            values[:, number] = _filled_numbers(column, table, position)
        else:
            codes[number] = _category_codes(column.categories, table, position)
            values[:, number] = codes[number] >= 0
    if not codes:
        return values
    starts = np.cumsum([0] + [len(column.feature_names) for column in columns])
    indices = np.tile(starts[:-1], (len(table), 1))
    for number, code in codes.items():
        indices[:, number] += np.maximum(code, 0)
    rows = np.arange(len(table) + 1) * len(columns)
    X = sparse.csr_array((values.ravel(), indices.ravel(), rows), shape=(len(table), starts[-1]))
    X.eliminate_zeros()
    return X


def _filled_numbers(column: Column, table: Table, position: int) -> Floats:
    numbers = table.numbers(position)
    empty = np.isnan(numbers)
    if not empty.any():
        return numbers
    if column.fill is None:
        place = table.place(position, int(empty.argmax()))
        raise ValueError(f"{place}: the cell is empty, and this model has no value for it.")
    warnings.warn(
        f"Empty cells of column {column.name!r} are filled with {column.fill:.6g}, the median of "
        "the training rows.",
        stacklevel=2,
    )
    return np.where(empty, column.fill, numbers)


def _category_codes(categories: tuple[str, ...], table: Table, position: int) -> Indices:
    """Return each row's position among the categories, or −1."""
    exact = {category: code for code, category in enumerate(categories)}
    texts, rows = table.texts(position)
    codes = [exact.get(text, -1) for text in texts]
    if -1 in codes:
        alike: dict[str, int] = {}
        for category, code in exact.items():
            key = category_key(category)
            alike[key] = -1 if key in alike else code
        codes = [exact.get(text, alike.get(category_key(text), -1)) for text in texts]
    if unseen := [text for text, code in zip(texts, codes, strict=True) if code < 0]:
        warnings.warn(
            f"Column {table.names[position]!r} has values that the training rows did not have, "
            f"which count as none of its categories: {listed(unseen, 3)}.",
            stacklevel=2,
        )
    return np.array(codes, np.intp)[rows]


def category_key(text: str) -> str:
    """Return a key that is equal for respellings of one value, such as 1 and 1.0."""
    key = loosely(text)
    if key in NO_NUMBER:
        return ""
    number = read_number(key, ".")
    return key if number is None else number_text(number)


def encoder_to_plain(encoder: Encoder) -> dict[str, Any]:
    """Return the stored form. Its keys are part of the model file's format."""
    return {
        "columns": [
            {"name": c.name, "categories": c.categories, "fill": c.fill, "n_filled": c.n_filled}
            for c in encoder.columns
        ],
        "n_features": encoder.n_features,
        "scaled": encoder.scaling.features.astype(np.int64),
        "offset": encoder.scaling.offset,
        "factor": encoder.scaling.factor,
        "is_sparse": encoder.is_sparse,
        "decimal_comma": encoder.decimal_comma,
    }


def encoder_from_plain(plain: dict[str, Any]) -> Encoder:
    width, scaling = plain["n_features"], Scaling(plain["scaled"], plain["offset"], plain["factor"])
    if not (
        0 < width <= MAX_FEATURES
        and scaling.features.shape == scaling.offset.shape == scaling.factor.shape
        and scaling.features.dtype.kind == "i"
        and (np.diff([-1, *scaling.features, width]) > 0).all()
    ):
        raise ValueError("its scaling does not fit its number of features")
    columns = [
        Column(c["name"], c["categories"], c["fill"], c["n_filled"]) for c in plain["columns"]
    ]
    return Encoder(tuple(columns), width, scaling, plain["is_sparse"], plain["decimal_comma"])
