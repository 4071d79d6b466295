"""A fitted kernel machine, as plain arrays in LIBSVM's arrangement."""

from dataclasses import dataclass
from itertools import combinations
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.kernels.kernel import Kernel
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.solvers.dual.formulations import Machine


@dataclass(frozen=True, eq=False)
class KernelModel:
    """One decision function, or one for each pair of classes (0, 1), (0, 2), …, (1, 2), ….

    A pair's function is positive for its first class. Support vectors are grouped by class; one of
    class c has a coefficient against each other class d, in row d − (d > c) of `coefficients`.
    """

    machine: Machine
    kernel: Kernel
    #: The training row of each support vector.
    support: Indices
    #: Those rows: a `Matrix`, whatever a callable kernel compares, or None if K is precomputed.
    vectors: Any
    #: Support vectors of each class; a single count if there are no classes.
    n_support: Indices
    coefficients: Floats
    intercepts: Floats
    #: Rows A and B of P(first class | f) = 1 / (1 + exp(A·f + B)), for each pair.
    sigmoids: Floats | None = None

    def pair_coefficients(self) -> Any:
        """A CSR matrix with each decision function's coefficient on every support vector."""
        classes = np.repeat(np.arange(len(self.n_support)), self.n_support)
        columns, rows = np.nonzero(self.coefficients.T)
        pairs = pair_numbers(max(2, len(self.n_support)))[classes[columns], rows]
        order, n_pairs = pairs.argsort(kind="stable"), len(self.intercepts)
        starts = pairs[order].searchsorted(np.arange(n_pairs + 1))
        arrays = self.coefficients[rows, columns][order], columns[order], starts
        return sparse.csr_array(arrays, shape=(n_pairs, len(self.support)))

    def linear_weights(self) -> Matrix:
        """w = Σ aᵢxᵢ for each decision function; sparse if the support vectors are."""
        return self.pair_coefficients() @ self.vectors


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    return list(combinations(range(n_classes), 2))


def pair_sign(n_classes: int) -> float:
    """From the core's signs to scikit-learn's, in which a lone pair's second class is +1."""
    return -1.0 if n_classes == 2 else 1.0


def pair_numbers(n_classes: int) -> Indices:
    """Entry [c, row] is the pair that row `row` of class c's coefficients belongs to."""
    numbers = np.empty((n_classes, n_classes - 1), np.intp)
    first, second = np.nonzero(~np.tri(n_classes, dtype=bool))
    numbers[first, second - 1] = numbers[second, first] = np.arange(len(first))
    return numbers


# The keys below are part of the stored format.


def machine_to_plain(m: Machine) -> dict[str, Any]:
    numbers = {"C": m.C, "nu": m.nu, "epsilon": m.epsilon, "quantile": m.quantile}
    return {"formulation": m.formulation, **numbers}


def machine_from_plain(plain: dict[str, Any]) -> Machine:
    """Formats 1 and 2 fit only the median."""
    fields = itemgetter("formulation", "C", "nu", "epsilon", "quantile")
    return Machine(*fields({"quantile": 0.5} | plain))


def model_to_plain(model: KernelModel) -> dict[str, Any]:
    kernel = model.kernel
    numbers = {"gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
    return {
        "machine": machine_to_plain(model.machine),
        "kernel": {"name": kernel.name, **numbers, "function": kernel.function},
        "support": model.support,
        "vectors": model.vectors,
        "n_support": model.n_support,
        "coefficients": model.coefficients,
        "intercepts": model.intercepts,
        "sigmoids": model.sigmoids,
    }


def model_from_plain(plain: dict[str, Any]) -> KernelModel:
    machine = machine_from_plain(plain["machine"])
    kernel = Kernel(*itemgetter("name", "gamma", "degree", "coef0", "function")(plain["kernel"]))
    arrays = itemgetter("support", "vectors", "n_support", "coefficients", "intercepts", "sigmoids")
    return KernelModel(machine, kernel, *arrays(plain))
