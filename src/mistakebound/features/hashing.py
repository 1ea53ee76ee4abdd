"""Free text and very many categories, as a fixed number of features."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from mistakebound.data.limits import MAX_HASH_BITS
from mistakebound.data.table import Table, column_seed, names_in
from mistakebound.engine.jit import helper, kernel
from mistakebound.errors import InputError, listed
from mistakebound.features.block import FeatureBlock, Sample, feature_name
from mistakebound.features.characters import (
    WORDS_FORMAT,
    Role,
    characters_of,
    format_1_role,
    format_2_role,
    word_role,
)
from mistakebound.features.privacy import MIN_ROWS_TO_SPELL
from mistakebound.features.tokens import Tokeniser, Tokens, bucket
from mistakebound.features.writer import text_bytes

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph

MAX_TEXT_NORM = 2.0  # a long text must not drown the numbers and categories beside it
NAMED_ENTRIES = 4_000_000  # the room of the rows in which names are looked for
MAX_NAMES, MAX_NAME_LENGTH = 50_000, 80
_BETWEEN_NAMES = b"\xff"  # no UTF-8 holds this byte


def packed_names(names: dict[int, str]) -> dict[str, np.ndarray]:
    """The fields `named` and `names` of a block."""
    text = _BETWEEN_NAMES.join(name.encode(errors="surrogatepass") for name in names.values())
    return {"named": np.fromiter(names, np.int32), "names": np.frombuffer(text, np.uint8)}


@dataclass(frozen=True, eq=False)
class Buckets(FeatureBlock):
    """Features that are found by a token's hash. Its columns share them."""

    bits: int
    named: np.ndarray  # the buckets that have a name: their commonest token, if enough rows hold it
    names: np.ndarray
    words_format: int = field(default=WORDS_FORMAT, kw_only=True)

    gives_ngrams: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not 1 <= self.bits <= MAX_HASH_BITS:
            raise ValueError(f"a hash cannot have {self.bits} bits")
        if not 1 <= self.words_format <= WORDS_FORMAT:
            raise ValueError(f"words have no format {self.words_format}")

    @classmethod
    def restored(cls, kinds: dict[str, str], saved: dict[str, Any]) -> Self:
        saved = dict(saved)
        saved.setdefault("words_format", 1 if saved.pop("format_1_words", False) else 2)
        return super().restored(kinds, saved)

    @property
    def role(self) -> Role:
        """What each character does in a word."""
        raise NotImplementedError

    def tokeniser(self, places: np.ndarray, seeds: np.ndarray) -> Tokeniser:
        return Tokeniser(characters_of(self.role, self.words_format), self.gives_ngrams, places, seeds)

    def tokens(self, rows: Table, places: np.ndarray, seeds: np.ndarray) -> Tokens:
        return self.tokeniser(places, seeds).tokens(rows)

    def write_cells(
        self, rows: Table, categories: np.ndarray, rarities: np.ndarray, length: float, *into: np.ndarray
    ) -> None:
        """Write its texts as `Tokeniser.write` does, and then the `categories` at these places."""
        places, seeds = self.texts
        values, columns, ends = into
        starts = ends.copy() if len(categories) or len(places) > 1 else None
        if len(places):
            self.tokeniser(places, seeds).write(rows, self.first, self.bits, rarities, length, *into)
        if starts is not None:
            _finish_rows(rows.categories, categories, self.first, self.bits, values, columns, starts, ends)

    @property
    def stop(self) -> int:
        return self.first + (1 << self.bits)

    def name(self, feature: int) -> str | None:
        if not self.first <= feature < self.stop:
            return None
        found = self._names.get(feature - self.first)
        return found.decode(errors="surrogatepass") if found else f"hashed #{feature - self.first}"

    def with_names(self, sample: Sample) -> Self:
        """Names let `inspect` show words and not bucket numbers."""
        if not sample.named:
            return self
        names: dict[int, str] = {}
        some = sample.rows[:: step_for(sample.rows, NAMED_ENTRIES // max(1, self.room[1]))]
        for column in self.columns:
            own = sample.rows if self.kinds[column] == "category" else some
            hashes, spellings = self._commonest(own, column, MAX_NAMES // len(self.columns))
            for found, spelling in zip(bucket(hashes, self.bits).tolist(), spellings, strict=True):
                if found not in names:
                    names[found] = self.token_name(column, spelling[:MAX_NAME_LENGTH])
        return replace(self, **packed_names(names))  # type: ignore[arg-type]

    def sources(self, row: Table, features: np.ndarray) -> list[list[str]]:
        found: dict[int, list[str]] = {}
        for column in self.columns:
            kind = self.kinds[column]
            place = names_in(self.kinds, kind).index(column)
            if kind == "category":
                spellings = row.spell(hashes := row.categories[:, place])
            else:
                tokens = self.tokens(row, np.array([place]), _seeds([column]))
                hashes, spellings = tokens.hashes, self.words_of(tokens)
            for own, spelling in zip(bucket(hashes, self.bits).tolist(), spellings, strict=True):
                found.setdefault(self.first + own, []).append(feature_name(column, kind, spelling))
        return [found.get(feature, []) for feature in features.tolist()]

    def words_of(self, tokens: Tokens) -> list[str]:
        """What a person would point at for each token."""
        return tokens.spell(np.arange(len(tokens.hashes)))

    def token_name(self, column: str, spelling: str) -> str:
        return feature_name(column, self.kinds[column], spelling)

    def _commonest(self, rows: Table, column: str, count: int) -> tuple[np.ndarray, list[str]]:
        kind = self.kinds[column]
        place = names_in(self.kinds, kind).index(column)
        if kind == "category":
            hashes = rows.categories[:, place].copy()
            hashes = hashes[_commonest_examples(hashes, np.arange(len(hashes) + 1), count)]
            return hashes, rows.spell(hashes)
        tokens = self.tokens(rows, np.array([place]), _seeds([column]))
        examples = _commonest_examples(tokens.hashes, tokens.bounds, count)
        return tokens.hashes[examples], tokens.spell(examples)

    @cached_property
    def texts(self) -> tuple[np.ndarray, np.ndarray]:
        """The places and seeds of its text columns."""
        places, names = self.places("text"), names_in(self.kinds, "text")
        return places, _seeds([names[place] for place in places])

    @cached_property
    def _names(self) -> dict[int, bytes]:
        return dict(zip(self.named.tolist(), self.names.tobytes().split(_BETWEEN_NAMES), strict=False))


@dataclass(frozen=True, eq=False)
class Hashed(Buckets):
    """Categories, words and pairs of words. A token counts once in its cell, however often it is there."""

    tag = "hashed"

    @classmethod
    def learn(cls, sample: Sample, first: int) -> Self | None:
        chosen = {*sample.many_valued, *([] if sample.options.weighted_words else sample.columns("text"))}
        if not (columns := [name for name in sample.rows.kinds if name in chosen]):
            return None
        return cls(sample.rows.kinds, columns, first, sample.hash_bits, *NO_NAMES).with_names(sample)

    @property
    def role(self) -> Role:
        return _ROLES[self.words_format]

    @property
    def room(self) -> tuple[int, int]:
        return len(self._categories), 2 if len(self.texts[0]) else 0

    def write(self, rows: Table, values: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> None:
        self.write_cells(rows, self._categories, _NO_RARITIES, MAX_TEXT_NORM, values, columns, ends)

    def describe(self) -> dict[str, str]:
        phrases = {"text": "hashed words and word pairs", "category": "hashed"}
        return {name: phrases[self.kinds[name]] for name in self.columns}

    def onnx_terms(self, graph: "Graph", weights: np.ndarray) -> list[str]:
        raise InputError(
            f"This model hashes {listed(self.columns)}, and ONNX has no hashing."
            " To export, train with --drop for each hashed column, or --kind COLUMN=date for one of dates."
        )

    @cached_property
    def _categories(self) -> np.ndarray:
        return self.places("category")


NO_NAMES = np.empty(0, np.int32), np.empty(0, np.uint8)
_NO_RARITIES = np.empty(0, np.uint8)
_ROLES = {1: format_1_role, 2: format_2_role, 3: word_role}


def step_for(rows: Table, size: int) -> int:
    """One row in so many gives about `size` bytes of text. The first rows alone may all be of one class."""
    return 1 + int(text_bytes(rows).sum()) // size


def _seeds(columns: list[str]) -> np.ndarray:
    return np.array([column_seed(column) for column in columns], np.uint64)


def _commonest_examples(hashes: np.ndarray, bounds: np.ndarray, count: int) -> np.ndarray:
    """Where each of the commonest hashes first is, among those that may be spelled."""
    holders = _count_rows(hashes, bounds)
    examples = np.flatnonzero(holders >= MIN_ROWS_TO_SPELL)
    return examples[np.argsort(-holders[examples], kind="stable")[:count]]


@kernel
def _count_rows(hashes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """How many rows hold each hash, at the place where it first occurs. Sorting takes ten times as long."""
    holders, last_holder = np.zeros(len(hashes), np.int32), np.zeros(len(hashes), np.int32)
    slots = np.zeros(_slots_for(len(hashes)), np.int32)
    for row in range(1, len(bounds)):
        for k in range(bounds[row - 1], bounds[row]):
            slot = np.int64(bucket(hashes[k], 32)) & len(slots) - 1
            while slots[slot] and hashes[slots[slot] - 1] != hashes[k]:
                slot = slot + 1 & len(slots) - 1
            slots[slot] = slots[slot] or k + 1
            example = slots[slot] - 1
            holders[example] += last_holder[example] != row
            last_holder[example] = row
    return holders


@helper
def _slots_for(entries: int) -> int:
    """A power of 2, with so many to spare that a search nearly always ends at its first slot."""
    slots = 64
    while slots < min(16 * entries, 2 * entries + 4096):
        slots *= 2
    return slots


@helper
def add_up_repeats(values: np.ndarray, columns: np.ndarray, start: int, stop: int, slots: np.ndarray) -> Any:
    """Leave each column from `start` to `stop` there once, with its values' sum. Returns the new stop."""
    size = _slots_for(stop - start)
    slots[:size] = 0
    mask, kept = np.uint64(size - 1), np.uint64(start)
    for entry in range(np.uint64(start), np.uint64(stop)):
        column, value = columns[entry], values[entry]
        slot = np.uint64(column) & mask
        while slots[slot] and columns[np.uint64(slots[slot] - 1)] != column:
            slot = slot + np.uint64(1) & mask
        if slots[slot]:
            values[np.uint64(slots[slot] - 1)] += value
        else:
            values[kept], columns[kept] = value, column
            kept += np.uint64(1)
            slots[slot] = kept
    return np.int64(kept)


@kernel
def _finish_rows(
    categories: np.ndarray,
    places: np.ndarray,
    first: int,
    bits: int,
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Write the categories at `places`, and add up the cells that meet in a bucket."""
    longest = 0
    for i in range(len(ends)):
        longest = max(longest, ends[i] - starts[i])
    slots = np.empty(_slots_for(longest + len(places)), np.uint32)
    for i in range(len(ends)):
        at = np.int64(ends[i])
        for place in places:
            values[at], columns[at] = 1, first + np.int64(bucket(categories[i, place], bits))
            at += 1
        ends[i] = add_up_repeats(values, columns, np.int64(starts[i]), at, slots)
