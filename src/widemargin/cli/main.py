"""The `widemargin` command.

Each subcommand is a module with a one-line docstring, `add_arguments(parser)` and `run(arguments)`.
It imports NumPy and the rest inside `run`, so that `--help` answers at once.
"""

import argparse
from collections.abc import Sequence
from functools import partial

import widemargin
from widemargin.cli.commands import (
    compile,
    compress,
    convert,
    demo,
    evaluate,
    explain,
    lagrange,
    predict,
    train,
    tune,
)
from widemargin.cli.failures import run_command
from widemargin.cli.options import Once
from widemargin.cli.process import collect_garbage_seldom

_COMMANDS = (demo, train, predict, evaluate, tune, explain, compress, convert, lagrange, compile)


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        collect_garbage_seldom()
    parser = argparse.ArgumentParser(
        prog="widemargin",
        description="Fast, certified support vector machines that show their work.",
        epilog="Run 'widemargin COMMAND --help' for a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {widemargin.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name, summary = module.__name__.rpartition(".")[2], module.__doc__
        # An abbreviated flag would break on the day that a similar one is added.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.register("action", None, Once)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    return run_command(partial(arguments.run, arguments))
