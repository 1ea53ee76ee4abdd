import pickle

import numpy as np
import pandas as pd
import pytest
from models.examples import calibrated, loans, model_of, points
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

from mistakebound import Model, Perceptron, load_libsvm
from mistakebound.errors import InputError


@pytest.fixture(scope="module")
def model():
    return model_of(loans())


def test_raw_rows_in_any_form_get_the_same_scores(model, tmp_path):
    frame = loans(seed=1)
    shuffled = frame[["income", "job", "age"]]
    shuffled.to_csv(tmp_path / "rows.csv", index=False)
    expected = model.decision_function(frame)
    for rows in (shuffled, shuffled.to_dict("records"), tmp_path / "rows.csv", frame.iloc[:, :3].to_numpy()):
        assert_array_equal(model.decision_function(rows), expected)


def test_a_files_labels_come_back_as_the_numbers_that_they_spell(tmp_path):
    (tmp_path / "rows").write_text("+1 1:1\n-1 2:1\n")
    model = model_of(tmp_path / "rows")
    assert model.classes_.tolist() == [-1, 1]
    assert model.predict(tmp_path / "rows").tolist() == [1, -1]


def test_no_rows_get_no_labels(model):
    assert model.predict(loans()[:0]).shape == (0,)
    assert model_of(points(n_classes=3)).decision_function(np.empty((0, 4))).shape == (0, 3)


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_libsvm_file_and_its_matrix_have_the_same_columns(zero_based, tmp_path):
    path = str(tmp_path / "rows")
    dump_svmlight_file(*points(), path, zero_based=zero_based)
    X, y = load_libsvm(path)
    model, bare = model_of(path), Perceptron().fit(X, y)
    assert_allclose(model.decision_function(X), model.decision_function(path))
    assert_allclose(
        Model._of(bare._parts().as_predictor()).decision_function(path), bare.decision_function(X)
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("named", [False, True])
def test_a_bare_estimator_reads_a_table_of_numbers(named, tmp_path):
    X, y = points(n_classes=3)
    frame = pd.DataFrame(X, columns=list("abcd"))
    rows = frame if named else X
    bare = Perceptron().fit(rows, np.array(["x", "y", "z"])[y])
    (frame.iloc[:, ::-1] if named else frame).to_csv(tmp_path / "rows.csv", index=False)
    assert (
        Model._of(bare._parts().as_predictor()).predict(tmp_path / "rows.csv").tolist()
        == bare.predict(rows).tolist()
    )


def test_a_bad_value_far_into_an_array_is_reported_by_its_row():
    X = np.zeros((300_000, 4))
    X[-1, 2] = np.nan
    with pytest.raises(InputError, match="row 299999, column 2"):
        model_of(points()).predict(X)


def test_scores_are_never_passed_off_as_probabilities(model):
    with pytest.raises(InputError, match="`calibrate=True`"):
        model.predict_proba(loans())


def test_the_threshold_decides_the_label(model):
    wary, rows = calibrated(model, loans(seed=1), threshold=0.2), loans(seed=2)
    assert_array_equal(wary.predict(rows) == "yes", wary.predict_proba(rows)[:, 1] >= 0.2)
    assert (wary.predict(rows) == "yes").sum() > (model.predict(rows) == "yes").sum()


@pytest.mark.parametrize(
    ("n_classes", "threshold", "cause"),
    [(2, 1.5, "below 1"), (2, np.nan, "below 1"), (3, 0.5, "two classes")],
)
def test_a_threshold_that_cannot_apply_is_refused(n_classes, threshold, cause):
    data = points(n_classes=n_classes)
    with pytest.raises(InputError, match=cause):
        calibrated(model_of(data), data, threshold)


def test_a_model_crosses_to_another_process(model):
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(loans()), model.predict(loans()))


@pytest.mark.parametrize(
    ("rows", "label"), [("2 2:1\n" * 200_000 + "0 0:1\n", 2), ("1 2:1 4:0\n", 1)], ids="01"
)
def test_a_bare_estimator_finds_where_a_file_counts_from(rows, label, tmp_path, caplog):
    (tmp_path / "rows").write_text(rows)
    assert (
        Model._of(Perceptron().fit(np.eye(4), range(4))._parts().as_predictor()).predict(tmp_path / "rows")[0]
        == label
    )
    assert not caplog.text


def test_a_bare_estimator_does_not_guess_where_a_file_counts_from(tmp_path):
    (tmp_path / "rows").write_text("1 2:1\n")
    model = Model._of(Perceptron().fit(np.eye(4), range(4))._parts().as_predictor())
    with pytest.raises(ValueError, match="`first_index=1`"):
        model.predict(tmp_path / "rows")


def test_a_respelled_category_draws_one_warning(caplog):
    model = model_of(loans())
    for job in ("plumber", "vet.", "vet."):
        model.predict({"age": 30, "job": job, "income": 1})
    assert len(caplog.records) == 1
    assert "'vet.' where training had 'vet'" in caplog.text


def test_a_column_of_mostly_new_categories_draws_a_warning(caplog):
    model = model_of(loans())
    model.predict(loans().assign(job=["plumber", "vet", None] * 100))
    assert not caplog.text
    model.predict(loans().assign(job="7"))
    assert "'job' has mostly categories that training never saw" in caplog.text


def test_dates_are_the_same_parsed_or_not(tmp_path):
    (path := tmp_path / "rows.csv").write_text("day,y\n2024-03-01,a\n2024-03-02,b\n,b\n")
    model, frame = model_of(path), pd.read_csv(path, parse_dates=["day"])
    frame.to_parquet(tmp_path / "rows.parquet")
    for rows in (frame, frame.to_dict("records"), tmp_path / "rows.parquet"):
        assert_array_equal(model.decision_function(rows), model.decision_function(path))
    assert model.predict({"day": frame["day"][1]}) == ["b"]
