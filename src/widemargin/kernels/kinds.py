"""The table of kernels. Other code asks a `Kind` for a property, and never compares names.

A built-in kernel is a `Function` of a `Measure` of two rows. A new kernel is a new entry. If it
needs a new measure or function, mypy points at each `match` that lacks it. This module imports
no NumPy, so that the command line can list the kernels at once.
"""

from dataclasses import dataclass
from enum import Enum, auto


class Measure(Enum):
    """The number m that a kernel takes from two rows x and z."""

    PRODUCT = auto()  # x·z
    SQUARED_DISTANCE = auto()  # ‖x − z‖²
    MANHATTAN_DISTANCE = auto()  # Σ|xⱼ − zⱼ|
    CHI2_DISTANCE = auto()  # Σ (xⱼ − zⱼ)²/(xⱼ + zⱼ), for features of at least 0
    COSINE = auto()  # x·z / (‖x‖·‖z‖), and 0 if either row is all zeros
    TANIMOTO = auto()  # x·z / (x·x + z·z − x·z), and 0 likewise


class Function(Enum):
    """What a kernel does with its measure m."""

    IDENTITY = auto()  # m
    POWER = auto()  # (γ·m + coef0)^degree
    TANH = auto()  # tanh(γ·m + coef0)
    DECAY = auto()  # exp(−γ·m)


_PARAMETERS = {
    Function.IDENTITY: (),
    Function.POWER: ("degree", "gamma", "coef0"),
    Function.TANH: ("gamma", "coef0"),
    Function.DECAY: ("gamma",),
}
#: What `formulas.py` can compute. None stands for a kernel that the user supplies.
_MEASURES = {
    Function.IDENTITY: (Measure.PRODUCT, Measure.COSINE, Measure.TANIMOTO, None),
    Function.POWER: (Measure.PRODUCT,),
    Function.TANH: (Measure.PRODUCT,),
    Function.DECAY: (Measure.SQUARED_DISTANCE, Measure.MANHATTAN_DISTANCE, Measure.CHI2_DISTANCE),
}


@dataclass(frozen=True)
class Kind:
    #: None if rows are not vectors of features, so that the user supplies the kernel's values.
    of: Measure | None
    function: Function = Function.IDENTITY
    #: Whether K is positive semi-definite for all rows, given coef0 ≥ 0. None if it is the user's.
    positive_definite: bool | None = True
    #: The range that a search tries by default, in multiples of `gamma="scale"`.
    gammas: tuple[float, float] | None = None
    #: Whether X holds kernel values, with a column for each training row.
    is_precomputed: bool = False

    def __post_init__(self) -> None:
        if self.of not in _MEASURES[self.function]:
            raise NotImplementedError(f"No compiled formula gives {self.function} of {self.of}.")

    @property
    def parameters(self) -> tuple[str, ...]:
        """Which of degree, gamma and coef0 affect it."""
        return _PARAMETERS[self.function]

    @property
    def has_features(self) -> bool:
        """Whether rows are vectors of numbers, rather than kernel values or arbitrary objects."""
        return self.of is not None

    @property
    def is_callable(self) -> bool:
        return self.of is None and not self.is_precomputed

    @property
    def is_linear(self) -> bool:
        """Whether f(x) = w·x + b."""
        return self.of is Measure.PRODUCT and self.function is Function.IDENTITY

    @property
    def decays(self) -> bool:
        """Whether K is 1 for equal rows, and falls to 0 with their distance at the rate gamma."""
        return self.function is Function.DECAY

    @property
    def shift_invariant(self) -> bool:
        """Whether adding one vector to every row leaves K as it is."""
        return self.of in (Measure.SQUARED_DISTANCE, Measure.MANHATTAN_DISTANCE)


KINDS = {
    "linear": Kind(Measure.PRODUCT),
    "poly": Kind(Measure.PRODUCT, Function.POWER, gammas=(2**-4, 2)),
    "rbf": Kind(Measure.SQUARED_DISTANCE, Function.DECAY, gammas=(2**-6, 2**4)),
    "sigmoid": Kind(Measure.PRODUCT, Function.TANH, positive_definite=False, gammas=(2**-4, 2)),
    "laplacian": Kind(Measure.MANHATTAN_DISTANCE, Function.DECAY, gammas=(2**-6, 2**4)),
    "chi2": Kind(Measure.CHI2_DISTANCE, Function.DECAY, gammas=(2**-4, 2**6)),
    "cosine": Kind(Measure.COSINE),
    "tanimoto": Kind(Measure.TANIMOTO),
    "precomputed": Kind(None, positive_definite=None, is_precomputed=True),
    "callable": Kind(None, positive_definite=None),
}
#: What an estimator's `kernel` may be, besides a function.
NAMES = tuple(name for name, kind in KINDS.items() if not kind.is_callable)
#: Those that work on features.
BUILT_IN = tuple(name for name, kind in KINDS.items() if kind.has_features)


def kind_of(kernel: object) -> Kind:
    """The entry for an estimator's `kernel` parameter: a name, or a function."""
    return KINDS["callable" if callable(kernel) else str(kernel)]
