"""`python -m widemargin SCRIPT [ARGUMENTS]`: run a script with this package in `sklearn.svm`."""

import argparse
import runpy
import sys
from pathlib import Path

import widemargin


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m widemargin",
        description="Run a Python script with widemargin's estimators in sklearn.svm.",
    )
    parser.add_argument("script", help="the script, which needs no change")
    parser.add_argument("arguments", nargs="*", default=[], help="all passed on to the script")
    script = parser.parse_args(sys.argv[1:2]).script
    if not Path(script).is_file():
        parser.error(f"there is no script {script}. For the commands, run 'widemargin --help'.")
    widemargin.patch_sklearn()
    del sys.argv[0]
    if not sys.flags.safe_path:  # As `python SCRIPT` does, so that it can import its neighbours.
        sys.path[0] = str(Path(script).resolve().parent)
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
