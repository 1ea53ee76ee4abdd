"""Keys that start late, are absent, or are too many for a column each."""

import gzip
import json

import numpy as np
import pytest

from mistakebound import train
from mistakebound.data.options import ReadOptions
from mistakebound.data.source import open_source
from mistakebound.errors import InputError


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


@pytest.fixture
def small_samples(monkeypatch, tiny_blocks):
    monkeypatch.setattr("mistakebound.data.files.HEAD_BYTES", 500)
    monkeypatch.setattr("mistakebound.data.tables.delimited.SAMPLE_PIECES", 2)


EARLY = [{"a": row % 7, "y": row % 2} for row in range(100)]
LATE = [{"a": 1, "u": {"b": "red"}, "y": 1}] * 5


@pytest.mark.parametrize("form", ["plain", "gzip", "two files"])
def test_a_key_may_start_anywhere(write, small_samples, form):
    text = lines(EARLY + LATE + EARLY)
    data = {
        "plain": lambda: write(text),
        "gzip": lambda: write(gzip.compress(text), "rows.gz"),
        "two files": lambda: [write(lines(EARLY), "first"), write(lines(LATE + EARLY), "second")],
    }[form]()
    source = open_source(data)
    assert (source.schema.kinds, source.schema.target) == ({"a": "number", "u.b": "category"}, "y")
    assert source.read_all().rows.column("u.b").tolist() == [""] * 100 + ["red"] * 5 + [""] * 100
    assert len(open_source(write(lines(EARLY), "new"), schema=source.schema).read_all()) == 100


def test_a_key_that_starts_late_in_a_pipe_is_named(stdin, small_samples):
    with pytest.raises(InputError, match=r"line 101: the key 'u\.b' starts after .*\n.*`drop='u.b'`"):
        open_source(stdin(lines(EARLY + LATE))).read_all()
    assert len(open_source(stdin(lines(EARLY + LATE)), ReadOptions(drop="u.b")).read_all()) == 105


def test_a_file_in_which_no_row_has_a_key_is_refused(write, small_samples):
    schema = open_source(write("a,b,y\n1,2,0\n", "train.csv")).schema
    for rows in (EARLY, [{"a": 1, "bee": 2}]):
        with pytest.raises(InputError, match="lacks the training column 'b'"):
            open_source(write(lines(rows)), schema=schema, labelled=False)
    for rows in ([*EARLY, {"a": 1, "B": 2}, *EARLY], [{"a": 1}]):
        assert len(open_source(write(lines(rows)), schema=schema, labelled=False).read_all()) == len(rows)


def test_thousands_of_rare_keys_share_one_column(write):
    rng = np.random.default_rng(0)
    keys, signs = rng.integers(300, size=4000).tolist(), rng.choice([-1.5, 1.5], 4000).tolist()
    rows = [
        {f"k{key}": sign, "y": int((key % 2 == 0) == (sign > 0))}
        for key, sign in zip(keys, signs, strict=True)
    ]
    y, new = [row["y"] for row in rows[3000:]], rows[3000:]
    for data in (write(lines(rows[:3000])), rows[:3000]):
        assert open_source(data).schema.kinds == {"(other keys)": "text"}
        model = train(data, learner="averaged")
        assert (model.predict(new) == y).mean() > 0.9
        assert model.predict(write(lines(new), "new")).tolist() == model.predict(new).tolist()
        assert [model.predict_one(row) for row in new[:50]] == model.predict(new[:50]).tolist()


def test_rows_as_dicts_keep_their_own_keys(write):
    rows = [{"t": 1, "T": 2, "y": "a"}, {"new": 3, "Y": "b"}]
    schema = open_source(write("t,old,y\n1,2,a\n", "train.csv")).schema
    for data, known in ((write(lines(rows)), schema), (rows, None)):
        block = open_source(data, ReadOptions(target="y"), schema=known, as_dicts=True).read_all()
        assert block.rows[:, 0].tolist() == [{"t": 1, "T": 2}, {"new": 3}]
        assert np.asarray(block.labels).tolist() == ["a", "b"]


def test_a_dict_that_is_nested_too_deep_is_bad_input():
    model, deep = train([{"a": 1, "y": 0}, {"a": 2, "y": 1}], learner="pa"), {}
    for _ in range(20_000):  # Past the recursion limit, even where a library has raised it.
        deep = {"a": deep}
    for use in (model.predict_one, lambda row: model.predict([row]), lambda row: model.learn_one(row, 1)):
        with pytest.raises(ValueError, match="more than 100 deep"):
            use(deep)
