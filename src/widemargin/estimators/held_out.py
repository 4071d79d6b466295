"""Folds for scikit-learn's estimators, and what a model does on rows that it has not seen."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import betainc
from sklearn import model_selection as selection
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing, check_array, get_tags

from widemargin.estimators.evaluation import Evaluation, evaluate
from widemargin.estimators.inputs import checked_weights
from widemargin.estimators.wrappers import unwrap
from widemargin.kernels.kinds import Kind, kind_of
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.tables.table import TableWarning
from widemargin.training.folds import N_FOLDS, Fold, Grouping, copies_among, split

#: Past this many rows, one held-out fifth is a precise enough test.
MANY_ROWS = 10_000
#: How the warning begins that held-out rows gave no probabilities.
_NO_SKILL = "Held-out rows show no skill"
#: Returns a model's parameters, given only a fold's training rows and their numbers.
Choose = Callable[[Any, Indices], dict[str, Any]]


def make_folds(
    X: Any,
    y: Array,
    cv: Any,
    classifies: bool,
    grouping: Grouping | None = None,
    *,
    weights: Floats | None = None,
    shuffle: bool = True,
    kind: Kind | None = None,
) -> list[Fold]:
    """Return a splitter's folds as they are. If `cv` is a count, return up to that many of ours.

    Ours keep to copies, groups and time, and classes keep their shares. There are none if there
    are too few rows to train on each. X holds the rows as a kernel of this `kind` reads them.
    """
    if not isinstance(cv := N_FOLDS if cv is None else cv, Integral):
        splitter, rows = selection.check_cv(cv, y, classifier=classifies), np.arange(len(y))
        parts = splitter.split(X, y, grouping and grouping.numbers)
        return [Fold(rows[train], rows[test]) for train, test in parts]
    labels = np.unique(y, return_inverse=True)[1] if classifies else np.zeros(len(y), np.intp)
    weights = np.ones(len(y)) if weights is None else weights
    copies, kept = copies_among(X, y, weights, kind), np.flatnonzero(weights)
    if grouping is None and copies.max() + 1 == len(kept):
        parts = _plain_folds(labels[kept], int(cv), classifies, shuffle)
        folds = [Fold(kept[train], kept[test]) for train, test in parts]
    else:
        folds = split(copies, labels, weights, int(cv), grouping)
    trainable = [fold for fold in folds if len(set(labels[fold.train])) > classifies]
    if grouping and grouping.in_time:  # The earliest periods may have only one class.
        return trainable if grouping.numbers.max() > 1 else []
    return folds if len(trainable) == len(folds) else []


def _plain_folds(labels: Indices, count: int, classifies: bool, shuffle: bool) -> list[Any]:
    """Rows that nothing ties together get scikit-learn's folds, so that scores can be compared."""
    if (count := min(count, np.bincount(labels).max())) < 2:
        return []
    kind = selection.StratifiedKFold if classifies else selection.KFold
    splitter = kind(count, shuffle=shuffle, random_state=0 if shuffle else None)
    with warnings.catch_warnings(action="ignore"):  # A rare class need not be in every fold.
        return list(splitter.split(labels, labels))


def grouping_of(model: Any) -> Grouping | None:
    """Return what a fitted model, or one inside it, was told of its training rows."""
    told = (vars(wrapper).get("_grouping") for wrapper in unwrap(model).wrappers)
    return next(filter(None, told), None)


def folds_of(model: Any, features: Any, y: Any, weights: Floats | None = None) -> list[Fold]:
    """Return folds of a fitted model's training rows, which keep to all that it was told.

    `features` are those rows as the machine inside it reads them.
    """
    machine, _, wrappers = unwrap(model)
    splitters = (vars(wrapper).get("cv") for wrapper in wrappers)
    cv = next((cv for cv in splitters if hasattr(cv, "split") or isinstance(cv, list)), N_FOLDS)
    kind = kind_of(getattr(machine, "kernel", "linear"))
    if not kind.is_callable:
        features = check_array(features, accept_sparse="csr", dtype=np.float64, order="C")
    told = is_classifier(machine), grouping_of(model)
    return make_folds(features, np.ravel(y), cv, *told, weights=weights, kind=kind)


def method_of(
    folds: list[Fold], n_rows: int, grouping: Grouping | None, is_nested: bool = False
) -> str:
    """Say how the rows were held out."""
    count = sum(len(fold.test) for fold in folds)
    method = f"{len(folds)}-fold {'nested ' * is_nested}cross-validation"
    if count < n_rows:
        method = f"{count:,} held-out rows{' that the search never saw' * is_nested}"
    if grouping is None:
        return method
    if grouping.in_time:
        return f"{method}, each later in {grouping.name!r} than its training rows"
    return f"{method}, with no {repr(grouping.name) if grouping.name else 'group'} on both sides"


def cross_evaluate(
    model: Any,
    X: Any,
    y: Any,
    folds: list[Fold],
    on_fit: Callable[[Any], object] = lambda _: None,
    grouping: Grouping | None = None,
    choose: Choose | None = None,
    **params: Any,
) -> Evaluation:
    """Return one evaluation of all the held-out rows, each predicted by a copy of `model`.

    `on_fit` is called with each fitted copy. `params` have a value for each row, and go to `fit`.
    So does `grouping`, as `groups`, for the copy's own folds. `choose` tunes each copy.
    """
    X, parts = X.tocsr() if sparse.issparse(X) else X, []
    with warnings.catch_warnings():
        # These have been said of the whole table and its model, if they are true of them.
        warnings.filterwarnings("ignore", category=TableWarning)
        warnings.filterwarnings("ignore", _NO_SKILL)
        for train, test in folds:
            known, new = _safe_indexing(X, train), _safe_indexing(X, test)
            if get_tags(model).input_tags.pairwise:
                known, new = np.asarray(known)[:, train], np.asarray(new)[:, train]
            own = {name: _safe_indexing(values, train) for name, values in params.items()}
            own |= {"groups": grouping.take(train)} if grouping else {}
            fitted = clone(model).set_params(**choose(known, train) if choose else {})
            fitted.fit(known, _safe_indexing(y, train), **own)
            parts.append(evaluate(fitted, new, _safe_indexing(y, test)))
            on_fit(fitted)
    classes = sorted({label for part in parts for label in part.classes})

    def joined(name: str, needs_same_classes: bool = False) -> Any:
        values = [getattr(part, name) for part in parts]
        if needs_same_classes and (values[0] is None or any(p.classes != classes for p in parts)):
            return None
        return np.concatenate(values)

    return Evaluation(
        joined("truth"),
        joined("predicted"),
        classes,
        joined("decision", needs_same_classes=True),
        joined("probabilities", needs_same_classes=True),
        np.concatenate([test for _, test in folds]),
        parts[0].is_balanced,
        positive=parts[0].positive,
    )


def anomaly_cut(machine: Any, X: Any, weights: Any, grouping: Grouping | None) -> float:
    """Return the decision value below which about the share ν of new rows lies.

    A fit bounds that share only for its own rows, each of which counts in its own score. So the
    threshold is the ν-quantile of held-out values, as shares of Σα. A fold has fewer rows, which
    raises its scores f + ρ about as much as it lowers its values f, so f + ρ/2 is compared.
    """
    weights = checked_weights(weights, X.shape[0])
    kind, unlabelled = kind_of(machine.kernel), np.zeros(len(weights))
    folds = make_folds(X, unlabelled, N_FOLDS, False, grouping, weights=weights, kind=kind)
    if not (folds := folds[-1:] if len(weights) > MANY_ROWS else folds):
        return 0.0
    copy = clone(machine).set_params(checkpoint=None, verbose=False)
    if "gamma" in kind.parameters:
        copy.gamma = machine._gamma
    scores = []
    for train, test in folds:
        rows = X[:, train] if kind.is_precomputed else X
        copy.fit(rows[train], sample_weight=weights[train])
        scores.append(
            (copy.decision_function(rows[test]) + copy.offset_ / 2) / copy.dual_coef_.sum()
        )
    shares = weights[np.concatenate([test for _, test in folds])]
    least = _smooth_quantile(np.concatenate(scores), shares, machine.nu)
    return float(least * machine.dual_coef_.sum() - machine.offset_[0] / 2)


def _smooth_quantile(values: Floats, weights: Floats, share: float) -> float:
    """Harrell and Davis's mean of the sorted values, which varies less than any one of them."""
    order, size = values.argsort(), weights.sum() ** 2 / (weights @ weights) + 1
    ends = np.append(0, np.minimum(weights[order].cumsum() / weights.sum(), 1))
    return float(
        np.diff(betainc(size * share, max(size * (1 - share), 1e-9), ends)) @ values[order]
    )
