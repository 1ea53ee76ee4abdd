from collections import Counter, defaultdict
from math import hypot, log

import numpy as np
import pytest
from features.plain_text import CELLS, bucket, fnv, ngrams, with_pairs, words
from features.tables import by_number, features, table
from hypothesis import example, given, strategies as st

from mistakebound.features.encoding import learn_encoding
from mistakebound.features.options import FeatureOptions

BOTH, BITS = FeatureOptions(weighted_words=True, char_ngrams=True), 7


def word_hashes(column, cell):
    return with_pairs(column, words(cell, alone="SP"))


def ngram_hashes(column, cell):
    return [fnv(f"{column}\0{ngram}") for ngram in ngrams(cell)]


def plain_rarity(holders, everyone, n_rows):
    """The counters say how many rows of each class hold this token, and any token."""
    telling = 1
    if len(everyone) > 1:
        usual = {k: count / everyone.total() for k, count in everyone.items()}
        own = {k: (holders[k] + 10 * share) / (holders.total() + 10) for k, share in usual.items()}
        divergence = sum(own[k] * log(own[k] / usual[k]) for k in usual)
        telling = 0.01 + divergence / -sum(share * log(share) for share in usual.values())
    idf = 1 + log((1 + n_rows) / (1 + holders.total()))
    return min(round(16 * idf**0.75 * telling**0.25), 255)


def plain_block(columns, hashes, first, square, labels):
    def counts(i, name):
        return Counter(first + bucket(value, BITS) for value in hashes(name, columns[name][i]))

    holders = defaultdict(Counter)
    for i, label in enumerate(labels):
        for j in {j for name in columns for j in counts(i, name)}:
            holders[j][label] += 1
    everyone = sum(holders.values(), Counter())
    for i in range(len(columns["text"])):
        row = Counter()
        for name in columns:
            values = {
                j: (1 + log(count)) * plain_rarity(holders[j], everyone, len(labels))
                for j, count in counts(i, name).items()
            }
            row.update({j: square**0.5 * x / hypot(*values.values()) for j, x in values.items()})
        yield dict(row)


@given(CELLS, CELLS, st.lists(st.integers(0, 4), min_size=1, max_size=5))
@example(["ha " * 300 + "ho", "ha"], [""], [0, 1])
@example(["", ""], ["ha"], [0, 1])
@example(["ha", "", "ho ha"], ["he"], [3, 1, 3])
def test_both_blocks_equal_the_plain_ones(training, later, classes):
    cells, codes = training + later, np.resize(classes, len(training))
    for columns in ({"text": cells}, {"text": cells, "text_b": cells[::-1]}):
        rows = table(**columns)
        encoding = learn_encoding(rows[: len(training)], options=BOTH, hash_bits=BITS, codes=codes)
        expected = zip(
            plain_block(columns, word_hashes, 0, 0.6, codes),
            plain_block(columns, ngram_hashes, 2**BITS, 0.4, codes),
            strict=True,
        )
        assert by_number(encoding, rows) == [pytest.approx(a | b, rel=1e-5) for a, b in expected]


def test_of_two_words_as_common_the_one_that_tells_the_class_counts_for_more():
    rows, both = (
        table(text=["good film", "good book", "bad film", "bad book"] * 10),
        table(text=["good film"]),
    )
    (labelled,) = features(learn_encoding(rows, options=BOTH, codes=np.tile([1, 1, 0, 0], 10)), both)
    (unlabelled,) = features(learn_encoding(rows, options=BOTH), both)
    assert labelled["text: good"] > 2 * labelled["text: film"]
    assert unlabelled["text: good"] == unlabelled["text: film"]


def test_a_selection_of_rows_has_both_classes_where_they_take_turns(monkeypatch):
    monkeypatch.setattr("mistakebound.features.weighted_text.step_for", lambda rows, size: 2)
    rows = table(text=["good film", "bad film"] * 50)
    (found,) = features(learn_encoding(rows, options=BOTH, codes=np.arange(100) % 2), rows[:1])
    assert found["text: good"] > 2 * found["text: film"]


def test_features_are_named_in_words():
    rows = table(text=["Cat!"] * 5)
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
    encoding = learn_encoding(table(text=["a x y"] * 5), options=BOTH)
    (found,) = features(encoding, table(text=["a " * 499_999 + "x y"]))
    assert found.keys() & {"text: x…", "text: y…"} == {"text: x…"}


def test_names_change_no_feature():
    rows = table(text=["the cat", "a dog"])
    named, unnamed = (learn_encoding(rows, options=BOTH, named=flag) for flag in (True, False))
    assert by_number(named, rows) == by_number(unnamed, rows)
    assert all(name.startswith("hashed #") for name in features(unnamed, rows)[0])
