"""Findings about the training data."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.explain.diagnosis.findings import Finding, listed
from widemargin.explain.fitted import Fitted, some
from widemargin.formats.terminal import rounded_text
from widemargin.kernels.rows import random_projection, summarise, used_columns

#: The least ratio of two columns' ranges, and of two classes' weights, that is reported.
_UNSCALED, _IMBALANCED = 100.0, 5.0
#: A message names this many rows or columns.
NAMED = 5


def columns(fitted: Fitted) -> Iterator[Finding]:
    if not fitted.has_features:
        return
    summary = summarise(fitted.X, fitted.kept, used := used_columns(fitted.X))

    def name(place: int) -> str:
        return fitted.column(place if used is None else int(used[place]))

    ranges = summary.high - summary.low
    varying = np.flatnonzero(ranges)
    if len(varying) > 1:
        *others, widest = varying[np.argsort(ranges[varying])]
        # A column that is nearly always zero may be narrow only because it is rare.
        is_common = summary.filled[others] > summary.n_rows / 2
        narrow = others[int(min([(len(others) - 1) // 2, *np.flatnonzero(is_common)[:1]]))]
        if ranges[widest] >= _UNSCALED * ranges[narrow]:
            scaler = "MaxAbsScaler" if sparse.issparse(fitted.X) else "StandardScaler"
            yield Finding(
                "unscaled_columns",
                f"The columns are on very different scales: column {name(widest)} spans "
                f"{rounded_text(ranges[widest])} and column {name(narrow)} only "
                f"{rounded_text(ranges[narrow])}. The wide ones drown the others, "
                "and slow the solver.",
                f"Scale the columns, for example with {scaler} in a Pipeline.",
            )
    # Sparse data has empty columns as a matter of course, and they cost nothing.
    is_expected = (summary.high == 0) & sparse.issparse(fitted.X)
    constant = np.flatnonzero((ranges == 0) & ~is_expected)
    if len(constant):
        names = listed([name(c) for c in constant[:NAMED]], len(constant))
        subject = f"Column {names} has" if len(constant) == 1 else f"Columns {names} have"
        yield Finding(
            "constant_columns",
            f"{subject} the same value in every row.",
            "Check that this is no loading mistake. A constant column tells the model nothing, and "
            "can be dropped.",
        )


def duplicates(fitted: Fitted) -> Iterator[Finding]:
    if fitted.model is not None and fitted.model.kernel.kind.is_callable:
        return
    rows, X = fitted.kept, fitted.X
    # Equal rows have equal random projections. Those that merely collide are weeded out below.
    keys, y = random_projection(X)[rows], pd.Series(fitted.targets.y[rows], rows)
    ends = y.groupby(keys)
    lowest, highest = ends.idxmin().to_numpy(), ends.idxmax().to_numpy()
    allowed = 2 * getattr(fitted.estimator, "epsilon", 0.0) * (not fitted.classes)
    clashes = fitted.targets.y[highest] - fitted.targets.y[lowest] > allowed
    pairs = np.sort([lowest[clashes], highest[clashes]], axis=0)
    same = np.asarray((X[pairs[0]] != X[pairs[1]]).sum(axis=1)).ravel() == 0
    if same.any():
        first, second = map(fitted.row, min(pairs.T[same].tolist()))
        more = f" There are {same.sum():,} such groups of rows." if same.sum() > 1 else ""
        yield Finding(
            "contradictory_duplicates",
            f"Rows {first} and {second} are identical but have different "
            f"{'labels' if fitted.classes else 'targets'}, so no model can fit both.{more}",
            "Correct them, or add a column that tells them apart. If they are honest noise, keep C "
            "moderate.",
        )


def imbalance(fitted: Fitted) -> Iterator[Finding]:
    if not fitted.classes:
        return
    targets, labels = fitted.targets, fitted.targets.y[fitted.kept]
    mass = np.bincount(labels, targets.weights[fitted.kept]) * targets.class_weights
    light, heavy = int(mass.argmin()), int(mass.argmax())
    if 0 < _IMBALANCED * mass[light] <= mass[heavy]:
        name = fitted.classes[light]
        found = np.mean(fitted.predictions(some(fitted.kept[labels == light], 1000)) == name)
        yield Finding(
            "imbalance",
            f"Class {fitted.classes[heavy]!r} outweighs class {name!r} by "
            f"{rounded_text(mass[heavy] / mass[light], 3)} to 1. The model gets {found:.0%} "
            f"of the training rows of {name!r} right.",
            "If that class matters, set class_weight='balanced', and judge by balanced accuracy.",
        )
