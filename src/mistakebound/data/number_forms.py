"""Whether a column holds numbers, and what stands beside them: a unit, or a few words."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from mistakebound.data.cells import (
    CURRENCIES,
    is_word,
    looks_like_number,
    proven_decimal,
    split_unit,
    without_bound,
)
from mistakebound.data.form import Form
from mistakebound.data.times import duration
from mistakebound.errors import InputError, listed, quoted, typed

NEARLY_ALL = 0.9  # of a column's filled cells. The others are then bad rows.
FEW = 10  # So many different values lose nothing as categories.
_RECURRING = 3  # A rarer word or unit among numbers is taken for a slip.
_MULTIPLIERS = {"k", "m", "mn", "b", "bn"}
_FRACTION = re.compile(r"[.,]\d*[1-9]")
_SPACED_UNIT = re.compile(r"\d\s[^\W\dA-Z]|[A-Z]{3}|\$")  # Not as in the postcode 3044 EW.
_MINUTES_AND_SECONDS = re.compile(r"(2[4-9]|[3-5]\d):\d\d")


@dataclass
class _Survey:
    """A column's filled cells, by what they are."""

    numbers: Counter[str] = field(default_factory=Counter)  # With a unit or without.
    units: Counter[str] = field(default_factory=Counter)  # "" stands for none.
    words: Counter[str] = field(default_factory=Counter)
    others: Counter[str] = field(default_factory=Counter)
    bounds: int = 0  # The numbers that are written as `<5` is.

    @classmethod
    def of(cls, filled: Mapping[str, int]) -> "_Survey":
        survey = cls()
        for cell, count in filled.items():
            if is_word(cell):
                survey.words[cell] = count
                continue
            number, unit = split_unit(unbounded := without_bound(cell))
            if looks_like_number(number):
                survey.numbers[cell] = count
                survey.units[unit] += count
                survey.bounds += count if unbounded != cell else 0
            else:
                survey.others[cell] = count
        return survey

    @property
    def has_fractions(self) -> bool:
        return any(map(_FRACTION.search, self.numbers))

    @property
    def looks_measured(self) -> bool:
        """Unlike seats such as 12A, or sizes such as 4G."""
        return self.has_fractions or any(map(_SPACED_UNIT.search, self.numbers))

    @property
    def is_varied(self) -> bool:
        distinct = len(self.numbers)
        return distinct > FEW or (2 * distinct > self.numbers.total() and self.looks_measured)


def number_form(name: str, filled: Mapping[str, int], is_named: bool) -> Form | None:
    """None for a column of other things, unless the user `is_named` it as one of numbers."""
    form = _surveyed(name, filled, is_named)
    if form is None or not form.unit or form.unit in CURRENCIES:
        return form
    numbers = (number for number, unit in map(split_unit, filled) if unit == form.unit)
    return replace(form, decimal=proven_decimal(numbers))


def _surveyed(name: str, filled: Mapping[str, int], is_named: bool) -> Form | None:
    survey, total = _Survey.of(filled), sum(filled.values())
    has_words = has_recurring_words(survey.words, total) or survey.bounds >= _RECURRING
    if (form := _durations(survey)) and (is_named or are_few(survey.words, total)):
        return replace(form, has_words=has_words)
    units = [unit for unit, _ in survey.units.most_common() if unit]
    signs = [unit for unit in units if unit in CURRENCIES]
    plain = sum(survey.units[unit] for unit in ("", *signs))
    if is_named:
        return Form(has_words=has_words, unit="" if len(signs) > 1 else _one_unit(survey, units))
    if plain >= NEARLY_ALL * total:
        if has_words and not survey.is_varied:
            return None
        if len(signs) > 1:
            raise _mixed(name, signs)
        return Form(has_words=has_words, unit=_one_unit(survey, units))

    # Among measurements, other cells are bad rows. Among whole numbers, they show that all are codes.
    most_others = 0.5 if survey.has_fractions and len(survey.numbers) > 2 * FEW else 1 - NEARLY_ALL
    if not (survey.is_varied and are_few(survey.words, total)) or survey.others.total() > most_others * total:
        return None
    if units and not (unit := _one_unit(survey, units)):
        # Values that recur, as `90 min` and `2 seasons` do, serve as categories.
        are_many = len(survey.numbers) > (FEW if survey.has_fractions else max(FEW, total / 5))
        if len(units) <= 4 and survey.looks_measured and are_many:
            raise _mixed(name, units)
        return None
    return Form(has_words=has_words or bool(survey.bounds), unit=unit if units else "")


def has_recurring_words(words: Mapping[str, int], total: int) -> bool:
    return max(words.values(), default=0) >= _RECURRING or sum(words.values()) > (1 - NEARLY_ALL) * total


def are_few(words: Mapping[str, int], total: int) -> bool:
    """Whether the words may stand for missing values, and are not the column's own."""
    return len(words) <= 1 or (len(words) <= FEW and 2 * sum(words.values()) <= total)


def _one_unit(survey: _Survey, units: list[str]) -> str:
    """The unit that nearly all have, of the numbers that have one. Otherwise ""."""
    if not units:
        return ""
    unit, count, bare = units[0], survey.units[units[0]], survey.units[""]
    if count < NEARLY_ALL * (survey.units.total() - bare):
        return ""
    if unit not in CURRENCIES and bare and (count < min(_RECURRING, bare) or unit in _MULTIPLIERS):
        return ""
    return unit


def _durations(survey: _Survey) -> Form | None:
    """Those that are more than a number with one unit of time, such as `1:10:00` or `1h 30m`."""
    cells = survey.numbers + survey.others
    if not survey.others and len(survey.units.keys() - {""}) < 2:
        return None
    found = {cell: count for cell, count in cells.items() if duration(cell) is not None}
    count = sum(found.values())
    if 2 * count <= cells.total() or count + survey.units[""] < NEARLY_ALL * cells.total():
        return None
    if len(found) <= FEW and not any(":" in cell or cell.startswith("PT") for cell in found):
        return None
    has_hours = any(cell.count(":") == 2 for cell in found)
    return Form(unit="s", minutes_first=has_hours and any(map(_MINUTES_AND_SECONDS.fullmatch, found)))


def _mixed(name: str, units: list[str]) -> InputError:
    return InputError(
        f"Column {quoted(name)} holds numbers in different units: {listed(units)}. "
        f"Convert them to one, or give --kind {typed(name)}=category or --drop {typed(name)}."
    )
