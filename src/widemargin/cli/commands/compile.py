"""Compile every inner loop now, so that no later fit or prediction waits for it."""

import argparse
import time
import warnings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> None:
    import numba

    from widemargin.cli.summary import show
    from widemargin.cli.warm_up import STAGES

    try:
        numba.njit(cache=True)(run)  # Compiles nothing, but looks for a folder.
    except RuntimeError:
        raise OSError(
            "No folder for compiled code can be written to. Set NUMBA_CACHE_DIR to one that can."
        ) from None
    for heading, stage in STAGES.items():
        started = time.monotonic()
        with warnings.catch_warnings(action="ignore"):  # The data is random.
            stage()
        show(heading, [f"ready in {time.monotonic() - started:.1f} s"])
