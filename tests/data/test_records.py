"""Cutting delimited text between rows, against Python's csv module."""

import csv
import io
import random

import pytest

from mistakebound.data.files import Chunk, File
from mistakebound.data.tables.cells import text_sql
from mistakebound.data.tables.delimited import TextBatch
from mistakebound.data.tables.dialect import Dialect
from mistakebound.data.tables.records import find_records


def cells_of(text, path, width):
    batch = TextBatch(Chunk(File(path), text.encode()), Dialect(",", True, width))
    return [list(row) for row in zip(*batch.select([text_sql(i) for i in range(width)]), strict=True)]


@pytest.mark.parametrize("width", [1, 3])
def test_fuzzed_cells_come_back_as_written(write, width):
    rng = random.Random(width)
    rows = [
        ["".join(rng.choices("ab é\",\n\\#'", k=rng.randint(0, 5))) for _ in range(width)]
        for _ in range(2000)
    ]
    rows = [[row[0] + "x", *row[1:]] for row in rows]
    csv.writer(text := io.StringIO()).writerows(rows)
    assert cells_of(text.getvalue(), write(""), width) == rows


def test_fuzzed_noise_is_cut_alike_wherever_a_block_ends(write):
    rng = random.Random(0)
    for _ in range(30):
        text = "".join(rng.choices('aaa ,,""\n\n\r\t', k=3000)) + "\n"
        whole = find_records(text.encode(), ",", True)
        assert whole.ends[-1] == len(text)
        start = find_records(text.encode()[: rng.randrange(3000)], ",", True, final=False).ends.tolist()
        assert start == whole.ends[: len(start)].tolist()
        assert len(cells_of(text, write(""), 2)) == whole.well_formed(2).sum()
