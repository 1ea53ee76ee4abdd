"""The compiled tokeniser against the slow, obvious one that docs/model-files.md describes."""

import re
import unicodedata
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mistakebound.features import hashing
from mistakebound.features.hashing import Hashing

GOLDEN = 0x9E3779B97F4A7C15


def fnv(text):
    value = 0xCBF29CE484222325
    for character in text:
        value = (value ^ ord(character)) * 0x100000001B3 % 2**64
    return value


def bucket(value):
    return (value ^ value >> 32) * GOLDEN % 2**64 >> 46


def plain_buckets(column, cell):
    text = unicodedata.normalize("NFKC", cell).casefold().replace("’", "'")
    kept = "".join(c if c == "'" or unicodedata.category(c)[0] in "LMN" else " " for c in text)
    spaced = re.sub("([\u3040-\u9fff])", r" \1 ", kept)
    words = [fnv(f"{column}\0{word}") for word in re.findall(r"[^ ']+(?:'[^ ']+)*", spaced)]
    pairs = [first * GOLDEN % 2**64 ^ second for first, second in pairwise(words)]
    return sorted({bucket(value) for value in words + pairs})


def buckets(column, kind, cells):
    X = Hashing({column: kind}, 18, {}).transform({column: np.array(cells, object)})
    return [row.tolist() for row in np.split(X.indices, X.indptr[1:-1])]


@given(
    st.text(max_size=3), st.lists(st.text("aB1 '’,\0ßé好の。कि\ud800") | st.text(), min_size=1, max_size=5)
)
def test_buckets_equal_the_plain_ones(column, cells):
    assert buckets(column, "text", cells) == [plain_buckets(column, cell) for cell in cells]
    assert buckets(column, "category", cells) == [[bucket(fnv(f"{column}\0{cell}"))] for cell in cells]


def test_chunks_change_nothing(monkeypatch):
    cells = ["one two three", "", "four", "five six"]
    whole = buckets("text", "text", cells)
    monkeypatch.setattr(hashing, "CHUNK_CHARACTERS", 3)
    assert buckets("text", "text", cells) == whole


def test_consecutive_ids_collide_no_more_than_random_ones():
    used = {found for (found,) in buckets("id", "category", [str(n) for n in range(50_000)])}
    assert len(used) > 0.99 * 2**18 * (1 - np.exp(-50_000 / 2**18))
