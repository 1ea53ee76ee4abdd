import json

import numpy as np
import pandas as pd
import pytest

from mistakebound.data.labels import Classes, Labels, as_written
from mistakebound.data.source import open_source
from mistakebound.errors import InputError


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["10", "2", "-1", "+1"], ("-1", "+1", "2", "10")),
        (["yes", "no", "yes"], ("no", "yes")),
        (["007", "7", "1.1", "1.10"], ("1.1", "1.10", "007", "7")),
        ([True, False], (False, True)),
    ],
)
def test_classes_keep_their_spelling_in_natural_order(labels, names):
    classes = Classes.of(labels)
    assert classes.names == names
    assert classes.decode(classes.encode(labels)).tolist() == labels


def test_whole_numbers_and_booleans_match_in_any_spelling():
    assert Classes(("-1", "+1")).encode(np.array([1.0, -1.0, 2.0])).tolist() == [1, 0, -1]
    assert Classes((0, 1)).encode(["1.000000000000000000e+00", "-0"]).tolist() == [1, 0]
    assert Classes((False, True)).encode(["TRUE", "false"]).tolist() == [1, 0]


def test_new_classes_take_their_place_in_the_order():
    classes = Classes.of(["b", "c"])
    assert classes.extended(["c"]) is classes
    assert classes.extended(["a", "b"]).names == ("a", "b", "c")
    assert classes.extended(["a", "b"], keep_codes=True).names == ("b", "c", "a")
    assert Classes.of(Labels.of(["a", "b"])[1:]).names == ("b",)


def test_a_respelled_label_stops_with_both_spellings():
    classes = Classes.of(["<=50K", ">50K"])
    with pytest.raises(InputError, match=r"test has the label '>50K\.' where training had '>50K'"):
        classes.check(["<=50K", ">50K."], "test")
    with pytest.raises(InputError, match="labels '0', '1', but training had '<=50K', '>50K'"):
        classes.check([0, 1], "test")
    classes.check([">50K", "unknown"], "test")
    assert classes.unseen([">50K", "unknown", "unknown"]) == {"unknown": 2}


def test_lookalike_training_labels_draw_a_warning(caplog):
    assert len(Classes.of(["yes.", "yes", "no"])) == 3
    assert "'yes' and 'yes.' look alike" in caplog.text


def test_letter_case_does_not_split_a_class_but_for_an_alphabet():
    classes = Classes.of(["Yes", "yes", "yes", "No"])
    assert classes.names == ("No", "yes")
    assert classes.encode(["YES", "no"]).tolist() == [1, 0]
    assert len(Classes.of(list("YyNn"))) == 2
    assert len(Classes.of(list("KQRBNPkqrbnp"))) == 12
    assert len(Classes.by_value(["Yes", "yes"])) == 2
    assert Classes(("Yes", "no", "yes")).encode(["yes", "Yes"]).tolist() == [
        2,
        0,
    ]  # As an older model has them.
    assert np.asarray(Labels.of(["Yes", "no", "yes"]).against_rest(["yes"])).tolist() == [1, -1, 1]


def test_true_is_the_class_1():
    assert [Classes(("0", "1")).index(label) for label in (True, np.False_, "true")] == [1, 0, 1]
    assert Classes(("false", "true")).index(1) == 1


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0", "1"], [0, 1]),
        (["-1", "+1"], [-1, 1]),
        (["FALSE", "TRUE"], [False, True]),
        (["0.50", "2"], [0.5, 2.0]),
        (["007", "8"], ["007", "8"]),
        (["1", "many"], ["1", "many"]),
    ],
)
def test_python_gets_the_values_that_a_files_labels_stand_for(write, cells, values):
    classes = Classes.of(
        open_source(write("x,y\n" + "".join(f"1,{cell}\n" for cell in cells * 5))).sample().labels
    )
    for each in (classes, Classes.from_json(json.loads(json.dumps(classes.to_json())))):
        assert list(each.names) == cells
        assert repr(each.decode([0, 1]).tolist()) == repr(values)
        assert each.encode(values).tolist() == [0, 1]
    assert Classes.of(cells).decode([0, 1]).tolist() == cells
    assert (
        Classes.from_json({"classes": cells[:1]}).extended(as_written(cells)).decode([0, 1]).tolist() == cells
    )


@pytest.mark.parametrize("y", [[0, 1], [False, True], ["0", "1"]])
def test_typed_files_keep_the_type_of_their_labels(write, y):
    frame = pd.DataFrame({"x": [1, 2], "y": y})
    for content in (frame.to_parquet(), frame.to_json(orient="records", lines=True)):
        assert repr(Classes.of(open_source(write(content)).sample().labels).values) == repr(tuple(y))


@pytest.mark.parametrize("labels", [np.linspace(0, 1, 50), np.arange(10_001)])
def test_a_continuous_target_is_named_as_the_cause(labels):
    with pytest.raises(InputError, match="continuous"):
        Classes.of(labels)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64])
@pytest.mark.parametrize("names", [[0, 1], [7], [-1, 1], [3, 5, 120], [-128, 0, 127]])
@pytest.mark.parametrize("copies", [1, 100])
def test_whole_labels_are_coded_as_sorting_codes_them(dtype, names, copies):
    values = np.random.default_rng(0).permutation(np.array(names * copies).astype(dtype))
    labels, (expected, codes) = Labels.of(values), np.unique(values, return_inverse=True)
    assert labels.names.dtype == dtype
    assert (labels.names.tolist(), labels.codes.tolist()) == (expected.tolist(), codes.tolist())
