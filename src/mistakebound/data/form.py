"""What training settles about the way one column is written."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

_UNIX_UNITS = {1: "seconds", 10**3: "milliseconds", 10**6: "microseconds", 10**9: "nanoseconds"}


@dataclass(frozen=True)
class Form:
    """It is saved with the schema. Each default is how a column without a form is read."""

    # Numbers and dates
    has_words: bool = False  # Whether any word is a gap, and a bound such as `<5` is its number.
    unit: str = ""  # Such as "kg" or "$". With a unit of time, any duration is converted to it.
    decimal: str | None = None  # Of numbers with a unit, which were typed as text in their own way.
    minutes_first: bool = False  # Whether `12:30` is minutes and seconds, not hours and minutes.
    length: int = 0  # Of a vector, whose numbers are the features NAME[0], NAME[1] and so on.

    # Dates
    is_time_of_day: bool = False  # It is held as that time on the first day of 1970.
    ticks: int = 0  # Of Unix time, in a second.
    counts_days: bool = False  # Whether a number is a day as spreadsheets count them.
    last_year: int = 2068  # The latest that two digits stand for.
    day_first: bool | None = None  # Where the table as a whole does not settle it.

    # Categories and text
    keeps_na: bool = False  # Whether `NA` is a category, not a gap.
    digits: int = 0  # Of codes such as 02134. One that has lost its leading zeros gets them back.
    is_bag: bool = False  # Whether a cell is a list, each of whose items is one word.

    def describe(self, kind: str) -> str:
        if self.length:
            return f"vector of {self.length:,} numbers"
        if self.is_bag:
            return "list of categories"
        if self.is_time_of_day:
            return "time of day"
        if self.counts_days:
            return "date in a spreadsheet's days"
        if self.ticks:
            return f"date in Unix {_UNIX_UNITS[self.ticks]}"
        described = f"{kind} in {self.unit}" if self.unit else kind
        return f"{described} with words as gaps" if self.has_words else described

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value != getattr(PLAIN, name)}

    def features(self, column: str) -> list[str]:
        """The names that a table in memory has for the column."""
        return [f"{column}[{place}]" for place in range(self.length)] or [column]


PLAIN = Form()


class Guess(NamedTuple):
    """How to read a column."""

    kind: str
    form: Form = PLAIN

    def kinds(self, column: str) -> dict[str, str]:
        return dict.fromkeys(self.form.features(column), self.kind)
