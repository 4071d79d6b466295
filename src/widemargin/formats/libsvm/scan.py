"""The compiled loop that splits lines of `number … index:value …` and reads their numbers."""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import (
    Array,
    Bytes,
    Floats,
    Indices,
    Int32s,
    Written,
)
from widemargin.runtime.loops import entry_point, helper

#: How a scan ends.
FINE, BAD_LEADING, FEW_LEADING, BAD_PAIR, BAD_VALUE, LOW_INDEX, HIGH_INDEX, UNORDERED = range(8)

_TAB, _LF, _CR, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _COLON, _E = b"\t\n\r #+-.09:e"
_LOWER_CASE = 0x20
#: The powers of ten that float64 holds exactly.
_POWERS = np.array([float(10**exponent) for exponent in range(23)])


class Buffers(NamedTuple):
    """The arrays that a scan fills in. Pages that it never touches cost no memory."""

    #: Every number in order, or NaN where it is left to `long_text`.
    numbers: Floats
    #: The index of each number, or −1 for those that lead a line.
    indices: Int32s
    #: For each row, how many numbers there are up to its end, and its line, counted from 0.
    row_ends: Indices
    row_lines: Indices
    #: The numbers that one operation cannot round correctly, between spaces, and their offsets.
    long_text: Bytes
    long_offsets: Indices

    @classmethod
    def for_text(cls, size: int) -> "Buffers":
        most = size // 2 + 1
        ends, lines, offsets = (np.empty(most, np.intp) for _ in range(3))
        text = np.empty(size + 1, np.uint8)
        return cls(np.empty(most), np.empty(most, np.int32), ends, lines, text, offsets)


@helper(inline=True)
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _NINE


@helper(inline=True)
def _ends_row(byte: int) -> bool:
    return byte in (_LF, _CR, _HASH)


@helper(inline=True)
def _whole_number(text: Array, at: int, most: int) -> tuple[int, int]:
    """Return the digits at `at` as a number, and their end. Once above `most` it stops growing."""
    number = 0
    while _is_digit(text[at]):
        if number <= most:
            number = 10 * number + (text[at] - _ZERO)
        at += 1
    return number, at


@helper(inline=True)
def _decimal(text: Array, at: int) -> tuple[float, int]:
    """Return the word at `at` as a number, and its end, which is −1 if it is not a number.

    If the digits and the power of ten are both exact in float64, their product or quotient is
    rounded correctly (Clinger, 1990). Any other number is returned as NaN.
    """
    sign = -1.0 if text[at] == _MINUS else 1.0
    at += text[at] in (_PLUS, _MINUS)
    mantissa, digits, point = 0, 0, -1
    while _is_digit(text[at]) or (text[at] == _POINT and point < 0):
        if text[at] == _POINT:
            point = digits
        else:
            digits += 1
            if mantissa < 2**53:
                mantissa = 10 * mantissa + (text[at] - _ZERO)
        at += 1
    exponent, written = (point - digits if point >= 0 else 0), 0
    if text[at] | _LOWER_CASE == _E:
        negative = text[at + 1] == _MINUS
        start = at + 1 + (text[at + 1] in (_PLUS, _MINUS))
        written, at = _whole_number(text, start, 999)
        exponent += -written if negative else written
        digits *= at > start
    if digits == 0 or not (text[at] in (_SPACE, _TAB) or _ends_row(text[at])):
        return 0.0, -1
    if mantissa >= 2**53 or written > 999 or abs(exponent) >= len(_POWERS):
        return np.nan, at
    power = _POWERS[abs(exponent)]
    return sign * (mantissa * power if exponent >= 0 else mantissa / power), at


@entry_point
def scan(
    text: Bytes, n_leading: int, lowest: int, highest: int, buffers: Written[Buffers]
) -> tuple[int, int, int, int, int]:
    """Read a text that ends in a line feed.

    Returns how it ended, at what offset and on which line, and the rows and long bytes written.
    """
    numbers, indices, row_ends, row_lines, long_text, long_offsets = buffers
    at = line = rows = count = in_row = n_long = long_size = 0
    previous = -1
    while at < len(text):
        if text[at] in (_SPACE, _TAB):
            at += 1
        elif _ends_row(text[at]):
            if 0 < in_row < n_leading:
                return FEW_LEADING, at, line, rows, long_size
            if in_row:
                row_ends[rows], row_lines[rows] = count, line
                rows, in_row, previous = rows + 1, 0, -1
            while text[at] not in (_LF, _CR):
                at += 1
            at += 2 if text[at] == _CR and text[at + 1] == _LF else 1
            line += 1
        else:
            index, start = -1, at
            if in_row >= n_leading:
                digits = at + (text[at] == _PLUS)
                index, colon = _whole_number(text, digits, highest)
                if colon == digits or text[colon] != _COLON:
                    return BAD_PAIR, at, line, rows, long_size
                if index < lowest or index > highest or index <= previous:
                    fault = HIGH_INDEX if index > highest else UNORDERED
                    return LOW_INDEX if index < lowest else fault, at, line, rows, long_size
                previous, start = index, colon + 1
                while text[start] in (_SPACE, _TAB):
                    start += 1
            number, end = _decimal(text, start)
            if end < 0:
                return BAD_LEADING if index < 0 else BAD_VALUE, at, line, rows, long_size
            if np.isnan(number):
                for offset in range(start, end + 1):
                    long_text[long_size] = text[offset] if offset < end else _SPACE
                    long_size += 1
                long_offsets[n_long] = at
                n_long += 1
            numbers[count], indices[count] = number, index
            at, count, in_row = end, count + 1, in_row + 1
    return FINE, at, line, rows, long_size
