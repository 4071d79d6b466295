"""Each kernel of `KINDS` in the form that `fused.py` computes, and the rounding that incurs."""

from typing import NamedTuple, assert_never

import numpy as np

from widemargin.kernels import fused
from widemargin.kernels.fused import Formula
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.kinds import Function, Measure
from widemargin.runtime.arrays import Floats


class Tuned(NamedTuple):
    formula: Formula
    #: Each row's term in the formula.
    terms: Floats
    #: Rounding changes K(x, z) by about the product of the two rows' sensitivities, in epsilons.
    sensitivity: Floats


def pairing_of(kernel: Kernel) -> int:
    match kernel.kind.of:
        case Measure.PRODUCT | Measure.SQUARED_DISTANCE | Measure.COSINE | Measure.TANIMOTO | None:
            return fused.PRODUCT
        case Measure.MANHATTAN_DISTANCE:
            return fused.OVERLAP
        case Measure.CHI2_DISTANCE:
            return fused.HARMONIC
        case unknown:
            assert_never(unknown)


def tune(kernel: Kernel, norms: Floats) -> Tuned:
    """`norms` holds each row's ‖x‖² if the pairing is the product, and otherwise its ‖x‖₁."""
    pairing, measure = pairing_of(kernel), kernel.kind.of
    match kernel.kind.function:
        case Function.DECAY:  # exp(−γ·distance) = 2^(−rate·(‖x‖ + ‖z‖ − 2Σψ)), or 4Σψ for χ².
            rate = kernel.gamma * fused.LOG2_E
            scale = rate * (4 if pairing == fused.HARMONIC else 2)
            formula = Formula(pairing, fused.POWER_OF_TWO, 1, scale)
            # K vanishes unless z is near x, so the smaller of their terms bounds the error.
            return Tuned(formula, -rate * norms, np.sqrt(1 + 3 * rate * norms))
        case Function.IDENTITY if measure is Measure.COSINE:
            return Tuned(Formula(pairing, fused.COSINE, 1, 1.0), np.sqrt(norms), 2.0 + 0 * norms)
        case Function.IDENTITY if measure is Measure.TANIMOTO:
            return Tuned(Formula(pairing, fused.TANIMOTO, 1, 1.0), norms, 2.0 + 0 * norms)
        case Function.IDENTITY:
            return Tuned(Formula(pairing, fused.POWER, 1, 1.0), 0 * norms, np.sqrt(norms))
        case Function.POWER | Function.TANH:
            terms = np.full(len(norms), kernel.coef0 / 2)
            largest = kernel.gamma * norms + abs(kernel.coef0)  # By the Cauchy–Schwarz inequality.
            if kernel.kind.function is Function.TANH:
                formula = Formula(pairing, fused.TANH, 1, kernel.gamma)
                return Tuned(formula, terms, np.sqrt(1 + largest))
            formula = Formula(pairing, fused.POWER, kernel.degree, kernel.gamma)
            return Tuned(formula, terms, np.sqrt(largest**kernel.degree * max(kernel.degree, 1)))
        case unknown:
            assert_never(unknown)


def diagonal(kernel: Kernel, norms: Floats) -> Floats:
    """K(x, x) for each row."""
    if kernel.kind.decays:
        return np.ones(len(norms))
    return kernel.of_measure(norms if kernel.kind.of is Measure.PRODUCT else np.sign(norms))
