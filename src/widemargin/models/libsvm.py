"""A model as LIBSVM's tools see it, and the predictions that they make with it.

Rows here keep LIBSVM's numbering: column j holds index j. Column 0 is usually empty; for a
precomputed kernel it holds the row's serial number, and `KernelModel.support` is that minus 1.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.kernels.kernel import dense
from widemargin.models.model import KernelModel
from widemargin.models.prediction import Predictor, most_voted
from widemargin.models.probability import class_probabilities
from widemargin.runtime.arrays import Array, Floats, Matrix

N_DENSITY_MARKS = 10
#: LIBSVM keeps a class label in a C int.
LARGEST_LABEL = 2**31 - 1
NOISE_MODEL = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)


@dataclass(frozen=True, eq=False)
class LibsvmModel:
    model: KernelModel
    #: The whole number that names each class, in the model's order. Empty without classes.
    labels: Array = field(default_factory=lambda: np.empty(0))
    #: For regression: σ of the Laplace distribution of errors.
    noise_scale: float | None = None
    #: For one class: the decision values at which P(normal) steps up by a tenth.
    density_marks: Floats | None = None

    @property
    def regresses(self) -> bool:
        return self.model.machine.regresses

    @property
    def has_probabilities(self) -> bool:
        parts = self.model.sigmoids, self.noise_scale, self.density_marks
        return any(part is not None for part in parts)

    def values(self, X: Matrix, threads: int) -> Floats:
        """Return the decision values of a model that has a single function."""
        return self._reduced(X, threads, lambda values: values[:, 0])

    def predict(self, X: Matrix, threads: int, *, probabilities: bool = False) -> Floats:
        """Return a column of predictions, then with `probabilities` a column for each class."""
        if len(self.labels) == 1:
            return np.tile([self.labels[0], 1.0][: 1 + probabilities], (X.shape[0], 1))
        if len(self.labels):
            return self._reduced(X, threads, self._likeliest if probabilities else self._voted)
        values = self.values(X, threads)
        if self.regresses:
            return values[:, None]
        columns = [np.where(values > 0, 1.0, -1.0)]
        if probabilities and self.density_marks is not None:
            steps = np.searchsorted(self.density_marks, values, side="right")
            normal = np.clip(steps / N_DENSITY_MARKS, 0.001, 0.999)
            columns += [normal, 1 - normal]
        return np.column_stack(columns)

    def _voted(self, values: Floats) -> Array:
        return self.labels[most_voted(values, len(self.labels))][:, None].astype(np.float64)

    def _likeliest(self, values: Floats) -> Array:
        assert self.model.sigmoids is not None
        p = class_probabilities(values, self.model.sigmoids, len(self.labels))
        return np.column_stack([self.labels[p.argmax(axis=1)], p])

    def _reduced(self, X: Matrix, threads: int, reduce: Any) -> Floats:
        model = self.model
        if model.vectors is not None:  # A feature that only one side has still adds to distances.
            X = widened(X, model.vectors.shape[1])
            model = replace(model, vectors=widened(model.vectors, X.shape[1]))
        elif (needed := model.support.max(initial=-1) + 1) < X.shape[1]:
            X = dense(X[:, model.support + 1])
            model = replace(model, support=np.arange(len(model.support)))
        else:
            raise ValueError(
                f"The model needs precomputed kernel values up to index {needed}, but these rows "
                f"end at index {X.shape[1] - 1}."
            )
        return Predictor(model).decision_values(X, threads, reduce)


def widened(X: Matrix, width: int) -> Matrix:
    """Return the same CSR entries, in at least this many columns."""
    shape = X.shape[0], max(X.shape[1], width)
    return sparse.csr_array((X.data, X.indices, X.indptr), shape=shape)


def are_labels(numbers: Array) -> Array:
    """Return, for each number, whether LIBSVM accepts it as a class label."""
    return np.asarray((numbers == np.floor(numbers)) & (np.abs(numbers) <= LARGEST_LABEL))


def with_weightless_classes(model: KernelModel, weighted: Array) -> KernelModel:
    """Return a model of all classes, given one of those that `weighted` marks.

    As in LIBSVM, the others have no support vectors, and lose their pairs by an infinite intercept.
    """
    if weighted.all():
        return model
    first, second = (weighted[classes] for classes in np.triu_indices(len(weighted), 1))
    intercepts = np.select([first > second, first < second], [np.inf, -np.inf])
    intercepts[first & second] = model.intercepts
    n_support = np.zeros(len(weighted), np.intp)
    n_support[weighted] = model.n_support
    # Each class has a row of coefficients for each other class.
    coefficients = np.zeros((len(weighted) - 1, len(model.support)))
    classes = np.repeat(np.arange(len(weighted)), n_support)
    for own in np.flatnonzero(n_support):
        place = np.ix_(np.delete(weighted, own), classes == own)
        coefficients[place] = model.coefficients[:, classes == own]
    if (sigmoids := model.sigmoids) is not None:
        sigmoids = np.tile([[-1.0], [0.0]], len(intercepts))
        sigmoids[:, first & second] = model.sigmoids
    parts = n_support, coefficients, intercepts, sigmoids
    return KernelModel(model.machine, model.kernel, model.support, model.vectors, *parts)


def density_marks(values: Floats) -> Floats | None:
    """Return the values that cut each side of the boundary into equal bins, or None if too few.

    The method is "binning by density" of Que and Lin, One-class SVM probabilistic outputs.
    """
    half, values = N_DENSITY_MARKS // 2, np.sort(values)
    outside, inside = values[values < 0], values[values >= 0]
    if min(len(outside), len(inside)) < half:
        return None
    below = outside[np.arange(half) * len(outside) // half]
    above = inside[np.arange(1, half + 1) * len(inside) // half - 1]
    centres = np.concatenate([below, [0.0], above])
    return np.asarray((centres[:-1] + centres[1:]) / 2)


def laplace_scale(errors: Floats) -> float:
    """Return the mean absolute error σ, leaving out errors over five standard deviations, 5√2·σ."""
    sizes = np.abs(errors)
    return float(sizes[sizes <= 5 * np.sqrt(2) * sizes.mean()].mean())
