"""From a table's cells, or from numbered features, to the scaled rows that an estimator sees."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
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


@dataclass(frozen=True, eq=False)
class Encoder:
    """feature = (raw − offset) · factor, where the raw features are those of `columns`, in order.

    `columns` is empty if features are known by number, as in LIBSVM text.
    """

    columns: tuple[Column, ...]
    offset: Floats
    factor: Floats
    #: Whether `transform` gives a CSR array.
    is_sparse: bool = False
    #: Whether the training table had decimal commas.
    decimal_comma: bool = False

    @property
    def n_features(self) -> int:
        return len(self.offset)

    @property
    def feature_names(self) -> list[str] | None:
        return [name for column in self.columns for name in column.feature_names] or None

    @property
    def scales(self) -> bool:
        return bool(self.offset.any() or (self.factor != 1).any())

    @property
    def has_categories(self) -> bool:
        return any(column.categories is not None for column in self.columns)

    def transform(self, rows: Table | Matrix) -> Matrix:
        """A table's columns are found by name. A matrix holds the raw features."""
        raw: Any = rows
        if isinstance(rows, Table):
            raw = raw_features(self.columns, replace(rows, expects_comma=self.decimal_comma))
        if raw.shape[1] != self.n_features:
            raise ValueError(f"The rows have {raw.shape[1]} features, not {self.n_features}.")
        if not self.is_sparse:
            return ((raw.toarray() if sparse.issparse(raw) else raw) - self.offset) * self.factor
        ones = sparse.csr_array(np.ones((raw.shape[0], 1)))
        X = sparse.csr_array(raw) - ones @ sparse.csr_array(self.offset[None])
        X.data *= self.factor[X.indices]
        X.sort_indices()
        return X


def default_scaling(columns: tuple[Column, ...], raw: Matrix) -> str:
    """Standardising words or pixels would blow up a rare one until it decided every distance."""
    numbers_only = all(column.categories is None for column in columns)
    return "unit" if numbers_only and _is_wide_and_thin(raw) else "standard"


def fit_encoder(columns: tuple[Column, ...], raw: Matrix, scaling: str) -> Encoder:
    """`scaling` is "standard", "unit" for [0, 1], "symmetric" for [−1, 1], or "none"."""
    is_sparse = sparse.issparse(raw) and _is_wide_and_thin(raw)
    height, width = raw.shape
    offset, factor = np.zeros(width), np.ones(width)
    if scaling == "none":
        return Encoder(columns, offset, factor, is_sparse)
    entries = sparse.csr_array(raw)
    values, features = entries.data, entries.indices
    zeros = height - np.bincount(features, minlength=width)
    low, high = (extreme(axis=0).toarray().ravel() for extreme in (entries.min, entries.max))
    with np.errstate(over="ignore", invalid="ignore"):
        if scaling == "standard":
            offset = np.bincount(features, values, width) / height
            squares = np.bincount(features, (values - offset[features]) ** 2, width)
            span = np.sqrt((squares + zeros * offset**2) / height)
            indicator = np.bincount(features, (values != 0) & (values != 1), width) == 0
            offset[indicator], span[indicator] = 0.0, 1.0
        elif scaling == "unit":
            offset, span = low, high - low
        else:
            offset, span = (low + high) / 2, (high - low) / 2
        np.divide(1, span, out=factor, where=high > low)
    if not (usable := np.isfinite(span) & np.isfinite(factor)).all():
        names, worst = Encoder(columns, offset, factor).feature_names, int(usable.argmin())
        name = f"column {names[worst]!r}" if names else f"feature {worst + 1}"
        raise ValueError(f"The values of {name} are too large or too small to scale.")
    if is_sparse:  # Centring a column of zeros would fill it.
        offset[2 * zeros > height] = 0.0
    return Encoder(columns, offset, factor, is_sparse)


def _is_wide_and_thin(raw: Matrix) -> bool:
    height, width = raw.shape
    filled = raw.nnz if sparse.issparse(raw) else np.count_nonzero(raw)
    return bool(width > _WIDE and filled < _THIN * height * width)


def raw_features(columns: tuple[Column, ...], table: Table) -> Matrix:
    """Unscaled features: dense if every column holds numbers, and CSR otherwise."""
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
        raise ValueError(
            f"{place}: the cell is empty, and this model has no value to fill it with."
        )
    warnings.warn(
        f"Empty cells of column {column.name!r} are filled with {column.fill:.6g}, the median of "
        "the training rows.",
        stacklevel=2,
    )
    return np.where(empty, column.fill, numbers)


def _category_codes(categories: tuple[str, ...], table: Table, position: int) -> Indices:
    """Each row's position among the categories, or −1."""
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
    """The same for texts that a spreadsheet or pandas may have respelled, such as 1 and 1.0."""
    key = loosely(text)
    if key in NO_NUMBER:
        return ""
    number = read_number(key, ".")
    return key if number is None else number_text(number)


def encoder_to_plain(encoder: Encoder) -> dict[str, Any]:
    """The stored form. Its keys are part of the model file's format.

    It lists only the features that are scaled, since hashed ones are millions and mostly unused.
    """
    scaled = np.flatnonzero((encoder.offset != 0) | (encoder.factor != 1)).astype(np.int64)
    return {
        "columns": [dict(vars(column)) for column in encoder.columns],
        "n_features": encoder.n_features,
        "scaled": scaled,
        "offset": encoder.offset[scaled],
        "factor": encoder.factor[scaled],
        "is_sparse": encoder.is_sparse,
        "decimal_comma": encoder.decimal_comma,
    }


def encoder_from_plain(plain: dict[str, Any]) -> Encoder:
    width, scaled = plain["n_features"], plain["scaled"]
    if not (
        0 < width <= MAX_FEATURES
        and scaled.shape == plain["offset"].shape == plain["factor"].shape
        and ((scaled >= 0) & (scaled < width)).all()
    ):
        raise ValueError("its scaling does not fit its number of features")
    offset, factor = np.zeros(width), np.ones(width)
    offset[scaled], factor[scaled] = plain["offset"], plain["factor"]
    columns = tuple(Column(**part) for part in plain["columns"])
    return Encoder(columns, offset, factor, plain["is_sparse"], plain["decimal_comma"])
