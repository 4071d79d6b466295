"""Build every loop for every level of an architecture: `python -m … MACHINE FOLDER`."""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from pathlib import Path

from widemargin.runtime.native.levels import Level, building_for, levels_of


def _build(machine: str, folder: Path, levels: list[Level]) -> None:
    """These levels have one size of vector, so Numba's part of the work serves them all."""
    building_for.append(levels[0])
    from widemargin.runtime.codegen.machine_code import shared_libraries
    from widemargin.runtime.native.catalogue import all_variants

    for variant in all_variants():
        for level, code in zip(levels, shared_libraries(variant, machine, levels), strict=True):
            (folder / level.name).mkdir(parents=True, exist_ok=True)
            (folder / level.name / f"{variant.name}.so").write_bytes(code)


if __name__ == "__main__":
    machine, folder = sys.argv[1], Path(sys.argv[2])
    alike = [list(each) for _, each in groupby(levels_of(machine), lambda x: x.vector_bytes)]
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
        for job in [pool.submit(_build, machine, folder, levels) for levels in alike]:
            job.result()
