"""The findings of `diagnose` and `check`."""

from collections.abc import Sequence
from dataclasses import dataclass

from widemargin.formats.terminal import printable
from widemargin.runtime.notebook import html_table


@dataclass(frozen=True)
class Finding:
    """Something amiss with a fit. `kind` is a fixed word; the other two are plain sentences."""

    kind: str
    message: str
    remedy: str

    def __str__(self) -> str:
        return printable(f"{self.message} {self.remedy}")

    def _repr_html_(self) -> str:
        return html_table([("Found", self.message), ("Remedy", self.remedy)], caption=self.kind)


class Findings(list[Finding]):
    """A list that prints as text, and in a notebook as a table."""

    def __repr__(self) -> str:
        lines = [f"- {finding.message}\n  {finding.remedy}" for finding in self]
        return printable("\n".join(lines)) or "Nothing amiss was found."

    def _repr_html_(self) -> str:
        rows = [(finding.kind, finding.message, finding.remedy) for finding in self]
        return html_table(rows, "Findings") if self else f"<p>{self!r}</p>"


def listed(items: Sequence[str], total: int) -> str:
    """Return "a, b and c", or "a, b and 3 more" if `items` are only some of `total`."""
    words = [*items, f"{total - len(items):,} more"] if total > len(items) else list(items)
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
