import numpy as np
import pytest
from features.tables import features, table
from numpy.testing import assert_allclose

from mistakebound.features import hashing, indicators
from mistakebound.features.encoding import learn_encoding


def test_numbers_are_standardised_and_categories_one_hot():
    encoding = learn_encoding(table(job=["cook", "vet"], age=[20, 40]))
    rows = table(age=[50, 20], job=["vet", "pilot"])
    assert features(encoding, rows) == [{"age": 2, "job=vet": 1}, {"age": -1}]


def test_a_missing_cell_counts_as_the_mean_and_sets_an_indicator_if_training_had_one():
    training = table(age=[20, 40, np.nan], height=[1, 2, 3], job=["", "vet", "vet"], town=["a", "a", "a"])
    encoding = learn_encoding(training, scale="none")
    assert features(encoding, table(age=[np.nan], height=[np.nan], job=[""], town=[""])) == [
        {"age": 30, "height": 2, "age is missing": 1, "job is missing": 1}
    ]


def test_a_table_of_numbers_stays_dense():
    rows = table(a=[1, 3, np.nan], empty=[np.nan] * 3)
    encoded = learn_encoding(rows, scale="maxabs").transform(rows)
    assert_allclose(encoded, [[1 / 3, 0, 0, 1], [1, 0, 0, 1], [2 / 3, 0, 1, 1]])


def test_the_mean_of_huge_numbers_does_not_overflow():
    rows = table(a=[1e308, 1.5e308, np.nan])
    assert learn_encoding(rows, scale="none").transform(rows)[2, 0] == pytest.approx(1.25e308)


@pytest.mark.parametrize("as_table", [False, True])
def test_the_largest_numbers_of_both_signs_are_standardised(as_table):
    cells = [1.7e308, 1.7e308, 1.7e308, 1.7e308, -1.7e308]
    rows = table(a=cells) if as_table else np.array([cells, cells]).T
    assert_allclose(learn_encoding(rows).transform(rows)[:, 0], [0.5, 0.5, 0.5, 0.5, -2])


def test_what_is_first_met_after_the_sample_is_added_at_the_end():
    sample = table(job=["vet", "cook"], debt=[0, 0], town=["b", "b"], text=["hello", "there"])
    block = table(job=["actor", "vet"], debt=[5000, np.nan], town=["a", ""], text=["hello", "hello"])
    first = learn_encoding(sample[[0, 1] * 5], sampled=True)
    later = first.extended(block := block[[0, 1] * 5])
    assert features(later, block[:2]) == [
        {"debt": 1, "job=actor": 1, "town=a": 1, "text: hello": 1},
        {"debt is missing": 1, "job=vet": 1, "town is missing": 1, "text: hello": 1},
    ]
    assert (later.transform(sample)[:, : first.n_features] != first.transform(sample)).nnz == 0
    assert later.extended(block) is later


def test_a_rare_flag_is_not_scaled_like_the_large_numbers_beside_it():
    sample = table(debt=np.arange(50) * 1e6, income=np.arange(50) * 1e4, fraud=np.arange(50) == 7)
    assert learn_encoding(sample, sampled=True).transform(sample)[7, 2] == 1


def test_a_column_stops_growing_at_its_limit_with_one_warning(monkeypatch, caplog):
    monkeypatch.setattr(indicators, "MAX_CATEGORIES", 3)
    encoding = learn_encoding(table(day=["a"])).extended(table(day=list("bcd"))).extended(table(day=["e"]))
    assert features(encoding, table(day=list("cde"))) == [{"day=c": 1}, {}, {}]
    assert caplog.text.count("'day' has reached 3 categories") == 1


def test_very_many_categories_are_hashed_and_keep_their_names():
    encoding = learn_encoding(table(user=[f"user {n}" for n in range(1001)] + ["user 7"] * 4))
    assert encoding.n_features == 2**18
    assert features(encoding, table(user=["user 7"])) == [{"user=user 7": 1}]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Not good, NOT good!", {"not", "good", "not good", "good not"}),
        ("I don’t", {"i", "don't", "i don't"}),
        ("Straße", {"strasse"}),
        ("ok👍❤\ufe0f", {"ok", "👍", "❤", "ok 👍", "👍 ❤"}),
        ("so:-) a: (b;(", {"so", ":-)", "a", "b", ";(", "so :-)", ":-) a", "a b", "b ;("}),
        ("C# A- so-so", {"c", "#", "a", "-", "so", "c #", "# a", "a -", "- so", "so so"}),
        ("$5", {"$", "5", "$ 5"}),
        ("ดีมาก", {"ดี", "ม", "า", "ก", "ดี ม", "ม า", "า ก"}),
        ("很好", {"很", "好", "很 好"}),
        ("?!", set()),
    ],
)
def test_text_becomes_words_and_word_pairs(text, tokens):
    rows = table(text=[text])
    expected = {f"text: {token}": min(1, 2 / len(tokens) ** 0.5) for token in tokens}
    assert features(learn_encoding(rows[[0] * 5]), rows) == [pytest.approx(expected)]


def test_one_word_in_two_columns_is_two_features():
    rows = table(text_title=["good"] * 5, text_body=["good"] * 5)
    assert features(learn_encoding(rows), rows[:1]) == [{"text_title: good": 1, "text_body: good": 1}]


def test_a_long_text_weighs_no_more_than_four_categories():
    rows = table(text=[" ".join(f"w{n}" for n in range(100))])
    assert np.linalg.norm(learn_encoding(rows).transform(rows).data) == pytest.approx(2, rel=0.01)


def test_only_the_commonest_words_keep_a_name(monkeypatch):
    monkeypatch.setattr(hashing, "MAX_NAMES", 1)
    encoding = learn_encoding(table(text=["rare", "common", "common"] * 5))
    (common,), (rare,) = features(encoding, table(text=["common", "rare"]))
    assert common == "text: common"
    assert rare.startswith("hashed #")


def test_no_rows_give_no_rows():
    rows = table(age=[1], job=["vet"], text=["hello"])
    assert features(learn_encoding(rows), rows[:0]) == []


def test_each_column_is_described():
    rows = table(age=[1, np.nan], job=["vet", "cook"], town=["a", ""], text=["hello", "there"])
    assert learn_encoding(rows).describe() == {
        "age": "number, standardised, some missing",
        "job": "category, 2 values",
        "town": "category, 1 value, some missing",
        "text": "text, hashed words and word pairs",
    }
