from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from features.plain_text import CELLS, bucket, fnv, ngrams, with_pairs, words
from features.tables import by_number, table
from hypothesis import example, given, strategies as st

from mistakebound.features import block
from mistakebound.features.encoding import export_encoding, import_encoding, learn_encoding
from mistakebound.features.options import FeatureOptions


def plain_text_features(column, found, bits=18):
    buckets = {bucket(value, bits) for value in with_pairs(column, found)}
    return {j: min(1, 2 / len(buckets) ** 0.5) for j in buckets}


@given(st.text("aé好", max_size=2), CELLS)
@example("", [":):-(: ;)\u0301a :-", ":"])
@example("", ["C# .NET a.b ..c A- -5 so-so --x :-a -", "-", ".a", "a-"])
def test_words_equal_the_plain_ones_in_every_format(name, cells):
    column = f"text{name}"
    rows = table(**{column: cells})
    new = learn_encoding(rows)
    for words_format in (1, 2, 3):
        encoding = replace(new, blocks=(replace(new.blocks[0], words_format=words_format),))
        found = [words(cell, words_format=words_format) for cell in cells]
        assert by_number(encoding, rows) == [
            pytest.approx(plain_text_features(column, each)) for each in found
        ]
        tokens = encoding.blocks[0].tokens(rows, *encoding.blocks[0].texts)
        assert sorted(tokens.spell(np.arange(len(tokens.hashes)))) == sorted(
            token for each in found for token in (*each, *map(" ".join, pairwise(each)))
        )


def test_a_block_saved_without_its_format_keeps_the_old_words():
    rows = table(text=["C# IŞIK \u0131ş\u0131k"])
    options = FeatureOptions(char_ngrams=True)
    state, arrays = export_encoding(learn_encoding(rows, options=options))
    assert [saved.pop("words_format") for saved in state["blocks"]] == [3, 3]
    (found,) = by_number(import_encoding(state, arrays), rows)
    (cell,) = rows.column("text")
    old_words = plain_text_features("text", ["c", "işik", "\u0131ş\u0131k"])
    old_ngrams = {2**18 + bucket(fnv(f"text\0{ngram}")) for ngram in ngrams(cell, 2)}
    assert found.keys() == old_words.keys() | old_ngrams


def test_columns_that_meet_in_a_bucket_add_up(monkeypatch):
    monkeypatch.setattr(block, "MAX_ONE_HOT", 1)
    cells = {"text_a": ["a b c a b", ""], "user": ["é7", ""], "text_b": ["d e", "f"], "shop": ["x", "y"]}
    rows = table(**cells)
    for i, row in enumerate(by_number(learn_encoding(rows, hash_bits=3), rows)):
        expected = Counter(bucket(fnv(f"{name}\0{cells[name][i]}"), 3) for name in ("user", "shop"))
        for name in ("text_a", "text_b"):
            expected.update(plain_text_features(name, words(cells[name][i]), 3))
        assert row == pytest.approx(dict(expected))


def test_a_text_of_very_many_words_keeps_them_all():
    cell = " ".join(f"w{n % 30_000}" for n in range(50_000))
    rows = table(text=["short", cell])
    assert by_number(learn_encoding(rows), rows)[1].keys() == plain_text_features("text", cell.split()).keys()


def test_consecutive_ids_collide_no_more_than_random_ones():
    rows = table(id=[str(n) for n in range(50_000)])
    used = set(learn_encoding(rows).transform(rows).indices)
    assert len(used) > 0.99 * 2**18 * (1 - np.exp(-50_000 / 2**18))
