"""Features for a model that starts from nothing: they need no sample, and their number is fixed.

Numbers are standardised by a running mean and variance. Categories, words and any tiles are hashed.
"""

import copy
import logging
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mistakebound.data.cells import NUMBER_GAPS, Notation, as_category, looks_like_number, spelled
from mistakebound.data.table import Table, column_seed, names_in
from mistakebound.engine.jit import helper, kernel, lean_kernel
from mistakebound.errors import InputError
from mistakebound.features.block import GOLDEN, HASH_BITS, FeatureBlock, feature_name, fixed
from mistakebound.features.dates import Dates
from mistakebound.features.hashing import (
    MAX_NAME_LENGTH,
    MAX_NAMES,
    NO_NAMES,
    Hashed,
    add_up_repeats,
    bucket,
    packed_names,
)

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph

MAX_KEYS = 1_000
MEMORY = 5_000  # means and variances are of about so many of the latest cells
LIMIT, OUTLIER = 5.0, 20.0  # standard deviations: the most in a feature, and in a step of the statistics
TILINGS, DEPTH, TILE_BITS = 128, 4, 10  # a tiling cuts 1 to DEPTH columns, into 2^TILE_BITS features
NARROWEST, WIDEST = 0.5, 3.0  # a cut of one column, in standard deviations
BESIDE_TILES = 0.5  # about the length of the numbers and categories, where the tiles' is 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Running(Hashed):
    """The one block that changes, in `observe`, so its model must hold the turn to write.

    After the buckets come two features for each number (its value, and that it is given), then the tiles.
    """

    # For each number column, how many cells it has had, their mean and their variance. Last, all the rows.
    moments: np.ndarray
    guessed: list[str]  # the category columns that may yet prove to be text
    ignored: list[str]  # the keys that are no features, such as the label's
    is_tiled: bool

    tag = "running"

    def __post_init__(self) -> None:
        super().__post_init__()
        shape = len(names_in(self.kinds, "number")) + 1, 3
        if self.moments.shape != shape or len(self.kinds) > MAX_KEYS:
            raise ValueError("the running means do not fit the columns")

    @classmethod
    def empty(cls, *, is_tiled: bool) -> Self:
        return cls(
            {},
            [],
            0,
            HASH_BITS,
            *NO_NAMES,
            moments=np.zeros((1, 3)),
            guessed=[],
            ignored=[],
            is_tiled=is_tiled,
        )

    def with_kinds(
        self, kinds: dict[str, str], *, guessed: bool = True, ignored: Sequence[str] = ()
    ) -> tuple[FeatureBlock, ...]:
        """An encoding's blocks, with these columns added or made text. The features stay in place."""
        kinds, old = self.kinds | kinds, self.kinds
        if len(kinds) > MAX_KEYS:
            raise InputError(f"A model that starts from nothing takes {MAX_KEYS:,} columns at most.")
        moments = np.zeros((len(names_in(kinds, "number")) + 1, 3))
        moments[: len(self.moments) - 1], moments[-1] = self.moments[:-1], self.moments[-1]
        unsure = {*self.guessed, *(name for name in kinds if guessed and name not in old)}
        open_to = [name for name in names_in(kinds, "category") if name in unsure]
        hashed = [name for name, kind in kinds.items() if kind in ("category", "text")]
        block = replace(
            self,
            kinds=kinds,
            columns=hashed,
            moments=moments,
            guessed=open_to,
            ignored=[*self.ignored, *ignored],
        )
        vars(block)["_names"] = self._names  # Shared, since the old block is about to be dropped.
        if not (dates := [name for name, kind in kinds.items() if kind == "date"]):
            return (block,)
        zero = np.zeros(len(dates))  # The trend is among the numbers.
        return block, Dates(kinds, dates, block.stop, zero, zero + 1, zero, zero, zero == 0)

    def new_kinds(self, row: Mapping[str, Any]) -> dict[str, str]:
        """The kind of each new key, by its value. A key with a gap must wait."""
        if not (room := MAX_KEYS - len(self.kinds)):
            return {}
        kinds = [
            (key, kind) for key, value in row.items() if key not in self.keys and (kind := _kind_of(value))
        ]
        if len(kinds) >= room:
            logging.getLogger(__name__).warning(
                "The rows have had %s keys, and later ones count for nothing. Give words or IDs as values.",
                f"{MAX_KEYS:,}",
            )
        return dict(kinds[:room])

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset([*self.kinds, *self.ignored])

    @property
    def stop(self) -> int:
        return self._first_tile + self.is_tiled * (TILINGS << TILE_BITS)

    @property
    def room(self) -> tuple[int, int]:
        return 2 * len(self.kinds) + self.is_tiled * TILINGS, super().room[1]

    def write(
        self, rows: Table, values: np.ndarray, columns: np.ndarray, ends: np.ndarray, observe: bool = False
    ) -> None:
        """With `observe`, each row is taken in before the next is written."""
        starts = ends
        if len(self.texts[0]):
            starts = ends.copy()
            super().write(rows, values, columns, ends)
        _write(
            rows.numbers, rows.categories, self.moments, observe, *self._plan, values, columns, starts, ends
        )
        if observe:
            self._name_new(rows)

    def bound(self, rows: Table, *into: np.ndarray) -> list[Callable[[], None]]:
        return [
            fixed(_write, rows.numbers, rows.categories, self.moments, False, *self._plan, *into, into[-1])
        ]

    def observe(self, rows: Table) -> list[str]:
        """Take in rows that were learnt. Returns the columns that they show to be text."""
        _observe(rows.numbers, self.moments)
        return self._name_new(rows)

    def _name_new(self, rows: Table) -> list[str]:
        if len(self._names) >= MAX_NAMES:
            return []
        if len(self.texts[0]):
            self._name_words(rows)
        return [] if self._met.issuperset(rows.categories.ravel().tolist()) else self._name_categories(rows)

    def extended(self, rows: Table, free: int) -> Self:
        block = copy.deepcopy(self)
        block.observe(rows)
        return block

    def name(self, feature: int) -> str | None:
        if feature < self._first_number:
            return super().name(feature)
        if feature < self._first_tile:
            place, is_mark = divmod(feature - self._first_number, 2)
            return "".join(names_in(self.kinds, "number")[place : place + 1]) + " is given" * is_mark
        if feature >= self.stop:
            return None
        return " & ".join(self._tiled[k] for k in self._cut_by(feature)) + " (hashed tiles)"

    def sources(self, row: Table, features: np.ndarray) -> list[list[str]]:
        numbers = names_in(self.kinds, "number")
        cells = zip(self._tiled[len(numbers) :], row.spell(row.categories[0]), strict=True)
        names = numbers + [feature_name(name, "category", cell) for name, cell in cells]
        found = super().sources(row, features)
        for k, feature in enumerate(features.tolist()):
            if self._first_tile <= feature < self.stop:
                found[k] = [names[column] for column in self._cut_by(feature)]
            elif self._first_number <= feature < self._first_tile:
                found[k] = [names[(feature - self._first_number) // 2]]
        return found

    def _cut_by(self, tile: int) -> list[int]:
        """The columns of a tile's tiling, among those that are `_tiled`."""
        tiling = (tile - self._first_tile) >> TILE_BITS
        columns, _, _, salts = self._cuts[:, :, tiling : tiling + 1]
        return sorted(columns[salts != 0].tolist())

    def describe(self) -> dict[str, str]:
        phrases = {"text": "hashed words and word pairs", "category": "hashed"}
        return {
            name: phrases.get(kind, "standardised as it comes")
            + ", tiled" * (self.is_tiled and kind != "text")
            for name, kind in self.kinds.items()
        }

    def onnx_terms(self, graph: "Graph", weights: np.ndarray) -> list[str]:
        raise InputError("A model that started from nothing hashes its features, and ONNX has no hashing.")

    def saved(self) -> dict[str, Any]:
        names = {at: name.decode(errors="surrogatepass") for at, name in sorted(self._names.items())}
        return super().saved() | packed_names(names)

    def _name_words(self, rows: Table) -> None:
        tokens, names = self.tokens(rows, *self.texts), self._names
        buckets = _buckets(tokens.hashes, self.bits).tolist()
        new = np.array([k for k, at in enumerate(buckets) if at not in names], np.intp)
        columns, cells = names_in(self.kinds, "text"), tokens.bounds.searchsorted(new, "right") - 1
        for k, cell, word in zip(new.tolist(), cells.tolist(), tokens.spell(new), strict=True):
            self._name(buckets[k], columns[cell % len(columns)], word)

    def _name_categories(self, rows: Table) -> list[str]:
        columns, texts, keys = self._tiled[len(self.moments) - 1 :], [], rows.categories.ravel()
        for k, (key, at) in enumerate(zip(keys.tolist(), _buckets(keys, self.bits).tolist(), strict=True)):
            if key not in self._met and len(self._names) < MAX_NAMES:
                self._met.add(key)
                self._name(at, column := columns[k % len(columns)], cell := rows.spell([key])[0])
                if column in self.guessed and _is_text(cell):
                    texts.append(column)
        return texts

    def _name(self, at: int, column: str, spelling: str) -> None:
        if len(self._names) < MAX_NAMES:
            name = feature_name(column, self.kinds[column], spelling[:MAX_NAME_LENGTH])
            self._names.setdefault(at, name.encode(errors="surrogatepass"))

    @cached_property
    def _met(self) -> set[int]:
        """The hashes of categories that have been named."""
        return set()

    @cached_property
    def _categories(self) -> np.ndarray:
        return np.empty(0, np.intp)  # `Hashed` would give gaps a feature, and most keys may be absent.

    @property
    def _first_number(self) -> int:
        return self.first + (1 << self.bits)

    @property
    def _first_tile(self) -> int:
        return self._first_number + 2 * MAX_KEYS

    @cached_property
    def _tiled(self) -> list[str]:
        return names_in(self.kinds, "number") + names_in(self.kinds, "category")

    @cached_property
    def _cuts(self) -> np.ndarray:
        """The column, slope, shift and salt of each level of each tiling. A level with no salt is unused.

        All are drawn from hashes of the columns' names, so that a new column leaves most tilings as they are.
        """
        seeds = np.array([column_seed(name) for name in self._tiled], np.uint64)
        tilings = np.arange(TILINGS if self.is_tiled and self._tiled else 0)
        draws = _mixed(seeds[:, None] ^ _mixed(tilings.astype(np.uint64) + GOLDEN))
        sources = draws.argsort(axis=0)[:DEPTH]
        salts = _mixed(np.take_along_axis(draws, sources, axis=0))
        depths, is_number = np.minimum(1 + tilings % DEPTH, len(seeds)), sources < len(self.moments) - 1
        widths = np.sqrt(depths) * NARROWEST * (WIDEST / NARROWEST) ** (salts % 256 / 256)
        slopes, shifts = np.where(is_number, np.round(_ONE / widths), _ONE), (salts >> 8) % _ONE
        salts = np.where(np.arange(len(sources))[:, None] < depths, _mixed(salts) | 1, 0)
        return np.array([part.astype(np.int64) for part in (sources, slopes, shifts, salts)])

    @cached_property
    def _plan(self) -> tuple[np.ndarray, np.ndarray, int, int]:
        gaps = np.array([column_seed(name) for name in names_in(self.kinds, "category")], np.uint64)
        return gaps, self._cuts, self.first, self.bits


class Observing:
    """Stands in for a `Running` block in a `Writer`, for rows that are all about to be learnt."""

    def __init__(self, block: Running) -> None:
        self.room, self.dtype, self.write = block.room, block.dtype, partial(block.write, observe=True)


_ONE = 256  # a cut puts x in cell (x · slope + shift) // _ONE
_LEADING_ZERO, _YEAR_FIRST = re.compile(r"0\d"), re.compile(r"\d{4}-\d\d-\d\d")


def _kind_of(value: Any) -> str | None:
    if isinstance(value, list | tuple | set):
        return "text" if value else None
    if (cell := spelled(value).strip()).lower() in NUMBER_GAPS:
        return None
    if looks_like_number(cell) and not _LEADING_ZERO.match(cell):
        return "number"
    if _YEAR_FIRST.match(cell) and math.isfinite(Notation().date(value)):
        return "date"
    return "text" if _is_text(as_category(cell)) else "category"


def _is_text(cell: str) -> bool:
    """The length tells in scripts without spaces. A UUID is shorter."""
    return len(cell.split()) >= 4 or len(cell.encode(errors="replace")) > 40


def _mixed(keys: np.ndarray) -> np.ndarray:
    for _ in range(2):
        keys = (keys ^ keys >> np.uint64(31)) * GOLDEN
    return keys ^ keys >> np.uint64(31)


@kernel
def _buckets(hashes: np.ndarray, bits: int) -> np.ndarray:
    return np.array([np.int64(bucket(key, bits)) for key in hashes])


@helper
def _with_cell(moments: np.ndarray, j: int, x: float) -> tuple[float, float]:
    """Column j's mean and variance once it has had the cell x."""
    count, mean, variance = moments[j, 0], moments[j, 1], moments[j, 2]
    step, share = min(max(x, -1e150), 1e150) - mean, 1 / min(count + 1, MEMORY)
    if count >= 10 and variance > 0:  # One wild cell must not flatten the column for good.
        step = np.copysign(min(abs(step), OUTLIER * np.sqrt(variance)), step)
    return mean + share * step, (1 - share) * (variance + share * step * step)


@lean_kernel
def _observe(numbers: np.ndarray, moments: np.ndarray) -> None:
    for i in range(len(numbers)):
        for j in range(numbers.shape[1]):
            if not np.isnan(numbers[i, j]):
                moments[j, 1], moments[j, 2] = _with_cell(moments, j, numbers[i, j])
                moments[j, 0] += 1
        moments[-1, 0] += 1


@kernel
def _write(
    numbers: np.ndarray,
    categories: np.ndarray,
    moments: np.ndarray,
    observe: bool,
    gaps: np.ndarray,
    cuts: np.ndarray,
    first: int,
    bits: int,
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
) -> None:
    """A cell is standardised as if it had been observed, so that the first few are not huge."""
    n, n_tilings, own = numbers.shape[1], cuts.shape[2], first + (1 << bits)
    x, longest = np.empty(n + len(gaps)), 0
    met, keys = np.empty(n_tilings), np.empty(n_tilings, np.uint64)
    for i in range(len(ends)):
        longest = max(longest, ends[i] - starts[i])
    slots = np.empty(32 * (longest + len(gaps)) + 64, np.uint32)
    for i in range(len(numbers)):
        at, start, given = np.int64(ends[i]), np.int64(starts[i]), 0
        for j in range(n):
            given += not np.isnan(numbers[i, j])
        for j in range(len(gaps)):
            given += categories[i, j] != gaps[j]
        unit = BESIDE_TILES / np.sqrt(max(given, 1)) if n_tilings else 1.0
        for j in range(len(gaps)):
            x[n + j] = categories[i, j] >> np.uint64(32) ^ categories[i, j] & np.uint64(2**32 - 1)
            values[at], columns[at] = unit, first + np.int64(bucket(categories[i, j], bits))
            at += categories[i, j] != gaps[j]
        at = add_up_repeats(values, columns, start, at, slots)
        for j in range(n):
            x[j] = 1_000 * LIMIT  # A gap has tiles of its own.
            if not np.isnan(numbers[i, j]):
                mean, variance = _with_cell(moments, j, numbers[i, j])
                z = (numbers[i, j] - mean) / np.sqrt(variance) if variance > 0 else 0.0
                x[j] = min(max(z, -LIMIT), LIMIT)
                values[at], columns[at] = unit * x[j], own + 2 * j
                at += z != 0
                values[at], columns[at] = unit, own + 2 * j + 1
                at += moments[j, 0] < moments[-1, 0]
        for t in range(n_tilings):
            keys[t] = 0
        for level in range(cuts.shape[1] if n_tilings else 0):
            sources, slopes, shifts, salts = cuts[0, level], cuts[1, level], cuts[2, level], cuts[3, level]
            for t in range(n_tilings):
                met[t] = x[np.uint64(sources[t])]
            for t in range(n_tilings):  # Apart from the look-ups, so that it is done in vectors.
                keys[t] += np.uint64(np.int64(np.floor((met[t] * slopes[t] + shifts[t]) / _ONE))) * np.uint64(
                    salts[t]
                )
        for t in range(n_tilings):
            tile, place = (t << TILE_BITS) + np.int64(keys[t] >> np.uint64(64 - TILE_BITS)), np.uint64(at + t)
            values[place], columns[place] = TILINGS**-0.5, own + 2 * MAX_KEYS + tile
        ends[i] = at + n_tilings
        if observe:
            _observe(numbers[i : i + 1], moments)
