"""What one cell means: a gap, a number, a date, a category or text.

This is the definition. The kernels in written.py settle the plain cells, and hand the others to it.
"""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

GAPS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"})
NUMBER_GAPS = GAPS | {"none", "-", "–", "—", "--", "."}
BAD = math.inf  # In place of a cell that is neither a gap nor what its column holds.

# Digits in threes, by the decimal mark that goes with them.
GROUPED = {".": r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", ",": r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"}
UNSURE = "?"  # In place of a decimal mark: `1.234` is as doubtful as `1,234`.
CURRENCIES = "$€£¥"
_GROUPS = r"\d{1,3}([.,'\s]\d{3})+"
_NUMBER_LIKE = re.compile(
    rf"\(?[+−-]?[$€£¥]?\s?[+−-]?(({_GROUPS}|\d+)([.,]\d*)?|[.,]\d+|inf(inity)?)(e[+-]?\d+)?\s?[%$€£¥]?\)?",
    re.I,
)
_SIGN = re.compile(rf"^[{CURRENCIES}]\s?|(?<=^[+−-])[{CURRENCIES}]|(?<=\d)\s?[%{CURRENCIES}]$")
_TYPOGRAPHY = str.maketrans("−．", "-.", "\u00a0\u202f")  # No-break spaces group thousands.
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.0+)?")
_WHOLE_FLOAT = re.compile(r"-?\d+\.0")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_MOMENT = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>.+?)"
    r"(?:(?:t|,? +| at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?",
    re.ASCII,
)
_DAYS = [
    re.compile(form, re.ASCII)
    for form in (
        r"(?P<y>\d{4})([-./ ])(?P<m>\d\d?|[a-z]+)\2(?P<d>\d\d?)",
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
        r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<y>\d\d|\d{4})",
        r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<m>[a-z]+)\.?,?[-/ ]?(?P<y>\d\d|\d{4})",
        r"(?P<m>[a-z]+)\.?[-/ ](?P<d>\d\d?)(?:st|nd|rd|th)?(?:, ?|[-/ ])(?P<y>\d\d|\d{4})",
        r"(?P<first>\d\d?)([-/])(?P<second>\d\d?)\2(?P<y>\d\d|\d{4})",
    )
]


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


def as_label(cell: str) -> str:
    text = cell.strip()
    if cell.startswith("  ") and text.startswith('"') and text.endswith('"'):  # Quoted, then aligned.
        text = text[1:-1]
    return "" if is_gap(text) else text


def as_text(cell: str) -> str:
    return unicodedata.normalize("NFKC", as_label(cell))


def as_category(cell: str) -> str:
    """One spelling for `3.0` and `3`, `TRUE` and `True`, a day and its midnight."""
    cell = as_text(cell)
    if cell.lower() in ("true", "false"):
        return cell.lower()
    if time := _TIMESTAMP.fullmatch(cell):
        return f"{time[1]} {time[2]}".removesuffix(" 00:00:00")
    return cell[:-2] if _WHOLE_FLOAT.fullmatch(cell) else cell


def looks_like_number(cell: str) -> bool:
    """True also of `(12)` and `inf`, which must be refused as numbers, not taken for categories."""
    return len(cell) < 400 and (cell.isdecimal() or bool(_NUMBER_LIKE.fullmatch(cell)))


def bare(cell: str) -> str:
    """A number without the currency or per cent sign that a spreadsheet shows it with."""
    return _SIGN.sub("", cell, count=1)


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


def date_orders(cell: str) -> set[bool]:
    """The values of `day_first` with which a cell is a date."""
    return {order for order in (True, False) if math.isfinite(_written_date(cell, order))}


@dataclass(frozen=True)
class Notation:
    """How a table writes numbers and dates. Each method gives a value, NaN for a gap, or BAD."""

    decimal: str | None = None
    day_first: bool | None = None
    own_marks: bool = False  # Whether a cell that proves its own decimal mark is read by that.

    def number(self, cell: Any) -> float:
        if isinstance(cell, str):
            cell = cell.strip()
            return _written_number(cell, (self.own_marks and proven_decimal([cell])) or self.decimal)
        if isinstance(cell, timedelta):
            return cell / timedelta(seconds=1)
        if isinstance(cell, np.timedelta64):
            return float(cell / np.timedelta64(1, "s"))
        if isinstance(cell, float | np.floating | bool | np.bool_):
            return float(cell)
        return _written_number(spelled(cell), None)

    def date(self, cell: Any) -> float:
        """Seconds since 1970, to the microsecond. A time without a zone counts as UTC."""
        if isinstance(cell, date) and cell == cell:
            moment = cell if isinstance(cell, datetime) else datetime(cell.year, cell.month, cell.day)
            return _seconds(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
        text = as_category(spelled(cell))
        if text.lower() in NUMBER_GAPS | {"nat"}:
            return math.nan
        if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
            return float(text)
        return _written_date(text, self.day_first)


def _written_number(cell: str, decimal: str | None) -> float:
    cell = cell.translate(_TYPOGRAPHY)
    if cell.lower() in NUMBER_GAPS:
        return math.nan
    cell, power = bare(cell), "e-2" * cell.endswith("%")
    if decimal in GROUPED and re.fullmatch(GROUPED[decimal], cell):
        cell = cell.replace("." if decimal == "," else ",", "")
    elif (decimal == "," and "." in cell) or (decimal == UNSURE and re.fullmatch(GROUPED[","], cell)):
        return BAD
    try:
        return BAD if "_" in cell else float((cell.replace(",", ".") if decimal == "," else cell) + power)
    except ValueError:
        return BAD


def _seconds(moment: datetime) -> float:
    return (moment - _EPOCH) // timedelta(microseconds=1) / 1e6


def _written_date(cell: str, day_first: bool | None) -> float:
    time = _MOMENT.fullmatch(cell.lower()) if len(cell) < 80 else None
    match = time and next(filter(None, (form.fullmatch(time["day"]) for form in _DAYS)), None)
    if not time or not match:
        return BAD
    parts = match.groupdict()
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["second"])
        if day_first is None and first != second and max(first, second) <= 12:
            return BAD
        day, month = (first, second) if (first > 12 if day_first is None else day_first) else (second, first)
    else:
        day, month = int(parts["d"]), int(parts["m"]) if parts["m"].isdigit() else _MONTHS.get(parts["m"], 0)
    year = int(parts["y"]) if len(parts["y"]) == 4 else 1969 + (int(parts["y"]) - 69) % 100
    hour, minute, second, hours, minutes = (
        int(time[name] or 0) for name in ("hour", "minute", "second", "hours", "minutes")
    )
    if time["half"] and hour <= 12:
        hour = hour % 12 + 12 * (time["half"] == "pm")
    microsecond = int((time["fraction"] or "")[:6].ljust(6, "0"))
    ahead = timedelta(hours=hours, minutes=minutes) * (-1 if time["sign"] == "-" else 1)
    try:
        return _seconds(datetime(year, month, day, hour, minute, second, microsecond, UTC) - ahead)
    except (ValueError, OverflowError):
        return BAD
