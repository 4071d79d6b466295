"""Solve a constrained problem by Lagrange multipliers and the KKT conditions."""

import argparse
import re
from pathlib import Path
from typing import Any


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # argparse takes "-x^2" for an option unless it looks like a negative number.
    parser._negative_number_matcher = re.compile(r"-[^-]")
    parser.epilog = "example: widemargin lagrange 'x*y' 'x + y = 10' 'x, y >= 0' --maximize"
    parser.add_argument("objective", help="a formula, such as 'x^2 + y^2'")
    parser.add_argument(
        "constraints", nargs="*", default=[], help="such as 'x + y = 1' and '0 <= x <= 1'"
    )
    parser.add_argument("--maximize", action="store_true", help="maximise (default: minimise)")
    parser.add_argument(
        "--parameters",
        metavar="NAMES",
        help="positive constants that stay symbols in the answer, such as 'p, q, m'",
    )
    parser.add_argument(
        "--check", metavar="POINT", help="test the KKT conditions at a point, such as 'x=1, y=1/2'"
    )
    parser.add_argument(
        "--plot",
        metavar="FILE",
        type=Path,
        help="draw a problem in two variables (.png, .svg, .pdf)",
    )
    parser.add_argument(
        "--max-time", metavar="SECONDS", type=float, default=30, help="time limit (default: 30)"
    )


def run(arguments: argparse.Namespace) -> None:
    from widemargin import lagrange

    problem = arguments.objective, arguments.constraints
    options = {"maximize": arguments.maximize, "max_time": arguments.max_time}
    if arguments.parameters and (arguments.plot or arguments.check is not None):
        raise ValueError("--check and --plot need a number in place of each parameter")
    if arguments.check is not None:
        if arguments.plot:
            raise ValueError("give --check or --plot, not both")
        print(lagrange.check_kkt(*problem, _read_point(arguments.check), **options))
        return
    solution = lagrange.solve(*problem, parameters=arguments.parameters or (), **options)
    print(solution)
    if arguments.plot:
        figure: Any = lagrange.plot(solution).figure
        figure.savefig(arguments.plot, dpi=150, bbox_inches="tight")


def _read_point(text: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in text.split(",")]
    point = {name.strip(): number for name, _, number in pairs if number}
    if len(point) < len(pairs):
        raise ValueError(f"--check needs each variable once, as in 'x=1, y=1/2', not {text!r}")
    return point
