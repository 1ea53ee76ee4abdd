"""What one cell means: a gap, a number, a date, a category, text or a list.

This is the definition. The kernels in written.py settle the plain cells, and hand the others to it.
"""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Self

import numpy as np

from mistakebound.data import times
from mistakebound.data.case import caseless
from mistakebound.data.form import PLAIN, Form
from mistakebound.data.lists import as_words, items_of
from mistakebound.data.options import Schema

GAPS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"})
NUMBER_GAPS = GAPS | {"none", "-", "–", "—", "--", "."}
# What a spreadsheet shows for a formula that failed.
SHEET_ERRORS = frozenset({"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"})
# These are gaps among numbers and dates, but may be categories.
PLACEHOLDERS = frozenset(
    {"unknown", "missing", "not available", "not applicable", "no data", "undefined", "n.a.", "nil", "tbd"}
    | {"nat", "0000-00-00", "0000-00-00 00:00:00"}
)
_NO_VALUE = NUMBER_GAPS | PLACEHOLDERS | {error.lower() for error in SHEET_ERRORS}
BAD = math.inf  # In place of a cell that is neither a gap nor what its column holds.

# Digits in threes, by the decimal mark that goes with them.
GROUPED = {".": r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", ",": r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"}
UNSURE = "?"  # In place of a decimal mark: `1.234` is as doubtful as `1,234`.
CURRENCIES = "$€£¥₹₩₽₺₪₫₱₦₴฿"
_GROUPS = r"\d{1,3}([.,'\s]\d{3})+"
_NUMBER_LIKE = re.compile(
    rf"\(?[+−-]?[{CURRENCIES}]?\s?[+−-]?(({_GROUPS}|\d+)([.,]\d*)?|[.,]\d+|inf(inity)?)(e[+-]?\d+)?"
    rf"\s?[%{CURRENCIES}]?\)?",
    re.I,
)
_SIGN = re.compile(rf"^[{CURRENCIES}]\s?|(?<=^[+−-])[{CURRENCIES}]|(?<=\d)\s?[%{CURRENCIES}]$")
_CURRENCY = re.compile(f"[{CURRENCIES}]")
_DIGITS = r"[+−-]?[\d.,\u00a0\u202f]*\d"
_UNIT = r"(?:/(?!\d)|°|[^\W\d_]){1,12}(?: [a-z]{1,4})?[23]?"
_UNIT_LAST = re.compile(rf"(?P<sign>[{CURRENCIES}]?)(?P<number>{_DIGITS})\s?(?P<unit>{_UNIT})\.?")
_UNIT_FIRST = re.compile(
    rf"(?P<unit>[A-Z]{{1,2}}\$|USD|EUR|GBP|JPY|CHF|CNY|INR|CAD|AUD)\s?(?P<number>{_DIGITS})"
)
_BOUND = re.compile(r"^(?:[<>]=?|[≤≥~])\s?|(?<=\d)\+(?=\s|$)")
_DIGIT = re.compile(r"\d")
_TYPOGRAPHY = str.maketrans("−．", "-.", "\u00a0\u202f")  # No-break spaces group thousands.
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.0+)?")
_WHOLE_FLOAT = re.compile(r"-?\d+\.0")


def spelled(value: Any) -> str:
    """A typed value as a CSV file would hold it."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    text = "" if value is None else str(value)
    if isinstance(value, bool | np.bool_):
        return text.lower()
    return "" if text in ("nan", "<NA>", "NaT") else text


def is_gap(cell: str) -> bool:
    return len(cell) <= 4 and cell.lower() in GAPS


def has_no_value(cell: str) -> bool:
    """Whether a stripped cell is a gap among numbers or dates."""
    return len(cell) < 20 and cell.lower() in _NO_VALUE


def _unquoted(cell: str) -> str:
    text = cell.strip()
    if cell.startswith("  ") and text.startswith('"') and text.endswith('"'):  # Quoted, then aligned.
        return text[1:-1]
    return text


def as_label(cell: str) -> str:
    text = _unquoted(cell)
    return "" if is_gap(text) or text in SHEET_ERRORS else text


def as_text(cell: str) -> str:
    text = _unquoted(cell)
    return "" if is_gap(text) else unicodedata.normalize("NFKC", text)


def as_category(cell: str) -> str:
    """One spelling for `3.0` and `3`, `TRUE` and `True`, a day and its midnight."""
    cell = as_text(cell)
    if cell.lower() in ("true", "false"):
        return cell.lower()
    if stamp := _TIMESTAMP.fullmatch(cell):
        return f"{stamp[1]} {stamp[2]}".removesuffix(" 00:00:00")
    return cell[:-2] if _WHOLE_FLOAT.fullmatch(cell) else cell


def looks_like_number(cell: str) -> bool:
    """True also of `(12)` and `inf`, which must be refused as numbers, not taken for categories."""
    return len(cell) < 400 and (cell.isdecimal() or bool(_NUMBER_LIKE.fullmatch(cell)))


def is_word(cell: str) -> bool:
    return not _DIGIT.search(cell) and not looks_like_number(cell)


def bare(cell: str) -> str:
    """A number without the currency or per cent sign that a spreadsheet shows it with."""
    return _SIGN.sub("", cell, count=1)


def without_bound(cell: str) -> str:
    """The number in `<5` or `5+`."""
    return _BOUND.sub("", cell, count=1)


def split_unit(cell: str) -> tuple[str, str]:
    """A number and its unit or currency, or else the cell and "".

    >>> split_unit("71.9 Kg"), split_unit("3 years"), split_unit("-$5"), split_unit("1e3")
    (('71.9', 'kg'), ('3', 'year'), ('-$5', '$'), ('1e3', ''))
    """
    if looks_like_number(cell):
        return cell, sign[0] if (sign := _CURRENCY.search(cell)) else ""
    if len(cell) < 80 and (found := _UNIT_LAST.fullmatch(cell) or _UNIT_FIRST.fullmatch(cell)):
        return found["number"], found.groupdict().get("sign", "") + times.singular(caseless(found["unit"]))
    return cell, ""


def proven_decimal(cells: Iterable[str]) -> str | None:
    """The mark that some number cells prove. `1,234` and `1.234` prove nothing."""
    proven = set()
    for cell in (bare(cell) for cell in cells if "," in cell or "." in cell):
        mark, other = (",", ".") if cell.rfind(",") > cell.rfind(".") else (".", ",")
        if cell != "." and looks_like_number(cell):
            if not re.fullmatch(GROUPED[other], cell):
                proven.add(mark)
            elif cell.count(mark) > 1:
                proven.add(other)
    return proven.pop() if len(proven) == 1 else None


@dataclass(frozen=True)
class Notation:
    """How a table writes a column. A number or date is read as its value, NaN for a gap, or BAD."""

    decimal: str | None = None
    day_first: bool | None = None
    own_marks: bool = False  # Whether a cell that proves its own decimal mark is read by that.
    form: Form = PLAIN
    exact_categories: bool = False  # As in the schema.

    @classmethod
    def of(cls, schema: Schema, column: str) -> Self:
        """For a cell on its own."""
        return cls(schema.decimal, schema.day_first, True, schema.form(column), schema.exact_categories)

    @property
    def mark(self) -> int:
        """The decimal mark's byte, or one that no text holds."""
        return 0xFF if self.decimal == UNSURE else ord(self.decimal or ".")

    @property
    def unit_seconds(self) -> float:
        """What a duration in seconds is divided by."""
        return times.SECONDS_IN.get(self.form.unit, 1)

    def number(self, cell: Any) -> float:
        if isinstance(cell, str):
            return self._written_number(cell.strip())
        if isinstance(cell, timedelta):
            return cell / timedelta(seconds=1) / self.unit_seconds
        if isinstance(cell, np.timedelta64):
            return float(cell / np.timedelta64(1, "s")) / self.unit_seconds
        if isinstance(cell, float | np.floating | bool | np.bool_):
            return float(cell)
        if isinstance(cell, time):  # As pandas reads a workbook's durations.
            return self._written_number(str(cell))
        return _plain_number(spelled(cell), None)

    def _written_number(self, cell: str) -> float:
        form = self.form
        if form.has_words:
            if is_word(cell):
                return math.nan
            cell = without_bound(cell)
        number, unit = split_unit(cell) if form.unit else (cell, "")
        may_convert = form.unit in times.SECONDS_IN and unit != form.unit
        if may_convert and (seconds := times.duration(cell, form.minutes_first)) is not None:
            return seconds / self.unit_seconds
        if unit not in ("", form.unit):
            return BAD
        if form.decimal:
            return _plain_number(number, proven_decimal([number]) or form.decimal)
        return _plain_number(number, (self.own_marks and proven_decimal([number])) or self.decimal)

    def date(self, cell: Any) -> float:
        """Seconds since 1970, to the microsecond. A time without a zone counts as UTC."""
        if isinstance(cell, date) and cell == cell:
            moment = cell if isinstance(cell, datetime) else datetime(cell.year, cell.month, cell.day)
            return times.since_1970(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
        text = as_category(spelled(cell))
        if has_no_value(text) or (self.form.has_words and is_word(text)):
            return math.nan
        seconds = self._written_date(text)
        return BAD if seconds is None else seconds

    def _written_date(self, text: str) -> float | None:
        form = self.form
        if form.ticks and math.isfinite(seconds := float(self.unix_times(_plain_number(text, None)))):
            return seconds
        if (found := times.unix_time(text)) is not None:
            return found
        if form.counts_days and 0 < (days := _plain_number(text, proven_decimal([text]))) < 100_000:
            return round((days - times.SHEET_DAYS_TO_1970) * times.DAY, 3)
        if form.is_time_of_day:
            for read in (times.time_of_day, times.duration):  # `24:00` is only the second.
                if (found := read(text)) is not None:
                    return found
        day_first = form.day_first if self.day_first is None else self.day_first
        return times.written_date(text, day_first, form.last_year)

    def unix_times(self, numbers: Any) -> np.ndarray:
        """Numbers of the form's ticks as seconds, or BAD for those that must be in a finer unit."""
        seconds = np.divide(numbers, self.form.ticks, dtype=np.float64)
        return np.where(np.abs(seconds) >= times.LATEST_UNIX_TIME, BAD, seconds)

    def vector(self, cell: Any) -> np.ndarray:
        """As many numbers as the form's length. All are BAD unless the cell is a gap or such a list."""
        length = self.form.length
        items: Any = cell if isinstance(cell, np.ndarray) and cell.ndim == 1 else items_of(cell)
        if items is None:
            return np.full(length, math.nan if has_no_value(spelled(cell).strip()) else BAD)
        if len(items) != length:
            return np.full(length, BAD if len(items) else math.nan)
        try:
            if (numbers := np.array(items, np.float64)).ndim == 1:
                return numbers
        except (TypeError, ValueError, OverflowError):
            pass
        return np.array([Notation().number(item) for item in items])

    def category(self, cell: Any) -> str:
        """Its spelling, which is "" for a gap."""
        category = as_category(text := spelled(cell))
        if self.form.keeps_na and not category and text.strip().lower() == "na":
            return text.strip()
        if category in SHEET_ERRORS and not self.exact_categories:
            return ""
        return category.zfill(self.form.digits) if category.isdecimal() else category

    def text(self, cell: Any) -> str:
        if not self.form.is_bag:
            return as_text(spelled(cell))
        items = items_of(cell)
        categories = Notation(form=Form(keeps_na=True))  # A list leaves out what is missing.
        return as_words(caseless(categories.category(item)) for item in ([cell] if items is None else items))


def _plain_number(cell: str, decimal: str | None) -> float:
    cell = cell.translate(_TYPOGRAPHY)
    if has_no_value(cell):
        return math.nan
    cell, power = bare(cell), "e-2" if cell.endswith("%") else ""
    if decimal in GROUPED and re.fullmatch(GROUPED[decimal], cell):
        cell = cell.replace("." if decimal == "," else ",", "")
    elif (decimal == "," and "." in cell) or (decimal == UNSURE and re.fullmatch(GROUPED[","], cell)):
        return BAD
    try:
        return BAD if "_" in cell else float((cell.replace(",", ".") if decimal == "," else cell) + power)
    except ValueError:
        return BAD
