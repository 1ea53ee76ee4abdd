"""The LIBSVM scanner.

A compiled loop reads well-formed lines, and stops at any line that it cannot settle. `parse_line` then
reads that line in Python, or says what is wrong with it.
"""

from typing import Any, NamedTuple

import numpy as np

from mistakebound.data.decimals import NINE, POINT, ZERO, read_decimal, read_digits, read_short_decimal
from mistakebound.data.simd import (
    ONE,
    WINDOW,
    U,
    bytes_outside,
    leading_number,
    signed,
    trailing_zeros,
    word_at,
)
from mistakebound.engine.jit import helper, lean_kernel

TAB, NEWLINE, RETURN, SPACE, HASH, COLON, DIGIT_ONE, Q, I, D = b"\t\n\r #:1qid"  # noqa: E741


class Rows(NamedTuple):
    """Room for the scanner's output. Row r has the pairs from `ends[r - 1]`, or 0, up to `ends[r]`."""

    labels: np.ndarray
    spans: np.ndarray  # Where each label is written, as in `Written`. Empty if the row has none.
    ends: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    @classmethod
    def empty(cls, rows: int, pairs: int, index_type: type = np.int32) -> "Rows":
        per_row = (np.empty(rows), np.empty((rows, 1, 2), np.uint32), np.empty(rows, np.int64))
        return cls(*per_row, np.empty(pairs, index_type), np.empty(pairs))

    def view(self, rows: slice, pairs: slice) -> "Rows":
        return Rows(*(array[rows] for array in self[:3]), *(array[pairs] for array in self[3:]))


@lean_kernel
def count_room(text: np.ndarray) -> tuple[int, int]:
    """At most how many rows and pairs the text holds."""
    lines, colons = 0, 0
    for start in range(0, len(text), 1 << 15):
        piece = text[start : start + (1 << 15)]
        few_lines, few_colons = np.uint16(0), np.uint16(0)  # Narrow sums fill wide vectors.
        for at in range(len(piece)):
            few_lines = np.uint16(few_lines + (piece[at] == NEWLINE))
            few_colons = np.uint16(few_colons + (piece[at] == COLON))
        lines, colons = lines + signed(few_lines), colons + signed(few_colons)
    return lines, colons


@helper
def _is_blank(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB) | (byte == RETURN)


@helper
def _skip_blanks(text: np.ndarray, at: Any) -> Any:
    while _is_blank(text[at]):
        at += ONE
    return at


@helper
def _ends_line(byte: int) -> bool:
    return (byte == NEWLINE) | (byte == HASH)


@helper
def _ends_token(byte: int) -> bool:
    return _is_blank(byte) | _ends_line(byte)


@helper
def _skip_qid(text: np.ndarray, at: Any) -> Any:
    if text[at] == Q and text[at + U(1)] == I and text[at + U(2)] == D and text[at + U(3)] == COLON:
        after = read_digits(text, at + U(4), U(0))[1]
        if after > at + U(4) and _ends_token(text[after]):
            return _skip_blanks(text, after)
    return at


@helper
def _sort_pairs(indices: np.ndarray, values: np.ndarray, start: int, stop: int) -> bool:
    """Shell-sort one row by index. False if an index is there twice."""
    gap = stop - start
    while gap > 1:
        gap = gap * 5 // 11 if gap > 4 else 1
        for last in range(start + gap, stop):
            index, value, slot = indices[last], values[last], last
            while slot - gap >= start and indices[slot - gap] > index:
                indices[slot], values[slot] = indices[slot - gap], values[slot - gap]
                slot -= gap
            indices[slot], values[slot] = index, value
    distinct = True
    for slot in range(start + 1, stop):
        distinct &= indices[slot - 1] != indices[slot]
    return distinct


@helper
def _read_short_pairs(text: np.ndarray, at: Any, out: Rows, pair: Any, least: Any) -> tuple[Any, Any, Any]:
    """Read on while the pairs are the common kind: short, with indices rising from `least`, one space apart.

    A token's end is found apart from its value, so that the processor can work on several tokens at once.
    In one-hot rows, scaled or not, each value repeats the one before it, and is not worked out again.
    """
    value, spelling = 0.0, U(0)
    while at + U(WINDOW) <= U(len(text)) and pair < U(len(out.values)):
        length = U(trailing_zeros(bytes_outside(text, at, SPACE + 1, 255)))
        non_digits = bytes_outside(text, at, ZERO, NINE)
        colon = U(trailing_zeros(non_digits))
        if colon - ONE > U(7) or length - colon > U(11) or text[at + colon] != COLON:
            break
        index, skip = leading_number(word_at(text, at), colon), colon + ONE
        if index < least:
            break
        size, previous = length - skip, spelling
        spelling = word_at(text, at + skip) << (U(64) - U(8) * size) if size - ONE < U(8) else U(0)
        if spelling != previous or spelling == U(0):
            value, is_short = read_short_decimal(text, at + skip, size, non_digits >> skip, POINT)
            if not is_short:
                break
        out.indices[pair], out.values[pair] = index, value
        at, pair, least = at + length + ONE, pair + ONE, index + ONE
        if text[at - ONE] != SPACE:
            return at - ONE, pair, least
    return at, pair, least


@helper
def _read_pairs(text: np.ndarray, at: Any, out: Rows, pair: Any, max_index: Any) -> tuple[Any, Any, bool]:
    """Read a line's pairs into `out` from `pair` on, sorted. Returns both ends, and False if stuck."""
    first, least, ascending = pair, U(0), True
    while True:
        at, pair, least = _read_short_pairs(text, at, out, pair, least)
        at = _skip_blanks(text, at)
        index, colon = read_digits(text, at, U(0))
        if colon == at:
            break
        digits = colon - at
        overflowed = digits > U(19) and (digits > U(20) or text[at] != DIGIT_ONE or index < U(10**19))
        if text[colon] != COLON or overflowed or index > max_index or pair >= U(len(out.values)):
            return at, pair, False
        value, at = read_decimal(text, colon + ONE, POINT)
        if value != value:
            return at, pair, False
        out.indices[pair], out.values[pair] = index, value
        ascending &= least <= index < max_index
        pair, least = pair + ONE, index + ONE
        if text[at] == SPACE:
            at += ONE
    distinct = ascending or _sort_pairs(out.indices, out.values, signed(first), signed(pair))
    return at, pair, distinct and _ends_line(text[at])


@lean_kernel
def scan(
    text: np.ndarray, position: int, out: Rows, row: int, max_index: Any, labelled: bool
) -> tuple[int, int]:
    """Read lines from `position` into `out` from `row` on. Returns the position and row where it stopped.

    The text ends with a line break, and no loop passes one: that keeps every read inside it. `max_index`
    must allow any index of eight digits.
    """
    at, pair = U(position), U(out.ends[row - 1] if row else 0)
    while at < U(len(text)):
        line, at = signed(at), _skip_blanks(text, at)
        if not _ends_line(text[at]):
            first = at
            label, after = read_decimal(text, at, POINT)
            if label == label and _ends_token(text[after]):
                at = _skip_qid(text, _skip_blanks(text, after))
            elif labelled or text[after] != COLON:
                return line, row
            else:
                after = first
            at, pair, well_formed = _read_pairs(text, at, out, pair, max_index)
            if not well_formed or row >= len(out.labels):
                return line, row
            out.labels[row], out.ends[row] = label, pair
            out.spans[row, 0, 0], out.spans[row, 0, 1] = first, after
            row += 1
        while text[at] != NEWLINE:
            at += ONE
        at += ONE
    return signed(at), row
