"""Dates, times of day and durations as people write them, in seconds. None stands for any other text."""

import re
from datetime import UTC, datetime, timedelta

DAY = 86_400
SHEET_DAYS_TO_1970 = 25_569
LATEST_UNIX_TIME = 1e11  # In the year 5138. A larger number is in a finer unit than seconds.

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_TIME = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
)
_TIME_OF_DAY = re.compile(_TIME, re.ASCII)
_MOMENT = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>.+?)(?:(?:t|,? +| at ){_TIME})?", re.ASCII
)
_WITHOUT_COLONS = re.compile(r"^(\d{8}t\d\d)(\d\d)(\d\d)", re.ASCII)
_DAYS = [
    re.compile(form, re.ASCII)
    for form in (
        r"(?P<y>\d{4})([-./ ])(?P<m>\d\d?|[a-z]+)\2(?P<d>\d\d?)",
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
        r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<y>\d\d|\d{4})",
        r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<m>[a-z]+)\.?,?[-/ ]?(?P<y>\d\d|\d{4})",
        r"(?P<m>[a-z]+)\.?[-/ ](?P<d>\d\d?)(?:st|nd|rd|th)?(?:, ?|[-/ ])(?P<y>\d\d|\d{4})",
        r"(?P<first>\d\d?)([-/])(?P<second>\d\d?)\2(?P<y>\d\d|\d{4})",
        r"(?P<y>\d{4})[年년] ?(?P<m>\d\d?)[月월] ?(?P<d>\d\d?)[日일]",
        r"(?P<y>(?:19|20)\d\d)[-/](?P<m>\d\d)",
        r"(?P<m>[a-z]+)\.?[-/ ](?P<y>\d{4})",
    )
]
# A day and time such as 202408251305 is no Unix time.
_UNIX_TIME = re.compile(r"\d{9,10}(\.\d+)?|-?(?!(19|20)\d\d[01]\d[0-3]\d\d{4}(\d\d)?$)\d{11,19}")

_UNIT_NAMES = {
    1e-9: "ns nanosecond",
    1e-6: "us μs microsecond",
    1e-3: "ms millisecond",
    1: "s sec second",
    60: "min minute",
    3600: "h hr hour",
    DAY: "d day",
    7 * DAY: "w wk week",
}
SECONDS_IN = {name: seconds for seconds, names in _UNIT_NAMES.items() for name in names.split()}
_ELAPSED = re.compile(
    r"(?P<minus>-)?(?:(?P<days>\d+) days?,? \+?)?"
    r"(?P<first>\d+):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?:[.,](?P<fraction>\d+))?",
    re.ASCII,
)
_ISO_DURATION = re.compile(r"(-?)p((?:\d+[wd])*)(?:t(.+))?")
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?([a-zμ]+),? ?")
_AMOUNTS = re.compile(rf"-?(?:{_AMOUNT.pattern})+")
_LONGEST = 80


def since_1970(moment: datetime) -> float:
    """To the microsecond."""
    return (moment - _EPOCH) // timedelta(microseconds=1) / 1e6


def unix_time(cell: str) -> float | None:
    """Seconds, or a finer unit, which the number of digits tells."""
    if not _UNIX_TIME.fullmatch(cell):
        return None
    time, ticks = float(cell), 1
    while abs(time) / ticks >= LATEST_UNIX_TIME or (ticks == 1 and abs(time) >= 1e10):
        ticks *= 1000
    return time / ticks


def _day_and_time(cell: str) -> tuple[re.Match[str], re.Match[str]] | None:
    if len(cell) >= _LONGEST:
        return None
    time = _MOMENT.fullmatch(_WITHOUT_COLONS.sub(r"\1:\2:\3", cell.lower()))
    day = time and next(filter(None, (form.fullmatch(time["day"]) for form in _DAYS)), None)
    return (day, time) if day and time else None


def written_date(cell: str, day_first: bool | None, last_year: int = 2068) -> float | None:
    """A time without a zone counts as UTC. A year of two digits is `last_year` or one of the 99 before."""
    if not (found := _day_and_time(cell)):
        return None
    parts, time = found[0].groupdict(), found[1]
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["second"])
        if day_first is None and first != second and max(first, second) <= 12:
            return None
        day, month = (first, second) if (first > 12 if day_first is None else day_first) else (second, first)
    else:
        day = int(parts.get("d", 1))
        month = int(parts["m"]) if parts["m"].isdigit() else _MONTHS.get(parts["m"], 0)
    year = int(parts["y"]) if len(parts["y"]) == 4 else last_year - (last_year - int(parts["y"])) % 100
    ahead = timedelta(hours=int(time["hours"] or 0), minutes=int(time["minutes"] or 0))
    try:
        moment = datetime(year, month, day, *_on_the_clock(time), UTC)
        return since_1970(moment + ahead if time["sign"] == "-" else moment - ahead)
    except (ValueError, OverflowError):
        return None


def _on_the_clock(time: re.Match[str]) -> tuple[int, int, int, int]:
    hour, minute, second = (int(time[name] or 0) for name in ("hour", "minute", "second"))
    if time["half"] and hour <= 12:
        hour = hour % 12 + (12 if time["half"] == "pm" else 0)
    return hour, minute, second, int((time["fraction"] or "")[:6].ljust(6, "0"))


def date_orders(cell: str) -> set[bool]:
    """The values of `day_first` with which a cell is a date."""
    return {order for order in (True, False) if written_date(cell, order) is not None}


def short_year(cell: str) -> int | None:
    """A date's year, if it is written with two digits."""
    found = _day_and_time(cell)
    return int(found[0]["y"]) if found and len(found[0]["y"]) == 2 else None


def time_of_day(cell: str) -> float | None:
    """Since midnight, on the clock that it was read from."""
    if not (time := _TIME_OF_DAY.fullmatch(cell.lower())):
        return None
    hour, minute, second, microsecond = _on_the_clock(time)
    if hour > 23 or minute > 59 or second > 59:
        return None
    return ((3600 * hour + 60 * minute + second) * 10**6 + microsecond) / 1e6


def singular(unit: str) -> str:
    return unit.removesuffix("s") if len(unit) > 2 else unit


def duration(cell: str, minutes_first: bool = False) -> float | None:
    """As Python, pandas, spreadsheets, ISO 8601 and people write one.

    >>> [duration(cell) for cell in ("1:30:00", "0 days 01:30:00", "PT1H30M", "1h 30m", "90 minutes")]
    [5400.0, 5400.0, 5400.0, 5400.0, 5400.0]
    """
    if len(cell) >= _LONGEST:
        return None
    if elapsed := _ELAPSED.fullmatch(cell := cell.lower()):
        return _elapsed(elapsed, minutes_first)
    if iso := _ISO_DURATION.fullmatch(cell):
        cell = "".join(iso.groups(""))
    if not _AMOUNTS.fullmatch(cell):
        return None
    seconds = 0.0
    for amount, unit in _AMOUNT.findall(cell):
        if (unit := "min" if unit == "m" else singular(unit)) not in SECONDS_IN:
            return None
        seconds += float(amount) * SECONDS_IN[unit]
    return round(-seconds if cell.startswith("-") else seconds, 9)


def _elapsed(parts: re.Match[str], minutes_first: bool) -> float:
    seconds = 60 * int(parts["first"]) + int(parts["second"])
    if parts["third"] or not (minutes_first or parts["fraction"]):
        seconds = 60 * seconds + int(parts["third"] or 0)
    micros = seconds * 10**6 + int((parts["fraction"] or "")[:6].ljust(6, "0"))
    sign = -1 if parts["minus"] else 1
    if parts["days"]:  # In "-1 day, 23:00:00" only the days are negative.
        return (sign * int(parts["days"]) * DAY * 10**6 + micros) / 1e6
    return sign * micros / 1e6
