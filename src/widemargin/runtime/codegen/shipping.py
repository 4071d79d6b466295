"""Build every loop for every level of an architecture: `python -m … MACHINE FOLDER`."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

from widemargin.runtime.codegen.machine_code import shared_libraries
from widemargin.runtime.native.catalogue import all_variants
from widemargin.runtime.native.levels import levels_of

_variants = cache(all_variants)


def _build(machine: str, folder: Path, number: int) -> None:
    variant, levels = _variants()[number], levels_of(machine)
    for level, code in zip(levels, shared_libraries(variant, machine, levels), strict=True):
        (folder / level.name).mkdir(parents=True, exist_ok=True)
        (folder / level.name / f"{variant.name}.so").write_bytes(code)


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        # The solvers come last by name and take longest, so they start first.
        numbers = reversed(range(len(_variants())))
        list(pool.map(partial(_build, sys.argv[1], Path(sys.argv[2])), numbers))
