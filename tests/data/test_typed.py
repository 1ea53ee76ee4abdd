"""The same values mean the same, whether they are written, typed, or given one row at a time."""

import csv
import json
import random
import time
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet
from unsearched import train

from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.row import RowReader
from mistakebound.data.source import open_source
from mistakebound.data.table import Table
from mistakebound.errors import InputError
from mistakebound.training.feed import Feed

WORDS = ["good", "Bad", "naïve", "好吃", "ＦＵＬＬ", "😀", 'a"b', "c,d", "e\nf", "it’s", "3.0"]
CELLS = {
    "whole": ("number", lambda rng: rng.randint(-(10**9), 10**9)),
    "real": ("number", lambda rng: rng.gauss(0, 1) * 10 ** rng.randint(-8, 8)),
    "town": ("category", lambda rng: rng.choice([*WORDS, " Oslo ", "NA", ""])),
    "key": ("category", lambda rng: 2**60 + rng.randrange(4)),
    "grade": ("category", lambda rng: rng.choice([1.0, 2.5, -3.0])),
    "flag": ("category", lambda rng: rng.random() < 0.5),
    "note": ("text", lambda rng: " ".join(rng.choices(WORDS, k=rng.randrange(6)))),
    "day": ("category", lambda rng: datetime(2024, 1, 1) + timedelta(hours=12 * rng.randrange(4))),
    "time": ("date", lambda rng: datetime(2024, 1, 1) + timedelta(seconds=rng.uniform(-1e9, 1e9))),
}
# The reader must tell these by itself.
GUESSED = {
    "mass": ("number in kg", lambda rng: f"{rng.uniform(40, 120):.1f} kg"),
    "dose": ("number with words as gaps", lambda rng: rng.choice(["refused", *[str(rng.random())] * 3])),
    "wait": ("number in s", lambda rng: timedelta(seconds=rng.uniform(-1e5, 3e5))),
    "clock": ("time of day", lambda rng: (datetime.min + timedelta(seconds=rng.uniform(0, 86_399))).time()),
    "seen": ("date", lambda rng: datetime(2024, 1, 1) + timedelta(minutes=rng.randrange(10**6))),
    "stamp": ("date in Unix milliseconds", lambda rng: rng.randrange(16 * 10**11, 17 * 10**11)),
    "zip": ("category", lambda rng: rng.choice(["02134", "00501", "10001"])),
    "region": ("category", lambda rng: rng.choice(["NA", "EU", "eu", "İzmir", "IZMIR"])),
    "embedding": ("vector of 3 numbers", lambda rng: [rng.gauss(0, 1) for _ in range(3)]),
    "tags": ("list of categories", lambda rng: rng.sample(WORDS, rng.randrange(4))),
}


def columns_of(data, schema=None, **options):
    rows = open_source(data, ReadOptions(**options), schema=schema, labelled=schema is None).read_all().rows
    return {name: [c if c == c else None for c in cells.tolist()] for name, cells in rows.columns.items()}


@pytest.mark.parametrize("seed", range(6))
def test_one_table_in_every_form_gives_the_same_scores(tmp_path, seed):
    rng = random.Random(seed)
    names = rng.sample(list(CELLS), rng.randint(5, len(CELLS)))
    guessed = rng.sample(list(GUESSED), 7)
    draws = {name: (CELLS | GUESSED)[name][1] for name in [*names, *guessed]}
    rows = [
        {name: draw(rng) if rng.random() < 0.85 or name == names[0] else None for name, draw in draws.items()}
        | {"y": rng.choice("pqr")}
        for _ in range(60)
    ]
    arrow = pa.Table.from_pylist(rows)
    with (tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    (tmp_path / "t.jsonl").write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))
    parquet.write_table(arrow, tmp_path / "t.parquet", row_group_size=7)
    frame = arrow.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    sparse_rows = [{name: cell for name, cell in row.items() if cell is not None} for row in rows]
    tables = [frame, arrow, pl.from_arrow(arrow), rows, sparse_rows]
    files = [tmp_path / f"t.{suffix}" for suffix in ("csv", "jsonl", "parquet")]

    options = {"kinds": {name: CELLS[name][0] for name in names}, "target": "y", "epochs": 2}
    model = train(files[0], **options)
    roles = (schema := model._parts().schema).roles(schema.kinds)
    assert [roles[name] for name in guessed] == [GUESSED[name][0] for name in guessed]
    expected = model.decision_function(files[0])
    assert len(np.unique(expected, axis=0)) > 30
    for data in [*files, *tables, arrow.to_pydict(), pl.from_arrow(arrow).lazy()]:
        np.testing.assert_array_equal(model.decision_function(data), expected)
    for data in [*files[1:], frame, arrow, rows]:
        np.testing.assert_array_equal(train(data, **options).decision_function(files[0]), expected)
    for table in tables:
        for at in rng.sample(range(len(rows)), 5):
            np.testing.assert_allclose(model.decision_function(table[at : at + 1]), expected[[at]], atol=1e-9)
    reader = RowReader(schema)
    with files[0].open(encoding="utf-8", newline="") as file:
        for dicts in (rows, sparse_rows, frame.to_dict("records"), csv.DictReader(file)):
            np.testing.assert_array_equal(
                model._parts().scores(Table.joined([reader.read(row)[[0]] for row in dicts])), expected
            )


@pytest.fixture(params=["UTC", "Asia/Kolkata"])
def any_zone(request, monkeypatch):
    monkeypatch.setenv("TZ", request.param)
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def test_types_are_spelled_alike_in_every_container_and_zone(tmp_path, any_zone):
    times = pd.to_datetime(["2024-01-02 03:04:05.5", None])
    frame = pd.DataFrame(
        {
            "zoned": times.tz_localize("Europe/Oslo"),
            "fraction": times,
            "single": np.array([0.1, np.nan], np.float32),
            "key": pd.array([2**53 + 1, None], "Int64"),
            "digits": pd.Categorical(["7", None]),
            "wait": pd.to_timedelta(["90s", None]),
            "price": [Decimal("1.234"), None],
            "y": [0, 1],
        }
    )
    frame["instant"] = frame["zoned"]
    frame.to_parquet(tmp_path / "t")
    kinds = dict.fromkeys(["zoned", "fraction", "single", "key"], "category")
    firsts = ["2024-01-02 03:04:05.500000+01:00", "2024-01-02 03:04:05.500000", "0.1", str(2**53 + 1), "7"]
    expected = [*([cell, ""] for cell in firsts), [90, None], [1.234, None], [1704161045.5, None]]
    for data in (frame, tmp_path / "t", pa.table(frame), pl.from_pandas(frame)):
        assert list(columns_of(data, kinds=kinds, target="y").values()) == expected


def test_parquet_leaves_out_an_index_and_joins_structs(tmp_path):
    frame = pd.DataFrame(
        {"file_row_number": [5, 6], "u": [{"age": 3}, None], "tags": [["a"], []], "y": [0, 1]}
    )
    frame.set_axis(pd.Index(["k1", "k2"], name="key")).to_parquet(path := tmp_path / "t.parquet")
    assert columns_of(path)["tags"] == ["a", ""]
    assert columns_of(path, drop="tags") == {"file_row_number": [5, 6], "u.age": [3, None]}
    assert open_source(path, ReadOptions(drop="tags", id="key")).read_all().ids.tolist() == ["k1", "k2"]


def test_raw_bytes_in_parquet_are_refused_unless_dropped(tmp_path):
    parquet.write_table(
        pa.table({"image": [b"\xff\xd8", b""], "x": [b"a", b"b"], "y": [0, 1]}), tmp_path / "t"
    )
    with pytest.raises(InputError, match=r"not UTF-8.*`drop`"):
        columns_of(tmp_path / "t")
    assert columns_of(tmp_path / "t", drop="image") == {"x": ["a", "b"]}


@pytest.mark.parametrize("by_label", [False, True])
def test_a_large_row_group_is_not_decoded_again_for_each_block(tmp_path, monkeypatch, by_label):
    from mistakebound.data.tables import arrow

    for name, size in {"WHOLE_INPUT_BYTES": 0, "BLOCK_BYTES": 8000}.items():
        monkeypatch.setattr(f"mistakebound.training.feed.{name}", size)
    monkeypatch.setattr("mistakebound.data.source.SAMPLE_BYTES", 20_000)
    monkeypatch.setattr("mistakebound.data.reader.cores", lambda: 1)
    monkeypatch.setattr(arrow, "_DECODED_BYTES", 1600)
    x = np.arange(20_000)
    parquet.write_table(pa.table({"x": x, "y": x // 10_000 if by_label else x % 2}), tmp_path / "t")
    feed, opened, cursor = Feed(open_source(tmp_path / "t"), shuffle=True), [], arrow._Cursor
    monkeypatch.setattr(arrow, "_Cursor", lambda *parts: opened.append(1) or cursor(*parts))
    blocks = [block for _, block, _ in feed.blocks(0, 0, len)]
    assert sorted(np.concatenate([block.rows.column("x") for block in blocks])) == x.tolist()
    assert all(len(block.labels.counts()) == 2 for block in blocks)
    assert len(opened) < 10 < len(blocks)


SCHEMA = Schema(format="table", columns=("x", "u.town", "y"), kinds={"x": "number", "u.town": "category"})


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"x": "1.234"}, [1.234, ""]),
        ({"x": "2,5", "other": [1]}, [2.5, ""]),
        ({"X": True, "u": {"Town": True}}, [1, "true"]),
        ({"x": np.float32(0.5), "u.town": 1}, [0.5, "1"]),
        ({"x": float("nan"), "u.town": ["a"]}, [None, "['a']"]),
        ({"x": timedelta(minutes=1), "u.town": "\ud800"}, [60, ""]),
        ({"x": Decimal("2.5"), "u.town": pd.NA}, [2.5, ""]),
    ],
)
def test_a_dict_means_the_same_alone_and_in_any_batch(row, expected):
    reader, others = RowReader(SCHEMA), [{"x": "2,5", "u.town": 1.0}, {"x": "7.5", "u.town": True}]
    alone = [row] if list in map(type, row.values()) else row  # A dict of lists would be columns.
    for rows in (alone, [row, *others], [row, others[0]]):
        assert [cells[0] for cells in columns_of(rows, SCHEMA).values()] == expected
    for each in (*others, row, row):
        table = reader.read(each)
    assert [c if c == c else None for (c,) in table.columns.values()] == expected


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"colour": 1}, "none of the training columns"),
        ({"x": "1,234"}, "`decimal="),
        ({"x": float("inf")}, "'inf' in the number column 'x'"),
        ({"x": 10**400}, "in the number column 'x'"),
        ({"x": [1], "u.town": "a"}, "in the number column 'x'"),
        ({"x": np.array([1, 2]), "u.town": "a"}, "in the number column 'x'"),
    ],
)
def test_a_bad_dict_is_refused_alone_and_in_a_batch(row, cause):
    with pytest.raises(InputError, match=cause):
        RowReader(SCHEMA).read(row)
    with pytest.raises(InputError, match=rf"row 1 \(from 0\): .*{cause}"):
        columns_of([{"x": 1}, row], SCHEMA)


def test_a_row_reader_forgets_but_its_tables_do_not(monkeypatch):
    monkeypatch.setattr("mistakebound.data.row.REMEMBERED_BYTES", 5000)
    reader = RowReader(SCHEMA)
    tables = [reader.read({"x": 0, "u.town": f"t{n}"})[[0]] for n in range(500)]
    assert max(len(table.spellings) for table in tables) < 30
    assert Table.joined(tables).column("u.town").tolist() == [f"t{n}" for n in range(500)]
