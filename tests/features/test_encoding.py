"""What holds for every list of feature blocks."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from features.tables import by_number, features, random_table, table

from mistakebound.features import writer
from mistakebound.features.encoding import export_encoding, import_encoding, learn_encoding
from mistakebound.features.options import FeatureOptions

OPTIONS = [FeatureOptions(), FeatureOptions(tiles=20, weighted_words=True, char_ngrams=True)]


@pytest.fixture(params=OPTIONS)
def encoding(request):
    rows = random_table(200)
    return learn_encoding(rows, sampled=True, options=request.param, codes=np.arange(200) % 2)


@pytest.fixture
def rows():
    return random_table(60, seed=1)


def test_one_row_equals_its_row_in_a_batch(encoding, rows):
    for i, expected in enumerate(by_number(encoding, rows)):
        values, columns, starts = encoding.arrays(rows[i : i + 1])
        assert dict(zip(columns, values, strict=True)) == expected
        assert starts.tolist() == [0, len(expected)]


def test_chunks_change_nothing(encoding, rows, monkeypatch):
    numbers = table(a=rows.column("age"), b=rows.column("debt"))
    whole, dense = by_number(encoding, rows), learn_encoding(numbers).transform(numbers)
    monkeypatch.setattr(writer, "CHUNK_ENTRIES", 9)
    assert by_number(encoding, rows) == whole
    assert (learn_encoding(numbers).transform(numbers) == dense).all()


def test_a_row_stays_within_its_room(encoding):
    cells = ["$" * 99, "ΐ" * 99, "a " * 99, "", "a"]
    rows = table(
        age=[np.nan] * 5,
        job=["vet"] * 5,
        text=cells,
        debt=[1] * 5,
        town=[""] * 5,
        text_title=cells,
        date=[1e9 + 5] * 5,
    )
    for i, cell in enumerate(cells):
        room = encoding.room[0] + encoding.room[1] * 2 * len(cell.encode())
        values, columns = np.zeros(room + 999, encoding.dtype), np.full(room + 999, -7, np.int32)
        encoding.write(rows[i : i + 1], values, columns, np.zeros(1, np.int32))
        assert (columns[room:] == -7).all()


def test_rows_are_ready_for_a_learner(encoding, rows):
    X = encoding.transform(rows)
    assert X.has_canonical_format
    assert X.indices.dtype == X.indptr.dtype == np.int32
    assert 0 <= X.indices.min() <= X.indices.max() < encoding.n_features


def test_threads_change_nothing(encoding):
    blocks = [random_table(100, seed) for seed in range(6)]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda rows: by_number(encoding, rows), blocks))
    assert together == [by_number(encoding, rows) for rows in blocks]


def test_a_saved_or_pickled_encoding_gives_the_same_features_and_grows_alike(encoding, rows):
    state, arrays = export_encoding(encoding)
    for copy in (
        import_encoding(json.loads(json.dumps(state)), arrays),
        pickle.loads(pickle.dumps(encoding)),
    ):
        assert copy.describe() == encoding.describe()
        assert features(copy, rows) == features(encoding, rows)
        assert by_number(copy.extended(rows), rows) == by_number(encoding.extended(rows), rows)


def test_merged_shards_know_what_each_met(encoding, rows):
    others = random_table(60, seed=2)
    first, second = encoding.extended(rows), encoding.extended(others)
    both = first.merged(second)
    assert both.n_features == first.extended(others).n_features > first.n_features
    assert features(both, others) == features(second, others)
    grown = range(encoding.n_features, first.n_features)
    assert [both.feature_name(j) for j in grown] == [first.feature_name(j) for j in grown]
    assert both.extended(rows).extended(others) is both


def test_indicators_that_share_a_feature_are_refused():
    state, arrays = export_encoding(learn_encoding(table(job=["cook", "vet"])))
    state["blocks"][0]["known"] = {"job": {"cook": 0, "vet": 0}}
    with pytest.raises(ValueError, match="share a feature"):
        import_encoding(state, arrays)


@pytest.mark.parametrize("cells", [["too long"], ["a", "too long"]])
def test_a_row_with_too_much_text_is_refused(cells, monkeypatch):
    monkeypatch.setattr(writer, "MAX_LINE_BYTES", 7)
    with pytest.raises(ValueError, match="8 bytes of text, past the limit"):
        learn_encoding(table(text=["a"])).transform(table(text=cells))
