"""The one guesser of a column's kind and form, for files, pipes, frames and rows that come one by one."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from mistakebound.data.cells import NUMBER_GAPS, has_no_value, is_gap, looks_like_number, spelled
from mistakebound.data.column_names import suggests
from mistakebound.data.date_forms import date_form, is_in_doubt
from mistakebound.data.form import Form, Guess
from mistakebound.data.limits import MAX_COLUMNS
from mistakebound.data.lists import LIST_TYPES, is_bracketed, items_of
from mistakebound.data.number_forms import NEARLY_ALL, number_form
from mistakebound.data.reader import spread
from mistakebound.data.times import time_of_day
from mistakebound.errors import InputError, quoted, typed

Counts = Mapping[str, int]  # How often each stripped cell occurs.
TELLING_ROWS = 20  # Fewer values may all differ by chance.
_TEXT_WORDS, _PROSE_LENGTH = 4, 45  # of a cell, on average
_LISTS_JUDGED, _PATHS_JUDGED = 100, 2000

# About a word, in scripts without spaces: Chinese and kanji; then kana, Thai, Lao, Tibetan, Burmese, Khmer.
_UNSPACED_WORD = re.compile("[\u3400-\u9fff]{2}|[\u3040-\u30ff\u0e00-\u109f\u1780-\u17ff\u3400-\u9fff]{4}")
_ZERO_PADDED = re.compile(r"0\d+")
_LONG_NUMBER = re.compile(r"-?\d{8}")  # It may be a day such as 20240825, or Unix time.
_ABRIDGED = re.compile(r"\[\s*([-+.e\d]+\s+){3}\.\.\.\s")
_PART = re.compile(r"[^\W_]+")
_PATH = re.compile(r"\w+://\S+|\S*([/\\][^\W\d]\S*){2}")


def tally(values: Iterable[Any]) -> Counter[str]:
    """How often each Python value occurs, as a cell that keeps what its type says."""
    return Counter(map(_as_cell, values))


def _as_cell(value: Any) -> str:
    if isinstance(value, LIST_TYPES) and (items := items_of(value)) is not None:
        return str([item.item() if isinstance(item, np.generic) else item for item in items])
    if isinstance(value, timedelta | np.timedelta64) and spelled(value):
        return "0 days 00:00:00"  # Any length of time is read alike.
    return spelled(value).strip()


def guess_so_far(name: str, values: Iterable[Any], kind: str = "") -> Guess | None:
    """From the first values of a key, of which more will come. None if they do not tell yet."""
    cells = tally(values)
    if not kind and all(has_no_value(cell) or cell == "[]" for cell in cells):
        return None
    found = guess(name, cells, kind, so_far=True)
    if not kind and found.form.unit and all(map(_may_be_time_of_day, cells)):
        return Guess("date", Form(is_time_of_day=True))  # That serves a duration too, but not the reverse.
    if found.form.unit:  # `10+ years` and `never` may follow `3 years`.
        return found._replace(form=replace(found.form, has_words=True))
    return None if not kind and found.kind == "date" and is_in_doubt(cells, found.form) else found


def _may_be_time_of_day(cell: str) -> bool:
    """Programs write those with two digits for the hour."""
    return cell[:2].isdecimal() and time_of_day(cell) is not None


def shapes_suffice(name: str, shapes: Counts) -> bool:
    """Whether `guess` needs no more than the cells' shapes, in which all digits but 0 are alike."""
    return not suggests(name, "date") and all(
        has_no_value(cell) or (looks_like_number(cell) and not _LONG_NUMBER.match(cell)) for cell in shapes
    )


def guess(name: str, cells: Counts, kind: str = "", *, so_far: bool = False) -> Guess:
    """With a `kind` that the user named, only the form is guessed."""
    filled = {cell: count for cell, count in cells.items() if not has_no_value(cell)}
    if kind == "text":
        return Guess(kind)
    if kind == "category" or (not kind and _are_codes(filled) and not suggests(name, "amount")):
        return _category(cells, filled, so_far)
    if not filled:
        has_placeholders = any(cell.isalpha() and cell.lower() not in {*NUMBER_GAPS, "nat"} for cell in cells)
        return Guess(kind or ("category" if has_placeholders else "number"))
    if kind != "date" and (listing := _list(name, filled, kind)):
        return listing
    if not kind and _is_prose(filled):
        return Guess("text")
    if kind != "number" and (form := date_form(name, filled, is_named=bool(kind))):
        return Guess("date", form)
    if form := number_form(name, filled, is_named=bool(kind)):
        return Guess("number", form)
    return (
        Guess("text") if _is_text(filled, sum(cells.values()), so_far) else _category(cells, filled, so_far)
    )


def _are_codes(filled: Counts) -> bool:
    """Nobody writes a quantity as 02134. One such cell among numbers of all lengths is a slip."""
    padded = sum(count for cell, count in filled.items() if _ZERO_PADDED.fullmatch(cell))
    if not padded:
        return False
    numbers = {cell: count for cell, count in filled.items() if looks_like_number(cell)}
    if not all(map(str.isdecimal, numbers)) or 2 * sum(numbers.values()) < sum(filled.values()):
        return False
    return len(set(map(len, numbers))) == 1 or padded >= 0.05 * sum(numbers.values())


def _category(cells: Counts, filled: Counts, so_far: bool) -> Guess:
    """`NA` is North America, Namibia or sodium where the column writes its gaps in another way."""
    gaps = {cell.lower() for cell in cells if is_gap(cell)}
    lengths = {len(cell) for cell in filled if cell.isdecimal()}
    is_padded = len(lengths) == 1 and any(map(_ZERO_PADDED.fullmatch, filled))
    keeps_na = so_far or ("na" in gaps and len(gaps) > 1)
    return Guess("category", Form(keeps_na=keeps_na, digits=lengths.pop() if is_padded else 0))


def _list(name: str, filled: Counts, kind: str) -> Guess | None:
    """Lists of numbers that have one length are vectors. Other lists are bags of categories."""
    bracketed = [cell for cell in filled if is_bracketed(cell)]
    if 2 * sum(map(filled.__getitem__, bracketed)) < sum(filled.values()):
        return None
    if _ABRIDGED.match(bracketed[0]):
        raise InputError(
            f"Column {quoted(name)} holds arrays that NumPy has cut short with '...'. "
            "Save the table as Parquet, or turn each array into a list first."
        )
    judged = [items_of(cell) for cell in spread(bracketed, _LISTS_JUDGED)]
    if judged.count(None) > (1 - NEARLY_ALL) * len(judged):
        return None
    lists = [items for items in judged if items]
    items = [item for items in lists for item in items if item is not None]
    if any(isinstance(item, (*LIST_TYPES, dict)) for item in items):
        return None if kind else Guess("text")
    if not items or not all(isinstance(item, int | float) for item in items):
        return None if kind else Guess("text", Form(is_bag=True))
    lengths = Counter(map(len, lists))
    length, count = lengths.most_common(1)[0]
    if length > MAX_COLUMNS:
        raise InputError(f"Column {quoted(name)} holds {length:,} numbers, and the limit is {MAX_COLUMNS:,}.")
    are_whole = not kind and all(math.isfinite(item) and item == int(item) for item in items)
    if len(lengths) == 1 or (count >= NEARLY_ALL * len(lists) and not are_whole):
        return Guess("number", Form(length=length))
    if are_whole:  # Such as the products in a basket.
        return Guess("text", Form(is_bag=True))
    raise InputError(
        f"Column {quoted(name)} holds lists of {min(lengths):,} to {max(lengths):,} numbers, "
        "but a vector has one length. "
        f"Leave it out with --drop {typed(name)}, or give --kind {typed(name)}=text."
    )


def _is_prose(filled: Counts) -> bool:
    """Long cells of several words, which spares looking for numbers and dates in each."""
    characters = sum(len(cell) * count for cell, count in filled.items())
    return characters >= _PROSE_LENGTH * sum(filled.values()) and _mean_words(filled) >= _TEXT_WORDS


def _is_text(filled: Counts, rows: int, so_far: bool) -> bool:
    total, words = sum(filled.values()), _mean_words(filled)
    if words >= _TEXT_WORDS:
        return True
    if total < TELLING_ROWS and all(map(_PATH.fullmatch, filled)):
        return so_far
    are_enough = len(filled) >= TELLING_ROWS or (not so_far and 2 * total >= rows)
    mostly_distinct = are_enough and 2 * len(filled) > total
    return mostly_distinct and (words >= 1.5 or _share_parts(spread(list(filled), _PATHS_JUDGED)))


def _mean_words(filled: Counts) -> float:
    return sum(_count_words(cell) * count for cell, count in filled.items()) / sum(filled.values())


def _count_words(cell: str) -> int:
    return max(len(cell.split()), 0 if cell.isascii() else len(_UNSPACED_WORD.findall(cell)))


def _share_parts(cells: list[str]) -> bool:
    """Whether words recur in some of the cells, as in URLs and paths. An ID's prefix is in all of them."""
    parts = [set(_PART.findall(cell.lower())) for cell in cells]
    counts = Counter(part for own in parts if len(own) > 1 for part in own)
    telling = {part for part, count in counts.items() if 4 <= count <= 0.95 * len(cells)}
    if not all(map(_PATH.fullmatch, spread(cells, TELLING_ROWS))):  # A UUID's parts recur by chance.
        telling = {part for part in telling if len(part) > 1 and part.isalpha()}
    return len(cells) >= TELLING_ROWS and sum(not telling.isdisjoint(own) for own in parts) >= len(cells) / 20
