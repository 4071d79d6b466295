"""A fitted kernel machine, as plain arrays in LIBSVM's arrangement."""

from dataclasses import dataclass
from itertools import combinations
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
        if len(self.coefficients) == 1:
            return sparse.csr_array(self.coefficients)
        classes = np.repeat(np.arange(len(self.n_support)), self.n_support)
        rows, columns = np.nonzero(self.coefficients)
        pairs = pair_numbers(len(self.n_support))[classes[columns], rows]
        return sparse.csr_array(
            (self.coefficients[rows, columns], (pairs, columns)),
            shape=(len(self.intercepts), len(self.support)),
        )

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
    first, second = np.triu_indices(n_classes, 1)
    numbers[first, second - 1] = numbers[second, first] = np.arange(len(first))
    return numbers


# The keys of the stored forms, in the order of the fields. They are part of the file format.
_MODEL_KEYS = "support", "vectors", "n_support", "coefficients", "intercepts", "sigmoids"
_MACHINE_KEYS = "formulation", "C", "nu", "epsilon"
_KERNEL_KEYS = "name", "gamma", "degree", "coef0", "function"


def machine_to_plain(machine: Machine) -> dict[str, Any]:
    values = machine.formulation, machine.C, machine.nu, machine.epsilon
    return dict(zip(_MACHINE_KEYS, values, strict=True))


def model_to_plain(model: KernelModel) -> dict[str, Any]:
    kernel = model.kernel
    of_kernel = kernel.name, kernel.gamma, kernel.degree, kernel.coef0, kernel.function
    vectors = model.support, model.vectors, model.n_support
    functions = model.coefficients, model.intercepts, model.sigmoids
    return {
        "machine": machine_to_plain(model.machine),
        "kernel": dict(zip(_KERNEL_KEYS, of_kernel, strict=True)),
        **dict(zip(_MODEL_KEYS, vectors + functions, strict=True)),
    }


def model_from_plain(plain: dict[str, Any]) -> KernelModel:
    machine = Machine(*(plain["machine"][key] for key in _MACHINE_KEYS))
    kernel = Kernel(*(plain["kernel"][key] for key in _KERNEL_KEYS))
    return KernelModel(machine, kernel, *(plain[key] for key in _MODEL_KEYS))
