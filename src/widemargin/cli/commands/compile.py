"""Build any inner loop that is not yet built, so that no later fit waits for it."""

import argparse
import time


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> None:
    from widemargin.cli.summary import show
    from widemargin.runtime.native import libraries
    from widemargin.runtime.native.catalogue import all_variants
    from widemargin.runtime.native.levels import current_level

    started, level = time.monotonic(), current_level().name
    missing = [variant for variant in all_variants() if not libraries.is_built(variant)]
    if not missing:
        show("Loops", [f"all are already built for {level}"])
        return
    show("Loops", [f"building {len(missing)} for {level}, in {libraries.cache_folder()}"])
    for variant in missing:
        libraries.build(variant)
    show("Ready", [f"in {time.monotonic() - started:.1f} s"])
