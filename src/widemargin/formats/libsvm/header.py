"""The short lines of LIBSVM's model and range files, and errors that point at their words."""

import io
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TextIO

from widemargin.formats.files import FilePath, open_input

#: Long enough for the line of intercepts of a model with `MAX_CLASSES` classes.
_LONGEST_LINE = 2**24


class Line(NamedTuple):
    path: FilePath
    number: int
    text: str
    words: list[str]

    def fault(self, cause: str, word: int = 0) -> ValueError:
        starts = [found.start() for found in re.finditer(r"\S+", self.text)]
        column = 1 + (starts[word] if word < len(starts) else len(self.text.rstrip()))
        return ValueError(f"{self.path}, line {self.number}, column {column}: {cause}")

    def numbers(self, count: int, start: int = 0, *, finite: bool = True) -> list[float]:
        """Return the words from `start` on, which must be exactly `count` numbers."""
        if (found := len(self.words) - start) != count:
            wanted = "1 number" if count == 1 else f"{count} numbers"
            raise self.fault(f"expected {wanted}, but found {found}.", start + min(count, found))
        return [self._number(word, finite) for word in range(start, start + count)]

    def whole(self, word: int, least: int, most: int) -> int:
        number = self._number(word)
        if not (number.is_integer() and least <= number <= most):
            cause = f"expected a whole number from {least:,} to {most:,}"
            raise self.fault(f"{cause}, but found {self.quoted(word)}.", word)
        return int(number)

    def quoted(self, word: int) -> str:
        return repr(self.words[word][:40])

    def _number(self, word: int, finite: bool = True) -> float:
        try:
            number = float(self.words[word])
        except ValueError:
            number = math.nan
        if math.isnan(number) or (finite and math.isinf(number)):
            raise self.fault(f"{self.quoted(word)} is not a finite number.", word)
        return number


@contextmanager
def open_text(path: FilePath) -> Iterator[TextIO]:
    with open_input(path) as raw, io.TextIOWrapper(raw, "utf-8-sig", errors="replace") as file:
        yield file


def read_lines(file: TextIO, path: FilePath) -> Iterator[Line]:
    """Yield the lines that are neither blank nor comments, reading no further than asked."""
    for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
        text = line.partition("#")[0]
        if words := text.split():
            yield Line(path, number, text, words)


def exact(numbers: Iterable[float]) -> list[str]:
    """Return the numbers with 17 digits, which read back as the same float64."""
    return [f"{number:.17g}" for number in numbers]
