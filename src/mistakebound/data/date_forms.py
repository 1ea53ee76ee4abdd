"""Whether a column holds dates or times of day, and how it writes them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from mistakebound.data import times
from mistakebound.data.cells import Notation, as_category, is_word, looks_like_number
from mistakebound.data.column_names import suggests
from mistakebound.data.form import PLAIN, Form
from mistakebound.data.number_forms import FEW, NEARLY_ALL, are_few, has_recurring_words
from mistakebound.data.reader import spread

_CELLS_JUDGED = 500  # Of a column's different cells, as each takes some work.
_DAY_AND_MONTH = re.compile(r"([A-Za-z]+,? )?\d\d?[-/]\d")
_DIGITS_OF_A_DAY = re.compile(r"(19|20)\d{6}")
_VERSION = re.compile(r"([1-9]|1[0-2])\.([1-9]|1[0-2])\.\d\d")  # Dates would have later days too.
_YEARS_AHEAD = 20  # A year of two digits that would be further off is of the last century.
_YEAR = 365.25 * times.DAY


def this_year() -> int:
    """Only training asks. What follows from it is saved, so a model reads alike in any year."""
    return datetime.now(UTC).year


def date_form(name: str, filled: Mapping[str, int], is_named: bool) -> Form | None:
    """None for a column of other things, unless the user `is_named` it as one of dates."""
    words = {cell: count for cell, count in filled.items() if is_word(cell)}
    judged, total = (
        spread([cell for cell in filled if cell not in words], _CELLS_JUDGED),
        sum(filled.values()),
    )
    form = None
    if judged and (is_named or are_few(words, total)):
        if all(map(looks_like_number, judged)):
            form = _in_digits(name, judged, is_named)
        else:
            cells = {cell: filled[cell] for cell in judged}
            form = _times_of_day(cells, is_named) or _dates(name, cells, is_named)
    if form is None:
        return PLAIN if is_named else None
    return replace(form, has_words=has_recurring_words(words, total))


def proven_order(dates: Iterable[str]) -> bool | None:
    """Whether some dates prove that the day comes first, as 25/08/2024 does, or that the month does."""
    slashed = spread([cell for cell in dates if _DAY_AND_MONTH.match(cell)], _CELLS_JUDGED)
    proofs = {orders.pop() for cell in slashed if len(orders := times.date_orders(cell)) == 1}
    return proofs.pop() if len(proofs) == 1 else None


def is_in_doubt(dates: Iterable[str], form: Form) -> bool:
    """Whether the order of day and month matters, and is not known."""
    return form.day_first is None and any(
        _DAY_AND_MONTH.match(cell) and times.written_date(cell, None) is None and times.date_orders(cell)
        for cell in dates
    )


def _nearly_all(chosen: Iterable[str], cells: Mapping[str, int]) -> bool:
    return sum(map(cells.__getitem__, chosen)) >= NEARLY_ALL * sum(cells.values())


def _times_of_day(cells: Mapping[str, int], is_named: bool) -> Form | None:
    """`01:30:00` may be a duration too, but those are seldom of many hours and all under a day."""
    seconds = {cell: time for cell in cells if (time := times.time_of_day(cell)) is not None}
    if not _nearly_all(seconds, cells):
        return None
    others = (times.duration(cell) for cell in cells if cell not in seconds)
    is_late = max(seconds.values()) >= 9 * 3600 and all((time or 0) <= times.DAY for time in others)
    has_halves = any(cell.lower().endswith("m") for cell in seconds)
    return Form(is_time_of_day=True) if is_late or has_halves or is_named else None


def _dates(name: str, cells: Mapping[str, int], is_named: bool) -> Form | None:
    dates = [cell for cell in cells if times.date_orders(cell)]
    if not (is_named or _nearly_all(dates, cells)):
        return None
    if not is_named and all(map(_VERSION.fullmatch, dates)):
        return None
    years = {year for cell in dates if (year := times.short_year(cell)) is not None}
    last_year = _last_year(name, years) if years else PLAIN.last_year
    return Form(last_year=last_year, day_first=proven_order(dates))


def _last_year(name: str, years: set[int]) -> int:
    """The latest that two digits stand for. Birthdays are all past, while orders go on and cards expire."""
    now = this_year()
    if suggests(name, "future"):
        return now + 2 * _YEARS_AHEAD
    reaches_far_back = any(_YEARS_AHEAD < (year - now) % 100 <= 2 * _YEARS_AHEAD + 5 for year in years)
    return now if reaches_far_back or suggests(name, "birth") else now + _YEARS_AHEAD


def _in_digits(name: str, cells: list[str], is_named: bool) -> Form | None:
    """Days such as 20240825, and Unix time. Without a telling name, it takes more to show either."""
    if (is_named or suggests(name, "date")) and _are_sheet_days(cells):
        return Form(counts_days=True)
    if max(map(len, cells)) < len("20240825"):
        return None
    is_likely = is_named or suggests(name, "time") or suggests(name, "birth")
    if not is_likely and (suggests(name, "id") or suggests(name, "amount")):
        return None
    days = list(map(as_category, cells))
    if all(_DIGITS_OF_A_DAY.fullmatch(day) and times.date_orders(day) for day in days):
        return PLAIN if is_likely or len(days) >= FEW else None
    numbers = np.unique([Notation().number(cell) for cell in cells])
    numbers = numbers[numbers != 0]  # It often stands for no date.
    if not len(numbers) or not np.isfinite(numbers).all():
        return None
    for ticks in (10**9, 10**6, 10**3, 1):
        if _are_unix_times(numbers / ticks, ticks, is_likely):
            return Form(ticks=ticks)
    return None


def _are_sheet_days(cells: list[str]) -> bool:
    """As a date is saved from a cell that has lost its format."""
    days = np.array([Notation(own_marks=True).number(cell) for cell in cells])
    years = 1970 + (days - times.SHEET_DAYS_TO_1970) * times.DAY / _YEAR
    return bool(years.min() >= 1960 and years.max() <= 2060)


def _are_unix_times(seconds: np.ndarray, ticks: int, is_likely: bool) -> bool:
    """Of different values in order."""
    first, last = 1970 + seconds[[0, -1]] / _YEAR
    if ticks > 1 and first >= 1900 and last <= 2100 and not (seconds % times.DAY).any():
        return True  # As pandas writes days in JSON, birthdays too.
    if is_likely:
        return first >= 1980 and last <= 2100
    if ticks > 10**3 or len(seconds) < FEW:
        return False
    is_a_counter = np.median(np.diff(seconds)) * ticks < FEW
    is_recent = first >= 2001 and last <= this_year() + 2
    return is_recent and np.ptp(seconds) >= times.DAY / ticks and not is_a_counter
