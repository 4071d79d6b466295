"""Users' text on a terminal, which would obey the control characters in it."""

import re
from typing import Any

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Return the text with each control character but tab and line feed spelt out, as in Python."""
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)


class PrintableOutput:
    """Stands in for standard output. Bytes are data, and stay exact unless a terminal gets them."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, content: str | bytes) -> int:
        if isinstance(content, str):
            self._stream.write(printable(content))
        else:
            self._stream.write(printable(content.decode(errors="backslashreplace")).encode())
        return len(content)

    @property
    def buffer(self) -> Any:
        buffer = self._stream.buffer
        return PrintableOutput(buffer) if self._stream.isatty() else buffer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def rounded_text(value: float, digits: int = 4) -> str:
    """Return the number to so many digits, with no exponent unless it is huge or tiny."""
    text = f"{value:.{digits}g}"
    return f"{float(text):,.0f}" if "e+" in text and abs(value) < 1e12 else text
