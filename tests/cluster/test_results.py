"""What a cluster learns, from each kind of input."""

import gzip
import logging

import numpy as np
import plain
import pytest
from pyarrow import csv, parquet
from unsearched import train

from mistakebound import evaluate, inspect

da = pytest.importorskip("dask.array")


def weights_of(model):
    return np.column_stack([model.estimator.coef_, model.estimator.intercept_])


def examples_of(model):
    return model._parts().learner.total.examples


def compressed(path):
    target = path.with_name(path.name + ".gz")
    target.write_bytes(gzip.compress(path.read_bytes()))
    return target


@pytest.fixture
def sorted_table(tmp_path):
    """The colour gives the label. Row 300 alone has the colour teal, the label rare and a missing size."""
    lines = [f"{row % 17},{'red,no' if row < 1000 else 'blue,yes'}\n" for row in range(2000)]
    lines[300] = ",teal,rare\n"
    (tmp_path / "table.csv").write_text("size,colour,label\n" + "".join(lines))
    return tmp_path / "table.csv"


@pytest.mark.parametrize(("learner", "params"), [("margin", {"average": True}), ("pa", {"C": 0.1})])
def test_dask_arrays_give_the_plain_mixing_loop(client, blobs, learner, params):
    X, y = blobs
    h = np.random.default_rng(0).choice([0, 1, 2.5], len(y))
    chunked = da.from_array(X, chunks=((100, 200, 300), 2))
    options = {"learner": learner, "params": params, "epochs": 3, "shuffle": False, "scale": "none"}
    model = train(chunked, da.from_array(y, chunks=77), sample_weight=h, cluster=client, **options)
    shards = zip(*(np.split(values, [100, 300]) for values in (X, y, h)), strict=True)
    weights, history = plain.mix(model.estimator, list(shards), np.zeros((3, 6)))
    np.testing.assert_allclose(weights_of(model), weights, atol=1e-9)
    assert model.estimator.history_ == history


@pytest.mark.parametrize(
    "options",
    [
        {"seed": 3, "scale": "maxabs", "class_weight": "balanced"},
        {"learner": "pa", "shuffle": False, "fit_intercept": False, "class_weight": {1: 4}},
        {"positive": [0, 2], "hash_bits": 4, "calibrate": True, "threshold": 0.3},
    ],
    ids=str,
)
def test_one_shard_is_one_machine(client, rows_file, options):
    alone = train(rows_file, epochs=3, **options)
    mixed = train(rows_file, epochs=3, cluster=client, shards=1, **options)
    np.testing.assert_allclose(weights_of(mixed), weights_of(alone), atol=1e-9)
    assert mixed.estimator.history_ == alone.estimator.history_
    assert (mixed.predict(rows_file) == alone.predict(rows_file)).all()
    if "calibrate" in options:
        np.testing.assert_allclose(mixed.predict_proba(rows_file), alone.predict_proba(rows_file), atol=1e-6)


@pytest.mark.usefixtures("as_if_large")
def test_one_shard_of_a_stream_is_one_machine(client, rows_file):
    alone, mixed = train(rows_file, epochs=3), train(rows_file, epochs=3, cluster=client, shards=1)
    np.testing.assert_allclose(weights_of(mixed), weights_of(alone), atol=1e-9)


def test_dev_rows_stop_a_run_as_on_one_machine(client, blobs, write_libsvm):
    X, y = blobs
    rows, dev = write_libsvm(X[:400], y[:400]), write_libsvm(X[400:], y[400:], "dev.svm")
    options = {"dev": dev, "epochs": 30, "params": {"n_iter_no_change": 2}}
    alone, mixed = train(rows, **options), train(rows, cluster=client, shards=1, **options)
    assert mixed.estimator.history_ == alone.estimator.history_
    assert 0 < len(mixed.estimator.history_["val_accuracy"]) < 28


@pytest.mark.parametrize("keep_average", [False, True])
def test_an_old_model_goes_on_as_on_one_machine(client, blobs, write_libsvm, caplog, keep_average):
    X, y = blobs
    old, today = train(write_libsvm(X[y < 2, :4], y[y < 2], "old.svm")), write_libsvm(X, y)
    options = {"from_": old, "keep_average": keep_average, "epochs": 2, "scale": None}
    with caplog.at_level(logging.INFO, "mistakebound"):
        alone, mixed = train(today, **options), train(today, cluster=client, shards=1, **options)
    np.testing.assert_allclose(weights_of(mixed), weights_of(alone), atol=1e-9)
    scores = [message for message in caplog.messages if "the old model has accuracy" in message]
    assert len(scores) == 2
    assert scores[0] == scores[1]


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize(
    "form", ["ranges", "in order", "one compressed", "two compressed", "arrays", "chunks"]
)
def test_every_row_is_learnt_once_an_epoch(client, blobs, write_libsvm, request, form, large):
    if large:
        request.getfixturevalue("as_if_large")
    X, y = blobs
    files = [write_libsvm(X[:250], y[:250], "a.svm"), write_libsvm(X[250:], y[250:], "b.svm")]
    data = {
        "one compressed": [compressed(write_libsvm(X, y))],
        "two compressed": [list(map(compressed, files))],
        "arrays": [X, y],
        "chunks": [da.from_array(X, chunks=400), y],
    }.get(form, [files])
    model = train(*data, cluster=client, shards=3, epochs=2, shuffle=form != "in order")
    assert examples_of(model) == 2 * len(y)
    assert np.mean(model.predict(X).astype(int) == y) > 0.88


def test_more_shards_than_rows(client, write_libsvm):
    X, y = np.array([[1.0, 0], [0, 1], [1, 0.1]]), np.array([0, 1, 0])
    for data in ([write_libsvm(X, y)], [da.from_array(X), y]):
        model = train(*data, cluster=client, shards=5, epochs=2)
        assert (examples_of(model), model.predict(X).astype(int).tolist()) == (6, [0, 1, 0])


@pytest.mark.usefixtures("as_if_large")
def test_shards_agree_on_labels_and_width(client, tmp_path, caplog):
    texts = ["+1 1:1\n" * 900 + "1.0 1:1\n", "-1 2:1\n" * 900, "7 0:3 40:900\n" * 900]
    files = [tmp_path / f"{place}.svm.gz" for place in range(3)]
    for path, text in zip(files, texts, strict=True):
        path.write_bytes(gzip.compress(text.encode()))
    model = train(files, cluster=client, scale="maxabs")
    assert model.classes_.tolist() == [-1, 1, 7]
    assert inspect(model)["features"] == 41
    assert evaluate(model, files)["accuracy"] == 1
    assert abs(model.estimator.coef_).max() < 10  # The late feature was scaled too.
    assert "very different shares of the labels" in caplog.text


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize("form", ["compressed", "parquet"])
def test_shards_agree_on_a_tables_encoding(client, sorted_table, caplog, form):
    if form == "parquet":
        path = sorted_table.with_suffix(".parquet")
        parquet.write_table(csv.read_csv(sorted_table), path)
    else:
        header, *lines = sorted_table.read_text().splitlines(keepends=True)
        path = [sorted_table.with_name(f"{first}.csv.gz") for first in (1, 0)]
        for file, own in zip(path, (lines[1::2], lines[::2]), strict=True):
            file.write_bytes(gzip.compress("".join([header, *own]).encode()))
    model = train(path, cluster=client, shards=2, epochs=3)
    columns = inspect(model)["columns"]
    assert (columns["colour"], columns["size"]) == (
        "category, 3 values",
        "number, standardised, some missing",
    )
    assert sorted(model.classes_) == ["no", "rare", "yes"]
    assert evaluate(model, sorted_table)["accuracy"] > 0.999
    assert "New label" in caplog.text  # So the sample did miss that row.
    assert "very different" not in caplog.text


def test_small_files_of_one_class_each_give_even_shards(client, tmp_path, caplog):
    for label, centre in (("low", 0), ("high", 9)):
        (tmp_path / f"{label}.csv").write_text(
            "x,y\n" + "".join(f"{centre + i % 5},{label}\n" for i in range(99))
        )
    files = [tmp_path / "low.csv", tmp_path / "high.csv"]
    model = train(files, cluster=client, epochs=2)
    assert (examples_of(model), evaluate(model, files)["accuracy"]) == (2 * 198, 1)
    assert "very different" not in caplog.text


def test_a_table_with_weights_and_calibration(client, tmp_path):
    lines = [f"{row % 7 + 4 * (row % 2)};{row % 3};{row};{'ab'[row % 2]}\n" for row in range(600)]
    (path := tmp_path / "table.csv").write_text("x;w;id;y\n" + "".join(lines))
    model = train(path, cluster=client, epochs=1, weight="w", drop=["id"])
    assert (examples_of(model), inspect(model)["features"]) == (400, 1)
    model = train(path, cluster=client, epochs=1, drop=["id", "w"], calibrate=True)
    assert examples_of(model) == 480
    low, high = model.predict_proba({"x": [0, 10]})[:, 1]
    assert low < 0.2 < 0.8 < high


def test_fashion_mnist_in_four_shards_is_as_good_as_on_one_machine(client, fashion_folder):
    images, test = (fashion_folder / f"{name}-images-idx3-ubyte.gz" for name in ("train", "t10k"))
    alone = evaluate(train(images), test)["accuracy"]
    mixed = evaluate(train(images, cluster=client, shards=4), test)["accuracy"]
    assert mixed > 0.83
    assert abs(mixed - alone) <= 0.005


def test_auto_chooses_a_learner_that_can_be_mixed(client, tmp_path):
    X = np.random.default_rng(0).normal(size=(2500, 2))
    y = (X.prod(axis=1) > 0).astype(int)
    np.savetxt(
        tmp_path / "rows.csv", np.column_stack([X, y])[:2000], "%.4f,%.4f,%d", header="a,b,label", comments=""
    )
    model = train(tmp_path / "rows.csv", auto=True, cluster=client, shards=2)
    assert inspect(model)["settings"]["learner"] == "pa"
    assert (
        model.predict_proba({"a": X[2000:, 0], "b": X[2000:, 1]}).argmax(axis=1) == y[2000:]
    ).mean() > 0.93


def test_a_number_is_learnt_by_the_plain_mixing_loop(client, blobs):
    X = blobs[0]
    y = 1000 + 50 * X[:, 0] - 20 * X[:, 1]
    options = {"learner": "pa", "epochs": 3, "shuffle": False, "scale": "none"}
    model = train(da.from_array(X, chunks=((100, 200, 300), 2)), y, cluster=client, **options)
    target = inspect(model)["target"]
    standardised = (y - target["mean"]) / target["deviation"]
    shards = zip(*(np.split(values, [100, 300]) for values in (X, standardised)), [None] * 3, strict=True)
    weights, _ = plain.mix(model.estimator, list(shards), np.zeros((1, 6)))
    np.testing.assert_allclose(np.append(model.estimator.coef_, model.estimator.intercept_), weights[0])
    assert model.score(X, y) > 0.99
