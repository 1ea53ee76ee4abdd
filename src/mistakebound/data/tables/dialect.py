"""How a delimited file is written: its separator, its quoting, and which row is its header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.tables.cells import NUMBER_GAPS, looks_like_number
from mistakebound.data.tables.layout import folded
from mistakebound.data.tables.records import EMPTY, QUOTED, STRAY_QUOTE, find_records

SEPARATORS = "\t;|,"  # The earlier wins a tie, since commas also occur in numbers and prose.
NO_SEPARATOR = "\x1f"
_ROWS_JUDGED = 1000


@dataclass(frozen=True)
class Dialect:
    separator: str
    quotes: bool
    width: int
    header: bytes = b""  # Its line, which comes again where files were joined end to end.


def sniff_dialect(head: bytes, suffix: str, forced: str | None, schema: Schema | None) -> Dialect:
    """The separator that gives the most rows one width."""
    is_csv = suffix == ".csv" or bool(schema and schema.separator == ",")
    whole_lines = _fit(head, NO_SEPARATOR, is_csv)[1]
    separators = {"tsv": "\t", "csv": SEPARATORS[1:]}.get(forced or "", SEPARATORS)
    fits = [_fit(head, separator, is_csv) for separator in separators if separator.encode() in head]
    share, best = max(fits, key=lambda fit: fit[0], default=(0.0, whole_lines))
    if schema and list(schema.kinds.values()) in (["text"], ["category"]) and suffix not in (".csv", ".tsv"):
        # For a model of text alone, plain lines are rows, whatever punctuation they hold.
        prose = best.separator != "\t" and not re.search(re.escape(best.separator).encode() + rb"\S", head)
        if prose or (share < 0.9 and best.separator != "\t"):
            return whole_lines
    return best if share >= 0.4 else whole_lines


def _fit(head: bytes, separator: str, is_csv: bool) -> tuple[float, Dialect]:
    """Quotes are syntax unless the file makes better sense with them as plain characters."""
    free_text = separator in ("\t", NO_SEPARATOR)  # Such files are often written with no quoting at all.
    share, width, states = _agreement(head, separator, quotes=True)
    if not (states >= QUOTED).any():
        return share, Dialect(separator, is_csv or not free_text, width)
    plain_share, plain_width, lines = _agreement(head, separator, quotes=False)
    swallows_lines = len(states) < len(lines) and (width > 1 or not is_csv)
    stray = swallows_lines or (states == STRAY_QUOTE).any()
    if stray and plain_share >= share and (states == QUOTED).sum() <= (len(lines) / 2 if free_text else 0):
        return plain_share, Dialect(separator, False, plain_width)
    return share, Dialect(separator, True, width)


def _agreement(head: bytes, separator: str, quotes: bool) -> tuple[float, int, np.ndarray]:
    """The share of rows with the commonest width, that width, and the state of each row."""
    records = find_records(head, separator, quotes)
    filled = records.states != EMPTY
    widths, states = records.widths[filled], records.states[filled]
    usable = (states != STRAY_QUOTE) & ((widths > 1) | (separator == NO_SEPARATOR))
    width, count = max(
        Counter(widths[usable][:_ROWS_JUDGED].tolist()).items(), key=lambda pair: pair[::-1], default=(1, 0)
    )
    return float((widths[usable] == width).sum() / len(widths)) if count else 0.0, width, states


def find_header(rows: list[list[str]], options: ReadOptions, schema: Schema | None) -> int | None:
    """Which of the first rows names the columns. A title above it is a comment, or at least half empty."""
    if options.header is False or not rows:
        return None
    full = [i for i, row in enumerate(rows[:30]) if 2 * sum(map(bool, row)) > len(row)]
    uncommented = [i for i in full if not rows[i][0].startswith("# ")]
    for index in dict.fromkeys([*uncommented[:1], *full[:1], 0]):
        if _is_header(rows[index], rows[index + 1 :], options, schema):
            return index
    return 0 if options.header else None


def _is_header(row: list[str], below: list[list[str]], options: ReadOptions, schema: Schema | None) -> bool:
    known = [*schema.columns] if schema else [options.target, options.weight, *options.kinds, *options.drop]
    names = {folded(str(name)) for name in [*known, options.id] if name is not None}
    cells = {folded(cell) for cell in row}
    if (schema and schema.header and names <= cells) or any(map(_is_word, names & cells)):
        return True
    if len(row) > 2 and row[:-1] == [str(i) for i in range(len(row) - 1)]:  # pandas' default names.
        return not any(other[:-1] == row[:-1] for other in below)
    columns = list(zip(row, zip(*below, strict=True), strict=False))
    over_numbers = [cell for cell, column in columns if _mostly_numbers(column) and cell]
    words = sum(map(_is_word, over_numbers))
    if words < 2 and any(_is_sentence(cell) and any(map(_is_sentence, column)) for cell, column in columns):
        return False  # A row of text whose label is missing or bad.
    if over_numbers:
        if 2 * words >= len(over_numbers):
            return True
        # Years may name columns, while one word among numbers may be a bad cell.
        return words > 0 and not schema and _looks_like_names(row, below)
    return not schema and _looks_like_names(row, below) and not any(map(looks_like_number, row))


def _is_word(cell: str) -> bool:
    return cell.lower() not in NUMBER_GAPS and not looks_like_number(cell)


def _is_sentence(cell: str) -> bool:
    return len(cell.split()) >= 5


def _mostly_numbers(column: Sequence[str]) -> bool:
    return sum(map(looks_like_number, column)) > sum(map(_is_word, column))


def _looks_like_names(row: list[str], below: list[list[str]]) -> bool:
    """Names differ from each other and do not come again in their columns, as labels do."""
    names = [cell for cell in row if cell]
    if 10 * below.count(row) < len(below):  # Files that were joined repeat their header, now and then.
        below = [other for other in below if other != row]
    recurs = any(a and a == b for other in below for a, b in zip(row, other, strict=True))
    return not recurs and len(set(names)) == len(names) and all(len(cell) <= 200 for cell in row)
