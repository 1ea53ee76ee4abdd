"""Input that does not fit in memory."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from unsearched import train

from mistakebound import evaluate, load, load_libsvm
from mistakebound.data.source import Source
from mistakebound.learners.learner import Learner

pytestmark = pytest.mark.usefixtures("small_memory")


def compressed(path):
    Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
    return Path(f"{path}.gz")


@pytest.mark.parametrize("suffix", ["", ".csv"])
def test_a_sorted_file_is_as_accurate_as_a_shuffled_one(ok, write_blobs, monkeypatch, suffix):
    monkeypatch.setattr("mistakebound.training.feed.BLOCK_BYTES", 256 << 10)
    monkeypatch.setattr("mistakebound.data.tables.delimited.GRAIN", 1024)
    test = write_blobs("test" + suffix, 3000, 8, seed=1)

    def accuracy(by_label, options=""):
        said = ok(
            "train --no-auto",
            write_blobs("d" + suffix, 20_000, 8, by_label=by_label),
            "--model m --epochs 1",
            options,
        )
        assert "Streaming" in said.err
        assert ("look sorted" in said.err) == bool(options)
        return evaluate("m", test)["accuracy"]

    shuffled = accuracy(False)
    assert accuracy(True) > shuffled - 0.01
    assert accuracy(True, "--no-shuffle") < shuffled - 0.1


def test_only_sorted_input_that_cannot_seek_goes_through_a_temporary_file(ok, write_blobs):
    for by_label in (False, True):
        data = compressed(write_blobs("d", 3000, by_label=by_label))
        assert ok("train --no-auto", data, "--model m --epochs 2").err.count("look sorted") == by_label


def test_a_stream_in_order_learns_what_memory_does(write_blobs):
    data = write_blobs("d", 3000, 3)
    options = {"shuffle": False, "scale": "none", "epochs": 2}
    expected = train(*load_libsvm(data), **options).estimator
    for streamed in (train(data, **options).estimator, train(compressed(data), **options).estimator):
        assert streamed.history_ == expected.history_
        np.testing.assert_allclose(streamed.coef_[:, 1:], expected.coef_, rtol=1e-9)


def test_every_row_is_learnt_once_an_epoch():
    # Each row has a feature of its own, which the wide margin raises by one at each visit.
    Path("d").write_text("".join(f"{i % 2} {i + 1}:1\n" for i in range(12_000)))
    model = train("d", learner="perceptron", params={"margin": 99}, fit_intercept=False, epochs=3)
    np.testing.assert_array_equal(np.abs(model.estimator.coef_[0, 1:]), np.full(12_000, 3))


def test_a_file_that_fits_is_read_for_one_epoch_only(write_blobs, monkeypatch):
    monkeypatch.setattr("mistakebound.training.feed.WHOLE_INPUT_BYTES", 1 << 30)
    data, passes, blocks = write_blobs("d", 3000), [], Source.mapped
    monkeypatch.setattr(Source, "mapped", lambda *args: passes.append(1) or blocks(*args))
    train(data, epochs=5)
    assert len(passes) == 1
    monkeypatch.setattr("mistakebound.training.feed.WHOLE_MEMORY_BYTES", 100_000)
    train(data, epochs=5)
    assert len(passes) == 1 + 5


def test_features_labels_and_index_0_may_come_late(ok):
    Path("d").write_text(
        "+1 1:1\n" * 8000 + "-1 2:1\n" * 8000 + "# a gap\n" * 9000 + "7 0:500 9:800\n" * 4000
    )
    said = ok("train --no-auto", compressed(Path("d")), "--no-shuffle --model m --epochs 3").err
    assert [line[-5:] for line in said.splitlines() if "New label" in line] == ["'-1'.", " '7'."]
    Path("test").write_text("0 1:1\n0 2:1\n0 9:800 50:1\n")
    assert ok("predict m test").out == "+1\n-1\n7\n"
    assert load("m").predict(500 * np.eye(10)[:1]).tolist() == [7]


def test_a_category_may_come_late():
    rows = ["red,1,no", "blue,1,yes"] * 6000 + ["green,1,no", "grey,1,yes"] * 2000
    Path("d.csv").write_text("\n".join(["colour,n,label", *rows]))
    model = train(compressed(Path("d.csv")), epochs=2)
    assert model.predict({"colour": ["green", "grey"], "n": [1, 1]}).tolist() == ["no", "yes"]


def test_bad_rows_stop_a_stream_unless_allowed(ok, refused, write_blobs):
    lines = write_blobs("d", 3000).read_text().splitlines()
    lines[1234] = lines[2345] = "1 2:oops"
    Path("d").write_text("\n".join(lines))
    assert refused("train --no-auto d --model m").startswith(("d, line 1235", "d, line 2346"))
    assert "--skip-bad 1" in refused("train --no-auto d --model m --skip-bad 1")
    assert not Path("m").exists()
    said = ok("train --no-auto d --model m --skip-bad 2 --epochs 2").err
    assert "Skipped 2 bad rows" in said
    assert "Epoch 2/2: 2,998 rows" in said


def test_standard_input_gives_one_epoch_and_no_resume(process, refused, write_blobs):
    data = write_blobs("d", 500, by_label=True)
    once, twice = (
        process("train --no-auto - --model m --calibrate"),
        process("train --no-auto - --model m2 --epochs 2"),
    )
    said = once.communicate(data.read_text())[1]
    assert "Epoch 1/1" in said
    assert "look sorted" in said
    assert evaluate("m", data)["log_loss"] < 0.5
    assert "allows one epoch" in twice.communicate(data.read_text())[1]
    assert "--from" in refused("train --no-auto d --model m --resume")


def test_index_0_outside_the_sample_of_a_file_that_fits(monkeypatch):
    monkeypatch.setattr("mistakebound.training.feed.WHOLE_INPUT_BYTES", 1 << 30)
    Path("d").write_text("1 1:1\n2 2:1\n" * 50 + "3 0:1\n" + "1 1:1\n2 2:1\n" * 9000)
    model = train("d")
    np.testing.assert_array_equal(model.decision_function(load_libsvm("d")[0]), model.decision_function("d"))


def test_a_model_that_keeps_growing_is_copied_only_now_and_then(monkeypatch):
    Path("d").write_text("".join(f"{i % 2} {i + 1}:1\n" for i in range(200_000)))  # 64 blocks
    widths, widen = set(), Learner.widen
    monkeypatch.setattr(Learner, "widen", lambda model, width: widths.add(width) or widen(model, width))
    model = train(compressed(Path("d")), learner="perceptron", fit_intercept=False, epochs=1)
    assert np.count_nonzero(model.estimator.coef_) == 200_000
    assert len(widths) < 16


def test_a_late_label_is_said_to_miss_the_balancing(ok):
    Path("d").write_text("1 1:1\n" * 16_000 + "2 2:1\n")
    assert (
        "count once"
        in ok("train --no-auto", compressed(Path("d")), "--model m --class-weight balanced --no-shuffle").err
    )
