"""From a table's cells, or from numbered features, to the scaled rows that an estimator sees."""

import math
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.formats.limits import MAX_FEATURES
from widemargin.kernels.kinds import NAMES, Measure, kind_of
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.tables.columns import Roles, choose_columns
from widemargin.tables.dates import CALENDAR, DateForm
from widemargin.tables.features import Column, raw_features, typed_columns
from widemargin.tables.numbers import DECIMAL_MARKS, NumberForm
from widemargin.tables.scaling import SCALES, Scaling, learn_scaling
from widemargin.tables.table import Table

#: Rows stay sparse if they are wider than this, and less than that share of them is non-zero.
_WIDE, _THIN = 100, 0.25


@dataclass(frozen=True, eq=False)
class Encoder:
    #: In the order of their features. Empty if features are known by number, as in LIBSVM text.
    columns: tuple[Column, ...]
    n_features: int
    scaling: Scaling = field(default_factory=Scaling)
    #: Whether `transform` gives a CSR array.
    is_sparse: bool = False
    #: The index of the first feature in LIBSVM text.
    first_index: int = 1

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

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def spans(self) -> list[slice]:
        """The features of each column."""
        ends = accumulate((column.n_features for column in self.columns), initial=0)
        return [slice(*bounds) for bounds in pairwise(ends)]

    @property
    def feature_names(self) -> list[str] | None:
        return [name for column in self.columns for name in column.feature_names] or None

    def describe(self, feature: int) -> str:
        names = self.feature_names
        return f"column {names[feature]!r}" if names else f"feature {feature + 1}"

    @property
    def roles(self) -> Roles:
        """The options under which a part of `typed` rows is read as the whole of them was."""
        kinds = "category", "text", "date"
        return Roles([], *([c.name for c in self.columns if c.kind == kind] for kind in kinds))

    @property
    def scales(self) -> bool:
        return len(self.scaling.features) > 0

    def transform(self, rows: Table | Matrix) -> Matrix:
        """Return the scaled features of a table, or of a matrix that holds the raw features."""
        raw: Any = rows
        if isinstance(rows, Table):
            raw = raw_features(self.columns, rows, dense=not self.is_sparse)
        if raw.shape[1] != self.n_features:
            raise ValueError(f"The rows have {raw.shape[1]} features, not {self.n_features}.")
        with np.errstate(over="ignore"):  # The estimator refuses an infinity.
            if self.is_sparse and sparse.issparse(raw):
                return self.scaling.of_sparse_rows(raw)
            X = ((raw.toarray() if sparse.issparse(raw) else raw) - self.offset) * self.factor
        return sparse.csr_array(X) if self.is_sparse else X

    def typed(self, table: Table) -> Any:
        """Return a data frame of the columns in the table's own units, indexed by its lines."""
        values = typed_columns(self.columns, table)
        for number, column in enumerate(self.columns):
            if column.kind == "date":
                values[number] = np.round(values[number] * 1e6).astype("datetime64[us]")
            elif column.kind == "category":
                values[number] = pd.Categorical.from_codes(*values[number])
        return pd.DataFrame(dict(zip(self.names, values, strict=True))).set_axis(table.lines)


class Encoded(NamedTuple):
    """Training rows, the encoder that they teach, and their features."""

    rows: Table | Matrix
    encoder: Encoder
    features: Matrix
    #: Which of `SCALES` was used.
    scale: str


def learn_encoder(
    rows: Table | Matrix, roles: Roles, scale: str | None, kernel: object = None
) -> Encoded:
    """Return the rows with their encoding. `kernel` is the parameter of the estimator, if any."""
    for_counts = kernel in NAMES and kind_of(kernel).of is Measure.CHI2_DISTANCE
    if for_counts and (scale := scale or "unit") in ("standard", "symmetric"):
        raise ValueError(f"The {kernel} kernel takes no negative value. Scale by unit, or none.")
    if scale not in (None, *SCALES):
        raise ValueError(f"scale must be None or one of {', '.join(SCALES)}, not {scale!r}.")
    if isinstance(rows, Table):
        columns = choose_columns(rows, roles)
        raw = raw_features(columns, rows)
    elif any(roles):
        raise ValueError("A sparse matrix has no columns to name.")
    else:
        columns, raw = (), rows
    (height, width), kinds = raw.shape, [column.kind for column in columns]
    n_entries = raw.count_nonzero() if sparse.issparse(raw) else np.count_nonzero(raw)
    is_thin = bool(width > _WIDE and n_entries < _THIN * height * width)
    # In data such as word counts, standardising would inflate the rare features.
    scale = scale or ("unit" if is_thin and set(kinds) <= {"number"} else "standard")
    encoder = Encoder(columns, width, Scaling(), is_thin and sparse.issparse(raw))
    # TF-IDF has already given each text the length 1.
    texts = [span for span, kind in zip(encoder.spans, kinds, strict=True) if kind == "text"]
    if for_counts and len(negative := (raw < 0).nonzero()[1]):
        raise ValueError(
            f"The {kernel} kernel is for counts, but {encoder.describe(negative[0])} has negative "
            "values. Leave it out, or use the laplacian kernel."
        )
    # Were the least count moved to 0, a smaller one in a later row would be negative.
    scaling = learn_scaling(raw, scale, encoder.is_sparse, texts, from_zero=for_counts)
    if len(failed := scaling.features[np.isnan(scaling.factor)]):
        name = encoder.describe(failed[0])
        raise ValueError(f"The values of {name} are too large or too small to scale.")
    encoder = replace(encoder, scaling=scaling)
    return Encoded(rows, encoder, encoder.transform(raw), scale)


def encoder_to_plain(encoder: Encoder) -> dict[str, Any]:
    """Return the stored form. Its keys are part of the model file's format."""
    return {
        "columns": [_column_to_plain(column) for column in encoder.columns],
        "n_features": encoder.n_features,
        "scaled": encoder.scaling.features.astype(np.int64),
        "offset": encoder.scaling.offset,
        "factor": encoder.scaling.factor,
        "is_sparse": encoder.is_sparse,
        "first_index": encoder.first_index,
    }


def _column_to_plain(column: Column) -> dict[str, Any]:
    plain = {part.name: getattr(column, part.name) for part in fields(column)}
    return plain | {"numbers": column.numbers._asdict(), "dates": column.dates._asdict()}


def encoder_from_plain(plain: dict[str, Any]) -> Encoder:
    """Return the encoder, or raise a `ValueError` if its parts do not fit together."""
    width, scaling = plain["n_features"], Scaling(plain["scaled"], plain["offset"], plain["factor"])
    if not (
        0 < width <= MAX_FEATURES
        and scaling.features.dtype.kind == "i"
        and scaling.features.ndim == 1
        and (np.diff(scaling.features, prepend=-1, append=width) > 0).all()
        and all(_are_floats(part, len(scaling.features)) for part in scaling[1:])
    ):
        raise ValueError("its scaling does not fit its number of features")
    columns = plain["columns"]
    if "decimal_comma" in plain:  # Versions 1 and 2.
        columns = [_migrated(column, plain["decimal_comma"]) for column in columns]
    columns = tuple(map(_column_from_plain, columns))
    first_index = plain.get("first_index", 1)
    if first_index not in (0, 1) or (columns and sum(c.n_features for c in columns) != width):
        raise ValueError("its list of columns does not fit its scaling")
    return Encoder(columns, width, scaling, plain["is_sparse"], first_index)


def _migrated(column: dict[str, Any], decimal_comma: bool) -> dict[str, Any]:
    """Return a column that is read as it was. Two digits stood for a year within 50 of 2026."""
    column = dict(column)
    dates = {"day_first": column.pop("day_first", None), "first_year": 1976}
    numbers = {"decimal": "," if decimal_comma else None, "dash": "empty"}
    return column | {"numbers": numbers, "dates": dates, "words_keep_marks": False}


def _column_from_plain(plain: dict[str, Any]) -> Column:
    numbers, dates = NumberForm(**plain["numbers"]), DateForm(**plain["dates"])
    column = replace(Column(**plain), numbers=numbers, dates=dates)
    parts = [*(column.categories or ()), *column.terms, *column.calendar]
    if not (
        all(isinstance(text, str) for text in (column.name, *parts, *column.spellings))
        and len(set(parts)) == len(parts)
        and len(column.feature_names) == max(len(parts), 1) + column.marks_empty
        and column.numbers.decimal in (None, *DECIMAL_MARKS)
        and all(map(isinstance, column.dates, (str | None, bool | None, int | None, float | None)))
        and isinstance(column.heading, str | int | None)
        and (column.fill is None or math.isfinite(column.fill))
        and (not column.terms or _are_floats(column.idf, len(column.terms)))
        and set(column.calendar) <= set(CALENDAR)
    ):
        raise ValueError("its list of columns is not valid")
    return column


def _are_floats(array: Any, length: int) -> bool:
    is_vector = type(array) is np.ndarray and array.dtype == np.float64 and array.shape == (length,)
    return is_vector and bool(np.isfinite(array).all())
