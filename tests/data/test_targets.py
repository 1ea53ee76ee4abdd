"""Classes, numbers and sets of labels: telling them apart, and reading them from every format."""

import gzip
import json
import logging
import math
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from mistakebound.data.label_sets import LabelSets
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.quantities import are_quantities
from mistakebound.data.source import open_source
from mistakebound.errors import InputError

SETS = [["a", "b"], ["b"], [], ["c", "a"], ["b", "c", "a"], ["a"]]


def read(data, schema=None, live=False, **options):
    source = open_source(data, ReadOptions(**options), schema=schema, live=live)
    return source.schema, np.asarray(source.read_all().labels).tolist()


def csv_of(cells, separator=","):
    return pd.DataFrame({"x": range(len(cells)), "y": cells}).to_csv(index=False, sep=separator)


def json_of(cells):
    return "".join(json.dumps({"x": row, "y": cell}) + "\n" for row, cell in enumerate(cells))


def zipf(rng, classes, rows):
    chances = 1 / np.arange(1, classes + 1)
    return rng.choice(classes, rows, p=chances / chances.sum())


QUANTITIES = {
    "counts": lambda rng: rng.poisson(30, 3000),
    "counts that fall from 0": lambda rng: rng.geometric(0.1, 3000) - 1,
    "mostly zeros": lambda rng: rng.poisson(60, 4000) * (rng.random(4000) < 0.3),
    "a heavy tail": lambda rng: rng.lognormal(2, 2, 20_000).astype(int),
    "round prices": lambda rng: rng.lognormal(12, 0.5, 2000).round(-3),
    "marks out of 100": lambda rng: rng.normal(60, 20, 5000).round().clip(0, 100),
    "ages": lambda rng: rng.normal(45, 12, 1000).round().clip(18, 90),
    "signed": lambda rng: rng.integers(-20, 20, 1000),
    "a few prices": lambda rng: rng.integers(1000, 9000, 12),
    "a few fractions": lambda rng: rng.random(8),
}
CODES = {
    "77 even": lambda rng: rng.integers(77, size=5000),
    "1,000 even": lambda rng: rng.integers(1000, size=5000),
    "1,000 balanced, from 1": lambda rng: np.arange(3000) % 1000 + 1,
    "77 uneven": lambda rng: rng.permutation(77)[zipf(rng, 77, 5000)],
    "1,000 uneven": lambda rng: rng.permutation(1000)[zipf(rng, 1000, 5000)],
    "77 from the commonest down": lambda rng: zipf(rng, 77, 5000),
    "1,000 from the commonest down": lambda rng: zipf(rng, 1000, 20_000),
    "grades": lambda rng: rng.binomial(6, 0.5, 3000) + 3,
    "half stars": lambda rng: rng.integers(1, 11, 300) / 2,
}


@pytest.mark.parametrize("name", [*QUANTITIES, *CODES])
def test_quantities_are_told_from_codes(name):
    verdicts = [are_quantities((QUANTITIES | CODES)[name](np.random.default_rng(seed))) for seed in range(10)]
    assert verdicts == [name in QUANTITIES] * 10


def test_numbers_that_may_be_either_stop_and_name_the_flag(write):
    rng = np.random.default_rng(0)
    path = write(csv_of(rng.choice(rng.choice(3000, 27), 2000)), "rows.csv")
    with pytest.raises(InputError, match=r"27 different whole numbers .*\n.*`task='regress'`"):
        read(path)
    assert read(path, task="classify")[0].task == read(path, kinds={"y": "category"})[0].task == "classify"
    assert read(path, task="regress")[0].task == "regress"


def test_codes_are_judged_whole_in_a_file_that_is_sorted_by_them(write, tiny_blocks):
    path = write(csv_of(np.repeat(np.arange(300), 30)), "rows.csv")
    assert open_source(path).schema.task == "classify"


def test_counts_are_told_in_a_sorted_file_that_cannot_seek(write, monkeypatch):
    monkeypatch.setattr("mistakebound.data.files.HEAD_BYTES", 500)
    counts = np.sort(np.random.default_rng(0).geometric(0.1, 3000)).tolist()
    for text in (csv_of(counts), "".join(f"{count} 1:1\n" for count in counts)):
        assert open_source(write(gzip.compress(text.encode()), "rows.gz")).schema.task == "regress"


def test_a_class_spelled_na_is_live_as_in_training(write):
    path = write("x,y\n1,EU\n2,\n3,NA\n")
    with pytest.raises(InputError, match=r"line 4: .*If 'NA' is a class, give `kinds={'y': 'category'}`"):
        read(path, live=True)
    for schema in (None, open_source(write("x,y\n1,EU\n", "train")).schema):
        assert read(path, schema, live=True, kinds={"y": "category"})[1] == ["EU", "", "NA"]


def test_padded_and_categorical_numbers_are_classes(write):
    numbers = np.random.default_rng(0).poisson(30, 500)
    assert read(write(csv_of([f"{n:03}" for n in numbers]), "rows.csv"))[0].task == "classify"
    frame = pd.DataFrame({"x": numbers, "y": pd.Categorical(numbers)})
    assert read(frame)[0].task == read((frame[["x"]], frame["y"]))[0].task == "classify"


@pytest.mark.parametrize(
    "form", ["csv", "comma", "tabs", "gz", "jsonl", "parquet", "libsvm", "frame", "array", "list"]
)
def test_a_number_is_told_and_read_in_every_format(write, form, caplog):
    caplog.set_level(logging.INFO)
    y = np.random.default_rng(0).normal(size=40).round(2).tolist()
    frame = pd.DataFrame({"x": range(40), "y": y})
    data = {
        "csv": lambda: write(csv_of(y), "rows.csv"),
        "comma": lambda: write(csv_of(y, ";").replace(".", ","), "rows.csv"),
        "tabs": lambda: write(csv_of(y, "\t").replace(".", ","), "rows.tsv"),
        "gz": lambda: write(gzip.compress(csv_of(y).encode()), "rows.csv.gz"),
        "jsonl": lambda: write(json_of(y)),
        "parquet": lambda: write(frame.to_parquet(), "rows.parquet"),
        "libsvm": lambda: write("".join(f"{value} 1:1\n" for value in y)),
        "frame": lambda: frame,
        "array": lambda: (np.eye(40), np.array(y)[:, None]),
        "list": lambda: (frame[["x"]], y),
    }[form]()
    schema, targets = read(data)
    assert (schema.task, targets) == ("regress", y)
    assert "holds numbers (`task='regress'`)" in caplog.text
    assert read(data, Schema.from_json(schema.to_json()))[1] == y


@pytest.mark.parametrize(("cell", "cause"), [("", "missing"), ("inf", "infinite"), ("lots", "not a plain")])
def test_a_bad_number_gets_its_place_and_cause(write, cell, cause):
    cells = [*map(str, np.arange(30) / 7), cell, "$1,200.50"]
    path = write(csv_of(cells), "rows.csv")
    with pytest.raises(InputError, match=f"line 32: the target .*{cause}"):
        read(path)
    with pytest.raises(InputError, match=f"Row 30 .* the target .*{cause}"):
        read((np.eye(32), cells))
    assert read(path, skip_bad=1)[1][-1] == 1200.5


def test_a_number_may_have_a_unit_or_be_a_duration(write):
    seconds = np.random.default_rng(0).integers(3600, 30_000, 40).tolist()
    times = [timedelta(seconds=each) for each in seconds]
    for cells in ([f"{each} kg" for each in seconds], list(map(str, times)), times):
        frame = pd.DataFrame({"x": 1, "y": cells})
        for data in (
            write(csv_of(cells), "rows.csv"),
            write(frame.to_parquet()),
            frame,
            (np.eye(40), frame["y"]),
        ):
            schema, targets = read(data)
            assert targets == read(data, Schema.from_json(schema.to_json()))[1] == seconds


def test_live_rows_may_lack_their_target(write):
    for text in ("x,y\n1,2.5\n2,\n", json_of([2.5, None]), "2.5 1:1\n1:2\n"):
        first, second = read(write(text), live=True, task="regress")[1]
        assert first == 2.5
        assert math.isnan(second)
    assert read(write(json_of([["a"], [], None])), live=True)[1] == [["a"], [], None]
    assert read(write(json_of([["a"], [], None])))[1] == [["a"], [], []]


FORMS_OF_SETS = {
    "bars": lambda write: write(csv_of(["|".join(row) for row in SETS]), "rows.csv"),
    "commas": lambda write: write(csv_of([", ".join(row) for row in SETS]), "rows.csv"),
    "python's lists": lambda write: write(csv_of(SETS), "rows.csv"),
    "numpy's arrays": lambda write: write(csv_of([str(np.array(row)) for row in SETS]), "rows.csv"),
    "json in a cell": lambda write: write(csv_of(list(map(json.dumps, SETS))), "rows.csv"),
    "postgres": lambda write: write(csv_of(["{" + ",".join(row) + "}" for row in SETS]), "rows.csv"),
    "jsonl": lambda write: write(json_of(SETS)),
    "parquet": lambda write: write(pd.DataFrame({"x": 1, "y": SETS}).to_parquet(), "rows.parquet"),
    "fasttext": lambda write: write("".join("".join(f"__label__{a} " for a in row) + "hi\n" for row in SETS)),
    "pandas": lambda write: pd.DataFrame({"x": 1, "y": list(map(np.array, SETS))}),
    "polars": lambda write: pl.DataFrame({"x": range(6), "y": SETS}),
    "dicts": lambda write: [{"x": 1, "y": tuple(row)} for row in SETS],
    "lists": lambda write: (np.eye(6), SETS),
    "series": lambda write: (np.eye(6), pl.Series(SETS)),
    "texts": lambda write: (np.eye(6), ["|".join(row) for row in SETS]),
}


@pytest.mark.parametrize("form", FORMS_OF_SETS)
def test_sets_of_labels_are_told_and_read_in_every_format(write, form):
    schema, targets = read(data := FORMS_OF_SETS[form](write))
    assert (schema.task, targets) == ("multilabel", SETS)
    assert read(data, schema)[1] == read(data, task="multilabel")[1] == SETS


def test_numbered_labels(write):
    source = open_source(write("1,5,7 1:0.5 2:1\n 2:3\n2, 4 1:1\n3\n5,5,1\n"))
    block = source.read_all()
    assert block.labels.tolist() == [["1", "5", "7"], [], ["2", "4"], ["3"], ["5", "1"]]
    assert block.rows.toarray()[:, 1:].tolist() == [[0.5, 1], [0, 3], [1, 0], [0, 0], [0, 0]]
    marks = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0]])
    for y in (marks, marks.tolist(), sparse.csr_matrix(marks), [{2, 0}, set(), {1}]):
        assert read((np.eye(3), y))[1] == [[0, 2], [], [1]]
    assert read((np.eye(3), pd.DataFrame(marks, columns=list("abc"))))[1] == [["a", "c"], [], ["b"]]
    with pytest.raises(InputError, match="a 0 or 1 for each of 3 labels"):
        read(write(json_of(marks.tolist())))


def test_a_model_of_lists_reads_joined_cells(write):
    schema = read(write(json_of(SETS)))[0]
    assert read(FORMS_OF_SETS["bars"](write), schema)[1] == SETS


def test_empty_and_repeated_labels_do_no_harm(write):
    assert read(write(csv_of(["a||a| b", "|"]), "rows.csv"), label_separator="|")[1] == [["a", "b"], []]
    assert read(write(json_of([["a", "", None, "a"], "b"])))[1] == [["a"], ["b"]]


@pytest.mark.parametrize("cell", [[["a"]], [{"a": 1}], [0.5], "['a', 'b"])
def test_a_cell_that_lists_no_labels_gets_its_line(write, cell):
    path = write(json_of([["a", "b"], cell, ["b"]]))
    with pytest.raises(InputError, match=r"line 2: .*labels"):
        read(path)
    assert read(path, skip_bad=1)[1] == [["a", "b"], ["b"]]


@pytest.mark.parametrize(
    "cells",
    [
        ["Salem, OR", "Portland, OR", "Salem, MA"],
        ["grey soil", "damp grey soil", "very damp grey soil", "red soil"],
        ["[0, 10]", "[10, 20]", "[20, 30]"],
        ["(0, 10]", "(10, 20]"],
        ["[unknown]", "[other]"],
    ],
)
def test_names_with_marks_in_them_stay_classes(write, cells):
    schema, targets = read(write(csv_of(cells * 3), "rows.csv"))
    assert (schema.task, targets) == ("classify", cells * 3)


@pytest.mark.parametrize("cells", [["a|x", "a|y", "b|x"], ["a", "a,b", "c"], ["1,2", "2,3", "1", "3"]])
def test_cells_that_may_be_either_stop_and_name_the_flag(write, cells):
    path = write(csv_of(cells * 3), "rows.csv")
    with pytest.raises(InputError, match="`label_separator="):
        read(path)
    assert read(path, task="classify")[1] == cells * 3


def test_a_model_of_classes_refuses_a_list(write):
    for text in (json_of(["a", ["a", "b"]]), "__label__a x\n__label__a __label__b y\n", "1 1:1\n1,2 1:1\n"):
        with pytest.raises(InputError, match=r"line 2: .*`task='multilabel'`"):
            read(write(text), task="classify")
    with pytest.raises(InputError, match=r"row 1 .* is a dict"):
        read((np.eye(2), ["a", {"b": 1}]))
    with pytest.raises(InputError, match="`task='regress'` conflicts with the model"):
        read(write("1 1:1\n"), Schema(format="libsvm"), task="regress")


def test_label_sets_are_cut_and_joined_as_lists_are():
    sets = LabelSets.of([*SETS, None])
    assert sets[[4, 2, 6, 0]].tolist() == [SETS[4], [], None, SETS[0]]
    assert LabelSets.joined([sets[3:5], LabelSets.of([["z", "a"]])]).tolist() == [*SETS[3:5], ["z", "a"]]
    assert sets[:2].counts() == {"a": 1, "b": 2}


def test_fasttext_labels_end_at_commas_and_begin_words(write):
    text = "__label__neg, bad\n__label__nan , my__label__x\n__label__neg poor\n"
    assert read(write(text))[1] == ["neg", "nan", "neg"]
    old = replace(read(write(text))[0], exact_categories=True)
    assert read(write(text), old)[1][0] == "neg,"
    assert read(write("__label__a,__label__b x\n__label__a y\n"))[1] == [["a", "b"], ["a"]]
