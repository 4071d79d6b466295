"""From a file of either kind to the rows that an estimator learns from, or predicts."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widemargin.formats.files import FilePath
from widemargin.formats.libsvm.data import iter_libsvm, read_libsvm
from widemargin.runtime.arrays import Array, Matrix
from widemargin.tables.columns import choose_columns
from widemargin.tables.encoder import Column, Encoder, fit_encoder, is_wide_and_thin, raw_features
from widemargin.tables.reading.files import Dialect, is_table, iter_table, read_table
from widemargin.tables.table import Table, listed
from widemargin.tables.targets import check_classes, numeric_targets, read_targets


class Examples(NamedTuple):
    X: Matrix
    y: Array
    classifies: bool
    encoder: Encoder
    scaling: str
    target: str | None
    #: Each row's line in a table.
    lines: Array | None


def read_examples(
    path: FilePath,
    dialect: Dialect,
    target: str | None,
    *,
    classifies: bool | None = None,
    scaling: str | None = None,
    ignored: Sequence[str] = (),
    categorical: Sequence[str] = (),
) -> Examples:
    """Return the encoded rows. A file with no `target` column named is LIBSVM text."""
    columns: tuple[Column, ...] = ()
    decimal_comma, lines = False, None
    if target is not None:
        table = read_table(path, [target, *ignored, *categorical], dialect)
        position, *left_out = table.find([target, *ignored])
        target = table.names[position]
        table, y, classifies = read_targets(table, position, classifies)
        columns = choose_columns(table, {position, *left_out}, set(table.find(categorical)))
        raw, decimal_comma = raw_features(columns, table), table.has_decimal_commas
        lines = table.lines
    elif is_table(path):
        with closing(iter_table(path, [], dialect)) as tables:
            names = listed(next(tables).names, 20)
        raise ValueError(f"Name the column to predict, with --target. {path} has {names}.")
    elif ignored or categorical:
        raise ValueError(f"{path} is LIBSVM text, which has no columns to name.")
    else:
        raw, labels = read_libsvm(path)
        y, classifies = numeric_targets(labels, classifies)
    if classifies:
        check_classes(y, f"{path}" if target is None else f"Column {target!r} of {path}")
    # In data such as word counts, standardising would inflate the rare features.
    are_counts = is_wide_and_thin(raw) and all(column.categories is None for column in columns)
    scaling = scaling or ("unit" if are_counts else "standard")
    encoder = replace(fit_encoder(columns, raw, scaling), decimal_comma=decimal_comma)
    return Examples(encoder.transform(raw), y, classifies, encoder, scaling, target, lines)


def reread_examples(
    path: FilePath, dialect: Dialect, encoder: Encoder, target: str | None, classes: Array | None
) -> tuple[Matrix, Array]:
    """Return rows and targets, encoded for a trained model that has these `classes`."""
    if target is None:
        if is_table(path):
            raise ValueError(f"{path} is a table. Name the column to predict, with --target.")
        raw, labels = read_libsvm(path, n_features=encoder.n_features)
        X = encoder.transform(_narrowed(raw, encoder))
        y = numeric_targets(labels, classes is not None)[0]
    else:
        table = read_table(path, [target, *(column.name for column in encoder.columns)], dialect)
        (position,) = table.find([target])
        table, y, _ = read_targets(table, position, classes is not None)
        X = _features(table, encoder, [position])
    if classes is None:
        return X, y
    # A model from Python may have classes such as True or "1", which a file cannot tell apart.
    by_text = {str(label): label for label in classes.tolist()}
    return X, np.array([by_text.get(str(label), label) for label in y.tolist()])


def iter_queries(
    path: FilePath, dialect: Dialect, encoder: Encoder, kept: Sequence[str]
) -> Iterator[tuple[Matrix, list[Array]]]:
    """Yield encoded rows in parts, each with the cells of the `kept` columns."""
    if not (encoder.columns or kept or is_table(path)):
        for raw, _ in iter_libsvm(path, n_features=encoder.n_features):
            yield encoder.transform(_narrowed(raw, encoder)), []
        return
    wanted = [*(column.name for column in encoder.columns), *kept]
    categories = {text for column in encoder.columns for text in column.categories or ()}
    for table in iter_table(path, wanted, dialect, categories):
        positions = table.find(kept)
        yield _features(table, encoder, positions), [table.columns[p] for p in positions]


def _features(table: Table, encoder: Encoder, others: list[int]) -> Matrix:
    """Return encoded rows. With no column names, every column but the `others` is a feature."""
    if encoder.columns:
        return encoder.transform(table)
    names = [name for position, name in enumerate(table.names) if position not in others]
    if len(names) != encoder.n_features:
        raise ValueError(
            f"The model knows its {encoder.n_features} features by number, not by name, so a table "
            f"needs exactly those, in order. {table.source} has {len(names)}: {listed(names)}."
        )
    return encoder.transform(raw_features(tuple(map(Column, names)), table))


def _narrowed(raw: Matrix, encoder: Encoder) -> Matrix:
    if raw.shape[1] == (last := encoder.n_features):
        return raw
    warnings.warn(f"Features past index {last} are ignored: the model has none.", stacklevel=2)
    return raw[:, :last]
