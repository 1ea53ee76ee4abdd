"""How a table in text separates and quotes its cells."""

import re
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np

from mistakebound.data.cells import looks_like_number
from mistakebound.data.files import File
from mistakebound.data.options import Schema
from mistakebound.data.simd import padded
from mistakebound.data.splitter import EMPTY, QUOTED, STRAY_QUOTE, Dialect

SEPARATORS = "\t;|,"  # The earlier wins a tie, but for the comma: see `_first_of_tied`.
NO_SEPARATOR = "\x1f"
_ROWS_JUDGED, _BYTES_JUDGED = 1000, 32 << 10


def sniff_dialect(file: File, forced: str | None, schema: Schema | None) -> Dialect:
    """The separator that gives the most rows one width."""
    head, is_csv = file.text_head, file.suffix == ".csv" or bool(schema and schema.separator == ",")
    if file.is_workbook:
        return Dialect(",", True, _agreement(head, Dialect(",", True))[1])
    whole_lines = cache(lambda: _fit(head, NO_SEPARATOR, is_csv)[1])
    separators = {"tsv": "\t", "csv": SEPARATORS[1:]}.get(forced or "", SEPARATORS)
    fits = [_fit(head, separator, is_csv) for separator in separators if separator.encode() in head]
    fits = [_with_single_quotes(head, *fit, schema) for fit in fits] if b"'" in head else fits
    share = max((share for share, _ in fits), default=0.0)
    best = _first_of_tied(head, [dialect for fit, dialect in fits if fit == share] or [whole_lines()], schema)
    one_text = schema and list(schema.inputs.values()) in (["text"], ["category"], ["date"])
    if one_text and file.suffix not in (".csv", ".tsv"):
        # For a model of text alone, plain lines are rows, whatever punctuation they hold.
        prose = best.separator != "\t" and not re.search(re.escape(best.separator).encode() + rb"\S", head)
        if prose or (share < 0.9 and best.separator != "\t"):
            share = 0
    was_spaced = schema and schema.separator == " "
    if was_spaced or (share < 0.4 and not forced and not (schema and len(schema.inputs) == 1)):
        spaced_share, spaced = _fit(head, " ", is_csv)
        if spaced_share > share and spaced_share >= (0.4 if was_spaced else 0.75):
            return spaced
    return best if share >= 0.4 else whole_lines()


def _first_of_tied(head: bytes, tied: list[Dialect], schema: Schema | None) -> Dialect:
    """Commas yield to another separator only where they may be in its cells: in numbers or in prose."""
    first, last = tied[0], tied[-1]
    if trained := [each for each in tied if schema and each.separator == schema.separator]:
        return trained[0]
    if first is last or last.separator != "," or first.separator == "\t":
        return first
    if first.separator == ";" and first.width > last.width:
        return first
    cells = re.split(f"[{first.separator}\n]", head[:_BYTES_JUDGED].decode(errors="replace"))[:-1]
    in_cells = [", " in cell or looks_like_number(cell.strip()) for cell in cells if "," in cell]
    is_quoted = any(
        cell.strip().startswith('"') and cell.strip().endswith('"') for cell in cells if "," in cell
    )
    return first if is_quoted or 2 * sum(in_cells) > len(in_cells) else last


def _with_single_quotes(
    head: bytes, share: float, dialect: Dialect, schema: Schema | None
) -> tuple[float, Dialect]:
    """Weka and MySQL quote so. An apostrophe at the start of a cell must not pass for it."""
    if not re.search(rb"(?m)(?:^|[,;|\t]) ?'", head):
        return share, dialect
    for backslashes in (False, True):
        single = Dialect(dialect.separator, True, backslashes=backslashes, quote="'")
        single_share, width, states = _agreement(head, single)
        is_usual = 2 * (states == QUOTED).sum() >= len(states) and not re.search(
            rb'(?m)(?:^|[,;|\t]) ?"', head
        )
        wins_tie = schema.single_quotes if schema and schema.kinds else is_usual
        if STRAY_QUOTE not in states and (single_share > share or (single_share == share > 0 and wins_tie)):
            return single_share, replace(single, width=width)
    return share, dialect


def _fit(head: bytes, separator: str, is_csv: bool) -> tuple[float, Dialect]:
    """Quotes are syntax unless the file makes better sense with them as plain characters."""
    free_text = separator in ("\t", NO_SEPARATOR)  # Such files are often written with no quoting at all.
    share, width, states = _agreement(head, Dialect(separator, True))
    if not states.any():
        return share, Dialect(separator, is_csv or not free_text, width)
    plain_share, plain_width, lines = _agreement(head, Dialect(separator, False))
    swallows_lines = len(states) < len(lines) and (width > 1 or not is_csv)
    stray = swallows_lines or (states == STRAY_QUOTE).any()
    if STRAY_QUOTE in states and b'\\"' in head:
        escaped_share, escaped_width, escaped = _agreement(head, Dialect(separator, True, backslashes=True))
        if STRAY_QUOTE not in escaped and escaped_share >= share:
            return escaped_share, Dialect(separator, True, escaped_width, backslashes=True)
    if stray and plain_share >= share and (states == QUOTED).sum() <= (len(lines) / 2 if free_text else 0):
        return plain_share, Dialect(separator, False, plain_width)
    return share, Dialect(separator, True, width)


def _agreement(head: bytes, dialect: Dialect) -> tuple[float, int, np.ndarray]:
    """The share of rows with the commonest width, that width, and the state of each row."""
    records = dialect.split(padded(head), [len(head)])[0]
    filled = records.states != EMPTY
    widths, states = records.widths[filled], records.states[filled]
    usable = (states != STRAY_QUOTE) & ((widths > 1) | (dialect.separator == NO_SEPARATOR))
    width, count = max(
        Counter(widths[usable][:_ROWS_JUDGED].tolist()).items(), key=lambda pair: pair[::-1], default=(1, 0)
    )
    return float((widths[usable] == width).sum() / len(widths)) if count else 0.0, width, states
