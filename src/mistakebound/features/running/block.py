"""`Running`: the one feature block that changes, so its model must hold the lock to observe rows.

Categories and words are hashed into buckets. After those come two features for each number (its value, and
that it is given), then any tiles, then the calendar of each date.
"""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from mistakebound.data.block import sorted_csr
from mistakebound.data.cells import Notation
from mistakebound.data.known_cells import CELL
from mistakebound.data.limits import MAX_COLUMNS
from mistakebound.data.table import Table, column_seed, names_in
from mistakebound.engine.joined import Bound
from mistakebound.errors import InputError
from mistakebound.features.block import HASH_BITS, FeatureBlock, feature_name
from mistakebound.features.characters import WORDS_FORMAT
from mistakebound.features.dates import Dates
from mistakebound.features.hashing import MAX_NAME_LENGTH, MAX_NAMES, NO_NAMES, Hashed, bucket, packed_names
from mistakebound.features.running import moments
from mistakebound.features.running.cells import UNLISTED, Cells, text_table
from mistakebound.features.running.tilings import TILE_BITS, TILINGS, Tilings
from mistakebound.features.running.votes import Votes
from mistakebound.features.running.writing import (
    DATE,
    GIVEN,
    NONE,
    NUMBER_GAP,
    STATISTICS,
    VALUE,
    category_position,
    write_cells,
)
from mistakebound.features.writer import close_up, text_bytes, within_limit

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph

MAX_KEYS = MAX_COLUMNS  # Later keys are hashed with their values, and nothing is kept of them.
FIRST_KEYS = 1_000  # Only these are tiled, have calendars, and have features apart from the buckets.
_NO_TIMES = np.empty((0, 0))


class Key(NamedTuple):
    kind: str
    has_numbers: bool  # A category may have them too, as among `12`, `12b` and `pending`.
    # None if the kind is settled. Else a number turns into a category at a word among so many more values.
    patience: int | None = None


class Running(FeatureBlock):
    tag = "running"

    def __init__(self, *, is_tiled: bool, bits: int = HASH_BITS, words_format: int = WORDS_FORMAT) -> None:
        super().__init__({}, (), 0)
        self.is_tiled, self.bits, self.words_format = is_tiled, bits, words_format
        self.guessed: dict[str, int] = {}  # the patience of each key whose kind may change
        self.ignored: list[str] = []  # the keys that are no features, such as the label's
        self.takes_any_keys = False  # Whether some came from dicts, so that later rows may lack them.
        self.carried: dict[str, float] = {}  # numbers that every row gets, such as the last target
        self.changes = 0  # how often its keys have changed since it was made or loaded
        self.numbers: dict[str, int] = {}  # each key's
        self._keys: list[str] = []
        self._numbered: list[str] = []  # the key of each row of `_statistics`
        self._places, self._statistics = np.empty((0, 4), np.int64), np.empty((0, moments.WIDTH))
        self._n_rows = np.zeros(1)
        self._tilings, self._gaps = Tilings(), np.empty(0)
        self._cuts = self._tilings.cuts(np.empty(0, bool))
        self._dates: Dates | None = None
        self._names: dict[int, str] = {}  # of buckets
        self._votes = {"category": Votes(bits), "text": Votes(bits)}
        self._first_number = 1 << bits
        self._first_tile = self._first_number + 2 * FIRST_KEYS
        self._first_date = self._first_tile + (TILINGS << TILE_BITS if is_tiled else 0)

    # Keys

    def key(self, name: str) -> Key:
        has_numbers = self._places[self.numbers[name], STATISTICS] != NONE
        return Key(self.kinds[name], bool(has_numbers), self.guessed.get(name))

    def change(self, keys: Mapping[str, Key]) -> None:
        """Add these keys, or change their kinds. Every feature stays in its place."""
        known, retyped = len(self._keys), False
        self.changes += 1
        for name, key in keys.items():
            if name not in self.numbers:
                self._places = _with_room(self._places, len(self._keys) + 1, NONE)
                self.numbers[name] = len(self._keys)
                self._keys.append(name)
            elif self.numbers[name] < FIRST_KEYS:
                retyped |= key[:2] != self.key(name)[:2]
            self.kinds[name] = key.kind
            if key.has_numbers and not self.key(name).has_numbers:
                self._add_number(name)
            if key.patience is None:
                self.guessed.pop(name, None)
            else:
                self.guessed[name] = key.patience
        if retyped or known < min(len(self._keys), FIRST_KEYS):
            self._lay_out(0 if retyped else known)

    def carry(self, numbers: Mapping[str, float]) -> None:
        if not numbers.keys() <= self.carried.keys():
            self.change(dict.fromkeys(numbers, Key("number", True)))
        self.carried.update(numbers)

    def _add_number(self, name: str) -> None:
        place, row = self._places[self.numbers[name]], len(self._numbered)
        self._numbered.append(name)
        self._statistics = _with_room(self._statistics, row + 1, 0)
        place[STATISTICS] = row
        if row < FIRST_KEYS:
            place[[VALUE, GIVEN]] = self._first_number + 2 * row + np.arange(2)
        else:
            seeds = np.array([column_seed(name), column_seed(f"{name} is given")], np.uint64)
            place[[VALUE, GIVEN]] = bucket(seeds, self.bits)

    def _lay_out(self, start: int) -> None:
        """Give tiles and calendars to the first keys. Those before `start` have theirs."""
        names = self._keys[start:FIRST_KEYS]
        if new_dates := [name for name in names if self.kinds[name] == "date"]:
            dates = [*(self._dates.columns if self._dates and start else ()), *new_dates]
            self._places[[self.numbers[name] for name in dates], DATE] = range(len(dates))
            zero = np.zeros(len(dates))  # The trend is among the numbers.
            kinds = dict.fromkeys(dates, "date")
            self._dates = Dates(kinds, dates, self._first_date, zero, zero + 1, zero, zero, zero == 0)
        if not self.is_tiled:
            return
        has_numbers = self._places[: start + len(names), STATISTICS] != NONE
        seeds = np.array([column_seed(name) for name in names], np.uint64)
        gaps = np.where(has_numbers[start:], NUMBER_GAP, category_position(seeds))
        self._gaps, tiled = (
            np.append(self._gaps[:start], gaps),
            [self.kinds[name] != "text" for name in names],
        )
        if not start:
            self._tilings = Tilings()
        self._tilings.offer(start + np.flatnonzero(tiled), seeds[tiled])
        self._cuts = self._tilings.cuts(has_numbers)

    # Features

    @property
    def stop(self) -> int:
        return self._dates.stop if self._dates else self._first_date

    @property
    def room(self) -> tuple[int, int]:
        return self.room_for(len(self.kinds)), 2

    def room_for(self, n_cells: Any) -> Any:
        """The most entries that a row of so many cells needs, without its words."""
        return 3 * n_cells + 1 + self._cuts.shape[2] + (self._dates.room[0] if self._dates else 0)

    def transform(self, rows: Cells | Table, *, observe: bool = False) -> Any:
        """CSR rows. With `observe`, each row is taken in before the next is written."""
        return sorted_csr(*self.arrays(self.cells_of(rows), observe=observe), self.stop)

    def arrays(self, rows: Cells, *, observe: bool = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values, columns and starts of CSR rows."""
        rows = self._with_carried(rows)
        count, texts, dates = len(rows), rows.texts, self._dates
        if count == 1 and texts is None:
            rooms = np.array([0, self.room_for(len(rows.cells))], np.int32)
        else:
            sizes = self.room_for(np.diff(rows.starts))
            if texts is not None:
                within_limit((lengths := text_bytes(texts)).max(initial=0))
                sizes += self._words(texts).room[1] * lengths
            if sizes.sum() >= 2**31:
                raise InputError("These rows hold too much text to be encoded at once. Give fewer.")
            rooms = np.append(0, sizes.cumsum()).astype(np.int32)
        values, columns, starts = (
            np.empty(rooms[-1]),
            np.empty(rooms[-1], np.int32),
            np.zeros(count + 1, np.int32),
        )
        ends = starts[1:]
        ends[:] = rooms[:-1]
        if texts is not None:
            self._words(texts).write(texts, values, columns, ends)
        times = np.full((count, len(dates.columns)), np.nan) if dates else _NO_TIMES
        write_cells(rows.cells, rows.starts, *self._plan(observe), times, values, columns, rooms, ends)
        if dates:
            no_categories, no_spans = np.empty((count, 0), np.uint64), np.empty((count, 0, 2), np.int64)
            table = Table(dates.kinds, times, no_categories, no_spans, np.empty(0, np.uint8), {})
            dates.write(table, values, columns, ends)
        if count > 1:
            close_up(values, columns, rooms, ends)
        if observe and len(self._names) < MAX_NAMES:
            self._name_tokens(rows)
        return values[: starts[-1]], columns[: starts[-1]], starts

    def _plan(self, observe: bool) -> tuple:
        state = self._places, self._statistics, self._n_rows, observe
        return *state, self._gaps, self._cuts, self.bits, self._first_tile

    @property
    def can_bind(self) -> bool:
        return not (self._dates or self.carried or "text" in self.kinds.values())

    def bound_cells(
        self, cells: np.ndarray, starts: np.ndarray, *into: np.ndarray, observe: bool
    ) -> list[Bound]:
        """`arrays` for one row, until the keys change. It stops at a category that may yet earn its name."""
        values, columns, end = into
        rooms = np.array([0, len(values)], np.int32)
        write = Bound(
            write_cells, cells, starts, *self._plan(observe), _NO_TIMES, values, columns, rooms, end
        )
        is_naming = observe and len(self._names) < MAX_NAMES
        return [self._votes["category"].bound_check(cells, starts), write] if is_naming else [write]

    def _with_carried(self, rows: Cells) -> Cells:
        if not self.carried:
            return rows
        own = np.array([(self.numbers[name], number, 0) for name, number in self.carried.items()], CELL)
        parts = [
            part for start, stop in pairwise(rows.starts.tolist()) for part in (rows.cells[start:stop], own)
        ]
        starts = rows.starts + len(own) * np.arange(len(rows.starts))
        return Cells(np.frombuffer(bytearray().join(map(bytes, parts)), CELL), starts, rows.texts, rows.spell)

    def cells_of(self, rows: Cells | Table) -> Cells:
        """A table's columns must be among its keys."""
        if isinstance(rows, Cells):
            return rows
        numbers, categories, texts = (names_in(rows.kinds, array) for array in ("number", "category", "text"))
        cells = np.zeros((len(rows), len(numbers) + len(categories)), CELL)
        cells["key"] = keys = np.array([self.numbers[name] for name in numbers + categories], np.int64)
        cells["number"][:, : len(numbers)], cells["number"][:, len(numbers) :] = rows.numbers, np.nan
        for name, hashes, own in zip(categories, rows.categories.T, cells.T[len(numbers) :], strict=True):
            own["category"] = np.where(hashes == np.uint64(column_seed(name)), 0, hashes)
            if self.key(name).has_numbers:
                distinct, which = np.unique(hashes, return_inverse=True)
                own["number"] = np.array([number_in(each) for each in rows.spell(distinct)])[which]
                own["category"][own["number"] % 1 > 0] = 0
        cells = cells[:, keys.argsort()]
        is_given = (cells["category"] != 0) | ~np.isnan(cells["number"])
        own_texts = text_table(texts, rows.spans, rows.text) if texts else None
        return Cells(cells[is_given], np.append(0, is_given.sum(axis=1).cumsum()), own_texts, rows.spell)

    def extended(self, rows: Table, free: int) -> Self:
        block = copy.deepcopy(self)
        block.transform(rows, observe=True)
        return block

    def _words(self, texts: Table) -> Hashed:
        return _words_block(tuple(texts.kinds), self.bits, self.words_format)

    # Names

    def _name_tokens(self, rows: Cells) -> None:
        """In the order of the rows, so that it does not matter how many come at once."""
        hashes = np.ascontiguousarray(rows.cells["category"])
        found = [
            (row, at, self._keys[key], "category", rows.spell([hashes[place]])[0])
            for row, place, at in self._votes["category"].count(hashes, rows.starts)
            if (key := rows.cells["key"][place]) != UNLISTED
        ]
        if rows.texts is not None:
            words, keys = self._words(rows.texts), list(rows.texts.kinds)
            tokens = words.tokens(rows.texts, *words.texts)
            if elected := self._votes["text"].count(tokens.hashes, tokens.bounds[:: len(keys)].copy()):
                places = np.array(elected)[:, 1]
                owners = (tokens.bounds.searchsorted(places, "right") - 1) % len(keys)
                for (row, _, at), owner, word in zip(elected, owners, tokens.spell(places), strict=True):
                    found.append((row, at, keys[owner], "text", word))
        for _, at, key, kind, spelling in sorted(found):
            if len(self._names) < MAX_NAMES:
                self._names.setdefault(at, feature_name(key, kind, spelling[:MAX_NAME_LENGTH]))

    def name(self, feature: int) -> str | None:
        if feature >= self._first_date:
            return self._dates.name(feature) if self._dates else None
        if feature >= self._first_tile:
            return " & ".join(self._keys[key] for key in self._cut_by(feature)) + " (hashed tiles)"
        if len(found := np.argwhere(self._places[:, [VALUE, GIVEN]] == feature)):
            key, is_mark = found[0]
            return f"{self._keys[key]} is given" if is_mark else self._keys[key]
        return self._names.get(feature, f"hashed #{feature}")

    def sources(self, row: Cells | Table, features: np.ndarray) -> list[list[str]]:
        row, found = self._with_carried(self.cells_of(row)), dict[int, list[str]]()
        parts: dict[int, str] = {}  # what each key is called in this row
        for key, number, category in row.cells.tolist():
            name = "(further keys)" if key == UNLISTED else self._keys[key]
            if category:
                if key != UNLISTED:
                    parts[key] = name = feature_name(name, "category", row.spell([category])[0])
                found.setdefault(int(bucket(np.array([category], np.uint64), self.bits)[0]), []).append(name)
            if key != UNLISTED and not math.isnan(number):
                for feature in self._places[key, [VALUE, GIVEN]].tolist():
                    found.setdefault(feature, []).append(name)
        words = None if row.texts is None else self._words(row.texts).sources(row.texts, features)
        sources = []
        for k, feature in enumerate(features.tolist()):
            if feature >= self._first_date:
                sources.append([str(self.name(feature))])
            elif feature >= self._first_tile:
                sources.append([parts.get(key) or self._name_of_gap(key) for key in self._cut_by(feature)])
            else:
                sources.append(found.get(feature, []) + (words[k] if words else []))
        return sources

    def _name_of_gap(self, key: int) -> str:
        name = self._keys[key]
        return name if self.key(name).has_numbers else feature_name(name, "category", "")

    def _cut_by(self, tile: int) -> list[int]:
        """The keys of a tile's tiling."""
        tiling = (tile - self._first_tile) >> TILE_BITS
        keys, _, _, salts = self._cuts[:, :, tiling : tiling + 1]
        return sorted(keys[salts != 0].tolist())

    def describe(self) -> dict[str, str]:
        phrases = {}
        for number, (name, kind) in enumerate(self.kinds.items()):
            if kind == "text":
                phrases[name] = "hashed words and word pairs"
                continue
            parts = ["hashed"] if kind == "category" else []
            if self.key(name).has_numbers:
                parts.append("its numbers standardised" if parts else "standardised as it comes")
            if self.is_tiled and number < FIRST_KEYS:
                parts.append("tiled")
            phrases[name] = ", ".join(parts)
        return phrases

    def onnx_terms(self, graph: "Graph", weights: np.ndarray) -> list[str]:
        raise InputError("A model that started from nothing hashes its features, and ONNX has no hashing.")

    # Files

    def saved(self) -> dict[str, Any]:
        statistics, is_naming = self._statistics[: len(self._numbered)], len(self._names) < MAX_NAMES
        return {
            "first": self.first,
            "bits": self.bits,
            "words_format": self.words_format,
            "is_tiled": self.is_tiled,
            "guessed": [[name, self.guessed[name]] for name in self._keys if name in self.guessed],
            "ignored": self.ignored,
            "takes_any_keys": self.takes_any_keys,
            "carried": [list(pair) for pair in self.carried.items()],
            "numbered": self._numbered,
            "moments": np.vstack([statistics[:, : moments.STREAK], [self._n_rows[0], 0, 0]]),
            "samples": np.ascontiguousarray(statistics[:, moments.STREAK :]),
            **packed_names(dict(sorted(self._names.items()))),
            **{f"{kind}_votes": votes.saved() for kind, votes in self._votes.items() if is_naming},
        }

    @classmethod
    def restored(cls, kinds: dict[str, str], saved: dict[str, Any]) -> Self:
        names = saved["named"], saved["names"]
        words = Hashed({}, [], 0, saved["bits"], *names, words_format=saved.get("words_format", 2))
        block = cls(is_tiled=saved["is_tiled"], bits=words.bits, words_format=words.words_format)
        block._names = {at: str(words.name(at)) for at in words.named.tolist()}
        block._votes = {kind: Votes(block.bits, saved.get(f"{kind}_votes")) for kind in block._votes}
        block.ignored, block.carried = saved["ignored"], dict(saved.get("carried", ()))
        block.takes_any_keys = saved.get("takes_any_keys", bool(saved["guessed"]))
        is_format_2 = "numbered" not in saved
        guessed = dict.fromkeys(saved["guessed"], 0) if is_format_2 else dict(saved["guessed"])
        numbered = names_in(kinds, "number") if is_format_2 else saved["numbered"]
        if saved["moments"].shape != (len(numbered) + 1, 3) or not set(numbered) >= {
            *names_in(kinds, "number")
        }:
            raise ValueError("the running means do not fit the columns")
        block.change({name: Key(kind, False, guessed.get(name)) for name, kind in kinds.items()})
        for name in numbered:
            block._add_number(name)
        block._lay_out(0)
        statistics = block._statistics[: len(numbered)]
        statistics[:, : moments.STREAK], block._n_rows[0] = saved["moments"][:-1], saved["moments"][-1, 0]
        if is_format_2:
            statistics[:, moments.DISTINCT] = moments.SAMPLE
        else:
            statistics[:, moments.STREAK :] = saved["samples"]
        if not np.isin(statistics[:, moments.DISTINCT], range(moments.SAMPLE + 1)).all():
            raise ValueError("a sample of numbers is out of range")
        return block


_as_number: Callable[[str], float] = Notation(own_marks=True).number


def number_in(category: str) -> float:
    """The number that a category spells, or NaN. A code such as 007 spells none."""
    if not category[-1:].isdigit() or (category[0] == "0" and category[1:2].isdigit()):
        return math.nan
    return number if math.isfinite(number := _as_number(category)) else math.nan


@lru_cache(maxsize=256)
def _words_block(keys: Sequence[str], bits: int, words_format: int) -> Hashed:
    return Hashed(dict.fromkeys(keys, "text"), keys, 0, bits, *NO_NAMES, words_format=words_format)


def _with_room(table: np.ndarray, n_rows: int, fill: float) -> np.ndarray:
    if n_rows <= len(table):
        return table
    return np.vstack([table, np.full((max(len(table), 16), table.shape[1]), fill, table.dtype)])
