"""What the reader makes of a column, whichever way it comes."""

import gzip
import io
import json
import uuid
from datetime import UTC, datetime, time, timedelta

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import sparse

from mistakebound import Model, inspect, load, save, train
from mistakebound.data.form import Form, Guess
from mistakebound.data.identifiers import is_id_so_far
from mistakebound.data.kinds import guess_so_far
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.row import RowReader
from mistakebound.data.source import open_source
from mistakebound.errors import InputError
from mistakebound.live.stream import Stream

N = 300


def draw():
    return np.random.default_rng(0)


def as_csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def beside_others(cells, name="c"):
    """A column, another feature and a label."""
    rng = np.random.default_rng(1)
    return {name: list(cells), "x": rng.normal(size=len(cells)), "y": rng.choice(["p", "q"], len(cells))}


def values(data, schema=None, column="c", **options):
    source = open_source(data, ReadOptions(**options), schema=schema, labelled=schema is None)
    return [cell if cell == cell else None for cell in source.read_all().rows.column(column).tolist()]


def unix(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


WHOLE = [str(7 * n % 50) for n in range(60)]
MEASURED = [f"{70 + n / 8}" for n in range(1, 61)]
DAYS = [datetime(2024, 1, 13) + timedelta(days=3 * n, minutes=77 * n) for n in range(60)]
SECONDS = [int(day.replace(tzinfo=UTC).timestamp()) for day in DAYS]
# The cells, how the column is described, and what its first cell means.
READINGS = {
    "unknown": (["unknown"] * 9 + WHOLE, "number", None),
    "words": (["refused"] * 9 + ["ask later"] + WHOLE, "number with words as gaps", None),
    "bounds": (["<0.5"] * 5 + MEASURED, "number with words as gaps", 0.5),
    "failed formula": (["#DIV/0!", *MEASURED], "number", None),
    "unit": ([f"{cell} kg" for cell in MEASURED], "number in kg", 70.125),
    "unit on some": (["5KG", "6 kg", "7 kg", *MEASURED], "number in kg", 5),
    "long unit": ([f"{n} sq ft" for n in range(200, 230)], "number in sq ft", 200),
    "money with a unit": ([f"${n}k" for n in range(20, 50)], "number in $k", 20),
    "versions": ([f"{n % 3 + 1}.{n % 5 + 1}.{10 + n % 4}" for n in range(150)], "category", "1.1.10"),
    "plural": (["1 year", *(f"{n} years" for n in range(2, 30))], "number in year", 1),
    "money": ([f"USD {cell}" for cell in MEASURED], "number in usd", 70.125),
    "few numbers and a word": (["many", "1", "2"] * 9, "category", "many"),
    "seats": ([f"{n // 6 % 15 + 1}{'ABCDEF'[n % 6]}" for n in range(200)], "category", "1A"),
    "two units": (
        [f"{n % 12 + 1} {('min', 'seasons')[n % 5 == 4]}" for n in range(200)],
        "category",
        "1 min",
    ),
    "postcodes": (["02134", "10001", "94110"] * 9, "category", "02134"),
    "Dutch postcodes": (["1091", "3044EW", "5611AB"] * 9, "category", "1091"),
    "ISO": ([f"{day:%Y-%m-%d}" for day in DAYS], "date", unix(2024, 1, 13)),
    "NaT": (["NaT", *map(str, DAYS)], "date", None),
    "never": (["never"] * 5 + list(map(str, DAYS)), "date with words as gaps", None),
    "slashes": ([f"{day:%d/%m/%Y}" for day in DAYS], "date", unix(2024, 1, 13)),
    "digits": ([f"{day:%Y%m%d}" for day in DAYS], "date", unix(2024, 1, 13)),
    "no colons": ([f"{day:%Y%m%dT%H%M%S}" for day in DAYS], "date", unix(2024, 1, 13)),
    "months": ([f"{day:%Y-%m}" for day in DAYS], "date", unix(2024, 1, 1)),
    "Unix seconds": (list(map(str, SECONDS)), "date in Unix seconds", unix(2024, 1, 13)),
    "Unix milliseconds": ([f"{n}000" for n in SECONDS], "date in Unix milliseconds", unix(2024, 1, 13)),
    "early days": ([str(86_400_000 * n) for n in range(-1, 9000, 300)], "date in Unix milliseconds", -86_400),
    "clock": (["13:05:30", *(f"{day:%H:%M:%S}" for day in DAYS)], "time of day", 47_130),
    "halves": (["1:05 PM", "12:10 AM", "9:00 am"], "time of day", 47_100),
    "elapsed": (["1:10:00", "0:10:58", "2:00:01.5"], "number in s", 4200),
    "long": (["1 day, 2:00:00", "23:00:00", "-1 days +23:00:00"], "number in s", 93_600),
    "races": (["59:30", "1:02:03", "48:10"], "number in s", 3570),
    "spoken": ([f"{n}h {n}m" for n in range(1, 20)], "number in s", 3660),
    "NA and gaps": (["NA", "EU", "", "APAC"] * 6, "category", "NA"),
    "NA for gaps": (["NA", "male", "female"] * 9, "category", ""),
    "failed lookup": (["#REF!", "red", "blue"] * 9, "category", ""),
}


@pytest.mark.parametrize("case", READINGS)
def test_a_column_means_the_same_from_a_file_a_pipe_a_frame_and_dicts(write, stdin, caplog, case):
    cells, described, first = READINGS[case]
    columns = beside_others(cells)
    text, frame = as_csv(**columns), pd.DataFrame(columns)
    schema, expected = open_source(write(text)).schema, values(write(text))
    assert schema.roles(schema.kinds)["c"] == described
    assert expected[0] == first
    assert values(stdin(text)) == values(frame) == values(frame.to_dict("records")) == expected
    reader = RowReader(Schema.from_json(json.loads(json.dumps(schema.to_json()))))
    alone = [reader.read({"c": cell}).column("c")[0] for cell in cells]
    assert [cell if cell == cell else None for cell in alone] == expected
    assert guess_so_far("c", cells).kind == schema.kinds["c"]
    assert not caplog.text


@pytest.mark.parametrize(
    ("cells", "described", "first"),
    [
        (pd.to_datetime([DAYS[0], None]), "date", unix(2024, 1, 13)),
        (pd.to_timedelta(["10h", None]), "number in s", 36_000),
        (pd.Series([timedelta(hours=10), None], dtype=object), "number in s", 36_000),
        ([time(13, 5), time(1)], "time of day", 47_100),
        ([1000 * n for n in SECONDS], "date in Unix milliseconds", unix(2024, 1, 13)),
        ([int(f"{day:%Y%m%d}") for day in DAYS], "date", unix(2024, 1, 13)),
    ],
)
def test_typed_times_are_read_alike_once_they_are_saved(write, cells, described, first):
    frame = pd.DataFrame(beside_others(cells) | {"c": cells})
    schema, expected = open_source(frame).schema, values(frame)
    assert (schema.roles(schema.kinds)["c"], expected[0]) == (described, first)
    for saved in (frame.to_csv(index=False), frame.to_parquet()):
        assert values(write(saved), schema) == expected
    assert values(write(frame.to_parquet())) == expected


def test_a_date_may_come_in_any_unit_of_unix_time():
    schema = open_source(beside_others(SECONDS)).schema
    cells = [SECONDS[0], 1000 * SECONDS[0], 10**9 * SECONDS[0], "2024-01-13"]
    assert values(beside_others(cells), schema) == [SECONDS[0]] * 4


def test_a_duration_is_converted_to_the_columns_unit():
    schema = open_source(beside_others([f"{n} min" for n in range(1, 30)])).schema
    cells = ["90", "90 mins", "1:30:00", timedelta(hours=1.5), time(1, 30)]
    assert values(beside_others(cells), schema) == [90] * 5


@pytest.mark.parametrize("units", [("${}", "¥{}"), ("{} kg", "{} lb"), ("{}k", "{}"), ("USD {}", "EUR {}")])
def test_numbers_in_two_units_are_refused(units):
    cells = [units[n % 2].format(cell) for n, cell in enumerate(MEASURED)]
    with pytest.raises(
        InputError, match=r"Column 'c' holds numbers in different units.*`kinds={'c': 'category'}`"
    ):
        open_source(beside_others(cells))
    assert values(beside_others(cells), kinds={"c": "category"})[:4] == cells[:4]


@pytest.mark.parametrize(("unit", "other"), [("${}", "¥5"), ("{} kg", "5 lb")])
def test_another_unit_than_that_of_training_is_refused(unit, other):
    schema = open_source(beside_others(list(map(unit.format, MEASURED)))).schema
    with pytest.raises(InputError, match=f"'{other}' in the number column 'c' is not in"):
        values(beside_others([other]), schema)


def test_a_unit_does_not_hide_the_decimal_mark(write):
    assert values(write("c;y\n71,9 kg;a\n1.200,5 kg;b\n")) == [71.9, 1200.5]
    text = "c;price;y\n1.5 L;2,5;a\n1.250 L;1.200;b\n"
    assert (values(write(text)), values(write(text), column="price")) == ([1.5, 1.25], [2.5, 1200])


def test_a_spreadsheets_count_of_days_is_a_date_under_that_name(write):
    frame = pd.DataFrame(beside_others([45304, 45304.5], "order date"))
    for data in (frame, write(frame.to_csv(index=False))):
        assert values(data, column="order date") == [unix(2024, 1, 13), unix(2024, 1, 13, 12)]
    assert values(beside_others([45304, 45304.5])) == [45304, 45304.5]


def test_years_of_two_digits_are_not_in_the_future_and_are_settled_by_training(monkeypatch):
    def trained(name, *years):
        monkeypatch.setattr("mistakebound.data.date_forms.this_year", lambda: 2026)
        schema = open_source(beside_others([f"25/08/{year}" for year in years], name)).schema
        monkeypatch.setattr("mistakebound.data.date_forms.this_year", lambda: 2060)
        times = values(beside_others(["25/08/55", "25/08/08", "25/08/28"], name), schema, name)
        return [(datetime(1970, 1, 1) + timedelta(seconds=time)).year for time in times]

    assert trained("c", 55, 99) == trained("born", 75, 99) == [1955, 2008, 1928]
    assert trained("c", 20, 26) == [1955, 2008, 2028]
    assert trained("expires", 27, 55) == [2055, 2008, 2028]


def test_a_code_that_has_lost_its_zeros_is_the_same_code(write):
    text = as_csv(**beside_others(["02134", "10001", "00501"]))
    frame = pd.read_csv(io.StringIO(text))
    assert values(frame, open_source(write(text)).schema) == ["02134", "10001", "00501"]


SPELLINGS = [
    ("Male", "MALE"),
    ("Straße", "STRASSE"),
    ("ılık", "ILIK"),
    ("izmir", "İZMİR"),
    ("καλός", "ΚΑΛΟΣ"),
]


@pytest.mark.parametrize("options", [{}, {"tiles": 8}])
def test_letter_case_does_not_split_a_category(tmp_path, options):
    first, other = map(list, zip(*SPELLINGS, strict=True))
    model = train({"c": [*first * 5, "male"]}, [*"abcde" * 5, "a"], learner="pa", **options)
    save(model, tmp_path / "m")
    for each in (model, load(tmp_path / "m")):
        np.testing.assert_array_equal(
            each.decision_function({"c": other}), model.decision_function({"c": first})
        )
        assert [each.predict_one({"c": cell}) for cell in other] == [*"abcde"]
    assert inspect(model)["columns"]["c"].startswith("category, 5 values")
    assert "c=Male" in dict(model.explain({"c": "MALE"}))


def test_onnx_reads_categories_and_times_of_day_as_the_model_does(tmp_path):
    from mistakebound.models.export import export_onnx

    rows = {"c": ["McDonald", "NA", "", "east"] * 6, "t": [f"{hour}:30" for hour in range(24)]}
    model = train(rows, [*"abcd" * 6], learner="pa")
    export_onnx(model._parts(), tmp_path / "m.onnx")
    cells, hours = ["McDonald", "MCDONALD", "NA", "", "N/A", "East"], np.arange(6) * 4
    inputs = {"c": np.array(cells, object), "t": hours * 3600.0}
    scores = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["scores"], inputs)[0]
    expected = model.decision_function({"c": cells, "t": [f"{hour}:00" for hour in hours]})
    np.testing.assert_allclose(scores, expected, atol=1e-9)
    assert not any("Thursday" in name for name, _ in model.explain({"c": "NA", "t": "1:30"}))


def test_the_hour_of_a_time_of_day_is_learnt():
    hours = draw().integers(24, size=N)
    rows = {"t": [f"{hour:02}:{n % 60:02}:00" for n, hour in enumerate(hours)]}
    model = train(rows, np.where((hours >= 7) & (hours < 19), "day", "night"), learner="averaged")
    assert model.predict({"t": ["03:07:11", "12:07:11", "10:07 PM"]}).tolist() == ["night", "day", "night"]


IDS = {
    "counter": ("n", np.arange(N)),
    "with gaps": ("ticket", 1000 + draw().integers(1, 8, N).cumsum()),
    "with wide gaps": ("ref", 1000 + draw().integers(1, 2000, N).cumsum()),
    "with empty cells": ("n", np.where(np.arange(N) % 20 == 3, np.nan, np.arange(N))),
    "in copied rows": ("n", np.tile(np.arange(N // 2), 2)),
    "by tens": ("line", 10 * np.arange(N)),
    "downwards": ("n", np.arange(N)[::-1]),
    "shuffled": ("n", draw().permutation(N)),
    "named": ("customer_no", draw().integers(10**6, size=N)),
    "long": ("card", draw().integers(4 * 10**14, 5 * 10**14, N)),
    "prefixed": ("who", [f"CUST-{n:04}" for n in range(N)]),
    "padded": ("who", [f"{n:05}" for n in range(N)]),
    "UUID": (
        "who",
        [str(uuid.UUID(bytes=bytes(row))) for row in draw().integers(256, size=(N, 16)).tolist()],
    ),
}
NO_IDS = {
    "distinct measurement": ("m", draw().choice(10**5, N, replace=False), "number"),
    "sorted measurement": ("m", np.unique(draw().normal(10**6, 10**5, N).round()), "number"),
    "years": ("year", 1700 + np.arange(N), "number"),
    "fractions": ("m", np.arange(N) / 8, "number"),
    "sorted dates": ("m", pd.date_range("2024-01-01", periods=N), "date"),
    "sorted Unix time": ("m", 1_700_000_000 + 3600 * np.arange(N), "date"),
    "URLs": ("m", [f"https://example.org/{('news', 'shop')[n % 2]}/{n}" for n in range(N)], "text"),
    "URLs with codes": ("m", [f"https://example.org/c/{n % 2}/{1000 + n}" for n in range(N)], "text"),
    "paths": ("m", [f"C:\\data\\{('cats', 'dogs')[n % 2]}\\img{n}.png" for n in range(N)], "text"),
}


@pytest.mark.parametrize("case", IDS)
def test_an_id_is_left_out_unless_it_is_given_a_kind(write, stdin, case):
    name, cells = IDS[case]
    frame = pd.DataFrame(beside_others(cells, name))
    text = frame.to_csv(index=False)
    for data in (write(text), stdin(text), frame):
        schema = open_source(data).schema
        assert schema.roles(schema.kinds) == {name: "not used: an ID", "x": "number", "y": "label"}
    assert is_id_so_far(name, list(cells))
    assert name in open_source(frame, ReadOptions(kinds={name: "category"})).schema.kinds
    assert name in open_source(frame.drop(columns="x")).schema.kinds


@pytest.mark.parametrize("case", NO_IDS)
def test_values_that_all_differ_need_not_be_ids(write, case):
    name, cells, kind = NO_IDS[case]
    frame = pd.DataFrame(beside_others(cells, name))
    for data in (write(frame.to_csv(index=False)), frame):
        assert open_source(data).schema.kinds == {name: kind, "x": "number"}
    assert not is_id_so_far(name, list(cells))


def test_a_counter_of_a_sorted_file_does_not_spoil_a_named_learner(write):
    x = np.repeat([-2.0, 2.0], N // 2) + draw().normal(size=N)
    model = train(write(as_csv(n=range(N), x=x, y=np.repeat(["no", "yes"], N // 2))), learner="averaged")
    assert model.predict({"n": [N + 1, N + 2], "x": [-2, 2]}).tolist() == ["no", "yes"]


def test_a_counter_with_thousands_marked_is_an_id(write):
    text = as_csv(**beside_others([f"{n:,}" for n in range(990, 1040)]))
    assert open_source(write(text)).schema.left_out == {"c": "an ID"}


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_stream_leaves_out_the_ids_of_a_pipe(tmp_path, stdin, form):
    frame = pd.DataFrame(beside_others(range(60), "n") | {"who": IDS["UUID"][1][:60]})
    text = frame.to_csv(index=False) if form == "csv" else frame.to_json(orient="records", lines=True)
    stream = Stream(Model()._parts(), [stdin(text)], ReadOptions(target="y"))
    stream.run(lambda *answers: None, None)
    assert stream.model.schema.kinds == {"x": "number"}
    assert stream.model.columns()["n"] == stream.model.columns()["who"] == "not used: an ID"


def test_a_saved_index_of_pandas_is_left_out(write):
    schema = open_source(write("Unnamed: 0,x,y\n0,1,a\n1,2,b\n0,3,a\n")).schema
    assert schema.roles(schema.kinds)["Unnamed: 0"] == "not used: row numbers"


@pytest.mark.parametrize(
    ("header", "target"),
    [("label,x,plan", "label"), ("x,Target,plan", "Target"), ("class,x,label", "label"), ("a,b,c", "c")],
)
def test_a_column_that_is_called_the_label_is_it(write, header, target):
    assert open_source(write(f"{header}\n0,1,1\n1,0,0\n")).schema.target == target


def test_of_two_columns_that_are_called_the_label_one_must_be_named(write):
    with pytest.raises(InputError, match=r"'label', 'class'\. Name the label with `target`"):
        open_source(write("label,class,x\n0,1,1\n1,0,0\n"))


SHEET = "town,sales,won\n" + "".join(f"{'ab'[n % 2]},{n * n % 97},{n % 2}\n" for n in range(200))
SALES = sum(n * n % 97 for n in range(200))


@pytest.mark.parametrize(
    "footer",
    [
        f"Total,{SALES},100\n",
        "GRAND TOTAL:,98123,\n",
        f"Total,{SALES},100\nAverage,48,0.5\n",
        f",{SALES},100\n",
    ],
)
def test_a_last_row_of_totals_is_left_out(write, footer):
    expected, text = values(write(SHEET), column="sales"), SHEET + footer
    forms = write(text), write(gzip.compress(text.encode()), "t.csv.gz"), pd.read_csv(io.StringIO(text))
    for data in forms:
        block = open_source(data).read_all()
        assert (block.rows.column("sales").tolist(), len(block.labels.counts())) == (expected, 2)


def test_totals_past_the_sample_of_a_pipe_are_left_out(stdin, tiny_blocks, monkeypatch):
    monkeypatch.setattr("mistakebound.data.files.HEAD_BYTES", 200)
    assert len(values(stdin(f"{SHEET}Total,{SALES},100\n"), column="sales")) == 200


def test_an_example_may_be_called_total(write):
    assert len(values(write(f"{SHEET}Total,5,1\n"), column="sales")) == 201


VECTORS = draw().normal(size=(40, 3)).round(3)


def test_lists_of_numbers_are_that_many_numbers_in_every_form(write):
    frame = pd.DataFrame(beside_others([*VECTORS.tolist()[:-1], None], "e"))
    arrays = frame.assign(e=[*VECTORS[:-1], None])
    lines = frame.to_json(orient="records", lines=True)
    files = [write(frame.to_parquet(), "p"), write(lines, "j"), write(arrays.to_csv(index=False), "c")]
    expected = np.vstack([VECTORS[:-1], np.full(3, np.nan)])
    for data in (frame, arrays, frame.to_dict("records"), *files):
        source = open_source(data)
        assert list(source.schema.kinds) == ["e[0]", "e[1]", "e[2]", "x"]
        np.testing.assert_array_equal(source.read_all().rows.numbers[:, :3], expected)
    full = open_source(write(frame[:-1].to_parquet())).read_all().rows
    np.testing.assert_array_equal(full.numbers[:, :3], VECTORS[:-1])
    assert source.schema.roles(source.schema.kinds)["e"] == "vector of 3 numbers"
    assert list(open_source(frame, ReadOptions(drop="e")).schema.kinds) == ["x"]


def test_a_model_learns_a_vector_and_refuses_one_of_another_length():
    model = train({"e": list(VECTORS)}, np.where(VECTORS[:, 1] > 0, "up", "down"), learner="pa")
    for cell in ([0, 2, 0], (0, 2, None), np.array([0, 2.0, 0]), "[0, 2, 0]"):
        assert model.predict_one({"e": cell}) == model.predict([{"e": cell}])[0] == "up"
    assert model.predict({"e": [0, -2, 0]}).tolist() == ["down"]
    for cell in ([1, 2], [[1], [2], [3]], ["a", "b", "c"], 5):
        for ask in (model.predict_one, lambda row: model.predict([row])):
            with pytest.raises(InputError, match="in the column 'e' is not a list of 3 finite numbers"):
                ask({"e": cell})


def test_pairs_in_csv_are_vectors(write):
    assert values(write(as_csv(**beside_others([(59.9, 10.7), (48.1, 11.6)]))), column="c[1]") == [10.7, 11.6]


def test_lists_that_are_neither_vectors_nor_bags_are_refused(write):
    with pytest.raises(InputError, match=r"'c' holds arrays that NumPy has cut short"):
        open_source(write(as_csv(**beside_others(list(draw().normal(size=(2, 1536)))))))
    with pytest.raises(InputError, match=r"'c' holds lists of 1 to 2 numbers.*`drop='c'`"):
        open_source(beside_others([[0.5], [1.5, 2]]))
    with pytest.raises(InputError, match=r"'c' of the table holds lists of lists or of objects.*`drop='c'`"):
        open_source(beside_others([[{"a": 1}], []]))


def test_a_list_of_strings_is_a_bag_of_categories():
    bags = [["c++", "new york"], ["c#", "york"], ["c", "new"]]
    model = train({"tags": bags * 5}, [*"abc" * 5], learner="pa")
    assert model.predict([{"tags": [tag]} for bag in bags for tag in bag]).tolist() == [*"aabbcc"]
    same = [{"tags": cell} for cell in (bags[0], ["New York", "c++", "c++"], np.array(bags[0]), str(bags[0]))]
    assert len(np.unique(model.decision_function(same), axis=0)) == 1
    assert [model.predict_one(row) for row in same] == ["a"] * 4


def test_a_dok_matrix_is_no_dict_of_columns():
    rows = open_source((sparse.dok_matrix(np.eye(2)), [0, 1])).read_all().rows
    assert rows.toarray().tolist() == [[1, 0], [0, 1]]


def test_dicts_in_a_frames_cells_are_flattened():
    frame = pd.DataFrame(beside_others([{"age": 31, "home": {"town": "Oslo"}}, None, {"age": 5}], "u"))
    schema = open_source(frame).schema
    assert schema.kinds == {"u.age": "number", "u.home.town": "category", "x": "number"}
    assert values(frame, column="u.age") == [31, None, 5]
    assert values(frame[1:2], schema, "u.age") == [None]


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ([None, "unknown"], None),
        (["01/02/2024"], None),
        (["01/02/2024", "25/02/2024"], Guess("date", Form(day_first=True))),
        (["unknown", 378.98], Guess("number")),
        (["71.9 kg"], Guess("number", Form(unit="kg", decimal=".", has_words=True))),
        ([timedelta(hours=10)], Guess("number", Form(unit="s", has_words=True))),
        (["03:09:36"], Guess("date", Form(is_time_of_day=True))),
        (["02134"], Guess("category", Form(keeps_na=True, digits=5))),
        (["New York"], Guess("category", Form(keeps_na=True))),
        (["https://example.org/a"], Guess("text")),
        ([[0.5, 1]], Guess("number", Form(length=2))),
        ([["a"]], Guess("text", Form(is_bag=True))),
    ],
)
def test_the_first_values_of_a_key_are_guessed_from_or_waited_on(first, expected):
    assert guess_so_far("c", first) == expected
