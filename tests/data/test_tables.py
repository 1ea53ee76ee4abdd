import io
import re

import numpy as np
import pandas as pd
import pytest

from mistakebound.data.options import ReadOptions
from mistakebound.data.source import open_source
from mistakebound.errors import InputError

CLEAN = "body mass,town,y\n1.5,Oslo,yes\n,Köln,no\n-20.25,,no\n4,Oslo,007\n"
COLUMNS = [[1.5, None, -20.25, 4], ["Oslo", "Köln", "", "Oslo"]]
LABELS = ["yes", "no", "no", "007"]
SENTENCES = ['"Great" phone, I think', '"Never closed, this one', "It is 5\" wide; that's all", 'So it ends"']


def read(data, *, schema=None, labelled=True, **options):
    block = open_source(data, ReadOptions(**options), schema=schema, labelled=labelled).read_all()
    columns = [[cell if cell == cell else None for cell in c.tolist()] for c in block.rows.columns.values()]
    return columns, None if block.labels is None else np.asarray(block.labels).tolist()


def column(cells, separator=","):
    return f"x{separator}y\n" + "".join(f"{cell}{separator}a\n" for cell in cells)


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "title": "Survey of 2024\n\n" + CLEAN,
    "comment": "# Oslo, Köln, 2024\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("no\n", "no\n\n,,\n  \n"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("no\n", "no\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "no last newline": CLEAN.rstrip(),
    "header spelling": CLEAN.replace("body mass,town,y", " Body_Mass ,TOWN, Y"),
    "spaces": CLEAN.replace(",", " , "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaces before quotes": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "NA and ?": CLEAN.replace("\n,", "\nNA,").replace(",,", ",?,"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "no header": CLEAN.partition("\n")[2],
    "repeated header": CLEAN.replace("-20", "body mass,town,y\n-20"),
    "Parquet": pd.read_csv(io.StringIO(CLEAN)).to_parquet(),
    "Parquet with an index": pd.read_csv(io.StringIO(CLEAN)).set_axis([4, 9, 2, 7]).to_parquet(),
}


@pytest.fixture
def schema(write):
    return open_source(write(CLEAN, "train.csv")).schema


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(write, schema, form):
    path = write(FORMS[form])
    assert read(path) == read(path, schema=schema) == (COLUMNS, LABELS)


def test_other_encodings_must_be_named(write):
    path = write(CLEAN.encode("cp1252"))
    with pytest.raises(InputError, match=r"line 3: the text is not UTF-8.\n.*`encoding='cp1252'`"):
        read(path)
    assert read(path, encoding="cp1252") == (COLUMNS, LABELS)


def test_a_late_fraction_is_not_rounded(write):
    assert read(write(column([*range(50_000), 2.5])))[0][0][-2:] == [49_999, 2.5]


@pytest.mark.parametrize("cell", ["12x", "(5)", "$7%", "inf"])
def test_a_bad_cell_does_not_turn_numbers_into_categories(write, cell):
    path = write(column([*range(20), cell]))
    with pytest.raises(InputError, match=f"line 22: '{re.escape(cell)}' in the number column 'x'.*`kinds="):
        read(path)
    assert read(path, skip_bad=1)[0] == [list(range(20))]
    assert read(path, kinds={"x": "category"})[0] == [[*map(str, range(20)), cell]]


def test_thousands_are_read_only_where_the_decimal_mark_is_known(write):
    assert read(write(column(["1,234", "2.5", "1,000,000.5"], ";")))[0] == [[1234, 2.5, 1_000_000.5]]
    assert read(write(column(["1.234", "2,5", "1.000.000,5"], ";")))[0] == [[1234, 2.5, 1_000_000.5]]
    ambiguous = write(column(["1,234", "7"], ";"))
    with pytest.raises(InputError, match=r"line 2: '1,234'.*`decimal="):
        read(ambiguous)
    assert read(ambiguous, decimal=",")[0] == [[1.234, 7]]
    assert read(ambiguous, decimal=".")[0] == [[1234, 7]]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,Oslo", "expected 3 cells .* found 2"),
        ("1,Oslo,no,4", "expected 3 cells .* found 4"),
        ("1,Oslo,", "the label is missing"),
        ("1,Oslo,NA", "the label is missing.*`kinds={'y': 'category'}`"),
        ('1,"Oslo,no', "a quote opens a cell"),
    ],
)
def test_bad_rows_are_named_or_skipped(write, row, cause):
    path = write(CLEAN.replace("-20", row + "\n-20").replace("Köln", '"Köln"'))
    with pytest.raises(InputError, match=f"line 4: {cause}"):
        read(path)
    assert read(path, skip_bad=1) == (COLUMNS, LABELS)


def test_points_among_semicolons_may_group_thousands(write):
    with pytest.raises(InputError, match=r"line 3: '1.787'.*`decimal="):
        read(write(column([229, "1.787"], ";")))
    assert read(write(column([229, "1.787"])))[0] == [[229, 1.787]]
    assert read(write(column(["−2", "1\u00a0787"], ";")))[0] == [[-2, 1787]]


def test_a_first_sentence_without_a_label_is_not_a_header(write):
    with pytest.raises(InputError, match="line 1: the label is missing"):
        read(write("This one came with no label\t\nI like it very much indeed\t1\nPoor\t0\n"))


def test_na_can_be_a_class(write):
    assert read(write("x,y\n1,NA\n2,EU\n"), kinds={"y": "category"})[1] == ["NA", "EU"]


@pytest.mark.parametrize("sentences", [SENTENCES, SENTENCES[1::2], SENTENCES[:1] * 3])
def test_headerless_text_loses_no_row(write, sentences):
    labels = ["good", "bad", "good", "bad"][: len(sentences)] * 2
    lines = "".join(f"{text}\t{label}\n" for text, label in zip(sentences * 2, labels, strict=True))
    train = write(lines, "train.txt")
    schema = open_source(train).schema
    assert read(train) == ([sentences * 2], labels)
    assert read(train, schema=schema, labelled=False)[0] == [sentences * 2]
    for rows in (sentences, sentences[:1]):
        assert read(write("\n".join(rows), "new.txt"), schema=schema, labelled=False)[0] == [rows]


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("colour,y\nred,a\nblue,b\nred,a\n", True),
        ("red,a\nblue,b\nred,b\n", False),
        ("0,1,2,y\n5,6,7,a\n0,8,9,b\n", True),
        ("name,2019,2020,y\nx,1,2,0\nz,3,4,1\n", True),
        ("?,1,a\n2,3,b\n", False),
        ("1,2,a\n", False),
    ],
)
def test_the_header_is_recognised_and_can_be_overridden(write, text, header):
    assert open_source(write(text)).schema.header == header
    assert open_source(write(text), ReadOptions(header=not header)).schema.header != header


def test_columns_take_the_roles_they_are_given(write):
    path = write('Y,key,w,zip,junk,"a\'; --"\nb,k1,2,7,0,1\nc,k2,0.5,8.0,0,2\n')
    options = ReadOptions(target="y", id="key", weight="3", kinds={"ZIP": "category"}, drop=["junk"])
    block = open_source(path, options).read_all()
    assert block.rows.kinds == {"zip": "category", "a'; --": "number"}
    assert block.rows.columns["zip"].tolist() == ["7", "8"]
    assert (block.ids.tolist(), block.weights.tolist()) == (["k1", "k2"], [2, 0.5])
    with pytest.raises(InputError, match=r"`target` names 'label', but .* has the columns 'Y', 'key'"):
        read(path, target="label")
    with pytest.raises(InputError, match="line 2: the weight 'k1'"):
        read(path, target="y", weight="key")


@pytest.mark.parametrize(
    "rows",
    [
        "extra,town,body mass\n0,7,2\n",
        "town,y,body mass\n7,,2\n",
        "2,7\n",
        "2,7,yes\n",
        pd.DataFrame({"town": [7.0], "body mass": ["2"]}),
        [{"town": 7, "body mass": 2}],
        {"town": ["7"], "body mass": [2]},
        [[2, "7"]],
        np.array([[2.0, 7.0]]),
    ],
)
def test_rows_to_predict_are_read_as_training_was(write, schema, rows):
    data = write(rows) if isinstance(rows, str) else rows
    assert read(data, schema=schema, labelled=False) == ([[2], ["7"]], None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("town,y\nOslo,no\n", "lacks the training column 'body mass'"),
        ("body mass,town\n1,Oslo\n", "lacks the label column 'y'"),
        ("1,2,3,4\n", "has 4 columns and no header"),
        ("body mass,town,y\n", "has no rows"),
    ],
)
def test_input_that_does_not_fit_is_refused(write, schema, text, cause):
    with pytest.raises(InputError, match=cause):
        read(write(text), schema=schema)


def test_a_model_of_arrays_reads_a_table_of_numbers(write):
    schema = open_source((np.eye(2), [0, 1])).schema
    assert read(write("a,b,y\n1,2,0\n3,4,1\n"), schema=schema) == ([[1, 3], [2, 4]], ["0", "1"])
    for text in ("1,2\n3,4\n", "label,a,b\n0,1,2\n1,3,4\n"):
        assert read(write(text), schema=schema, labelled=False) == ([[1, 3], [2, 4]], None)


def test_training_files_may_differ_in_form(write):
    paths = [write(FORMS[form], form) for form in ("clean", "semicolons and decimal commas", "no header")]
    paths.append(write("y,town,body mass\nno,Rome,9\n", "reordered"))
    assert read(paths) == ([COLUMNS[0] * 3 + [9], COLUMNS[1] * 3 + ["Rome"]], [*LABELS * 3, "no"])


def test_frames_keep_their_types():
    frame = pd.DataFrame(
        {
            "n": pd.array([1, None, 3], "Int64"),
            "code": pd.Categorical([5, 6, None]),
            "flag": [True, False, True],
            7: ["a", None, "NA"],
            "y": [10, 2, 10],
        }
    )
    columns = [[1, None, 3], ["5", "6", ""], ["true", "false", "true"], ["a", "", "NA"]]
    assert read(frame) == (columns, [10, 2, 10])
    assert read((frame.drop(columns="y"), ["p", "q", "p"])) == (columns, ["p", "q", "p"])
    with pytest.raises(InputError, match=r"row 1 \(from 0\): the label is missing"):
        read(frame, target="n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("1," * 20_000 + "1", "20,001 columns, and the limit is 20,000", id="wide"),
        pytest.param("word " * 300_000 + "\t1\n", "first line must be under 1 MB", id="long"),
        pytest.param('[{"x": 1, "y": 2},\n{"x": 3, "y": 4}]', "looks like JSON", id="JSON"),
        pytest.param("a:1:x\nb:2:y\n", "Separate cells with", id="colons"),
    ],
)
def test_what_is_no_usable_table_is_refused(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read(write(text))


def test_a_cut_parquet_file_is_refused(write):
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read(write(FORMS["Parquet"][:-20]))


@pytest.mark.parametrize(
    ("name", "target", "rows", "kinds"),
    [
        ("penguins.csv", "species", 344, "cnnnncn"),
        ("bank.csv", None, 4521, "nccccncccncnnnnc"),
        ("amazon_cells_labelled.txt", None, 1000, "t"),
    ],
)
def test_real_tables(samples_folder, name, target, rows, kinds):
    block = open_source(samples_folder / name, ReadOptions(target=target)).read_all()
    assert (len(block), "".join(kind[0] for kind in block.rows.kinds.values())) == (rows, kinds)


def test_points_beside_whole_numbers_in_tsv_may_group_thousands(write):
    with pytest.raises(InputError, match=r"line 3: '1.787'.*`decimal="):
        read(write(column([229, "1.787"], "\t")))
    assert read(write(column(["2.290", "1.787"], "\t")))[0] == [[2.29, 1.787]]


@pytest.mark.parametrize(
    ("training", "rows", "first_column"),
    [
        (CLEAN, "body mass,town\n1,Oslo\n,\n2,Oslo\n", [1, None, 2]),
        (CLEAN, '\nbody mass,town\n"",""\n1,Oslo\n\nbody mass,town\n2,Oslo\n,\n', [None, 1, 2, None]),
        ("x,y\n1,a\n2,b\n", "x\r\n1\r\n\r\n2", [1, None, 2]),
        ("x,y\none two three four,a\n", "\nso good\n \nso bad\n\n", ["", "so good", "", "so bad", ""]),
        ("__label__a so good\n", "__label__a good\n\n__label__b bad\n", ["good", "", "bad"]),
    ],
)
def test_an_empty_row_to_predict_is_a_row_of_gaps(write, stdin, training, rows, first_column):
    schema = open_source(write(training, "train")).schema
    for data in (write(rows), stdin(rows)):
        assert read(data, schema=schema, labelled=False)[0][0] == first_column


def test_a_model_of_arrays_refuses_a_spare_column_until_it_is_named(write):
    schema = open_source((np.eye(2), [0, 1])).schema
    rows = write("key,a,b\n0,1,2\n")
    with pytest.raises(InputError, match=r"one column more than the model takes.*`drop='COLUMN'`"):
        read(rows, schema=schema, labelled=False)
    for option in ("drop", "id"):
        assert read(rows, schema=schema, labelled=False, **{option: "key"})[0] == [[1], [2]]


def test_money_and_percentages_are_the_numbers_that_the_spreadsheet_holds(write, caplog):
    assert read(write(column(['"$1,212.46"', '"$1,300"', "-$5", "$-5"])))[0] == [[1212.46, 1300, -5, -5]]
    assert read(write(column(["1.212,46\u00a0€", "1.300 €"], ";")))[0] == [[1212.46, 1300]]
    assert read(write(column(["12.3%", "-7 %", "0.5"])))[0] == [[0.123, -0.07, 0.5]]
    assert not caplog.text
    with pytest.raises(InputError, match="`decimal="):
        read(write(column(['"$1,300"'])))


def test_one_column_does_not_stand_for_two_of_like_names(write):
    schema = open_source(write("a b,a_b,y\n1,2,x\n", "train.csv")).schema
    with pytest.raises(InputError, match="lacks the training column 'a_b'"):
        read(write("a b,y\n1,x\n"), schema=schema)


def test_a_column_that_only_a_later_training_file_has_draws_a_warning(write, caplog):
    read([write(CLEAN, "first"), write("Body Mass,town,age,y\n1,Oslo,7,no\n")])
    assert caplog.text.rstrip().endswith("left out: 'age'.")
