"""Cells that are written as text, read in bulk.

Kernels settle the plain cells. Each different unusual cell goes once to the definitions in cells.py.
"""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mistakebound.data.case import caseless
from mistakebound.data.decimals import (
    MINUS,
    NINE,
    PLUS,
    POINT,
    ZERO,
    read_decimal,
    read_digits,
    read_short_decimal,
)
from mistakebound.data.simd import (
    ONE,
    PADDING,
    WINDOW,
    U,
    bytes_outside,
    high_word,
    leading_number,
    padded,
    signed,
    trailing_zeros,
    word_at,
)
from mistakebound.engine.jit import helper, lean_kernel
from mistakebound.errors import InputError

if TYPE_CHECKING:  # An import would have every kernel compiled again after an edit to cells.py.
    from mistakebound.data.cells import Notation

BAD = np.inf  # As in cells.py.
FNV_PRIME = 0x100000001B3
SPACE, QUOTE, HASH, COLON, LETTER_T, LETTER_Z = b' "#:TZ'

_BLANK = np.array([chr(byte).isspace() and byte < 128 for byte in range(256)])
_MAY_RESPELL = np.array([chr(byte) in "?#<\\nNtTfF" for byte in range(256)])  # As a gap, true or false.
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_SALTS = np.array([0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53, 0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93], np.uint64)
_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])

# The code points that are known to leave a cell as it is. They are learnt as cells bring them.
_inert = np.zeros(0x20000, np.bool_)
_judged: set[str] = set()


@dataclass(frozen=True, eq=False)
class Written:
    """A grid of cells. In the text, some byte that is no digit follows each, and PADDING the last."""

    text: np.ndarray
    spans: np.ndarray  # uint32, rows × columns × 2

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Written":
        """One column."""
        text = padded(("\0".join(cells) + "\0").encode(errors="replace"))
        stops = np.flatnonzero(text[:-PADDING] == 0)
        if len(stops) != len(cells):
            stops = np.cumsum([len(cell.encode(errors="replace")) + 1 for cell in cells], dtype=np.int64) - 1
        return cls.between(text, np.concatenate([[0], stops + 1])[:-1], stops)

    @classmethod
    def between(cls, text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> "Written":
        if len(text) >= 2**32:
            raise InputError("A table in memory may hold up to 4 GB of text. Save it as CSV or Parquet.")
        return cls(text, np.stack([starts, stops], axis=1).astype(np.uint32).reshape(-1, 1, 2))

    @classmethod
    def joined(cls, columns: Sequence["Written"]) -> "Written":
        """Columns end to end."""
        if len(columns) == 1:
            return columns[0]
        offsets = np.cumsum([0, *(len(column.text) for column in columns)])
        spans = np.concatenate(
            [column.spans[:, 0] + at for column, at in zip(columns, offsets, strict=False)]
        )
        return cls.between(np.concatenate([column.text for column in columns]), *spans.T)

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, cells: Any) -> "Written":
        """The chosen cells as one column, row after row."""
        return Written(self.text, np.ascontiguousarray(self.spans[cells]).reshape(-1, 1, 2))

    def packed(self) -> "Written":
        """The cells as one column, in a text of their own with a zero after each."""
        spans = self.spans.reshape(-1, 1, 2).copy()
        size = int((spans[:, 0, 1] - spans[:, 0, 0]).sum()) + len(spans)
        _pack(self.text, spans, text := np.empty(size + PADDING, np.uint8))
        text[size:] = 0
        return Written(text, spans)

    def strings(self) -> list[str]:
        text, spans = (packed := self.packed()).text.data, packed.spans[:, 0]
        cells = str(text[:-PADDING], "utf-8").split("\0")[:-1]
        return cells if len(cells) == len(spans) else [str(text[a:b], "utf-8") for a, b in spans.tolist()]

    def distinct(self, columns: Sequence[int] = (0,)) -> tuple[np.ndarray, "Written", np.ndarray]:
        """A code for each cell of `columns`; and by code, the cell and its place among `columns`."""
        chosen, codes = np.array(columns, np.uint64), np.empty((len(self), len(columns)), np.int64)
        room, count = 256, -1
        while count < 0:
            room *= 8
            slots, firsts = np.zeros((room, 2), np.uint64), np.empty((room // 2, 2), np.int64)
            count = _find_distinct(self.text, self.spans, chosen, slots, codes, firsts)
        rows, owners = firsts[:count].T
        return codes, self[rows, chosen[owners]], owners

    def numbers(self, columns: Sequence[int], notation: "Notation", dates: bool) -> np.ndarray:
        chosen, values = np.array(columns, np.uint64), np.empty((len(self), len(columns)))
        if not dates:
            unusual = _read_numbers(self.text, self.spans, chosen, notation.mark, values)
        elif notation.form.ticks:
            _read_numbers(self.text, self.spans, chosen, POINT, values)
            values = notation.unix_times(values)
            unusual = np.count_nonzero(values == BAD)
        else:
            unusual = _read_dates(self.text, self.spans, chosen, values)
        if unusual:
            rows, places = np.divmod(np.flatnonzero(values == BAD), len(chosen))
            codes, cells, _ = self[rows, chosen[places]].distinct()
            meanings = map(notation.date if dates else notation.number, cells.strings())
            values[rows, places] = np.fromiter(meanings, float, len(cells))[codes[:, 0]]
        return values

    def cleaned(self, clean: Callable[[str], str]) -> "Written":
        """One column after `as_text` or `as_category`, in a text of its own."""
        cells, unusual = Written(self.text, self.spans.copy()), np.empty(len(self), np.bool_)
        if _trim_plain(cells.text, cells.spans, _inert, unusual):
            _learn_characters("".join(cells[unusual].strings()))
            return cells.changed(unusual, clean)
        return cells.packed()

    def changed(self, chosen: np.ndarray, change: Callable[[str], str]) -> "Written":
        """One column with the `chosen` cells changed, in a text of its own."""
        others = Written(self.text, np.where(chosen[:, None, None], np.uint32(0), self.spans))
        both = Written.joined([others.packed(), Written.of(list(map(change, self[chosen].strings())))])
        both.spans[: len(self)][chosen] = both.spans[len(self) :]
        return both[: len(self)]

    def caseless(self) -> "Written":
        """One clean column after `caseless`."""
        text = bytearray(self.text).lower()
        cells = Written(np.frombuffer(text, np.uint8), self.spans)
        if text.isascii():
            return cells
        starts, stops = np.flatnonzero(cells.text > 127).searchsorted(self.spans[:, 0]).T
        return cells.changed(starts < stops, caseless)

    def hashes(self, seeds: np.ndarray) -> np.ndarray:
        """FNV-1a over the code points of each clean cell of one column, from its seed."""
        _hash_points(self.text, self.spans, hashes := seeds.copy())
        return hashes


def _learn_characters(text: str) -> None:
    for character in set(text) - _judged:
        point, category = ord(character), unicodedata.category(character)
        may_combine = (
            category[0] == "M" or 0x1100 <= point < 0x1200 or (point > 0xFFFF and category[0] == "L")
        )
        if point < len(_inert) and not character.isspace() and category != "Nd":
            unchanged = unicodedata.is_normalized("NFKC", character)
            _inert[point] = (unchanged and not may_combine) or character == "\ufe0f"  # It follows emoji.
        _judged.add(character)


@helper
def _trimmed(text: np.ndarray, spans: np.ndarray, row: int, column: Any) -> tuple[Any, Any]:
    start, stop = U(spans[row, column, 0]), U(spans[row, column, 1])
    while start < stop and text[start] <= SPACE and _BLANK[text[start]]:
        start += ONE
    while start < stop and text[stop - ONE] <= SPACE and _BLANK[text[stop - ONE]]:
        stop -= ONE
    return start, stop


@lean_kernel
def _pack(text: np.ndarray, spans: np.ndarray, out: np.ndarray) -> None:
    at = U(0)
    for cell in range(len(spans)):
        start, length = U(spans[cell, 0, 0]), U(spans[cell, 0, 1]) - U(spans[cell, 0, 0])
        for step in range(signed(length)):
            out[at + U(step)] = text[start + U(step)]
        spans[cell, 0, 0], spans[cell, 0, 1], out[at + length] = at, at + length, 0
        at += length + ONE


@lean_kernel
def _read_numbers(
    text: np.ndarray, spans: np.ndarray, columns: np.ndarray, mark: int, out: np.ndarray
) -> int:
    """Returns how many cells were unusual, and are left as BAD."""
    unusual = 0
    for row in range(len(out)):
        for place in range(len(columns)):
            start, stop = U(spans[row, columns[place], 0]), U(spans[row, columns[place], 1])
            digits = U(trailing_zeros(bytes_outside(text, start, ZERO, NINE)))
            if digits == stop - start and digits - ONE < U(8):
                out[row, place] = signed(leading_number(word_at(text, start), digits))
                continue
            start, stop = _trimmed(text, spans, row, columns[place])
            value, is_short = read_short_decimal(
                text, start, stop - start, bytes_outside(text, start, ZERO, NINE), mark
            )
            if start == stop:
                value = np.nan
            elif not is_short:
                value, after = read_decimal(text, start, mark)
                if after != stop or value != value:
                    value, unusual = BAD, unusual + 1
            out[row, place] = value
    return unusual


@helper
def _two_digits(text: np.ndarray, at: Any) -> int:
    """A number too large for any part of a date, unless both are digits."""
    tens, ones = signed(text[at]) - ZERO, signed(text[at + ONE]) - ZERO
    return 10 * tens + ones if 0 <= tens <= 9 and 0 <= ones <= 9 else 10_000


@helper
def _iso_date(text: np.ndarray, at: Any, stop: Any) -> float:
    """YYYY-MM-DD, perhaps with HH:MM, seconds, a fraction and a zone, or else BAD."""
    year = 100 * _two_digits(text, at) + _two_digits(text, at + U(2))
    month, day = _two_digits(text, at + U(5)), _two_digits(text, at + U(8))
    if text[at + U(4)] != MINUS or text[at + U(7)] != MINUS or not (0 < year < 10_000 and 0 < month <= 12):
        return BAD
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if not 0 < day <= _DAYS_BEFORE[month] - _DAYS_BEFORE[month - 1] + (leap and month == 2):
        return BAD
    past = year - 1
    days = 365 * past + past // 4 - past // 100 + past // 400 - 719_163
    seconds, micros = 86_400 * (days + _DAYS_BEFORE[month - 1] + (leap and month > 2) + day), 0
    at += U(10)
    if at < stop and (text[at] == SPACE or text[at] == LETTER_T):
        hour, minute = _two_digits(text, at + U(1)), _two_digits(text, at + U(4))
        has_seconds = at + U(6) < stop and text[at + U(6)] == COLON
        second = _two_digits(text, at + U(7)) if has_seconds else 0
        if text[at + U(3)] != COLON or hour > 23 or minute > 59 or second > 59:
            return BAD
        seconds, at = seconds + 3600 * hour + 60 * minute + second, at + U(9 if has_seconds else 6)
        if has_seconds and at + ONE < stop and text[at] == POINT and ZERO <= text[at + ONE] <= NINE:
            after = read_digits(text, at + ONE, U(0))[1]
            for digit in range(1, 7):
                micros = 10 * micros + (signed(text[at + U(digit)]) - ZERO if at + U(digit) < after else 0)
            at = after
        at += U(at < stop and text[at] == LETTER_Z)
        if at + U(6) == stop and (text[at] == PLUS or text[at] == MINUS) and text[at + U(3)] == COLON:
            hours, minutes = _two_digits(text, at + ONE), _two_digits(text, at + U(4))
            if hours > 23 or minutes > 59 or not 1 < year < 9999:
                return BAD
            ahead = 3600 * hours + 60 * minutes
            seconds, at = seconds - ahead if text[at] == PLUS else seconds + ahead, stop
    return (1_000_000 * seconds + micros) / 1e6 if at == stop else BAD


@lean_kernel
def _read_dates(text: np.ndarray, spans: np.ndarray, columns: np.ndarray, out: np.ndarray) -> int:
    unusual = 0
    for row in range(len(out)):
        for place in range(len(columns)):
            start, stop = _trimmed(text, spans, row, columns[place])
            out[row, place] = _iso_date(text, start, stop)
            unusual += out[row, place] == BAD
    return unusual


@helper
def _word_before(text: np.ndarray, at: Any, stop: Any) -> Any:
    """Up to eight bytes, with zeros from `stop` on."""
    return word_at(text, at) & _FIRST_BYTES[U(min(max(signed(stop - at), 0), 8))]


@helper
def _mixed(a: Any, b: Any) -> Any:
    return high_word(a, b) ^ (a * b)


@lean_kernel
def _find_distinct(
    text: np.ndarray,
    spans: np.ndarray,
    columns: np.ndarray,
    slots: np.ndarray,
    codes: np.ndarray,
    firsts: np.ndarray,
) -> int:
    """Number the cells by a 64-bit hash of their bytes. Returns how many differ, or -1 for want of room."""
    count, last = 0, U(len(slots) - 1)
    for row in range(len(codes)):
        for place in range(len(columns)):
            at, stop = U(spans[row, columns[place], 0]), U(spans[row, columns[place], 1])
            # The first 24 bytes take no branch, as the lengths of categories cannot be predicted.
            key = _mixed(
                _word_before(text, at, stop) ^ _SALTS[0], _word_before(text, at + U(8), stop) ^ _SALTS[1]
            )
            key ^= (U(place) << U(32) | stop - at) * _SALTS[2]
            key = _mixed(key, _word_before(text, at + U(16), stop) ^ _SALTS[3])
            while at + U(24) < stop:
                key, at = _mixed(key ^ _word_before(text, at + U(24), stop), _SALTS[2]), at + U(8)
            slot, key = key >> U(32) & last, key | ONE
            while slots[slot, 0] != key:
                if slots[slot, 0]:
                    slot = (slot + ONE) & last
                elif count == len(firsts):
                    return -1
                else:
                    slots[slot, 0], slots[slot, 1] = key, count
                    firsts[count, 0], firsts[count, 1] = row, place
                    count += 1
            codes[row, place] = slots[slot, 1]
    return count


@helper
def _code_point(text: np.ndarray, at: Any) -> tuple[Any, Any]:
    """The code point at `at`, or 0 if that is not UTF-8, and the position after it."""
    point = U(text[at])
    if point < U(0x80):
        return point, at + ONE
    more = 1 + (point >= U(0xE0)) + (point >= U(0xF0))
    valid, point = U(0xC0) <= point < U(0xF8), point & U(0x3F >> more)
    for step in range(1, more + 1):
        valid &= text[at + U(step)] & 0xC0 == 0x80
        point = point << U(6) | U(text[at + U(step)] & 0x3F)
    shortest = point >= U(0x80 if more == 1 else 2 << 5 * more)
    return point if valid and shortest else U(0), at + U(more + 1)


@lean_kernel
def _trim_plain(text: np.ndarray, spans: np.ndarray, inert: np.ndarray, unusual: np.ndarray) -> int:
    """Trim the cells that cleaning would only trim. Marks the others, and returns their number."""
    count = 0
    for cell in range(len(spans)):
        start, stop = _trimmed(text, spans, cell, 0)
        length = signed(stop - start)
        odd = length > 0 and (
            (length <= 5 and _MAY_RESPELL[text[start]])
            or (length <= 7 and text[start] == HASH)  # A spreadsheet's error.
            or (text[start] == QUOTE and start > U(spans[cell, 0, 0]))
            or (length > 2 and text[stop - U(2)] == POINT and text[stop - ONE] == ZERO)
            or (length >= 19 and text[start + U(4)] == MINUS and text[start + U(13)] == COLON)
        )
        at = start
        while at < stop and not odd:
            ascii_bytes = U(trailing_zeros(bytes_outside(text, at, 0, 127)))
            at += ascii_bytes
            if at < stop and ascii_bytes < U(WINDOW):
                point, at = _code_point(text, at)
                odd = point == U(0) or point >= U(len(inert)) or not inert[point]
        unusual[cell], count = odd, count + odd
        if not odd:
            spans[cell, 0, 0], spans[cell, 0, 1] = start, stop
    return count


@lean_kernel
def _hash_points(text: np.ndarray, spans: np.ndarray, hashes: np.ndarray) -> None:
    for cell in range(len(spans)):
        at, value = U(spans[cell, 0, 0]), hashes[cell]
        while at < U(spans[cell, 0, 1]):
            point, at = _code_point(text, at)
            value = (value ^ point) * U(FNV_PRIME)
        hashes[cell] = value
