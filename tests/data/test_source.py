"""What holds for every format."""

import gzip
import json
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mistakebound import evaluate, train
from mistakebound.data.block import concatenate
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.source import open_source
from mistakebound.data.table import Table
from mistakebound.errors import InputError

ROWS = list(range(1, 601))
SORTED_LABELS = [row // 201 for row in ROWS]
TEXTS = {
    "libsvm": "".join(f"{row // 201} 1:{row}\n" for row in ROWS),
    "csv": "amount,note,y\n" + "".join(f'{row},"a,""\n{row},b,9\n",{row // 201}\n' for row in ROWS),
}


def numbers(block):
    rows = block.rows
    column = (
        rows.numbers[:, 0] if isinstance(rows, Table) else sparse.csr_matrix(rows)[:, 1].toarray().ravel()
    )
    assert [int(label) for label in np.asarray(block.labels)] == (column // 201).tolist()
    return column.tolist()


@pytest.fixture(params=[*TEXTS, "parquet", "frame", "dense", "sparse"])
def seekable(request, write, tiny_blocks):
    if request.param in TEXTS:
        return open_source(write("\ufeff" + TEXTS[request.param].rstrip()))
    frame, X = pd.DataFrame({"amount": ROWS, "y": SORTED_LABELS}), np.column_stack([ROWS, ROWS])
    data = {
        "parquet": write(frame.to_parquet(row_group_size=70), "it's [1]*.parquet"),
        "frame": frame,
        "dense": (X, SORTED_LABELS),
        "sparse": (sparse.coo_matrix(X), SORTED_LABELS),
    }
    return open_source(data[request.param])


def test_blocks_hold_every_row_in_order(seekable):
    blocks = list(seekable.blocks())
    assert len(blocks) == 1 if seekable.in_memory else len(blocks) > 5
    assert numbers(concatenate(blocks)) == numbers(seekable.read_all()) == ROWS


def test_parts_can_be_read_in_any_order_and_process(seekable):
    parts = seekable.parts(333)
    random.Random(0).shuffle(parts)
    mixed = numbers(concatenate(list(seekable.blocks([parts[:3], parts[3:]]))))
    assert mixed != ROWS
    assert sorted(mixed) == ROWS
    assert mixed == numbers(seekable.read(pickle.loads(pickle.dumps(parts))))


def test_the_sample_sees_all_of_a_file_sorted_by_label(seekable):
    assert not seekable.sample_is_whole
    assert {row // 201 for row in numbers(seekable.sample())} == {0, 1, 2}
    assert len(seekable.sample()) < len(ROWS)


def test_the_schema_survives_json(seekable):
    assert (
        Schema.from_json(json.loads(json.dumps(seekable.schema.to_json(), sort_keys=True))) == seekable.schema
    )


@pytest.mark.parametrize("format", TEXTS)
def test_sampling_a_pipe_loses_no_rows(stdin, tiny_blocks, format):
    source = open_source(stdin(TEXTS[format]))
    assert (source.parts(), source.repeatable, source.size, source.sample_is_whole) == (
        [],
        False,
        None,
        False,
    )
    assert numbers(source.read_all()) == ROWS
    with pytest.raises(InputError, match="only once"):
        source.read_all()


@pytest.mark.parametrize("format", TEXTS)
def test_several_files_compressed_or_empty(write, tiny_blocks, format):
    text = TEXTS[format]
    source = open_source([write(gzip.compress(text.encode()), "a.gz"), write("", "b"), write(text, "c")])
    source.sample()
    assert numbers(source.read_all()) == numbers(source.read_all()) == ROWS * 2


@pytest.mark.parametrize(("format", "line"), [("libsvm", 601), ("csv", 1802)])
def test_bad_rows_have_true_lines_and_one_allowance(write, tiny_blocks, caplog, format, line):
    rows = TEXTS[format].removeprefix("x,note,y\n")
    text = TEXTS[format] + "oops\n" + rows + "oops\n"
    for path in (write(text), write(gzip.compress(text.encode()), "rows.gz")):
        with pytest.raises(InputError, match=f"line {line}: "):
            open_source(path).read_all()
        with pytest.raises(InputError, match="more bad rows than `skip_bad=1`"):
            open_source(path, ReadOptions(skip_bad=1)).read_all()
        block = open_source(path, ReadOptions(skip_bad=2)).read_all()
        assert (numbers(block), block.skipped) == (ROWS * 2, 2)
    assert "Skipped 2 bad rows" in caplog.text

    source = open_source(write(text))
    with pytest.raises(InputError, match=f"line {line}: "):
        source.read(source.parts(200)[-5::-1])


def test_positive_labels_go_against_the_rest(write):
    path = write("0 1:1\n1 1:1\n2.0 1:1\n")
    source = open_source(path, ReadOptions(positive=("0", "2")))
    for block in (
        source.read_all(),
        source.read(source.parts()),
        open_source(path, schema=source.schema).read_all(),
    ):
        assert np.asarray(block.labels).tolist() == [1, -1, 1]
    with pytest.raises(InputError, match=r"`positive` names '3', but .* has only '0', '1', '2.0'"):
        open_source(path, ReadOptions(positive=("0", "3"))).sample()


def test_a_lone_name_is_not_taken_letter_by_letter():
    assert ReadOptions(drop="year", positive=10) == ReadOptions(drop=["year"], positive=np.array([10]))
    assert ReadOptions(positive="10").positive == ("10",)


def test_a_model_of_text_takes_a_list_of_texts():
    rows = {"text": ["it is very good indeed", "it is very bad indeed"] * 20, "y": ["up", "down"] * 20}
    assert train(rows).predict(["very bad", "very good"]).tolist() == ["down", "up"]


def test_arrays_are_not_copied():
    X = np.zeros((3, 2), np.uint8)
    block = open_source((X, ["a", "b", "a"], [1, 2, 3])).read_all()
    assert block.rows is X
    assert block.take([2, 1]).weights.tolist() == [3, 2]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.eye(2), "no labels"),
        ((np.eye(2), [1, 2, 3]), "2 rows, but 3 labels"),
        ((np.eye(2), [1, np.nan]), "label of row 1"),
        ((np.eye(2), [1, 2], [1, -1]), "Every weight"),
        ((np.ones(2), [1, 2]), "two dimensions"),
        (([["a"], ["b"]], [1, 2]), "not an array of numbers"),
        ([], "No input"),
    ],
)
def test_bad_arrays(data, cause):
    with pytest.raises(InputError, match=cause):
        open_source(data)


def test_input_of_the_wrong_kind(write, tmp_path):
    libsvm, table = write(TEXTS["libsvm"], "a"), write(TEXTS["csv"], "b")
    (tmp_path / "empty").mkdir()
    for cause, attempt in {
        "is a LIBSVM file, but .*b is a table": lambda: open_source([libsvm, table]),
        "`target` is for a table": lambda: open_source(libsvm, ReadOptions(target="y")),
        "training input was a table": lambda: open_source(libsvm, schema=open_source(table).schema),
        "not a whole .xlsx workbook": lambda: open_source(write(b"PK\3\4\0\0", "book.xlsx")),
        "holds no files": lambda: open_source(tmp_path / "empty"),
        "`kinds` takes": lambda: ReadOptions(kinds={"x": "colour"}),
        "`encoding='klingon'` is unknown": lambda: ReadOptions(encoding="klingon"),
    }.items():
        with pytest.raises(InputError, match=cause):
            attempt()


def test_a_respelled_positive_label_is_not_taken_for_the_rest(write):
    rows = "x,y\n1,<=50K\n9,>50K\n"
    model = train(write(rows), positive=">50K")
    with pytest.raises(InputError, match=r"'>50K\.' where training had '>50K'"):
        evaluate(model, write(rows.replace("K", "K.")))
    assert evaluate(model, write("x,y\n1,other\n"))["accuracy"] == 1
    assert evaluate(model, write(rows + "1,>50K.\n"))["accuracy"] == 1  # Beside it, that is another label.
    assert evaluate(model, write(rows + "9,>50k\n"))["accuracy"] == 1


def test_skipped_rows_are_reported_once_however_many_passes(write, caplog):
    source = open_source(write("1 1:1\noops\n"), ReadOptions(skip_bad=1))
    assert [len(block) for _ in range(3) for block in source.blocks()] == [1] * 3
    assert caplog.text.count("Skipped 1 bad row") == 1
