from collections import Counter
from math import hypot, log

import pytest
from features.plain_text import CELLS, bucket, fnv, ngrams, with_pairs, words
from features.tables import by_number, features, table
from hypothesis import example, given

from mistakebound.features.encoding import learn_encoding
from mistakebound.features.options import FeatureOptions

BOTH, BITS = FeatureOptions(weighted_words=True, char_ngrams=True), 7


def word_hashes(column, cell):
    return with_pairs(column, words(cell, alone="SP"))


def ngram_hashes(column, cell):
    return [fnv(f"{column}\0{ngram}") for ngram in ngrams(cell)]


def plain_tf_idf(columns, hashes, first, square, n_training):
    def counts(i, name):
        return Counter(first + bucket(value, BITS) for value in hashes(name, columns[name][i]))

    def rarity(j):
        return round(16 * (1 + log((1 + n_training) / (1 + holders[j]))) * (1 if holders[j] else 0.4))

    holders = Counter(j for i in range(n_training) for j in {j for name in columns for j in counts(i, name)})
    for i in range(len(columns["text"])):
        row = Counter()
        for name in columns:
            values = {j: (1 + log(count)) * rarity(j) for j, count in counts(i, name).items()}
            row.update({j: square**0.5 * x / hypot(*values.values()) for j, x in values.items()})
        yield dict(row)


@given(CELLS, CELLS)
@example(["ha " * 300 + "ho", "ha"], [""])
def test_both_blocks_equal_the_plain_ones(training, later):
    cells = training + later
    for columns in ({"text": cells}, {"text": cells, "text_b": cells[::-1]}):
        rows = table(**columns)
        encoding = learn_encoding(rows[: len(training)], options=BOTH, hash_bits=BITS)
        expected = zip(
            plain_tf_idf(columns, word_hashes, 0, 0.6, len(training)),
            plain_tf_idf(columns, ngram_hashes, 2**BITS, 0.4, len(training)),
            strict=True,
        )
        assert by_number(encoding, rows) == [pytest.approx(a | b, rel=1e-5) for a, b in expected]


def test_features_are_named_in_words():
    rows = table(text=["Cat!"])
    encoding = learn_encoding(rows, options=BOTH)
    assert features(encoding, rows)[0].keys() == {
        f"text: {token}"
        for token in (
            *("cat", "!", "cat !"),
            *("c…", "ca…", "cat…", "cat!…", "…ca…", "…cat…", "…cat!…", "…cat!", "…at…", "…at!…", "…at!"),
            *("…t!…", "…t!", "…!"),
        )
    }
    assert encoding.describe() == {"text": "text, weighted words, character n-grams"}


def test_ngrams_alone_stand_beside_the_plain_words():
    encoding = learn_encoding(table(text=["cat"]), options=FeatureOptions(char_ngrams=True))
    assert encoding.describe() == {"text": "text, hashed words and word pairs, character n-grams"}


def test_ngrams_come_from_the_first_million_characters():
    encoding = learn_encoding(table(text=["a x y"]), options=BOTH)
    (found,) = features(encoding, table(text=["a " * 499_999 + "x y"]))
    assert found.keys() & {"text: x…", "text: y…"} == {"text: x…"}


def test_names_change_no_feature():
    rows = table(text=["the cat", "a dog"])
    named, unnamed = (learn_encoding(rows, options=BOTH, named=flag) for flag in (True, False))
    assert by_number(named, rows) == by_number(unnamed, rows)
    assert all(name.startswith("hashed #") for name in features(unnamed, rows)[0])
