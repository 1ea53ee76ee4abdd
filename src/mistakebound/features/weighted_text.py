"""Words and character n-grams, each weighted by its count in a cell and by its rarity."""

import string
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from mistakebound.data.block import sorted_csr
from mistakebound.data.table import Table
from mistakebound.engine.jit import kernel
from mistakebound.features.block import Sample
from mistakebound.features.hashing import NO_NAMES, Buckets, add_up_repeats, count_tokens, new_slots, step_for
from mistakebound.features.rarities import rarities_of
from mistakebound.features.tokens import PRIME, SPACE, SPACED, WORDS_AND_PUNCTUATION, Tokens, is_unspaced
from mistakebound.features.writer import Writer

SHORTEST, LONGEST = 2, 5  # characters in an n-gram
MAX_CHARACTERS = 1_000_000  # of a cell give n-grams, which take a hundred bytes for each
COUNTED_ENTRIES = 2**25  # the room of the rows in which tokens are counted


@dataclass(frozen=True, eq=False)
class Weighted(Buckets):
    """A bucket's value is `(1 + log count) · rarity`, and each cell's values are then scaled to `length`."""

    rarities: np.ndarray  # of the buckets, in any unit

    option: ClassVar[str]
    length: ClassVar[float]  # Words and n-grams together have the length 1.
    draws_on_labels = True
    dtype = np.float32

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rarities.shape != (1 << self.bits,) or not self.rarities.all():
            raise ValueError("some buckets have no rarity")

    @classmethod
    def learn(cls, sample: Sample, first: int) -> Self | None:
        if not getattr(sample.options, cls.option) or not (columns := sample.columns("text")):
            return None
        even = np.ones(1 << sample.hash_bits, np.uint8)
        block = cls(sample.rows.kinds, columns, 0, sample.hash_bits, *NO_NAMES, even)
        rows, codes = sample.labelled(step_for(sample.rows, COUNTED_ENTRIES // block.room[1]))
        if codes is None or sample.hides_held_out:  # A row's own tokens would give its class away.
            codes = np.zeros(len(rows), np.intp)
        holds = sorted_csr(*Writer(rows.kinds, (block,)).arrays(rows), block.stop)
        holds.data[:] = 1
        return replace(block, first=first, rarities=rarities_of(holds, codes)).with_names(sample)

    def write(self, rows: Table, values: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> None:
        hashes, bounds, *_ = self.tokens(rows, *self.texts)
        _write(hashes, bounds, self.rarities, self.length, self.first, self.bits, values, columns, ends)

    def describe(self) -> dict[str, str]:
        return dict.fromkeys(self.columns, self.tag)


class WeightedWords(Weighted):
    tag = "weighted words"
    option = "weighted_words"
    length = 0.6**0.5

    def tokens(self, rows: Table, places: np.ndarray, seeds: np.ndarray) -> Tokens:
        return WORDS_AND_PUNCTUATION(rows, places, seeds)

    @property
    def room(self) -> tuple[int, int]:
        return 0, 2


class CharacterNgrams(Weighted):
    """Within what spaces set apart, and with those spaces, which mark where a word starts and ends."""

    tag = "character n-grams"
    option = "char_ngrams"
    length = 0.4**0.5

    def tokens(self, rows: Table, places: np.ndarray, seeds: np.ndarray) -> Tokens:
        words = SPACED(rows, places, seeds)
        hashes, bounds, spans = _ngrams(words.bounds, words.spans, words.points, seeds)
        return Tokens(hashes, bounds, spans, words.points)

    @property
    def room(self) -> tuple[int, int]:
        return 0, (LONGEST - SHORTEST + 1) * 3 // 2  # Two bytes may fold to three characters.

    def words_of(self, tokens: Tokens) -> list[str]:
        """The word around each n-gram. In a script without spaces, that would be a whole sentence."""
        spaces = np.flatnonzero(tokens.points == SPACE)
        after = spaces.searchsorted(tokens.spans[:, 0] + 1)
        words = tokens._replace(spans=np.column_stack([spaces[after - 1] + 1, spaces[after]]))
        return [
            ngram.strip() if any(map(is_unspaced, word)) else word.strip(string.punctuation) or word
            for ngram, word in zip(super().words_of(tokens), super().words_of(words), strict=True)
        ]

    def token_name(self, column: str, spelling: str) -> str:
        return f"{column}: {'…' * (spelling[0] != ' ')}{spelling.strip(' ')}{'…' * (spelling[-1] != ' ')}"


@kernel
def _ngrams(
    word_bounds: np.ndarray, word_spans: np.ndarray, points: np.ndarray, seeds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The hashes, bounds and spans of `Tokens`."""
    most = (LONGEST - SHORTEST + 1) * min(len(points), MAX_CHARACTERS * len(word_bounds))
    hashes, spans, bounds = np.empty(most, np.uint64), np.empty((most, 2), np.int32), word_bounds * 0
    found = np.uint64(0)
    for cell in range(len(bounds) - 1):
        first, last, seed = word_bounds[cell], word_bounds[cell + 1] - 1, seeds[cell % len(seeds)]
        begin, end = (word_spans[first, 0] - 1, word_spans[last, 1]) if first <= last else (0, 0)
        for start in range(begin, min(end, begin + MAX_CHARACTERS)):
            value = (seed ^ np.uint64(points[np.uint64(start)])) * PRIME
            for stop in range(start + SHORTEST, start + LONGEST + 1):
                point = points[np.uint64(stop - 1)]
                value = (value ^ np.uint64(point)) * PRIME
                hashes[found], spans[found, 0], spans[found, 1] = value, start, stop
                found += np.uint64(1)
                if point == SPACE:
                    break
        bounds[cell + 1] = found
    return hashes[:found], bounds, spans[:found]


@kernel
def _write(
    hashes: np.ndarray,
    bounds: np.ndarray,
    rarities: np.ndarray,
    length: float,
    first: int,
    bits: int,
    values: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
) -> None:
    slots, texts = new_slots(bounds, len(ends), 0), (len(bounds) - 1) // max(len(ends), 1)
    for i in range(len(ends)):
        at = np.int64(ends[i])
        for cell in range(i * texts, (i + 1) * texts):
            own = hashes[bounds[cell] : bounds[cell + 1]]
            stop, squares = count_tokens(own, first, bits, values, columns, at, slots), 0.0
            for entry in range(np.uint64(at), np.uint64(stop)):
                count = values[entry]
                damped = _DAMPED[np.uint64(count)] if count < len(_DAMPED) else 1 + np.log(count)
                values[entry] = value = damped * rarities[np.uint64(columns[entry] - first)]
                squares += value * value
            factor = length / np.sqrt(squares)
            for entry in range(np.uint64(at), np.uint64(stop)):
                values[entry] *= factor
            at = stop
        ends[i] = add_up_repeats(values, columns, ends[i], at, slots) if texts > 1 else at


_DAMPED = np.r_[0, 1 + np.log(np.arange(1, 256))]  # by count
