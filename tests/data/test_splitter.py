"""Reading delimited text, fuzzed against Python's csv module, `float` and the definitions of cells."""

import csv
import io
import random
from datetime import datetime, timedelta

import numpy as np
import pytest

from mistakebound.data.cells import BAD, Notation, as_category, as_text
from mistakebound.data.options import ReadOptions
from mistakebound.data.simd import padded
from mistakebound.data.source import open_source
from mistakebound.data.splitter import QUOTED, Dialect
from mistakebound.data.table import category_hash, column_seed
from mistakebound.data.written import Written


def split(text, dialect, stops=None):
    records, grid = dialect.split(padded(text), stops or [len(text)])
    cells, width = grid.strings(), dialect.width
    return records, [cells[start : start + width] for start in range(0, len(cells), width)]


def random_rows(rng, count, width, letters="ab é\",\n\\#' ;"):
    def cell():
        return "".join(rng.choices(letters, k=rng.choice([0, 1, 2, 5, 30, 63, 64, 65, 200])))

    return [[cell() + "x", *(cell() for _ in range(width - 1))] for _ in range(count)]


@pytest.mark.parametrize("width", [1, 3, 70])
@pytest.mark.parametrize(
    "form",
    [
        {},
        {"quoting": csv.QUOTE_ALL, "delimiter": ";", "lineterminator": "\n"},
        {"quoting": csv.QUOTE_ALL, "delimiter": " "},
        {"quoting": csv.QUOTE_ALL, "doublequote": False, "escapechar": "\\"},
    ],
)
def test_fuzzed_cells_come_back_as_written(width, form):
    rows = random_rows(random.Random(width), 1500 // width, width)
    csv.writer(text := io.StringIO(), **form).writerows(rows)
    dialect = Dialect(form.get("delimiter", ","), True, width, backslashes="escapechar" in form)
    assert split(text.getvalue().encode(), dialect)[1] == rows


@pytest.mark.parametrize("separator", ", ")
def test_fuzzed_noise_is_cut_alike_wherever_a_block_ends(separator):
    rng, dialect = random.Random(0), Dialect(separator, True, 2)
    for _ in range(200):
        text = ("".join(rng.choices('aaa ,,""\n\n\r\t\\', k=rng.randrange(1, 1500))) + "\n").encode()
        records, rows = split(text, dialect)
        ends = records.ends.tolist()
        assert ends[-1] == len(text)
        assert len(rows) == ((records.widths == 2) & (records.states <= QUOTED)).sum()
        start = text[: rng.randrange(len(text))]
        sure = dialect.row_ends(padded(start), start.rfind(b"\n") + 1).tolist()
        assert sure == ends[: len(sure)]
        assert split(text, dialect, sorted({*rng.choices(ends, k=9), len(text)}))[1] == rows


def test_fuzzed_files_are_read_alike_in_any_blocks(write, stdin, tiny_blocks):
    rng = random.Random(1)
    rows = [[a, b, rng.choice("pq")] for a, b in random_rows(rng, 300, 2)]
    csv.writer(text := io.StringIO()).writerows([["a", "b", "y"], *rows])
    options = ReadOptions(kinds={"a": "text", "b": "category"}, format="csv")
    source = open_source(write(text.getvalue()), options)
    blocks = [source.read(source.parts(size)) for size in (1, 700, 10**6)]
    for block in (*blocks, source.read_all(), open_source(stdin(text.getvalue()), options).read_all()):
        assert block.rows.column("a").tolist() == [as_text(row[0]) for row in rows]
        assert block.rows.column("b").tolist() == [as_category(row[1]) for row in rows]


def test_fuzzed_numbers_are_pythons():
    rng = random.Random(2)
    values = [rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30) for _ in range(4000)]
    cells = [format(value, f".{rng.randint(0, 22)}{rng.choice('efg')}") for value in values]
    cells += [str(rng.randrange(10 ** rng.randint(1, 25))) for _ in range(2000)]
    cells += ["1e-320", "9007199254740993", "1.7976931348623157e308", " 7\t", "-0", "5.", ".5", "+1"]
    expected = np.array(list(map(float, cells))).tobytes()
    assert Written.of(cells).numbers([0], Notation(), False).tobytes() == expected
    commas = Written.of([cell.replace(".", ",") for cell in cells])
    assert commas.numbers([0], Notation(","), False).tobytes() == expected


@pytest.mark.parametrize("decimal", [None, ".", ",", "?"])
def test_fuzzed_near_numbers_mean_what_the_definition_says(decimal):
    rng, notation = random.Random(3), Notation(decimal)
    cells = ["".join(rng.choices("0011999.,+-e_ %n", k=rng.randint(0, 9))) for _ in range(8000)]
    found = Written.of(cells).numbers([0], notation, False)[:, 0]
    np.testing.assert_array_equal(found, list(map(notation.number, cells)))


def test_fuzzed_dates_mean_what_the_definition_says():
    rng, notation, cells = random.Random(4), Notation(), []
    for _ in range(3000):
        time = datetime.min + timedelta(rng.uniform(0, 3_650_000))
        cell = time.isoformat(rng.choice("T "))[: rng.choice([10, 16, 19, 21, 26])] + rng.choice(
            ["", "", "Z", "+02:00", "-09:30"]
        )
        at = rng.randrange(2 * len(cell))
        cells.append(cell[:at] + rng.choice("0123456789-:") + cell[at + 1 :] if at < len(cell) else cell)
    expected = list(map(notation.date, cells))
    assert 300 < expected.count(BAD) < 2000
    np.testing.assert_array_equal(Written.of(cells).numbers([0], notation, True)[:, 0], expected)


def test_fuzzed_words_are_cleaned_and_hashed_as_the_definition_says():
    rng = random.Random(5)
    pieces = [
        *'  \t"?aNn-.0\0é\u0301’…，好\u00a0\u2028😀\ufe0fᄀ\u1161٣\u0e33',
        "NA",
        "True",
        *"İΆ",
        "3.0",
        "x" * 40,
    ]
    pieces += ["2024-01-02", "T00:00:00", " 10:00:00"]
    cells = ["".join(rng.choices(pieces, k=rng.randint(0, 4))) for _ in range(6000)]
    for _ in range(2):  # The second time, the kernel knows which characters are harmless.
        assert Written.of(cells).cleaned(as_text).strings() == list(map(as_text, cells))
        codes, distinct, _ = Written.of(cells).distinct()
        assert distinct.strings() == list(dict.fromkeys(cells))
        clean, seeds = distinct.cleaned(as_category), np.full(len(distinct), column_seed("c"), np.uint64)
        for exact, keys in ((True, clean), (False, clean.caseless())):
            expected = [category_hash("c", as_category(cell), exact) for cell in cells]
            assert keys.hashes(seeds)[codes[:, 0]].tolist() == expected


@pytest.mark.parametrize("cell", [b"\xe0\x83\xa9", b"\xc3", b"\xa9", b"\xed\xa0\x80", b"\xf8\x80\x83\xa9"])
def test_what_only_resembles_utf8_is_not_let_through(cell):
    Written.of(["é"]).cleaned(as_text)
    with pytest.raises(UnicodeDecodeError):
        Written.between(padded(cell), np.array([0]), np.array([len(cell)])).cleaned(as_text)
