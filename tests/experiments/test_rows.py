"""How an experiment reads, splits and encodes its rows."""

import numpy as np
import pytest

from mistakebound import compare, curves
from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError
from mistakebound.experiments.examples import load_data, make_folds
from mistakebound.features.options import FeatureOptions

QUICK = {"learners": "averaged", "epochs": 3}


def load(train, scale=None, **reading):
    neither = {"dev": None, "test": None}
    return load_data(train, neither, neither, ReadOptions(**reading), features=FeatureOptions(), scale=scale)


def test_split_off_rows_are_disjoint_stratified_and_in_file_order():
    y = np.repeat([0, 1, 2], [150, 49, 1])
    splits = load((np.arange(200.0).reshape(-1, 1), y)).splits
    rows = {name: examples.rows.ravel().tolist() for name, examples in splits.items()}
    assert sorted(rows["train"] + rows["dev"] + rows["test"]) == list(range(200))
    assert all(numbers == sorted(numbers) for numbers in rows.values())
    counts = [np.bincount(examples.targets, minlength=3) for examples in splits.values()]
    np.testing.assert_allclose(counts, [[90, 29, 1], [30, 10, 0], [30, 10, 0]], atol=1)
    assert 199 in rows["train"]


def test_a_table_is_encoded_by_each_folds_training_rows_alone():
    table = {"size": np.arange(50.0) ** 2, "name": [f"n{i}" for i in range(50)]}
    data = load((table, [0, 1] * 25), kinds={"name": "category"})
    assert data.encoding.n_features == 1 + 30
    fold = make_folds(3, data, ReadOptions(), seed=0).fold(0)
    X = fold.train.rows.toarray()
    assert X.shape == (20, 1 + 20)
    assert (X[:, 0].mean(), X[:, 0].std()) == pytest.approx((0, 1))
    assert not fold.held_out.rows.toarray()[:, 1:].any()


def test_unscaled_pixels_are_not_copied():
    X, y = np.arange(240, dtype=np.uint8).reshape(20, 12), [0, 1] * 10
    held_out = {"dev": (X, y), "test": (X, y)}
    data = load_data((X, y), held_out, dict.fromkeys(held_out), ReadOptions(), features=FeatureOptions())
    examples = make_folds(2, data, ReadOptions(), seed=0).fold(0).train
    assert np.shares_memory(data.train.rows, X)
    assert np.shares_memory(examples.rows, X)


def test_rows_split_off_for_testing_leave_the_given_folds(files):
    data = load("train")
    folds = make_folds("folds", data, ReadOptions(), seed=0)
    assert (folds.rows.rows != data.train.rows).nnz == 0
    assert len(folds) == 3
    (files / "folds" / "fold2").unlink()
    with pytest.raises(InputError, match="may hold rows that were split off"):
        make_folds("folds", data, ReadOptions(), seed=0)


def test_wide_ranges_earn_a_warning_unless_a_scale_is_chosen(splits, caplog):
    X, y = splits["train"]
    wide = X * [5000, 1, 1, 1, 1, 1, 1, 1]
    load((X, y))
    load((wide, y), scale="none")
    scaled = load((wide, y), scale="standard")
    assert "ranges differ widely" not in caplog.text
    unscaled = load((wide, y))
    assert "ranges differ widely" in caplog.text
    assert scaled.train.rows[:, 0].std() == pytest.approx(1)
    assert unscaled.train.rows[:, 0].std() > 1000


def test_test_files_of_other_widths_keep_the_training_columns(files):
    (files / "zero").write_text("+1 0:1\n-1 1:1\n-1 2:1\n" * 5)
    (files / "narrow").write_text("-1 1:1\n")
    (files / "wide").write_text("-1.0 1:1 9:50\n1 0:1 9:-50\n")
    result = compare("zero", dev="narrow", test="wide", **QUICK)
    assert (result.learners["averaged"].dev_accuracy, result.learners["averaged"].test_accuracy) == (1, 1)
    assert (result.data.features, result.data.classes) == (3, ("-1", "+1"))


@pytest.mark.parametrize("metric", ["accuracy", "auc"])
def test_a_label_that_training_never_saw_counts_as_an_error(caplog, metric):
    train = (np.tile([[1.0], [-1.0]], (20, 1)), ["a", "b"] * 20)
    result = compare(train, test=([[1], [-1], [1], [-1]], ["a", "b", "c", "b"]), metric=metric, **QUICK)
    assert result.learners["averaged"].confusion == ((1, 0, 0), (0, 2, 0), (1, 0, 0))
    assert result.learners["averaged"].test_accuracy == 0.75
    assert "never saw: 'c'" in caplog.text
    assert "never saw: 'c'" in " ".join(result.data.notes)


def test_respelled_test_labels_stop_the_run():
    X = np.arange(10.0).reshape(-1, 1)
    with pytest.raises(InputError, match=r"50K\.' where training had '.*50K'"):
        curves(X, ["<=50K", ">50K"] * 5, test=(X, ["<=50K.", ">50K."] * 5))


@pytest.mark.parametrize(
    ("labels", "message"), [("aaaaaa", "one label"), ("abcdef", "no two rows"), ("abab", "too few to split")]
)
def test_rows_that_allow_no_experiment_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        compare(np.ones((len(labels), 2)), list(labels))


def test_a_third_label_in_the_test_rows_cannot_change_what_f1_means():
    train = (np.tile([[1.0], [-1.0]], (20, 1)), ["a", "b"] * 20)
    with pytest.raises(InputError, match=r"F1 is that of one of two classes.*'c'"):
        compare(train, test=([[1], [-1], [1]], ["a", "b", "c"]), metric="f1", **QUICK)


def test_a_forgotten_test_flag_is_pointed_out(cli, files, without_reports):
    assert "2 files were read as one training set" in cli("curves", "train", "test", "--epochs", 1).err
    assert "one training set" not in cli("curves", "train", "dev", "--test", "test", "--epochs", 1).err
