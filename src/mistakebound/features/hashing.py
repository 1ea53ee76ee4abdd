"""Free text and very many categories, as a fixed number of features."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mistakebound.features.tokens import GOLDEN, tokenise

BITS = 18
MAX_TEXT_NORM = 2.0  # a long text must not drown the numbers and categories beside it
CHUNK_CHARACTERS = 500_000  # tokenising takes some 30 bytes for each
SAMPLE_CHARACTERS, MAX_NAMES, MAX_NAME_LENGTH = 2_000_000, 50_000, 80


@dataclass(frozen=True)
class Hashing:
    """The hashed columns share one range of buckets."""

    kinds: dict[str, str]
    bits: int
    names: dict[str, str]  # by bucket number: its commonest token in the sample

    @property
    def buckets(self) -> int:
        return 1 << self.bits

    def transform(self, cells: dict[str, np.ndarray]) -> sparse.csr_array:
        first, *others = (self._column(name, cells[name]) for name in self.kinds)
        return sum(others, start=first)

    def name(self, bucket: int) -> str:
        return self.names.get(str(bucket), f"hashed #{bucket}")

    def _column(self, name: str, cells: np.ndarray) -> sparse.csr_array:
        chunks = np.array_split(cells, 1 + _length(cells) // CHUNK_CHARACTERS)
        return sparse.vstack([self._chunk(name, chunk) for chunk in chunks], format="csr")

    def _chunk(self, name: str, cells: np.ndarray) -> sparse.csr_array:
        """A token counts once in its row, however often it is repeated."""
        tokens = tokenise(name, self.kinds[name], cells)
        places = (tokens.rows, _buckets(tokens.hashes, self.bits))
        X = sparse.csr_array((np.ones(len(tokens.rows), bool), places), shape=(len(cells), self.buckets))
        lengths = np.diff(X.indptr)
        X.data = np.repeat(MAX_TEXT_NORM / np.maximum(MAX_TEXT_NORM, np.sqrt(lengths)), lengths)
        return X


def learn_hashing(kinds: dict[str, str], cells: dict[str, np.ndarray]) -> Hashing:
    """Nothing is learnt but the names, which let `inspect` show words and not bucket numbers."""
    names: dict[str, str] = {}
    for column, kind in kinds.items():
        tokens = tokenise(column, kind, _sample(cells[column]))
        hashes, examples, counts = np.unique(tokens.hashes, return_index=True, return_counts=True)
        common = np.lexsort((examples, -counts))[: MAX_NAMES // len(kinds)]
        for bucket, token in zip(_buckets(hashes[common], BITS), examples[common], strict=True):
            names.setdefault(
                str(bucket), feature_name(column, kind, tokens.spelling(token)[:MAX_NAME_LENGTH])
            )
    return Hashing(kinds, BITS, names)


def feature_name(column: str, kind: str, value: str) -> str:
    if not value:
        return f"{column} is missing"
    return f"{column}: {value}" if kind == "text" else f"{column}={value}"


def _sample(cells: np.ndarray) -> np.ndarray:
    """Cells from all over the column, so that the last class of a sorted file is not left out."""
    return cells[:: 1 + _length(cells) // SAMPLE_CHARACTERS]


def _length(cells: np.ndarray) -> int:
    return sum(map(len, cells))


def _buckets(hashes: np.ndarray, bits: int) -> np.ndarray:
    return ((hashes ^ hashes >> 32) * GOLDEN >> 64 - bits).astype(np.int32)
