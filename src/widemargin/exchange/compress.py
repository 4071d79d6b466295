"""`compress`."""

import copy
import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from tqdm.auto import tqdm

from widemargin.estimators.kernel.base import KernelEstimator
from widemargin.estimators.kernel.inputs import query_rows
from widemargin.estimators.table_model import TableModel
from widemargin.estimators.wrappers import described, unwrap
from widemargin.kernels.kernel import dense
from widemargin.models.model import KernelModel
from widemargin.models.prediction import Predictor, most_voted
from widemargin.models.reduced_set import STEPS, fit_reduced_set
from widemargin.runtime.arrays import Indices, Matrix
from widemargin.runtime.threads import thread_count

#: Sparse vectors that are wider than this stay sparse, so they are chosen and not moved.
_WIDE = 1000
#: The most kernel values to fit on, if that leaves ten rows for each vector.
_MOST_VALUES = 2**24


def compress(model: Any, X: Any, n_vectors: int) -> Any:
    """Return a model with fewer vectors, fitted to reproduce this one's decision values on X.

    It predicts, saves and exports like any other. It is no optimum, so it has no certificate, and
    its vectors are no training rows. Check it on rows that are not in X.

    Parameters
    ----------
    model : a fitted kernel machine, or a `Pipeline`, `TableModel` or other wrapper of one
    X : rows as for `predict`
        They should be like those that the model will meet, such as its training rows.
    n_vectors : int
        How many to keep, for all classes together. Prediction time is proportional to it.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from widemargin import SVC, compress
    >>> X, y = make_moons(1000, noise=0.3, random_state=0)
    >>> model = SVC().fit(X, y)
    >>> small = compress(model, X, 10)
    >>> len(small.support_vectors_), small.score(X, model.predict(X)) > 0.99
    (10, True)
    """
    unwrapped = unwrap(model)
    machine = unwrapped.estimator
    if not isinstance(machine, KernelEstimator):
        raise TypeError(
            f"compress needs one of widemargin's kernel machines, not {described(machine)}. A "
            "linear machine is small already, and from_sklearn converts one of scikit-learn's."
        )
    fitted = machine._fitted
    _check(fitted, n_vectors)
    rows = query_rows(machine, fitted.kernel, unwrapped.transform(X))
    small: Any = copy.copy(machine)
    small._model = _reduced(fitted, rows, int(n_vectors), thread_count(machine.n_jobs))
    small._prepared, small.certificate_, small._compressed = [], None, True
    result = unwrapped.around(small)
    for wrapper in unwrap(result).wrappers:
        if isinstance(wrapper, TableModel):  # They were another machine's.
            wrapper._errors = None
    return result


def _check(model: KernelModel, n_vectors: Any) -> None:
    if not model.kernel.has_features:
        raise ValueError(f"A model with a {model.kernel.name} kernel has no vectors to compress.")
    least, most = len(model.n_support), len(model.support)
    if not isinstance(n_vectors, Integral) or not least <= int(n_vectors) <= most:
        raise ValueError(
            f"n_vectors must be a whole number from {least}{', one for each class,' * (least > 1)} "
            f"to the {most:,} that the model has, but is {n_vectors!r}."
        )


def _reduced(model: KernelModel, X: Matrix, n_vectors: int, threads: int) -> KernelModel:
    stays_sparse = sparse.issparse(model.vectors) and X.shape[1] > _WIDE
    form, n_classes = sparse.csr_array if stays_sparse else dense, len(model.n_support)
    most = max(_MOST_VALUES // n_vectors, 10 * n_vectors)
    X = form(X[np.sort(np.random.default_rng(0).permutation(X.shape[0])[:most])])
    vectors, owners = form(model.vectors), np.repeat(np.arange(n_classes), model.n_support)
    predictor = Predictor(model)
    values = predictor.decision_values(X, threads)
    winners = most_voted(values, max(2, n_classes))
    counts = _counts(model.n_support, n_vectors)
    # The support vectors stand in where X has too few rows to settle the coefficients.
    is_scarce = np.full(n_classes, X.shape[0] < 5 * n_vectors)
    if n_classes > 2:
        is_scarce = np.bincount(winners, minlength=n_classes) < 5 * counts
    if len(added := np.flatnonzero(is_scarce[owners])):
        values = np.vstack([values, predictor.decision_values(vectors[added], threads)])
        X = (sparse.vstack if stays_sparse else np.vstack)([X, vectors[added]])
        winners = np.append(winners, owners[added])
    sizes = np.abs(model.coefficients).sum(axis=0)
    start = [_centres(vectors[owners == c], sizes[owners == c], n) for c, n in enumerate(counts)]
    with tqdm(total=STEPS, desc="Compressing", delay=1, leave=False, disable=None) as bar:
        small = fit_reduced_set(model, X, values, winners, start, bar.update)
    like = type(model.vectors) if sparse.issparse(model.vectors) else np.ascontiguousarray
    return replace(small, vectors=like(small.vectors))


def _counts(n_support: Indices, n_vectors: int) -> Indices:
    """Share the vectors among the classes in proportion, with one for each that has any."""
    counts = np.minimum(n_support, 1)
    for _ in range(n_vectors - counts.sum()):
        counts[np.argmax(n_support / np.maximum(counts, 1) * (counts < n_support))] += 1
    return counts


def _centres(vectors: Matrix, sizes: Any, count: int) -> Matrix:
    if sparse.issparse(vectors) or not count:
        return vectors[np.argsort(-sizes, kind="stable")[:count]]
    with warnings.catch_warnings(action="ignore"):  # Of vectors that are equal.
        means = KMeans(count, n_init=1, max_iter=20, random_state=0).fit(
            vectors, None, sizes + 1e-300
        )
    return np.clip(means.cluster_centers_, vectors.min(axis=0), vectors.max(axis=0))
