"""Cuts delimited text into rows and cells, 64 bytes at a look."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mistakebound.data.simd import ONE, U, bytes_equal, signed, trailing_zeros, word_at
from mistakebound.data.written import Written
from mistakebound.engine.jit import helper, lean_kernel

TAB, NEWLINE, RETURN, SPACE, BACKSLASH = b"\t\n\r \\"
_BOM = 0xBFBBEF
# What a row is. An UNFINISHED one has an open quote, which text that is yet to come may close.
PLAIN, QUOTED, STRAY_QUOTE, EMPTY, HEADER, UNFINISHED = range(6)


class Records(NamedTuple):
    ends: np.ndarray  # The position after each row's line break.
    widths: np.ndarray  # Its number of cells.
    states: np.ndarray


class _Syntax(NamedTuple):
    """A byte that a dialect lacks is given as one that is looked for anyway."""

    separator: int
    other_separator: int
    quote: int
    escape: int
    cuts_cells: bool  # Or only finds where rows end, in text that may go on.


@dataclass(frozen=True)
class Dialect:
    separator: str  # A space stands for any run of spaces and tabs.
    quotes: bool
    width: int = 0
    backslashes: bool = False  # Whether \" is a quote inside quotes, as "" is.
    quote: str = '"'
    header: bytes = b""  # Its line, which comes again where files were joined end to end.

    def split(self, text: np.ndarray, stops: Any) -> tuple[Records, Written]:
        """Every row of the pieces that end at `stops`, and the cells of those that are `width` wide.

        The text is padded, each piece ends with a line break, and quoted cells are unescaped in place.
        """
        lines = int(np.count_nonzero(text == NEWLINE))
        spans = np.empty((min(lines, len(text) // max(self.width, 1)) + 1, self.width, 2), np.uint32)
        records, good = self._scan(text, stops, lines, spans, cuts_cells=True)
        return records, Written(text, spans[:good])

    def row_ends(self, text: np.ndarray, stop: int) -> np.ndarray:
        """Where the rows end that are sure to be whole, whatever follows the line break before `stop`."""
        return self._scan(text, [stop], stop, np.empty((1, 0, 2), np.uint32), cuts_cells=False)[0].ends

    def _scan(
        self, text: np.ndarray, stops: Any, room: int, spans: np.ndarray, cuts_cells: bool
    ) -> tuple[Records, int]:
        separator = ord(self.separator)
        syntax = _Syntax(
            separator,
            TAB if separator == SPACE else separator,
            ord(self.quote) if self.quotes else NEWLINE,
            BACKSLASH if self.backslashes else ord(self.quote),
            cuts_cells,
        )
        out = Records(np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room, np.uint8))
        header = np.frombuffer(bytearray(self.header), np.uint8)
        count, good = _split(text, np.array(stops, np.uint64), syntax, header, out, spans)
        return Records(*(array[:count] for array in out)), good


@helper
def _separates(byte: int, syntax: _Syntax) -> bool:
    return (byte == syntax.separator) | (byte == syntax.other_separator)


@helper
def _opens_cell(text: np.ndarray, row: Any, quote: Any, syntax: _Syntax) -> bool:
    """One space may come between a cell's start and its opening quote."""
    if quote > row and text[quote - ONE] == SPACE and syntax.separator != SPACE:
        quote -= ONE
    return quote == row or _separates(text[quote - ONE], syntax)


@helper
def _is_escape(text: np.ndarray, at: Any, syntax: _Syntax) -> bool:
    """Whether, inside quotes, the byte at `at` only introduces the next."""
    byte, following = text[at], text[at + ONE]
    if byte == RETURN:
        return following == NEWLINE
    return (byte == syntax.quote or byte == syntax.escape) and (
        (following == syntax.quote) | (following == byte)
    )


@helper
def _closing_quote(text: np.ndarray, at: Any, stop: Any, syntax: _Syntax) -> tuple[Any, bool]:
    """Its position, or `stop`; and whether any escape comes before it."""
    escaped = False
    while at < stop:
        marks = (
            bytes_equal(text, at, syntax.quote)
            | bytes_equal(text, at, RETURN)
            | bytes_equal(text, at, syntax.escape)
        )
        if not marks:
            at += U(64)
            continue
        at += U(trailing_zeros(marks))
        if at >= stop:
            break
        if _is_escape(text, at, syntax):
            at, escaped = at + ONE, True
        elif text[at] == syntax.quote:
            return at, escaped
        at += ONE
    return stop, escaped


@helper
def _unescape(text: np.ndarray, at: Any, stop: Any, syntax: _Syntax) -> Any:
    """Returns the cell's new stop. What is left over is blanked, so that lines can still be counted."""
    kept = at
    while at < stop:
        at += U(_is_escape(text, at, syntax))
        text[kept] = text[at]
        kept, at = kept + ONE, at + ONE
    for spare in range(signed(kept), signed(stop)):
        text[spare] = SPACE
    return kept


@helper
def _after_closing(text: np.ndarray, at: Any, syntax: _Syntax) -> Any:
    """Where the separator or line break is due."""
    while text[at] == SPACE and syntax.separator != SPACE:
        at += ONE
    return at + U(text[at] == RETURN and text[at + ONE] == NEWLINE)


@helper
def _cut_row(
    text: np.ndarray, row: Any, stop: Any, syntax: _Syntax, spans: np.ndarray, good: Any
) -> tuple[Any, Any, int]:
    """Note the cells of the row that starts at `row`. Returns its end, its width and its state."""
    at, cell, width, state = row, row, U(0), PLAIN
    while True:
        marks = bytes_equal(text, at, NEWLINE) | bytes_equal(text, at, syntax.quote)
        if syntax.cuts_cells:
            marks |= bytes_equal(text, at, syntax.separator) | bytes_equal(text, at, syntax.other_separator)
        window, at = at, at + U(64)
        while marks:
            mark = window + U(trailing_zeros(marks))
            marks &= marks - ONE
            start, end, quoted = cell, mark, (text[mark] == syntax.quote) & (text[mark] != NEWLINE)
            if quoted:
                if state == STRAY_QUOTE or not _opens_cell(text, row, mark, syntax):
                    continue
                start = mark + ONE
                end, escaped = _closing_quote(text, start, stop, syntax)
                if end == stop and not syntax.cuts_cells:
                    return stop, width, UNFINISHED
                mark = _after_closing(text, end + ONE, syntax) if end < stop else stop
                if mark >= stop or not (text[mark] == NEWLINE or _separates(text[mark], syntax)):
                    state = STRAY_QUOTE
                    continue
                if escaped and syntax.cuts_cells:
                    end = _unescape(text, start, end, syntax)
                state, marks, at = QUOTED, U(0), mark + ONE
            last = text[mark] == NEWLINE
            if last and not quoted and end > start and text[end - ONE] == RETURN:
                end -= ONE
            if syntax.separator != SPACE or quoted or end > start:
                if width < U(spans.shape[1]):
                    spans[good, width, 0], spans[good, width, 1] = start, end
                width += ONE
            cell = mark + ONE
            if last:
                return cell, width, state


@helper
def _is_empty(text: np.ndarray, at: Any, end: Any, quoted_cells: bool, syntax: _Syntax) -> bool:
    """Whether a row holds only blanks, separators and, if allowed, pairs of quotes."""
    while at < end:
        if quoted_cells and text[at] == syntax.quote and text[at + ONE] == syntax.quote:
            at += ONE
        elif text[at] > SPACE and text[at] != syntax.separator:
            return False
        at += ONE
    return True


@helper
def _header_end(text: np.ndarray, at: Any, header: np.ndarray) -> Any:
    """The end of the line at `at` if it is the header, or else 0."""
    for byte in header:
        if text[at] != byte:
            return U(0)
        at += ONE
    at += U(text[at] == RETURN)
    return at + ONE if len(header) and text[at] == NEWLINE else U(0)


@lean_kernel
def _split(
    text: np.ndarray, stops: np.ndarray, syntax: _Syntax, header: np.ndarray, out: Records, spans: np.ndarray
) -> tuple[int, int]:
    """Returns the number of rows, and of the well-formed ones, whose cells fill `spans` from the top."""
    at, count, good = U(0), 0, U(0)
    for stop in stops:
        while at < stop:
            if word_at(text, at) & U(0xFFFFFF) == U(_BOM):  # Of a file that was joined on.
                at += U(3)
            end, width, state = _header_end(text, at, header), U(0), HEADER
            if not end:
                end, width, state = _cut_row(text, at, stop, syntax, spans, good)
            if state == UNFINISHED:
                break
            if state <= QUOTED and _is_empty(text, at, end, state == QUOTED and width > ONE, syntax):
                state = EMPTY
            out.ends[count], out.widths[count], out.states[count] = end, width, state
            at, count = end, count + 1
            good += U(syntax.cuts_cells and state <= QUOTED and width == U(spans.shape[1]))
    return count, signed(good)
