"""Stopping, and going on to the same bits."""

import gzip
import itertools
import os
import signal
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from pyarrow import csv, parquet
from unsearched import train

from mistakebound import inspect, load
from mistakebound.data.source import open_source
from mistakebound.errors import InputError
from mistakebound.features.options import FeatureOptions
from mistakebound.learners.learner import Learner
from mistakebound.training import feed, fingerprint, rows as row_course


def interrupt(data, after, **options):
    steps = itertools.count(1)

    def progress(*_):
        if next(steps) == after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(data, progress=progress, **options)


def files():
    return {path.name: path.read_bytes() for path in Path().glob("m*")}


def assert_resumes(data, stops, **options):
    """Stop after each of `stops` more steps, then finish, and compare with one run's file."""
    train(data, model="whole", **options)
    for count, after in enumerate(stops):
        interrupt(data, after, model="m", resume=count > 0, **options)
        assert not inspect("m")["finished"]
    train(data, model="m", resume=True, dev=options.get("dev"))
    assert files() == {"m": Path("whole").read_bytes()}


@pytest.mark.parametrize("learner", ["averaged", "dynamic", "pa", "arow", "voted", "kernel", "winnow"])
def test_every_learner_resumes_inside_an_epoch(write_blobs, monkeypatch, learner):
    monkeypatch.setattr(row_course, "STEP_ROWS", 70)
    monkeypatch.setattr(row_course, "STEP_PRODUCTS", 1000)
    data = write_blobs("d.csv", classes=2 if learner == "winnow" else 3)
    assert_resumes(data, [2, 3, 1], learner=learner, epochs=3, class_weight="balanced")


@pytest.mark.usefixtures("small_memory")
@pytest.mark.parametrize("name", ["d", "d.csv", "d.gz"])
def test_a_stream_resumes_with_what_came_late(write_blobs, name):
    data = write_blobs(name, 3000, 3)
    late = "1,1,1,1,1,,5\n" if name == "d.csv" else "5 0:3 40:2\n"
    text = data.read_text()
    middle = text.index("\n", 90_000) + 1
    text = (text[:middle] + late + text[middle:]).encode()
    data.write_bytes(gzip.compress(text) if name == "d.gz" else text)
    assert_resumes(data, [1, 3, 2, 4], epochs=3, calibrate=True, params={"decay": "example"})


@pytest.mark.usefixtures("small_memory")
def test_the_allowance_of_bad_rows_goes_on(write_blobs):
    lines = (data := write_blobs("d", 6000)).read_text().splitlines(keepends=True)
    data.write_text("".join(line + "oops\n" * (row % 400 == 7) for row, line in enumerate(lines)))
    interrupt(data, 7, model="m", epochs=1, skip_bad=14)
    with pytest.raises(InputError, match="more bad rows than `skip_bad=14`"):
        train(data, model="m", resume=True)


@pytest.mark.usefixtures("small_memory")
def test_parquet_resumes_but_starts_an_older_releases_epoch_again(write_blobs, monkeypatch, caplog):
    caplog.set_level("INFO")
    parquet.write_table(csv.read_csv(write_blobs("d.csv", 3000)), "d.parquet")
    assert_resumes("d.parquet", [2, 3], epochs=2)
    assert "starts again" not in caplog.text
    with monkeypatch.context() as patch:
        patch.setattr(
            "mistakebound.tasks.record.asdict", lambda part: asdict(part) | {"has_format_1_blocks": True}
        )
        interrupt("d.parquet", 3, model="old", epochs=1)
    train("d.parquet", model="old", resume=True)
    assert "the unfinished epoch starts again" in caplog.text
    assert "Epoch 1/1: 3,000 rows" in caplog.text


@pytest.mark.parametrize("name", ["d.csv", "d.csv.gz"])
def test_rows_that_tiles_make_too_large_are_cut_into_mixed_blocks(write_blobs, monkeypatch, name):
    monkeypatch.setattr(feed, "WHOLE_MEMORY_BYTES", 200_000)
    monkeypatch.setattr(feed, "BLOCK_MEMORY_BYTES", 50_000)
    text = (data := write_blobs(name, by_label=True)).read_bytes()
    data.write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    fed = feed.Feed(open_source(data), shuffle=True, features=FeatureOptions(tiles=100))
    counts = [block.labels.counts() for _, block, _ in fed.blocks(0, 0, len)]
    assert [len(each) for each in counts] == [2] * 6
    assert sum(sum(each.values()) for each in counts) == 300
    assert_resumes(data, [2, 5], epochs=2, tiles=100)


def test_a_run_from_an_old_model_resumes(write_blobs):
    old = train(write_blobs("old", seed=1))
    assert_resumes(write_blobs("d", classes=3), [2], from_=old)


def test_early_stopping_resumes(write_blobs):
    dev = write_blobs("dev", seed=1)
    assert_resumes(write_blobs("d"), [1, 3], dev=dev, learner="pa", params={"n_iter_no_change": 4}, epochs=50)


def test_arrays_resume_unless_changed():
    X, y = np.random.default_rng(0).normal(size=(50, 3)), np.arange(50) % 2
    assert_resumes((X, y), [4])
    X[17, 1] += 1
    with pytest.raises(ValueError, match="has changed"):
        train(X, y, model="m", resume=True)


def test_a_finished_run_takes_more_epochs(ok, write_blobs):
    write_blobs("d")
    ok("train d --model whole --epochs 2 --calibrate --param decay=epoch")
    ok("train d --model m --epochs 1 --calibrate --param decay=epoch")
    for _ in range(2):
        ok("train --no-auto d --model m --epochs 2 --resume")
        assert files() == {"m": Path("whole").read_bytes()}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--seed 1", "--seed"),
        ("--learner pa", "--learner"),
        ("--param eta0=2", "--param eta0"),
        ("--calibrate", "--calibrate"),
        ("--target a", "--target"),
        ("--no-header", "header"),
        ("--epochs 2", "past --epochs 2"),
        ("--dev d.csv", "--dev"),
    ],
)
def test_resume_refuses_other_settings(refused, write_blobs, options, cause):
    interrupt(write_blobs("d.csv"), 3, model="m")
    before = files()
    assert cause in refused("train --no-auto d.csv --model m --resume", options)
    assert files() == before


@pytest.mark.parametrize("whole_file_bytes", [1 << 30, 0], ids=["small", "large"])
def test_resume_refuses_changed_input_but_not_moved_input(
    ok, refused, write_blobs, monkeypatch, whole_file_bytes
):
    monkeypatch.setattr(fingerprint, "WHOLE_FILE_BYTES", whole_file_bytes)
    data = write_blobs("d")
    interrupt(data, 3, model="m")
    Path("changed").write_text(data.read_text().replace("3:1", "3:2", 1))
    os.utime("changed", ns=(0, data.stat().st_mtime_ns))
    assert "has changed" in refused("train --no-auto changed --model m --resume")
    ok("train --no-auto", data.rename("elsewhere"), "--model m --resume")


def test_a_finished_model_stays_until_the_next_is_finished(ok, write_blobs):
    data = write_blobs("d")
    train(data, model="whole", seed=1)
    train(data, model="m")
    old = Path("m").read_bytes()
    interrupt(data, 3, model="m", seed=1, checkpoint_every=0)
    assert Path("m").read_bytes() == old
    assert "not finished" in ok("predict m.checkpoint d").err
    ok("train --no-auto d --model m --resume")
    assert files() == {"m": Path("whole").read_bytes()}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_the_middle_of_learning_waits_for_the_step(cli, ok, write_blobs, monkeypatch, number):
    write_blobs("d")
    ok("train --no-auto d --model whole")
    learn_block = Learner.learn

    def interrupted(*args, **kwargs):
        counts = learn_block(*args, **kwargs)
        signal.raise_signal(number)
        return counts

    with monkeypatch.context() as patch:
        patch.setattr(Learner, "learn", interrupted)
        stopped = cli("train", "--no-auto", "d", "--model", "m")
    assert stopped.status == 130
    assert "--resume" in stopped.err
    ok("train --no-auto d --model m --resume")
    assert files() == {"m": Path("whole").read_bytes()}


def test_kill_9_leaves_the_old_model_and_a_whole_checkpoint(process, write_blobs):
    data = write_blobs("d")
    train(data, model="m", epochs=1)
    old = Path("m").read_bytes()
    # The process spends nearly all its time saving, so that is where the signals find it.
    child = process("train --no-auto d --model m --epochs 1000000 --checkpoint-every 0")
    assert any(line.startswith("Epoch") for line in child.stderr)
    for _ in range(40):  # Frozen, it shows what a kill at that moment would leave.
        child.send_signal(signal.SIGSTOP)
        load("m.checkpoint")
        child.send_signal(signal.SIGCONT)
        time.sleep(0.002)
    child.kill()
    child.wait()
    assert Path("m").read_bytes() == old
    total = load("m.checkpoint").estimator.n_iter_ + 3
    train(data, model="m", resume=True, epochs=total)
    train(data, model="whole", epochs=total)
    assert files() == {"m": Path("whole").read_bytes()}
