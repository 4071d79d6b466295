"""Which of the user's columns each of the estimator's features comes from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from widemargin.estimators.table_model import TableModel
from widemargin.kernels.kernel import dense, take_rows
from widemargin.runtime.arrays import Array, Indices
from widemargin.tables.encoder import Encoder

#: Steps whose output j depends on their input j alone.
_COLUMN_BY_COLUMN = (
    preprocessing.Binarizer, preprocessing.MaxAbsScaler, preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder, preprocessing.PowerTransformer, preprocessing.QuantileTransformer,
    preprocessing.RobustScaler, preprocessing.StandardScaler,
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Players:
    """The columns among which a decision value is shared out."""

    #: Their values: a data frame or a matrix.
    cells: Any
    #: The player of each feature that the estimator receives.
    of_feature: Indices
    #: Their names, if they have any.
    known_names: Sequence[Any] | None
    #: The step that combines the user's columns, if the players are its outputs for that reason.
    mixer: Any = None
    #: If they are the features of LIBSVM text, the index that it gives the first.
    first_index: int | None = None
    #: If a table model has columns of text: the word of each feature, or "" if it is no word.
    words: Array | None = None

    @property
    def count(self) -> int:
        return int(self.cells.shape[1])

    def name(self, player: int) -> str:
        if self.known_names is not None:
            return str(self.known_names[player])
        return f"x{player}" if self.first_index is None else f"feature {player + self.first_index}"

    @cached_property
    def names(self) -> list[str]:
        return [self.name(player) for player in range(self.count)]

    @cached_property
    def array(self) -> Array:
        """The cells, as floats if they are all numbers, and else as objects."""
        return _as_array(self.cells)

    def by_word(self) -> "Players":
        """Return these players, followed by one for each feature, to which the words move."""
        assert self.words is not None
        count = len(self.words)
        of_feature = np.where(self.words == "", self.of_feature, self.count + np.arange(count))
        return Players(np.empty((0, self.count + count)), of_feature, None)

    def take(self, rows: Indices) -> "Players":
        return replace(self, cells=take_rows(self.cells, rows))

    def row(self, row: int) -> Array:
        return np.ravel(_as_array(take_rows(self.cells, np.array([row]))))

    def column(self, player: int) -> Any:
        """Return a player's cells as a pandas Series."""
        if isinstance(self.cells, pd.DataFrame):
            return self.cells.iloc[:, player]
        return pd.Series(np.ravel(_as_array(self.cells[:, [player]]))).infer_objects()

    def cells_at(self, players: Indices) -> Array:
        """Return one cell of each row."""
        cells = self.cells if sparse.issparse(self.cells) else self.array
        return np.ravel(_as_array(cells[np.arange(len(players)), players]))


def players_of(steps: list[Any], X: Any) -> tuple[Players, Any]:
    """Return the players of rows that pass through `steps`, and the rows that come out.

    Mixing a row with a background row must give the same before the steps as after them. So the
    players are the columns of X, or else the outputs of the last step that combines columns.
    """
    players, mixer = None, None
    names = getattr(X, "columns", None)
    for step in [*steps, None]:
        if is_table := isinstance(step, TableModel) and step.encoder_.columns:
            X = step._typed(X)
            players, names = None, getattr(X, "columns", None)
        if players is None and (cells := _as_table(X)) is not None:
            players = Players(cells, np.arange(cells.shape[1]), names, mixer)
        if step is None:
            break
        X = step.transform(X)
        origins = None if players is None else _origins(step, len(players.of_feature))
        if players is None or origins is None:
            mixer = mixer if players is None else step
            players, names = None, _names_out(step)
        else:
            kept = None if players.words is None else players.words[origins]
            words = _words(step.encoder_) if is_table else kept
            players = replace(players, of_feature=players.of_feature[origins], words=words)
    if players is None:
        raise ValueError("X must have rows and columns. For one row, pass X[[0]] or X.iloc[[0]].")
    return players, X


def _words(encoder: Encoder) -> Array | None:
    if not any(column.terms for column in encoder.columns):
        return None
    words = np.full(encoder.n_features, "", object)
    for column, span in zip(encoder.columns, encoder.spans, strict=True):
        words[span.start : span.start + len(column.terms)] = column.terms
    return words


def _as_table(X: Any) -> Any:
    """Return X as a data frame or a matrix, or None if it has no columns, like a list of texts."""
    if sparse.issparse(X):
        return sparse.csr_array(X)
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "shape"):
        return np.asarray(X) if len(X.shape) == 2 else None
    cells = np.asarray(X, object)  # NumPy would turn the numbers beside a text into text.
    return pd.DataFrame(cells).infer_objects() if cells.ndim == 2 else None


def _as_array(cells: Any) -> Array:
    if sparse.issparse(cells):
        return dense(cells)
    if not isinstance(cells, pd.DataFrame):
        return np.asarray(cells)
    if all(dtype.kind in "iuf" for dtype in cells.dtypes):
        return np.asarray(cells.to_numpy(np.float64, na_value=np.nan))
    return np.asarray(cells.astype(object))


def _names_out(step: Any) -> Any:
    try:
        return step.get_feature_names_out()
    except (AttributeError, ValueError):
        return None


def _origins(step: Any, width: int) -> Indices | None:
    """Return the input that each output of a step depends on, or None if it may combine several."""
    inputs = np.arange(width)
    if step in (None, "passthrough") or isinstance(step, _COLUMN_BY_COLUMN):
        return inputs
    match step:
        case TableModel() if step.encoder_.columns:
            return np.repeat(inputs, [span.stop - span.start for span in step.encoder_.spans])
        case TableModel() | preprocessing.FunctionTransformer(func=None | np.ufunc()):
            return inputs
        case FrozenEstimator():
            return _origins(step.estimator, width)
        case SelectorMixin():
            return np.flatnonzero(step.get_support())
        case SimpleImputer():
            kept = inputs[~pd.isna(step.statistics_) | step.keep_empty_features]
            return np.append(kept, step.indicator_.features_) if step.add_indicator else kept
        case preprocessing.OneHotEncoder():
            return np.repeat(inputs, _one_hot_widths(step))
        case Pipeline():
            for _, part in step.steps:
                if (origins := _origins(part, len(inputs))) is None:
                    return None
                inputs = inputs[origins]
            return inputs
        case ColumnTransformer():
            return _origins_by_parts(step, inputs)
    return None


def _one_hot_widths(encoder: Any) -> Indices:
    widths = np.array([len(categories) for categories in encoder.categories_])
    for column, rare in enumerate(getattr(encoder, "infrequent_categories_", ())):
        widths[column] -= 0 if rare is None else len(rare) - 1
    return widths if encoder.drop_idx_ is None else widths - pd.notna(encoder.drop_idx_)


def _origins_by_parts(transformer: Any, inputs: Indices) -> Indices | None:
    numbers = pd.DataFrame([inputs], columns=getattr(transformer, "feature_names_in_", None))
    origins = []
    for name, part, selection in transformer.transformers_:
        outputs = transformer.output_indices_[name]
        if outputs.stop == outputs.start:
            continue
        columns = np.ravel(_safe_indexing(numbers, selection, axis=1))
        if len(columns) == 1:  # Whatever the part does, as to a text, it has only this to go by.
            origins.append(np.repeat(columns, outputs.stop - outputs.start))
        elif (within := _origins(part, len(columns))) is None:
            return None
        else:
            origins.append(columns[within])
    return np.concatenate(origins)
