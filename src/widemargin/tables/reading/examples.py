"""From a table or from LIBSVM text to the rows that a model learns from, or predicts."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from widemargin.formats.files import FilePath
from widemargin.formats.libsvm.data import iter_libsvm, read_libsvm, read_rows
from widemargin.formats.limits import MAX_FEATURES
from widemargin.runtime.arrays import Array, Matrix
from widemargin.tables.columns import Roles
from widemargin.tables.encoder import Encoder
from widemargin.tables.features import Column, has_values, raw_features
from widemargin.tables.reading.files import Dialect, is_table, iter_table, joined, read_table
from widemargin.tables.table import Table, listed, spelling_key, warn
from widemargin.tables.targets import (
    Targets,
    as_classes,
    check_classes,
    numeric_targets,
    read_targets,
)


class Examples(NamedTuple):
    #: A table, which still holds the target's column, or the matrix of LIBSVM text.
    rows: Table | Matrix
    #: None if the rows are read without targets.
    targets: Targets | None
    #: The target's name, as the file spells it.
    target: str | None
    #: The index of the first feature in LIBSVM text.
    first_index: int = 1


def read_examples(
    path: FilePath,
    dialect: Dialect,
    target: str | None,
    roles: Roles,
    *,
    classifies: bool | None = None,
    has_targets: bool = True,
) -> Examples:
    """Return a file's training rows. `classifies` is None if the targets are to decide that."""
    if target is None and not is_table(path, dialect):
        if any(roles):
            raise ValueError(f"{path} is LIBSVM text, which has no columns to name.")
        examples = _read_libsvm_examples(path, dialect, classifies, has_targets)
    elif target is None and has_targets:
        with closing(iter_table(path, [], dialect)) as tables:
            names = listed(next(tables).names, 20)
        raise ValueError(f"Name the column to predict, with --target. {path} has {names}.")
    else:
        named = [name for names in roles for name in names]
        table, targets = read_table(path, [*filter(None, [target]), *named], dialect), None
        if target is not None:
            (position,) = table.find([target])
            target = table.names[position]
            if has_targets:
                apart = position in table.find(roles.categorical)
                table, targets = read_targets(table, position, classifies, apart)
        examples = Examples(table, targets, target)
    if examples.targets and examples.targets.classifies:
        source = f"{path}" if target is None else f"Column {target!r} of {path}"
        check_classes(examples.targets.y, source)
    return examples


def _read_libsvm_examples(
    path: FilePath, dialect: Dialect, classifies: bool | None, has_targets: bool
) -> Examples:
    """Indices start at 1, unless the file has an index 0, as scikit-learn writes by default."""
    rows = read_rows(path, first_index=0, encoding=dialect.encoding)
    X, first_index = rows.X, int(rows.X.indices.min(initial=1) > 0)
    if first_index == 0:
        warn(f"{path} has an index 0, so the model counts features from 0 in every file.")
    if (width := max(1, X.shape[1] - first_index)) > MAX_FEATURES:
        raise ValueError(f"{path} has more than the limit of {MAX_FEATURES:,} features.")
    X = type(X)((X.data, X.indices - first_index, X.indptr), (X.shape[0], width))
    X.eliminate_zeros()
    targets = numeric_targets(rows.leading[:, 0], classifies) if has_targets else None
    return Examples(X, targets, None, first_index)


def reread(
    path: FilePath,
    dialect: Dialect,
    encoder: Encoder,
    target: str | None,
    classes: Any,
    *,
    has_targets: bool = True,
    is_new: bool = False,
) -> tuple[Any, Array | None]:
    """Return a file's rows and targets, for a trained model that has these `classes`, or None.

    The rows are a data frame from `Encoder.typed`, or a matrix if the model has no column names.
    A file that `is_new` to the model loses the rows that `iter_queries` would skip.
    """
    y, classes = None, None if classes is None else np.asarray(classes).tolist()
    if target is None and not is_table(path, dialect) and not encoder.columns:
        X, labels = read_libsvm(path, **_libsvm_options(encoder, dialect))
        y = labels if has_targets else None
    elif target is None and has_targets:
        raise ValueError(f"Name the column of {path} that holds the targets, with --target.")
    else:
        targets = [target] if target is not None and has_targets else []
        wanted = [*targets, *encoder.names]
        parts = _new_rows(path, wanted, dialect, encoder)
        table = joined(parts if is_new else iter_table(path, wanted, dialect))
        if positions := table.find(targets):
            keys = {spelling_key(str(label)) for label in classes or ()}
            apart = len(keys) < len(classes or ())  # The model tells classes apart by their case.
            table, (y, _, _) = read_targets(table, positions[0], classes is not None, apart)
        X = encoder.typed(table) if encoder.columns else _in_order(table, encoder, positions)
    return X, y if y is None or classes is None else as_classes(y, classes)


def iter_queries(
    path: FilePath, dialect: Dialect, encoder: Encoder, kept: Sequence[str]
) -> Iterator[tuple[Table | Matrix, list[Array]]]:
    """Yield the rows to predict in parts, each with the cells of the `kept` columns."""
    if not (encoder.columns or kept or is_table(path, dialect)):
        yield from ((X, []) for X, _ in iter_libsvm(path, **_libsvm_options(encoder, dialect)))
        return
    for table in _new_rows(path, [*encoder.names, *kept], dialect, encoder):
        positions = table.find(kept)
        rows = table if encoder.columns else _in_order(table, encoder, positions)
        yield rows, [table.cells(position) for position in positions]


def _new_rows(
    path: FilePath, wanted: list[str], dialect: Dialect, encoder: Encoder
) -> Iterator[Table]:
    """Yield a file in parts, without the rows in which each of the model's columns is empty."""
    is_empty, categories = True, {text for column in encoder.columns for text in column.codes}
    for table in iter_table(path, wanted, dialect, categories):
        if encoder.columns and not (found := has_values(encoder.columns, table)).all():
            more = f", like {(~found).sum() - 1:,} more" * int((~found).sum() > 1)
            warn(
                f"{table.source}, {table.line(int(found.argmin()))}: skipped{more}, since it has "
                "no value in any of the model's columns."
            )
            table = table.take(found)
        if len(table):
            is_empty = False
            yield table
    if is_empty:
        raise ValueError(f"{path} has no row with a value in the model's columns.")


def _in_order(table: Table, encoder: Encoder, others: list[int]) -> Matrix:
    """Return every column but the `others`, for a model that knows its features by number."""
    names = [name for position, name in enumerate(table.names) if position not in others]
    if len(names) != encoder.n_features:
        raise ValueError(
            f"The model knows its {encoder.n_features} features by number, not by name, so a table "
            f"needs exactly those, in order. {table.source} has {len(names)}: {listed(names)}."
        )
    return raw_features(tuple(map(Column, names)), table)


def _libsvm_options(encoder: Encoder, dialect: Dialect) -> dict[str, Any]:
    """Rows are as wide as the model, or wider if the file has later features."""
    width, first_index = encoder.n_features, encoder.first_index
    return {"n_features": width, "first_index": first_index, "encoding": dialect.encoding}
