"""Formats beside plain CSV: those that are read, and those that are refused by name."""

import gzip
import json
import os
import threading
import time
from datetime import UTC, date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from mistakebound import load_idx, train
from mistakebound.data.cells import BAD, Notation
from mistakebound.data.options import ReadOptions
from mistakebound.data.source import open_source
from mistakebound.errors import InputError


def read(data, *, schema=None, labelled=True, **options):
    block = open_source(data, ReadOptions(**options), schema=schema, labelled=labelled).read_all()
    columns = {
        name: [c if c == c else None for c in cells.tolist()] for name, cells in block.rows.columns.items()
    }
    return columns, None if block.labels is None else np.asarray(block.labels).tolist()


EXPECTED = {"a": [1.5, 2, None], "b": ["x y", "z", "z"]}, ["p", "q", "p"]


@pytest.mark.parametrize(
    "text",
    [
        'a b y\n1.5 "x y" p\n2 z q\nNA z p\n',
        '  a    b \t y\r\n1.5 "x y"  p \r\n\r\n  2    z    q\r\n  ?    z    p\r\n',
        '"a"\t"b"\t"y"\n"1"\t1.5\t"x y"\t"p"\n"2"\t2\t"z"\t"q"\n"4"\tNA\t"z"\t"p"\n',
        '"a" "b" "y"\n"one" 1.5 "x y" "p"\n"two" 2 "z" "q"\n"three" NA "z" "p"\n',
        "Facts,,Outcome\na,b,y\n1.5,x y,p\n2,z,q\n,z,p\n",
        "a,b,y\n1.5,x y,p,\n2,z,q,\n,z,p,\n",
        "\ufeffa,b,y\n1.5,x y,p\n\ufeffa,b,y\r\n2,z,q\n\ufeff,z,p\n",
        '{"a": 1.5, "b": "x y", "y": "p"}\n\n{"y": "q", "b": "z", "a": "2"}\r\n{"b": "z", "y": "p"}',
    ],
    ids=[
        "spaces",
        "aligned",
        "R with tabs",
        "R",
        "two rows of names",
        "only rows end with commas",
        "joined",
        "JSON Lines",
    ],
)
def test_other_ways_to_write_a_table(write, text):
    assert read(write(text), kinds={"b": "category"}) == EXPECTED
    assert read(write(text), schema=open_source(write("a,b,y\n1,z,p\n", "t.csv")).schema) == EXPECTED


def test_quotes_may_be_escaped_with_backslashes(write):
    rows = r'"well, \"bad\", and a \\",0' + "\n" + r'"fine, \"good\"",1' + "\n"
    assert read(write("text,y\n" + rows))[0] == {"text": ['well, "bad", and a \\', 'fine, "good"']}


@pytest.mark.parametrize("quote", ["''", "\\'"])
def test_cells_may_be_in_single_quotes(write, quote):
    path = write(f"text;y\nplain;0\n'one; it{quote}s two';1\nJo's;0\n")
    assert read(path, kinds={"text": "text"})[0] == {"text": ["plain", "one; it's two", "Jo's"]}


def test_single_quotes_that_hold_no_separator_are_read_as_in_training(write):
    path = write("'x','c','y'\n'1.5','a','p'\n'2','b','q'\n")
    schema = open_source(path).schema
    assert read(path) == read(path, schema=schema) == ({"x": [1.5, 2], "c": ["a", "b"]}, ["p", "q"])
    apostrophes = write("c,y\n'tis so,p\nthe dogs',q\nno,p\n", "other")
    assert read(apostrophes, kinds={"c": "text"})[0] == {"c": ["'tis so", "the dogs'", "no"]}


@pytest.mark.parametrize(
    ("row", "separator"),
    [
        ("Action|Drama,0,hit", ","),
        ("a;b,0,hit", ","),
        ("1,5|2,5|hit", "|"),
        ("well, fine|hit", "|"),
        ("1,5;hit", ";"),
    ],
)
def test_a_comma_wins_a_tie_unless_it_is_in_numbers_or_prose(write, row, separator):
    assert open_source(write(f"{row}\n" * 5, "rows.csv")).schema.separator == separator


def test_a_short_header_in_another_encoding_is_named(write):
    path = write('"größe","y"\n"1",2,"a"\n"2",3,"b"\n'.encode("cp1252"))
    with pytest.raises(InputError, match=r"(?s)line 1: the text is not UTF-8.*`encoding="):
        read(path)
    assert read(path, encoding="cp1252")[0] == {"größe": [2, 3]}


def test_a_delta_table_is_refused(tmp_path, write):
    write("x,y\n1,a\n", "part.csv")
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta Lake table, whose files include rows that were removed"):
        read(tmp_path)


def test_idx_that_is_gzipped_without_the_suffix_is_named(write):
    with pytest.raises(InputError, match="compressed with gzip"):
        load_idx(write(gzip.compress(bytes.fromhex("00000801 00000001 07"))))


def test_libsvm_for_a_model_of_a_matrix_must_show_where_it_starts(write, stdin):
    schema = open_source((np.eye(3), [0, 1, 0])).schema

    def first_row(path, **options):
        return (
            open_source(path, ReadOptions(**options), schema=schema).read_all().rows.toarray()[0, :2].tolist()
        )

    with pytest.raises(InputError, match=r"neither index 0 nor 3.*\n.*`first_index=1`"):
        first_row(path := write("1 1:5 2:6\n"))
    assert (first_row(path, first_index=0), first_row(path, first_index=1)) == ([0, 5], [5, 6])
    assert (first_row(write("1 1:5\n0 0:1\n")), first_row(stdin("1 1:5\n0 3:1\n"))) == ([0, 5], [5, 0])


def test_a_workbook_is_read_as_its_fullest_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("rows")
    for row in (
        ["Survey"],
        [],
        ["a", "b", "day", "y"],
        [1.5, "x, y", date(2024, 1, 2), 1],
        [None, 7, None, 0],
    ):
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    columns = {"a": [1.5, None], "b": ["x, y", "7"], "day": [1704153600, None]}
    assert read(tmp_path / "book.xlsx", kinds={"day": "date"}) == (columns, ["1", "0"])


def test_json_keys_are_joined_by_dots_and_late_keys_are_not_the_label(write):
    rows = [{"u": {"age": 3, "home": {"town": "Oslo"}}, "y": True}, {"u": {"age": 4}, "y": False, "n": 1}]
    path = write("".join(json.dumps(row) + "\n" for row in rows))
    assert read(path) == ({"u.age": [3, 4], "u.home.town": ["Oslo", ""], "n": [None, 1]}, ["true", "false"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"x": 1, "y": ', "not one JSON object"),
        ("[1]", "not one JSON object"),
        ('{"x": 1}', "label is missing"),
    ],
)
def test_a_bad_line_of_json_is_named_or_skipped(write, line, cause):
    path = write('{"x": 1, "y": 0}\n' + line + '\n{"x": 2, "y": 1}\n')
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        read(path)
    assert read(path, skip_bad=1) == ({"x": [1, 2]}, ["0", "1"])


def test_fasttext_lines_have_a_label_at_either_end_or_none(write):
    path = write('__label__up so, "good"\n\nbad day __label__down\r\n__label__up\u00a0fine\n')
    assert read(path) == ({"text": ['so, "good"', "bad day", "fine"]}, ["up", "down", "up"])
    schema = open_source(path).schema
    for new in ("a, b\nc\n", "__label__up a, b\n__label__up c\n"):
        assert read(write(new, "new"), schema=schema, labelled=False)[0] == {"text": ["a, b", "c"]}


@pytest.mark.parametrize("target", [None, "1"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 |f size:1.2 noise:3\n-1 |f size:0 noise:1\n", "Vowpal Wabbit"),
        ("-1 7|f cold bread\n1 8|f warm soup\n", "Vowpal Wabbit"),
        ("1 | 3:1 4:1\n-1 | 5:1 6:2\n", "Vowpal Wabbit"),
        ("__label__a some\n__label__b more\nin __label__a between\n", "line 3: it has a label in mid-text"),
        ("% note\n@RELATION r\n@attribute a numeric\n@attribute y {p,q}\n@data\n1,p\n2,q\n", "ARFF"),
    ],
)
def test_other_formats_are_refused_by_name(write, text, cause, target):
    with pytest.raises(InputError, match=cause):
        read(write(text), target=target)


def test_lists_are_one_class_each_only_if_asked_for(write):
    path = write('{"x": 1, "y": ["a", "b"]}\n{"x": 2, "y": ["a"]}\n')
    assert open_source(path).schema.task == "multilabel"
    assert read(path, kinds={"y": "category"})[1] == ["['a', 'b']", "['a']"]


def test_a_table_with_bars_is_not_taken_for_vowpal_wabbits(write):
    assert read(write("1 | 2 | a\n3 | 4 | b\n"))[1] == ["a", "b"]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_folder_is_read_with_its_partitions(tmp_path, form):
    for region, rows in (("north", {"x": [1, 2], "y": ["a", "b"]}), ("far%20south", {"x": [3], "y": ["a"]})):
        (folder := tmp_path / "year=2024" / f"region={region}").mkdir(parents=True)
        getattr(pd.DataFrame(rows), f"to_{form}")(folder / f"part.{form}", index=False)
        (folder / "_SUCCESS").write_text("done")
    expected = {"x": [3, 1, 2], "region": ["far south", "north", "north"]}, ["a", "a", "b"]
    assert read(tmp_path, kinds={"region": "category"}) == expected
    assert read(tmp_path, target="region", drop="y")[1] == expected[0]["region"]
    one = folder / f"part.{form}"
    assert read(one)[0] == {"x": [3]}
    assert read(one, schema=open_source(tmp_path).schema)[0] == {"x": [3], "region": ["far south"]}


def test_years_may_name_the_columns_of_rows_to_predict(write):
    schema = open_source(write("2021,2022,label\n0.5,1.5,0\n2.5,3.5,1\n", "train.csv")).schema
    assert read(write("2022,2021\n1,2\n"), schema=schema, labelled=False)[0] == {"2021": [2], "2022": [1]}


@pytest.mark.parametrize("text", ["|a note\n1,a,p\n2,b,q\n", "x,c,y\n$,,\n" + "1,a,p\n2,b,q\n" * 9])
def test_a_stray_line_gets_advice_that_works(write, text):
    with pytest.raises(InputError, match=r"(?s)line [12]: (expected 3|the label is missing).*`skip_bad=N`"):
        read(write(text))
    assert read(write(text), skip_bad=1)[1][:2] == ["p", "q"]


def test_a_nul_byte_is_placed(write):
    with pytest.raises(InputError, match="line 3 holds a NUL byte"):
        read(write("x,y\n1,a\n2\0,b\n"))


@pytest.mark.parametrize("cell", ["2024_01", "+-1", "nan(1)", "1e999", "0x10"])
def test_what_only_resembles_a_number_makes_a_bad_row(write, cell):
    with pytest.raises(InputError, match=r"line 22: .* in the number column"):
        read(write("x,y\n" + "1,a\n" * 20 + f"{cell},b\n"))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["这家饭店的面条很好吃", "外卖太慢了包装也不好"], "text"),
        (["อาหารอร่อยมากและบริการดีเยี่ยม", "ส่งช้ามากอาหารเย็นหมดแล้ว"], "text"),
        (["このラーメンはとてもおいしかったです", "配達が遅くて料理が冷めていました"], "text"),
        (["黑龙江省", "北京市"], "category"),
    ],
)
def test_text_without_spaces_is_text(cells, kind):
    assert open_source({"x": cells * 10, "y": [0, 1] * 10}).schema.kinds == {"x": kind}


@pytest.mark.parametrize(
    ("cell", "time"),
    [
        *(
            (day, "00:00")
            for day in ("2024-08-25", "2024/8/25", "20240825", "25.08.2024", "25/08/24", "8/25/2024")
        ),
        *((day, "00:00") for day in ("25 Aug 2024", "25-AUG-24", "August 25th, 2024", "1724544000")),
        ("Sun, 25 Aug 2024 13:05:00 GMT", "13:05"),
        ("8/25/2024 12:05 AM", "00:05"),
        ("2024-08-25T15:35:00.25+02:30", "13:05:00.25"),
    ],
)
def test_ways_to_write_a_date(cell, time):
    assert (
        Notation().date(cell) == datetime.fromisoformat(f"2024-08-25 {time}").replace(tzinfo=UTC).timestamp()
    )


@pytest.mark.parametrize("cell", ["2023-02-29", "01/02/2024", "25 Foo 2024", "2024-08-25 25:00", "7"])
def test_what_is_not_clearly_a_date(cell):
    assert Notation().date(cell) == BAD


def test_the_order_of_day_and_month_is_proved_or_asked_for(write):
    first_of_february, second_of_january, kinds = 1706745600, 1704153600, {"d": "date"}
    doubtful, proving = write("d,y\n01/02/2024,a\n"), write("d,y\n01/02/2024,a\n13/02/2024,b\n", "proving")
    with pytest.raises(InputError, match=r"line 2: '01/02/2024' .*`day_first=True` or `day_first=False`"):
        read(doubtful, kinds=kinds)
    assert read(doubtful, kinds=kinds, day_first=False)[0] == {"d": [second_of_january]}
    schema = open_source(proving, ReadOptions(kinds=kinds)).schema
    for rows in (doubtful, [{"d": "01/02/2024"}]):
        assert read(rows, schema=schema, labelled=False)[0] == {"d": [first_of_february]}
    assert open_source(proving).schema.kinds == kinds
    with pytest.raises(InputError, match="`day_first=True` or `day_first=False`"):
        read(doubtful)


def test_unix_milliseconds_are_dates(write):
    frame, kinds = (
        pd.DataFrame({"d": pd.to_datetime(["1999-12-31", "2024-08-25"]), "y": [0, 1]}),
        {"d": "date"},
    )
    path = write('{"d":946598400000,"y":0}\n{"d":1724544000000,"y":1}\n')
    assert read(path)[0] == read(path, kinds=kinds)[0] == {"d": [946598400, 1724544000]}
    assert read(path, kinds={"d": "number"})[0] == {"d": [946598400000, 1724544000000]}
    frame.to_json(path, orient="records", lines=True, date_format="iso")
    assert read(path, kinds=kinds)[0] == {"d": [946598400, 1724544000]}
    with pytest.raises(InputError, match="not clearly a date"):
        read(write("d,y\n202408251305,a\n"), kinds=kinds)


def test_the_weekday_of_a_date_is_learnt_unasked(write):
    path = write("d,y\n" + "".join(f"{day} Aug 2024,{day % 7 < 2}\n" for day in range(1, 29)))
    model = train(path, learner="averaged", epochs=30)
    assert model.predict({"d": ["2024-09-04", "2024-09-07"]}).tolist() == [True, False]


def test_libsvm_labels_keep_their_spelling_wherever_blocks_end(write, tiny_blocks):
    path = write("\ufeff007 1:1\n7 1:2\n\ufeff+7 1:1e-320\n\ufeff# note\n" * 100)
    assert np.asarray(open_source(path).read_all().labels).tolist() == ["007", "7", "+7"] * 100
    assert sorted(train(path).classes_) == ["007", "7"]


def test_an_index_0_that_training_lacked_draws_a_warning(write, caplog):
    model = train(write("1 1:1\n0 2:1\n", "train"))
    model.predict(write("1 1:1\n"))
    assert "index 0" not in caplog.text
    model.predict(write("1 0:1\n"))
    assert caplog.text.count("uses index 0") == 1


@pytest.mark.parametrize("packed", [False, True])
def test_a_row_past_the_limit_is_refused(write, stdin, tiny_blocks, monkeypatch, packed):
    for module in ("files", "tables.delimited"):
        monkeypatch.setattr(f"mistakebound.data.{module}.MAX_LINE_BYTES", 2000)
    text = "x,y\n" + "a,1\n" * 9 + '"' + "b\n" * 1010 + '",0\nc,1\n'
    with pytest.raises(InputError, match="line 11: longer than the limit"):
        read(stdin(text) if packed else write(text))


@pytest.fixture
def pipe(tmp_path):
    """A named pipe that stays open, and a function that writes to it."""
    os.mkfifo(path := tmp_path / "pipe")
    with path.open("r+b", buffering=0) as ours:
        yield path, lambda text: ours.write(text.encode())


@pytest.mark.parametrize(
    ("training", "lines"),
    [
        ("x,y\n1,a\n2,b\n", ["x,y\n", "5,a\n6", ",\n"]),
        ('{"x": 1, "y": "a"}\n', ['{"x": 5}\n', '{"x": 6, "y": "b"}\n']),
        ("1 1:1\n0 1:2\n", ["1:5\n", "1 1:6\n"]),
    ],
)
@pytest.mark.parametrize("live", [False, True])
def test_a_pipe_yields_the_rows_that_have_arrived(write, pipe, training, lines, live):
    (path, send), schema, labels, blocks = pipe, open_source(write(training)).schema, [], None
    for line in lines:
        send(line)
        blocks = blocks or open_source(path, schema=schema, labelled=live, live=live).blocks()
        block = next(blocks)
        assert len(block) == (line != "x,y\n")
        labels += np.asarray(block.labels).tolist() if live else []
    assert labels.count("") == live


def test_training_blocks_do_not_depend_on_how_a_pipe_fills(tmp_path, stdin, tiny_blocks, monkeypatch):
    monkeypatch.setattr("mistakebound.data.files.HEAD_BYTES", 200)
    text = "x,y\n" + "".join(f"{row},{row % 2}\n" for row in range(300))
    os.mkfifo(path := tmp_path / "pipe")

    def trickle():
        with path.open("wb", buffering=0) as out:
            for start in range(0, len(text), 77):
                out.write(text[start : start + 77].encode())
                time.sleep(0.004)

    threading.Thread(target=trickle, daemon=True).start()
    sizes = [len(block) for block in open_source(path).blocks()]
    assert sizes == [len(block) for block in open_source(stdin(text)).blocks()]
    assert len(sizes) > 2
