"""How rows are split: copies stay together, and the newest rows are held out where there is a time."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mistakebound.data.options import ReadOptions
from mistakebound.data.source import Source, open_source
from mistakebound.errors import InputError
from mistakebound.training.splits import Splitter, stratified_order
from mistakebound.training.timeline import named_timeline, sample_to_the_end


def rng():
    return np.random.default_rng(0)


def table(**columns):
    kinds = {name: "date" for name in columns if name == "day"}
    return open_source(pd.DataFrame(columns), ReadOptions(kinds=kinds), labelled=False).read_all().rows


def days(numbers):
    return (pd.Timestamp("2020-01-01") + pd.to_timedelta(numbers, "D")).strftime("%Y-%m-%d")


def originals(kind, count=300):
    numbers = rng().normal(size=(count, 3))
    letters = dict(zip("abcdefgh", rng().choice(list("wxyz"), (8, count)), strict=True))
    return {
        "dense": numbers,
        "one column": numbers[:, :1],
        "sparse": sparse.csr_matrix(rng().random((count, 60)) < 0.2, dtype=float),
        "table": table(x=numbers[:, 0], colour=np.where(numbers[:, 1] > 0, "red", "blue")),
        "categories": table(**letters),
        "text": table(text=[f"this is the review number {k} of many" for k in range(count)]),
    }[kind]


def test_folds_and_samples_keep_the_shares_of_the_strata():
    y = np.repeat([0, 1], [90, 10])
    folds = Splitter.of(np.arange(100.0)[:, None], y).folds(5, rng())
    assert [np.bincount(y[fold.held_out]).tolist() for fold in folds] == [[18, 2]] * 5
    assert all(sorted([*fold.learnt, *fold.held_out]) == list(range(100)) for fold in folds)
    order = stratified_order(y, rng())
    assert (y[order[:20]].sum(), y[order[:50]].sum()) == (2, 5)


@pytest.mark.parametrize("kind", ["dense", "one column", "sparse", "table", "categories", "text"])
@pytest.mark.parametrize("copied", [np.tile(np.arange(300), 5), rng().integers(300, size=1500)])
def test_copies_are_never_on_both_sides(kind, copied):
    splitter = Splitter.of(originals(kind)[copied], copied % 2)
    for learnt, held_out in [*splitter.folds(5, rng()), splitter.hold_out(300, rng())]:
        assert not set(copied[learnt]) & set(copied[held_out])
        assert 240 < len(held_out) < 360


@pytest.mark.parametrize(
    ("values", "count", "noise"), [(2, 400, 0), (40, 400, 0), (40, 4000, 0.1), (300, 6000, 0.1)]
)
def test_rows_that_are_equal_by_nature_are_split_singly(values, count, noise):
    city = rng().integers(values, size=count)
    rows = table(city=[f"city{k}" for k in city], country=[f"land{k // 5}" for k in city])
    y = (city % 2) ^ (np.random.default_rng(1).random(count) < noise)
    assert Splitter.of(rows, y).n_groups == count


def test_a_balanced_design_is_split_singly_but_a_repeated_survey_is_not():
    design = np.tile(np.indices((6, 6, 6)).reshape(3, -1).T, (10, 1))
    assert Splitter.of(design, design.sum(axis=1) % 2).n_groups == len(design)
    survey = np.tile(rng().integers(4, size=(300, 4)), (5, 1))
    assert Splitter.of(survey[:, :3], survey[:, 3] % 2).n_groups == 300


def test_one_very_common_row_does_not_fill_a_fold():
    X = np.vstack([np.zeros((200, 3)), originals("dense")])
    folds = Splitter.of(X, np.arange(500) >= 350).folds(5, rng())
    assert [len(fold.held_out) for fold in folds] == [100] * 5


@pytest.mark.parametrize(
    "numbers",
    [np.arange(300) // 7, np.arange(300)[::-1] // 7, np.arange(300) + rng().integers(5, size=300)],
    ids=["rising", "falling", "nearly"],
)
def test_rows_sorted_by_a_date_are_held_out_from_the_end(numbers):
    splitter = Splitter.of(table(day=days(numbers), x=rng().random(300)), np.arange(300) % 2)
    assert splitter.time_column == "day"
    newest, folds = splitter.hold_out(60, rng()), splitter.folds(4, rng())
    assert numbers[newest.held_out].max() == numbers[folds[0].held_out].max() == numbers.max()
    for learnt, held_out in [newest, *folds]:
        assert numbers[learnt].max() < numbers[held_out].min()
        assert 50 < len(held_out) < 70


@pytest.mark.parametrize(
    ("numbers", "y"),
    [
        (rng().permutation(300), np.arange(300) % 2),
        (np.arange(300) // 290, np.arange(300) % 2),
        (np.arange(300), np.arange(300) // 200),
    ],
    ids=["shuffled", "nearly constant", "sorted by label too"],
)
def test_other_dates_leave_the_split_random(numbers, y):
    assert Splitter.of(table(day=days(numbers), x=rng().random(300)), y).time_column is None


def by_time(data, column, **reading):
    source = open_source(data, options := ReadOptions(**reading))
    block = source.read_all()
    timeline = named_timeline(column, data, options, source, block, Source.read_all)
    return Splitter.of(block.rows, np.arange(len(block)) % 2, timeline)


def test_a_named_column_need_be_neither_sorted_nor_a_date_nor_a_feature():
    week, y = rng().integers(10, size=300) / 2, ["a", "b"] * 150
    week[:5] = np.nan
    rows = pd.DataFrame({"Week": week, "colour": ["red", "blue"] * 150, "same": 1, "label": y})
    for reading in ({}, {"drop": ["week"]}, {"id": "Week"}):
        assert set(week[by_time(rows, "week", **reading).hold_out(60, rng()).held_out]) == {4, 4.5}
    with pytest.raises(InputError, match=r"`time` names 'month'.*'Week'"):
        by_time(rows, "month")
    with pytest.raises(InputError, match="'colour', which holds neither"):
        by_time(rows, "colour")
    with pytest.raises(InputError, match="too few different times"):
        by_time(rows, "same").folds(5, rng())
    with pytest.raises(InputError, match="no named columns"):
        by_time((np.ones((300, 2)), y), "week")


def test_the_sample_of_a_large_compressed_file_reaches_its_end(tmp_path, monkeypatch):
    lines = "".join(
        f"{k / 2},c{k % 7},the row that has the number {k},{'ab'[k % 2]}\n" for k in range(250_000)
    )
    (path := tmp_path / "rows.csv.gz").write_bytes(gzip.compress(f"x,c,text,label\n{lines}".encode(), 1))
    monkeypatch.setattr("mistakebound.data.source.SAMPLE_BYTES", 1000)
    source = open_source(path)
    assert source.sample().rows.column("x").max() < 100_000
    rows = sample_to_the_end(source).rows
    x = rows.column("x")
    last = int(2 * x[-1])
    assert (rows.column("c")[-1], rows.column("text")[-1]) == (
        f"c{last % 7}",
        f"the row that has the number {last}",
    )
    assert len(rows.text) == np.diff(rows.spans).sum()
    assert (np.diff(x) > 0).all()
    assert len(x) <= 2 * len(source.sample())
    assert np.quantile(x, [0.1, 0.5, 0.9]) == pytest.approx([12_500, 62_500, 112_500], rel=0.05)
