"""The levels of each architecture for which loops are built, and the one that this process uses."""

import os
import platform
from functools import cache
from typing import NamedTuple

# NumPy asks the processor, and also whether the system saves the wide registers.
from numpy._core._multiarray_umath import __cpu_features__


class Level(NamedTuple):
    #: LLVM's name for the processor.
    name: str
    #: The size of a `simd` vector: enough registers to hide the latency of a multiply-add, and so
    #: few that a loop's vectors stay in them.
    vector_bytes: int
    #: NumPy's names for what it needs beyond the level below.
    features: tuple[str, ...] = ()


_GENERIC = Level("generic", 128)
_X86_64 = (
    Level("x86-64-v2", 128),  # NumPy itself needs this much.
    Level("x86-64-v3", 128, ("AVX2", "FMA3", "F16C")),
    Level("x86-64-v4", 256, ("AVX512F", "AVX512BW", "AVX512CD", "AVX512DQ", "AVX512VL")),
)


#: A process that builds a wheel, and runs no loop, puts its level here before it imports `simd`.
building_for: list[Level] = []


def levels_of(machine: str) -> tuple[Level, ...]:
    """Return an architecture's levels, the lowest first."""
    return _X86_64 if machine.lower() in ("x86_64", "amd64") else (_GENERIC,)


def supported_levels() -> list[Level]:
    supported = []
    for level in levels_of(platform.machine()):
        if not all(__cpu_features__.get(feature) for feature in level.features):
            break
        supported.append(level)
    return supported


@cache
def current_level() -> Level:
    """Return the best level that this machine supports and WIDEMARGIN_CPU_LEVEL allows."""
    if building_for:
        return building_for[0]
    names = [level.name for level in levels_of(platform.machine())]
    highest = os.environ.get("WIDEMARGIN_CPU_LEVEL") or names[-1]
    if highest not in names:
        raise ValueError(f"WIDEMARGIN_CPU_LEVEL is {highest!r}. Choose from {', '.join(names)}.")
    return supported_levels()[: names.index(highest) + 1][-1]
