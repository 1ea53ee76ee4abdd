"""Free text and very many categories, as a fixed number of features."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
from scipy import sparse
from sklearn.utils import murmurhash3_32

BUCKETS = 2**18
MAX_TEXT_NORM = 4.0  # a long text must not drown the numbers and categories beside it
SAMPLE_ROWS, SAMPLE_TOKENS, MAX_NAMES, MAX_NAME_LENGTH = 20_000, 1_000_000, 50_000, 80

# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+(?:'[^\W{_UNSPACED}]+)*")


def tokens(cell: str, kind: str) -> Iterable[str]:
    """A category as it is, or a text's words and word pairs, each once."""
    if not cell or kind == "category":
        return [cell]
    words = _WORD.findall(unicodedata.normalize("NFKC", cell).casefold().replace("’", "'"))
    return dict.fromkeys([*words, *map(" ".join, pairwise(words))])


@dataclass(frozen=True)
class Hashing:
    """The hashed columns share one range of buckets, each column rotated by the hash of its name."""

    kinds: dict[str, str]
    buckets: int
    names: dict[str, str]  # by bucket number: its commonest token in the sample

    def transform(self, cells: dict[str, np.ndarray]) -> sparse.csr_array:
        first, *others = (self._column(name, cells[name]) for name in self.kinds)
        return sum(others, start=first)

    def name(self, bucket: int) -> str:
        return self.names.get(str(bucket), f"hashed #{bucket}")

    def _column(self, name: str, cells: np.ndarray) -> sparse.csr_array:
        kind = self.kinds[name]
        X = _hash((tokens(cell, kind) for cell in cells) if len(cells) else [[]], name, self.buckets)
        lengths = np.diff(X.indptr)
        X.data *= np.minimum(1, MAX_TEXT_NORM / np.sqrt(np.repeat(lengths, lengths)))
        return X[: len(cells)]


def learn_hashing(kinds: dict[str, str], cells: dict[str, np.ndarray]) -> Hashing:
    """Nothing is learnt but the names, which let `inspect` show words and not bucket numbers."""
    names: dict[str, str] = {}
    for column, kind in kinds.items():
        counts = Counter(islice(_sampled_tokens(cells[column], kind), SAMPLE_TOKENS // len(kinds)))
        common = [token for token, _ in counts.most_common(MAX_NAMES // len(kinds))] or [""]
        for bucket, token in zip(_hash(zip(common), column, BUCKETS).indices, common, strict=True):
            names.setdefault(str(bucket), feature_name(column, kind, token[:MAX_NAME_LENGTH]))
    return Hashing(kinds, BUCKETS, names)


def feature_name(column: str, kind: str, value: str) -> str:
    if not value:
        return f"{column} is missing"
    return f"{column}: {value}" if kind == "text" else f"{column}={value}"


def _sampled_tokens(cells: np.ndarray, kind: str) -> Iterator[str]:
    # In random order, so that the cap does not leave out the last class of a sorted file.
    for cell in cells[np.random.default_rng(0).permutation(len(cells))[:SAMPLE_ROWS]]:
        yield from tokens(cell, kind)


def _hash(rows: Iterable[Iterable[str]], column: str, buckets: int) -> sparse.csr_array:
    from sklearn.feature_extraction import FeatureHasher

    X = sparse.csr_array(FeatureHasher(buckets, input_type="string", alternate_sign=False).transform(rows))
    rotated = (X.indices + murmurhash3_32(column, positive=True) % buckets) % buckets
    return sparse.csr_array((X.data, rotated, X.indptr), shape=X.shape).sorted_indices()
