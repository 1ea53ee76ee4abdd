"""Words and character n-grams, each weighted by its count in a cell and by its rarity."""

import string
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from mistakebound.data.block import sorted_csr
from mistakebound.data.table import Table
from mistakebound.features.block import Sample
from mistakebound.features.characters import Role, is_unspaced, punctuated_role, spaced_role
from mistakebound.features.hashing import NO_NAMES, Buckets, step_for
from mistakebound.features.rarities import rarities_of
from mistakebound.features.tokens import LENGTHS, SPACE, Tokens
from mistakebound.features.writer import Writer

COUNTED_ENTRIES = 2**25  # the room of the rows in which tokens are counted
_NO_CATEGORIES = np.empty(0, np.intp)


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
        return replace(block, first=first, rarities=rarities_of(holds, codes)).with_names(sample)

    def write(self, rows: Table, values: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> None:
        self.write_cells(rows, _NO_CATEGORIES, self.rarities, self.length, values, columns, ends)

    def describe(self) -> dict[str, str]:
        return dict.fromkeys(self.columns, self.tag)


class WeightedWords(Weighted):
    tag = "weighted words"
    option = "weighted_words"
    length = 0.6**0.5

    @property
    def role(self) -> Role:
        return punctuated_role

    @property
    def room(self) -> tuple[int, int]:
        return 0, 2


class CharacterNgrams(Weighted):
    """Within what spaces set apart, and with those spaces, which mark where a word starts and ends."""

    tag = "character n-grams"
    option = "char_ngrams"
    length = 0.4**0.5
    gives_ngrams = True

    @property
    def role(self) -> Role:
        return spaced_role

    @property
    def room(self) -> tuple[int, int]:
        return 0, LENGTHS * 3 // 2  # Two bytes may fold to three characters.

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
