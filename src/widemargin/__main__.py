"""`python -m widemargin SCRIPT` or `-m MODULE`: run it with this package in `sklearn.svm`."""

import argparse
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

import widemargin


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m widemargin",
        description="Run a Python script or module with widemargin's estimators in sklearn.svm.",
    )
    parser.add_argument("-m", action="store_true", help="run a module, as python -m does")
    parser.add_argument("script", help="the script or the module, which needs no change")
    parser.add_argument("arguments", nargs="*", default=[], help="all passed on to it")
    own = 1 + (sys.argv[1:2] == ["-m"])
    given = parser.parse_args(sys.argv[1 : 1 + own])
    if not (find_spec(given.script.partition(".")[0]) if given.m else Path(given.script).is_file()):
        missing = f"there is no {'module' if given.m else 'script'} {given.script}"
        parser.error(f"{missing}. For the commands, run 'widemargin --help'.")
    widemargin.patch_sklearn()
    del sys.argv[:own]
    if given.m:
        runpy.run_module(given.script, run_name="__main__", alter_sys=True)
        return
    if not sys.flags.safe_path:  # As `python SCRIPT` does, so that it can import its neighbours.
        sys.path[0] = str(Path(given.script).resolve().parent)
    runpy.run_path(given.script, run_name="__main__")


if __name__ == "__main__":
    main()
