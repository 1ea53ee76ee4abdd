"""The encoding of tables. Features come in this order: numbers, hash buckets, indicators."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat

import numpy as np
from scipy import sparse

from mistakebound.data.labels import respelling
from mistakebound.data.table import Table
from mistakebound.errors import listed
from mistakebound.features.hashing import Hashing, feature_name, learn_hashing
from mistakebound.features.matrix_encoding import SCALE_WORDS
from mistakebound.features.scaling import Matrix, Scaling, learn_scaling

log = logging.getLogger(__name__)

MAX_ONE_HOT = 1_000  # a column that starts with more categories is hashed
MAX_CATEGORIES = 20_000  # and one that starts with fewer stops growing here
ENOUGH_ROWS = 20  # to tell that a column has changed
Indicator = tuple[str, str]  # 1 where this column has this category; "" is a missing cell


@dataclass(frozen=True, eq=False)
class TableEncoding:
    kinds: dict[str, str]
    fill: np.ndarray  # for each number column, what a missing cell counts as
    scale: str = "none"
    scaling: Scaling | None = None
    hashing: Hashing | None = None
    indicators: tuple[Indicator, ...] = ()

    @cached_property
    def numbers(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind == "number"]

    @property
    def first_indicator(self) -> int:
        return len(self.numbers) + (self.hashing.buckets if self.hashing else 0)

    @property
    def n_features(self) -> int:
        return self.first_indicator + len(self.indicators)

    @cached_property
    def places(self) -> dict[str, dict[str, int]]:
        """For each column that is not hashed, the place of each of its values among the indicators."""
        hashed = self.hashing.kinds if self.hashing else {}
        places: dict[str, dict[str, int]] = {name: {} for name in self.kinds if name not in hashed}
        for place, (name, value) in enumerate(self.indicators):
            places[name][value] = place
        return places

    def transform(self, rows: Table) -> Matrix:
        """A dense matrix if every column is a number, else a sparse one."""
        numbers = self._filled_numbers(rows)
        if self.scaling:
            numbers = self.scaling.apply(numbers)
        indicators = self._indicator_matrix(rows)
        if len(self.numbers) == len(self.kinds):
            return np.hstack([numbers, indicators.toarray()]) if self.indicators else numbers
        hashed = [self.hashing.transform(rows.columns)] if self.hashing else []
        columns = np.broadcast_to(np.arange(len(self.numbers)), numbers.shape)
        stored = _rows_of(numbers, columns, len(self.numbers))
        return sparse.hstack([stored, *hashed, indicators], format="csr")

    def extended(self, rows: Table) -> "TableEncoding":
        """With the categories that these training rows are the first to hold. The others stay in place."""
        added = tuple(self._new_indicators(rows))
        scaling = self.scaling
        if scaling and not scaling.spread.all():
            scaling = scaling.extended(self._filled_numbers(rows))
        if not added and scaling is self.scaling:
            return self
        return replace(self, scaling=scaling, indicators=self.indicators + added)

    def misfits(self, rows: Table) -> Iterator[tuple[str, str]]:
        """The category columns that seem to be written otherwise than in training, and the sign of it."""
        for name, known in self.places.items():
            cells = rows.columns[name]
            if self.kinds[name] == "number" or not (unseen := sorted(set(cells).difference(known, [""]))):
                continue
            if found := respelling(known, unseen):
                yield name, found
            elif len(cells) >= ENOUGH_ROWS and 2 * sum(map(set(unseen).__contains__, cells)) > len(cells):
                yield name, f"mostly categories that training never saw, such as {listed(unseen[:2])}"

    def feature_name(self, index: int) -> str:
        if index < len(self.numbers):
            return self.numbers[index]
        if self.hashing and index < self.first_indicator:
            return self.hashing.name(index - len(self.numbers))
        name, value = self.indicators[index - self.first_indicator]
        return feature_name(name, "category", value)

    def describe(self) -> dict[str, str]:
        """How each column is read, in words."""
        return {name: self._describe(name, kind) for name, kind in self.kinds.items()}

    def _describe(self, name: str, kind: str) -> str:
        if name not in self.places:
            return "text, hashed words and word pairs" if kind == "text" else "category, hashed"
        missing = "" in self.places[name]
        if kind == "number":
            return f"number, {SCALE_WORDS[self.scale]}" + missing * ", some missing"
        count = len(self.places[name]) - missing
        return f"category, {count:,} value{'s' * (count != 1)}" + missing * ", some missing"

    def _filled_numbers(self, rows: Table) -> np.ndarray:
        numbers = _stacked(rows, self.numbers)
        np.copyto(numbers, self.fill, where=np.isnan(numbers))
        return numbers

    def _indicator_matrix(self, rows: Table) -> sparse.csr_array:
        names = [name for name, places in self.places.items() if places]
        found = np.empty((len(rows), len(names)), np.int32)
        for name, column in zip(names, found.T, strict=True):
            cells, places = rows.columns[name], self.places[name]
            if self.kinds[name] == "number":
                column[:] = np.where(np.isnan(cells), places[""], -1)
            else:
                column[:] = np.fromiter(map(places.get, cells, repeat(-1)), np.int32, len(rows))
        return _rows_of(found >= 0, found, len(self.indicators))

    def _new_indicators(self, rows: Table) -> Iterator[Indicator]:
        for name, known in self.places.items():
            cells, room = rows.columns[name], MAX_CATEGORIES - len(known)
            if self.kinds[name] == "number":
                values = {""} if np.isnan(cells).any() else set()
            else:
                values = set(cells)
            new = sorted(values.difference(known))
            if 0 < room <= len(new):
                log.warning(
                    "Column %r has reached %d categories; later ones count for nothing. Read it as text to"
                    " have it hashed.",
                    name,
                    MAX_CATEGORIES,
                )
            yield from zip(repeat(name), new[:room])


def learn_table_encoding(rows: Table, scale: str | None, sampled: bool) -> TableEncoding:
    hashed = {
        name: kind
        for name, kind in rows.kinds.items()
        if kind == "text" or (kind == "category" and len(set(rows.columns[name])) > MAX_ONE_HOT)
    }
    fill = np.array([_mean(rows.columns[name]) for name, kind in rows.kinds.items() if kind == "number"])
    plain = TableEncoding(dict(rows.kinds), fill)
    scale = scale or "standard"
    scaling = learn_scaling(plain._filled_numbers(rows), scale, sampled=sampled, related=False)
    hashing = learn_hashing(hashed, rows.columns) if hashed else None
    return replace(plain, scale=scale, scaling=scaling, hashing=hashing).extended(rows)


def _mean(cells: np.ndarray) -> float:
    present = cells[~np.isnan(cells)]
    return float((present / present.size).sum())  # dividing first cannot overflow


def _stacked(rows: Table, names: list[str]) -> np.ndarray:
    return np.stack([rows.columns[name] for name in names], axis=1) if names else np.empty((len(rows), 0))


def _rows_of(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    """The sparse matrix with `values[i, k]` in row `i` and column `columns[i, k]`, zeros left out."""
    kept = values != 0
    starts = np.zeros(len(values) + 1, np.int32 if values.size < 2**31 else np.int64)
    np.cumsum(kept.sum(axis=1), out=starts[1:])
    parts = (values[kept].astype(float, copy=False), columns[kept].astype(starts.dtype, copy=False), starts)
    return sparse.csr_array(parts, shape=(len(values), width))
