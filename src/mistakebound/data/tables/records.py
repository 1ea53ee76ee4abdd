"""Where the rows of delimited text end, and whether they are well formed.

DuckDB splits and casts the cells. It cannot start in the middle of a file, since a line break may be inside
quotes, nor say which line a row came from. This compiled pass supplies both.
"""

from typing import NamedTuple

import numpy as np

from mistakebound.engine.jit import helper, lean_kernel

NEWLINE, RETURN, SPACE, QUOTE = b'\n\r "'
EMPTY, PLAIN, QUOTED, STRAY_QUOTE = range(4)


class Records(NamedTuple):
    ends: np.ndarray  # The position after each row's line break.
    widths: np.ndarray  # Its number of cells.
    states: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.concatenate([[0], self.ends])[:-1].astype(np.int64)

    def well_formed(self, width: int) -> np.ndarray:
        return (self.widths == width) & (self.states != EMPTY) & (self.states != STRAY_QUOTE)


def find_records(text: bytes, separator: str, quotes: bool, *, final: bool = True) -> Records:
    """The whole rows of `text`. Unless it is `final`, an open quote may yet be closed by what follows."""
    codes = np.frombuffer(text, np.uint8, text.rfind(b"\n") + 1)
    room = np.count_nonzero(codes == NEWLINE)
    out = Records(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.uint8))
    count = _walk(codes, ord(separator), quotes, final, out)
    return Records(*(array[:count] for array in out))


@helper
def _opens_cell(text: np.ndarray, cell: int, at: int) -> bool:
    """DuckDB lets one space come between a cell's start and its opening quote."""
    return at == cell or (at == cell + 1 and text[cell] == SPACE)


@helper
def _after_quotes(text: np.ndarray, at: int) -> int:
    """The position after the cell that the quote at `at` opens, or the text's length if it never closes."""
    while at < len(text) and text[at] == QUOTE:  # A doubled quote closes the cell and opens it again.
        at += 1
        while at < len(text) and text[np.uint64(at)] != QUOTE:
            at += 1
        at += 1
    return min(at, len(text))


@lean_kernel
def _walk(text: np.ndarray, separator: int, quotes: bool, final: bool, out: Records) -> int:
    at, count, width, filled, state, cell = 0, 0, 1, False, PLAIN, 0
    while at < len(text):
        byte = text[np.uint64(at)]
        if byte == NEWLINE:
            empty = not filled and (state == PLAIN or (state == QUOTED and width > 1))
            out.ends[count], out.widths[count], out.states[count] = at + 1, width, EMPTY if empty else state
            count, width, filled, state, cell = count + 1, 1, False, PLAIN, at + 1
        elif byte == QUOTE and quotes and _opens_cell(text, cell, at) and state != STRAY_QUOTE:
            after = _after_quotes(text, at)
            if after == len(text) and not final:
                break
            filled |= after > at + 2
            while after < len(text) and text[after] == SPACE:
                after += 1
            after += after + 1 < len(text) and text[after] == RETURN and text[after + 1] == NEWLINE
            closed = after < len(text) and (text[after] == separator or text[after] == NEWLINE)
            at, state = (after - 1, QUOTED) if closed else (at, STRAY_QUOTE)
        else:
            width += byte == separator
            filled |= (byte > SPACE) & (byte != separator)
            cell = at + 1 if byte == separator else cell
        at += 1
    return count
