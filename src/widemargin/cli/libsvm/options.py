"""Arguments as LIBSVM's tools read them: one-letter options with values, then file names."""

import math
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

from widemargin.cli.failures import run_command
from widemargin.cli.process import collect_garbage_seldom
from widemargin.formats.terminal import printable


class UsageError(Exception):
    """The arguments have the wrong form, so the usage is shown."""


class Option(NamedTuple):
    flag: str
    values: list[str]

    def number(self, place: int = 0) -> float:
        try:
            number = float(self.values[place])
        except ValueError:
            number = math.nan
        if math.isnan(number):
            raise ValueError(f"{self.flag} needs a number, but got {self.values[place]!r}.")
        return number

    def finite(self, place: int = 0) -> float:
        if math.isinf(number := self.number(place)):
            raise ValueError(f"{self.flag} needs a finite number, but got {self.values[place]!r}.")
        return number

    def whole(self) -> int:
        if not (number := self.number()).is_integer() or abs(number) >= 2**31:
            raise ValueError(f"{self.flag} needs a whole number, but got {self.values[0]!r}.")
        return int(number)


class Arguments(NamedTuple):
    options: list[Option]
    files: list[str]

    def last(self, letter: str, *default: str) -> Option:
        """Return the last option with this letter, or else one with the default values."""
        given = [option for option in self.options if option.flag[1] == letter]
        return given[-1] if given else Option(f"-{letter}", list(default))

    def has(self, letter: str) -> bool:
        return any(option.flag[1] == letter for option in self.options)


def split_arguments(words: list[str], n_values: Mapping[str, int], n_files: range) -> Arguments:
    """Split options from files. One letter names an option, and its values may be negative."""
    options = []
    while words and words[0].startswith("-"):
        flag, count = words[0], n_values.get(words[0][1:2])
        if count is None:
            raise UsageError(f"Unknown option: {flag}")
        options.append(Option(flag, words[1 : 1 + count]))
        words = words[1 + count :]
    if late := [word for word in words if word.startswith("-")]:
        raise UsageError(f"Options go before the file names: {late[0]}")
    if len(words) not in n_files:
        raise UsageError
    return Arguments(options, words)


def warn(message: str) -> None:
    print(f"WARNING: {printable(message)}", file=sys.stderr)


def run_tool(usage: str, run: Callable[[list[str]], None], words: list[str] | None) -> int:
    """Return the exit status. Without `words`, the arguments are those of the process."""
    given = sys.argv[1:] if words is None else words
    if words is None:
        collect_garbage_seldom()
    if "--help" in given:
        print(usage, end="")
        return 0
    try:
        return run_command(lambda: run(given))
    except UsageError as error:
        if error.args:
            print(printable(str(error)), file=sys.stderr)
        print(usage, end="")
        return 1
