"""A date's weekday, month and hour, and a trend over time."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mistakebound.data.table import Table
from mistakebound.engine.jit import lean_kernel
from mistakebound.features.block import COLUMNS, FeatureBlock, Sample

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph

HOUR, DAY, THURSDAY, CYCLE = 3600, 86_400, 3, 146_097  # 1970 began on a Thursday; 400 years have CYCLE days
MAX_TREND = 4.0  # so that a date far from the sample's does not drown the other features

# Each column has these features.
TREND, MISSING, WEEKDAYS, MONTHS, HOURS, WIDTH = 0, 1, 2, 9, 21, 45
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_MONTHS = "January February March April May June July August September October November December"
NAMES = (
    *("is later", "is missing"),
    *(f"on a {day}" for day in _DAYS.split()),
    *(f"in {month}" for month in _MONTHS.split()),
    *(f"at {hour:02}:00-{hour:02}:59" for hour in range(24)),
)


@dataclass(frozen=True, eq=False)
class Dates(FeatureBlock):
    """The trend is `(time − centre) / spread`. Before and after the dates of training it stays level."""

    centres: np.ndarray
    spreads: np.ndarray
    earliest: np.ndarray
    latest: np.ndarray
    has_hours: np.ndarray  # whether any time in the sample was not a midnight
    # Whether a time on the first day of 1970 is a time of day, with no weekday or month.
    has_times_of_day: bool = True

    tag = "dates"

    @classmethod
    def learn(cls, sample: Sample, first: int) -> Self | None:
        if not (columns := sample.columns("date")):
            return None
        times = [cells[~np.isnan(cells)] for cells in map(sample.rows.column, columns)]
        early, centres, late = np.transpose(
            [np.quantile(t if t.size else 0, [0.05, 0.5, 0.95]) for t in times]
        )
        spreads, has_hours = np.maximum((late - early) / 2, DAY), np.array([(t % DAY).any() for t in times])
        block = cls(sample.rows.kinds, columns, first, centres, spreads, centres, centres, has_hours)
        return block.extended(sample.rows, first)

    @classmethod
    def restored(cls, kinds: dict[str, str], saved: dict[str, Any]) -> Self:
        return super().restored(kinds, {"has_times_of_day": False} | saved)

    @property
    def stop(self) -> int:
        return self.first + WIDTH * len(self.columns)

    @property
    def room(self) -> tuple[int, int]:
        return 4 * len(self.columns), 0

    def write(self, rows: Table, values: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> None:
        _write(rows.numbers, self._recipes, _month_by_day(), self.first, values, columns, ends)

    def extended(self, rows: Table, free: int) -> Self:
        times = rows.numbers.take(self._places, axis=1)
        return self._reaching(np.fmin.reduce(times, initial=np.inf), np.fmax.reduce(times, initial=-np.inf))

    def merged(self, other: Self, free: int) -> Self:
        return self._reaching(other.earliest, other.latest)

    def name(self, feature: int) -> str | None:
        column, own = divmod(feature - self.first, WIDTH)
        return f"{self.columns[column]} {NAMES[own]}" if self.first <= feature < self.stop else None

    def describe(self) -> dict[str, str]:
        phrases = {}
        for k, name in enumerate(self.columns):
            if self.has_times_of_day and self.earliest[k] >= 0 and 0 < self.latest[k] <= DAY:
                phrases[name] = "hour and trend"
            else:
                phrases[name] = f"weekday, month{', hour' if self.has_hours[k] else ''} and trend"
        return phrases

    def onnx_terms(self, graph: "Graph", weights: np.ndarray) -> list[str]:
        terms, months = [], graph.cast(graph.apply("Identity", _month_by_day()), np.int64)
        by_column = np.split(weights[self.first : self.stop], len(self.columns))
        for name, own, recipe in zip(self.columns, by_column, self._recipes, strict=True):
            _, centre, spread, earliest, latest, has_hours, _ = recipe
            missing = graph.apply("IsNaN", name)
            time = graph.apply("Where", missing, centre, name)
            trend = graph.apply("Sub", graph.apply("Min", graph.apply("Max", time, earliest), latest), centre)
            terms.append(graph.apply("Mul", graph.apply("Unsqueeze", trend, COLUMNS), own[TREND] / spread))
            hour, day = (
                graph.cast(graph.apply("Floor", graph.apply("Div", time, float(unit))), np.int64)
                for unit in (HOUR, DAY)
            )
            parts = [
                (
                    graph.apply("Mod", graph.apply("Add", day, THURSDAY), 7),
                    own[WEEKDAYS:MONTHS],
                    own[MISSING],
                ),
                (
                    graph.apply("Gather", months, graph.apply("Mod", day, CYCLE)),
                    own[MONTHS:HOURS],
                    0 * own[0],
                ),
                (graph.apply("Mod", hour, 24), has_hours * own[HOURS:], 0 * own[0]),
            ]
            for k, (place, rows, if_missing) in enumerate(parts):
                if self.has_times_of_day and k < 2:
                    place = graph.apply("Where", graph.apply("Equal", day, 0), len(rows) + 1, place)
                place = graph.apply("Where", missing, len(rows), place)
                terms.append(graph.apply("Gather", np.vstack([rows, if_missing, 0 * own[0]]), place))
        return terms

    def _reaching(self, earliest: np.ndarray, latest: np.ndarray) -> Self:
        earliest = np.maximum(earliest, self.centres - MAX_TREND * self.spreads)
        latest = np.minimum(latest, self.centres + MAX_TREND * self.spreads)
        if (earliest >= self.earliest).all() and (latest <= self.latest).all():
            return self
        return replace(
            self, earliest=np.minimum(earliest, self.earliest), latest=np.maximum(latest, self.latest)
        )

    @cached_property
    def _places(self) -> np.ndarray:
        return self.places("number")

    @cached_property
    def _recipes(self) -> np.ndarray:
        parts = self._places, self.centres, self.spreads, self.earliest, self.latest, self.has_hours
        return np.stack([*parts, np.full(len(self.columns), self.has_times_of_day)], axis=1)


@cache
def _month_by_day() -> np.ndarray:
    """From 0, for each day of the 400 years from 1970."""
    return (np.arange(CYCLE).astype("M8[D]").astype("M8[M]").astype(int) % 12).astype(np.uint8)


@lean_kernel
def _write(
    numbers: np.ndarray,
    recipes: np.ndarray,
    months: np.ndarray,
    first: int,
    values: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
) -> None:
    for i in range(len(numbers)):
        at = ends[i]
        for j in range(len(recipes)):
            place, centre, spread, earliest, latest, has_hours, has_times_of_day = recipes[j]
            time, own = numbers[i, int(place)], first + WIDTH * j
            if not abs(time) < 1e18:
                values[at], columns[at] = 1, own + MISSING
                at += 1
                continue
            hour = int(np.floor(time / HOUR))
            day = hour // 24
            values[at], columns[at] = (min(max(time, earliest), latest) - centre) / spread, own + TREND
            at += values[at] != 0
            if day or not has_times_of_day:
                values[at], columns[at] = 1, own + WEEKDAYS + (day + THURSDAY) % 7
                values[at + 1], columns[at + 1] = 1, own + MONTHS + months[day % CYCLE]
                at += 2
            values[at], columns[at] = 1, own + HOURS + hour % 24
            at += has_hours != 0
        ends[i] = at
