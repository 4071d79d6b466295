"""Rules for parameters, and the message for one that breaks its rule."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np


class ParameterError(ValueError, TypeError):
    """Caught as either kind, like scikit-learn's error for a bad parameter."""


@dataclass(frozen=True)
class Rule:
    wanted: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.wanted} or {other.wanted}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def number(wanted: str, holds: Callable[[Any], bool]) -> Rule:
    return Rule(wanted, lambda value: isinstance(value, Real) and holds(value))


def integer_from(least: int) -> Rule:
    return Rule(
        f"an integer of at least {least}",
        lambda value: isinstance(value, Integral) and int(value) >= least,
    )


def one_of(*options: str) -> Rule:
    return Rule(
        " or ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options
    )


NONE = Rule("None", lambda value: value is None)
BOOLEAN = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
FINITE = number("a finite number", math.isfinite)
POSITIVE = number("a finite number above 0", lambda value: 0 < value < math.inf)
NON_NEGATIVE = number("a finite number of at least 0", lambda value: 0 <= value < math.inf)
VERBOSE = BOOLEAN | integer_from(0)
N_JOBS = NONE | Rule("an integer other than 0", lambda v: isinstance(v, Integral) and v != 0)
CLASS_WEIGHT = NONE | one_of("balanced") | Rule("a dict", lambda value: isinstance(value, dict))
RANDOM_STATE = (
    NONE | integer_from(0) | Rule("a RandomState", lambda v: isinstance(v, np.random.RandomState))
)


def check_parameters(owner: str, values: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    for name, rule in rules.items():
        if not rule.accepts(values[name]):
            raise ParameterError(
                f"The {name!r} parameter of {owner} must be {rule.wanted}. "
                f"Got {values[name]!r} instead."
            )
